"""The arguments of an exported function as values, from the IR's parameters that `signature.py` describes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from adcc.frontend import arrays, heap, objects, sizes
from adcc.frontend.forms import hole
from adcc.frontend.sites import Lent, Passed, Site
from adcc.frontend.tracer import Tracer
from adcc.frontend.values import Array, Boxed, Number, Object, Rows, Tuple, Val
from adcc.ir.nodes import ONE, ZERO, Value, integer
from adcc.ir.signature import ArraySpec, ListSpec, ScalarSpec, Spec, StructSpec, TupleSpec, ir_types
from adcc.ir.types import I64, Scalar, Type

Path = tuple[str | int, ...]


class _Slot(NamedTuple):
    value: Value
    uniform: bool


class _Table(NamedTuple):
    """The items of a list."""

    element: Val
    slots: list[_Slot]
    rows: Value


class Parameters:
    def __init__(self, t: Tracer, take: Callable[[Type], Value] | None = None) -> None:
        """`take` gives the next IR value, in place of a new parameter."""
        self.t, self.span, self.take = t, t.b.span, take or t.b.region.add_param
        self.buffers: list[Value | None] = []  # for each declared leaf, the one that holds its values
        self._named: dict[str, Value] = {}

    def site(self, path: Path) -> Site:
        return Passed(self.span, path)

    def value(self, spec: Spec, path: Path) -> Val:
        b = self.t.b
        if isinstance(spec, TupleSpec):
            whole = _compound(self.t, spec, [self.value(item, (*path, at)) for at, item in enumerate(spec.items)])
            return heap.new(self.t, whole, self.site(path)) if isinstance(whole, Object) else whole
        if isinstance(spec, ListSpec):
            length = b.op("extent", self.take(I64))
            return self._rows(self._table(spec.item, (*path, 0)), path, ZERO, length)
        first, *rest = map(self.take, ir_types(spec))
        self.buffers.append(first if rest else None)
        if isinstance(spec, ScalarSpec):
            return Number(first, spec.python)
        shape = []
        for declared, given in zip(spec.extents, rest[1:], strict=True):  # the caller has checked them
            extent = integer(declared) if isinstance(declared, int) else b.op("extent", given)
            shape.append(self._named.setdefault(declared, extent) if isinstance(declared, str) else extent)
        sizes.trusted(self.t, b.product(shape))
        return arrays.dense(self.t, first, shape)

    def _rows(self, table: _Table, path: Path, start: Value, length: Value) -> Rows:
        slots, uniform = tuple(slot.value for slot in table.slots), tuple(slot.uniform for slot in table.slots)
        sites = frozenset({Lent(self.span, path)})
        return Rows(list, table.element, slots, uniform, start, length, length, lent=True, sites=sites)

    def _column(self, type: Scalar) -> tuple[Value, Value]:
        buffer, size, _ = map(self.take, ir_types(ArraySpec(type, (None,))))
        return buffer, size

    def _table(self, spec: Spec, path: Path) -> _Table:
        if isinstance(spec, TupleSpec):
            return self._compound_table(spec, path)
        if isinstance(spec, ListSpec):
            (starts, rows), (lengths, _) = self._column(I64), self._column(I64)
            inner = self._table(spec.item, (*path, 0))
            holes = inner._replace(slots=[_Slot(hole(slot.value.type), slot.uniform) for slot in inner.slots])
            slots = [_Slot(column, False) for column in (starts, lengths, lengths)]
            return _Table(self._rows(holes, path, hole(I64), hole(I64)), slots + _shared(inner), rows)
        values, rows = self._column(spec.type)
        self.buffers.append(values)
        if isinstance(spec, ScalarSpec):
            return _Table(Number(hole(spec.type), spec.python), [_Slot(values, False)], rows)
        offsets, rows = self._column(I64)
        slots, shape = [_Slot(values, True), _Slot(offsets, False)], []
        for declared in spec.extents:
            extents, known = self._column(I64)[0], self._named.get(declared) if isinstance(declared, str) else None
            shape.append(integer(declared) if isinstance(declared, int) else hole(I64))
            slots += [] if isinstance(declared, int) else [_Slot(known or extents, known is not None)]
        return _Table(Array(hole(values.type), hole(I64), tuple(shape), ()), slots, rows)

    def _compound_table(self, spec: TupleSpec, path: Path) -> _Table:
        tables = [self._table(item, (*path, at)) for at, item in enumerate(spec.items)]
        element, rows = _compound(self.t, spec, [table.element for table in tables]), tables[0].rows
        if not isinstance(element, Object):
            return _Table(element, [slot for table in tables for slot in table.slots], rows)
        assert isinstance(spec, StructSpec)
        site = Lent(self.span, path)
        slots = [slot for name in element.names for slot in tables[spec.names.index(name)].slots]
        table = _Table(replace(element, sites=frozenset({site})), slots, rows)
        if site.origin not in self.t.program.placements.changed:
            return table
        b = self.t.b  # each item refers to its own row, to write there
        numbers = b.map([b.op("extent", rows)], lambda at: at[0])
        holes, uniform = tuple(hole(slot.value.type) for slot in slots), tuple(slot.uniform for slot in slots)
        box = Boxed(spec.cls, table.element, holes, uniform, hole(I64), ONE, ONE, lent=True, sites=frozenset({site}))
        return _Table(box, [_Slot(numbers, False), *_shared(table)], rows)


def _shared(table: _Table) -> list[_Slot]:
    return [_Slot(slot.value, True) for slot in table.slots]


def _compound(t: Tracer, spec: TupleSpec, items: list[Val]) -> Tuple | Object:
    if not isinstance(spec, StructSpec):
        return Tuple(tuple(items))
    if issubclass(spec.cls, tuple):
        return Tuple(tuple(items), spec.cls)
    t.program.passed.add(spec.cls)
    return objects.with_fields(Object((), (), spec.cls), dict(zip(spec.names, items, strict=True)))


def items_by_spec(t: Tracer, spec: TupleSpec, value: Val) -> Iterator[Val]:
    """Of a tuple or a struct, in the order of its spec."""
    held = heap.contents(t, t.present(value))
    if isinstance(held, Tuple):
        return iter(held.items)
    assert isinstance(held, Object) and isinstance(spec, StructSpec)
    return (t.bound(held.fields[name], f"the field '{name}'", "AttributeError") for name in spec.names)
