"""Random recurrences and pair sums, on the interpreter and in a library."""

from backends import Interpreted, built, compiled
from checking import check_on, noting
from rollouts import generate_rollout


def pytest_generate_tests(metafunc):
    first, option = metafunc.config.getoption("fuzz_seed"), metafunc.config.getoption
    metafunc.parametrize("seed", range(first, first + option("fuzz_llvm") // 4))


def test_rollout(seed, tmp_path):
    program = generate_rollout(seed)
    f, arguments = program.load(tmp_path), program.arguments
    with noting(str(program)):
        function = compiled(f, *arguments)
        assert check_on([Interpreted(function), *built([function], tmp_path)], f, *arguments)
