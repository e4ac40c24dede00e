"""Random time-stepping programs, with checkpoints however small the tape is."""

import pytest
from backends import Interpreted, built, compiled
from checking import check_on, noting
from steps import Stepping, generate_steps

from adcc.ad import checkpoints


def pytest_generate_tests(metafunc):
    first, option = metafunc.config.getoption("fuzz_seed"), metafunc.config.getoption
    count = option("fuzz_llvm") // 8 if metafunc.function is test_in_a_library else option("fuzz") // 10
    metafunc.parametrize("seed", range(first, first + count))


@pytest.fixture(autouse=True)
def _always_checkpoint(monkeypatch):
    monkeypatch.setattr(checkpoints, "_CACHE_BYTES", 0)
    monkeypatch.setattr(checkpoints, "_BLOCK_BYTES", 0)
    monkeypatch.setattr(checkpoints, "_BYTE", 1e9)


def test_on_the_interpreter(seed, tmp_path):
    program = generate_steps(seed)
    f, arguments = program.load(tmp_path), program.arguments
    with noting(str(program)):
        assert check_on([Interpreted(compiled(f, *arguments))], f, *arguments)


def test_in_a_library(seed, tmp_path):
    program, stepping = generate_steps(seed), Stepping(seed)
    f = program.load(tmp_path)
    with noting(program.source):
        backends = built([compiled(f, *program.arguments)], tmp_path)
        for width in (1, 4, 5, 9, 10, 11, 12, 18, 29):
            assert check_on(backends, f, *stepping.arguments([width]))
