"""What is not supported is refused with the nearest thing that is."""

import math
import random

import numpy as np
import pytest
import scipy.integrate
import scipy.linalg
import scipy.special
from running import assert_refused

RANDOM = np.random.default_rng(0)

# The function, the source text that is blamed, and a part of the hint.
CASES = [
    (lambda x: np.cumsun(x), "np.cumsun", "np.cumsum?"),
    (lambda x: np.norm(x), "np.norm", "np.linalg.norm?"),
    (lambda x: np.linalg.slove(x, x), "np.linalg.slove", "np.linalg.solve?"),
    (lambda x: math.arctan(x), "math.arctan", "np.arctan?"),
    (lambda x: np.float(x), "np.float", "np.float64"),
    (lambda x: np.random.rand(3), "np.random.rand(3)", "pass them as an argument"),
    (lambda x: RANDOM.normal(), "RANDOM.normal()", "pass them as an argument"),
    (lambda x: random.random(), "random.random()", "pass them as an argument"),
    (lambda x: np.linalg.eig(x), "np.linalg.eig(x)", "np.linalg.eigh"),
    (lambda x: scipy.linalg.eigvals(x), "scipy.linalg.eigvals(x)", "np.linalg.eigvalsh"),
    (lambda x: scipy.special.loggamma(x), "scipy.special.loggamma(x)", "gammaln"),
    (lambda x: scipy.integrate.simpson(x), "scipy.integrate.simpson(x)", "np.trapezoid"),
    (lambda x: x.reshap(3), "x.reshap", ".reshape?"),
    (lambda x: x.median(), "x.median", "np.median?"),
    (lambda x: x.view(int), "x.view", "astype"),
    (lambda x: x.sum(keepdim=True), "x.sum(keepdim=True)", "keepdims?"),
    (lambda x: np.polyfit(x, x, 1, full=True), "np.polyfit(x, x, 1, full=True)", "deg, rcond, w"),
    (lambda x: np.sin(x, order="F"), 'np.sin(x, order="F")', "out, dtype, where"),
    (lambda x: np.ndim(x, axis=0), "np.ndim(x, axis=0)", "named are a"),
    (lambda x: np.zeros(3, order="X"), 'np.zeros(3, order="X")', '"C" or "F"'),
    (lambda x: np.einsum("i,j", x, x, order="F"), 'np.einsum("i,j", x, x, order="F")', "leave it out"),
    (lambda x: np.isin(x, x, kind="table"), 'np.isin(x, x, kind="table")', "leave it out"),
    (lambda x: np.asarray(x[::2], order="C", copy=False), 'np.asarray(x[::2], order="C", copy=False)', "copy=None"),
]


@pytest.mark.parametrize(("f", "at", "hint"), CASES, ids=[case[1] for case in CASES])
def test_hint(f, at, hint):
    assert_refused(f, "", at=at, hint=hint, args=[np.ones(3)])
