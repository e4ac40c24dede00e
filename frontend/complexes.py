"""Complex numbers, which are pairs of reals: the one place where calls turn to their complex versions.

A function of NumPy that has none refuses complex arguments, as the primitives do. So no part is ever dropped.
"""

from __future__ import annotations

import inspect
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from types import FunctionType
from typing import Any

import numpy as np

from adcc.frontend import calls, heap
from adcc.frontend.registry import ATTRIBUTES, COMPLEX_METHODS, COMPLEX_VERSIONS, FUNCTIONS, METHODS, TAKE_COMPLEX
from adcc.frontend.tracer import Tracer
from adcc.frontend.values import NONE, Complex, List, Maybe, Number, Ref, Static, Tuple, Val, describe, python_type
from adcc.ir.source import CompileError
from adcc.ir.types import F64

_DTYPE_NAMES = frozenset({"complex", "complex64", "complex128", "cdouble", "csingle", "c8", "c16"})


def holds(t: Tracer, value: Val) -> bool:
    """Whether it is complex, or a sequence with something complex in it."""
    if isinstance(value, Ref) and value.cls is list:
        value = heap.contents(t, value)
    if isinstance(value, Tuple | List):
        return any(holds(t, item) for item in value.items)
    inner = value.value if isinstance(value, Maybe) else getattr(value, "element", None)
    return holds(t, inner) if inner else isinstance(value, Complex)


def is_dtype(value: Val) -> bool:
    """Whether it names a complex dtype."""
    given = value.value if isinstance(value, Static) else None
    if isinstance(given, str):
        return given in _DTYPE_NAMES
    given = given.type if isinstance(given, np.dtype) else given
    return isinstance(given, type) and issubclass(given, complex | np.complexfloating)


def call(t: Tracer, function: Val, target: Any, arguments: Sequence[Val], keywords: Mapping[str, Val]) -> Val | None:
    """None if the call needs no complex version. `target` is what is compiled for `function`."""
    if not isinstance(function, Static) or target in TAKE_COMPLEX:
        return None
    if isinstance(function.value, Hashable) and function.value in TAKE_COMPLEX:
        return None
    if not any(holds(t, value) or is_dtype(value) for value in (*arguments, *keywords.values())):
        return None
    tables = FUNCTIONS, METHODS, ATTRIBUTES
    keys = [key for table in tables for key, found in table.items() if found is target]
    keys += [target] if isinstance(target, np.ufunc) else []
    if not keys:
        return None
    arguments, keywords, out = _without_out(function, target, arguments, keywords)
    if out != NONE:
        result = calls.call(t, function, arguments, keywords)
        return calls.call(t, Static(COMPLEX_METHODS["out"]), [out, result, Static(target)])
    if version := next((COMPLEX_VERSIONS[key] for key in keys if key in COMPLEX_VERSIONS), None):
        if isinstance(target, FunctionType) and np.result_type not in keys:
            _refuse_stray_dtypes(function, bound(function, target, arguments, keywords))
        return calls.call(t, Static(version), [function, *arguments], keywords)
    raise CompileError(
        f"{getattr(keys[0], '__name__', keys[0])}() is not supported for complex numbers",
        hint="apply it to .real and .imag, or to abs()",
    )


def bound(function: Val, target: Any, arguments: Sequence[Val], keywords: Mapping[str, Val]) -> inspect.BoundArguments:
    return calls.bound(describe(function), inspect.signature(target), *arguments, **keywords)


def _refuse_stray_dtypes(function: Val, given: inspect.BoundArguments) -> None:
    """A complex version would pass such a one on as it is, and so be called again without end."""
    for name, value in given.arguments.items():
        inner = value.values() if isinstance(value, dict) else value if isinstance(value, tuple) else [value]
        if name != "dtype" and any(map(is_dtype, inner)):
            raise CompileError(f"'{name}' of {describe(function)}() cannot be a dtype", hint="give it as dtype=")


def _without_out(
    function: Val, target: Any, arguments: Sequence[Val], keywords: Mapping[str, Val]
) -> tuple[Sequence[Val], Mapping[str, Val], Val]:
    named = dict(keywords)
    if isinstance(target, FunctionType) and "out" in inspect.signature(target).parameters:
        given = bound(function, target, arguments, keywords)
        if "out" not in named and (out := given.arguments.pop("out", None)):
            return given.args, given.kwargs, out
    elif isinstance(target, np.ufunc):
        if len(arguments) == target.nin + 1:
            *arguments, named["out"] = arguments
        if len(arguments) != target.nin or named.keys() - {"out", "dtype"}:
            raise calls.misfit(target.__name__, f"complex numbers allow {target.nin} operands, `out` and `dtype`")
    else:
        return arguments, named, NONE
    out = named.pop("out", NONE)
    return arguments, named, out.items[0] if isinstance(out, Tuple) and len(out.items) == 1 else out


def operate(t: Tracer, ufunc: np.ufunc, operands: Sequence[Val]) -> Val:
    """An operator. Python's own numbers stay such; to its `complex`, a float64 on the right is one of them."""
    kinds = [python_type(operand) for operand in operands]
    if not any(
        isinstance(operand, Number | Complex) or kind is np.ndarray
        for operand, kind in zip(operands, kinds, strict=True)
    ):
        raise CompileError("this operator does not work on sequences", hint="convert them with np.array()")
    result = calls.call(t, Static(ufunc), operands)
    stays = all(kind in (bool, int, float, complex) for kind in kinds) or kinds == [complex, np.float64]
    return as_python(t, result) if stays else result


def as_python(t: Tracer, value: Val) -> Val:
    if isinstance(value, Complex):
        return Complex(tuple(Number(t.b.convert(t.number(part).ir, F64), weak=True) for part in value.items))
    return replace(t.number(value), weak=True)
