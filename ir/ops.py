"""The operations of the IR.

Scalar operations are pure and total, so they may be moved or speculated freely. `SCALAR_OPS` gives the meaning of each,
on NumPy scalars. All operands of one have the same type, but for `select`'s condition. The others are:

    alloc extents [space]            a buffer with the product of the extents as its size; floats and integers are unset
    map extents {indices -> element} a new row-major buffer; its body writes nothing outside itself
    table [array]                    a constant buffer
    resize buffer, used, size [space]  a new buffer that takes over the first `used` elements
    load buffer, index [field]       the index is in bounds: a check has seen to that
    store buffer, index, value [field]
    accumulate buffer, index, value [field]  adds; accumulations commute with each other
    matmul m, n, k, A, B, C [Product]  each matrix is buffer, offset, row stride, column stride
    transpose tile, source, offset, stride, columns [rows]
                                     tile[column * rows + row] = source[offset + row * stride + column], for one column
                                     or more. It may spoil a vector's worth of further columns
    address buffer                   as an integer, 0 for null
    pointer address                  the reverse, with which the C interface reaches into the host's structs
    retain buffer / release buffer   reference counts; they leave memory outside the workspace alone
    take_tape                        the chain of segments that holds this call's allocations in Space.TAPE
    threads                          how many the host allows here
    check condition, details [Failure]  abandons the call unless the condition holds
    if condition {then} {else}
    for count, firsts {index, currents -> nexts} [independent]
                                     gives the lasts. If `independent`, no iteration loads or stores an element that
                                     another writes, except that all may accumulate into one. LOCKSTEP says
                                     that too, and that each iteration should have a vector lane. With THREADS, each may
                                     have a thread, and is one call; see `passes/threading.py`. No mark says anything of
                                     the carried values, but for ADJOINT; see `analysis/recurrences.py`
    while condition, firsts {index, currents -> nexts, condition}
                                     gives the lasts, then the number of trips
    call arguments [name]

`EFFECTS` act on the world outside. Each runs exactly as often as the program says, and in its order.

    foreign arguments [Foreign]      calls a C function. A pointer is a buffer and an offset, and counts as read
    clobber buffer, offset, size, arguments [Foreign]
                                     does nothing, but follows a `foreign` to stand for its writes through one pointer.
                                     Without the arguments, what it writes has no derivative
    print number [spec]              writes `format(number, spec)` to stdout; float32 without a spec as NumPy's `str`
    print [text]                     writes the text; with none, flushes stdout
    opaque arguments [Rule]          a function with its own derivatives, which may have effects; see `rules.py`
"""

from __future__ import annotations

import enum
import math
from collections.abc import Callable
from fractions import Fraction
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from adcc.ir.nodes import Op, Value, is_buffer
from adcc.ir.types import BOOL, FLOATS, I32, Scalar

if TYPE_CHECKING:
    from adcc.ir.builder import Builder


class Status(enum.IntEnum):
    """`adcc_status` of the C interface."""

    OK = 0
    BAD_SHAPE = 1
    OUT_OF_BOUNDS = 2
    ALIASED = 3
    NO_MEMORY = 4
    BAD_TAPE = 5
    RAISED = 6
    UNSUPPORTED_CPU = 7
    BAD_ARGUMENT = 8
    PATTERN_CHANGED = 9
    NOT_FINITE = 10
    CANCELLED = 11


class Failure(NamedTuple):
    """What a failed check reports. The check's details go between the parts of the message."""

    status: int
    exception: str
    parts: tuple[str, ...]


def failure(status: Status, exception: str, template: str) -> Failure:
    """From a message of our own, with {} for each detail."""
    return Failure(int(status), exception, tuple(template.split("{}")))


class Space:
    """Where an allocation lies."""

    WORKSPACE = None  # reference-counted; gone when the call returns
    STACK = "stack"
    TAPE = "tape"  # in the segments of a tape that the caller owns
    RESULT = "result"  # in the context, until the next call returns


LOCKSTEP = "lockstep"
THREADS = "threads"
VECTOR_BYTES = 64  # the most that any target has


class Product(NamedTuple):
    add: bool = False  # to C, instead of overwriting it
    strong_zero: bool = False  # multiply as `mul0` does


class Foreign(NamedTuple):
    symbol: str
    name: str  # in the model


