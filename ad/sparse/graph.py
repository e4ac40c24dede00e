"""Records who depends on whom. As in forward mode, each active float has a companion: here, a node of a graph.

A node stands for a set of columns. 0 is the empty set, `~c` is column c alone, and a positive node `n` is the union of
the nodes at `2 * n` and `2 * n + 1` in the graph's buffer.
"""

from __future__ import annotations

import functools
import itertools

from adcc.ad.forward import Duals, Forward
from adcc.ad.partials import partials
from adcc.ad.sparse.outline import size_at, spared
from adcc.ir.builder import Builder, Values
from adcc.ir.nodes import ONE, TRUE, ZERO, Function, Module, Op, Region, Value, const, integer, is_buffer
from adcc.ir.ops import Matrix, matrices
from adcc.ir.signature import Signature, active_positions
from adcc.ir.types import BOOL, FLOATS, I64, Buffer, Field, Record, Scalar, Type, fields_of, stored_type

_UNION, _TRACED = "graph.union", "graph.traced"
_NODES = Buffer(I64)
_LAST, _ROOM = ZERO, ONE  # in the place of node 0: the last node made, and the last that there is room for
_NODES_PER_COLUMN = 16  # a guess; if it is too low, the function runs again


def graph_module(duals: Duals, signature: Signature, name: str, *, square: bool) -> Module:
    """`name(arguments, wanted) -> graph, nodes, rows' nodes, row blocks, column blocks`, from an `outline`.

    A block is where the rows or columns of an active leaf start, and the last is their number. A leaf of the arguments
    has none unless it is `wanted`. If the result is `square`, neither has the leaf of the result in the same place.
    """
    module, types = duals.activity.module, _NodeTypes()
    functions = {key: _Tracing(duals, types).run(f) for key, f in module.functions.items() if key not in module.entries}
    functions[_TRACED] = _Tracing(duals, types).traced(duals.activity.entry, signature)
    entry = _entry(name, duals.activity.entry, functions[_TRACED], signature, square)
    return Module({name: entry, _UNION: _union(), **functions}, (name,))


def _entry(name: str, primal: Function, traced: Function, signature: Signature, square: bool) -> Function:
    b = Builder(Region(), primal.span)
    arguments, flags = [b.region.add_param(param.type) for param in primal.params], b.region.add_param(Buffer(BOOL))
    sizes = [size_at(b, arguments, at) for at in active_positions(signature.arguments)]
    wanted = [b.load(flags, integer(number)) for number in range(len(sizes))]
    column_blocks = _blocks(b, sizes, wanted)

    def columns(start: Value, size: Value, is_wanted: Value) -> Value:
        nodes = b.alloc(I64, [size])
        b.nest(
            [size], lambda at: b.store(nodes, at[0], b.op("select", is_wanted, b.op("not", b.sum([start, *at])), ZERO))
        )
        return nodes

    firsts = [const(type) for type in (_NODES, *traced.result_types)]
    retry = b.start(
        "while", [TRUE, b.op("mul", b.op("add", column_blocks[-1], ONE), integer(_NODES_PER_COLUMN)), *firsts]
    )
    with b.inside(retry.body):
        room = b.op("extent", retry.body.params[1])
        graph = b.alloc(I64, [b.op("add", room, integer(2)), integer(2)])
        b.store(graph, _LAST, ZERO)
        b.store(graph, _ROOM, room)
        operands = [graph, *spared(b, signature, arguments), *map(columns, column_blocks, sizes, wanted)]
        results = b.emit("call", operands, traced.result_types, _TRACED)
        last = b.load(graph, _LAST)
        retry.body.yields = [last, graph, *results, b.op("lt", room, last)]
    last, graph, *results, _ = b.finish(retry)

    leaves, lengths = results[::2], results[1::2]
    row_blocks = _blocks(b, lengths, wanted if square else [TRUE] * len(leaves))
    rows = b.alloc(I64, [b.op("extent", row_blocks[-1])])
    for leaf, (start, end) in zip(leaves, itertools.pairwise(row_blocks), strict=True):
        count = b.op("extent", b.op("sub", end, start))
        b.loop(count, lambda at, leaf=leaf, start=start: b.store(rows, b.op("add", start, at), b.load(leaf, at)))
    b.region.yields = [graph, b.op("add", last, ONE), rows, _array(b, row_blocks), _array(b, column_blocks)]
    return Function(name, b.region, primal.span)


def _blocks(b: Builder, sizes: Values, wanted: Values) -> list[Value]:
    counts = [b.op("select", flag, size, ZERO) for size, flag in zip(sizes, wanted, strict=True)]
    return [b.sum(counts[:end]) for end in range(len(counts) + 1)]


def _array(b: Builder, values: Values) -> Value:
    buffer = b.alloc(I64, [integer(len(values))])
    for position, value in enumerate(values):
        b.store(buffer, integer(position), value)
    return buffer


def _union() -> Function:
    """Once the graph is full it only counts, and writes to the spare node at the end."""
    b = Builder(Region())
    graph, one, other = (b.region.add_param(type) for type in (_NODES, I64, I64))
    is_new = b.all(b.op("ne", *pair) for pair in ((one, ZERO), (other, ZERO), (one, other)))
    last = b.load(graph, _LAST)
    place = b.op("mul", b.op("add", b.op("min", last, b.load(graph, _ROOM)), ONE), integer(2))
    b.store(graph, place, one)
    b.store(graph, b.op("add", place, ONE), other)
    node = b.op("add", last, b.convert(is_new, I64))
    b.store(graph, _LAST, node)
    b.region.yields = [b.op("select", is_new, node, b.op("or", one, other))]
    return Function(_UNION, b.region)


