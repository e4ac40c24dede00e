"""Functions that are smooth at a point where a plain formula for them has a kink or a special case."""

import math

import numpy as np
import pytest
from checking import check, gradients
from numpy import linalg as la
from running import assert_all_match_cpython, run_interpreted, translated

import adcc


def hessian(f, x):
    """Forward over reverse, by columns."""

    def column(x, direction):
        return adcc.jvp(adcc.grad(f), (x,), (direction,))[1]

    x = np.array(x, float)
    model = translated(column, x, x)
    return np.array([run_interpreted(*model, x, unit) for unit in np.eye(len(x))])


CURVATURES = {
    "dist": (lambda x: math.dist(x, (1, 2)), [1, 6], [1 / 4, 0]),
    "hypot": (lambda x: math.hypot(x[0], x[1], x[2]), [0, 0, 2], [1 / 2, 1 / 2, 0]),
    "squared norm": (lambda x: la.norm(x) ** 2 + np.square(la.norm(x[:1], 2)), [0, 0], [4, 2]),
    "squared multiple of a norm": (lambda x: (3 * la.norm(x) / (x[0] + 2)) ** 2, [0, 0], [4.5, 4.5]),
    "squared root of a mean": (lambda x: np.sqrt(np.mean(x * x)) ** 2, [0, 0], [1, 1]),
    "squared deviation": (lambda x: np.std(x) ** 2 + np.mean(x) ** 2, [1, 1], [1, 1]),
    "norm of a run-time order": (lambda x: la.norm(x, adcc.stop_gradient(x[1])), [0, 2], [1 / 2, 0]),
    "complex norm": (lambda x: la.norm(x * 1j, axis=0) + la.vector_norm(x * 1j), [0, 2], [1, 0]),
    "complex power": (lambda x: (complex(x[0], x[1]) ** x[2]).real, [0, 0, 2], [2, -2, 0]),
}


@pytest.mark.parametrize("name", CURVATURES)
def test_second_derivatives(name):
    f, x, diagonal = CURVATURES[name]
    np.testing.assert_allclose(hessian(f, x), np.diag(diagonal), atol=1e-15)


def test_second_derivative_of_a_complex_determinant_at_zero():
    found = hessian(lambda x: la.det(x.reshape(2, 2) * 1j).real, np.zeros(4))
    np.testing.assert_array_equal(found, np.diag([-1, 1, 1, -1])[::-1])


def test_second_derivative_of_a_perfect_correlation():
    """Some of these round to more than 1, and are clipped."""
    data = np.array([0.0, 1.0, 5.0])
    bend = np.cross(data, np.ones(3))  # the one direction that leaves a straight line

    def column(x):
        return adcc.jvp(adcc.grad(lambda y: np.corrcoef(y, data)[0, 1]), (x,), (bend,))[1]

    model = translated(column, data)
    for slope in np.arange(1, 30) / 7:
        x = slope * data
        np.testing.assert_allclose(run_interpreted(*model, x), -bend / (3 * np.var(x)), rtol=1e-12)


def test_squares_of_scaled_norms_keep_their_values():
    cases = [(np.array([x, 0.0]), scale) for x in (0.0, 3.0) for scale in (0.0, -2.0, 1e-200, math.inf)]
    assert_all_match_cpython(lambda x, scale: ((la.norm(x) / scale) ** 2, (scale * la.norm(x)) ** 2), cases)


def test_the_order_of_a_norm_has_a_derivative_at_2():
    check(lambda x, order: la.norm(x, order), np.array([1.0, -3.0, 0.0]), 2.0)


def test_repeated_eigenvalues_of_a_complex_matrix():
    of_real, of_imag = gradients(lambda a, b: np.sum(la.eigvalsh(a + 1j * b) ** 2), np.eye(2), np.zeros((2, 2)))
    np.testing.assert_allclose(of_real, 2 * np.eye(2))
    np.testing.assert_array_equal(of_imag, 0)


def test_distances_over_the_whole_range():
    points = [[0, 0], [3e-320, 4e-320], [3e-120, 4e-120], [1e308, 1e308], [math.inf, math.nan], [math.nan, 1], []]
    assert_all_match_cpython(lambda x: math.dist(x, np.zeros(len(x))), [(np.array(x, float),) for x in points])
    for size in (1e-300, 1e300):
        np.testing.assert_allclose(gradients(lambda x: math.dist(x, (0, 0)), size * np.array([3, 4]))[0], [0.6, 0.8])
