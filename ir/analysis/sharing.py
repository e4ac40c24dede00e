"""Whether threads can share the iterations of a loop without a race, and which arrays each then needs a copy of."""

from __future__ import annotations

import itertools
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from adcc.ir.analysis.aliasing import Aliasing, moved_buffer, reachable
from adcc.ir.analysis.bounds import highest, lowest
from adcc.ir.analysis.nesting import is_invariant, owners
from adcc.ir.analysis.overwriting import Pair
from adcc.ir.analysis.reductions import reduction
from adcc.ir.nodes import Const, Op, Region, Users, Value, free_values
from adcc.ir.ops import ACCESSES, ELEMENTARY, SCALAR_OPS, buffers_read, buffers_written, has_effect, matrices, may_fuse
from adcc.ir.polynomial import Polynomial, is_natural, polynomial, product_of, unclamped
from adcc.ir.remarks import Reason, because, recurrence
from adcc.ir.types import Scalar, element_of, is_rewritable


class Touch(NamedTuple):
    """One operation's use of one buffer."""

    op: Op
    buffer: Value
    kind: str  # "load", "store" or "accumulate"
    corners: tuple[Polynomial, ...] = ()  # the first and the last position are among them; none if they are unknown


class Sum(NamedTuple):
    """A buffer that several iterations may add to at one place, and that none reads."""

    ops: list[Op]
    lows: list[Polynomial]
    highs: list[Polynomial]
    scan: set[Op]  # without such bounds, the operations that it takes to find the positions


@dataclass
class Sharing:
    kinds: list[str]  # of the reduction that each carried value is
    sums: dict[Value, Sum]


def sharing(loop: Op, aliasing: Aliasing, users: Users) -> Sharing | Reason:
    """Or else why the loop must stay on one thread."""
    if effect := next(filter(has_effect, reachable(aliasing.module, loop)), None):
        return because("{} has an effect outside the model, which must stay in order", effect)
    if loop.name != "for":
        return because("it can end early")
    kinds = []
    for carried in loop.carried():
        if not (found := reduction(carried, users)):
            return recurrence(carried)
        kinds.append(found.kind)
    shared = aliasing.reached_from(aliasing.roots_of(free_values(loop)))
    touches: list[Touch] = []
    for op in loop.body.walk():
        if op.name == "call":
            touches += [Touch(op, root, "load") for root in aliasing.reads(op) & shared]
            if not shared.isdisjoint(aliasing.writes(op)):
                return because("{} is not inlined, and writes an array that the iterations share", op)
        elif not op.regions:
            used = [touch for touch in _touches(op) if not shared.isdisjoint(aliasing.roots(touch.buffer))]
            if used and op.name != "load" and (op.name == "resize" or not _hands_over(op, loop, users)):
                return because("{} keeps an array or an object beyond its iteration", op)
            touches += [touch for touch in used if not _is_own(touch.buffer, loop)]
    sums = _sums(loop, touches, aliasing)
    return sums if isinstance(sums, Reason) else Sharing(kinds, sums)


def _is_own(buffer: Value, loop: Op) -> bool:
    return buffer.made_by("alloc") is not None and not is_invariant(buffer, loop)


def _touches(op: Op) -> list[Touch]:
    if op.name in ACCESSES:
        return [Touch(op, op.operands[0], op.name, (polynomial(op.operands[1]),))]
    if op.name != "matmul":
        return [
            *(Touch(op, buffer, "load") for buffer in buffers_read(op)),
            *(Touch(op, buffer, "store") for buffer in buffers_written(op)),
        ]
    m, n, k = (polynomial(unclamped(extent)) - 1 for extent in op.operands[:3])
    kinds, found = ("load", "load", "accumulate" if op.attr.add else "store"), []
    for matrix, (rows, columns), kind in zip(matrices(op), ((m, k), (k, n), (m, n)), kinds, strict=True):
        first, down, across = map(polynomial, matrix[1:])
        down, across = down * rows, across * columns
        found.append(Touch(op, matrix.buffer, kind, (first, first + down, first + across, first + down + across)))
    return found


def _hands_over(store: Op, loop: Op, users: Users) -> bool:
    """Whether a buffer that it puts in a record is new, and goes nowhere else. No thread need count its references."""

    def is_new(buffer: Value, taker: Op | Region) -> bool:
        maker = buffer.op
        if isinstance(buffer, Const):
            return True
        if maker is None or maker.parent is not (taker.parent if isinstance(taker, Op) else taker):
            return False
        takers = [u for u in users[buffer] if isinstance(u, Region) or u.is_loop or moved_buffer(u) is buffer]
        if takers != [taker] or is_invariant(buffer, loop):
            return False
        sides = (is_new(side.yields[maker.results.index(buffer)], side) for side in maker.regions)
        return maker.name in ("alloc", "if") and all(sides)

    moved = moved_buffer(store)
    return moved is None or (not is_rewritable(store.operands[0].type) and is_new(moved, store))


