"""Times `solve` and `cholesky` with their gradients against JAX, each on one core. Run benchmarks/setup first."""

import argparse
import importlib
import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
from race import CORE, ENVIRONMENT, PEER_PYTHON

MODEL = """
def solve_vector(a: f64[:, :], b: f64[:]) -> float:
    return np.sum(np.linalg.solve(a, b) ** 2)


def solve_matrix(a: f64[:, :], b: f64[:, :]) -> float:
    return np.sum(np.linalg.solve(a, b) ** 2)


def cholesky(a: f64[:, :], b: f64[:, :]) -> float:
    return np.sum(np.linalg.cholesky(a) * b)
"""
CALLS = 30


def cases(n):
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, n, n))
    return {"solve_vector": (a, b[0]), "solve_matrix": (a, b), "cholesky": (a @ a.T + n * np.eye(n), b)}


def adcc_lane(folder):
    import adcc

    (folder / "model.py").write_text(f"import numpy as np\nfrom adcc import f64\n{MODEL}")
    library = adcc.load(adcc.build(folder / "model.py", folder / "libmodel.so").library)
    return lambda name, args: lambda: getattr(library, name).value_and_grad(*args)


def jax_lane(folder):
    import jax

    (folder / "peer.py").write_text(f"from __future__ import annotations\nimport jax.numpy as np\n{MODEL}")
    sys.path.append(str(folder))

    def prepare(name, args):
        gradient = jax.jit(jax.value_and_grad(getattr(importlib.import_module("peer"), name), (0, 1)))
        args = jax.device_put(args)
        return lambda: jax.block_until_ready(gradient(*args))

    return prepare


def measure(lane, n):
    """For each case: the least CPU time of a call, the value, and the sum of each gradient."""
    with tempfile.TemporaryDirectory() as folder:
        prepare = {"adcc": adcc_lane, "jax": jax_lane}[lane](Path(folder))
        for name, args in cases(n).items():
            call = prepare(name, args)
            value, gradients = call()
            seconds = min(timeit.repeat(call, timer=time.process_time, repeat=CALLS, number=1))
            yield name, [seconds, float(value), *(float(np.sum(gradient)) for gradient in gradients)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("n", type=int, nargs="?", default=500, help="the order of the matrices")
    parser.add_argument("--lane", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.lane:
        print(json.dumps(dict(measure(options.lane, options.n))))
        return
    if not PEER_PYTHON.exists():
        parser.error(f"there is no {PEER_PYTHON}: run benchmarks/setup")
    os.sched_setaffinity(0, {CORE})
    ours, theirs = (
        json.loads(subprocess.check_output([python, __file__, str(options.n), "--lane", lane], env=ENVIRONMENT))
        for lane, python in (("adcc", sys.executable), ("jax", PEER_PYTHON))
    )
    print(f"{'value and gradient':<20}{'adcc ms':>10}{'JAX ms':>10}{'JAX / adcc':>12}")
    for name, (seconds, *numbers) in ours.items():
        np.testing.assert_allclose(numbers, theirs[name][1:], rtol=1e-6, err_msg=name)
        print(f"{name:<20}{1e3 * seconds:>10.2f}{1e3 * theirs[name][0]:>10.2f}{theirs[name][0] / seconds:>12.2f}")


if __name__ == "__main__":
    main()
