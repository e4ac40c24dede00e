"""A version of a function in which only who depends on whom matters."""

from __future__ import annotations

import itertools

from adcc.ir.builder import Builder, Values
from adcc.ir.nodes import ONE, ZERO, Module, Op, Value, const, is_buffer, is_float
from adcc.ir.rewriter import Rewriter, map_functions
from adcc.ir.signature import ArraySpec, Signature, positions
from adcc.ir.types import F64, FLOATS, element_of


def outline(module: Module) -> Module:
    """No loop in it is independent. What an operation with rules gives varies with all that it can
    read, through ordinary operations that leave the values as they are.
    """
    return map_functions(module, lambda function: _Outliner().run(function))


class _Outliner(Rewriter):
    def rewrite(self, op: Op) -> Values:
        if op.name == "opaque" and not op.attr.shared:
            return self.opaque(op)
        if op.name != "for":
            return self.copy(op)
        count, *firsts = self.values(op.operands)
        return self.b.loop(count, lambda *params: self.inline(op.body, params), firsts)

    def opaque(self, op: Op) -> Values:
        b, operands = self.b, self.values(op.operands)
        cell, written = b.alloc(F64, [ONE]), {operands[position] for position in op.attr.written}

        def read(value: Value) -> None:
            b.accumulate(cell, ZERO, b.convert(value, F64))

        def mixed(value: Value) -> Value:
            return b.op("alike", b.convert(total, value.type), value)

        def mix(buffer: Value, index: Value) -> None:
            b.store(buffer, index, mixed(b.load(buffer, index)))

        b.store(cell, ZERO, const(F64))
        for operand in filter(is_float, operands):
            read(operand)
        op.attr.visit_floats(b, operands, lambda buffer, index: read(b.load(buffer, index)))
        total, results = b.load(cell, ZERO), self.copy(op)
        op.attr.visit_floats(b, operands, lambda buffer, index: mix(buffer, index) if buffer in written else None)
        for result, size in itertools.pairwise(results):
            if is_buffer(result) and element_of(result.type) in FLOATS:
                b.loop(b.op("extent", size), lambda index, buffer=result: mix(buffer, index))
        return [mixed(result) if is_float(result) else result for result in results]


def spared(b: Builder, signature: Signature, arguments: Values) -> list[Value]:
    """The arguments, with a copy of each array that the function writes."""
    found = list(arguments)
    for at, leaf in positions(signature.arguments):
        if isinstance(leaf, ArraySpec) and leaf.written:
            found[at] = b.duplicate(*arguments[at : at + 2])
    return found


def size_at(b: Builder, values: Values, position: int) -> Value:
    """Of the leaf whose IR values start there."""
    return b.op("extent", values[position + 1]) if is_buffer(values[position]) else ONE
