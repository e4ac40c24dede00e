"""Copies of record types, with room for a number and a size beside each field that holds active buffers."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from adcc.ir.nodes import Module, Op
from adcc.ir.printer import records_in
from adcc.ir.types import I64, Buffer, Field, Record, Type, element_of

_ADDED = [Field(I64, note=f"the {part} of a buffer in this record", name=part) for part in ("number", "size")]


class Widening:
    """A record that leads to a widened one is copied too, since the types of its fields change."""

    def __init__(self, module: Module, loads: Iterable[Op]) -> None:
        fields = dict.fromkeys((load.operands[0].type, load.attr) for load in loads)
        widened = {element_of(type) for type, _ in fields}
        types = dict.fromkeys(value.type for op in module.walk() for value in (*op.operands, *op.results))
        changed = [record for record in records_in(types) if not widened.isdisjoint(records_in([Buffer(record)]))]
        self._copies: dict[Type, Record] = {Buffer(r): Record(f"{r.name}_numbered", [], r.rewritable) for r in changed}
        for record, copy in zip(changed, self._copies.values(), strict=True):
            copy.fields += [replace(field, type=self.type(field.type)) for field in record.fields]
        self.added = {(type, field): list(map(self._copies[type].add, _ADDED)) for type, field in fields}

    def type(self, old: Type) -> Type:
        return Buffer(self._copies[old]) if old in self._copies else old
