"""Inserts reference counts, so that each workspace buffer is freed right after its last use.

A region owns one reference to each buffer that it defines, and to those that its loop carries. A yield, a loop's first
value and a store into a record each consume a reference. A function borrows its arguments. A buffer that is loaded
from a record borrows from the record, which therefore lives at least as long, unless the record may give it up.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import TypeAlias

from adcc.ir.analysis.aliasing import Aliasing, arrivals
from adcc.ir.builder import Values
from adcc.ir.nodes import Module, Op, Region, Value, captured_values, free_values, is_buffer
from adcc.ir.ops import Space
from adcc.ir.rewriter import Rewriter, map_functions
from adcc.ir.types import is_rewritable

_Counts: TypeAlias = list[tuple[str, Value]]  # "retain" or "release", and the buffer


def count_references(module: Module, borrowed: Values = ()) -> Module:
    """The caller may release a result that is one of the `borrowed` parameters of an entry."""
    plan = _Plan(module, borrowed)
    return map_functions(module, lambda function: _Inserter(plan).run(function)) if plan.blocks else module


def _consumed(op: Op) -> list[Value]:
    return op.operands[1:] if op.is_loop else op.operands[2:] if op.name == "store" else []


def _borrowed(op: Op) -> list[Value]:
    """What must stay alive while `op` runs."""
    if op.is_loop:
        return captured_values(op)
    return free_values(op) if op.regions else op.operands[:2] if op.name == "store" else op.operands


class _Plan:
    """The counts that go before and after each operation, and at the start and the end of each region."""

    def __init__(self, module: Module, borrowed: Values) -> None:
        self.before: dict[Op | Region, _Counts] = defaultdict(list)
        self.after: dict[Op | Region, _Counts] = defaultdict(list)
        self.aliasing = aliasing = Aliasing(module)
        ops = list(module.walk())
        self.blocks = {op.result for op in ops if op.name in ("alloc", "resize") and op.attr == Space.WORKSPACE}
        self.blocks.update(borrowed)
        # A dying record releases whatever it holds, and a wrapper may have passed that from the workspace.
        stored = (op.operands[2] for op in ops if op.name == "store" and is_buffer(op.operands[2]))
        self.blocks.update(root for root in aliasing.roots_of(stored) if root.op is None)
        # So does a value that may be either a block or a parameter, as one that a loop replaces is.
        merged = {aliasing.roots(value) for op in ops for value in arrivals(module, op)}
        while met := {roots for roots in merged if not self.blocks.isdisjoint(roots)}:
            self.blocks.update(root for roots in met for root in roots if root.op is None)
            merged -= met
        self.resized = aliasing.roots_of(op.operands[0] for op in ops if op.name == "resize")
        for function in module.functions.values() if self.blocks else ():
            self.region(function.body, [])

    def counted(self, values: Iterable[Value]) -> list[Value]:
        return [v for v in values if is_buffer(v) and not self.blocks.isdisjoint(self.aliasing.roots(v))]

    def lender(self, value: Value) -> Value | None:
        """The record that keeps `value` alive. One that may be rewritten or resized does not."""
        load = value.made_by("load")
        if load is None or is_rewritable(load.operands[0].type):
            return None
        return load.operands[0] if self.resized.isdisjoint(self.aliasing.roots(load.operands[0])) else None

    def displaces(self, op: Op) -> bool:
        """Whether `op` is a store that may overwrite a counted reference."""
        if op.name != "store" or not is_buffer(op.operands[2]) or not is_rewritable(op.operands[0].type):
            return False
        return not self.blocks.isdisjoint(self.aliasing.held(op.operands[0], op.attr))

    def owners(self, values: Iterable[Value]) -> set[Value]:
        found = set()
        for value in filter(is_buffer, values):
            while lender := self.lender(value):
                value = lender
            found.add(value)
        return found

    def region(self, region: Region, given: list[Value]) -> None:
        """Plan a region that starts with a reference to each of `given`."""
        last_use: dict[Value, Op | Region] = {}
        for op in region.ops:
            last_use.update(dict.fromkeys(self.owners([*_consumed(op), *_borrowed(op)]), op))
        last_use.update(dict.fromkeys(self.owners(region.yields), region))
        dying: dict[Op | Region, list[Value]] = defaultdict(list)

        def own(values: list[Value], here: _Counts) -> None:
            for value in values:
                if value in last_use:
                    dying[last_use[value]].append(value)
                else:
                    here.append(("release", value))

        own(given, self.before[region])
        for op in region.ops:
            self.op(op, dying[op])
            own([value for value in self.counted(op.results) if not self.lender(value)], self.after[op])
        self.consume(region.yields, dying[region], set(), self.after[region], self.after[region])

    def op(self, op: Op, dying: list[Value]) -> None:
        if op.name == "if":
            for region in op.regions:
                self.region(region, dying)
            return
        if op.is_loop:
            self.region(op.body, self.counted(op.body.params))
        elif op.name == "load" and self.counted(op.results) and not self.lender(op.result):
            self.after[op].append(("retain", op.result))
        needed = self.owners(_borrowed(op)) if dying else set()
        self.consume(_consumed(op), dying, needed, self.before[op], self.after[op])

    def consume(
        self, values: list[Value], dying: list[Value], needed: set[Value], before: _Counts, after: _Counts
    ) -> None:
        """Find a reference for each of `values`: that of a dying buffer if it is not `needed`, else a new one."""
        left = list(dying)
        for value in self.counted(values):
            if value in left and value not in needed:
                left.remove(value)
            else:
                before.append(("retain", value))
        after += [("release", value) for value in left]


class _Inserter(Rewriter):
    def __init__(self, plan: _Plan) -> None:
        super().__init__()
        self.plan = plan

    def insert(self, counts: _Counts) -> None:
        for name, buffer in counts:
            self.b.emit(name, [self.value(buffer)])

    def inline(self, region: Region, arguments: Values = ()) -> list[Value]:
        self.new.update(zip(region.params, arguments, strict=True))
        self.insert(self.plan.before[region])
        yields = super().inline(region, arguments)
        self.insert(self.plan.after[region])
        return yields

    def rewrite(self, op: Op) -> Values:
        self.insert(self.plan.before[op])
        if self.plan.displaces(op):
            record, index, _ = self.values(op.operands)
            self.b.emit("release", [self.b.load(record, index, op.attr)])
        results = self.copy(op)
        self.new.update(zip(op.results, results, strict=True))
        self.insert(self.plan.after[op])
        return results
