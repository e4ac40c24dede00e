"""The operations on arrays from which all others are made: elements, new arrays, broadcasting and assignment."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence

import numpy as np

from adcc.frontend import calls
from adcc.frontend.forms import dense_strides
from adcc.frontend.tracer import Tracer, Twin, Unreachable
from adcc.frontend.values import Array, Choice, Number, Static, Val, python_type
from adcc.ir.builder import Builder, Values
from adcc.ir.nodes import ONE, ZERO, Value, const
from adcc.ir.ops import Status, failure
from adcc.ir.types import BOOL, F32, F64, FLOATS, I32, I64, Scalar

Numeric = Array | Number
_TOO_LARGE = failure(Status.RAISED, "OverflowError", "Python integer {} out of bounds for int32")


def numeric(t: Tracer, value: Val) -> Numeric:
    value = t.present(value)
    if issubclass(python_type(value), tuple | list | range):
        value = calls.call(t, Static(np.array), [value])
    elif isinstance(value, Choice) or issubclass(python_type(value), enum.IntEnum):
        return Number(t.number(value).ir)  # to NumPy, only `int` itself adapts to the other operand
    return value if isinstance(value, Array | Number) else t.wrong_type(value, "a number or an array")


def shape_of(value: Numeric) -> tuple[Value, ...]:
    return value.shape if isinstance(value, Array) else ()


def shape_text(shape: Values) -> str:
    """The template of a shape in a message."""
    return "({},)" if len(shape) == 1 else f"({', '.join(['{}'] * len(shape))})"


def may_overlap(one: Val, other: Val) -> bool:
    """Whether they are arrays that may have an element in common."""
    if not (isinstance(one, Array) and isinstance(other, Array) and one.type is other.type):
        return False
    newer = max(one.buffer, other.buffer, key=lambda buffer: buffer.serial)
    return one.buffer is other.buffer or not newer.made_by("alloc", "map")


def cast(t: Tracer, number: Number, type: Scalar) -> Number:
    converted = t.b.convert(number.ir, type)
    if number.weak and number.type is I64 and type is I32:
        t.check(t.b.op("eq", t.b.convert(converted, I64), number.ir), _TOO_LARGE, number.ir)
    narrows = number.type is F64 and type is F32
    return Number(t.watch(converted, number.ir) if narrows else converted)


def position(t: Tracer, array: Array, indices: Values) -> Value:
    steps = (t.b.op("mul", index, stride) for index, stride in zip(indices, array.strides, strict=True))
    return t.b.sum([array.offset, *steps])


def element(t: Tracer, value: Numeric, indices: Values) -> Number:
    """The indices must be in bounds."""
    return Number(t.b.load(value.buffer, position(t, value, indices))) if isinstance(value, Array) else value


def layer(b: Builder, array: Array, index: Value) -> Array:
    """The view at an index of the first axis, which must be in bounds."""
    offset = b.op("add", array.offset, b.op("mul", index, array.strides[0]))
    return Array(array.buffer, offset, array.shape[1:], array.strides[1:])


def dense(t: Tracer, buffer: Value, shape: Values) -> Array:
    return Array(buffer, ZERO, tuple(shape), dense_strides(t.b, shape))


def tabulate(t: Tracer, shape: Values, function: Callable[[list[Value]], Number]) -> Array:
    before = dict(t.state)

    def body(indices: list[Value]) -> Value:
        try:
            return function(indices).ir
        except Unreachable:  # the array is empty, or the call fails
            return const(F64)

    buffer = t.b.map(shape, body)
    t.state = before
    return dense(t, buffer, shape)


def as_array(t: Tracer, value: Val) -> Array:
    operand = numeric(t, value)
    return operand if isinstance(operand, Array) else tabulate(t, (), lambda _: operand)


def copy_of(t: Tracer, array: Array) -> Array:
    return tabulate(t, array.shape, lambda indices: element(t, array, indices))


def zeros_like(t: Tracer, value: Numeric) -> Array:
    return tabulate(t, shape_of(value), lambda _: Number(const(value.type)))


def twin(t: Tracer, original: Array, change: Callable[[Number], Number] = lambda x: x) -> Array:
    """A copy, where NumPy may give a view. A program that could tell the difference is refused later."""
    copy = tabulate(t, original.shape, lambda indices: change(element(t, original, indices)))
    assert copy.buffer.op is not None
    t.program.twins.append(Twin(original.buffer, copy.buffer.op))
    return copy


def broadcast_shape(t: Tracer, shapes: Sequence[Values], error: type = ValueError) -> tuple[Value, ...]:
    b, rank = t.b, max(map(len, shapes), default=0)
    shaped = [shape for shape in shapes if shape]
    text = "operands could not be broadcast together with shapes " + " ".join(map(shape_text, shaped))
    problem, result = failure(Status.BAD_SHAPE, error.__name__, text), []
    for axis in range(-rank, 0):
        whole, *others = (shape[axis] for shape in shaped if len(shape) >= -axis)
        for extent in others:
            fits = b.any([b.op("eq", whole, extent), b.op("eq", whole, ONE), b.op("eq", extent, ONE)])
            t.check(fits, problem, *(detail for shape in shaped for detail in shape))
            whole = b.op("broadcast", whole, extent)
        result.append(whole)
    return tuple(result)


def require_fit(t: Tracer, shape: Values, target: Values) -> None:
    """That `shape` broadcasts to `target`, after dropping any leading axes of extent 1."""
    b, padded = t.b, [*[ONE] * len(shape), *target]
    pairs = zip(shape[::-1], padded[::-1], strict=False)
    fits = b.all(b.op("or", b.op("eq", extent, whole), b.op("eq", extent, ONE)) for extent, whole in pairs)
    text = f"could not broadcast input array from shape {shape_text(shape)} into shape {shape_text(target)}"
    t.check(fits, failure(Status.BAD_SHAPE, "ValueError", text), *shape, *target)


def broadcast_element(t: Tracer, value: Numeric, indices: Values, whole: Values) -> Number:
    shape = shape_of(value)
    axes = zip(indices[::-1], shape[::-1], whole[::-1], strict=False)
    stretched = [t.b.op("stretch", *axis) for axis in axes][::-1]
    return element(t, value, [*[ZERO] * (len(shape) - len(stretched)), *stretched])


def elementwise(
    t: Tracer, function: Callable[[list[Number]], Number], operands: Sequence[Numeric], shape: Values | None = None
) -> Numeric:
    """A new array, or a number if the shape is empty. The shape is that of the operands' broadcast unless given."""
    whole = broadcast_shape(t, [shape_of(operand) for operand in operands]) if shape is None else shape
    for operand in () if shape is None else operands:
        require_fit(t, shape_of(operand), whole)

    def at(indices: list[Value]) -> Number:
        return function([broadcast_element(t, operand, indices, whole) for operand in operands])

    return tabulate(t, whole, at) if whole else Number(at([]).ir)


