"""Where operations and values lie in relation to the loops and branches around them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from adcc.ir.nodes import Function, Op, Region, Value
from adcc.ir.ops import EFFECTS


def is_invariant(value: Value, loop: Op) -> bool:
    """Whether a value that is visible inside `loop` is made before it."""
    return value.region.depth <= loop.parent.depth


def owners(op: Op, within: Region | None = None) -> Iterator[Op]:
    """The operations around `op` that lie in a region, or in the function, from the innermost out."""
    while op.parent is not within and op.parent.owner is not None:
        op = op.parent.owner
        yield op


def is_repeated(op: Op) -> bool:
    return any(owner.body.repeats for owner in owners(op))


def lifted_to(op: Op, region: Region) -> Op:
    """The operation of `region` that is or holds `op`."""
    return [op, *owners(op, region)][-1]


def regions_of(function: Function) -> list[Region]:
    return [function.body, *(region for op in function.body.walk() for region in op.regions)]


def holds_loop(region: Region) -> bool:
    return any(op.regions and op.body.repeats for op in region.walk())


def loop_depth(ops: Iterable[Op]) -> int:
    """Of the deepest nest among them."""
    depths = (op.body.repeats + loop_depth(region.ops) for op in ops for region in op.regions)
    return max(depths, default=0)


def may_fail(op: Op) -> bool:
    """An outside effect counts too: nothing may be moved past it on the ground that it is sure to run."""
    return any(inner.name in ("check", "call", *EFFECTS) for inner in op.walk())


def surely_reached(ops: list[Op]) -> Iterator[Op]:
    """Those before the first that may fail. A later one may be safe only because a check has passed."""
    for op in ops:
        if may_fail(op):
            return
        yield op
