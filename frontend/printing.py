"""`print`."""

from __future__ import annotations

import sys
from collections.abc import Callable

from adcc.frontend import arrays, choices, iteration, operators
from adcc.frontend.constants import lift
from adcc.frontend.registry import Primitive, implements
from adcc.frontend.strings import Field, formatted
from adcc.frontend.tracer import Tracer
from adcc.frontend.values import NONE, Array, Choice, Number, Rows, Static, Text, Val, python_type
from adcc.ir.formats import number_format
from adcc.ir.nodes import ZERO, Value
from adcc.ir.source import CompileError

GENERIC = True


@implements(print)
@Primitive
def _print(t: Tracer, *values: Val, sep: Val = NONE, end: Val = NONE, file: Val = NONE, flush: Val = NONE) -> None:
    if file != NONE and file != lift(t, sys.stdout):
        raise CompileError("print writes only to the standard output", hint="remove `file`")
    for position, value in enumerate(values):
        if position:
            _write_string(t, Static(" ") if sep == NONE else sep)
        _write_string(t, formatted(t, value, "s"))
    _write_string(t, Static("\n") if end == NONE else end)
    t.b.branch(operators.truth(t, flush), lambda: t.b.emit("print", []))


def _write_string(t: Tracer, string: Val) -> None:
    if isinstance(string, Choice):
        choices.distribute(t, [string], lambda option: _write_string(t, option))
    elif isinstance(string, Field):
        _write_field(t, string)
    elif isinstance(string, Text):
        for item in string.items:
            _write_string(t, item)
    elif isinstance(string, Static) and python_type(string) is str:
        _write(t, string.value)
    else:
        t.wrong_type(string, "a string")


def _write(t: Tracer, text: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise CompileError(f"this text cannot be printed: {error.reason}", hint="remove that character") from None
    ops = t.b.region.ops
    if ops and ops[-1].name == "print" and ops[-1].attr and not ops[-1].operands:
        ops[-1].attr += text
    elif text:
        t.b.emit("print", [], attr=text)


def _write_field(t: Tracer, field: Field) -> None:
    (value,) = field.items
    if field.unprintable:
        hint = "print numbers one by one, with format specs that are known at build time"
        raise CompileError(f"{field.unprintable} cannot be printed", hint=hint)
    if isinstance(value, Number):
        number_format(field.spec)
        t.b.emit("print", [value.ir], attr=field.spec)
    elif isinstance(value, Array):
        _write_array(t, value, [])
    elif isinstance(value, Rows):
        rows = iteration.consume(t, value)
        _separated(t, rows.length, lambda index: _write_string(t, rows.item(index)))
    else:
        for position, item in enumerate(iteration.unpacked(t, value)):
            _write(t, ", " * bool(position))
            _write_string(t, item)


def _write_array(t: Tracer, array: Array, indices: list[Value]) -> None:
    if len(indices) == len(array.shape):
        t.b.emit("print", [arrays.element(t, array, indices).ir], attr="")
    else:
        _write(t, "[")
        _separated(t, array.shape[len(indices)], lambda index: _write_array(t, array, [*indices, index]))
        _write(t, "]")


def _separated(t: Tracer, count: Value, write: Callable[[Value], None]) -> None:
    def step(index: Value) -> None:
        t.b.branch(t.b.op("lt", ZERO, index), lambda: _write(t, ", "))
        write(index)

    t.b.loop(count, step)
