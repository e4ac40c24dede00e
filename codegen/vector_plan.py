"""Decides whether and how an innermost loop runs on vectors."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from adcc.codegen.layout import layout_of
from adcc.codegen.memory import accessed_type, element_size
from adcc.codegen.prefetching import find_streams
from adcc.codegen.target import Target
from adcc.codegen.vector_rows import Row, find_rows
from adcc.codegen.vector_stencils import Shifts, find_stencils
from adcc.ir.analysis.aliasing import Aliasing
from adcc.ir.analysis.dependence import Dependence
from adcc.ir.analysis.nesting import holds_loop
from adcc.ir.analysis.reductions import Reduction
from adcc.ir.nodes import Const, Op, Region, Value, is_buffer, is_float, users_in
from adcc.ir.ops import ACCESSES, ELEMENTARY, LOCKSTEP, VECTOR_BYTES, Space
from adcc.ir.polynomial import Polynomial, polynomial
from adcc.ir.remarks import Kind, Reason, are_wanted, because, no_vector_form, recurrence, remark
from adcc.ir.types import BOOL, I64, Type
from adcc.runtime import elementary


class Pattern(enum.Enum):
    """Where the lanes of an access lie."""

    FIXED = enum.auto()  # all in one place
    WINDOW = enum.auto()  # a small constant stride apart, so within a few vectors of memory
    ROW = enum.auto()  # likewise, and moved together with the other fields of their rows
    STRIDED = enum.auto()  # any fixed distance apart; only of loads
    STRETCHED = enum.auto()  # adjacent, or fixed if an axis turns out to be broadcast
    FOLDED = enum.auto()  # adjacent, but starting again after every `stride` lanes
    SCATTERED = enum.auto()


class Access(NamedTuple):
    pattern: Pattern
    stride: int = 0  # of a window, in values of the accessed type
    extent: Value | None = None  # of the axis that may be broadcast
    row: Row | None = None
    distance: Polynomial | None = None  # between strided lanes, in elements


class Quotient(NamedTuple):
    """`dividend / divisor + shift`, of which only the dividend varies."""

    dividend: Value
    divisor: Value
    shift: Value | None


@dataclass(frozen=True)
class Plan:
    """The loop runs on `bulk` lanes while that many iterations are left, and then on `lanes` under a mask."""

    lanes: int  # 1 if the rest runs on scalars
    bulk: int  # 0 if there is only the masked loop
    varying: set[Value]
    accesses: dict[Op, Access]
    kinds: list[str]  # of the reduction in each carried value
    deferred: list[Op]  # accumulations at a fixed place that can wait until the loop ends
    repeatable: bool = False  # it holds `mul0`, and gives only sums: so the bulk can be given up and done again
    roundings: dict[Op, Quotient] = field(default_factory=dict)  # to whole numbers, which seldom need the division
    stencils: Sequence[Shifts] = ()
    streams: Sequence[Op] = ()  # accesses to prefetch for


class Declined(enum.Enum):
    OPEN = enum.auto()  # LLVM may do better, with tests at run time or a scalar remainder
    SCALAR = enum.auto()  # LLVM would underrate the cost of gathers and scatters, or might get a masked load wrong


# Costs are in simple instructions. These are of one scalar, of a vector register, and of each lane besides.
_SIMPLE = (1.0, 1.0, 0.0)
_COSTS = {
    **dict.fromkeys(elementary.FUNCTIONS, (30.0, 35.0, 0.0)),
    **dict.fromkeys(("div", "sqrt"), (8.0, 0.0, 4.0)),
    **dict.fromkeys(("floordiv", "mod"), (15.0, 5.0, 16.0)),
    "if": (6.0, 3.0, 0.0),
    "check": (1.0, 2.0, 0.0),
}
_LANE_BY_LANE = (Pattern.SCATTERED, Pattern.STRIDED)
_SCATTERED_LANE = {"load": 2.5, "store": 4.0, "accumulate": 7.0}
_STRIDED_LANE = 1.5
_EMULATED_LANE = 3.0  # of a masked access, where the target has none
_SET_UP, _ACROSS_LANES = 10.0, 8.0  # once for the loop, and once for each reduction
_KEPT_IN_MEMORY = 8.0  # a masked access keeps a stack array out of registers
_TYPICAL_TRIPS = 12  # when the count is unknown: a short loop must not lose, and a long one then gains
_MANY_TRIPS = 256  # of a loop that runs once, and so matters only if it is long
_WIDEST_WINDOW = 4
_SHORT_BODY = 16  # one that waits for its reduction, or in which a mask's cost shows
_ONE_CHAIN = 60
_ACCUMULATORS = 4


def plan_loop(loop: Op, reductions: list[Reduction | None], aliasing: Aliasing, target: Target) -> Plan | Declined:
    left = Declined.SCALAR if _may_select_overwritten(loop, aliasing) else Declined.OPEN
    kinds = [found.kind for found in reductions if found]
    if len(kinds) < len(reductions):
        return _decline(loop, recurrence(loop.carried()[reductions.index(None)]), left)
    if misfit := Dependence.misfit(loop):
        return _decline(loop, no_vector_form(misfit), left)
    dependence = Dependence(loop, aliasing)
    for op in loop.body.walk() if loop.attr != LOCKSTEP else ():
        if not _has_vector_form(op, dependence.varying):
            return _decline(loop, because("{} has no vector form", op), left)
    rows = find_rows(dependence)
    accesses = {op: _access(op, dependence, rows.get(op)) for op in dependence.accesses}
    scattered = any(access.pattern in _LANE_BY_LANE for access in accesses.values())
    declined = Declined.SCALAR if scattered else left

    count = loop.operands[0]
    trips = count.value if isinstance(count, Const) else None
    lanes = target.vector_bits // (8 * _lane_bytes(dependence))
    while trips and lanes >= 2 * trips:
        lanes //= 2
    if loop.attr == LOCKSTEP and trips:
        periods = [access.stride for access in accesses.values() if access.pattern is Pattern.FOLDED]
        bulk = max([trips * target.vector_bits // (8 * VECTOR_BYTES), *periods])
        return Plan(1, bulk, dependence.varying, accesses, kinds, [])
    model = _Model(dependence, accesses, target, lanes)
    if lanes < 2 or not model.pays(trips):
        slow = [op for op, access in accesses.items() if access.pattern in _LANE_BY_LANE][:1]
        text = "{} would go lane by lane, which costs too much" if slow else "it is too short or too cheap to gain"
        return _decline(loop, because(text, *slow), declined)
    if conflict := dependence.conflict():
        return _decline(loop, because("{} may touch what {} does in another iteration", *conflict), declined)

    return _tuned(model, kinds, trips, scattered=scattered)


def _may_select_overwritten(loop: Op, aliasing: Aliasing) -> bool:
    """Whether LLVM's own vectors could hold what `Code.masked_load` guards against.

    It masks the loads in a branch, and in a tail those of a reduction, and then selects on the same mask.
    """
    if holds_loop(loop.body):
        return False
    loads = (op for op in loop.body.walk() if op.name == "load" and (loop.results or op.parent is not loop.body))
    return aliasing.may_change(loop, [op.operands[0] for op in loads])


def _tuned(model: _Model, kinds: list[str], trips: int | None, *, scattered: bool) -> Plan:
    """How to run a loop that is to be on vectors."""
    dependence, accesses, target, lanes = model.dependence, model.accesses, model.target, model.lanes
    loop = dependence.loop
    deferred = [
        op
        for op in model.fixed_sums
        if not any(other.name != "accumulate" and dependence.may_meet(op, other) for other in accesses)
    ]
    short = model.cost(loop.body)[1] <= _SHORT_BODY
    plain = all(access.stride in (0, 1) and not access.distance for access in accesses.values())
    repeatable = (
        any(op.name == "mul0" for op in loop.body.walk())
        and any(map(is_float, [*loop.results, *(op.operands[2] for op in deferred)]))
        and all(op.name == "load" or op in deferred for op in accesses)
    )
    bulk = 0 if target.vector_bits == 512 and plain and not short and not repeatable else lanes
    if _waits_for_a_function(loop, model) and (trips is None or trips >= 2 * lanes):
        bulk = 2 * lanes
    if short and (kinds or deferred) and not scattered and (trips is None or trips >= lanes * _ACCUMULATORS):
        bulk = lanes * _ACCUMULATORS
    remark(Kind.VECTORISED, loop.span, f"inner loop, {max(lanes, bulk)} iterations at a time")
    # A stencil's last step may have no active lane, which a scatter of sums cannot take.
    scatters = any(op.name == "accumulate" and access.pattern is Pattern.SCATTERED for op, access in accesses.items())
    if stencils := [] if scatters else find_stencils(dependence, lanes, aligned=target.vector_bits == 512):
        bulk = 0 if target.vector_bits == 512 else lanes
    elif short and _is_rewritten_at_once(loop, accesses):
        lanes = 1
    roundings, streams = _roundings(loop, dependence.varying), find_streams(dependence)
    return Plan(lanes, bulk, dependence.varying, accesses, kinds, deferred, repeatable, roundings, stencils, streams)


def _waits_for_a_function(loop: Op, model: _Model) -> bool:
    """Whether the body is little but one long chain, beside which a second vector's would run for free."""
    varying = model.dependence.varying
    calls = any(op.name in elementary.FUNCTIONS and op.result in varying for op in loop.body.ops)
    return calls and model.target.registers >= 32 and model.cost(loop.body)[1] <= _ONE_CHAIN


