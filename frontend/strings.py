"""Strings that are made from run-time values: f-strings, `str`, `repr`, `format`, `%` and `join`.

Such a string is a `Text` of fixed strings, choices among strings, and `Field`s. It holds what its values were when it
was made. A message can show anything somehow, so what cannot be shown exactly is refused only if it is printed.
"""

from __future__ import annotations

import dataclasses
import itertools
import re
import string
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from adcc.frontend import arrays, calls, containers, heap, iteration, objects
from adcc.frontend.constants import python_int
from adcc.frontend.merging import branch
from adcc.frontend.registry import Primitive, implements
from adcc.frontend.tracer import Tracer
from adcc.frontend.values import (
    NONE,
    Array,
    Choice,
    Dict,
    List,
    Maybe,
    Number,
    Object,
    Rows,
    Static,
    Stream,
    Text,
    Tuple,
    Val,
    describe,
    is_static,
    python_type,
    static_value,
)
from adcc.ir.nodes import ONE, Value
from adcc.ir.source import CompileError
from adcc.ir.types import BOOL, F32, F64, I64

GENERIC = True
EMPTY = Static("")
_CONVERSIONS: dict[str, Callable[[Any], Any]] = {"": lambda x: x, "s": str, "r": repr, "a": ascii}
_DIRECTIVE = re.compile(r"%(?:\((\w+)\))?([-+ #0]*)(\d*)(\.\d+)?(.?)")  # key, flags, width, precision and letter


@dataclass(frozen=True)
class Field(Text):
    """Its one item is a number, an array, or rows of strings that commas separate."""

    spec: str = ""
    unprintable: str = ""  # what it is, if so; then the item may be any value


def joined(pieces: Iterable[Val | str]) -> Val:
    items = tuple(Static(piece) if isinstance(piece, str) else piece for piece in pieces)
    return Static("".join(map(static_value, items))) if all(map(is_static, items)) else Text(items)


def formatted(t: Tracer, value: Val, conversion: str = "", spec: Val = EMPTY, around: tuple[Val, ...] = ()) -> Val:
    """`f"{value!conversion:spec}"`. `around` has the containers that are being shown."""
    if isinstance(value, Maybe) and (spec != EMPTY or t.b.truth(value.flag)):
        value = t.present(value)
    if not is_static(spec):
        return _unprintable(value, "a format spec that is not known at build time")
    text = static_value(spec)
    if isinstance(value, Static | Number) and is_static(value):
        return Static(_format(_CONVERSIONS[conversion](static_value(value)), text))
    if isinstance(value, Choice) and all(map(is_static, value.options)):
        return Text((Choice((value.items[0], *(formatted(t, each, conversion, spec) for each in value.options))),))
    if not conversion and (method := objects.special(t, value, "__format__")):
        return calls.call(t, method, [spec])
    if not conversion and (isinstance(value, Number) or (isinstance(value, Array) and not value.shape)):
        number = t.number(value)
        _format(python_type(number)(), text)
        return Text((Field((Number(t.b.convert(number.ir, F64)) if number.type is F32 else number,), text),))
    if text or conversion == "a" or value in around:
        return _unprintable(value, f"{describe(value)} inside itself" if value in around else "this format")
    return _shown(t, value, conversion == "r", (*around, value))


def _format(value: object, spec: str) -> str:
    try:
        return format(value, spec)
    except (TypeError, ValueError, OverflowError) as error:
        raise CompileError(str(error), hint="correct the format spec") from None


def _unprintable(value: Val, what: str) -> Val:
    return Text((Field((value,), unprintable=what),))


def _either(t: Tracer, condition: Value, then: Val, otherwise: Val) -> Val:
    return Text((Choice((python_int(t.b.convert(condition, I64)), otherwise, then)),))


def _shown(t: Tracer, value: Val, quoted: bool, around: tuple[Val, ...]) -> Val:
    """`str(value)`, or with `quoted`, its `repr`."""
    for name in ("__str__", "__repr__")[quoted:]:
        if method := objects.special(t, value, name):
            return calls.call(t, method, [])
    if isinstance(value, Text):
        return _unprintable(value, "the repr of a string with run-time parts") if quoted else value
    if isinstance(value, Number):
        opening, closing = ("np.", "_") if value.type is BOOL else (f"np.{value.type.dtype}(", ")")
        return joined([opening, Field((value,)), closing] if quoted and not value.weak else [Field((value,))])
    if isinstance(value, Array):
        return joined(["array(" * quoted, Field((arrays.copy_of(t, value),)), ")" * quoted])
    if isinstance(value, Maybe):
        inner = value.value
        text = branch(t, value.flag, lambda: formatted(t, inner, "r" if quoted else "s", around=around))
        return _either(t, value.flag, text.value, Static("None")) if isinstance(text, Maybe) else formatted(t, text)
    return _container(t, value, lambda item: formatted(t, item, "r", around=around))


