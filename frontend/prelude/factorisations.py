"""Determinants and Cholesky factors, of matrices and of stacks of them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from adcc.frontend.prelude.common import Array, Number, is_float
from adcc.frontend.primitives import cast, numeric, refuse
from adcc.frontend.registry import implements


def _square_copy(a: Array) -> Array:
    a = numeric(a)
    if a.ndim < 2:
        refuse(f"expected a matrix or a stack of matrices, not an array of rank {a.ndim}", "give it two axes")
    if a.shape[-1] != a.shape[-2]:
        raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square")
    return a.astype(a.dtype if is_float(a) else float)


def _for_each(function: Callable[[Array], Any], matrices: Array, results: Array) -> Array:
    for index in range(len(matrices)):
        if matrices.ndim == 3:
            results[index] = function(matrices[index])
        else:
            _for_each(function, matrices[index], results[index])
    return results


@implements(np.linalg.det)
def det(a: Array) -> Array:
    a = _square_copy(a)
    return _eliminate(a) if a.ndim == 2 else _for_each(_eliminate, a, np.empty(a.shape[:-2], a.dtype))


def _eliminate(a: Array) -> Number:
    """A column of zeros is moved to the end, where it is no divisor: so a singular matrix has its derivative."""
    n, product = len(a), cast(1, a.dtype)
    for k in range(n):
        if k < n - 1 and not a[k:, k].any():
            _swap(a[k:, k], a[k:, n - 1])
            product = -product
        pivot = k + np.argmax(abs(a[k:, k]))
        if pivot != k:
            _swap(a[k, k:], a[pivot, k:])
            product = -product
        product *= a[k, k]
        if a[k, k] != 0:
            for i in range(k + 1, n):
                factor = a[i, k] / a[k, k]
                for j in range(k + 1, n):
                    a[i, j] -= factor * a[k, j]
    return product


def _swap(x: Array, y: Array) -> None:
    for i in range(len(x)):
        x[i], y[i] = y[i], x[i]


@implements(np.linalg.cholesky)
def cholesky(a: Array, /, *, upper: bool = False) -> Array:
    a = _square_copy(a)
    factor: Callable[[Array], Array] = (lambda m: _factor(m.T).T) if upper else _factor
    return factor(a) if a.ndim == 2 else _for_each(factor, a, a)


def _factor(a: Array) -> Array:
    """In place, from the lower triangle alone."""
    for i in range(len(a)):
        for j in range(i):
            a[i, j] = (a[i, j] - a[i, :j] @ a[j, :j]) / a[j, j]
        square = a[i, i] - a[i, :i] @ a[i, :i]
        if square <= 0:
            raise np.linalg.LinAlgError("Matrix is not positive definite")
        a[i, i] = np.sqrt(square)
        a[i, i + 1 :] = 0
    return a
