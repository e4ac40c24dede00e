"""New arrays, and arrays in new shapes: what the conformance table does not check."""

import itertools

import numpy as np
from backends import built, compiled
from running import assert_all_match_cpython, assert_matches_cpython, each


def test_reshape_to_run_time_extents():
    cases = [(np.zeros(size), n, m) for size, n, m in itertools.product([0, 6], *[[-1, 0, 2, 3, 4]] * 2)]
    assert_all_match_cpython(lambda x, n, m: x.reshape(n, m), cases)


@each(
    lambda a: a.T,
    lambda a: a.ravel(),
    lambda a: a.flatten(),
    lambda a: a.copy(),
    lambda a: a.reshape(2, -1)[1],
    lambda a: a[:, 1].reshape(2, 2)[1],
    lambda a: a[::2, 1:].reshape(len(a[::2]), 1, a.shape[1] - 1 if a.shape[1] else 0).copy(),
    lambda a: a.T.reshape(1, *a.T.shape)[0, 1],
    lambda a: np.asarray(a),
    lambda a: np.asarray(a, np.float32),
    lambda a: np.array(a),
    lambda a: np.ascontiguousarray(a),
    lambda a: a.astype(float),
    lambda a: a.astype(float, copy=False),
    lambda a: +a,
    lambda a: a.clip(),
    lambda a: a[1, 1, ...],
    lambda a: a[1, 1, ...].copy(),
    lambda a: a[[0, 1]],
)
def test_whether_memory_is_shared(f):
    assert_matches_cpython(lambda a: f(a).fill(-1), np.arange(12.0).reshape(4, 3))


def test_the_points_of_a_grid_are_rounded_as_in_numpy(tmp_path):
    """A fused multiply-add would miss 0, and move the edges of bins past the numbers that lie on them."""

    def f(x, low, n):
        grid = np.mgrid[low:1:0.1, :1][0, :, 0]
        return np.linspace(low, 1, n), np.linspace(-1, 1, 101), grid, np.histogram(x, 10, (low, 1))[0]

    args = np.arange(10) / 5 - 1, -1.0, 11
    (native,) = built([compiled(f, *args)], tmp_path)
    for ours, theirs in zip(native.primal(args), f(*args), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_each_literal_array_is_new():
    def f(n):
        total = 0.0
        for _ in range(n):
            a = np.array([1.0, 2.0])
            a[0] += 1
            total += a[0]
        return total

    assert_matches_cpython(f, 3)
