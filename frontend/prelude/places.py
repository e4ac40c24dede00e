"""Indices: of the elements that are not zero, of all elements, and between their flat and nested forms."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from adcc.frontend.prelude.common import Array, Indices, Number, Shape, as_tuple, extent, require_shape, unravelled
from adcc.frontend.prelude.reductions import fold
from adcc.frontend.prelude.views import in_line, narrowed, replaced, require_rank
from adcc.frontend.primitives import (
    allocate,
    as_index,
    cast,
    element,
    elementwise,
    has_fixed_length,
    operation,
    refuse,
    require,
    set_element,
    static,
)
from adcc.frontend.registry import implements, method


def _found(a: Array) -> Array:
    """A row for each axis. Every element's indices are stored and most overwritten, so the loop has no branch."""
    mask = a.astype(bool, copy=False)
    count = fold(a.shape, lambda total, at: total + as_index(cast(element(mask, at), int)), 0)
    found = allocate((a.ndim, operation("extent", count + 1)), int)  # a check would keep an unused count alive

    def note(filled: int, at: Indices) -> Number:
        for axis, index in enumerate(at):
            set_element(found, (axis, filled), index)
        return filled + as_index(cast(element(mask, at), int))

    fold(a.shape, note, 0)
    return narrowed(found, 1, 0, count)


@implements(np.nonzero)
@method("nonzero")
def nonzero(a: Array) -> Any:
    a = np.asarray(a)
    require_rank(a, 1, "np.nonzero")
    return tuple(_found(a))


@implements(np.flatnonzero)
def flatnonzero(a: Array) -> Array:
    return _found(in_line(a))[0]


@implements(np.argwhere)
def argwhere(a: Array) -> Array:
    return _found(np.asarray(a)).T


@implements(np.ix_)
def ix_(*args: Array) -> Any:
    def spread(sequence: Array, axis: int) -> Array:
        is_empty = isinstance(sequence, (tuple, list)) and has_fixed_length(sequence) and not sequence
        a = np.asarray(sequence, int if is_empty else None)
        if a.ndim != 1:
            refuse("np.ix_ takes vectors", "give a list or a vector for each axis")
        return (flatnonzero(a) if a.dtype == bool else a)[replaced((None,) * len(args), axis, slice(None))]

    return tuple(spread(sequence, axis) for axis, sequence in enumerate(args))


@implements(np.ndindex)
def ndindex(*shape: Any) -> Any:
    extents = shape[0] if len(shape) == 1 and isinstance(shape[0], tuple) else shape
    return itertools.product(*[range(extent(n)) for n in extents])


@implements(np.ndenumerate)
def ndenumerate(arr: Array) -> Any:
    a = np.asarray(arr)
    return ((at, element(a, at)) for at in ndindex(a.shape))


# Flat indices


def _in_order(items: Any, order: str) -> Any:
    if static(order, "the order") not in ("C", "F"):
        refuse(f"the order '{order}' is not supported", 'use "C" or "F"')
    return items[::-1] if order == "F" else items


def confined(index: Number, n: int, mode: str) -> Number:
    """By the keyword `mode`, under which an index is not counted from the end."""
    index = as_index(np.int64(index) if isinstance(index, np.bool_) else index)
    if static(mode, "the mode") not in ("raise", "wrap", "clip"):
        refuse(f"the mode '{mode}' is not supported", 'use "raise", "wrap" or "clip"')
    if mode == "raise":
        require((index >= 0) & (index < n), ValueError, f"index {index} is out of bounds for size {n}")
        return index
    return index % max(n, 1) if mode == "wrap" else max(min(index, n - 1), 0)


@implements(np.unravel_index)
def unravel_index(indices: Array, shape: Shape, order: str = "C") -> Indices:
    extents = _in_order(tuple(extent(n) for n in as_tuple(shape)), order)
    flat = elementwise(lambda index: confined(index, math.prod(extents), "raise"), indices)
    return _in_order(unravelled(flat, extents), order)


@implements(np.ravel_multi_index)
def ravel_multi_index(multi_index: Any, dims: Shape, mode: Any = "raise", order: str = "C") -> Array:
    extents = tuple(extent(n) for n in as_tuple(dims))
    modes = (mode,) * len(extents) if isinstance(mode, str) else mode
    require_shape(len(multi_index) == len(extents), f"there must be indices for each of the {len(extents)} axes")

    def flat(*indices: Number) -> Number:
        require_shape(math.prod(extents) > 0, "an empty shape has no indices")
        total = 0
        for index, n, each in _in_order(tuple(zip(indices, extents, modes, strict=True)), order):
            total = total * n + confined(index, n, each)
        return total

    return elementwise(flat, *[multi_index[axis] for axis in range(len(extents))])