class _NodeTypes:
    """Gives a type with nodes in place of its floats."""

    def __init__(self) -> None:
        self._records: dict[Record, Record] = {}

    def __call__(self, type: Type) -> Type:
        if isinstance(type, Scalar):
            return I64 if type in FLOATS else type
        old = type.element
        if isinstance(old, Scalar):
            return _NODES if old in FLOATS else type
        if old not in self._records:
            new = self._records[old] = Record(f"{old.name}_nodes", rewritable=old.rewritable)
            new.fields += [Field(self(field.type)) for field in old.fields]
        return Buffer(self._records[old])


class _Tracing(Forward):
    """Each function takes the graph first."""

    def __init__(self, duals: Duals, types: _NodeTypes) -> None:
        super().__init__(duals)
        self.node_type, self.graph = types, self.b.region.add_param(_NODES)

    def tangent_type(self, type: Type) -> Type:
        return self.node_type(type)

    def traced(self, function: Function, signature: Signature) -> Function:
        """`(graph, arguments, a buffer of nodes for each active leaf) -> nodes and size of each in the result`"""
        b, body, params, yields = self.b, self.b.region, function.params, function.body.yields
        b.span = function.span
        self.new.update({param: body.add_param(param.type) for param in params})
        given = {params[at]: body.add_param(_NODES) for at in active_positions(signature.arguments)}
        for at, param in enumerate(params):
            if param in given and param in self.duals:
                self.tangents[param] = given[param] if is_buffer(param) else b.load(given[param], ZERO)
            elif param in self.duals:
                self.tangents[param] = self.zeros(param.type, self.new[params[at + 1]])
        outputs = self.inline(function.body)
        for at in active_positions(signature.result):
            output, size = yields[at], size_at(b, outputs, at)
            if is_buffer(output):
                body.yields += [self.tangent(output) if output in self.duals else self.zeros(output.type, size), size]
            else:
                body.yields += [_array(b, [self.tangent(output)]), size]
        return Function(_TRACED, body, function.span)

    def union(self, one: Value, other: Value) -> Value:
        if one is other or ZERO in (one, other):
            return other if one is ZERO else one
        return self.b.emit("call", [self.graph, one, other], [I64], _UNION)[0]

    def _call(self, op: Op) -> None:
        callee = self.duals.activity.module.functions[op.attr]
        operands, yields = [self.graph, *self.spread(op.operands, callee.params)], callee.body.yields
        self.gather(self.b.emit("call", operands, self.types(yields), op.attr), op.results, yields)

    def _opaque(self, op: Op) -> None:
        self._without_rule(op)  # the outline says what depends on what

    def _scalar(self, op: Op) -> Value:
        nodes = [ZERO, *(self.tangent(operand) for operand, _ in partials(op))]
        return functools.reduce(self.union, nodes)

    def _accumulate(self, op: Op) -> None:
        if op.operands[2] in self.tangents:
            place = self.tangent(op.operands[0]), self.value(op.operands[1])
            self.b.store(*place, self.union(self.b.load(*place, op.attr), self.tangent(op.operands[2])), op.attr)

    # An unset float may be read, but an unset node must not be.

    def _alloc(self, op: Op) -> Value:
        return self._emptied(op, ZERO, self.b.product(self.values(op.operands)))

    def _resize(self, op: Op) -> Value:
        return self._emptied(op, *self.values(op.operands[1:]))

    def _emptied(self, op: Op, start: Value, end: Value) -> Value:
        b, nodes = self.b, self._mirror(op)
        assert nodes is not None

        def empty(at: list[Value]) -> None:
            for field in fields_of(nodes.type):
                if stored_type(op.result.type, field) in FLOATS:
                    b.store(nodes, b.sum([start, *at]), ZERO, field)

        b.nest([b.op("extent", b.op("sub", end, start))], empty)
        return nodes

    def _matmul(self, op: Op) -> None:
        """An element of the product depends on a row of one factor and a column of the other."""
        b, (rows, columns, depth) = self.b, self.values(op.operands[:3])
        left, right, out = (Matrix(self.tangent(m.buffer), *self.values(m[1:])) for m in matrices(op))

        def line(factor: Matrix, at: Value) -> Value:
            def add(step: Value, node: Value) -> Values:
                return [self.union(node, b.load(factor.buffer, factor.position(b, at, step)))]

            return ZERO if factor.buffer is const(_NODES) else b.loop(depth, add, [ZERO])[0]

        def fill_row(row: Value) -> None:
            of_row = line(left, row)

            def fill(column: Value) -> None:
                place, node = out.position(b, row, column), self.union(of_row, b.load(of_columns, column))
                b.store(out.buffer, place, self.union(b.load(out.buffer, place), node) if op.attr.add else node)

            b.loop(columns, fill)

        of_columns = b.alloc(I64, [columns])
        b.loop(columns, lambda column: b.store(of_columns, column, line(right.transposed(), column)))
        b.loop(rows, fill_row)