def _roundings(loop: Op, varying: set[Value]) -> dict[Op, Quotient]:
    """As in a periodic boundary, or in finding a point's cell."""
    candidates = [
        op for op in loop.body.walk() if op.name in ("rint", "floor", "ceil", "trunc") and op.result in varying
    ]
    users, found = users_in(loop.body) if candidates else {}, {}
    for op in candidates:
        quotient, shift = op.operands[0], None
        if (added := quotient.made_by("add")) and isinstance(added.operands[1], Const) and len(users[quotient]) == 1:
            quotient, shift = added.operands
        if (division := quotient.made_by("div")) and division.operands[1] not in varying and len(users[quotient]) == 1:
            found[op] = Quotient(division.operands[0], division.operands[1], shift)
    return found


def _decline(loop: Op, reason: Reason, how: Declined) -> Declined:
    if are_wanted() and not holds_loop(loop.body):  # `run_in_lockstep` speaks for outer loops
        remark(Kind.SCALAR, loop.span, f"inner loop: {reason}{'; left to LLVM' * (how is Declined.OPEN)}")
    return how


def _has_vector_form(op: Op, varying: set[Value]) -> bool:
    if op.name in ("store", "accumulate") and is_buffer(op.operands[2]):
        return False
    if op.name in ("add", "min", "max", "accumulate") and op.operands[-1].type is BOOL:  # not the usual reductions
        return False
    if varying.isdisjoint(op.results):
        return True
    return not any(map(is_buffer, op.results)) and (op.name not in ELEMENTARY or op.name in elementary.FUNCTIONS)


