"""Removes whatever the outcome does not depend on. Checks stay, and entries keep their parameters and results."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import compress

from adcc.ir.analysis.liveness import Liveness, called_functions
from adcc.ir.builder import Values
from adcc.ir.nodes import Function, Module, Op, Region, Value
from adcc.ir.rewriter import Rewriter, map_functions


def remove_dead_code(module: Module) -> Module:
    module = called_functions(module)
    live = Liveness(module)

    def sweep(function: Function) -> Function:
        return function if _is_all_live(module, function, live) else _Sweeper(module, live).run(function)

    return called_functions(map_functions(module, sweep))


def _is_all_live(module: Module, function: Function, live: Liveness) -> bool:
    def is_whole(name: str) -> bool:
        return all(live.returned(name)) and all(param in live for param in module.functions[name].params)

    def stays(op: Op) -> bool:
        if op.name == "call":
            return op in live and is_whole(op.attr)
        parts = op.body.params[1:] if op.is_loop else op.results if op.regions else ()
        return op in live and all(part in live for part in parts)

    return is_whole(function.name) and all(map(stays, function.body.walk()))


class _Sweeper(Rewriter):
    """It folds nothing, since folding would leave more dead code behind."""

    def __init__(self, module: Module, live: Liveness) -> None:
        super().__init__()
        self.module, self.live = module, live

    def mask(self, values: Iterable[Value]) -> list[bool]:
        return [value in self.live for value in values]

    def run(self, function: Function) -> Function:
        body = self.b.region
        params = [param for param in function.params if param in self.live]
        self.new.update({param: body.add_param(param.type) for param in params})
        self.fill(function.body, body, self.live.returned(function.name))
        return Function(function.name, body, function.span)

    def fill(self, old: Region, new: Region, yielded: list[bool]) -> None:
        self.rewrite_all(op for op in old.ops if op in self.live)
        new.yields = self.values(compress(old.yields, yielded))

    def rewrite(self, op: Op) -> Values:
        if not op.regions and op.name != "call":
            return self.b.emit(op.name, self.values(op.operands), [result.type for result in op.results], op.attr)
        if op.name == "map" and op.result not in self.live:
            return self.checks_of(op)
        operands, kept = op.operands, [True] * len(op.results)
        if op.name == "if":
            kept = self.mask(op.results)
        elif op.is_loop:
            kept = [*self.mask(op.body.params[1:]), True]
            operands = [operands[0], *compress(operands[1:], kept)]
        elif op.name == "call":
            callee = self.module.functions[op.attr]
            operands, kept = list(compress(operands, self.mask(callee.params))), self.live.returned(op.attr)
        new = self.b.start(op.name, self.values(operands), op.attr)
        for old, region in zip(op.regions, new.regions, strict=True):
            params = compress(old.params, [True, *kept]) if op.is_loop else old.params
            self.new.update(zip(params, region.params, strict=True))
            with self.b.inside(region):
                self.fill(old, region, kept)
        results = list(compress(op.results, kept))
        self.new.update(zip(results, self.b.finish(new, [result.type for result in results]), strict=True))
        return []

    def checks_of(self, op: Op) -> Values:
        def body(indices: list[Value]) -> None:
            self.new.update(zip(op.body.params, indices, strict=True))
            self.rewrite_all(inner for inner in op.body.ops if inner in self.live)

        self.b.nest(self.values(op.operands), body)
        return []
