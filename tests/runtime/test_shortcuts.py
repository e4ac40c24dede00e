"""Small calls: straight-line code over cffi, and the extension module, against closed forms and the converters."""

import gc
import inspect
import os
import pickle
import shutil
import subprocess
import sys
import sysconfig
import threading
import time
import tracemalloc
import typing
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import adcc
from adcc.runtime.array_headers import _Headers

W, X, Y = np.array([1.0, 2.0]), np.array([[1.0, 0.0], [3.0, -1.0], [0.5, 2.0]]), np.array([2.0, 0.0, 1.0])
SINGLES, PICKS = np.array([3, 5], np.float32), np.array([1])
MIXED = (2.0, 0.5, 7, -3, True, SINGLES, PICKS)
VALID = {"loss": (W, X, Y, 0.25), "mixed": MIXED, "scaled": (X, 2.0), "halved": (9,), "pair": (3.0,)}


def ridge(w, lam):
    r = X @ w - Y
    return r @ r + lam * (w @ w), 2 * (X.T @ r + lam * w)


@pytest.fixture(scope="module")
def headers():
    if not Path(sysconfig.get_path("include"), "Python.h").is_file():
        pytest.skip("needs python3-dev")


@pytest.fixture(scope="module")
def built(tmp_path_factory, headers):
    model = Path(__file__).with_name("shortcut_model.py")
    return adcc.build(model, tmp_path_factory.mktemp("shortcuts") / "libsmall.so", extension=True)


@pytest.fixture(scope="module")
def alone(built, tmp_path_factory):
    return shutil.copy(built.library, tmp_path_factory.mktemp("alone"))


@pytest.fixture(scope="module")
def general(alone):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_Headers, "readable", lambda: None)  # as on another Python
        return adcc.load(alone)


@pytest.fixture(scope="module", params=["cffi", "extension"])
def path(request, built, alone):
    return built.library if request.param == "extension" else alone


@pytest.fixture(scope="module")
def m(path, built):
    module = adcc.load(path)
    assert module.loss.uses_extension == (path == built.library)
    return module


def python_calls(call):
    """The names of the Python functions that it runs."""
    names = []
    sys.setprofile(lambda frame, event, _: event == "call" and names.append(frame.f_code.co_name))
    try:
        call()
    finally:
        sys.setprofile(None)
    return names


def test_values_and_gradients(m):
    value, gradient = ridge(W, 0.5)
    assert m.loss(W, X, Y) == value and m.loss(y=Y, lam=2.0, w=W, X=X) == ridge(W, 2.0)[0]
    assert m.loss.value_and_grad(W, X, Y)[0] == value and m.loss.grad(W, X, Y).tolist() == gradient.tolist()
    value, g = m.mixed.value_and_grad(*MIXED)
    assert (value, g._fields, g.a, g.b, g.x.tolist()) == (18, ("a", "b", "x"), 5, 20, [0, 2])
    assert (type(value), type(g.a), type(g.b), g.x.dtype) == (np.float32, float, np.float32, np.float32)
    assert m.halved(-(2**63)) == -(2**62) and m.pair(-3.0) == (9, False) and m.first.grad((1.0, 2.0)) == (1, 0)
    out = np.ones(2)
    assert m.add(out, W) is None and out.tolist() == [2, 3]
    assert m.power(3.0) == 9 and m.power.grad(2.0, n=3) == 12 and m.constant.value_and_grad(2) == (1, ())
    assert hash(m.constant.grad(2)) == hash(())


def test_the_methods_look_the_same(m, general):
    assert inspect.getdoc(m.loss) == "Ridge regression." and list(inspect.signature(m.loss).parameters)[-1] == "lam"
    for name in ("__call__", "grad", "value_and_grad"):
        ours, theirs = getattr(m.loss, name), getattr(general.loss, name)
        for look in (inspect.signature, inspect.getdoc, typing.get_type_hints, repr):
            assert look(ours) == look(theirs)
        for args in ((), (W, X), (W, X, Y), (W, X, Y, 1.0, None)):
            assert outcome(ours, *args) == outcome(theirs, *args)
    assert pickle.loads(pickle.dumps(m.loss.grad))(W, X, Y).tolist() == ridge(W, 0.5)[1].tolist()


def test_outputs_are_the_callers_own(m):
    doubled, gradient = m.scaled(X, 2.0), m.loss.grad(W, X, Y)
    assert m.scaled(X[:1], 3.0).tolist() == [[3, 0]] and m.scaled(X[:0], 3.0).shape == (0, 2)
    m.loss.grad(-W, X, Y)
    assert doubled.tolist() == (2 * X).tolist() and gradient.tolist() == ridge(W, 0.5)[1].tolist()
    assert doubled.flags.owndata and gradient.flags.owndata


