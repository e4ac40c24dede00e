"""Proves that no later run of a write touches the element of an access, as when elimination has finished with a row."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from adcc.ir.analysis.dependence import ACCESSES
from adcc.ir.analysis.nesting import is_invariant, lifted_to, owners
from adcc.ir.analysis.positions import row_and_column
from adcc.ir.nodes import Op
from adcc.ir.polynomial import Polynomial, holds_without, is_natural, polynomial, unclamped

_PROOF_DEPTH = 9


def is_spared(access: Op, write: Op) -> bool:
    """Whether `write` never reaches an element after `access` has, in one call of the function that holds both."""
    if access.name not in ACCESSES or write.name not in ACCESSES or access.operands[0] is not write.operands[0]:
        return False
    buffer, around = access.operands[0], set(write.parent.ancestry())
    common = next(region for region in access.parent.ancestry() if region in around)
    first, then = lifted_to(access, common), lifted_to(write, common)
    coordinates = list(_coordinates(access, write))
    if common.ops.index(first) < common.ops.index(then) and not any(
        is_natural(a - b - 1) or is_natural(b - a - 1) for a, b, _ in coordinates
    ):
        return False
    loops = [loop for loop in owners(first) if loop.is_loop]
    if not buffer.made_by("alloc") and not all(is_invariant(buffer, loop) for loop in loops):
        return False
    return all(
        any(
            all(is_invariant(atom, loop) for atom in width.atoms())
            and (_stays_above(b, a, loop) or _stays_above(-b, -a, loop))
            for a, b, width in coordinates
        )
        for loop in loops
        if is_invariant(buffer, loop)  # or else a later iteration has other memory
    )


def _coordinates(access: Op, write: Op) -> Iterator[tuple[Polynomial, Polynomial, Polynomial]]:
    """Their positions, and their rows and columns for each likely width, with that width. One pair must differ."""
    a, b = polynomial(access.operands[1]), polynomial(write.operands[1])
    yield a, b, Polynomial.number(1)
    indices = [loop.body.params[0] for op in (access, write) for loop in owners(op) if loop.is_loop]
    strides = (position.divide((index,))[0] for position in (a, b) for index in indices)
    widths = {(monomial, abs(factor)): None for stride in strides for monomial, factor in stride.terms.items()}
    for width in (Polynomial(dict([term])) for term in widths if term != ((), 1)):
        if (first := row_and_column(a, width)) and (second := row_and_column(b, width)):
            yield from ((x, y, width) for x, y in zip(first, second, strict=True))


def _stays_above(later: Polynomial, now: Polynomial, loop: Op) -> bool:
    """Whether `later`, in all the following iterations of a loop, is more than `now` is in this one."""
    index = loop.body.params[0]

    def is_above(least: Polynomial) -> bool:
        slope, rest = least.divide((index,))
        if index in slope.atoms():
            return False
        if is_natural(slope):
            return is_natural(least + slope - now - 1)
        if loop.name == "for" and is_natural(-slope):
            return is_natural(slope * (polynomial(unclamped(loop.operands[0])) - 1) + rest - now - 1)
        return False

    return _for_least(later, loop, is_above)


def _for_least(p: Polynomial, loop: Op, proves: Callable[[Polynomial], bool], depth: int = _PROOF_DEPTH) -> bool:
    """Whether `proves` accepts a lower bound of `p` in which only the loop's index changes with the iteration."""
    moving = [atom for atom in p.atoms() if not is_invariant(atom, loop) and atom is not loop.body.params[0]]
    if not moving:
        return proves(p)
    atom = max(moving, key=lambda value: value.serial)
    return holds_without(p, atom, lambda bound, left: _for_least(bound, loop, proves, left), depth)
