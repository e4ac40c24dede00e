"""IR as text, which `parser.py` reads back."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from adcc.ir.nodes import Const, Function, Module, Op, Region, Value
from adcc.ir.types import BOOL, F64, I64, Buffer, Record, Type

_MOST_LISTED = 1000  # elements of a table. A longer one is printed as its bytes, which is much quicker.


def print_module(module: Module) -> str:
    types = [value.type for op in module.walk() for value in (*op.operands, *op.results)]
    types += [param.type for function in module.functions.values() for param in function.params]
    lines = list(map(_declaration, records_in(types)))
    for name, function in module.functions.items():
        lines += _Printer().function(function, "entry" if name in module.entries else "func")
    return "\n".join(lines) + "\n"


def _declaration(record: Record) -> str:
    keyword = "rewritable" if record.rewritable else "record"
    return f"{keyword} {record.name}({', '.join(str(field.type) for field in record.fields)})"


def records_in(types: Iterable[Type]) -> list[Record]:
    """Every record that these types lead to, in order of first mention."""
    found: dict[Record, None] = {}
    pending = list(types)
    for type in pending:
        if isinstance(type, Buffer) and isinstance(type.element, Record) and type.element not in found:
            found[type.element] = None
            pending += [field.type for field in type.element.fields]
    return list(found)


class _Printer:
    def __init__(self) -> None:
        self.numbers: dict[Value, int] = {}

    def function(self, function: Function, keyword: str) -> Iterator[str]:
        yield f"{keyword} @{function.name}({self.definitions(function.params)}):"
        yield from self.region(function.body, "  ")

    def region(self, region: Region, indent: str) -> Iterator[str]:
        for op in region.ops:
            yield from self.op(op, indent)
        if region.yields:
            yield f"{indent}yield {self.operands(region.yields)}"

    def op(self, op: Op, indent: str) -> Iterator[str]:
        results = f"{self.definitions(op.results)} = " if op.results else ""
        attr = "" if op.attr is None or op.name == "convert" else f" [{_literal(op.attr)!r}]"
        yield f"{indent}{results}{op.name} {self.operands(op.operands)}".rstrip() + attr
        for region in op.regions:
            label = "do" if region.repeats else "then" if region is op.body else "else"
            yield f"{indent}{label}({self.definitions(region.params)}):"
            yield from self.region(region, indent + "  ")

    def definitions(self, values: list[Value]) -> str:
        return ", ".join(f"{self.operand(value)}: {value.type}" for value in values)

    def operands(self, values: list[Value]) -> str:
        return ", ".join(map(self.operand, values))

    def operand(self, value: Value) -> str:
        if isinstance(value, Const):
            text = "-nan" if value.value != value.value and math.copysign(1.0, value.value) < 0 else str(value.value)
            return text if value.type in (BOOL, I64, F64) else f"{text}:{value.type}"
        return f"%{self.numbers.setdefault(value, len(self.numbers))}"


def _literal(attr: Any) -> Any:
    if isinstance(attr, np.ndarray):
        return " ".join(map(str, attr.tolist())) if attr.size <= _MOST_LISTED else "#" + attr.tobytes().hex()
    return tuple(attr) if isinstance(attr, tuple) else attr
