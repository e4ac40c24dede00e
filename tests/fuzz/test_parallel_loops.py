"""Random loops over `prange` give the serial result, on threads or not."""

import contextlib

import pytest
from backends import Interpreted, compiled
from checking import check_on, noting
from differences import Inconclusive
from nests import generate_parallel_nest

from adcc.ir.passes import threading


def pytest_generate_tests(metafunc):
    first = metafunc.config.getoption("fuzz_seed")
    metafunc.parametrize("seed", range(first, first + metafunc.config.getoption("fuzz") // 20))


@pytest.mark.filterwarnings("ignore::adcc.ir.source.CompileWarning")
def test_shares_run_out_of_order(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(threading, "_LEAST_WORK", 1)
    program = generate_parallel_nest(seed)
    with noting(str(program)), contextlib.suppress(Inconclusive):
        f = program.load(tmp_path)
        assert check_on([Interpreted(compiled(f))], f, *program.arguments)
