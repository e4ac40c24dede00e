"""Gives a module's callees names of their own, so that it can be spliced into one that it shares ancestors with."""

from __future__ import annotations

import itertools

from adcc.ir.builder import Values
from adcc.ir.nodes import Function, Module, Op
from adcc.ir.rewriter import Rewriter

_suffixes = itertools.count()


def rename_callees(module: Module) -> Module:
    if len(module.functions) == len(module.entries):
        return module
    suffix = next(_suffixes)
    names = {name: name if name in module.entries else f"{name}.copy{suffix}" for name in module.functions}
    functions = {
        names[name]: Function(names[name], _Renamer(names).run(function).body, function.span)
        for name, function in module.functions.items()
    }
    return Module(functions, module.entries)


class _Renamer(Rewriter):
    def __init__(self, names: dict[str, str]) -> None:
        super().__init__()
        self.names = names

    def rewrite(self, op: Op) -> Values:
        if op.name != "call":
            return self.copy(op)
        return self.b.emit(
            "call", self.values(op.operands), [result.type for result in op.results], self.names[op.attr]
        )
