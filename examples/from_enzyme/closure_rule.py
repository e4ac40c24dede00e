"""A custom rule whose argument is a closure over loop variables and over arrays of changing size.

The rule doubles the true gradient, so a caller can tell that it ran.
"""
# ruff: noqa: B023  (each closure is called before its loop moves on)

from __future__ import annotations

import numpy as np

import adcc
from adcc import f64


@adcc.custom
def call(f, x):
    return f(x)


@call.augmented
def _(config, f, x):
    return f(x), 2.0


@call.reverse
def _(config, factor, seed, f, x):
    _, pullback = adcc.vjp(lambda g, z: g(z), f, x)
    return pullback(factor * seed)


@adcc.export
def mapped(y: f64[:]) -> f64[:]:
    return np.array([call(lambda x: np.sum(x * y * z), np.ones(1)) for z in np.linspace(0.0, 1.0, 5)])


@adcc.export
def ragged(y: float) -> float:
    def term(j):
        t = np.array([j / i for i in range(1, j + 1)])
        return call(lambda x: np.sum(x * t), y)

    return sum(map(term, range(10, 0, -1)))


@adcc.export
def reused_buffer(y: f64[:]) -> float:
    """Each closure sees the buffer as it was at its own call."""
    t = np.zeros_like(y)
    total = 0.0
    for j in range(len(y), 0, -1):
        t[:j] = j * y[:j]
        total += call(lambda x: x * np.sum(t[:j] ** 2), 1.5)
    return total


@adcc.custom
def head_sum(v):
    return v.sum()


@head_sum.reverse
def _(config, kept, seed, v):
    return (np.full(len(v) + 1, seed),)


def rule_with_wrong_shape(v: f64[:]) -> float:
    """`adcc build closure_rule.py --export rule_with_wrong_shape` is refused: the gradient is one too long."""
    return head_sum(v)
