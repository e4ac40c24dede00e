"""The examples of docs/solvers.md converge, each run by examples/run against the real package."""

import importlib.util
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize

EXAMPLES = Path(__file__).parents[1] / "examples"


def output_of(name):
    if missing := runpy.run_path(EXAMPLES / "run")["missing_packages"]([name]):
        pytest.skip(f"not installed: {', '.join(missing)}")
    command = [sys.executable, EXAMPLES / "run", "--python", sys.executable, "-v", name]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def numbers(pattern, text):
    return np.array(re.findall(pattern.replace("#", r"\s*(-?[\d.]+)"), text), float)


def test_casadi_finds_the_least_effort_for_the_crane():
    if not importlib.util.find_spec("casadi"):
        pytest.skip("the Python package casadi is not installed")
    (effort,) = numbers("effort #", output_of("casadi"))
    step = runpy.run_path(EXAMPLES / "casadi/crane.py")["step"]

    def miss(controls):
        state = np.zeros(4)
        for acceleration in controls:
            state = step(state, acceleration, 0.1)
        return state - [5, 0, 0, 0]

    ends = {"type": "eq", "fun": miss}
    best = minimize(lambda u: 0.1 * u @ u, np.zeros(40), bounds=[(-2, 2)] * 40, constraints=ends, tol=1e-9)
    assert best.success and effort == pytest.approx(best.fun, rel=1e-5)


def test_ceres_leaves_only_the_noise():
    ((before, after),) = numbers("# before, # after", output_of("ceres"))
    assert before > 10 and after == pytest.approx(0.5, rel=0.03)


def test_ipopt_swings_the_pole_up():
    output = output_of("ipopt")
    assert "No errors detected by derivative checker" in output
    assert "EXIT: Optimal Solution Found" in output
    assert numbers("position # +angle #", output)[[0, -1]].tolist() == [[0, 0], [1, 3.142]]
    assert numbers(r"Iterations\.+: #", output) < 40  # Newton's pace, which takes a right Hessian
    assert all(numbers("# colours", output) <= 10)  # a row touches two moments at most


def test_mpi_ranks_agree_with_one():
    together, alone = numbers("ranks # +steps # +loss # +w # # # #", output_of("mpi"))
    assert (together[0], alone[0]) == (3, 1)
    assert together[1:] == pytest.approx(alone[1:], abs=2e-9)
    assert together[3:] == pytest.approx([1, -2, 0.5, 0], abs=0.05)  # the weights that made the labels
