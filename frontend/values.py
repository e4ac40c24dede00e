"""What the frontend knows of a Python value: its structure at build time, with IR values for the rest."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from types import FunctionType, GeneratorType, MethodType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from adcc.frontend.scopes import next_frame_serial
from adcc.frontend.sites import Restart, Sites
from adcc.ir import limits
from adcc.ir.nodes import ONE, Const, Region, Value
from adcc.ir.ops import Failure
from adcc.ir.polynomial import Polynomial, polynomial
from adcc.ir.source import CompileError, Span
from adcc.ir.types import BOOL, F64, FLOATS, I64, Scalar, as_scalar, element_of

if TYPE_CHECKING:
    from adcc.frontend.scopes import Frame, Home, Scope

PYTHON_TYPES: dict[Scalar, type] = {BOOL: bool, I64: int, F64: float}
_WEIGHT = operator.attrgetter("weight")


class Val:
    """A Python value of the model, as opposed to a `Value` of the IR."""

    weight = 1  # about how many `parts` it has


@dataclass(frozen=True)
class Number(Val):
    ir: Value
    weak: bool = False  # a Python scalar, which adapts to the dtype of what it meets

    @property
    def type(self) -> Scalar:
        return as_scalar(self.ir.type)


@dataclass(frozen=True)
class Array(Val):
    """A view of a buffer. The offset and strides count elements."""

    buffer: Value
    offset: Value
    shape: tuple[Value, ...]
    strides: tuple[Value, ...]

    def __post_init__(self) -> None:
        limits.RANK.require(len(self.shape))

    @property
    def type(self) -> Scalar:
        return as_scalar(element_of(self.buffer.type))

    @property
    def is_dense(self) -> bool:
        """Whether it is row-major without gaps for certain."""
        expected = Polynomial.number(1)
        for extent, stride in zip(self.shape[::-1], self.strides[::-1], strict=True):
            if extent is not ONE and polynomial(stride).key != expected.key:
                return False
            expected *= polynomial(extent)
        return True


@dataclass(frozen=True, eq=False)
class Static(Val):
    """An object that exists only at build time: None, a string, a dtype, a module, a function."""

    value: Any

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Static) or type(self.value) is not type(other.value):
            return False
        return self.value is other.value or (
            isinstance(self.value, str | np.dtype | frozenset) and self.value == other.value
        )

    def __hash__(self) -> int:
        return hash(type(self.value))


NONE = Static(None)


@dataclass(frozen=True)
class Composite(Val):
    """A value with a fixed number of parts."""

    items: tuple[Val, ...]

    def __post_init__(self) -> None:
        inside = sum(map(_WEIGHT, self.items))  # a shared part counts each time, since each walk comes to it again
        limits.PARTS.require(inside)
        object.__setattr__(self, "weight", inside + 1)


@dataclass(frozen=True)
class Tuple(Composite):
    cls: type = tuple  # or a NamedTuple


@dataclass(frozen=True)
class Mutable(Val):
    """A list, a dict or an object. Only `heap.py` makes and changes them."""

    sites: Sites = field(default=frozenset(), kw_only=True, compare=False)  # where it may have been made


@dataclass(frozen=True)
class List(Composite, Mutable):
    pass


@dataclass(frozen=True)
class Dict(Composite, Mutable):
    keys: tuple[Hashable, ...] = ()


@dataclass(frozen=True)
class Object(Composite, Mutable):
    names: tuple[str, ...]  # sorted
    cls: type

    @property
    def fields(self) -> dict[str, Val]:
        return dict(zip(self.names, self.items, strict=True))


@dataclass(frozen=True)
class Ref(Mutable):
    """One whose contents are in cells of the tracer's state."""

    home: Home
    cls: type


@dataclass(frozen=True)
class Columns(Mutable):
    """Values of one form in memory. Each hole of the form has a slot: a buffer with a row for each value, or, where
    they all agree, what fills the hole.
    """

    cls: type
    element: Val
    slots: tuple[Value, ...]
    uniform: tuple[bool, ...]
    start: Value
    length: Value
    capacity: Value
    lent: bool = False  # the buffers are the caller's


class Rows(Columns):
    """A list or a tuple whose length is known only at run time."""


class Boxed(Columns):
    """A list, a dict or an object whose contents are one row. All who refer to it share the buffers."""


