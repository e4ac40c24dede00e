"""What the prelude is written in, beside the language itself. Only broadcasting checks shapes."""

from __future__ import annotations

import numpy as np

from adcc.frontend import arrays, calls, heap, indexing, iteration, masks, operators, raising, sizes, writes
from adcc.frontend.constants import is_same_array, lift, machine_type, python_int
from adcc.frontend.forms import covering, dense_strides, promoted
from adcc.frontend.merging import branch
from adcc.frontend.registry import Primitive, attribute, implements
from adcc.frontend.tracer import Tracer
from adcc.frontend.values import Array, Limit, Maybe, Number, Rows, Static, Tuple, Val, static_value
from adcc.frontend.values import is_static as is_static_value
from adcc.ir.nodes import TRUE, Value
from adcc.ir.ops import Failure, Product, Status
from adcc.ir.source import CompileError
from adcc.ir.types import F64, I64, Scalar


def _integers(t: Tracer, values: Val) -> list[Value]:
    return [t.integer(item) for item in iteration.unpacked(t, values)]


def _tuple(values: tuple[Value, ...] | list[Value]) -> Tuple:
    return Tuple(tuple(map(python_int, values)))


def _type(dtype: Val) -> Scalar:
    return machine_type(static_value(dtype, "a dtype"))


# Build time


at_build_time = calls.at_build_time


@Primitive
def is_static(t: Tracer, value: Val) -> Val:
    return lift(t, is_static_value(value))


@Primitive
def static(t: Tracer, value: Val, what: Val) -> Val:
    """`value`, which is refused unless it is known at build time."""
    static_value(value := heap.contents(t, value), static_value(what))
    return value


@Primitive
def refuse(t: Tracer, message: Val, hint: Val) -> None:
    raise CompileError("...".join(raising.message(message)[0]), hint=static_value(hint))


@Primitive
def has_fixed_length(t: Tracer, sequence: Val) -> Val:
    """Whether each item of a list or a tuple is traced for itself."""
    return lift(t, not isinstance(heap.contents(t, sequence), Rows))


@Primitive
def item_dtype(t: Tracer, sequence: Val) -> Val:
    """Of the numbers in a list of run-time length, or None if it holds other things."""
    item = getattr(heap.contents(t, sequence), "element", None)
    item = item.value if isinstance(item, Maybe) else item
    return Static(item.type.dtype if isinstance(item, Number) else None)


@Primitive
def result_type(t: Tracer, *values: Val) -> Val:
    return Static(promoted(arrays.numeric(t, value) for value in values).dtype)


# Numbers


@Primitive
def operation(t: Tracer, name: Val, *operands: Val) -> Val:
    """A scalar operation of the IR. The operands must have the types that it takes."""
    return Number(t.b.op(static_value(name), *(t.number(operand).ir for operand in operands)))


@Primitive
def horner(t: Tracer, coefficients: Val, x: Val) -> Val:
    """A polynomial as straight code, however long. The constant term comes first."""
    at = t.number(x)
    total, *lower = (arrays.cast(t, t.number(c), at.type).ir for c in reversed(iteration.unpacked(t, coefficients)))
    for coefficient in lower:
        total = t.b.op("add", t.b.op("mul", total, at.ir), coefficient)
    return Number(total)


@Primitive
def select(t: Tracer, condition: Val, chosen: Val, other: Val) -> Val:
    """`chosen if condition else other`. For numbers there is no branch, and the result has the promoted type."""
    holds = operators.truth(t, condition)
    if not (isinstance(chosen, Number) and isinstance(other, Number)):
        return branch(t, holds, lambda: chosen, lambda: other)
    type = covering(chosen, other)
    sides = [arrays.cast(t, side, type).ir for side in (chosen, other)]
    return Number(t.b.op("select", holds, *sides), chosen.weak and other.weak)


@Primitive
def cast(t: Tracer, number: Val, dtype: Val) -> Val:
    """A NumPy scalar."""
    return arrays.cast(t, t.number(number), _type(dtype))


@Primitive
def python_scalar(t: Tracer, number: Val) -> Val:
    given = t.number(number)
    return Number(t.b.convert(given.ir, {"f": F64, "i": I64}.get(given.type.dtype.kind, given.type)), weak=True)


