"""A little of each thing that takes memory, for examine.py."""

from dataclasses import dataclass

import numpy as np

import adcc
from adcc import f64, i64


@adcc.export(modes=("jvp", "jacobian", "hvp", "hessian", "sparse_jacobian", "sparse_hessian"))
def chain(x: f64[:]) -> f64[:]:
    return x[1:] * x[:-1]


@adcc.export
def stepped(x: f64[:], steps: int) -> float:
    for _ in adcc.checkpoint(range(steps), snapshots=2):
        x *= x[::-1]
    return x[0]


@adcc.export
def pairs(x: f64[:], picks: i64[:]) -> float:
    total = 0.0
    for i in adcc.prange(len(picks)):
        y = np.cumsum(x[: len(x) - i] * x[picks[i]])
        total += y @ y
    return total * total


@dataclass
class Cell:
    h: f64[:]
    gain: float


@adcc.export(modified_between=())
def states(cell: Cell, xs: list[f64[:]]):
    seen = []
    for x in xs:
        cell.h = cell.gain * cell.h * x
        seen.append(cell.h)
    return seen


def _vector(size):
    return np.random.default_rng(size).uniform(0.5, 1, size)


CASES = [
    *[("chain", (_vector(size),)) for size in (1, 6, 19)],
    *[("stepped", (_vector(size), steps)) for size, steps in ((3, 0), (37, 7), (0, 2))],
    *[("pairs", (_vector(size), np.array(picks))) for size, picks in ((9, [2, 0]), (9, [2, 9]), (6000, [5, 1, 1, 7]))],
    *[("states", (Cell(_vector(size), 0.9), [_vector(size)] * count)) for size, count in ((5, 0), (3, 9), (700, 2))],
]
