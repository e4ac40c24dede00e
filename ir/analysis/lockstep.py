"""Whether the iterations of an outer loop can run side by side in vector lanes, and how each access then works."""

from __future__ import annotations

import enum
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from adcc.ir.analysis.aliasing import Aliasing
from adcc.ir.analysis.bounds import least_values
from adcc.ir.analysis.dependence import varying_in
from adcc.ir.analysis.nesting import holds_loop, is_invariant, owners
from adcc.ir.analysis.reductions import reduction
from adcc.ir.nodes import Op, Users, Value, is_buffer, is_float
from adcc.ir.ops import ACCESSES, SCALAR_OPS
from adcc.ir.polynomial import Polynomial, polynomial
from adcc.ir.remarks import Reason, because, no_vector_form, recurrence
from adcc.ir.types import BOOL, Scalar, element_of

_TRIPS, _GATHER, _WIDEST_WINDOW, _MOST_OPS = 8, 8, 4, 500
_PASSES_NAN = frozenset({"add", "sub", "neg", "mul", "mul0", "div", "select", "convert"})


class Way(enum.Enum):
    PLAIN = enum.auto()  # the lanes read one place, or lie close together
    PRIVATE = enum.auto()  # of an iteration's own array; those of all lanes are interleaved
    STAGED = enum.auto()  # each lane reads along a row, so the rows are transposed first
    PARTIAL = enum.auto()  # all lanes add to one place, so each gets a sum of its own there
    SLOW = enum.auto()  # lane by lane


class Extent(NamedTuple):
    """The places `stride * iteration + offset`, for offsets from the least of `lows` to the most of `highs`."""

    buffer: Value
    stride: Polynomial
    lows: list[Polynomial]
    highs: list[Polynomial]

    @property
    def key(self) -> object:
        return self.buffer, self.stride.key, *(frozenset(p.key for p in ends) for ends in (self.lows, self.highs))


@dataclass
class Lockstep:
    loop: Op
    varying: set[Value]
    privates: list[Op]
    ways: dict[Op, Way]
    extents: dict[Op, Extent]  # of staged and partial accesses
    innermost: list[Op]  # the deepest loops
    has_chain: bool  # one of those cannot be vectorised itself
    repeatable: bool  # `mul0` may be a plain product, if the loop is run again when its sums turn out NaN


def lockstep(loop: Op, aliasing: Aliasing, users: Users, temporaries: set[Op]) -> Lockstep | Reason:
    """Or else why that would be wrong, or slower."""
    ops = list(loop.body.walk())
    privates = [op for op in ops if op.name == "alloc"]
    if len(ops) > _MOST_OPS:
        return because("its body is too large")
    for op in ops:
        if not _is_simple(op, loop, temporaries):
            return no_vector_form(op)
    for carried in loop.carried():
        if not reduction(carried, users) or carried.first.type is BOOL:
            return recurrence(carried)
    varying = varying_in(loop, [op.result for op in privates])
    inner = [op for op in ops if op.name == "for"]
    for op in inner:
        if op.operands[0] in varying:
            return because("the length of {} differs between iterations", op)
    accesses = [op for op in ops if op.name in ACCESSES]
    shared = [op for op in accesses if is_invariant(op.operands[0], loop)]
    read = aliasing.roots_of(op.operands[0] for op in shared if op.name == "load")
    written = aliasing.roots_of(op.operands[0] for op in shared if op.name != "load")
    if not loop.attr and read & written:
        write = next(op for op in shared if op.name != "load" and not read.isdisjoint(aliasing.roots(op.operands[0])))
        return because("it reads an array that {} writes", write)
    if not loop.attr and not _stores_apart(loop, shared, aliasing):
        return because("two iterations may store to one element")
    found = {op: _way(op, loop, varying, written.isdisjoint(aliasing.roots(op.operands[0]))) for op in accesses}
    ways = {op: way for op, (way, _) in found.items()}
    work = sum(_TRIPS ** _depth(op, loop) for op in ops if not varying.isdisjoint(op.operands))
    slow = {op: _TRIPS ** _depth(op, loop) for op, way in ways.items() if way is Way.SLOW}
    if _GATHER * sum(slow.values()) > work / 2:
        return because("{} would go lane by lane", max(slow, key=slow.__getitem__))
    deepest = max(_depth(op, loop) for op in inner)
    innermost = [op for op in inner if _depth(op, loop) == deepest]
    return Lockstep(
        loop,
        varying,
        privates,
        ways,
        {op: extent for op, (_, extent) in found.items() if extent},
        innermost,
        any(not reduction(carried, users) for op in innermost for carried in op.carried()),
        not read & written and _only_sums_see_products(loop, ops, ways),
    )


