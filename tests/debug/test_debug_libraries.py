"""A library built with `--debug`: from Python in every mode, from C, and under gdb."""

import re
import runpy
import shutil
import subprocess

import numpy as np
import pytest

import adcc

MODEL = """\
import numpy as np
import adcc
from adcc import f32, f64
from debugged_helper import soft


@adcc.export(modes=("jvp", "hessian", "sparse_jacobian"))
def loss(x: f64[:]) -> float:
    a = x - 1.0
    total = 0.0
    for i in range(len(a)):
        total += soft(a[i])
    b = np.sqrt(a)
    return total + np.sum(3.0 * b)


@adcc.export
def threaded(x: f32[:]) -> float:
    total = 0.0
    for i in adcc.prange(len(x)):
        total += np.sqrt(x[i])
    return total
"""

HELPER = """\
import math


def soft(v):
    w = math.sin(v)
    return w * v
"""

HOST = """\
#include <stdio.h>
#include "model.h"

int main(void) {
    double x[] = {5, 2}, d_x[2], result;
    adcc_f64_1 given = {x, {2}}, gradient = {d_x, {2}};
    adcc_context ctx = {0};
    if (model_loss_grad(&ctx, &given, &result, &gradient) == ADCC_OK) printf("slope %.6f\\n", d_x[1]);
    x[1] = 0;
    if (model_loss_grad(&ctx, &given, &result, &gradient) == ADCC_NOT_FINITE) puts(ctx.message);
    model_context_free(&ctx);
}
"""

SLOPE = f"slope {np.sin(1) + np.cos(1) + 1.5:.6f}"
NAN = "model.py:13: the value of `np.sqrt(a)` is nan, for the operand -1.0"

with_gdb = pytest.mark.skipif(not shutil.which("gdb"), reason="needs gdb")


def run(folder, *command):
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True, timeout=120).stdout


def gdb(folder, *commands):
    options = [word for command in ("set breakpoint pending on", *commands) for word in ("-ex", command)]
    return run(folder, "gdb", "-q", "-nx", "-batch", *options, "./host")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("debug")
    for name, text in {"model.py": MODEL, "debugged_helper.py": HELPER, "host.c": HOST}.items():
        (folder / name).write_text(text)
    adcc.build(folder / "model.py", folder / "libmodel.so", debug=True)
    run(folder, "cc", "-g", "host.c", "-o", "host", "-L.", "-lmodel", "-Wl,-rpath,$ORIGIN")
    return folder


def test_every_mode_is_right_or_names_the_line(folder, monkeypatch):
    loss, x = adcc.load(folder / "libmodel.so").loss, np.array([5.0, 2.0])
    a = x - 1
    slopes = np.sin(a) + a * np.cos(a) + 1.5 / np.sqrt(a)
    monkeypatch.syspath_prepend(folder)
    assert loss(x) == pytest.approx(runpy.run_path(folder / "model.py")["loss"](x))
    for mode, expected in [
        (loss.grad, slopes),
        (lambda x: loss.reverse(loss.augmented(x)[1]), slopes),
        (lambda x: loss.jvp(x, tangents={"x": np.ones(2)})[1], slopes.sum()),
        (lambda x: loss.sparse_jacobian(x).data, slopes),
        (loss.hessian, np.diag(2 * np.cos(a) - a * np.sin(a) - 0.75 * a**-1.5)),
    ]:
        with pytest.raises(FloatingPointError, match=re.escape(NAN)):
            mode([5.0, 0.0])
        with pytest.raises(FloatingPointError, match=r"model\.py:13: the derivative of `np\.sqrt\(a\)`"):
            mode([5.0, 1.0])
        assert mode(x) == pytest.approx(expected)


@pytest.mark.parametrize("last, what", [(-1, "value"), (0, "derivative")])
def test_threads_and_float32(folder, last, what):
    x = np.ones(100_000, np.float32)
    x[-1] = last
    with pytest.raises(FloatingPointError, match=rf"model\.py:21: the {what} of"):
        adcc.load(folder / "libmodel.so").threaded.grad(x)


def test_the_status_in_c(folder):
    assert run(folder, "./host").splitlines() == [SLOPE, NAN]


@with_gdb
def test_gdb_steps_forwards_and_then_in_reverse(folder):
    lines = [int(n) for n in re.findall(r"^(\d+)\t", gdb(folder, "break loss", "run", *["next"] * 16), re.MULTILINE)]
    loop = [11, 12, 11, 12, 11]
    assert lines[:7] == [9, *loop, 13]
    assert lines[7:15] == [14, 13, *loop, 9]


@with_gdb
def test_gdb_stops_in_a_helper_in_both_sweeps_and_goes_on(folder):
    text = gdb(folder, "break debugged_helper.py:5", "run", "backtrace", *["continue"] * 6)
    assert re.search(r"#0 +soft \(\) at \S*debugged_helper\.py:5\n#1 +loss \(\) at \S*model\.py:12\n", text)
    assert re.search(r"in model_loss_grad \(\).*\n.* in main \(\) at host\.c:8", text)
    assert text.count("5\t    w = math.sin(v)") == 6  # two iterations in each sweep; then two before the NaN
    assert SLOPE in text and "exited normally" in text


@with_gdb
def test_gdb_stops_at_the_failure(folder):
    text = gdb(folder, "break adcc.fail", "run", "up")
    assert "13\t    b = np.sqrt(a)" in text
