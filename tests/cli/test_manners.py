"""Colour, progress, -q, -v and completion."""

import os
import pty
import re
import subprocess
import sys
import warnings

import pytest
from click.testing import CliRunner

from adcc.cli import colours, console
from adcc.cli.main import main
from adcc.progress import stage

MODEL = "def loss(theta: float, data: Const[float]) -> float:\n    return theta * data\n"
HEAD = "from adcc import Const\n"


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch, tmp_path):
    for name in ("NO_COLOR", "FORCE_COLOR", "CLICOLOR", "CLICOLOR_FORCE", "ADCC_TRACEBACK"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def terminal():
    """The end that a program writes to, and the descriptor from which that is read."""
    screen, program = pty.openpty()
    with open(program, "w") as stream:
        yield stream, screen
    os.close(screen)


def invoke(*words, **environment):
    return CliRunner().invoke(main, words, prog_name="adcc", env=environment)


@pytest.mark.parametrize(
    "environment, on_terminal, in_pipe",
    [
        ({}, True, False),
        ({"TERM": "dumb"}, False, False),
        ({"CLICOLOR": "0"}, False, False),
        ({"FORCE_COLOR": "1"}, True, True),
        ({"FORCE_COLOR": "1", "NO_COLOR": "1"}, False, False),
    ],
)
def test_when_there_is_colour(monkeypatch, terminal, environment, on_terminal, in_pipe):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    with open("log", "w") as log:
        assert (colours.has_colour(terminal[0]), colours.has_colour(log)) == (on_terminal, in_pipe)


def test_colour_leaves_the_text_as_it_is():
    plain, painted = invoke("build", "absent.py").stderr, invoke("build", "absent.py", FORCE_COLOR="1").stderr
    assert "\x1b[1;31merror:\x1b[0m" in painted and re.sub("\x1b.*?m", "", painted) == plain


@pytest.mark.parametrize("words", [["build"], ["-q", "build"], ["build", "-q"], ["-v", "build"], ["build", "-v"]])
def test_quiet_and_verbose(tmp_path, words):
    (tmp_path / "model.py").write_text(f"import warnings\nwarnings.warn('take care')\n{HEAD}{MODEL}")
    with warnings.catch_warnings(action="always"):
        done = invoke(*words, "model.py")
    assert (done.exit_code, done.stdout) == (0, "")
    assert ("model.py:2: warning: UserWarning: take care" in done.stderr) == ("-q" not in words)
    assert (" s  differentiating loss\n" in done.stderr) == ("libmodel.so" in done.stderr) == ("-v" in words)


def test_quiet_keeps_errors():
    done = invoke("-q", "build", "absent.py")
    assert done.exit_code == 1 and "error: " in done.stderr


def test_progress_on_a_terminal_is_one_line_that_is_erased(monkeypatch, terminal):
    stream, screen = terminal
    monkeypatch.setattr(console, "_PATIENCE", 0.01)
    monkeypatch.setattr(sys, "stderr", stream)
    seen = b""
    with console.Console(console.Verbosity.NORMAL).following_stages():
        stage("linking")
        while b"adcc: linking (" not in seen:
            seen += os.read(screen, 1024)
    print("end", end="", file=stream, flush=True)
    while not seen.endswith(b"end"):
        seen += os.read(screen, 1024)
    assert seen.endswith(b" s)\r\x1b[Kend") and b"\n" not in seen


def test_progress_in_a_log_is_plain_lines(monkeypatch):
    reading, writing = os.pipe()
    monkeypatch.setattr(console, "_PATIENCE", 0.01)
    with open(reading) as log, open(writing, "w") as stream:
        monkeypatch.setattr(sys, "stderr", stream)
        with console.Console(console.Verbosity.NORMAL).following_stages():
            stage("linking")
            line = next(line for line in log if "linking" in line)
    assert re.fullmatch(r"adcc: linking \(\d+ s\)\n", line)


@pytest.mark.parametrize(
    "typed, offered",
    [
        ("ex", ["explain"]),
        ("explain model.py --js", ["--json"]),
        ("explain model.py --export ", ["loss"]),
        ("build model.py --wrt ", ["theta"]),
        ("build model.py --mode jvp,h", ["jvp,hvp", "jvp,hessian"]),
        ("build model.py --cpu port", ["portable"]),
    ],
)
def test_completion(tmp_path, typed, offered):
    (tmp_path / "model.py").write_text(f"raise SystemExit('never run')\n{MODEL}")
    done = invoke(_ADCC_COMPLETE="bash_complete", COMP_WORDS=f"adcc {typed}", COMP_CWORD=str(typed.count(" ") + 1))
    assert done.stdout.split() == [f"plain,{word}" for word in offered]


def test_completion_in_bash():
    script = """
        adcc() { "$PYTHON" -m adcc "$@"; }
        eval "$(adcc completion bash)"
        COMP_WORDS=(adcc exp) COMP_CWORD=1
        _adcc_completion "$(dirname "$PYTHON")/adcc"
        echo "${COMPREPLY[@]}"
    """
    environment = {**os.environ, "PYTHON": sys.executable}
    assert subprocess.run(["bash", "-c", script], env=environment, capture_output=True, text=True).stdout == "explain\n"
