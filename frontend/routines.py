"""Large functions of the prelude that are optimised once in a process, and of which a library holds one copy.

A routine writes arrays that its caller has made, which overlap no other argument, and returns a number or None. It is
trusted to make no mistake, as in `trusting.py`. It has no derivative, so it gets inactive values or stands in the body
of a function with rules.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NoReturn

from adcc.frontend import calls
from adcc.frontend.constants import lift
from adcc.frontend.forms import filled, fillings, form_of, hole, hole_types
from adcc.frontend.registry import Primitive
from adcc.frontend.standalone import Standalone
from adcc.frontend.tracer import Effort, Tracer
from adcc.frontend.values import Array, Tuple, Val, is_static
from adcc.ir.nodes import ONE, Function, Module, values_made
from adcc.ir.passes.ownership import count_references
from adcc.ir.passes.schedule import AFTER_DIFFERENTIATION, simplify, switched_on
from adcc.ir.passes.trusting import trust
from adcc.ir.printer import print_module
from adcc.ir.remarks import collecting
from adcc.ir.rules import Rule, Usage
from adcc.ir.source import NOWHERE, CompileError
from adcc.ir.types import I64


def routine(function: Callable[..., Any]) -> Primitive:
    """There is a version for each set of types, and of constants among the keyword arguments."""
    versions: dict[tuple[Val, tuple[str, ...]], _Routine] = {}

    def run(t: Tracer, *arguments: Val, **keywords: Val) -> Val:
        forms = [*map(_general, arguments), *(v if is_static(v) else _general(v) for v in keywords.values())]
        if (key := (Tuple(tuple(forms)), tuple(keywords))) not in versions:
            start = values_made()
            versions[key] = _Routine(t, function, *key)
            t.program.effort.in_routines += values_made() - start + 1  # with the reading of `start`
        version, operands = versions[key], list(fillings(t.b, key[0], Tuple((*arguments, *keywords.values()))))
        return filled(t.b, version.result, iter(t.b.emit("opaque", operands, hole_types(version.result), version)))

    run.__name__ = function.__name__
    return Primitive(run)


def _general(value: Val) -> Val:
    """Of an array, only whether the elements of a row are adjacent stays known."""
    form = form_of(value, lambda ir: False)
    if not isinstance(value, Array):
        return form
    assert isinstance(form, Array)
    return replace(
        form, strides=(*[hole(I64)] * (len(value.shape) - 1), ONE if value.strides[-1] is ONE else hole(I64))
    )


def _optimised(module: Module) -> Function:
    with collecting():  # remarks are about the user's code
        module = simplify(trust(module))
        for step in switched_on(AFTER_DIFFERENTIATION):
            module = step(module)
    return count_references(module, module.entry.params).entry


class _Routine(Rule):
    pure = shared = True

    def __init__(self, t: Tracer, function: Callable[..., Any], form: Val, keywords: tuple[str, ...]) -> None:
        inner = Standalone(t, replace(t.program, effort=Effort()), function.__name__, NOWHERE)
        parameters = inner.parameters(hole_types(form))
        given = filled(inner.t.b, form, iter(parameters))
        assert isinstance(given, Tuple)
        count = len(given.items) - len(keywords)
        named = dict(zip(keywords, given.items[count:], strict=True))
        result = calls.call(inner.t, lift(t, function), given.items[:count], named)
        self.result, written = _general(result), inner.written()
        self.written = tuple(position for position, param in enumerate(parameters) if param in written)
        entry = _optimised(inner.finish(fillings(inner.t.b, self.result, result)))
        self.plain = Module({"routine": replace(entry, name="routine")}, ("routine",))
        self.name = f"{function.__name__}.{hashlib.sha256(print_module(self.plain).encode()).hexdigest()[:8]}"

    def halves(self, usage: Usage) -> NoReturn:
        raise CompileError(f"a derivative must pass through {self.name}, which has none", hint="report this as a bug")

    tangents = halves
