"""Moves what `augmented` keeps out of the workspace, into memory that the caller's tape owns."""

from __future__ import annotations

from adcc.ir.analysis.aliasing import Aliasing
from adcc.ir.nodes import Module
from adcc.ir.ops import Space
from adcc.ir.rewriter import map_functions, with_attrs
from adcc.ir.types import Record


def place_on_tape(module: Module, taped: Record) -> Module:
    results = module.entry.body.yields
    kept = results[len(results) - len(taped.fields) :]
    aliasing = Aliasing(module)
    roots = aliasing.reached_from(aliasing.roots_of(kept))
    spaces = {op: Space.TAPE for op in module.walk() if op.name in ("alloc", "resize") and op.result in roots}
    return map_functions(module, lambda function: with_attrs(function, spaces))
