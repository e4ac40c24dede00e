"""The frame of most passes: copy a function through a Builder, changing some operations on the way."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from adcc.ir.builder import Builder, Values
from adcc.ir.nodes import Const, Function, Module, Op, Region, Value
from adcc.ir.ops import SCALAR_OPS
from adcc.ir.polynomial import Polynomial, polynomial


class Rewriter:
    """Copies unchanged, apart from what the Builder folds. Subclasses override `rewrite`."""

    def __init__(self, builder: Builder | None = None, known: Mapping[Value, Value] | None = None) -> None:
        """To go on from where another one is, pass its builder and its `new`."""
        self.b = builder or Builder(Region())
        self.new = dict(known or {})  # what stands for each old value

    def rewrite(self, op: Op) -> Values:
        """Emit what replaces `op`, and return what replaces its results."""
        return self.copy(op)

    def value(self, old: Value) -> Value:
        return old if isinstance(old, Const) else self.new[old]

    def values(self, olds: Iterable[Value]) -> list[Value]:
        return list(map(self.value, olds))

    def renamed(self, old: Polynomial) -> Polynomial:
        return old.substitute({atom: polynomial(self.value(atom)) for atom in old.atoms()})

    def evaluate(self, old: Polynomial) -> Value:
        return self.b.evaluate(self.renamed(old))

    def run(self, function: Function) -> Function:
        body = self.b.region
        body.yields = self.inline(function.body, [body.add_param(param.type) for param in function.params])
        return Function(function.name, body, function.span)

    def inline(self, region: Region, arguments: Values = ()) -> list[Value]:
        """Rewrite a region's operations into the open region, and return its yields."""
        self.new.update(zip(region.params, arguments, strict=False))
        self.rewrite_all(region.ops)
        return self.values(region.yields)

    def rewrite_all(self, ops: Iterable[Op]) -> None:
        b, new, span = self.b, self.new, self.b.span
        for op in ops:
            b.span = op.span
            results = self.rewrite(op)
            if len(op.results) == 1 and results:  # nearly all; this is the compiler's hottest loop
                new[op.results[0]] = results[0]
            else:
                new.update(zip(op.results, results, strict=False))
        b.span = span

    def copy(self, op: Op) -> Values:
        b, operands = self.b, self.values(op.operands)
        if op.name in SCALAR_OPS:
            return [b.op(op.name, *operands, attr=op.attr)]
        if op.name == "load":
            return [b.load(operands[0], operands[1], op.attr)]
        if op.name == "check":
            b.check(operands[0], op.attr, *operands[1:])
            return []
        if op.name == "if" and (truth := b.truth(operands[0])) is not None:
            return self.inline(op.regions[not truth])
        new = b.start(op.name, operands, op.attr)
        for old_region, region in zip(op.regions, new.regions, strict=True):
            with b.inside(region):
                region.yields = self.inline(old_region, region.params)
        return b.finish(new, [result.type for result in op.results])


def map_functions(
    module: Module,
    change: Callable[[Function], Function],
    only_with: Collection[str] = (),
    where: Callable[[Op], bool] = bool,
) -> Module:
    """If `only_with` names operations, a function stays as it is unless it holds one of them that `where` accepts."""

    def changed(function: Function) -> Function:
        skip = only_with and not any(where(op) for op in function.body.walk() if op.name in only_with)
        return function if skip else change(function)

    return Module({name: changed(function) for name, function in module.functions.items()}, module.entries)


def without(function: Function, dropped: Collection[Op]) -> Function:
    """Nothing may use their results."""
    return _Dropper(dropped).run(function) if dropped else function


def with_attrs(function: Function, attrs: Mapping[Op, Any]) -> Function:
    """Some loops, calls or allocations get new attributes."""
    return _Relabeller(attrs).run(function) if attrs else function


class _Dropper(Rewriter):
    def __init__(self, dropped: Collection[Op]) -> None:
        super().__init__()
        self.dropped = dropped

    def rewrite(self, op: Op) -> Values:
        return [] if op in self.dropped else self.copy(op)


class _Relabeller(Rewriter):
    def __init__(self, attrs: Mapping[Op, Any]) -> None:
        super().__init__()
        self.attrs = attrs

    def rewrite(self, op: Op) -> Values:
        results = self.copy(op)
        if op in self.attrs:
            self.b.region.ops[-1].attr = self.attrs[op]
        return results