class Complex(Composite):
    """A real and an imaginary part: two floats of one type, or two such arrays of one shape in different memory."""

    @property
    def real(self) -> Number | Array:
        part = self.items[0]
        assert isinstance(part, Number | Array)
        return part

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.promote_types(self.real.type.dtype, np.complex64)


class Choice(Composite):
    """A number, then the strings, functions or objects of different classes among which it chooses."""

    @property
    def tag(self) -> Value:
        """The position of the option that is chosen."""
        assert isinstance(self.items[0], Number)
        return self.items[0].ir

    @property
    def options(self) -> tuple[Val, ...]:
        return self.items[1:]


class Super(Composite):
    """A class, and an object whose attributes are looked up in the classes after it."""


@dataclass(frozen=True)
class View(Composite):
    """The keys, values or items of a dict: the dict, and a function of it and a key."""

    cls: type


class Slice(Composite):
    """Start, stop and step."""


class Range(Composite):
    """Start, step and length."""


class Method(Composite):
    """A function and its first argument."""


class Taped(Composite):
    """What a pullback holds. Its buffers, of whatever type and size, are held as arrays without axes.

    They can be passed along but not read or copied, so `parts` and `with_parts` do not look inside.
    """


class Text(Composite):
    """Strings and numbers that make up a message."""


class Raisable(Composite):
    """An exception's class, then its arguments."""


class Origin(NamedTuple):
    """A check whose failure may have been caught."""

    failure: Failure
    span: Span
    details: tuple[int, ...]  # their places among the items of the `Caught`


@dataclass(frozen=True)
class Caught(Composite):
    """An exception on its way: the place of its origin, counted from 1, then the numbers in its message."""

    origins: tuple[Origin, ...]

    def ir(self, place: int) -> Value:
        item = self.items[place]
        assert isinstance(item, Number)
        return item.ir

    @property
    def number(self) -> Value:
        return self.ir(0)


@dataclass(frozen=True)
class Closure(Composite):
    """A function. Its items are the values of its defaults, then of the variables that it has taken along."""

    scope: Scope
    parent: Frame
    held: tuple[str, ...] = ()  # those variables


@dataclass(eq=False)
class Stream(Val):
    """An iterator whose length is known when it starts."""

    length: Value
    item: Callable[[Value], Val]
    unrolled: bool = False  # its items may differ in type, so a loop over it should not stay a loop
    watched: tuple[tuple[Val, Value], ...] = ()  # the lists behind it, with the lengths that they must keep
    depth: int = 0  # of the region in which it was made
    uses: tuple[Region, ...] = ()  # where a loop or a call has taken it over
    serial: int = field(default_factory=next_frame_serial)
    cursor: Home | None = None  # once next() has been called, the owner of the cell that counts its items


class Consumer(NamedTuple):
    take: Callable[[Val], Value]  # gives whether to go on
    may_stop: bool


@dataclass(eq=False)
class Generator(Val):
    """Any other iterator. Its code is traced where it is used, with the consumer's code at each `yield`."""

    run: Callable[[Consumer], None]
    depth: int = 0
    uses: tuple[Region, ...] = ()
    serial: int = field(default_factory=next_frame_serial)


class Limit(str):
    """The name of an exception, for a failure that CPython might not have. No `except` catches it."""


@dataclass(frozen=True, eq=False)
class Missing(Val):
    """In place of a variable's value; reading it fails at run time."""

    exception: str
    message: str


UNBOUND = Missing("UnboundLocalError", "{} is read before it is given a value")
RESHAPED = Missing(
    Limit("ValueError"), "{} gets its type in a loop that did not run; give it that type before the loop"
)
DEAD: Val = Missing("UnboundLocalError", "{} has no value here")  # on a path that never reads it


@dataclass(frozen=True)
class Maybe(Val):
    """`value` if `flag` holds, else `otherwise`, which is None or missing."""

    flag: Value
    value: Val
    otherwise: Val


@dataclass(frozen=True)
class Conflict(Val):
    """A variable whose types on two paths cannot be joined. That is an error only if it is read."""

    one: str
    other: str
    sites: Sites = field(default=frozenset(), compare=False)  # of objects that could be joined in memory
    hint: str = "give it the same rank and dtype on every path, or move its use into each branch"

    def error(self, what: str) -> Exception:
        error = CompileError(
            f"{what} has different types on different paths: {self.one} and {self.other}", hint=self.hint
        )
        return Restart(self.sites, error, DEAD) if self.sites else error