@Primitive
def as_index(t: Tracer, number: Val) -> Val:
    """A Python int, from an integer of any type."""
    return python_int(t.integer(number))


@Primitive
def as_extent(t: Tracer, number: Val) -> Val:
    """One that is not negative. It is checked not to be too big for an array."""
    return python_int(sizes.clamped(t, t.integer(number)))


@Primitive
def size_of(t: Tracer, shape: Val) -> Val:
    """The product of the extents, which is checked not to wrap."""
    return python_int(sizes.product(t, _integers(t, shape)))


@Primitive
def require(t: Tracer, condition: Val, exception: Val, message: Val, status: Val = Static("RAISED")) -> None:  # noqa: B008
    """Like `if not condition: raise`, with the name of a C status too. The message may be an f-string."""
    parts, details = raising.message(message)
    cls = static_value(exception)
    name = cls if isinstance(cls, Limit) else raising.exception_name(t, cls)
    problem = Failure(Status[static_value(status)].value, Limit(name) if cls is OverflowError else name, parts)
    t.check(operators.truth(t, condition), problem, *details)


# Arrays. Where these read an array, a number serves as one of rank 0.


@Primitive
def numeric(t: Tracer, value: Val) -> Val:
    """A number or an array as it is, and a sequence as an array."""
    return arrays.numeric(t, value)


@Primitive
def broadcast_shape(t: Tracer, *shapes: Val) -> Val:
    return _tuple(arrays.broadcast_shape(t, [_integers(t, shape) for shape in shapes]))


@implements(np.shape)
@attribute("shape")
@Primitive
def shape(t: Tracer, array: Val) -> Val:
    return _tuple(arrays.shape_of(arrays.numeric(t, array)))


@implements(np.ndim)
@attribute("ndim")
@Primitive
def ndim(t: Tracer, a: Val) -> Val:
    return lift(t, len(arrays.shape_of(arrays.numeric(t, a))))


@attribute("dtype")
@Primitive
def dtype(t: Tracer, array: Val) -> Val:
    return Static(arrays.numeric(t, array).type.dtype)


@Primitive
def strides(t: Tracer, array: Val) -> Val:
    """In elements."""
    return _tuple(arrays.as_array(t, array).strides)


@Primitive
def is_dense(t: Tracer, array: Val) -> Val:
    """True if the array is known at build time to be row-major without gaps."""
    return lift(t, arrays.as_array(t, array).is_dense)


@Primitive
def allocate(t: Tracer, shape: Val, dtype: Val) -> Val:
    """An array of unset elements. No extent may be negative; write `max(n, 0)`, as `range` does, to make that known."""
    extents = [sizes.extent(t, n) for n in _integers(t, shape)]
    return arrays.dense(t, t.b.alloc(_type(dtype), extents), extents)


@Primitive
def tabulate(t: Tracer, shape: Val, function: Val) -> Val:
    """An array of `function(indices)`, which must write no array. Later passes fuse these."""
    extents = [sizes.extent(t, n) for n in _integers(t, shape)]
    return arrays.tabulate(t, extents, lambda indices: t.number(calls.call(t, function, [_tuple(indices)])))


@Primitive
def elementwise(t: Tracer, function: Val, *operands: Val) -> Val:
    """`function` of the elements of the operands, which are broadcast; a number if none has an axis."""
    given = [arrays.numeric(t, operand) for operand in operands]
    return arrays.elementwise(t, lambda numbers: t.number(calls.call(t, function, numbers)), given)


@Primitive
def view(t: Tracer, array: Val, shape: Val, strides: Val | None = None, offset: Val | None = None) -> Val:
    """Another view of an array's memory, by default row-major. Its elements must be distinct if it is written."""
    source = arrays.as_array(t, array)
    extents = tuple(sizes.trusted(t, n) for n in _integers(t, shape))
    start = t.b.op("add", source.offset, t.integer(offset)) if offset else source.offset
    return Array(
        source.buffer, start, extents, tuple(_integers(t, strides)) if strides else dense_strides(t.b, extents)
    )


@Primitive
def twin(t: Tracer, array: Val, function: Val | None = None) -> Val:
    """A dense copy, optionally through `function`, where NumPy may give a view."""
    source = arrays.as_array(t, array)
    return arrays.twin(t, source, lambda x: t.number(calls.call(t, function, [x])) if function else x)


