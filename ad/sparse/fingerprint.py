"""A hash of the sizes, decisions and indices that a pattern depends on. Dead code removal leaves little else."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from adcc.ad.forward import Duals
from adcc.ad.sparse.outline import spared
from adcc.ir.analysis.aliasing import flows
from adcc.ir.builder import Values
from adcc.ir.nodes import ONE, ZERO, Const, Function, Module, Op, Region, Value, integer, is_buffer, is_float
from adcc.ir.ops import EFFECTS, SCALAR_OPS
from adcc.ir.rewriter import Rewriter
from adcc.ir.signature import Signature, active_positions
from adcc.ir.types import I64, Buffer

_ODD, _HALF, _LOW_HALF = integer(0x9E3779B97F4A7C15), integer(32), integer(2**32 - 1)


def fingerprint_module(duals: Duals, signature: Signature, name: str) -> Module:
    """`name(arguments) -> hash`, from an `outline`. It leaves the arguments as they are."""
    module, hashed = duals.activity.module, _deciding(duals, signature)
    callees = {key: _Hashing(hashed).callee(f) for key, f in module.functions.items() if key not in module.entries}
    return Module({name: _Hashing(hashed).entry(name, duals.activity.entry, signature), **callees}, (name,))


def _deciding(duals: Duals, signature: Signature) -> set[Value]:
    """The integers and truths from which follows all that happens to nodes, and that do not follow from each other."""
    module, entry = duals.activity.module, duals.activity.entry
    sources, callers = defaultdict[Value, list[Value]](list), defaultdict[Region, list[Op]](list)
    pending: list[Value | Op | Region] = []  # of an operation or a region, it matters when it runs
    for values, spec in ((entry.params, signature.arguments), (entry.body.yields, signature.result)):
        pending += [values[at + 1] for at in active_positions(spec) if is_buffer(values[at])]
    for op in module.walk():
        for source, target in flows(module, op):
            sources[target].append(source)
        if op.name == "call":
            callers[module.functions[op.attr].body].append(op)
        if op.name not in EFFECTS and any(value in duals for value in (*op.operands, *op.results)):
            pending += [op, *_places(op)]

    hashed: set[Value] = set()
    seen: set[Value | Op | Region] = set()
    while pending:
        if (item := pending.pop()) in seen or isinstance(item, Const):
            continue
        seen.add(item)
        if isinstance(item, Region):
            pending += [item.owner] if item.owner else callers[item]
        elif isinstance(item, Op):
            pending += [item.parent, *item.controls]
        elif item.op and item.op.name in SCALAR_OPS and all(map(_is_repeatable, item.op.operands)):
            pending += item.op.operands
        else:
            pending += [item.op or item.region, *sources[item]]
            is_passed_on = bool(item.op.regions) or item.op.name == "call" if item.op else item.region is not entry.body
            hashed.update(() if is_passed_on else [item])
    return hashed


def _is_repeatable(operand: Value) -> bool:
    """Floats and addresses differ between calls that take the same path, so only what is made of them is hashed."""
    return not is_float(operand) and not operand.made_by("address")


def _places(op: Op) -> Iterator[Value]:
    """The indices and extents of a memory operation. The node of a `select` covers both choices."""
    if not (op.regions or op.name == "call" or op.name in SCALAR_OPS):
        operands = op.operands[:2] if op.name in ("store", "accumulate") else op.operands
        yield from (operand for operand in operands if operand.type is I64)


class _Hashing(Rewriter):
    def __init__(self, hashed: set[Value]) -> None:
        super().__init__()
        self.hashed = hashed
        self.cell: Value = ZERO

    def entry(self, name: str, function: Function, signature: Signature) -> Function:
        b = self.b
        b.span = function.span
        arguments = spared(b, signature, [b.region.add_param(param.type) for param in function.params])
        self.cell = b.alloc(I64, [ONE])
        b.store(self.cell, ZERO, _ODD)
        self.absorb(function.params, arguments)
        self.inline(function.body, arguments)
        b.region.yields = [b.load(self.cell, ZERO)]
        return Function(name, b.region, function.span)

    def callee(self, function: Function) -> Function:
        self.cell = self.b.region.add_param(Buffer(I64))
        return self.run(function)

    def absorb(self, olds: Values, news: Values) -> None:
        """Each step is one-to-one, so a single change always shows."""
        b = self.b
        for old, new in zip(olds, news, strict=True):
            if old in self.hashed:
                product = b.op("mul", b.op("xor", b.load(self.cell, ZERO), b.convert(new, I64)), _ODD)
                b.store(self.cell, ZERO, b.op("xor", product, b.op("and", b.op("shr", product, _HALF), _LOW_HALF)))

    def rewrite(self, op: Op) -> Values:
        if op.name == "call":
            types = [result.type for result in op.results]
            return self.b.emit("call", [self.cell, *self.values(op.operands)], types, op.attr)
        results = self.copy(op)
        self.absorb(op.results, results)
        return results
