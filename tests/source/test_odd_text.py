"""Docstrings, messages and paths that would mean something in C, LLVM IR, JavaScript, Make, CMake or a shell."""

import contextlib
import os
import shutil
import sys
import time
from pathlib import Path

import llvmlite.binding as llvm
import numpy as np
import pytest
from click.testing import CliRunner
from handmade import run
from hosting import bindings_of, needs_wasm, printed_by_host, value_in_node

import adcc
from adcc.cli.main import main

TEXT = "*/ /* // ??/ %s %n %% {0} {x} ${x} `x` \\00 \\n \"\"\" ''' ; @g !0 #if θ \u202e \u2028 \x1b[m\t\f\n*\\\n/ \\"
PATH = 'it\'s a "θ" %s $(x) `y` #1, & (z)'
MODEL = f"""
import adcc
from adcc import f64

TEXT = {TEXT!r}
Odd = type("Odd%s", (ValueError,), {{}})

@adcc.extern("twice")
def twice(n: int) -> int:
    return 2 * n

def f(x: f64[3], n: int):
    {TEXT + chr(0) + chr(0xD800)!r}
    if n == 1:
        raise Odd(TEXT)
    assert n != 2, f"{{TEXT}}{{n}}{{TEXT}}"
    if n == 3:
        print(TEXT, f"{{x[0]:%>5}}")
    y = x * {{"*/ ??/": x}}["*/ ??/"]  # */ \\
    return twice(n + 1) * (y @ y)
"""
X = np.array([1.0, 2.0, 3.0])
RAISED, ASSERTED = f"{PATH}.py:15: {TEXT}", f"{PATH}.py:16: {TEXT}2{TEXT}"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("text") / PATH).mkdir()
    (folder / f"{PATH}.py").write_text(MODEL, encoding="utf-8")
    (folder / "two.h").write_text("#define TWO 2\n")
    (folder / f"{PATH}.c").write_text('#include "two.h"\nlong long twice(long long n) { return TWO * n; }\n')
    return folder


def built(folder, library, **options):
    return adcc.build(folder / f"{PATH}.py", folder / library, link=folder / f"{PATH}.c", prefix="m", **options)


@pytest.fixture(scope="module")
def outputs(folder):
    return built(folder, f"lib{PATH}.so", debug=True, emit=["ir", "llvm", "asm"])


@pytest.mark.parametrize("loaded", [False, True])
def test_from_python(outputs, loaded, capfd):
    m = adcc.load(outputs.library) if loaded else bindings_of(outputs)
    assert np.array_equal(m.f.grad(X, 0), 8 * X**3)
    assert m.f.__doc__.split() == (TEXT + "\0\\ud800").split()
    with pytest.raises(ValueError) as raised:
        m.f(X, 1)
    with pytest.raises(AssertionError) as asserted:
        m.f(X, 2)
    assert (type(raised.value).__name__, str(raised.value), str(asserted.value)) == ("Odd%s", RAISED, ASSERTED)
    assert m.f(X, 3) == 8 * 98 and capfd.readouterr().out == f"{TEXT} %%1.0\n"


@pytest.mark.parametrize("language", ["c", "c++"])
def test_from_c(outputs, language):
    body = """
        double data[] = {1, 2, 3}, y;
        adcc_f64_1 x = {data, {3}};
        if (m_f(&ctx, &x, 0, &y) == ADCC_OK && m_f(&ctx, &x, 2, NULL) == ADCC_RAISED) printf("%g %s", y, ctx.message);
    """
    assert printed_by_host(outputs, language, body) == f"196 {ASSERTED}"


def test_the_listings_are_still_llvm_and_assembly(outputs):
    llvm.parse_assembly(outputs.listings["llvm"].read_text(encoding="utf-8")).verify()
    assert "\x1b" not in "".join(path.read_text(encoding="utf-8") for path in outputs.listings.values())


@pytest.fixture(scope="module")
def for_casadi(folder):
    with contextlib.chdir(folder):
        return built(Path(), "libgrad.so", casadi=True, depfile="grad.d")


def test_the_adapter_for_casadi_compiles(for_casadi):
    assert adcc.load(for_casadi.library).f(X, 0) == 196


@needs_wasm
def test_from_javascript(folder, tmp_path):
    (tmp_path / "twice.c").write_text("long long twice(long long n) { return 2 * n; }")  # zig takes no " in its path
    outputs = adcc.build(folder / f"{PATH}.py", folder / f"{PATH}.wasm", link=tmp_path / "twice.c", target="wasm32")
    calls = "[m.f([1, 2, 3], 3), printed, failure(() => m.f([1, 2, 3], 1))]"
    found = value_in_node(outputs, calls)
    assert found == [8 * 98, f"{TEXT} %%1.0\n", ["Odd%s", RAISED]]


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
@pytest.mark.parametrize("source", [f"{PATH}.py", f"{PATH}.c", "two.h"])
def test_make_follows_the_depfile(folder, for_casadi, source):
    (folder / "Makefile").write_text("libgrad.so:\n\t@echo due\n-include grad.d\n")
    now = time.time()
    for each in folder.iterdir():
        os.utime(each, (now - 1, now - 1))
    os.utime(for_casadi.library, (now, now))
    assert "due" not in run(folder, "make")
    os.utime(folder / source, (now + 1, now + 1))
    assert "due" in run(folder, "make")


@pytest.mark.skipif(not (shutil.which("cmake") and shutil.which("ninja")), reason="needs cmake and ninja")
def test_cmake_passes_paths_on(tmp_path):
    (source := tmp_path / "Ada's θ (1)").mkdir()
    (source / "2d 'model' & $x.py").write_text("def f(x: float):\n    return x * x\n")
    (source / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nproject(host NONE)\nfind_package(adcc REQUIRED)\n"
        "adcc_add_library(grad [[2d 'model' & $x.py]] SHARED)\n"
    )
    package = os.path.join(os.path.dirname(adcc.__file__), "cmake")
    run(source, "cmake", "-G", "Ninja", "-B", "build", f"-Dadcc_DIR={package}", f"-DADCC_EXECUTABLE={sys.executable}")
    run(source / "build", "ninja")
    assert adcc.load(source / "build/grad.adcc/libgrad.so").f.grad(3.0) == 6.0


def test_a_name_and_a_terminal_that_are_not_utf_8(tmp_path):
    try:
        (model := tmp_path / os.fsdecode(b"caf\xe9.py")).write_text("def f(θ: float):\n    return θ * θ\n", "utf-8")
    except OSError:
        pytest.skip("the file system takes only UTF-8")
    outputs = adcc.build(model, tmp_path / "libgrad.so", debug=True)
    assert adcc.load(outputs.library).f.grad(θ=3.0) == bindings_of(outputs).f.grad(θ=3.0) == 6
    done = CliRunner(charset="ascii").invoke(main, ["explain", str(model)])
    assert done.exit_code == 0 and "return \\u03b8 * \\u03b8" in done.output
