"""Python objects from the imported module, frozen as values of the model."""

from __future__ import annotations

import enum
from types import MethodType
from typing import Any

import numpy as np

from adcc.frontend.forms import dense_strides
from adcc.frontend.tracer import Tracer
from adcc.frontend.values import PYTHON_TYPES, Array, List, Method, Number, Range, Slice, Static, Tuple, Val
from adcc.ir.nodes import ZERO, Value, const, integer
from adcc.ir.source import CompileError
from adcc.ir.types import BY_DTYPE, I64, Buffer, Scalar


def lift(t: Tracer, value: Any) -> Val:
    if isinstance(value, np.number | np.bool_):
        return Number(const(machine_type(value.dtype), value))
    for type, python in PYTHON_TYPES.items():
        if isinstance(value, python) and not isinstance(value, enum.Enum):
            if type is I64 and not -(2**63) <= value < 2**63:  # type: ignore[operator]
                raise CompileError("this integer does not fit in 64 bits", hint="write it as a float")
            return Number(const(type, value), weak=True)
    if isinstance(value, np.ndarray):
        if value.__class__ not in (np.ndarray, np.memmap):
            raise CompileError(f"{value.__class__.__name__} is not supported", hint="use a plain array")
        shape = tuple(map(integer, value.shape))
        return Array(table(t, value), ZERO, shape, dense_strides(t.b, shape))
    if isinstance(value, tuple | list) and not hasattr(value, "_fields"):
        return (Tuple if isinstance(value, tuple) else List)(tuple(lift(t, item) for item in value))
    if isinstance(value, range):
        return Range(tuple(lift(t, part) for part in (value.start, value.step, len(value))))
    if isinstance(value, slice):
        return Slice(tuple(lift(t, part) for part in (value.start, value.stop, value.step)))
    if isinstance(value, MethodType):
        return Method((Static(value.__func__), Static(value.__self__)))
    if isinstance(value, complex):
        raise CompileError("complex numbers are not supported", hint="keep the real and imaginary parts apart")
    return Static(value)


def table(t: Tracer, array: np.ndarray[Any, Any]) -> Value:
    type = machine_type(array.dtype)
    if id(array) not in t.program.tables:
        t.program.tables[id(array)] = array, array.flatten()
    return t.b.emit("table", [], [Buffer(type)], t.program.tables[id(array)][1])[0]


def machine_type(dtype: Any) -> Scalar:
    hint = "use float64, float32, int64, int32 or bool"
    try:
        return BY_DTYPE[np.dtype(dtype)]
    except KeyError:
        raise CompileError(f"the dtype {np.dtype(dtype)} is not supported", hint=hint) from None
    except (TypeError, ValueError):
        raise CompileError(f"{dtype!r} is not a dtype", hint=hint) from None


def python_int(ir: Value) -> Number:
    return Number(ir, weak=True)
