"""Finds the work in a loop with a recurrence that need not wait for the iteration before."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

from adcc.ir.analysis.aliasing import Aliasing
from adcc.ir.analysis.nesting import surely_reached
from adcc.ir.analysis.reductions import reduction
from adcc.ir.nodes import Carried, Op, Region, Value, is_float, users_in, uses
from adcc.ir.ops import ELEMENTARY, SCALAR_OPS

# The attribute of a `for` that carries only derivatives, whose arithmetic may be regrouped. It is false, as the
# iterations are not independent.
ADJOINT = False

_COSTS = {**dict.fromkeys(ELEMENTARY, 30), "div": 8, "sqrt": 8}
_LEAST_GAIN, _HANDING_OVER = 24, 2  # in simple instructions; the second is for each value
_MOST_STATES, _MOST_MATRIX_OPS = 8, 1200


class Split(NamedTuple):
    ahead: list[Op]  # these do not depend on the carried values
    handed: list[Value]  # from those operations to the rest
    rest: list[Op]  # loads and index arithmetic may be in both
    states: list[Carried]  # all but the sums, if it pays to advance them by a matrix; else none
    chain: list[Op]  # the part of the rest that makes those from each other


def chained(loop: Op) -> list[Carried]:
    users = users_in(loop.body)
    return [carried for carried in loop.carried() if not reduction(carried, users)]


def split(loop: Op, aliasing: Aliasing) -> Split | None:
    body, written = loop.body, aliasing.writes(loop)
    safe, bound, free = set(surely_reached(body.ops)), set(body.params[1:]), set()
    for op in body.ops:
        is_steady = op.name == "load" and op in safe and written.isdisjoint(aliasing.roots(op.operands[0]))
        if (op.name in SCALAR_OPS or is_steady) and bound.isdisjoint(op.operands):
            free.add(op)
        else:
            bound.update(op.results)
    waiting, computed = set(body.ops) - free, {op for op in free if op.name != "load" and is_float(op.result)}
    rest = _needed(body, body.yields, waiting, computed)
    read = dict.fromkeys([*(value for op in rest for value in uses(op)), *body.yields])
    handed = [value for value in read if value.op in computed]

    states = chained(loop)
    chain = [op for op in _needed(body, (state.next for state in states)) if op in waiting]
    if _is_linear(loop, waiting, chain, bound) and _matrix_pays(len(states), len(chain)):
        inputs = [*handed, *(v for op in chain for v in op.operands), *(state.next for state in states)]
        return Split(_needed(body, inputs, never=waiting), handed, rest, states, chain)
    gain = sum(_COSTS.get(op.name, 1) for op in computed) - _HANDING_OVER * len(handed)
    return Split(_needed(body, handed), handed, rest, [], []) if gain >= _LEAST_GAIN else None


def _needed(body: Region, values: Iterable[Value], always: Collection[Op] = (), never: Collection[Op] = ()) -> list[Op]:
    wanted, found = set(values), []
    for op in reversed(body.ops):
        if op in always or (op not in never and not wanted.isdisjoint(op.results)):
            wanted.update(uses(op))
            found.append(op)
    return found[::-1]


def _is_linear(loop: Op, waiting: set[Op], chain: list[Op], bound: set[Value]) -> bool:
    """Only derivatives may be regrouped. Given the states, the iterations must then be independent."""
    if loop.attr is not ADJOINT or not all(op.name in SCALAR_OPS or op.name == "accumulate" for op in waiting):
        return False
    return all(map(is_float, loop.results)) and all(
        op.name in ("add", "sub", "neg", "convert", "select", "mul", "mul0")
        and all(is_float(operand) for operand in op.operands if operand in bound)
        and is_float(op.result)
        and (op.name not in ("mul", "mul0") or not bound.issuperset(op.operands))
        for op in chain
    )


def _matrix_pays(states: int, steps: int) -> bool:
    return states <= _MOST_STATES and max(2 * states**2, 6) <= steps and states * steps <= _MOST_MATRIX_OPS
