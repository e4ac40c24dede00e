import numpy as np
import pytest
from checking import gradients
from running import assert_matches_cpython, translated
from table import checks_of, floats, ranks, row

from adcc.ir.source import CompileError

M, W = floats(3, 4), floats(4, low=0.5)
HOLES = np.array([[1.0, np.nan, -2, 0.5], [np.nan] * 4, [np.inf, 3, np.nan, -np.inf]])
GAPS = np.where(np.eye(3, 4), np.nan, M)
TIES = np.array([2.0, np.nan, 1, 2, -1, np.nan, 1])

ROWS = [
    row(lambda a: (np.asarray(a).var(), np.std(a)), 1.5, [1, 2], *ranks(2)),
    row(lambda a: (np.var(a, (0, -1), correction=1, keepdims=True), a.std(1, ddof=1)), *ranks(3)),
    row(lambda a: np.std(a, 1, where=a > -1.5, mean=a[:, :1], dtype=float), M),
    row(lambda a: (np.ptp(a), np.ptp(a, 0, keepdims=True)), M),
    row(lambda a, w: np.average(a, weights=w), (W, W * 0), (W, W[:3]), (M[0], W)),
    row(lambda a, w: np.average(a, 1, w, returned=True), (M, W)),
    row(lambda a, w: np.average(a, (2, 0), w, keepdims=True), (floats(2, 3, 4), floats(4, 2, low=1))),
    row(lambda a, b: (np.cov(a), np.cov(a, b, bias=True)), (M[0], M[1])),
    # One variable gives a result without axes, and the rank cannot depend on the extents.
    row(lambda a, w: np.cov(a, rowvar=False, fweights=[1, 2, 3], aweights=w), (M, W[:3]), without=("short axes",)),
    row(lambda a: np.corrcoef(a), M[0], M, without=("short axes",)),
    row(lambda a: np.median(a), 2.0, TIES, floats(5), M),
    # NumPy fails where an axis that is kept is empty.
    row(lambda a: np.median(a, (0, 2), keepdims=True), *ranks(3), without=("short axes",)),
    row(lambda a, q: np.quantile(a, q, axis=1), (M, 1.5), (M, 1), (GAPS, 0.2), (M, 0.4)),
    row(lambda a, q: np.percentile(a, q, 0, keepdims=True), (M, [0, 100]), (M, np.array([10.0, 32.0]))),
    row(lambda a: (np.quantile(a, 0.3, method="nearest"), np.quantile(a, 0.3, method="midpoint")), M),
    row(lambda a: np.quantile(a, [0.01, 0.3], method="median_unbiased"), M),
    row(lambda a: (np.nanmedian(a, 1), np.nanquantile(a, 0.3)), HOLES[:2], GAPS, M),
    # For an empty array NumPy drops the axis of the percentiles.
    row(lambda a: np.nanpercentile(a, [20, 70], axis=0), GAPS, M, without=("short axes",)),
    row(lambda a: (np.sort(a), np.argsort(a, kind="stable")), TIES, floats(37), M),
    row(lambda a: (np.sort(a, None), a.argsort(0, stable=True)), M),
    row(lambda a: a.sort(axis=0), M),
    row(lambda a, b: np.lexsort((a, b > 0)), (floats(5), floats(5))),
    row(lambda a, k: (np.partition(a, k)[k], a[np.argpartition(a, k)[k]]), (W, 4), (W, -1), (W, 2)),
    row(lambda a: (a.partition(1), a.argpartition(0)[0], a.sort())[1], np.array([0.7, -1.5, 2.0])),
    row(lambda a, v: (np.searchsorted(a, v), a.searchsorted(v, "right")), (np.sort(TIES), TIES), (np.sort(W), M)),
    row(lambda a, x: np.searchsorted(a, x, sorter=np.argsort(a)), (W, 1.0)),
    row(lambda x, b: (np.digitize(x, b), np.digitize(x, b, True)), (M, [0, 2, 1]), (W, -np.sort(-W)), (M, np.sort(W))),
    row(lambda a, b: (np.isin(a, b), np.isin(a, [1, 2], invert=True)), (TIES, TIES[:2]), (np.arange(5), [3, 1, 3])),
    row(lambda a: np.unique(a), TIES, M),
    row(lambda a: np.unique(a, True, True, True), TIES, np.array([[3, 1, 3], [0, 1, 3]])),
    row(lambda k: np.bincount(k, minlength=3), np.array([-1]), np.array([4, 0, 4], np.int32)),
    # For an empty array NumPy gives integers, in spite of the weights.
    row(lambda k, w: np.bincount(k, w), (np.array([1]), W), (np.array([2, 0, 2, 5]), W), without=("short axes",)),
    row(lambda a: np.histogram(a, 3), np.ones(2), TIES, M),
    row(  # NumPy widens float32 sums for the density, so these weights add exactly in any order
        lambda a, w: np.histogram(a, [-1, 0, 2], weights=w, density=True),
        (np.array([-1.7, -0.5, 0.4, 1.1]), np.array([1.75, 0.5, 1.625, 0.875])),
    ),
    row(lambda a: (np.histogram(a, 4, (-1, 2))[0], np.histogram_bin_edges(a, 2)), TIES[[0, 2, 4]], M),
    row(lambda a: (np.count_nonzero(a), np.count_nonzero(a > 0, 1)), HOLES, M),
    row(lambda a, b: (np.isclose(a, b), np.allclose(a, b, 0.1, equal_nan=True)), (1, 1.0), (HOLES, HOLES), (M, W)),
    row(lambda a, b: np.array_equal(a, b), (M, W), (HOLES, HOLES), (W, W[:1]), (M > 0, M > 0)),
    row(lambda a: (np.nan_to_num(a), np.isposinf(a), np.isneginf(a)), HOLES, M),
    row(lambda a: np.nan_to_num(a, False, nan=2, posinf=3, neginf=-4), HOLES, M),
    row(lambda a: (np.nansum(a, 1), np.nanprod(a), np.nancumsum(a, 0), np.nancumprod(a)), HOLES, GAPS, M),
    row(lambda a: (np.nanmean(a, 1), np.nanvar(a, 1, ddof=1), np.nanstd(a)), HOLES, GAPS, M),
    row(lambda a: (np.nanmax(a, 1), np.nanmin(a, initial=0)), HOLES, GAPS, M),
    row(lambda a: (np.nanargmax(a, 1), np.nanargmin(a)), HOLES, GAPS, M),
]
test_rows = checks_of(ROWS)


