"""The header's C++17 layer, in a program that calls every mode."""

import hashlib
import re
import signal
import subprocess
from importlib.resources import files
from pathlib import Path

import pytest
from handmade import STRICT, run

import adcc

HOST = Path(__file__).with_name("cxx_host.cpp")
EIGEN = Path("/usr/include/eigen3")
WITH_EIGEN = ["-std=c++20", "-DWITH_EIGEN", "-isystem", EIGEN]
needs_eigen = pytest.mark.skipif(not EIGEN.is_dir(), reason="needs libeigen3-dev")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cxx")
    adcc.build(HOST.with_name("cxx_model.py"), folder / "libm.a", prefix="m")
    return folder


@pytest.mark.parametrize(
    "options",
    [pytest.param(["-std=c++17", "-fsanitize=address"], id="17"), pytest.param(WITH_EIGEN, id="20", marks=needs_eigen)],
)
def test_the_host_gets_the_closed_forms(folder, options):
    run(folder, "c++", *options, *STRICT, "-Wshadow", "-Wconversion", "-I.", HOST, "libm.a", "-pthread", "-o", "host")
    assert run(folder, "./host") == "done\n"


@needs_eigen
def test_each_mistake_is_refused_with_its_reason(folder):
    command = ["c++", *WITH_EIGEN, "-DWITH_MISTAKES", "-fsyntax-only", "-ftrack-macro-expansion=0", "-I.", HOST]
    errors = subprocess.run(command, cwd=folder, capture_output=True, text=True).stderr
    reports = re.findall(r"cxx_host\.cpp:(\d+):\d+: +required from here\n.*static assertion failed: adcc: (.*)", errors)
    lines = enumerate(HOST.read_text().splitlines(), 1)
    expected = {number: found[1] for number, line in lines if (found := re.search(r'REFUSED\("(.*?)"', line))}
    assert len(expected) == 10
    for number, reason in expected.items():
        assert any(int(line) == number and reason in message for line, message in reports), number


def test_without_exceptions_a_failure_aborts(folder):
    (folder / "plain.cpp").write_text(
        'extern "C" {\n#include "m.h"\n}\n'
        "int main() { adcc::m::Context ctx; double x[1] = {}, y[2]; adcc::m::cubes(ctx, x, y); }\n"
    )
    run(folder, "c++", "-std=c++17", "-fno-exceptions", "-fno-rtti", *STRICT, "plain.cpp", "libm.a", "-o", "plain")
    done = subprocess.run(["./plain"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == -signal.SIGABRT and done.stderr.startswith("ValueError: cxx_model.py:")


def test_the_shared_part_is_as_it_was_released():
    """A program may mix the headers of several releases. Put what is new in another namespace; see the file."""
    text = (files("adcc.runtime") / "adcc.hpp").read_text().partition("#endif  // ADCC_CXX_V1")[0]
    code = re.sub(r"//.*|\s", "", text)
    assert hashlib.sha256(code.encode()).hexdigest()[:16] == "26f2bc1c8d9e9f97"
