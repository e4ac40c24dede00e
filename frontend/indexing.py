"""Subscripts of arrays and sequences."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import dataclass, replace
from types import FunctionType

import numpy as np

from adcc.frontend import arrays, calls, choices, heap, iteration, masks, objects, operators
from adcc.frontend.constants import lift, python_int, table
from adcc.frontend.registry import FUNCTIONS
from adcc.frontend.tracer import Tracer
from adcc.frontend.values import (
    NONE,
    Array,
    Limit,
    List,
    Maybe,
    Mutable,
    Number,
    Range,
    Rows,
    Slice,
    Static,
    Stream,
    Tuple,
    Val,
    describe,
    is_static,
    parts,
    python_type,
    static_value,
)
from adcc.ir.builder import Values
from adcc.ir.intervals import Interval, interval
from adcc.ir.nodes import FALSE, ONE, ZERO, Const, Value, integer
from adcc.ir.ops import Status, failure
from adcc.ir.source import CompileError
from adcc.ir.types import BOOL, I64, INTEGERS

_ELLIPSIS, _EVERYTHING = Static(...), Slice((NONE, NONE, NONE))
_OUT_OF_RANGE = failure(Status.OUT_OF_BOUNDS, "IndexError", "index {} is out of range for a sequence of length {}")
_TUPLE_LENGTH = failure(
    Status.OUT_OF_BOUNDS,
    Limit("IndexError"),
    "this tuple has {} indices, but was compiled to have {}: write them out, as in a[k[0], k[1]]",
)
_TOO_DEEP = failure(Status.BAD_SHAPE, "ValueError", "this sequence is nested more deeply than its target has axes")
_ZERO_STEP = failure(Status.RAISED, "ValueError", "slice step cannot be zero")
_Gather = tuple[Array, Value | None, Value]  # indices along an axis, its extent if they may be negative, and its stride


@dataclass
class _Selection:
    """What a subscript selects: a view, into whose axes those of the index arrays' broadcast are inserted."""

    view: Array
    gathers: list[_Gather]
    gathered: tuple[Value, ...]
    insert_at: int

    @property
    def shape(self) -> tuple[Value, ...]:
        return *self.view.shape[: self.insert_at], *self.gathered, *self.view.shape[self.insert_at :]

    def position(self, t: Tracer, indices: Values) -> Value:
        b, start, stop = t.b, self.insert_at, self.insert_at + len(self.gathered)
        position = arrays.position(t, self.view, [*indices[:start], *indices[stop:]])
        for chosen, extent, stride in self.gathers:
            index = b.convert(arrays.broadcast_element(t, chosen, indices[start:stop], self.gathered).ir, I64)
            position = b.op("add", position, b.op("mul", b.op("wrap", index, extent) if extent else index, stride))
        return position


def get_item(t: Tracer, container: Val, index: Val) -> Val:
    if isinstance(container, Number) and not container.weak:
        container = arrays.as_array(t, container)
    if isinstance(container, Array):
        chosen = _select(t, container, index)
        if chosen.gathers:
            buffer = container.buffer
            return arrays.tabulate(t, chosen.shape, lambda at: Number(t.b.load(buffer, chosen.position(t, at))))
        if not chosen.shape and _ELLIPSIS not in _parts(index):
            return arrays.element(t, chosen.view, ())
        # An array without axes selects as a number does, but gives a copy.
        is_copy = any(isinstance(part, Array) for part in _parts(index))
        return arrays.copy_of(t, chosen.view) if is_copy else chosen.view
    if choices.is_open(container, index):
        return choices.distribute(t, [container, index], lambda *given: get_item(t, *given))
    if method := objects.special(t, container, "__getitem__"):
        return calls.call(t, method, [index])
    held = heap.contents(t, container)
    if isinstance(held, Tuple | List | Rows) and isinstance(index, Slice):
        return _sublist(t, held, index)
    if isinstance(container, Range) and isinstance(index, Slice):
        start, step, length = map(t.integer, container.items)
        first, stride, count = _slice(t, index, length)
        moved = t.b.op("add", start, t.b.op("mul", first, step))
        return Range(tuple(map(python_int, (moved, t.b.op("mul", step, stride), count))))
    if isinstance(held, Tuple | List | Rows | Range):
        stream = iteration.consume(t, held)
        return stream.item(position_in(t, index, stream.length))
    if isinstance(container, Static) and hasattr(container.value, "__getitem__"):
        subscript = getattr(type(container.value), "__getitem__", None)
        if isinstance(subscript, FunctionType) and subscript in FUNCTIONS:  # such as that of `np.r_`
            return calls.call(t, Static(subscript), [container, index])
        key = static_value(index, f"the subscript of {describe(container)}")
        try:
            return lift(t, container.value[key])
        except (LookupError, TypeError):
            raise CompileError(f"there is no item {key!r}", hint="check the subscript") from None
    t.wrong_type(container, "an array or a sequence")


