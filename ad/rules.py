"""Applies the rules of `opaque` operations: says how each is used, and splices in the code that its rule gives."""

from __future__ import annotations

from collections.abc import Callable, Collection, Container

from adcc.ir.builder import Builder, Values
from adcc.ir.nodes import Module, Op, Value, const, is_buffer, users_in
from adcc.ir.ops import EFFECTS, buffers_written
from adcc.ir.passes.dead_code import remove_dead_code
from adcc.ir.passes.opening import splice, with_callees
from adcc.ir.passes.schedule import simplify
from adcc.ir.rules import Positions, Usage


def where(values: Values, holds: Callable[[Value], bool]) -> Positions:
    return tuple(position for position, value in enumerate(values) if holds(value))


def usage_of(op: Op, is_active: Callable[[Value], bool], used: Container[Value]) -> Usage | None:
    """None if no derivative passes through `op`, so that it needs no rule."""
    operands, results = where(op.operands, is_active), where(op.results, is_active)
    if not operands or not (results or any(map(is_active, buffers_written(op)))):
        return None
    return Usage(operands, results, needs_primal=any(result in used for result in op.results))


def acts_outside(op: Op) -> bool:
    """Whether it prints or calls C. An `opaque` operation that may only fail does not."""
    return any(map(acts_outside, op.attr.plain.walk())) if op.name == "opaque" else op.name in EFFECTS


class Halves:
    """An operation's part in the forward sweep and in the reverse sweep."""

    def __init__(self, op: Op, usage: Usage) -> None:
        self.op, self.usage = op, usage
        self.forward, reverse = op.attr.halves(usage)
        self.reverse = remove_dead_code(reverse)
        # Further results, of which the tape holds only those that the reverse half turns out to read.
        self.kept = [Value(type, op.parent, op) for type in self.forward.entry.result_types[len(op.results) :]]

    def backwards(self, b: Builder, recall: Callable[[Value], Value], adjoints: Values) -> list[tuple[Value, Value]]:
        """Gives each active scalar operand with its adjoint."""
        op, function = self.op, self.reverse.entry
        read = users_in(function.body)
        primals = zip((*op.operands, *op.results, *self.kept), function.params, strict=False)
        arguments = [recall(value) if param in read else const(value.type) for value, param in primals]
        scalars = [op.operands[at] for at in self.usage.active if not is_buffer(op.operands[at])]
        return list(zip(scalars, splice(b, self.reverse, [*arguments, *adjoints]), strict=True))


def completed(module: Module, spliced: Collection[Module]) -> Module:
    """A derivative, with the code from rules brought to the state of the rest: optimised, and without maps."""
    return simplify(with_callees(module, spliced)) if spliced else module