def test_exact_arguments_pass_no_converter(m, general):
    unpickled = pickle.loads(pickle.dumps(W))  # whose dtype is an object of its own

    def calls(module):
        module.loss(W, X, Y, 1)
        module.loss.grad(unpickled, X, Y, np.float64(1))
        module.mixed.value_and_grad(2.0, np.float32(1), np.int64(1), np.int32(1), False, SINGLES, PICKS)
        module.scaled(X, 2.0)
        module.add(W.copy(), np.frombuffer(W.tobytes()))

    names = python_calls(lambda: calls(m))
    assert "pack" not in names and names.count("shortcut") == (0 if m.loss.uses_extension else 5)
    assert names == ["<lambda>", "calls"] or not m.loss.uses_extension
    assert "pack" in python_calls(lambda: calls(general))


class Subclass(np.ndarray):
    pass


def variants(value):
    """Good and bad things to pass instead."""
    yield from (None, "1", 1, True, 1.5, 1e39, float("nan"), 2**24 + 1, 2**53, 2**53 + 1, 2**31, -(2**31), -(2**31) - 1)
    yield from (2**63, -(2**63), -(2**63) - 1, 10**400, 1j, np.array(1.0), np.array([1]), [1.0, 2.0])
    yield from (kind(1) for kind in (np.float64, np.float32, np.int64, np.int32, np.uint64, np.bool_))
    yield from (np.float64(0.1), np.int64(2**40))
    if isinstance(value, np.ndarray):
        yield from (value.astype(kind) for kind in (np.float32, np.float64, np.int32, np.longlong, complex))
        yield from (value.astype(value.dtype.newbyteorder()), value[::-1], value[:0], value[1:], value[None], value + 9)
        yield from (np.asfortranarray(value), value.view(Subclass), np.ma.array(value, mask=True), value.tolist())
        yield from (np.frombuffer(b"." * k + value.tobytes(), value.dtype, -1, k).reshape(value.shape) for k in (0, 1))


def outcome(function, *args, **options):
    try:
        return repr(function(*args, **options))
    except Exception as error:
        return type(error), str(error)


@pytest.mark.parametrize("name", VALID)
def test_any_argument_fares_as_with_the_converters(m, general, name):
    ours, theirs, valid = getattr(m, name), getattr(general, name), VALID[name]
    for k in range(len(valid)):
        for variant in variants(valid[k]):
            args = (*valid[:k], variant, *valid[k + 1 :])
            assert outcome(ours, *args) == outcome(theirs, *args), args
            assert outcome(ours.value_and_grad, *args) == outcome(theirs.value_and_grad, *args), args


def test_written_arrays_and_wrt_fare_as_with_the_converters(m, general):
    for ours, theirs in zip(variants(W.copy()), variants(W.copy()), strict=True):
        assert (outcome(m.add, ours, W), repr(ours)) == (outcome(general.add, theirs, W), repr(theirs))
    for wrt in ("a", ("x", "a"), (), "n", 0):
        assert outcome(m.mixed.grad, *MIXED, wrt=wrt) == outcome(general.mixed.grad, *MIXED, wrt=wrt)
    with pytest.raises(ValueError, match="overlap"):
        m.add(shared := W.copy(), shared)
    with pytest.raises(IndexError, match=r"shortcut_model.py:15: index 2 is out of bounds"):
        m.mixed.grad(*MIXED[:-1], np.array([2]))


def test_nothing_leaks(m):
    outside, number = np.array([2]), float("2.5")

    def calls():
        for _ in range(200):
            m.loss.value_and_grad(W, X, Y, number), m.loss(W, X, [1, 2, 3]), m.loss(W, X, y=Y)
            m.scaled(X, number), m.add(W.copy(), W)
            m.mixed.grad(*MIXED), m.mixed.grad(*MIXED, wrt="a"), m.halved(2**40)
            assert outcome(m.mixed.grad, *MIXED[:-1], outside)[0] is IndexError
            assert outcome(m.loss, W, X, None)[0] is TypeError
        gc.collect()
        watched = (W, X, SINGLES, outside, number, W.dtype, SINGLES.dtype, IndexError, m.mixed._named)
        return [*map(sys.getrefcount, watched)], sys.getrefcount(None), tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        rounds = [calls() for _ in range(4)]
    finally:
        tracemalloc.stop()
    counts, nones, sizes = zip(*rounds, strict=True)
    assert counts[0] == counts[-1] and min(abs(np.diff(nones))) < 100
    assert min(np.diff(sizes)) < 200 * 24  # less than a float for each call; Python's caches grow a little


def test_a_function_and_its_workspace_go_without_a_collection(path):
    gc.disable()
    try:
        loss = adcc.load(path).loss
        loss.grad(W, X, Y)
        local = weakref.ref(loss._local)
        del loss
        assert local() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("x", [X, X.tolist()], ids=["shortcut", "general"])
