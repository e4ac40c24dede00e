"""Forward mode: each active value gets a tangent of its own type, which goes wherever the value goes.

So aliasing and choices made at run time need no care: a buffer's tangent is a buffer that is allocated, passed, stored
and resized alongside it. In the tangent of a buffer of records, only the fields that lead to floats are filled.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator

import numpy as np

from adcc.ad.activity import Activity
from adcc.ad.blaming import Blame, noting
from adcc.ad.partials import emit, partials, scaled
from adcc.ad.rules import completed, usage_of, where
from adcc.ir.builder import Values
from adcc.ir.nodes import Function, Module, Op, Region, Value, const, is_buffer, is_float
from adcc.ir.ops import EFFECTS, SCALAR_OPS, Matrix, Product, matrices
from adcc.ir.passes.opening import splice
from adcc.ir.printer import records_in
from adcc.ir.rewriter import Rewriter
from adcc.ir.signature import Signature, active_positions, positions
from adcc.ir.types import FLOATS, Buffer, Type, as_scalar, element_of, stored_type

ENTRY = "jvp"


def forward_mode(module: Module, signature: Signature, width: int = 1) -> Module:
    """The module of `jvp(arguments, tangents) -> outputs, tangents`, for IR without maps.

    There is a tangent, a scalar or a buffer, for each active leaf on either side, and none is null. That of a written
    array is updated in place; the others are only read. An output's tangent may be an argument's, as the output may.
    With a `width`, so many sets of tangents follow each other on either side; a rule then runs once for each.
    """
    duals = Duals(Activity(module, signature))
    entry = Forward(duals, width).entry(duals.activity.entry, signature)
    callees = {name: Forward(duals, width).run(f) for name, f in module.functions.items() if name not in module.entries}
    return completed(Module({ENTRY: entry, **callees}, (ENTRY,)), duals.rules.values())


def _leads_to_floats(type: Type) -> bool:
    types = [type, *(field.type for record in records_in([type]) for field in record.fields)]
    return any((each.element if isinstance(each, Buffer) else each) in FLOATS for each in types)


class Duals:
    """The values that have a tangent: the active ones, and the memory that they are mixed up with or held in."""

    def __init__(self, activity: Activity) -> None:
        self.activity, self._roots = activity, activity.aliasing.roots
        self.blame = Blame(activity)
        self.leads_to_floats = functools.cache(_leads_to_floats)
        buffers = [value for value in self._values() if is_buffer(value) and self.leads_to_floats(value.type)]
        self._memory = {root for buffer in buffers if buffer in activity for root in self._roots(buffer)}
        needs = {(self._roots(buffer), self._roots(buffer)) for buffer in buffers} | set(self._holdings())
        while lacking := [then for given, then in needs if given & self._memory and then - self._memory]:
            self._memory.update(*lacking)
        used = activity.module.users()
        opaque = (op for op in activity.module.walk() if op.name == "opaque")
        self.usages = {op: usage for op in opaque if (usage := usage_of(op, self.__contains__, used))}

    @functools.cached_property
    def rules(self) -> dict[Op, Module]:
        return {op: op.attr.tangents(usage) for op, usage in self.usages.items()}

    def __contains__(self, value: Value) -> bool:
        if is_buffer(value):
            return not self._memory.isdisjoint(self._roots(value))
        return is_float(value) and value in self.activity

    def _values(self) -> Iterator[Value]:
        for function in self.activity.module.functions.values():
            yield from function.params
            for op in function.body.walk():
                yield from (*op.results, *(param for region in op.regions for param in region.params))

    def _holdings(self) -> Iterator[tuple[frozenset[Value], frozenset[Value]]]:
        """Pairs of roots, of which the second need tangents if the first do."""
        for op in self.activity.module.walk():
            if op.name in ("load", "store", "resize"):
                holder, held = op.operands[0], op.operands[2] if op.name == "store" else op.result
                if is_buffer(held):
                    yield self._roots(held), self._roots(holder)


class Forward(Rewriter):
    def __init__(self, duals: Duals, width: int = 1) -> None:
        super().__init__()
        self.duals = duals
        self.all_tangents: list[dict[Value, Value]] = [{} for _ in range(width)]  # by the old value
        self.tangents = self.all_tangents[0]

    def directions(self) -> Iterator[None]:
        """Makes the tangents of each the current ones in turn."""
        for tangents in self.all_tangents:
            self.tangents = tangents
            yield

    def tangent(self, old: Value) -> Value:
        """Zero or null for a value that has none."""
        return self.tangents.get(old) or const(self.tangent_type(old.type))

    def tangent_type(self, type: Type) -> Type:
        return type

    def zeros(self, type: Type, size: Value) -> Value:
        """The tangent of a buffer of this type."""
        b, size = self.b, self.b.op("extent", size)
        return b.clear(b.alloc(element_of(self.tangent_type(type)), [size]), size)

    def entry(self, function: Function, signature: Signature) -> Function:
        b, body, params, yields = self.b, self.b.region, function.params, function.body.yields
        b.span = function.span
        self.new.update({param: body.add_param(param.type) for param in params})
        for _ in self.directions():
            given = {params[at]: body.add_param(params[at].type) for at in active_positions(signature.arguments)}
            for at, param in enumerate(params):
                if param in self.duals:
                    self.tangents[param] = given.get(param) or self.zeros(param.type, self.new[params[at + 1]])
        body.yields = self.inline(function.body)
        for at in (at for _ in self.directions() for at in active_positions(signature.outputs)):
            output, lacks_buffer = yields[at], is_buffer(yields[at]) and yields[at] not in self.duals
            body.yields.append(self.zeros(output.type, body.yields[at + 1]) if lacks_buffer else self.tangent(output))
        if self.duals.blame.is_on:
            written = [at for at, leaf in positions(signature.arguments) if leaf.active and leaf.written]
            self.duals.blame.judge(
                b, [*self.sized(yields, active_positions(signature.outputs)), *self.sized(params, written)]
            )
        return Function(ENTRY, body, function.span)

    def sized(self, olds: Values, places: list[int]) -> Iterator[Values]:
        """The tangents of the leaves that start at these places, each buffer with its size."""
        for at in (at for _ in self.directions() for at in places if olds[at] in self.duals):
            yield [self.tangent(olds[at]), *self.values(olds[at + 1 : at + 2] if is_buffer(olds[at]) else ())]

    def run(self, function: Function) -> Function:
        body, params, yields = self.b.region, function.params, function.body.yields
        self.gather([body.add_param(type) for type in self.types(params)], params)
        self.inline(function.body)
        body.yields = self.spread(yields, yields)
        return Function(function.name, body, function.span)

    # Through branches, loops and calls, each tangent directly follows its value. `like` says which values have one.

    def types(self, like: Values) -> list[Type]:
        types = []
        for value in like:
            types += [value.type, *(self.tangent_type(value.type) for _ in self.all_tangents if value in self.duals)]
        return types

    def spread(self, olds: Values, like: Values) -> list[Value]:
        news = []
        for old, each in zip(olds, like, strict=True):
            news += [self.value(old), *(self.tangent(old) for _ in self.directions() if each in self.duals)]
        return news

    def gather(self, news: Values, olds: Values, like: Values | None = None) -> None:
        remaining = iter(news)
        for old, each in zip(olds, like or olds, strict=True):
            self.new[old] = next(remaining)
            for tangents in self.all_tangents if each in self.duals else ():
                tangents[old] = next(remaining)

    def rewrite(self, op: Op) -> Values:
        if op.regions or op.name in ("call", "opaque"):
            getattr(self, f"_{op.name}")(op)
            return []
        results = self.copy(op)
        self.new.update(zip(op.results, results, strict=True))
        subject = matrices(op)[2].buffer if op.name == "matmul" else next(iter((*op.results, *op.operands)), None)
        if subject and subject in self.duals and op.name not in EFFECTS:
            rule = getattr(self, "_scalar" if op.name in SCALAR_OPS else f"_{op.name}")
            for _ in self.directions():
                if tangent := rule(op):
                    self.tangents[op.result] = tangent
        return results

    def _if(self, op: Op) -> None:
        def side(region: Region) -> list[Value]:
            self.inline(region)
            return self.spread(region.yields, op.results)

        condition = self.value(op.operands[0])
        self.gather(self.b.branch(condition, lambda: side(op.body), lambda: side(op.regions[1])), op.results)

    def _for(self, op: Op) -> None:
        b, (index, *currents) = self.b, op.body.params
        like = [each.current if each.current in self.duals else each.last for each in op.carried()]
        control = op.results[len(like) :]  # a `while` yields a condition, and gives its number of trips
        new = b.start(op.name, [self.value(op.operands[0]), *self.spread(op.operands[1:], like)], op.attr)
        with b.inside(new.body):
            self.gather(new.body.params, [index, *currents], [index, *like])
            self.inline(op.body)
            new.body.yields = self.spread(op.body.yields, like + control)
        self.gather(b.finish(new), op.results, like + control)

    _while = _for

    def _call(self, op: Op) -> None:
        callee = self.duals.activity.module.functions[op.attr]
        operands, yields = self.spread(op.operands, callee.params), callee.body.yields
        self.gather(self.b.emit("call", operands, self.types(yields), op.attr), op.results, yields)

    def _opaque(self, op: Op) -> None:
        if usage := self.duals.usages.get(op):
            for _ in self.directions():
                arguments = [*self.values(op.operands), *(self.tangent(op.operands[at]) for at in usage.active)]
                results = splice(self.b, self.duals.rules[op], arguments)
                active = (op.results[at] for at in usage.active_results)
                self.tangents.update(zip(active, results[len(op.results) :], strict=True))
            self.new.update(zip(op.results, results, strict=False))
        else:
            self._without_rule(op)

    def _without_rule(self, op: Op) -> None:
        results = self.copy(op)
        for at in where(op.results, lambda result: is_buffer(result) and result in self.duals):
            for tangents in self.all_tangents:
                tangents[op.results[at]] = self.zeros(results[at].type, results[at + 1])
        self.new.update(zip(op.results, results, strict=True))

    # The other rules run after the operation itself, and give the tangent of its result.

    def _scalar(self, op: Op) -> Value | None:
        b, type = self.b, op.result.type
        if op.name == "select":  # one choice, instead of the sum of two
            return b.op("select", self.value(op.operands[0]), *map(self.tangent, op.operands[1:]))
        sources = [self.tangents[operand] for operand, _ in partials(op) if operand in self.tangents]
        terms = [
            scaled(b, emit(b, formula, type, noting(self.value, sources)), b.convert(self.tangents[operand], type))
            for operand, formula in partials(op)
            if operand in self.tangents
        ]
        if not terms:
            return None
        return self.duals.blame.term(b, op, b.reduce("add", terms), sources)

    def _mirror(self, op: Op) -> Value | None:
        """The same operation on the tangents, for one that is linear."""
        operands = [self.tangent(old) if is_buffer(old) or is_float(old) else self.value(old) for old in op.operands]
        types = [self.tangent_type(result.type) for result in op.results]
        return next(iter(self.b.emit(op.name, operands, types, op.attr)), None)

    _alloc = _resize = _load = _mirror

    def _store(self, op: Op) -> None:
        if self.duals.leads_to_floats(op.operands[2].type):
            self._mirror(op)

    def _accumulate(self, op: Op) -> None:
        if op.operands[2] in self.tangents:
            self._mirror(op)

    def _clobber(self, op: Op) -> None:
        b, tangent, (offset, size) = self.b, self.tangent(op.operands[0]), self.values(op.operands[1:3])
        zero = const(stored_type(tangent.type, None))
        b.nest([size], lambda at: b.store(tangent, b.op("add", offset, *at), zero))

    def _table(self, op: Op) -> Value:
        type = self.tangent_type(op.result.type)
        return self.b.emit("table", [], [type], np.zeros_like(op.attr, as_scalar(element_of(type)).dtype))[0]

    def _matmul(self, op: Op) -> None:
        b, sizes, adding = self.b, self.values(op.operands[:3]), op.attr.add
        left, right, _ = (Matrix(*self.values(matrix)) for matrix in matrices(op))
        d_left, d_right, d_out = (Matrix(self.tangent(m.buffer), *self.values(m[1:])) for m in matrices(op))
        for factor, pair in zip(matrices(op), ((d_left, right), (left, d_right)), strict=False):
            if factor.buffer in self.duals:
                self.duals.blame.product(b, op, [*sizes, *pair[0], *pair[1], *d_out], Product(adding, strong_zero=True))
                adding = True
        if not adding:
            zero = const(stored_type(d_out.buffer.type, None))
            b.nest(sizes[:2], lambda at: b.store(d_out.buffer, d_out.position(b, *at), zero))
