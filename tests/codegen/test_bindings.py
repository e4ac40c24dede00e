"""The bindings and the loader, on a library that is written in C against the generated header."""

import ctypes
import gc
import inspect
import math
import shutil
import sys
import threading
import typing
import weakref
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from handmade import FLOAT, INT, VECTOR, function, interface, run

import adcc
from adcc.codegen.bindings import bindings_text
from adcc.codegen.header import header_text
from adcc.codegen.manifest import manifest_bytes, manifest_of
from adcc.ir.signature import ArraySpec, Parameter, ScalarSpec, TupleSpec
from adcc.ir.types import BOOL, F32, F64, I32, Buffer, Field

DOC = 'A "dot" product \\N.\n\nIt has """quotes""" and é"'
NESTED = TupleSpec((ScalarSpec(I32), TupleSpec((VECTOR, ScalarSpec(F32, active=True)))))
FUNCTIONS = [
    function(
        "dot",
        [
            Parameter("x", VECTOR),
            Parameter("y", ArraySpec(F32, (None,)), modified_between=False),
            Parameter("a", FLOAT, 2.0),
        ],
        taped=[Field(Buffer(F32), name="y"), Field(F64, name="a"), Field(F64, name="slope")],
        doc=DOC,
    ),
    function("sum", [Parameter("out", replace(VECTOR, written=True)), Parameter("x", VECTOR)], None),
    function(
        "echo",
        [
            Parameter("p", NESTED, (1, ([-math.inf], 0.5))),
            Parameter("seed", INT, 0),
            Parameter("self", ScalarSpec(BOOL, python=True), False, keyword_only=True),
        ],
        NESTED,
    ),
]
X, Y = np.array([1.0, 2.0]), np.array([3.0, 4.0], np.float32)


class Plain(KeyError):
    pass


class Fussy(Exception):
    def __init__(self, code, reason):
        self.code = code

    def __str__(self):
        return str(self.code)


def build(folder, factor=1, **changes):
    library = interface(*FUNCTIONS, build_id=f"c0ffee{factor}")
    manifest = manifest_of(library) | changes
    (folder / "grad.h").write_text(header_text(library))
    (folder / "grad_bindings.py").write_text(bindings_text(manifest, "libgrad.so"))
    (folder / "manifest.h").write_text(f"unsigned char manifest[] = {{{str(list(manifest_bytes(manifest)))[1:-1]}}};")
    flags = ["-I.", f"-DFACTOR={factor}", f'-DBUILD_ID="{library.build_id}"', "-o", "new.so"]
    run(folder, "cc", "-shared", "-fPIC", *flags, Path(__file__).with_name("standin.c"))
    return (folder / "new.so").replace(folder / "libgrad.so")


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return build(tmp_path_factory.mktemp("standin"))


@pytest.fixture(scope="module")
def m(path):
    return adcc.load(path)


def counter(path, name):
    gc.collect()
    return ctypes.c_int.in_dll(ctypes.CDLL(str(path)), name).value


def test_defaults_keywords_and_documentation(m):
    assert m.dot(X, Y) == 22 and m.dot(a=1, y=Y, x=X) == 11 and type(m.dot(X, Y)) is float
    assert inspect.getdoc(m.dot) == DOC and list(inspect.signature(m.dot).parameters) == ["x", "y", "a"]
    assert typing.get_type_hints(m.dot.__call__)["return"] is float
    assert m.echo()[1][0].tolist() == [-math.inf]
    assert [field.name for field in m.dot.tape_layout.fields] == ["id", "segments", "x_shape0", "y", "a", "slope"]


def test_gradients_are_packed_as_wrt_says(m):
    value, g = m.dot.value_and_grad(X, Y)
    assert (value, g._fields, g.x.tolist(), g.a) == (22, ("x", "a"), [6, 8], 11)
    assert m.dot.grad(X, Y, wrt="a") == 11 and m.dot.grad(X, Y, wrt=("a",)) == (11,)
    a, x = m.dot.vjp(X, Y, seed=2, wrt=["a", "x"])[1]
    assert (a, x.tolist()) == (22, [12, 16])


