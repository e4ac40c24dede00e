"""What an exported function gives back: the type of its result, and the IR's values for that and for rebound fields."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterator

import numpy as np

from adcc.frontend import arrays, calls, columns, heap, iteration
from adcc.frontend.constants import lift
from adcc.frontend.forms import join
from adcc.frontend.parameters import Parameters, Path, items_by_spec
from adcc.frontend.prelude import packing
from adcc.frontend.tracer import Tracer
from adcc.frontend.values import (
    DEAD,
    PYTHON_TYPES,
    Array,
    Boxed,
    List,
    Maybe,
    Number,
    Object,
    Rows,
    Static,
    Tuple,
    Val,
    describe,
    python_type,
    with_parts,
)
from adcc.ir import limits
from adcc.ir.nodes import ZERO, Const, Value
from adcc.ir.signature import ArraySpec, Leaf, ListSpec, ScalarSpec, Spec, StructSpec, TupleSpec, declared_leaves
from adcc.ir.source import CompileError, Span
from adcc.ir.types import FLOATS


def result_spec(t: Tracer, value: Val, declared: Spec | None) -> Spec:
    """The declared type, if the value converts to it without loss."""
    form = _outline(t, value)
    if spec := _spec(form, declared):
        limits.LEAVES.require(sum(1 for _ in declared_leaves(spec)))
        return spec
    if declared is None:
        hint = "return numbers and arrays, or tuples, dataclasses and lists of them, with one type for a list's items"
        raise CompileError(f"an exported function cannot return {describe(form)}", hint=hint)
    raise CompileError(
        f"the result is {describe(form)}, which does not fit its annotation",
        hint="correct the annotation or remove it, or convert the result",
    )


def inferred_spec(t: Tracer, value: Val) -> Spec | None:
    return _spec(_outline(t, value), None)


def _outline(t: Tracer, value: Val) -> Val:
    """Its type alone: objects are opened, and None and the attributes that are no fields are left out."""
    if isinstance(value, Maybe | Boxed):
        return _outline(t, value.value if isinstance(value, Maybe) else value.element)
    if isinstance(value, Rows):
        return dataclasses.replace(columns.unfilled(ZERO, value.cls), element=_outline(t, value.element))
    held = heap.contents(t, value)
    if isinstance(held, Object):
        names = tuple(name for name in held.names if name in _field_names(held.cls))
        held = dataclasses.replace(held, items=tuple(held.fields[name] for name in names), names=names)
    return with_parts(held, lambda item: _outline(t, item))


def _spec(form: Val, declared: Spec | None) -> Spec | None:
    if isinstance(form, Array | Number):
        return _leaf_spec(form, declared) if isinstance(declared, Leaf | None) else None
    if isinstance(form, List | Rows) and isinstance(declared, ListSpec | None) and python_type(form) is list:
        item = (
            form.element
            if isinstance(form, Rows)
            else functools.reduce(join, map(columns.element_form, form.items), DEAD)
        )
        spec = declared and declared.item if item is DEAD else _spec(item, declared and declared.item)
        return spec and ListSpec(spec)
    if not (isinstance(form, Tuple | Object) and isinstance(declared, TupleSpec | None)):
        return None
    names = _field_names(form.cls)
    if isinstance(declared, StructSpec) and not issubclass(form.cls, declared.cls):
        return None
    if isinstance(form, Object) and not (names and {*names} <= {*form.names} and type(declared) is not TupleSpec):
        return None
    names = declared.names if isinstance(declared, StructSpec) else names
    items = form.items if isinstance(form, Tuple) else [form.fields[name] for name in names]
    wanted = declared.items if declared else [None] * len(items)
    specs = tuple(spec for pair in zip(items, wanted, strict=False) if (spec := _spec(*pair)))
    if not items or not len(specs) == len(items) == len(wanted):
        return None
    if declared:
        return dataclasses.replace(declared, items=specs)
    return StructSpec(specs, names, form.cls) if names else TupleSpec(specs)


def _field_names(cls: type) -> tuple[str, ...]:
    if dataclasses.is_dataclass(cls):
        return tuple(field.name for field in dataclasses.fields(cls))
    return tuple(getattr(cls, "_fields", ()))


def _leaf_spec(value: Array | Number, declared: Leaf | None) -> Leaf | None:
    shape, weak = arrays.shape_of(value), isinstance(value, Number) and value.weak
    type = declared.type if declared else value.type
    active = declared.active if declared else type in FLOATS
    rank = len(declared.extents) if isinstance(declared, ArraySpec) else 0 if declared else len(shape)
    if rank != len(shape) or not np.can_cast(value.type.dtype, type.dtype, "same_kind" if weak else "safe"):
        return None
    if shape:
        return ArraySpec(type, tuple(n.value if isinstance(n, Const) else None for n in shape), active)
    return declared or ScalarSpec(type, weak and type in PYTHON_TYPES, active)


def result_values(t: Tracer, value: Val, spec: Spec) -> Iterator[Value]:
    if isinstance(spec, ListSpec):
        yield iteration.length(t, value := t.present(value))
        yield from _columns(t, value, spec.item)
    elif isinstance(spec, TupleSpec):
        for item, item_spec in zip(items_by_spec(t, spec, value), spec.items, strict=True):
            yield from result_values(t, item, item_spec)
    else:
        result = arrays.numeric(t, value)
        whole = isinstance(result, Array) and result.shape and result.is_dense and result.offset is ZERO
        if not whole or result.type is not spec.type:
            result = arrays.elementwise(t, lambda numbers: arrays.cast(t, numbers[0], spec.type), [result])
        yield from (
            (result.buffer, t.b.product(result.shape), *result.shape) if isinstance(result, Array) else [result.ir]
        )


def _columns(t: Tracer, items: Val, spec: Spec) -> Iterator[Value]:
    def run(function: object, *arguments: object) -> Val:
        with t.at_site(id(spec)):
            return calls.call(t, Static(function), [items, *(lift(t, argument) for argument in arguments)])

    if isinstance(spec, TupleSpec):
        keys = (
            spec.names if isinstance(spec, StructSpec) and not issubclass(spec.cls, tuple) else range(len(spec.items))
        )
        for key, item in zip(keys, spec.items, strict=True):
            yield from _columns(t, run(packing.parts, key), item)
        return
    if isinstance(spec, ListSpec):
        found = run(packing.bounds)
    else:
        found = run(packing.columns, spec.type.dtype, len(spec.extents) if isinstance(spec, ArraySpec) else 0)
    for column in iteration.unpacked(t, found):
        assert isinstance(column, Array)
        yield from result_values(t, column, ArraySpec(column.type, (None,)))
    if isinstance(spec, ListSpec):
        yield from _columns(t, run(packing.flattened), spec.item)


def finals(
    parameters: Parameters, spec: Spec, value: Val, path: Path, assigned: Span | None = None
) -> Iterator[list[Value]]:
    """For each declared leaf of an argument, its last value if the field that holds it has been assigned."""
    t = parameters.t
    if assigned and isinstance(spec, Leaf):
        free = ArraySpec(spec.type, (None,) * len(spec.extents)) if isinstance(spec, ArraySpec) else spec
        if not _spec(form := _outline(t, value), free):
            hint = "convert the value, or change the field's annotation"
            raise CompileError(
                f"the field is left as {describe(form)}, which does not fit its annotation", assigned, hint=hint
            )
        yield list(result_values(t, value, free))
    elif not isinstance(spec, TupleSpec) and not assigned:
        yield from ([] for _ in declared_leaves(spec))
    elif assigned and not (
        isinstance(spec, TupleSpec) and isinstance(value, Tuple) and len(value.items) == len(spec.items)
    ):
        raise CompileError(
            "a field of an argument can be given a new number, array or tuple, but not a new object or list",
            assigned,
            hint="assign the fields of the object that it holds, or return the new one",
        )
    elif isinstance(spec, TupleSpec):
        names = spec.names if isinstance(spec, StructSpec) else [""] * len(spec.items)
        for at, (name, item, held) in enumerate(zip(names, spec.items, items_by_spec(t, spec, value), strict=True)):
            here = assigned or t.program.assigned.get((parameters.site(path), name))
            yield from finals(parameters, item, held, (*path, at), here)
