"""An exported function as a module of IR, with its signature completed."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Iterator
from dataclasses import replace
from types import FunctionType

import numpy as np

from adcc.frontend import arrays, calls, iterators, prelude  # noqa: F401  (iterators registers itself)
from adcc.frontend.scopes import Frame
from adcc.frontend.tracer import Program, Tracer, Unreachable
from adcc.frontend.values import NONE, PYTHON_TYPES, Array, Conflict, List, Number, Static, Tuple, Val, describe
from adcc.frontend.writes import refuse_hidden_writes
from adcc.ir.analysis.aliasing import Aliasing
from adcc.ir.builder import Builder
from adcc.ir.nodes import ZERO, Const, Function, Module, Region, Value, integer
from adcc.ir.signature import ArraySpec, Leaf, ScalarSpec, Signature, Spec, TupleSpec, ir_types, map_leaves, positions
from adcc.ir.source import CompileError
from adcc.ir.types import FLOATS

ENTRY = "primal"


def translate(function: FunctionType, signature: Signature, recursion_limit: int = 1000) -> tuple[Module, Signature]:
    for module in pkgutil.iter_modules(prelude.__path__, f"{prelude.__name__}."):
        importlib.import_module(module.name)
    entry = Function(ENTRY, Region(), signature.span)
    t = Tracer(Program(recursion_limit), Builder(entry.body, signature.span), Frame(function))
    named: dict[str, Value] = {}
    given = {parameter.name: _argument(t, parameter.spec, named) for parameter in signature.parameters}
    keywords = {p.name: given.pop(p.name) for p in signature.parameters if p.keyword_only}
    try:
        result = calls.call(t, Static(function), list(given.values()), keywords)
        if isinstance(result, Conflict):
            raise result.error("the result")
        result = t.present(result)
        spec = None if result == NONE and signature.result is None else _result_spec(t, result, signature.result)
        entry.body.yields = list(_result_values(t, result, spec)) if spec else []
    except Unreachable as ending:
        raise CompileError(f"this always fails, with {ending}", ending.span, hint="correct it, or guard it") from None
    except CompileError as error:
        error.span = error.span or signature.span
        raise
    translated = Module({ENTRY: entry, **t.program.functions}, (ENTRY,))
    aliasing = Aliasing(translated)
    refuse_hidden_writes(aliasing, t.program.twins)
    return translated, _with_writes(replace(signature, result=spec), entry, aliasing)


def _argument(t: Tracer, spec: Spec, named: dict[str, Value]) -> Val:
    if isinstance(spec, TupleSpec):
        return Tuple(tuple(_argument(t, item, named) for item in spec.items))
    first, *rest = map(t.b.region.add_param, ir_types(spec))
    if isinstance(spec, ScalarSpec):
        return Number(first, spec.python)
    shape = []
    for declared, given in zip(spec.extents, rest[1:], strict=True):  # the caller has checked them
        extent = integer(declared) if isinstance(declared, int) else t.b.op("extent", given)
        shape.append(named.setdefault(declared, extent) if isinstance(declared, str) else extent)
    return arrays.dense(t, first, shape)


def _result_spec(t: Tracer, value: Val, declared: Spec | None) -> Spec:
    """The declared type, if the value converts to it without loss."""
    value = t.present(value)
    if isinstance(value, Tuple) and value.items and not isinstance(declared, Leaf):
        wanted = declared.items if declared else [None] * len(value.items)
        if len(wanted) == len(value.items):
            return TupleSpec(tuple(_result_spec(t, *pair) for pair in zip(value.items, wanted, strict=True)))
    elif isinstance(value, Array | Number) and not isinstance(declared, TupleSpec):
        shape, weak = arrays.shape_of(value), isinstance(value, Number) and value.weak
        type = declared.type if declared else value.type
        active = declared.active if declared else type in FLOATS
        rank = len(declared.extents) if isinstance(declared, ArraySpec) else 0 if declared else len(shape)
        if rank == len(shape) and np.can_cast(value.type.dtype, type.dtype, "same_kind" if weak else "safe"):
            if shape:
                return ArraySpec(type, tuple(n.value if isinstance(n, Const) else None for n in shape), active)
            return declared or ScalarSpec(type, weak and type in PYTHON_TYPES, active)
    if declared is None:
        hint = "make it an array with np.array()" if isinstance(value, List) else "return numbers, arrays or a tuple"
        raise CompileError(f"an exported function cannot return {describe(value)}", hint=hint)
    raise CompileError(
        f"the result is {describe(value)}, which does not fit its annotation",
        hint="correct the annotation or remove it, or convert the result",
    )


def _result_values(t: Tracer, value: Val, spec: Spec) -> Iterator[Value]:
    if isinstance(spec, TupleSpec):
        assert isinstance(value, Tuple)
        for item, item_spec in zip(value.items, spec.items, strict=True):
            yield from _result_values(t, t.present(item), item_spec)
        return
    result = arrays.numeric(t, value)
    if not (isinstance(result, Array) and result.shape and result.is_dense and result.offset is ZERO) or (
        result.type is not spec.type
    ):
        result = arrays.elementwise(t, lambda numbers: arrays.cast(t, numbers[0], spec.type), [result])
    yield from (result.buffer, t.b.product(result.shape), *result.shape) if isinstance(result, Array) else (result.ir,)


def _with_writes(signature: Signature, entry: Function, aliasing: Aliasing) -> Signature:
    written = {root for op in entry.body.ops for root in aliasing.writes(op)}
    flags = (entry.params[position] in written for position, _ in positions(signature.arguments))

    def marked(leaf: Leaf) -> Leaf:
        is_written = next(flags)
        return replace(leaf, written=is_written) if isinstance(leaf, ArraySpec) else leaf

    return replace(
        signature, parameters=tuple(replace(p, spec=map_leaves(p.spec, marked)) for p in signature.parameters)
    )
