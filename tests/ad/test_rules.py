"""Custom rules. True ones are compared with finite differences; false ones show what they saw."""

import functools
from dataclasses import dataclass

import numpy as np
import pytest
from backends import Interpreted, built, compiled
from checking import check, check_on, gradients
from running import each

import adcc
from adcc import CompileError, Const, f64
from adcc.ir.printer import print_module

X, Y = np.array([0.5, -1.25, 2.0]), np.array([1.5, 0.25, -0.5])
hidden = adcc.stop_gradient  # in a body, so that only its rules can give the right derivative


@adcc.custom
def scaled_sine(x, a=2.0, *, shift=0.0):
    return hidden(a * np.sin(x) + shift)


@scaled_sine.reverse
def _(config, kept, seed, x, a, *, shift):
    return seed * a * np.cos(x), np.sum(seed * np.sin(x)) if config.active("a") else None, np.sum(seed)


@scaled_sine.jvp
def _(config, args, tangents):
    (x, a, shift), (dx, da, d_shift) = args, tangents
    return scaled_sine(x, a, shift=shift), a * np.cos(x) * dx + da * np.sin(x) + d_shift


@adcc.custom
def exponential(x):
    return hidden(np.exp(x))


@exponential.augmented
def _(config, x):
    y = np.exp(x)
    return y, y


@exponential.reverse
def _(config, y, seed, x):
    seed *= y
    return (seed,)


@exponential.jvp
def _(config, args, tangents):
    return np.exp(args[0]), np.exp(args[0]) * tangents[0]


@adcc.custom
def statistics(x):
    return hidden(x @ x), len(x), hidden(x[::-1] * 3.0)


@statistics.augmented
def _(config, x):
    return statistics(x), {"view": x[:], "doubles": [2.0 * item for item in x]}


@statistics.reverse
def _(config, kept, seed, x):
    return (seed[0] * (kept["view"] + 0.5 * np.array(kept["doubles"])) + 3.0 * seed[2][::-1],)


@statistics.jvp
def _(config, args, tangents):
    return statistics(*args), (2.0 * args[0] @ tangents[0], None, 3.0 * tangents[0][::-1])


@adcc.custom
def cube_in_place(v, a):
    v[:] = hidden(a * v**3)


@cube_in_place.reverse
def _(config, kept, seed, v, a):
    shadow = config.shadow("v")
    d_a = np.sum(shadow * v**3)
    shadow *= 3.0 * a * v**2
    return None, d_a


@cube_in_place.jvp
def _(config, args, tangents):
    (v, a), (dv, da) = args, tangents
    dv[:] = 3.0 * a * v**2 * dv + da * v**3
    return cube_in_place(v, a), None


@dataclass
class Line:
    slope: float
    points: np.ndarray
    count: int


@adcc.custom
def height(line):
    return hidden(line.slope * np.sum(line.points))


@height.reverse
def _(config, kept, seed, line):
    return (Line(seed * np.sum(line.points), np.full(len(line.points), seed * line.slope), None),)


@height.jvp
def _(config, args, tangents):
    (line,), (d,) = args, tangents
    return height(line), d.slope * np.sum(line.points) + line.slope * np.sum(d.points)


@adcc.custom
def squares(items):
    return hidden(sum(np.sum(item * item) for item in items))


@squares.reverse
def _(config, kept, seed, items):
    return ([2.0 * seed * item for item in items],)


@squares.jvp
def _(config, args, tangents):
    return squares(*args), sum(2.0 * np.sum(a * b) for a, b in zip(args[0], tangents[0]))  # noqa: B905


@adcc.custom
def power(x, n):
    return 1.0 if n == 0 else hidden(x) * power(x, n - 1)


@power.reverse
def _(config, kept, seed, x, n):
    return seed * n * power(x, n - 1), None


@power.jvp
def _(config, args, tangents):
    return power(*args), tangents[0] * args[1] * power(args[0], args[1] - 1)


@adcc.custom
def without_rules(x):
    return x * x


def overwritten_afterwards(x, y):
    z = scaled_sine(x[::-1], y[0], shift=y[1])
    x *= z
    return x @ y


def result_overwritten(x, y):
    z = exponential(x)
    z *= y
    return z


def in_a_loop(x, y):
    for i in range(len(x)):
        x = scaled_sine(x, y[i]) if y[i] > 0 else exponential(0.1 * x)
    return x


def keeps_its_argument(x, y):
    total = 0.0
    for _ in range(len(x)):
        square, count, mirrored = statistics(x)
        x[:] = np.sin(mirrored) * y
        total += square / count
    return total


