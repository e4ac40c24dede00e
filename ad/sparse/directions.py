"""Forward mode along several directions at once, which share the primal values and the partial derivatives.

Each tangent becomes `WIDTH` adjacent numbers, one for each direction. The work on them between two branches or loops is
put off to a single loop over the directions, which runs in lockstep.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

import numpy as np

from adcc.ir.analysis.aliasing import Aliasing, flows
from adcc.ir.analysis.graphs import reached
from adcc.ir.builder import Values
from adcc.ir.nodes import Function, Module, Op, Region, Value, integer, is_buffer, is_float, users_in
from adcc.ir.ops import (
    ACCESSES,
    EFFECTS,
    ELEMENTARY,
    LOCKSTEP,
    SCALAR_OPS,
    Matrix,
    buffer_written,
    buffers_read,
    matrices,
)
from adcc.ir.rewriter import Rewriter
from adcc.ir.types import FLOATS, I32, I64, Buffer, Type, as_scalar, element_of, stored_type

WIDTH = 16
_WIDTH = integer(WIDTH)

_Moves: TypeAlias = Iterable[tuple[Value, Value]]  # an old value, and the slot that it goes to


def widened(jvp: Module, arguments: int, outputs: int) -> Module | None:
    """From a module with no rules left, whose entry has so many parameters and results before the tangents.

    Each tangent of the entry becomes a buffer. One that is only loaded from is *compact*: an i32 for each element, the
    one direction in which it is 1, or `WIDTH` for none.

    None if the directions cannot share the primal work, as when a rule decides by a tangent or passes one to a routine.
    """
    entry = jvp.entry
    wide = _Wide(jvp, [*entry.params[arguments:], *filter(is_buffer, entry.body.yields[outputs:])])
    primal = [*entry.params[:arguments], *entry.body.yields[:outputs]]
    if any(value in wide for value in primal) or not all(map(wide.allows, jvp.walk())):
        return None
    functions = {
        name: _Widening(wide, f).entry(arguments, outputs) if f is entry else _Widening(wide, f).callee()
        for name, f in jvp.functions.items()
    }
    return Module(functions, jvp.entries)


class _Wide:
    """The scalars that differ by direction, and the memory that holds such or is mixed up with it."""

    def __init__(self, module: Module, tangents: Values) -> None:
        self.module, self._roots = module, Aliasing(module).roots
        self._found = reached(tangents, (edge for op in module.walk() for edge in self._edges(op)))

    def __contains__(self, value: Value) -> bool:
        return value in self._found

    def _edges(self, op: Op) -> Iterator[tuple[Value, Value]]:
        yield from (flow for flow in flows(self.module, op) if not is_buffer(flow[0]))
        for buffer in filter(is_buffer, (*op.results, *(param for region in op.regions for param in region.params))):
            yield from self._tied(buffer)
        if op.name == "call":
            for param in filter(is_buffer, self.module.functions[op.attr].params):
                yield from self._tied(param)
        elif op.name in SCALAR_OPS:
            yield from ((operand, op.result) for operand in op.operands)
        elif op.name == "resize":
            yield from ((op.operands[0], op.result), (op.result, op.operands[0]))
        elif op.name == "load" and is_float(op.result):
            yield op.operands[0], op.result
        elif target := buffer_written(op):
            yield from ((source, target) for source in buffers_read(op) or filter(is_float, op.operands))

    def _tied(self, buffer: Value) -> Iterator[tuple[Value, Value]]:
        for root in self._roots(buffer):
            yield from ((root, buffer), (buffer, root))

    def allows(self, op: Op) -> bool:
        if op.name in (*EFFECTS, "clobber", "check"):
            return not self.touches(op)
        if op.name == "table" and op.result in self:
            return not op.attr.any()
        return all(is_float(result) or is_buffer(result) for result in op.results if result in self)

    def touches(self, op: Op) -> bool:
        return any(value in self for value in (*op.operands, *op.results))


class _Widening(Rewriter):
    """A wide scalar that is used outside its loop over the directions lies in a slot: a small buffer."""

    def __init__(self, wide: _Wide, function: Function) -> None:
        super().__init__()
        self.wide, self.function, self.users = wide, function, users_in(function.body)
        self.slots: dict[Value, Value] = {}
        self.waiting: list[Op] = []
        self.places: dict[Op, tuple[Value, Value]] = {}  # of the accesses among them
        self.units: dict[Value, Value] = {}  # for a compact tangent, the table whose rows it names
        self.b.span = function.span

    def is_slotted(self, old: Value) -> bool:
        return old in self.wide and not is_buffer(old)

    def slot(self, type: Type) -> Value:
        return self.b.alloc(as_scalar(type), [_WIDTH])

    def plain(self, olds: Values, like: Values) -> list[Value]:
        return [old for old, each in zip(olds, like, strict=True) if not self.is_slotted(each)]

    def moves(self, olds: Values, like: Values) -> _Moves:
        return [(old, self.slots[each]) for old, each in zip(olds, like, strict=True) if self.is_slotted(each)]

    def add_slots(self, olds: Values) -> list[Value]:
        slots = {old: self.slot(old.type) for old in filter(self.is_slotted, olds)}
        self.slots.update(slots)
        return list(slots.values())

    # Functions

    def parameters(self) -> None:
        for old in self.function.params:
            if self.is_slotted(old):
                self.slots[old] = self.b.region.add_param(Buffer(as_scalar(old.type)))
            else:
                self.new[old] = self.b.region.add_param(Buffer(I32) if old in self.units else old.type)

    def entry(self, arguments: int, outputs: int) -> Function:
        body = self.function.body
        for old in filter(is_buffer, body.params[arguments:]):
            if all(isinstance(user, Op) and user.name == "load" for user in self.users.get(old, ())):
                rows = np.eye(WIDTH + 1, WIDTH, dtype=as_scalar(element_of(old.type)).dtype)
                (self.units[old],) = self.b.emit("table", [], [old.type], rows.ravel())
        self.parameters()
        slots = {at: self.slot(old.type) for at, old in enumerate(body.yields) if at >= outputs and not is_buffer(old)}
        self.run_region(body, [(body.yields[at], slot) for at, slot in slots.items()])
        self.b.region.yields = [slots.get(at) or self.value(old) for at, old in enumerate(body.yields)]
        return Function(self.function.name, self.b.region, self.function.span)

    def callee(self) -> Function:
        """The slots for its wide results are its last parameters."""
        body, region = self.function.body, self.b.region
        self.parameters()
        wide = filter(self.is_slotted, body.yields)
        self.run_region(body, [(old, region.add_param(Buffer(as_scalar(old.type)))) for old in wide])
        region.yields = self.values(self.plain(body.yields, body.yields))
        return Function(self.function.name, region, self.function.span)

    def run_region(self, region: Region, moves: _Moves) -> None:
        self.rewrite_all(region.ops)
        self.catch_up(region, moves)

    # The loop over the directions

    def catch_up(self, taker: Op | Region | None = None, moves: _Moves = ()) -> None:
        """Does the work that is waiting. The `moves` bring `taker` all that it needs of it."""
        b, waiting, moves = self.b, self.waiting, list(moves)
        here = {taker, *waiting}
        results = [result for op in waiting for result in op.results]
        kept = [old for old in results if not here.issuperset(self.users.get(old, ()))]
        moves += zip(kept, self.add_slots(kept), strict=True)
        self.waiting, known = [], dict[Value, Value]()

        def along(direction: Value) -> None:
            def value(old: Value) -> Value:
                if self.is_slotted(old) and old not in known:
                    known[old] = b.load(self.slots[old], direction)
                return known.get(old) or self.value(old)

            span = b.span
            for op in waiting:
                b.span, operands = op.span, list(map(value, op.operands))
                if op.name in SCALAR_OPS:
                    known[op.result] = b.op(op.name, *operands, attr=op.attr)
                else:
                    buffer, start = self.places[op]
                    operands[:2] = buffer, b.op("add", start, direction)
                    made = b.emit(op.name, operands, [result.type for result in op.results], op.attr)
                    known.update(zip(op.results, made, strict=True))
            b.span = span
            for new, slot in [(value(old), slot) for old, slot in moves]:  # a loop's slots may swap their contents
                b.store(slot, direction, new)

        if waiting or moves:
            has_vector_form = not any(op.name in ELEMENTARY for op in waiting)
            loop = b.start("for", [_WIDTH], LOCKSTEP if has_vector_form else True)
            with b.inside(loop.body):
                along(loop.body.params[0])
            b.finish(loop)

    def spread(self, index: Value) -> Value:
        return self.b.op("mul", index, _WIDTH)

    def rewrite(self, op: Op) -> Values:
        if not any(self.wide.touches(inner) or inner.name == "call" for inner in op.walk()):
            return self.copy(op)
        if op.name in ACCESSES and op.operands[0] in self.wide and _moves_float(op):
            self.places[op] = self.place(op)
        if op.name in SCALAR_OPS or op in self.places:
            self.waiting.append(op)
            return []
        results: Values | None = getattr(self, "_access" if op.name in ACCESSES else f"_{op.name}")(op)
        return results or []

    # Memory

    def place(self, access: Op) -> tuple[Value, Value]:
        """The buffer, and the index for the first direction."""
        b, (buffer, index) = self.b, self.values(access.operands[:2])
        if access.operands[0] not in self.units:
            return buffer, self.spread(index)
        return self.units[access.operands[0]], self.spread(b.convert(b.load(buffer, index), I64))

    def _access(self, op: Op) -> Values:
        """Of a field that is no float. Those of the first direction serve all."""
        operands = self.values(op.operands)
        operands[1] = self.spread(operands[1]) if op.operands[0] in self.wide else operands[1]
        return self.b.emit(op.name, operands, [result.type for result in op.results], op.attr)

    def _address(self, op: Op) -> Values:
        return self.copy(op)

    def _alloc(self, op: Op) -> Values:
        return [self.b.alloc(element_of(op.result.type), [*self.values(op.operands), _WIDTH], op.attr)]

    def _resize(self, op: Op) -> Values:
        self.catch_up()
        buffer, *sizes = self.values(op.operands)
        return self.b.emit("resize", [buffer, *map(self.spread, sizes)], [buffer.type], op.attr)

    def _table(self, op: Op) -> Values:
        return self.b.emit("table", [], [op.result.type], np.repeat(op.attr, WIDTH))

    def _matmul(self, op: Op) -> None:
        b = self.b

        def part(old: Matrix, direction: Value) -> Sequence[Value]:
            buffer, *layout = self.values(old)
            if old.buffer not in self.wide:
                return buffer, *layout
            offset, *strides = map(self.spread, layout)
            return buffer, b.op("add", offset, direction), *strides

        def multiply(direction: Value) -> None:
            parts = (value for matrix in matrices(op) for value in part(matrix, direction))
            b.emit("matmul", [*self.values(op.operands[:3]), *parts], attr=op.attr)

        self.catch_up()
        b.loop(_WIDTH, multiply)

    # Control

    def bind(self, olds: Values, like: Values, news: Values) -> None:
        self.new.update(zip(self.plain(olds, like), news, strict=True))

    def _if(self, op: Op) -> None:
        def side(region: Region) -> Values:
            self.run_region(region, self.moves(region.yields, op.results))
            return self.values(self.plain(region.yields, op.results))

        self.catch_up()
        self.add_slots(op.results)
        results = self.b.branch(self.value(op.operands[0]), lambda: side(op.body), lambda: side(op.regions[1]))
        self.bind(op.results, op.results, results)

    def _for(self, op: Op) -> None:
        b, (index, *currents) = self.b, op.body.params
        like = [*currents, *op.results[len(currents) :]]  # a `while` yields a condition, and gives its number of trips
        self.add_slots(currents)
        self.catch_up(op, self.moves(op.operands[1:], currents))
        new = b.start(op.name, self.values([op.operands[0], *self.plain(op.operands[1:], currents)]))
        with b.inside(new.body):
            self.bind([index, *currents], [index, *currents], new.body.params)
            self.run_region(op.body, self.moves(op.body.yields, like))
            new.body.yields = self.values(self.plain(op.body.yields, like))
        self.bind(op.results, like, b.finish(new))
        self.slots.update(self.moves(op.results, like))

    _while = _for

    def _call(self, op: Op) -> None:
        callee = self.wide.module.functions[op.attr]
        pairs = list(zip(op.operands, callee.params, strict=True))
        slots = {param: self.slot(param.type) for param in filter(self.is_slotted, callee.params)}
        self.catch_up(op, [(operand, slots[param]) for operand, param in pairs if param in slots])
        operands = [slots.get(param) or self.value(operand) for operand, param in pairs]
        types = [result.type for result in self.plain(op.results, op.results)]
        self.bind(op.results, op.results, self.b.emit("call", operands + self.add_slots(op.results), types, op.attr))


def _moves_float(access: Op) -> bool:
    return stored_type(access.operands[0].type, access.attr) in FLOATS
