"""`@adcc.extern` and `--link`, with real C files."""

import runpy
import sys

import numpy as np
import pytest
from handmade import run

import adcc

KERNELS = """
#include <stdbool.h>
#include <stdint.h>
static int64_t calls;
int64_t tick(void) { return ++calls; }
double mix(double a, float b, int32_t c, int64_t d, bool e) { return a + 2 * b + 3 * c + 4 * d + (e ? 5 : 0); }
bool is_large(const double *x) { return x[0] > 1; }
float halve(float x) { return x / 2; }
void axpy(int64_t n, double a, const double *x, double *y) { for (int64_t i = 0; i < n; i++) y[i] += a * x[i]; }
void ramp(int32_t n, double *out, int64_t *odd) { for (int i = 0; i < n; i++) out[i] = i + 1, odd[i] = i % 2; }
double corner(const double *A) { return A[2]; }
"""
DECLARATIONS = """
import math
import numpy as np
import adcc
from adcc import Const, f32, f64, i32, i64

@adcc.extern("tick")
def tick() -> int: ...

@adcc.extern("mix")
def mix(a: float, b: f32, c: i32, d: int = 7, *, e: bool = True) -> float:
    return a + 2 * float(b) + 3 * c + 4 * d + 5 * e

@adcc.extern("is_large")
def is_large(x: Const[f64[:]]) -> bool:
    return bool(x[0] > 1)

@adcc.extern("halve")
def halve(x: f32) -> f32:
    return np.float32(x) / 2

@adcc.extern("axpy")
def axpy(n: int, a: float, x: Const[f64["n"]], y: f64["n"]) -> None:
    y += a * x

@adcc.extern("ramp")
def ramp(n: i32, out: f64["n"], odd: i64["n"]) -> None:
    out[:], odd[:] = np.arange(1, n + 1), np.arange(n) % 2

@adcc.extern("corner")
def corner(A: Const[f64[:, 3]]) -> float:
    return A[0, 2]

@adcc.extern("cbrt")
def cube_root(x: float) -> float:
    return math.cbrt(x)
"""
MODEL = """
def scalars(x: float, k: int) -> float:
    return x * (mix(k, 0.5, k, e=k > 1) + mix(1.5, halve(3), -1, 2) + cube_root(8.0 * k)) + np.cbrt(x)

def views(A: Const[f64[:, :]], counts: i64[:]) -> None:
    first = A[0, 0]
    axpy(len(A), 2.0, A[:, 1], A[:, 0])
    axpy(len(A), first + A[0, 0], A[::-1, 2], A[::-1, 2])
    axpy(A.shape[1], corner(A[1:]), A[0], A[1])
    axpy(len(counts), corner(A.T), counts, A[2])

def filled_then_active(x: f64[:]) -> float:
    total = 0.0
    for _ in range(len(x)):
        weights, odd = np.empty(len(x)), np.empty(len(x), np.int64)
        ramp(len(x), weights, odd)
        weights *= x
        total += weights @ (x + odd)
    return total

def decided(x: f64[:]) -> float:
    mix(x[0], 1.0, 1)
    return x[1] * cube_root(adcc.stop_gradient(x[0])) if is_large(x) else x[0]

def counted(x: f64[:]) -> float:
    tick()
    total = 0.0
    for i in range(len(x)):
        total += x[i] ** 2 * tick()
    return total

def now(_: int) -> int:
    return tick()
"""


def build(folder, model, **options):
    (folder / "model.py").write_text(DECLARATIONS + model)
    (folder / "kernels.c").write_text(KERNELS)
    options.setdefault("link", folder / "kernels.c")
    return adcc.build(folder / "model.py", folder / "libmodel.so", **options).library


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("extern")
    return adcc.load(build(folder, MODEL)), runpy.run_path(folder / "model.py")


def test_scalars_go_by_value(built):
    m, python = built
    for k in (1, 8):
        value, slope = m.scalars.value_and_grad(1.0, k)
        assert [value, slope] == pytest.approx([python["scalars"](1.0, k), python["scalars"](1.0, k) - 2 / 3])
    with pytest.raises(OverflowError, match="out of bounds for int32"):
        m.scalars(1.0, 2**31)
    assert not hasattr(m, "mix")


