"""Counts and histograms."""

from __future__ import annotations

from typing import Any

import numpy as np

from adcc.frontend.prelude.common import Array, Axes, Number, is_float, require_shape
from adcc.frontend.prelude.sorting import count_leading
from adcc.frontend.primitives import add_to_element, as_index, element, numeric, refuse, require, result_type
from adcc.frontend.registry import implements
from adcc.ir.intervals import MAX_SIZE


@implements(np.count_nonzero)
def count_nonzero(a: Array, axis: Axes = None, *, keepdims: bool = False) -> Array:
    return np.sum(numeric(a).astype(bool), axis, keepdims=keepdims)


@implements(np.bincount)
def bincount(x: Array, /, weights: Array | None = None, minlength: int = 0) -> Array:
    x, weights = numeric(x), None if weights is None else numeric(weights)
    if x.ndim != 1 or is_float(x) or (weights is not None and weights.ndim != 1):
        refuse("np.bincount counts a vector of integers, with a vector of weights", "use ravel() or astype(int)")
    x = np.asarray(x, int) if x.dtype.kind == "b" else x
    require(as_index(minlength) >= 0, ValueError, "'minlength' must not be negative")
    require(np.min(x, initial=0) >= 0, ValueError, "'list' argument must have no negative elements")
    require_shape(weights is None or len(weights) == len(x), "The weights and list don't have the same length.")
    largest = min(int(np.max(x, initial=-1)), MAX_SIZE)  # which is too big already, but adding 1 cannot wrap
    totals = np.zeros(max(largest + 1, minlength), int if weights is None else float)
    for k, place in enumerate(x):
        add_to_element(totals, (place,), 1 if weights is None else element(weights, (k,)))
    return totals


@implements(np.histogram_bin_edges)
def bin_edges(a: Array, bins: Any = 10, range: Any = None, weights: Array | None = None) -> Array:
    require_shape(weights is None or np.shape(weights) == np.shape(a), "weights should have the same shape as a.")
    if isinstance(bins, str) or np.ndim(bins) > 1:
        refuse("the bins must be a number or a vector of edges", "choose their number yourself")
    if np.ndim(bins):
        edges = np.asarray(bins)
        require(not np.any(edges[:-1] > edges[1:]), ValueError, "`bins` must increase monotonically, when an array")
        return edges
    a = np.asarray(a)
    require(as_index(bins) > 0, ValueError, "`bins` must be positive, when an integer")
    low, high = range if range is not None else (np.min(a), np.max(a)) if a.size else (0, 1)
    require(np.isfinite(low) & np.isfinite(high) & (low <= high), ValueError, f"the range [{low}, {high}] is not valid")
    margin = 0.5 * bool(low == high)
    edges = np.linspace(low - margin, high + margin, bins + 1, dtype=result_type(low, high, a, 1.0))
    require(np.all(edges[:-1] < edges[1:]), ValueError, f"Too many bins for data range: {bins}")
    return edges


@implements(np.histogram)
def histogram(
    a: Array, bins: Any = 10, range: Any = None, density: bool | None = None, weights: Array | None = None
) -> tuple[Array, Array]:
    require_shape(weights is None or np.shape(weights) == np.shape(a), "weights should have the same shape as a.")
    edges, weights = bin_edges(a, bins, range), None if weights is None else np.ravel(weights)
    if weights is not None and weights.dtype.kind == "b":
        refuse("the weights of a histogram must be numbers", "convert them with astype(int)")
    totals = np.zeros(max(len(edges) - 1, 0), int if weights is None else weights.dtype)

    def bin_of(x: Number) -> Number:
        return count_leading(len(totals) - 1, lambda k: element(edges, (k + 1,)) <= x)

    for k, x in enumerate(np.ravel(a)):
        if len(totals) > 0 and edges[0] <= x <= edges[-1]:
            add_to_element(totals, (bin_of(x),), 1 if weights is None else element(weights, (k,)))
    return totals / np.diff(edges).astype(float) / np.sum(totals) if density else totals, edges
