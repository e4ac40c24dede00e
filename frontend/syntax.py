"""The syntax that is not compiled, and what to write instead."""

from __future__ import annotations

import ast
from typing import NoReturn

from adcc.ir.source import CompileError

_ADVICE: dict[type, tuple[str, str]] = {
    ast.Try: ("`try`", "test for the condition with `if`"),
    ast.With: ("`with`", "move it to the caller"),
    ast.Match: ("`match`", "use `if` and `elif`"),
    ast.ClassDef: ("a class inside a function", "use tuples and functions"),
    ast.Dict: ("a dict", "use variables or a tuple, or define the dict at the top of the module"),
    ast.DictComp: ("a dict", "use a tuple or an array"),
    ast.Set: ("a set", "use a tuple"),
    ast.SetComp: ("a set", "use a tuple or an array"),
    ast.Yield: ("`yield`", "fill an array and return it"),
    ast.YieldFrom: ("`yield`", "fill an array and return it"),
}


def unsupported(_: object, node: ast.AST) -> NoReturn:
    what, hint = _ADVICE.get(type(node), ("this syntax", "rewrite it with assignments, loops and calls"))
    raise CompileError(f"{what} is not supported", hint=hint)
