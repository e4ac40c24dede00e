"""Time loops that combine features, against CPython and its finite differences."""

import pytest
from campaign import described
from combinations import generate_combination
from trials import draw
from verdicts import Outcome
from workers import Worker


def test_on_the_interpreter(pytestconfig):
    first, confirmed = pytestconfig.getoption("fuzz_seed"), 0
    seeds = range(first, first + pytestconfig.getoption("fuzz") // 15)
    with Worker() as worker:
        for trial in (draw(seed, kind=generate_combination) for seed in seeds):
            (verdict,) = worker.judge([trial])
            if verdict.is_bad:
                pytest.fail(described(trial, verdict), pytrace=False)
            confirmed += verdict.outcome == Outcome.CONFIRMED
    assert confirmed >= len(seeds) * 9 // 10
