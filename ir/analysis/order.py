"""Which operations may run after which."""

from __future__ import annotations

from adcc.ir.nodes import Module, Op, Region, Value
from adcc.ir.ops import ALLOCATIONS


class Order:
    def __init__(self, module: Module) -> None:
        self._position = {op: position for position, op in enumerate(module.walk())}
        self._entries = {module.functions[name].body for name in module.entries}

    def may_follow(self, first: Op, then: Op, buffer: Value) -> bool:
        """Whether `then` may touch the memory that `buffer`, an operand of it, has had since `first` ran.

        What `then` allocates anew in a later iteration of a loop is other memory.
        """
        outer_first, outer_then = _enclosing(first), _enclosing(then)
        if not (outer_first[0].parent is outer_then[0].parent and outer_first[0].parent in self._entries):
            return True
        fresh_within = buffer.region.depth if buffer.made_by(*ALLOCATIONS) else -1
        for a, b in zip(outer_first, outer_then, strict=False):
            if a is not b:
                return a.parent is b.parent and self._position[a] < self._position[b]
            if a.regions and a.body.repeats and a is not first and a.body.depth > fresh_within:
                return True
        return False


def _enclosing(op: Op) -> list[Op]:
    """From the outermost operation around `op` down to `op`."""
    regions: list[Region] = list(op.parent.ancestry())
    return [*(region.owner for region in reversed(regions) if region.owner), op]
