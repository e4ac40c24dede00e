"""The syntax that is not compiled, and what to write instead."""

from __future__ import annotations

import ast
from typing import NoReturn

from adcc.ir.source import CompileError

_ADVICE: dict[type, tuple[str, str]] = {
    ast.TryStar: ("`except*`", "use `except`"),
    ast.ClassDef: ("a class inside a function", "define it at the top of the module"),
    ast.SetComp: ("a set", "use a list or an array"),
    ast.Yield: ("the value of `yield`", "use `yield` as a statement"),
    ast.YieldFrom: ("the value of `yield from`", "use `yield from` as a statement"),
}


def unsupported(_: object, node: ast.AST) -> NoReturn:
    what, hint = _ADVICE.get(type(node), ("this syntax", "rewrite it with assignments, loops and calls"))
    raise CompileError(f"{what} is not supported", hint=hint)
