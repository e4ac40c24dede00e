"""Values in memory: the rows of run-time lists and of boxed objects, and how their forms are joined."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from adcc.frontend import forms
from adcc.frontend.sites import Copied, Lent, Restart, Sites
from adcc.frontend.values import (
    DEAD,
    Boxed,
    Columns,
    Composite,
    Conflict,
    Mutable,
    Number,
    Ref,
    Rows,
    Val,
    describe,
    parts,
    python_type,
    with_parts,
)
from adcc.ir.builder import Builder
from adcc.ir.nodes import ONE, ZERO, Const, Value, const, integer, is_float
from adcc.ir.source import NOWHERE, CompileError
from adcc.ir.types import Buffer, Type, element_of, references

_C = TypeVar("_C", bound=Columns)
_FIRST_CAPACITY = integer(8)
_ONE_TYPE = "the items of a list that is built or indexed at run time need one type: use a tuple, or a list for each"


def leaves(value: Columns) -> tuple[Value, ...]:
    return value.start, value.length, value.capacity, *value.slots


def with_leaves(value: _C, given: Iterable[Value]) -> _C:
    start, length, capacity, *slots = given
    return replace(value, start=start, length=length, capacity=capacity, slots=tuple(slots))


def require_in_memory(value: Val) -> None:
    """That the changing objects which it refers to are not in the tracer's cells."""
    if refs := [part for part in parts(value) if isinstance(part, Ref)]:
        refusal = CompileError(f"this {describe(refs[0])} cannot be kept here", hint="build it first, then store it")
        raise Restart(frozenset().union(*(ref.sites for ref in refs)), refusal, DEAD)


def element_form(value: Val) -> Val:
    """The form in which a value goes into memory."""
    require_in_memory(value)
    return forms.form_of(value, lambda ir: isinstance(ir, Const) and not is_float(ir))


def _column_type(type: Type) -> Buffer:
    return Buffer(references(type) if isinstance(type, Buffer) else type)


def _field(type: Type) -> int | None:
    return 0 if isinstance(type, Buffer) else None


def unfilled(length: Value, cls: type = list) -> Rows:
    """Its rows must all be written before one is read."""
    return Rows(cls, DEAD, (), (), ZERO, length, length)


def read(b: Builder, value: Columns, index: Value) -> Val:
    row, types = b.op("add", value.start, index), forms.hole_types(value.element)
    found = [
        slot if uniform else b.load(slot, row, _field(type))
        for slot, uniform, type in zip(value.slots, value.uniform, types, strict=True)
    ]
    return forms.filled(b, value.element, iter(found))


def write(b: Builder, target: Columns, index: Value, item: Val, old: Val | None = None) -> None:
    """The item must fit. What it has in common with `old`, which the row holds, is not written again."""
    row, given = b.op("add", target.start, index), list(forms.fillings(b, target.element, item))
    held = list(forms.fillings(b, target.element, old)) if old else [None] * len(given)
    for slot, uniform, new, before in zip(target.slots, target.uniform, given, held, strict=True):
        if not uniform and new is not before:
            b.store(slot, row, new, _field(new.type))


def _allocated(b: Builder, form: _C, capacity: Value) -> _C:
    pairs = zip(form.slots, form.uniform, strict=True)
    empty = capacity is ZERO
    slots = [
        s if uniform else const(s.type) if empty else b.alloc(element_of(s.type), [capacity]) for s, uniform in pairs
    ]
    return replace(form, slots=tuple(slots), start=ZERO, capacity=capacity, lent=False)


def _moved(b: Builder, source: Columns, form: _C, capacity: Value) -> _C:
    """A copy in new buffers, which are laid out as those of `form`."""
    target = replace(_allocated(b, form, capacity), length=source.length)
    if source.element is not DEAD:
        b.loop(source.length, lambda index: write(b, target, index, read(b, source, index)))
    return target


def _laid_out(like: _C, element: Val, uniform: Sequence[bool] | None = None) -> _C:
    """With holes for slots."""
    types = forms.hole_types(element)
    uniform = tuple(uniform or [False] * len(types))
    slots = (forms.hole(type if shared else _column_type(type)) for type, shared in zip(types, uniform, strict=True))
    return replace(like, element=element, slots=tuple(slots), uniform=uniform, lent=False)


def _rows_form(value: Composite) -> Rows | Conflict:
    element = functools.reduce(forms.join, map(element_form, value.items), DEAD)
    if isinstance(element, Conflict):
        return replace(element, hint=_ONE_TYPE)
    rows = _laid_out(unfilled(integer(len(value.items)), python_type(value)), element)
    return replace(rows, sites=value.sites) if isinstance(value, Mutable) else rows


def as_rows(b: Builder, value: Val) -> Rows:
    if isinstance(value, Rows):
        return value
    assert isinstance(value, Composite)
    form = _rows_form(value)
    if isinstance(form, Conflict):
        raise _mixed(form)
    return conformed(b, form, value)


def _mixed(conflict: Conflict) -> Exception:
    alike = conflict.one == conflict.other  # then their types are not the trouble
    mixed = CompileError(
        f"this list mixes {conflict.one} and {conflict.other}", hint=conflict.hint if alike else _ONE_TYPE
    )
    return Restart(conflict.sites, mixed, DEAD) if conflict.sites else mixed


