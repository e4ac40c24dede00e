"""Elementwise choices."""

from __future__ import annotations

import numpy as np

from adcc.frontend.prelude.common import Array, deliver
from adcc.frontend.primitives import elementwise, numeric, refuse, select
from adcc.frontend.registry import implements, method


@implements(np.where)
def where(condition: Array, x: Array | None = None, y: Array | None = None, /) -> Array:
    if x is None or y is None:
        refuse("np.where is supported only with three arguments", "give both choices, or find the places in a loop")
    return elementwise(select, condition, x, y)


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