def _container(t: Tracer, value: Val, show: Callable[[Val], Val]) -> Val:
    def listing(opening: str, items: Iterable[tuple[str, Val]], closing: str) -> Val:
        pieces = (piece for at, (label, item) in enumerate(items) for piece in (", " * bool(at) + label, show(item)))
        return joined([opening, *pieces, closing])

    held = heap.contents(t, value)
    cls: Any = python_type(held)
    if isinstance(held, Object) and hasattr(cls, "__dataclass_params__") and cls.__dataclass_params__.repr:
        names = [field.name for field in dataclasses.fields(cls) if field.repr]
        return listing(f"{cls.__qualname__}(", ((f"{name}=", objects.attribute(t, value, name)) for name in names), ")")
    if isinstance(held, Tuple) and cls is not tuple:
        return listing(f"{cls.__name__}(", zip((f"{name}=" for name in cls._fields), held.items, strict=True), ")")
    if isinstance(held, Dict):
        return listing("{", zip((f"{key!r}: " for key in held.keys), held.items, strict=True), "}")
    opening, closing = "[]" if cls is list else "()"
    if isinstance(held, Tuple | List):
        return listing(
            opening, (("", item) for item in held.items), "," * (cls is tuple and len(held.items) == 1) + closing
        )
    if isinstance(held, Rows):
        source = iteration.consume(t, held)
        texts = iteration.collected(t, Stream(source.length, lambda at: show(source.item(at)), depth=source.depth))
        comma = _either(t, t.b.op("eq", source.length, ONE), Static(","), EMPTY) if cls is tuple else EMPTY
        return joined([opening, Field((texts,)), comma, closing])
    return _unprintable(value, describe(value))


@implements(format)
@Primitive
def _format_builtin(t: Tracer, value: Val, spec: Val = EMPTY, /) -> Val:
    return formatted(t, value, "", spec)


@implements(str)
@Primitive
def _str(t: Tracer, value: Val = EMPTY, /) -> Val:
    return formatted(t, value, "s")


@implements(repr)
@Primitive
def _repr(t: Tracer, value: Val, /) -> Val:
    return formatted(t, value, "r")


@Primitive
def format_method(t: Tracer, template: Static, /, *arguments: Val, **named: Val) -> Val:
    given: dict[str, Val] = {str(position): value for position, value in enumerate(arguments)} | named
    positions = map(str, itertools.count())

    def expanded(text: str) -> Iterator[Val | str]:
        for literal, name, spec, conversion in string.Formatter().parse(text):
            yield literal
            if name is not None:
                value, conversion = given[name or next(positions)], conversion or ""
                if conversion not in _CONVERSIONS:
                    raise ValueError(f"!{conversion}")
                yield formatted(t, value, conversion, joined(expanded(spec or "")))

    try:
        return joined(expanded(template.value))
    except (KeyError, ValueError) as error:
        raise CompileError(f"this format string cannot be filled in: {error}", hint="use an f-string") from None


@Primitive
def join_method(t: Tracer, separator: Static, iterable: Val, /) -> Val:
    if is_static(heap.contents(t, iterable)):
        return calls.call(t, Static(calls.at_build_time), [Static(separator.value.join), iterable])
    texts = iteration.collected(t, iterable, tuple)
    if isinstance(texts, Rows):
        is_listing = separator.value == ", "
        return Text((Field((texts,)),)) if is_listing else _unprintable(texts, "a join() of run-time length")
    for text in texts.items:
        if python_type(text.options[0] if isinstance(text, Choice) else text) is not str:
            t.wrong_type(text, "a string", "convert it with str()")
    return joined([piece for text in texts.items for piece in (separator, text)][1:])


def interpolated(t: Tracer, template: Val, given: Val) -> Val:
    """`template % given`."""
    text = static_value(template, "the format string")
    values = iteration.unpacked(t, given) if issubclass(python_type(given), tuple) else [given]
    directives = [found for found in _DIRECTIVE.finditer(text) if found[0] != "%%"]
    if directives and all(found[1] for found in directives):
        values = [containers.get_entry.run(t, given, Static(found[1])) or NONE for found in directives]
    elif len(values) != len(directives) or any(found[1] for found in directives):
        raise CompileError("this format string does not fit its values", hint="give one value for each `%`")
    pieces: list[Val | str] = []
    start = 0
    for found, value in zip(directives, values, strict=True):
        pieces += text[start : found.start()] % (), _directed(t, value, *found.groups("")[1:])
        start = found.end()
    return joined([*pieces, text[start:] % ()])


def _directed(t: Tracer, value: Val, flags: str, width: str, precision: str, letter: str) -> Val:
    """One directive of `%`, as a field with a format spec."""
    alignment = "<" if "-" in flags else ""
    if letter in ("s", "r", "a"):
        return formatted(t, value, letter, Static((width and (alignment or ">") + width) + precision))
    is_integer = letter in ("d", "i") and not precision
    if not (is_integer or letter in tuple("eEfFgG")):
        raise CompileError(f"`%{precision}{letter}` cannot format run-time values", hint="use an f-string")
    sign, zeros = "+" if "+" in flags else " " * (" " in flags), "0" * ("0" in flags and not alignment)
    spec = alignment + sign + "#" * ("#" in flags) + zeros + width + precision + ("d" if is_integer else letter)
    return formatted(t, calls.call(t, Static(int if is_integer else float), [t.number(value)]), "", Static(spec))
