"""Products and factorisations."""

import numpy as np
import pytest
from running import assert_all_match_cpython, assert_matches_cpython, each, translated

from adcc import f64


def whole_numbers(shape, dtype=float):
    """Their sums are exact in any order."""
    return np.random.default_rng(sum(shape)).integers(-2, 4, shape).astype(dtype)


SHAPES = [
    ((3,), (3,)),
    ((3,), (1,)),
    ((0,), (0,)),
    ((2, 3), (3,)),
    ((3,), (3, 2)),
    ((2, 3), (3, 4)),
    ((2, 3), (2, 3)),
    ((2, 0), (0, 3)),
    ((0, 2), (2, 3)),
    ((2, 2, 3), (3,)),
    ((3,), (2, 3, 2)),
    ((2, 2, 3), (3, 2)),
    ((2, 1, 2, 3), (3, 3, 2)),
    ((2, 2, 3), (3, 3, 2)),
]


@each(lambda a, b: a @ b, lambda a, b: np.dot(a, b), lambda a, b: b.T @ a.T, lambda a, b: a[::-1].dot(b[..., ::-1]))
@pytest.mark.parametrize("shapes", SHAPES, ids=str)
def test_shapes(f, shapes):
    assert_matches_cpython(f, *map(whole_numbers, shapes))


@pytest.mark.parametrize("dtypes", ["ff", "fd", "ll", "if", "??", "?l"])
def test_dtypes(dtypes):
    a, b = whole_numbers((2, 3), dtypes[0]), whole_numbers((3, 3), dtypes[1])
    assert_matches_cpython(lambda a, b: (a @ b, a[0] @ b, a @ b[0], a[0] @ b[0], np.outer(a, b), np.dot(2, a)), a, b)


def test_only_large_float_products_use_the_kernel():
    def small(a: f64[:, 3], b: f64[3, :], v: f64[:]):
        return a @ b, b @ a, v @ a, b @ v

    def large(a: f64[:, :]):
        return a @ a

    assert_matches_cpython(small, whole_numbers((5, 3)), whole_numbers((3, 5)), whole_numbers((5,)))
    assert [any(op.name == "matmul" for op in translated(f)[0].walk()) for f in (small, large)] == [False, True]


@each(
    lambda a: np.linalg.det(a),
    lambda a: np.linalg.det(np.array([[a, 2 * a]])),
    lambda a: np.linalg.cholesky(a),
    lambda a: np.linalg.cholesky(np.array([a, 2 * a]), upper=True),
)
def test_factorisations(f):
    cases = [[[4, 1, 0], [2, 5, 1], [1, 1, 6]], [[0, 2], [3, 1]], [[0, 1], [0, 2]], [[2, 6], [1, 3]], [[1, 2]]]
    assert_all_match_cpython(f, [(np.array(case, float),) for case in (*cases, np.zeros((0, 0)), np.zeros((3, 3)))])
