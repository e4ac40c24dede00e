"""A C function has no derivative, so a call through which one would have to pass is refused."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from adcc.ir.analysis.order import Order
from adcc.ir.nodes import Op, Value, is_buffer
from adcc.ir.ops import buffer_written, buffers_read, buffers_written
from adcc.ir.source import CompileError

if TYPE_CHECKING:
    from adcc.ad.activity import Activity


def erases(op: Op) -> bool:
    """Whether it stands for a write by C in an inactive function, which ends the derivatives of those elements."""
    return op.name == "clobber" and not op.operands[3:]


def refuse_foreign_derivatives(active: Activity, arguments: Iterable[Value]) -> None:
    """`arguments` are the active ones. A buffer that is active only after a call brings no derivative into it."""
    ops, aliasing = list(active.module.walk()), active.aliasing
    calls = (op for op in ops if op.name in ("foreign", "clobber") and not erases(op))
    suspects = [op for op in calls if any(output in active for output in (*op.results, *buffers_written(op)))]
    if not suspects:
        return
    order, given = Order(active.module), aliasing.reached_from(filter(is_buffer, arguments))
    outputs = (v for op in ops if op.name in ("resize", "opaque") for v in (*op.results, *buffers_written(op)))
    given.update(aliasing.roots_of(outputs))
    writes = [
        (op, target)
        for op in ops
        if op.name != "clobber"
        and (target := buffer_written(op))
        and any(source in active for source in buffers_read(op) or op.operands[2:])
    ]

    def has_derivative(operand: Value, call: Op) -> bool:
        if not is_buffer(operand) or not given.isdisjoint(aliasing.roots(operand)):
            return operand in active
        earlier = (target for write, target in writes if order.may_follow(write, call, operand))
        return any(aliasing.may_alias(target, operand) for target in earlier)

    for call in suspects:
        if any(has_derivative(operand, call) for operand in call.operands):
            name = call.attr.name
            raise CompileError(
                f"a derivative must pass through the external function {name}(), which has no rule for it",
                call.span,
                hint=f"give it rules with @{name}.reverse and @{name}.jvp, or pass it adcc.stop_gradient(...)",
            )
