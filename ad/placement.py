"""Moves what `augmented` keeps out of the workspace, into memory that the caller's tape owns."""

from __future__ import annotations

from adcc.ir.analysis.aliasing import Aliasing
from adcc.ir.builder import Values
from adcc.ir.nodes import Module, Op, Value, is_buffer
from adcc.ir.ops import Space
from adcc.ir.rewriter import Rewriter, map_functions
from adcc.ir.types import Record


def place_on_tape(module: Module, taped: Record) -> Module:
    results = module.functions[module.entries[0]].body.yields
    kept = results[len(results) - len(taped.fields) :]
    aliasing = Aliasing(module)
    roots = aliasing.reached_from(root for value in kept if is_buffer(value) for root in aliasing.roots(value))
    return map_functions(module, lambda function: _Placer(roots).run(function))


class _Placer(Rewriter):
    def __init__(self, roots: set[Value]) -> None:
        super().__init__()
        self.roots = roots

    def rewrite(self, op: Op) -> Values:
        if op.name in ("alloc", "resize") and op.result in self.roots:
            return self.b.emit(op.name, self.values(op.operands), [op.result.type], Space.TAPE)
        return self.copy(op)