def _access(op: Op, dependence: Dependence, row: Row | None) -> Access:
    if row:
        return Access(Pattern.ROW, row.width, row=row)
    buffer, index = op.operands[:2]
    line, scale = dependence.line(index), element_size(buffer.type) // layout_of(accessed_type(op)).size
    if index not in dependence.varying:
        return Access(Pattern.SCATTERED if op.name == "store" else Pattern.FIXED)
    stride = scale * (line.stride.constant or 0) if line else 0
    # A wide store would stall the load of the next accumulation into the same window.
    if 0 < abs(stride) <= (1 if op.name == "accumulate" else _WIDEST_WINDOW):
        return Access(Pattern.WINDOW, stride)
    if line and op.name == "load":
        return Access(Pattern.STRIDED, distance=line.stride)
    for atom in polynomial(index).atoms():
        if dependence.loop.attr == LOCKSTEP and op.name == "accumulate" and (period := _period(atom, dependence.loop)):
            line = dependence.line(index, along=atom)
            if line and line.stride.constant == 1:
                return Access(Pattern.FOLDED, period)
        stretch = atom.made_by("stretch")
        if stretch and stretch.operands[1] not in dependence.varying and scale == 1 and op.name != "store":
            lines = dependence.line(index, along=atom), dependence.line(stretch.operands[0])
            if all(line and line.stride.constant == 1 for line in lines):
                return Access(Pattern.STRETCHED, 1, stretch.operands[1])
    return Access(Pattern.SCATTERED)


def _period(atom: Value, loop: Op) -> int | None:
    """`n`, if `atom` is the loop's index modulo a power of two, `n`, that divides its count."""
    low_bits = atom.made_by("and")
    mask = polynomial(low_bits.operands[1]).constant if low_bits and low_bits.operands[0] is loop.body.params[0] else 0
    count = polynomial(loop.operands[0]).constant or 0
    return mask + 1 if mask and 0 < mask < count and mask & (mask + 1) == 0 else None


