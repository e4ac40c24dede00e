"""Derivatives where finite differences say nothing, against closed forms: on the interpreter, and in machine code."""

import math

import numpy as np
import pytest
from backends import Interpreted, built, compiled
from checking import gradients_on

INF, NAN = math.inf, math.nan
LONG = 9  # copies of a vector, so that both whole SIMD registers and a tail see each value


def unused(x):
    y = np.sqrt(x)
    return y[1]


def overwritten(x):
    y = np.log(x)
    y[0] = 1.0
    return np.sum(y)


def untaken(x):
    root = np.sqrt(x)
    return root if x > 0 else 2 * x


def unused_row(a, b):
    return np.sum((a @ b)[0])


def tiled(*values):
    return np.tile(np.array(values, float), LONG)


def floats(*values):
    return np.array(values, float)


# A function, then pairs of arguments and the gradients of the sum of its results.
CASES = {
    "unused": (unused, ([floats(-1, 4, 0, NAN)], [[0, 0.25, 0, 0]])),
    "overwritten": (overwritten, ([floats(0, 4)], [[0, 0.25]]), ([floats(NAN, 4)], [[0, 0.25]])),
    "untaken": (untaken, ([-1.0], [2]), ([0.0], [2]), ([4.0], [0.25])),
    "where": (lambda x: np.where(x > 0, np.log(x), 3 * x), ([tiled(0, -1, 2)], [tiled(3, 3, 0.5)])),
    "unused row": (
        unused_row,
        ([floats([1, 2], [INF, NAN]), floats([3, 4], [5, 6])], [[[7, 11], [0, 0]], [[1, 1], [2, 2]]]),
    ),
    "zero adjoint": (lambda x: 1 / (1 + np.exp(x)), ([tiled(800, -800, 0)], [tiled(0, 0, -0.25)])),
    "zero factor": (lambda x, w: np.sqrt(x) * w, ([0.0, 0.0], [0, 0]), ([0.0, 1.0], [INF, 0])),
    "zero partial": (lambda x: np.sqrt(x * x), ([tiled(0, -2)], [tiled(0, -1)])),
    "abs": (lambda x: abs(x), ([tiled(0, -0.0, -2, 3)], [tiled(0, 0, -1, 1)])),
    "norm": (lambda x: np.linalg.norm(x), ([floats(0, 0)], [[0, 0]]), ([floats(3, 4)], [[0.6, 0.8]])),
    "other norms": (
        lambda x: np.linalg.norm(x, 1) + np.linalg.norm(x, 3) + np.linalg.norm(x, np.inf),
        ([floats(0, 0)], [[0, 0]]),
    ),
    "hypot": (lambda x, y: math.hypot(x, y) + np.hypot(x, y), ([0.0, 0.0], [0, 0]), ([0.0, -2.0], [0, -2])),
    "atan2": (lambda y, x: math.atan2(y, x), ([0.0, 0.0], [0, 0]), ([0.0, -2.0], [-0.5, 0])),
    "maximum": (
        lambda x, y: np.maximum(x, y) + 10 * np.minimum(x, y),
        ([tiled(1, 1, 2, 0), tiled(1, 2, 1, -0.0)], [tiled(5.5, 10, 1, 5.5), tiled(5.5, 1, 10, 5.5)]),
    ),
    "clip": (lambda x: np.clip(x, 0, 1), ([floats(-1, 0, 0.5, 1, 2)], [[0, 0.5, 1, 0.5, 0]])),
    "max": (lambda x, y: max(x, y) + 10 * min(y, x), ([1.0, 1.0], [1, 10]), ([1.0, NAN], [1, 10])),
    "max of an array": (lambda x: max(x) + 10 * min(x), ([floats(1, 2, 2, 1)], [[10, 1, 0, 0]])),
    "np.max": (lambda x: np.max(x) + 10 * np.min(x), ([tiled(2, 3, 1)], [[0, 1, 10] + [0] * 3 * (LONG - 1)])),
    "np.max along an axis": (
        lambda a: np.sum(a.max(axis=0)) + 10 * np.sum(a.min(axis=1)),
        ([np.ones((2, 2))], [[[11, 1], [10, 0]]]),
    ),
    "constant power": (lambda x: x**0 + x**0.0 + x**1 + x**2, ([0.0], [1])),
    "power": (
        lambda x, y: x**y,
        ([floats(0, 0, 0, 2), floats(2, 1, 0.5, 0)], [[0, 1, INF, 0], [0, 0, 0, math.log(2)]]),
    ),
    "integer power": (lambda x, n: x**n, ([0.0, 0], [0]), ([0.0, 1], [1]), ([-2.0, 3], [12])),
    "power of zero": (lambda y: 0.0**y, ([0.5], [0])),
    "prod": (lambda x: np.prod(x), ([floats(2, 0, 3)], [[0, 6, 0]]), ([floats(0, 0, 3)], [[0, 0, 0]])),
    "cumprod": (lambda x: np.cumprod(x), ([floats(2, 0, 3)], [[1, 8, 0]])),
    "det": (
        lambda a: np.linalg.det(a),
        ([floats([1, 2], [2, 4])], [[[4, -2], [-2, 1]]]),
        ([floats([0, 1], [0, 3])], [[[3, 0], [-1, 0]]]),
        ([floats([0])], [[[1]]]),
        ([np.zeros((3, 3))], [np.zeros((3, 3))]),
        ([np.diag([2.0, 0, 3, 4])], [np.diag([0, 24, 0, 0])]),
        ([floats([0, 1, 2], [0, 3, 4], [0, 5, 7])], [[[1, 0, 0], [3, 0, 0], [-2, 0, 0]]]),
        ([floats([1, 2, 3], [2, 4, 6], [1, 0, 1])], [[[4, 4, -4], [-2, -2, 2], [0, 0, 0]]]),
    ),
    # The factor of [[p, _], [q, r]] sums to sqrt(p) + q / sqrt(p) + sqrt(r - q * q / p).
    "cholesky": (lambda a: np.linalg.cholesky(a), ([floats([4, 99], [2, 2])], [[[0.25, 0], [0, 0.5]]])),
    "upper cholesky": (
        lambda a: np.linalg.cholesky(a, upper=True),
        ([floats([4, 4], [NAN, 5])], [[[0.5, -0.5], [0, 0.5]]]),
    ),
    "steps": (lambda x: np.floor(x) + np.round(x) + np.sign(x) + x // 1 + int(x), ([0.0], [0]), ([2.5], [0])),
}


@pytest.fixture(scope="module")
def functions():
    return {name: compiled(f, *args) for name, (f, (args, _), *_) in CASES.items()}


@pytest.fixture(scope="module")
def library(functions, tmp_path_factory):
    return dict(zip(functions, built(list(functions.values()), tmp_path_factory.mktemp("edges")), strict=True))


def assert_closed_forms(backend, name):
    for args, expected in CASES[name][1:]:
        for ours, theirs in zip(gradients_on(backend, *args), expected, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-14, atol=0, err_msg=f"{name} at {args}")


@pytest.mark.parametrize("name", CASES)
def test_interpreted(functions, name):
    assert_closed_forms(Interpreted(functions[name]), name)


def test_in_machine_code(library):
    """One test, so that parallel runs build the library once."""
    for name, function in library.items():
        assert_closed_forms(function, name)
