"""Times the sparse modes on generated data.

    python benchmarks/sparse.py [PYTHON [--expand]]

The Jacobian of bundle adjustment is compared with its primal. The Hessian of a trajectory problem's Lagrangian is
compared with the C that CasADi generates, if PYTHON is an interpreter that has CasADi. Its stages are a loop, or with
--expand, straight-line code. Builds are in CPU seconds, child processes included and imports not; calls are from
Python, and the least of several.
"""

from __future__ import annotations

import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

STATES, WIDTH, KNOTS = 4, 5, 2000  # a knot is a state and a force: 10,000 variables
DT = 0.01

# One text serves both tools: `sin` and `cos` are math's or CasADi's.
DYNAMICS = f"""
def slope(x, angle, speed, spin, force):
    s, c = sin(angle), cos(angle)
    push = (force + 0.05 * spin * spin * s) / 1.1
    twist = (9.81 * s - c * push) / (0.5 * (4.0 / 3.0 - 0.1 * c * c / 1.1))
    return speed, spin, push - 0.05 * twist * c / 1.1, twist

def stage(x, angle, speed, spin, force):
    "The running cost, and the next state by the midpoint rule."
    a, b, c, d = slope(x, angle, speed, spin, force)
    h = {DT} / 2
    a, b, c, d = slope(x + h * a, angle + h * b, speed + h * c, spin + h * d, force)
    cost = x * x + 2.0 * (1.0 - cos(angle)) + 0.1 * (speed * speed + spin * spin) + 0.01 * force * force
    return cost, x + {DT} * a, angle + {DT} * b, speed + {DT} * c, spin + {DT} * d
"""
MODEL = f"""
from math import cos, sin
from adcc import Const, f64
{DYNAMICS}
def lagrangian(z: f64[:, 5], multipliers: Const[f64[:, 4]]) -> float:
    total = 0.0
    for k in range(len(z) - 1):
        cost, x, angle, speed, spin = stage(z[k, 0], z[k, 1], z[k, 2], z[k, 3], z[k, 4])
        m, following = multipliers[k], z[k + 1]
        total += cost + m[0] * (following[0] - x) + m[1] * (following[1] - angle)
        total += m[2] * (following[2] - speed) + m[3] * (following[3] - spin)
    return total
"""


def cpu_seconds() -> float:
    return sum(os.times()[:4])


def least(call: Callable[[], Any], repeats: int = 30) -> float:
    """In milliseconds."""
    best = math.inf
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        best = min(best, time.perf_counter() - start)
    return 1e3 * best


def trajectory() -> tuple[Any, Any]:
    random = np.random.default_rng(0)
    return random.normal(size=(KNOTS, WIDTH)), random.normal(size=(KNOTS - 1, STATES))


def bundle_adjustment(folder: Path) -> None:
    import adcc

    model = Path(__file__).parent / "workloads" / "ba" / "model.py"
    built = adcc.build(model, folder / "libba.so", export="residuals", modes="sparse_jacobian")
    residuals, random = adcc.load(built.library).residuals, np.random.default_rng(0)
    cameras, points, count = random.normal(size=(49, 11)), random.normal(size=(7776, 3)) + 10, 31843
    order = np.arange(count)
    args = cameras, points, random.random(count), order % 49, order % 7776, random.normal(size=(count, 2))
    first = least(lambda: residuals.sparse_jacobian(*args), 1)
    primal, again = least(lambda: residuals(*args)), least(lambda: residuals.sparse_jacobian(*args))
    print(f"bundle adjustment: primal {primal:.2f} ms, first Jacobian {first:.0f} ms,", end=" ")
    print(f"then {again:.2f} ms, or {again / primal:.1f} primals")


def ours(folder: Path) -> Any:
    import adcc.building

    (model := folder / "trajectory.py").write_text(MODEL)
    args, start = trajectory(), cpu_seconds()
    hessian = adcc.load(adcc.build(model, folder / "libtrajectory.so", modes="sparse_hessian").library).lagrangian
    matrix, built = hessian.sparse_hessian(*args), cpu_seconds() - start
    print(
        f"trajectory, adcc: build and pattern {built:.1f} s, call {least(lambda: hessian.sparse_hessian(*args)):.3f} ms"
    )
    return matrix


def theirs(folder: Path, expand: bool) -> None:
    import casadi  # type: ignore[import-not-found]

    names: dict[str, Any] = {"sin": casadi.sin, "cos": casadi.cos}
    exec(DYNAMICS, names)
    start = cpu_seconds()
    knot, following, m = (casadi.SX.sym(name, size) for name, size in (("z", WIDTH), ("next", STATES), ("m", STATES)))
    cost, *state = names["stage"](*casadi.vertsplit(knot))
    term = casadi.Function("term", [knot, following, m], [cost + casadi.dot(m, following - casadi.vertcat(*state))])
    symbol = casadi.SX.sym if expand else casadi.MX.sym
    z, multipliers = symbol("z", WIDTH, KNOTS), symbol("m", STATES, KNOTS - 1)
    total = casadi.sum2(term.map(KNOTS - 1)(z[:, :-1], z[:STATES, 1:], multipliers))
    os.chdir(folder)
    casadi.Function("hessian", [z, multipliers], [casadi.hessian(total, z)[0]]).generate("hessian.c")
    subprocess.run(["cc", "-O3", "-march=native", "-shared", "-fPIC", "hessian.c", "-o", "hessian.so"], check=True)
    hessian, built = casadi.external("hessian", "./hessian.so"), cpu_seconds() - start

    args, values = trajectory(), np.empty(hessian.nnz_out(0))
    buffer, call = hessian.buffer()
    for position, argument in enumerate(args):
        buffer.set_arg(position, memoryview(argument))
    buffer.set_res(0, memoryview(values))
    print(f"trajectory, CasADi {casadi.__version__}: build {built:.1f} s, call {least(call):.3f} ms")
    rows, columns = hessian.sparsity_out(0).get_triplet()
    np.savez("hessian.npz", values=values, rows=rows, columns=columns)


def main() -> None:
    from scipy.sparse import csr_array  # type: ignore[import-untyped]

    with tempfile.TemporaryDirectory() as folder:
        matrix = ours(Path(folder))
        if peer := sys.argv[1:2]:
            subprocess.run([*peer, __file__, "--casadi", folder, *sys.argv[2:]], check=True)
            with np.load(Path(folder) / "hessian.npz") as file:
                other = csr_array((file["values"], (file["rows"], file["columns"])), matrix.shape)
            print(f"entries: {matrix.nnz} and {other.nnz}; largest difference {abs(matrix - other).max():.1e}")
        bundle_adjustment(Path(folder))


if __name__ == "__main__":
    theirs(Path(sys.argv[2]), "--expand" in sys.argv) if sys.argv[1:2] == ["--casadi"] else main()
