"""Passes small arrays that no longer change out of branches and around loops as their elements.

Each is loaded where it was yielded and made anew where it arrives, which leaves allocations that can be scalarised.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from adcc.ir.analysis.aliasing import Aliasing
from adcc.ir.analysis.nesting import lifted_to, surely_reached
from adcc.ir.analysis.positions import constant_index, constant_size
from adcc.ir.builder import Values
from adcc.ir.nodes import ZERO, Const, Module, Op, Region, Value, const, integer, is_buffer
from adcc.ir.ops import buffers_written
from adcc.ir.rewriter import Rewriter, map_functions
from adcc.ir.types import Scalar, as_scalar, element_of

_MAX_ELEMENTS = 32


def pass_by_value(module: Module) -> Module:
    merges = _Planner(module).plan()
    return map_functions(module, lambda function: _Passer(merges).run(function)) if merges else module


@dataclass
class _Merge:
    """A buffer that is a result of an `if`, or that a loop carries."""

    sources: list[Value]
    arrivals: list[Value]  # the result, then a loop's current value
    size: int = 0
    indices: range | list[int] = range(0)  # of the elements that travel
    guarded: bool = False  # the first value may be loaded only if the loop runs


def _merges(op: Op) -> list[_Merge]:
    if op.name == "if":
        return [_Merge([side.yields[place] for side in op.regions], [new]) for place, new in enumerate(op.results)]
    return [_Merge([c.first, c.next], [c.last, c.current]) for c in op.carried()] if op.is_loop else []


class _Planner:
    def __init__(self, module: Module) -> None:
        self.module, self.aliasing = module, Aliasing(module)
        self.users = module.users()
        self.changes: dict[Value, list[Op]] = defaultdict(list)  # what could tell a root from a copy of it
        for op in module.walk():
            for target in op.operands[:1] if op.name in ("address", "resize") else buffers_written(op):
                for root in self.aliasing.roots(target):
                    self.changes[root].append(op)
        self.exposed = set(self.comparable())

    def comparable(self) -> Iterator[Value]:
        """The roots that the results may hold twice. The reader of a tape compares the addresses of such arrays."""
        seen: set[Value] = set()
        for result in filter(is_buffer, self.module.entry.body.yields):
            roots = self.aliasing.roots(result)
            yield from (root for root in self.aliasing.reached_from(roots) if root in seen or root not in roots)
            seen |= roots

    def plan(self) -> dict[Value, _Merge]:
        """By result. A merge that is given up no longer vouches for the size of what it passes on."""
        merges = [merge for op in self.module.walk() for merge in _merges(op) if self.is_candidate(merge)]
        while True:
            sizes = {new: merge.size for merge in merges if len(merge.indices) == merge.size for new in merge.arrivals}
            before = [merge.indices for merge in merges]
            merges = [merge for merge in merges if self.can_load(merge, sizes)]
            if before == [merge.indices for merge in merges]:
                return {merge.arrivals[0]: merge for merge in merges}

    def is_candidate(self, merge: _Merge) -> bool:
        result = merge.arrivals[0]
        if not is_buffer(result) or not isinstance(element_of(result.type), Scalar):
            return False
        roots = self.aliasing.roots(result)
        merge.size = max((constant_size(root) or 0 for root in roots), default=0)
        merge.indices = range(merge.size)
        is_small = 0 < merge.size <= _MAX_ELEMENTS
        return is_small and self.exposed.isdisjoint(roots) and all(map(self.is_settled, roots))

    def is_settled(self, root: Value) -> bool:
        """Whether all changes to a root are made before it is first passed on."""
        changes, ops = self.changes[root], root.region.ops
        if not changes:
            return True
        if not root.made_by("alloc") or not all(op.name == "store" and op.operands[0] is root for op in changes):
            return False
        last_change = max(ops.index(lifted_to(op, root.region)) for op in changes)
        passers = (user.owner if isinstance(user, Region) else user for user in self.passers(root))
        return all(op is not None and ops.index(lifted_to(op, root.region)) > last_change for op in passers)

    def passers(self, root: Value) -> Iterator[Op | Region]:
        for user in self.users[root]:
            accesses = isinstance(user, Op) and user.name in ("load", "store") and user.operands[0] is root
            if not accesses and user is not root.region:
                yield user

    def can_load(self, merge: _Merge, sizes: dict[Value, int]) -> bool:
        """From a source of unknown size, only what the program is sure to load anyway may be loaded early."""
        known = [isinstance(v, Const) or (constant_size(v) or sizes.get(v)) == merge.size for v in merge.sources]
        if all(known):
            return True
        used = [{constant_index(user, new) for user in self.users.get(new, ())} for new in merge.arrivals]
        merge.indices = [index for index in range(merge.size) if any(index in indices for indices in used)]
        if not set().union(*used) <= set(merge.indices):
            return False
        result, *current = merge.arrivals
        if current and not (known[1] and result.made_by("for")):
            return False
        merge.guarded = bool(current) and not used[0]
        return all(set(merge.indices) <= _surely_loaded(new) for new in merge.arrivals[merge.guarded :])


def _surely_loaded(buffer: Value) -> set[int | None]:
    ops = buffer.region.ops
    later = ops[ops.index(buffer.op) + 1 :] if buffer.op else ops
    return {constant_index(op, buffer) for op in surely_reached(later) if op.operands[:1] == [buffer]}


class _Passer(Rewriter):
    def __init__(self, merges: dict[Value, _Merge]) -> None:
        super().__init__()
        self.merges = merges

    def rewrite(self, op: Op) -> Values:
        if not any(result in self.merges for result in op.results):
            return self.copy(op)
        b, (control, *firsts) = self.b, self.values(op.operands)
        new = b.start(op.name, [control, *self.unpack(op, firsts, control)], op.attr)
        for old, region in zip(op.regions, new.regions, strict=True):
            with b.inside(region):
                arguments = [region.params[0], *self.pack(op, region.params[1:])] if op.is_loop else []
                region.yields = self.unpack(op, self.inline(old, arguments))
        return self.pack(op, b.finish(new))

    def unpack(self, op: Op, values: Values, trips: Value | None = None) -> list[Value]:
        flat: list[Value] = []
        for result, value in zip(op.results, values, strict=False):
            merge = self.merges.get(result)
            flat += self.elements(value, merge, trips if merge.guarded else None) if merge else [value]
        return flat

    def elements(self, buffer: Value, merge: _Merge, trips: Value | None) -> list[Value]:
        def load() -> list[Value]:
            return [self.b.load(buffer, integer(index)) for index in merge.indices]

        def zeros() -> list[Value]:
            return [const(as_scalar(element_of(buffer.type)))] * len(merge.indices)

        if isinstance(buffer, Const):
            return zeros()
        return self.b.branch(self.b.op("lt", ZERO, trips), load, zeros) if trips else load()

    def pack(self, op: Op, flat: Values) -> list[Value]:
        values, remaining = [], list(flat)
        for result in op.results:
            if merge := self.merges.get(result):
                values.append(self.b.alloc(element_of(result.type), [integer(merge.size)]))
                for index in merge.indices:
                    self.b.store(values[-1], integer(index), remaining.pop(0))
            elif remaining:  # a `while` has one more result than it carries
                values.append(remaining.pop(0))
        return values
