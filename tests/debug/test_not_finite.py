"""Which infs and NaNs a debug build reports, and at which line. These run on the interpreter."""

import inspect
import math
import re
from dataclasses import replace
from functools import reduce

import numpy as np
import pytest
from backends import Interpreted
from running import Call, signature_for

import adcc
from adcc.pipeline import compile_function
from adcc.stack import on_deep_stack


def watched(f, *args, modes=()):
    signature = signature_for(f, *args)
    signature = replace(signature, span=replace(signature.span, watched=True), modes=modes)
    return Interpreted(on_deep_stack(lambda: compile_function(f, signature)))


def blaming(f, what, code):
    """Expects the report of a piece of the source of `f`."""
    lines, first = inspect.getsourcelines(f)
    line = next(number for number, text in enumerate(lines, first) if code in text)
    return pytest.raises(FloatingPointError, match=rf"\.py:{line}: the {what} of `{re.escape(code)}` is")


def gradient(function, x):
    return function.vjp((x,), [1.0], [np.zeros_like(x)])[1][0]


def two_faults(x):
    a = np.log(x)
    b = 1.0 / (x + 1.0)
    return np.sum(b * a)


def unused(x):
    np.sqrt(x[0])
    return x[1]


def in_place(x):
    x *= 1e300
    return x[0]


def caught(x):
    try:
        return np.sqrt(x[0]) + x[5]
    except IndexError:
        return 0.0


def after_errstate(x):
    with np.errstate(all="ignore"):
        a = np.log(x)
    return a[0] + np.sqrt(x[0])


FAULTY_VALUES = [
    (two_faults, [1.0, -1.0], "np.log(x)"),
    (unused, [-1.0, 1.0], "np.sqrt(x[0])"),
    (in_place, [1e10], "x *= 1e300"),
    (caught, [-1.0], "np.sqrt(x[0])"),
    (after_errstate, [-1.0], "np.sqrt(x[0])"),
    (lambda x: math.log(x[0]), [0.0], "math.log(x[0])"),
    (lambda x: x[0] ** 0.3, [-1.0], "x[0] ** 0.3"),
    (lambda x: x[0] % x[1], [1.0, 0.0], "x[0] % x[1]"),
    (lambda x: math.gamma(x[0]), [200.0], "math.gamma(x[0])"),
    (lambda x: x.astype(np.float32)[0], [1e300], "x.astype(np.float32)"),
    (lambda x: 2 * np.sum(x), [1e308, 1e308], "np.sum(x)"),
    (lambda x: sum(v for v in x), [1e308, 1e308], "sum(v for v in x)"),
    (lambda x: sum(1 / v for v in x), [1.0, 0.0], "1 / v"),
    (lambda x: np.mean(x[x > 5]), [1.0], "np.mean(x[x > 5])"),
    (lambda x: (x[:, None] @ x[None, :])[0, 0], [1.0, 1e200], "x[:, None] @ x[None, :]"),
    (lambda x: np.linalg.solve(np.diag(x), x[::-1])[1], [1e-200, 1e200], "np.linalg.solve(np.diag(x), x[::-1])"),
    (lambda x: reduce(np.matmul, [np.diag(x)] * 2)[0, 0], [1e200], "reduce(np.matmul, [np.diag(x)] * 2)"),
    (lambda x: np.exp(x[0] + 1j).real, [800.0], "np.exp(x[0] + 1j)"),
    (lambda x: np.where(x > 0, np.sqrt(x), 0.0).sum(), [1.0, -1.0], "np.sqrt(x)"),  # NumPy computes it, and warns
]


@pytest.mark.parametrize("f, x, code", FAULTY_VALUES, ids=[case[2] for case in FAULTY_VALUES])
def test_the_first_value_is_named(f, x, code):
    with blaming(f, "value", code):
        watched(f, np.array(x)).primal((np.array(x),))


def test_the_message_shows_the_operands():
    with pytest.raises(FloatingPointError, match=r"`a / b` is -inf, for the operands -3\.0 and 0\.0$"):
        watched(lambda a, b: a / b, 1.0, 1.0).primal((-3.0, 0.0))


def test_special_functions_are_judged_whole():
    special = pytest.importorskip("scipy.special")

    def f(x):
        calm = special.expit(-x[0]) + special.logsumexp(x) + special.xlogy(x[1], x[1])
        return calm + special.gammaln(x[2])

    function, x = watched(f, np.ones(3)), np.array([800.0, 0.0, 2.5])
    assert function.primal((x,)) == pytest.approx(f(x))
    with blaming(f, "value", "special.gammaln(x[2])"):
        function.primal((np.array([800.0, 0.0, 0.0]),))


def guarded(x):
    total = 0.0
    for v in x:
        if v > 0:
            total += math.log(v)
    return total


def never_entered(x):
    total = x[0]
    for _ in range(int(x[1])):
        total += 1.0 / x[1]
    return total


def masked_update(x):
    y = x.copy()
    y[x != 0] /= x[x != 0] ** 2
    return y.sum()


def sigmoid(x):
    return 1 / (1 + np.exp(x))


def expected_overflow(x):
    with np.errstate(over="ignore"):
        return sigmoid(x).sum()


def from_infinity(x):
    best = math.inf
    for v in x:
        best = min(best + 1.0, v)
    return best


def partly_filled(x):
    y = np.empty(3)
    y[0] = x[0]
    return y[0]


