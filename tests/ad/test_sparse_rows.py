"""Rows of a sparse matrix in machine code, with the indices and factors that leave the quick paths."""

import numpy as np
import pytest
from backends import Interpreted, built, compiled
from checking import check_on

from adcc import f64, i32, i64


def product(data: f64[:], columns: i32[:], starts: i64[:], x: f64[:]):
    y = np.empty(len(starts) - 1)
    for row in range(len(y)):
        total = 0.0
        for k in range(starts[row], starts[row + 1]):
            total += data[k] * x[columns[k]]
        y[row] = total
    return y


DATA, X = np.array([0.5, -1.0, 2.0, 1.5]), np.array([1.0, -2.0, 0.25])


@pytest.fixture(scope="module")
def backends(tmp_path_factory):
    function = compiled(product)
    return [Interpreted(function), *built([function], tmp_path_factory.mktemp("sparse"))]


@pytest.mark.parametrize(
    ("columns", "starts", "succeeds"),
    [
        ([0, 2, 1, 1], [0, 2, 2, 4], True),
        ([-3, 2, -1, 1], [-4, -1, 2, 1], True),
        ([0, 3, 1, 1], [0, 4], False),
        ([0, -4, 1, 1], [0, 4], False),
        ([0, 2, 1, 1], [2, 5], False),
        ([0, 2, 1, 1], [-5, 1], False),
    ],
)
def test_indices(backends, columns, starts, succeeds):
    assert check_on(backends, product, DATA, np.array(columns, np.int32), np.array(starts), X) == succeeds


def test_a_zero_factor_still_cancels_an_infinite_one(backends):
    arguments = np.array([np.inf, 0.0, 2.0]), np.arange(3, dtype=np.int32), np.arange(4), np.array([np.inf, 0.0, 3.0])
    for backend in backends:
        _, gradients = backend.vjp(arguments, [np.array([0.0, np.inf, 2.0])], [np.zeros(3), np.zeros(3)])
        np.testing.assert_equal(gradients, [[0, 0, 6], [0, 0, 4]])
