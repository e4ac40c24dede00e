"""Calls that stay calls: recursive ones, and those of large functions that have been inlined often enough.

Each combination of argument types gets an IR function. The variables that closures among the arguments have captured
are passed too, and so is the depth of the recursion. Those that are `nonlocal` somewhere come back with the result.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from adcc.frontend import calls, closures, columns, outdating
from adcc.frontend.forms import USE_INDICES, agree, diverges, filled, fillings, form_of, hole_types, join, originals
from adcc.frontend.scopes import Scope
from adcc.frontend.sites import anonymous
from adcc.frontend.tracer import State, Tracer, Unreachable
from adcc.frontend.values import (
    DEAD,
    UNBOUND,
    Closure,
    Columns,
    Conflict,
    Generator,
    List,
    Mutable,
    Ref,
    Stream,
    Tuple,
    Val,
    parts,
    with_parts,
)
from adcc.ir import limits
from adcc.ir.builder import Builder
from adcc.ir.nodes import ONE, Const, Function, Region, Value, integer, is_float
from adcc.ir.ops import Status, failure
from adcc.ir.source import CompileError
from adcc.ir.types import BOOL, I64

_LARGE, _INLINING_BUDGET = 800, 10_000  # IR values
_MAX_LIST_LENGTHS, _MAX_LEVELS, _MAX_UNFOLDED = 12, 8, 256
_MAX_ALIKE = 3  # versions that differ only in which objects of the module they take
_TOO_DEEP = failure(Status.RAISED, "RecursionError", "maximum recursion depth exceeded")
_names = itertools.count()


@dataclass
class Outlined:
    name: str
    result: Val = DEAD  # its form, as far as it is known yet


def is_due(t: Tracer, closure: Closure, variables: Mapping[str, Val]) -> bool:
    if closure.parent.in_prelude:
        return False
    scope = closure.scope
    sizes = t.program.inlined[scope]
    limits.COPIES.require(len(sizes) + 1)
    if scope in t.inlining:
        return not _unfolds(t, scope, sizes)
    t.entered[scope] = t.b.region
    is_large = bool(sizes) and sizes[-1] > _LARGE and sum(sizes) > _INLINING_BUDGET
    if not is_large or t.attempts or scope.captured or scope.shared or scope in t.program.never_outlined:
        return False
    inputs = [closure, *variables.values()]
    given = Tuple((*inputs, *_captured(t, inputs[:]).values()))
    return not any(isinstance(part, Ref | Stream | Generator) for part in parts(given))


def _unfolds(t: Tracer, scope: Scope, sizes: list[int]) -> bool:
    """Whether a recursion is small so far and decided at build time, so that its levels may differ in type."""
    small = t.inlining.count(scope) < _MAX_LEVELS and len(sizes) < _MAX_UNFOLDED and sum(sizes) < _INLINING_BUDGET
    return small and t.entered.get(scope) is t.b.region


def call(t: Tracer, closure: Closure, variables: Mapping[str, Val]) -> Val:
    program, recursive = t.program, closure.scope in t.inlining
    before = dict(program.outlined), dict(program.functions)
    try:
        return _call(t, closure, variables, recursive=recursive)
    except CompileError:
        program.outlined, program.functions = before  # a loop around here may be traced again, unrolled
        if recursive:
            raise
    program.never_outlined.add(closure.scope)  # it may need a constant of its caller's, or return an iterator
    return calls.inline(t, closure, variables)


def _call(t: Tracer, closure: Closure, variables: Mapping[str, Val], *, recursive: bool) -> Val:
    b = t.b

    def keep(ir: Value) -> bool:  # a recursion must reach a call like an earlier one
        return isinstance(ir, Const) and (ir.type is BOOL if recursive else not is_float(ir))

    captured = _captured(t, [closure, *variables.values()])
    inputs: Val = Tuple((closure, *variables.values(), *captured.values()))
    if closures.holds_iterator(inputs):
        raise CompileError("an iterator cannot be passed to this function", hint="pass what it iterates over")
    columns.require_in_memory(inputs)
    versions = [known for known in t.program.outlined if known[0] is closure.scope]
    variants = len({known[:-1] for known in versions})
    if recursive and variants >= _MAX_LIST_LENGTHS:
        inputs = _with_long_lists(b, inputs)
    form = form_of(inputs, keep)
    types = closure.scope, tuple(variables), tuple(captured), form, t.inactive_since is None, b.span.watched
    alike = [known[-1] for known in versions if known[:-1] == types]
    if len(alike) >= _MAX_ALIKE and originals(form) not in alike:
        form = _anonymous(form)
    key = *types, originals(form)
    shared = [cell for cell in captured if closures.is_shared(cell)]

    def body(inner: Tracer, given: Val) -> Val:
        assert isinstance(given, Tuple)
        function, *others = given.items
        assert isinstance(function, Closure)
        inner.state = dict(zip(captured, others[len(variables) :], strict=True))
        result = calls.inline(inner, function, dict(zip(variables, others, strict=False)))
        if isinstance(result, Conflict):
            raise result.error("the result of this call")
        result = Tuple((result, *(inner.state[cell] for cell in shared)))
        if any(
            isinstance(p, Stream | Generator) or (isinstance(p, Closure) and p.parent.parent) for p in parts(result)
        ):
            hint = "return numbers and arrays"
            raise CompileError("a recursive function cannot return a function or an iterator", hint=hint)
        columns.require_in_memory(result)
        return result

    if key not in t.program.outlined:
        doubles = variants > _MAX_LEVELS and sum(1 for _ in parts(form)) > _INLINING_BUDGET
        if recursive and doubles:
            raise CompileError("this recursion changes its types at every level", hint="keep ranks and lengths fixed")
        if recursive:
            limits.VERSIONS.require(variants + 1)
        t.program.outlined[key] = Outlined(f"{closure.scope.name.strip('<>')}.{next(_names)}")
        _trace(t, t.program.outlined[key], form, body)
    callee = t.program.outlined[key]
    t.check(b.op("lt", t.call_depth, integer(t.program.recursion_limit)), _TOO_DEEP)
    operands = [b.op("add", t.call_depth, ONE), *fillings(b, form, inputs)]
    results = b.emit("call", operands, hole_types(callee.result), callee.name)
    if callee.result is DEAD:
        raise Unreachable("this call never returns", b.span)
    outputs = filled(b, callee.result, iter(results))
    assert isinstance(outputs, Tuple)
    t.state.update(zip(shared, outputs.items[1:], strict=True))
    for part in parts(inputs):
        if isinstance(part, Columns) and not t.program.rewritten.isdisjoint(part.sites):  # perhaps by the callee
            outdating.outdate(t, part)
    return outputs.items[0]


def _with_long_lists(b: Builder, value: Val) -> Val:
    """A list that grows with each level must not have its length in its type."""
    if isinstance(value, List) and value.items:
        return replace(columns.as_rows(b, value), sites=value.sites)
    return with_parts(value, lambda item: _with_long_lists(b, item))


def _anonymous(form: Val) -> Val:
    """It stands for any objects of the module, so `is` refuses them."""
    if isinstance(form, Columns):
        form = replace(form, element=_anonymous(form.element))
    form = with_parts(form, _anonymous)
    return replace(form, sites=anonymous(form.sites)) if isinstance(form, Mutable) else form


def _trace(t: Tracer, callee: Outlined, form: Val, body: Callable[[Tracer, Val], Val]) -> None:
    """Again and again, until the form of the result covers what the recursive calls were taken to give."""
    program = t.program
    outlined, functions = dict(program.outlined), dict(program.functions)
    for attempt in itertools.count():
        function = Function(callee.name, Region(), t.b.span)
        depth, *parameters = map(function.body.add_param, [I64, *hole_types(form)])
        inner = Tracer(program, Builder(function.body, t.b.span), t.frame, depth)
        inner.inlining, inner.inactive_since = t.inlining[:1], t.inactive_since
        try:
            result = body(inner, filled(inner.b, form, iter(parameters)))
        except Unreachable:
            result = DEAD
        wider = join(callee.result, form_of(result))
        if isinstance(wider, Conflict):
            raise wider.error("the result of this call")
        settled = agree(wider, callee.result) or not any(
            op.name == "call" and op.attr == callee.name
            for caller in (function, *program.functions.values())
            for op in caller.body.walk()
        )
        if diverges(attempt, [callee.result], [wider]):
            raise CompileError("this recursion nests its result more deeply at every level", hint=USE_INDICES)
        callee.result = wider
        if settled:
            function.body.yields = list(fillings(inner.b, wider, result))
            program.functions[callee.name] = function
            return
        program.outlined, program.functions = dict(outlined), dict(functions)


def _captured(t: Tracer, values: list[Val]) -> State:
    found: State = {}
    for value in values:  # grows as it goes
        for cell in (cell for part in parts(value) if isinstance(part, Closure) for cell in closures.free_cells(part)):
            if cell not in found:
                found[cell] = t.state.get(cell, UNBOUND)
                values.append(found[cell])
    return found
