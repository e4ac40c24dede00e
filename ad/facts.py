"""What the reverse sweep and the storage planner need to know of a function and all that it calls."""

from __future__ import annotations

import functools
import itertools
from collections import defaultdict

from adcc.ad.activity import Activity
from adcc.ad.blaming import Blame
from adcc.ad.identities import identify
from adcc.ad.rules import Halves, acts_outside, usage_of, where
from adcc.ir.analysis.aliasing import reachable
from adcc.ir.analysis.nesting import owners
from adcc.ir.analysis.order import Order
from adcc.ir.analysis.overwriting import is_spared
from adcc.ir.analysis.reductions import is_sum
from adcc.ir.builder import Values
from adcc.ir.nodes import ONE, Function, Module, Op, Value, free_values, is_buffer
from adcc.ir.ops import buffers_written, field_accessed
from adcc.ir.passes.lowering import lower_resizes
from adcc.ir.remarks import Reason, because
from adcc.ir.rules import Usage
from adcc.ir.signature import ArraySpec, Signature, is_lasting, leaves, positions

_MOST_WRITES_COMPARED = 24  # into one buffer, since each pair of accesses needs a proof


class Facts:
    def __init__(self, module: Module, signature: Signature, *, split: bool = False) -> None:
        """Only what the rules of `opaque` operations are told depends on the mode."""
        self.signature, self.active = signature, Activity(lower_resizes(module), signature)
        self.module, self.identities = identify(self.active)
        if self.module is not self.active.module:
            self.active = Activity(self.module, signature)
        self.aliasing, self.entry, self.order = self.active.aliasing, self.active.entry, Order(self.module)
        self.blame = Blame(self.active)
        self.users = self.module.users()
        self.arguments = {self.entry.params[at]: leaf for at, leaf in positions(signature.arguments)}
        holders = [parameter for parameter in signature.parameters for _ in leaves(parameter.spec)]
        self.parameters = dict(zip(self.arguments, holders, strict=True))
        self._writes: dict[tuple[Value, int | None], list[tuple[Op, Value]]] = defaultdict(list)  # by field
        for op in self.module.walk():
            for target in buffers_written(op):
                for root in self.aliasing.roots(target):
                    self._writes[root, field_accessed(op)].append((op, target))
        opaque = (op for op in self.module.walk() if op.name == "opaque")
        self.halves = {op: Halves(op, usage) for op in opaque if (usage := self._usage(op, split))}

    def _usage(self, op: Op, split: bool) -> Usage | None:
        def changes(value: Value) -> bool:
            return is_buffer(value) and not self.is_intact(op, value, split=split)

        def is_overwritten(value: Value) -> bool:
            return changes(value) or (split and not self.volatile.keys().isdisjoint(self.aliasing.roots(value)))

        def is_written(value: Value) -> bool:
            return any(self.aliasing.may_alias(value, own) for own in buffers_written(op))

        usage = usage_of(op, self.active.__contains__, self.users)
        # A rule knows what it writes, but not which of its other operands are the same memory.
        unawares = set(where(op.operands, is_written)).difference(op.attr.written)
        return usage and usage._replace(
            overwritten=tuple(sorted(unawares.union(where(op.operands, is_overwritten)))),
            overwritten_results=where(op.results, is_overwritten),
            stale=where(op.operands, lambda value: changes(value) or is_written(value)),
        )

    @functools.cached_property
    def active_callees(self) -> list[Function]:
        names = {op.attr for op in self.active.ops if op.name == "call"}
        return [function for name, function in self.module.functions.items() if name in names]

    @functools.cached_property
    def volatile(self) -> dict[Value, ArraySpec]:
        """The arrays that may change or die between the halves of split mode."""
        return {
            param: leaf
            for (param, leaf), lasts in zip(self.arguments.items(), is_lasting(self.signature.arguments), strict=True)
            if isinstance(leaf, ArraySpec) and (self.parameters[param].modified_between or not lasts)
        }

    def half(self, callee: str, mode: str) -> str:
        """The name of a callee's forward or reverse sweep. The module may hold those of an earlier differentiation."""
        names = (f"{callee}.{mode}{number or ''}" for number in itertools.count())
        return next(name for name in names if name not in self.module.functions)

    def is_intact(self, reader: Op, buffer: Value, *, split: bool) -> bool:
        """Whether the reverse sweep can read again what `reader` read. An argument may need a snapshot for that."""
        return self.spoiler(reader, buffer, split=split) is None

    def spoiler(self, reader: Op, buffer: Value, *, split: bool) -> Reason | None:
        """Why it cannot, if so."""
        roots = self.aliasing.roots(buffer)
        writes = (write for root in roots for write in self._writes[root, field_accessed(reader)])
        later = next((op for op, target in writes if self._may_overwrite(reader, op, target)), None)
        if later:
            return because("{} may overwrite it", later)
        if split and any(root in self.volatile and self.volatile[root].written for root in roots):
            return because("the function writes this argument, and the caller may change it between the halves")
        return None

    def _may_overwrite(self, access: Op, write: Op, buffer: Value) -> bool:
        return self.order.may_follow(access, write, buffer) and not self._is_spared(access, write, buffer)

    def _is_spared(self, access: Op, write: Op, buffer: Value) -> bool:
        of_this_call = buffer.made_by("alloc") or buffer.region is self.entry.body
        affordable = sum(len(self._writes[root, None]) for root in self.aliasing.roots(buffer)) <= _MOST_WRITES_COMPARED
        return bool(of_this_call) and affordable and field_accessed(write) is None and is_spared(access, write)

    def is_first_write(self, write: Op, buffer: Value) -> bool:
        """Whether the elements that `write` overwrites have no derivative, so that their shadows need no clearing."""
        if not buffer.made_by("alloc"):
            return False
        repeats = any(loop.is_loop and not loop.attr for loop in owners(write, buffer.region))
        return not any(
            (repeats if other is write else self.order.may_follow(other, write, buffer))
            and not self._is_spared(other, write, buffer)
            for other, _ in self._writes[buffer, field_accessed(write)]
            if other.name in ("matmul", "opaque") or other.operands[2] in self.active
        )

    def is_unordered(self, loop: Op) -> bool:
        """Whether the reverse sweep may take a loop's iterations in any order."""
        carried = [each for each in loop.carried() if each.current in self.active or each.last in self.active]
        if any(is_buffer(each.current) or not is_sum(each, self.users) for each in carried):
            return False
        if self._rules_that_act and not self._rules_that_act.isdisjoint(reachable(self.module, loop)):
            return False
        return bool(loop.attr) or not any(root in self.active for root in self.outer_writes(loop))

    @functools.cached_property
    def _rules_that_act(self) -> set[Op]:
        """A reverse rule that calls C may take from a stack there what the forward sweep put on it."""
        return {op for op, halves in self.halves.items() if any(map(acts_outside, halves.reverse.walk()))}

    def outer_writes(self, op: Op) -> set[Value]:
        """The roots that `op` fills, other than those that it makes and keeps to itself."""
        opaque = (inner for inner in reachable(self.module, op) if inner.name == "opaque")
        filled = self.aliasing.roots_of(result for inner in opaque for result in inner.results)
        filled |= self.aliasing.writes(op)
        if any(map(is_buffer, op.results)):
            return filled
        return filled & self.aliasing.reached_from(self.aliasing.roots_of(free_values(op)))

    def writes_to_state(self, loop: Op) -> tuple[list[Value], list[Value]]:
        """The buffers that a loop writes, but for those that a step makes itself; and those written after it."""
        reached = list(reachable(self.module, loop))
        # If a step comes back to the loop by recursion, what it calls may also have made arrays before the loop.
        inside, of_a_step = set(reached), set(loop.walk() if reached.count(loop) > 1 else reached)
        writes = [(op, target) for op in self.module.walk() for target in buffers_written(op)]
        own = [target for op, target in writes if op in inside and target.made_by("alloc") not in of_a_step]
        return own, [target for op, target in writes if op not in inside and self.order.may_follow(loop, op, target)]

    def size_of(self, buffer: Value) -> Values:
        """Its factors, or none if it is not known."""
        if alloc := buffer.made_by("alloc"):
            return alloc.operands or [ONE]
        if opaque := buffer.made_by("opaque"):
            return [opaque.results[opaque.results.index(buffer) + 1]]
        if buffer in self.identities.counters:
            return [ONE]
        if buffer in self.arguments:
            return [self.entry.params[self.entry.params.index(buffer) + 1]]
        return [identity.size] if (identity := self.identities.of.get(buffer)) else []
