"""`einsum` and its special cases. Operands are multiplied in pairs, as matrices where that pays."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from adcc.frontend import subscripts
from adcc.frontend.prelude.common import (
    Array,
    Axes,
    DType,
    Indices,
    Number,
    Shape,
    as_tuple,
    axes_of,
    deliver,
    require_cast,
    require_shape,
)
from adcc.frontend.prelude.lanes import merged
from adcc.frontend.prelude.products import as_vector, multiply_each
from adcc.frontend.prelude.reductions import fold, is_short
from adcc.frontend.prelude.shapes import permuted, picked
from adcc.frontend.primitives import (
    allocate,
    at_build_time,
    broadcast_shape,
    cast,
    element,
    is_static,
    operation,
    refuse,
    result_type,
    static,
    strides,
    tabulate,
    tabulate_sums,
    view,
)
from adcc.frontend.registry import implements, method
from adcc.frontend.subscripts import Term, Terms

Operand = tuple[Array, Term]


def _distinct(*terms: Term) -> Any:
    return at_build_time(subscripts.distinct, *terms)


def _among(term: Term, *others: Term) -> Any:
    return at_build_time(subscripts.among, term, *others)


def _outside(term: Term, *others: Term) -> Any:
    return at_build_time(subscripts.outside, term, *others)


def _places(term: Term, labels: Term) -> Any:
    return at_build_time(subscripts.places, term, labels)


def _shape(labels: Term, *operands: Operand) -> Shape:
    """The extents of some labels, to which the operands are broadcast."""
    return tuple(
        broadcast_shape(*[picked(a.shape, _places(term, (label,))) for a, term in operands if label in term])[0]
        for label in labels
    )


@implements(np.einsum)
def einsum(
    *given: Any,
    out: Array | None = None,
    dtype: DType = None,
    order: str = "K",
    casting: str = "safe",
    optimize: Any = False,
) -> Array:
    if static(order, "the order") not in ("K", "C"):
        refuse(f"the order '{order}' of einsum is not supported", "leave it out, and copy the result with that order")
    is_text = isinstance(given[0], str)
    arrays = tuple(np.asarray(a) for a in (given[1:] if is_text else given[:-1:2]))
    ranks = tuple(a.ndim for a in arrays)
    if is_text:
        terms, result = at_build_time(subscripts.parse, given[0], ranks)
    else:
        output = tuple(given[-1]) if len(given) % 2 else None
        terms, result = at_build_time(subscripts.parse_lists, tuple(map(tuple, given[1::2])), output, ranks)
    common = result_type(*arrays, *(() if out is None else (out,)))
    dtype = common if dtype is None else np.dtype(dtype)
    require_cast(common, dtype, casting)
    operands = tuple(_diagonal(np.asarray(a, dtype), term) for a, term in zip(arrays, terms, strict=False))
    return deliver(_contract(operands, result), out)


def _diagonal(a: Array, term: Term) -> Operand:
    """A view with one axis for each label."""
    labels = _distinct(term)
    if labels == term:
        return a, term
    shape = picked(a.shape, _places(term, labels))
    require_shape(picked(shape, _places(labels, term)) == a.shape, f"axes with one subscript differ in {a.shape}")
    steps = [sum(strides(a)[axis] for axis in range(a.ndim) if term[axis] == label) for label in labels]
    return view(a, shape, steps), labels


def _contract(operands: tuple[Operand, ...], result: Term) -> Array:
    if len(operands) == 1:
        a, term = _summed(operands[0], result)
        return permuted(a, _places(term, result)) if result else element(a, ())
    terms = tuple(term for _, term in operands)
    operands = tuple(_summed(operands[k], result, *terms[:k], *terms[k + 1 :]) for k in range(len(terms)))
    if len(operands) == 2:
        return _product(operands[0], operands[1], result)
    terms = tuple(term for _, term in operands)
    labels = _distinct(*terms)
    known = tuple(zip(labels, [n if is_static(n) else None for n in _shape(labels, *operands)], strict=False))
    return _cheapest(operands, terms, result, at_build_time(subscripts.best_pairs, terms, result, known))


def _cheapest(operands: tuple[Operand, ...], terms: Terms, result: Term, pairs: Any) -> Array:
    """Begin with one of these pairs. If there are several, the extents decide at run time."""

    def kept(pair: Any) -> Any:
        return at_build_time(subscripts.product_term, terms, result, pair)

    def others(pair: Any) -> Any:
        return tuple(operands[k] for k in range(len(terms)) if k not in pair)

    def cost(pair: Any) -> Number:
        steps = _distinct(*picked(terms, pair)), _distinct(kept(pair), others(pair)[0][1])
        return sum(math.prod(_shape(labels, *operands)) for labels in steps)

    pair = pairs[0]
    if len(pairs) > 1 and cost(pair) > np.min([cost(other) for other in pairs[1:]]):
        return _cheapest(operands, terms, result, pairs[1:])
    product = _product(operands[pair[0]], operands[pair[1]], kept(pair))
    return _contract((*others(pair), (product, kept(pair))), result)


def _summed(operand: Operand, *needed: Term) -> Operand:
    """Over the labels that nothing else has."""
    a, term = operand
    spare = _outside(term, *needed)
    return (np.sum(a, _places(term, spare), a.dtype), _outside(term, spare)) if spare else operand


def _product(left: Operand, right: Operand, result: Term) -> Array:
    """Each label is in both operands, or in one and in the result."""
    summed, batch = _outside(left[1], result), _among(_among(result, left[1]), right[1])
    rows, columns = _outside(result, right[1]), _outside(result, left[1])
    sizes = [math.prod(_shape(labels, left, right)) for labels in (rows, columns, summed)]
    if left[0].dtype.kind != "f" or is_short(sizes[0]) or is_short(sizes[1]) or is_short(sizes[2]):
        return _by_loops(left, right, result)
    if _places(result, rows)[-1] > _places(result, columns)[-1]:  # keep the last axis of the result in one piece
        return _product(right, left, result)
    labels = (*batch, *rows, *columns)
    product = allocate(_shape(labels, left, right), left[0].dtype)
    if _shape(summed, left) == _shape(summed, right):
        a, b = _matrices(left, batch, rows, summed), _matrices(right, batch, summed, columns)
        multiply_each(a, b, _matrices((product, labels), batch, rows, columns), product.shape[: len(batch)])
    else:  # the kernel does not broadcast
        product[...] = _by_loops(left, right, labels)
    return permuted(product, _places(labels, result))


def _matrices(operand: Operand, batch: Term, rows: Term, columns: Term) -> Array:
    a = permuted(operand[0], _places(operand[1], (*batch, *rows, *columns)))
    return merged(merged(a, len(batch) + len(rows), a.ndim), len(batch), len(batch) + len(rows))


def _by_loops(left: Operand, right: Operand, result: Term) -> Array:
    larger, dtype = left[1] if len(left[1]) >= len(right[1]) else right[1], left[0].dtype
    summed = _outside(larger, result)
    labels, shape, terms = (*result, *summed), _shape(result, left, right), _shape(summed, left, right)

    def factor(operand: Operand, at: Indices) -> Number:
        a, whole, places = operand[0], (*shape, *terms), _places(labels, operand[1])
        return element(a, [operation("stretch", at[k], n, whole[k]) for k, n in zip(places, a.shape, strict=False)])

    def term(inner: Indices, outer: Indices) -> Number:
        return factor(left, outer + inner) * factor(right, outer + inner)

    def entry(outer: Indices) -> Number:
        return (
            fold(terms, lambda total, inner: total + term(inner, outer), cast(0, dtype)) if summed else term((), outer)
        )

    if not result:
        return entry(())
    by_rows = summed and dtype.kind == "f" and larger[-1] == result[-1]  # which lie together in memory
    if by_rows and not (is_short(shape[-1]) or is_short(math.prod(terms))):
        return tabulate_sums(shape, dtype, terms, term)
    return tabulate(shape, entry)


# Special cases


@implements(np.tensordot, np.linalg.tensordot)
def tensordot(a: Array, b: Array, axes: Axes = 2) -> Array:
    a, b = np.asarray(a), np.asarray(b)
    if not isinstance(axes, (tuple, list)):
        axes = tuple(range(-axes, 0)), tuple(range(axes))
    of_a, of_b = axes_of(as_tuple(axes[0]), a.ndim), axes_of(as_tuple(axes[1]), b.ndim)
    require_shape(picked(a.shape, of_a) == picked(b.shape, of_b), f"shape-mismatch for sum: {a.shape} and {b.shape}")
    left = tuple(range(a.ndim))
    right = tuple(of_a[_places(of_b, (k,))[0]] if k in of_b else a.ndim + k for k in range(b.ndim))
    dtype = result_type(a, b)
    operands = (np.asarray(a, dtype), left), (np.asarray(b, dtype), right)
    return np.asarray(_product(*operands, _outside(left + right, of_a)))


@implements(np.inner)
def inner(a: Array, b: Array, /) -> Array:
    return tensordot(a, b, (-1, -1))[()] if np.ndim(a) and np.ndim(b) else np.dot(a, b)


@implements(np.vdot)
def vdot(a: Array, b: Array, /) -> Number:
    return np.dot(as_vector(a), as_vector(b))


@implements(np.kron)
def kron(a: Array, b: Array) -> Array:
    rank = max(np.ndim(a), np.ndim(b))
    a, b = np.array(a, copy=None, ndmin=rank), np.array(b, copy=None, ndmin=rank)
    blocks = a[(slice(None), None) * rank] * b[(None, slice(None)) * rank]
    return view(blocks, [m * n for m, n in zip(a.shape, b.shape, strict=False)]) if rank else blocks


@implements(np.trace)
@method("trace")
def trace(
    a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DType = None, out: Array | None = None
) -> Array:
    return np.sum(np.diagonal(a, offset, axis1, axis2), -1, dtype, out)