INNOCENT = {
    "guarded": (guarded, [2.0, -1.0, 0.0], [0.5, 0, 0]),
    "never entered": (never_entered, [2.0, 0.0], [1, 0]),
    "masked update": (masked_update, [2.0, 0.0], [-0.25, 1]),
    "errstate": (expected_overflow, [800.0, 0.0], [0, -0.25]),
    "from infinity": (from_infinity, [3.0, 5.0], [1, 0]),
    "empty": (partly_filled, [3.0], [1]),
    "filled in steps": (lambda x: np.apply_along_axis(lambda row: 2 * row, 0, x[None]).sum(), [3.0, 1.0], [2, 2]),
    "conditional": (lambda x: 1 / x[0] if x[0] else x[1], [0.0, 3.0], [0, 1]),
    "and": (lambda x: x[1] * (x[0] > 0 and math.log(x[0]) > 1), [-1.0, 3.0], [0, 0]),
    "selected": (lambda x: np.log(x[x > 0]).sum(), [2.0, -1.0], [0.5, 0]),
    "where=": (lambda x: np.log(x, out=np.zeros(2), where=x > 0).sum(), [2.0, -1.0], [0.5, 0]),
    "masked logits": (lambda x: np.exp(np.where(x > 0, x, -np.inf) - 1).sum(), [1.0, -1.0], [1, 0]),
    "given NaN": (lambda x: np.nansum(2 * x), [1.0, np.nan], [2, 0]),
    "norm at 0": (lambda x: np.linalg.norm(x), [0.0, 0.0], [0, 0]),
    "discarded slope": (lambda x: np.where(x > 0, np.sqrt(x), 0.0).sum(), [4.0, 0.0], [0.25, 0]),
    "zero factor": (lambda x: np.sqrt(np.maximum(x, 0.0)).sum(), [4.0, -1.0], [0.25, 0]),
    "logaddexp": (lambda x: np.logaddexp(x[0], x[1]), [800.0, -800.0], [1, 0]),
}


@pytest.mark.parametrize("f, x, slopes", INNOCENT.values(), ids=INNOCENT)
def test_no_false_alarm(f, x, slopes):
    function = watched(f, x := np.array(x), modes=("jvp",))
    assert function.primal((x,)) == pytest.approx(f(x))
    assert gradient(function, x) == pytest.approx(slopes)
    assert function.jvp((x,), [np.ones_like(x)])[1] == pytest.approx([sum(slopes)])


def two_roots(x):
    harmless = np.sqrt(np.maximum(x[1], 0.0))
    return harmless + np.sqrt(x[0])


@adcc.custom
def through(f, x):
    return f(x)


@through.reverse
def _(config, kept, seed, f, x):
    return adcc.vjp(lambda g, z: g(z), f, x)[1](seed)


@through.jvp
def _(config, args, tangents):
    return adcc.jvp(args[0], (args[1],), (tangents[1],))


def around_a_rule(x):
    y = through(lambda z: 2.0 * np.sin(z), x[0])
    return np.sqrt(y)


def recursive(x):
    def root(v, n):
        return math.sqrt(v) if n == 0 else root(v, n - 1)

    return root(x[0], len(x))


FAULTY_DERIVATIVES = [
    (two_roots, [0.0, -1.0], "np.sqrt(x[0])"),
    (around_a_rule, [0.0], "np.sqrt(y)"),
    (recursive, [0.0, 1.0], "math.sqrt(v)"),
    (lambda x: np.arccos(x).sum(), [0.0, 1.0], "np.arccos(x)"),
    (lambda x: x[0] ** 0.3, [0.0], "x[0] ** 0.3"),
    (lambda x: np.linalg.inv(np.diag(x)).sum(), [1e-200, 1.0], "np.linalg.inv(np.diag(x))"),
]


@pytest.mark.parametrize("f, x, code", FAULTY_DERIVATIVES, ids=[case[2] for case in FAULTY_DERIVATIVES])
def test_the_derivative_is_named(f, x, code):
    function = watched(f, x := np.array(x), modes=("jvp",))
    result, tape = function.augmented((x,))
    assert result == pytest.approx(f(x))
    with blaming(f, "derivative", code):
        gradient(function, x)
    with blaming(f, "derivative", code):
        function.reverse(tape, [1.0], [np.zeros_like(x)])
    with blaming(f, "derivative", code):
        function.jvp((x,), [np.ones_like(x)])


def test_the_derivative_of_a_matrix_product():
    def f(a, b):
        return a @ b

    a, b = np.full((2, 2), 1e-200), np.full((2, 2), 1e200)
    function = watched(f, a, b, modes=("jvp",))
    with blaming(f, "derivative", "a @ b"):
        function.vjp((a, b), [b], [np.zeros((2, 2)), np.zeros((2, 2))])
    with blaming(f, "derivative", "a @ b"):
        function.jvp((a, b), [b, a])


def test_a_fault_in_a_rule_is_named_there():
    @adcc.custom
    def root(x):
        return np.sqrt(x)

    def rule(config, kept, seed, x):
        return (seed / (2 * np.sqrt(x)),)

    root.reverse(rule)
    function = watched(lambda x: root(x[0]), x := np.zeros(1))
    with blaming(rule, "value", "seed / (2 * np.sqrt(x))"):
        gradient(function, x)


def test_a_second_derivative_of_what_the_gradient_discards():
    def f(x):
        y = 3.0 * x[1]
        return np.sqrt(x[0] * x[0]) + y * y

    function = watched(f, x := np.array([0.0, 1.0]), modes=("hessian",))
    assert gradient(function, x) == pytest.approx([0, 18])
    with blaming(f, "derivative", "np.sqrt(x[0] * x[0])"):
        function.times("hessian", function.inputs(Call(function.signature, (x,)), [1.0]), np.eye(2), 2)


def test_what_a_mask_leaves_in_out_is_no_fault():
    def f(x):
        sums = np.full((2, 2), np.nan)
        np.add.outer(x, x, out=sums, where=np.eye(2) > 0)
        return sums[1, 1]

    x = np.array([1.0, 2.0])
    assert watched(f, x).primal((x,)) == 4.0
