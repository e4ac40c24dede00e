"""Routines for triangular, LU and Cholesky factors, in place on row-major matrices.

They are blocked as a recursive halving would be. After `end` rows or columns, the last `end & -end` of them update as
many of the next, by one matrix product. That only adds, so one of its factors is held negated.
"""

from __future__ import annotations

import numpy as np

from adcc.frontend.prelude.common import Array, Number
from adcc.frontend.prelude.linalg_blocks import add_multiple, copy_matrix, divide, dot, negate, swap, update
from adcc.frontend.primitives import allocate, matmul_into, strides, view
from adcc.frontend.routines import routine

_BLOCK = 8


@routine
def _substitute_negated(t: Array, b: Array, unit: bool) -> None:
    """Replaces `b` with minus the solution for a lower triangle."""
    for start in range(0, len(b), _BLOCK):
        end = min(start + _BLOCK, len(b))
        for i in range(start, end):
            for j in range(start, i):
                add_multiple(b[i], t[i, j], b[j])
            divide(b[i], -1.0 if unit else -t[i, i])
        if end < len(b):
            size = end & -end
            matmul_into(t[end : end + size, end - size : end], b[end - size : end], b[end : end + size], add=True)


def _substitute_vector(t: Array, x: Array, lower: bool, transposed: bool, unit: bool) -> None:
    n = len(x)
    for step in range(n):
        i = step if lower != transposed else n - 1 - step
        start, end = (0, i) if lower else (i + 1, n)
        if not transposed:
            x[i] -= dot(t[i, start:end], x[start:end])
        if not unit:
            x[i] /= t[i, i]
        if transposed:
            add_multiple(x[start:end], -x[i], t[i, start:end])


def _is_zero(b: Array) -> bool:
    for row in b:
        for x in row:
            if x != 0:
                return False
    return True


@routine
def substitute(t: Array, b: Array, lower: bool, transposed: bool, unit: bool, strong: bool) -> None:
    """Solves for a triangle of `t`, or its transpose. `b` is dense. If `strong`, zeros stay so whatever `t` holds."""
    n, count = b.shape
    if strong and _is_zero(b):
        return
    if count == 1:
        _substitute_vector(t, view(b, (n,)), lower, transposed, unit)
        return
    down, across = strides(t)[::-1] if transposed else strides(t)
    step, first = (1, 0) if lower != transposed else (-1, n - 1)  # an upper triangle is a lower one from the end
    triangle = view(t, (n, n), (step * down, step * across), first * (down + across))
    _substitute_negated(triangle, view(b, b.shape, (step * count, 1), first * count), unit)
    negate(b)


@routine
def exchange_rows(b: Array, pivots: Array, backwards: bool) -> None:
    for step in range(len(pivots)):
        i = len(pivots) - 1 - step if backwards else step
        if pivots[i] != i:
            swap(b[i], b[pivots[i]])


def _largest(x: Array) -> int:
    best, size = 0, abs(x[0])
    for i in range(1, len(x)):
        if abs(x[i]) > size:
            best, size = i, abs(x[i])
    return best


@routine
def factor_lu(a: Array, pivots: Array) -> bool:
    """With partial pivoting, as `getrf`. Says whether the square matrix is regular."""
    n, regular = len(a), True
    scratch = allocate((_BLOCK, n), float)
    for start in range(0, n, _BLOCK):
        end = min(start + _BLOCK, n)
        panel = scratch[: end - start, start:]
        copy_matrix(panel, a[start:, start:end].T)
        for k in range(end - start):
            best = k + _largest(panel[k, k:])
            pivots[start + k] = start + best
            if best != k:
                for column in panel:
                    column[k], column[best] = column[best], column[k]
                swap(a[start + k], a[start + best])
            if panel[k, k] == 0:
                regular = False
            else:
                divide(panel[k, k + 1 :], panel[k, k])
            for j in range(k + 1, end - start):
                add_multiple(panel[j, k + 1 :], -panel[j, k], panel[k, k + 1 :])
        copy_matrix(a[start:, start:end].T, panel)
        if end < n:
            size = end & -end
            done, ahead = a[:, end - size : end], a[:, end : end + size]
            _substitute_negated(done[end - size : end], ahead[end - size : end], True)
            matmul_into(done[end:], ahead[end - size : end], ahead[end:], add=True)
            negate(ahead[end - size : end])
    return regular


