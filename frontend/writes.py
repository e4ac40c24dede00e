"""Refuses the writes whose effect under CPython the compiled code could not match."""

from __future__ import annotations

from collections.abc import Iterable, Set
from dataclasses import replace

import numpy as np

from adcc.frontend.tracer import Twin
from adcc.frontend.values import Array
from adcc.ir.analysis.aliasing import Aliasing, Roots
from adcc.ir.analysis.order import Order
from adcc.ir.builder import Builder
from adcc.ir.nodes import TRUE, Module, Op, Value
from adcc.ir.ops import buffers_read, buffers_written
from adcc.ir.source import CompileError


def read_only(b: Builder, array: Array) -> Array:
    """The same view, marked: to the alias analysis it may also be an empty table. The first pass drops the mark."""
    marked = b.start("if", [TRUE])
    marked.regions[0].yields = [array.buffer]
    with b.inside(marked.regions[1]):
        marked.regions[1].yields = b.emit("table", [], [array.buffer.type], np.empty(0, array.type.dtype))
    return replace(array, buffer=b.finish(marked)[0])


def _is_mark(table: Op) -> bool:
    return table.parent.owner is not None and table.parent.owner.operands == [TRUE]


def writes_nothing(ops: Iterable[Op]) -> bool:
    return not any(buffers_written(inner) or inner.name == "call" for op in ops for inner in op.walk())


def _writes(ops: Iterable[Op]) -> list[tuple[Op, Value]]:
    return [(op, target) for op in ops for target in buffers_written(op)]


def refuse_hidden_writes(aliasing: Aliasing, twins: Iterable[Twin]) -> None:
    ops = list(aliasing.module.walk())
    for op, target in _writes(ops):
        tables = [table for root in aliasing.roots(target) if (table := root.made_by("table"))]
        if marks := sorted(table.span.place for table in tables if _is_mark(table)):
            raise CompileError(
                f"this writes to a read-only view, made at {marks[0]}",
                op.span,
                hint="write to a .copy() of it, or to the array itself, as np.fill_diagonal does",
            )
        if tables:
            raise CompileError(
                "this writes to a module-level array, which is frozen at build time",
                op.span,
                hint="write to a .copy() of it, or pass it as an argument",
            )
    order, traced = Order(aliasing.module), set(ops)
    twins = [twin for twin in twins if twin.copy in traced]
    for twin in twins:
        siblings = {each.copy for each in twins if aliasing.may_alias(each.original, twin.original)} - {twin.copy}
        original = aliasing.roots(twin.original).union(*(sibling.results for sibling in siblings))
        _check_twin(aliasing, order, twin.copy, original, ops)


def refuse_written_inputs(module: Module, receiver: str) -> None:
    """For a module whose inputs may be copies, or may overlap."""
    aliasing = Aliasing(module)
    for op in module.walk():
        if any(root.op is None for target in buffers_written(op) for root in aliasing.roots(target)):
            raise CompileError(
                f"this writes to an array that the function given to {receiver} takes or captures",
                op.span,
                hint="write to a .copy() of it, and return that if the caller needs it",
            )


def stale_originals(module: Module, twins: Iterable[Twin], written: Value) -> set[Value]:
    """The roots whose copies would miss a write to the root `written`, if that were the same memory as theirs."""
    aliasing, order, ops = Aliasing(module), Order(module), list(module.walk())
    return aliasing.roots_of(
        twin.original
        for twin in twins
        if twin.copy in ops and _missed_write(aliasing, order, ops, twin.copy, {written}, set(twin.copy.results))
    )


def _check_twin(aliasing: Aliasing, order: Order, made: Op, original: Roots, ops: list[Op]) -> None:
    """`original` is all that the copy would share its memory with, other copies included."""
    copy = frozenset(made.results)
    for written, other in ((original, copy), (copy, original)):
        if write := _missed_write(aliasing, order, ops, made, written, other):
            raise CompileError(
                f"this writes to an array that may share its memory with another, made at {made.span.place}",
                write.span,
                hint="whether NumPy gives a view there is not known at build time: take a .copy() there",
            )


def _missed_write(
    aliasing: Aliasing, order: Order, ops: list[Op], made: Op, written: Set[Value], other: Set[Value]
) -> Op | None:
    """A write to some roots that follows `made`, and after which the `other` roots may be read."""
    entry = aliasing.module.entry
    outlives = not other.isdisjoint(aliasing.roots_of((*entry.params, *entry.body.yields)))
    reads = [(op, buffer) for op in ops for buffer in buffers_read(op) if aliasing.roots(buffer) & other]

    def is_seen(write: Op, target: Value, read: Op, buffer: Value) -> bool:
        in_one_call = read is write and write.name == "opaque" and buffer is not target  # whose body is not in view
        return in_one_call or order.may_follow(write, read, buffer)

    for write, target in _writes(ops):
        follows = aliasing.roots(target) & written and order.may_follow(made, write, target)
        if follows and (outlives or any(is_seen(write, target, *read) for read in reads)):
            return write
    return None
