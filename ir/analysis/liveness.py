"""Which operations and values the outcome of a module depends on: its results, writes, effects and failures."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

from adcc.ir.analysis.aliasing import Aliasing, flows
from adcc.ir.nodes import Module, Op, Value, is_buffer
from adcc.ir.ops import ALLOCATIONS, COMPARISONS, SCALAR_OPS, buffers_read, buffers_written, field_accessed, has_effect
from adcc.ir.types import fields_of


def called_functions(module: Module) -> Module:
    """The entries and all that they call."""
    names = list(module.entries)
    for name in names:  # grows as it goes
        callees = dict.fromkeys(op.attr for op in module.functions[name].body.walk() if op.name == "call")
        names += [callee for callee in callees if callee not in names]
    return Module({name: function for name, function in module.functions.items() if name in names}, module.entries)


class Liveness:
    """A search of a graph in which each node needs its successors. Besides operations and values, the nodes are:

    ("effect", op or body)     it must run wherever it is reached, whether or not its results are used
    ("returned", name, place)  some caller uses that result of the function
    ("read", root, field)      something reads that field of the root's memory
    ("escapes", root)          the caller can read all of the root's memory, and all that it refers to
    """

    def __init__(self, module: Module) -> None:
        self._module, self._aliasing = module, Aliasing(module)
        self._needs: dict[Hashable, list[Hashable]] = defaultdict(list)
        self._pending: list[Hashable] = []
        self._live: set[Hashable] = set()
        for op in module.walk():
            self._add_values(op)
            if op.name not in SCALAR_OPS:
                self._add_control(op)
                self._add_memory(op)
        for name in module.entries:
            body = module.functions[name].body
            self._pending += [*body.params, *body.yields]
            for buffer in filter(is_buffer, body.yields):
                self._pending += self._escapes(buffer)
        while self._pending:
            node = self._pending.pop()
            if node not in self._live:
                self._live.add(node)
                self._pending += self._needs.get(node, ())

    def __contains__(self, node: Op | Value) -> bool:
        return node in self._live

    def returned(self, name: str) -> list[bool]:
        """Which of a function's results some caller uses."""
        count = len(self._module.functions[name].body.yields)
        return [name in self._module.entries or ("returned", name, place) in self._live for place in range(count)]

    def _escapes(self, buffer: Value) -> list[Hashable]:
        return [("escapes", root) for root in self._aliasing.roots(buffer)]

    def _add_values(self, op: Op) -> None:
        needs = self._needs
        own = needs[op]
        own += op.operands[:1] if op.is_loop else () if op.name == "call" else op.operands
        if op.parent.owner:
            own.append(op.parent.owner)
        for result in op.results:
            needs[result].append(op)
        for operand in op.operands:
            # An address that is more than compared may be turned back into a pointer.
            if operand.op and operand.op.name == "address" and op.name not in COMPARISONS:
                own += self._escapes(operand.op.operands[0])

    def _add_control(self, op: Op) -> None:
        needs = self._needs
        needs["effect", op] += [op, ("effect", op.parent.owner or op.parent)]
        for source, target in flows(self._module, op):
            needs[target].append(source)
        if op.is_loop:
            for carried in op.carried():
                needs[carried.last].append(carried.current)
        if op.name in ("while", "map"):
            needs[op if op.name == "while" else op.result].append(op.body.yields[-1])
        elif op.name == "call":
            needs["effect", self._module.functions[op.attr].body].append(("effect", op))
            for place, result in enumerate(op.results):
                needs[result].append(("returned", op.attr, place))
        elif op.name in ("check", "retain", "release") or has_effect(op):
            self._pending.append(("effect", op))

    def _add_memory(self, op: Op) -> None:
        needs, roots = self._needs, self._aliasing.roots
        if op.name in ALLOCATIONS:
            for field in fields_of(op.result.type):
                needs["escapes", op.result].append(("read", op.result, field))
        if op.name == "resize":
            needs["escapes", op.result] += self._escapes(op.operands[0])
            for field in fields_of(op.result.type):
                needs["read", op.result, field] += [("read", root, field) for root in roots(op.operands[0])]
        else:
            for buffer in buffers_read(op):
                needs[op] += [("read", root, field_accessed(op)) for root in roots(buffer)]
        for target in buffers_written(op):
            self._add_write(op, target)

    def _add_write(self, op: Op, target: Value) -> None:
        write = op if target.made_by(*ALLOCATIONS) else ("effect", op)
        referred = self._escapes(op.operands[2]) if op.name == "store" and is_buffer(op.operands[2]) else []
        roots = self._aliasing.roots(target)
        for root in roots:
            self._needs["read", root, field_accessed(op)].append(write)
            self._needs["escapes", root] += referred
        if not roots or not all(root.made_by(*ALLOCATIONS) for root in roots):
            self._pending += [write, *referred]