@routine
def factor_cholesky(a: Array, u: Array) -> bool:
    """The upper factor, from the upper triangle of `a`. Says whether that is positive definite."""
    n = len(a)
    update(u, lambda i, j: -a[i, j])
    for start in range(0, n, _BLOCK):
        end = min(start + _BLOCK, n)
        for i in range(start, end):
            for j in range(start, i):
                add_multiple(u[i, i:], u[j, i], u[j, i:])
            if u[i, i] >= 0:
                return False
            u[i, i] = np.sqrt(-u[i, i])
            divide(u[i, i + 1 :], -u[i, i])
            u[i, :i] = 0.0
        if end < n:
            size = end & -end
            done = u[end - size : end, end:]
            matmul_into(done[:, :size].T, done, u[end : end + size, end:], add=True)
    return True


@routine
def adjugate_of_triangle(u: Array, out: Array) -> None:
    """The transposed adjugate of an upper triangle, with no division, so that it may be singular."""
    determinant = np.float64(1)
    for k in range(len(u)):
        out[k] = 0.0
        for j in range(k):
            _border(out[k, : j + 1], out[j, : j + 1], u[j, k], u[k, k])
        out[k, k] = determinant
        determinant *= u[k, k]


def _border(new: Array, old: Array, above: Number, pivot: Number) -> None:
    add_multiple(new, -above, old)
    update(old, lambda i: old[i] * pivot)


# Row `i` of the factors of a band holds the multipliers of step `i`, and then the row of U from its diagonal on. So do
# `below + above` rows beyond the last, with zeros: all loops then have fixed lengths.


@routine
def factor_band(band: Array, lu: Array, pivots: Array, *, below: int, above: int) -> bool:
    """With partial pivoting, as `gbtrf`. Says whether the matrix is regular."""
    n, width, regular = len(pivots), below + above + 1, True
    lu[:] = 0.0
    for diagonal in range(width):
        for j in range(max(above - diagonal, 0), min(n + above - diagonal, n)):
            lu[j + diagonal - above, width - 1 - diagonal] = band[diagonal, j]
    for k in range(n):
        best = 0
        for r in range(1, below + 1):
            best = r if abs(lu[k + r, below - r]) > abs(lu[k + best, below - best]) else best
        pivots[k] = k + best
        if best:
            for c in range(width):
                here, there = (k, below + c), (k + best, below - best + c)
                lu[here], lu[there] = lu[there], lu[here]
        regular &= lu[k, below] != 0
        for r in range(1, below + 1):
            lu[k, r - 1] = factor = lu[k + r, below - r] / lu[k, below]
            for c in range(1, width):
                lu[k + r, below - r + c] -= factor * lu[k, below + c]
    return regular


@routine
def substitute_band(
    lu: Array, pivots: Array, b: Array, transposed: bool, strong: bool, *, below: int, above: int
) -> None:
    n, reach = len(b), below + above
    if strong and _is_zero(b):
        return
    x = allocate((n + reach,), float)
    for column in b.T:
        x[:n], x[n:] = column, 0.0
        if transposed:
            for k in range(n):
                x[k] /= lu[k, below]
                for c in range(1, reach + 1):
                    x[k + c] -= lu[k, below + c] * x[k]
            for k in range(n - 1, -1, -1):
                for r in range(below):
                    x[k] -= lu[k, r] * x[k + r + 1]
                x[k], x[pivots[k]] = x[pivots[k]], x[k]
        else:
            for k in range(n):
                x[k], x[pivots[k]] = x[pivots[k]], x[k]
                for r in range(below):
                    x[k + r + 1] -= lu[k, r] * x[k]
            for k in range(n - 1, -1, -1):
                for c in range(1, reach + 1):
                    x[k] -= lu[k, below + c] * x[k + c]
                x[k] /= lu[k, below]
        column[:] = x[:n]
