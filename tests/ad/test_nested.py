"""grad, vjp and jvp inside compiled code. Each model is checked, in every mode, against a closed form of itself."""

import itertools
from dataclasses import dataclass

import numpy as np
import pytest
from backends import Interpreted, built, compiled
from checking import check_on
from running import assert_refused

import adcc
from adcc import grad, jvp, vjp

X, Y = np.array([0.5, -1.25, 0.8, 0.75]), np.array([1.5, 0.25, -0.5, 1.1])
CASES = {}


def equals(closed_form):
    def register(f):
        CASES[f.__name__] = f, closed_form
        return f

    return register


def by_grad(f, x):
    return grad(f)(x)


def by_jvp(f, x):
    return jvp(f, (x,), (1.0,))[1]


def by_vjp(f, x):
    return vjp(f, x)[1](1.0)[0]


WAYS = by_grad, by_jvp, by_vjp


def agrees(f, closed_form, *args):
    assert check_on([Interpreted(compiled(f, *args, jvp=True))], closed_form, *args)


@pytest.mark.parametrize(("outer", "inner"), list(itertools.product(WAYS, WAYS)))
def test_levels_are_not_confused(outer, inner):
    agrees(lambda x: outer(lambda a: a * inner(lambda b: a * a * b * b, a), x), lambda x: 8 * x**3, 1.5)


def fifth_power(x, n):
    """With a loop of each kind, a growing tape and an array that is overwritten, for n = 2."""
    v = np.full(n, x)
    for i in range(1, n):
        v[i] *= v[i - 1]
    k = 0
    while k < n + 1:
        v = v * x
        k += 1
    return v[-1]


@pytest.mark.parametrize("ways", [WAYS, WAYS[::-1], (by_jvp, by_jvp, by_jvp), (by_grad, by_vjp, by_grad)])
def test_third_derivatives(ways):
    a, b, c = ways

    def f(x, n):
        return a(lambda u: b(lambda v: c(lambda w: fifth_power(w, n), v), u), x)

    backend = Interpreted(compiled(f, 1.5, 2))
    assert backend.primal((1.5, 2)) == 60 * 1.5**2
    assert backend.vjp((1.5, 2), [1.0], [0.0])[1] == [120 * 1.5]


@equals(lambda x, y: np.cos(x) * y)
def of_an_array(x, y):
    return grad(lambda v: np.sin(v) @ y)(x)


@equals(lambda x, y: x * x)
def argument_that_is_also_captured(x, y):
    return grad(lambda v, w, *, scale: scale * np.sum(v * x * w))(x, x, scale=1.0)


@equals(lambda x, y: (np.full(2, x[0] * y[1]), y[::-2] * 2))
def strided(x, y):
    rest = y[1:]
    return grad(lambda v: v.sum() * x[0] * rest[0])(x[::2]), grad(lambda v: v @ v)(y[::-2])


@equals(lambda x, y: 2 * (y @ y) * (y @ y) * y + 6 * x * y)
def hessian_times_vector(x, y):
    def f(v):
        return np.sum((np.outer(y, y) @ v) ** 2) + np.sum(v**3)

    return jvp(grad(f), (x,), (y,))[1]


@equals(lambda x, y: len(x) * x ** (len(x) - 1) * y)
def captured_start_of_a_loop(x, y):
    def f(v):
        h = y
        for _ in range(len(v)):
            h = h * v
        return h.sum()

    return grad(f)(x)


def power(x, n):
    return 1.0 * x if n == 1 else x * power(x, n - 1)


@equals(lambda x, y: 12 * x[0] ** 2 + y[0] ** 4)
def recursion_inside(x, y):
    return grad(grad(lambda a: power(a, len(x))))(x[0]) + power(y[0], len(x))


def nth(f, n, x):
    return f(x) if n == 0 else grad(lambda z: nth(f, n - 1, z))(x)


@equals(lambda x, y: -np.cos(x[0]))
def recursion_through_grad(x, y):
    return nth(np.sin, 3, x[0])


