"""`--cpu portable` picks the newest code that the CPU runs, and other libraries refuse a CPU that is too old."""

import platform
import re
import runpy
import shutil

import numpy as np
import pytest
from handmade import STRICT, run

import adcc
from adcc.codegen.target import Target

emulated = pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="needs x86-64, and qemu-user"
)

MODEL = """
import numpy as np
import adcc
from adcc import Const, f64

@adcc.extern("note_caller")
def note_caller() -> None:
    pass

def loss(W: f64[:, :], X: Const[f64[:, :]]) -> float:
    note_caller()
    print(f"{len(X):4} rows")
    H = X @ W
    total = np.sum(np.tanh(H) + np.log1p(np.exp(H)))
    for i in adcc.prange(len(X)):
        total += np.sin(H[i, 0]) * np.floor(8.0 * X[i, 1])
    return total
"""
CALLER = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

void note_caller(void) {
    Dl_info library;
    dladdr(__builtin_return_address(0), &library);
    printf("%lx\n", (long)((char *)__builtin_return_address(0) - (char *)library.dli_fbase));
}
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
    double value;
    for (int i = 0; i < K * K; i++) w[i] = 0.2 * sin(i * i);
    for (int i = 0; i < N * K; i++) x[i] = cos(i * i);
    if (model_loss(&ctx, &W, &X, &value) || model_loss_grad(&ctx, &W, &X, NULL, &dW)) return 1;
    if (model_loss_augmented(&ctx, &W, &X, NULL, &tape) || model_loss_reverse(&ctx, &tape, 1.0, &shadow)) return 2;
    printf("%.17g\n", value);
    for (int i = 0; i < K * K; i++) printf("%.17g %.17g\n", combined[i], split[i]);
    model_loss_tape_free(&tape);
    model_context_free(&ctx);
    return 0;
}
"""


def compile_host(folder, text):
    (folder / "host.c").write_text(text)
    run(folder, "cc", "-std=c99", *STRICT, "host.c", "-L.", "-lmodel", "-lm", "-Wl,-rpath,$ORIGIN", "-o", "host")


@pytest.fixture(scope="module")
def portable(tmp_path_factory):
    folder = tmp_path_factory.mktemp("portable")
    (folder / "model.py").write_text(MODEL)
    (folder / "caller.c").write_text(CALLER)
    adcc.build(folder / "model.py", folder / "libmodel.so", cpu="portable", link=folder / "caller.c")
    compile_host(folder, HOST)
    return folder


def newest_here():
    native = Target.named("native")
    return "x86-64-v4" if native.has("avx512vl") else "x86-64-v3" if native.has("avx2") else "x86-64"


@emulated
@pytest.mark.parametrize(
    "cpu, variant",
    [
        ("Opteron_G1", "x86-64"),
        ("SandyBridge", "x86-64"),
        ("Haswell,-fma", "x86-64"),
        ("Haswell,-xsave", "x86-64"),  # as when the operating system does not save the wide registers
        ("Haswell", "x86-64-v3"),
        (None, newest_here()),
    ],
)
def test_the_newest_usable_variant_runs_and_is_right(portable, cpu, variant):
    lines = run(portable, *(["qemu-x86_64", "-cpu", cpu] if cpu else []), "./host").splitlines()
    callers = run(portable, "addr2line", "-f", "-e", "libmodel.so", *lines[0:6:2]).splitlines()[::2]
    assert [(re.findall(r"x86-64-v\d$", name) or ["x86-64"])[0] for name in callers] == [variant] * 3
    assert "??" not in callers and lines[1:6:2] == ["  37 rows"] * 3

    W, X = 0.2 * np.sin(np.arange(19 * 19) ** 2).reshape(19, 19), np.cos(np.arange(37 * 19) ** 2).reshape(37, 19)
    H = X @ W
    adjoint = 1 - np.tanh(H) ** 2 + 1 / (1 + np.exp(-H))
    adjoint[:, 0] += np.cos(H[:, 0]) * np.floor(8.0 * X[:, 1])
    assert float(lines[6]) == pytest.approx(runpy.run_path(portable / "model.py")["loss"](W, X), rel=1e-13)
    for gradient in np.loadtxt(lines[7:]).T:
        np.testing.assert_allclose(gradient, (X.T @ adjoint).ravel(), rtol=1e-12, atol=1e-12)


@emulated
def test_the_variants_have_their_own_vectors_and_share_the_rest(portable):
    code = run(portable, "objdump", "-d", "--no-show-raw-insn", "libmodel.so")
    widest = {}
    for name, body in re.findall(r"^\w+ <([^\n]*)>:\n(.*?)\n\n", code, re.MULTILINE | re.DOTALL):
        widest.setdefault(name.partition(".x86-64-")[2], set()).update(re.findall(r"%([yz])mm", body))
    assert widest == {"": set(), "v3": {"y"}, "v4": {"y", "z"}}
    assert len(re.findall(r" adcc\.pool\b", run(portable, "nm", "libmodel.so"))) == 1


def test_elsewhere_portable_is_the_baseline():
    assert Target.named("portable", "aarch64-linux-gnu") == Target.named("generic", "aarch64-linux-gnu")


EVERY_MODE = """
import adcc
from adcc import f64

@adcc.export(modes=("jvp", "hvp", "jacobian", "hessian", "sparse_jacobian"))
def f(x: f64[:]) -> float:
    return x[0] * x[1]

@adcc.export
def threaded(x: f64[:]) -> None:
    for i in adcc.prange(len(x)):
        x[i] = 0.0
"""
REFUSED = r"""
#include <stdio.h>
#include <string.h>
#include "model.h"

int main(void) {
    static char buffer[1 << 16];
    static model_f_tape tape;
    static adcc_pattern pattern;
    adcc_context ctx = {0};
    model_context_use(&ctx, buffer, sizeof buffer);
    memset(&pattern, 0xff, sizeof pattern);
    if (model_f_sparse_jacobian_pattern(&ctx, 0, 0, &pattern) != ADCC_UNSUPPORTED_CPU || pattern.nonzeros) return 1;
    CALLS
    puts(ctx.message);
    model_f_tape_free(&tape);
    model_f_pattern_free(&pattern);
    model_context_free(&ctx);
    return model_f_tape_bytes(&tape) != 0 || !*model_build_id();
}
"""


@emulated
def test_an_older_cpu_is_refused_by_every_entry(tmp_path):
    (tmp_path / "model.py").write_text(EVERY_MODE)
    built = adcc.build(tmp_path / "model.py", tmp_path / "libmodel.so", cpu="x86-64-v3")
    entries = re.findall(r"^adcc_status (model_\w+)\((.*?)\);", built.header.read_text(), re.MULTILINE | re.DOTALL)
    calls = [
        f'printf("%d\\n", {name}(&ctx{", 0" * given.count(",")}) == ADCC_UNSUPPORTED_CPU);' for name, given in entries
    ]
    compile_host(tmp_path, REFUSED.replace("CALLS", "\n".join(calls)))
    *refused, message = run(tmp_path, "qemu-x86_64", "-cpu", "Opteron_G1", "./host").splitlines()
    assert refused == ["1"] * 15
    assert "model.py:10: this library was built for a x86-64-v3 CPU" in message
