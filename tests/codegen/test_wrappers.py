"""The C interface, around modes that are written by hand."""

import ctypes

import numpy as np
import pytest
from machine_code import Context, load_text

from adcc.codegen.interface import Interface
from adcc.codegen.layout import layout_of, tape_record
from adcc.codegen.library import library_text
from adcc.codegen.target import Target
from adcc.ir.ops import Status
from adcc.ir.parser import parse_module
from adcc.ir.signature import ArraySpec, Compiled, Parameter, ScalarSpec, Signature, TupleSpec
from adcc.ir.source import Span
from adcc.ir.types import F64, Field, Record

VECTOR, NUMBER = ArraySpec(F64, ("n",), active=True), ScalarSpec(F64, active=True)
X = "%x: ptr<f64>, %size: i64, %n: i64"
HELPERS = """
func @axpy(%n: i64, %a: f64, %x: ptr<f64>, %y: ptr<f64>):
  for %n
  do(%i: i64):
    %v: f64 = load %x, %i
    %w: f64 = mul %a, %v
    accumulate %y, %i, %w
func @fill(%n: i64, %a: f64, %x: ptr<f64>, %y: ptr<f64>):
  for %n
  do(%i: i64):
    %v: f64 = load %x, %i
    %w: f64 = mul %a, %v
    store %y, %i, %w
"""

# scale((x, a)) = (a * x, a)
SCALED = "  %y: ptr<f64> = alloc %n\n  call %n, %a, %x, %y ['fill']\n"
SCALE = {
    "primal": f"({X}, %a: f64):\n{SCALED}  yield %y, %n, %n, %a",
    "vjp": f"({X}, %a: f64, %s: ptr<f64>, %s_size: i64, %m: i64, %t: f64, %dx: ptr<f64>):\n{SCALED}"
    "  call %s_size, %a, %s, %dx ['axpy']\n  yield %y, %n, %n, %a, %t",
    "augmented": f"({X}, %a: f64):\n{SCALED}  yield %y, %n, %n, %a, %n, %a",
    "reverse": "(%n: i64, %a: f64, %s: ptr<f64>, %t: f64, %dx: ptr<f64>):\n  call %n, %a, %s, %dx ['axpy']\n  yield %t",
}
# head(x, y, a) = a * x[0], but with the made-up gradients y for x and 1 for a.
ARGUMENTS = f"{X}, %y: ptr<f64>, %y_size: i64, %m: i64, %a: f64"
VALUE = "  %v: f64 = load %x, 0\n  %r: f64 = mul %v, %a\n"
HEAD = {
    "primal": f"({ARGUMENTS}):\n{VALUE}  yield %r",
    "vjp": f"({ARGUMENTS}, %s: f64, %dx: ptr<f64>):\n{VALUE}  call %n, %s, %y, %dx ['axpy']\n  yield %r, %s",
    "augmented": f"({ARGUMENTS}):\n{VALUE}  %c: ptr<f64> = alloc %n ['tape']\n  call %n, 1.0, %y, %c ['fill']\n"
    "  yield %r, %n, %c",
    "reverse": "(%n: i64, %c: ptr<f64>, %s: f64, %dx: ptr<f64>):\n  call %n, %s, %c, %dx ['axpy']\n  yield %s",
}


def compiled(name, texts, parameters, result):
    modes = {mode: parse_module(f"{HELPERS}entry @{mode}{text}") for mode, text in texts.items()}
    taped = Record("taped", [Field(param.type) for param in modes["reverse"].functions["reverse"].params[:2]])
    parameters = tuple(Parameter(*pair) for pair in parameters.items())
    return Compiled(Signature(name, Span("/some/model.py", 7), "", parameters, result), modes, taped)


PAIR = TupleSpec((VECTOR, NUMBER))
FUNCTIONS = (
    compiled("scale", SCALE, {"pair": PAIR}, PAIR),
    compiled("head", HEAD, {"x": VECTOR, "y": ArraySpec(F64, ("n",)), "a": NUMBER}, NUMBER),
)
INTERFACE = Interface("m", "model.py", "c0ffee", FUNCTIONS)


class Vector(ctypes.Structure):
    _fields_ = (("data", ctypes.POINTER(ctypes.c_double)), ("size", ctypes.c_int64))

    def values(self):
        return self.data[: self.size]


class Pair(ctypes.Structure):
    _fields_ = (("vector", Vector), ("number", ctypes.c_double))


def vector(*values):
    return Vector((ctypes.c_double * len(values))(*values), len(values))


def new_tape():
    words = max(layout_of(tape_record(function)).size for function in FUNCTIONS) // 8
    return (ctypes.c_int64 * words)()


class Library:
    def __init__(self, target):
        self.c, self.context = load_text(library_text(INTERFACE, target, b"\0\xffmanifest"), target, "m"), Context()

    def __call__(self, name, *arguments, context=True):
        passed = [
            ctypes.c_double(x) if isinstance(x, float) else x if x is None else ctypes.byref(x) for x in arguments
        ]
        return self.c[f"m_{name}"](ctypes.byref(self.context) if context else None, *passed)

    def refuses(self, status, text, *call):
        assert self(*call) == status
        assert self.context.message.startswith(b"model.py:7: ") and text in self.context.message.decode()


@pytest.fixture(scope="module")
def m():
    return Library(Target.named("native"))


