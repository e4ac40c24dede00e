"""Eigenvalues, singular values and the pseudo-inverse of single matrices, with their derivatives.

Only a rule can fail here. Where values are repeated but for rounding, their vectors are taken not to turn within the
space that they span. That is right for all that depends only on this space.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from adcc.frontend.prelude.common import Array, Number
from adcc.frontend.prelude.linalg_blocks import (
    EPSILON,
    copy_matrix,
    copy_of,
    diagonal_of,
    keeps_result,
    matrix,
    product,
    times,
    update,
)
from adcc.frontend.prelude.linalg_reflections import bidiagonalise, reflect_back, triangularise, tridiagonalise
from adcc.frontend.prelude.linalg_rotations import diagonalise_bidiagonal, diagonalise_tridiagonal
from adcc.frontend.primitives import allocate, matmul_into, require, select
from adcc.frontend.routines import routine
from adcc.rules import custom

_TILT = 2.0**-600  # an angle that changes only zeros, and whose square is 0


@routine
def _normalise(a: Array) -> Number:
    """Scales a matrix whose squares might leave the range of floats, and gives the factor that undoes that."""
    largest = np.max(abs(a), initial=0.0)
    scale = largest if 0 < largest < 1e-100 or 1e100 < largest < np.inf else 1.0
    update(a, lambda i, j: a[i, j] / scale)
    return np.float64(scale)


def _noise(values: Array) -> Number:
    return (8 + len(values)) * EPSILON * np.max(abs(values), initial=0.0)


def _unequal(seeds: Array) -> Number:
    """The least difference between seeds that is not put down to rounding."""
    return EPSILON**0.5 * np.max(abs(seeds), initial=0.0)


def _inverse(x: Number, noise: Number) -> Number:
    return select(abs(x) > noise, 1 / x, 0.0)


def _with_diagonal(a: Array, diagonal: Array) -> Array:
    return matrix(a.shape, lambda i, j: select(i == j, diagonal[i], a[i, j]))


def _over_gaps(a: Array, values: Array, sign: float = -1.0) -> Array:
    """Each element over the difference, or the sum, of the values of its column and its row."""
    noise = _noise(values)
    return matrix(a.shape, lambda i, j: times(a[i, j], _inverse(values[j] + sign * values[i], noise)))


def _uses_both(config: Any, values: int) -> bool:
    """Whether a derivative passes through the values, which are that one of the results, and through vectors too."""
    return bool(config.active_results[values]) and sum(config.active_results) > 1


def _tilted(rows: Array, values: Array) -> Array:
    """The vectors of repeated values, turned a little within their space.

    Their zeros, as at the identity, would hide from the two functions below that `(v * f(w) @ v.T)[0, 1]` uses `w`.
    """
    noise, n = _noise(values), len(values)
    if not (abs(values[1:] - values[:-1]) <= noise).any():
        return rows
    angles = matrix((n, n), lambda i, j: select(abs(values[i] - values[j]) <= noise, _TILT * np.sign(j - i), 0.0))
    return rows + product(angles, rows)


def _require_uncoupled(values: Array, seeds: Array, turns: Array) -> None:
    """The derivative of `v * f(w) @ v.T` needs the slope of `f` at repeated values, which no seed gives.

    Where `f` is 0 the vectors do not turn, but the seeds tell the repeated values apart.
    """
    noise, unequal, coupled = _noise(values), _unequal(seeds), False
    for i in range(len(values)):
        for j in range(i):
            repeated = abs(values[i] - values[j]) <= noise
            turned = (turns[i, j] != 0) | (turns[j, i] != 0) | (turns[i, i] != 0) | (turns[j, j] != 0)
            size = abs(seeds[i]) + abs(seeds[j])
            least = select(size < _TILT**0.5, EPSILON**0.5 * size, unequal)  # seeds that the tilt alone makes are tiny
            coupled |= repeated & (turned & (size != 0) | (abs(seeds[i] - seeds[j]) > least))
    require(not coupled, ArithmeticError, "no derivative: both the values and the vectors are used where values repeat")


def _spoil_coupled(values: Array, inner: Array, tangents: Array, turns: Array) -> None:
    """Gives NaN tangents and turns to repeated values that the change splits along other vectors than ours.

    A rule cannot see which elements are used later. NaN reaches only the results that depend on these.
    """
    noise, rounding = _noise(values), len(values) * _noise(inner)
    for i in range(len(values)):
        for j in range(len(values)):
            if i != j and abs(values[i] - values[j]) <= noise and abs(inner[i, j] + inner[j, i]) > rounding:
                tangents[i] = turns[i, j] = np.nan


# Symmetric matrices. Their eigenvectors are rows, and a gradient counts only by its symmetric part.


@routine
def _find_eigenpairs(a: Array, w: Array, vt: Array, upper: bool) -> bool:
    """As `syev`, which works from the last row for the upper triangle. `a` is spoilt, and `vt` may have no columns."""
    n, scale = len(a), _normalise(a)
    if n == 0:
        return True
    d, e, taus = allocate((n,), float), allocate((n - 1,), float), allocate((n - 1,), float)
    tridiagonalise(a, d, e, taus)
    update(w, lambda i: d[n - 1 - i if upper else i])
    e = np.array(e[::-1]) if upper else e
    update(vt, lambda i, j: np.float64(j == (n - 1 - i if upper else i)))
    converged = diagonalise_tridiagonal(w, e, vt)
    update(w, lambda i: w[i] * scale)
    if vt.shape[1]:
        reflect_back(vt[:, 1:], a[:, 1:], taus)
    return bool(converged)


@custom
def eigenpairs(a: Array, upper: bool) -> tuple[Array, Array, Any]:
    w, vt = allocate((len(a),), float), allocate(a.shape, float)
    converged = _find_eigenpairs(copy_of(a[::-1, ::-1] if upper else a), w, vt, upper)
    return w, vt[:, ::-1] if upper else vt, converged


def _eigenpairs_for_rules(config: Any, a: Array, upper: bool) -> tuple[Array, Array, Any]:
    w, vt, converged = eigenpairs(a, upper)
    return w, _tilted(vt, w) if _uses_both(config, 0) else vt, converged


eigenpairs.augmented(lambda config, *args: (_eigenpairs_for_rules(config, *args),) * 2)


@eigenpairs.reverse
def _(config: Any, kept: Any, seed: Any, a: Array, upper: bool) -> Any:
    w, vt, _ = kept
    turns = product(vt, seed[1].T)
    if _uses_both(config, 0):
        _require_uncoupled(w, seed[0], turns)
    return product(vt.T, _with_diagonal(_over_gaps(0.5 * (turns - turns.T), w), seed[0]), vt), None


@eigenpairs.jvp
def _(config: Any, args: Any, tangents: Any) -> Any:
    w, vt, converged = _eigenpairs_for_rules(config, *args)
    inner = product(vt, tangents[0], vt.T)
    dw, turns = diagonal_of(inner), _over_gaps(inner, w)
    if _uses_both(config, 0):
        _spoil_coupled(w, inner, dw, turns)
    return (w, vt, converged), (dw, product(turns.T, vt), None)


@custom
def eigenvalues(a: Array) -> tuple[Array, Any]:
    w = allocate((len(a),), float)
    return w, _find_eigenpairs(copy_of(a), w, allocate((len(a), 0), float), False)


@eigenvalues.augmented
def _(config: Any, a: Array) -> Any:
    w, vt, converged = eigenpairs(a, False)
    return (w, converged), vt


@eigenvalues.reverse
def _(config: Any, vt: Array, seed: Any, a: Array) -> Any:
    return (product(vt.T, times(seed[0][:, None], vt)),)


@eigenvalues.jvp
def _(config: Any, args: Any, tangents: Any) -> Any:
    w, vt, converged = eigenpairs(args[0], False)
    return (w, converged), (np.sum(times(product(vt, tangents[0]), vt), 1), None)


# Singular values


@routine
def _find_singular(w: Array, wide: bool, s: Array, ut: Array, vt: Array) -> bool:
    """As `gesdd` for small matrices. `w` is the matrix if `wide`, or else its transpose, and is spoilt.

    `ut` and `vt` get as many vectors as they have rows, and may have no columns.
    """
    (k, length), scale = w.shape, _normalise(w)
    update(ut, lambda i, j: np.float64(i == j))
    update(vt, lambda i, j: np.float64(i == j))
    if k == 0:
        return True
    core, long_taus, is_long = w, allocate((k,), float), length >= 11 * k // 6
    if is_long:
        triangularise(w, long_taus)
        core = matrix((k, k), lambda i, j: select(j >= i if wide else j <= i, w[max(i, j), min(i, j)], 0.0))
    taus, across, lower = allocate((k,), float), allocate((k - 1, k - 1), float), wide and not is_long
    e, across_taus = allocate((k - 1,), float), allocate((k - 1,), float)
    bidiagonalise(core, taus, across, across_taus, s, e)
    converged = diagonalise_bidiagonal(s, e, ut[:k, :k], vt[:k, :k], lower)
    update(s, lambda i: s[i] * scale)
    if ut.shape[1]:
        reflect_back((vt if lower else ut)[:, : core.shape[1]], core, taus)
        reflect_back((ut if lower else vt)[:, 1:k], across, across_taus)
        if is_long:
            reflect_back(vt if wide else ut, w, long_taus)
    return bool(converged)


def _singular(a: Array, ut: Array, vt: Array) -> tuple[Array, Any]:
    wide, k = a.shape[0] < a.shape[1], min(a.shape)
    w, s = allocate((k, max(a.shape)), float), allocate((k,), float)
    copy_matrix(w, a if wide else a.T)
    return s, _find_singular(w, wide, s, ut, vt)


@custom
def singular_triplets(a: Array, full: bool = False) -> Any:
    """The thin factors, whether they have converged, and if `full` the further rows of `u.T` and `vt` as constants."""
    (m, n), k = a.shape, min(a.shape)
    ut, vt = allocate((m if full else k, m), float), allocate((n if full else k, n), float)
    s, converged = _singular(a, ut, vt)
    return copy_of(ut[:k].T), s, vt[:k] if full else vt, converged, (ut[k:], vt[k:]) if full else None


def _triplets_for_rules(config: Any, a: Array, full: bool) -> Any:
    u, s, vt, converged, further = singular_triplets(a, full)
    if _uses_both(config, 1):
        u, vt = _tilted(u.T, s).T, _tilted(vt, s)
    return u, s, vt, converged, further


singular_triplets.augmented(lambda config, *args: (_triplets_for_rules(config, *args),) * 2)


def _outside(rows: Array, inside: Array, basis: Array, s: Array) -> Array:
    """The part of each row that lies outside the span of a basis, over its singular value."""
    noise, rest = _noise(s), rows - product(inside, basis)
    spans_all = basis.shape[0] == basis.shape[1]
    return matrix(rows.shape, lambda i, j: times(rest[i, j], select(spans_all, 0.0, _inverse(s[i], noise))))


def _shared_zeros(a: Array, s: Array) -> Array:
    """Which singular values are repeated zeros. The further vectors of a matrix that is not square belong to 0 too."""
    zero = s <= _noise(s)
    return zero & (np.sum(zero) + abs(a.shape[0] - a.shape[1]) > 1)


def _require_flat_at_zero(a: Array, s: Array, seeds: Array) -> None:
    """The slope of `f` at 0 acts on all that `u * f(s) @ vt` maps to 0, and not only on the vectors that we chose."""
    sloped = _shared_zeros(a, s) & (abs(seeds) > _unequal(seeds))
    require(not sloped.any(), ArithmeticError, "no derivative: a singular value of 0 is used with its vectors")


def _spoil_rising(a: Array, da: Array, u: Array, s: Array, vt: Array, tangents: Array) -> None:
    """Gives NaN tangents to repeated zeros if the change raises the rank."""
    zeros = _shared_zeros(a, s)
    if zeros.any():
        left, right = np.where(zeros, 0.0, u), np.where(zeros[:, None], 0.0, vt)
        beyond = da - product(left, product(left.T, da))
        if np.max(abs(beyond - product(beyond, right.T, right))) > max(a.shape) * _noise(da):
            tangents[:] = np.where(zeros, np.nan, tangents)


@singular_triplets.reverse
def _(config: Any, kept: Any, seed: Any, a: Array, full: bool) -> Any:
    (u, s, vt), (du, ds, dvt) = kept[:3], seed[:3]
    left, right = product(u.T, du), product(vt, dvt.T)
    if _uses_both(config, 1):
        _require_uncoupled(s, ds, abs(left) + abs(right))
    if all(config.active_results[:3]):
        _require_flat_at_zero(a, s, ds)
    of_u, of_v = 0.5 * (left - left.T), 0.5 * (right - right.T)
    inner = _with_diagonal(_over_gaps(of_u + of_v, s) + _over_gaps(of_u - of_v, s, 1.0), ds)
    through_v = product(product(u, inner) + _outside(du.T, left.T, u.T, s).T, vt)
    return through_v + product(u, _outside(dvt, right.T, vt, s)), None


@singular_triplets.jvp
def _(config: Any, args: Any, tangents: Any) -> Any:
    result = _triplets_for_rules(config, *args)
    (u, s, vt), da = result[:3], tangents[0]
    left, right = product(u.T, da), product(vt, da.T)
    inner = product(left, vt.T)
    together, apart = _over_gaps(0.5 * (inner + inner.T), s), _over_gaps(0.5 * (inner - inner.T), s, 1.0)
    ds = diagonal_of(inner)
    if _uses_both(config, 1):
        _spoil_coupled(s, inner, ds, together)
    if all(config.active_results[:3]):
        _spoil_rising(args[0], da, u, s, vt, ds)
    du = product(u, together + apart) + _outside(right, inner.T, u.T, s).T
    dvt = product((together - apart).T, vt) + _outside(left, inner, vt, s)
    return result, (du, ds, dvt, None, None)


def completed(basis: Array, rest: Array) -> Array:
    """Constant rows that are orthogonal to a basis, with the first two derivatives that keep them so."""
    leaning = product(rest, basis.T)
    upright = rest - product(leaning, basis)
    return upright + 0.5 * product(leaning, product(leaning.T, upright))


@custom
def singular_values(a: Array) -> tuple[Array, Any]:
    return _singular(a, allocate((min(a.shape), 0), float), allocate((min(a.shape), 0), float))


@singular_values.augmented
def _(config: Any, a: Array) -> Any:
    u, s, vt, converged, _ = singular_triplets(a)
    return (s, converged), (u, vt)


@singular_values.reverse
def _(config: Any, kept: Any, seed: Any, a: Array) -> Any:
    return (product(times(kept[0], seed[0]), kept[1]),)


@singular_values.jvp
def _(config: Any, args: Any, tangents: Any) -> Any:
    u, s, vt, converged, _ = singular_triplets(*args)
    return (s, converged), (np.sum(times(product(u.T, tangents[0]), vt), 1), None)


# The pseudo-inverse has rules of its own, since it is smooth where singular values are repeated.


@keeps_result
@custom
def pseudo_inverse(a: Array, relative: Number, absolute: Number) -> tuple[Array, int, Any]:
    """Without the singular values up to a cutoff. Also gives the rank, and whether it has converged."""
    u, s, vt, converged, _ = singular_triplets(a)
    cutoff = absolute + relative * np.max(s, initial=0.0)
    inverse = allocate(a.shape[::-1], float)
    matmul_into(np.where(s > cutoff, 1 / s, 0.0) * vt.T, u.T, inverse)
    return inverse, int(np.sum(s > cutoff)), converged


def _change_of_inverse(a: Array, p: Array, rank: int, da: Array) -> Array:
    """Golub and Pereyra's formula, with the terms for singular values that were cut off but are not 0."""
    change = -product(p, da, p)
    if rank < a.shape[0]:
        left = product(p, p.T, da.T)
        change += left - product(left, a, p)
    if rank < a.shape[1]:
        right = product(da.T, p.T, p)
        change += right - product(p, a, right)
    if rank < min(a.shape):
        u, s, vt, _, _ = singular_triplets(a)
        if s[rank] <= _noise(s):  # and stays so at a constant rank
            return change
        f = product(u.T, da, vt.T)

        def term(i: int, j: int) -> Number:
            kept, cut = s[min(i, j)], s[max(i, j)]
            weight = select((i < rank) == (j < rank), 0.0, cut / kept / ((kept - cut) * (kept + cut)))
            return times(weight, f[i, j] + cut / kept * f[j, i])

        change += product(vt.T, matrix(f.shape, term), u.T)
    return change


@pseudo_inverse.reverse
def _(config: Any, kept: Any, seed: Any, a: Array, relative: Number, absolute: Number) -> Any:
    return _change_of_inverse(a, kept[0], kept[1], seed[0].T).T, None, None


@pseudo_inverse.jvp
def _(config: Any, args: Any, tangents: Any) -> Any:
    result = pseudo_inverse(*args)
    return result, (_change_of_inverse(args[0], result[0], result[1], tangents[0]), None, None)
