"""How the command reads its options and reports failures, whatever the build itself does."""

import sys
from unittest.mock import Mock

import pytest
from click.testing import CliRunner
from handmade import run

import adcc
from adcc.cli.main import main
from adcc.ir.source import Span


@pytest.fixture
def build(monkeypatch):
    monkeypatch.delenv("ADCC_TRACEBACK", raising=False)
    monkeypatch.setattr(adcc, "build", Mock(return_value=Mock(paths=[])))
    return adcc.build


def invoke(*words):
    return CliRunner().invoke(main, words)


def test_python_dash_m(tmp_path):
    assert adcc.__version__ in run(tmp_path, sys.executable, "-m", "adcc", "--version")


def test_options(build):
    words = "build m.py -o libg.so --export f --export g --wrt a,b --wrt c --prefix p --cpu znver4 --emit ir,asm"
    words += " --target aarch64-linux-gnu --link m --mode jvp,hvp --depfile g.d --extension --casadi --debug"
    assert invoke(*words.split()).exit_code == 0
    build.assert_called_once_with(
        "m.py",
        "libg.so",
        export=("f", "g"),
        wrt=["a", "b", "c"],
        prefix="p",
        cpu="znver4",
        emit=["ir", "asm"],
        target="aarch64-linux-gnu",
        link=("m",),
        depfile="g.d",
        extension=True,
        casadi=True,
        debug=True,
        modes=["jvp", "hvp"],
    )


@pytest.mark.parametrize("words", [["build"], ["build", "m.py", "--no-such-flag"], ["bake"]])
def test_a_wrong_command_line(build, words):
    assert invoke(*words).exit_code == 2 and not build.called


@pytest.mark.parametrize(
    "error, status, start",
    [
        (adcc.CompileError("bad", Span("m.py", 3), hint="mend it"), 1, "m.py:3:1: error: bad\n"),
        (adcc.UsageError("bad", hint="mend it"), 2, "error: bad\n"),
        (AssertionError(), 70, "adcc: internal error: AssertionError\n"),
    ],
)
def test_failures_are_messages(build, error, status, start):
    build.side_effect = error
    done = invoke("build", "m.py")
    assert done.exit_code == status and done.output.startswith(start) and "hint: " in done.output


def test_a_traceback_on_request(build, monkeypatch):
    build.side_effect = KeyError()
    monkeypatch.setenv("ADCC_TRACEBACK", "1")
    assert invoke("build", "m.py").exception is build.side_effect