def writes_a_view(x, y):
    for i in range(1, len(x)):
        cube_in_place(x[i:], 0.2 * y[i])
    return x @ y


def lists_overwritten(x, y):
    views, numbers = [], []
    for i in range(len(x)):
        views.append(x[:i] if i % 2 else y * x[i])
        numbers.append(x[i] * y[i])
    total = squares(views) + squares(numbers) + squares([x, y[1:]])
    x *= total
    numbers[0] = 1.0
    return total + numbers[1]


def steps_through_a_list(x, y):
    states = [x * y]
    for _ in range(len(x)):
        states.append(scaled_sine(states[-1]))
    return states[-1]


@adcc.custom
def add_to(v, w):
    v += hidden(w)


@add_to.reverse
def _(config, kept, seed, v, w):
    return None, config.shadow("v")


@adcc.custom
def multiply(v, w):
    v *= hidden(w)


@multiply.augmented
def _(config, v, w):
    old = v.copy()
    v *= w
    return None, (old, w)


@multiply.reverse
def _(config, kept, seed, v, w):
    shadow = config.shadow("v")
    of_w = shadow * kept[0]
    shadow *= kept[1]
    return None, of_w


@pytest.mark.parametrize("update", [add_to, multiply], ids=["returns its shadow", "keeps the other"])
def test_an_argument_that_overlaps_the_written_one(update):
    def f(x, y):
        u = x * y
        update(u[:-1], u[1:])
        return u

    assert check_on([Interpreted(compiled(f, X, Y))], f, X, Y)


def descend(x, depth):
    return x if depth == 0 else scaled_sine(descend(x * x[0], depth - 1))


TRUE_RULES = (
    lambda x, y: scaled_sine(x) @ y,
    lambda x, y: scaled_sine(x[0], shift=x[0]) + y[0],
    lambda x, y: exponential(exponential(x * y)),
    lambda x, y: height(Line(x[0], y, 3)),
    lambda x, y: power(x[0], len(y)),
    lambda x, y: without_rules(x) * y,
    lambda x, y: descend(x, len(y)),
    overwritten_afterwards,
    result_overwritten,
    in_a_loop,
    keeps_its_argument,
    writes_a_view,
    lists_overwritten,
    steps_through_a_list,
)


@each(*TRUE_RULES)
def test_true_rules(f):
    check(f, X, Y)


def test_rules_in_a_library(tmp_path):
    models = in_a_loop, keeps_its_argument, writes_a_view
    for f, native in zip(models, built([compiled(f, X, Y) for f in models], tmp_path), strict=True):
        check_on([native], f, X, Y)


def test_the_primal_does_not_pay_for_rules():
    texts = (
        print_module(compiled(f, X).modes["primal"])
        for f in (lambda x: np.sum(exponential(x)), lambda x: np.sum(np.exp(x)))
    )
    assert [text.count("for ") + text.count("alloc") for text in texts] == [1, 1]


@adcc.custom
def again(f, *args):
    return hidden(f(*args))


@again.reverse
def _(config, kept, seed, f, *args):
    return adcc.vjp(lambda g, *given: g(*given), f, *args)[1](seed)


@again.jvp
def _(config, args, tangents):
    return adcc.jvp(lambda g, *given: g(*given), args, tangents)


@adcc.custom
def taped(f, x):
    return hidden(f(x))


@taped.augmented
def _(config, f, x):
    return adcc.vjp(lambda g, z: g(z), f, x)


@taped.reverse
def _(config, pullback, seed, f, x):
    return pullback(seed)


taped.jvp(lambda config, args, tangents: adcc.jvp(lambda g, z: g(z), args, tangents))


@dataclass
class Layer:
    weights: np.ndarray
    gain: float

    def __call__(self, v):
        return self.gain * np.tanh(self.weights * v)


def reuses_a_buffer(x, y):
    buffer, total = np.zeros_like(x), 0.0
    for j in range(len(x), 0, -1):
        buffer[:j] = j * x[:j]
        total += again(lambda s: s * np.sum(buffer[:j] ** 2), y[0]) + taped(lambda v: v @ buffer, y)  # noqa: B023
    return total


def captures_a_list(x, y):
    layers = [Layer(x * y[i], y[i]) for i in range(len(x))]

    def network(v):
        for layer in layers:
            v = layer(v)
        return v

    return again(network, y)


def captures_what_may_be_none(x, y):
    z = x * 2.0 if y[1] > 0 else None
    absent = y * 2.0 if y[1] < 0 else None
    total = again(lambda v: (0.0 if z is None else z @ v) + (0.0 if absent is None else absent @ v), y)
    if z is not None:
        z[0] = 0.0
    if absent is not None:
        absent[0] = 0.0
    return total