def parts(value: Val) -> Iterator[Val]:
    """A value and all the values and forms inside it."""
    yield value
    if isinstance(value, Composite) and not isinstance(value, Taped):
        for item in value.items:
            yield from parts(item)
    elif isinstance(value, Maybe | Columns):
        yield from parts(value.value if isinstance(value, Maybe) else value.element)


def has_floats(value: Val) -> bool:
    return any(isinstance(part, Number | Array) and part.type in FLOATS for part in parts(value))


def with_parts(value: Val, change: Callable[[Val], Val]) -> Val:
    """`value` with the values directly inside it changed. It is the same object if they all are."""
    if isinstance(value, Composite) and not isinstance(value, Taped):
        items = tuple(map(change, value.items))
        return value if all(a is b for a, b in zip(items, value.items, strict=True)) else replace(value, items=items)
    if isinstance(value, Maybe) and (inner := change(value.value)) is not value.value:
        return replace(value, value=inner)
    return value


_PYTHON_CLASSES: dict[type, type] = {
    Array: np.ndarray,
    List: list,
    Dict: dict,
    Slice: slice,
    Range: range,
    Text: str,
    Closure: FunctionType,
    Method: MethodType,
    Stream: GeneratorType,
    Generator: GeneratorType,
}


def python_type(value: Val) -> type:
    if isinstance(value, Number):
        return PYTHON_TYPES[value.type] if value.weak else value.type.dtype.type
    if isinstance(value, Static):
        return type(value.value)
    if isinstance(value, Complex):
        return np.ndarray if isinstance(value.real, Array) else complex if value.real.weak else value.dtype.type
    return (
        value.cls
        if isinstance(value, Tuple | Object | Ref | Columns | View)
        else _PYTHON_CLASSES.get(type(value), object)
    )


def describe(value: Val) -> str:
    """A value's type, in the user's terms."""
    name = python_type(value).__name__
    if isinstance(value, Number):
        return name if value.weak else value.type.name
    if isinstance(value, Array):
        return f"{value.type}[{', '.join(':' * len(value.shape)) or '()'}]"
    if isinstance(value, Complex):
        return describe(value.real).replace(value.real.type.name, value.dtype.name) if name == "ndarray" else name
    if isinstance(value, Tuple | List | Object):
        return f"{name}[{', '.join(map(describe, value.items))}]"
    if isinstance(value, Dict):
        return f"dict[{', '.join(map('{!r}: {}'.format, value.keys, map(describe, value.items)))}]"
    if isinstance(value, Columns):
        return describe(value.element) if isinstance(value, Boxed) else f"{name}[{describe(value.element)}, ...]"
    if isinstance(value, Maybe):
        return describe(value.value)
    if isinstance(value, Choice):
        return " or ".join(map(describe, value.options))
    if isinstance(value, Static):
        shown = value.value is None or isinstance(value.value, str | np.dtype)
        return repr(value.value) if shown else getattr(value.value, "__name__", name)
    names = {FunctionType: "a function", MethodType: "a method", GeneratorType: "an iterator"}
    return "an exception" if isinstance(value, Raisable | Caught) else names.get(python_type(value), name)


def is_static(value: Val) -> bool:
    return all(
        isinstance(part, Static | Tuple | List | Slice | Complex)
        or (isinstance(part, Number) and isinstance(part.ir, Const))
        for part in parts(value)
    )


def static_value(value: Val, what: str = "this value") -> Any:
    """The Python object for a value that is known at build time."""
    if isinstance(value, Static):
        return value.value
    if isinstance(value, Number) and isinstance(value.ir, Const):
        return python_type(value)(value.ir.value)
    if isinstance(value, Complex):
        return python_type(value)(complex(*(static_value(item, what) for item in value.items)))
    if isinstance(value, Tuple | List | Slice):
        items = [static_value(item, what) for item in value.items]
        return slice(*items) if isinstance(value, Slice) else items if isinstance(value, List) else tuple(items)
    raise CompileError(f"{what} must be known at build time", hint="use a literal or a module-level constant")