def test_selection_and_sorting_of_long_arrays_with_ties():
    a = np.random.default_rng(1).integers(0, 20, 150).astype(float)
    assert_matches_cpython(lambda a: (np.median(a), np.quantile(a, 0.9), np.argsort(a, kind="stable")), a)


@pytest.mark.parametrize("method", ["inverted_cdf", "averaged_inverted_cdf", "closest_observation", "higher", "hazen"])
def test_methods_of_quantiles(method):
    assert_matches_cpython(lambda a: np.quantile(a, np.arange(9) / 8, method=method), np.array([4, -1, 9, 2]))


def test_sorted_indices_are_row_major():
    def f(a):
        order = np.argsort(a, 0)
        order.ravel()[0] = 9
        return order

    assert_matches_cpython(f, M)


def test_a_wider_out_widens_the_sum_of_a_mean_or_a_variance():
    a = np.array([1e8, 1, -1e8], np.float32)
    assert_matches_cpython(lambda a: (np.mean(a, out=np.zeros(())), np.var(a / 1e4, out=np.zeros(()))), a)


def test_at_a_tie_the_derivative_follows_a_stable_sort():
    a = np.array([1.0, 1, 0, 1, 1])
    np.testing.assert_array_equal(gradients(lambda a: np.sort(a) @ np.arange(5.0), a)[0], [1, 2, 0, 3, 4])
    np.testing.assert_array_equal(gradients(lambda a: np.median(a), a)[0], [0, 1, 0, 0, 0])


def test_missing_values_and_no_spread_give_finite_gradients():
    a = np.array([1.0, np.nan, 3])
    np.testing.assert_allclose(gradients(lambda a: np.nanstd(a), a)[0], [-0.5, 0, 0.5])
    np.testing.assert_array_equal(gradients(lambda a: np.std(a), np.ones(3))[0], 0)


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (lambda a: np.unique(a, axis=0), "along an axis"),
        (lambda a: np.histogram(a, "auto"), "number or a vector"),
        (lambda a: np.quantile(a, 0.5, method="cubic"), "method"),
        (lambda a: np.sort(a, order="x"), "fields"),
        (lambda a: np.average(a, weights=a[0]), "rank 1"),
        (lambda a: np.std(a, dtype=int), "cannot have the dtype int64"),
    ],
)
def test_refusals(f, message):
    with pytest.raises(CompileError, match=message):
        translated(f, M)
