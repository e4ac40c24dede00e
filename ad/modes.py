"""The modules of combined and split mode, with the parameters and results that `Compiled` describes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from adcc.ad.boundary import reverse_callee, reverse_entry, seed_types, seeded, seeded_extents, shadow_types
from adcc.ad.facts import Facts
from adcc.ad.needs import Needs
from adcc.ad.planning import plan_storage
from adcc.ad.reporting import report_tape
from adcc.ad.rules import completed
from adcc.ad.tape import Tape
from adcc.ad.taping import Taping
from adcc.ir.builder import Builder
from adcc.ir.nodes import ZERO, Function, Module, Region, Value, const
from adcc.ir.ops import Status, failure
from adcc.ir.remarks import about
from adcc.ir.signature import Signature, positions
from adcc.ir.types import I64, Buffer, Record, Type

_WRONG_SEED = failure(Status.BAD_SHAPE, "ValueError", "the seed has extent {} where the result has extent {}")


def differentiate(module: Module, signature: Signature, *, naive: bool = False) -> tuple[dict[str, Module], Record]:
    """The modes by name, and the record of what passes from `augmented` to `reverse`."""
    facts = Facts(module, signature)
    needs = Needs(facts)
    combined = _planned(facts, needs, split=False, naive=naive)
    if facts.halves:  # rules are told what may be overwritten, which differs by mode
        facts = Facts(module, signature, split=True)
        needs = Needs(facts)
    split = _planned(facts, needs, split=True, naive=naive)
    replayed = _forward_callees(split) if split.plan.revolved else ()
    modes = {
        "vjp": _module(combined, "vjp", _vjp, *_forward_callees(combined), *_reverse_callees(combined)),
        "augmented": _module(split, "augmented", _augmented, *_forward_callees(split)),
        "reverse": _module(split, "reverse", _reverse, *replayed, *_reverse_callees(split)),
    }
    return modes, split.record


def _planned(facts: Facts, needs: Needs, *, split: bool, naive: bool) -> Tape:
    tape = Tape(facts, plan_storage(facts, needs, split=split, naive=naive))
    with about("split" if split else "combined"):
        report_tape(tape, needs)
    return tape


def _function(tape: Tape, name: str, like: Function, build: Callable[[Taping], list[Value]]) -> Function:
    function = Function(name, Region(), like.span)
    function.body.yields = build(Taping(tape, Builder(function.body, like.span)))
    return function


def _module(tape: Tape, name: str, build: Callable[[Taping], list[Value]], *callees: Function) -> Module:
    entry = _function(tape, name, tape.facts.entry, build)
    spliced = [half for halves in tape.facts.halves.values() for half in (halves.forward, halves.reverse)]
    return completed(Module({function.name: function for function in (entry, *callees)}, (name,)), spliced)


def _parameters(taping: Taping, types: list[Type]) -> list[Value]:
    return [taping.b.region.add_param(type) for type in types]


def _vjp(taping: Taping) -> list[Value]:
    b, facts = taping.b, taping.tape.facts
    body, shapes = facts.entry.body, seeded_extents(facts)
    arguments = _parameters(taping, [param.type for param in body.params])
    seeds = [
        _parameters(taping, [type, *[I64] * (1 + len(shapes[position]) if position in shapes else 0)])
        for position, type in zip(seeded(facts), seed_types(facts), strict=True)
    ]
    shadows = _parameters(taping, shadow_types(facts))
    taping.advance(body, arguments)
    checked, buffers = dict(positions(facts.signature.result)), []
    for position, (seed, *sizes) in zip(seeded(facts), seeds, strict=True):
        pairs = list(zip(sizes[1:], taping.values(shapes.get(position, ())), strict=True))
        buffers.append(_checked(b, seed, pairs) if position in checked else _if_fitting(b, seed, pairs))
    gradients = reverse_entry(facts, b, taping, buffers, shadows)
    return taping.trail(body) + gradients


def _checked(b: Builder, seed: Value, extents: list[tuple[Value, Value]]) -> Value:
    for given, wanted in extents:
        b.check(b.op("or", b.is_null(seed), b.op("eq", given, wanted)), _WRONG_SEED, given, wanted)
    return seed


def _if_fitting(b: Builder, seed: Value, extents: list[tuple[Value, Value]]) -> Value:
    """The shadow of a rebound field seeds its final value only if the two have one shape."""
    return b.branch(b.all(b.op("eq", *pair) for pair in extents), lambda: [seed], lambda: [const(seed.type)])[0]


def _augmented(taping: Taping) -> list[Value]:
    b, body = taping.b, taping.tape.facts.entry.body
    arguments = _parameters(taping, [param.type for param in body.params])
    for position, param in enumerate(body.params):
        if param in taping.plan.snapshots:
            arguments[position] = b.duplicate(*arguments[position : position + 2])
    return taping.inline(body, arguments) + taping.values(taping.tape.slots[body])


def _reverse(taping: Taping) -> list[Value]:
    facts, slots = taping.tape.facts, taping.tape.slots[taping.tape.facts.entry.body]
    taping.new.update(zip(slots, _parameters(taping, [slot.type for slot in slots]), strict=True))
    seeds, shadows = _parameters(taping, seed_types(facts)), _parameters(taping, shadow_types(facts))
    taping.recall(facts.entry.body)
    return reverse_entry(facts, taping.b, taping, seeds, shadows)


def _forward_callees(tape: Tape) -> Iterator[Function]:
    yield from (function for function in tape.facts.module.functions.values() if function is not tape.facts.entry)
    for function in tape.facts.active_callees:
        yield _function(
            tape, tape.facts.half(function.name, "augmented"), function, partial(Taping.callee, function=function)
        )


def _reverse_callees(tape: Tape) -> Iterator[Function]:
    for function in tape.facts.active_callees:
        yield _function(tape, tape.facts.half(function.name, "reverse"), function, partial(_unwind, function=function))


def _unwind(taping: Taping, function: Function) -> list[Value]:
    (frame,) = _parameters(taping, [Buffer(taping.tape.frame_records[function.name])])
    for field, slot in enumerate(taping.tape.slots[function.body]):
        taping.new[slot] = taping.b.load(frame, ZERO, field)
    return reverse_callee(taping.tape.facts, taping.b, taping, function)
