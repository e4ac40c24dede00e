"""Real builds with the `adcc` command, used through their bindings."""

import runpy
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from handmade import run

import adcc

MODEL = """\
import numpy as np

import adcc
from adcc import Const, f64
from parts import pick


@adcc.export
def loss(w: f64["m"], X: Const[f64["n", "m"]], y: Const[f64["n"]], lam: float = 0.5) -> float:
    r = X @ w - y
    return r @ r + lam * (w @ w)


@adcc.export(modified_between=("x",))
def response(A: Const[f64[:, :]], x: f64[:]):
    return np.tanh(A @ x)


@adcc.export
def square(x: f64[:]) -> None:
    x *= x


@adcc.export
def fragile(x: f64[:], i: int, parts: int) -> float:
    assert i != 99, "not that one"
    if parts < 0:
        raise ValueError(f"{parts} parts")
    share = len(x) // parts
    return pick(x, i) ** 2 * share
"""
PARTS = "def pick(x, i):\n    return x[i]\n"
SMALL = "def f(a: float, b: float, c: float) -> float:\n    return a * b * c\n"

W, Y = np.array([0.5, -1.0]), np.array([1.0, 2.0, -0.5])
X = np.array([[1.0, 2.0], [0.5, -1.0], [-0.25, 0.75]])


def build(folder, *words):
    command = [sys.executable, "-m", "adcc", "build", *words]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def bindings(path):
    return SimpleNamespace(**runpy.run_path(path))


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-13)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    (folder / "model.py").write_text(MODEL)
    (folder / "parts.py").write_text(PARTS)
    done = build(folder, "model.py", "-o", "libgrad.so", "-q")
    assert (done.returncode, done.stderr) == (0, "")
    return folder


@pytest.fixture(scope="module")
def m(folder):
    return bindings(folder / "grad_bindings.py")


def test_the_outputs_work_elsewhere_without_the_model_or_adcc(folder, tmp_path):
    for name in ("libgrad.so", "grad.h", "grad_bindings.py"):
        shutil.copy(folder / name, tmp_path)
    script = "import sys; sys.modules['adcc'] = None; import grad_bindings as m; print(m.fragile.grad([3.0], 0, 1))"
    assert run(tmp_path, sys.executable, "-c", script) == "[6.]\n"


def test_value_and_gradient(m):
    r = X @ W - Y
    assert_close(m.loss(W, X, Y), r @ r + 0.5 * W @ W)
    value, gradient = m.loss.value_and_grad(W, X, y=Y, lam=2.0)
    assert gradient._fields == ("w", "lam")
    assert_close([value, *gradient.w, gradient.lam], [r @ r + 2 * W @ W, *(2 * X.T @ r + 4 * W), W @ W])
    assert_close(m.loss.grad(W, X, Y, wrt="lam"), W @ W)


def test_vjp_adds_to_a_shadow(m):
    shadow = np.array([10.0, 20.0])
    value, gradient = m.response.vjp(X, W, seed=Y, shadows={"x": shadow})
    assert gradient is shadow
    assert_close(value, np.tanh(X @ W))
    assert_close(shadow, [10, 20] + X.T @ (Y * (1 - value**2)))


def test_a_written_argument_is_seeded_through_its_shadow(m):
    x, shadow = W.copy(), np.array([3.0, 4.0])
    assert m.square.vjp(x, shadows={"x": shadow})[0] is None
    assert_close([x, shadow], [W * W, 2 * W * [3, 4]])


def test_tapes_outlive_their_arguments_and_each_other(m):
    w, data, y, tapes = W.copy(), X.copy(), Y.copy(), []
    for _ in range(3):
        tapes.append((m.loss.augmented(w, data, y)[1], 2 * data.T @ (data @ w - y) + w))
        for array in (w, data, y):
            array += 1
    for seed in (1.0, -2.0):
        for tape, expected in tapes:
            assert_close(m.loss.reverse(tape, seed=seed).w, seed * expected)


def test_modified_between_lets_the_tape_borrow_the_rest(m):
    matrix, x = np.random.default_rng(0).uniform(0, 0.01, (100, 100)), np.ones(100)
    value, tape = m.response.augmented(matrix, x)
    assert tape.nbytes < matrix.nbytes / 10 < matrix.nbytes < m.loss.augmented(x, matrix, x)[1].nbytes
    expected = matrix.T @ (1 - value**2)
    x[:] = np.nan
    del matrix  # the tape keeps it alive
    assert_close(m.response.reverse(tape, seed=np.ones(100)), expected)


def test_a_tape_is_checked_against_its_function_and_seed(m):
    _, tape = m.response.augmented(X, W)
    with pytest.raises(ValueError, match="tape"):
        m.loss.reverse(tape)
    with pytest.raises(ValueError, match="seed"):
        m.response.reverse(tape, seed=W)


@pytest.mark.parametrize(
    ("i", "parts", "error", "message"),
    [
        (99, 1, AssertionError, r"model\.py:26: not that one"),
        (0, -3, ValueError, r"model\.py:28: -3 parts"),
        (0, 0, ZeroDivisionError, r"model\.py:29: "),
        (5, 1, IndexError, r"parts\.py:2: index 5 is out of bounds for axis 0 with size 3"),
    ],
)
def test_a_failure_names_its_line_in_every_mode_and_does_no_lasting_harm(m, i, parts, error, message):
    for mode in (m.fragile, m.fragile.grad, m.fragile.vjp, m.fragile.augmented):
        with pytest.raises(error, match=message):
            mode(Y, i, parts)
        assert_close(m.fragile.grad(Y, -2, 1), [0, 12, 0])


def test_extents_that_disagree_name_the_def_line(m):
    with pytest.raises(ValueError, match=r"model\.py:9: "):
        m.loss.grad(Y, X, Y)


def test_wrt_and_a_rebuild(tmp_path):
    (tmp_path / "small.py").write_text(SMALL)
    assert build(tmp_path, "small.py", "--wrt", "c,a").returncode == 0
    first = adcc.load(tmp_path / "libsmall.so")
    (tmp_path / "small.py").write_text(SMALL.replace("a * b", "b * b"))
    assert build(tmp_path, "small.py", "--wrt", "b").returncode == 0
    assert adcc.load(tmp_path / "libsmall.so").f.grad(2.0, 3.0, 5.0) == 30
    assert first.f.grad(2.0, 3.0, 5.0)._asdict() == {"a": 15, "c": 6}
    with pytest.raises(ValueError, match="'b'"):
        first.f.grad(2.0, 3.0, 5.0, wrt="b")


@pytest.mark.parametrize(
    ("parts", "options", "status", "texts"),
    [
        ("def pick(x, i):\n    return x[i] + missing\n", [], 1, ["parts.py:2:19: error:", "^", "model.py:30", "hint"]),
        ("def pick(x, i:\n", [], 1, ["parts.py:1:", "error:"]),
        (PARTS, ["--wrt", "nobody"], 2, ["nobody"]),
    ],
    ids=["unknown name", "syntax", "wrt"],
)
def test_a_failed_build_leaves_the_earlier_outputs_whole(folder, tmp_path, parts, options, status, texts):
    def contents():
        return {path.name: path.read_bytes() for path in copy.iterdir() if path.is_file()}

    copy = shutil.copytree(folder, tmp_path / "copy")
    (copy / "parts.py").write_text(parts)
    before = contents()
    done = build(copy, "model.py", "-o", "libgrad.so", "--export", "fragile", *options)
    assert done.returncode == status and "Traceback" not in done.stderr
    assert all(text in done.stderr for text in texts), done.stderr
    assert contents() == before
