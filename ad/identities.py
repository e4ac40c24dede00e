"""Numbers the active buffers that are chosen at run time, so that the reverse sweep can find the shadow of each.

Where such a buffer passes through a branch, a loop or a call, its number and size travel with it. Null is number 0.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from adcc.ad.activity import Activity
from adcc.ir.analysis.aliasing import flows
from adcc.ir.builder import Values
from adcc.ir.nodes import ONE, ZERO, Const, Function, Module, Op, Region, Value, integer, is_buffer
from adcc.ir.rewriter import Rewriter
from adcc.ir.types import I64, Buffer


class Identity(NamedTuple):
    number: Value
    size: Value


@dataclass
class Identities:
    of: dict[Value, Identity] = field(default_factory=dict)
    count: Value = ZERO  # above every number, once the entry has run


def identify(activity: Activity) -> tuple[Module, Identities]:
    module, identities = activity.module, Identities()
    chosen = {to for op in module.walk() for _, to in flows(module, op) if is_buffer(to) and to in activity}
    if not chosen:
        return module, identities
    numbered = {root for buffer in chosen for root in activity.aliasing.roots(buffer)}
    functions = {
        name: _Identifier(activity, chosen, numbered, identities).run(function)
        for name, function in module.functions.items()
    }
    return Module(functions, module.entries), identities


class _Identifier(Rewriter):
    def __init__(self, activity: Activity, chosen: set[Value], numbered: set[Value], identities: Identities) -> None:
        super().__init__()
        self.activity, self.chosen, self.numbered, self.identities = activity, chosen, numbered, identities

    def run(self, function: Function) -> Function:
        b, body = self.b, self.b.region
        b.span = function.span
        params = [body.add_param(param.type) for param in function.params]
        if function is self.activity.entry:
            self.counter = b.alloc(I64, [ONE])
            b.store(self.counter, ZERO, ONE)
            for position, param in enumerate(function.params):
                if param in self.numbered:
                    self.number(params[position], params[position + 1])
            body.yields = self.inline(function.body, params)
            self.identities.count = b.load(self.counter, ZERO)
        else:
            self.counter = body.add_param(Buffer(I64))
            params += [
                body.add_param(I64) for param in function.params if param in self.chosen for _ in Identity._fields
            ]
            self.inline(function.body, self.gather(params, function.params))
            body.yields = self.spread(function.body.yields, function.body.yields)
        return Function(function.name, body, function.span)

    def number(self, buffer: Value, size: Value) -> None:
        number = self.b.load(self.counter, ZERO)
        self.b.store(self.counter, ZERO, self.b.op("add", number, ONE))
        self.identities.of[buffer] = Identity(number, size)

    def travels(self, target: Value) -> bool:
        return is_buffer(target) and target in self.activity

    def spread(self, sources: Values, targets: Values) -> list[Value]:
        """The new sources, then the identities of those whose targets take one."""
        values = self.values(sources)
        for value, target in zip(values[:], targets, strict=False):
            if self.travels(target):
                values += (ZERO, ZERO) if isinstance(value, Const) else self.identities.of[value]
        return values

    def gather(self, values: Values, targets: Values) -> Values:
        """Undo `spread`."""
        rest = iter(values[len(targets) :])
        for value, target in zip(values, targets, strict=False):
            if self.travels(target):
                self.identities.of[value] = Identity(next(rest), next(rest))
        return values[: len(targets)]

    def rewrite(self, op: Op) -> Values:
        b = self.b
        if op.name == "if":
            then, otherwise = (lambda side=side: self.side(side, op.results) for side in op.regions)
            return self.gather(b.branch(self.value(op.operands[0]), then, otherwise), op.results)
        if op.is_loop:
            return self.loop(op)
        if op.name == "call":
            operands = self.spread(op.operands, self.activity.module.functions[op.attr].params)
            operands.insert(len(op.operands), self.counter)
            types = [result.type for result in op.results] + [I64, I64] * sum(map(self.travels, op.results))
            return self.gather(b.emit("call", operands, types, op.attr), op.results)
        results = self.copy(op)
        if results and op.result in self.numbered:
            self.number(
                results[0], integer(op.attr.size) if op.name == "table" else b.product(self.values(op.operands))
            )
        return results

    def side(self, region: Region, targets: Values) -> list[Value]:
        self.inline(region)
        return self.spread(region.yields, targets)

    def loop(self, op: Op) -> Values:
        b, (index, *currents) = self.b, op.body.params
        counts = any(inner.name == "call" or not self.numbered.isdisjoint(inner.results) for inner in op.walk())
        operands = [self.value(op.operands[0]), *self.spread(op.operands[1:], currents)]
        new = b.start(op.name, operands, None if counts else op.attr)
        with b.inside(new.body):
            self.new[index] = new.body.params[0]
            self.inline(op.body, [self.new[index], *self.gather(new.body.params[1:], currents)])
            nexts, condition = op.body.yields[: len(currents)], op.body.yields[len(currents) :]
            new.body.yields = self.spread(nexts, currents) + self.values(condition)
        results = b.finish(new)
        return [*self.gather(results, currents), *results[len(operands) - 1 :]]
