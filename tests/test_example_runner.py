"""examples/run finds the examples beside it, and reports each."""

import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

RUN = Path(__file__).parents[1] / "examples/run"
FILES = {
    "script.py": "import helper\nopen('left_behind', 'w')\nprint('answer', helper.ANSWER)",
    "helper.py": "ANSWER = 42",
    "hosts/good.c": "/* Prose.\n *\n *   cc good.c -o good  # a remark\n *   ./good\n */\nint main(void) { return 0; }",
    "hosts/bad.py": '"""Prose.\n\npython bad.py\npython -c pass\n"""\nraise SystemExit("no convergence")',
}


@pytest.fixture
def run(tmp_path):
    (tmp_path / "hosts").mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    command = [sys.executable, shutil.copy(RUN, tmp_path), "--python", sys.executable]
    return lambda *words: subprocess.run([*command, *words], capture_output=True, text=True)


def test_a_failure_is_shown_and_stops_no_other_example(run, tmp_path):
    done = run()
    verdicts = dict(re.findall(r"^(\S+) +(ok|FAILED) ", done.stdout, re.MULTILINE))
    assert verdicts == {"hosts/bad": "FAILED", "hosts/good": "ok", "script": "ok"}
    assert done.returncode == 1 and "no convergence" in done.stdout and "answer" not in done.stdout
    assert not (tmp_path / "left_behind").exists()


def test_a_name_chooses_an_example(run):
    done = run("-v", "examples/script.py")
    assert done.returncode == 0 and "answer 42" in done.stdout and "1 passed, 0 failed" in done.stdout


def test_an_unknown_name_lists_the_examples(run):
    done = run("host")
    assert done.returncode == 2 and "choose from hosts/bad, hosts/good, script" in done.stderr


def test_the_project_s_own_examples_are_found():
    examples = runpy.run_path(RUN)["find_examples"]()
    assert {"fit", "simulate", "gauss_newton", "ceres/adjust", "ipopt/swing_up", "mpi/train"} <= set(examples)
    assert not {"model", "spring", "cmake/penalty"} & set(examples)
