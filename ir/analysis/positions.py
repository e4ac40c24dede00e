"""Relates positions in flat memory to the indices of row-major arrays and of loop nests."""

from __future__ import annotations

from collections.abc import Sequence

from adcc.ir.analysis.nesting import holds_loop, is_invariant, owners
from adcc.ir.nodes import Const, Op, Region, Value
from adcc.ir.ops import ACCESSES
from adcc.ir.polynomial import Given, Polynomial, is_natural, polynomial, product_of, unclamped
from adcc.ir.types import I64


def row_major(indices: Sequence[Value], extents: Sequence[Value]) -> Polynomial:
    position = Polynomial.number(0)
    for index, extent in zip(indices, extents, strict=True):
        position = position * polynomial(extent) + polynomial(index)
    return position


def delinearise(position: Polynomial, extents: Sequence[Value]) -> list[Polynomial] | None:
    """The indices of a position that is in bounds. The first needs no proof: it is in range if the others are."""
    indices: list[Polynomial] = []
    for extent in extents[:0:-1]:
        divided = row_and_column(position, polynomial(extent))
        if divided is None:
            return None
        position = divided[0]
        indices.insert(0, divided[1])
    return [position, *indices] if extents else []


def row_and_column(
    dividend: Polynomial, divisor: Polynomial, given: Given = ()
) -> tuple[Polynomial, Polynomial] | None:
    if not divisor.terms:
        return None
    quotient, _ = dividend.divide(*max(divisor.terms.items(), key=lambda term: len(term[0])))
    if divisor.constant:
        quotient += (dividend - quotient * divisor).terms.get((), 0) // divisor.constant
    for guess in (quotient, quotient - 1, quotient + 1):
        remainder = dividend - guess * divisor
        if is_natural(remainder, given=given) and is_natural(divisor - remainder - 1, given=given):
            return guess, remainder
    return None


def rectangle(op: Op, nest: Op) -> dict[Value, Value] | None:
    """The index and the count of each loop from `op` out to `nest`, if `op` runs for every combination of them."""
    loops = list(owners(op, nest.parent))
    if not all(loop.name == "for" and is_invariant(loop.operands[0], nest) for loop in loops):
        return None
    return {loop.body.params[0]: loop.operands[0] for loop in loops}


def uses_only_position(body: Region, indices: Sequence[Value], extents: Sequence[Value]) -> bool:
    """Whether the body of a map or a nest depends on its indices only through their row-major position."""
    flattened = {**dict.fromkeys(indices[:-1], Polynomial.number(0)), indices[-1]: row_major(indices, extents)}
    used = list(body.yields)
    for op in body.walk():
        used += [value for region in op.regions for value in region.yields]
        if not (op.results and op.result.type is I64 and op.result not in polynomial(op.result).atoms()):
            used += op.operands
    integers = (polynomial(value) for value in used if value.type is I64)
    return all(each.substitute(flattened).key == each.key for each in integers)


def dense_span(position: Polynomial, counts: dict[Value, Value]) -> tuple[Polynomial, Polynomial] | None:
    """Its start and length, if `position` takes each value of one range once as indices run up to their counts."""
    length, left = Polynomial.number(1), dict(counts)
    while left:
        for index in left:
            stride, rest = position.divide((index,))
            if length.key in (stride.key, (-stride).key):
                break
        else:
            return None
        count = polynomial(left.pop(index))
        position = rest if stride.key == length.key else rest + stride * (count - 1)
        length *= count
    return position, length


def is_looked_up(index: Value) -> bool:
    """Whether an index comes straight from an array."""
    widening = index.made_by("convert")
    return (widening.operands[0] if widening else index).made_by("load") is not None


def is_sparse_row(loop: Op) -> bool:
    """Whether both the length of a `for` and some of its indices come from arrays. Such a loop is usually short."""
    if loop.name != "for" or not any(map(is_looked_up, polynomial(unclamped(loop.operands[0])).atoms())):
        return False
    wraps = (op for op in loop.body.walk() if op.name == "wrap")
    return not holds_loop(loop.body) and any(
        is_looked_up(op.operands[0]) and not is_invariant(op.operands[0], loop) for op in wraps
    )


def constant_size(buffer: Value) -> int | None:
    alloc = buffer.made_by("alloc")
    is_constant = alloc and all(isinstance(extent, Const) and extent.value >= 0 for extent in alloc.operands)
    return product_of(alloc.operands).constant if alloc and is_constant else None


def constant_index(user: Op | Region, buffer: Value) -> int | None:
    """If all that `user` does with a buffer is to access one fixed element: its index."""
    if isinstance(user, Op) and user.name in ACCESSES and buffer not in user.operands[1:]:
        return index.value if isinstance(index := user.operands[1], Const) else None
    return None
