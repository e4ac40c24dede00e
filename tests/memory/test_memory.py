"""The checks of examine.py, on one small model and in every mode."""

import shutil
from pathlib import Path

import pytest
from examine import build_host, cases_of, compiled, run_check, soak_from_python
from watched import build_watched

pytestmark = pytest.mark.skipif(not shutil.which("valgrind"), reason="needs valgrind")

MODEL = Path(__file__).with_name("memory_model.py")


@pytest.fixture(scope="module")
def cases():
    return cases_of(MODEL)


@pytest.fixture(scope="module")
def library(cases, tmp_path_factory):
    library = tmp_path_factory.mktemp("memory") / "libchecked.so"
    build_watched(compiled(MODEL, cases), library, extension=True)
    build_host(library, cases)
    return library


def test_no_access_is_out_of_bounds_released_or_undefined(library):
    assert {error.split(": ")[-1] for error in run_check(library, "bounds").errors} == {
        "index 0 is out of bounds for axis 0 with size 0",
        "index 9 is out of bounds for axis 0 with size 9",
    }


def test_the_pool_and_shared_tapes_and_patterns_have_no_race(library):
    assert run_check(library, "races", "(split|sparse_jacobian|pairs grad)$").figures["jobs"] == 18


def test_each_allocation_and_each_thread_can_be_refused(library):
    figures = run_check(library, "failures").figures
    assert min(figures["refused mallocs"], figures["refused requests"], figures["small buffers"]) > 500
    assert figures["refused threads"] >= 4 * 8  # two handlers and two threads, in each job of the large `pairs`


def test_memory_stays_flat(library):
    assert run_check(library, "soak", calls=10_000).figures["bytes held late"] > 0


def test_memory_stays_flat_from_python(library, cases):
    assert soak_from_python(library, cases, 2500).figures["objects late"] > 0