def join(one: Columns | Composite, other: Columns | Composite) -> Val:
    a, b = (side if isinstance(side, Columns) else _rows_form(side) for side in (one, other))
    if isinstance(a, Conflict) or isinstance(b, Conflict):
        return a if isinstance(a, Conflict) else b
    element = forms.join(a.element, b.element)
    if isinstance(element, Conflict):
        return replace(element, hint=_ONE_TYPE)
    held = [side for side in (a, b) if side.element is not DEAD] or [a]
    alike = all(side.element == element for side in held)
    shared = [all(flags) for flags in zip(*(side.uniform for side in held), strict=True)] if alike else None
    form = _laid_out(a, element, shared)
    # A side that is laid out otherwise is copied, and keeps only its length and its uniform slots.
    kept = [side for side, given in ((a, one), (b, other)) if side is given and _matches(side, form)]
    whole = len(kept) == 2
    slots = [
        functools.reduce(forms.same, (side.slots[position] for side in held)) if uniform or whole else slot
        for position, (slot, uniform) in enumerate(zip(form.slots, form.uniform, strict=True))
    ]
    start = forms.same(*(side.start if side in kept else ZERO for side in (a, b)))
    sizes = forms.same(a.length, b.length), forms.same(a.capacity, b.capacity)
    return replace(with_leaves(form, [start, *sizes, *slots]), lent=whole and a.lent and b.lent)


def copied(form: Val, *sides: Val) -> Sites:
    """The sites to add to a joined form for the lists among the arguments that must be copied to fit it."""
    moved = (side for side in sides if isinstance(side, Rows) and isinstance(form, Rows) and not _matches(side, form))
    return frozenset(Copied(NOWHERE, site) for side in moved for site in side.sites if isinstance(site, Lent))


def _matches(value: Columns, form: Columns) -> bool:
    if isinstance(value, Boxed):  # all who share it must agree on what it holds
        return forms.agree(value.element, form.element) and value.uniform == form.uniform
    return value.uniform == form.uniform and _as_stored(value.element) == _as_stored(form.element)


def _as_stored(form: Val) -> Val:
    """Memory does not tell Python's numbers from NumPy's."""
    return Number(form.ir) if isinstance(form, Number) else with_parts(form, _as_stored)


def conformed(b: Builder, form: _C, value: Columns | Composite) -> _C:
    """`value`, laid out as a form that covers it."""
    if isinstance(value, Composite):
        length = integer(len(value.items))
        target = replace(_allocated(b, _with_uniform(form, None), length), length=length)
        for index, item in enumerate(value.items):
            write(b, target, integer(index), item)
        return target
    if _matches(value, form):
        return with_leaves(form, leaves(value))
    if isinstance(value, Boxed):
        raise widening(value, form.element)
    return _moved(b, value, _with_uniform(form, value), value.capacity)


def _with_uniform(form: _C, source: Columns | None) -> _C:
    """The uniform slots are those of `source`, if it has rows."""
    given = source.slots if source and source.element is not DEAD else [const(slot.type) for slot in form.slots]
    return replace(form, slots=tuple(given[at] if form.uniform[at] else slot for at, slot in enumerate(form.slots)))


def widening(value: Boxed, layout: Val) -> Restart:
    refusal = CompileError(
        f"this object is {describe(value)} in one place and {describe(layout)} in another",
        hint="give each field one rank and dtype, and do not let it refer to an object of its own kind",
    )
    return Restart(value.sites, refusal, layout)


def boxed(b: Builder, layout: Val, value: Val) -> Boxed:
    box = _allocated(b, _laid_out(Boxed(python_type(value), DEAD, (), (), ZERO, ONE, ONE), layout), ONE)
    write(b, box, ZERO, value)
    return box


def fitted(b: Builder, rows: Rows, item: Val) -> Rows:
    """The same rows, laid out so that `item` can be written among them."""
    element = forms.join(rows.element, element_form(item))
    if isinstance(element, Conflict):
        raise _mixed(element)
    given = list(forms.fillings(b, element, item))
    if rows.element is DEAD:
        uniform = [not any(region.repeats for region in leaf.region.ancestry()) for leaf in given]
    else:
        uniform = [u and leaf is slot for u, leaf, slot in zip(rows.uniform, given, rows.slots, strict=False)]
    form = _laid_out(rows, element, uniform if rows.element in (DEAD, element) else None)
    if _matches(rows, form):
        return replace(rows, element=element)
    slots = (leaf if shared else slot for slot, shared, leaf in zip(form.slots, form.uniform, given, strict=True))
    return _moved(b, rows, replace(form, slots=tuple(slots)), rows.capacity)


def appended(b: Builder, rows: Rows, item: Val) -> Rows:
    rows = fitted(b, rows, item)
    varying = [position for position, uniform in enumerate(rows.uniform) if not uniform]

    def room(of: Rows) -> list[Value]:
        return [of.capacity, *(of.slots[position] for position in varying)]

    def grow() -> list[Value]:
        return room(_moved(b, rows, rows, b.op("max", b.op("add", rows.length, rows.length), _FIRST_CAPACITY)))

    capacity, *buffers = b.branch(b.op("lt", rows.length, rows.capacity), lambda: room(rows), grow)
    slots = dict(enumerate(rows.slots)) | dict(zip(varying, buffers, strict=True))
    longer = with_leaves(rows, [ZERO, b.op("add", rows.length, ONE), b.op("extent", capacity), *slots.values()])
    write(b, longer, rows.length, item)
    return longer
