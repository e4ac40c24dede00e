"""The CMake package, in projects of a user's."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from handmade import run
from scipy.optimize import minimize

pytestmark = pytest.mark.skipif(not shutil.which("cmake"), reason="needs cmake")

PROJECT = {
    "CMakeLists.txt": """\
cmake_minimum_required(VERSION 3.21)
project(host C)
find_package(adcc 0.1 REQUIRED)
add_subdirectory(models)
add_executable(host host.c)
target_link_libraries(host PRIVATE grad)
""",
    "models/CMakeLists.txt": """\
add_library(kernel SHARED kernel.c)
adcc_add_library(grad "my model.py" EXPORT f WRT x MODE jvp PREFIX p LINK kernel)
""",
    "models/kernel.c": "double weight(void) { return 5; }\n",
    "models/my model.py": """\
import adcc
from helper import K

@adcc.extern("weight")
def weight() -> float: ...

def f(x: float, y: float) -> float:
    return K * weight() * x * y
""",
    "models/helper.py": "K = 2.0\n",
    "host.c": """\
#include <stdio.h>
#include "grad.h"
int main(void) {
    double slope;
    if (p_f_jvp(NULL, 1, 3, NULL, 1, &slope)) return 1;
    printf("%g", slope);
}
""",
}


@pytest.fixture(scope="module")
def package():
    return "-Dadcc_DIR=" + run(".", sys.executable, "-m", "adcc", "--cmake-dir").strip()


@pytest.mark.parametrize("generator, tool, shared", [("Unix Makefiles", "make", "OFF"), ("Ninja", "ninja", "ON")])
def test_a_project_follows_its_models_imports(tmp_path, monkeypatch, package, generator, tool, shared):
    if not shutil.which(tool):
        pytest.skip(f"needs {tool}")
    source, build = tmp_path / "the source", tmp_path / "the build"
    (source / "models").mkdir(parents=True)
    for name, text in PROJECT.items():
        (source / name).write_text(text)
    another = tmp_path / "adcc"
    another.write_text("#!/bin/sh\necho /another/installation\n")
    another.chmod(0o755)
    monkeypatch.setenv("PATH", os.pathsep.join([str(tmp_path), os.path.dirname(sys.executable), os.environ["PATH"]]))

    run(source, "cmake", "-G", generator, "-B", build, package, f"-DBUILD_SHARED_LIBS={shared}")
    run(build, tool, "host")
    assert run(build, "./host") == "30"
    assert [path.suffix for path in build.rglob("libgrad.*")] == [".so" if shared == "ON" else ".a"]
    assert "Building" not in run(build, tool)
    (source / "models/helper.py").write_text("K = 7.0\n")
    run(build, tool)
    assert run(build, "./host") == "105"


def test_a_misspelt_keyword_is_an_error(tmp_path, package):
    Path(tmp_path, "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nproject(p NONE)\nfind_package(adcc REQUIRED)\n"
        "adcc_add_library(grad model.py MODES jvp)\n"
    )
    command = ["cmake", "-B", "build", package, f"-DADCC_EXECUTABLE={sys.executable}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode != 0 and "unknown arguments: MODES;jvp" in done.stderr


@pytest.mark.skipif(not Path("/usr/include/eigen3").is_dir(), reason="needs libeigen3-dev")
def test_the_example_finds_the_minimum(tmp_path, monkeypatch, package):
    source = shutil.copytree(Path(__file__).parents[2] / "examples/cmake", tmp_path / "example")
    run(source, "cmake", "-B", "build", package, f"-DADCC_EXECUTABLE={sys.executable}")
    run(source, "cmake", "--build", "build")
    weights = [float(word) for word in run(source, "build/classify").split()[-3:]]

    monkeypatch.syspath_prepend(source)
    loss, i = runpy.run_path(source / "logistic.py")["loss"], np.arange(100)
    del sys.modules["penalty"]
    X = np.column_stack([np.ones(100), np.sin(i), np.cos(3 * i)])
    best = minimize(loss, np.zeros(3), (X, np.where(X @ [0, 2, -1] > 0.5, 1.0, -1.0)), tol=1e-8)
    assert weights == pytest.approx(best.x, abs=1e-6)
