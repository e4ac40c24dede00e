import numpy as np
from checking import gradients
from numpy.polynomial import chebyshev, legendre, polynomial
from table import checks_of, floats, ranks, row

M, KNOTS = floats(3, 4), np.array([-1.5, -0.7, 0.2, 1.3])
EDGES = np.array([np.nan, -np.inf, -1.5, -0.7, 0.0, 1.3, np.inf])

ROWS = [
    row(lambda a: np.diff(a), [1, 4], M > 0, *ranks(1, 2)),
    row(lambda a: np.diff(a, 2, axis=0), M),
    row(lambda a, n: np.diff(a, n), (M, -1), (M, 0), (M, 7), (M, 2)),
    row(lambda a: np.diff(a, prepend=0, append=a[:, :1]), M),
    row(lambda a: (np.ediff1d(a), np.ediff1d(a, to_begin=[1, 2], to_end=7)), M),
    row(lambda a, h: np.gradient(a, h), (floats(2), 0.5), (M, 0.3)),
    row(lambda a: np.gradient(a, axis=-1, edge_order=2), floats(2), M),
    row(lambda a, x: np.gradient(a, 2.0, x, edge_order=2), (M, KNOTS[:3]), (M, KNOTS)),
    row(lambda a, x: np.gradient(a, x, axis=0), (EDGES[:, None], np.arange(7.0)), (M.T.copy(), KNOTS)),
    row(lambda a: (np.unwrap(4 * a, axis=0), np.unwrap(a, period=2)), M),
    row(lambda a, h: np.trapezoid(a, dx=h), (floats(5), 2), (M, 0.1)),
    row(lambda a, x: np.trapezoid(a, x, axis=0), (M, M * M), (M, floats(3))),
    row(
        lambda x, xp, fp: np.interp(x, xp, fp),
        (0.3, [0, 1], [2, 5]),
        (EDGES, KNOTS, floats(4)),
        (EDGES, KNOTS[:1], floats(1)),
        (EDGES, KNOTS, np.array([1, np.inf, np.inf, 2])),
        (floats(2, 3), KNOTS, floats(4)),
    ),
    row(lambda x, fp, c: np.interp(x, KNOTS, fp, left=c, right=-c), (EDGES, M[0], 3), (floats(6) * 2, M[0], 3.0)),
    row(lambda x, xp, fp: np.interp(x, xp, fp, period=3.1), (floats(3), KNOTS, floats(4))),
    row(lambda a: np.convolve(a, [0.8, 0.35, -0.1]), 2.0, floats(5)),
    row(lambda a, v: (np.convolve(a, v, "same"), np.convolve(a, v, "valid")), (M[0], floats(6)), (floats(5), M[0])),
    row(lambda a, v: (np.correlate(a, v, "same"), np.correlate(a, v)), (M[0], floats(7)), (floats(5), M[0])),
    row(lambda p, x: np.polyval(p, x), ([1.0, 2.5], 2.0), (floats(2, 4), M), (floats(2), M)),
    row(lambda p: (np.polyder(p), np.polyder(p, 2), np.polyint(p, 2, k=[1, 2])), floats(4)),
    row(lambda p: (np.polyder(p, 0), np.polyint(p, 0)), KNOTS),
    row(lambda x, c: polynomial.polyval(x, c), (1.5, [1, 2]), (floats(2), M), (M, floats(2))),
    row(
        lambda x, c: (chebyshev.chebval(x, c), legendre.legval(x, c)),
        (EDGES, KNOTS[:2]),
        (0.5, M),
        (floats(2), floats(5)),
    ),
    # The arguments are only read by arithmetic, and lstsq has rows of its own.
    row(lambda x, y: np.polyfit(x, y, 1, w=[1, 2, 1, 3]), (KNOTS, M.T.copy()), without=("strided", "views")),
    row(lambda x: (np.vander(x), np.vander(x, 4, increasing=True)), floats(3)),
    row(lambda a, b, n: np.logspace(a, b, n), (0, 2, 0), (0, 2, 1), (0.5, 1.5, 4)),
    row(lambda a, b: np.logspace(0, a, 3, False, base=b, axis=-1), (1.0, floats(2, low=1)), (floats(2), 2.0)),
    row(lambda a, b, n: np.geomspace(a, b, n), (0, 1, 3), (1, 8, 1), (-1, -9, 3), (floats(2, low=1), 40.0, 4)),
    row(lambda x: np.sinc(x), 0, np.array([0, 1e-9, 0.06, -0.07, 1.4])),
    row(lambda n: (np.hanning(n), np.hamming(n), np.blackman(n), np.bartlett(n)), -1, 0, 1, 2, 7),
    row(lambda n, beta: np.kaiser(n, beta), (1, 3.0), (4, 0.0), (6, 8.6)),
]
test_rows = checks_of(ROWS)


def test_interp_has_a_slope_at_every_knot():
    (slopes,) = gradients(lambda x: np.interp(x, [0, 1, 3], [0, 2, 3]), np.array([-1.0, 0, 1, 3, 4]))
    np.testing.assert_array_equal(slopes, [0, 2, 0.5, 0.5, 0])


def test_the_slope_of_sinc_keeps_its_digits_near_zero():
    x = np.array([0, 1e-12, 1e-8])
    np.testing.assert_allclose(gradients(lambda x: np.sinc(x), x)[0], -(np.pi**2) * x / 3, rtol=1e-14)
