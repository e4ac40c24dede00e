"""Bounds, known before a loop, on the integers that it computes."""

from __future__ import annotations

from collections.abc import Iterator

from adcc.ir.analysis.nesting import is_invariant
from adcc.ir.nodes import Op, Value
from adcc.ir.polynomial import Polynomial, exact, is_natural, last_index, newest, polynomial, trip_count, unclamped

_DEPTH, _MOST = 10, 16


def highest(p: Polynomial, loop: Op, depth: int = _DEPTH) -> list[Polynomial] | None:
    """Expressions of values from before `loop`, such that `p` is never above all of them once its checks pass."""
    moving = [atom for atom in p.atoms() if not is_invariant(atom, loop)]
    if not moving:
        return [p]
    atom = newest(moving)
    slope, rest = p.divide((atom,))
    if depth == 0 or not p.is_small or atom in slope.atoms():
        return None
    found: dict[object, Polynomial] = {}
    for upper in [True] if is_natural(slope) else [False] if is_natural(-slope) else [True, False]:
        for ends in _ends(atom, upper):
            bounds = [highest(slope * end + rest, loop, depth - 1) for end in ends]
            if all(bounds):
                found.update((bound.key, bound) for each in bounds for bound in each or ())
                break
        else:
            return None
    return list(found.values()) if len(found) <= _MOST else None


def lowest(p: Polynomial, loop: Op) -> list[Polynomial] | None:
    negated = highest(-p, loop)
    return negated and [-bound for bound in negated]


def least_values(p: Polynomial, loop: Op) -> list[Polynomial] | None:
    """Expressions of values from before `loop`, such that `p` is never below all of them inside it.

    Unlike `lowest`, it follows only loop indices, and so relies on no check.
    """
    moving = [atom for atom in p.atoms() if not is_invariant(atom, loop)]
    if not p.is_small:
        return None
    if not moving:
        return [p]
    atom = newest(moving)
    slope, rest = p.divide((atom,))
    stretch = atom.made_by("stretch")
    count = stretch.operands[1] if stretch else trip_count(atom)
    if count is None or atom in slope.atoms():
        return None
    first, last = rest, rest + slope * (polynomial(unclamped(count)) - 1)
    values: list[Polynomial] = []
    for end in [first] if is_natural(slope) else [last] if is_natural(-slope) else [first, last]:
        if (found := least_values(end, loop)) is None:
            return None
        values += found
    return values


def _ends(atom: Value, upper: bool) -> Iterator[list[Polynomial]]:
    """Alternative lists. `atom` is at most the largest of each, or if not `upper`, at least the smallest."""
    zero, op = Polynomial({}), atom.op
    if count := trip_count(atom):
        yield [last_index(count) if upper else zero]
    elif op is None:
        return
    elif op.name in ("wrap", "stretch"):
        yield [polynomial(op.operands[1]) - 1 if upper else zero]
    elif op.name == ("min" if upper else "max"):
        yield from ([exact(operand)] for operand in op.operands)
    elif op.name in ("min", "max", "select", "extent"):
        yield list(map(exact, op.operands[-2:]))
    elif op.name == "mod":
        yield [zero, exact(op.operands[1])]
    elif op.name == "floordiv" and is_natural(exact(op.operands[1])):
        yield [zero, exact(op.operands[0])]