class Matrix(NamedTuple):
    buffer: Value
    offset: Value
    row_stride: Value
    column_stride: Value

    def position(self, b: Builder, row: Value, column: Value) -> Value:
        return b.sum([self.offset, b.op("mul", row, self.row_stride), b.op("mul", column, self.column_stride)])

    def transposed(self) -> Matrix:
        return Matrix(self.buffer, self.offset, self.column_stride, self.row_stride)


def matrices(op: Op) -> list[Matrix]:
    """A, B and C of a `matmul`."""
    return [Matrix(*op.operands[start : start + 4]) for start in (3, 7, 11)]


def _in_double(function: Callable[..., float], at_pole: float = math.nan) -> Callable[..., Any]:
    """A function of `math`, with IEEE results in place of its exceptions."""

    def evaluate(*operands: Any) -> Any:
        try:
            result = function(*map(float, operands))
        except OverflowError:
            result = math.inf
        except ValueError:
            result = at_pole
        return operands[0].dtype.type(result)

    return evaluate


def _gamma(x: float) -> float:
    return np.divide(1, x) if abs(x) < 1e-300 else math.gamma(x)  # whose overflow has the sign of x


def _digamma(x: float) -> float:
    if x <= 0:
        angle = math.pi * math.remainder(x, 1)  # from the nearest pole, where `x % 1` would round
        return _digamma(1 - x) - math.pi / math.tan(angle) if angle else math.nan
    if x < 15:
        return _digamma(x + 1) - 1 / x
    y = 1 / (x * x)
    return math.log(x) - 0.5 / x - y * (1 / 12 - y * (1 / 120 - y * (1 / 252 - y * (1 / 240 - y / 132))))


def _fma(a: Any, b: Any, c: Any) -> Any:
    if not (np.isfinite(a) and np.isfinite(b)):
        return a * b + c
    if not np.isfinite(c):
        return c
    exact = Fraction(float(a)) * Fraction(float(b)) + Fraction(float(c))
    try:
        return a.dtype.type(float(exact)) if exact else a * b + c  # which has the sign of a zero
    except OverflowError:
        return a.dtype.type(math.inf if exact > 0 else -math.inf)


def _scale(x: Any, exponent: Any) -> Any:
    return np.ldexp(x, int(np.clip(np.nan_to_num(exponent), -9999, 9999)))


def _logb(x: Any) -> Any:
    return x.dtype.type(np.frexp(x)[1] - 1) if np.isfinite(x) and x != 0 else np.log(abs(x))


# A tag is the highest bits of a quiet NaN's payload, which a conversion to float32 keeps.
TAG_MASK = 2**22 - 1
TAG_LAYOUTS = {4: (0x7FC << 20, 0), 8: (0x7FF8 << 48, 29)}  # by size: the bits of a quiet NaN, and the tag's shift


def _tag(x: Any, number: Any) -> Any:
    (nan, shift), tag = TAG_LAYOUTS[x.itemsize], int(convert(number, I32)) & TAG_MASK
    return x if np.isfinite(x) or not tag else np.array(nan | tag << shift, f"i{x.itemsize}").view(x.dtype)[()]


def _tag_of(x: Any) -> Any:
    return x.dtype.type(x.view(f"i{x.itemsize}") >> TAG_LAYOUTS[x.itemsize][1] & TAG_MASK if np.isnan(x) else 0)


def convert(x: Any, to: Scalar) -> Any:
    """Floats saturate as integers, and NaN becomes 0."""
    if x.dtype.kind == "f" and to not in FLOATS and to is not BOOL:
        limits = np.iinfo(to.dtype)
        return to.dtype.type(0 if np.isnan(x) else min(max(float(x), limits.min), limits.max))
    return x.astype(to.dtype)


COMPARISONS: dict[str, Callable[..., Any]] = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "within": lambda index, extent: (index < extent) & (index >= -extent),
}

# Each takes many cycles, so it is worth keeping rather than computing twice.
ELEMENTARY: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "cbrt", "hypot")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "nextafter")},
    **{name: getattr(np, name) for name in ("asin", "acos", "atan", "atan2", "asinh", "acosh", "atanh")},
    "pow": lambda x, y: x**y,
    "erf": _in_double(math.erf),
    "erfc": _in_double(math.erfc),
    "tgamma": _in_double(_gamma),
    "lgamma": _in_double(math.lgamma, at_pole=math.inf),
    "digamma": _in_double(_digamma),
    "fmod": np.fmod,
    "remainder": _in_double(math.remainder),
    "scale": _scale,  # x * 2 ** y for a whole y
    "logb": _logb,
}

