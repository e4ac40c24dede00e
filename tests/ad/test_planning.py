"""What is taped and what is not, measured by the floats that a run keeps."""

import numpy as np
import pytest
from backends import Interpreted, compiled
from checking import check
from running import each, to_ir

import adcc
from adcc import Const, f64
from adcc.ir.analysis.nesting import owners
from adcc.ir.interpreter import Interpreter, Memory
from adcc.ir.ops import LOCKSTEP

N = 20
X = np.linspace(0.5, 1.5, N)
A = np.outer(X, X[::-1]) / N


def floats_in(value, borrowed):
    if isinstance(value, Memory):
        lent = isinstance(value.cells, np.ndarray) and any(np.shares_memory(value.cells, a) for a in borrowed)
        return 0 if lent else floats_in(value.cells, borrowed)
    if isinstance(value, list):
        return sum(floats_in(item, borrowed) for item in value)
    return 0 if value is None or value.dtype.kind != "f" else value.size


def tape_of(function, *args):
    _, (values, _) = Interpreted(function).augmented(args)
    return values


def taped(f, *args, naive=False):
    """The number of floats that the tape of split mode owns."""
    args = tuple(np.copy(a) if isinstance(a, np.ndarray) else a for a in args)
    return floats_in(tape_of(compiled(f, *args, naive=naive), *args), args)


def allocated_by_vjp(f, x, naive=False):
    """The number of floats that combined mode takes from the workspace, for a function of one array."""
    function = compiled(f, x, naive=naive)
    interpreter = Interpreter(function.modes["vjp"])
    interpreter.call("vjp", [*to_ir(function.signature.parameters[0].spec, x.copy()), np.float64(1), Memory(x * 0)])
    return floats_in(interpreter.workspace, ())


@each(
    lambda x: np.sum(x),
    lambda x: 3 * x[::-1] - x / 2,
    lambda x: np.cumsum(x),
)
def test_a_linear_function_tapes_nothing(f):
    assert taped(f, X) == 0


def test_arithmetic_is_recomputed_from_its_operand():
    def f(x):
        return np.sum((x + 1) * (x + 2) * (x + 3))

    assert taped(f, X) == N and taped(f, X, naive=True) == 4 * N
    check(f, X)


def test_one_result_is_kept_instead_of_its_many_operands():
    def f(x: float, a: Const[float], b: Const[float], c: Const[float]):
        return x * (a * b + c)

    assert tape_of(compiled(f), 1.0, 2.0, 3.0, 4.0) == [10.0]


def test_an_elementary_function_is_not_computed_again():
    function = compiled(lambda x: np.sum(np.exp(x)), X)
    assert not any(op.name == "exp" for op in function.modes["reverse"].walk())
    assert floats_in(tape_of(function, X), ()) == N


def test_a_sine_and_a_cosine_are_each_other_s_derivatives():
    def f(x: float):
        return np.sin(x) * np.cos(x)

    assert not any(op.name in ("sin", "cos") for op in compiled(f).modes["reverse"].walk())
    check(f, 0.7)


def test_only_the_factors_of_active_values_are_kept():
    def f(x: f64[:], data: Const[f64[:]]):
        return x * data

    (kept,) = (value.cells for value in tape_of(compiled(f), X, -X) if isinstance(value, Memory))
    np.testing.assert_array_equal(kept, -X)


@pytest.mark.parametrize(("modified", "floats"), [((), 0), (("x",), 0), (("a",), N * N), (("a", "x"), N * N)])
def test_an_argument_that_the_caller_leaves_alone_is_borrowed(modified, floats):
    @adcc.export(modified_between=modified)
    def f(a: Const[f64[:, :]], x: f64[:]):
        return a @ x

    assert taped(f, A, X) == floats
    check(f, A[:3, :3].copy(), X[:3])


def test_an_argument_that_the_function_overwrites_is_not_borrowed():
    @adcc.export(modified_between=())
    def f(x: f64[:]):
        x *= x

    assert taped(f, X) == N


def test_an_array_that_is_read_many_times_is_copied_once():
    def f(x):
        total = 0.0
        for u in x:
            for v in x:
                total += (u - v) ** 2
        return total

    assert taped(f, X) == N and taped(f, X, naive=True) >= N * N


def test_a_few_elements_are_kept_instead_of_their_array():
    assert taped(lambda x: x[0] * x[1], X) == 2