def test_a_result_outlasts_calls_that_come_before_it_is_copied(m, x):
    def as_a_signal_handler(frame, event, _):
        if event == "call":
            m.scaled(X, 0.0), m.scaled(X, 0.0)

    sys.setprofile(as_a_signal_handler)
    try:
        result = m.scaled(x, 2.0)
    finally:
        sys.setprofile(None)
    assert result.tolist() == (2 * X).tolist()


def test_threads_get_their_own_results_and_errors(m):
    def work(k):
        w, (value, gradient) = k * W, ridge(k * W, 0.5)
        for _ in range(300):
            found = m.loss.value_and_grad(w, X, Y)
            assert (found[0], found[1].tolist()) == (value, gradient.tolist())
            assert m.scaled(X[:k], k).tolist() == (k * X[:k]).tolist()
            assert f"index {k + 2} " in outcome(m.mixed, *MIXED[:-1], np.array([k + 2]))[1]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_a_long_call_with_small_arguments_releases_the_gil(m):
    flags = np.zeros(4, np.int64)

    def answer():
        while not flags[0]:
            time.sleep(0.001)
        flags[1] = 1

    thread = threading.Thread(target=answer)
    thread.start()
    assert m.wait(flags, 10**10)
    thread.join()


def test_a_call_may_start_between_any_two_lines_of_another(m):
    """As one in a signal handler does."""
    inner = []

    def interrupt(frame, event, _):
        inner.append(m.loss.value_and_grad(3 * W, X, Y, 2.0)[0])
        return interrupt

    earlier = sys.gettrace()
    sys.settrace(interrupt)
    try:
        value, gradient = m.loss.value_and_grad(W, X, y=Y)
    finally:
        sys.settrace(earlier)
    assert (value, gradient.tolist()) == (ridge(W, 0.5)[0], ridge(W, 0.5)[1].tolist())
    assert set(inner) == {ridge(3 * W, 2.0)[0]}


def test_moved_bindings_use_the_extension_without_adcc(built, tmp_path):
    for file in (built.library, built.bindings, built.extension):
        shutil.copy(file, tmp_path)
    code = (
        "import sys; sys.modules['adcc'] = None; from small_bindings import *; print(halved.uses_extension, halved(9))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "True 4\n"


def test_a_damaged_extension_is_passed_over(built, tmp_path):
    library = shutil.copy(built.library, tmp_path)
    (tmp_path / built.extension.name).write_bytes(built.extension.read_bytes()[:-100])
    with pytest.warns(RuntimeWarning, match="libsmall.abi3.so cannot be loaded: it is truncated"):
        halved = adcc.load(library).halved
    assert not halved.uses_extension and halved(9) == 4


def test_each_rebuild_gets_its_own_extension_or_none(tmp_path, capfd, headers):
    def rebuilt(text, extension):
        (tmp_path / "m.py").write_text(f"def f({text}\n")
        return adcc.load(adcc.build(tmp_path / "m.py", tmp_path / "libm1.so", extension=extension).library).f

    one = rebuilt("x: float): return 2 * x", True)
    two = rebuilt("n: int, x: float): print(n); return x * (6 // n)", True)
    three = rebuilt("x: float, y: float): return x * y", False)
    assert [f.uses_extension for f in (one, two, three)] == [True, True, False]
    assert (one(1.0), two.grad(2, 1.0), three(2.0, 2.0)) == (2, 3, 4)
    assert outcome(two, 0, 1.0)[0] is ZeroDivisionError and capfd.readouterr().out == "2\n0\n"


def test_refusals_change_no_file(tmp_path, monkeypatch, headers):
    (model := tmp_path / "m.py").write_text("def f(x: float): return x\n")
    (tmp_path / "libtaken.abi3.so").write_text("someone else's")

    def refused(message, library="libm1.so", **options):
        with pytest.raises(adcc.UsageError, match=message):
            adcc.build(model, tmp_path / library, extension=True, **options)

    refused("adcc did not write it", "libtaken.so")
    refused("--extension needs a shared library", "libm1.a")
    refused(
        "--extension .* this machine", target=f"{'aarch64' if os.uname().machine == 'x86_64' else 'x86_64'}-linux-gnu"
    )
    with monkeypatch.context() as patch:
        patch.setenv("CC", "no-such-compiler")
        refused("cannot run the C compiler")
    monkeypatch.setattr(sysconfig, "get_path", lambda name: str(tmp_path))
    refused("has no Python.h(.|\n)*python3-dev")
    assert {file.name for file in tmp_path.iterdir()} - {"__pycache__"} == {"m.py", "libtaken.abi3.so"}