def _is_rewritten_at_once(loop: Op, accesses: dict[Op, Access]) -> bool:
    """Whether the loop around this one does little but update the same elements again.

    A load must wait for a masked store to reach the cache, which would then take twice as long as the work.
    """
    around = loop.parent
    if not around.repeats or any(op.is_loop and op is not loop for op in around.ops):
        return False
    writes = [op for op, access in accesses.items() if op.name != "load" and access.stride]
    return any(
        all(value.region is not around for value in [op.operands[0], *polynomial(op.operands[1]).atoms()])
        for op in writes
    )


def _lane_bytes(dependence: Dependence) -> int:
    """The narrowest data fills a register. Wider values take several."""
    types = [value.type for value in dependence.varying if is_float(value)]
    types = types or [accessed_type(op) for op in dependence.accesses if op.operands[1] in dependence.varying]
    return max(4, min((layout_of(type).size for type in types), default=8))


class _Model:
    """Estimates what a loop costs, on scalars and on `lanes`."""

    def __init__(self, dependence: Dependence, accesses: dict[Op, Access], target: Target, lanes: int) -> None:
        self.dependence, self.accesses, self.target, self.lanes = dependence, accesses, target, lanes
        fixed = [op for op, access in accesses.items() if access.pattern is Pattern.FIXED]
        self.fixed_sums = [op for op in fixed if op.name == "accumulate"]

    def pays(self, trips: int | None) -> bool:
        loop = self.dependence.loop
        scalar, vector = self.cost(loop.body)
        once = _SET_UP + _ACROSS_LANES * (len(loop.results) + len(self.fixed_sums))
        if trips is None:
            nested = any(region.repeats for region in loop.parent.ancestry())
            trips, scalar = max(_TYPICAL_TRIPS, self.lanes) if nested else _MANY_TRIPS, scalar + 1
        else:
            allocations = [op.operands[0].made_by("alloc") for op in self.accesses]
            once += _KEPT_IN_MEMORY * sum(1 for alloc in allocations if alloc and alloc.attr == Space.STACK)
        if self.target.vector_bits < 256:
            once += _EMULATED_LANE * self.lanes * len(self.accesses)
        return once + -(-trips // self.lanes) * vector < 0.85 * trips * scalar

    def cost(self, region: Region, share: float = 1.0) -> tuple[float, float]:
        """Of one iteration, and of one step on vectors. `share` of the iterations reach the region."""
        scalar = vector = 0.0
        for op in region.ops:
            costs = [self._of(op, share), *(self.cost(inner, share / 2) for inner in op.regions)]
            scalar, vector = scalar + sum(cost[0] for cost in costs), vector + sum(cost[1] for cost in costs)
        return scalar, vector

    def _of(self, op: Op, share: float) -> tuple[float, float]:
        varying = self.dependence.varying
        if op.name in ("load", "check") or op.results:
            free = op.results and op.result.type is I64 and self.dependence.line(op.result)  # part of an address
            if free or (varying.isdisjoint(op.operands) and not op.regions):
                return 0, 0
        if op.name not in ACCESSES:
            scalar, register, lane = _COSTS.get(op.name, _SIMPLE)
            return share * scalar, register * self._registers(op.operands[-1].type) + lane * self.lanes
        access, scalar = self.accesses[op], share * (2 if op.name == "accumulate" else 1)
        if access.pattern is Pattern.SCATTERED:
            return scalar, _SCATTERED_LANE[op.name] * self.lanes * (share if op.name == "accumulate" else 1)
        if access.pattern is Pattern.STRIDED:
            return scalar, _STRIDED_LANE * self.lanes
        if share < 1 and self.target.vector_bits < 256:
            return scalar, _EMULATED_LANE * self.lanes
        moves: float = 1 if access.stride in (0, 1) else 2 * abs(access.stride)
        if access.row:  # the shuffles, and a share of the accesses
            moves = access.stride / 2 + access.stride / len(access.row.columns)
        return scalar, scalar / share * moves * self._registers(accessed_type(op))

    def _registers(self, type: Type) -> float:
        return max(1, 8 * layout_of(type).size * self.lanes / self.target.vector_bits)
