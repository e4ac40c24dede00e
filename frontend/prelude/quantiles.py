"""Medians and quantiles. The elements are found first and then loaded, so that the search has no derivative."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from adcc.frontend.prelude.common import (
    Array,
    Axes,
    Indices,
    Number,
    axes_of,
    deliver,
    for_each,
    is_float,
    new_axes,
    rounded_product,
)
from adcc.frontend.prelude.lanes import lanes_of
from adcc.frontend.prelude.ordering import merge_order, settle
from adcc.frontend.prelude.sorting import precedes
from adcc.frontend.primitives import (
    allocate,
    cast,
    element,
    numeric,
    refuse,
    require,
    result_type,
    select,
    set_element,
    static,
    tabulate,
)
from adcc.frontend.registry import implements

_ROUNDED = {"lower": np.floor, "higher": np.ceil, "nearest": np.rint}
_UNMIXED = (*_ROUNDED, "inverted_cdf", "closest_observation")
_PLOTTING_POSITIONS = {  # Hyndman and Fan's alpha and beta
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (0.5, 0.5),
    "weibull": (0, 0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}


def _rank(q: Number, count: int, method: str) -> Number:
    """Counted from 0, with a fraction where two elements are mixed. It is computed twice, to the same bits."""
    rank, part = rounded_product(count - 1, q), rounded_product(count, q)
    if method in _ROUNDED:
        rank = _ROUNDED[method](rank)
    elif method == "midpoint":
        rank = (np.floor(rank) + np.ceil(rank)) / 2
    elif method == "inverted_cdf":
        rank = np.ceil(part - 1)
    elif method == "averaged_inverted_cdf":
        rank = (np.ceil(part - 1) + np.floor(part)) / 2
    elif method == "closest_observation":
        rank = np.rint(part) - 1
    elif method in _PLOTTING_POSITIONS:
        alpha, beta = _PLOTTING_POSITIONS[method]
        rank = part + (alpha + rounded_product(q, 1 - alpha - beta)) - 1
    elif method != "linear":
        refuse(f"there is no method '{method}' for quantiles", 'use one of those that NumPy has, such as "linear"')
    return max(min(rank, count - 1), 0)


def _locate(lanes: Array, q: Array, method: str, skips_nan: bool) -> tuple[Array, Array]:
    """For each quantile of each lane, the places of the two elements around it; and for each lane, their number."""
    kept = lanes.shape[:-1]
    places, counts, n = allocate((*q.shape, *kept, 2), int), allocate(kept, int), lanes.shape[-1]

    def in_lane(at: Indices) -> None:
        def before(i: int, j: int) -> Number:
            return precedes(element(lanes, (*at, i)), element(lanes, (*at, j)))

        present = int(np.sum(lanes[at] == lanes[at]))
        count = present if skips_nan else n
        set_element(counts, at, count)
        order = merge_order(n, before) if q.ndim else np.arange(n)

        def find(which: Indices) -> None:
            below = select(present < count, n - 1, int(cast(_rank(element(q, which), count, method), int)))
            for side in range(2):
                rank = max(min(below + side, count - 1), 0)
                if not q.ndim:
                    settle(order, side * below, rank, before)
                set_element(places, (*which, *at, side), element(order, (rank,)) if n > 0 else 0)

        for_each(q.shape, find)

    for_each(kept, in_lane)
    return places, counts


def _quantiles(
    a: Array, q: Array, axis: Axes, keepdims: bool, method: str, skips_nan: bool, mix: Callable[..., Number]
) -> Array:
    lanes = lanes_of(a, axis)
    places, counts = _locate(lanes, q, static(method, "the method"), skips_nan)

    def value(at: Indices) -> Number:
        lane = at[q.ndim :]
        low = high = cast(np.nan if is_float(a) else 0, a.dtype)
        if lanes.shape[-1] > 0:
            low, high = [element(lanes, (*lane, element(places, (*at, side)))) for side in (0, 1)]
        rank = _rank(element(q, at[: q.ndim]), element(counts, lane).item(), method)
        result = mix(low, high, rank - np.floor(rank))
        return select(lanes.shape[-1] > 0, result, np.nan) if is_float(result) else result

    result = tabulate(places.shape[:-1], value) if places.ndim > 1 else value(())
    if static(keepdims, "keepdims") and a.ndim:
        return result[(..., *new_axes(axes_of(axis, a.ndim), a.ndim))]
    return result


def _median(skips_nan: bool) -> Callable[..., Array]:
    def median(
        a: Array, axis: Axes = None, out: Array | None = None, overwrite_input: bool = False, keepdims: bool = False
    ) -> Array:
        def mix(low: Number, high: Number, share: Number) -> Number:
            return select(share == 0, 1.0 * low, (1.0 * low + high) / 2)

        return deliver(_quantiles(np.asarray(a), 0.5, axis, keepdims, "linear", skips_nan, mix), out)

    return median


def _quantile(whole: int, skips_nan: bool) -> Callable[..., Array]:
    def quantile(
        a: Array,
        q: Array,
        axis: Axes = None,
        out: Array | None = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
    ) -> Array:
        a, q = np.asarray(a), numeric(q) if whole == 1 else numeric(q) / whole
        require(np.all((q >= 0) & (q <= 1)), ValueError, f"quantiles must be in the range [0, {whole}]")
        picks = method in _UNMIXED or (method == "linear" and not is_float(q))
        if not skips_nan or (picks and not is_float(a)):
            require(np.size(a, axis) > 0, IndexError, "an empty array has no quantiles", "OUT_OF_BOUNDS")

        def mix(low: Number, high: Number, share: Number) -> Number:
            share = cast(share, result_type(a, q, 1.0))
            return low if picks else select(share < 0.5, low + (high - low) * share, high - (high - low) * (1 - share))

        return deliver(_quantiles(a, q, axis, keepdims, method, skips_nan, mix), out)

    return quantile


for _prefix in ("", "nan"):
    implements(getattr(np, f"{_prefix}median"))(_median(bool(_prefix)))
    implements(getattr(np, f"{_prefix}quantile"))(_quantile(1, bool(_prefix)))
    implements(getattr(np, f"{_prefix}percentile"))(_quantile(100, bool(_prefix)))
