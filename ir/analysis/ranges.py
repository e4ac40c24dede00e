"""Tests that can be made before a loop, and that settle the sign of an integer expression throughout it."""

from __future__ import annotations

from adcc.ir.analysis.nesting import is_invariant
from adcc.ir.nodes import Op
from adcc.ir.polynomial import Polynomial, is_natural, polynomial, trip_count, unclamped


def least_values(p: Polynomial, loop: Op) -> list[Polynomial] | None:
    """Expressions of values from before `loop`, such that `p` is never below all of them inside it."""
    moving = [atom for atom in p.atoms() if not is_invariant(atom, loop)]
    if not p.is_small:
        return None
    if not moving:
        return [p]
    atom = max(moving, key=lambda value: value.serial)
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
