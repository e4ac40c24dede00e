"""Recursion that only the stack stops."""

import sys

import numpy as np

import adcc
from adcc import f64

sys.setrecursionlimit(10**9)


def power(x, n):
    """n is negative for no end."""
    return 1.0 if n == 0 else x * power(x, n - 1)


@adcc.export(modes=("jvp",))
def plain(x: f64[:], n: int) -> float:
    return power(x[0], n)


def tree(x, n):
    """Its tape is a tree, which is deepest along the first branch."""
    return 1.0 if n == 0 else tree(x, n - 1) * x * tree(x, 0 if n else n - 1)


@adcc.export
def forked(x: f64[:], n: int) -> float:
    return tree(x[0], n)


def spacious(x, n):
    """x, by way of 12 KiB of temporaries."""
    a, b, c = np.zeros(500), np.zeros(500), np.zeros(500)
    a[n % 500] = x
    b[n * 3 % 500] = a.sum()
    c[n * 7 % 500] = b.sum()
    return c.sum()


def roomy(x, n):
    return 1.0 if n == 0 else spacious(x, n) * roomy(x, n - 1)


@adcc.export
def wide(x: f64[:], n: int) -> float:
    return spacious(roomy(x[0], n), n)


@adcc.export
def pooled(x: f64[:], n: int) -> float:
    total = 0.0
    for k in adcc.prange(len(x)):
        total += power(x[k], n)
    return total / len(x)
