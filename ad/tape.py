"""The shape of a tape: the records and arrays in which the kept values lie.

Each region hands its slots to what lies around it. A branch adds them to its results. A loop stores them in segments,
one element per iteration, and hands on those instead; a function does the same with a frame of one record.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from adcc.ad.facts import Facts
from adcc.ad.planning import Plan
from adcc.ir.analysis.nesting import is_invariant, owners
from adcc.ir.nodes import Op, Region, Value, is_buffer
from adcc.ir.ops import matrices
from adcc.ir.types import I64, Buffer, Field, Record, as_scalar, element_of

_MAX_STREAMS = 8


@dataclass(frozen=True)
class Segment:
    """Holds `slots` for every iteration of a rectangular nest of loops, in row-major order."""

    handle: Value  # stands for its buffer
    slots: list[Value]
    loops: list[Op]
    pooled: Op | None = None  # an allocation that takes its memory from here, instead of slots

    @property
    def fields(self) -> list[tuple[int | None, Value]]:
        """Each slot, with its field if the elements are records."""
        plain = not isinstance(element_of(self.handle.type), Record)
        return [(None if plain else field, slot) for field, slot in enumerate(self.slots)]


class Checkpoints(NamedTuple):
    """Handles for a checkpointed loop."""

    period: Value  # the number of steps to a block
    states: Value  # for each block but the last: what the loop carries, then a copy and the size of each saved buffer


class Tape:
    def __init__(self, facts: Facts, plan: Plan) -> None:
        self.facts, self.plan = facts, plan
        self.slots: dict[Region, list[Value]] = {}
        self.written: dict[Op, list[Segment]] = defaultdict(list)  # by the body of this loop
        self.opened: dict[Op, list[Segment]] = defaultdict(list)  # just before this loop
        self.pools: dict[Value, Segment] = {}
        self.checkpoints: dict[Op, Checkpoints] = {}
        self.first_states: dict[Op, dict[Value, Value]] = {}  # of revolved loops: the copy of each changing buffer
        self.copies: dict[tuple[Op, int], Value] = {}
        self.frames: dict[Op, Value] = {}
        self.frame_records = {f.name: Record(f"frame{n}") for n, f in enumerate(facts.active_callees)}
        self._fields: dict[Value, Field] = {}
        self._numbers = itertools.count()
        for function in facts.active_callees:
            self.frame_records[function.name].fields += map(self.field, self._collect(function.body))
        self.record = Record("taped", list(map(self.field, self._collect(facts.entry.body))))

    def field(self, slot: Value) -> Field:
        if slot in self._fields:
            return self._fields[slot]
        if slot.region is self.facts.entry.body and slot.op is None:
            position = self.facts.entry.params.index(slot)
            argument = [param for param in self.facts.entry.params[: position + 1] if param in self.facts.arguments][-1]
            name = self.facts.parameters[argument].name
            what = "a copy of " if slot in self.plan.snapshots else "" if slot is argument else "an extent of "
            return Field(slot.type, self.facts.signature.span, f"{what}the argument {name}")
        note = "carried by the loop" if slot.op is None and slot.region.repeats else ""
        return Field(slot.type, slot.span if slot.op or slot.region.owner else None, note)

    def _handle(self, op: Op, field: Field) -> Value:
        handle = Value(field.type, op.parent)
        self._fields[handle] = field
        return handle

    def _collect(self, region: Region) -> list[Value]:
        slots = [param for param in region.params if param in self.plan.kept]
        for op in region.ops:
            inner = [slot for each in op.regions for slot in self._collect(each)]
            if op in self.plan.revolved:
                slots += self._first_state(op)
            elif op not in self.plan.deferral.deferred:
                slots += self._segments(op, inner) if op.is_loop else inner
            if op in self.plan.checkpointed:
                slots += self._checkpoints(op)
            if op.name == "call" and op in self.facts.active.ops:
                frame = Field(Buffer(self.frame_records[op.attr]), op.span, "what the call kept")
                slots.append(self.frames.setdefault(op, self._handle(op, frame)))
            for position in (0, 1):
                if (op, position) in self.plan.copied:
                    copy = Field(matrices(op)[position].buffer.type, op.span, "a copy of a factor")
                    slots.append(self.copies.setdefault((op, position), self._handle(op, copy)))
            further = self.facts.halves[op].kept if op in self.facts.halves else []
            slots += [result for result in (*op.results, *further) if result in self.plan.kept]
        self.slots[region] = slots
        return slots

    def _first_state(self, loop: Op) -> list[Value]:
        note = "a copy of an array from before the loop"
        copies = {
            each: self._handle(loop, Field(each.type, loop.span, note)) for each in self.plan.revolved[loop].changing
        }
        self.first_states[loop] = copies
        return list(copies.values())

    def _segments(self, loop: Op, slots: list[Value]) -> list[Value]:
        """Give the slots of a loop's body their segments. Returns the handles of those that start at this loop."""
        for slot in filter(self.plan.pooled.__contains__, slots):
            self._pool(loop, slot)
        nest, slots = self._nest(loop), [slot for slot in slots if slot not in self.plan.pooled]
        innermost = not any(op.is_loop for op in loop.body.walk())
        # A loop that may be vectorised gets an array for each value.
        deferred = any(outer.is_loop and outer in self.plan.deferral.deferred for outer in owners(loop))
        apart = loop.name == "for" and (deferred or (innermost and (loop.attr or len(slots) <= _MAX_STREAMS)))
        for group in [[slot] for slot in slots] if apart else [slots] if slots else []:
            if len(group) == 1 and not is_buffer(group[0]):
                one = self.field(group[0])
                field = Field(Buffer(as_scalar(one.type)), one.span, f"{one.note or 'its value'}, for each iteration")
            else:
                record = Record(f"loop{next(self._numbers)}", list(map(self.field, group)))
                record.rewritable = nest[0] in self.plan.checkpointed and bool(record.buffer_fields)
                field = Field(Buffer(record), loop.span, "a record for each iteration")
            segment = Segment(self._handle(nest[0], field), group, nest)
            self.written[loop].append(segment)
            self.opened[nest[0]].append(segment)
        return [segment.handle for segment in self.opened[loop]]

    def _checkpoints(self, loop: Op) -> Checkpoints:
        types = [result.type for result in loop.results]
        types += [type for buffer in self.plan.checkpointed[loop].saved for type in (buffer.type, I64)]
        states = Buffer(Record(f"checkpoint{next(self._numbers)}", list(map(Field, types))))
        self.checkpoints[loop] = Checkpoints(*(self._handle(loop, Field(type, loop.span)) for type in (I64, states)))
        return self.checkpoints[loop]

    def _pool(self, loop: Op, buffer: Value) -> None:
        assert buffer.op is not None
        nest = self._nest(loop, buffer.op.operands)
        handle = self._handle(nest[0], Field(buffer.type, buffer.span, "the array, for each iteration"))
        self.pools[buffer] = Segment(handle, [], nest, buffer.op)
        self.opened[nest[0]].append(self.pools[buffer])

    def _nest(self, loop: Op, extents: Sequence[Value] = ()) -> list[Op]:
        """The loop, after those directly around it that change neither the trip counts inside them nor the extents."""
        nest = [loop]
        while loop.name == "for" and (outer := nest[0].parent.owner) and outer.name == "for":
            varies = not all(is_invariant(size, outer) for size in (*extents, *(inner.operands[0] for inner in nest)))
            if varies or outer.body in self.plan.deferral.joint or nest[0] in self.plan.checkpointed:
                break
            nest.insert(0, outer)
        return nest
