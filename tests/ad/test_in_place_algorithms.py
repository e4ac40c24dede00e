"""Factorisations, solves and recurrences: what no later write reaches is loaded again, and all else is taped."""

import numpy as np
import pytest
from backends import compiled
from checking import check
from running import each
from test_planning import taped

N = 11
RNG = np.random.default_rng(1)
A = RNG.standard_normal((N, N)) / 2
POSITIVE = A @ A.T + np.eye(N)


def elimination(matrix):
    a, n, product = matrix.copy(), len(matrix), 1.0
    for k in range(n):
        pivot = k
        for i in range(k + 1, n):
            if abs(a[i, k]) > abs(a[pivot, k]):
                pivot = i
        for j in range(k, n):
            a[k, j], a[pivot, j] = a[pivot, j], a[k, j]
        product *= a[k, k]
        for i in range(k + 1, n):
            factor = a[i, k] / a[k, k]
            for j in range(k + 1, n):
                a[i, j] -= factor * a[k, j]
    return product


def elimination_by_slices(matrix):
    a, n = matrix.copy(), len(matrix)
    for k in range(n):
        pivot = k + np.argmax(np.abs(a[k:n, k]))
        for j in range(n):
            a[k, j], a[pivot, j] = a[pivot, j], a[k, j]
        for i in range(k + 1, n):
            a[i, k] /= a[k, k]
            a[i, k + 1 :] -= a[i, k] * a[k, k + 1 :]
    return np.sin(a).sum()


def cholesky(matrix):
    a, n = matrix.copy(), len(matrix)
    for j in range(n):
        for k in range(j):
            a[j, j] -= a[j, k] ** 2
        a[j, j] = np.sqrt(a[j, j])
        for i in range(j + 1, n):
            for k in range(j):
                a[i, j] -= a[i, k] * a[j, k]
            a[i, j] /= a[j, j]
    return np.sin(a).sum()


def substitutions(a):
    x, n = a[0].copy(), len(a)
    for i in range(n):
        for j in range(i):
            x[i] -= a[i, j] * x[j]
        x[i] /= a[i, i]
    y = x.copy()
    for i in range(n - 1, -1, -1):
        for j in range(i + 1, n):
            y[i] -= a[j, i] * y[j]
        y[i] /= a[i, i]
    return y @ y


def table_of_products(a):
    n = a.shape[1]
    table = np.ones((n, n))
    for i in range(1, n):
        for j in range(1, n):
            for k in range(j):
                table[i, j] += 0.05 * table[i - 1, k] * table[i, k] / (1 + a[i, j] ** 2) / n
    return table[-1, -1]


@pytest.mark.parametrize(
    ("f", "a", "most"),
    [
        (elimination, A, N * N + 2 * N),
        (elimination_by_slices, A, 4 * N * N),
        (cholesky, POSITIVE, 3 * N * N),
        (substitutions, POSITIVE, N * N + 6 * N),
        (table_of_products, A, 3 * N * N),
    ],
)
def test_the_tape_grows_like_the_matrix(f, a, most):
    assert taped(f, a) <= most < taped(f, a, naive=True)
    check(f, a[:6, :6].copy())


def pivots_from_above(a):
    a, n, total = a.copy(), a.shape[1], 0.0
    for k in range(n):
        pivot = k
        for i in range(n):
            if a[i, k] > a[pivot, k]:
                pivot = i
        for j in range(n):
            a[pivot, j] *= 0.5
        for j in range(n):
            total += a[k, j] ** 3
    return total


def gauss_jordan(a):
    a, n = a.copy(), a.shape[1]
    for k in range(n):
        for i in range(n):
            if i != k:
                factor = a[i, k] / a[k, k]
                for j in range(n):
                    a[i, j] -= factor * a[k, j]
    return np.sin(a).sum()


def sweeps(a):
    x = a[0].copy()
    for _ in range(2):
        for i in range(1, len(x)):
            x[i] = np.sin(x[i - 1] * x[i])
    return x.sum()


def wraps_around(a):
    x = a[0].copy()
    for i in range(len(x)):
        x[i] += x[i - 1] ** 2 / 4
    return x.sum()


def rows_that_overlap(a):
    x, n = a.ravel().copy(), len(a)
    for i in range(n - 1):
        for j in range(n + 1):
            x[i * n + j] += np.sin(x[i * n + j]) * x[i * n + n - j]
    return x.sum()


def reads_what_it_adds_to(a):
    x = a[0].copy()
    for j in range(len(x)):
        x[2] += x[j] * x[j] / 8
        old = x[j]
        x[1] = 0.5 * x[0]
        x[j] = old + a[1, j]
    return x @ x


@each(pivots_from_above, gauss_jordan, sweeps, wraps_around, rows_that_overlap, reads_what_it_adds_to)
def test_elements_that_are_written_again(f):
    check(f, A[:5, :5].copy())


def test_the_reverse_of_a_row_update_runs_in_any_order_and_clears_nothing():
    reverse = compiled(elimination, A).modes["reverse"]
    updates = [op for op in reverse.walk() if op.name == "for" and op.results and op.parent.depth >= 2]
    assert updates and all(op.attr and all(inner.name != "store" for inner in op.walk()) for op in updates)