def offsets(t: Tracer, array: Array, index: Val) -> Array:
    """Where the elements of `array[index]` lie in memory, from the start of `array`."""
    chosen = _select(t, replace(array, offset=ZERO), index)
    return arrays.tabulate(t, chosen.shape, lambda at: Number(chosen.position(t, at)))


def position_in(t: Tracer, index: Val, length: Value) -> Value:
    """Of an item of a sequence, counted from its start."""
    position = t.integer(index)
    t.check(t.b.op("within", position, length), _OUT_OF_RANGE, position, length)
    return t.b.op("wrap", position, length)


def _sublist(t: Tracer, held: Tuple | List | Rows, index: Slice) -> Val:
    cls = list if python_type(held) is list else tuple
    if isinstance(held, Tuple | List) and is_static(index):
        _slice(t, index, integer(len(held.items)))  # for its errors
        result: Val = (List if cls is list else Tuple)(held.items[static_value(index)])
    else:
        stream = iteration.consume(t, held)
        first, step, count = _slice(t, index, stream.length)
        chosen = Stream(t.b.op("extent", count), lambda at: stream.item(t.b.op("add", first, t.b.op("mul", at, step))))
        result = iteration.collected(t, replace(chosen, depth=t.b.region.depth), cls)
    return heap.new(t, result) if isinstance(result, Mutable) and cls is list else result


def set_item(t: Tracer, container: Val, index: Val, value: Val) -> None:
    if choices.is_open(container, index):
        choices.distribute(t, [container, index], lambda target, at: set_item(t, target, at, value))
        return None
    if method := objects.special(t, container, "__setitem__"):
        calls.call(t, method, [index, value])
        return None
    if not isinstance(container, Array):
        t.wrong_type(container, "an array, a list or a dict to write to", "make one with np.array() or list()")
    given, index = arrays.numeric(t, value), _index_part(t, index) if python_type(index) is list else index
    if all(map(_is_basic, _parts(index))) and issubclass(python_type(value), tuple | list):
        target = _select(t, container, index).view
        if len(arrays.shape_of(given)) > len(target.shape):
            t.fail(_TOO_DEEP)
        if _lists_part_of(t, value, container):
            calls.call(t, Static(np.ndarray.__setitem__), [target, value])
            return None
    masks.write_under(t, container, _whole_mask(container, index), lambda: _assign(t, container, index, given))


def _lists_part_of(t: Tracer, value: Val, array: Array) -> bool:
    """Whether it is a sequence that may have a view of the array among its items, at any depth."""
    held = heap.contents(t, value)
    if isinstance(held, Rows):
        return any(isinstance(part, Array) and part.type is array.type for part in parts(held))
    return isinstance(held, Tuple | List) and any(
        arrays.may_overlap(item, array) or _lists_part_of(t, item, array) for item in held.items
    )


def _whole_mask(array: Array, index: Val) -> Val:
    """The subscript, if it is one mask over all axes. NumPy reads such a one, and the values, as it writes."""
    first, *others = _parts(index) or [NONE]
    is_mask = isinstance(first, Array) and first.type is BOOL and len(first.shape) == len(array.shape)
    return first if is_mask and not others else NONE


def _assign(t: Tracer, container: Array, index: Val, given: arrays.Numeric) -> None:
    if not arrays.shape_of(given) and (masked := _masked(t, container, index)):
        return masks.assign_where(t, *masked, arrays.prepared(t, given, (), container.type))
    chosen = _select(t, container, index)
    if not chosen.gathers:
        return arrays.assign(t, chosen.view, given)
    source = arrays.prepared(t, given, chosen.shape, container.type)
    is_read_late = _whole_mask(container, index) != NONE and arrays.may_overlap(given, container)
    if container.type in INTEGERS:  # the target may be one of the index arrays
        chosen.gathers = [(arrays.copy_of(t, indices), extent, stride) for indices, extent, stride in chosen.gathers]

    def scatter(indices: list[Value]) -> None:  # in order, so that the last of a repeated index wins
        if len(indices) == len(chosen.shape):
            value = arrays.element(t, source, indices).ir
            if is_read_late:
                masks.require_unchanged(t, value, arrays.broadcast_element(t, given, indices, chosen.shape).ir)
            t.store(container.buffer, chosen.position(t, indices), value)
        else:
            t.b.loop(chosen.shape[len(indices)], lambda index: scatter([*indices, index]))

    scatter([])