def test_shadows_are_updated_in_place(m):
    d_x, d_a = np.ones(4), np.array(100.0)
    _, g = m.dot.vjp(X, Y, shadows={"x": d_x[::2], "a": d_a})
    assert (d_x.tolist(), g.x.tolist(), d_a, g.a) == ([7, 1, 9, 1], [7, 9], 111, 111)
    value, d_x = m.sum.vjp(X.copy(), X, shadows={"out": np.array([5.0, 6.0])}, wrt="x")
    assert value is None and d_x.tolist() == [5, 6]


def test_tuples(m):
    p = (7, ([1.0, 2.0], 0.1))
    (count, (array, single)), g = m.echo.vjp(p, seed=(None, ([3.0, 4.0], 0.5)))
    assert (type(count), count, array.tolist(), single) == (np.int32, 7, [1, 2], np.float32(0.1))
    assert (g[0], g[1][0].tolist(), type(g[1][1]), g[1][1]) == (None, [3, 4], np.float32, 0.5)
    shadow = np.ones(2)
    g = m.echo.reverse(m.echo.augmented(p)[1], seed=(0, (None, 2)), shadows={"p": (None, (shadow, 1))})
    assert g[1][0] is shadow and g[1][1] == 3
    assert m.echo((0, ([], 0)))[1][0].shape == (0,) and array.tolist() == [1, 2]


@pytest.mark.parametrize(
    "x",
    [
        [1, 2],
        np.array([1, 2], np.int8),
        np.array([1, 2], ">f8"),
        np.array([2.0, 0.0, 1.0])[::-2],
        np.frombuffer(X.tobytes()),
        np.frombuffer(b"." + X.tobytes(), offset=1),
        np.ma.array(X),
    ],
)
def test_lossless_conversions(m, x):
    assert m.dot(x, [3, 4], np.int64(2)) == m.dot(x, Y.astype(float), np.array(2.0)) == 22


def test_writes_reach_the_callers_array(m):
    both, swapped = np.arange(4.0), X.astype(">f8")
    m.sum(both[::2], both[1::2])
    m.sum(swapped, X)
    assert both.tolist() == [1, 1, 5, 3] and swapped.tolist() == [2, 4]


@pytest.mark.parametrize(
    "error, message, call",
    [
        (TypeError, "'y' would lose", lambda m: m.dot(X, X / 3)),
        (TypeError, "'x' would lose", lambda m: m.dot([2**53 + 1, 0], Y)),
        (TypeError, "'x' cannot be converted from complex", lambda m: m.dot(X + 0j, Y)),
        (TypeError, "'x' has masked", lambda m: m.dot(np.ma.array(X, mask=[0, 1]), Y)),
        (TypeError, "'a' cannot be converted from str", lambda m: m.dot(X, Y, "2")),
        (TypeError, "'seed' must be an integer", lambda m: m.echo(seed=1.0)),
        (TypeError, "'self' would lose", lambda m: m.echo(self=2)),
        (TypeError, r"'p'\[0\] does not fit", lambda m: m.echo((2**31, (X, 0)))),
        (TypeError, r"'p'\[1\]\[1\] would lose", lambda m: m.echo((0, (X, 1e300)))),
        (TypeError, "'p' must be a tuple", lambda m: m.echo(1)),
        (ValueError, "'p' must have 2 items", lambda m: m.echo((1,))),
        (ValueError, "'x' must have rank 1", lambda m: m.dot([X], Y)),
        (ValueError, "'x' is not rectangular", lambda m: m.dot([[1], 2], Y)),
        (TypeError, "'out' is written.*not list", lambda m: m.sum([1.0, 2.0], X)),
        (TypeError, "'out' is written.*not int64", lambda m: m.sum(np.arange(2), X)),
        (ValueError, "'out' .* read-only", lambda m: m.sum(np.frombuffer(bytes(16)), X)),
        (ValueError, "overlap each other", lambda m: m.sum(np.lib.stride_tricks.as_strided(X, (2,), (0,)), X)),
        (ValueError, "'out' and 'x' overlap", lambda m: m.sum(X, X[::-1])),
        (ValueError, "'out' and 'x' overlap", lambda m: m.sum(X, memoryview(X)[::-1])),
        (ValueError, "'x' and the shadow of 'x' overlap", lambda m: m.dot.vjp(X, Y, shadows={"x": X[::-1]})),
        (TypeError, "shadow of 'x' is written", lambda m: m.dot.vjp(X, Y, shadows={"x": Y})),
        (TypeError, "shadows must be a dict", lambda m: m.dot.vjp(X, Y, shadows=[X])),
        (ValueError, "shadows: 'z' is not an active", lambda m: m.dot.vjp(X, Y, shadows={"z": X})),
        (ValueError, "wrt: 'y' is not an active", lambda m: m.dot.grad(X, Y, wrt="y")),
        (TypeError, "has no grad", lambda m: m.echo.value_and_grad()),
        (TypeError, "pass a seed", lambda m: m.echo.vjp()),
        (TypeError, "takes no seed", lambda m: m.sum.vjp(X.copy(), X, seed=1.0)),
        (TypeError, "not tuple", lambda m: m.dot.reverse(m.dot.augmented(X, Y))),
        (ValueError, "another function", lambda m: m.sum.reverse(m.dot.augmented(X, Y)[1])),
    ],
)
def test_refusals_name_the_def_line_and_the_cause(m, error, message, call):
    with pytest.raises(error, match=f"^model.py:3: .*{message}"):
        call(m)