@each(
    lambda x, y: again(Layer(x, y[0]), y),
    lambda x, y: again(lambda a, k, d: a * k * d["w"], x, len(x), {"w": y[1]}),
    lambda x, y: np.array([again(lambda v: again(lambda: v @ y * z), x) for z in x]),  # noqa: B023
    reuses_a_buffer,
    captures_a_list,
)
def test_rules_and_nested_derivatives(f):
    check(f, X, Y)


def test_a_captured_array_may_be_none():
    check_on([Interpreted(compiled(captures_what_may_be_none, X, Y))], captures_what_may_be_none, X, Y)


def test_a_second_derivative_uses_the_rule_again():
    (second,) = gradients(lambda x: adcc.grad(lambda v: np.sum(scaled_sine(v) ** 2 + exponential(v)))(x), X)
    np.testing.assert_allclose(second, 8.0 * np.cos(2.0 * X) + np.exp(X))


def test_a_result_that_is_not_needed_may_be_left_out():
    @adcc.custom
    def halve(v):
        v *= 0.5
        return v[1:] * 2.0

    @halve.augmented
    def _(config, v):
        result = halve(v)
        return result if config.needs_primal else None, None

    @halve.reverse
    def _(config, kept, seed, v):
        config.shadow("v")[:] *= 0.5 + np.sum(seed) + 10.0 * (config.needs_primal or config.needs_shadow)

    def f(x):
        halve(x)
        return np.sum(x)

    np.testing.assert_allclose(gradients(f, X)[0], 0.5)


def test_a_rule_knows_which_results_are_active():
    @adcc.custom
    def spread(v):
        return v * 2.0, (len(v), v[0] * 3.0), v * 4.0

    @spread.reverse
    def _(config, kept, seed, v):
        return (seed[2] * 4.0 * (config.active_results == (False, False, False, True)),)

    np.testing.assert_allclose(gradients(lambda x: spread(x)[2], X)[0], 4.0)


def test_single_precision():
    check(lambda x, y: scaled_sine(exponential(x), y[0]), X.astype(np.float32), Y.astype(np.float32))


@adcc.custom
def probe(a, b):
    return np.sum(a * b)


@probe.reverse
def _(config, kept, seed, a, b):
    flags = [config.active("b"), config.overwritten("a"), config.overwritten("b")]
    return seed * np.array([float(flag) for flag in flags]), None


@adcc.export(modified_between=("x",))
def volatile(x: f64[:], y: Const[f64[:]]) -> float:
    return probe(x, y)


@adcc.export(modified_between=())
def written_later(x: f64[:], y: f64[:]) -> float:
    result = probe(x, y)
    y[0] = 0.0
    return result


@pytest.mark.parametrize(
    "f, combined, split", [(volatile, [0, 0, 0], [0, 1, 0]), (written_later, [1, 0, 1], [1, 0, 1])]
)
def test_config_differs_by_call_and_mode(f, combined, split):
    backend, shadows = Interpreted(compiled(f)), [np.zeros(3) for _ in range(1 + combined[0])]
    assert backend.vjp((X.copy(), Y.copy()), [1.0], shadows)[1][0].tolist() == combined
    assert backend.reverse(backend.augmented((X.copy(), Y.copy()))[1], [1.0], shadows)[0].tolist() == split


@adcc.custom
def clipped(x):
    return x


@clipped.reverse
def _(config, kept, seed, x):
    return (np.minimum(seed, 1.0),)


@functools.wraps(clipped)
def wrapper(x):
    return 3.0 * x


def test_a_result_that_is_the_argument_has_its_own_seed():
    np.testing.assert_allclose(gradients(lambda x, y: clipped(x) @ y + 10.0 * x[0], X, Y)[0], [11.0, 0.25, -0.5])


def test_a_wrapper_does_not_inherit_rules():
    np.testing.assert_allclose(gradients(lambda x: wrapper(x), X)[0], 3.0)


def ruled(reverse, body=lambda v: np.sum(v * v), **others):
    function = adcc.custom(body)
    for kind, rule in {"reverse": reverse, **others}.items():
        if rule:
            getattr(function, kind)(rule)
    return lambda x: function(x)


def doubles(v):
    v *= 2.0


def scribbles(config, kept, seed, v):
    v[0] = seed
    return (v,)


def writes_through_the_result(x):
    clipped(x)[0] = 1.0
    return x[0]


