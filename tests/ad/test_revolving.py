"""`adcc.checkpoint`: the same derivatives as without it, from a tape that does not grow with the steps."""

import math
import warnings

import numpy as np
import pytest
from backends import Interpreted, built, compiled
from checking import check_on, gradients_on
from running import assert_refused, each, run_interpreted, translated

import adcc
from adcc.ad.revolving import _next_snapshot
from adcc.ir.builder import Builder
from adcc.ir.interpreter import Interpreter
from adcc.ir.nodes import Function, Module
from adcc.ir.types import I64

V = np.array([0.2, 0.5, 0.7])


def rebinding(v, rate, steps):
    for _ in adcc.checkpoint(range(steps)):
        v = (v + rate * v * (1 - v))[::-1]
    return v


def in_place(v, rate, steps):
    cost = 0.0
    for step in adcc.checkpoint(range(2, steps + 2), snapshots=3):
        v[1:] = v[1:] + rate * np.sin(v[:-1] * step)
        cost += v @ v
    v *= cost


def rotating(v, rate, steps):
    previous, current, following, traces = v.copy(), v, np.zeros(len(v)), np.zeros(steps + 1)
    for step in adcc.checkpoint(range(steps), snapshots=2):
        following[:] = 1.5 * current - previous + rate * np.cos(current[::-1])
        previous, current, following = current, following, previous
        traces[step] = current[1] ** 2
    traces[0] = rate
    return traces


def one_array_under_two_names(v, rate, steps):
    a = b = v * rate
    for step in adcc.checkpoint(range(steps), snapshots=1):
        a[0] = np.sin(b[1] + a[0])
        b[1] *= a[2] + 1
        if step % 3 == 2:
            b = b * rate
    return a @ b


def nested(v, rate, steps):
    x = v[0]
    for _ in range(2):
        for outer in adcc.checkpoint(range(steps), snapshots=2):
            for _ in adcc.checkpoint(range(outer % 4)):
                while x > 0.6:
                    x *= 0.7
                x = np.tanh(x + rate * v[1])
            v[1] *= x + 0.5
    return x


def curvature(v, rate, steps):
    def slope(r):
        return adcc.grad(lambda x: np.sum(rebinding(x, r, steps) ** 2))(v)

    return adcc.jvp(slope, (rate,), (1.0,))[1]


MODELS = rebinding, in_place, rotating, one_array_under_two_names, nested


@pytest.fixture(scope="module")
def backends(tmp_path_factory):
    with warnings.catch_warnings(action="error"):
        functions = [compiled(f, V, 0.3, 1, jvp=True) for f in MODELS]
    natives = built(functions, tmp_path_factory.mktemp("revolving"))
    return {f: [Interpreted(function), native] for f, function, native in zip(MODELS, functions, natives, strict=True)}


@each(*MODELS)
def test_derivatives(backends, f):
    for steps in (0, 1, 2, 3, 11):
        assert check_on(backends[f], f, V, 0.3, steps)


def test_forward_over_reverse():
    def gradient(rate):
        v, slope = V, np.ones(3)
        for _ in range(7):
            v, slope = v + rate * v * (1 - v), slope * (1 + rate * (1 - 2 * v))
        return 2 * v * slope

    found = run_interpreted(*translated(curvature, V, 0.3, 7), V, 0.3, 7)
    np.testing.assert_allclose(found, gradient(0.3 + 1e-30j).imag * 1e30, rtol=1e-12)


@each(rebinding, in_place, one_array_under_two_names, nested)
def test_the_tape_does_not_grow(backends, f):
    few, many = (backends[f][1].binding.augmented(V.copy(), 0.3, steps)[1].nbytes for steps in (10, 1000))
    assert few == many


def test_a_long_loop_matches_the_closed_form(backends):
    v, slope = V[1], 1.0
    for _ in range(5000):
        v, slope = v + 1e-3 * v * (1 - v), slope * (1 + 1e-3 * (1 - 2 * v))
    assert gradients_on(backends[rebinding][1], V, 1e-3, 5000)[0][1] == pytest.approx(slope, rel=1e-11)


def test_the_schedule_takes_the_fewest_steps():
    function = Function("f")
    function.body.yields = [_next_snapshot(Builder(function.body), *(function.body.add_param(I64) for _ in range(2)))]
    interpreter = Interpreter(Module({"f": function}, ("f",)))

    def cost(n, c):
        if n == 1 or c == 1:
            return n * (n - 1) // 2
        first = int(interpreter.call("f", [np.int64(n), np.int64(c)])[0])
        return first + cost(n - first, c - 1) + cost(first, c)

    for n, c in [(2, 5), (10, 3), (57, 2), (100, 4), (200, 15)]:
        r = next(r for r in range(n) if math.comb(c + r, c) >= n)
        assert cost(n, c) == r * n - math.comb(c + r, c + 1)


