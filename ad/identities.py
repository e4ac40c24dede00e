"""Numbers the active buffers that are chosen at run time, so that the reverse sweep can find the shadow of each.

Where such a buffer passes through a branch, a loop, a call or a record, its number and size travel with it. Null is
number 0.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from adcc.ad.activity import Activity
from adcc.ad.rules import where
from adcc.ad.widening import Widening
from adcc.ir.analysis.aliasing import arrivals, moved_buffer
from adcc.ir.builder import Values
from adcc.ir.nodes import ONE, ZERO, Const, Function, Module, Op, Region, Value, const, integer, is_buffer
from adcc.ir.rewriter import Rewriter
from adcc.ir.types import I64, Buffer, Field, Record, Type


class Identity(NamedTuple):
    number: Value
    size: Value


_NONE = Identity(ZERO, ZERO)


@dataclass
class Identities:
    of: dict[Value, Identity] = field(default_factory=dict)
    count: Value = ZERO  # above every number, once the entry has run
    counters: set[Value] = field(default_factory=set)  # in each function, the one element that holds the next number
    # The table of shadows has one of these for each number, with a field for each type of buffer.
    entry: Record = field(default_factory=lambda: Record("shadow", rewritable=True))


def identify(activity: Activity) -> tuple[Module, Identities]:
    module, identities = activity.module, Identities()
    chosen = {buffer for op in module.walk() for buffer in arrivals(module, op) if buffer in activity}
    if not chosen:
        return module, identities
    numbered = activity.aliasing.roots_of(chosen)
    widening = Widening(module, [op for op in module.walk() if op.name == "load" and op.result in chosen])
    functions = {
        name: _Identifier(activity, chosen, numbered, identities, widening).run(function)
        for name, function in module.functions.items()
    }
    identities.entry.fields += map(Field, dict.fromkeys(buffer.type for buffer in identities.of))
    return Module(functions, module.entries), identities


class _Identifier(Rewriter):
    def __init__(
        self, activity: Activity, chosen: set[Value], numbered: set[Value], identities: Identities, widening: Widening
    ) -> None:
        super().__init__()
        self.activity, self.chosen, self.numbered, self.identities = activity, chosen, numbered, identities
        self.widening = widening

    def value(self, old: Value) -> Value:
        return const(self.widening.type(old.type)) if isinstance(old, Const) and is_buffer(old) else super().value(old)

    def types(self, values: Values) -> list[Type]:
        return [self.widening.type(value.type) for value in values]

    def run(self, function: Function) -> Function:
        b, body = self.b, self.b.region
        b.span = function.span
        params = list(map(body.add_param, self.types(function.params)))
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
        self.identities.counters.add(self.counter)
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
                values += self.identities.of.get(value, _NONE)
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
            types = self.types(op.results) + [I64, I64] * sum(map(self.travels, op.results))
            return self.gather(b.emit("call", operands, types, op.attr), op.results)
        if op.name == "alloc":
            results: Values = b.emit("alloc", self.values(op.operands), self.types(op.results), op.attr)
        else:
            results = self.copy(op)
        if moved := moved_buffer(op):
            self.move(op, moved, *results)
        if op.name == "opaque":
            for position in where(op.results, self.numbered.__contains__):
                self.number(*results[position : position + 2])
        elif results and op.result in self.numbered:
            self.number(
                results[0], integer(op.attr.size) if op.name == "table" else b.product(self.values(op.operands))
            )
        return results

    def move(self, access: Op, moved: Value, loaded: Value | None = None) -> None:
        """Load or store an identity beside its buffer."""
        record, index = self.values(access.operands[:2])
        fields = self.widening.added.get((access.operands[0].type, access.attr), ())
        if loaded is None:
            for place, part in zip(fields, self.identities.of.get(self.value(moved), _NONE), strict=False):
                self.b.store(record, index, part, place)
        elif moved in self.chosen:
            self.identities.of[loaded] = Identity(*(self.b.load(record, index, place) for place in fields))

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
