"""Passes values between functions in the fields of a record, a *frame*, rather than as parameters and results.

LLVM's time is superlinear in the number of either, and in that of the values that are live at once. So each value is
stored as soon as it is made, and loaded only when it is needed. A frame holds no references to its buffers, so this
follows reference counting.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from adcc.ir.nodes import ZERO, Const, Function, Op, Value, free_values
from adcc.ir.rewriter import Rewriter
from adcc.ir.types import Buffer, Record


class Framer(Rewriter):
    """Builds a function whose first parameter is a frame."""

    def __init__(self, record: Record, fields: Mapping[Value, int]) -> None:
        """`fields` has the place of each value that the frame holds, or is to hold."""
        super().__init__()
        self.frame, self.fields = self.b.region.add_param(Buffer(record)), fields

    def take(self, values: Iterable[Value]) -> None:
        """As parameters."""
        self.new.update({value: self.b.region.add_param(value.type) for value in values})

    def fetch(self, values: Iterable[Value]) -> None:
        for value in values:
            if value not in self.new and not isinstance(value, Const):
                self.new[value] = self.b.load(self.frame, ZERO, self.fields[value])

    def put(self, values: Iterable[Value]) -> None:
        for value in values:
            if value in self.fields:
                self.b.store(self.frame, ZERO, self.value(value), self.fields[value])

    def extend(self, ops: Iterable[Op]) -> None:
        for op in ops:
            self.b.span = op.span
            self.fetch(free_values(op) if op.regions else op.operands)
            self.rewrite_all([op])
            self.put(op.results)


def reading_frame(function: Function, record: Record) -> Function:
    """With a frame in place of its first parameters."""
    count = len(record.fields)
    framer = Framer(record, {param: field for field, param in enumerate(function.params[:count])})
    framer.take(function.params[count:])
    framer.extend(function.body.ops)
    framer.fetch(function.body.yields)
    framer.b.region.yields = framer.values(function.body.yields)
    return Function(function.name, framer.b.region, function.span)


def writing_frame(function: Function, record: Record) -> Function:
    """With a frame in place of its last results."""
    count = len(function.body.yields) - len(record.fields)
    returned, stored = function.body.yields[:count], function.body.yields[count:]
    fields = {value: field for field, value in enumerate(stored) if value.op}
    framer = Framer(record, fields)
    framer.b.span = function.span
    framer.take(function.params)
    framer.extend(function.body.ops)
    for field, value in enumerate(stored):
        if fields.get(value) != field:  # a parameter, a constant, or a value that fills several fields
            framer.b.store(framer.frame, ZERO, framer.value(value), field)
    framer.b.region.yields = framer.values(returned)
    return Function(function.name, framer.b.region, function.span)
