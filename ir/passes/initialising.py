"""Drops a loop that fills memory with a constant, if the next loop to touch that memory writes all of it.

That loop stores what it would have accumulated, so the memory is gone through once instead of twice.
"""

from __future__ import annotations

from collections.abc import Hashable

from adcc.ir.analysis.aliasing import Aliasing
from adcc.ir.analysis.nesting import is_invariant, owners
from adcc.ir.analysis.positions import dense_span, rectangle
from adcc.ir.builder import Values
from adcc.ir.nodes import Const, Function, Module, Op, Value
from adcc.ir.ops import ACCESSES, SCALAR_OPS, buffer_written, buffers_read
from adcc.ir.polynomial import polynomial
from adcc.ir.rewriter import Rewriter, map_functions


def merge_initialisation(module: Module) -> Module:
    aliasing = Aliasing(module)

    def merge(function: Function) -> Function:
        pairs = [(op, _first_write(op, aliasing)) for op in function.body.walk() if _is_fill(op)]
        writes = {write: fill for fill, write in pairs if write}
        return _Merger(writes).run(function) if writes else function

    return map_functions(module, merge)


def _is_fill(op: Op) -> bool:
    return op.name == "store" and op.attr is None and isinstance(op.operands[2], Const)


def _nest(write: Op) -> Op | None:
    """The outermost of the loops around `write` that do nothing else."""
    nest = write
    for loop in owners(write):
        if loop.name != "for" or any(op is not nest and op.name not in SCALAR_OPS for op in loop.body.ops):
            break
        nest = loop
    return None if nest is write else nest


def _covered(write: Op, nest: Op) -> Hashable:
    """The range of which `write` writes each element once in the course of `nest`; None if there is none."""
    counts = rectangle(write, nest)
    span = None if counts is None else dense_span(polynomial(write.operands[1]), counts)
    if span is None or not all(is_invariant(value, nest) for value in [write.operands[0], *span[0].atoms()]):
        return None
    return write.operands[0], span[0].key, span[1].key


def _first_write(fill: Op, aliasing: Aliasing) -> Op | None:
    """The write that makes `fill` needless."""
    nest, roots = _nest(fill), aliasing.roots(fill.operands[0])
    if nest is None or not (covered := _covered(fill, nest)):
        return None

    def touches(op: Op) -> bool:
        return not roots.isdisjoint(aliasing.reads(op) | aliasing.writes(op))

    ops = nest.parent.ops
    following = next(filter(touches, ops[ops.index(nest) + 1 :]), None)
    if following is None:
        return None
    accesses = (op for op in following.walk() if op.name == "call" or buffers_read(op) or buffer_written(op))
    write, *others = filter(touches, accesses)
    if write.name not in ("store", "accumulate") or _is_fill(write) or _covered(write, following) != covered:
        return None
    same_place = all(op.name in ACCESSES and op.operands[:2] == write.operands[:2] for op in others)
    return write if same_place else None


class _Merger(Rewriter):
    def __init__(self, writes: dict[Op, Op]) -> None:
        super().__init__()
        self.writes, self.fills = writes, set(writes.values())

    def rewrite(self, op: Op) -> Values:
        if op in self.fills:
            return []
        if op.name != "accumulate" or op not in self.writes:
            return self.copy(op)
        buffer, index, value = self.values(op.operands)
        initial: Value = self.writes[op].operands[2]
        self.b.store(buffer, index, self.b.op("add", initial, value))
        return []
