"""The special functions and their derivatives keep their relative accuracy far out. The reference is mpmath."""

import mpmath as mp
import numpy as np
import pytest
from backends import Interpreted, built, compiled
from checking import gradients, gradients_on
from running import run_interpreted, translated
from scipy import special as sp

import adcc


def erfcx(x):
    return mp.erfc(x) * mp.exp(x * x)


def ndtri(p):
    return mp.findroot(lambda x: mp.log(mp.ncdf(x) / p), sp.ndtri(float(p)))


def bessel(order, scaled):
    return lambda x: mp.besseli(order, x) * mp.exp(-abs(x) * scaled)


WIDE, BESSEL = [-700, -40, -1, 0, 1e-9, 40, 700], [-700, -20.1, 1e-9, 3, 19.9, 20, 90]
CASES = {
    "expit": (sp.expit, lambda x: 1 / (1 + mp.exp(-x)), WIDE),
    "log_expit": (sp.log_expit, lambda x: -mp.log1p(mp.exp(-x)), WIDE),
    "logit": (sp.logit, lambda p: mp.log(p / (1 - p)), [1e-300, 0.2, 0.5 + 1e-12, 1 - 1e-15]),
    "erfcx": (sp.erfcx, erfcx, [-20, -1e-9, 0, 0.5, 4, 30, 1e4, 1e12]),
    "ndtr": (sp.ndtr, mp.ncdf, [-20, -5, 0, 9]),
    "log_ndtr": (sp.log_ndtr, lambda x: mp.log(mp.ncdf(x)), [-1e9, -40, -1, 0, 6, 20]),
    "erfinv": (sp.erfinv, mp.erfinv, [-1 + 1e-15, -0.5, 0, 1e-200, 0.499, 0.9]),
    "ndtri": (sp.ndtri, ndtri, [1e-300, 1e-20, 0.25, 0.26, 0.5 + 1e-12, 1 - 1e-15]),
    "gammaln": (sp.gammaln, mp.loggamma, [1e-200, 0.5, 1e15]),
    "betaln": (lambda x: sp.betaln(x, 2.5), lambda x: mp.log(mp.beta(x, 2.5)), [1e-30, 2.5, 9.9, 10, 1e6, 1e18]),
    "i0": (sp.i0, bessel(0, False), BESSEL),
    "i1": (sp.i1, bessel(1, False), [0, *BESSEL]),
    "i0e": (sp.i0e, bessel(0, True), [*BESSEL, 1e12]),
    "i1e": (sp.i1e, bessel(1, True), [*BESSEL, 1e12]),
    "logsumexp": (lambda x: sp.logsumexp(x[:, None] * [0, 1], 1), lambda x: mp.log1p(mp.exp(x)), WIDE),
}


@pytest.fixture(scope="module")
def backends(tmp_path_factory):
    def model(f):
        return compiled(lambda x: f(x), np.ones(1))

    functions = [model(f) for f, _, _ in CASES.values()]
    pairs = zip(map(Interpreted, functions), built(functions, tmp_path_factory.mktemp("special")), strict=True)
    return dict(zip(CASES, pairs, strict=True))


@pytest.mark.parametrize("name", CASES)
def test_values_and_derivatives(name, backends):
    _, exact, points = CASES[name]
    x = np.array(points, float)
    with mp.workdps(360 if "expit" in name else 130):
        values = [float(exact(mp.mpf(v))) for v in x]
        steps = [mp.mpf(abs(v) or 1) * 1e-25 for v in x]
        slopes = [float((exact(v + h) - exact(v - h)) / (2 * h)) for v, h in zip(map(mp.mpf, x), steps, strict=True)]
    for backend in backends[name]:
        np.testing.assert_allclose(backend.primal((x,)), values, rtol=1e-13)
        np.testing.assert_allclose(gradients_on(backend, x)[0], slopes, rtol=1e-12)


@pytest.mark.parametrize(
    ("a", "b"),
    [(1e200, 2.5), (1e155, 0.5), (1e306, 1e200), (1e306, 1e306), (1e308, 9e307), (1e12, 1e12), (1e9, 10), (30, -3.5)],
)
def test_betaln_of_large_arguments(a, b):
    with mp.workdps(400):
        x, y = mp.mpf(a), mp.mpf(b)
        value = float((mp.loggamma(x) + mp.loggamma(y) - mp.loggamma(x + y)).real)
        slopes = [float(mp.digamma(v) - mp.digamma(x + y)) for v in (x, y)]
    backend = Interpreted(compiled(lambda a, b: sp.betaln(a, b), 1.0, 1.0))
    np.testing.assert_allclose(backend.primal((a, b)), value, rtol=1e-14)
    np.testing.assert_allclose(gradients_on(backend, float(a), float(b)), slopes, rtol=1e-13)


def test_beta_at_the_poles_of_gamma():
    backend = Interpreted(compiled(lambda a, b: sp.beta(a, b), 1.0, 1.0))
    for a, b in [(-4.0, 1e-200), (-1e300, 0.5), (-np.inf, 2.0), (-3.0, 4.0)]:
        assert backend.primal((a, b)) == backend.primal((b, a)) == np.inf
    assert backend.primal((-1e300, 1.0)) == pytest.approx(-1e-300, rel=1e-12, abs=0)
    for a, b in [(-0.5, 0.5), (-2.5, -0.5), (1.25, -4.25), (-2.5, 0.5 + 2**-30), (-1.25, -0.5)]:
        with mp.workdps(40):
            value, slopes = mp.beta(a, b), [mp.diff(mp.beta, (a, b), order) for order in ((1, 0), (0, 1))]
        np.testing.assert_allclose(backend.primal((a, b)), float(value), rtol=1e-13)
        np.testing.assert_allclose(gradients_on(backend, a, b), np.array(slopes, float), rtol=1e-13)


def test_the_largest_share_keeps_its_small_derivative():
    small = np.exp(-50.0) * np.array([1, -1])
    np.testing.assert_allclose(gradients(lambda x: sp.softmax(x)[0], np.array([50.0, 0]))[0], small, rtol=1e-14)
    np.testing.assert_allclose(gradients(lambda x: sp.log_softmax(x)[0], np.array([50.0, 0]))[0], small, rtol=1e-14)


def test_weights_of_zero():
    assert gradients(lambda y: sp.xlogy(0, y) + sp.xlog1py(0, y - 1), 0.0) == [0]
    np.testing.assert_array_equal(gradients(lambda x: sp.logsumexp(x), np.array([-np.inf, 2]))[0], [0, 1])


@pytest.mark.parametrize("p", [1e-12, 0.25, 0.4])
def test_second_derivative_of_an_inverse(p):
    x = sp.ndtri(p)
    second = run_interpreted(*translated(lambda p: adcc.grad(adcc.grad(lambda q: sp.ndtri(q)))(p), p), p)
    assert second == pytest.approx(2 * np.pi * x * np.exp(x * x), rel=1e-12)
