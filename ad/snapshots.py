"""The loops over `adcc.checkpoint`: what their state is, and whether their steps can be run again from it."""

from __future__ import annotations

from dataclasses import dataclass

from adcc.ad.facts import Facts
from adcc.ad.rules import acts_outside
from adcc.ir.analysis.aliasing import flows, reachable
from adcc.ir.builder import Values
from adcc.ir.nodes import Const, Op, Value, captured_values, is_buffer, is_float
from adcc.ir.remarks import Reason, because, warn
from adcc.ir.types import Scalar, element_of


@dataclass(frozen=True)
class Revolved:
    """Its state is what it carries, and the contents of the `changing` buffers."""

    loop: Op
    snapshots: Value
    changing: dict[Value, Values]  # each with the factors of its size
    scratch: dict[Value, Values]  # written but never read, so a second run may write anywhere

    @property
    def state(self) -> list[Value]:
        return list(dict.fromkeys([*self.loop.body.params[1:], *self.changing]))

    def first(self, value: Value) -> Value:
        """What a part of the state, or of a size, is before the loop."""
        return next((each.first for each in self.loop.carried() if each.current is value), value)

    @property
    def needs(self) -> list[Value]:
        """All that a second run takes from before the loop, beside copies of what changes."""
        sizes = [size for sizes in (*self.changing.values(), *self.scratch.values()) for size in sizes]
        copied = self.changing | self.scratch
        kept = [value for value in (*captured_values(self.loop), *self.state) if value not in copied]
        return [v for v in map(self.first, (self.snapshots, *kept, *sizes)) if not isinstance(v, Const)]


def revolved_loops(facts: Facts, *, split: bool) -> dict[Op, Revolved]:
    found = {}
    for op in facts.module.walk():
        if op in facts.active.ops and (snapshots := _requested_snapshots(op)):
            if isinstance(outcome := _revolved(facts, op, snapshots, split=split), Revolved):
                found[op] = outcome
            elif split:  # once is enough
                warn(op.span, f"this loop is taped instead of checkpointed: {outcome}")
    return found


def _requested_snapshots(loop: Op) -> Value | None:
    count = loop.operands[0] if loop.name == "for" else None
    while count and (extent := count.made_by("extent")):
        count = extent.operands[0]
    mark = count and count.made_by("checkpoint")
    return mark.operands[0] if mark else None


def _revolved(facts: Facts, loop: Op, snapshots: Value, *, split: bool) -> Revolved | Reason:
    """Or why the loop must be taped after all."""
    aliasing, ops = facts.aliasing, list(reachable(facts.module, loop))
    if effect := next(filter(acts_outside, ops), None):
        return because("{} must not happen twice", effect)
    own, later = facts.writes_to_state(loop)
    spoilt = aliasing.roots_of(own + later)
    spoilt |= {param for param, leaf in facts.volatile.items() if split and leaf.written}
    changing: dict[Value, Values] = {}
    scratch: dict[Value, Values] = {}
    for buffer in filter(is_buffer, [*captured_values(loop), *loop.body.params]):
        if spoilt.isdisjoint(aliasing.reached_from(aliasing.roots(buffer))):
            continue
        if not isinstance(element_of(buffer.type), Scalar):
            return because("it uses a list of arrays, or the tape of an inner derivative, whose contents may change")
        if not (size := facts.size_of(buffer)):
            return because("it passes on or is passed an array without a derivative, whose contents may change")
        unread = buffer.region is not loop.body and aliasing.reads(loop).isdisjoint(aliasing.roots(buffer))
        passed_on = any(is_buffer(param) and aliasing.may_alias(param, buffer) for param in loop.body.params)
        (scratch if unread and not passed_on else changing)[buffer] = size
    if doubt := _doubtful_allocation(facts, loop, ops):
        return because("floats decide whether or how large {} is made, and a second run may round differently", doubt)
    return Revolved(loop, snapshots, changing, scratch)


def _doubtful_allocation(facts: Facts, loop: Op, ops: list[Op]) -> Op | None:
    """Shadows are found by number, so each run must make the same numbered arrays."""
    written = facts.aliasing.writes(loop)
    made = [value for op in ops for value in (*op.results, *(p for region in op.regions for p in region.params))]
    shaky, count = set(filter(is_float, made)), -1
    while count < len(shaky):
        count = len(shaky)
        for op in ops:
            shaky.update(to for source, to in flows(facts.module, op) if source in shaky)
            if op.regions and not shaky.isdisjoint(op.controls):
                shaky.update(op.results, *(region.params for region in op.regions))
            elif not op.regions and op.name not in ("call", "opaque"):
                reloads = op.name == "load" and written & facts.aliasing.roots(op.operands[0])
                shaky.update(op.results if reloads or not shaky.isdisjoint(op.operands) else ())

    def is_numbered(op: Op) -> bool:
        return op.name in ("alloc", "table", "opaque") and not facts.identities.of.keys().isdisjoint(op.results)

    deciders = {op: op.controls if op.regions else op.operands for op in ops if op.regions or op.name == "alloc"}
    doubtful = (op for op, values in deciders.items() if not shaky.isdisjoint(values))
    return next((inner for op in doubtful for inner in reachable(facts.module, op) if is_numbered(inner)), None)
