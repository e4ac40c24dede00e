"""What mistakes_host.c calls: sums of squares, whose derivatives it knows."""

from dataclasses import dataclass

import numpy as np

import adcc
from adcc import f64


@dataclass
class Body:
    mass: float
    state: f64[:]


@adcc.export(modes=("jvp", "jacobian", "hvp", "hessian", "sparse_jacobian", "sparse_hessian"))
def total(grid: f64[:, :], body: Body, rows: list[f64[:]]) -> float:
    found = np.sum(grid * grid) + body.mass * np.sum(body.state)
    for row in rows:
        found += np.sum(row * row)
    return found


@adcc.export(modes=("jvp",))
def squares(grid: f64[:, :], body: Body, rows: list[f64[:]]) -> tuple[f64[:, :], list[f64[:]]]:
    return grid * body.mass, [row * row for row in rows]


@adcc.export
def cube(x: float) -> float:
    return x * x * x