def test_a_factor_of_a_product_is_copied_if_it_is_overwritten():
    @adcc.export(modified_between=())
    def intact(a: f64[:, :], b: f64[:, :]):
        return a @ b

    @adcc.export(modified_between=())
    def overwritten(a: f64[:, :], b: f64[:, :]):
        product = a @ b
        a[0, 0] = 0.0
        return product

    assert (taped(intact, A, A.copy()), taped(overwritten, A, A.copy())) == (0, N * N)


def test_a_decision_is_kept_if_its_rounding_could_differ():
    def f(x, y):
        return x * y if x * y + x > 1 else y * y

    def stopped(x, y):
        return x * y if adcc.stop_gradient(x * y) + x > 1 else y * y

    for model in (f, stopped):
        assert not any(op.name == "lt" for op in compiled(model, 1.0, 2.0).modes["reverse"].walk())


def test_scalar_code_has_a_tape_of_plain_data():
    def f(x: f64[3]):
        return np.sum(np.sin(x) * x) if x[0] > 0 else np.exp(x[1])

    assert not compiled(f).taped.buffer_fields


def test_a_field_names_the_expression_that_it_holds():
    def f(x):
        y = x + 1
        return np.exp(y) + y

    (field,) = compiled(f, 1.0).taped.fields
    assert (field.span.text, field.span.line) == ("np.exp(y)", f.__code__.co_firstlineno + 2)


# Combined mode


def sum_of_terms(x):
    total = 0.0
    for u in x:
        for v in x:
            if u > v:
                total += np.exp(u * v)
    return 2 * total + 1


def square_of_a_sum(x):
    total = 0.0
    for v in x:
        total += np.exp(v)
    return total * total


def sum_then_overwritten(x):
    total = 0.0
    for v in x:
        total += np.exp(v)
    x[0] = 0.0
    return total


def test_a_sum_whose_seed_is_known_needs_no_tape():
    assert allocated_by_vjp(sum_of_terms, X) == 0 < allocated_by_vjp(sum_of_terms, X, naive=True)
    powers = [op for op in compiled(sum_of_terms, X).modes["vjp"].walk() if op.name == "exp"]
    assert sum(all(owner.attr != LOCKSTEP for owner in owners(op)) for op in powers) == 1
    check(sum_of_terms, X[:4])


@each(square_of_a_sum, sum_then_overwritten)
def test_other_sums_are_taped(f):
    assert allocated_by_vjp(f, X) == N
    check(f, X[:4])


def recurrent(W, h):
    for _ in range(len(W)):
        h = np.tanh(W @ h)
    return np.sum(h)


def recurrent_with_a_reset(W, h):
    for _ in range(len(W)):
        h = np.tanh(W @ h)
        h[0] = 0.5
    return np.sum(h)


def test_a_state_is_not_taped_beside_its_array():
    square = A[:4, :4].copy()
    stores = [op for op in compiled(recurrent, square, square).modes["augmented"].walk() if op.name == "store"]
    assert sum(bool(op.operands[2].made_by("tanh")) for op in stores) == 1
    for f in (recurrent, recurrent_with_a_reset):
        check(f, square, square)


def test_a_factor_is_loaded_again_from_its_place_among_those_of_all_iterations():
    def f(W, x):
        scale = 0.3
        for _ in range(len(W)):
            scale = np.sum(W @ np.tanh(scale * x))
        return scale

    check(f, A[:2, :3].copy(), A[:3, :4].copy())


def sum_of_valid(x):
    total = 0.0
    for i in range(len(x)):
        if x[i] < 0:
            raise ValueError("negative")
        total += x[i] ** 2
    return total


def printing_afterwards(x):
    total = sum_of_valid(x)
    print("all are valid")
    return total


def searching_afterwards(x):
    total, at = sum_of_valid(x), 0
    while x[at] < 0:
        at += 1
    return total + x[at]


@each(printing_afterwards, searching_afterwards)
def test_nothing_runs_after_a_sum_that_raises(f, capsys):
    check(f, -X)
    assert capsys.readouterr().out == ""


def test_a_sum_that_also_counts_the_extent_of_a_result():
    def f(x):
        total, count = 0.0, 0
        for i in range(len(x)):
            total += x[i] ** 2
            count += x[i] > 1
        return total, np.ones(len(x))[:count]

    check(f, X)
