"""Conversions between the types of numbers, and the descriptions of those types."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from adcc.frontend.prelude.common import Array, DType, Number, is_float, is_python
from adcc.frontend.primitives import at_build_time, cast, python_scalar, require, result_type
from adcc.frontend.registry import implements


@implements(float)
def float_(x: Number = 0.0, /) -> Number:
    return at_build_time(float, x) if isinstance(x, str) else python_scalar(cast(x, np.float64))


@implements(int)
def int_(x: Number = 0, /) -> Number:
    if isinstance(x, str):
        return at_build_time(int, x)
    x = python_scalar(x)
    if is_float(x):
        require(x == x, ValueError, "cannot convert float NaN to integer")
        require(
            (x >= -9223372036854775808.0) & (x < 9223372036854775808.0),
            OverflowError,
            f"cannot convert float {x} to a 64-bit integer",
        )
    return python_scalar(cast(x, np.int64))


@implements(bool)
def bool_(x: Any = False, /) -> bool:
    return not not x  # noqa: SIM208


def _constructor(dtype: DType) -> Callable[..., Array]:
    def construct(x: Array = 0, /) -> Array:
        if isinstance(x, (tuple, list, range, np.ndarray)):
            return np.asarray(x, dtype)[()]  # a number, if it has no axes
        if dtype.kind == "i" and (isinstance(x, str) or is_python(x)):
            return cast(int(x), dtype)
        return cast(float(x) if isinstance(x, str) else x, dtype)

    return construct


for _type in (np.bool_, np.int32, np.int64, np.float32, np.float64):
    implements(_type)(_constructor(np.dtype(_type)))


@implements(np.dtype)
def dtype_(dtype: DType) -> DType:
    return at_build_time(np.dtype, dtype)


@implements(np.finfo)
def finfo(dtype: DType) -> Any:
    return at_build_time(np.finfo, result_type_(dtype))


@implements(np.iinfo)
def iinfo(dtype: DType) -> Any:
    return at_build_time(np.iinfo, result_type_(dtype))


@implements(np.result_type)
def result_type_(*values: Any) -> DType:
    return result_type(*[v if isinstance(v, (int, float, np.generic, np.ndarray)) else cast(0, v) for v in values])


@implements(np.issubdtype)
def issubdtype(dtype: DType, kind: DType, /) -> Any:
    return at_build_time(np.issubdtype, dtype, kind)


@implements(np.isscalar)
def isscalar(element: Any) -> bool:
    return isinstance(element, (int, float, str, np.generic))