@equals(lambda x, y: (x * 0 + 1, x))
def barriers_hold_at_every_level(x, y):
    def f(v):
        return np.sum(v * adcc.stop_gradient(v))

    return 1 + grad(lambda v: grad(f)(v).sum())(x), x


@equals(lambda x, y: 2.0 + 0 * x[0])
def second_derivative_through_a_zero_factor(x, y):
    return grad(grad(lambda a: np.sin(a) ** 2))(0 * x[0])


@equals(lambda x, y: np.diag(np.exp(x) * y))
def pullback_in_a_loop(x, y):
    _, pullback = vjp(lambda v: np.exp(v) * y, x)
    return np.array([pullback(row)[0] for row in np.eye(len(x))])


@equals(lambda x, y: (x * x * y, 2 * x * y * y + np.exp(x)))
def pullback_sees_things_as_they_were(x, y):
    a, b, seed = x.copy(), y.copy(), y.copy()
    value, pullback = vjp(lambda v: (v * v * b, np.exp(v), v), a)
    kept = value[0].copy()
    for array in (a, b, *value):
        array[:] = 7.0
    return kept, pullback((seed, np.ones(len(x)), None))[0]


def linearised(v):
    return vjp(lambda w: np.cumsum(w * w), v)[1]


@equals(lambda x, y: 2 * x * np.cumsum(y[::-1])[::-1])
def pullback_returned_or_unused(x, y):
    linearised(y)
    return (linearised(x) if x[0] > 0 else linearised(y))(y)[0]


def _by_hand(x, y):
    slope = y
    for _ in range(len(x)):
        slope, x = slope * np.cos(x), np.sin(x)
    return slope


@equals(_by_hand)
def list_of_pullbacks(x, y):
    pullbacks = []
    for _ in range(len(x)):
        x, pullback = vjp(np.sin, x)
        pullbacks.append(pullback)
    for pullback in reversed(pullbacks):
        (y,) = pullback(y)
    return y


@equals(lambda x, y: 3 * x[0] ** 2 * y[0])
def pullback_of_the_last_iteration(x, y):
    scale = 1
    for i in range(len(x) - 1):
        _, pullback = vjp(lambda a: scale * a**i * a, x[0])  # noqa: B023
        scale = y[0]
    return pullback(1.0)[0]


@equals(lambda x, y: np.cumsum(2 * x * y))
def transposed_pullback(x, y):
    pullback = linearised(x)
    return vjp(lambda seed: pullback(seed)[0], np.zeros(len(x)))[1](y)[0]


@dataclass
class Layer:
    w: np.ndarray
    b: float
    repeats: int


@equals(lambda x, y: (4 * y * y[0] * 2, 4 * (x @ y), 4 * y[0] * (y @ y)))
def objects(x, y):
    def f(layer):
        return layer.w @ y * layer.b * layer.repeats

    layer = Layer(x, y[0], len(x))
    g = grad(f)(layer)
    assert g.repeats is None
    g.w = g.w * 2
    return g.w, g.b, jvp(f, (layer,), (Layer(y, None, None),))[1]


@equals(lambda x, y: (2 * x * y[0], x @ x + 2 * (y @ y)))
def containers(x, y):
    def f(p, n):
        return {"loss": p["w"] @ p["w"] * p["scale"][0] + p["scale"][1] * (y @ y), "n": n}

    _, pullback = vjp(f, {"w": x, "scale": [y[0], 3.0]}, len(x))
    g, nothing = pullback({"n": None, "loss": 1.0})
    assert nothing is None
    return g["w"], g["scale"][0] + 2 * g["scale"][1]


@equals(lambda x, y: 2 * (x @ x) * y[0] ** 4)
def closure_as_an_argument(x, y):
    """Its gradient serves as its tangent. The outer lambda captures the same variable, which is not varied there."""
    z = y[0]

    def f(g):
        return g(z) * z

    def closure(a):
        return a * np.sum(x * x) / 2

    return 2 * jvp(f, (closure,), (grad(f)(closure),))[1]


