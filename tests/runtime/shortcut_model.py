"""Small functions with every kind of parameter and result that a shortcut handles, and some that it does not."""

import numpy as np

from adcc import Const, f32, f64, i32, i64


def loss(w: f64[:], X: Const[f64[:, :]], y: Const[f64[:]], lam: Const[float] = 0.5) -> float:
    """Ridge regression."""
    r = X @ w - y
    return r @ r + lam * (w @ w)


def mixed(a: float, b: f32, n: int, k: i32, flag: bool, x: f32[:], picks: i64[:]) -> f32:
    return np.float32((a * b * x[picks[0]] + n + k) * (2 if flag else 1))


def scaled(x: f64[:, :], a: float) -> f64[:, :]:
    return a * x


def add(out: f64[:], x: f64[:]) -> None:
    for k in range(len(x)):
        out[k] += x[k]


def halved(n: int) -> int:
    return n // 2


def power(x: float, *, n: int = 2) -> float:
    return x**n


def constant(n: int) -> float:
    return n / 2


def pair(a: float) -> tuple[float, bool]:
    return a * a, a > 0


def first(p: tuple[float, float]) -> float:
    return p[0]


def wait(flags: i64[:], steps: int) -> bool:
    """Sets flags[0], and runs until someone else sets flags[1]."""
    flags[0] = 1
    at = 1
    for _ in range(steps):
        flags[at + 1] += 1  # a store that might be to flags[1], so each step reads that again
        at = flags[3] + 1
        if flags[1]:
            return True
    return False
