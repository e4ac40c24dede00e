"""The entry of a call that is compiled on demand: it puts the call together from its template and the parameters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from adcc.frontend import calls, differentiation, heap
from adcc.frontend.constants import lift
from adcc.frontend.detaching import detached
from adcc.frontend.registry import Primitive
from adcc.frontend.scopes import Frame, definition
from adcc.frontend.tracer import Tracer
from adcc.frontend.values import NONE, Closure, Complex, Dict, List, Method, Object, Static, Tuple, Val
from adcc.frontend.writes import refuse_written_inputs
from adcc.ir.signature import Compiled, declared_leaves
from adcc.ir.source import CompileError
from adcc.templates import Node

GENERIC = True


class Staged(Primitive):
    """For the purpose "jit", `call` is a tuple of a function, its arguments and its keywords. For "grad", "vjp" and
    "jvp" it is a pair: the arguments that are differentiated for, and such a tuple with the others.

    For the last two, the entry returns a tuple of leaves, and tracing puts their template in `result`.
    """

    def __init__(self, purpose: str, call: Node) -> None:
        self.purpose = purpose
        self.result: Node | None = None

        def entry(t: Tracer, /, *positional: Val, **named: Val) -> Val:
            whole = _value(t, call, [*positional, *named.values()])
            if purpose == "jit":
                return _partial.run(t, *differentiation.items_of(whole)) or NONE
            result = differentiation.result_of(t, purpose, detached(t, whole, f"adcc.{purpose}"))
            if purpose == "grad":
                return result
            leaves: list[Val] = []
            self.result = _template(t, result, leaves)
            return Tuple(tuple(leaves)) if leaves else NONE

        super().__init__(entry)

    def refuse_writes(self, compiled: Compiled) -> None:
        if self.purpose != "jit" and any(leaf.written for leaf in declared_leaves(compiled.signature.arguments)):
            refuse_written_inputs(compiled.modes["primal"], f"adcc.{self.purpose}")


class _Opened(Frame):
    """Around a function whose variables are all in the template. The key of its library covers no other."""

    def frozen(self, name: str) -> Any:
        raise CompileError(f"the name '{name}' is not among the function's variables", hint="pass it as an argument")


@Primitive
def _partial(t: Tracer, function: Val, arguments: Val, keywords: Val, /, *more: Val, **named: Val) -> Val:
    assert isinstance(keywords, Dict)
    fixed = dict(zip(map(str, keywords.keys), keywords.items, strict=True))
    return calls.call(t, function, [*differentiation.items_of(arguments), *more], fixed | named)


def _value(t: Tracer, node: Node, leaves: Sequence[Val]) -> Val:
    about, parts = node.about, tuple(_value(t, part, leaves) for part in node.parts)
    match node.kind:
        case "leaf":
            return leaves[int(about)]
        case "constant":
            return lift(t, about)
        case "tuple":
            return Tuple(parts, about)
        case "list":
            return List(parts)
        case "dict":
            return Dict(parts, about)
        case "object":
            return Object(parts, about[1], about[0])
        case "complex":
            return Complex(parts)
        case "method":
            return Method(parts)
        case "partial":
            return Method((Static(_partial), *parts))
    return Closure(parts, definition(about[0].function), _Opened(about[0].function), about[1])


def _template(t: Tracer, value: Val, leaves: list[Val]) -> Node:
    held = heap.contents(t, value)
    if isinstance(held, Static):
        return Node("constant", held.value)
    if not isinstance(held, Tuple | List | Dict | Object | Complex):
        leaves.append(held)
        return Node("leaf", len(leaves) - 1)
    parts = tuple(_template(t, item, leaves) for item in held.items)
    if isinstance(held, Object):
        return Node("object", (held.cls, held.names), parts)
    about = held.cls if isinstance(held, Tuple) else held.keys if isinstance(held, Dict) else None
    return Node(type(held).__name__.lower(), about, parts)
