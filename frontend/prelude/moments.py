"""Means, variances and covariances."""

from __future__ import annotations

from typing import Any

import numpy as np

from adcc.frontend.prelude.common import Array, Axes, DType, Number, axes_of, deliver, is_float, require_shape
from adcc.frontend.prelude.reductions import count_of, divided, total_dtype
from adcc.frontend.prelude.shapes import permuted, picked
from adcc.frontend.primitives import (
    at_build_time,
    cast,
    element,
    elementwise,
    is_static,
    numeric,
    operation,
    refuse,
    require,
    select,
    static,
)
from adcc.frontend.registry import implements, method


def freedom_lost(ddof: Number, correction: Number | None) -> Number:
    require(correction is None or ddof == 0, ValueError, "ddof and correction can't be provided simultaneously.")
    return ddof if correction is None else correction


@implements(np.var)
@method("var")
def var(
    a: Array,
    axis: Axes = None,
    dtype: DType = None,
    out: Array | None = None,
    ddof: Number = 0,
    keepdims: bool = False,
    *,
    where: Array = True,
    mean: Array | None = None,
    correction: Number | None = None,
) -> Array:
    a = numeric(a)
    deviations = a - (np.mean(a, axis, dtype, keepdims=True, where=where) if mean is None else mean)
    total = np.sum(deviations * deviations, axis, total_dtype(deviations, dtype, out), keepdims=keepdims, where=where)
    freedom = np.maximum(count_of(a, axis, where, keepdims) - freedom_lost(ddof, correction), 0)
    return deliver(divided(total, freedom if freedom.ndim else float(freedom)), out)


@implements(np.std)
@method("std")
def std(
    a: Array,
    axis: Axes = None,
    dtype: DType = None,
    out: Array | None = None,
    ddof: Number = 0,
    keepdims: bool = False,
    *,
    where: Array = True,
    mean: Array | None = None,
    correction: Number | None = None,
) -> Array:
    return root(var(a, axis, dtype, None, ddof, keepdims, where=where, mean=mean, correction=correction), out)


def root(variance: Array, out: Array | None) -> Array:
    if not is_float(variance):
        refuse(f"a standard deviation cannot have the dtype {variance.dtype}", "give a float `dtype`, or none")
    return deliver(np.sqrt(variance), out)


@implements(np.ptp)
def ptp(a: Array, axis: Axes = None, out: Array | None = None, keepdims: bool = False) -> Array:
    return np.subtract(np.max(a, axis, keepdims=keepdims), np.min(a, axis, keepdims=keepdims), out=out)


@implements(np.average)
def average(
    a: Array, axis: Axes = None, weights: Array | None = None, returned: bool = False, *, keepdims: bool = False
) -> Any:
    a = numeric(a)
    if weights is None:
        result, scale = np.mean(a, axis, keepdims=keepdims), np.size(a, axis)
    else:
        weights = _aligned(numeric(weights), a, axis)
        dtype = np.result_type(a.dtype if is_float(a) else float, weights.dtype)
        scale = np.sum(weights, axis, dtype, keepdims=keepdims)
        require(np.all(scale != 0), ZeroDivisionError, "Weights sum to zero, can't be normalized")
        result = np.sum(np.multiply(a, weights, dtype=dtype), axis, keepdims=keepdims) / scale
    if not static(returned, "`returned`"):
        return result
    return result, np.full_like(result, scale) if result.ndim else cast(scale, result.dtype)


def _aligned(weights: Array, a: Array, axis: Axes) -> Array:
    """Weights for some of the axes get all those of `a`."""
    problem = f"the weights have the shape {weights.shape}, which does not fit {a.shape}"
    axes = axes_of(axis, a.ndim)
    if weights.ndim == a.ndim:
        require(weights.shape == a.shape, TypeError if axis is None else ValueError, problem, "BAD_SHAPE")
        return weights
    if weights.ndim != len(axes):
        refuse(f"weights of rank {weights.ndim} do not fit {len(axes)} axes", "give the `axis` that they lie along")
    require_shape(weights.shape == picked(a.shape, axes), problem)
    in_order = permuted(weights, tuple(at_build_time(_sorting_order, axes)))
    return in_order[tuple(slice(None) if k in axes else None for k in range(a.ndim))]


def _sorting_order(axes: Axes) -> Axes:
    return tuple(map(axes.index, sorted(axes)))


# Covariance


def _variables(m: Array, rowvar: bool, dtype: DType) -> Array:
    """One to a row."""
    m = np.asarray(m, dtype)
    if m.ndim > 2:
        refuse(f"a covariance is taken of a vector or a matrix, not of {m.ndim} axes", "reshape the array")
    return np.array(m, copy=None, ndmin=2) if m.ndim < 2 or rowvar else m.T


def _observation_weights(weights: Array, count: int) -> Array:
    weights = np.asarray(weights, float)
    if weights.ndim != 1:
        refuse("the weights of a covariance must be a vector", "give one for each observation")
    require(len(weights) == count, RuntimeError, "incompatible numbers of samples and weights", "BAD_SHAPE")
    require(not np.any(weights < 0), ValueError, "weights cannot be negative")
    return weights


@implements(np.cov)
def cov(
    m: Array,
    y: Array | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Array | None = None,
    aweights: Array | None = None,
    *,
    dtype: DType = None,
) -> Array:
    dtype, ddof = float if dtype is None else dtype, int(not bias) if ddof is None else ddof
    require(ddof == int(ddof), ValueError, "ddof must be integer")
    x = _variables(m, rowvar, dtype)
    if y is not None:
        x = np.concatenate((x, _variables(y, rowvar or (np.ndim(y) == 2 and len(y) == 1), dtype)))
    count, weights = x.shape[1], None
    if fweights is not None:
        weights = _observation_weights(fweights, count)
        require(np.all(weights == np.rint(weights)), TypeError, "fweights must be integer")
    if aweights is not None:
        aweights = _observation_weights(aweights, count)
        weights = aweights if weights is None else weights * aweights
    x = np.asarray(x - average(x, 1, weights, keepdims=True), dtype)
    total = count if weights is None else np.sum(weights)
    freedom = total - (ddof if aweights is None else ddof * (weights @ aweights) / total)
    result = x @ (x if weights is None else x * weights).T * (1 / max(float(freedom), 0.0))
    if is_static(len(x)) and len(x) == 1:
        return result.reshape(())
    require_shape(len(x) != 1, "the covariance of one variable has no axes: pass it as a vector")
    return result


@implements(np.corrcoef)
def corrcoef(x: Array, y: Array | None = None, rowvar: bool = True, *, dtype: DType = None) -> Array:
    c = cov(x, y, rowvar, dtype=dtype)
    if c.ndim == 0:
        return c / c
    spread = np.sqrt(elementwise(lambda k: element(c, (k, k)), np.arange(len(c))))
    return elementwise(_within_one, c / spread[:, None] / spread)


def _within_one(r: Number) -> Number:
    """Only rounding takes a correlation beyond 1, so it keeps its derivatives there."""
    fixed = operation("stop_gradient", r)
    return np.clip(fixed, -1, 1) - select(np.isfinite(r), fixed - r, 0)
