"""Which operations may run after which."""

from __future__ import annotations

import functools

from adcc.ir.analysis.nesting import owners
from adcc.ir.nodes import Module, Op, Value
from adcc.ir.ops import ALLOCATIONS


class Order:
    def __init__(self, module: Module) -> None:
        self._position = {op: position for position, op in enumerate(module.walk())}
        self._entries = {module.functions[name].body for name in module.entries}
        self._enclosing = functools.cache(_enclosing)

    def may_follow(self, first: Op, then: Op, buffer: Value) -> bool:
        """Whether `then` may run after `first` while its operand `buffer` is memory that `first` could have seen.

        What is allocated after `first`, or anew in a later iteration, is other memory.
        """
        outer_first, outer_then = self._enclosing(first), self._enclosing(then)
        if not (outer_first[0].parent is outer_then[0].parent and outer_first[0].parent in self._entries):
            return True
        allocation = buffer.made_by(*ALLOCATIONS)
        if allocation and self._position[allocation] > self._position[first]:
            return False
        seen = first.operands[0] if first.name == "load" else None
        if allocation and seen and seen.serial < buffer.serial and seen.region in buffer.region.ancestry():
            return False
        renewing = _renewing(buffer) if seen is buffer else None
        for a, b in zip(outer_first, outer_then, strict=False):
            if a is not b:
                return a.parent is b.parent and self._position[a] < self._position[b]
            if (
                a.regions
                and a.body.repeats
                and a not in (first, renewing)
                and not (allocation and a.body.depth <= buffer.region.depth)
            ):
                return True
        return False


def _renewing(buffer: Value) -> Op | None:
    """The loop that carries a buffer, if each iteration passes on a new one."""
    loop = buffer.region.owner
    if buffer.op or loop is None or not loop.is_loop:
        return None
    passed = loop.body.yields[loop.body.params.index(buffer) - 1]
    return loop if passed.made_by("alloc") and passed.region is loop.body else None


def _enclosing(op: Op) -> list[Op]:
    """From the outermost operation around `op` down to `op`."""
    return [op, *owners(op)][::-1]
