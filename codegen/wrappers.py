"""The C interface of each mode, written in the IR: check what the host passed, call the mode, hand back what it gave.

A wrapper's parameters are those of its C function, without the context. All that the host passed is checked before
the mode runs, except for what only the result's shape can tell.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Self, TypeAlias

from adcc.codegen.host import DeclaredExtents, Descriptor, Host, Place, Role
from adcc.codegen.layout import SEGMENTS, is_framed, layout_of, parts, rank_of, tape_record
from adcc.codegen.overlap import require_apart
from adcc.codegen.packing import Packed
from adcc.ir.builder import Values
from adcc.ir.nodes import FALSE, ONE, TRUE, ZERO, Function, Region, Value, const, integer
from adcc.ir.ops import Space, Status
from adcc.ir.signature import (
    ArraySpec,
    Compiled,
    Leaf,
    ListSpec,
    ScalarSpec,
    Spec,
    declared_leaves,
    ir_types,
    is_active,
    leaves,
)
from adcc.ir.types import BOOL, Buffer, Scalar, Type

Given: TypeAlias = Place | Value  # a part of a parameter; a scalar may come by value
Held: TypeAlias = list[Value] | Packed  # a part as the IR has it
_Shape: TypeAlias = list[Value] | Packed  # a leaf's extents, or a list whose values do not matter


def wrapper(
    compiled: Compiled, mode: str, entries: Mapping[str, str], tape_id: int, cleared: Collection[int]
) -> Function:
    """`entries` names each mode's. The wrapper of vjp serves grad too: a last parameter says to set the gradients.

    `cleared` numbers the shadow buffers that the mode clears itself.
    """
    built = Wrapper(compiled, entries, tape_id, cleared)
    _MODES[mode](built)
    return Function(mode, built.b.region, compiled.signature.span)


class Wrapper:
    def __init__(self, compiled: Compiled, entries: Mapping[str, str], tape_id: int, cleared: Collection[int]) -> None:
        self.compiled, self.signature, self.entries, self.tape_id = compiled, compiled.signature, entries, tape_id
        self.b, self.cleared = Host(Region(), compiled.signature.span), cleared
        self.parameters: list[Place] = []
        self.changed: list[tuple[Place, Held]] = []  # the rebound leaves and the written lists among the arguments
        self.active_parameters = [parameter for parameter in self.signature.parameters if is_active(parameter.spec)]
        self.argument_specs = [part.spec for part in parts(self.signature.arguments)]
        self.result_specs = [part.spec for part in parts(self.signature.result)]
        self.output_specs = self.result_specs + [spec for spec in self.argument_specs if is_rebound(spec)]

    @classmethod
    def around(cls, build: Callable[[Self], None]) -> Callable[[Compiled, Mapping[str, str]], Function]:
        """The maker of a wrapper that takes no tape, from the method that writes it."""

        def make(compiled: Compiled, entries: Mapping[str, str]) -> Function:
            build(built := cls(compiled, entries, 0, ()))
            return Function(build.__name__, built.b.region, compiled.signature.span)

        return make

    # The modes

    def primal(self) -> None:
        arguments, results = self.arguments(), self.results()
        require_apart(self.b, self.parameters)
        self.deliver(results, self.run("primal", spread(arguments))[0])

    def vjp(self) -> None:
        arguments, results, seeds, shadows = self.arguments(), self.results(), self.seeds(), self.shadows()
        fresh, shapes = self.b.region.add_param(BOOL), shapes_of(self.argument_specs, arguments)
        self.require_shapes(shadows, shapes, "its argument")
        require_apart(self.b, self.parameters)
        if self.signature.returns_list:
            # The seed of a list can be packed only once the list's shape is known.
            outputs, taped = self.augment(spread(arguments))
            self.sweep_back(taped, seeds, shapes_of(self.output_specs, outputs), shadows, shapes)
        else:
            given = [value for seed in seeds for value in self.leaf(seed)]
            given += [value for shadow in shadows if is_rebound(shadow.spec) for value in self.final(shadow, fresh)]
            opened = self.open_shadows(shadows, shapes, fresh)
            operands = [*spread(arguments), *given, *buffers_of(opened), *[fresh] * bool(self.cleared)]
            outputs, gradients = self.run("vjp", operands, self.gradient_types())
            self.close_shadows(shadows, opened, iter(gradients), fresh)
        self.deliver(results, outputs)

    def augmented(self) -> None:
        b, record = self.b, tape_record(self.compiled)
        # The tape is the last parameter, but must be zeroed whichever check fails.
        tape = self.tape()
        b.fill_with_zeros(tape, integer(layout_of(record).size))
        parameter = b.region.params.pop()
        arguments, results = self.arguments(), self.results()
        b.region.params.append(parameter)
        require_apart(b, self.parameters)

        outputs, taped = self.augment(spread(arguments))
        self.deliver(results, outputs)
        shapes = shapes_of(self.argument_specs + self.output_specs, arguments + outputs)
        outlines = [value for shape in shapes for value in (shape.outline() if isinstance(shape, Packed) else shape)]
        segments = b.emit("take_tape", [], [Buffer(BOOL)]) if SEGMENTS in record.fields else []
        if is_framed(self.compiled):
            b.copy(self.frame_in(tape), b.address(taped.pop()), integer(layout_of(self.compiled.taped).size))
        for position, value in enumerate([integer(self.tape_id), *segments, *outlines, *taped]):
            b.store(tape, ZERO, value, position)

    def reverse(self) -> None:
        b, tape, record = self.b, self.tape(), tape_record(self.compiled)
        ours = b.op("eq", b.load(tape, ZERO, 0), integer(self.tape_id))
        b.require(ours, Status.BAD_TAPE, "the tape is zeroed, freed, or from another function or build")
        frame = [b.pointer(self.compiled.taped, self.frame_in(tape))] if is_framed(self.compiled) else []
        count = len(record.fields) - len(self.compiled.taped.fields) * len(frame)
        fields = iter([b.load(tape, ZERO, n) for n in range(1 + (SEGMENTS in record.fields), count)] + frame)

        def taped_shape(spec: Leaf | ListSpec) -> _Shape:
            if isinstance(spec, ListSpec):
                return Packed.outlined(b, spec, fields)
            return [next(fields) for _ in range(rank_of(spec))]

        shapes, output_shapes = (
            [taped_shape(spec) for spec in specs if is_active(spec)]
            for specs in (self.argument_specs, self.output_specs)
        )
        seeds, shadows = self.seeds(), self.shadows()
        self.require_shapes(shadows, shapes, "its argument")
        require_apart(b, self.parameters)
        self.sweep_back(list(fields), seeds, output_shapes, shadows, shapes)

    def sweep_back(
        self, taped: Values, seeds: list[Given], seeded: list[_Shape], shadows: list[Place], shapes: list[_Shape]
    ) -> None:
        """Calls `reverse`. `seeded` has the shapes of the active outputs."""
        result_shapes, final_shapes = seeded[: len(seeds)], seeded[len(seeds) :]
        self.require_shapes(seeds, result_shapes, "the result")
        operands = [*taped, *buffers_of(map(self.seed, seeds, result_shapes))]
        rebound = [shadow for shadow in shadows if is_rebound(shadow.spec)]
        operands += [self.final(shadow, FALSE, shape)[0] for shadow, shape in zip(rebound, final_shapes, strict=True)]
        opened = self.open_shadows(shadows, shapes, FALSE)
        gradients = self.b.emit("call", operands + buffers_of(opened), self.gradient_types(), self.entries["reverse"])
        self.close_shadows(shadows, opened, iter(gradients), FALSE)

    # Parameters, in the order of the C function

    def arguments(self) -> list[Held]:
        b, declared = self.b, DeclaredExtents(self.b)
        given = [part for p in self.signature.parameters for part in self.inputs(p.name, p.spec, Role.ARGUMENT)]
        places = [part for part in given if isinstance(part, Place)]
        for place in places:
            if isinstance(place.spec, ArraySpec):
                declared.require(place, b.require_sound(place).extents)
        arguments: list[Held] = []
        for part in given:
            if isinstance(part, Place) and isinstance(part.spec, ListSpec):
                arguments.append(Packed.argument(b, part, declared))
                is_changed = any(leaf.written for leaf in declared_leaves(part.spec))
            else:
                arguments.append(self.leaf(part))
                is_changed = isinstance(part, Place) and is_rebound(part.spec)
            if is_changed and isinstance(part, Place):
                self.changed.append((part, arguments[-1]))
        return arguments

    def results(self) -> list[Place]:
        spec = self.signature.result
        return [] if spec is None else self.places("result", spec, Role.RESULT)

    def seeds(self) -> list[Given]:
        spec = self.signature.result
        return self.inputs("seed", spec, Role.SEED) if spec is not None and is_active(spec) else []

    def shadows(self) -> list[Place]:
        return [place for p in self.active_parameters for place in self.places(f"d_{p.name}", p.spec, Role.SHADOW)]

    def tape(self) -> Value:
        record = tape_record(self.compiled)
        tape = self.b.region.add_param(Buffer(record))
        self.b.require_pointer("tape", self.b.address(tape), layout_of(record).alignment, FALSE)
        return tape

    def inputs(self, name: str, spec: Spec, role: Role) -> list[Given]:
        if isinstance(spec, ScalarSpec):
            return [self.b.region.add_param(spec.type)]
        return [*self.places(name, spec, role)]

    def places(self, name: str, spec: Spec, role: Role) -> list[Place]:
        """The parts of a new parameter. The descriptors of an argument are checked later, as it is read."""

        def require_sound(part: Place, row: Value) -> None:
            if not isinstance(part.spec, ScalarSpec):
                self.b.require_sound(part)

        self.parameters.append(self.b.parameter(name, spec, role))
        if role is not Role.ARGUMENT:
            self.b.walk(self.parameters[-1], require_sound)
        return list(self.b.parts(self.parameters[-1]))

    def require_shapes(self, given: Iterable[Given], shapes: Iterable[_Shape], whose: str) -> None:
        for part, shape in zip(given, shapes, strict=True):
            if isinstance(part, Place) and isinstance(shape, Packed):
                shape.require_like(part, whose)
            elif isinstance(part, Place) and isinstance(shape, list) and shape:
                self.b.require_shape(part, shape, whose)

    # What goes in

    def leaf(self, part: Given) -> list[Value]:
        """As IR values. An argument's buffer is never null; that of a seed which was not given is."""
        b = self.b
        if not isinstance(part, Place):
            return [part]
        if not isinstance(part.spec, ArraySpec):
            return [b.scalar(part)]
        found = b.descriptor(part)
        absent = b.op("select", found.given, b.zeros(1), ZERO)
        buffer = b.pointer(part.spec.type, b.op("select", b.is_set(found.data), found.data, absent))
        return [buffer, found.size, *(b.op("select", found.given, extent, ZERO) for extent in found.extents)]

    def seed(self, part: Given, shape: _Shape) -> Held:
        """For `reverse`."""
        if isinstance(part, Place) and isinstance(shape, Packed):
            packed = shape.derivative()
            packed.gather(part)
            return packed
        if isinstance(part, Place) and isinstance(part.spec, ArraySpec) and isinstance(shape, list):
            return [self.buffer(part.spec.type, self.b.descriptor(part), shape)]
        return self.leaf(part)

    def final(self, shadow: Place, fresh: Value, shape: _Shape | None = None) -> list[Value]:
        """The seed for the final value of a rebound leaf: a copy of its shadow, if that has the `shape`."""
        b, spec = self.b, shadow.spec
        if isinstance(spec, ScalarSpec):
            return [b.op("select", fresh, const(spec.type, 0), b.scalar(shadow))]
        assert isinstance(spec, ArraySpec) and not isinstance(shape, Packed)
        found = b.descriptor(shadow)
        taken = b.all([found.given, b.op("not", fresh), TRUE if shape is None else b.same(found.extents, shape)])

        def copied() -> Values:
            copy = b.alloc(spec.type, [found.size])
            b.copy(b.address(copy), found.data, found.bytes)
            return [copy]

        (buffer,) = b.branch(taken, copied, lambda: [const(Buffer(spec.type))])
        return [buffer, *(b.op("select", taken, size, ZERO) for size in (found.size, *found.extents))]

    def buffer(self, type: Scalar, found: Descriptor, shape: Values) -> Value:
        """The host's, or zeroed workspace if it gave none."""
        b = self.b
        return b.branch(found.given, lambda: [b.pointer(type, found.data)], lambda: [b.zeroed(type, shape)])[0]

    def open_shadows(self, shadows: list[Place], shapes: list[_Shape], fresh: Value) -> list[Held]:
        b = self.b

        def opened(shadow: Place, shape: _Shape, number: int) -> Held:
            if isinstance(shape, Packed):
                packed = shape.derivative()
                b.branch(b.op("not", fresh), lambda: packed.gather(shadow))
                return packed
            if not isinstance(shadow.spec, ArraySpec):
                return []
            found = b.descriptor(shadow)
            cleared = TRUE if shadow.spec.rebound else FALSE if number in self.cleared else fresh
            b.branch(cleared, lambda: b.fill_with_zeros(b.pointer(BOOL, found.data), found.bytes))
            return [self.buffer(shadow.spec.type, found, shape)]

        held: list[Held] = []
        for shadow, shape in zip(shadows, shapes, strict=True):
            held.append(opened(shadow, shape, len(buffers_of(held))))
        return held

    # The call

    def augment(self, arguments: Values) -> tuple[list[Held], list[Value]]:
        """The outputs, and the first operands of `reverse`."""
        b, taped = self.b, self.compiled.taped
        if not is_framed(self.compiled):
            return self.run("augmented", arguments, [field.type for field in taped.fields])
        frame = b.alloc(taped, [ONE], Space.STACK)
        b.fill_with_zeros(frame, integer(layout_of(taped).size))  # its padding goes to the host too
        return self.run("augmented", [frame, *arguments])[0], [frame]

    def frame_in(self, tape: Value) -> Value:
        """The address of the taped values."""
        offsets = layout_of(tape_record(self.compiled)).offsets
        return self.b.op("add", self.b.address(tape), integer(offsets[-len(self.compiled.taped.fields)]))

    def gradient_types(self) -> list[Type]:
        return [spec.type for spec in self.argument_specs if isinstance(spec, ScalarSpec) and spec.active]

    def run(self, mode: str, operands: Values, more: Iterable[Type] = ()) -> tuple[list[Held], list[Value]]:
        """The outputs, and the values of the types `more` that follow them."""
        types = [type for leaf in leaves(self.signature.outputs) for type in ir_types(leaf)]
        returned = iter(self.b.emit("call", operands, [*types, *more], self.entries[mode]))

        def output(spec: Leaf | ListSpec) -> Held:
            if isinstance(spec, ListSpec):
                return Packed.collected(self.b, spec, returned)
            return [next(returned) for _ in ir_types(spec)]

        return list(map(output, self.output_specs)), list(returned)

    # What goes back

    def close_shadows(self, shadows: list[Place], opened: list[Held], gradients: Iterator[Value], fresh: Value) -> None:
        b = self.b
        for shadow, held in zip(shadows, opened, strict=True):
            if isinstance(held, Packed):
                held.scatter(shadow)
            elif isinstance(spec := shadow.spec, ScalarSpec):
                before = b.op("select", TRUE if spec.rebound else fresh, const(spec.type, 0), b.scalar(shadow))
                b.set_scalar(shadow, b.op("add", before, next(gradients)))

    def deliver(self, results: list[Place], outputs: list[Held]) -> None:
        """Takes the changes to the arguments to the host, and then the result."""
        values, finals = outputs[: len(results)], iter(outputs[len(results) :])
        for place, held in self.changed:
            if isinstance(held, Packed):
                held.scatter(place, only_written=True)
            else:
                self.give(place, next(finals))
        self.require_shapes(results, map(shape_of, values), "the function's result")
        for place, value in zip(results, values, strict=True):
            self.give(place, value)

    def give(self, place: Place, held: Held) -> None:
        b = self.b

        def give_array(buffer: Value, size: Value, *extents: Value) -> None:
            found = b.descriptor(place)
            reused = found.given if place.role.is_output else FALSE  # a rebound field's old array is left alone
            (to,) = b.branch(reused, lambda: [found.data], lambda: [b.keep_in_context(place, extents)])
            b.copy(to, b.address(buffer), b.op("mul", size, integer(place.element.size)))

        if isinstance(place.spec, ScalarSpec) and isinstance(held, list):
            b.set_scalar(place, held[0])
        else:
            b.branch(place.present, lambda: held.deliver(place) if isinstance(held, Packed) else give_array(*held))


def is_rebound(spec: Spec) -> bool:
    return isinstance(spec, Leaf) and spec.rebound


def shape_of(held: Held) -> _Shape:
    return held if isinstance(held, Packed) else held[2:]


def shapes_of(specs: list[Leaf | ListSpec], values: list[Held]) -> list[_Shape]:
    """Of the active ones."""
    return [shape_of(held) for spec, held in zip(specs, values, strict=True) if is_active(spec)]


def spread(values: list[Held]) -> list[Value]:
    return [value for held in values for value in (held.spread() if isinstance(held, Packed) else held)]


def buffers_of(derivatives: Iterable[Held]) -> list[Value]:
    return [value for held in derivatives for value in (held.values.values() if isinstance(held, Packed) else held)]


_MODES: dict[str, Callable[[Wrapper], None]] = {
    "primal": Wrapper.primal,
    "vjp": Wrapper.vjp,
    "augmented": Wrapper.augmented,
    "reverse": Wrapper.reverse,
}
