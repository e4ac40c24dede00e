"""Which memory each buffer value may refer to, and which memory each operation may touch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from itertools import product

from adcc.ir.nodes import Const, Module, Op, Region, Value, is_buffer
from adcc.ir.ops import ACCESSES, buffers_read, buffers_written
from adcc.ir.types import Record, element_of, stored_type

Roots = frozenset[Value]
_MOST_ASSUMED = 8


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


def moved_buffer(op: Op) -> Value | None:
    """The buffer that `op` loads from a record or stores in one."""
    moved = op.result if op.name == "load" else op.operands[2] if op.name == "store" else None
    return moved if moved and is_buffer(moved) else None


def accesses_elements(user: Op | Region) -> bool:
    """Whether a user of a buffer only reads or writes numbers, and so gives no buffer another name."""
    return isinstance(user, Op) and user.name in (*ACCESSES, "matmul") and not moved_buffer(user)


def arrivals(module: Module, op: Op) -> list[Value]:
    """The buffers that come from elsewhere by way of `op`, and so may have several roots."""
    return list(filter(is_buffer, op.results if op.name == "load" else (target for _, target in flows(module, op))))


class Aliasing:
    """A root is a buffer's origin: an allocation, a table, a pointer, an entry's parameter, or a stand-in for what a
    record from outside the module holds. An allocation that runs many times is one root.
    """

    def __init__(self, module: Module) -> None:
        self.module = module
        # The nodes are buffer values, and the fields of roots as (root, field).
        self._roots: dict[Hashable, set[Value]] = defaultdict(set)
        self._targets: dict[Hashable, set[Hashable]] = defaultdict(set)
        self._accesses: dict[Hashable, list[Op]] = defaultdict(list)  # what moves buffers in or out of a record
        self._pending: list[tuple[Hashable, Value]] = []
        self._effects: dict[Op, tuple[Roots, Roots]] = {}
        for name in module.entries:
            for param in filter(is_buffer, module.functions[name].params):
                self._add_foreign(param)
        for op in module.walk():
            self._add(op)
        while self._pending:
            node, root = self._pending.pop()
            if root not in self._roots[node]:
                self._roots[node].add(root)
                self._pending += [(target, root) for target in self._targets.get(node, ())]
                for access in self._accesses.get(node, ()):
                    self._connect_fields(access, root)

    def _add(self, op: Op) -> None:
        for source, target in flows(self.module, op):
            if is_buffer(source):
                self._targets[source].add(target)
        if op.name == "resize" or moved_buffer(op):
            self._accesses[op.operands[0]].append(op)
        if op.name in ("pointer", "take_tape"):
            self._add_foreign(op.result)
        elif op.name in ("alloc", "map", "resize", "table", "opaque"):
            self._pending += [(result, result) for result in op.results if is_buffer(result)]

    def _add_foreign(self, origin: Value) -> None:
        """All that is reached from it through one field of one type of record is one root."""
        self._pending.append((origin, origin))
        stand_ins: dict[Hashable, Value] = {}
        holders = [origin]
        for holder in holders:  # grows as it goes
            for field in _buffer_fields(holder):
                if (key := (holder.type, field)) not in stand_ins:
                    stand_ins[key] = Value(stored_type(holder.type, field), origin.region)
                    holders.append(stand_ins[key])
                self._pending.append(((holder, field), stand_ins[key]))

    def _connect_fields(self, access: Op, root: Value) -> None:
        if access.name == "load":
            self._connect((root, access.attr), access.result)
        elif access.name == "store":
            self._connect(access.operands[2], (root, access.attr))
        else:
            for field in _buffer_fields(root):
                self._connect((root, field), (access.result, field))

    def _connect(self, source: Hashable, target: Hashable) -> None:
        if target not in self._targets[source]:
            self._targets[source].add(target)
            self._pending += [(target, root) for root in self._roots[source]]

    def held(self, record: Value, field: int) -> Roots:
        """The roots of what a load of that field may give."""
        return frozenset(held for root in self._roots[record] for held in self._roots[root, field])

    def reached_from(self, roots: Iterable[Value]) -> set[Value]:
        """These roots, and all that their records may lead to."""
        found, pending = set(), list(roots)
        while pending:
            if (root := pending.pop()) not in found:
                found.add(root)
                pending += [held for field in _buffer_fields(root) for held in self._roots[root, field]]
        return found

    def roots(self, buffer: Value) -> Roots:
        return frozenset() if isinstance(buffer, Const) else frozenset(self._roots[buffer])

    def roots_of(self, values: Iterable[Value]) -> set[Value]:
        """Of the buffers among them."""
        return {root for buffer in filter(is_buffer, values) for root in self.roots(buffer)}

    def may_alias(self, a: Value, b: Value) -> bool:
        return not self._roots[a].isdisjoint(self._roots[b])

    def may_coincide(self, a: Value, b: Value, assumed: frozenset[Roots] = frozenset()) -> bool:
        """Whether two buffers can be the same memory at a place where both are visible.

        An allocation is not any buffer that was there before it, even one from the same operation. Buffers that a
        loop carries stay apart if they start so and each iteration keeps them so, as one that swaps them does.
        """
        if a is b or not self.may_alias(a, b):
            return a is b
        if max(a, b, key=lambda buffer: buffer.serial).made_by("alloc", "map", "resize"):
            return False
        loop = a.op or a.region.owner
        carried = {v: c for c in loop.carried() for v in (c.current, c.last)} if loop and loop.is_loop else {}
        if a not in carried or b not in carried:
            return True
        one, other = carried[a], carried[b]
        pair = frozenset({one.current, other.current})
        if pair in assumed:
            return False
        ends = (one.first, other.first), (one.next, other.next)
        return len(assumed) > _MOST_ASSUMED or any(self.may_coincide(*end, assumed | {pair}) for end in ends)

    def may_change(self, op: Op, buffers: Collection[Value]) -> bool:
        """Whether `op` may write one of some buffers that were there before it."""
        buffers = [buffer for buffer in buffers if not self.writes(op).isdisjoint(self.roots(buffer))]
        return bool(buffers) and any(
            inner.name == "call" or any(self.may_coincide(*pair) for pair in product(buffers_written(inner), buffers))
            for inner in op.walk()
        )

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
                for target in buffers_written(inner):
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


def _buffer_fields(buffer: Value) -> list[int]:
    element = element_of(buffer.type)
    return element.buffer_fields if isinstance(element, Record) else []
