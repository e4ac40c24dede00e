"""The forward sweep, which fills the tape, and the reading of that tape for the reverse sweep."""

from __future__ import annotations

import itertools
from collections.abc import Callable

from adcc.ad.replaying import Replaying
from adcc.ad.revolving import Revolving
from adcc.ad.tape import Segment, Tape
from adcc.ir.builder import Builder, Values
from adcc.ir.nodes import ONE, ZERO, Function, Op, Region, Value, const, integer
from adcc.ir.ops import ACCESSES, Matrix, matrices
from adcc.ir.passes.opening import splice
from adcc.ir.rewriter import Rewriter
from adcc.ir.types import Buffer, element_of

_FIRST_CAPACITY = integer(16)


class Taping(Rewriter):
    """`new` holds whatever is available where code is being built, the tape's handles included."""

    def __init__(self, tape: Tape, b: Builder) -> None:
        super().__init__(b)
        self.tape, self.plan, self.deferral = tape, tape.plan, tape.plan.deferral
        self.rows: dict[Op, Value] = {}  # for a checkpointed loop, the place of the open step in its block
        self.revolving: dict[Region, Revolving] = {}

    # Forwards

    def advance(self, region: Region, arguments: Values = ()) -> None:
        self.new.update(zip(region.params, arguments, strict=False))
        later = self.deferral.deferred, self.deferral.trailing
        self.rewrite_all(op for op in region.ops if not any(op in ops for ops in later))

    def trail(self, region: Region) -> list[Value]:
        """Finish a region whose deferred operations have run."""
        self.rewrite_all(op for op in region.ops if op in self.deferral.trailing)
        return self.values(region.yields)

    def callee(self, function: Function) -> list[Value]:
        """The results of a function, and its frame."""
        b = self.b
        results = self.inline(function.body, [b.region.add_param(param.type) for param in function.params])
        record, slots = self.tape.frame_records[function.name], self.tape.slots[function.body]
        frame = b.alloc(record, [ONE]) if slots else const(Buffer(record))
        for field, slot in enumerate(slots):
            b.store(frame, ZERO, self.new[slot], field)
        return [*results, frame]

    def rewrite(self, op: Op) -> Values:
        if op.name == "if":
            return self._branch(op)
        if op in self.plan.checkpointed:
            return Replaying(self, op).advance()
        if op in self.plan.revolved:
            return Revolving(self, self.plan.revolved[op]).advance()
        if op.is_loop:
            return self._loop(op)
        if halves := self.tape.facts.halves.get(op):
            results = splice(self.b, halves.forward, self.values(op.operands))
            self.new.update(zip(halves.kept, results[len(op.results) :], strict=True))
            return results
        if frame := self.tape.frames.get(op):
            types = [value.type for value in (*op.results, frame)]
            callee = self.tape.facts.half(op.attr, "augmented")
            *results, self.new[frame] = self.b.emit("call", self.values(op.operands), types, callee)
            return results
        for position in (0, 1) if op.name == "matmul" else ():
            if copy := self.tape.copies.get((op, position)):
                self.new[copy] = self._copy_factor(op, position)
        if op.name == "alloc" and op.result in self.tape.pools:
            return []
        if op.name in ACCESSES or op.name == "matmul":
            return self._access(op)
        return self.copy(op)

    def _access(self, op: Op) -> Values:
        if self.tape.pools.keys().isdisjoint(op.operands):
            return self.copy(op)
        return self.b.emit(op.name, self._located(op.operands), [result.type for result in op.results], op.attr)

    def _located(self, operands: Values) -> list[Value]:
        """New operands, with each pooled array and the position that follows it turned into a place in its pool."""
        b, located = self.b, []
        for before, operand in itertools.pairwise([ZERO, *operands]):
            if pool := self.tape.pools.get(before):
                start = b.product([self._position(pool), *self._extents(pool)])
                located.append(b.op("add", start, self.value(operand)))
            else:
                located.append(self.value(pool.handle if (pool := self.tape.pools.get(operand)) else operand))
        return located

    def _extents(self, segment: Segment) -> list[Value]:
        """Of one element. The check that they are not negative may still be to come."""
        return [self.b.op("max", self.value(n), ZERO) for n in segment.pooled.operands] if segment.pooled else []

    def _branch(self, op: Op) -> Values:
        slots = [slot for region in op.regions for slot in self.tape.slots[region]]

        def side(region: Region) -> list[Value]:
            yields, own = self.inline(region), set(self.tape.slots[region])
            return yields + [self.new[slot] if slot in own else const(slot.type) for slot in slots]

        results = self.b.branch(self.value(op.operands[0]), lambda: side(op.body), lambda: side(op.regions[1]))
        self.new.update(zip(slots, results[len(op.results) :], strict=True))
        return results

    def _loop(self, op: Op) -> Values:
        b, count = self.b, len(op.operands) - 1
        growing = self.tape.written[op] if op.name == "while" else []
        if op.name == "for":
            self.open_segments(op, self.value(op.operands[0]))
        empty = [value for segment in growing for value in (const(segment.handle.type), ZERO)]
        new = b.start(op.name, [*self.values(op.operands), *empty], op.attr)
        with b.inside(new.body):
            index, *params = new.body.params
            yields = self.inline(op.body, new.body.params)
            for segment in growing:
                yields[count:count] = grown = self._grow(index, *params[count:])
                self.new[segment.handle] = grown[0]
            self.keep(op)
            new.body.yields = yields
        results = b.finish(new)
        self.new.update((segment.handle, results[count]) for segment in growing)
        return results[:count] + results[count + len(empty) :]

    def open_segments(self, loop: Op, trips: Value) -> None:
        for segment in self.tape.opened[loop]:
            extents = [trips, *self.values(inner.operands[0] for inner in segment.loops[1:]), *self._extents(segment)]
            self.new[segment.handle] = self.b.alloc(element_of(segment.handle.type), extents)

    def keep(self, loop: Op) -> None:
        """Store the slots of the open iteration."""
        for segment in self.tape.written[loop]:
            for field, slot in segment.fields:
                self.b.store(self.new[segment.handle], self._position(segment), self.new[slot], field)

    def _grow(self, used: Value, buffer: Value, capacity: Value) -> list[Value]:
        b = self.b

        def doubled() -> list[Value]:
            size = b.op("max", b.op("add", capacity, capacity), _FIRST_CAPACITY)
            return [*b.emit("resize", [buffer, used, size], [buffer.type]), size]

        return b.branch(b.op("eq", used, capacity), doubled, lambda: [buffer, capacity])

    def _position(self, segment: Segment) -> Value:
        outermost, *inner = segment.loops
        counts = [ONE, *(self.value(loop.operands[0]) for loop in inner)]
        return self.b.row_major(
            [self.rows.get(loop) or self.new[loop.body.params[0]] for loop in (outermost, *inner)], counts
        )

    def _factor_shape(self, product: Op, position: int) -> list[Value]:
        m, n, k = self.values(product.operands[:3])
        return [k, n] if position else [m, k]

    def _copy_factor(self, product: Op, position: int) -> Value:
        b, factor = self.b, Matrix(*self._located(matrices(product)[position]))
        shape = self._factor_shape(product, position)
        copy = b.alloc(element_of(factor.buffer.type), shape)
        b.nest(shape, lambda at: b.store(copy, b.row_major(at, shape), b.load(factor.buffer, factor.position(b, *at))))
        return copy

    # Backwards

    def reload(self, store: Op) -> Value:
        buffer, index = self._located(store.operands[:2])
        return self.b.load(buffer, index, store.attr)

    def operand(self, product: Op, position: int) -> Matrix:
        if copy := self.tape.copies.get((product, position)):
            return Matrix(self.new[copy], ZERO, self._factor_shape(product, position)[1], ONE)
        return Matrix(*self._located(matrices(product)[position]))

    def frame(self, call: Op) -> Value:
        return self.new[self.tape.frames[call]]

    def is_deferred(self, op: Op) -> bool:
        return op in self.deferral.deferred

    def awaited(self, region: Region) -> list[Op]:
        ops = region.ops if region in self.deferral.awaited else []
        return [op for op in ops if op in self.deferral.deferred or op in self.deferral.trailing]

    def enter(self, loop: Op) -> bool:
        if loop in self.plan.revolved:
            self.revolving[loop.body] = Revolving(self, self.plan.revolved[loop])
            self.revolving[loop.body].enter()
        return loop in self.plan.revolved

    def revisit(self, region: Region, arguments: Values, sweep: Callable[[], None]) -> list[Value]:
        if region in self.revolving:
            self.revolving[region].revisit(arguments[0], sweep)
            return []
        if region in self.deferral.joint:
            self.advance(region, arguments)
            sweep()
            return self.trail(region)
        if region.owner and region.owner in self.plan.checkpointed:
            Replaying(self, region.owner).revisit(arguments[0])
        self.new.update(zip(region.params, arguments, strict=False))
        self.recall(region)
        sweep()
        return []

    def recall(self, region: Region) -> None:
        """Load what a loop's body kept, and recompute the rest of what is needed from a region."""
        for segment in self.tape.written[region.owner] if region.owner else ():
            for field, slot in segment.fields:
                self.new[slot] = self.b.load(self.new[segment.handle], self._position(segment), field)
        self.rewrite_all(op for op in region.ops if op in self.plan.recomputed)

    def conclude(self, op: Op, results: Values) -> None:
        self.new.update(zip(op.results, results, strict=False))