def test_writes_reach_views_and_later_reads(built):
    m, python = built
    ours, theirs, counts = np.arange(1.0, 10).reshape(3, 3), np.arange(1.0, 10).reshape(3, 3), np.array([1, 2, 3])
    counts.flags.writeable = False
    m.views(ours, counts)
    python["views"](theirs, counts)
    np.testing.assert_array_equal(ours, theirs)


def test_rules_differentiate_c_functions(tmp_path):
    model = """
@cube_root.reverse
def _(config, kept, seed, x):
    return (seed / (3 * cube_root(x) ** 2),)

@axpy.reverse
def _(config, kept, seed, n, a, x, y):
    shadow = config.shadow("y")
    return None, shadow @ x, a * shadow, None

@adcc.inactive
def overwrite(x, y):
    axpy(2, 1.0, x, y)

@adcc.export
def f(x: f64[2]) -> float:
    y, z = np.ones(2), np.zeros(2)
    axpy(2, cube_root(x[0]), x, y)
    overwrite(x, z)
    return y[1] + z[1]
"""
    value, gradient = adcc.load(build(tmp_path, model)).f.value_and_grad([8.0, 3.0])
    np.testing.assert_allclose([value, *gradient], [10.0, 0.25, 2.0])


def test_extents_are_checked(built):
    m, _ = built
    with pytest.raises(ValueError, match=r"model.py:\d+: axis 1 of A has size 4, but corner\(\) needs 3"):
        m.views(np.ones((3, 4)), [1, 2, 3])
    with pytest.raises(ValueError, match=r"axis 0 of y has size 3, but axpy\(\) needs n = 2"):
        m.views(np.ones((3, 3)), [1, 2])


def test_calls_that_need_no_derivative(built):
    m, _ = built
    x = np.array([8.0, -1.0, 3.0])
    expected = 3 * np.array([1, 2, 3]) * (2 * x + [0, 1, 0])
    np.testing.assert_allclose(m.filled_then_active.grad(x), expected)
    np.testing.assert_allclose(m.filled_then_active.reverse(m.filled_then_active.augmented(x)[1]), expected)
    np.testing.assert_allclose(m.decided.grad(x), [0, 2, 0])
    np.testing.assert_allclose(m.decided.grad(-x), [1, 0, 0])


def test_each_call_runs_once_and_in_order(built):
    m, _ = built
    x, start = np.ones(40), m.now(0)
    np.testing.assert_array_equal(m.counted.grad(x), 2 * (start + 2 + np.arange(40)))
    _, tape = m.counted.augmented(x)
    np.testing.assert_array_equal(m.counted.reverse(tape), 2 * (start + 43 + np.arange(40)))
    assert m.now(0) == start + 83


@pytest.mark.parametrize(
    "body, at, message",
    [
        ("return cube_root(x[0])", "cube_root(x[0])", "has no rule"),
        ("return corner(np.outer(x, x))", "corner(np.outer(x, x))", "has no rule"),
        ("y = np.zeros(2); axpy(2, 1.0, x, y); return y[0]", "axpy(2, 1.0, x, y)", "has no rule"),
        ("axpy(2, 1.0, np.ones(2), x); return 0.0", "axpy(2, 1.0, np.ones(2), x)", "has no rule"),
        ("y = 2 * x; axpy(2, 1.0, np.ones(2), y); return y[0]", "axpy(2, 1.0, np.ones(2), y)", "has no rule"),
        ("axpy(2, 1.0, x, TABLE); return 0.0", "axpy(2, 1.0, x, TABLE)", "module-level array"),
        ("return mix(1.0, 1.0, 1.5)", "mix(1.0, 1.0, 1.5)", "'c' of the external function mix() takes i32, not float"),
        ("return corner(x)", "corner(x)", "takes f64[:, :], not f64[:]"),
        ("axpy(2, 1.0, x, np.arange(2))", "axpy(2, 1.0, x, np.arange(2))", "takes f64[:], not i64[:]"),
        ("return mix(1.0)", "mix(1.0)", "missing a required argument"),
        ("return absent()", "absent()", "'no_such_function', which is not linked"),
        ("return ours()", "ours()", "one of this library's own"),
        ("return untyped(1)", '@adcc.extern("abs")', "'k' needs the type"),
        ("return array()", '@adcc.extern("malloc")', "the result needs the type of a scalar"),
    ],
)
def test_refusals_are_located(tmp_path, body, at, message):
    model = f"""
TABLE = np.ones(2)
@adcc.extern("no_such_function")
def absent() -> float: ...
@adcc.extern("model_f")
def ours() -> float: ...
@adcc.extern("abs")
def untyped(k) -> i32: ...
@adcc.extern("malloc")
def array() -> f64[:]: ...
def f(x: f64[:]):
    {body}
"""
    with pytest.raises(adcc.CompileError) as refusal:
        build(tmp_path, model)
    assert message in refusal.value.message and refusal.value.span.text == at
    assert not (tmp_path / "libmodel.so").exists()


