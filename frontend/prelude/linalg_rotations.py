"""Routines that diagonalise by the implicit QR iteration, rotating the rows of the bases along the way.

The signs of the vectors depend on each shift, direction and test of convergence, so these are chosen as in LAPACK.
A matrix is a diagonal `d` and the elements `e` beside it. A sweep upwards is a sweep downwards on reversed views.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from adcc.frontend.prelude.common import Array, Number
from adcc.frontend.prelude.linalg_blocks import EPSILON, mix, negate, swap
from adcc.frontend.primitives import strides, view
from adcc.frontend.routines import routine

_ROUNDING, _TINY = EPSILON / 2, 2.0**-1022
_TOLERANCE = _ROUNDING**0.875


def _sign(x: Number) -> Number:
    return np.copysign(1.0, x)


def _rotation(f: Number, g: Number) -> tuple[Number, Number, Number]:
    """The cosine and the sine that turn `(f, g)` into `(r, 0)`, and `r`."""
    if g == 0:
        return np.float64(1), np.float64(0), f
    length = np.sqrt(f * f + g * g)
    length = length if 1e-140 < length < 1e140 else np.hypot(f, g)
    r = -length if f < 0 else length
    return abs(f) / length, g / r, r


@routine
def _rotate(rows: Array, i: int, j: int, c: Number, s: Number) -> None:
    mix(rows[i], rows[j], lambda x, y: (c * x + s * y, c * y - s * x))


def _oriented(d: Array, e: Array, rows: Any, first: int, last: int, downwards: bool) -> Any:
    """The part of the matrix and of each basis from `first` to `last`, or the reverse."""
    step, start, count = 1 if downwards else -1, first if downwards else last, last - first
    bases = (view(z, (count + 1, z.shape[1]), (step * strides(z)[0], 1), start * strides(z)[0]) for z in rows)
    return view(d, (count + 1,), (step,), start), view(e, (count,), (step,), start - (not downwards)), *bases


def _sort(d: Array, rows: Any) -> None:
    for i in range(len(d) - 1):
        least = i
        for j in range(i + 1, len(d)):
            least = j if d[j] < d[least] else least
        if least != i:
            d[i], d[least] = d[least], d[i]
            for z in rows:
                swap(z[i], z[least])


# Symmetric tridiagonal matrices


@routine
def diagonalise_tridiagonal(d: Array, e: Array, z: Array) -> bool:
    """As `steqr`. Says whether it has converged."""
    n, first, budget = len(d), 0, 30 * len(d)
    while first < n:
        last = first
        while last < n - 1 and not _splits(d[last], e[last], d[last + 1]):
            last += 1
        downwards = not abs(d[last]) < abs(d[first])
        budget = _deflate(downwards, budget, *_oriented(d, e, (z,), first, last, downwards))
        first = last + 1
    _sort(d, (z,))
    return budget >= 0


def _splits(above: Number, beside: Number, below: Number) -> Any:
    return beside == 0 or abs(beside) <= np.sqrt(abs(above)) * np.sqrt(abs(below)) * _ROUNDING


def _deflate(downwards: bool, budget: int, d: Array, e: Array, z: Array) -> int:
    """Takes eigenvalues off the top, and gives what is left of the budget of sweeps."""
    top = 0
    while top < len(e) and budget >= 0:
        end = top
        while end < len(e) and not e[end] ** 2 <= _ROUNDING**2 * abs(d[end]) * abs(d[end + 1]) + _TINY:
            end += 1
        if end < len(e):
            e[end] = 0.0
        if end > top + 1:
            _sweep_tridiagonal(d, e, z, top, end)
            budget -= 1
            continue
        if end > top:
            i, j = (top, end) if downwards else (end, top)
            d[i], d[j], c, s = _eigenpairs(d[i], e[top], d[j])
            _rotate(z, i, j, c, s)
        top = end + 1
    return budget


def _sweep_tridiagonal(d: Array, e: Array, z: Array, top: int, end: int) -> None:
    g = (d[top + 1] - d[top]) / (2 * e[top])
    g = d[end] - d[top] + e[top] / (g + np.copysign(np.hypot(g, 1.0), g))
    c, s, moved = np.float64(1), np.float64(1), np.float64(0)
    for i in range(end - 1, top - 1, -1):
        beside = c * e[i]
        c, s, r = _rotation(g, s * e[i])
        if i < end - 1:
            e[i + 1] = r
        g = d[i + 1] - moved
        r = (d[i] - g) * s + 2 * c * beside
        moved = s * r
        d[i + 1], g = g + moved, c * r - beside
        _rotate(z, i + 1, i, c, s)
    d[top] -= moved
    e[top] = g


def _eigenpairs(a: Number, b: Number, c: Number) -> Any:
    """Of `[[a, b], [b, c]]`: the eigenvalue of larger size, the other, and the eigenvector of the first."""
    total, gap, root = a + c, a - c, np.hypot(a - c, 2 * b)
    large = 0.5 * (total - root if total < 0 else total + root)
    outer, inner = (a, c) if abs(a) > abs(c) else (c, a)
    other = -large if total == 0 else (outer / large) * inner - (b / large) * b
    side = gap + root if gap >= 0 else gap - root
    ratio = -2 * b / side if abs(side) > abs(2 * b) else -side / (2 * b)
    scale = 1 / np.sqrt(1 + ratio * ratio)
    x, y = (ratio * scale, scale) if abs(side) > abs(2 * b) else (scale, ratio * scale)
    return (large, other, -y, x) if (total < 0) == (gap < 0) else (large, other, x, y)


# Bidiagonal matrices


@routine
def diagonalise_bidiagonal(d: Array, e: Array, u: Array, v: Array, lower: bool) -> bool:
    """As `bdsqr`. Says whether it has converged."""
    n = len(d)
    for i in range(n - 1 if lower else 0):
        c, s, d[i] = _rotation(d[i], e[i])
        e[i], d[i + 1] = s * d[i + 1], c * d[i + 1]
        _rotate(u, i, i + 1, c, s)
    negligible = np.fmax(_TOLERANCE * _least_singular(d, e, 0.0) / np.sqrt(n), 6 * n * n * _TINY)
    last, budget, swept, downwards = n - 1, 6 * n * n, (-1, -1), True
    while last > 0 and budget >= 0:
        first, largest = last, abs(d[last])
        while first > 0 and not abs(e[first - 1]) <= negligible:
            first -= 1
            largest = max(largest, abs(d[first]), abs(e[first]))
        if first > 0:
            e[first - 1] = 0.0
        if first >= last - 1:
            if first < last:
                d[first], d[last], left, right = _singular_pairs(d[first], e[first], d[last])
                _rotate(u, first, last, *left)
                _rotate(v, first, last, *right)
            last = first - 1
            continue
        if first > swept[1] or last < swept[0]:
            downwards = abs(d[first]) >= abs(d[last])
        part = _oriented(d, e, (u, v) if downwards else (v, u), first, last, downwards)
        if _sweep_bidiagonal(largest, n, *part):
            swept, budget = (first, last), budget - (last - first)
    for i in range(n):
        if d[i] < 0:
            negate((u if n == 1 else v)[i])
        d[i] = abs(d[i])
    _sort(d[::-1], (u[::-1], v[::-1]))
    return budget >= 0


def _least_singular(d: Array, e: Array, tolerance: float) -> Number:
    """An estimate. If an element of `e` is negligible by the tolerance, it is cleared instead, and -1 is given."""
    bound = least = abs(d[0])
    for i in range(len(e)):
        if 0 < abs(e[i]) <= tolerance * bound:
            e[i] = 0.0
            return np.float64(-1)
        bound = abs(d[i + 1]) * (bound / (bound + abs(e[i]))) if bound else bound
        least = min(least, bound)
    return least


def _sweep_bidiagonal(largest: Number, n: int, d: Array, e: Array, u: Array, v: Array) -> bool:
    """Says whether it has swept, rather than split the matrix."""
    last = len(e)
    if abs(e[last - 1]) <= _TOLERANCE * abs(d[last]):
        e[last - 1] = 0.0
        return False
    if (least := _least_singular(d, e, _TOLERANCE)) < 0:
        return False
    shift = abs(_singular_pairs(d[last - 1], e[last - 1], d[last])[1])
    if n * _TOLERANCE * (least / largest) <= _ROUNDING or (shift / d[0]) ** 2 < _ROUNDING:
        _sweep_without_shift(d, e, u, v)
        return True
    f, g = (abs(d[0]) - shift) * (_sign(d[0]) + shift / d[0]), e[0]
    for i in range(last):
        c, s, r = _rotation(f, g)
        if i > 0:
            e[i - 1] = r
        f, g, e[i], d[i + 1] = c * d[i] + s * e[i], s * d[i + 1], c * e[i] - s * d[i], c * d[i + 1]
        _rotate(v, i, i + 1, c, s)
        c, s, d[i] = _rotation(f, g)
        f, d[i + 1] = c * e[i] + s * d[i + 1], c * d[i + 1] - s * e[i]
        if i < last - 1:
            g, e[i + 1] = s * e[i + 1], c * e[i + 1]
        _rotate(u, i, i + 1, c, s)
    e[last - 1] = f
    return True


def _sweep_without_shift(d: Array, e: Array, u: Array, v: Array) -> None:
    """It subtracts nothing, so tiny singular values keep their relative accuracy."""
    last, c, left_c, left_s = len(e), np.float64(1), np.float64(1), np.float64(0)
    for i in range(last):
        c, s, r = _rotation(d[i] * c, e[i])
        if i > 0:
            e[i - 1] = left_s * r
        left_c, left_s, d[i] = _rotation(left_c * r, d[i + 1] * s)
        _rotate(v, i, i + 1, c, s)
        _rotate(u, i, i + 1, left_c, left_s)
    d[last], e[last - 1] = d[last] * c * left_c, d[last] * c * left_s


def _singular_pairs(f: Number, g: Number, h: Number) -> Any:
    """Of `[[f, g], [0, h]]` for a `g` other than 0: the signed singular values, and the left and right rotations."""
    flipped = abs(h) > abs(f)
    big, little = (h, f) if flipped else (f, h)
    if abs(big / g) < _ROUNDING:
        large, other = abs(g), abs(big / g * little)
        left, right = (np.float64(1), little / g), (big / g, np.float64(1))
    else:
        gap, slope = (abs(big) - abs(little)) / abs(big), g / big
        wide, narrow = np.hypot(2 - gap, slope), np.hypot(gap, slope)
        mean = 0.5 * (wide + narrow)
        large, other = abs(big) * mean, abs(little) / mean
        t = (slope / (wide + 2 - gap) + slope / (narrow + gap)) * (1 + mean)
        c, s = 2 / np.sqrt(t * t + 4), t / np.sqrt(t * t + 4)
        left, right = ((c + s * slope) / mean, little / big * s / mean), (c, s)
    if flipped:
        left, right = right[::-1], left[::-1]
    if abs(g) > abs(big):
        sign = _sign(right[1]) * _sign(left[0]) * _sign(g)
    else:
        sign = _sign(big) * (_sign(right[1]) * _sign(left[1]) if flipped else _sign(right[0]) * _sign(left[0]))
    return sign * large, sign * _sign(f) * _sign(h) * other, left, right
