"""Finds costly values that the reverse sweep can load from an array that lives on anyway, instead of from the tape."""

from __future__ import annotations

from collections import Counter

from adcc.ad.facts import Facts
from adcc.ir.analysis.nesting import owners
from adcc.ir.nodes import Op, Region, Value
from adcc.ir.ops import ELEMENTARY, buffers_written


def lasting_stores(facts: Facts) -> dict[Value, Op]:
    """For such a value, its store. That is the only write to the array, and reaches each element once."""
    stores = [op for op in facts.module.walk() if op.name == "store" and _fills_a_state(op, facts)]
    targets = (target for op in facts.module.walk() for target in buffers_written(op)) if stores else ()
    writes = Counter(root for target in targets for root in facts.aliasing.roots(target))
    return {store.operands[2]: store for store in stores if writes[store.operands[0]] == 1}


def _fills_a_state(store: Op, facts: Facts) -> bool:
    """An array that a loop carries, or that a product takes, is not reused: the reverse sweep is likely to read it."""
    buffer, _, value = store.operands
    if not (value.made_by(*ELEMENTARY) and value.region is store.parent and buffer.made_by("alloc")):
        return False
    if buffer.region not in store.parent.ancestry() or not all(loop.attr for loop in owners(store, buffer.region)):
        return False
    return any(user.repeats if isinstance(user, Region) else user.name == "matmul" for user in facts.users[buffer])
