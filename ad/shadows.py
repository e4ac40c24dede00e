"""The shadow of each active buffer, in the reverse sweep. Shadows are made as late as they can be."""

from __future__ import annotations

from adcc.ad.facts import Facts
from adcc.ad.partials import Recall
from adcc.ir.builder import Builder
from adcc.ir.nodes import Op, Value, const, integer
from adcc.ir.ops import buffers_read, buffers_written
from adcc.ir.types import Field, element_of


class Shadows:
    def __init__(self, facts: Facts, b: Builder, recall: Recall, table: Value) -> None:
        self.facts, self.b, self.recall, self.table = facts, b, recall, table
        self._shadows: dict[Value, Value] = {}

    def __getitem__(self, buffer: Value) -> Value:
        """The first call for a buffer must come from the region that mirrors the one that defines it."""
        if buffer not in self._shadows:
            self._shadows[buffer] = self._look_up(buffer) if buffer in self.facts.identities.of else self._new(buffer)
        return self._shadows[buffer]

    def prepare(self, op: Op) -> None:
        """Make those that the reverse of `op` needs inside its regions, for buffers defined beside it."""
        for inner in op.walk() if op.regions else ():
            for buffer in (*buffers_read(inner), *buffers_written(inner)) if inner in self.facts.active.ops else ():
                if buffer.region is op.parent and buffer in self.facts.active:
                    self[buffer]

    def give(self, buffer: Value, shadow: Value) -> None:
        self._shadows[buffer] = shadow
        if identity := self.facts.identities.of.get(buffer):
            self.b.store(self.table, self.recall(identity.number), shadow, self._field(buffer))

    def retire(self, buffer: Value) -> None:
        """The sweep has come back to where a buffer was allocated, so the table may let go of its shadow."""
        if identity := self.facts.identities.of.get(buffer):
            self.b.store(self.table, self.recall(identity.number), const(buffer.type), self._field(buffer))

    def _look_up(self, buffer: Value) -> Value:
        b, number = self.b, self.recall(self.facts.identities.of[buffer].number)
        known = b.load(self.table, number, self._field(buffer))

        def make() -> list[Value]:
            shadow = self._new(buffer)
            b.store(self.table, number, shadow, self._field(buffer))
            return [shadow]

        return b.branch(b.is_null(known), make, lambda: [known])[0]

    def _new(self, buffer: Value) -> Value:
        params, op = self.facts.entry.params, buffer.op
        if identity := self.facts.identities.of.get(buffer):
            extents = [identity.size]
        elif op is None:
            extents = [params[params.index(buffer) + 1]]
        elif op.name == "opaque":
            extents = [op.results[op.results.index(buffer) + 1]]
        else:
            extents = [integer(op.attr.size)] if op.name == "table" else op.operands
        extents = [self.b.op("extent", self.recall(extent)) for extent in extents]
        return self.b.clear(self.b.alloc(element_of(buffer.type), extents), self.b.product(extents))

    def _field(self, buffer: Value) -> int:
        return self.facts.identities.entry.fields.index(Field(buffer.type))
