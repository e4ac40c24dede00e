"""The harness has teeth: it catches planted faults, crashes and hangs, shrinks them, and counts truly."""

import numpy as np
import pytest
from campaign import Campaign, reduced
from faults import FAULTS, ROOT, SEARCH, catch, edited, planted
from judging import judge
from programs import Program
from trials import Settings, Trial, draw
from verdicts import Outcome, Verdict
from workers import Worker

NAMED = {fault.name: fault for fault in FAULTS}


@pytest.mark.parametrize("name", NAMED)
def test_a_fault_still_fits_the_compiler(name):
    """If the code has moved, change the fault to match, and run `campaign.py faults NAME`."""
    fault = NAMED[name]
    compile(edited(fault, (ROOT / fault.path).read_text()), fault.path, "exec")


def test_planted_faults_are_caught(request):
    faults = (
        FAULTS if request.config.getoption("fuzz_faults") else [NAMED["reload-overwritten"], NAMED["fuse-past-write"]]
    )
    assert {fault for fault, _, _ in catch(faults, SEARCH)} == set(faults)


def test_a_failure_shrinks_to_a_few_lines(tmp_path):
    ((fault, seed, _),) = catch([NAMED["store-keeps-shadow"]], SEARCH)
    trial, path = draw(seed), tmp_path / "failure.py"
    with planted(fault) as worker:
        small, _ = reduced(trial, *worker.judge([trial]), worker)
        path.write_text(str(small))
        assert worker.judge([Trial.read(path)])[0].cause == "a wrong value"
    assert len(small.program.source) < len(trial.program.source) / 2
    assert len(small.program.source.partition("def f")[2].splitlines()) <= 4


def test_a_crash_and_a_hang_are_failures():
    def trial(line):
        return Trial(Program(0, f"import os, signal\n{line}\ndef f(x):\n    return x * x\n", (0.5,)), Settings())

    with Worker() as worker:
        crash, clean = worker.judge([trial("os.kill(os.getpid(), signal.SIGKILL)"), trial("pass")])
        assert (crash.cause, clean.outcome) == ("a crash with status -9", Outcome.CONFIRMED)
        worker.seconds = 0.2
        (hang,) = worker.judge([trial("while True: pass")])
    assert hang.cause == "a hang" and "program_0.py" in hang.report


def test_an_inner_derivative_at_a_kink_is_not_judged():
    source = "import adcc, numpy as np\ndef f(x):\n    return adcc.grad(lambda z: np.sum(np.maximum(-z, z)))(x)\n"
    verdicts = judge([Trial(Program(0, source, (np.array([x, 1.0]),)), Settings()) for x in (0.0, 0.5)])
    assert [verdict.outcome for verdict in verdicts] == [Outcome.INCONCLUSIVE, Outcome.CONFIRMED]


def test_a_chaotic_program_is_not_judged():
    source = "import math\ndef f(x, k):\n    for _ in range(k):\n        x = 3 * math.sin(x)\n    return x\n"
    verdicts = judge([Trial(Program(0, source, (0.3, k)), Settings(("primal", "vjp"))) for k in (300, 3)])
    assert [verdict.outcome for verdict in verdicts] == [Outcome.INCONCLUSIVE, Outcome.CONFIRMED]


def test_a_campaign_counts_from_the_last_failure_and_resumes(tmp_path):
    tried = []

    class HangingAtThree(Worker):
        def judge(self, trials):
            tried.append(seed := trials[0].program.seed)
            return [Verdict(Outcome.FAILED, "a hang") if seed == 3 else Verdict(Outcome.CONFIRMED)]

    Campaign(tmp_path, compiled=False).run(5, make_worker=HangingAtThree)
    assert tried == list(range(9))
    assert Trial.read(tmp_path / "interpreted_3.py").settings == draw(3).settings
    with (tmp_path / "interpreted.jsonl").open("a") as log:
        log.write('{"seed": 9, "outc')
    Campaign(tmp_path, compiled=False).run(7, make_worker=HangingAtThree)
    assert tried == list(range(11))
    assert "7 in a row clean, of 11" in next(Campaign(tmp_path, compiled=False).summary())
