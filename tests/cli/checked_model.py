"""Functions for `adcc check`, each with a rule that is wrong in a known way, or with a trap for finite differences."""

import math
from dataclasses import dataclass

import numpy as np

import adcc
from adcc import Const, f32, f64, stop_gradient


def cube_with(reverse_error, jvp_error=None):
    """x ** 3, whose rules are off by a factor where `marks` is set."""

    @adcc.custom
    def cube(x, marks):
        return x * x * x

    @cube.reverse
    def _(config, kept, seed, x, marks):
        return 3 * seed * x * x * (1 + reverse_error * marks), None

    if jvp_error is not None:

        @cube.jvp
        def _(config, args, tangents):
            x, marks = args
            return x * x * x, 3 * tangents[0] * x * x * (1 + jvp_error * marks)

    return cube


wrong_reverse, wrong_jvp = cube_with(0.01), cube_with(0.0, 0.01)


def marked(size, at, dtype=float):
    return np.random.default_rng(0).uniform(0.5, 2, size).astype(dtype), (np.arange(size) == at).astype(dtype)


@adcc.export
def one_element(x: f64[:], marks: Const[f64[:]], a: float = 2.0) -> float:
    return a * np.sum(wrong_reverse(x, marks))


def example_one_element():
    x, marks = marked(30_000, 12_345)
    x[12_345] = 0.01  # its slope is among the smallest too
    return x, marks


@adcc.export
def narrow(x: f32[:], marks: Const[f32[:]], y: f32[:]) -> f32:
    scratch = np.zeros(len(y), np.float32)
    scratch[:] = np.tanh(y)
    return np.sum(wrong_reverse(x, marks)) + np.sum(scratch)


def example_narrow():
    return *marked(10_000, 777, np.float32), np.array([0.3, 10.0, -2.0], np.float32)


@adcc.export
def forward_only(x: f64[:], marks: Const[f64[:]]) -> f64[:]:
    return wrong_jvp(x, marks)


def example_forward_only():
    return marked(100, 42)


@adcc.custom
def softplus(x):
    return np.log(1 + np.exp(x))


@softplus.reverse
def _(config, kept, seed, x):
    return (seed / (1 + np.exp(-x)),)


@adcc.export
def two_rules(x: float, y: float) -> float:
    return softplus(wrong_reverse(x, 1.0)) * softplus(y)


def example_two_rules():
    return 0.5, 0.25


@adcc.export
def saturated(x: float) -> float:
    return softplus(x)


def example_saturated():
    return -50.0


@adcc.custom
def first(x):
    return x[0]


@first.reverse
def _(config, kept, seed, x):
    return (np.full(1, seed),)


@adcc.export
def misshapen(x: f64[:]) -> float:
    return first(x)


@adcc.export
def behind_a_kink(x: f64[:], marks: Const[f64[:]]) -> float:
    return np.sum(np.abs(wrong_reverse(x, marks) - 1.0))


def example_behind_a_kink():
    return np.ones(20), np.arange(20) == 7


@adcc.export
def awkward(
    tiny: float, huge: float, fast: float, near: float, at: float, zero: float, unused: float, edge: float, nan: f64[:]
) -> float:
    smooth = math.log(tiny) + 1e-12 * huge + 1e-6 * math.sin(1e6 * fast) + zero**2 + max(near, 0.0)
    return smooth + abs(at) + math.sqrt(edge) * edge + (nan[0] if nan[1] != nan[1] else 0.0)


def example_awkward():
    return 1e-12, 3e12, 0.7, -1e-7, 0.0, 0.0, 5.0, 0.0, [1.0, math.nan]


@adcc.export
def drowned(x: float, y: float) -> tuple[float, float]:
    return (1e17 + x) - 1e17, (1e9 + y) - 1e9


def example_drowned():
    return {"x": 0.3, "y": 0.3}


@adcc.export
def chaotic(x: float) -> float:
    for _ in range(200):
        x = 3.9 * x * (1 - x)
    return x


def example_chaotic():
    return 0.3


@dataclass
class Cell:
    h: f64[:]
    gain: float


@adcc.inactive
def rescale(cell):
    cell.h[0] = cell.h[1] * cell.gain
    cell.gain = 2 * cell.gain
    return cell.h[2] ** 2


@adcc.export
def held(cell: Cell, x: f64[:]) -> float:
    extra = rescale(cell)
    return np.sum(cell.h * cell.h * x / stop_gradient(np.sum(x))) * cell.gain * extra


def example_held():
    return Cell(np.array([1.0, 2.0, 3.0]), 0.5), [0.1, 0.2, 0.7]


@adcc.export
def step(cells: list[Cell], *, seed: float) -> None:
    print("a step")
    for cell in cells:
        cell.h[:] = np.sin(cell.h * seed) * cell.gain


def example_step():
    return [Cell(np.array([1.0, 2.0]), 0.5), Cell(np.array([0.3]), -2.0)], 0.4


@adcc.export(modes=("jacobian", "hvp", "hessian"))
def curved(x: f64[2], a: float) -> float:
    return a * a * x[0] * x[1] ** 3


@adcc.export
def raises(x: f64[2]) -> float:
    assert x[0] < 0
    return x[0]


@adcc.export
def unreachable(z: f64[:, :]) -> float:
    return z[0, 0]


@adcc.extern("cbrt")
def cbrt(x: float) -> float:
    return x**0.333


@adcc.export
def other_value(a: Const[float]) -> float:
    return cbrt(a)


def example():
    return np.array([0.5, -1.5]), 2.0