SCALAR_OPS: dict[str, Callable[..., Any]] = {
    **COMPARISONS,
    **ELEMENTARY,
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "neg": np.negative,
    "abs": np.abs,
    "min": np.minimum,  # NaN wins
    "max": np.maximum,
    "select": lambda condition, a, b: a if condition else b,
    "convert": convert,  # the attribute is the new type
    # floats only
    "div": np.divide,
    "sqrt": np.sqrt,
    "floor": np.floor,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "rint": np.rint,
    "copysign": np.copysign,
    "fma": _fma,
    "mul0": lambda a, b: a.dtype.type(0) if a == 0 or b == 0 else a * b,  # the product of two derivatives
    "stop_gradient": lambda x: x,
    "alike": lambda x, same: x,  # two ways to one value: the first has the derivative, and the second is cheaper
    "tag": _tag,  # of x and a number: x if it is finite or the number is 0, else a NaN that carries the number
    "tag_of": _tag_of,  # the number that a NaN carries, else 0
    # integers only; a zero divisor gives 0
    "floordiv": np.floor_divide,
    "mod": np.mod,
    "shl": np.left_shift,
    "shr": np.right_shift,
    # integers and booleans
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "not": np.invert,
    # shapes and indices, which keep their meaning visible to the analyses
    "extent": lambda n: n,  # known to be from 0 to `MAX_SIZE`, and not to have wrapped
    "checkpoint": lambda snapshots, n: n,  # a count that is not negative, of a loop that is not to be taped
    "wrap": lambda index, extent: index + extent if index < 0 else index,  # of an index that is `within`
    "broadcast": lambda n, m: m if n == 1 else n,  # of extents that are equal or 1
    "stretch": lambda index, extent, whole: index * (extent != 1),  # an index into `whole`, for a broadcast axis
}

COMMUTATIVE = frozenset({"add", "mul", "mul0", "eq", "ne", "and", "or", "xor"})
ALLOCATIONS = frozenset({"alloc", "map", "resize"})
ACCESSES = frozenset({"load", "store", "accumulate"})  # of one element
MEMORY_OPS = ACCESSES.union(
    ("table", "matmul", "transpose", "clobber"), ("address", "pointer", "retain", "release", "take_tape", "threads")
)
CONTROL_OPS = frozenset({"check", "if", "for", "while", "call"})
EFFECTS = frozenset({"foreign", "print", "opaque"})


def evaluate(name: str, operands: list[Any], attr: Any) -> Any:
    """Call under `np.errstate(all="ignore")`."""
    return SCALAR_OPS[name](*operands) if attr is None else SCALAR_OPS[name](*operands, attr)


def may_fuse(op: Op) -> bool:
    """Whether it is a sum that may take in a product unrounded, so that two copies of it can give different bits."""

    def is_product(value: Value) -> bool:
        mark = value.made_by("stop_gradient", "alike")
        return any(map(is_product, mark.operands)) if mark else value.made_by("mul", "mul0", "neg") is not None

    return op.name in ("add", "sub") and op.result.type in FLOATS and any(map(is_product, op.operands))


def has_effect(op: Op) -> bool:
    return op.name in EFFECTS and not (op.name == "opaque" and op.attr.pure)


def buffers_read(op: Op) -> list[Value]:
    """The buffers whose contents `op` itself reads. A callee's accesses are not counted."""
    if op.name in ("load", "resize"):
        return op.operands[:1]
    if op.name == "transpose":
        return op.operands[1:2]
    if op.name in ("foreign", "clobber", "opaque"):
        return list(filter(is_buffer, op.operands))
    return [matrix.buffer for matrix in matrices(op)[:2]] if op.name == "matmul" else []


def field_accessed(op: Op) -> int | None:
    return op.attr if op.name in ACCESSES else None


def buffer_written(op: Op) -> Value | None:
    if op.name in ("store", "accumulate", "transpose", "clobber"):
        return op.operands[0]
    return matrices(op)[2].buffer if op.name == "matmul" else None


def buffers_written(op: Op) -> list[Value]:
    """Only an `opaque` operation may write several."""
    if op.name == "opaque":
        return [op.operands[position] for position in op.attr.written]
    return [target] if (target := buffer_written(op)) else []
