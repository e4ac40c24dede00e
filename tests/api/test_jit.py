"""`adcc.jit`, and `adcc.grad`, `vjp` and `jvp` from CPython. Every derivative is checked against its closed form."""

import copy
import functools
import importlib
import os
import pickle
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
from handmade import run
from numpy.testing import assert_allclose

import adcc
from adcc import Const, f64, on_demand
from adcc.progress import listening

X = np.array([0.5, -2.0, 3.0])


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ADCC_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def stages():
    seen = []
    with listening(seen.append):
        yield seen


@pytest.fixture
def imported(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def fresh(source):
        (tmp_path / "edited.py").write_text(source)
        importlib.invalidate_caches()
        return importlib.reload(sys.modules["edited"]) if "edited" in sys.modules else importlib.import_module("edited")

    yield fresh
    sys.modules.pop("edited", None)


@adcc.jit
def cubes(x: f64[:], k: Const[float] = 2.0, *, seed: int = 1) -> float:
    return k * seed * np.sum(x**3)


def test_an_annotated_function_is_as_if_loaded():
    assert {name for name in dir(cubes.compiled()) if name[0] != "_"} <= {*dir(cubes), "uses_extension"}
    assert cubes([1, 2]) == 18 and cubes.__name__ == "cubes" and copy.deepcopy(cubes) is cubes
    assert_allclose(cubes.grad(X, seed=2), 12 * X**2)
    assert_allclose(cubes.vjp(X, k=1.0, seed=5.0, seed_=2)[1], 30 * X**2)
    assert_allclose(cubes.reverse(cubes.augmented(X)[1], 2.0), 12 * X**2)
    assert_allclose(cubes.hvp(X, tangents={"x": np.ones(3)}), 12 * X)
    fun, x0, _ = cubes.objective(X)
    assert_allclose(fun(x0)[1], 6 * X**2)
    assert cubes.tape_layout.size > 0
    with pytest.raises(ValueError, match=r"test_jit.py:\d+: 'x' must have rank 1"):
        cubes(np.eye(2))


@dataclass
class Line:
    slope: object
    count: int

    def at(self, x):
        return self.count * self.slope * x


def test_types_come_from_the_call(stages):
    @adcc.jit
    def f(line, x: Const[np.ndarray], shape=np.sin, *, seed=1):
        return seed * np.sum(shape(line.at(x)))

    assert f.grad(Line(0.5, 2), X).slope == pytest.approx(2 * X @ np.cos(X))
    assert f.vjp(Line(0.5, 2), x=[1.0], seed=3.0, seed_=2)[1].slope == pytest.approx(12 * np.cos(1))
    single = f.grad(Line(np.ones(3, np.float32), 1), X.astype(np.float32), np.square, wrt="line.slope")
    assert single.dtype == np.float32 and single.tolist() == (2 * X**2).tolist()
    assert stages.count("linking") == 2
    with pytest.raises(ValueError, match="another function"):
        cubes.reverse(f.augmented(Line(0.5, 2), X)[1])


def test_a_change_in_the_process_gives_the_new_gradient(stages):
    weights = X.copy()
    f = adcc.jit(lambda x: weights @ x)
    old = f.compiled(X)
    weights[1] = 7.0
    assert f.grad(X).tolist() == [0.5, 7.0, 3.0] and old.grad(X).tolist() == X.tolist()
    weights[1] = X[1]
    assert f.grad(X).tolist() == X.tolist() and stages.count("linking") == 2


def test_defaults_are_those_that_a_call_would_get():
    def scaled(x, k=2.0):
        return k * x

    @functools.wraps(scaled)
    def wrapper(x, k=5.0):
        return scaled(x, k)

    f = adcc.jit(wrapper)
    assert f(1.0) == 5
    wrapper.__defaults__ = (3.0,)
    assert f(1.0) == 3


def test_a_raised_recursion_limit_is_followed():
    @adcc.jit
    def depth(n: int):
        return 0 if n == 0 else depth(n - 1) + 1

    limit = sys.getrecursionlimit()
    with pytest.raises(RecursionError):
        depth(limit + 10)
    sys.setrecursionlimit(limit + 100)
    try:
        assert depth(limit + 10) == limit + 10
    finally:
        sys.setrecursionlimit(limit)


def test_an_empty_row_takes_the_type_of_the_others():
    assert adcc.jit(lambda x, rows: sum(x[k] for row in rows for k in row)).grad(X, [[], [0, 2]]).tolist() == [1, 0, 1]


def test_an_argument_with_other_methods_than_its_declared_class_is_refused():
    @dataclass
    class Shape:
        size: float
        factor = 2.0

        def area(self):
            return self.factor * self.size

        def unused(self):
            pass

    class Square(Shape):
        def area(self):
            return self.size**2

    class Named(Shape):
        def unused(self):
            return "named"

    @adcc.jit
    def total(shapes: list[Shape]):
        return sum(shape.area() for shape in shapes)

    assert total([Shape(1.0), Named(2.0), SimpleNamespace(size=3.0)]) == 12
    with pytest.raises(TypeError, match=r"test_jit.py:\d+: 'shapes' has a Square with its own 'area'"):
        total.grad(shapes=[Shape(1.0), Square(3.0)])
    (odd := Shape(1.0)).factor = 5.0
    with pytest.raises(TypeError, match="has a Shape with its own 'factor'"):
        total([odd])


def test_an_argument_with_another_order_than_its_declared_class_is_refused():
    @dataclass
    class Bid:
        price: float

        def __lt__(self, other):
            return self.price < other.price

    class Ask(Bid):
        def __lt__(self, other):
            return self.price > other.price

    @adcc.jit
    def first(a: Bid, b: Bid):
        return a.price if a < b else b.price

    assert first(Bid(1.0), Bid(2.0)) == 1
    with pytest.raises(TypeError, match="with its own '__lt__'"):
        first(Ask(1.0), Ask(2.0))


class Layer:
    def __init__(self, weight):
        self.weight, self.bound = weight, adcc.jit(self.plain)

    def plain(self, x):
        return self.weight * x

    jitted = adcc.jit(plain)


def test_a_tape_outlasts_a_call_on_another_object():
    first, second = Layer(2.0), Layer(3.0)
    tapes = [layer.jitted.augmented(1.0)[1] for layer in (first, second)]
    assert (first.jitted.reverse(tapes[0]), second.jitted.reverse(tapes[1])) == (2, 3)


def test_a_deep_copy_is_bound_to_the_copy():
    twin = copy.deepcopy(Layer(2.0))
    twin.weight = 3.0
    assert twin.bound(1.0) == 3


FORK = """
import os, signal, threading, time, adcc
from adcc.progress import listening

def build():
    with listening(lambda stage: stage == "linking" and (busy.set(), time.sleep(0.3))):
        adcc.jit(lambda x: x + 1)(1.0)

busy = threading.Event()
threading.Thread(target=build).start()
busy.wait()
if not os.fork():
    signal.alarm(60)
    os._exit(int(adcc.jit(lambda x: x + 2)(1.0)))
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""


def test_a_child_that_is_forked_during_a_build_can_build(tmp_path):
    (tmp_path / "main.py").write_text(FORK)
    assert run(tmp_path, sys.executable, "-W", "ignore", "main.py") == "3\n"


def test_where_the_walk_cannot_tell_the_key_is_the_traced_code(tmp_path, stages):
    class Settings:
        @property
        def weights(self):
            return np.loadtxt(tmp_path / "weights")

        @adcc.jit
        def loss(self, x: f64[:]):
            return self.weights @ x

    for middle in 1.0, 2.0, 1.0:
        np.savetxt(tmp_path / "weights", weights := [0.0] * 1000 + [middle] + [0.0] * 1000)
        assert Settings().loss.grad(np.ones(2001)).tolist() == weights
    assert stages.count("linking") == 2


def test_editing_and_reloading(imported, tmp_path):
    source = "import adcc\ndef g(x):\n    return {} * x\n@adcc.export\n@adcc.jit\ndef f(x: float):\n    return g(x)\n"
    f = imported(source.format(2.0)).f
    (tmp_path / "edited.py").write_text(source.format(3.0))
    with pytest.raises(adcc.CompileError, match="is not what Python is running"):
        f(1.0)
    imported(source.format(4.0))
    assert f.grad(1.0) == 4
    assert adcc.load(adcc.build(tmp_path / "edited.py", tmp_path / "libedited.so").library).f.grad(1.0) == 4


def test_a_class_that_was_defined_again_is_refused(imported):
    source = "import typing\nclass P(typing.NamedTuple):\n    x: float\n"
    f = adcc.jit(imported(source + "def f(p: P):\n    return p.x\n").f)
    with pytest.raises(adcc.CompileError, match="the class P has been defined again"):
        f(imported(source).P(1.0))


def test_the_options_and_the_compiler_are_in_the_key(monkeypatch):
    class Miss(BaseException):
        pass

    def miss(stage):
        raise Miss

    def hits(**options):
        try:
            with listening(miss):
                return adcc.jit(cubes, **options)(X) == 2 * np.sum(X**3)
        except Miss:
            return False

    cubes(X)
    assert hits() and not any(hits(**o) for o in ({"cpu": "portable"}, {"wrt": ()}, {"modified_between": ()}))
    with monkeypatch.context() as changed:
        changed.setenv("ADCC_WITHOUT", "fuse_maps")
        assert not hits()
    monkeypatch.setattr(adcc, "__version__", "99")
    monkeypatch.setattr(on_demand, "_fingerprint", on_demand._fingerprint.__wrapped__)
    assert not hits()


SCRIPT = """
import typing, adcc
from adcc.progress import listening
class Pair(typing.NamedTuple):
    square: float
    name: str
with listening(lambda stage: stage == "linking" and print("built")):
    value, pullback = adcc.vjp(lambda x: Pair(x * x, "x"), 3.0)
assert type(value) is Pair and value == (9, "x") and pullback((2.0, None)) == (12,)
"""


def test_processes_build_an_entry_once_and_a_damaged_one_again(tmp_path, cache):
    (tmp_path / "main.py").write_text(SCRIPT)
    racing = [subprocess.Popen([sys.executable, "main.py"], cwd=tmp_path, stdout=subprocess.PIPE) for _ in range(2)]
    assert sorted((each.communicate()[0], each.returncode) for each in racing) == [(b"", 0), (b"built\n", 0)]
    (entry,) = cache.rglob("*.so")
    whole = entry.read_bytes()
    entry.write_bytes(whole[: len(whole) // 2])
    assert run(tmp_path, sys.executable, "main.py") == "built\n" and entry.read_bytes() == whole


POOL = """
from __future__ import annotations
import multiprocessing, os, adcc, numpy as np
from adcc import Const, f64

if __name__ == "__main__":  # so the workers do not have these
    scale = np.array([2.0])

    @adcc.jit
    def loss(w: float, data: Const[f64[:]]) -> float:
        return scale[0] * np.sum(data) * w * w

    loss.compiled()
    os.environ.update(CC="/nonexistent", ADCC_CACHE_DIR="empty")
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(*pool.starmap_async(loss.grad, [(1.0, [1.0]), (3.0, [2.0, 3.0])]).get(120))
"""


def test_a_pool_gets_the_library_with_the_function(tmp_path):
    (tmp_path / "main.py").write_text(POOL)
    assert run(tmp_path, sys.executable, "main.py").split() == ["4.0", "60.0"]


def test_a_recursive_closure_pickles_before_its_first_call():
    @adcc.jit
    def power(x, n, k: Const[np.ndarray]):
        return k[0] if n == 0 else x * power(x, n - 1, k)

    assert pickle.loads(pickle.dumps(power.grad))(2.0, 3, X) == 6


def test_a_notebook(tmp_path):
    pytest.importorskip("ipykernel")
    from jupyter_client.manager import start_new_kernel

    cells = [
        "import adcc, pickle, numpy as np",
        "%config InteractiveShell.cache_size = 0\nK = 2.0\ndef helper(x):\n    return K * np.sin(x)",
        "@adcc.jit\ndef f(x):\n    return helper(x)\n\nf",
        "assert f.grad(0.0) == 2",
        "def helper(x):\n    return K * x * x",
        "assert f.grad(3.0) == 12\nK = 5.0\nwith open('f.pickle', 'wb') as file: pickle.dump(f, file)",
    ]
    private = {"IPYTHONDIR": str(tmp_path), "JUPYTER_RUNTIME_DIR": str(tmp_path)}
    manager, client = start_new_kernel(cwd=tmp_path, env=os.environ | private)
    try:
        for cell in cells:
            reply = client.execute_interactive(cell, timeout=120)["content"]
            assert reply["status"] == "ok", reply["evalue"]
        reply = client.execute_interactive("adcc.jit(lambda x: helper(x) + open(x))(1.0)", timeout=120)["content"]
        assert reply["ename"] == "CompileError" and "helper(x) + open(x)" in reply["evalue"]
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert pickle.loads((tmp_path / "f.pickle").read_bytes()).grad(3.0) == 30  # built here, from the cells' source


def test_the_dask_example(tmp_path):
    pytest.importorskip("distributed")
    example = Path(__file__).parents[2] / "examples/with_dask.py"
    printed = run(tmp_path, "timeout", "120", sys.executable, example)
    assert [float(word) for word in printed.split()[-3:]] == pytest.approx([1.0, -2.0, 0.5], abs=0.1)


def test_grad_takes_what_a_closure_captures_as_arguments(stages):
    def slope(data, power):
        return adcc.grad(lambda p, shift: np.sum(data * p["w"] ** power) + shift * p["b"])

    for data, power in (X, 2), (np.arange(5.0), 3):
        gradient = slope(data, power)({"w": 2.0, "b": 1.0, "n": 3}, shift=4.0)
        assert gradient == {"w": pytest.approx(data.sum() * power * 2 ** (power - 1)), "b": 4, "n": None}
    assert stages.count("linking") == 1


def test_grad_compiles_in_what_the_function_needs_at_build_time():
    for axis, expected in (0, [[1, 0], [1, 0]]), (1, [[1, 1], [0, 0]]):
        assert adcc.grad(lambda A, k: np.sum(A, axis=k)[0])(np.eye(2), axis).tolist() == expected


def test_grad_follows_a_variable_that_is_declared_global(imported):
    module = imported("K = 2.0\ndef f(x):\n    global K\n    return K * x\n")
    assert adcc.grad(module.f)(1.0) == 2
    module.K = 3.0
    assert adcc.grad(module.f)(1.0) == 3


def test_grad_has_cpython_read_an_object_that_hides_its_fields():
    class Doubled:
        def __getattribute__(self, name):
            found = super().__getattribute__(name)
            return 2 * found if name == "k" else found

    (held := Doubled()).k = 3.0
    assert adcc.grad(lambda x: held.k * x)(1.0) == 6


def test_grad_tells_empty_ranges_apart():
    assert [adcc.grad(lambda x, steps: steps.start * x)(1.0, range(start, 0)) for start in (2, 3)] == [2, 3]


def test_the_rows_in_a_list_are_checked_as_arrays_are():
    @adcc.jit
    def f(out: f64[:], rows: f64[:, :]):
        out[0] = 5.0
        return rows[0, 0]

    out = X.copy()
    assert f(out, [X, [1, 2, 3]]) == X[0]
    with pytest.raises(ValueError, match="'out' and 'rows' overlap"):
        f(out, [out, X])
    with pytest.raises(TypeError, match="masked elements"):
        f(out, [np.ma.masked_less(X, 0)])


def test_grad_nests_and_takes_jitted_functions():
    assert adcc.grad(adcc.grad(lambda t: cubes(t * X)))(2.0) == pytest.approx(24 * np.sum(X**3))


class Polar(NamedTuple):
    radius: float
    angles: np.ndarray


def spread(p, n):
    return {"x": p.radius * np.cos(p.angles), "n": n + 1}, Line(p.radius**2, n)


def test_vjp():
    (value, line), pullback = adcc.vjp(spread, Polar(2.0, X), 4)
    assert line == Line(4.0, 4) and value["n"] == 5
    gradient, none = pullback(({"x": np.ones(3), "n": None}, Line(10.0, None)))
    assert type(gradient) is Polar and none is None and gradient.radius == pytest.approx(np.cos(X).sum() + 40)
    assert_allclose(gradient.angles, -2 * np.sin(X))
    assert pullback((None, Line(1.0, None)))[0].radius == 4
    with pytest.raises(TypeError, match="the seed has a float where the result has a tuple of 2"):
        pullback(1.0)
    with pytest.raises(ValueError, match="shape"):
        pullback(({"x": np.ones(2), "n": None}, None))


def test_jvp():
    _, (tangent, line) = adcc.jvp(spread, (Polar(2.0, X), 4), (Polar(3.0, None), None))
    assert line == Line(12.0, None) and tangent["n"] is None
    assert_allclose(tangent["x"], 3 * np.cos(X))
    with pytest.raises(TypeError, match="a tangent for int"):
        adcc.jvp(spread, (Polar(2.0, X), 4), (None, 1.0))


def overwrite(x):
    x[0] = 1.0
    return x[1]


class Tenfold(list):
    def __getitem__(self, k):
        return 10 * super().__getitem__(k)


RING = SimpleNamespace(x=1.0)
RING.next = RING


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: adcc.jit(3), TypeError, "takes a function"),
        (lambda: adcc.jit(mode="jvp"), TypeError, "no option 'mode'"),
        (lambda: adcc.jit(np.sin)(1.0), TypeError, "a lambda that calls it"),
        (lambda: adcc.jit(lambda *x: x)(1.0), adcc.CompileError, "fixed list of parameters"),
        (lambda: adcc.jit(overwrite)(), TypeError, "missing a required argument: 'x'"),
        (lambda: adcc.jit(overwrite)({}), adcc.CompileError, "'x' is a dict"),
        (lambda: adcc.jit(overwrite)(X + 1j), adcc.CompileError, "'x' has the dtype complex128"),
        (lambda: adcc.jit(overwrite)([1.0, X]), adcc.CompileError, "differ in type"),
        (lambda: adcc.jit(lambda x: x / 2).grad(3), TypeError, "no argument of function has a derivative"),
        (lambda: adcc.jit(overwrite).tape_layout, TypeError, "only an argument can tell the type of 'x'"),
        (lambda: adcc.jit(overwrite, wrt="y")(X), adcc.CompileError, "no parameter 'y'"),
        (lambda: adcc.jit(overwrite, modes="fast")(X), adcc.CompileError, "no mode 'fast'"),
        (lambda: adcc.jit(overwrite, cpu="z80")(X), adcc.UsageError, "unknown CPU 'z80'"),
        (lambda: adcc.jit(eval("lambda x: x"))(X), adcc.CompileError, "source of '<lambda>' cannot be found"),
        (lambda: adcc.grad(overwrite)(X), adcc.CompileError, r"(?s)writes to an array.*x\[0\] = 1.0"),
        (lambda: adcc.grad(np.sin)(X), adcc.CompileError, "returns a number"),
        (lambda: adcc.grad(np.sin)(1), TypeError, "that int holds no floats"),
        (lambda: adcc.jvp(np.sin, 1.0, 1.0), TypeError, "must be a tuple"),
        (lambda: adcc.grad(lambda x, s: x * s[0])(1.0, Tenfold([1.0])), adcc.CompileError, "has __getitem__"),
        (lambda: adcc.grad(lambda ring: ring.next.x)(RING), TypeError, "SimpleNamespace that contains itself"),
        (lambda: adcc.jit(lambda ring: ring.x)(RING), TypeError, "contains itself"),
        (lambda: adcc.jit(lambda x: x[0] / 2).vjp([1.0], shadows={"x": np.zeros(1, int)}), TypeError, "hold floats"),
        (lambda: adcc.vjp(None, 1.0), TypeError, "takes a function"),
    ],
)
def test_mistakes(call, error, message):
    with pytest.raises(error, match=message):
        call()
