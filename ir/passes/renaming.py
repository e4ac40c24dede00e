"""Gives a module's callees names of their own, so that it can be spliced into one that it shares ancestors with."""

from __future__ import annotations

import itertools

from adcc.ir.nodes import Function, Module
from adcc.ir.rewriter import with_attrs

_suffixes = itertools.count()


def rename_callees(module: Module) -> Module:
    if len(module.functions) == len(module.entries):
        return module
    suffix = next(_suffixes)
    names = {name: name if name in module.entries else f"{name}.copy{suffix}" for name in module.functions}
    calls = {op: names[op.attr] for op in module.walk() if op.name == "call"}
    functions = {
        names[name]: Function(names[name], with_attrs(function, calls).body, function.span)
        for name, function in module.functions.items()
    }
    return Module(functions, module.entries)
