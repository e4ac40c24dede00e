"""Arrays from Python's functions and iterables, and lists from arrays."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from adcc.frontend.prelude.common import Array, DType, Indices, axis_of, require_shape
from adcc.frontend.prelude.views import stretched
from adcc.frontend.primitives import allocate, broadcast_shape, element, is_static, python_scalar, refuse
from adcc.frontend.registry import implements


@implements(np.fromiter)
def fromiter(iter: Any, dtype: DType, count: int = -1) -> Array:
    items = (
        list(iter) if is_static(count) and count < 0 else list(itertools.islice(iter, count if count >= 0 else 1 << 62))
    )
    require_shape(
        len(items) >= count, f"iterator too short: Expected {count} but iterator had only {len(items)} items."
    )
    result = allocate((len(items),), dtype)
    for k, item in enumerate(items):
        result[k] = item
    return result


@implements(np.apply_along_axis)
def apply_along_axis(func1d: Any, axis: int, arr: Array, *args: Any, **kwargs: Any) -> Array:
    axis = axis_of(axis, np.ndim(arr))
    lanes = np.moveaxis(arr, axis, -1)
    outer = lanes.shape[:-1]
    for n in outer:
        require_shape(n > 0, "Cannot apply_along_axis when any iteration dimensions are 0")
    origin = (0,) * len(outer)
    first = np.asarray(func1d(lanes[origin], *args, **kwargs))  # which sets the shape and the dtype
    result = allocate(outer + first.shape, first.dtype)
    result[origin] = first
    for at in np.ndindex(outer):
        if at != origin:
            result[at] = func1d(lanes[at], *args, **kwargs)
    return np.moveaxis(result, tuple(range(len(outer), result.ndim)), tuple(range(axis, axis + first.ndim)))


@implements(np.vectorize)
def vectorize(pyfunc: Any, otypes: Any = None, doc: Any = None, excluded: Any = None) -> Any:
    return lambda *args, **kwargs: _vectorized(pyfunc, otypes, () if excluded is None else excluded, args, kwargs)


@implements(np.vectorize.__call__)
def call_vectorized(made: Any, /, *args: Any, **kwargs: Any) -> Any:
    """For one that the module has made."""
    if made.signature is not None or made.cache:
        refuse("np.vectorize is not supported with `signature` or `cache`", "write a loop")
    return _vectorized(made.pyfunc, made.otypes, made.excluded, args, kwargs)


def _vectorized(function: Any, otypes: Any, excluded: Any, args: Any, kwargs: Any) -> Any:
    given = {**dict(enumerate(args)), **kwargs}
    arrays = {key: np.asarray(value) for key, value in given.items() if key not in excluded}
    shape = broadcast_shape(*[a.shape for a in arrays.values()])
    arrays = {key: stretched(a.copy(), shape) for key, a in arrays.items()}

    def call(at: Indices, convert: Any) -> Any:
        values = {**given, **{key: convert(element(a, at)) for key, a in arrays.items()}}
        outputs = function(*[values[k] for k in range(len(args))], **{name: values[name] for name in kwargs})
        return outputs if isinstance(outputs, tuple) else (outputs,)

    if otypes is None:  # NumPy calls it once more, to see the types
        for n in shape:
            require_shape(n > 0, "cannot call `vectorize` on size 0 inputs unless `otypes` is set")
        otypes = [np.asarray(output).dtype for output in call((0,) * len(shape), lambda x: x)]
    results = tuple(allocate(shape, dtype) for dtype in otypes)
    for at in np.ndindex(shape):
        for result, output in zip(results, call(at, python_scalar), strict=True):
            result[at] = output
    return results[0] if len(results) == 1 else results
