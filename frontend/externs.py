"""Calls of `@adcc.extern` functions."""

from __future__ import annotations

import enum
import inspect
from collections.abc import Mapping

import numpy as np

from adcc.external import External
from adcc.frontend import arrays, calls
from adcc.frontend.constants import lift
from adcc.frontend.registry import Primitive
from adcc.frontend.tracer import Tracer
from adcc.frontend.values import NONE, Array, Number, Val, describe, python_type
from adcc.ir.nodes import Value, integer
from adcc.ir.ops import Failure, Foreign, Status
from adcc.ir.signature import ArraySpec, ScalarSpec
from adcc.ir.source import CompileError
from adcc.ir.types import I64, INTEGERS


def primitive(external: External) -> Primitive:
    def run(t: Tracer, /, *arguments: Val, **keywords: Val) -> Val:
        declared, name = inspect.signature(external.function), external.function.__name__
        bound = calls.bound(name, declared, *arguments, **keywords).arguments
        return _call(t, external, {key: bound.get(key) or lift(t, p.default) for key, p in declared.parameters.items()})

    return Primitive(run)


def _call(t: Tracer, external: External, given: Mapping[str, Val]) -> Val:
    b, prototype, callee = t.b, external.prototype(), Foreign(external.symbol, external.function.__name__)
    specs = prototype.parameters
    scalars = {key: _scalar(t, callee, key, given[key], s) for key, s in specs.items() if isinstance(s, ScalarSpec)}
    array_specs = {key: spec for key, spec in specs.items() if isinstance(spec, ArraySpec)}
    views = {key: _array(t, callee, key, given[key], spec) for key, spec in array_specs.items()}
    named = {key: b.convert(value, I64) for key, value in scalars.items() if value.type in INTEGERS}
    for key, spec in array_specs.items():
        _check_extents(t, callee, key, views[key], spec, named)

    # A view that is passed twice has one copy, so that the C function sees its own writes as the Python one would.
    wanted = {key: (views[key], spec.type) for key, spec in array_specs.items()}
    dense = {
        (view, type): view if view.is_dense and view.type is type else arrays.prepared(t, view, view.shape, type)
        for view, type in dict.fromkeys(wanted.values())
    }
    pointers = {key: arrays.as_array(t, dense[pair]) for key, pair in wanted.items()}
    operands = [
        operand
        for key in specs
        for operand in ((pointers[key].buffer, pointers[key].offset) if key in pointers else (scalars[key],))
    ]
    results = b.emit("foreign", operands, [prototype.result.type] if prototype.result else [], callee)
    written = {views[key]: pointers[key] for key, spec in array_specs.items() if spec.written}
    sources = operands if t.inactive_since is None else []  # of a derivative
    for array in written.values():
        b.emit("clobber", [array.buffer, array.offset, b.product(array.shape), *sources], attr=callee)
    for view, array in written.items():
        if array != view:
            arrays.write(t, view, array)
    return Number(results[0], prototype.result.python) if prototype.result else NONE


def _misfit(callee: Foreign, key: str, wanted: str, value: Val) -> CompileError:
    return CompileError(
        f"'{key}' of the external function {callee.name}() takes {wanted}, not {describe(value)}",
        hint="convert the argument, or correct the annotation",
    )


def _scalar(t: Tracer, callee: Foreign, key: str, value: Val, spec: ScalarSpec) -> Value:
    is_flag = issubclass(python_type(value), enum.IntEnum)
    if isinstance(value, Number) or (isinstance(value, Array) and not value.shape) or is_flag:
        number = t.number(value)
        if number.type in INTEGERS and spec.type in INTEGERS:  # only a Python int has its range checked
            number = Number(t.b.convert(number.ir, I64), weak=True)
        if np.can_cast(number.type.dtype, spec.type.dtype, "same_kind" if number.weak else "safe"):
            return arrays.cast(t, number, spec.type).ir
    raise _misfit(callee, key, spec.type.name, value)


def _array(t: Tracer, callee: Foreign, key: str, value: Val, spec: ArraySpec) -> Array:
    converts = isinstance(value, Array) and not spec.written and np.can_cast(value.type.dtype, spec.type.dtype)
    if isinstance(value, Array) and len(value.shape) == len(spec.extents) and (converts or value.type is spec.type):
        return value
    raise _misfit(callee, key, f"{spec.type}[{', '.join(':' * len(spec.extents))}]", value)


def _check_extents(t: Tracer, callee: Foreign, key: str, view: Array, spec: ArraySpec, named: dict[str, Value]) -> None:
    """`named` has the integer arguments, and gains the extents that are named here for the first time."""
    for axis, (declared, extent) in enumerate(zip(spec.extents, view.shape, strict=True)):
        if declared is not None:
            is_name = isinstance(declared, str)
            wanted = named.setdefault(declared, extent) if isinstance(declared, str) else integer(declared)
            parts = f"axis {axis} of {key} has size ", f", but {callee.name}() needs {f'{declared} = ' * is_name}", ""
            t.check(t.b.op("eq", extent, wanted), Failure(Status.BAD_SHAPE.value, "ValueError", parts), extent, wanted)
