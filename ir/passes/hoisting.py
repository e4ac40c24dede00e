"""Allocates a loop's temporaries once, before the loop."""

from __future__ import annotations

from typing import NamedTuple

from adcc.ir.analysis.escape import temporaries
from adcc.ir.analysis.nesting import is_invariant, is_repeated
from adcc.ir.builder import Values
from adcc.ir.nodes import ZERO, Module, Op, Value
from adcc.ir.rewriter import Rewriter, map_functions
from adcc.ir.types import BOOL, element_of


def hoist_allocations(module: Module) -> Module:
    movable = temporaries(module)
    return map_functions(module, lambda function: _Hoister(movable).run(function), ("alloc",), is_repeated)


class _Guard(NamedTuple):
    """A condition, or a trip count that must be positive."""

    value: Value
    truth: bool = True


def _guards(alloc: Op, loop: Op) -> list[_Guard] | None:
    """What must hold for `loop` to reach `alloc`; None if that, or the size, is not known before the loop."""
    guards, op = [], alloc
    while op is not loop:
        region = op.parent
        earlier = region.ops[: region.ops.index(op)]
        # A check that varies is passed over: if it fails before the first allocation, the call fails either way.
        guards += [_Guard(check.operands[0]) for check in earlier if check.name == "check"]
        guards = [guard for guard in guards if is_invariant(guard.value, loop)]
        assert region.owner is not None
        op = region.owner
        if not is_invariant(op.operands[0], loop):
            return None
        guards.append(_Guard(op.operands[0], region is op.body))
    return guards if all(is_invariant(extent, loop) for extent in alloc.operands) else None


class _Hoister(Rewriter):
    def __init__(self, movable: set[Op]) -> None:
        super().__init__()
        self.movable = movable
        self.hoisted: set[Op] = set()

    def rewrite(self, op: Op) -> Values:
        if op in self.hoisted:
            return [self.value(op.result)]
        if not op.is_loop:
            return self.copy(op)
        for inner in op.body.walk():
            if inner in self.movable and inner not in self.hoisted and (guards := _guards(inner, op)) is not None:
                self.hoist(inner, guards)
        shares = not self.hoisted.isdisjoint(op.body.walk())
        results = self.copy(op)
        if shares:
            self.b.region.ops[-1].attr = None  # its iterations now share memory
        return results

    def hoist(self, alloc: Op, guards: list[_Guard]) -> None:
        """Where the loop would not have reached it, the allocation is empty."""
        b, span = self.b, self.b.span
        b.span = alloc.span
        reached = b.all(map(self.holds, guards))
        extents = [b.op("select", reached, extent, ZERO) for extent in self.values(alloc.operands)]
        self.new[alloc.result] = b.alloc(element_of(alloc.result.type), extents)
        self.hoisted.add(alloc)
        b.span = span

    def holds(self, guard: _Guard) -> Value:
        value = self.value(guard.value)
        if value.type is not BOOL:
            return self.b.op("lt", ZERO, value)
        return value if guard.truth else self.b.op("not", value)
