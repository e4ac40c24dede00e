"""What linear algebra is built from: rows and products for its routines and rules, and stacks for its functions.

All of it is computed in float64, as NumPy's is.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from adcc.frontend import arrays, calls
from adcc.frontend.constants import python_int
from adcc.frontend.prelude.common import Array, DType, Indices, Number, Shape, for_each, in_batch, is_float
from adcc.frontend.primitives import (
    allocate,
    broadcast_shape,
    cast,
    element,
    elementwise,
    is_static,
    matmul_into,
    numeric,
    operation,
    refuse,
    require,
    select,
    tabulate,
)
from adcc.frontend.registry import Primitive
from adcc.frontend.routines import routine
from adcc.frontend.tracer import Tracer
from adcc.frontend.values import Tuple, Val, static_value
from adcc.ir.nodes import Value
from adcc.rules import Custom

_R = TypeVar("_R")

EPSILON = 2.0**-52
_SMALL = 4


def is_small(n: int) -> Any:
    """Whether a matrix of this order is best served by plain code, which is unrolled into scalars."""
    return is_static(n) and n <= _SMALL


# For routines


@Primitive
def update(t: Tracer, array: Val, function: Val) -> None:
    """Sets each element to `function(*indices)`, in any order: so no call may touch what another writes."""
    target, before = arrays.as_array(t, array), dict(t.state)

    def store(indices: list[Value]) -> None:
        value = t.number(calls.call(t, function, list(map(python_int, indices))))
        t.store(target.buffer, arrays.position(t, target, indices), arrays.cast(t, value, target.type).ir)

    t.b.nest(target.shape, store)
    t.state = before


def dot(x: Array, y: Array) -> Number:
    total = np.float64(0)
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


def add_multiple(y: Array, factor: Number, x: Array) -> None:
    update(y, lambda i: y[i] + factor * x[i])


def divide(x: Array, divisor: Number) -> None:
    update(x, lambda i: x[i] / divisor)


def negate(a: Array) -> None:
    update(a, lambda *at: -a[at])


def mix(x: Array, y: Array, function: Callable[[Number, Number], tuple[Number, Number]]) -> None:
    """Replaces each pair of elements of two distinct vectors."""

    def step(i: int) -> Number:
        first, y[i] = function(x[i], y[i])
        return first

    update(x, step)


def swap(x: Array, y: Array) -> None:
    mix(x, y, lambda first, second: (second, first))


@routine
def copy_matrix(target: Array, source: Array) -> None:
    update(target, lambda i, j: source[i, j])


# For rules, in which a zero times anything is zero


def keeps_result(function: Custom[..., _R]) -> Custom[..., _R]:
    """The reverse rule gets the result as what was kept."""
    function.augmented(lambda config, *args: (function(*args),) * 2)
    return function


def columns(b: Array) -> Array:
    return b if b.ndim == 2 else b[:, None]


def copy_of(b: Array) -> Array:
    if b.ndim == 1:
        return b.copy()
    copy = allocate(b.shape, float)
    copy_matrix(copy, b)
    return copy


def inactive(a: Array) -> Array:
    """A copy with no derivative."""
    return elementwise(lambda x: operation("stop_gradient", x), a)


def matrix(shape: Shape, function: Callable[[int, int], Number]) -> Array:
    return tabulate(shape, lambda at: function(*at))


def times(a: Array, b: Array) -> Array:
    return elementwise(lambda x, y: operation("mul0", x, y), a, b)


def product(a: Array, b: Array, *others: Array) -> Array:
    """Of matrices, from the left. The second may be a vector instead."""
    result = allocate((len(a), *b.shape[1:]), float)
    matmul_into(a, columns(b), columns(result), strong_zero=True)
    return product(result, *others) if others else result


def outer(x: Array, y: Array) -> Array:
    """Of two vectors, or summed over the columns of two matrices."""
    return times(x[:, None], y) if x.ndim == 1 else product(x, y.T)


def identity(rows: int, count: int) -> Array:
    return matrix((rows, count), lambda i, j: np.float64(i == j))


def diagonal_of(a: Array) -> Array:
    return tabulate(a.shape[:1], lambda at: element(a, at + at))


def triangle(a: Array, lower: bool, diagonal: float = 1.0) -> Array:
    """With the diagonal scaled."""

    def entry(i: int, j: int) -> Number:
        x = element(a, (i, j))
        return select(i == j, times(np.float64(diagonal), x), select(j < i if lower else i < j, x, 0.0))

    return matrix(a.shape, entry)


def symmetric(a: Array, lower: bool = True) -> Array:
    """From one triangle."""
    source = a if lower else a.T
    return matrix(a.shape, lambda i, j: element(source, (max(i, j), min(i, j))))


# For the functions that users call


@Primitive
def named(t: Tracer, cls: Val, *items: Val) -> Val:
    """An instance of one of NumPy's named tuples."""
    return Tuple(items, static_value(cls))


def require_linalg(condition: Any, message: str) -> None:
    require(condition, np.linalg.LinAlgError, message)


def matrices(a: Array) -> Array:
    a = numeric(a)
    if a.ndim < 2:
        refuse(f"expected a matrix or a stack of matrices, not an array of rank {a.ndim}", "give it two axes")
    return a


def squares(a: Array, error: type[Exception] = np.linalg.LinAlgError) -> Array:
    a = matrices(a)
    require(a.shape[-1] == a.shape[-2], error, f"the last 2 dimensions of the array must be square, not {a.shape}")
    return a


def order_of(a: Array) -> int:
    """Of square matrices: known at build time if either extent is."""
    return int(a.shape[-1] if is_static(a.shape[-1]) else a.shape[-2])


def float_type(*operands: Array) -> DType:
    return np.result_type(*[x.dtype if is_float(x) else np.float64 for x in operands])


def converted(x: Array, dtype: DType) -> Array:
    return np.asarray(x, dtype) if np.ndim(x) else cast(x, dtype)


def stacked(function: Callable[..., Any], operands: Any, results: Any, ranks: Any = None) -> Any:
    """Maps a function of float64 matrices, or of arrays of other `ranks`, over stacks that are broadcast together.

    `results` has the shape and the dtype for each item of the tuple that it returns.
    """
    ranks = ranks or (2,) * len(operands)
    given = tuple(np.asarray(x, float) for x in operands)
    stacks = tuple(x.shape[: x.ndim - rank] for x, rank in zip(given, ranks, strict=True))
    batch = broadcast_shape(*stacks)
    if not batch:
        return tuple(converted(x, result[1]) for x, result in zip(function(*given), results, strict=True))
    targets = tuple(allocate((*batch, *shape), dtype) for shape, dtype in results)

    def visit(at: Indices) -> None:
        items = tuple(x[in_batch(stack, at, batch)] for x, stack in zip(given, stacks, strict=True))
        for target, x in zip(targets, function(*items), strict=True):
            target[at] = x

    for_each(batch, visit)
    return targets


def each_matrix(function: Callable[[Array], Array], a: Array, shape: Shape) -> Array:
    """`stacked` for one operand, and one result of its precision."""
    return stacked(lambda m: (function(m),), (a,), [(shape, float_type(a))])[0]