SMALL = "def f(x: float) -> float:\n    return x * halve(3)\n"


@pytest.mark.parametrize(
    "commands, link",
    [
        (["cc -fPIC -c kernels.c -o o,t/k.o"], "o,t/k.o"),
        (["cc -fPIC -c kernels.c", "ar rc o,t/libk.a kernels.o"], "o,t/libk.a"),
        (["cc -fPIC -shared kernels.c -o o,t/k.so"], "o,t/k.so"),
        (["cc -fPIC -shared kernels.c -Wl,-soname,libk.so.1 -o o,t/libk.so.1", "ln -s libk.so.1 o,t/libk.so"], "k"),
    ],
)
def test_each_kind_of_file_links_and_loads_from_elsewhere(tmp_path, commands, link):
    (tmp_path / "o,t").mkdir()
    (tmp_path / "kernels.c").write_text(KERNELS)
    (tmp_path / "model.py").write_text(DECLARATIONS + SMALL)
    for command in commands:
        run(tmp_path, *command.split())
    adcc_build = [sys.executable, "-m", "adcc", "build", "model.py", "-o", "out/libmodel.so"]
    run(tmp_path, "env", "LIBRARY_PATH=o,t", *adcc_build, "--link", link, "--link", "m")
    script = "import model_bindings as m; print(m.f.grad(1.0))"
    assert run(tmp_path / "out", sys.executable, "-c", script) == "1.5\n"


def test_a_rebuild_sees_a_changed_c_file(tmp_path):
    source = tmp_path / "other.c"
    for divisor in (2, 4):
        source.write_text(f"float halve(float x) {{ return x / {divisor}; }}")
        assert adcc.load(build(tmp_path, SMALL, link=[source])).f(1.0) == 3 / divisor


@pytest.mark.parametrize(
    "link, message",
    [
        ("missing.c", "cannot read 'missing.c'"),
        ("no_such_library", "cannot find libno_such_library.so"),
        ("./model.py", "what kind of file"),
        ("broken.c", "cannot compile broken.c"),
        ("needy.c", "defines other"),
        ("needy.so", "would not load"),
        ("renamed.so", "would not load"),
    ],
)
def test_what_cannot_be_linked_is_a_usage_error(tmp_path, monkeypatch, link, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "broken.c").write_text("float halve(")
    (tmp_path / "fine.c").write_text("float halve(float x) { return x; }")
    (tmp_path / "needy.c").write_text("float other(void); float halve(float x) { return other(); }")
    if link.endswith(".so"):
        source, soname = ("needy.c", link) if link == "needy.so" else ("fine.c", "libelsewhere.so")
        run(tmp_path, "cc", "-shared", "-fPIC", source, f"-Wl,-soname,{soname}", "-o", link)
    with pytest.raises(adcc.UsageError, match=message):
        build(tmp_path, SMALL, link=link)


@pytest.mark.parametrize("symbol", ["", "a b", 'x"; y', "1st", None, len])
def test_a_symbol_is_a_c_identifier(symbol):
    with pytest.raises(TypeError, match="the name of a C function"):
        adcc.extern(symbol)
