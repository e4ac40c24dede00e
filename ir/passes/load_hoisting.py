"""Moves a load out of the loops that neither move its index nor write its memory."""

from __future__ import annotations

from collections import defaultdict

from adcc.ir.analysis.aliasing import Aliasing
from adcc.ir.analysis.nesting import is_invariant, surely_reached
from adcc.ir.builder import Values
from adcc.ir.nodes import ZERO, Module, Op, Value, const
from adcc.ir.rewriter import Rewriter, map_functions


def hoist_loads(module: Module) -> Module:
    aliasing = Aliasing(module)
    return map_functions(module, lambda function: _Hoister(aliasing).run(function), ("load",), _may_leave)


def _may_leave(load: Op) -> bool:
    loop = load.parent.owner
    return loop is not None and loop.name == "for" and all(is_invariant(operand, loop) for operand in load.operands)


class _Hoister(Rewriter):
    def __init__(self, aliasing: Aliasing) -> None:
        super().__init__()
        self.aliasing = aliasing
        self.hoisted: set[Op] = set()

    def rewrite(self, op: Op) -> Values:
        if op in self.hoisted:
            return [self.value(op.result)]
        if op.name == "for":
            groups: dict[tuple[Value, ...], list[Op]] = defaultdict(list)
            self.collect(op, op, (), groups)
            for counts, loads in groups.items():
                self.hoist(loads, counts)
        return self.copy(op)

    def collect(
        self, outer: Op, loop: Op, counts: tuple[Value, ...], groups: dict[tuple[Value, ...], list[Op]]
    ) -> None:
        """Group the loads that can leave `outer` by the trip counts that must be positive for them to run."""
        counts += (loop.operands[0],)
        for op in surely_reached(loop.body.ops):
            if op.name == "for" and is_invariant(op.operands[0], outer):
                self.collect(outer, op, counts, groups)
            elif op.name == "load" and op not in self.hoisted and self.is_fixed(op, outer):
                groups[counts].append(op)

    def is_fixed(self, load: Op, loop: Op) -> bool:
        written = self.aliasing.roots(load.operands[0]) & self.aliasing.writes(loop)
        return not written and all(is_invariant(operand, loop) for operand in load.operands)

    def hoist(self, loads: list[Op], counts: tuple[Value, ...]) -> None:
        def load() -> Values:
            self.rewrite_all(loads)
            return self.values(op.result for op in loads)

        runs = self.b.all(self.b.op("lt", ZERO, count) for count in self.values(counts))
        values = self.b.branch(runs, load, lambda: [const(op.result.type) for op in loads])
        self.new.update(zip((op.result for op in loads), values, strict=True))
        self.hoisted.update(loads)
