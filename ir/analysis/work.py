"""Roughly what it costs to run a region once."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from adcc.ir.nodes import Region, Value
from adcc.ir.ops import ELEMENTARY, SCALAR_OPS, buffers_read
from adcc.ir.types import BOOL, I64

_FREE = ("convert", "neg", "stop_gradient", "alike")
_COSTS = dict.fromkeys(("div", "sqrt", "floordiv", "mod"), 4)
_SMALL = 128  # operations


@dataclass
class Work:
    loads: int = 0
    arithmetic: int = 0  # not counting that on indices
    size: int = 0  # operations of every kind
    elementary: bool = False
    loops: bool = False
    reads: set[Value] = field(default_factory=set)  # buffers

    def add(self, other: Work) -> None:
        self.loads += other.loads
        self.arithmetic += other.arithmetic
        self.size += other.size
        self.elementary |= other.elementary
        self.loops |= other.loops
        self.reads |= other.reads

    def is_within(self, loads: int, arithmetic: int) -> bool:
        """The code must be small too: copies of copies of mere integer arithmetic would grow exponentially."""
        is_plain = self.size <= _SMALL and not (self.elementary or self.loops)
        return is_plain and self.loads <= loads and self.arithmetic <= arithmetic


def work_of(region: Region, computed: Mapping[Value, Work]) -> Work:
    """A load from one of the `computed` buffers stands for the work of computing its element."""
    work, seen = Work(), set()
    for op in region.walk():
        work.size += 1
        if op.name == "load" and (op.parent, *op.operands) not in seen:
            seen.add((op.parent, *op.operands))
            work.add(computed.get(op.operands[0]) or Work(loads=1, reads={op.operands[0]}))
        elif op.name in ELEMENTARY:
            work.elementary = True
        elif op.name in SCALAR_OPS:
            work.arithmetic += _COSTS.get(op.name, op.name not in _FREE and op.result.type not in (I64, BOOL))
        elif op.name in ("for", "while", "map", "matmul"):
            work.loops = True
            work.reads.update(buffers_read(op))
    return work
