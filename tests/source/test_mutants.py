"""A seeded sample of mutated models. `python tests/source/mutant_runs.py --help` tells how to run more."""

import json
import sys
from pathlib import Path

import pytest
from handmade import run
from mutant_runs import outcome_of

from adcc.frontend import entry
from adcc.ir.source import CompileError, Span

HERE = Path(__file__).parent


@pytest.mark.parametrize("mutants, paths", [(150, ["small_models.py"]), (12, ["../fields", "../../examples"])])
def test_each_gives_code_or_a_located_error(mutants, paths):
    counts = json.loads(run(HERE, sys.executable, "mutant_runs.py", "--mutants", str(mutants), *paths))
    assert counts["refused"] >= mutants // 2 and counts["IR"] >= mutants // 12 and "fault" not in counts


@pytest.mark.parametrize("error", [KeyError(), CompileError("nowhere", Span("<none>", 0), hint="none")])
def test_any_other_outcome_is_a_fault(tmp_path, monkeypatch, error):
    def fail(*_):
        raise error

    (path := tmp_path / "model.py").write_text("def f(x: float):\n    return x\n")
    assert outcome_of(path, "f").kind != "fault"
    monkeypatch.setattr(entry, "result_values", fail)
    assert outcome_of(path, "f").kind == "fault"
