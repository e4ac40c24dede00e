"""Compiled functions, and what they give and raise, cross to processes that have neither their files nor adcc."""

import copy
import importlib.util
import pickle
import shutil
import subprocess
import sys
from types import ModuleType

import pytest

import adcc

MODEL = """
from typing import NamedTuple

class Diverged(ArithmeticError):
    def __init__(self, step, why):
        super().__init__(step, why)

class Pair(NamedTuple):
    low: float
    high: float

def loss(x: float, y: float) -> float:
    if x < 0.0:
        raise Diverged(3, "negative")
    return {factor} * x * x * y

def sum(x: float) -> Pair:
    return Pair(x - 1.0, x + 1.0)
"""
WORKER = """
import pickle, sys
sys.modules["adcc"] = None  # so that importing it fails
sent = sys.stdin.buffer.read()
loss, grad, bounds = pickle.loads(sent)
assert pickle.loads(sent)[0] is loss is grad.__self__ is pickle.loads(pickle.dumps(loss))
try:
    loss(-1.0, 1.0)
except ArithmeticError as error:
    sys.stdout.buffer.write(pickle.dumps((loss(3.0, 5.0), grad(3.0, 5.0), bounds(3.0), error, grad)))
"""


@pytest.fixture(scope="module")
def modules(tmp_path_factory):
    """One build, opened in both ways, whose files were then replaced and deleted."""
    folder = tmp_path_factory.mktemp("pickling")
    (folder / "shipped.py").write_text(MODEL.format(factor=2.0))
    built = adcc.build(folder / "shipped.py", folder / "libshipped.so")
    spec = importlib.util.spec_from_file_location("shipped_bindings", built.bindings)
    spec.loader.exec_module(bindings := importlib.util.module_from_spec(spec))
    loaded = adcc.load(built.library)
    (folder / "shipped.py").write_text(MODEL.format(factor=7.0))
    adcc.build(folder / "shipped.py", built.library)
    rebuilt = adcc.load(built.library)
    shutil.rmtree(folder)
    return {"load": loaded, "bindings": bindings, "rebuilt": rebuilt}


@pytest.mark.parametrize("way", ["load", "bindings"])
def test_a_round_trip_through_a_bare_process(modules, way, tmp_path, monkeypatch):
    m = modules[way]
    sent = pickle.dumps((m.loss, m.loss.grad, m.sum))
    done = subprocess.run([sys.executable, "-c", WORKER], input=sent, capture_output=True, cwd=tmp_path, timeout=120)
    assert done.returncode == 0, done.stderr.decode()

    monkeypatch.setitem(sys.modules, "shipped", model := ModuleType("shipped"))
    exec(MODEL.format(factor=2.0), vars(model))
    value, gradient, bounds, error, grad = pickle.loads(done.stdout)
    assert (value, gradient.x, gradient.y, bounds.low, bounds.high) == (90, 60, 18, 2, 4)
    assert type(gradient) is type(m.loss.grad(1.0, 1.0)) and repr(bounds) == "Pair(low=2.0, high=4.0)"
    assert isinstance(error, model.Diverged) and str(error).startswith("shipped.py:14")
    assert grad(1.0, 1.0) == (4, 2)
    assert pickle.loads(pickle.dumps(gradient)) == gradient
    assert isinstance(pickle.loads(pickle.dumps(error)), model.Diverged)


def test_builds_stay_apart(modules):
    old, new = pickle.loads(pickle.dumps([modules["load"].loss, modules["rebuilt"].loss]))
    assert (old(1.0, 1.0), new(1.0, 1.0)) == (2, 7)


def test_deep_copies(modules):
    loss = modules["load"].loss
    f, grad, gradient = copy.deepcopy([loss, loss.grad, loss.grad(3.0, 5.0)])
    assert f is loss and grad(3.0, 5.0) == (60, 18) and gradient.y == 18


@pytest.mark.parametrize("duplicate", [pickle.dumps, copy.deepcopy])
def test_a_tape_refuses(modules, duplicate):
    with pytest.raises(TypeError, match="a tape cannot be pickled or copied"):
        duplicate(modules["load"].loss.augmented(1.0, 1.0)[1])


@pytest.mark.parametrize("options", [{}, {"modes": ["sideways"]}])
def test_the_errors_of_a_build_pickle(tmp_path, options):
    (tmp_path / "faulty.py").write_text("def f(x: float):\n    return {x}\n")
    with pytest.raises((adcc.CompileError, adcc.UsageError)) as raised:
        adcc.build(tmp_path / "faulty.py", tmp_path / "libfaulty.so", **options)
    back = pickle.loads(pickle.dumps(raised.value))
    assert type(back) is raised.type and str(back) == str(raised.value)