def test_a_loop_that_prints_is_taped_with_a_warning():
    def f(x, steps):
        for _ in adcc.checkpoint(range(steps)):
            x = np.sin(x)
            print(x)
        return x

    with pytest.warns(UserWarning, match="taped instead of checkpointed: `print.x.` .* must not happen twice"):
        function = compiled(f, 0.5, 3)
    assert check_on([Interpreted(function)], f, 0.5, 3)


def appending(x, steps):
    states = [np.full(steps, x)]
    for _ in adcc.checkpoint(range(steps)):
        states.append(np.sin(states[-1]))
    return states[-1]


def swapping_weights(x, steps):
    a, b = np.ones(steps), np.zeros(steps)
    for _ in adcc.checkpoint(range(steps)):
        a[0] += 1.0
        x, a, b = np.sin(x * a[0]), b, a
    return x


@pytest.mark.parametrize(("f", "cause"), [(appending, "a list"), (swapping_weights, "an array without a derivative")])
def test_the_warning_names_its_cause(f, cause):
    with pytest.warns(UserWarning, match=f"taped instead of checkpointed: .*{cause}"):
        compiled(f, 0.5, 3)


def test_only_a_range_is_taken():
    assert_refused(lambda v: sum(adcc.checkpoint(v)), "takes a range", at="adcc.checkpoint(v)", args=[V])


def test_a_state_that_each_iteration_of_an_outer_loop_makes_and_keeps():
    def f(v, steps):
        scale = 0.3
        for _ in range(steps):
            u = scale * v
            for _ in adcc.checkpoint(range(steps), snapshots=2):
                for i in range(1, len(u)):
                    u[i] = 0.5 * u[i] * u[i - 1] + 0.3
            scale = np.sin(u @ u)
        return scale

    assert check_on([Interpreted(compiled(f, V, 3))], f, V, 3)


def arguments_in_a_list(v, w, steps):
    forces, x = [v if step % 2 else w for step in range(steps)], 0.3
    for step in adcc.checkpoint(range(steps)):
        x = np.sin(x * forces[step][1] + forces[step][0])
    return x


def refined(x, steps):
    u = np.full(steps + 3, x)
    for _ in adcc.checkpoint(range(steps), snapshots=2):
        source = refined(x, steps - 2)
        for i in range(1, len(u)):
            u[i] = np.sin(u[i] * u[i - 1] + source)
    return u[1]


def steps_that_recurse(v, w, steps):
    return refined(v[0] * w[0], steps)


def squared(u, times):
    return u if times == 0 else squared(0.5 * u * u + 0.2, times - 1)


def levels(u, steps, depth):
    for step in adcc.checkpoint(range(steps), snapshots=2):
        u = squared(u, step % 3)
    return u @ u + (levels(u, steps, depth - 1) if depth > 0 else 0.0)


def arrays_through_calls(v, w, steps):
    return levels(v * w, steps, steps // 4)


def a_solution_changed_in_place(v, w, steps):
    u, x = np.linalg.solve(np.outer(v, w) + np.eye(len(v)), v), 0.3
    for step in adcc.checkpoint(range(steps), snapshots=2):
        x = u[0] = np.sin(x + u[step % 2])
    return x


@adcc.custom
def damp(u):
    u *= 0.7


@damp.reverse
def _(config, kept, seed, u):
    config.shadow("u")[...] *= 0.7
    return (None,)


def two_names_for_a_small_array(v, w, steps):
    u = old = np.array([v[0], v[1], v[2]])
    for step in adcc.checkpoint(range(steps)):
        u, old = (u * w[0], u) if step else (old, u)
        damp(u)
        u, old = (u, u) if step else (old, u)
    return u.sum()


def such_a_loop_in_another(v, w, steps):
    return sum(two_names_for_a_small_array(v + turn, w, steps) for turn in range(steps)) ** 2


@each(two_names_for_a_small_array, such_a_loop_in_another)
def test_arrays_that_are_one_stay_so_on_the_tape(f):
    assert check_on([Interpreted(compiled(f, V, V, 3))], f, V, V + 1, 3)


@each(arguments_in_a_list, steps_that_recurse, arrays_through_calls, a_solution_changed_in_place)
def test_a_second_run_finds_its_arrays_as_they_were(f):
    with warnings.catch_warnings(action="error"):
        assert check_on([Interpreted(compiled(f, V, V, 3))], f, V, V + 1, 5)


def test_arguments_of_two_lengths_that_start_at_one_address(tmp_path):
    def f(short, long, steps):
        total, history = 0.0, np.zeros(steps)
        for step in adcc.checkpoint(range(steps), snapshots=2):
            total = history[step] = np.sin(total + short[-1] * long[-1])
            if step == 2:
                short = history
            if step == 3:
                long = history
        return total

    (native,) = built([compiled(f, V, V, 5)], tmp_path)
    slope = np.cos(V[0] * V[2])
    np.testing.assert_allclose(np.concatenate(native.binding.grad(V[:1], V, 1)), [slope * V[2], 0, 0, slope * V[0]])
