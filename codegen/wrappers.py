"""The C interface of each mode, written in the IR: check what the host passed, call the mode, hand back what it gave.

A wrapper's parameters are those of its C function, without the context. Nothing is written before all checks are done.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TypeAlias

from adcc.codegen.host import Array, Host, Place
from adcc.codegen.layout import layout_of, tape_record
from adcc.ir.builder import Values
from adcc.ir.nodes import FALSE, ZERO, Function, Region, Value, const, integer
from adcc.ir.ops import Space, Status
from adcc.ir.signature import ArraySpec, Compiled, Leaf, ScalarSpec, Spec, ir_types, is_active, leaves
from adcc.ir.types import BOOL, Buffer, Type

_Input: TypeAlias = Value | Array
_Output: TypeAlias = tuple[Place, Array | None]


def wrapper(compiled: Compiled, mode: str, callee: str, tape_id: int) -> Function:
    """`callee` is the mode's entry. The wrapper of vjp serves grad too: a last parameter says to set the gradients."""
    built = _Wrapper(compiled, callee, tape_id)
    _MODES[mode](built)
    return Function(mode, built.b.region, compiled.signature.span)


class _Wrapper:
    def __init__(self, compiled: Compiled, callee: str, tape_id: int) -> None:
        self.compiled, self.signature, self.callee, self.tape_id = compiled, compiled.signature, callee, tape_id
        self.b = Host(Region(), compiled.signature.span)
        self.read: list[Array] = []
        self.written: list[Array] = []
        self.named_extents: dict[str, tuple[Value, str]] = {}
        self.argument_leaves = list(leaves(self.signature.arguments))
        self.result_leaves = list(leaves(self.signature.result))

    # The modes

    def primal(self) -> None:
        arguments, results = self.arguments(), self.results()
        self.b.require_apart(self.written, self.read)
        self.deliver(results, self.call(self.spread(arguments), self.result_types()))

    def vjp(self) -> None:
        b = self.b
        arguments, results, seeds, gradients = self.arguments(), self.results(), self.seeds(), self.gradients()
        fresh = b.region.add_param(BOOL)
        shapes = [array.extents for array in _active_arrays(self.argument_leaves, arguments)]
        shadows = [array for _, array in gradients if array]
        self.require_shapes(shadows, shapes, "its argument")
        b.require_apart(self.written, self.read)

        def clear_shadows() -> None:
            for shadow in shadows:
                b.fill_with_zeros(b.pointer(shadow.type, shadow.data), b.bytes_of(shadow.type, shadow.size))

        buffers = self.buffers(shadows, shapes)
        b.branch(fresh, clear_shadows)
        operands = [*self.spread(arguments), *self.spread(seeds), *buffers]
        returned = self.call(operands, self.result_types() + self.gradient_types())
        self.deliver(results, returned)
        self.add_gradients(gradients, returned, fresh)

    def augmented(self) -> None:
        b, record = self.b, tape_record(self.compiled)
        # The tape is the last parameter, but must be zeroed whichever check fails.
        tape = self.tape()
        b.fill_with_zeros(tape, integer(layout_of(record).size))
        parameter = b.region.params.pop()
        arguments, results = self.arguments(), self.results()
        b.region.params.append(parameter)
        b.require_apart(self.written, self.read)

        taped_types = [field.type for field in self.compiled.taped.fields]
        returned = self.call(self.spread(arguments), self.result_types() + taped_types)
        result_shapes = self.deliver(results, returned)
        shapes = [array.extents for array in _active_arrays(self.argument_leaves, arguments)] + result_shapes
        segments = b.emit("take_tape", [], [Buffer(BOOL)]) if self.compiled.taped.buffer_fields else []
        fields = [integer(self.tape_id), *segments, *(extent for shape in shapes for extent in shape), *returned]
        for position, value in enumerate(fields):
            b.store(tape, ZERO, value, position)

    def reverse(self) -> None:
        b, tape = self.b, self.tape()
        ours = b.op("eq", b.load(tape, ZERO, 0), integer(self.tape_id))
        b.require(ours, Status.BAD_TAPE, "the tape is zeroed, freed, or from another function or build")
        first = 1 + bool(self.compiled.taped.buffer_fields)
        fields = iter([b.load(tape, ZERO, n) for n in range(first, len(tape_record(self.compiled).fields))])
        shapes, result_shapes = (
            [[next(fields) for _ in leaf.extents] for leaf in group if isinstance(leaf, ArraySpec) and leaf.active]
            for group in (self.argument_leaves, self.result_leaves)
        )
        seeds, gradients = self.seeds(), self.gradients()
        seed_arrays, shadows = [seed for seed in seeds if isinstance(seed, Array)], [a for _, a in gradients if a]
        self.require_shapes(seed_arrays, result_shapes, "the result")
        self.require_shapes(shadows, shapes, "its argument")
        b.require_apart(self.written, self.read)

        seed_buffers = iter(self.buffers(seed_arrays, result_shapes))
        operands = [*fields, *(next(seed_buffers) if isinstance(seed, Array) else seed for seed in seeds)]
        returned = self.call(operands + self.buffers(shadows, shapes), self.gradient_types())
        self.add_gradients(gradients, returned, FALSE)

    # Parameters, in the order of the C function

    def arguments(self) -> list[_Input]:
        return [leaf for p in self.signature.parameters for leaf in self.inputs(p.name, p.spec, is_seed=False)]

    def results(self) -> list[_Output]:
        spec = self.signature.result
        return [] if spec is None else list(map(self.output, self.b.places("result", spec, optional=True)))

    def seeds(self) -> list[_Input]:
        spec = self.signature.result
        return list(self.inputs("seed", spec, is_seed=True)) if spec is not None and is_active(spec) else []

    def gradients(self) -> list[_Output]:
        active = [parameter for parameter in self.signature.parameters if is_active(parameter.spec)]
        places = [place for p in active for place in self.b.places(f"d_{p.name}", p.spec, optional=True)]
        return [self.output(place) for place in places if place.spec.active]

    def tape(self) -> Value:
        record = tape_record(self.compiled)
        tape = self.b.region.add_param(Buffer(record))
        self.b.require_pointer("tape", self.b.address(tape), layout_of(record).alignment, FALSE)
        return tape

    def inputs(self, name: str, spec: Spec, *, is_seed: bool) -> Iterator[_Input]:
        if isinstance(spec, ScalarSpec):
            yield self.b.region.add_param(spec.type)
            return
        for place in self.b.places(name, spec, optional=is_seed):
            if is_seed and not place.spec.active:
                continue
            if isinstance(place.spec, ScalarSpec):
                yield self.b.scalar(place)
                continue
            array = self.b.array(place, optional=is_seed)
            (self.written if place.spec.written and not is_seed else self.read).append(array)
            if not is_seed:
                self.require_declared(array, place.spec)
            yield array

    def output(self, place: Place) -> _Output:
        if isinstance(place.spec, ScalarSpec):
            return place, None
        self.written.append(self.b.array(place, optional=True))
        return place, self.written[-1]

    # Checks

    def require_declared(self, array: Array, spec: ArraySpec) -> None:
        b = self.b
        for axis, (extent, declared) in enumerate(zip(array.extents, spec.extents, strict=True)):
            problem = f"axis {axis} of {array.name} has size {{}}, but"
            if isinstance(declared, int):
                fits = b.op("eq", extent, integer(declared))
                b.require(fits, Status.BAD_SHAPE, f"{problem} must have size {declared}", extent)
            elif declared is not None:
                first, source = self.named_extents.setdefault(declared, (extent, array.name))
                message = f"{problem} {declared} is {{}} in {source}"
                b.require(b.op("eq", extent, first), Status.BAD_SHAPE, message, extent, first)

    def require_shapes(self, arrays: list[Array], shapes: list[list[Value]], whose: str) -> None:
        for array, shape in zip(arrays, shapes, strict=True):
            self.b.require_shape(array, shape, whose)

    # The call

    def spread(self, inputs: list[_Input]) -> list[Value]:
        """As IR values. An argument's buffer is never null; that of a seed which was not given is."""
        b, values = self.b, []
        for item in inputs:
            if isinstance(item, Array):
                absent = b.op("select", item.given, b.zeros(1), ZERO)
                buffer = b.pointer(item.type, b.op("select", b.is_set(item.data), item.data, absent))
                values += [buffer, item.size, *(b.op("select", item.given, extent, ZERO) for extent in item.extents)]
            else:
                values.append(item)
        return values

    def buffers(self, arrays: list[Array], shapes: list[list[Value]]) -> list[Value]:
        """The host's buffers, and zeroed workspace for those that it did not give."""
        b = self.b

        def buffer(array: Array, shape: list[Value]) -> Value:
            def zeroed() -> Values:
                made = b.alloc(array.type, shape)
                b.fill_with_zeros(made, b.bytes_of(array.type, b.product(shape)))
                return [made]

            return b.branch(array.given, lambda: [b.pointer(array.type, array.data)], zeroed)[0]

        return list(map(buffer, arrays, shapes))

    def result_types(self) -> list[Type]:
        return [type for leaf in self.result_leaves for type in ir_types(leaf)]

    def gradient_types(self) -> list[Type]:
        return [leaf.type for leaf in self.argument_leaves if isinstance(leaf, ScalarSpec) and leaf.active]

    def call(self, operands: Values, types: list[Type]) -> Iterator[Value]:
        return iter(self.b.emit("call", operands, types, self.callee))

    # What goes back

    def deliver(self, results: list[_Output], returned: Iterator[Value]) -> list[list[Value]]:
        """Take the result from `returned` to the host, and give the shapes of its active arrays."""
        values = [[next(returned) for _ in ir_types(place.spec)] for place, _ in results]
        arrays = [(place, array, value) for (place, array), value in zip(results, values, strict=True) if array]
        for _, array, (_, _, *extents) in arrays:
            self.b.require_shape(array, extents, "the function's result")
        for (place, target), value in zip(results, values, strict=True):
            if target:
                self.deliver_array(place, target, *value)
            else:
                self.b.set_scalar(place, value[0])
        return [value[2:] for place, _, value in arrays if place.spec.active]

    def deliver_array(self, place: Place, target: Array, buffer: Value, size: Value, *extents: Value) -> None:
        b = self.b

        def keep_in_context() -> Values:
            kept = b.alloc(target.type, [size], Space.RESULT)
            b.set_descriptor(place, kept, extents)
            return [kept]

        def copy() -> None:
            (to,) = b.branch(target.given, lambda: [b.pointer(target.type, target.data)], keep_in_context)
            b.emit("call", [to, buffer, b.bytes_of(target.type, size)], attr="adcc.copy")

        b.branch(place.present, copy)

    def add_gradients(self, gradients: list[_Output], returned: Iterator[Value], fresh: Value) -> None:
        b = self.b
        for place, gradient in zip((place for place, array in gradients if not array), returned, strict=True):
            b.set_scalar(place, b.op("add", b.op("select", fresh, const(gradient.type, 0), b.scalar(place)), gradient))


def _active_arrays(specs: list[Leaf], inputs: list[_Input]) -> list[Array]:
    return [item for spec, item in zip(specs, inputs, strict=True) if isinstance(item, Array) and spec.active]


_MODES: dict[str, Callable[[_Wrapper], None]] = {
    "primal": _Wrapper.primal,
    "vjp": _Wrapper.vjp,
    "augmented": _Wrapper.augmented,
    "reverse": _Wrapper.reverse,
}
