"""What the tests of PyTorch and JAX call."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import adcc
from adcc import Const, f32, f64, i32


@dataclass
class Layer:
    W: f64[:, :]
    repeats: int
    gain: float


class Summary(NamedTuple):
    count: int
    total: float
    scaled: f64["n"]


@dataclass
class Cell:
    h: f64[:]


@adcc.export(modified_between=("x",))
def loss(x: f64[:], c: Const[f64[:]], power: int = 2, *, seed: float = 0.5) -> float:
    total = 0.0
    for i in range(len(x)):
        total += c[i] * x[i] * x[i] * power
    return seed * total


@adcc.export(modes=("jvp",))
def summary(x: f64["n"], a: float) -> Summary:
    return Summary(len(x), a * (x @ x), a * x * x)


@adcc.export
def network(layers: list[Layer], pair: tuple[f64[2], int]) -> list[float]:
    return [layer.gain * layer.gain * layer.repeats * layer.W[0, pair[1]] * pair[0][1] for layer in layers]


@adcc.export
def gather(x: f32[:], index: i32[:], shift: int = 0) -> f32[:]:
    out = np.empty(len(index), np.float32)
    for i in range(len(index)):
        out[i] = x[index[i] + shift] * x[0]
    return out


@adcc.export(modes=("jvp",))
def step(state: f64[2], k: float, scratch: Const[f64[1]]) -> float:
    scratch[0] = k * state[0] * state[0]
    state[0] += 0.1 * state[1]
    state[1] -= 0.1 * scratch[0]
    return state[0] * state[1]


@adcc.export
def root(x: float) -> float:
    return np.sqrt(x)


@adcc.export
def rebind(cell: Cell) -> None:
    cell.h = 2.0 * cell.h
