"""Routines for Householder reflections, with LAPACK's choice of signs. The vectors that they act on are rows.

Reflection `j` is `I - taus[j] * outer(v, v)`, where `v` is row `j` of a matrix from its diagonal on, but starts with 1.
"""

from __future__ import annotations

import numpy as np

from adcc.frontend.prelude.common import Array, Number
from adcc.frontend.prelude.linalg_blocks import add_multiple, divide, dot, update
from adcc.frontend.primitives import allocate, matmul_into, select
from adcc.frontend.routines import routine

_BLOCK = 24


@routine
def _reflector(x: Array) -> Number:
    """Finds the reflection that clears all of `x` but its first element, stores it in the rest, and gives its tau."""
    rest = x[1:]
    largest = np.max(abs(rest), initial=0.0)
    if largest == 0:
        return np.float64(0)
    first, length = x[0], largest * np.sqrt(np.sum((rest / largest) ** 2))
    x[0] = -np.copysign(np.hypot(first, length), first)
    divide(rest, first - x[0])
    return (x[0] - first) / x[0]


@routine
def _reflect(rows: Array, v: Array, tau: Number) -> None:
    for row in rows:
        amount = -tau * (row[0] + dot(row[1:], v[1:]))
        row[0] += amount
        add_multiple(row[1:], amount, v[1:])


@routine
def _reflect_block(rows: Array, vs: Array, taus: Array, backwards: bool) -> None:
    """Several reflections in turn, by three matrix products."""
    count = len(taus)
    y, overlaps, amounts = (
        allocate(vs.shape, float),
        allocate((count, count), float),
        allocate((count, len(rows)), float),
    )
    update(y, lambda i, j: select(j > i, vs[i, j], np.float64(i == j)))
    matmul_into(y, y.T, overlaps)
    matmul_into(y, rows.T, amounts)
    for step in range(count):
        j = count - 1 - step if backwards else step
        for i in range(j + 1 if backwards else 0, count if backwards else j):
            add_multiple(amounts[j], overlaps[j, i], amounts[i])
        _scale(amounts[j], -taus[j])
    matmul_into(amounts.T, y, rows, add=True)


def _scale(x: Array, factor: Number) -> None:
    update(x, lambda i: x[i] * factor)


@routine
def reflect_back(rows: Array, vs: Array, taus: Array) -> None:
    """Applies all the reflections, from the last to the first."""
    for end in range(len(taus), 0, -_BLOCK):
        start = max(end - _BLOCK, 0)
        if len(taus) > _BLOCK:
            _reflect_block(rows[:, start:], vs[start:end, start:], taus[start:end], True)
        else:
            for j in range(end - 1, -1, -1):
                _reflect(rows[:, j:], vs[j, j:], taus[j])


@routine
def triangularise(w: Array, taus: Array) -> None:
    """As `geqrf`, for a matrix whose columns are the rows of `w`, and are no more than its rows."""
    for start in range(0, len(w), _BLOCK):
        end = min(start + _BLOCK, len(w))
        for j in range(start, end):
            taus[j] = _reflector(w[j, j:])
            _reflect(w[j + 1 : end, j:], w[j, j:], taus[j])
        if end < len(w):
            _reflect_block(w[end:, start:], w[start:end, start:], taus[start:end], False)


@routine
def tridiagonalise(a: Array, d: Array, e: Array, taus: Array) -> None:
    """As `sytd2`, for a whole symmetric matrix. The reflections are left in `a[:, 1:]`."""
    scratch = allocate((len(a),), float)
    for j in range(len(e)):
        v, rest, p = a[j, j + 1 :], a[j + 1 :, j + 1 :], scratch[j + 1 :]
        taus[j] = _reflector(v)
        e[j], v[0] = v[0], 1.0
        for i in range(len(v)):
            p[i] = taus[j] * dot(rest[i], v)
        add_multiple(p, -0.5 * taus[j] * dot(p, v), v)
        _subtract_both_ways(rest, v, p)
    update(d, lambda j: a[j, j])


def _subtract_both_ways(a: Array, v: Array, p: Array) -> None:
    update(a, lambda i, j: a[i, j] - v[i] * p[j] - p[i] * v[j])


@routine
def bidiagonalise(w: Array, taus: Array, across: Array, across_taus: Array, d: Array, e: Array) -> None:
    """As `gebd2`, for a matrix as in `triangularise`. The reflections of its rows go to `across`."""
    scratch = allocate((w.shape[1],), float)
    for j in range(len(w)):
        taus[j] = _reflector(w[j, j:])
        d[j] = w[j, j]
        _reflect(w[j + 1 :, j:], w[j, j:], taus[j])
        if j < len(e):
            v, rest, total = across[j, j:], w[j + 1 :, j + 1 :], scratch[j + 1 :]
            v[:] = w[j + 1 :, j]
            across_taus[j] = _reflector(v)
            e[j], v[0], total[:] = v[0], 1.0, 0.0
            for i in range(len(v)):
                add_multiple(total, v[i], rest[i])
            for i in range(len(v)):
                add_multiple(rest[i], -across_taus[j] * v[i], total)
