"""Reductions and norms, over every choice of axes."""

import numpy as np
import pytest
from running import assert_all_match_cpython, assert_matches_cpython, each

A = np.random.default_rng(0).integers(0, 4, (2, 3, 5))
EMPTY = [A[:0], A[:, :, :0]]


@pytest.mark.parametrize("axis", [None, 0, -1, 1, (0, 2), (1, 0), ()], ids=str)
@pytest.mark.parametrize("function", [np.sum, np.prod, np.mean, np.max, np.min, np.any, np.all])
def test_axes(function, axis):
    def f(a):
        return function(a, axis), function(a, axis=axis, keepdims=True)

    assert_all_match_cpython(f, [(a.astype(float),) for a in (A, *EMPTY)])


@pytest.mark.parametrize("axis", [None, 0, -2, 2])
@pytest.mark.parametrize("function", [np.argmax, np.argmin, np.cumsum, np.cumprod])
def test_one_axis(function, axis):
    assert_all_match_cpython(lambda a: function(a, axis), [(a.astype(float),) for a in (A, *EMPTY)])


@pytest.mark.parametrize("dtype", [bool, np.int32, np.int64, np.float32])
@each(
    lambda a: (a.sum(), a.prod(1), a.mean(), a.sum(0), a.mean(0), a.cumsum(), a.cumprod(1)),
    lambda a: (a.max(), a.min(0), a.argmax(), a.argmin(1, keepdims=True), a.any(), a.all(0)),
    lambda a: (a.sum(dtype=float), a.sum(0, bool), a.prod(dtype=np.float32), a.mean(dtype=np.int32)),
)
def test_dtypes(f, dtype):
    assert_matches_cpython(f, A[0].astype(dtype))


@pytest.mark.parametrize("order", [None, 0, 1, 2, 3, 0.5, -1, np.inf, -np.inf])
def test_vector_norms(order):
    def f(a):
        return np.linalg.norm(a[0], order), np.linalg.norm(a, order, 0), np.linalg.norm(a, order, -1, keepdims=True)

    for a in (A[0] - 1, (A[1] - 2).astype(np.float32)):
        assert_matches_cpython(f, a)


def test_vector_norm_of_run_time_order():
    assert_all_match_cpython(lambda x, p: np.linalg.norm(x, p), [(A[0, 0] - 1.0, p) for p in (0.0, 2.0, 2.5, np.inf)])


@pytest.mark.parametrize("order", [None, "fro", 1, -1, np.inf, -np.inf])
def test_matrix_norms(order):
    def f(a):
        return np.linalg.norm(a[0], order), np.linalg.norm(a, order, (2, 0), True), np.linalg.norm(a)

    assert_matches_cpython(f, A - 1.5)
