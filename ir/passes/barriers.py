"""Removes `stop_gradient`, `alike` and `checkpoint`, which mean nothing once all derivatives have been taken."""

from __future__ import annotations

from adcc.ir.builder import Values
from adcc.ir.nodes import Module, Op
from adcc.ir.rewriter import Rewriter, map_functions

_BARRIERS = ("stop_gradient", "alike", "checkpoint")


def remove_gradient_barriers(module: Module) -> Module:
    return map_functions(module, lambda function: _Remover().run(function), only_with=_BARRIERS)


class _Remover(Rewriter):
    def rewrite(self, op: Op) -> Values:
        return self.values(op.operands[-1:]) if op.name in _BARRIERS else self.copy(op)
