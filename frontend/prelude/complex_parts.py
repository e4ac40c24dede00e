"""What the complex versions of functions are written in: pairs, and the rules that make them from real functions."""

from __future__ import annotations

from typing import Any

import numpy as np

from adcc.frontend import arrays, calls, complexes
from adcc.frontend.constants import lift
from adcc.frontend.forms import paired, promoted
from adcc.frontend.prelude.common import Array, DType, is_python
from adcc.frontend.primitives import at_build_time, cast, refuse
from adcc.frontend.registry import Primitive, takes_complex
from adcc.frontend.tracer import Tracer
from adcc.frontend.values import NONE, Complex, Number, Static, Val, describe, static_value
from adcc.ir.nodes import Value, const
from adcc.ir.source import CompileError
from adcc.ir.types import F64


@Primitive
def pair(t: Tracer, real: Val, imag: Val) -> Val:
    """Of floats with one type and shape. Arrays must be new, or the parts of one complex array, in that order."""
    return paired(t.b, real, imag)


@takes_complex
@Primitive
def part(t: Tracer, z: Val, which: Val) -> Val:
    assert isinstance(z, Complex)
    return z.items[int(static_value(which))]


@takes_complex
@Primitive
def is_complex(t: Tracer, value: Val) -> Val:
    """Also for a sequence with something complex in it."""
    return lift(t, complexes.holds(t, value))


@Primitive
def python_number(t: Tracer, value: Val) -> Val:
    return complexes.as_python(t, value)


def operand(x: Array) -> Array:
    return np.array(x) if isinstance(x, (tuple, list, range)) else x


def part_type(dtype: DType) -> DType:
    if at_build_time(np.dtype, dtype).kind != "c":
        refuse(f"a conversion to {np.dtype(dtype)} would drop the imaginary part", "take .real or abs() first")
    return at_build_time(np.finfo, dtype).dtype


@Primitive
def mapped(t: Tracer, kernel: Val, *operands: Val) -> Val:
    """Like `elementwise`, for a kernel that gets complex numbers of the promoted type, and may give one."""
    given = [v if isinstance(v, Complex) else calls.call(t, Static(operand), [v]) for v in operands]
    sides = [[arrays.numeric(t, side) for side in (v.items if isinstance(v, Complex) else [v])] for v in given]
    type = promoted([Number(const(F64), weak=True), *(each[0] for each in sides)])
    shape = arrays.broadcast_shape(t, [arrays.shape_of(each[0]) for each in sides])
    results: list[Val] = []

    def at(indices: list[Value], which: int) -> Number:
        numbers = [
            [arrays.cast(t, arrays.broadcast_element(t, side, indices, shape), type) for side in each] for each in sides
        ]
        results.append(result := calls.call(t, kernel, [Complex((*each, Number(const(type)))[:2]) for each in numbers]))
        return t.number(result.items[which] if isinstance(result, Complex) else result)

    if not shape:
        at([], 0)
        return results[0]
    real = arrays.tabulate(t, shape, lambda indices: at(indices, 0))
    if results and not isinstance(results[0], Complex):
        return real
    return Complex((real, arrays.tabulate(t, shape, lambda indices: at(indices, 1))))


def _side(x: Any, which: int) -> Any:
    """The real or the imaginary parts of an argument. Those of a real array are new, as a result may be a view."""
    if x is None:
        return None
    if isinstance(x, (tuple, list)):
        return [_side(item, which) for item in x]
    if is_complex(x):
        return part(x, which)
    if isinstance(x, (np.ndarray, range)):
        return np.zeros_like(x) if which else np.array(x)
    return (type(x)() if is_python(x) else cast(0, x.dtype)) if which else x


def _joined(real: Any, imag: Any) -> Any:
    if isinstance(real, tuple):
        return tuple(_joined(a, b) for a, b in zip(real, imag, strict=False))
    if isinstance(real, list):
        return [_joined(a, b) for a, b in zip(real, imag, strict=False)]
    return None if real is None else pair(real, imag)


def linear(*data: int | str) -> Primitive:
    """The version of a function that treats both parts alike. `data` has the places or names of the parameters whose
    elements make up its result. One that gives None writes to the first of them.
    """

    def by_parts(t: Tracer, function: Val, /, *arguments: Val, **keywords: Val) -> Val:
        given = complexes.bound(function, calls.require_callable(t, function), arguments, keywords)
        values, declared = given.arguments, list(given.signature.parameters)
        names = [name for each in data if (name := declared[each] if isinstance(each, int) else each) in values]
        for name, value in values.items():
            inner = value.values() if isinstance(value, dict) else value if isinstance(value, tuple) else [value]
            if name not in (*names, "dtype") and any(complexes.holds(t, v) for v in inner):
                raise CompileError(f"'{name}' of {describe(function)}() cannot be complex", hint="take its .real")
        if values.get("dtype", NONE) != NONE:
            values["dtype"] = calls.call(t, Static(part_type), [values["dtype"]])
        whole, results = dict(values), []
        for which in (0, 1):
            values.update({name: calls.call(t, Static(_side), [whole[name], lift(t, which)]) for name in names})
            results.append(calls.call(t, function, given.args, given.kwargs))
        if results[0] == NONE and not isinstance(whole[names[0]], Complex):
            raise CompileError(
                f"complex numbers cannot be written into {describe(whole[names[0]])}",
                hint="create the array with dtype=complex",
            )
        return calls.call(t, Static(_joined), results)

    return Primitive(by_parts)


def multilinear(function: Any, /, *arguments: Any, **keywords: Any) -> Array:
    """The version of a function that is linear in each operand. The first complex one is split."""
    if keywords.get("dtype") is not None:
        refuse("`dtype` is not supported for complex products", "convert the operands with astype")
    places = [k for k, argument in enumerate(arguments) if is_complex(argument)]
    if len(places) == 0:
        refuse("complex operands cannot be given by keyword here", "pass them by position")
    before, z, after = arguments[: places[0]], operand(arguments[places[0]]), arguments[places[0] + 1 :]
    first, second = function(*before, z.real, *after, **keywords), function(*before, z.imag, *after, **keywords)
    return pair(first.real - second.imag, first.imag + second.real) if is_complex(first) else pair(first, second)
