"""Sizes and offsets near the ends of 64 bits, where NumPy is no guide since it fails or crashes."""

import numpy as np
import pytest
from backends import Interpreted, compiled

import adcc

MOST, LEAST = 2**63 - 1, -(2**63)
X = np.arange(1.0, 5.0)


def run(f, n):
    return Interpreted(compiled(f, X, n)).primal((X, n))


@pytest.mark.parametrize(
    ("f", "n"),
    [
        (lambda x, n: np.zeros(4 * n).sum(), 2**62 + 1),
        (lambda x, n: np.zeros(n * n).sum(), 2**32),
        (lambda x, n: np.ones((n, n)) * x[0], 2**32),
        (lambda x, n: len(np.zeros((n, 0))), 2**62),
        (lambda x, n: x[:0].reshape(n, n)[1, 1], 2**32),
        (lambda x, n: np.repeat(x, n).sum(), 2**62 + 1),
        (lambda x, n: np.repeat(x, np.array([n, n, 2, 1])).sum(), MOST),
        (lambda x, n: np.broadcast_to(x[0], (n, n)).size, 2**32),
        (lambda x, n: np.bincount([1, n]), MOST),
        (lambda x, n: len([0.0] * n), MOST),
    ],
)
def test_an_array_that_is_too_big_is_refused(f, n):
    with pytest.raises(MemoryError, match=r"test_huge_sizes\.py:\d+"):
        run(f, n)


@pytest.mark.parametrize(
    ("f", "n", "expected"),
    [
        (lambda x, n: x.reshape(2, 2).diagonal(n).size, LEAST, 0),
        (lambda x, n: np.tri(3, 3, n).sum(), MOST, 9),
        (lambda x, n: len(np.triu_indices(3, n)[0]), MOST, 0),
        (lambda x, n: round(float(x[0]), n), LEAST, 0),
        (lambda x, n: x[::n].sum(), LEAST, 4),
        (lambda x, n: len(range(0, n, 2)), LEAST, 0),
        (lambda x, n: len(range(n)), MOST, MOST),
        (lambda x, n: n // -1, LEAST, LEAST),
        (lambda x, n: n % -1, LEAST, 0),
    ],
)
def test_an_extreme_offset_or_step(f, n, expected):
    assert run(f, n) == expected


def test_a_range_whose_ends_are_too_far_apart_is_refused():
    with pytest.raises(OverflowError, match=f"the distance from {-(2**62)} to {2**62} does not fit"):
        run(lambda x, n: len(range(-n, n, n)), 2**62)


def test_the_longest_parallel_loop_reaches_its_error():
    def f(x, n):
        total = 0.0
        for i in adcc.prange(n):
            total += x[i % 7]
        return total

    with pytest.raises(IndexError):
        run(f, MOST)
