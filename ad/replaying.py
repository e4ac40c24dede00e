"""The two sweeps of a checkpointed loop. Its segments hold one block of steps, and each block overwrites them.

The forward sweep tapes the last block, so a loop that is one block long runs only once.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from adcc.ad.checkpoints import Estimate
from adcc.ir.builder import Values
from adcc.ir.nodes import ONE, ZERO, Op, Value
from adcc.ir.rewriter import Rewriter
from adcc.ir.types import element_of

if TYPE_CHECKING:
    from adcc.ad.taping import Taping


class Replaying:
    def __init__(self, taping: Taping, loop: Op) -> None:
        self.taping, self.b, self.loop = taping, taping.b, loop
        self.state, self.handles = taping.plan.checkpointed[loop], taping.tape.checkpoints[loop]
        self.count = taping.value(loop.operands[0])

    def advance(self) -> Values:
        b, taping, loop = self.b, self.taping, self.loop
        period = Estimate(taping.tape.facts, b, taping.value, self.state).period(taping.plan.kept)
        blocks = self.untaped_blocks(period)
        checkpoints = b.alloc(element_of(self.handles.states.type), [blocks])
        taping.new.update(zip(self.handles, (period, checkpoints), strict=True))
        plain = Rewriter(b, taping.new)

        def block(number: Value, *firsts: Value) -> Values:
            plain.new.update(zip(loop.body.params[1:], firsts, strict=True))
            for field, value in enumerate([*firsts, *self.copies(plain)]):
                b.store(checkpoints, number, value, field)
            start = b.op("mul", number, period)
            return b.loop(
                period, lambda step, *rest: plain.inline(loop.body, [b.op("add", start, step), *rest]), firsts
            )

        firsts = b.loop(blocks, block, taping.values(loop.operands[1:]))
        start = b.op("mul", blocks, period)
        taping.open_segments(loop, b.op("min", period, self.count))
        return self.tape_block(start, b.op("extent", b.op("sub", self.count, start)), firsts)

    def revisit(self, index: Value) -> None:
        """See to it that the segments hold a step. The steps come last first."""
        b, taping = self.b, self.taping
        period, checkpoints = taping.values(self.handles)
        number, row = b.op("floordiv", index, period), b.op("mod", index, period)

        def replay() -> None:
            before, currents = dict(taping.new), self.loop.body.params[1:]
            fields = [b.load(checkpoints, number, n) for n in range(len(currents) + 2 * len(self.state.saved))]
            taping.new.update(zip(currents, fields, strict=False))
            copies = iter(fields[len(currents) :])
            for buffer, copy, size in zip(self.state.saved, copies, copies, strict=True):
                b.copy_elements(taping.value(buffer), copy, size)
            self.tape_block(b.op("mul", number, period), period, fields[: len(currents)])
            taping.new = before

        ends_block = b.op("eq", b.op("add", row, ONE), period)
        b.branch(b.op("and", ends_block, b.op("lt", number, self.untaped_blocks(period))), replay)
        taping.rows[self.loop] = row

    def untaped_blocks(self, period: Value) -> Value:
        b = self.b
        return b.op("extent", b.op("floordiv", b.op("max", b.op("sub", self.count, ONE), ZERO), period))

    def copies(self, run: Rewriter) -> list[Value]:
        """Of each saved buffer, and its size."""
        b, fields = self.b, []
        for buffer, extents in self.state.saved.items():
            size = b.op("extent", b.product(run.values(extents)))
            fields += [b.duplicate(run.value(buffer), size), size]
        return fields

    def tape_block(self, start: Value, count: Value, firsts: Values) -> Values:
        def step(row: Value, *currents: Value) -> Values:
            self.taping.rows[self.loop] = row
            yields = self.taping.inline(self.loop.body, [self.b.op("add", start, row), *currents])
            self.taping.keep(self.loop)
            return yields

        return self.b.loop(count, step, firsts)
