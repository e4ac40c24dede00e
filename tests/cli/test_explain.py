"""`adcc explain` puts each decision at its line, with the reason for it."""

import json
import re
import textwrap

import pytest
from click.testing import CliRunner

from adcc.cli.main import main

HEAD = "import numpy as np\nimport adcc\nfrom adcc import Const, f64, i64\n"

ITERATED = """
    def loss(x: float, n: int) -> float:
        total = 0.0
        for _ in range(n):
            x = np.sin(x)
            total += x
        return total
"""

POLYNOMIAL = """
    def loss(c: f64[:], t: Const[f64[:]]) -> float:
        total = 0.0
        for i in range(len(t)):
            value = 0.0
            for coefficient in c:
                value = value * t[i] + coefficient
            total += value**2
        return total
"""


@pytest.fixture
def explain(tmp_path):
    def run(source, *options, status=0):
        (tmp_path / "model.py").write_text(HEAD + textwrap.dedent(source))
        done = CliRunner().invoke(main, ["explain", str(tmp_path / "model.py"), *options])
        assert done.exit_code == status, done.output
        return done.stderr if status else done.stdout

    return run


@pytest.fixture
def notes(explain):
    def run(source, *options):
        """A function from a kind, a part of a source line and a mode to the texts of the notes there."""
        (function,) = json.loads(explain(source, "--json", *options))["functions"]
        lines = (HEAD + textwrap.dedent(source)).splitlines()
        return lambda kind, at, mode: "\n".join(
            note["text"]
            for note in function["notes"]
            if note["kind"] == kind and mode in note["modes"] and at in lines[note["line"] - 1]
        )

    return run


def test_the_source_is_shown_and_only_taping_lines_say_so(explain):
    text = explain(ITERATED)
    assert re.findall(r"^model\.py:(\d+): taped: .* \[(.*)\]$", text, re.M) == [
        ("5", "split"),
        ("8", "combined, split"),
    ]
    assert "    8 |         x = np.sin(x)\nmodel.py:8: taped: the previous value of `np.sin(x)` (f64)" in text
    assert "   10 |     return total" in text


def test_an_overwritten_element_names_the_write(notes):
    at = notes("""
        def loss(x: f64[:], n: int) -> None:
            for i in range(1, n):
                y = x[i - 1] * x[i]
                x[i] = y
    """)
    assert "`x[i]` (model.py:8) may overwrite it" in at("taped", "y = x", "combined")
    assert "for the derivative of `x[i - 1] * x[i]`" in at("taped", "y = x", "combined")


def test_an_overwritten_factor_is_copied(notes):
    at = notes("""
        def loss(A: f64[:, :], B: f64[:, :]) -> f64[:, :]:
            C = A @ B
            B[0, 0] = 0.0
            return C
    """)
    assert "a copy of the right factor of `A @ B`: `B[0, 0]`" in at("taped", "A @ B", "combined")


def test_the_modes_differ(notes):
    at = notes("""
        def loss(x: f64[:]) -> float:
            total = 0.0
            for i in range(len(x)):
                y = 2.0 * x[i] + 1.0
                total += np.exp(y) * y * x[i]
            return total
    """)
    assert at("no tape", "for i", "combined") and not at("taped", "", "combined")
    assert "exp is too slow to recompute" in at("taped", "np.exp", "split")
    assert "`2.0 * x[i] + 1.0`" in at("recomputed", "y =", "split")


@pytest.mark.parametrize(("promise", "copied"), [("", True), ("modified_between=()", False)])
def test_a_copy_of_an_argument_points_to_modified_between(notes, promise, copied):
    at = notes(f"""
        @adcc.export({promise})
        def loss(A: f64[:, :], B: f64[:, :]) -> f64[:, :]:
            return A @ B
    """)
    assert bool(re.search("a copy of the argument A.*modified_between", at("taped", "", "split"))) == copied


def test_outer_loops(notes):
    assert "outer loop" in notes(POLYNOMIAL)("vectorised", "for i", "primal")
    at = notes(POLYNOMIAL.replace("value = 0.0", "value = total"))
    assert "needs `total += value**2` (model.py:11) from the one before" in at("not vectorised", "for i", "primal")
    assert not at("vectorised", "for i", "primal")


def test_a_helper_in_another_file_and_a_recursive_one(explain, tmp_path):
    (tmp_path / "steps.py").write_text(
        "import math\ndef step(x, n):\n    return x * math.exp(step(x, n - 1)) if n else x\n"
    )
    text = explain("from steps import step\ndef loss(x: float, n: int) -> float:\n    return step(x, n)\n")
    assert "    2 | def step(x, n):" in text and re.search(r"^steps\.py:3: taped: .*at each call", text, re.M)


def test_a_derivative_inside_the_model_has_its_own_tape(notes):
    source = ITERATED.replace("loss", "_inner") + "    def loss(x: float, n: int) -> float:\n"
    at = notes(source + "        return adcc.grad(_inner)(x, n)\n")
    assert "np.sin(x)" in at("taped", "np.sin", "inner derivative")


def test_export_and_wrt(explain):
    source = ITERATED + ITERATED.replace("loss(x: float", "other(x: float, y: float")
    assert re.findall("^== (.*) ==", explain(source), re.M) == ["loss", "other"]
    text = explain(source, "--export", "other", "--wrt", "y")
    assert "def other" in text and "def loss" not in text and "taped" not in text


def test_json_is_alone_on_the_standard_output(explain):
    assert json.loads(explain("    print('imported')" + ITERATED, "--json"))["functions"][0]["name"] == "loss"


def test_errors_are_those_of_a_build(explain, monkeypatch):
    assert "model.py:8:13: error: " in explain(ITERATED.replace("np.sin", "np.roots"), status=1)
    assert "unknown CPU" in explain(ITERATED, "--cpu", "abacus", status=2)
    assert "nothing" in explain(ITERATED, "--wrt", "nothing", status=2)
    monkeypatch.setenv("ADCC_WITHOUT", "lower_maps")
    assert "'lower_maps' is not an optional pass" in explain(ITERATED, status=2)


def test_inner_loops(notes):
    source = """
        def loss(x: f64[:], y: f64[:], at: i64[:]) -> float:
            total = 0.0
            for a in range(len(x)):
                total += np.exp(x[a])
            for b in range(len(x)):
                total = np.sin(total) + x[b]
            for c in range(1, len(y)):
                y[c] = np.exp(y[c - 1])
            for d in range(len(at)):
                y[at[d]] += 1.0
            return total
    """
    at = notes(source, "--cpu", "native")
    assert "inner loop" in at("vectorised", "for a", "primal")
    assert "needs `np.sin(total) + x[b]`" in at("not vectorised", "for b", "primal")
    assert re.search(r"`y\[c - 1\]`.* may touch .*`y\[c\]`", at("not vectorised", "for c", "primal"))
    assert "lane by lane" in at("not vectorised", "for d", "primal")
