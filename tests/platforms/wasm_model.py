"""The model that test_wasm.py builds."""

import sys
from dataclasses import dataclass

import numpy as np

import adcc
from adcc import Const, f32, f64, i32, i64

sys.setrecursionlimit(10**6)  # beyond what a JavaScript engine has room for


class Diverged(ValueError):
    pass


@dataclass
class Layer:
    W: f64[:, :]
    on: bool
    gain: float


@dataclass
class Cell:
    h: f64[:]
    steps: int


@adcc.export
def loss(layers: list[Layer], X: Const[f64[:, :]], pair: tuple[float, f64[:]], lam: Const[float] = 0.25) -> float:
    kept = [X]
    for layer in layers:
        if layer.on:
            kept.append(np.tanh(kept[-1] @ layer.W) * layer.gain)
    return np.sum(np.sin(kept[-1]) * pair[1]) * pair[0] + lam * len(kept)


@adcc.export(modified_between=())
def squares(x: f32[:], at: i32[:]) -> tuple[f32[:], int]:
    return x[at] * x[at], len(at)


@adcc.export
def scale(a: f64[:], b: f64[:]) -> None:
    for i in adcc.prange(len(a)):
        a[i] *= b[i]


@adcc.export
def advance(cell: Cell) -> None:
    cell.h = 2.0 * cell.h
    cell.steps += 1


@adcc.export
def ramp(x: float, n: int) -> float:
    steps = np.arange(n) * x
    steps[n // 2] = 0.0
    return np.sum(steps * steps[::-1])


def depth(n):
    return 0 if n == 0 else depth(n - 1) + 1


@adcc.export
def noisy(x: float, counts: i64[:]) -> int:
    print(f"x = {x} {x:8.3f} {counts[0]:,} é")
    if x < 0:
        raise Diverged(f"{x} is negative")
    return depth(counts[1]) + counts[0]


@adcc.export(modes=("sparse_jacobian",))
def products(x: f64[:]) -> f64[:]:
    out = np.zeros(len(x) - 1)
    for i in range(len(out)):
        out[i] = np.sin(x[i] * x[i + 1])
    return out