REFUSED = {
    "has no reverse rule": ruled(None, jvp=lambda config, args, tangents: (1.0, 1.0)),
    "returns f64[:]": ruled(lambda config, kept, seed, v: v),
    "has f64 where f64[:] belongs": ruled(lambda config, kept, seed, v: (v[0],)),
    "has no parameter 'w'": ruled(lambda config, kept, seed, v: (v * config.active("w"),)),
    "does not write 'v'": ruled(lambda config, kept, seed, v: (config.shadow("v"),)),
    "does not update the adjoint of 'v'": ruled(lambda config, kept, seed, v: (None,), doubles),
    "may only read": ruled(scribbles),
    "where the function gives f64": ruled(scribbles, augmented=lambda config, v: (v, None)),
    "may share its memory": writes_through_the_result,
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals(message):
    with pytest.raises(CompileError) as refusal:
        compiled(REFUSED[message], X)
    assert message in refusal.value.message and refusal.value.span.file == __file__


def test_only_an_active_call_needs_a_rule():
    with pytest.raises(CompileError, match="no jvp rule"):
        compiled(lambda x: clipped(x), X, jvp=True)
    check(lambda x: x * clipped(np.arange(3.0)), X)


def test_an_extent_that_is_always_wrong_is_spelled_out():
    with pytest.raises(CompileError, match=r"has the shape \(2\*n \+ 1,\) instead of \(n,\)"):
        compiled(ruled(lambda config, kept, seed, v: (np.full(2 * len(v) + 1, seed),)), X)


def test_a_list_of_pullbacks_cannot_be_an_argument():
    first = ruled(lambda config, kept, seed, pullbacks: None, lambda pullbacks: pullbacks[0](X)[0])
    with pytest.raises(CompileError, match="a pullback cannot pass through"):
        compiled(lambda x: first([adcc.vjp(np.sin, x * each)[1] for each in x]), X)


@adcc.custom
def double_and_peek(v, parts):
    v *= 2.0
    return parts[-1][0]


@double_and_peek.reverse
def _(config, kept, seed, v, parts):
    return None, None


def test_a_written_array_must_not_be_in_a_list_beside_it():
    def f(x, row):
        rows = np.ones((len(x), 2))
        parts = [rows[i] if i else np.zeros(2) for i in range(len(x) - 1)]
        return x * double_and_peek(rows[row], parts)

    backend = Interpreted(compiled(f, X, 0))
    assert check_on([backend], f, X, 0) and check_on([backend], f, X, 2)
    with pytest.raises(ValueError, match=r"test_rules.py:\d+: double_and_peek.. .* also in a list"):
        backend.primal((X, 1))


@adcc.custom
def add_all(parts, out):
    for part in parts:
        out += part


@add_all.reverse
def _(config, kept, seed, parts, out):
    return [config.shadow("out") for _ in parts], None


@add_all.jvp
def _(config, args, tangents):
    add_all(*args)
    add_all(*tangents)
    return None, None


def test_a_list_of_views_may_change_after_the_call():
    def f(x):
        views, total = [x[i : i + 1] for i in range(len(x))], np.zeros(1)
        add_all(views[1:], total)
        add_all(views, total)
        views[1] = views[0]
        return total * views[1]

    check(f, X)


def test_a_tangent_that_is_written_must_not_be_in_a_list_of_views():
    def f(x):
        add_all([x[i : i + 1] for i in range(len(x))], x[-1:])

    with pytest.raises(ValueError, match="also in a list"):
        Interpreted(compiled(f, X, jvp=True)).jvp((X.copy(),), [Y])


def peek_after_write(grid, target):
    flat = grid.reshape(-1)
    target[0, 0] = 7.0
    return flat[0] + 0.0


def test_a_view_in_a_body_must_not_overlap_what_it_writes():
    peek = adcc.custom(peek_after_write)
    peek.reverse(lambda config, kept, seed, grid, target: None)

    def f(x, step, row):
        grids = np.ones((2, 2, 2))
        return x * peek(grids[0, ::step, ::step], grids[row])

    backend = Interpreted(compiled(f, X, 1, 1))
    assert check_on([backend], f, X, 1, 1)
    with pytest.raises(ValueError, match=r"test_rules.py:\d+: peek_after_write.. .* may have a view"):
        backend.primal((X, 1, 0))


@adcc.custom
def count_and_scale(x, read, counts):
    counts += 1
    return x * read[0]


@count_and_scale.augmented
def _(config, x, read, counts):
    return count_and_scale(x, read, counts), read


@count_and_scale.reverse
def _(config, kept, seed, x, read, counts):
    return seed * kept[0], None, None


def test_an_argument_that_is_kept_must_not_miss_a_write():
    def f(x, row):
        counts = np.ones((2, 1), np.int64)
        return count_and_scale(x, counts[0], counts[row])

    backend = Interpreted(compiled(f, X, 1))
    assert check_on([backend], f, X, 1)
    with pytest.raises(ValueError, match="overlaps another, which it keeps"):
        backend.augmented((X, 0))


def test_a_captured_variable_may_be_unset():
    def f(x, is_set):
        if is_set:
            factor = x[1]
        return again(lambda z: z * factor if is_set else z, x[0])

    backend = Interpreted(compiled(f, X, True))
    assert check_on([backend], f, X, True) and check_on([backend], f, X, False)


def test_a_copy_for_a_view_cannot_go_with_the_array_that_is_written():
    peek = adcc.custom(peek_after_write)
    peek.reverse(lambda config, kept, seed, grid, target: None)

    def f(x, step):
        grid = np.ones((2, 2))
        return x * peek(grid[::step, ::step].reshape(-1), grid)

    with pytest.raises(CompileError, match="may share its memory"):
        compiled(f, X, 1)


def test_the_keys_of_a_gradient_may_have_any_order():
    def reverse(config, kept, seed, p):
        return ({"b": seed * p["a"], "a": seed * p["b"]},)

    product = ruled(reverse, lambda p: p["a"] * p["b"])
    assert gradients(lambda a, b: product({"a": a, "b": b}), 2.0, 3.0) == [3.0, 2.0]


def test_a_real_gradient_serves_for_a_complex_value():
    twice = ruled(lambda config, kept, seed, z: (2.0 * seed,), lambda z: 2.0 * z.real)
    assert gradients(lambda a, b: twice(a + 1j * b), 2.0, 3.0) == [2.0, 0.0]


def test_a_rule_may_ask_about_starred_arguments_that_are_not_there():
    first = ruled(lambda config, kept, seed, v, *rest: (5.0 + config.active("rest"),), lambda v, *rest: v)
    assert gradients(lambda a: first(a), 2.0) == [5.0]


@adcc.custom
def square_or_slope(v, slope):
    return adcc.grad(square_or_slope)(v, False) if slope else v * v


@square_or_slope.reverse
def _(config, kept, seed, v, slope):
    return 100.0 * seed, None


def test_a_derivative_that_a_body_takes_of_itself_follows_the_rule():
    assert Interpreted(compiled(lambda a: square_or_slope(a, True), 2.0)).primal((2.0,)) == 100.0


def stirred(key, rounds):
    return stirred((key ^ (key >> 3)) + 5, rounds - 1) if rounds else key


def test_a_rule_may_keep_a_long_hash_of_its_arguments():
    def long_hash(key):
        return stirred(stirred(stirred(stirred(stirred(stirred(key, 6), 6), 6), 6), 6), 6)

    scale = adcc.custom(lambda v, key: v * long_hash(key))
    scale.augmented(lambda config, v, key: (v * long_hash(key), long_hash(key)))
    scale.reverse(lambda config, kept, seed, v, key: (seed * kept, None))
    assert gradients(lambda a, key: scale(a, key), 2.0, 1234) == [long_hash(1234)]


def test_a_result_that_is_in_a_list_cannot_be_written():
    last = ruled(lambda config, kept, seed, parts: None, lambda parts: parts[-1])

    def f(x):
        parts = [np.full(2, 1.0 + i) for i in range(len(x))]
        last(parts)[0] = 5.0
        return x * parts[-1][0]

    with pytest.raises(CompileError, match="may share its memory"):
        compiled(f, X)


def test_reverse_rules_with_effects_run_last_first(capsys):
    def noisy(config, kept, seed, v):
        print(v)
        return (2.0 * v * seed,)

    square = ruled(noisy)
    np.testing.assert_allclose(gradients(lambda x: sum(square(each) for each in x), X), [2 * X])
    assert capsys.readouterr().out.split() == ["2.0", "-1.25", "0.5"] * 2


def test_a_wrong_extent_fails_at_the_call():
    backend = Interpreted(compiled(ruled(lambda config, kept, seed, v: (v[1:],)), X))
    with pytest.raises(ValueError, match=r"test_rules.py:\d+: the gradient for 'v' .* shape \(2,\) instead of \(3,\)"):
        backend.vjp((X,), [1.0], [np.zeros(3)])


def test_under_cpython_only_the_function_runs():
    assert clipped(X) is X and scaled_sine(0.0, shift=1.0) == 1.0
    with pytest.raises(TypeError, match="def or lambda"):
        adcc.custom(np.sin)
