"""Gives a loop a second version for the usual case: no index is negative or out of bounds, and no axis is broadcast.

One test before the loop chooses. It stands as far out as it can, and no operation is copied more than once.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from adcc.ir.analysis.bounds import least_values
from adcc.ir.analysis.graphs import sources
from adcc.ir.analysis.nesting import holds_loop, is_invariant, is_repeated, owners
from adcc.ir.builder import Values
from adcc.ir.nodes import FALSE, ZERO, Const, Module, Op, Value, integer
from adcc.ir.polynomial import Polynomial, at_most, is_natural, may_come_round, polynomial
from adcc.ir.rewriter import Rewriter, map_functions
from adcc.ir.types import I32, I64

_SHORT = 4
_USUAL_INT32 = 1 << 30  # a polynomial has no room for the true bound
_SAFE_BITS = 58  # a dozen terms of this size cannot overflow


def version_loops(module: Module) -> Module:
    return map_functions(module, lambda f: _Versioner().run(f), ("check", "wrap", "stretch"), is_repeated)


class _Premise(NamedTuple):
    """What makes an operation needless throughout a loop."""

    naturals: tuple[Polynomial, ...] = ()
    equal: tuple[tuple[Value, Value], ...] = ()
    true: tuple[Value, ...] = ()


def _premise(op: Op, loop: Op) -> _Premise | None:
    if op.name == "stretch":
        _, extent, whole = op.operands
        cases = _cases(extent, loop)
        known = all(is_invariant(value, loop) for value in (*cases, whole))
        return _Premise(equal=tuple((case, whole) for case in cases)) if known else None
    if op.name == "check" and (narrowed := _narrowed(op.operands[0])):  # in a branch too, as few numbers are so large
        return _all_natural([polynomial(narrowed) + _USUAL_INT32, -polynomial(narrowed) + _USUAL_INT32], loop)
    if op.name not in ("wrap", "check") or _is_guarded(op, loop):
        return None
    if op.name == "wrap":
        index, length = map(polynomial, op.operands)
        return _all_natural([index, length - index - 1] if may_come_round(*op.operands) else [index], loop)
    condition = op.operands[0]
    if is_invariant(condition, loop):
        return None if condition is FALSE else _Premise(true=(condition,))
    if test := condition.made_by("within"):
        index, length = map(polynomial, test.operands)
        return _all_natural([index + length, length - index - 1], loop)
    return None


def _narrowed(condition: Value) -> Value | None:
    """The integer of which this asks whether it fits in an int32."""
    for whole, copy in itertools.permutations(test.operands) if (test := condition.made_by("eq")) else ():
        narrowing = (widening := copy.made_by("convert")) and widening.operands[0].made_by("convert")
        if narrowing and narrowing.operands[0] is whole and (whole.type, narrowing.result.type) == (I64, I32):
            return whole
    return None


def _cases(extent: Value, loop: Op) -> list[Value]:
    """What an extent may be, if `loop` chooses it."""

    def sides(value: Value) -> Values | None:
        choice = value.made_by("select")
        return choice.operands[1:] if choice and not is_invariant(value, loop) else None

    return sources(extent, sides)


def _is_guarded(op: Op, loop: Op) -> bool:
    """A branch that varies is often there to keep an index in range, where a test of the whole loop would fail."""
    return any(o.name == "if" and not is_invariant(o.operands[0], loop) for o in owners(op, loop.body))


def _all_natural(expressions: list[Polynomial], loop: Op) -> _Premise | None:
    naturals: list[Polynomial] = []
    for expression in expressions:
        least = least_values(expression, loop)
        if least is None or any(is_natural(-value - 1) for value in least):
            return None
        naturals += least
    return _Premise(tuple(naturals))


def _is_short(loop: Op) -> bool:
    return loop.name == "for" and at_most(loop.operands[0], integer(_SHORT))


def _obstacles(loop: Op) -> Iterator[Op]:
    """What is worth a second version: all that the innermost loops of a nest could each be rid of."""
    for inner in loop.walk():
        if inner.is_loop and not holds_loop(inner.body) and not _is_short(inner):
            yield from (op for op in inner.body.walk() if _premise(op, inner))


def _representatives(pairs: Iterable[tuple[Value, Value]]) -> dict[Value, Value]:
    """For each value, the simplest of those that the pairs make equal to it."""
    classes: dict[Value, set[Value]] = {}
    for a, b in pairs:
        joined = classes.get(a, {a}) | classes.get(b, {b})
        classes.update(dict.fromkeys(joined, joined))
    return {value: min(equal, key=lambda v: (not isinstance(v, Const), v.serial)) for value, equal in classes.items()}


class _Versioner(Rewriter):
    def __init__(self) -> None:
        super().__init__()
        self.needless: dict[Op, _Premise] | None = None  # None outside any version

    def rewrite(self, op: Op) -> Values:
        if self.needless is not None:
            return self.values(op.operands[: len(op.results)]) if op in self.needless else self.copy(op)
        obstacles = list(_obstacles(op)) if op.is_loop else []
        if not obstacles or not all(_premise(obstacle, op) for obstacle in obstacles):
            return self.copy(op)
        premises = {inner: premise for inner in op.body.walk() if (premise := _premise(inner, op))}
        usual = self.b.all(dict.fromkeys(test for premise in premises.values() for test in self.tests(premise)))
        return self.b.branch(usual, lambda: self.version(op, premises), lambda: self.version(op, {}))

    def version(self, loop: Op, needless: dict[Op, _Premise]) -> Values:
        """Extents that are known to be equal become one value, and so do the indices made from them."""
        oldest = _representatives(pair for premise in needless.values() for pair in premise.equal)
        before = {extent: self.value(extent) for extent in oldest}
        self.new.update({extent: before[chosen] for extent, chosen in oldest.items()})
        self.needless = needless
        results = self.copy(loop)
        self.new.update(before)
        self.needless = None
        return results

    def tests(self, premise: _Premise) -> Iterator[Value]:
        yield from self.values(premise.true)
        for pair in premise.equal:
            yield self.b.op("eq", *self.values(pair))
        for natural in premise.naturals:
            yield self.b.op("le", ZERO, self.evaluate(natural))
            yield from self.overflow_tests(natural)

    def overflow_tests(self, p: Polynomial) -> Iterator[Value]:
        if len(p.terms) == 1 and (p.atom or p.constant):
            return
        for monomial, coefficient in p.terms.items():
            for atom in monomial:
                limit = 1 << (_SAFE_BITS - abs(coefficient).bit_length()) // len(monomial)
                yield self.b.op("within", self.value(atom), integer(limit))
