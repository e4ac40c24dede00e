"""The model of cxx_host.cpp, whose derivatives have closed forms."""

from dataclasses import dataclass

import numpy as np

import adcc
from adcc import Const, f64


@dataclass
class Cell:
    data: f64[:]
    shape: float


@adcc.export(modified_between=())
def form(A: f64[:, :], x: Const[f64[:]], k: float) -> float:
    return k * np.sum(A[0] * x)


@adcc.export(modes=("jvp", "jacobian", "hvp", "hessian", "sparse_jacobian"))
def cubes(x: f64[:]) -> f64[:]:
    return x * x * x


@adcc.export
def double(x: f64[:]) -> None:
    x *= x


@adcc.export
def advance(cell: Cell, rates: list[float]) -> float:
    cell.shape = cell.shape * rates[1]
    return cell.data[0] * cell.shape
