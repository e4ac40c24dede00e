"""The functions that treat NaN as a missing value."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from adcc.frontend.prelude.common import Array, Axes, DType, Number, deliver, is_float
from adcc.frontend.prelude.moments import freedom_lost, root, var
from adcc.frontend.prelude.reductions import count_of, is_everywhere, masked
from adcc.frontend.primitives import cast, elementwise, numeric, require, select, static
from adcc.frontend.registry import implements

# Replacement


@implements(np.nan_to_num)
def nan_to_num(
    x: Array, copy: bool = True, nan: Number = 0.0, posinf: Number | None = None, neginf: Number | None = None
) -> Array:
    x = numeric(x)
    result = x.copy()
    if is_float(x):
        largest = np.finfo(x.dtype).max

        def finite(v: Number, missing: Number, high: Number, low: Number) -> Number:
            return select(np.isfinite(v), v, cast(select(v != v, missing, select(v > 0, high, low)), x.dtype))

        result = elementwise(
            finite, x, nan, largest if posinf is None else posinf, -largest if neginf is None else neginf
        )
    return result if static(copy, "`copy`") or not isinstance(x, np.ndarray) else deliver(result, x)


@implements(np.isposinf)
def isposinf(x: Array, out: Array | None = None) -> Array:
    return np.equal(x, math.inf, out=out)


@implements(np.isneginf)
def isneginf(x: Array, out: Array | None = None) -> Array:
    return np.equal(x, -math.inf, out=out)


# Reductions


def _filled(a: Array, value: Number) -> Array:
    a = numeric(a)
    return masked(a, a == a, value) if is_float(a) else a


def _present(a: Array, where: Array) -> Array:
    return a == a if is_everywhere(where) else masked(a == a, where, False)


def _totals(reduction: Any, accumulation: Any, neutral: Number) -> tuple[Any, Any]:
    def total(
        a: Array,
        axis: Axes = None,
        dtype: DType = None,
        out: Array | None = None,
        keepdims: bool = False,
        initial: Number | None = None,
        where: Array = True,
    ) -> Array:
        return reduction(_filled(a, neutral), axis, dtype, out, keepdims, initial, where)

    def running(a: Array, axis: int | None = None, dtype: DType = None, out: Array | None = None) -> Array:
        return accumulation(_filled(a, neutral), axis, dtype, out)

    return total, running


for _name, _neutral in (("sum", 0), ("prod", 1)):
    _total, _running = _totals(getattr(np, _name), getattr(np, f"cum{_name}"), _neutral)
    implements(getattr(np, f"nan{_name}"))(_total)
    implements(getattr(np, f"nancum{_name}"))(_running)


@implements(np.nanmean)
def nanmean(
    a: Array,
    axis: Axes = None,
    dtype: DType = None,
    out: Array | None = None,
    keepdims: bool = False,
    *,
    where: Array = True,
) -> Array:
    return np.mean(a, axis, dtype, out, keepdims, where=_present(numeric(a), where))


@implements(np.nanvar)
def nanvar(
    a: Array,
    axis: Axes = None,
    dtype: DType = None,
    out: Array | None = None,
    ddof: Number = 0,
    keepdims: bool = False,
    *,
    where: Array = True,
    mean: Array | None = None,
    correction: Number | None = None,
) -> Array:
    a, ddof = numeric(a), freedom_lost(ddof, correction)
    present = _present(a, where)
    result = var(a, axis, dtype, None, ddof, keepdims, where=present, mean=mean)
    if is_float(a):
        result = elementwise(select, count_of(a, axis, present, keepdims) > ddof, result, math.nan)
    return deliver(result, out)


@implements(np.nanstd)
def nanstd(
    a: Array,
    axis: Axes = None,
    dtype: DType = None,
    out: Array | None = None,
    ddof: Number = 0,
    keepdims: bool = False,
    *,
    where: Array = True,
    mean: Array | None = None,
    correction: Number | None = None,
) -> Array:
    return root(nanvar(a, axis, dtype, None, ddof, keepdims, where=where, mean=mean, correction=correction), out)


def _extremes(extreme: Any, place_of: Any, worst: float) -> tuple[Any, Any]:
    def value(
        a: Array,
        axis: Axes = None,
        out: Array | None = None,
        keepdims: bool = False,
        initial: Number | None = None,
        where: Array = True,
    ) -> Array:
        a = numeric(a)
        if not is_float(a):
            return extreme(a, axis, out, keepdims, initial, where)
        first = None if initial is None else _filled(cast(initial, a.dtype), worst)
        result = extreme(_filled(a, worst), axis, None, keepdims, first, where)
        found = np.any(_present(a, where), axis, keepdims=keepdims) | (initial is not None and initial == initial)
        return deliver(elementwise(select, found, result, math.nan), out)

    def place(a: Array, axis: int | None = None, out: Array | None = None, *, keepdims: bool = False) -> Array:
        require(np.all(np.any(np.equal(a, a), axis)), ValueError, "All-NaN slice encountered")
        return place_of(_filled(a, worst), axis, out, keepdims=keepdims)

    return value, place


for _name, _worst in (("max", -math.inf), ("min", math.inf)):
    _value, _place = _extremes(getattr(np, _name), getattr(np, f"arg{_name}"), _worst)
    implements(getattr(np, f"nan{_name}"))(_value)
    implements(getattr(np, f"nanarg{_name}"))(_place)
