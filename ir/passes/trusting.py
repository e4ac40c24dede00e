"""Drops the checks from code of the compiler's own, whose callers have made sure that none can fail."""

from __future__ import annotations

from adcc.ir.builder import Values
from adcc.ir.finiteness import EXCEPTION
from adcc.ir.nodes import Const, Module, Op
from adcc.ir.rewriter import Rewriter, map_functions

_KEPT = ("ArithmeticError", EXCEPTION)


def trust(module: Module) -> Module:
    """Only constant indices may count from the end, and only axes of constant extent may be broadcast.

    A rule can still say, with an ArithmeticError, that it has no derivative to give, or none that is finite.
    """
    return map_functions(module, lambda function: _Truster().run(function))


class _Truster(Rewriter):
    def rewrite(self, op: Op) -> Values:
        if op.name in ("wrap", "stretch", "broadcast") and not isinstance(op.operands[0], Const):
            return self.values(op.operands[:1])
        return [] if op.name == "check" and op.attr.exception not in _KEPT else self.copy(op)
