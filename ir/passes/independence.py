"""Marks a `for` as independent if its indices prove it so. Its reverse then runs forwards, and is independent too."""

from __future__ import annotations

from adcc.ir.analysis.aliasing import Aliasing
from adcc.ir.analysis.nesting import is_invariant
from adcc.ir.analysis.overwriting import Pair
from adcc.ir.nodes import Function, Module, Op, is_buffer
from adcc.ir.ops import ACCESSES, SCALAR_OPS
from adcc.ir.rewriter import map_functions, with_attrs

_MOST_PAIRS = 200
_KNOWN = frozenset({*SCALAR_OPS, *ACCESSES, "alloc", "table", "check", "if", "for", "while"})


def mark_independent(module: Module) -> Module:
    aliasing = Aliasing(module)

    def mark(function: Function) -> Function:
        unmarked = (op for op in function.body.walk() if op.name == "for" and not op.attr)
        return with_attrs(function, {loop: True for loop in unmarked if _is_independent(loop, aliasing)})

    return map_functions(module, mark)


def _is_independent(loop: Op, aliasing: Aliasing) -> bool:
    ops = list(loop.walk())
    if not all(op.name in _KNOWN and not _passes_buffer(op) for op in ops):
        return False
    shared = [op for op in ops if op.name in ACCESSES and is_invariant(op.operands[0], loop)]
    pairs = [
        (write, other)
        for write in shared
        if write.name != "load"
        for other in shared
        if write.attr == other.attr
        and not write.name == other.name == "accumulate"
        and aliasing.may_coincide(write.operands[0], other.operands[0])
    ]
    return len(pairs) <= _MOST_PAIRS and all(
        a.operands[0] is b.operands[0] and Pair(a, b).never_returns(loop) and Pair(b, a).never_returns(loop)
        for a, b in pairs
    )


def _passes_buffer(op: Op) -> bool:
    moved = op.operands[2:] if op.name == "store" else [] if op.name in ("alloc", "table") else op.results
    return any(map(is_buffer, moved))