@Primitive
def copy_into(t: Tracer, target: Val, source: Val) -> None:
    """Of a number, or of an array that has the target's shape and shares no element with it."""
    arrays.write(t, arrays.as_array(t, target), arrays.numeric(t, source))


@Primitive
def assign_changes(t: Tracer, target: Val, source: Val, changed: Val) -> None:
    """`target[...] = source`, for a source that repeats the target outside the mask `changed`."""
    arrays.assign(t, arrays.as_array(t, target), arrays.numeric(t, source), arrays.numeric(t, changed))


@Primitive
def read_only(t: Tracer, array: Val) -> Val:
    """The same view. A program that may write through it is refused later."""
    return writes.read_only(t.b, arrays.as_array(t, array))


@Primitive
def element(t: Tracer, array: Val, indices: Val) -> Val:
    return arrays.element(t, arrays.numeric(t, array), _integers(t, indices))


@Primitive
def set_element(t: Tracer, array: Val, indices: Val, number: Val) -> None:
    target = arrays.as_array(t, array)
    value = arrays.cast(t, t.number(number), target.type)
    t.store(target.buffer, arrays.position(t, target, _integers(t, indices)), value.ir)


@Primitive
def same_item(t: Tracer, one: Val, other: Val) -> Val:
    """As a sequence compares its items: an array is equal to itself."""
    return Number(TRUE if is_same_array(t, one, other) else operators.equal(t, one, other), weak=True)


@Primitive
def may_overlap(t: Tracer, one: Val, other: Val) -> Val:
    """False if they are known at build time not to be arrays with an element in common."""
    return lift(t, arrays.may_overlap(one, other))


@Primitive
def write_under(t: Tracer, target: Val, index: Val, write: Val) -> None:
    """Call `write`, which is an error if it changes `index` through `target`."""
    masks.write_under(t, arrays.as_array(t, target), index, lambda: calls.call(t, write, []))


@Primitive
def offsets(t: Tracer, array: Val, index: Val) -> Val:
    """Those of the elements of `array[index]`, for `view(array, (), (), offset)`. Bounds are checked."""
    return indexing.offsets(t, arrays.as_array(t, array), index)


@Primitive
def add_to_element(t: Tracer, array: Val, indices: Val, number: Val) -> None:
    """Such additions may be reordered, and their derivative needs no tape. Not for booleans."""
    target = arrays.as_array(t, array)
    value = arrays.cast(t, t.number(number), target.type)
    position = arrays.position(t, target, _integers(t, indices))
    if t.inactive_since is None:
        t.b.accumulate(target.buffer, position, value.ir)
    else:  # the sum loses its derivative, as that of `+=` does
        t.store(target.buffer, position, t.b.op("add", t.b.load(target.buffer, position), value.ir))


@Primitive
def tabulate_sums(t: Tracer, shape: Val, dtype: Val, terms: Val, function: Val) -> Val:
    """An array of the sums of `function(term, indices)` over the shape `terms`, which is looped over outermost."""
    extents = [sizes.extent(t, n) for n in _integers(t, shape)]
    sums = arrays.dense(t, t.b.clear(t.b.alloc(_type(dtype), extents), t.b.product(extents)), extents)
    outer, before = _integers(t, terms), dict(t.state)

    def add(indices: list[Value]) -> None:
        term, place = indices[: len(outer)], indices[len(outer) :]
        value = t.number(calls.call(t, function, [_tuple(term), _tuple(place)]))
        t.b.accumulate(sums.buffer, arrays.position(t, sums, place), arrays.cast(t, value, sums.type).ir)

    t.b.nest([*outer, *extents], add)
    t.state = before
    return sums


@Primitive
def matmul_into(t: Tracer, a: Val, b: Val, out: Val, **how: Val) -> None:
    """The product of float matrices of one dtype, by the kernel, with the keywords of `Product`.

    The elements of `out` are none of those of `a` and `b`.
    """
    left, right, target = (arrays.as_array(t, matrix) for matrix in (a, b, out))
    operands = [value for m in (left, right, target) for value in (m.buffer, m.offset, *m.strides)]
    attr = Product(**{name: static_value(flag) for name, flag in how.items()})
    t.b.emit("matmul", [*target.shape, left.shape[1], *operands], attr=attr)