def update_under_mask(t: Tracer, container: Val, index: Val, op: ast.operator, operand: Val) -> bool:
    """Does `container[index] op= operand` without compaction, if that is a mask and a number. Says whether it did."""
    if not (isinstance(container, Array) and isinstance(operand, Number)):
        return False
    may_fail = isinstance(op, ast.Pow) and container.type in INTEGERS  # which it must not for other elements
    # The mask may be a view of booleans, which `set_item` sees to.
    if may_fail or container.type is BOOL or not (masked := _masked(t, container, index)):
        return False
    new = arrays.as_array(t, operators.apply(t, op, masked[0], operand))
    if not np.can_cast(new.type.dtype, container.type.dtype, "same_kind"):
        return False  # for the usual path to refuse
    masks.assign_where(t, *masked, new)
    return True


def _masked(t: Tracer, array: Array, index: Val) -> tuple[Array, Array] | None:
    """For a subscript whose only array is a mask: a view of all that it might select, and a mask of its first axes."""
    given = _parts(index)
    found = [k for k, part in enumerate(given) if not _is_basic(part)]
    mask = given[found[0]] if len(found) == 1 else None
    if not (isinstance(mask, Array) and mask.type is BOOL and mask.shape):
        return None
    before, after, rank = given[: found[0]], given[found[0] + 1 :], len(mask.shape)
    view = _select(t, array, Tuple((*before, *[_EVERYTHING] * rank, *after))).view
    kept = [sum(isinstance(part, Slice) or part == NONE for part in side) for side in (before, after)]
    first = len(view.shape) - rank - kept[1] if _ELLIPSIS in before else kept[0]
    masks.require_fit(t, mask.shape, view.shape[first : first + rank], first)
    shape = (*view.shape[:first], *mask.shape)
    spread = Array(mask.buffer, mask.offset, shape, (*[ZERO] * first, *mask.strides))
    return replace(view, shape=shape + view.shape[len(shape) :]), spread


def item_at(t: Tracer, items: tuple[Val, ...], index: Value) -> Val:
    """Of a tuple, at an index that is in bounds."""
    if not items:  # in a loop that never runs, though its count is not seen to be 0
        t.fail(_OUT_OF_RANGE, index, ZERO)
    if isinstance(index, Const):
        return items[int(index.value)]
    if is_table(items):
        first = t.number(items[0])
        numbers = np.array([static_value(item) for item in items], first.type.dtype)
        return Number(t.b.load(table(t, numbers), index), first.weak)
    return choices.select(t, index, items)


def is_table(items: tuple[Val, ...]) -> bool:
    constant = all(isinstance(item, Number) and isinstance(item.ir, Const) for item in items)
    return constant and len(set(map(describe, items))) == 1


def _parts(index: Val) -> tuple[Val, ...]:
    return index.items if isinstance(index, Tuple) else (index,)


def _with_fixed_length(t: Tracer, index: Val, rank: int) -> Val:
    """The result's rank depends on the length of a tuple, so one of run-time length must be as long as it can be."""
    if not (isinstance(index, Rows) and index.cls is tuple):
        return index
    count = index.length.value if isinstance(index.length, Const) else min(rank, interval(index.length).high)
    t.check(t.b.op("eq", index.length, integer(count)), _TUPLE_LENGTH, index.length, integer(count))
    return Tuple(tuple(iteration.unpacked(t, index, count)))


def _select(t: Tracer, array: Array, index: Val) -> _Selection:
    index = _with_fixed_length(t, index, len(array.shape))
    b, given = t.b, [_index_part(t, part) for part in _parts(index)]
    spare = len(array.shape) - sum(map(_axes_taken, given))
    if spare < 0 or given.count(_ELLIPSIS) > 1:
        raise CompileError(f"too many indices for {describe(array)}", hint="give at most one index for each axis")
    shape: list[Value] = []
    strides: list[Value] = []
    gathers: list[_Gather] = []
    offset, unchecked, axis, insert_at = array.offset, [], 0, None
    for part in given if _ELLIPSIS in given else [*given, _ELLIPSIS]:
        if isinstance(part, Static):
            new = part == NONE
            shape += [ONE] if new else array.shape[axis : axis + spare]
            strides += [ZERO] if new else array.strides[axis : axis + spare]
            axis += 0 if new else spare
            continue
        if isinstance(part, Array | Number) and part.type is BOOL:
            insert_at, axes = len(shape) if insert_at is None else insert_at, slice(axis, axis + _axes_taken(part))
            masks.require_fit(t, arrays.shape_of(part), array.shape[axes], axis)
            places = masks.true_places(t, part)
            gathers += zip(places, [None] * len(places), array.strides[axes] or [ZERO], strict=True)
            axis = axes.stop
            continue
        extent, stride = array.shape[axis], array.strides[axis]
        if isinstance(part, Slice):
            start, step, length = _slice(t, part, extent)
            offset = b.op("add", offset, b.op("mul", start, stride))
            shape.append(length)
            strides.append(b.op("mul", step, stride))
        else:
            insert_at = len(shape) if insert_at is None else insert_at
            if isinstance(part, Array):
                gathers.append((part, extent, stride))
                unchecked.append((part, extent, axis))
            else:
                _check_bounds(t, part, extent, axis)
                offset = b.op("add", offset, b.op("mul", b.op("wrap", t.integer(part), extent), stride))
        axis += 1
    advanced = [position for position, part in enumerate(given) if isinstance(part, Array | Number)]
    adjacent = not advanced or advanced[-1] - advanced[0] == len(advanced) - 1
    view = Array(array.buffer, offset, tuple(shape), tuple(strides))
    gathered = arrays.broadcast_shape(t, [indices.shape for indices, _, _ in gathers], IndexError)
    for indices, extent, axis in unchecked:  # NumPy lets them pass if their broadcast is empty
        unused = FALSE if indices.shape == gathered else b.op("eq", b.product(gathered), ZERO)
        _check_bounds(t, indices, extent, axis, unused)
    return _Selection(view, gathers, gathered, (insert_at or 0) if adjacent else 0)


