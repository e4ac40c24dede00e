"""The C interface of the modes on request, around the modules that `ad/products.py` describes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from adcc.codegen.host import Place, Role
from adcc.codegen.layout import parts
from adcc.codegen.overlap import require_apart
from adcc.codegen.packing import Packed
from adcc.codegen.wrappers import Given, Held, Wrapper, buffers_of, is_rebound, shape_of, shapes_of, spread
from adcc.ir.builder import Values
from adcc.ir.nodes import ONE, ZERO, Value, const, integer
from adcc.ir.signature import (
    ArraySpec,
    Leaf,
    ListSpec,
    ScalarSpec,
    active_sizes,
    ir_types,
    is_active,
    is_changed,
    leaves,
    positions,
)
from adcc.ir.types import F64, I64

MATRIX = ArraySpec(F64, (None, None))
_BLOCK = integer(4)  # columns to a call


class Columns(NamedTuple):
    """Those of one active parameter, among the elements of all."""

    place: Place  # of its matrix
    start: Value
    size: Value


class ForwardWrapper(Wrapper):
    # The modes

    def jvp(self) -> None:
        arguments, results, tangents = self.arguments(), self.results(), self.tangents()
        result, changed = self.signature.result, [p for p in self.active_parameters if is_changed(p.spec)]
        answers = self.places("t_result", result, Role.TANGENT) if result and is_active(result) else []
        finals = {p.name: self.places(f"t_final_{p.name}", p.spec, Role.TANGENT) for p in changed}
        opened = self.open_tangents(tangents, arguments)
        types = [ir_types(leaf)[0] for leaf in leaves(self.signature.outputs) if leaf.active]
        outputs, returned = self.run("jvp", [*spread(arguments), *buffers_of(opened)], types)

        of_outputs = iter(list(_shaped(self.output_specs, outputs, iter(returned))))
        pairs = [(place, next(of_outputs)) for place in answers]
        of_arguments = _shaped(self.argument_specs, arguments, iter(buffers_of(opened)))
        for p in self.active_parameters:
            active = (part.spec for part in parts(p.spec) if is_active(part.spec))
            lasts = [
                next(of_outputs) if is_rebound(spec) else held for spec, held in zip(active, of_arguments, strict=False)
            ]
            pairs += zip(finals.get(p.name, ()), lasts, strict=False)
        self.deliver(results, outputs)
        for place, held in pairs:
            self.require_shapes([place], [shape_of(held)], "its value")
            self.give(place, held)

    def hvp(self) -> None:
        b, arguments, results = self.b, self.arguments(), self.results()
        seeds, tangents, products = self.seeds(), self.tangents(), self.shadows()
        self.require_shapes(products, shapes_of(self.argument_specs, arguments), "its argument")
        opened = buffers_of(self.open_tangents(tangents, arguments))
        active = [leaf for leaf in leaves(self.signature.arguments) if leaf.active]
        types = [type for leaf in active for type in ir_types(leaf)[:2]]
        if self.signature.returns_list:
            originals, outputs = self.run_plainly(arguments)
            returned = self.run("hvp", [*originals, *self.whole_seeds(seeds, outputs), *opened], types)[1]
        else:
            given = [value for seed in seeds for value in self.leaf(seed)]
            outputs, returned = self.run("hvp", [*spread(arguments), *given, *opened], types)
        firsts = (value for value in returned if value.type is not I64)
        for place, held in zip(products, _shaped(self.argument_specs, arguments, firsts), strict=True):
            if isinstance(held, Packed):
                held.scatter(place)
            elif isinstance(place.spec, ScalarSpec):
                b.set_scalar(place, held[0])
            else:
                b.copy(b.descriptor(place).data, b.address(held[0]), b.descriptor(place).bytes)
        self.deliver(results, outputs)

    def jacobian(self) -> None:
        b, arguments, results = self.b, self.arguments(), self.results()
        columns = self.matrices(arguments)
        if "jacobian" not in self.entries:
            outputs, taped = self.augment(spread(arguments))
            self.by_rows(taped, spread(arguments), outputs, columns, self.open_matrices(columns, self.height(outputs)))
        else:
            originals, outputs = self.run_plainly(arguments)
            height, (wanted, count) = self.height(outputs), self.wanted(columns)
            matrices = self.open_matrices(columns, height)

            def forward() -> None:
                self.by_columns("jacobian", originals, columns, matrices, wanted, count, height, height, lambda i: i)

            def reverse() -> None:
                taped = self.augment(originals)[1]
                self.by_rows(taped, originals, outputs, columns, matrices)

            b.branch(b.op("le", count, height), forward, reverse)
        self.deliver(results, outputs)

    def hessian(self) -> None:
        b, arguments, results, seeds = self.b, self.arguments(), self.results(), self.seeds()
        columns = self.matrices(arguments)
        originals, outputs = self.run_plainly(arguments)
        operands, (wanted, count) = [*originals, *self.whole_seeds(seeds, outputs)], self.wanted(columns)
        matrices, total = self.open_matrices(columns, count), b.sum(each.size for each in columns)
        self.by_columns(
            "hessian", operands, columns, matrices, wanted, count, total, count, lambda i: b.load(wanted, i)
        )
        self.deliver(results, outputs)

    # Tangents and seeds

    def tangents(self) -> list[Given]:
        return [part for p in self.active_parameters for part in self.inputs(f"t_{p.name}", p.spec, Role.SEED)]

    def open_tangents(self, tangents: list[Given], arguments: list[Held]) -> list[Held]:
        """Ends the checks. The host's tangents are only read, so that of a written array is a copy."""
        shapes = shapes_of(self.argument_specs, arguments)
        self.require_shapes(tangents, shapes, "its argument")
        require_apart(self.b, self.parameters)
        opened = list(map(self.seed, tangents, shapes))
        for spec, held, shape in zip(filter(is_active, self.argument_specs), opened, shapes, strict=True):
            if isinstance(spec, ArraySpec) and spec.written and isinstance(held, list) and isinstance(shape, list):
                held[0] = self.copied(spec, held[0], self.b.product(shape))
        return opened

    def whole_seeds(self, seeds: list[Given], outputs: list[Held]) -> list[Value]:
        """As `vjp` takes them, once the result is known."""
        shapes, values = shapes_of(self.output_specs, outputs)[: len(seeds)], spread(outputs)
        self.require_shapes(seeds, shapes, "the result")
        active = [(at, leaf) for at, leaf in positions(self.signature.result) if leaf.active]
        pairs = zip(buffers_of(map(self.seed, seeds, shapes)), active, strict=True)
        return [value for seed, (at, leaf) in pairs for value in (seed, *values[at + 1 : at + len(ir_types(leaf))])]

    def run_plainly(self, arguments: list[Held]) -> tuple[list[Value], list[Held]]:
        """The one call that has effects. Gives the arguments as they were before it, and its outputs."""
        return self.spared(arguments), self.run("primal", spread(arguments))[0]

    def spared(self, arguments: list[Held]) -> list[Value]:
        """With a copy of each array that the function writes."""
        values = spread(arguments)
        for at, leaf in positions(self.signature.arguments):
            if leaf.written:
                values[at] = self.copied(leaf, values[at], values[at + 1])
        return values

    def copied(self, leaf: Leaf, buffer: Value, size: Value) -> Value:
        copy = self.b.alloc(leaf.type, [size])
        self.b.copy(self.b.address(copy), self.b.address(buffer), self.b.bytes_of(leaf.type, size))
        return copy

    # Dense matrices

    def matrices(self, arguments: list[Held]) -> list[Columns]:
        """The last parameters. Ends the checks."""
        b, sizes, columns = self.b, active_sizes(self.signature.arguments, spread(arguments)), []
        start: Value = ZERO
        for p in self.active_parameters:
            size = b.sum(next(sizes)[1] for leaf in leaves(p.spec) if leaf.active)
            columns.append(Columns(self.places(f"d_{p.name}", MATRIX, Role.RESULT)[0], start, size))
            start = b.op("add", start, size)
        require_apart(b, self.parameters)
        return columns

    def is_among(self, index: Value, size: Value) -> Value:
        return self.b.op("and", self.b.op("le", ZERO, index), self.b.op("lt", index, size))

    def height(self, outputs: list[Held]) -> Value:
        return self.b.sum(size for _, size in active_sizes(self.signature.result, spread(outputs)))

    def wanted(self, columns: list[Columns]) -> tuple[Value, Value]:
        """The numbers of the columns whose matrix is not NULL, and how many they are."""
        b = self.b
        numbers = b.alloc(I64, [b.sum(each.size for each in columns)])

        def append(count: Value, each: Columns) -> Value:
            size = b.op("select", each.place.present, each.size, ZERO)
            b.loop(size, lambda j: b.store(numbers, b.op("add", count, j), b.op("add", each.start, j)))
            return b.op("add", count, size)

        count: Value = ZERO
        for each in columns:
            count = append(count, each)
        return numbers, count

    def open_matrices(self, columns: list[Columns], height: Value) -> list[Value]:
        """The host's buffers, or the context's if it gave no data. Null for a matrix that is not wanted."""
        b = self.b

        def opened(place: Place, start: Value, size: Value) -> Value:
            found = b.descriptor(place)
            b.require_shape(place, [height, size], "the matrix")
            lacking = b.op("and", place.present, b.op("not", found.given))
            (data,) = b.branch(lacking, lambda: [b.keep_in_context(place, [height, size])], lambda: [found.data])
            return b.pointer(F64, data)

        return [opened(*each) for each in columns]

    def by_columns(
        self,
        mode: str,
        operands: Values,
        columns: list[Columns],
        matrices: list[Value],
        wanted: Value,
        count: Value,
        length: Value,
        height: Value,
        source: Callable[[Value], Value],
    ) -> None:
        """Each product has this `length`, and `source` says where in it a row of the matrices is."""
        b = self.b
        total = b.sum(each.size for each in columns)
        units, answers = b.zeroed(F64, [_BLOCK, total]), b.alloc(F64, [_BLOCK, length])

        def block(index: Value) -> None:
            first = b.op("mul", index, _BLOCK)
            size = b.op("min", _BLOCK, b.op("sub", count, first))

            def column(k: Value) -> Value:
                return b.load(wanted, b.op("add", first, k))

            def mark(value: float) -> None:
                b.loop(size, lambda k: b.store(units, b.row_major([k, column(k)], [size, total]), const(F64, value)))

            def scatter(each: Columns, matrix: Value, k: Value) -> None:
                def move(i: Value) -> None:
                    element = b.load(answers, b.row_major([k, source(i)], [size, length]))
                    b.store(matrix, b.row_major([i, j], [height, each.size]), element)

                j = b.op("sub", column(k), each.start)
                b.loop(b.op("select", self.is_among(j, each.size), height, ZERO), move)

            def scatter_all(k: Value) -> None:
                for each, matrix in zip(columns, matrices, strict=True):
                    scatter(each, matrix, k)

            mark(1)
            b.emit("call", [*operands, size, units, answers], attr=self.entries[mode])
            mark(0)
            b.loop(size, scatter_all)

        b.loop(b.op("floordiv", b.op("add", count, b.op("sub", _BLOCK, ONE)), _BLOCK), block)

    def by_rows(
        self, taped: Values, arguments: Values, outputs: list[Held], columns: list[Columns], matrices: list[Value]
    ) -> None:
        """One reverse sweep for each element of the result, all from one tape."""
        b, signature = self.b, self.signature
        results = list(active_sizes(signature.result, spread(outputs)))
        inputs = list(active_sizes(signature.arguments, arguments))
        finals = [const(ir_types(leaf)[0]) for leaf in leaves(signature.outputs) if leaf.active][len(results) :]
        seeds = [b.zeroed(leaf.type, [size]) for leaf, size in results]
        shadows = [b.alloc(leaf.type, [size]) for leaf, size in inputs]  # a scalar's gradient is put there too

        def mark(row: Value, value: float) -> None:
            for (leaf, size), seed in zip(results, seeds, strict=True):
                b.branch(self.is_among(row, size), partial(b.store, seed, row, const(leaf.type, value)))
                row = b.op("sub", row, size)

        def copy(matrix: Value, start: Value, shadow: Value, size: Value) -> None:
            b.loop(size, lambda j: b.store(matrix, b.op("add", start, j), b.convert(b.load(shadow, j), F64)))

        def sweep(row: Value) -> None:
            mark(row, 1)
            given = [
                s if isinstance(x, ArraySpec) else b.load(s, ZERO) for (x, _), s in zip(results, seeds, strict=True)
            ]
            scalars, arrays = list[Value](), list[Value]()
            for (leaf, size), shadow in zip(inputs, shadows, strict=True):
                b.fill_with_zeros(shadow, b.bytes_of(leaf.type, size))
                (arrays if isinstance(leaf, ArraySpec) else scalars).append(shadow)
            operands = [*taped, *given, *finals, *arrays]
            gradients = b.emit("call", operands, self.gradient_types(), self.entries["reverse"])
            for shadow, gradient in zip(scalars, gradients, strict=True):
                b.store(shadow, ZERO, gradient)
            mark(row, 0)
            remaining = zip(inputs, shadows, strict=True)
            for p, each, matrix in zip(self.active_parameters, columns, matrices, strict=True):
                start = b.op("mul", row, each.size)
                for (_, size), shadow in (next(remaining) for leaf in leaves(p.spec) if leaf.active):
                    copy(matrix, start, shadow, b.op("select", each.place.present, size, ZERO))
                    start = b.op("add", start, size)

        b.loop(self.height(outputs), sweep)


def _shaped(specs: list[Leaf | ListSpec], values: list[Held], derivatives: Iterator[Value]) -> Iterator[Held]:
    """A derivative in the form of each active value, from a scalar or a buffer for each active leaf."""
    for spec, held in zip(specs, values, strict=True):
        if is_active(spec) and isinstance(held, Packed):
            paths = [path for part, path, _ in held.parts() if not isinstance(part, ListSpec) and part.active]
            yield replace(held, values={path: next(derivatives) for path in paths})
        elif is_active(spec) and isinstance(held, list):
            yield [next(derivatives), *held[1:]]
