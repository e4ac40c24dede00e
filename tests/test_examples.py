"""The programs in examples/ build as their comments say, and print the right numbers."""

import re
import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from handmade import STRICT, run

ROOT = Path(__file__).parents[1]
BEST_FIT = pytest.approx([2.0, 0.5, 3.0], abs=0.01)


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(ROOT / "examples", tmp_path / "examples")


def host_output(folder, model, *compile_command):
    run(folder, sys.executable, "-m", "adcc", "build", f"{model}.py")
    run(folder, *compile_command, *STRICT, "-L.", f"-l{model}", "-lm", "-Wl,-rpath,$ORIGIN", "-o", "host")
    return run(folder, "env", "-i", "./host")


def numbers(text):
    return [float(word) for word in re.findall(r"-?\d+\.\d+", text)]


def test_the_c_host_fits_the_model(folder):
    first_loss, *_, last_loss, amplitude, decay, frequency = numbers(
        host_output(folder, "model", "cc", "-std=c99", "fit.c")
    )
    loss = runpy.run_path(folder / "model.py")["loss"]
    t = 0.025 * np.arange(200)
    y = 2.0 * np.exp(-0.5 * t) * np.cos(3.0 * t) + 0.02 * np.sin(np.arange(200) ** 2)
    assert [amplitude, decay, frequency] == BEST_FIT
    assert first_loss == pytest.approx(loss([1.0, 1.0, 2.5], t, y), abs=1e-6)
    assert last_loss == pytest.approx(loss([amplitude, decay, frequency], t, y), abs=1e-6)


def test_the_cpp_host_differentiates_its_own_loop(folder):
    position, *gradient = numbers(host_output(folder, "spring", "c++", "-std=c++17", "simulate.cpp"))
    step = runpy.run_path(folder / "spring.py")["step"]

    def final_position(inputs):
        state = inputs[:2].copy()
        for _ in range(500):
            step(state, *inputs[2:], 0.01)
        return state[0]

    inputs, tiny = np.array([1.0, 0.0, 4.0, 0.3]), 1e-30
    complex_steps = [final_position(inputs + 1j * tiny * direction).imag / tiny for direction in np.eye(4)]
    assert position == pytest.approx(final_position(inputs), abs=1e-9)
    assert gradient == pytest.approx(complex_steps, abs=1e-9)


def test_the_python_script_fits_the_model(folder):
    *_, last_step, fit = run(folder, sys.executable, "gauss_newton.py").splitlines()
    assert float(last_step.split()[-1]) < 1e-4
    assert numbers(fit) == BEST_FIT


def test_the_readme_shows_the_model_of_the_examples():
    shown = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    assert shown in (ROOT / "examples/model.py").read_text()
