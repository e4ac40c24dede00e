"""Norms. At the origin their derivatives are 0, since the infinite slope of the root meets a zero."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from adcc.frontend.prelude.common import Array, Axes, as_float, axes_of, new_axes
from adcc.frontend.primitives import is_static, numeric, refuse, static
from adcc.frontend.registry import implements


@implements(np.linalg.norm)
def norm(x: Array, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> Array:
    x = as_float(numeric(x))
    if ord is None and axis is None:
        return _euclidean(x, None, keepdims)
    axes = axes_of(axis, x.ndim)
    if len(axes) not in (1, 2):
        refuse(f"a norm is taken over one or two axes, not {len(axes)}", "give `axis`, or ravel the array")
    return (_of_vectors if len(axes) == 1 else _of_matrices)(x, ord, axes, keepdims)


def _euclidean(x: Array, axes: Axes, keepdims: bool) -> Array:
    return np.sqrt(np.sum(x * x, axes, keepdims=keepdims))


def _of_vectors(x: Array, order: Any, axes: Axes, keepdims: bool) -> Array:
    if isinstance(order, str):
        refuse(f"'{order}' is not a norm of vectors", "give a number as `ord`, or leave it out")
    varies = isinstance(order, (float, np.floating)) and not is_static(order)  # and so may have a derivative
    if order is None or (not varies and order == 2):
        return _euclidean(x, axes, keepdims)
    if order == math.inf:
        return np.max(abs(x), axes, keepdims=keepdims, initial=0)
    if order == -math.inf:
        return np.min(abs(x), axes, keepdims=keepdims)
    if order == 0:
        return np.sum(x != 0, axes, x.dtype, keepdims=keepdims)
    sizes = np.where((x == 0) & (order == 2), x, abs(x)) if varies else abs(x)  # a square has a curvature at 0
    return np.sum(sizes ** float(order), axes, keepdims=keepdims) ** (1 / float(order))


def _of_matrices(x: Array, order: Any, axes: Axes, keepdims: bool) -> Array:
    if static(order, "the order of a matrix norm") in (None, "fro", "f"):
        return _euclidean(x, axes, keepdims)
    if order in (2, -2, "nuc"):
        return _spectral(x, order, axes, keepdims)
    if order not in (1, -1, math.inf, -math.inf):
        refuse(f"there is no matrix norm of order {order}", 'use "fro", "nuc", 1, -1, 2, -2, inf or -inf')
    sums = np.sum(abs(x), axes[abs(order) != 1], keepdims=True)
    return np.max(sums, axes, keepdims=keepdims, initial=0) if order > 0 else np.min(sums, axes, keepdims=keepdims)


def _spectral(x: Array, order: Any, axes: Axes, keepdims: bool) -> Array:
    others = tuple(axis for axis in range(x.ndim) if axis not in axes)
    s = abs(np.linalg.svdvals(np.transpose(x, (*others, *axes))))  # for the derivative 0 at 0
    size = np.sum(s, -1) if order == "nuc" else np.max(s, -1, initial=0) if order == 2 else np.min(s, -1)
    return np.asarray(size)[new_axes(axes, x.ndim)] if keepdims else size


@implements(np.linalg.vector_norm)
def vector_norm(x: Array, /, *, axis: Axes = None, keepdims: bool = False, ord: Any = 2) -> Array:
    x = numeric(x)
    return _of_vectors(as_float(x), ord, axes_of(axis, x.ndim), keepdims)


@implements(np.linalg.matrix_norm)
def matrix_norm(x: Array, /, *, keepdims: bool = False, ord: Any = "fro") -> Array:
    return norm(x, ord, (-2, -1), keepdims)
