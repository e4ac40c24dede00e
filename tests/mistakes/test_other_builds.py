"""A header, bindings or a tape of one build, with the library of another."""

import shutil
import subprocess
import sys

import pytest
from handmade import STRICT, run

import adcc

MODEL = """
from dataclasses import dataclass
from adcc import Const, f32, f64

@dataclass
class Spring:
    k: float
    rest: float

def energy(x: f64[:], spring: Spring, scale: float) -> float:
    return scale * spring.k * (x[0] - spring.rest) ** 2
"""
HOST = r"""
#include <stdio.h>
#include <string.h>
#include "spring.h"

int main(void) {
    double at[] = {3}, slope[] = {0}, value = 0;
    adcc_f64_1 x = {at, {1}}, d_x = {slope, {1}};
    m_Spring spring = {2, 1};
    m_energy_tape tape;
    int status;
    puts(strcmp(m_build_id(), ADCC_m_BUILD_ID) ? "other" : "same"), fflush(stdout);
#if MODE == 0
    status = m_energy(NULL, &x, &spring, 1, &value), (void)d_x, (void)tape;
#elif MODE == 1
    status = m_energy_grad(NULL, &x, &spring, 1, &value, &d_x, NULL, NULL), (void)tape;
#else
    status = m_energy_augmented(NULL, &x, &spring, 1, &value, &tape);
    FILE *file = fopen("tape", "rb"); /* that of the first run */
    if (file) status |= !fread(&tape, sizeof tape, 1, file);
    else status |= !fwrite(&tape, sizeof tape, 1, fopen("tape", "wb"));
    status |= m_energy_reverse(NULL, &tape, 1, &d_x, NULL, NULL);
#endif
    printf("%d %g %g\n", status, value, slope[0]);
    return 0;
}
"""
REFUSED = None
# What the hosts of the value, the gradient and split mode print after each change. 5 is ADCC_BAD_TAPE.
CHANGES = {
    "a moved line": (("def energy", "\n\ndef energy"), ["0 8 0", "0 8 8", "5 8 0"]),
    "another tape": (("** 2", "** 2 * x[0] * x[0]"), ["0 72 0", "0 72 120", REFUSED]),
    "fewer derivatives": (("scale: float", "scale: Const[float]"), ["0 8 0", REFUSED, REFUSED]),
    "another dtype": (("x: f64", "x: f32"), [REFUSED] * 3),
    "another parameter": (("scale: float", "scale: float, shift: int = 0"), [REFUSED] * 3),
    "swapped fields": (("k: float\n    rest: float", "rest: float\n    k: float"), [REFUSED] * 3),
    "a written argument": (("    return", "    x[0] += 1.0\n    return"), [REFUSED] * 3),
}


def build(folder, text):
    (folder / "spring.py").write_text(text)
    adcc.build(folder / "spring.py", folder / "libspring.so", prefix="m")


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    build(folder, MODEL)
    (folder / "host.c").write_text(HOST)
    for mode, printed in enumerate(["0 8 0", "0 8 8", "0 8 8"]):
        run(folder, "cc", "-std=c99", *STRICT, f"-DMODE={mode}", "-c", "host.c", "-o", f"{mode}.o")
        run(folder, "cc", f"{mode}.o", "libspring.so", "-Wl,-rpath,$ORIGIN", "-o", f"host{mode}")
        assert run(folder, f"./host{mode}") == f"same\n{printed}\n"
    return folder


def attempt(folder, *command):
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("change", CHANGES)
def test_an_older_program_works_or_is_refused(first, tmp_path, change):
    edit, outcomes = CHANGES[change]
    folder = shutil.copytree(first, tmp_path / "second")
    build(folder, MODEL.replace(*edit))
    for mode, expected in enumerate(outcomes):
        loaded = attempt(folder, f"./host{mode}")
        if expected is REFUSED:
            for done in (loaded, attempt(folder, "cc", f"{mode}.o", "libspring.so", "-o", "relinked")):
                assert done.returncode > 0 and "undefined" in done.stderr and "_for_header_" in done.stderr
        else:
            assert loaded.stdout == f"other\n{expected}\n"


def test_bindings_are_refused(first, tmp_path):
    build(tmp_path, MODEL.replace("** 2", "** 4"))
    shutil.copy(first / "spring_bindings.py", tmp_path)
    assert "come from different builds" in attempt(tmp_path, sys.executable, "-c", "import spring_bindings").stderr
