"""An exported function as a module of IR, with its signature completed."""

from __future__ import annotations

from dataclasses import replace
from types import FunctionType
from typing import cast

from adcc.frontend import calls, copying, differentiation, heap, iterators, printing, reflection  # noqa: F401  (some only register themselves)
from adcc.frontend.parameters import Parameters
from adcc.frontend.registry import Primitive, load_prelude
from adcc.frontend.results import finals, result_spec, result_values
from adcc.frontend.scopes import Frame
from adcc.frontend.sites import Restart
from adcc.frontend.tracer import Differentiator, Program, Tracer, Unreachable
from adcc.frontend.values import NONE, Conflict, Static
from adcc.frontend.writes import refuse_hidden_writes
from adcc.ir import limits
from adcc.ir.analysis.aliasing import Aliasing
from adcc.ir.builder import Builder
from adcc.ir.nodes import Function, Module, Region
from adcc.ir.signature import Leaf, Signature, map_leaves
from adcc.ir.source import CompileError

ENTRY = "primal"


def translate(
    function: FunctionType | Primitive, signature: Signature, differentiate: Differentiator, recursion_limit: int = 1000
) -> tuple[Module, Signature]:
    load_prelude()
    program = Program(differentiate, recursion_limit)
    try:
        while True:
            try:
                return _attempt(program, function, signature)
            except Restart as restart:
                heap.learn(program.placements, restart)
                program = program.restarted()
    except Unreachable as ending:
        raise CompileError(f"this always fails, with {ending}", ending.span, hint="correct it, or guard it") from None
    except RecursionError:  # in a walk of the syntax or of a value, which counts no levels
        raise limits.SYNTAX_DEPTH.error(signature.span) from None
    except CompileError as error:
        error.span = error.span or signature.span
        raise


def _attempt(program: Program, function: FunctionType | Primitive, signature: Signature) -> tuple[Module, Signature]:
    entry = Function(ENTRY, Region(), signature.span)
    outermost = cast(FunctionType, function.run) if isinstance(function, Primitive) else function
    t = Tracer(program, Builder(entry.body, signature.span), Frame(outermost))
    parameters = Parameters(t)
    given = [(p, parameters.value(p.spec, (p.name,))) for p in signature.parameters]
    positional = [value for p, value in given if not p.keyword_only]
    result = calls.call(t, Static(function), positional, {p.name: v for p, v in given if p.keyword_only})
    if isinstance(result, Conflict):
        raise result.error("the result")
    result = t.present(result)
    spec = None if result == NONE and signature.result is None else result_spec(t, result, signature.result)
    entry.body.yields = list(result_values(t, result, spec)) if spec else []
    rebound = [values for p, value in given for values in finals(parameters, p.spec, value, (p.name,))]
    entry.body.yields += [value for values in rebound for value in values]

    translated = Module({ENTRY: entry, **program.functions}, (ENTRY,))
    aliasing = Aliasing(translated)
    refuse_hidden_writes(aliasing, program.twins)
    written = {root for op in entry.body.ops for root in aliasing.writes(op)}
    flags = zip(parameters.buffers, rebound, strict=True)

    def marked(leaf: Leaf) -> Leaf:
        buffer, last = next(flags)
        return replace(leaf, written=buffer in written, rebound=bool(last))

    completed = tuple(replace(p, spec=map_leaves(p.spec, marked)) for p in signature.parameters)
    return translated, replace(signature, parameters=completed, result=spec)
