"""Outer loops on vectors: when that happens, and that the numbers stay right, interpreted and in machine code."""

import math

import numpy as np
import pytest
from backends import Interpreted, built, compiled
from checking import check_on, gradients_on
from running import each

from adcc import Const, f32, f64
from adcc.ir.ops import LOCKSTEP

RANDOM = np.random.default_rng(0)


def polynomial_fit(c: f64[:], X: Const[f64[:, :]]) -> float:
    total = 0.0
    for i in range(len(X)):
        value = 0.0
        for coefficient in c:
            value = value * X[i, 0] + coefficient
        total += math.atan(value) ** 2
    return total


def layer(c: f64[:], X: Const[f64[:, :]]) -> float:
    total, width = 0.0, X.shape[1]
    for x in X:
        hidden = np.tanh(c[: 2 * width].reshape(2, width) @ x)
        total += hidden @ hidden
    return total


def single(c: f32[:], X: Const[f32[:, :]]) -> float:
    total, weights = 0.0, c.reshape(-1, X.shape[1])
    for x in X:
        total += np.sum((weights @ x) ** 2)
    return total


def branching(c: f64[:], X: Const[f64[:, :]]) -> f64[:]:
    out, largest = np.zeros(len(X)), 0.0
    for i in range(len(X)):
        value = X[i, 0]
        if value > 0:
            for coefficient in c:
                value = np.sin(value + coefficient) if value < 0.5 else value * coefficient
        out[i], largest = value, max(largest, value)
    return out


def with_a_pole(c: f64[:], X: Const[f64[:, :]]) -> float:
    total = 0.0
    for i in range(len(X)):
        value = X[i, 0]
        for coefficient in c:
            value = value * coefficient
        total += X[i, 0] * np.sqrt(value)
    return total


def shared_products(c: f64[:], X: Const[f64[:, :]]) -> float:
    total = 0.0
    for i in range(len(X)):
        value, product = X[i, 0], 1.0
        for coefficient in c:
            product *= coefficient  # the same in every lane
            value = np.sin(value + product)
        total += value
    return total


def recurrence(c: f64[:], X: Const[f64[:, :]]) -> float:
    state = 0.0
    for x in X:
        for coefficient in c:
            state = np.sin(state) * coefficient + x[0]
    return state


def rows_in_turn(c: f64[:], X: Const[f64[:, :]]) -> f64[:]:
    out = np.ones(len(X) + 1)
    for i in range(len(X)):
        for coefficient in c:
            out[i + 1] = out[i] * coefficient + out[i + 1] / 2
    return out


def triangular(c: f64[:], X: Const[f64[:, :]]) -> float:
    total = 0.0
    for i in range(len(X)):
        for j in range(i):
            total += np.sin(c[0] * X[i, 0] * X[j, 0])
    return total


WIDENED = polynomial_fit, layer, single, branching, with_a_pole, shared_products


def arguments(f, rows, columns):
    dtype = np.float32 if f is single else np.float64
    low = 0.2 if f is with_a_pole else -1
    return RANDOM.uniform(0.3, 0.9, 2 * columns).astype(dtype), RANDOM.uniform(low, 1, (rows, columns)).astype(dtype)


def has_lockstep(function):
    return any(op.attr == LOCKSTEP for mode in function.modes.values() for op in mode.walk() if op.name == "for")


@pytest.fixture(scope="module")
def backends(tmp_path_factory):
    functions = [compiled(f) for f in WIDENED]
    natives = built(functions, tmp_path_factory.mktemp("lockstep"))
    return {f: (function, native) for f, function, native in zip(WIDENED, functions, natives, strict=True)}


@each(*WIDENED)
def test_blocks_and_the_rest_add_up(backends, f):
    function, native = backends[f]
    assert has_lockstep(function)
    assert check_on([Interpreted(function), native], f, *arguments(f, 70, 2))
    for rows, columns in [(3, 2), (128, 1), (131, 5), (65, 9), (64, 19)]:
        assert check_on([native], f, *arguments(f, rows, columns))


def test_zero_times_infinity_is_still_zero(backends):
    c, X = np.array([4.0, 9.0]), np.ones((64, 1))
    X[17] = 0
    function, native = backends[with_a_pole]
    for backend in (Interpreted(function), native):
        np.testing.assert_allclose(gradients_on(backend, c, X)[0], 63 * np.array([3 / 4, 1 / 3]), rtol=1e-13)


@each(recurrence, rows_in_turn, triangular)
def test_iterations_that_depend_on_each_other_or_differ_in_length_stay_apart(f):
    assert not has_lockstep(compiled(f))
