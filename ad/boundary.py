"""The two ends of a function's reverse sweep: seeds and shadows go in, and gradients come out."""

from __future__ import annotations

from adcc.ad.facts import Facts
from adcc.ad.reverse import Adjoints, Primal, Reverse, totals
from adcc.ir.builder import Builder, Values
from adcc.ir.nodes import ZERO, Function, Value, const, is_buffer, is_float
from adcc.ir.signature import ArraySpec, active_positions, positions
from adcc.ir.types import Buffer, Type


def seeded(facts: Facts) -> list[int]:
    """The positions of the entry's active results."""
    return active_positions(facts.signature.outputs)


def seeded_extents(facts: Facts) -> dict[int, Values]:
    """Of the arrays among them. Combined mode compares the seeds with these before its reverse sweep."""
    arrays = ((at, leaf) for at, leaf in positions(facts.signature.outputs) if isinstance(leaf, ArraySpec))
    return {at: facts.entry.body.yields[at + 2 :][: len(leaf.extents)] for at, leaf in arrays if leaf.active}


def seed_types(facts: Facts) -> list[Type]:
    return [facts.entry.body.yields[position].type for position in seeded(facts)]


def shadow_types(facts: Facts) -> list[Type]:
    return [param.type for param, leaf in facts.arguments.items() if leaf.active and is_buffer(param)]


def reverse_entry(facts: Facts, b: Builder, primal: Primal, seeds: Values, shadows: Values) -> list[Value]:
    """Gives the gradients of the active scalars. A null seed stands for zeros."""
    body, count, entry = facts.entry.body, facts.identities.count, facts.identities.entry
    table = const(Buffer(entry)) if count is ZERO else b.alloc(entry, [b.op("extent", primal.value(count))])
    reverse, adjoints = Reverse(facts, b, primal, table), Adjoints()
    active = [param for param, leaf in facts.arguments.items() if leaf.active]
    for param, shadow in zip(filter(is_buffer, active), shadows, strict=True):
        reverse.shadows.give(param, shadow)

    def add_array(seed: Value, result: Value, size: Value) -> None:
        shadow, count = reverse.shadows[result], b.op("select", b.is_null(seed), ZERO, primal.value(size))
        b.nest([b.op("extent", count)], lambda at: b.accumulate(shadow, at[0], b.load(seed, at[0])))

    for param in filter(is_buffer, body.params):
        if param in facts.active:
            reverse.shadows[param]
    for position, seed in zip(seeded(facts), seeds, strict=True):
        result = body.yields[position]
        if not is_buffer(seed):
            reverse.add(adjoints, result, seed)
        elif result in facts.active:
            add_array(seed, result, body.yields[position + 1])
    reverse.sweep(body, adjoints)
    gradients = totals(adjoints, [param for param in active if is_float(param)])
    if facts.blame.is_on:
        sizes = [primal.value(body.params[body.params.index(param) + 1]) for param in filter(is_buffer, active)]
        facts.blame.judge(b, [*zip(shadows, sizes, strict=True), *([gradient] for gradient in gradients)])
    return gradients


def reverse_callee(facts: Facts, b: Builder, primal: Primal, function: Function) -> list[Value]:
    """Adds the table of shadows and the seeds to the parameters of the function being built."""
    table = b.region.add_param(Buffer(facts.identities.entry))
    seeds = [b.region.add_param(result.type) for result in function.body.yields if is_float(result)]
    return Reverse(facts, b, primal, table).callee(function, seeds)
