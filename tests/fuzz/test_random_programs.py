"""The first trials of a campaign: random programs, in every mode, against CPython and its finite differences."""

import pytest
from campaign import described
from trials import PER_LIBRARY, draw
from verdicts import Outcome
from workers import Worker


def pytest_generate_tests(metafunc):
    option, size = ("fuzz_llvm", PER_LIBRARY) if metafunc.function is test_in_a_library else ("fuzz", 20)
    first = metafunc.config.getoption("fuzz_seed")
    seeds = range(first, first + metafunc.config.getoption(option))
    chunks = [seeds[start : start + size] for start in range(0, len(seeds), size)]
    metafunc.parametrize("seeds", chunks, ids=[f"{chunk[0]}-{chunk[-1]}" for chunk in chunks])


@pytest.fixture(scope="module")
def worker():
    with Worker() as worker:
        yield worker


def test_on_the_interpreter(seeds, worker):
    trials = [trial._replace(settings=trial.settings._replace(verify=True)) for trial in map(draw, seeds)]
    assert_clean(trials, worker.judge(trials))


def test_in_a_library(seeds, worker):
    trials = [draw(seed, compiled=True) for seed in seeds]
    assert_clean(trials, worker.judge(trials))


def assert_clean(trials, verdicts):
    if failures := [described(*pair) for pair in zip(trials, verdicts, strict=True) if pair[1].is_bad]:
        pytest.fail("\n".join(failures), pytrace=False)
    unchecked = [verdict for verdict in verdicts if verdict.outcome != Outcome.CONFIRMED]
    assert len(unchecked) <= 3 + len(trials) // 10, "too many programs raise, are refused or are not smooth"
