"""Boolean masks as subscripts. They stand for the indices of their true elements, unless a select will do."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from adcc.frontend import arrays, calls, iteration
from adcc.frontend.tracer import Tracer
from adcc.frontend.values import Array, Limit, Number, Static, Val
from adcc.ir.builder import Values
from adcc.ir.nodes import ZERO, Value
from adcc.ir.ops import Status, failure
from adcc.ir.types import BOOL, I64

_CHANGED = failure(
    Status.ALIASED, Limit("ValueError"), "this assignment changes its own subscript: use a .copy() of that"
)
_OVERWRITTEN = failure(
    Status.ALIASED, Limit("ValueError"), "this assignment changes its right side before it has read it: use a .copy()"
)


def require_fit(t: Tracer, mask: Values, extents: Values, first_axis: int) -> None:
    """NumPy lets an empty axis of a mask fit any extent."""
    for axis, (given, extent) in enumerate(zip(mask, extents, strict=True), first_axis):
        text = (
            f"boolean index did not match indexed array along axis {axis}; size of axis is {{}}, but of the mask {{}}"
        )
        fits = t.b.op("or", t.b.op("eq", given, extent), t.b.op("eq", given, ZERO))
        t.check(fits, failure(Status.OUT_OF_BOUNDS, "IndexError", text), extent, given)


def true_places(t: Tracer, mask: arrays.Numeric) -> list[Array]:
    """The indices along each axis. A mask without axes chooses from a new axis of extent 1."""
    if not arrays.shape_of(mask):
        count = t.b.op("extent", t.b.convert(arrays.element(t, mask, ()).ir, I64))
        return [arrays.tabulate(t, [count], lambda _: Number(ZERO))]
    return [arrays.as_array(t, each) for each in iteration.unpacked(t, calls.call(t, Static(np.nonzero), [mask]))]


def write_under(t: Tracer, target: Array, index: Val, write: Callable[[], object]) -> None:
    """For the writes during which NumPy is still reading `index`, in an order of its own. They must not change it."""
    is_itself = index == target and target.type is BOOL  # it changes only where it has just been read
    if not isinstance(index, Array) or is_itself or not arrays.may_overlap(index, target):
        write()
        return
    before = arrays.copy_of(t, index)
    write()

    def compare(at: list[Value]) -> None:
        t.require(t.b.op("eq", *(arrays.element(t, side, at).ir for side in (index, before))), _CHANGED)

    t.b.nest(index.shape, compare)


def require_unchanged(t: Tracer, first: Value, now: Value) -> None:
    """Of a value whose turn has come in `a[mask] = values`. NumPy may read it at any time until then."""
    b = t.b
    both_nan = b.op("and", b.op("ne", first, first), b.op("ne", now, now))
    t.require(b.op("or", b.op("eq", first, now), both_nan), _OVERWRITTEN)


def assign_where(t: Tracer, target: Array, mask: Array, value: arrays.Numeric) -> None:
    """The mask has the leading axes of `target`. The value is a number or has its shape."""

    def chosen(at: list[Value]) -> Number:
        holds = arrays.element(t, mask, at[: len(mask.shape)]).ir
        new = t.b.convert(arrays.element(t, value, at).ir, target.type)
        return Number(t.b.op("select", holds, new, arrays.element(t, target, at).ir))

    spare = len(target.shape) - len(mask.shape)
    spread = Array(mask.buffer, mask.offset, target.shape, (*mask.strides, *[ZERO] * spare))
    arrays.write(t, target, arrays.tabulate(t, target.shape, chosen), spread)
