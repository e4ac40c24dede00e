"""Lets a loop or a branch that adds to the result of an earlier one start from zero, and adds the two afterwards.

Neither then waits for the other, so combined mode can defer both.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from adcc.ir.analysis.reductions import is_sum
from adcc.ir.builder import Values
from adcc.ir.nodes import Function, Module, Op, Region, Users, Value, const, is_float, users_in, uses
from adcc.ir.ops import SCALAR_OPS
from adcc.ir.rewriter import Rewriter, map_functions


def detach_sums(module: Module) -> Module:
    return map_functions(module, _detach, only_with=("for",))


def _detach(function: Function) -> Function:
    users, chained = users_in(function.body), {}
    late: set[Value] = set()  # what follows from a loop's results in the loop's own region
    for op in function.body.walk():
        if op.name in SCALAR_OPS and any(v in late and v.region is op.parent for v in op.operands):
            late.add(op.result)
        elif op.name == "if" or op.is_loop:
            if found := list(_chained(op, late, users)):
                chained[op] = found
            if found or any(inner.name == "for" for inner in op.walk()):
                late.update(filter(is_float, op.results))
    return _Detacher(chained).run(function) if chained else function


def _chained(op: Op, late: set[Value], users: Users) -> Iterator[tuple[Value, Value]]:
    """Each late value to which `op` only adds, with the result that holds the sum."""
    used = Counter(value for value in uses(op) if value in late and value.region is op.parent)
    for start in (value for value, times in used.items() if times == len(op.regions) and is_float(value)):
        for at, result in enumerate(op.results):
            if op.is_loop:
                if at < len(op.operands) - 1 and op.operands[at + 1] is start and is_sum(op.carried()[at], users):
                    yield start, result
            elif all(_adds_to(start, side.yields[at], side, users) for side in op.regions):
                yield start, result


def _adds_to(start: Value, value: Value, side: Region, users: Users) -> bool:
    """Whether one side of a branch makes `value` by adding terms to `start`, and reads no partial sum."""
    pending = [value]
    for partial in pending:
        if partial is start:
            return True
        if (op := partial.op) and op.parent is side and len(users[partial]) == 1:
            if op.name in ("add", "sub"):
                pending += op.operands[: 2 if op.name == "add" else 1]
            elif op.is_loop:
                pending += [each.first for each in op.carried() if each.last is partial and is_sum(each, users)]
    return False


class _Detacher(Rewriter):
    def __init__(self, chained: dict[Op, list[tuple[Value, Value]]]) -> None:
        super().__init__()
        self.chained = chained

    def rewrite(self, op: Op) -> Values:
        pairs = self.chained.get(op, [])
        starts = {result: self.value(start) for start, result in pairs}
        self.new.update({start: const(start.type, -0.0) for start, _ in pairs})  # x + -0.0 is x, even for a zero
        results = self.copy(op)
        self.new.update({start: starts[result] for start, result in pairs})
        return [
            self.b.op("add", starts[old], new) if old in starts else new
            for old, new in zip(op.results, results, strict=True)
        ]
