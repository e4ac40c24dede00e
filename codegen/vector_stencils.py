"""Joins accumulations into neighbouring elements, such as the adjoint of a stencil makes, into one for each vector.

Apart, each would load what the one before has just stored a few lanes off, which stalls the CPU. So the addends are
shifted into line in registers, and the lanes that fall off the end join the next vector.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from adcc.codegen.arithmetic import Arithmetic
from adcc.ir.analysis.dependence import Dependence
from adcc.ir.nodes import Op, Value, is_float
from adcc.ir.types import as_scalar

if TYPE_CHECKING:
    from adcc.codegen.emitter import Emitter

# For each accumulation into one run of memory, how many elements it lies beyond the start of the vectors
Shifts = dict[Op, int]


class _Place(NamedTuple):
    base: Hashable
    offset: int


def find_stencils(dependence: Dependence, lanes: int, *, aligned: bool) -> list[Shifts]:
    """If `aligned`, the vectors of the rows above and below start in the same column, at the cost of a mask."""
    places = {op: place for op in dependence.loop.body.ops if (place := _place(op, dependence))}
    bases: dict[Hashable, list[Shifts]] = defaultdict(list)
    for op in sorted(places, key=lambda op: places[op].offset):
        base, offset = places[op]
        if not bases[base] or offset - min(bases[base][-1].values()) >= lanes:
            bases[base].append({})
        bases[base][-1][op] = offset
    runs = [run for each in bases.values() for run in each]
    widest = {_buffer(run): run for run in sorted(runs, key=_width) if _width(run)}
    stencils = []
    for run in runs:
        if model := widest.get(_buffer(run)):
            start = min(run.values())
            lead = (start - min(model.values())) % lanes
            start -= lead if aligned and lead + _width(run) <= _width(model) else 0
            stencils.append({op: offset - start for op, offset in run.items()})
    return stencils


def _buffer(run: Shifts) -> Value:
    return next(iter(run)).operands[0]


def _width(run: Shifts) -> int:
    return max(run.values()) - min(run.values())


def _place(op: Op, dependence: Dependence) -> _Place | None:
    """Of an accumulation into adjacent elements that can be put off."""
    if op.name != "accumulate" or op.attr is not None or not is_float(op.operands[2]):
        return None
    line, others = dependence.line(op.operands[1]), dependence.accesses
    if line is None or line.stride.constant != 1:
        return None
    if dependence.loop.attr:
        others = others[others.index(op) :]
    if any(other.name != "accumulate" and dependence.may_meet(op, other) for other in others):
        return None
    offset = line.start.terms.get((), 0)
    return _Place((op.operands[0], (line.start - offset).key), offset)


class Stencils:
    """Those of one loop, which must run for `reach` more iterations with nothing to add."""

    def __init__(self, emitter: Emitter, stencils: Sequence[Shifts], lanes: int) -> None:
        self.emitter, self.code, self.stencils, self.lanes = emitter, emitter.code, stencils, lanes
        self.members = {op: shift for shifts in stencils for op, shift in shifts.items()}
        self.reach = max(self.members.values(), default=0)
        self.addends = list(dict.fromkeys(op.operands[2] for op in self.members))
        self._previous = {value: self.code.slot(self._on(value).type, 64) for value in self.addends}
        for value, slot in self._previous.items():
            self.code.do(f"store {self._on(value).type} {self._on(value).number(-0.0)}, ptr {slot}")

    def _on(self, value: Value, mask: str | None = None) -> Arithmetic:
        return Arithmetic(self.code, as_scalar(value.type), self.lanes, mask)

    def step(self, addends: list[str], mask: str | None, covered: Callable[[int, int], str | None]) -> None:
        """`covered` gives the lanes that accumulations reach, from the least and the greatest of their shifts."""
        code, pairs = self.code, {}
        for (value, slot), text in zip(self._previous.items(), addends, strict=True):
            vector = self._on(value, mask)
            pairs[value] = code.let(f"load {vector.type}, ptr {slot}"), vector.masked(text, vector.number(-0.0))
            code.do(f"store {vector.type} {pairs[value][1]}, ptr {slot}")
        for shifts in self.stencils:
            first = min(shifts, key=shifts.__getitem__)
            vector = self._on(first.operands[2], covered(shifts[first], max(shifts.values())))
            terms = (self._shifted(vector, *pairs[op.operands[2]], shift) for op, shift in shifts.items())
            self._add(first, vector, functools.reduce(functools.partial(vector.apply, "add"), terms))

    def _shifted(self, vector: Arithmetic, previous: str, current: str, shift: int) -> str:
        return self.code.shuffle(vector.type, previous, current, range(self.lanes - shift, 2 * self.lanes - shift))

    def _add(self, op: Op, vector: Arithmetic, total: str) -> None:
        code, type, tag, size = self.code, vector.type, self.emitter.tag(op), vector.scalar.size
        buffer, index = map(self.emitter.text, op.operands[:2])
        # The start of a masked vector may lie outside the buffer.
        start = code.let(
            f"getelementptr [{size} x i8], ptr {buffer}, i64 " + code.let(f"sub i64 {index}, {self.members[op]}")
        )
        place = f"ptr align {size} {start}, {vector.truth} {vector.mask or 'splat (i1 true)'}"
        old = code.masked_load(type, place, tag, mask_varies=bool(vector.mask))
        code.do(f"call void @llvm.masked.store({type} {vector.apply('add', old, total)}, {place}){tag}")