def _sums(loop: Op, touches: list[Touch], aliasing: Aliasing) -> dict[Value, Sum] | Reason:
    by_buffer: dict[Value, list[Touch]] = defaultdict(list)
    for touch in touches:
        by_buffer[touch.buffer].append(touch)
    sums = {}
    for buffer, own in by_buffer.items():
        write = next((touch.op for touch in own if touch.kind != "load"), None)
        if write is None:
            continue
        twins = (other for other in by_buffer if other is not buffer and aliasing.may_alias(buffer, other))
        if not is_invariant(buffer, loop) or any(_may_be(buffer, other, loop, aliasing) for other in twins):
            return because("{} writes an array that another iteration may reach in another way", write)
        pairs = (pair for pair in itertools.combinations_with_replacement(own, 2) if _must_differ(*pair, loop))
        clash = next((pair for pair in pairs if not _apart(*pair, loop)), None)
        if clash is None:
            continue
        if any(touch.kind != "accumulate" for touch in own) or not isinstance(element_of(buffer.type), Scalar):
            first, second = sorted(clash, key=lambda touch: touch.kind == "load")
            return because("{} may write an element that another iteration uses in {}", first.op, second.op)
        if not (found := _sum(own, loop, aliasing)):
            return because("the part of the array that {} adds to is not known before the loop", write)
        sums[buffer] = found
    return sums


def _may_be(buffer: Value, other: Value, loop: Op, aliasing: Aliasing) -> bool:
    """`other` may be a root that a callee reaches, and so need not be visible at the loop."""
    visible = other.region in loop.parent.ancestry() and any(other in op.operands for op in loop.body.walk())
    in_callee = any(op.name == "call" and other in aliasing.reads(op) for op in loop.body.walk())
    return in_callee or not visible or aliasing.may_coincide(buffer, other)


def _must_differ(a: Touch, b: Touch, loop: Op) -> bool:
    """Whether it remains to be proved that these do not meet."""
    if a.kind == b.kind == "load" or (a.op.name in ACCESSES and b.op.name in ACCESSES and a.op.attr != b.op.attr):
        return False
    return not loop.attr or a.kind == b.kind == "accumulate"


def _apart(a: Touch, b: Touch, loop: Op) -> bool:
    """Whether no element is touched by one in one iteration and by the other in another."""
    if a.op.name in ACCESSES and b.op.name in ACCESSES:
        return Pair(a.op, b.op).never_returns(loop) and Pair(b.op, a.op).never_returns(loop)
    if not (a.corners and b.corners):
        return False
    strides, offsets = zip(*(corner.divide((loop.body.params[0],)) for corner in a.corners + b.corners), strict=True)
    stride = strides[0]
    if any(other.key != stride.key for other in strides) or not all(is_invariant(v, loop) for v in stride.atoms()):
        return False
    ends = [bound(offset, loop) for offset in offsets for bound in (lowest, highest)]
    extents = [
        polynomial(unclamped(n)) - 1 for each in (a, b) if each.op.name == "matmul" for n in each.op.operands[:3]
    ]
    given = [extent for extent in extents if extent.constant is None]
    gaps = [one - other for one, other in itertools.product([end for each in ends for end in each or ()], repeat=2)]
    return all(ends) and any(all(is_natural(size - gap - 1, given=given) for gap in gaps) for size in (stride, -stride))


def _sum(touches: list[Touch], loop: Op, aliasing: Aliasing) -> Sum | None:
    ops, corners = [touch.op for touch in touches], [corner for touch in touches for corner in touch.corners]
    lows, highs = ([bound(corner, loop) for corner in corners] for bound in (lowest, highest))
    if all(lows) and all(highs):
        low, high = (list({end.key: end for each in ends for end in each or ()}.values()) for ends in (lows, highs))
        return Sum(ops, low, high, set())
    if alloc := touches[0].buffer.made_by("alloc"):
        return Sum(ops, [Polynomial({})], [product_of(alloc.operands) - 1], set())
    scan = _scan(ops, loop, aliasing) if all(op.name == "accumulate" for op in ops) else None
    return None if scan is None else Sum(ops, [], [], scan)


def _scan(accesses: list[Op], loop: Op, aliasing: Aliasing) -> set[Op] | None:
    """What their positions depend on, checks included, if that can run before the loop and find the very same."""
    placing = _sources(accesses, loop, aliasing)
    if placing is None or any(may_fuse(op) or op.name in ELEMENTARY for op in placing):
        return None
    checking = _sources([op for op in loop.body.walk() if op.name == "check"], loop, aliasing)
    return None if checking is None else placing | checking


def _sources(ops: list[Op], loop: Op, aliasing: Aliasing) -> set[Op] | None:
    """Checks or accumulations, with all that decides their outcomes or positions; None if the loop itself must run."""
    needed: set[Op] = set()
    pending = list(ops)
    for op in pending:  # grows as it goes
        if op in needed:
            continue
        needed.add(op)
        if op.name == "while" or (op.name == "load" and aliasing.roots(op.operands[0]) & aliasing.writes(loop)):
            return None
        pending += owners(op, loop.body)
        for value in op.operands[:1] if op.regions else op.operands[1:2] if op.name == "accumulate" else op.operands:
            if is_invariant(value, loop) or (value.op is None and value is value.region.params[0]):
                continue
            if value.op is None or value.op.name not in (*SCALAR_OPS, "load"):
                return None
            pending.append(value.op)
    return needed
