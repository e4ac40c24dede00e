"""Joins neighbouring elementwise loops over the same data, so that it is gone through once."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from adcc.ir.analysis.aliasing import Aliasing
from adcc.ir.analysis.nesting import is_invariant, regions_of
from adcc.ir.analysis.reductions import reduction
from adcc.ir.builder import Values
from adcc.ir.nodes import Function, Module, Op, Region, Value, users_in, uses
from adcc.ir.ops import ACCESSES, SCALAR_OPS
from adcc.ir.polynomial import Polynomial, polynomial
from adcc.ir.rewriter import Rewriter, map_functions

_MAX_OPS = 200  # beyond this, registers run out


def merge_loops(module: Module) -> Module:
    aliasing = Aliasing(module)

    def merge(function: Function) -> Function:
        groups = [group for region in regions_of(function) for group in _groups(region, aliasing) if len(group) > 1]
        return _Merger(groups).run(function) if groups else function

    return map_functions(module, merge, only_with=("for",))


def _groups(region: Region, aliasing: Aliasing) -> Iterator[list[Op]]:
    """The loops of a group can all wait until the place of its last."""
    group: list[Op] = []
    for op in region.ops:
        waits = any(value.op in group for value in uses(op)) if group else False
        if _is_elementwise(op):
            if waits or not _can_join(group, op, aliasing):
                yield group
                group = []
            group.append(op)
        elif waits or not (op.name in SCALAR_OPS or op.name in ("alloc", "check")):
            yield group
            group = []
    yield group


def _accesses(loop: Op) -> list[Op]:
    return [op for op in loop.body.ops if op.name in ACCESSES]


def _is_elementwise(loop: Op) -> bool:
    """Such a loop vectorises well, and is no worse for being joined to another."""
    if loop.name != "for" or not all(op.name in SCALAR_OPS or op.name in ACCESSES for op in loop.body.ops):
        return False
    accesses, users = _accesses(loop), users_in(loop.body)
    return (
        (bool(loop.attr) or all(op.name == "load" for op in accesses))
        and all(_is_contiguous(op, loop) for op in accesses)
        and all(reduction(carried, users) for carried in loop.carried())
    )


def _is_contiguous(access: Op, loop: Op) -> bool:
    position, index = polynomial(access.operands[1]), loop.body.params[0]
    return is_invariant(access.operands[0], loop) and all(
        (atom is index or bool(atom.made_by("stretch"))) and position.divide((atom,))[0].constant == 1
        for atom in position.atoms()
        if not is_invariant(atom, loop)
    )


def _start(access: Op, loop: Op) -> Polynomial | None:
    """If each iteration accesses the next element: the first."""
    start = polynomial(access.operands[1]) - polynomial(loop.body.params[0])
    return start if all(is_invariant(atom, loop) for atom in start.atoms()) else None


def _can_join(group: list[Op], loop: Op, aliasing: Aliasing) -> bool:
    if not group or group[0].operands[0] is not loop.operands[0]:
        return False
    if sum(len(member.body.ops) for member in [*group, loop]) > _MAX_OPS:
        return False
    shares = False
    for member in group:
        for a, b in itertools.product(_accesses(member), _accesses(loop)):
            same = a.operands[0] is b.operands[0]
            shares = shares or same
            if a.name == b.name != "store" or not aliasing.may_alias(a.operands[0], b.operands[0]):
                continue
            first, second = _start(a, member), _start(b, loop)
            if not (same and first and second and first.key == second.key):
                return False
    return shares


class _Merger(Rewriter):
    def __init__(self, groups: list[list[Op]]) -> None:
        super().__init__()
        self.groups = {loop: group for group in groups for loop in group}

    def rewrite(self, op: Op) -> Values:
        group = self.groups.get(op)
        if group is None:
            return self.copy(op)
        if op is not group[-1]:
            return []

        def body(index: Value, *currents: Value) -> Values:
            given = iter(currents)
            return [v for loop in group for v in self.inline(loop.body, [index, *(next(given) for _ in loop.results)])]

        firsts = self.values(first for loop in group for first in loop.operands[1:])
        lasts = self.b.loop(self.value(op.operands[0]), body, firsts, independent=True)
        self.new.update(zip((result for loop in group for result in loop.results), lasts, strict=True))
        return []
