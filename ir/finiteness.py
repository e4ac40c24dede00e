"""What the frontend and differentiation share when they watch for inf and NaN, in a debug build."""

from __future__ import annotations

import math
from collections.abc import Iterable

from adcc.ir.builder import Builder
from adcc.ir.nodes import Value, const
from adcc.ir.ops import Failure, Status
from adcc.ir.source import Span

EXCEPTION = "FloatingPointError"
_LONGEST_QUOTE = 120  # so that the rest of the message fits in the context


def is_finite(b: Builder, value: Value) -> Value:
    return b.op("lt", b.op("abs", value), const(value.type, math.inf))


def all_finite(b: Builder, values: Iterable[Value]) -> Value:
    return b.all(is_finite(b, value) for value in values)


def not_finite(what: str, span: Span, template: str) -> Failure:
    """Says that `what` of the code at `span` is as the template says, with {} for each detail."""
    code = span.text if len(span.text) <= _LONGEST_QUOTE else f"{span.text[:_LONGEST_QUOTE]}..."
    first, *others = template.split("{}")
    return Failure(int(Status.NOT_FINITE), EXCEPTION, (f"the {what} of `{code}` is {first}", *others))


def outcome(operands: int) -> str:
    """The template that shows a value and so many operands."""
    if operands < 2:
        return "{}, for the operand {}" if operands else "{}, though its operands are finite"
    return f"{{}}, for the operands {', '.join(['{}'] * (operands - 1))} and {{}}"
