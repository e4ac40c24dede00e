"""Finds the extents that stop changing after a loop's first iteration, as that of `x` does in `x = w * x + b`.

Broadcasting against the same extents twice changes nothing more. So the arrays that such a loop makes all have one
size, which is known before it, and only the first iteration starts from another.
"""

from __future__ import annotations

from adcc.ir.analysis.nesting import is_invariant
from adcc.ir.builder import Values
from adcc.ir.folding import broadcast_sources
from adcc.ir.nodes import ZERO, Carried, Module, Op, Value
from adcc.ir.rewriter import Rewriter, map_functions


def settle_extents(module: Module) -> Module:
    return map_functions(module, lambda function: _Settler().run(function), only_with=("broadcast",))


def _sources(extent: Value, carried: Carried) -> set[Value]:
    """The carried value stands for itself also where it is marked as an extent."""
    return {
        carried.current if (mark := source.made_by("extent")) and mark.operands[0] is carried.current else source
        for source in broadcast_sources(extent)
    }


def _settles(carried: Carried, loop: Op) -> bool:
    varying = [source for source in _sources(carried.next, carried) if not is_invariant(source, loop)]
    return bool(carried.next.made_by("broadcast")) and varying == [carried.current]


class _Settler(Rewriter):
    """It leaves the carried value itself unused."""

    def __init__(self) -> None:
        super().__init__()
        self.settling: list[Carried] = []  # of the open loops

    def rewrite(self, op: Op) -> Values:
        if op.name == "broadcast":
            for carried in self.settling:
                if (sources := _sources(op.result, carried)) >= _sources(carried.next, carried):
                    return [self.settled(sources, carried)]
        found = [carried for carried in op.carried() if _settles(carried, op)] if op.name == "for" else []
        return self.loop(op, found) if found else self.copy(op)

    def settled(self, sources: set[Value], carried: Carried) -> Value:
        first = self.b.op("extent", self.value(carried.first))
        others = self.values(sorted(sources - {carried.current}, key=lambda source: source.serial))
        return self.b.reduce("broadcast", others, first)

    def loop(self, op: Op, found: list[Carried]) -> Values:
        b, (count, *firsts) = self.b, self.values(op.operands)
        ends = {c: (b.op("extent", self.value(c.first)), self.settled(_sources(c.next, c), c)) for c in found}

        def after(trips: Value, values: Values) -> list[Value]:
            pairs = zip(op.carried(), values, strict=True)
            return [b.op("select", b.op("eq", trips, ZERO), *ends[c]) if c in ends else value for c, value in pairs]

        def body(index: Value, *currents: Value) -> Values:
            return self.inline(op.body, [index, *after(index, currents)])

        self.settling += found
        lasts = b.loop(count, body, firsts, independent=bool(op.attr))
        del self.settling[-len(found) :]
        return after(count, lasts)