@equals(lambda x, y: (2 * x * np.arange(4, 0, -1), sum(x[:n] @ y[:n] for n in range(1, 5)) * 2))
def ragged_lists(x, y):
    def f(rows):
        return sum(row @ row for row in rows)

    rows, total = [x[: i + 1] for i in range(len(x))], np.zeros(len(x))
    for g in grad(f)(rows):
        total[: len(g)] += g
    return total, jvp(f, (rows,), ([y[: len(row)] for row in rows],))[1]


@equals(lambda x, y: (2 * x[1] * y[1], 6 * x[1]))
def lists_of_lists(x, y):
    def triangle(v):
        return [list(v[: i + 1]) for i in range(len(v))]

    def f(rows):
        return [[row[1] ** 2 for _ in row] for row in rows[1:]]

    _, tangents = jvp(f, (triangle(x),), (triangle(y),))
    return tangents[2][3], grad(lambda rows: sum(f(rows)[1]))(triangle(x))[2][1]


@equals(lambda x, y: 2 * x * y)
def rule_that_calls_vjp(x, y):
    return vjp(lambda v: call(lambda a: a * v, y), np.ones(len(x)))[1](x)[0]


@adcc.custom
def call(f, x):
    return f(x)


@call.reverse
def _(config, kept, seed, f, x):
    return vjp(lambda g, z: g(z), f, x)[1](2 * seed)


@equals(lambda x, y: x * y * 2)
def list_as_the_result(x, y):
    value, pullback = vjp(lambda v: [(a * a, i) for i, a in enumerate(v)], x)
    return pullback([(y[i], None) for _, i in value])[0]


@equals(lambda x, y: 2 * x + y[:2].sum())
def captured_none_and_choice(x, y):
    absent, there = (np.ones(3) * y[0] if x[0] < 0 else None), (y[:2] if x[0] > 0 else None)
    part = y[1:3]
    g = (lambda v: v @ v) if x[0] > 0 else (lambda v: v[0] * part[1])

    def f(v):
        return g(v) + (0.0 if absent is None else absent[2]) + (0.0 if there is None else there.sum() * v.sum())

    return grad(f)(x)


def cube(a):
    return a**3


SLOPE = grad(cube)


@equals(lambda x, y: (3 * x[0] ** 2, 12.0, 0.0 * x))
def constants(x, y):
    return SLOPE(x[0]), SLOPE(2.0), grad(lambda v: 1)(x)


@equals(lambda x, y: (x, y))
def results_are_new_arrays(x, y):
    value, tangent = jvp(lambda v: v, (x,), (y,))
    value[0] = tangent[0] = 9.0
    return x, y


@pytest.mark.parametrize("name", CASES)
def test_on_the_interpreter(name):
    agrees(*CASES[name], X, Y)


def test_in_a_library(tmp_path):
    cases = [CASES[f.__name__] for f in (hessian_times_vector, recursion_inside, list_of_pullbacks, ragged_lists)]
    functions = [compiled(f, X, Y) for f, _ in cases]
    third = compiled(lambda x, n: grad(lambda v: by_jvp(lambda w: fifth_power(w, n), v))(x), 1.5, 2)
    *natives, native = built([*functions, third], tmp_path)
    assert native.vjp((1.5, 2), [1.0], [0.0]) == (20 * 1.5**3, [60 * 1.5**2])
    for (_, closed_form), native in zip(cases, natives, strict=True):
        assert check_on([native], closed_form, X, Y)


def test_a_tangent_or_a_seed_may_be_none_on_some_paths():
    def f(x, given):
        number, pair = (x[1], (np.arange(4), 2.0)) if given else (None, None)
        tangent = jvp(lambda a, b: a * b, (x[0], x[1]), (number, 1.0))[1]
        return tangent + vjp(lambda v: (v * v, v[0]), x)[1](pair)[0]

    def closed_form(x, given):
        return x[0] + given * (x[1] ** 2 + 2 * x * np.arange(4) + [2, 0, 0, 0])

    backend = Interpreted(compiled(f, X, True))
    assert check_on([backend], closed_form, X, True) and check_on([backend], closed_form, X, False)


