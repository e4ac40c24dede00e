"""Broadcasting at run time, and the promotion of dtypes."""

import itertools
import math

import numpy as np
import pytest
from running import assert_all_match_cpython, assert_matches_cpython, each

from adcc import f64

SCALARS = [True, 3, 1.5, np.True_, np.int32(3), np.int64(3), np.float32(1.5), np.float64(1.5)]
OPERANDS = [*SCALARS, *(np.array([scalar]) for scalar in SCALARS[3:])]


def counting(shape):
    return np.arange(1.0, 1 + math.prod(shape)).reshape(shape)


def assigned(a, b):
    a[...] = b


def updated(a, b):
    view = a[None]
    view += b


@each(lambda a, b: a * b, lambda a, b: (a + b) * a - b.T, lambda a, b: np.where(a > 2, b, a), assigned, updated)
@pytest.mark.parametrize("ranks", [(1, 1), (2, 1), (1, 2), (2, 2)], ids=str)
def test_shapes(f, ranks):
    shapes = itertools.product(*(itertools.product([0, 1, 2], repeat=rank) for rank in ranks))
    assert_all_match_cpython(f, [tuple(map(counting, pair)) for pair in shapes])


def test_fixed_with_free_extents():
    def f(a: f64[3], b: f64[:], c: f64[1]):
        return a * b + c, b * c

    assert_all_match_cpython(f, [(counting([3]), counting([n]), counting([1])) for n in range(4)])


@pytest.mark.parametrize("a", OPERANDS, ids=repr)
def test_promotion(a):
    def f(a, others):
        return tuple((a + b, a * b, a / b, a < b, np.maximum(a, b), np.where(True, a, b)) for b in others)

    assert_matches_cpython(f, a, tuple(OPERANDS))


@each(lambda x, n: x + n, lambda x, n: x < n, lambda x, n: x[0] == n, lambda x, n: x / n)
def test_python_int_beyond_int32(f):
    assert_all_match_cpython(f, [(np.array([5], np.int32), n) for n in (5, 2**32 + 5)])


def test_accumulator_takes_the_dtype_of_its_terms():
    def f(x):
        total = 0
        for value in x:
            total += value
        return total

    for dtype in (np.float32, np.int32, float, bool):
        assert_matches_cpython(f, np.ones(3, dtype))


def test_update_keeps_the_dtype():
    assert_matches_cpython(updated, np.ones(2, np.float32), np.full(2, 0.1))


@each(lambda x: 1 if x else 0, lambda x: not x > 1, lambda x: 2.0 in x)
def test_truth_of_arrays(f):
    assert_all_match_cpython(f, [(np.array(case),) for case in ([0.0], [2.0], [1.0, 2.0], [])])