def _is_basic(part: Val) -> bool:
    return isinstance(part, Slice | Static) or (isinstance(part, Number) and part.type is not BOOL)


def _axes_taken(part: Val) -> int:
    if isinstance(part, Array | Number) and part.type is BOOL:
        return len(arrays.shape_of(part))
    return 0 if isinstance(part, Static) else 1


def _index_part(t: Tracer, part: Val) -> Array | Number | Slice | Static:
    part = t.present(part)
    if isinstance(part, Slice) or (isinstance(part, Static) and part in (NONE, _ELLIPSIS)):
        return part
    index = arrays.numeric(t, part)
    if not isinstance(part, Array) and ZERO in arrays.shape_of(index):  # an empty list has no dtype of its own
        return arrays.tabulate(t, arrays.shape_of(index), lambda _: Number(ZERO))
    if index.type not in INTEGERS and index.type is not BOOL:
        t.wrong_type(index, "integers as an index", "convert with int() or astype(int), and divide integers with //")
    return index if arrays.shape_of(index) else arrays.element(t, index, ())


def _check_bounds(t: Tracer, indices: Array | Number, extent: Value, axis: int, unused: Value = FALSE) -> None:
    problem = failure(Status.OUT_OF_BOUNDS, "IndexError", f"index {{}} is out of bounds for axis {axis} with size {{}}")

    def check(at: list[Value]) -> None:
        index = t.b.convert(arrays.element(t, indices, at).ir, I64)
        (t.require if at else t.check)(t.b.op("or", t.b.op("within", index, extent), unused), problem, index, extent)

    t.b.nest(arrays.shape_of(indices), check)


def _slice(t: Tracer, given: Slice, extent: Value) -> tuple[Value, Value, Value]:
    """Start, step and length. A bound is clamped only where that matters to the length, which keeps it simple."""
    b, (start, stop, stride) = t.b, given.items

    def optional(part: Val, default: Value, use: Callable[[Value], Value] = lambda number: number) -> Value:
        if isinstance(part, Maybe):  # as in `x[: -k or None]`
            return b.op("select", part.flag, use(t.integer(part.value)), default)
        return default if part == NONE else use(t.integer(part))

    step = iteration.negatable(t, optional(stride, ONE))
    t.check(b.op("ne", step, ZERO), _ZERO_STEP)

    def bound(part: Val, default: Value, low: Value | None, high: Value | None) -> Value:
        def from_start(index: Value) -> Value:
            from_end = b.op("add", index, extent)
            from_end = b.op("max", from_end, low) if low else from_end
            return b.op("select", b.op("lt", index, ZERO), from_end, b.op("min", index, high) if high else index)

        return optional(part, default, from_start)

    last, before = b.op("sub", extent, ONE), integer(-1)
    forward = b.op("lt", ZERO, step)
    # The distance between bounds that may be huge must not overflow.
    limits = [optional(end, ZERO) for end in (start, stop)]
    far = not all(isinstance(end, Const) and abs(end.value) < 1 << 31 for end in limits)
    ends = []
    if b.truth(forward) is not False:
        ends.append((bound(start, ZERO, ZERO, None), bound(stop, extent, ZERO if far else None, extent)))
    if b.truth(forward) is not True:
        ends.append(
            (bound(start, last, before if far else None, last), bound(stop, before, before, last if far else None))
        )
    first, end = (b.op("select", forward, ends[0][side], ends[-1][side]) for side in (0, 1))
    length = extent if given == _EVERYTHING else iteration.range_length(t, first, end, step, near=True)
    b.narrow(length, Interval(0, interval(extent).high))
    return first, step, length