def prepared(t: Tracer, value: Numeric, shape: Values, type: Scalar) -> Numeric:
    """The right side of an assignment, read in full before anything is written, since the two may overlap."""
    if isinstance(value, Number):
        if value.type.dtype.kind == "f" and type.dtype.kind == "i":
            value = t.number(calls.call(t, Static(int), [value]))
        return cast(t, value, type)
    return elementwise(t, lambda numbers: cast(t, numbers[0], type), [value], shape)


def write(t: Tracer, target: Array, value: Numeric, changed: Numeric | None = None) -> None:
    """`value` is a number, or a new array of the target's shape.

    Outside the mask `changed`, it repeats the target. Storing it there too saves a branch, but in an inactive function
    it would cost those elements their derivatives.
    """

    def store(indices: list[Value]) -> None:
        t.store(target.buffer, position(t, target, indices), cast(t, element(t, value, indices), target.type).ir)

    def store_if_changed(indices: list[Value]) -> None:
        assert changed is not None
        t.b.branch(t.b.convert(broadcast_element(t, changed, indices, target.shape).ir, BOOL), lambda: store(indices))

    is_choosy = changed and t.inactive_since is not None and target.type in FLOATS
    t.b.nest(target.shape, store_if_changed if is_choosy else store)


def assign(t: Tracer, target: Array, value: Numeric, changed: Numeric | None = None) -> None:
    if value != target:
        write(t, target, prepared(t, value, target.shape, target.type), changed)
