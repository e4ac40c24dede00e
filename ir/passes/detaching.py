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
    late: set[Value] = set()  # what follows from a loop's sum. Any other value must keep its rounding

    def search(region: Region) -> None:
        for op in region.ops:
            if op.name in SCALAR_OPS and any(v in late and v.region is region for v in op.operands):
                late.add(op.result)
            elif op.name == "if" or op.is_loop:
                if found := list(_chained(op, late, users)):
                    chained[op] = found
                for inner in op.regions:
                    search(inner)
                if found or any(inner.name == "for" for inner in op.walk()):
                    late.update(filter(is_float, _sums(op, late, users)))

    search(function.body)
    return _Detacher(chained).run(function) if chained else function


def _sums(op: Op, late: set[Value], users: Users) -> list[Value]:
    """Those of its results that come of a sum."""
    if op.is_loop:
        return [each.last for each in op.carried() if is_sum(each, users)]
    return [result for at, result in enumerate(op.results) if any(side.yields[at] in late for side in op.regions)]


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
    """Whether one side of a branch makes `value` by adding terms to `start`, and reads no partial sum.

    Only one term may come from outside its loops: two would be regrouped, and `(start + big) - big` must round.
    """
    pending = [(value, False)]
    for partial, has_term in pending:
        if partial is start:
            return True
        if (op := partial.op) and op.parent is side and len(users[partial]) == 1:
            if op.name in ("add", "sub") and not has_term:
                pending += [(operand, True) for operand in op.operands[: 2 if op.name == "add" else 1]]
            elif op.is_loop:
                pending += [(c.first, has_term) for c in op.carried() if c.last is partial and is_sum(c, users)]
    return False


class _Detacher(Rewriter):
    def __init__(self, chained: dict[Op, list[tuple[Value, Value]]]) -> None:
        super().__init__()
        self.chained = chained

    def rewrite(self, op: Op) -> Values:
        pairs = self.chained.get(op, [])
        starts = {start: self.value(start) for start, _ in pairs}
        self.new.update({start: const(start.type, -0.0) for start in starts})  # x + -0.0 is x, even for a zero
        results = dict(zip(op.results, self.copy(op), strict=True))
        self.new.update(starts)
        for start, result in pairs:  # a branch may add several to one result
            results[result] = self.b.op("add", starts[start], results[result])
        return list(results.values())
