"""Removes `stop_gradient`, which means nothing once all derivatives have been taken."""

from __future__ import annotations

from adcc.ir.builder import Values
from adcc.ir.nodes import Module, Op
from adcc.ir.rewriter import Rewriter, map_functions


def remove_gradient_barriers(module: Module) -> Module:
    return map_functions(module, lambda function: _Remover().run(function), only_with=("stop_gradient",))


class _Remover(Rewriter):
    def rewrite(self, op: Op) -> Values:
        return self.values(op.operands) if op.name == "stop_gradient" else self.copy(op)
