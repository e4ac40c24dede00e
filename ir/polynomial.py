"""Integer expressions in normal form, and proofs of their sign.

An atom is an `i64` value that is not a sum or a product. The proofs use only facts that hold wherever the atoms are
defined, and any that they are given.

A value equals its polynomial modulo 2**64. Where it may have wrapped, the polynomial is no bound on it: `upper` and
`lower` then give the value itself, as an atom of which nothing is known.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

from adcc.ir import intervals
from adcc.ir.intervals import ANY, Interval, interval, is_index
from adcc.ir.nodes import Carried, Const, Op, Value

Monomial: TypeAlias = tuple[Value, ...]
Given: TypeAlias = Sequence["Polynomial"]  # known not to be negative
Bounds: TypeAlias = tuple[list["Polynomial"], list["Polynomial"]]  # lower and upper
_MAX_TERMS, _MAX_DEGREE, _MAX_COEFFICIENT, _PROOF_DEPTH = 12, 5, 1 << 31, 7


class Polynomial:
    __slots__ = ("terms",)

    def __init__(self, terms: dict[Monomial, int]) -> None:
        self.terms = terms

    @staticmethod
    def number(value: int) -> Polynomial:
        return Polynomial({(): value} if value else {})

    def __add__(self, other: Polynomial | int) -> Polynomial:
        terms = dict(self.terms)
        for monomial, coefficient in [((), other)] if isinstance(other, int) else other.terms.items():
            if total := terms.get(monomial, 0) + coefficient:
                terms[monomial] = total
            else:
                terms.pop(monomial, None)
        return Polynomial(terms)

    def __neg__(self) -> Polynomial:
        return Polynomial({monomial: -coefficient for monomial, coefficient in self.terms.items()})

    def __sub__(self, other: Polynomial | int) -> Polynomial:
        return self + -other

    def __mul__(self, other: Polynomial) -> Polynomial:
        for scale, scaled in ((self, other), (other, self)):
            if number := scale.constant:
                return Polynomial({monomial: number * coefficient for monomial, coefficient in scaled.terms.items()})
        total = Polynomial({})
        for left, factor in self.terms.items():
            total += Polynomial(
                {
                    tuple(sorted(left + right, key=lambda atom: atom.serial)): factor * coefficient
                    for right, coefficient in other.terms.items()
                }
            )
        return total

    @property
    def key(self) -> frozenset[tuple[Monomial, int]]:
        return frozenset(self.terms.items())

    @property
    def constant(self) -> int | None:
        return None if any(self.terms) else self.terms.get((), 0)

    @property
    def atom(self) -> Value | None:
        """The atom that this is, if it is no more than that."""
        if len(self.terms) != 1:
            return None
        ((monomial, coefficient),) = self.terms.items()
        return monomial[0] if coefficient == 1 and len(monomial) == 1 else None

    @property
    def is_small(self) -> bool:
        for monomial, coefficient in self.terms.items():
            if len(monomial) > _MAX_DEGREE or abs(coefficient) >= _MAX_COEFFICIENT:
                return False
        return len(self.terms) <= _MAX_TERMS

    @property
    def interval(self) -> Interval:
        terms = (intervals.product(monomial, coefficient) for monomial, coefficient in self.terms.items())
        return functools.reduce(Interval.plus, terms, Interval(0, 0))

    def atoms(self) -> list[Value]:
        return list(dict.fromkeys(atom for monomial in self.terms for atom in monomial))

    def spelled(self, names: Mapping[Value, str]) -> str:
        """As in `2*n - 1`."""
        text = ""
        for monomial, coefficient in sorted(self.terms.items(), key=lambda term: -len(term[0])):
            factors = [str(abs(coefficient))] * (abs(coefficient) != 1 or not monomial) + [names[v] for v in monomial]
            text += (" - " if coefficient < 0 else " + ") + "*".join(factors)
        return "-" + text[3:] if text.startswith(" - ") else text[3:] or "0"

    def substitute(self, replacements: Mapping[Value, Polynomial]) -> Polynomial:
        total = Polynomial({})
        for monomial, coefficient in self.terms.items():
            term = Polynomial.number(coefficient)
            for atom in monomial:
                term *= replacements.get(atom) or Polynomial({(atom,): 1})
            total += term
        return total

    def divide(self, monomial: Monomial, coefficient: int = 1) -> tuple[Polynomial, Polynomial]:
        """The quotient of the terms that `coefficient * monomial` divides, and the other terms."""
        quotient, rest = {}, {}
        for term, factor in self.terms.items():
            left = list(term)
            for atom in monomial:
                if atom in left:
                    left.remove(atom)
            if len(left) == len(term) - len(monomial) and factor % coefficient == 0:
                quotient[tuple(left)] = factor // coefficient
            else:
                rest[term] = factor
        return Polynomial(quotient), Polynomial(rest)


def combine(name: str, operands: list[Value]) -> Polynomial | None:
    """The normal form of an integer operation, if it has one."""
    if name == "add":
        result = polynomial(operands[0]) + polynomial(operands[1])
    elif name == "sub":
        result = polynomial(operands[0]) - polynomial(operands[1])
    elif name == "mul":
        result = polynomial(operands[0]) * polynomial(operands[1])
    elif name == "neg":
        result = -polynomial(operands[0])
    else:
        return None
    return result if result.is_small else None


def polynomial(value: Value) -> Polynomial:
    if value.polynomial is None:
        if isinstance(value, Const):
            value.polynomial = Polynomial.number(value.value)
        else:
            expanded = None if value.op is None else combine(value.op.name, value.op.operands)
            value.polynomial = expanded or Polynomial({(value,): 1})
    return value.polynomial


def product_of(values: Iterable[Value]) -> Polynomial:
    return math.prod(map(polynomial, values), start=Polynomial.number(1))


def may_overflow(value: Value) -> bool:
    """Whether its polynomial may be above all that 64 bits hold."""
    return interval(value) == ANY and polynomial(value).interval.high > ANY.high


def may_underflow(value: Value) -> bool:
    """Or below. The proof is for such as `n - i - 1`, in a loop that has `n` trips."""
    p = polynomial(value)
    return interval(value) == ANY and p.interval.low < ANY.low and not is_natural(p + _MAX_COEFFICIENT // 2, 3)


def is_exact(value: Value) -> bool:
    """Whether it equals its polynomial."""
    return not (may_overflow(value) or may_underflow(value))


def may_come_round(index: Value, extent: Value) -> bool:
    """Whether an index may wrap so far that it is `within` the extent again."""
    reach = max(map(abs, polynomial(index).interval)) + interval(extent).high
    return interval(index) == ANY and reach >= 1 << 64


def upper(value: Value) -> Polynomial:
    """One that `value` is never above."""
    return Polynomial({(value,): 1}) if may_underflow(value) else polynomial(value)


def lower(value: Value) -> Polynomial:
    """One that `value` is never below."""
    return Polynomial({(value,): 1}) if may_overflow(value) else polynomial(value)


def exact(value: Value) -> Polynomial:
    return polynomial(value) if is_exact(value) else Polynomial({(value,): 1})


def at_most(a: Value, b: Value, margin: int = 0) -> bool:
    """Whether `a + margin <= b` for certain."""
    gap = polynomial(b) - polynomial(a)
    return is_natural(gap - margin) and not (gap.terms and (may_underflow(a) or may_overflow(b)))


def is_natural(p: Polynomial, depth: int = _PROOF_DEPTH, given: Given = ()) -> bool:
    """Whether `p >= 0` for certain. Its newest atom is replaced by a bound, and so on until a number is left."""
    if (number := p.constant) is not None:
        return number >= 0
    return holds_without(p, newest(p.atoms()), is_natural, depth, given)


def newest(atoms: list[Value]) -> Value:
    return max(atoms, key=lambda value: value.serial)


def holds_without(
    p: Polynomial, atom: Value, proves: Callable[[Polynomial, int, Given], bool], depth: int, given: Given
) -> bool:
    """Whether `proves` accepts a lower bound of `p` in which `atom` has been replaced."""
    if depth == 0 or not p.is_small:
        return False
    slope, rest = p.divide((atom,))
    if is_natural(slope, depth - 1, given):
        rising = True
    elif is_natural(-slope, depth - 1, given):
        rising = False
    else:
        return False

    def holds_at(bound: Polynomial) -> bool:
        return proves(slope * bound + rest, depth - 1, given)

    for fact in given:
        sign, others = fact.divide((atom,))
        if sign.constant == (1 if rising else -1) and newest(fact.atoms()) is atom and holds_at(-others * sign):
            return True
    op = atom.op
    if op is not None and op.name in ("min", "max", "select"):
        cases = map(lower if rising else upper, op.operands[-2:])
        return (any if op.name == ("max" if rising else "min") else all)(map(holds_at, cases))
    return any(map(holds_at, _lower_bounds(atom) if rising else _upper_bounds(atom)))


def trip_count(atom: Value) -> Value | None:
    """If `atom` is the index of a `for` or a `map`, the extent that it stays below."""
    owner = atom.region.owner
    if atom.op is not None or owner is None:
        return None
    position = atom.region.params.index(atom)
    return owner.operands[position] if owner.name == "map" or (owner.name == "for" and position == 0) else None


def unclamped(count: Value) -> Value:
    """`n` for `max(n, 0)`, which it equals inside a loop of that many trips."""
    if mark := count.made_by("checkpoint"):
        return unclamped(mark.operands[1])
    clamp = count.made_by("max")
    return clamp.operands[0] if clamp and polynomial(clamp.operands[1]).constant == 0 else count


def last_index(count: Value) -> Polynomial:
    """What the index is at most, inside a loop of that many trips."""
    return upper(unclamped(count)) - 1


def _lower_bounds(atom: Value) -> Iterator[Polynomial]:
    if is_index(atom) or atom.made_by("extent", "checkpoint", "wrap", "broadcast", "stretch"):
        yield Polynomial({})
    if op := atom.made_by("wrap"):
        yield lower(op.operands[0])
    yield from _proved_bounds(atom)[0]


def _upper_bounds(atom: Value) -> Iterator[Polynomial]:
    if count := trip_count(atom):
        if unclamped(count) is not count:
            yield last_index(count)
        yield upper(count) - 1
    elif op := atom.made_by("wrap", "stretch"):
        yield polynomial(op.operands[1]) - 1
    yield from _proved_bounds(atom)[1]


def _proved_bounds(atom: Value) -> Bounds:
    """Those that take proofs of their own. They are kept, or a chain of such atoms would take exponential time."""
    if atom.bounds is None:
        op = atom.op or atom.region.owner
        if op is None or op.name not in ("floordiv", "mod", "for") or not op.results:  # a loop must be finished
            return [], []
        atom.bounds = [], []  # for the proofs, which may come back to it
        atom.bounds = _chosen_bounds(atom, op) if op.is_loop else _division_bounds(op)
    return atom.bounds


def _division_bounds(op: Op) -> Bounds:
    dividend, divisor = op.operands
    if not is_natural(lower(divisor), 3):
        return [], []
    highs = [polynomial(divisor) - 1] if op.name == "mod" and is_natural(lower(divisor) - 1, 3) else []
    if is_natural(lower(dividend), 3):
        return [Polynomial({})], [*highs, polynomial(dividend)]
    return [Polynomial({})] if op.name == "mod" else [], highs


def _chosen_bounds(atom: Value, loop: Op) -> Bounds:
    """For what a `for` carries only to choose among positions, as a search for a pivot does.

    They hold nothing from inside the loop, where a choice may stem from an earlier iteration.
    """
    carried = next((each for each in loop.carried() if atom in (each.current, each.last)), None)
    if not (carried and (choices := _choices(carried, loop))):
        return [], []
    index, last = loop.body.params[0], last_index(loop.operands[0])
    ends = [choice.substitute({index: end}) for choice in choices for end in (Polynomial({}), last)]
    ends = list({end.key: end for end in ends}.values())
    return (
        [end for end in ends if all(is_natural(choice - end) for choice in choices)],
        [end for end in ends if all(is_natural(end - choice) for choice in choices)],
    )


def _choices(carried: Carried, loop: Op) -> list[Polynomial] | None:
    """All that a carried value may be, if that depends on nothing in the loop but its index."""
    choices, pending = [exact(carried.first)], [carried.next]
    for value in pending:
        op = value.op if value.region.depth >= loop.body.depth else None
        if op is not None and op.name in ("select", "min", "max", "if"):
            sides = [side.yields[op.results.index(value)] for side in op.regions] or op.operands[-2:]
            pending += [side for side in sides if side not in pending]
        elif value is not carried.current:
            choices.append(exact(value))
    atoms = {atom for choice in choices for atom in choice.atoms()} - {loop.body.params[0]}
    return choices if all(atom.region.depth < loop.body.depth for atom in atoms) else None