@pytest.mark.parametrize(
    "number, error, name",
    [
        (0, IndexError, "IndexError"),
        (1, UnicodeDecodeError, "UnicodeDecodeError"),
        (2, Plain, "Plain"),
        (3, Fussy, "Fussy"),
        (4, ValueError, "Gone"),
    ],
)
def test_the_models_exceptions(m, number, error, name):
    with pytest.raises(error, match=r"model\.py:7: no good") as failure:
        m.echo.vjp(seed_=number, self=True, seed=(None, None))
    assert failure.type.__name__ == name


def test_a_tape_keeps_only_what_it_points_into_and_is_freed(m, path):
    x, y, before = X.copy(), Y.copy(), counter(path, "freed_tapes")
    _, tape = m.dot.augmented(x, y)
    x, y = weakref.ref(x), weakref.ref(y)
    assert x() is None and y() is not None and tape.nbytes == m.dot.tape_layout.size + 64
    assert [m.dot.reverse(tape, seed=seed).x.tolist() for seed in (1, -2)] == [[6, 8], [-12, -16]]
    del tape
    assert counter(path, "freed_tapes") == before + 1 and y() is None


def test_each_thread_has_a_context_that_ends_with_it(m, path):
    before, thread = counter(path, "freed_contexts"), threading.Thread(target=m.echo)
    thread.start()
    thread.join()
    assert counter(path, "freed_contexts") == before + 2  # its own, and the spare for signal handlers


def test_bindings_work_when_moved_and_without_adcc(path, tmp_path):
    for name in ("libgrad.so", "grad_bindings.py"):
        shutil.copy(path.with_name(name), tmp_path)
    script = (
        f"import sys; sys.modules.update(adcc=None, llvmlite=None); sys.path[0] = {str(tmp_path)!r}\n"
        "from grad_bindings import *; print(dot([1, 2], [3, 4]), sum.__name__)"
    )
    assert run(tmp_path.parent, sys.executable, "-c", script).split() == ["22.0", "sum"]


def test_load_sees_a_rebuild_and_earlier_objects_keep_their_code(tmp_path):
    loaded = [adcc.load(build(tmp_path, factor)) for factor in (1, 2, 3, 1)]
    assert [m.dot(X, Y) for m in loaded] == [22, 44, 66, 22]
    with pytest.raises(ValueError, match="another build"):
        loaded[1].dot.reverse(loaded[0].dot.augmented(X, Y)[1])


def test_bindings_refuse_another_builds_library(path, tmp_path):
    build(tmp_path, 2)
    with pytest.raises(ImportError, match="different builds"):
        exec(path.with_name("grad_bindings.py").read_text(), {"__file__": str(tmp_path / "grad_bindings.py")})


def test_files_that_cannot_be_loaded(path, tmp_path):
    (tmp_path / "cut.so").write_bytes(path.read_bytes()[:-100])
    for file, message in [
        (build(tmp_path, format=2), "format 2.*upgrade adcc"),
        (tmp_path / "grad.h", "not a library that adcc built"),
        (tmp_path / "cut.so", "truncated"),
    ]:
        with pytest.raises(ImportError, match=message):
            adcc.load(file)
    with pytest.raises(FileNotFoundError):
        adcc.load(tmp_path / "absent.so")
