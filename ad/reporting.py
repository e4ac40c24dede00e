"""Puts a plan and its reasons in terms of the source, for `adcc explain`."""

from __future__ import annotations

from adcc.ad.needs import Needs
from adcc.ad.tape import Tape
from adcc.ir.nodes import Const, Op, Region, Value, is_buffer
from adcc.ir.ops import matrices
from adcc.ir.remarks import Kind, are_wanted, quoted, remark
from adcc.ir.source import NOWHERE, Span
from adcc.ir.types import I64, element_of


def report_tape(tape: Tape, needs: Needs) -> None:
    if not are_wanted():
        return
    plan, askers = tape.plan, _askers(tape, needs)
    for value, reason in plan.kept.items():
        span, what = _described(tape, value)
        asker, is_input = askers.get(value, NOWHERE), value in tape.facts.entry.params and not is_buffer(value)
        use = "" if is_input or not asker.line else f" for the derivative of {quoted(asker)}"
        remark(Kind.TAPED, span, f"{what}{_how_often(tape, value.region)}{use}: {reason}")
    for op in tape.facts.module.walk():
        for position, side in enumerate(("left", "right")):
            if (op, position) in plan.copied:
                what = f"a copy of the {side} factor of {quoted(op.span)}{_how_often(tape, op.parent)}"
                remark(Kind.TAPED, op.span, f"{what}: {plan.copied[op, position]}")
        if op in plan.recomputed and _is_data(op):
            remark(Kind.RECOMPUTED, op.span, quoted(op.span))
        if op in plan.checkpointed:
            remark(Kind.RECOMPUTED, op.span, "the steps of the loop, from checkpoints, if their tape would be large")
        if op in plan.revolved:
            remark(Kind.RECOMPUTED, op.span, "the steps of the loop, from snapshots")
        for _ in tape.first_states.get(op, ()):
            remark(Kind.TAPED, op.span, "a copy of an array from before the loop: the steps are run again from it")
        if op in plan.deferral.deferred and op.is_loop:
            remark(Kind.NO_TAPE, op.span, "the loop only adds up terms, so each iteration is reversed as it runs")


def _is_data(op: Op) -> bool:
    """The arithmetic of indices and extents is not worth a word."""
    return op.name == "load" or not (is_buffer(op.result) or all(each.type is I64 for each in op.operands))


def _askers(tape: Tape, needs: Needs) -> dict[Value, Span]:
    """For each value, an operation whose derivative needs it, or needs something that is recomputed from it."""
    askers = {part: product.span for product, position in needs.factors for part in matrices(product)[position]}
    askers |= needs.askers
    pending = list(askers)
    for value in pending:
        for operand in value.op.operands if value.op and value.op in tape.plan.recomputed else ():
            if operand not in askers:
                askers[operand] = askers[value]
                pending.append(operand)
    return askers


def _described(tape: Tape, value: Value) -> tuple[Span, str]:
    """A value that a loop carries belongs to the line that computes the next one."""
    region = value.region
    type = f"an array of {element_of(value.type)}" if is_buffer(value) else str(value.type)
    if value.op is not None:
        return value.span, f"{_part(value.op)}{quoted(value.span)} ({type})"
    if region.owner is not None:
        following = region.yields[region.params.index(value) - 1]
        if isinstance(following, Const) or following.op is None or following.region is not region:
            return value.span, f"a variable of the loop ({type})"
        return following.span, f"the previous value of {quoted(following.span)} ({type})"
    if region is tape.facts.entry.body:
        return tape.facts.signature.span, tape.field(value).note
    callee = next(function for function in tape.facts.module.functions.values() if function.body is region)
    return callee.span, f"an argument ({type})"


def _part(op: Op) -> str:
    """How a result relates to the source of its operation."""
    if op.regions:
        return "a result of "
    if op.name == "load":
        return "" if op.span.text.endswith("]") else "an element read by "
    return "an index or extent in " if op.result.type is I64 and not _is_data(op) else ""


def _how_often(tape: Tape, region: Region) -> str:
    around = [each for each in region.ancestry() if each not in tape.plan.deferral.joint]
    lines = dict.fromkeys(str(each.owner.span.line) for each in reversed(around) if each.owner and each.repeats)
    times = [f"iteration at line{'s' * (len(lines) > 1)} {', '.join(lines)}"] if lines else []
    if around and around[-1].owner is None and around[-1] is not tape.facts.entry.body:
        times.insert(0, "call")
    return f", at each {' and '.join(times)}," if times else ""
