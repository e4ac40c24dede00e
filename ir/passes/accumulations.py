"""Turns `x[i] = x[i] + v` into an accumulation, whose reverse leaves the shadow of `x` as it is."""

from __future__ import annotations

from collections.abc import Iterator

from adcc.ir.analysis.aliasing import Aliasing
from adcc.ir.analysis.nesting import owners, regions_of
from adcc.ir.builder import Values
from adcc.ir.nodes import Function, Module, Op, Region, Users, Value, is_float, users_in
from adcc.ir.ops import SCALAR_OPS
from adcc.ir.rewriter import Rewriter, map_functions
from adcc.ir.types import INTEGERS


def recognise_accumulations(module: Module) -> Module:
    aliasing = Aliasing(module)

    def recognise(function: Function) -> Function:
        users = users_in(function.body)
        found = dict(update for region in regions_of(function) for update in _updates(region, aliasing, users))
        return _Recogniser(found).run(function) if found else function

    return map_functions(module, recognise, only_with=("store",))


def _updates(region: Region, aliasing: Aliasing, users: Users) -> Iterator[tuple[Op, tuple[str, Value]]]:
    """Each such store, with "add" or "sub" and the term."""
    current: set[Value] = set()  # the loaded values that are still in memory
    for op in region.ops:
        if op.name == "load":
            current.add(op.result)
        elif op.name not in SCALAR_OPS and current:
            step = op.operands[2].made_by("add", "sub") if op.name == "store" else None
            if step and _is_wanted(step) and len(users[step.result]) == 1:
                for old, term in [step.operands, step.operands[::-1]][: 1 + (step.name == "add")]:
                    if old in current and len(users[old]) == 1 and _place(old.op) == _place(op):
                        yield op, (step.name, term)
                        break
            if written := aliasing.writes(op):
                current = {v for v in current if v.op and written.isdisjoint(aliasing.roots(v.op.operands[0]))}


def _is_wanted(step: Op) -> bool:
    """Integers have no reverse, and gain only where threads can then share the loop."""
    return is_float(step.result) or (step.result.type in INTEGERS and any(loop.span.parallel for loop in owners(step)))


def _place(access: Op | None) -> object:
    return access and (*access.operands[:2], access.attr)


class _Recogniser(Rewriter):
    def __init__(self, updates: dict[Op, tuple[str, Value]]) -> None:
        super().__init__()
        self.updates = updates

    def rewrite(self, op: Op) -> Values:
        if op not in self.updates:
            return self.copy(op)
        name, term = self.updates[op]
        buffer, index, term = self.values([*op.operands[:2], term])
        self.b.accumulate(buffer, index, term if name == "add" else self.b.op("neg", term), op.attr)
        return []
