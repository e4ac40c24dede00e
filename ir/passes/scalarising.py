"""Keeps the elements of a small allocation in SSA values, if it is only ever accessed at constant indices."""

from __future__ import annotations

from typing import NamedTuple

from adcc.ir.analysis.positions import constant_index, constant_size
from adcc.ir.builder import Values
from adcc.ir.nodes import Function, Module, Op, Value, const, users_in
from adcc.ir.ops import ACCESSES
from adcc.ir.rewriter import Rewriter, map_functions
from adcc.ir.types import stored_type

_MAX_ELEMENTS = 64


def scalarise_allocations(module: Module) -> Module:
    return map_functions(module, _scalarise, only_with=("alloc",))


def _scalarise(function: Function) -> Function:
    chosen = {
        buffer
        for buffer, users in users_in(function.body).items()
        if (size := constant_size(buffer)) is not None
        and size <= _MAX_ELEMENTS
        and all(constant_index(user, buffer) is not None for user in users)
    }
    return _Scalariser(chosen).run(function) if chosen else function


class _Cell(NamedTuple):
    buffer: Value
    place: Value
    field: int | None


def _cell(access: Op) -> _Cell:
    return _Cell(access.operands[0], access.operands[1], access.attr)


class _Scalariser(Rewriter):
    def __init__(self, chosen: set[Value]) -> None:
        super().__init__()
        self.chosen = chosen
        self.contents: dict[_Cell, Value] = {}

    def read(self, cell: _Cell) -> Value:
        return self.contents.get(cell) or const(stored_type(cell.buffer.type, cell.field))

    def rewrite(self, op: Op) -> Values:
        if op.name == "alloc" and op.result in self.chosen:
            return []
        if op.name in ACCESSES and op.operands[0] in self.chosen:
            return self.access(op)
        if op.regions and (cells := self.written_by(op)):
            return self.thread(op, cells)
        return self.copy(op)

    def access(self, op: Op) -> Values:
        held = self.read(_cell(op))
        if op.name == "load":
            return [held]
        value = self.value(op.operands[2])
        self.contents[_cell(op)] = self.b.op("add", held, value) if op.name == "accumulate" else value
        return []

    def written_by(self, op: Op) -> list[_Cell]:
        cells = (_cell(inner) for inner in op.walk() if inner.name in ("store", "accumulate"))
        outer = (cell for cell in cells if cell.buffer in self.chosen and cell.buffer.region.depth <= op.parent.depth)
        return list(dict.fromkeys(outer))

    def thread(self, op: Op, cells: list[_Cell]) -> Values:
        """Pass the cells through a branch or a loop, ahead of its own results."""
        b, before = self.b, [self.read(cell) for cell in cells]
        control, *firsts = self.values(op.operands)
        new = b.start(op.name, [control, *before, *firsts] if op.is_loop else [control], op.attr)
        for old, region in zip(op.regions, new.regions, strict=True):
            index, currents = region.params[:1], region.params[1:]
            self.contents.update(zip(cells, currents or before, strict=False))
            with b.inside(region):
                own = self.inline(old, index + currents[len(cells) :])
            region.yields = [*map(self.read, cells), *own]
        results = b.finish(new)
        self.contents.update(zip(cells, results, strict=False))
        return results[len(cells) :]
