"""Plain code for matrices of a small fixed order. No index depends on the data, so all of it becomes scalars."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from adcc.frontend.prelude.common import Array, Number
from adcc.frontend.primitives import allocate, element, select, set_element, tabulate


def _unrolled(count: int) -> Any:
    return tuple(range(count))


def _exchange_if(condition: Any, a: Array, here: Any, there: Any) -> None:
    x, y = element(a, here), element(a, there)
    set_element(a, here, select(condition, y, x))
    set_element(a, there, select(condition, x, y))


def factor_lu(a: Array, n: int) -> tuple[Array, Array, Any]:
    lu, pivots, regular = tabulate((n, n), lambda at: element(a, at)), allocate((n,), np.int32), True
    for k in _unrolled(n):
        best, size = k, abs(lu[k, k])
        for i in range(k + 1, n):
            best, size = select(abs(lu[i, k]) > size, i, best), select(abs(lu[i, k]) > size, abs(lu[i, k]), size)
        pivots[k] = best
        for i in range(k + 1, n):
            for j in range(n):
                _exchange_if(best == i, lu, (k, j), (i, j))
        regular &= size != 0
        for i in range(k + 1, n):
            lu[i, k] /= select(size == 0, 1.0, lu[k, k])
            for j in range(k + 1, n):
                lu[i, j] -= lu[i, k] * lu[k, j]
    return lu, pivots, regular


def factor_cholesky(a: Array, n: int) -> tuple[Array, Any]:
    u, definite = np.zeros((n, n)), True
    for i in _unrolled(n):
        for j in range(i, n):
            u[i, j] = a[i, j]
            for k in range(i):
                u[i, j] -= u[k, i] * u[k, j]
        definite &= not u[i, i] <= 0
        u[i, i] = np.sqrt(u[i, i])
        for j in range(i + 1, n):
            u[i, j] /= u[i, i]
    return u, definite


def determinant(a: Array, n: int) -> Number:
    """For the orders 2 and 3. It is a polynomial, so all its derivatives are right for singular matrices too."""

    def minor(j: int, k: int) -> Number:
        return a[n - 2, j] * a[n - 1, k] - a[n - 2, k] * a[n - 1, j]

    return minor(0, 1) if n == 2 else a[0, 0] * minor(1, 2) - a[0, 1] * minor(0, 2) + a[0, 2] * minor(0, 1)


def by_columns(change: Callable[[Array], None], b: Array, n: int) -> Array:
    """What `change` makes, in place, of a copy of a vector or of each column of a matrix."""
    if b.ndim == 1:
        x = tabulate((n,), lambda at: element(b, at))
        change(x)
        return x
    result = allocate((n, b.shape[1]), float)
    for column in range(b.shape[1]):
        result[:, column] = by_columns(change, b[:, column], n)
    return result


def substitute(t: Array, x: Array, lower: bool, transposed: bool, unit: bool) -> None:
    t = t.T if transposed else t
    if lower == transposed:
        t, x = t[::-1, ::-1], x[::-1]
    for i in range(len(x)):
        for j in range(i):
            set_element(x, (i,), element(x, (i,)) - element(t, (i, j)) * element(x, (j,)))
        if not unit:
            set_element(x, (i,), element(x, (i,)) / element(t, (i, i)))


def exchange_rows(x: Array, pivots: Array, backwards: bool) -> None:
    for k in _unrolled(len(x))[:: -1 if backwards else 1]:
        for i in range(k + 1, len(x)):
            _exchange_if(element(pivots, (k,)) == i, x, (k,), (i,))
