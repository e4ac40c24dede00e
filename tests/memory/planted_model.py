"""Functions in whose compiled code test_planted_faults.py plants the fault of their name."""

import numpy as np

import adcc
from adcc import f64


def block_overrun(x: f64[:]) -> float:
    return np.cumsum(x)[-1]


def stack_overrun(x: f64[:]) -> float:
    y = np.empty(40)
    for i in range(40):
        y[i] = x[0] * i
    return y[len(x)]


def tape_overrun(x: f64[:]) -> float:
    return x @ x


def use_after_release(x: f64[:]) -> float:
    return np.cumsum(x)[-1]


def unwritten_result(x: f64[:]) -> f64[:]:
    return np.empty(len(x))


def leak(x: f64[:]) -> float:
    return x @ x


def race(x: f64[:]) -> None:
    for i in adcc.prange(len(x)):
        x[i] *= x[i]


CASES = [
    *[(f.__name__, (np.ones(39),)) for f in (block_overrun, stack_overrun, tape_overrun, use_after_release)],
    *[(f.__name__, (np.ones(39),)) for f in (unwritten_result, leak)],
    ("race", (np.ones(100_000),)),
]
