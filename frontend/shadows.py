"""The derivatives that a rule is given and gives back, which lie in memory that mirrors its operands."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import replace

from adcc.frontend import arrays, columns, heap
from adcc.frontend.arrays import Numeric
from adcc.frontend.structures import counterparts, map_leaves, packed
from adcc.frontend.tracer import Tracer
from adcc.frontend.values import (
    NONE,
    Array,
    Choice,
    Columns,
    Composite,
    List,
    Maybe,
    Rows,
    Tuple,
    Val,
    describe,
    has_floats,
    with_parts,
)
from adcc.ir.nodes import ZERO, Const, Value, const, integer
from adcc.ir.ops import Status, failure
from adcc.ir.source import CompileError
from adcc.ir.types import FLOATS


def derivative_of(t: Tracer, value: Val, given: Mapping[Value, Value]) -> Val:
    """A seed, a shadow or a tangent, from those of the active IR values. None if `value` holds no floats."""

    def of_leaf(leaf: Numeric | Columns) -> Val:
        if isinstance(leaf, Columns):
            return packed(t, leaf, lambda item: map_leaves(item, of_leaf)) if has_floats(leaf) else leaf
        if leaf.type not in FLOATS:
            return leaf
        if isinstance(leaf, Array):
            return _located(leaf, given) or arrays.zeros_like(t, leaf)
        place = None if leaf.ir in given else _located(leaf, given)
        return replace(leaf, ir=t.number(place).ir if place else given.get(leaf.ir, const(leaf.type)))

    if not has_floats(value):
        return NONE
    if isinstance(value, Numeric | Columns | Choice):  # a list's items and a choice's options keep their forms
        return map_leaves(value, of_leaf)
    return with_parts(value, lambda part: derivative_of(t, part, given))


def _located(leaf: Numeric, memory: Mapping[Value, Value]) -> Array | None:
    """The place that corresponds to a leaf, where `memory` maps buffers to their like and numbers to one element."""
    if isinstance(leaf, Array):
        return replace(leaf, buffer=memory[leaf.buffer]) if leaf.buffer in memory else None
    load = leaf.ir.made_by("load")  # from a list's column
    source, index = load.operands if load else (leaf.ir, ZERO)
    return Array(memory[source], index, (), ()) if source in memory else None


class Summing:
    """Adds derivatives to the `memory` of the values that they belong to, after checking that they fit."""

    def __init__(self, t: Tracer, memory: Mapping[Value, Value], what: str) -> None:
        self.t, self.memory, self.what = t, memory, what

    def add(self, value: Val, derivative: Val) -> None:
        b = self.t.b
        if not has_floats(value):
            return
        if isinstance(value, Maybe):  # where a field or a captured variable is unset, so may its derivative be
            b.branch(value.flag, lambda: self.add(value.value, derivative))
        elif (derivative := heap.contents(self.t, self.t.bound(derivative, self.what))) == NONE:
            return
        elif isinstance(derivative, Maybe):
            b.branch(derivative.flag, lambda: self.add(value, derivative.value))
        elif isinstance(value, Numeric):
            self._add_numeric(value, derivative)
        elif isinstance(value, Choice):
            self._add_choice(value, derivative)
        elif isinstance(value, Rows) or (isinstance(derivative, Rows | Array) and isinstance(value, Tuple | List)):
            self._add_sequence(value, derivative)
        elif isinstance(value, Composite) and (items := counterparts(value, derivative)):
            for pair in zip(value.items, items, strict=True):
                self.add(*pair)
        else:
            raise self._misfit(value, derivative)

    def _misfit(self, value: Val, derivative: Val) -> CompileError:
        return CompileError(
            f"{self.what} has {describe(derivative)} where {describe(value)} belongs",
            hint="give it the structure and the shape of the value that it is the derivative of, or make it None",
        )

    def _add_numeric(self, value: Numeric, derivative: Val) -> None:
        t, shape = self.t, arrays.shape_of(value)
        term = arrays.numeric(t, derivative) if isinstance(derivative, Numeric | Tuple | List | Rows) else None
        if term is None or len(given := arrays.shape_of(term)) != len(shape):
            raise self._misfit(value, derivative)
        text = f"{self.what} has the shape {arrays.shape_text(given)} instead of {arrays.shape_text(shape)}"
        fits = t.b.all(t.b.op("eq", *pair) for pair in zip(given, shape, strict=True))
        t.check(fits, failure(Status.BAD_SHAPE, "ValueError", text), *given, *shape)
        if target := _located(value, self.memory):

            def accumulate(at: list[Value]) -> None:
                element = t.b.convert(arrays.element(t, term, at).ir, target.type)
                t.b.accumulate(target.buffer, arrays.position(t, target, at), element)

            t.b.nest(shape, accumulate)

    def _add_choice(self, value: Choice, derivative: Val) -> None:
        if not isinstance(derivative, Choice) or len(derivative.items) != len(value.items):
            raise self._misfit(value, derivative)
        b = self.t.b
        for number, pair in enumerate(zip(value.options, derivative.options, strict=True)):
            b.branch(b.op("eq", value.tag, integer(number)), functools.partial(self.add, *pair))

    def _add_sequence(self, value: Val, derivative: Val) -> None:
        if not isinstance(derivative, Rows | Tuple | List) and not (isinstance(derivative, Array) and derivative.shape):
            raise self._misfit(value, derivative)
        b, wanted, given = self.t.b, _length(value), _length(derivative)
        problem = failure(Status.BAD_SHAPE, "ValueError", f"{self.what} has the length {{}} instead of {{}}")
        self.t.check(b.op("eq", given, wanted), problem, given, wanted)

        def add_item(index: Value) -> None:
            self.add(self._item(value, index), self._item(derivative, index))

        if fixed := [side for side in (value, derivative) if isinstance(side, Composite)]:
            for index in range(len(fixed[0].items)):
                add_item(integer(index))
        else:
            b.loop(wanted, add_item)

    def _item(self, sequence: Val, index: Value) -> Val:
        if isinstance(sequence, Array):
            return arrays.layer(self.t.b, sequence, index)
        if isinstance(sequence, Rows):
            return columns.read(self.t.b, sequence, index)
        assert isinstance(sequence, Composite) and isinstance(index, Const)
        return sequence.items[int(index.value)]


def _length(sequence: Val) -> Value:
    if isinstance(sequence, Array | Rows):
        return sequence.shape[0] if isinstance(sequence, Array) else sequence.length
    assert isinstance(sequence, Composite)
    return integer(len(sequence.items))
