"""What the frontend knows of a Python value: its structure at build time, with IR values for the rest."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from adcc.ir.nodes import ONE, Const, Value
from adcc.ir.polynomial import Polynomial, polynomial
from adcc.ir.source import CompileError
from adcc.ir.types import BOOL, F64, I64, Scalar, as_scalar, element_of

if TYPE_CHECKING:
    from adcc.frontend.scopes import Frame, Scope

PYTHON_TYPES: dict[Scalar, type] = {BOOL: bool, I64: int, F64: float}


class Val:
    """A Python value of the model, as opposed to a `Value` of the IR."""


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
        return self.value is other.value or (isinstance(self.value, str | np.dtype) and self.value == other.value)

    def __hash__(self) -> int:
        return hash(type(self.value))


NONE = Static(None)


@dataclass(frozen=True)
class Composite(Val):
    """An immutable value with a fixed number of parts."""

    items: tuple[Val, ...]


class Tuple(Composite):
    pass


class List(Composite):
    pass


class Slice(Composite):
    """Start, stop and step."""


class Range(Composite):
    """Start, step and length."""


class Method(Composite):
    """A function and its first argument."""


class Text(Composite):
    """Strings and numbers that make up a message."""


class Raisable(Composite):
    """An exception's class, then its arguments."""


@dataclass(frozen=True)
class Closure(Composite):
    """A function, with the values of its defaults as items."""

    scope: Scope
    parent: Frame


@dataclass(eq=False)
class Stream(Val):
    """An iterator whose length is known when it starts."""

    length: Value
    item: Callable[[Value], Val]
    depth: int  # of the region in which it was made
    unrolled: bool = False  # its items may differ in type, so a loop over it should not stay a loop
    used: bool = False


@dataclass(frozen=True, eq=False)
class Missing(Val):
    """In place of a variable's value; reading it fails at run time."""

    exception: str
    message: str


UNBOUND = Missing("UnboundLocalError", "the variable '{}' is read before it is given a value")
RESHAPED = Missing("ValueError", "'{}' gets its type in a loop that did not run; give it that type before the loop")
DEAD = Missing("UnboundLocalError", "the variable '{}' has no value here")  # on a path that never reads it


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

    def error(self, what: str) -> CompileError:
        return CompileError(
            f"{what} has different types on different paths: {self.one} and {self.other}",
            hint="give it the same rank and dtype on every path, or move its use into each branch",
        )


def parts(value: Val) -> Iterator[Val]:
    """A value and all the values inside it."""
    yield value
    for item in value.items if isinstance(value, Composite) else (value.value,) if isinstance(value, Maybe) else ():
        yield from parts(item)


def python_type(value: Val) -> type:
    if isinstance(value, Number):
        return PYTHON_TYPES[value.type] if value.weak else value.type.dtype.type
    if isinstance(value, Static):
        return type(value.value)
    return {Array: np.ndarray, Tuple: tuple, List: list, Slice: slice, Range: range, Text: str}.get(type(value), object)


def describe(value: Val) -> str:
    """A value's type, in the user's terms."""
    if isinstance(value, Number):
        return python_type(value).__name__ if value.weak else value.type.name
    if isinstance(value, Array):
        return f"{value.type}[{', '.join(':' * len(value.shape)) or '()'}]"
    if isinstance(value, Tuple | List):
        return f"{python_type(value).__name__}[{', '.join(map(describe, value.items))}]"
    if isinstance(value, Maybe):
        return describe(value.value)
    if isinstance(value, Static):
        shown = value.value is None or isinstance(value.value, str | np.dtype)
        return repr(value.value) if shown else getattr(value.value, "__name__", type(value.value).__name__)
    names = {Closure: "a function", Method: "a method", Stream: "an iterator", Raisable: "an exception"}
    return names.get(type(value), python_type(value).__name__)


def is_static(value: Val) -> bool:
    return all(
        isinstance(part, Static | Tuple | List | Slice) or (isinstance(part, Number) and isinstance(part.ir, Const))
        for part in parts(value)
    )


def static_value(value: Val, what: str = "this value") -> Any:
    """The Python object for a value that is known at build time."""
    if isinstance(value, Static):
        return value.value
    if isinstance(value, Number) and isinstance(value.ir, Const):
        return python_type(value)(value.ir.value)
    if isinstance(value, Tuple | List | Slice):
        items = [static_value(item, what) for item in value.items]
        return slice(*items) if isinstance(value, Slice) else python_type(value)(items)
    raise CompileError(f"{what} must be known at build time", hint="use a literal or a module-level constant")
