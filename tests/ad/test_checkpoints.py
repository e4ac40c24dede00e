"""Time loops that combined mode runs twice."""

import numpy as np
import pytest
from backends import Interpreted, built, compiled
from checking import check_on
from running import each

import adcc
from adcc.ad import checkpoints

X = np.linspace(-1, 1, 6) ** 3 + 0.1


def in_place(x, steps):
    u = x.copy()
    for _ in range(steps):
        for i in range(1, len(u)):
            u[i] = 0.5 * u[i - 1] * u[i] + 0.3
    return u @ u


def renewed(x, steps):
    u = x.copy()
    for t in range(steps):
        u = 0.5 * u * u[::-1] + 0.1 * t
    return u


def with_a_factor_overwritten_later(x, steps):
    u, w = x.copy(), x * x
    for _ in range(steps):
        u *= w * u + 0.5
    w += u
    return w @ w


def for_each_sample(x, steps):
    ends = np.zeros((3, len(x)))
    for row in range(len(x) // 2):
        u = x * row
        for _ in range(steps):
            for i in range(len(u)):
                u[i] = ends[row, i] = 0.1 * u[i] ** 2 + 0.3
    return np.sum(ends**3)


def writing_its_argument(x, steps):
    for _ in range(steps):
        x *= 0.5 * x + 0.7
    return x @ x


def with_a_product(x, steps):
    u = np.outer(x, x)
    for _ in range(steps):
        u = 0.2 * u @ u
    return np.sum(u)


def is_checkpointed(function):
    return any("checkpoint" in str(value.type) for op in function.modes["vjp"].walk() for value in op.results)


@pytest.fixture
def _always(monkeypatch):
    monkeypatch.setattr(checkpoints, "_CACHE_BYTES", 0)
    monkeypatch.setattr(checkpoints, "_BYTE", 1e9)


@each(in_place, renewed, with_a_factor_overwritten_later, for_each_sample)
@pytest.mark.usefixtures("_always")
def test_any_number_of_steps(f):
    function = compiled(f, X, 1)
    assert is_checkpointed(function)
    for steps in (0, 1, 2, 6, 7, 9):
        assert check_on([Interpreted(function)], f, X, steps)


def with_costly_steps(x, steps):
    u = x.copy()
    for _ in range(steps):
        u = np.tanh(u) * np.cos(u) + np.exp(-u * u)
    return np.sum(u)


def row_by_row(x, steps):
    u, total = np.outer(x[:3], x), 0.0
    for row in range(u.shape[0]):
        for _ in range(steps):
            for i in range(u.shape[1]):
                u[row, i] = 0.5 * u[row, i] ** 2 + 0.3
        for i in range(u.shape[1]):
            total += u[row, i] ** 3
    return total


@each(writing_its_argument, with_a_product, with_costly_steps, row_by_row)
@pytest.mark.usefixtures("_always")
def test_what_runs_once(f):
    function = compiled(f, X, 1)
    assert not is_checkpointed(function)
    assert check_on([Interpreted(function)], f, X, 7)


@pytest.mark.usefixtures("_always")
def test_a_second_derivative():
    def f(x, steps):
        return adcc.grad(in_place)(x, steps) @ x

    def slope(x):
        return Interpreted(first).vjp((x, 7), [1.0], [np.zeros(6)])[1][0] @ x

    first = compiled(in_place, X, 7, naive=True)
    _, (gradient,) = Interpreted(compiled(f, X, 7)).vjp((X, 7), [1.0], [np.zeros(6)])
    expected = [(slope(X + step) - slope(X - step)) / 2e-6 for step in 1e-6 * np.eye(6)]
    np.testing.assert_allclose(gradient, expected, atol=1e-8)


def test_memory_grows_with_the_root_of_the_steps(tmp_path):
    def f(x, steps):
        u = x.copy()
        for _ in range(steps):
            u[1:-1] = u[1:-1] / (1 + u[1:-1]) + 0 * u[2:]
        return np.sum(u)

    x, steps = np.linspace(0, 0.01, 10_000), 900
    (native,) = built([compiled(f, x, steps)], tmp_path)
    gradient = native.binding.grad(x, steps)
    np.testing.assert_allclose(gradient[1:-1], (1 + steps * x[1:-1]) ** -2, rtol=1e-11)
    assert native.binding._local.context.peak_bytes < x.nbytes * steps / 5
