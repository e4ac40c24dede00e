"""`adcc check` finds wrong rules, and raises no false alarm. One run over `checked_model.py` serves most tests."""

import re
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from adcc.cli.main import main

MODEL = Path(__file__).with_name("checked_model.py")


def check(*words, model=MODEL):
    return CliRunner().invoke(main, ["check", str(model), *map(str, words)])


@pytest.fixture(scope="module")
def report():
    """By function."""
    done = check()
    assert done.exit_code == 1, done.output
    assert "a step\n" not in done.stdout  # which the model prints
    return dict(re.findall(r"^== (\w+) ==\n(.*?)\n\n", done.stdout, re.M | re.S))


def outcomes(text):
    return dict(re.findall(r"^  (\S.*?)  .*  (ok|could not tell|MISMATCH)$", text, re.M))


def place_of(text):
    lines = MODEL.read_text().splitlines()
    return f"checked_model.py:{next(number for number, line in enumerate(lines, 1) if text in line)}"


@pytest.mark.parametrize(
    "function, element, modes, rule",
    [
        ("one_element", "x[12345]", "combined, split", "reverse"),
        ("narrow", "x[777]", "combined, split", "reverse"),
        ("forward_only", "x[42]", "forward", "jvp"),
        ("behind_a_kink", "x[7]", "combined, split", "reverse"),
        ("two_rules", "x", "combined, split", "reverse"),
    ],
)
def test_a_wrong_rule_is_named_with_the_element(report, function, element, modes, rule):
    text = report[function]
    assert {row: outcome for row, outcome in outcomes(text).items() if outcome != "ok"} == {
        "derivative for x": "MISMATCH"
    }
    assert f"error: {function}: wrong derivative for x [{modes}]: " in text
    given, true = re.search(
        rf"it is (\S+) for {re.escape(element)}, where finite differences give (\S+)", text
    ).groups()
    assert float(given) / float(true) == pytest.approx(1.01, rel=1e-4)
    assert re.search(rf"hint: look at the {rule} rule of cube\(\) at \S*{place_of(f'@cube.{rule}')}$", text)


@pytest.mark.parametrize(
    "function, active, untold",
    [
        ("awkward", "tiny huge fast near at zero unused edge nan", "at edge nan"),
        ("drowned", "x y", "x"),
        ("chaotic", "x", "x"),
        ("saturated", "x", "x"),
        ("held", "cell.h cell.gain x", ""),
        ("step", "cells.h cells.gain seed", ""),
        ("curved", "x a", ""),
    ],
)
def test_a_right_model_raises_no_alarm(report, function, active, untold):
    found = outcomes(report[function])
    for name in active.split():
        assert found.pop(f"derivative for {name}") == ("could not tell" if name in untold.split() else "ok")
    assert set(found.values()) == {"ok"}


def test_written_arguments_and_the_modes_on_request_are_compared(report):
    assert "value of cells.h" in outcomes(report["step"])
    assert "second derivative for x" in outcomes(report["curved"])
    assert report["curved"].split()[:7] == ["size", "primal", "combined", "split", "jacobian", "hvp", "hessian"]


def test_a_rule_that_fails(report):
    assert "wrong derivative for x [combined, split]: it raises ValueError" in report["misshapen"]
    assert "hint: look at the reverse rule of first()" in report["misshapen"]


def test_a_c_function_that_differs_from_its_body(report):
    assert outcomes(report["other_value"]) == {"value": "MISMATCH"}
    assert report["other_value"].endswith("the Python body of cbrt()")


def test_a_function_without_valid_arguments_does_not_stop_the_others(report):
    assert outcomes(report["raises"]) == outcomes(report["unreachable"]) == {"value": "could not tell"}
    assert "CPython raises AssertionError" in report["raises"]
    assert "example_unreachable() or --args" in report["unreachable"]


def test_a_check_of_nothing_fails():
    done = check("--export", "raises")
    assert done.exit_code == 2 and "no valid arguments for raises: CPython raises AssertionError" in done.stderr


def test_quiet_strict_and_rtol():
    done = check("--export", "drowned", "-q")
    assert (done.exit_code, done.output) == (0, "")
    done = check("--export", "drowned", "-q", "--strict")
    assert done.exit_code == 1 and re.fullmatch(r"\S+: warning: drowned: could not tell .*\n", done.stdout)
    assert check("--export", "two_rules", "--rtol", 0.02).exit_code == 0


def test_structs_and_lists_from_a_file(tmp_path):
    cells = {"cells.0.h": [0.2, 0.4], "cells.0.gain": 2, "cells[1].h": [1.0], "cells[1].gain": 3.0}
    np.savez(tmp_path / "a.npz", **cells, seed=0.5, sede=0.5)
    done = check("--export", "step", "--args", tmp_path / "a.npz", "--wrt", "cells.h", "--mode", "jvp", "--strict")
    assert done.exit_code == 0, done.output
    assert outcomes(done.stdout) == {"value of cells.h": "ok", "derivative for cells.h": "ok"}
    assert "forward" in done.stdout and "keys that nothing takes: sede" in done.stdout


@pytest.mark.parametrize(
    "content, message",
    [
        ({"x": [1.0, 2.0]}, "there is no value for 'a'"),
        ({"x": [1.0, 2.0, 3.0], "a": 1.0}, "'x' has shape (3,), but must have 2 along axis 0"),
        ({"x": 1.0, "a": 1.0}, "'x' must have rank 1"),
        ({"x": [1j, 2.0], "a": 1.0}, "'x' must hold real numbers"),
        ({"x": np.array([None]), "a": 1.0}, "it holds pickled objects"),
        (b"x,a", "it is not an .npz file"),
        (None, "No such file"),
    ],
)
def test_a_file_that_does_not_fit(tmp_path, content, message):
    file = tmp_path / "a.npz"
    if isinstance(content, dict):
        np.savez(file, **content)
    elif content:
        file.write_bytes(content)
    done = check("--export", "curved", "--args", file)
    assert done.exit_code == 2 and message in done.stderr and "hint: " in done.stderr


@pytest.mark.parametrize(
    "example, message",
    [
        ("", "the model has no example() and no example_f()"),
        ("def example():\n    return 1 / 0", "example() raises ZeroDivisionError: division by zero (line 4)"),
        ("def example_f():\n    return 1.0, 2.5", "'n' has values that are not of type int64"),
    ],
)
def test_an_example_that_does_not_serve(tmp_path, example, message):
    (model := tmp_path / "model.py").write_text(f"def f(x: float, n: int) -> float:\n    return x * n\n{example}")
    done = check(model=model)
    assert done.exit_code == 2 and message in done.stderr and "--args" in done.stderr
