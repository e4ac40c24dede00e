"""Elementwise choices."""

from __future__ import annotations

from typing import Any

import numpy as np

from adcc.frontend.prelude.common import Array, Number, deliver, is_python, require_cast, require_shape
from adcc.frontend.prelude.places import confined
from adcc.frontend.primitives import (
    assign_changes,
    cast,
    elementwise,
    has_fixed_length,
    numeric,
    refuse,
    result_type,
    select,
)
from adcc.frontend.registry import implements, method


@implements(np.where)
def where(condition: Array, x: Array | None = None, y: Array | None = None, /) -> Array:
    if x is None and y is None:
        return np.nonzero(condition)
    if x is None or y is None:
        refuse("np.where needs both choices or neither", "give both choices")
    return elementwise(select, condition, x, y)


@implements(np.select)
def select_(condlist: Any, choicelist: Any, default: Array = 0) -> Array:
    require_shape(len(condlist) == len(choicelist), "list of cases must be same length as list of conditions")
    require_shape(len(condlist) > 0, "select with an empty condition list is not possible")
    conditions, choices = list(condlist), list(choicelist)
    result = numeric(default)
    result = np.asarray(
        result, result_type(result, *choices) if has_fixed_length(choices) else result_type(result, choices[0])
    )
    for condition, choice in zip(conditions[::-1], choices[::-1], strict=False):
        if np.asarray(condition).dtype != bool:
            refuse("the conditions of np.select must be boolean", "compare them with 0")
        result = np.where(condition, choice, result)
    return result


@implements(np.choose)
@method("choose")
def choose(a: Array, choices: Any, out: Array | None = None, mode: str = "raise") -> Array:
    require_shape(len(choices) > 0, "there is nothing to choose from")
    places = elementwise(lambda index: confined(index, len(choices), mode), a)
    if isinstance(choices, np.ndarray) or not has_fixed_length(choices):
        table = np.asarray(choices)
        return deliver(table[(places, *np.indices(table.shape[1:], sparse=True))], out)
    dtype = result_type(*choices)

    def chosen(place: Number, *options: Number) -> Number:
        result = cast(options[0], dtype)
        for k in range(1, len(options)):
            result = select(place == k, cast(options[k], dtype), result)
        return result

    return deliver(elementwise(chosen, places, *choices), out)


@implements(np.piecewise)
def piecewise(x: Array, condlist: Any, funclist: Any, *args: Any, **kw: Any) -> Array:
    x = np.asarray(x)
    is_single = np.isscalar(condlist) or (not isinstance(condlist[0], (list, np.ndarray)) and x.ndim != 0)
    conditions, functions = np.array([condlist] if is_single else condlist, bool), tuple(funclist)
    require_shape(0 <= len(functions) - len(conditions) <= 1, "there must be a function for each condition")
    result = np.zeros_like(x)
    for k, function in enumerate(functions):
        where = conditions[k] if k < len(conditions) else ~np.any(conditions, axis=0)
        if not callable(function):
            result[where] = function
        elif (values := x[where]).size > 0:
            result[where] = function(values, *args, **kw)
    return result


@implements(np.copyto)
def copyto(dst: Array, src: Array, casting: str = "same_kind", where: Array = True) -> None:
    dtype = result_type(dst, src) if is_python(src) else np.asarray(src).dtype
    require_cast(dtype, dst.dtype, casting)
    if np.asarray(where).dtype != bool:
        refuse("`where` must be boolean", "compare it with 0")
    merged = elementwise(lambda holds, new, old: select(holds, cast(new, dst.dtype), old), where, src, dst)
    assign_changes(dst, merged, where)


@implements(np.clip)
@method("clip")
def clip(
    a: Array,
    a_min: Array | None = None,
    a_max: Array | None = None,
    out: Array | None = None,
    *,
    min: Array | None = None,
    max: Array | None = None,
) -> Array:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    a = numeric(a)
    a = a if isinstance(a, np.ndarray) else a.astype(a.dtype)  # a Python scalar here is not weak
    if low is None and high is None:
        return deliver(a.copy(), out)
    a = a if low is None else np.maximum(a, low)
    return deliver(a if high is None else np.minimum(a, high), out)