def is_candidate(op: Op) -> bool:
    return op.name == "for" and holds_loop(op.body)


def _depth(op: Op, loop: Op) -> int:
    return sum(owner.is_loop for owner in owners(op, loop.body))


def _is_simple(op: Op, loop: Op, temporaries: set[Op]) -> bool:
    if op.name == "alloc":
        sized = all(is_invariant(extent, loop) for extent in op.operands)
        return sized and op in temporaries and isinstance(element_of(op.result.type), Scalar)
    if op.name in ACCESSES:
        return isinstance(element_of(op.operands[0].type), Scalar) and (
            op.name != "accumulate" or is_float(op.operands[2])
        )
    return op.name in SCALAR_OPS or (op.name in ("for", "if") and not any(map(is_buffer, op.results)))


def _stores_apart(loop: Op, shared: list[Op], aliasing: Aliasing) -> bool:
    """Whether each buffer that is stored to has just that one access, at a place of each iteration's own."""
    for store in (op for op in shared if op.name == "store"):
        stride, start = polynomial(store.operands[1]).divide((loop.body.params[0],))
        alone = not any(op is not store and aliasing.may_alias(op.operands[0], store.operands[0]) for op in shared)
        if not (alone and stride.constant and all(is_invariant(atom, loop) for atom in start.atoms())):
            return False
    return True


def _way(op: Op, loop: Op, varying: set[Value], unchanged: bool) -> tuple[Way, Extent | None]:
    buffer, index = op.operands[:2]
    if not is_invariant(buffer, loop):
        return Way.SLOW if index in varying else Way.PRIVATE, None
    stride, offset = polynomial(index).divide((loop.body.params[0],))
    if not varying.isdisjoint([*stride.atoms(), *offset.atoms()]):
        return Way.SLOW, None
    if stride.constant == 0 and op.name != "accumulate":
        return Way.PLAIN if op.name == "load" else Way.SLOW, None
    if stride.constant in (1, -1):
        return Way.PLAIN, None
    lows, highs = least_values(offset, loop), least_values(-offset, loop)
    if lows and highs and all(is_invariant(atom, loop) for atom in stride.atoms()):
        extent = Extent(buffer, stride, lows, [-high for high in highs])
        if stride.constant == 0:
            return Way.PARTIAL, extent
        along_row = not all(is_invariant(atom, loop) for atom in offset.atoms())
        if op.name == "load" and op.result.type is not BOOL and unchanged and along_row and _is_certain(op, loop):
            return Way.STAGED, extent
    near = stride.constant and abs(stride.constant) <= _WIDEST_WINDOW and op.name == "load"
    return Way.PLAIN if near else Way.SLOW, None


def _is_certain(op: Op, loop: Op) -> bool:
    """Whether a test before the loop can tell that `op` runs for all the indices around it, which puts both ends of its
    row in bounds.
    """
    return all(is_invariant(owner.operands[0], loop) for owner in owners(op, loop.body))


def _only_sums_see_products(loop: Op, ops: list[Op], ways: dict[Op, Way]) -> bool:
    """Whether a NaN from a `mul0` that matters must reach a partial sum or a result, and nothing else outside."""
    if any(
        op.name == "accumulate" and way is not Way.PARTIAL and is_invariant(op.operands[0], loop)
        for op, way in ways.items()
    ):
        return False
    reached: set[Value] = {op.result for op in ops if op.name == "mul0"}
    if not reached:
        return False
    while True:
        count = len(reached)
        for op in (loop, *ops):
            if op.regions:
                reached.update(_passed_on(op, reached))
            elif reached.isdisjoint(op.operands) or ways.get(op) is Way.PARTIAL:
                continue
            elif op.name in ("store", "accumulate") and not is_invariant(op.operands[0], loop):
                reached.add(op.operands[0])
            elif op.name == "load" or (op.name in _PASSES_NAN and is_float(op.result)):
                reached.add(op.result)
            else:
                return False
        if len(reached) == count:
            return True


def _passed_on(op: Op, reached: set[Value]) -> Iterable[Value]:
    if op.name == "if":
        return [
            result
            for side in op.regions
            for result, value in zip(op.results, side.yields, strict=True)
            if value in reached
        ]
    return [
        v for each in op.carried() if each.first in reached or each.next in reached for v in (each.current, each.last)
    ]
