"""What a call of a small function costs from Python: plain NumPy, adcc through cffi and its extension module, and JAX.

    python benchmarks/calls.py

A time is the least of many short batches, which take turns. JAX is left out if it is not installed.
"""

import importlib.util
import shutil
import tempfile
import timeit
from pathlib import Path

import numpy as np

import adcc
from adcc import Const, f64

ROUNDS, BATCH = 200, 200


@adcc.export
def rosenbrock(x: float, y: float) -> float:
    return (1 - x) ** 2 + 100 * (y - x * x) ** 2


@adcc.export
def ridge(w: f64[:], X: Const[f64[:, :]], y: Const[f64[:]], lam: Const[float]) -> float:
    r = X @ w - y
    return r @ r + lam * (w @ w)


@adcc.export
def bilinear(u: f64[:], A: f64[:, :], v: f64[:]) -> float:
    return u @ (A @ v)


def rosenbrock_by_hand(x, y):
    gap = y - x * x
    return (1 - x) ** 2 + 100 * gap**2, (2 * (x - 1) - 400 * x * gap, 200 * gap)


def ridge_by_hand(w, X, y, lam):
    r = X @ w - y
    return r @ r + lam * (w @ w), 2 * (r @ X + lam * w)


def bilinear_by_hand(u, A, v):
    Av = A @ v
    return u @ Av, (Av, np.outer(u, v), u @ A)


def cases():
    """Each is a function, its value and gradient in NumPy, the positions of its active arguments, and the arguments."""
    short, long, matrix = map(np.random.default_rng(0).standard_normal, (3, 4, (4, 3)))
    yield rosenbrock, rosenbrock_by_hand, (0, 1), (0.5, 1.5)
    yield ridge, ridge_by_hand, 0, (short, matrix, long, 0.1)
    yield bilinear, bilinear_by_hand, (0, 1, 2), (long, matrix, short)


def libraries(folder):
    built = adcc.build(__file__, folder / "with" / "libcalls.so", extension=True)
    found = {"cffi": adcc.load(shutil.copy(built.library, folder)), "extension": adcc.load(built.library)}
    assert [library.ridge.uses_extension for library in found.values()] == [False, True]
    return found


def timer(statement, f, args):
    """The call is written out, as a user's would be."""
    names = {f"a{k}": arg for k, arg in enumerate(args)}
    return timeit.Timer(statement.format(", ".join(names)), globals={"f": f, **names})


def timers(compiled, function, by_hand, active, args):
    """By tool, for the value and for the value and gradient, once these are seen to be right."""

    def check(value, both):
        np.testing.assert_allclose([value, both[0]], function(*args), rtol=1e-12)
        expected = by_hand(*args)[1]
        for ours, theirs in zip(both[1], expected, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-12)

    found = {"NumPy": (timer("f({})", function, args), timer("f({})", by_hand, args))}
    for name, library in compiled.items():
        f = getattr(library, function.__name__)
        check(f(*args), f.value_and_grad(*args))
        found[name] = timer("f({})", f, args), timer("f.value_and_grad({})", f, args)
    if importlib.util.find_spec("jax"):
        import jax

        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_cpu_enable_async_dispatch", False)
        value, both, args = jax.jit(function), jax.jit(jax.value_and_grad(function, active)), jax.device_put(args)
        check(value(*args), both(*args))
        found["JAX"] = (
            timer("f({}).block_until_ready()", value, args),
            timer("f({})[0].block_until_ready()", both, args),
        )
    return found


def main():
    with tempfile.TemporaryDirectory() as folder:
        compiled = libraries(Path(folder))
    rows = {}
    for function, *case in cases():
        tools = timers(compiled, function, *case)
        for k, what in enumerate(("value", "value and gradient")):
            rounds = [[pair[k].timeit(BATCH) for pair in tools.values()] for _ in range(ROUNDS)]
            rows[f"`{function.__name__}`, {what}"] = np.min(rounds, axis=0) / BATCH * 1e6
    print(f"| µs a call | {' | '.join(tools)} |\n| --- |{' ---: |' * len(tools)}")
    for name, times in rows.items():
        print(f"| {name} | {' | '.join(f'{time:.2f}' for time in times)} |")


if __name__ == "__main__":
    main()
