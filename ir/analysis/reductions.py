"""Finds the values that a loop carries only to fold terms into them, in an order that therefore does not matter."""

from __future__ import annotations

from typing import NamedTuple

from adcc.ir.nodes import Carried, Op, Region, Users, Value

_KINDS = {"add": "add", "sub": "add", "min": "min", "max": "max", "and": "and", "or": "or"}


class Reduction(NamedTuple):
    kind: str  # "add", "min", "max", "and" or "or"
    steps: list[Op]  # those that fold a term in


def reduction(carried: Carried, users: Users) -> Reduction | None:
    """Partial results may pass through selects, branches and inner loops, but nothing else may read them."""
    partials, steps = {carried.current: None}, []
    merged: list[Value] = []  # the other inputs of merges, which must turn out to be partial results too
    pending = [carried.current]
    while pending:
        value = pending.pop()
        for user in users.get(value, ()):
            if isinstance(user, Op) and user.name in _KINDS:
                steps.append(user)
                reached = user.results
            elif merge := _merge(user, value, carried):
                inputs, reached = merge
                merged += inputs
            else:
                return None
            pending += [result for result in reached if result not in partials]
            partials.update(dict.fromkeys(reached))
    kinds = {_KINDS[step.name] for step in steps}
    linear = all(
        [operand in partials for operand in step.operands] in ([True, False], [step.name == "sub", step.name != "sub"])
        for step in steps
    )
    if len(kinds) == 1 and linear and all(value in partials for value in [carried.next, *merged]):
        return Reduction(kinds.pop(), steps)
    return None


def is_sum(carried: Carried, users: Users) -> bool:
    found = reduction(carried, users)
    return found is not None and found.kind == "add"


def _merge(user: Op | Region, value: Value, carried: Carried) -> tuple[list[Value], list[Value]] | None:
    """If `user` passes `value` on unchanged: all that may take its place, and where it arrives."""
    op = user if isinstance(user, Op) else user.owner
    assert op is not None
    if op.name == "select":
        return None if value is op.operands[0] else (op.operands[1:], op.results)
    if op.name != "if" and not op.is_loop:
        return None
    passed = op.operands if isinstance(user, Op) else user.yields
    position = passed.index(value) - (user is op)
    if passed.count(value) > 1 or position < 0:
        return None
    if op.name == "if":
        return [region.yields[position] for region in op.regions], [op.results[position]]
    inner = op.carried()[position : position + 1]
    if op.body is carried.current.region:
        return ([], []) if inner == [carried] else None
    return ([inner[0].first, inner[0].next], [inner[0].current, inner[0].last]) if inner else None
