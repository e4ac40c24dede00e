"""Decides where code polls for cancellation, and how much work it counts at each place.

A loop that makes one light pass over an array ends soon enough, so it does not poll: the code around it counts its
work. Of the others, a loop that holds long ones polls in each iteration, where that is lost among the rest. One that
does not runs in pieces and polls between them, which leaves its body free to be vectorised.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from adcc.ir.analysis.nesting import holds_loop, is_invariant, owners
from adcc.ir.intervals import interval
from adcc.ir.nodes import Op, Region, Value
from adcc.ir.ops import ACCESSES, ELEMENTARY, LOCKSTEP
from adcc.ir.polynomial import Polynomial, polynomial

FULL_TANK = 1 << 20  # scalar operations between two looks at the context; runtime/workspace.ll has it too
_COSTS = {**dict.fromkeys(ELEMENTARY, 10), "alloc": 20, "print": 1000, "foreign": FULL_TANK // 64}
_CALLS = ("call", "opaque", "matmul", "foreign")  # of any length; all but the last count their own work
_FEW_TRIPS = 64
_BRIEF = FULL_TANK // 16  # the most that a loop of a known length does without polling
_LIGHT = 2048  # the most that a loop does for each element of an array without polling
_SHORTEST_PIECE = 256  # of an innermost loop: whole vectors, and enough to pay for a sum across their lanes


@dataclass
class Work:
    """An estimate in scalar operations, of what no poll further in has counted."""

    fixed: int = 0
    nests: Counter[tuple[Op, ...]] = field(default_factory=Counter)  # so much for each iteration of the last loop
    polls: bool = False  # whether there is more

    def add(self, other: Work) -> None:
        self.fixed += other.fixed
        self.nests.update(other.nests)
        self.polls |= other.polls

    @property
    def is_light(self) -> bool:
        """Enough for a loop around it not to poll."""
        return self.fixed + self.nests.total() <= _LIGHT and all(len(nest) == 1 for nest in self.nests)


def trips_of(loop: Op) -> Value:
    return loop.operands[0] if loop.name == "for" else loop.results[-1]


class Schedule:
    """Of one function."""

    def __init__(self, body: Region, *, polls_at_end: bool) -> None:
        self.polled: dict[Region, Work] = {}  # what each counts at its end, where it then tests the fuel
        self.counted: dict[Region, Work] = {}  # the same for branches, with no test
        self.pieces: dict[Op, int] = {}  # the iterations between two polls, a power of two
        self._loops: dict[Op, Work] = {}
        self._estimate(body)
        if polls_at_end:
            self.polled[body] = self._count(body)

    def _estimate(self, region: Region) -> Work:
        work = Work()
        for op in region.ops:
            work.fixed += _COSTS.get(op.name, 1)
            work.polls |= op.name in _CALLS
            if op.is_loop:
                self._loops[op] = self._place(op, self._estimate(op.body))
                work.add(self._loops[op])
            else:
                for branch in op.regions:
                    work.add(self._estimate(branch))
        return work

    def _place(self, loop: Op, body: Work) -> Work:
        """Gives what is left for the code around the loop to count."""
        body.fixed += 1
        most = max(interval(trips_of(loop)).high, 0)
        unrolled = Work(most * body.fixed, Counter({nest: most * n for nest, n in body.nests.items()}), body.polls)
        if loop.attr == LOCKSTEP or (unrolled.fixed <= _BRIEF and self._can_leave(loop, most, unrolled)):
            return unrolled
        if not body.nests and not body.polls:
            if not (body.is_light and _sweeps(loop, loop)):
                length = 1 << (max(FULL_TANK // body.fixed, 1).bit_length() - 1)
                self.pieces[loop] = length if holds_loop(loop.body) else max(length, _SHORTEST_PIECE)
        elif body.polls or not body.is_light or not all(_sweeps(loop, inner) for (inner,) in body.nests):
            self.polled[loop.body] = self._count(loop.body)
            return Work(polls=True)
        return Work(0, Counter({(loop,): body.fixed, **{(loop, *nest): n for nest, n in body.nests.items()}}))

    def _can_leave(self, loop: Op, most: int, whole: Work) -> bool:
        """Whether the code around a loop of a known length can count the loops in it."""
        if not whole.nests and not whole.polls:
            return True
        guessed = (nest[0] for nest in whole.nests if not is_invariant(trips_of(nest[0]), loop))
        return most <= _FEW_TRIPS and Work(0, whole.nests).is_light and not any(map(self.pieces.get, guessed))

    def _count(self, region: Region) -> Work:
        """A branch with much work counts that itself, since it may seldom run."""
        work = Work(1)
        for op in region.ops:
            work.fixed += _COSTS.get(op.name, 1)
            if op.is_loop:
                work.add(self._loops[op])
            for branch in () if op.is_loop else op.regions:
                inner = self._count(branch)
                if inner.nests or inner.fixed > _LIGHT:
                    self.counted[branch] = inner
                else:
                    work.add(inner)
        return work


def _sweeps(outer: Op, inner: Op) -> bool:
    """Whether each iteration of a nest of one or two loops seems to reach an element that is its own."""
    if outer.name != "for" or inner.name != "for":
        return False
    for access in _sure_accesses(inner):
        buffer, index = access.operands[:2]
        position = _position(index)
        step, start = position.divide((inner.body.params[0],))
        if step.terms and (outer is inner or not is_invariant(buffer, outer) or _is_row(start, step, outer)):
            return True
    return False


def _sure_accesses(loop: Op) -> Iterator[Op]:
    for op in loop.body.walk():
        if op.name in ACCESSES and all(owner.is_loop for owner in owners(op, loop.body)):
            yield op


def _position(index: Value) -> Polynomial:
    """As if no axis were broadcast and no index negative."""
    position = polynomial(index)
    plain = {a: _position(a.op.operands[0]) for a in position.atoms() if a.op and a.op.name in ("wrap", "stretch")}
    return position.substitute(plain) if plain else position


def _is_row(start: Polynomial, step: Polynomial, loop: Op) -> bool:
    """Whether the iterations of `loop` start far apart. Those of a convolution do not."""
    stride, rest = start.divide((loop.body.params[0],))
    if not stride.terms:  # a start that is looked up, as a sparse row's is
        return any(atom.region is loop.body for atom in rest.atoms())
    return (stride - step).constant is None and (stride + step).constant is None
