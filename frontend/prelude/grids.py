"""Grids of coordinates, and the objects that NumPy subscripts to make arrays: `mgrid`, `ogrid`, `r_`, `c_` and `s_`."""

from __future__ import annotations

from typing import Any

import numpy as np

from adcc.frontend.prelude.common import Array, DType, Shape, as_tuple, extent, is_python, lying_along, rounded_product
from adcc.frontend.prelude.joining import joined
from adcc.frontend.prelude.views import in_line, stretched
from adcc.frontend.primitives import at_build_time, cast, element, read_only, refuse, static, tabulate
from adcc.frontend.registry import implements


def _spread(vector: Array, axis: int, shape: Shape) -> Array:
    return tabulate(shape, lambda at: element(vector, (at[axis],)))


@implements(np.meshgrid)
def meshgrid(*xi: Array, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> Any:
    if static(indexing, "indexing") not in ("xy", "ij"):
        refuse(f"the indexing '{indexing}' is not supported", 'use "xy" or "ij"')
    vectors, rank = [in_line(x) for x in xi], len(xi)
    axes = (1, 0, *range(2, rank)) if indexing == "xy" and rank > 1 else tuple(range(rank))
    shape = tuple(len(vectors[axis]) for axis in axes)

    def grid(x: Array, vector: Array, axis: int) -> Array:
        if static(copy, "copy"):
            return lying_along(vector, axis, rank).copy() if sparse else _spread(vector, axis, shape)
        lying = lying_along(np.reshape(x, -1), axis, rank)
        return lying if sparse else read_only(stretched(lying, shape))

    sparse = static(sparse, "sparse")
    return tuple(grid(*each) for each in zip(xi, vectors, axes, strict=True))


def _grids(vectors: Any, sparse: bool) -> Any:
    if static(sparse, "sparse"):
        return tuple(lying_along(vector, axis, len(vectors)) for axis, vector in enumerate(vectors))
    shape = [len(vector) for vector in vectors]
    return np.stack([_spread(vector, axis, shape) for axis, vector in enumerate(vectors)])


def _counting(dimensions: Shape, dtype: DType) -> Any:
    return [np.arange(extent(n)).astype(dtype) for n in as_tuple(dimensions)]


@implements(np.indices)
def indices(dimensions: Shape, dtype: DType = int, sparse: bool = False) -> Any:
    return _grids(_counting(dimensions, dtype), sparse)


@implements(np.fromfunction)
def fromfunction(function: Any, shape: Shape, *, dtype: DType = float, **kwargs: Any) -> Any:
    return function(*meshgrid(*_counting(shape, dtype), indexing="ij"), **kwargs)


# Subscripted objects


def _steps(given: slice) -> Array:
    """An imaginary step is a number of points."""
    start = 0 if given.start is None else given.start
    if isinstance(given.step, complex):
        return np.linspace(start, given.stop, int(abs(given.step)))
    return np.arange(start, given.stop, given.step)


@implements(type(np.s_).__getitem__)
def index_expression(maker: Any, key: Any, /) -> Any:
    return (key,) if maker.maketuple and not isinstance(key, tuple) else key


@implements(type(np.mgrid).__getitem__)
def grid_of_slices(maker: Any, key: Any, /) -> Any:
    if not isinstance(key, tuple):
        return _steps(key)
    numbers = [part for each in key for part in (each.start, each.stop, each.step) if part is not None]
    dtype = np.result_type(0, *[abs(number) for number in numbers])

    def line(given: slice) -> Array:
        """Here a real step is taken as it is given, where `arange` rounds it at the start."""
        points = _steps(given).astype(dtype)
        if given.step is None or isinstance(given.step, complex):
            return points
        first, step = cast(0 if given.start is None else given.start, dtype), cast(given.step, dtype)
        return tabulate(points.shape, lambda at: rounded_product(at[0], step) + first)

    return _grids([line(each) for each in key], maker.sparse)


def _directive(text: str, axis: int, rank: int, place: int) -> tuple[int, ...]:
    numbers = tuple(map(int, text.split(",")))
    return numbers + (axis, rank, place)[len(numbers) :]


@implements(type(np.r_).__getitem__)
def concatenation(maker: Any, key: Any, /) -> Array:
    items: Any = key if isinstance(key, tuple) else (key,)
    axis, rank, place = maker.axis, maker.ndmin, maker.trans1d
    if isinstance(items[0], str):
        if items[0] in ("r", "c"):
            refuse("np.matrix is not supported", "leave out the string, and add an axis with None")
        (axis, rank, place), items = at_build_time(_directive, items[0], axis, rank, place), items[1:]
    items = [_steps(item) if isinstance(item, slice) else item for item in items]

    def raised(item: Array) -> Array:
        """With its own axes from `place` on."""
        a = np.asarray(item)
        missing = max(rank - a.ndim, 0)
        before = missing + place + 1 if place < 0 else min(place, missing)
        return a[(*(None,) * before, ..., *(None,) * (missing - before))]

    kinds = [type(item)() if is_python(item) else np.asarray(item).dtype for item in items]
    return joined(items, raised, axis, at_build_time(np.result_type, *kinds))
