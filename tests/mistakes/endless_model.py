"""Each kind of code that can run, or recurse, for as long as `n` says."""

import math

import numpy as np

import adcc
from adcc import Const, f64


@adcc.export
def counted(x: f64[:], n: int) -> float:
    """On vectors."""
    total = 0.0
    for i in range(n):
        total += x[0] * (i % 4)
    return total


@adcc.export
def chained(x: Const[f64[:]], n: int) -> float:
    y = x[0]
    for _ in range(n):
        y = 1.0 - y
    return y


@adcc.export
def waiting(x: Const[f64[:]], n: int) -> float:
    y = 0.0
    while y < n:
        y += x[0]
    return y


@adcc.export
def stepped(x: Const[f64[:]], n: int) -> float:
    y = x.copy()
    for _ in range(n):
        y += 0.5 * (y.sum() / len(y) - y)
    return y.sum()


@adcc.export
def paths(x: Const[f64[:]], n: int) -> float:
    """In lockstep."""
    total = 0.0
    for i in range(len(x)):
        y = x[i]
        for _ in range(n):
            y = math.sqrt(y)
        total += y
    return total


@adcc.export
def paired(x: Const[f64[:]], n: int) -> float:
    """Its loops are only as long as arrays."""
    y, total = np.full(min(n, 3_000_000), x[0]), 0.0
    for i in range(len(y) // 2):
        for j in range(len(y) // 2):
            total += y[i + j]
    return total


@adcc.export
def multiplied(x: Const[f64[:]], n: int) -> float:
    """One call of the kernel."""
    depth = min(n, 1 << 36)
    A, B = np.broadcast_to(x[0], (300, depth)), np.broadcast_to(x[0], (depth, 32))
    return (A @ B)[0, 0]


def leaves(x, depth):
    return x if depth == 0 else leaves(x, depth - 1) + math.fabs(leaves(x, depth - 1))


@adcc.export
def branching(x: Const[f64[:]], n: int) -> float:
    return leaves(x[0], min(n, 60))


@adcc.export
def shared(x: Const[f64[:]], n: int) -> float:
    """The first share, which is the caller's, is long enough for the pool to take the other, and no more."""
    total = 0.0
    for k in adcc.prange(len(x)):
        y, steps = 0.0, n if k >= len(x) // 2 else min(n, 30_000)
        while y < steps:
            y += x[k]
        total += y
    return total
