"""A new build takes the place of one that is in use, or only some of its files do."""

import importlib
import os
import shutil
import subprocess
import sys

import cffi
import pytest
from handmade import STRICT, run

import adcc
from adcc.outputs import write_all

HOST = r"""
#include <stdio.h>
#include "m.h"
int main(void) {
    double x, slope;
    while (scanf("%lf", &x) == 1 && m_f_grad(NULL, x, NULL, &slope) == ADCC_OK) {
        printf("%g\n", slope);
        fflush(stdout);
    }
    return 0;
}
"""


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    """By the factor in f(x) = factor * x * x."""
    built = {}
    for factor in 2, 3:
        folder = tmp_path_factory.mktemp("build")
        (folder / "m.py").write_text(f"def f(x: float): return {factor} * x * x\n")
        built[factor] = adcc.build(folder / "m.py", folder / "libsquare.so")
    return built


@pytest.fixture
def install(builds, tmp_path):
    """The last step of a build."""

    def install(factor):
        built = builds[factor]
        texts = {"m.h": built.header, "m_bindings.py": built.bindings}
        contents = {tmp_path / name: path.read_text().partition("\n")[2] for name, path in texts.items()}
        write_all({tmp_path / built.library.name: built.library.read_bytes(), **contents})
        return tmp_path / built.library.name

    return install


@pytest.fixture
def imported(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", False)

    def imported():
        importlib.invalidate_caches()
        importlib.import_module("m_bindings")
        return sys.modules.pop("m_bindings")

    return imported


def test_a_running_c_host_keeps_its_code(install, tmp_path):
    library = install(2)
    (tmp_path / "host.c").write_text(HOST)
    run(tmp_path, "cc", *STRICT, "host.c", library.name, "-Wl,-rpath,$ORIGIN", "-o", "host")
    with subprocess.Popen(tmp_path / "host", stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as host:
        for factor in 3, 2, 3:
            host.stdin.write(b"5\n")
            assert host.stdout.readline() == b"20\n"
            install(factor)
        assert host.communicate(b"1\n")[0] == b"4\n" and host.returncode == 0


def test_python_keeps_its_code_and_tapes_and_a_new_import_gets_the_new(install, imported, tmp_path):
    modules, tapes = [], []
    for factor in 2, 3:
        install(factor)
        os.utime(tmp_path / "m_bindings.py", (1, 1))  # as if both were built within one second
        modules.append(imported())
        tapes.append(modules[-1].f.augmented(5.0)[1])
    assert [m.f.reverse(tape) for m, tape in zip(modules, tapes, strict=True)] == [20, 30]


@pytest.mark.parametrize("opening", [0, 1])
def test_a_build_between_reading_a_library_and_opening_it(install, monkeypatch, opening):
    def dlopen(ffi, *arguments, real=cffi.FFI.dlopen):
        if len(opened) == opening:
            install(3)
        opened.append(arguments)
        return real(ffi, *arguments)

    opened = []
    adcc.load(install(3))  # from now on, the plain name gives this code
    library = install(2)
    monkeypatch.setattr(cffi.FFI, "dlopen", dlopen)
    assert adcc.load(library).f.grad(5.0) == 30
    assert adcc.load(install(2)).f.grad(5.0) == 20


def test_an_import_between_two_renames_is_refused_and_the_next_works(install, imported, builds):
    library = install(3)
    library.unlink()
    shutil.copy(builds[2].library, library)
    with pytest.raises(ImportError, match="different builds"):
        imported()
    assert adcc.load(library).f.grad(5.0) == 20
    install(3)
    assert imported().f.grad(5.0) == 30
