"""Products, polynomials, moments and linear algebra of complex arrays."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.polynomial import polynomial

from adcc.frontend.prelude.common import Array, Axes, DType, Number, axes_of, require_shape
from adcc.frontend.prelude.complex_parts import is_complex, mapped, multilinear, operand, pair
from adcc.frontend.primitives import as_index, is_static, refuse, require, static
from adcc.frontend.registry import complex_version

_EUCLIDEAN = ((1, None), (1, 2), (2, None), (2, "fro"), (2, "f"))  # the number of axes, and the order of the norm

complex_version(np.matmul, np.dot, np.inner, np.outer, np.kron, np.cross, np.einsum, np.convolve, np.matvec)(
    multilinear
)
complex_version(np.tensordot, np.linalg.tensordot)(multilinear)


def _conjugate(z: Array) -> Array:
    return np.conjugate(z) if is_complex(z) else z


@complex_version(np.vdot, np.vecdot, np.vecmat)
def with_first_conjugated(function: Any, a: Array, b: Array, /, **keywords: Any) -> Array:
    return multilinear(function, _conjugate(a), b, **keywords)


@complex_version(np.correlate)
def correlate(function: Any, a: Array, v: Array, mode: str = "valid") -> Array:
    return multilinear(lambda w, z: function(z, w, mode), _conjugate(v), a)  # `v` is split first, and so is then real


# Running products and polynomials


@complex_version(np.prod)
def prod(
    function: Any, a: Array, axis: Axes = None, dtype: DType = None, *, keepdims: bool = False, initial: Number = 1
) -> Array:
    a = np.asarray(a, dtype)
    axes = axes_of(axis, a.ndim)
    factors = np.moveaxis(a, axes, tuple(range(len(axes))))
    result = np.full(factors.shape[len(axes) :], initial, a.dtype)[()]
    result = _times_all(result, factors, len(axes))
    return np.expand_dims(result, axes) if keepdims else result


def _times_all(product: Array, factors: Array, depth: int) -> Array:
    if depth == 0:
        return product * factors
    for factor in factors:
        product = _times_all(product, factor, depth - 1)
    return product


@complex_version(np.cumprod)
def cumprod(function: Any, a: Array, axis: int | None = None, dtype: DType = None) -> Array:
    result = np.array(np.ravel(a) if axis is None else a, dtype)
    running = np.moveaxis(result, axis or 0, 0)
    for k in range(1, len(running)):
        running[k] = running[k - 1] * running[k]
    return result


def _horner(p: Array, x: Array) -> Array:
    if p.ndim != 1:
        refuse("a complex polynomial needs a vector of coefficients", "take each column by itself")
    dtype = np.result_type(p, x)

    def at(point: Number) -> Number:
        total = dtype.type(0)
        for coefficient in p:
            total = total * point + coefficient
        return total

    return mapped(at, x)


@complex_version(np.polyval)
def polyval(function: Any, p: Array, x: Array) -> Array:
    return _horner(np.asarray(p), np.asarray(x))


@complex_version(polynomial.polyval)
def power_series(function: Any, x: Array, c: Array) -> Array:
    c = np.array(c, copy=None, ndmin=1)
    require(len(c) > 0, IndexError, "there are no coefficients", "OUT_OF_BOUNDS")
    return _horner(c[::-1].astype(float) if c.dtype.kind in "bi" else c[::-1], operand(x))


@complex_version(np.vander)
def vander(function: Any, x: Array, N: int | None = None, increasing: bool = False) -> Array:
    z = np.asarray(x)
    count = function(z.real, N).shape[1]
    return z[:, None] ** (np.arange(count) if increasing else np.arange(count - 1, -1, -1))


# Sizes and distances


@complex_version(np.var)
def var(function: Any, a: Array, axis: Axes = None, *, ddof: Number = 0, keepdims: bool = False) -> Array:
    z = operand(a)
    return np.var(z.real, axis, ddof=ddof, keepdims=keepdims) + np.var(z.imag, axis, ddof=ddof, keepdims=keepdims)


@complex_version(np.std)
def std(function: Any, *arguments: Any, **keywords: Any) -> Array:
    return np.sqrt(var(function, *arguments, **keywords))


def _euclidean(z: Array, axis: Axes, keepdims: bool) -> Array:
    """Without `abs`, whose kink would cost an element of 0 its second derivative."""
    return np.sqrt(np.sum(z.real**2 + z.imag**2, axis, keepdims=keepdims))


@complex_version(np.linalg.norm)
def norm(function: Any, x: Array, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> Array:
    z = np.asarray(x)
    count = len(axes_of(axis, z.ndim))
    if (ord is None and axis is None) or (is_static(ord) and (count, ord) in _EUCLIDEAN):
        return _euclidean(z, axis, keepdims)
    if count == 2 and static(ord, "the order of a matrix norm") in (2, -2, "nuc"):
        refuse("norms from singular values are not supported for complex matrices", 'use "fro", 1 or inf')
    return function(abs(z), ord, axis, keepdims)


@complex_version(np.linalg.vector_norm)
def vector_norm(function: Any, x: Array, /, *, axis: Axes = None, keepdims: bool = False, ord: Any = 2) -> Array:
    if is_static(ord) and (1, ord) in _EUCLIDEAN:
        return _euclidean(np.asarray(x), axis, keepdims)
    return function(np.abs(x), axis=axis, keepdims=keepdims, ord=ord)


@complex_version(np.isclose)
def isclose(function: Any, a: Array, b: Array, rtol: Array = 1e-5, atol: Array = 1e-8, equal_nan: bool = False) -> Any:
    a, b = operand(a), operand(b)
    near = (np.abs(a - b) <= atol + rtol * np.abs(b)) & np.isfinite(b)
    return near | (a == b) | (np.isnan(a) & np.isnan(b) & bool(equal_nan))


@complex_version(np.allclose)
def allclose(function: Any, a: Array, b: Array, *arguments: Any, **keywords: Any) -> bool:
    return bool(np.all(isclose(function, a, b, *arguments, **keywords)))


@complex_version(np.array_equal)
def array_equal(function: Any, a1: Array, a2: Array) -> bool:
    return bool(function(np.real(a1), np.real(a2)) and function(np.imag(a1), np.imag(a2)))


# Matrices. A + iB acts on x + iy as [[A, -B], [B, A]] does on [x, y].


def _order(a: Array) -> Any:
    if a.ndim < 2:
        refuse("this needs a matrix", "give it two axes")
    require(a.shape[-1] == a.shape[-2], np.linalg.LinAlgError, "Last 2 dimensions of the array must be square")
    return a.shape[-1]


def _embedded(a: Array) -> Array:
    n = _order(a)
    whole = np.empty((*a.shape[:-2], 2 * n, 2 * n), a.real.dtype)
    whole[..., :n, :n], whole[..., :n, n:] = a.real, -a.imag
    whole[..., n:, :n], whole[..., n:, n:] = a.imag, a.real
    return whole


@complex_version(np.linalg.solve)
def solve(function: Any, a: Array, b: Array) -> Array:
    a, b = np.asarray(a), np.asarray(b)
    n, axis = _order(a), -min(b.ndim, 2)
    if not is_complex(a):
        return pair(function(a, b.real), function(a, b.imag))
    require_shape(b.shape[axis] == n, f"the shapes {a.shape} and {b.shape} do not fit for a solve")
    x = function(_embedded(a), np.concatenate((b.real, b.imag), axis))
    return pair(x[..., :n].copy(), x[..., n:].copy()) if b.ndim == 1 else _from_columns(x, n)


def _from_columns(x: Array, n: int) -> Array:
    return pair(x[..., :n, :].copy(), x[..., n:, :].copy())


@complex_version(np.linalg.inv)
def inv(function: Any, a: Array) -> Array:
    a = np.asarray(a)
    return np.linalg.solve(a, np.eye(_order(a), dtype=a.real.dtype))


def of_embedding(function: Any, a: Array) -> Array:
    """The version of a matrix function that is a power series with real coefficients."""
    a = np.asarray(a)
    return _from_columns(function(_embedded(a))[..., : a.shape[-1]], a.shape[-1])


@complex_version(np.linalg.matrix_power)
def matrix_power(function: Any, a: Array, n: int) -> Array:
    return of_embedding(lambda whole: function(whole, as_index(n)), a)


@complex_version(np.linalg.eigvalsh)
def eigvalsh(function: Any, a: Array, UPLO: str = "L") -> Array:
    """The embedding has each eigenvalue twice. Both count, since where one repeats the pairs come in any order."""
    a = np.asarray(a)
    _order(a)
    half = np.triu(a, 1) if UPLO in ("U", "u") else np.tril(a, -1)
    whole = half + half.mT.conj() + np.tril(np.triu(a.real))
    twice = function(_embedded(whole), UPLO)
    return 0.5 * twice[..., ::2] + 0.5 * twice[..., 1::2]


@complex_version(np.linalg.det)
def det(function: Any, a: Array) -> Array:
    a = np.asarray(a)
    _order(a)
    if a.ndim == 2:
        return a.dtype.type(_determinant(a.astype(complex)))
    result = np.empty(a.shape[:-2], a.dtype)
    for k, item in enumerate(a):
        result[k] = det(function, item)
    return result


def _determinant(a: Array) -> Number:
    """With two derivatives that are right if `a` is singular.

    Complete pivoting leaves zero pivots to the end, and the last two rows need no division.
    """
    n, product = len(a), np.complex128(1)
    if n < 2:
        return a[0, 0] if n else product
    for k in range(n - 2):
        row, column, largest = k, k, 0.0
        for i in range(k, n):
            for j in range(k, n):
                if (size := abs(a[i, j].real) + abs(a[i, j].imag)) > largest:
                    row, column, largest = i, j, size
        for j in range(k, n):
            a[k, j], a[row, j] = a[row, j], a[k, j]
        for i in range(k, n):
            a[i, k], a[i, column] = a[i, column], a[i, k]
        product *= a[k, k] if (row == k) == (column == k) else -a[k, k]
        for i in range(k + 1, n if largest > 0 else 0):
            factor = a[i, k] / a[k, k]
            for j in range(k + 1, n):
                a[i, j] -= factor * a[k, j]
    return product * (a[-2, -2] * a[-1, -1] - a[-2, -1] * a[-1, -2])


@complex_version(np.linalg.multi_dot)
def multi_dot(function: Any, arrays: Any) -> Array:
    return multilinear(lambda *factors: function(list(factors)), *arrays)
