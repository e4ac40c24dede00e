"""Refuses the writes whose effect under CPython the compiled code could not match."""

from __future__ import annotations

from collections.abc import Iterable

from adcc.frontend.tracer import Twin
from adcc.ir.analysis.aliasing import Aliasing, Roots
from adcc.ir.analysis.order import Order
from adcc.ir.nodes import Op, is_buffer
from adcc.ir.ops import buffer_written, buffers_read
from adcc.ir.source import CompileError


def refuse_hidden_writes(aliasing: Aliasing, twins: Iterable[Twin]) -> None:
    ops = list(aliasing.module.walk())
    writes = [(op, aliasing.roots(target)) for op in ops if (target := buffer_written(op))]
    for op, roots in writes:
        if any(root.made_by("table") for root in roots):
            raise CompileError(
                "this writes to a module-level array, which is frozen at build time",
                op.span,
                hint="write to a .copy() of it, or pass it as an argument",
            )
    order, traced = Order(aliasing.module), set(ops)
    for twin in twins:
        if twin.copy in traced:
            _check_twin(aliasing, order, twin, ops, writes)


def _check_twin(aliasing: Aliasing, order: Order, twin: Twin, ops: list[Op], writes: list[tuple[Op, Roots]]) -> None:
    entry = aliasing.module.functions[aliasing.module.entries[0]]
    outliving = {root for v in (*entry.params, *entry.body.yields) if is_buffer(v) for root in aliasing.roots(v)}
    original, copy = aliasing.roots(twin.original), frozenset(twin.copy.results)
    for written, other in ((original, copy), (copy, original)):
        reads = [(op, buffer) for op in ops for buffer in buffers_read(op) if aliasing.roots(buffer) & other]
        for write, roots in writes:
            target = buffer_written(write)
            if not (target and roots & written and order.may_follow(twin.copy, write, target)):
                continue
            if other & outliving or any(order.may_follow(write, read, buffer) for read, buffer in reads):
                raise CompileError(
                    f"this writes to an array that may share its memory with another, made at {twin.copy.span.place}",
                    write.span,
                    hint="whether NumPy gives a view there is not known at build time: take a .copy() there",
                )
