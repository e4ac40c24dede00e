"""Proves that no later run of a write touches the element of an access, as when elimination has finished with a row."""

from __future__ import annotations

from collections.abc import Iterator

from adcc.ir.analysis.graphs import sources
from adcc.ir.analysis.nesting import is_invariant, lifted_to, owners
from adcc.ir.analysis.positions import row_and_column
from adcc.ir.nodes import ZERO, Op, Value
from adcc.ir.ops import ACCESSES
from adcc.ir.polynomial import (
    Given,
    Polynomial,
    holds_without,
    is_natural,
    last_index,
    lower,
    newest,
    polynomial,
    unclamped,
    upper,
)
from adcc.ir.types import I64

_PROOF_DEPTH, _MOST_FACTS, _LOOKED_BACK = 9, 12, 100


def is_spared(access: Op, write: Op) -> bool:
    """Whether `write` never reaches an element after `access` has, in one call of the function that holds both."""
    if access.name not in ACCESSES or write.name not in ACCESSES or access.operands[0] is not write.operands[0]:
        return False
    buffer, around, pair = access.operands[0], set(write.parent.ancestry()), Pair(access, write)
    common = next(region for region in access.parent.ancestry() if region in around)
    first, then = lifted_to(access, common), lifted_to(write, common)
    if common.ops.index(first) < common.ops.index(then) and not pair.differ():
        return False
    return all(
        pair.never_returns(loop) if is_invariant(buffer, loop) else buffer.made_by("alloc")
        for loop in owners(first)
        if loop.is_loop
    )


class Pair:
    """Two accesses to one buffer, in the case that both run."""

    def __init__(self, access: Op, later: Op) -> None:
        self.ops = access, later
        self.positions = polynomial(access.operands[1]), polynomial(later.operands[1])
        facts = {fact.key: fact for op in self.ops for fact in _facts(op) if fact.constant is None}
        self.facts = list(facts.values())

    def differ(self) -> bool:
        """Whether their elements differ within one iteration of the loops that hold both."""
        given = self.facts[:_MOST_FACTS]
        return any(_exceeds(a, b, given) or _exceeds(b, a, given) for a, b, _ in self._coordinates(given))

    def never_returns(self, loop: Op) -> bool:
        """Whether the second stays off the element of the first in all the following iterations of a loop."""
        given = [fact for fact in self.facts if all(is_invariant(v, loop) for v in fact.atoms())][:_MOST_FACTS]
        return any(
            _stays_above(b, a, loop, given) or _stays_above(-b, -a, loop, given)
            for a, b, width in self._coordinates(given)
            if all(is_invariant(atom, loop) for atom in width.atoms())
        )

    def _coordinates(self, given: Given) -> Iterator[tuple[Polynomial, Polynomial, Polynomial]]:
        """Their positions, and their rows and columns for each likely width, with that width."""
        a, b = self.positions
        yield a, b, Polynomial.number(1)
        indices = [loop.body.params[0] for op in self.ops for loop in owners(op) if loop.is_loop]
        strides = (position.divide((index,))[0] for position in (a, b) for index in indices)
        terms = {(monomial, abs(factor)): None for stride in strides for monomial, factor in stride.terms.items()}
        for width in (Polynomial(dict([term])) for term in terms if term != ((), 1)):
            if (first := row_and_column(a, width, given)) and (second := row_and_column(b, width, given)):
                yield from ((x, y, width) for x, y in zip(first, second, strict=True))


def _exceeds(a: Polynomial, b: Polynomial, given: Given) -> bool:
    return is_natural(a - b - 1, _PROOF_DEPTH, given)


def _stays_above(later: Polynomial, now: Polynomial, loop: Op, given: Given) -> bool:
    """Whether `later`, in all the following iterations of a loop, is more than `now` is in this one."""
    index = loop.body.params[0]

    def is_above(least: Polynomial, depth: int, given: Given) -> bool:
        if moving := [atom for atom in least.atoms() if not is_invariant(atom, loop) and atom is not index]:
            return holds_without(least, newest(moving), is_above, depth, given)
        slope, rest = least.divide((index,))
        if index in slope.atoms():
            return False
        if is_natural(slope):
            return _exceeds(least + slope, now, given)
        if loop.name == "for" and is_natural(-slope):
            return _exceeds(slope * last_index(loop.operands[0]) + rest, now, given)
        return False

    return is_above(later, _PROOF_DEPTH, given)


def _facts(op: Op) -> Iterator[Polynomial]:
    """What is not negative where `op` runs, by the checks shortly before it and its loops, and by their counts."""
    counts = [loop.operands[0] for loop in owners(op) if loop.name == "for"]
    for outer in (op, *owners(op)):
        for check in outer.parent.ops[: outer.parent.ops.index(outer)][-_LOOKED_BACK:]:
            tests = _alternatives(check.operands[0], counts) if check.name == "check" else set()
            test = tests.pop().made_by("le", "within") if len(tests) == 1 else None
            if test and test.operands[0].type is I64:
                less, more = test.operands
                yield upper(more) - lower(unclamped(less)) - int(test.name == "within")
    yield from map(last_index, counts)


def _alternatives(condition: Value, counts: list[Value]) -> set[Value]:
    """Those of an `or`, apart from the tests that one of these loops does not run."""

    def is_idle(side: Value) -> bool:
        test = side.made_by("le")
        return test is not None and test.operands[0] in counts and test.operands[1] is ZERO

    sides = sources(condition, lambda each: either.operands if (either := each.made_by("or")) else None)
    return {side for side in sides if not is_idle(side)}
