"""Solves, determinants and LU, Cholesky and QR factors of single matrices, with their derivatives.

The rules are made of the same functions, so they can be differentiated again. Nothing here can fail: a status is
returned instead. A right side is a vector or a matrix. Rules solve with `strong`, so that a zero seed gives a zero
gradient even where the factors are not finite, as after an error that was caught.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from adcc.frontend.prelude import linalg_elimination as routines
from adcc.frontend.prelude import linalg_small as small
from adcc.frontend.prelude.common import Array, Number
from adcc.frontend.prelude.linalg_blocks import (
    columns,
    copy_of,
    diagonal_of,
    identity,
    inactive,
    is_small,
    keeps_result,
    matrix,
    order_of,
    outer,
    product,
    symmetric,
    times,
    triangle,
)
from adcc.frontend.prelude.linalg_reflections import reflect_back, triangularise
from adcc.frontend.prelude.linalg_spectra import completed, singular_triplets
from adcc.frontend.primitives import allocate, is_static, matmul_into, select, strides, view
from adcc.rules import custom


def _rows(b: Array) -> Array:
    """A dense array as the matrix that routines take."""
    return b if b.ndim == 2 else view(b, (len(b), 1))


def _has_rows(a: Array) -> Any:
    """Whether the elements of a row are known to be adjacent."""
    return is_static(strides(a)[1]) and strides(a)[1] == 1


# Triangles


def solve_triangle(t: Array, b: Array, lower: bool, transposed: bool = False, unit: bool = False) -> Array:
    if is_small(n := order_of(t)):
        return small.by_columns(lambda x: small.substitute(t, x, lower, transposed, unit), b, n)
    return _substituted(t, b, lower, transposed, unit, False)


@keeps_result
@custom
def _substituted(t: Array, b: Array, lower: bool, transposed: bool, unit: bool = False, strong: bool = True) -> Array:
    if not _has_rows(t):
        t, lower, transposed = t.T if _has_rows(t.T) else copy_of(t.T), not lower, not transposed
    x = copy_of(b)
    routines.substitute(t, _rows(x), lower, transposed, unit, strong)
    return x


@_substituted.reverse
def _(
    config: Any, x: Array, seed: Array, t: Array, b: Array, lower: bool, transposed: bool, unit: bool, _: bool
) -> Any:
    y = _substituted(t, seed, lower, not transposed, unit)
    return -triangle(outer(x, y) if transposed else outer(y, x), lower, not unit), y, None, None, None, None


@_substituted.jvp
def _(config: Any, args: Any, tangents: Any) -> Any:
    (t, _, lower, transposed, unit, _), (dt, db), x = args, tangents[:2], _substituted(*args)
    if config.active("t"):
        dt = triangle(dt, lower, not unit)
        db = db - product(dt.T if transposed else dt, x)
    return x, _substituted(t, db, lower, transposed, unit)


# LU


def factors_of(a: Array) -> tuple[Array, Array, Any]:
    """The factors, the pivots and whether `a` is regular, for the functions below that take these along with `a`."""
    if is_small(n := order_of(a)):
        return small.factor_lu(a, n)
    lu, pivots = inactive(a), allocate((n,), np.int32)
    return lu, pivots, routines.factor_lu(lu, pivots)


def solve_factored(a: Array, lu: Array, pivots: Array, b: Array, transposed: bool = False) -> Array:
    if is_small(order_of(a)):
        return solve_lu(lu, pivots, b, transposed)
    return _solved(a, lu, pivots, b, transposed, False)


@keeps_result
@custom
def _solved(a: Array, lu: Array, pivots: Array, b: Array, transposed: bool, strong: bool = True) -> Array:
    x = copy_of(b)
    if not transposed:
        routines.exchange_rows(_rows(x), pivots, False)
    routines.substitute(lu, _rows(x), not transposed, transposed, not transposed, strong)
    routines.substitute(lu, _rows(x), transposed, transposed, transposed, strong)
    if transposed:
        routines.exchange_rows(_rows(x), pivots, True)
    return x


@_solved.reverse
def _(
    config: Any, x: Array, seed: Array, a: Array, lu: Array, pivots: Array, b: Array, transposed: bool, _: bool
) -> Any:
    y = _solved(a, lu, pivots, seed, not transposed)
    return -(outer(x, y) if transposed else outer(y, x)), None, None, y, None, None


@_solved.jvp
def _(config: Any, args: Any, tangents: Any) -> Any:
    (a, lu, pivots, _, transposed, _), da, db, x = args, tangents[0], tangents[3], _solved(*args)
    if config.active("a"):
        db = db - product(da.T if transposed else da, x)
    return x, _solved(a, lu, pivots, db, transposed)


def factor_lu(a: Array) -> tuple[Array, Array]:
    """Factors that have derivatives of their own."""
    return factors_of(a)[:2] if is_small(order_of(a)) else _lu(a)


@keeps_result
@custom
def _lu(a: Array) -> tuple[Array, Array]:
    return factors_of(a)[:2]


def _unpacked(lu: Array) -> tuple[Array, Array]:
    return triangle(lu, True, 0.0) + identity(*lu.shape), triangle(lu, False)


@_lu.reverse
def _(config: Any, kept: Any, seed: Any, a: Array) -> Any:
    (lu, pivots), (low, up) = kept, _unpacked(kept[0])
    inner = triangle(product(low.T, seed[0]), True, 0.0) + triangle(product(seed[0], up.T), False)
    return (exchanged(_substituted(lu, _substituted(lu, inner.T, False, False).T, True, True, True), pivots, True),)


@_lu.jvp
def _(config: Any, args: Any, tangents: Any) -> Any:
    lu, pivots = _lu(*args)
    low, up = _unpacked(lu)
    inner = _substituted(lu, _substituted(lu, exchanged(tangents[0], pivots), True, False, True).T, False, True).T
    return (lu, pivots), (product(low, triangle(inner, True, 0.0)) + product(triangle(inner, False), up), None)


def solve_lu(lu: Array, pivots: Array, b: Array, transposed: bool) -> Array:
    """With derivatives for the factors."""
    if is_small(n := order_of(lu)):
        return small.by_columns(lambda x: _solve_small(lu, pivots, x, transposed), b, n)
    if transposed:
        return exchanged(solve_triangle(lu, solve_triangle(lu, b, False, True), True, True, True), pivots, True)
    return solve_triangle(lu, solve_triangle(lu, exchanged(b, pivots), True, unit=True), False)


def _solve_small(lu: Array, pivots: Array, x: Array, transposed: bool) -> None:
    if not transposed:
        small.exchange_rows(x, pivots, False)
    small.substitute(lu, x, not transposed, transposed, not transposed)
    small.substitute(lu, x, transposed, transposed, transposed)
    if transposed:
        small.exchange_rows(x, pivots, True)


@custom
def exchanged(b: Array, pivots: Array, backwards: bool = False) -> Array:
    x = copy_of(b)
    routines.exchange_rows(_rows(x), pivots, backwards)
    return x


@exchanged.reverse
def _(config: Any, kept: None, seed: Array, b: Array, pivots: Array, backwards: bool) -> Any:
    return exchanged(seed, pivots, not backwards), None, None


@exchanged.jvp
def _(config: Any, args: Any, tangents: Any) -> Any:
    return exchanged(*args), exchanged(tangents[0], *args[1:])


# Determinants


def parity(pivots: Array) -> Number:
    sign = np.float64(1)
    for k in range(len(pivots)):
        sign = select(pivots[k] == k, sign, -sign)
    return sign


def log_determinant(a: Array, lu: Array, pivots: Array) -> Number:
    """Of its absolute value."""
    return np.sum(np.log(abs(diagonal_of(lu)))) if is_small(order_of(a)) else _log_determinant(a, lu, pivots)


@custom
def _log_determinant(a: Array, lu: Array, pivots: Array) -> Number:
    return np.sum(np.log(abs(diagonal_of(lu))))


@_log_determinant.reverse
def _(config: Any, kept: None, seed: Number, a: Array, lu: Array, pivots: Array) -> Any:
    return _solved(a, lu, pivots, times(seed, identity(*a.shape)), True), None, None


@_log_determinant.jvp
def _(config: Any, args: Any, tangents: Any) -> Any:
    return _log_determinant(*args), np.sum(diagonal_of(_solved(*args, tangents[0], False)))


def determinant(a: Array) -> Number:
    if is_static(n := order_of(a)) and n in (2, 3):
        return small.determinant(a, n)
    lu, pivots = inactive(a), allocate((n,), np.int32)
    routines.factor_lu(lu, pivots)
    return _determinant(a, lu, pivots)


@custom
def _determinant(a: Array, lu: Array, pivots: Array) -> Number:
    return parity(pivots) * np.prod(diagonal_of(lu)) + 0.0  # never -0.0


@_determinant.reverse
def _(config: Any, kept: None, seed: Number, a: Array, lu: Array, pivots: Array) -> Any:
    return times(seed, _cofactors(a, lu, pivots)), None, None


@_determinant.jvp
def _(config: Any, args: Any, tangents: Any) -> Any:
    return _determinant(*args), np.sum(times(tangents[0], _cofactors(*args)))


@custom
def _cofactors(a: Array, lu: Array, pivots: Array) -> Array:
    x = allocate(a.shape, float)
    routines.adjugate_of_triangle(lu, x)
    routines.substitute(lu, x, True, True, True, False)
    routines.exchange_rows(x, pivots, True)
    return parity(pivots) * x


def _curvature(a: Array, direction: Array) -> Array:
    """The Hessian of the determinant times `direction`. In the singular bases it needs no inverse."""
    u, s, vt, *_ = singular_triplets(a)
    f, n = product(u.T, direction, vt.T), len(s)

    def without(i: int, j: int) -> Number:
        total = np.float64(i != j)
        for k in range(n):
            total *= select((k == i) | (k == j), 1.0, s[k])
        return total

    minors = matrix((n, n), without)
    sums, crossed = product(minors, diagonal_of(f)), times(minors, f.T)
    sign = np.sign(determinant(product(u, vt)))
    return product(u, matrix((n, n), lambda i, j: times(sign, select(i == j, sums[i], -crossed[i, j]))), vt)


@_cofactors.reverse
def _(config: Any, kept: None, seed: Array, a: Array, lu: Array, pivots: Array) -> Any:
    return _curvature(a, seed), None, None


@_cofactors.jvp
def _(config: Any, args: Any, tangents: Any) -> Any:
    return _cofactors(*args), _curvature(args[0], tangents[0])


# Cholesky


def factor_cholesky(a: Array) -> tuple[Array, Any]:
    """The upper factor from the upper triangle, and whether that is positive definite."""
    return small.factor_cholesky(a, n) if is_small(n := order_of(a)) else _cholesky(a)


@keeps_result
@custom
def _cholesky(a: Array) -> tuple[Array, Any]:
    u = allocate(a.shape, float)
    return u, routines.factor_cholesky(a, u)


def _between_inverses(u: Array, s: Array, transposed: bool) -> Array:
    """The upper half of `inv(u) @ s @ inv(u).T` for a symmetric `s`."""
    return triangle(_substituted(u, _substituted(u, s, False, transposed).T, False, transposed), False, 0.5)


@_cholesky.reverse
def _(config: Any, kept: Any, seed: Any, a: Array) -> Any:
    return (_between_inverses(kept[0], symmetric(product(seed[0], kept[0].T), False), False),)


@_cholesky.jvp
def _(config: Any, args: Any, tangents: Any) -> Any:
    u, definite = _cholesky(*args)
    return (u, definite), (product(_between_inverses(u, symmetric(tangents[0], False), True), u), None)


# Bands


def solve_band(band: Array, b: Array, below: int, above: int) -> tuple[Array, Any]:
    """Also says whether the matrix is regular."""
    lu, pivots = allocate((len(b) + below, 2 * below + above + 1), float), allocate((len(b),), int)
    regular = routines.factor_band(inactive(band), lu, pivots, below=below, above=above)
    return _band_solved(band, lu, pivots, b, below, above, False, False), regular


@keeps_result
@custom
def _band_solved(
    band: Array, lu: Array, pivots: Array, b: Array, below: int, above: int, transposed: bool, strong: bool = True
) -> Array:
    x = copy_of(b)
    routines.substitute_band(lu, pivots, _rows(x), transposed, strong, below=below, above=above)
    return x


@_band_solved.reverse
def _(config: Any, x: Array, seed: Array, band: Array, lu: Array, pivots: Array, b: Array, *rest: Any) -> Any:
    below, above, transposed, _ = rest
    y = _band_solved(band, lu, pivots, seed, below, above, not transposed)
    left, right = (columns(x), columns(y)) if transposed else (columns(y), columns(x))

    def entry(diagonal: int, j: int) -> Number:
        i = j + diagonal - above
        return -np.sum(times(left[i], right[j])) if 0 <= i < len(x) else np.float64(0)

    return matrix(band.shape, entry), None, None, y, None, None, None, None


@_band_solved.jvp
def _(config: Any, args: Any, tangents: Any) -> Any:
    (band, lu, pivots, _, below, above, transposed, _), x = args, _band_solved(*args)
    db = tangents[3].copy()
    for diagonal in range(len(band) if config.active("band") else 0):
        for j in range(max(above - diagonal, 0), min(len(x) + above - diagonal, len(x))):
            target, source = (j, j + diagonal - above) if transposed else (j + diagonal - above, j)
            db[target] -= times(tangents[0][diagonal, j], x[source])
    return x, _band_solved(band, lu, pivots, db, below, above, transposed)


# QR


def factor_qr(a: Array, complete: bool) -> tuple[Array, Array]:
    (m, n), k = a.shape, min(a.shape)
    q, square, rest, reflected = _qr(a[:, :k], complete)
    r = np.zeros((m if complete else k, n))
    r[:k, :k] = square
    matmul_into(q.T, a[:, k:], r[:k, k:])
    if not complete:
        return q, r
    whole = allocate((m, m), float)
    whole[:, :k], whole[:, k:] = q, _further_columns(q) if reflected else completed(q.T, inactive(rest)).T
    return whole, r


def _further_columns(q: Array) -> Array:
    """If no reflection was left out, the first columns settle them all, and so the other columns."""
    (m, k), moved = q.shape, identity(*q.shape) - q
    lu, pivots, _ = factors_of(moved[:k])
    further = product(moved, solve_factored(moved[:k], lu, pivots, q[k:].T, True))
    further[k:] += identity(m - k, m - k)
    return further


@keeps_result
@custom
def _qr(a: Array, complete: bool) -> tuple[Array, Array, Array, Any]:
    """Of a matrix that is not wide.

    Q and R, the further columns of Q as constant rows if `complete`, and whether every column took a reflection.
    """
    (m, n), w = a.shape, copy_of(a.T)
    taus, qt = allocate((n,), float), identity(m if complete else n, m)
    triangularise(w, taus)
    reflect_back(qt, w, taus)
    return copy_of(qt[:n].T), triangle(w[:, :n].T, False), qt[n:], (taus != 0).all()


@_qr.reverse
def _(config: Any, kept: Any, seed: Any, a: Array, complete: bool) -> Any:
    q, r = kept[:2]
    inner = symmetric(product(r, seed[1].T) - product(seed[0].T, q))
    return _substituted(r, (seed[0] + product(q, inner)).T, False, False).T, None


@_qr.jvp
def _(config: Any, args: Any, tangents: Any) -> Any:
    q, r, rest, reflected = _qr(*args)
    scaled = _substituted(r, tangents[0].T, False, True).T
    inner = product(q.T, scaled)
    stretch = triangle(inner + inner.T, False, 0.5)
    return (q, r, rest, reflected), (scaled - product(q, stretch), product(stretch, r), None, None)
