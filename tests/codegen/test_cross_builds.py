"""`--target`: one C host gives the same gradient on this machine and, under qemu, on the other architecture."""

import platform
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from handmade import STRICT, run

import adcc

OTHER, OLDEST, NEWER = (
    ("x86_64", "Nehalem", "x86-64-v3") if platform.machine() == "aarch64" else ("aarch64", "cortex-a53", "neoverse-v2")
)
TRIPLE = f"{OTHER}-linux-gnu"
emulated = pytest.mark.skipif(
    not (shutil.which(f"{TRIPLE}-gcc") and shutil.which(f"qemu-{OTHER}")), reason="needs the packages in .ci/run"
)

MODEL = """
import numpy as np
from adcc import Const, f32, f64

def depth(n):
    return 0 if n == 0 else depth(n - 1) + 1

def loss(W: f64[:, :], X: Const[f64[:, :]], scale: Const[f32], damp: bool, steps: int) -> float:
    H = X
    for _ in range(depth(steps)):
        H = np.tanh(H @ W) + np.sin(X)
    total = np.sum(np.log1p(np.exp(H * scale))) + np.sum((2.0 + H[:, 0] * H[:, 0]) ** 1.3)
    for i in range(H.shape[0]):
        if damp and H[i, 1] > 0:
            total -= np.cos(H[i, 1])
    return total
"""
HOST = r"""
#include <math.h>
#include <stdio.h>
#include "model.h"

enum { N = 37, K = 19 };

int main(void) {
    static double w[K * K], x[N * K], combined[K * K], split[K * K];
    adcc_f64_2 W = {w, {K, K}}, X = {x, {N, K}}, dW = {combined, {K, K}}, shadow = {split, {K, K}};
    adcc_context ctx = {0};
    model_loss_tape tape;
    double value, again;
    for (int i = 0; i < K * K; i++) w[i] = 0.2 * sin(i * i);
    for (int i = 0; i < N * K; i++) x[i] = cos(i * i);
    if (model_loss_grad(&ctx, &W, &X, 0.5f, true, 3, &value, &dW)) return puts(ctx.message), 0;
    if (model_loss_augmented(&ctx, &W, &X, 0.5f, true, 3, &again, &tape)) return 1;
    model_loss(&ctx, &W, &X, 0.5f, false, -1, NULL);
    puts(ctx.message);
    X.shape[1] = 5;
    model_loss(&ctx, &W, &X, 0.5f, false, 1, NULL);
    puts(ctx.message);
    for (int i = 0; i < K * K; i++) w[i] = NAN;
    if (model_loss_reverse(&ctx, &tape, 1.0, &shadow)) return 2;
    printf("%.17g %.17g\n", value, again);
    for (int i = 0; i < K * K; i++) printf("%.17g %.17g\n", combined[i], split[i]);
    model_loss_tape_free(&tape);
    model_context_free(&ctx);
    return 0;
}
"""


def build_host(folder, compiler, model=MODEL, host=HOST, **options):
    (folder / "model.py").write_text(model)
    (folder / "host.c").write_text(host)
    adcc.build(folder / "model.py", folder / "libmodel.so", **options)
    run(folder, compiler, "-std=c99", *STRICT, "host.c", "-L.", "-lmodel", "-lm", "-Wl,-rpath,$ORIGIN", "-o", "host")


def emulate(folder, cpu):
    return run(folder, f"qemu-{OTHER}", "-cpu", cpu, "-L", f"/usr/{TRIPLE}", "./host").splitlines()


@pytest.fixture(scope="module")
def native(tmp_path_factory):
    folder = tmp_path_factory.mktemp("native")
    build_host(folder, "cc")
    return folder, run(folder, "./host").splitlines()


def assert_same(lines, expected):
    assert lines[:2] == expected[:2]
    np.testing.assert_allclose(np.loadtxt(lines[2:]), np.loadtxt(expected[2:]), rtol=1e-11, atol=1e-11)


def test_the_native_host_is_right(native):
    folder, lines = native
    loss, numbers = runpy.run_path(folder / "model.py")["loss"], np.loadtxt(lines[2:])
    W, X = 0.2 * np.sin(np.arange(19 * 19) ** 2).reshape(19, 19), np.cos(np.arange(37 * 19) ** 2).reshape(37, 19)
    direction = np.random.default_rng(0).normal(size=W.shape)
    below, at, above = (loss(W + h * direction, X, np.float32(0.5), True, 3) for h in (-1e-6, 0, 1e-6))
    assert "maximum recursion depth" in lines[0] and "model.py:11" in lines[1]
    assert numbers[0] == pytest.approx([at, at], rel=1e-12)
    assert direction.ravel() @ numbers[1:] == pytest.approx([(above - below) / 2e-6] * 2, rel=1e-6)


@emulated
def test_the_default_cpu_runs_on_an_old_machine(native, tmp_path):
    build_host(tmp_path, f"{TRIPLE}-gcc", target=TRIPLE)
    assert_same(emulate(tmp_path, OLDEST), native[1])
    with pytest.raises(ImportError, match=f"was built for {OTHER}"):
        adcc.load(tmp_path / "libmodel.so")


@emulated
def test_a_newer_cpu_is_tested_for(native, tmp_path, monkeypatch):
    monkeypatch.setenv("CC", "cc")  # for this machine, so it is passed over
    build_host(tmp_path, f"{TRIPLE}-gcc", target=f"{OTHER}-unknown-linux-gnu", cpu=NEWER)
    assert_same(emulate(tmp_path, "max"), native[1])
    assert f"built for a {NEWER} CPU" in emulate(tmp_path, OLDEST)[0]


@emulated
def test_a_list_of_float32_arrays_is_fitted_alike(tmp_path):
    examples = Path(__file__).parents[2] / "examples/from_enzyme"
    model, host = (examples / "regression.py").read_text(), (examples / "run_regression.c").read_text()
    host = host.replace('"regression.h"', '"model.h"')

    def numbers(lines):
        return [float(word) for word in re.findall(r"-?\d+\.\d+", " ".join(lines))]

    build_host(tmp_path, "cc", model, host, prefix="regression")
    here = numbers(run(tmp_path, "./host").splitlines())
    build_host(tmp_path, f"{TRIPLE}-gcc", model, host, prefix="regression", target=TRIPLE)
    assert numbers(emulate(tmp_path, OLDEST)) == pytest.approx(here, rel=1e-4)
    assert here[2:] == pytest.approx([1, 2, 3, 4, 5, 0.5], abs=0.02)


@pytest.mark.parametrize(
    "options, message",
    [
        (["--target", "riscv64-linux-gnu"], "choose from x86_64-linux-gnu, aarch64-linux-gnu"),
        (["--target", "aarch64-apple-ios"], "unknown target"),
        (["--target", ""], "unknown target"),
        (["--target", TRIPLE, "--cpu", "native"], f"unknown CPU 'native' for {OTHER}"),
        (["--target", TRIPLE], f"apt install gcc-{TRIPLE.replace('_', '-')}"),
    ],
)
def test_what_cannot_be_built_is_a_usage_error(tmp_path, options, message):
    (tmp_path / "model.py").write_text("def f(x: float) -> float:\n    return x\n")
    without_zig = "import sys; sys.modules['ziglang'] = None; from adcc.cli.main import main; main()"
    command = [sys.executable, "-B", "-c", without_zig, "build", "model.py", *options]
    done = subprocess.run(command, cwd=tmp_path, env={"PATH": ""}, capture_output=True, text=True)
    assert done.returncode == 2 and message in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["model.py"]
