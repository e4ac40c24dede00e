"""A bug in adcc is told as one, at the model's line. The bugs here are planted."""

import pickle
import runpy
import traceback

import pytest
from click.testing import CliRunner

import adcc
from adcc.cli.main import main
from adcc.codegen import header
from adcc.ir.builder import Builder
from adcc.ir.rewriter import Rewriter

MODEL = """\
import math
def helper(x):
    return math.tanh(x)
def f(x: float):
    y = x * x
    return helper(y) + 1
"""


def plant(monkeypatch, owner, name, when):
    real = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args, **named: {}["bug"] if when(*args) else real(*args, **named))


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ADCC_TRACEBACK", raising=False)
    monkeypatch.setenv("ADCC_CACHE_DIR", str(tmp_path / "cache"))
    (path := tmp_path / f"model_{tmp_path.name}.py").write_text(MODEL)
    return path


BUGS = {
    "tracing": (Builder, "op", lambda b, name, *_: name == "tanh", 3),
    "tracing the caller": (Builder, "op", lambda b, name, *_: name == "mul", 5),
    "a pass": (Rewriter, "copy", lambda rewriter, op, *_: op.name == "tanh", 3),
    "the header": (header, "prototypes", lambda *_: True, 4),
}


@pytest.mark.parametrize("way", ["build", "jit", "grad"])
@pytest.mark.parametrize("stage", BUGS)
def test_from_python(model, monkeypatch, stage, way):
    *bug, line = BUGS[stage]
    f = runpy.run_path(str(model))["f"]
    plant(monkeypatch, *bug)
    with pytest.raises(adcc.InternalError) as failure:
        adcc.build(model) if way == "build" else getattr(adcc, way)(f)(1.0)
    error = failure.value
    assert (error.span.file, error.span.line) == (str(model), line)
    assert "internal error: KeyError: 'bug'" in str(error) and "fault in adcc" in str(error) and "report" in str(error)
    assert "frontend" not in (shown := "".join(traceback.format_exception(error))) and shown.count("Traceback") == 1
    assert str(pickle.loads(pickle.dumps(error))) == str(error) and not [*model.parent.glob("*.so")]


@pytest.mark.parametrize("command", ["build", "explain", "check"])
def test_from_the_command_line(model, monkeypatch, command):
    model.write_text(MODEL + "def example():\n    return (1.0,)\n")
    plant(monkeypatch, *BUGS["tracing"][:3])
    done = CliRunner().invoke(main, [command, model.name])
    first, line, marks, caller, hint = done.output.splitlines()
    assert done.exit_code == 70 and first == f"{model.name}:3:12: internal error: KeyError: 'bug'"
    assert line[marks.index("^") :] == "math.tanh(x)" and f"{model.name}:6" in caller and "ADCC_TRACEBACK=1" in hint


def test_it_stays_ours_when_the_model_compiles_as_it_is_imported(model, monkeypatch):
    model.write_text(MODEL + "import adcc\nSLOPE = adcc.grad(f)(1.0)\n")
    plant(monkeypatch, *BUGS["tracing"][:3])
    with pytest.raises(adcc.InternalError, match=":3:12: internal error"):
        adcc.build(model)


def test_the_compilers_frames_on_request(model, monkeypatch):
    monkeypatch.setenv("ADCC_TRACEBACK", "1")
    plant(monkeypatch, *BUGS["tracing"][:3])
    with pytest.raises(adcc.InternalError) as failure:
        adcc.build(model)
    assert "frontend" in "".join(traceback.format_exception(failure.value))
