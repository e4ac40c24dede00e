"""Models to mutate that take little time, so that an edit is most of what is compiled."""

from dataclasses import dataclass

import numpy as np

import adcc
from adcc import Const, f32, f64, i64


@dataclass
class Cell:
    h: f64[:]
    rate: float


def of_vector(x: f64[:], k: int):
    return x


def of_matrix(A: f64[:, :], x: f64[:]):
    return A


def of_number(s: float, k: int, flag: bool):
    return s


def of_narrow_types(x: f32[3], index: i64[:]):
    return x[index]


def of_complex(x: f64[:]):
    z = x * 1j
    return abs(z)


def of_object(cell: Cell, rates: list[float]):
    cell.h = cell.h * rates[0]
    return cell.rate


def with_loop(x: f64[:], n: int):
    total = 0.0
    for i in range(n):
        if x[i] > 0:
            total += x[i]
    return total


def with_list(x: f64[:]):
    found = []
    while len(found) < x[0]:
        found.append((x[1], 2))
    return found[-1][0]


def with_handler(x: f64[:], n: int):
    try:
        x[n] = 1.0
    except IndexError:
        n = 0
    return x[n]


def halved(s, n):
    return s if n == 0 else halved(s / 2, n - 1)


def with_recursion(s: float, n: int):
    return halved(s, n)


def pairs(x):
    for v in x:
        yield v, 1


def with_generator(x: f64[:]):
    return sum(v * k for v, k in pairs(x))


@adcc.custom
def squared(x):
    return x * x


@squared.reverse
def _(config, kept, seed, x):
    return 2 * x * seed


def with_rule(x: f64[:], y: Const[f64[:]]):
    return squared(x) + y


def with_inner_derivative(x: f64[:]):
    def inner(z):
        return np.sum(z * x)

    return adcc.grad(inner)(x)
