"""Replaces each `opaque` operation with its plain function, once no more derivatives will be taken."""

from __future__ import annotations

from collections.abc import Iterable

from adcc.ir.builder import Builder, Values
from adcc.ir.nodes import Module, Op, Value
from adcc.ir.rewriter import Rewriter, map_functions


def open_opaque(module: Module) -> Module:
    while plains := [op.attr.plain for op in module.walk() if _opens(op)]:
        opened = map_functions(module, lambda function: _Opener().run(function), only_with=("opaque",))
        module = with_callees(opened, plains)
    return module


def _opens(op: Op) -> bool:
    return op.name == "opaque" and not op.attr.shared


class _Opener(Rewriter):
    def rewrite(self, op: Op) -> Values:
        return splice(self.b, op.attr.plain, self.values(op.operands)) if _opens(op) else self.copy(op)


def splice(b: Builder, module: Module, arguments: Values) -> list[Value]:
    """Inline a module's entry. The functions that it calls must be added by `with_callees`."""
    return Rewriter(b).inline(module.entry.body, arguments)


def with_callees(module: Module, spliced: Iterable[Module]) -> Module:
    callees = {name: f for each in spliced for name, f in each.functions.items() if name not in each.entries}
    return Module(callees | module.functions, module.entries)
