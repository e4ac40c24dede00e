"""Archives, as the system's linker and a C program see them."""

import os
import platform
import re
import shutil

import pytest
from handmade import STRICT, run

import adcc

MODEL = """\
import adcc
from adcc import Const, f64

@adcc.extern("weight")
def weight() -> float: ...

@adcc.export
def loss(x: f64[:]) -> float:
    total, w = 0.0, weight()
    for i in adcc.prange(len(x)):
        total += w * x[i] * x[i]
    return total
"""
# In C++ an inline function is in a section group, of which a linker keeps the first with that name.
KERNEL = 'inline double inner() { return %s; }\nextern "C" double weight() { return inner(); }\n'
HOST = """\
#include <dirent.h>
#include <stdio.h>
#include "one.h"
#include "two.h"

double weight(void) { return 100; }

int main(void) {
    static double values[100000], slopes[100000];
    adcc_f64_1 x = {values, {100000}}, d_x = {slopes, {100000}};
    adcc_context ctx = {0};
    double first, second;
    int tasks = -2;
    for (int i = 0; i < 100000; i++) values[i] = 1;
    ctx.threads = 2;
    if (one_loss(&ctx, &x, &first) || two_loss_grad(&ctx, &x, &second, &d_x)) return 1;
    for (DIR *folder = opendir("/proc/self/task"); readdir(folder);) tasks++;
    printf("%g %g %g %g %d", first, second, slopes[99999], weight(), tasks);
    one_context_free(&ctx);
}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two models, each with a C function of its own called `weight`."""
    folder = tmp_path_factory.mktemp("static")
    for name, weight in (("one", 2), ("two", 3)):
        (folder / f"{name}.py").write_text(MODEL)
        (folder / f"{name}.cpp").write_text(KERNEL % weight)
        run(folder, "c++", "-fPIC", "-c", f"{name}.cpp")
    run(folder, "ar", "rc", "libkernel.a", "two.o")
    adcc.build(folder / "one.py", folder / "libone.a", link=folder / "one.o")
    adcc.build(folder / "two.py", folder / "libtwo.a", link=folder / "libkernel.a")
    return folder


@pytest.mark.parametrize("options", [[], ["-static"], ["-Wl,--gc-sections", "-Wl,--fatal-warnings"]])
def test_two_models_keep_their_own_kernels_and_pools(folder, options):
    (folder / "host.c").write_text(HOST)
    run(folder, "cc", "-std=c99", *STRICT, *options, "host.c", "libone.a", "libtwo.a", "-lm", "-pthread", "-o", "host")
    assert run(folder, "./host") == "200000 300000 6 100 3"


def test_every_symbol_is_prefixed_and_in_the_index(folder):
    index, _, listing = run(folder, "nm", "-sg", "--defined-only", "libtwo.a").strip().partition("\n\n")
    symbols = re.findall(r"^\w+ \w (\S+)$", listing, re.M)
    assert "two_loss_grad" in symbols and all(name.startswith("two_") for name in symbols)
    assert sorted(re.findall(r"^(\S+) in ", index, re.M)) == sorted(symbols)


def test_python_gets_no_bindings(folder):
    assert not list(folder.glob("*_bindings.py")) and not os.access(folder / "libone.a", os.X_OK)
    with pytest.raises(ImportError, match="static library"):
        adcc.load(folder / "libone.a")


def test_a_missing_c_function_is_an_error_at_its_call(folder):
    with pytest.raises(adcc.CompileError, match=r"one\.py:9:.*'weight', which is not linked"):
        adcc.build(folder / "one.py", folder / "libmissing.a")


@pytest.mark.skipif(platform.machine() != "x86_64" or not shutil.which("valgrind"), reason="needs valgrind on x86-64")
def test_it_needs_no_tools_and_tests_the_cpu_before_the_hosts_constructors(tmp_path, monkeypatch):
    (tmp_path / "m.py").write_text("def f(x: float) -> float:\n    return x * x\n")
    (tmp_path / "host.c").write_text(
        '#include "m.h"\nstatic adcc_status status;\n'
        "__attribute__((constructor)) static void early(void) { status = m_f(NULL, 1, NULL); }\n"
        "int main(void) { return status != ADCC_UNSUPPORTED_CPU; }\n"
    )
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        patch.delenv("CC", raising=False)
        adcc.build(tmp_path / "m.py", tmp_path / "libm4.a", cpu="x86-64-v4")
    (tmp_path / "m4.h").rename(tmp_path / "m.h")
    run(tmp_path, "cc", "host.c", "libm4.a", "-lm", "-pthread", "-o", "host")
    run(tmp_path, "valgrind", "-q", "--tool=none", "./host")  # whose processor has no AVX-512