def test_grad_sets_and_vjp_adds(m):
    x, y, dx, value, da = vector(2, 3), vector(5, 7), vector(np.nan, 1), ctypes.c_double(), ctypes.c_double(np.nan)
    assert m("head_grad", x, y, 4.0, value, dx, da) == 0
    assert (value.value, dx.values(), da.value) == (8, [5, 7], 1)
    assert m("head_vjp", x, y, 4.0, None, 2.0, dx, da, context=False) == 0
    assert (dx.values(), da.value) == ([15, 21], 3)
    assert m("head_grad", x, x, 4.0, None, None, None) == 0


def test_tuples_and_array_results(m):
    pair, kept, mine = Pair(vector(1, 2), 3), Pair(Vector(None, -5)), Pair(vector(0, 0))
    assert m("scale", pair, kept) == 0 and m("scale", kept, mine) == 0
    assert (mine.vector.values(), mine.number) == ([9, 18], 3)
    assert m("scale", Pair(Vector(None, 0), 1), None) == 0
    assert m("scale", pair, Pair(), context=False) == Status.NO_MEMORY
    m.refuses(Status.BAD_SHAPE, "result[0] has shape (1,)", "scale", pair, Pair(vector(0)))

    d = Pair(vector(1, 1), 1)
    assert m("scale_vjp", pair, None, Pair(vector(1, 10), 5), d) == 0 and m("scale_vjp", pair, None, None, d) == 0
    assert m("scale_vjp", pair, None, Pair(vector(1, 10), 5), Pair()) == 0
    assert (d.vector.values(), d.number) == ([4, 31], 6)


def test_split_mode(m):
    x, y, dx, tape = vector(2, 3), vector(5, 7), vector(0, 0), new_tape()
    assert m("head_augmented", x, y, 4.0, None, tape) == 0
    y.data[0] = np.nan
    assert m("head_reverse", tape, 2.0, dx, None) == 0 and dx.values() == [10, 14]
    assert m.c.m_head_tape_bytes(tape) > 0
    m.refuses(Status.BAD_SHAPE, "d_x", "head_reverse", tape, 2.0, vector(0), None)
    m.refuses(Status.BAD_TAPE, "tape", "scale_reverse", tape, None, None)
    for _ in range(2):
        m.c.m_head_tape_free(tape)
        assert not any(tape) and m.c.m_head_tape_bytes(tape) == 0
    m.refuses(Status.BAD_TAPE, "tape", "head_reverse", tape, 2.0, dx, None)

    d = Pair(vector(0, 0))
    assert m("scale_augmented", Pair(x, 3), None, tape) == 0
    assert m("scale_reverse", tape, Pair(vector(1, 2), 5), d) == 0 and m("scale_reverse", tape, None, d) == 0
    assert (d.vector.values(), d.number) == ([3, 6], 5)
    m.refuses(Status.BAD_SHAPE, "seed[0]", "scale_reverse", tape, Pair(vector(1)), d)
    m.refuses(Status.BAD_ARGUMENT, "pair", "scale_augmented", None, None, tape)
    assert not any(tape)


def test_checks_on_entry_write_nothing(m):
    x, dx = vector(2, 3), vector(8, 9)
    misaligned = Vector(ctypes.cast(ctypes.addressof(x.data.contents) + 1, type(x.data)), 1)
    for status, text, first, second in [
        (Status.BAD_ARGUMENT, "x is NULL", None, x),
        (Status.BAD_ARGUMENT, "data of y", x, Vector(None, 2)),
        (Status.BAD_ARGUMENT, "misaligned", misaligned, misaligned),
        (Status.BAD_SHAPE, "(-1,)", Vector(x.data, -1), x),
        (Status.BAD_SHAPE, "impossible", Vector(x.data, 2**61), x),
        (Status.BAD_SHAPE, "axis 0 of y has size 1, but n is 2 in x", x, vector(1)),
        (Status.BAD_SHAPE, "d_x has shape (2,), but its argument has shape (1,)", vector(1), vector(1)),
        (Status.ALIASED, "overlap", x, dx),
    ]:
        m.refuses(status, text, "head_grad", first, second, 1.0, None, dx, None)
        assert dx.values() == [8, 9]


def test_build_id_and_manifest(m):
    m.c.m_build_id.restype = ctypes.c_void_p
    assert ctypes.string_at(m.c.m_build_id(), 17) == b"c0ffee\0\0\xffmanifest"


def test_a_cpu_that_lacks_a_feature_is_refused():
    native = Target.named("native")
    if not native.triple.startswith("x86_64") or native.has("xop"):
        pytest.skip("needs an x86 CPU without XOP")
    m = Library(Target(native.triple, "bdver2", "+avx,+xop"))
    m.refuses(Status.UNSUPPORTED_CPU, "bdver2", "scale", Pair(vector(1), 1), None)
    tape, words = new_tape(), layout_of(tape_record(FUNCTIONS[0])).size // 8
    tape[:words] = [-1] * words
    m.refuses(Status.UNSUPPORTED_CPU, "bdver2", "scale_augmented", Pair(vector(1), 1), None, tape)
    assert not any(tape)
    m.refuses(Status.UNSUPPORTED_CPU, "bdver2", "scale_augmented", Pair(vector(1), 1), None, None)
