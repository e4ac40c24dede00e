"""What the tests of SciPy's solvers call."""

from dataclasses import dataclass

import adcc
from adcc import Const, f32, f64


@dataclass
class Term:
    w: f32[2]
    count: int
    b: float


@adcc.export
def terms(items: list[Term], a: float, target: Const[float] = 3.0, *, wrt: int = 1) -> float:
    total = (a - target) ** 2
    for item in items:
        total += item.count * (item.w[0] - 1.0) ** 2 + (item.w[1] + wrt) ** 2 + (item.b - a) ** 2
    return total


@adcc.export(modes=("hvp", "hessian"))
def valley(x: f64[1], y: float, calls: Const[f64[1]]) -> float:
    """Rosenbrock's function, if `calls` starts at zero."""
    calls[0] += 1.0
    x[0] *= calls[0]
    return (1.0 - x[0]) ** 2 + 100.0 * (y - x[0] * x[0]) ** 2


@adcc.export(modes=("sparse_hessian",))
def sparse_valley(x: float, y: float) -> float:
    return (1.0 - x) ** 2 + 100.0 * (y - x * x) ** 2


def misfit(p, b, t, y):
    return p[0, 0] * t + p[0, 1] * p[0, 1] * t * t + b - y, len(t), b - 1.0


@adcc.export
def by_rows(p: f64[1, 2], b: float, t: Const[f64[3]], y: Const[f64[3]]):
    return misfit(p, b, t, y)


@adcc.export(modes=("jacobian",))
def dense(p: f64[1, 2], b: float, t: Const[f64[3]], y: Const[f64[3]]):
    return misfit(p, b, t, y)


@adcc.export(modes=("sparse_jacobian",))
def sparse(p: f64[1, 2], b: float, t: Const[f64[3]], y: Const[f64[3]]):
    return misfit(p, b, t, y)


@adcc.export
def decay(t: float, y: f64[:, :], k: float = 2.0) -> f64[:, :]:
    return -k * t * y[:2] * y[:2]
