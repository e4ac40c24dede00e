"""Which memory each buffer value may refer to, and which memory each operation may touch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator

from adcc.ir.nodes import Const, Module, Op, Value, is_buffer
from adcc.ir.ops import buffer_written, buffers_read

Roots = frozenset[Value]


def flows(module: Module, op: Op) -> Iterator[tuple[Value, Value]]:
    """The (source, target) pairs along which a control operation passes values unchanged."""
    if op.name == "if":
        for region in op.regions:
            yield from zip(region.yields, op.results, strict=True)
    elif op.is_loop:
        for carried in op.carried():
            yield from ((carried.first, carried.current), (carried.next, carried.current))
            yield from ((carried.first, carried.last), (carried.next, carried.last))
    elif op.name == "call":
        callee = module.functions[op.attr]
        yield from zip(op.operands, callee.params, strict=True)
        yield from zip(callee.body.yields, op.results, strict=True)


class Aliasing:
    """A root is a buffer's origin: an allocation, a table, a pointer, an entry's parameter, or a load from a record
    that was filled outside the module. An allocation that runs many times is one root.
    """

    def __init__(self, module: Module) -> None:
        self.module = module
        self._roots: dict[Hashable, set[Value]] = defaultdict(set)
        self._effects: dict[Op, tuple[Roots, Roots]] = {}
        targets: dict[Hashable, list[Hashable]] = defaultdict(list)
        origins = [param for name in module.entries for param in module.functions[name].params if is_buffer(param)]
        stored, loads = set(), []
        for op in module.walk():
            for source, target in flows(module, op):
                if is_buffer(source):
                    targets[source].append(target)
            if op.name == "store" and is_buffer(op.operands[2]):
                stored.add(_field(op))
                targets[op.operands[2]].append(_field(op))
            elif op.name == "load" and is_buffer(op.result):
                loads.append(op)
                targets[_field(op)].append(op.result)
            elif op.name in ("alloc", "map", "resize", "table", "pointer", "take_tape"):
                origins.append(op.result)
        for root in origins + [load.result for load in loads if _field(load) not in stored]:
            pending: list[Hashable] = [root]
            while pending:
                node = pending.pop()
                if root not in self._roots[node]:
                    self._roots[node].add(root)
                    pending += targets.get(node, ())

    def roots(self, buffer: Value) -> Roots:
        return frozenset() if isinstance(buffer, Const) else frozenset(self._roots[buffer])

    def may_alias(self, a: Value, b: Value) -> bool:
        return not self._roots[a].isdisjoint(self._roots[b])

    def reads(self, op: Op) -> Roots:
        return self._effects_of(op)[0]

    def writes(self, op: Op) -> Roots:
        """Accumulations count as writes alone; filling a new `map` does not count."""
        return self._effects_of(op)[1]

    def _effects_of(self, op: Op) -> tuple[Roots, Roots]:
        if op not in self._effects:
            read: set[Value] = set()
            written: set[Value] = set()
            for inner in reachable(self.module, op):
                for buffer in buffers_read(inner):
                    read |= self._roots[buffer]
                if target := buffer_written(inner):
                    written |= self._roots[target]
            self._effects[op] = frozenset(read), frozenset(written)
        return self._effects[op]


def reachable(module: Module, op: Op) -> Iterator[Op]:
    """`op`, all inside it, and all in the functions that these call."""
    seen, pending = set(), [op.walk()]
    while pending:
        for inner in pending.pop():
            yield inner
            if inner.name == "call" and inner.attr not in seen:
                seen.add(inner.attr)
                pending.append(module.functions[inner.attr].body.walk())


def _field(access: Op) -> Hashable:
    return access.operands[0].type, access.attr