def test_a_real_seed_or_tangent_serves_for_a_complex_value():
    agrees(lambda x: vjp(lambda v: v * v * (2 + 3j), x)[1](x)[0], lambda x: 4 * x * x, X)
    agrees(lambda x: jvp(lambda z: (z * z).imag, (2 + 1j * x,), (1.0,))[1], lambda x: 2 * x, 1.5)


def test_a_tuple_of_run_time_length_stays_a_tuple():
    def f(x):
        gradient = grad(lambda items: sum(v * v for v in items) * isinstance(items, tuple))(tuple(x))
        return np.array(gradient) * isinstance(gradient, tuple)

    agrees(f, lambda x: 2 * x, X)


def test_single_precision_stays():
    agrees(lambda x: grad(lambda v: v @ v)(x), lambda x: 2 * x, X.astype(np.float32))


def refusing(a):
    raise ValueError("never")


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (lambda x: vjp(np.sin, x)[1](x[1:]), r"the seed has shape \(3,\) where shape \(4,\) is expected"),
        (lambda x: jvp(np.sin, (x,), (x[2:],)), r"the tangent has shape \(2,\) where shape \(4,\)"),
        (lambda x: jvp(sum, (list(x),), (list(x[1:]),)), "the tangent has length 3 where length 4"),
        (lambda x: grad(refusing)(x[0]) if x[0] > 0 else 0.0, "never"),
    ],
)
def test_failures_at_run_time(f, message):
    with pytest.raises(ValueError, match=r"test_nested\.py:\d+: " + message):
        Interpreted(compiled(f, X)).primal((X,))


def writes_its_argument(x):
    def f(v):
        v[0] = 1.0
        return v.sum()

    return grad(f)(x)


def writes_what_it_captures(x):
    def f(a):
        x[1] = a
        return a

    return jvp(f, (1.0,), (1.0,))


def appends(x):
    log = []

    def f(a):
        log.append(a)
        return a

    return grad(f)(x[0])


def counts(x):
    calls = 0

    def f(a):
        nonlocal calls
        calls += 1
        return a

    return vjp(f, x)[0] * calls


@pytest.mark.parametrize(
    ("f", "message", "at"),
    [
        (writes_its_argument, "writes to an array", "v[0]"),
        (writes_what_it_captures, "writes to an array", "x[1]"),
        (appends, "changes an object that was passed to adcc.grad", "log.append(a)"),
        (lambda x: jvp(call, (np.sin, x), (None, x)), "has no jvp rule", "jvp(call, (np.sin, x), (None, x))"),
        (counts, "nonlocal", "vjp(f, x)"),
        (lambda x: grad(np.sin)(x), "returns a number, not f64[:]", "grad(np.sin)(x)"),
        (lambda x: grad(cube)(2), "but that is int", "grad(cube)(2)"),
        (lambda x: grad(x), "expected a function", "grad(x)"),
        (lambda x: jvp(cube, (2,), (1.0,)), "a tangent for int", "jvp(cube, (2,), (1.0,))"),
        (lambda x: jvp(cube, x, x), "must be a tuple", "jvp(cube, x, x)"),
        (lambda x: jvp(cube, (x,), (x, x)), "1 arguments but 2 tangents", "jvp(cube, (x,), (x, x))"),
        (lambda x: vjp(cube, x)[1](1.0), "the seed has float where the result has f64[:]", "vjp(cube, x)[1](1.0)"),
        (lambda x: vjp(linearised, x)[0](x), "a pullback cannot pass", "vjp(linearised, x)"),
        (lambda x: nth(cube, len(x), x[0]), "levels of nested derivatives", "grad(lambda z: nth(f, n - 1, z))(x)"),
    ],
)
def test_refusals(f, message, at):
    assert_refused(f, message, at=at, args=[X])
