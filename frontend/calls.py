"""Calls: what a callable stands for, the binding of arguments, and inlining."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Hashable, Mapping, Sequence
from types import BuiltinMethodType, FunctionType
from typing import Any

import numpy as np

from adcc.bytecode import defaults_of
from adcc.external import external_of
from adcc.frontend import (
    catalogue,
    catching,
    choices,
    closures,
    complexes,
    custom,
    detaching,
    externs,
    generators,
    heap,
    inactive,
    objects,
    outlining,
    statements,
    strings,
    suggestions,
    ufuncs,
    watching,
)
from adcc.frontend.constants import is_model_class, lift
from adcc.frontend.registry import FUNCTIONS, Primitive, load_prelude
from adcc.frontend.scopes import Frame, definition, is_generic
from adcc.frontend.tracer import Cell, Tracer
from adcc.frontend.values import (
    NONE,
    Array,
    Choice,
    Closure,
    Complex,
    Consumer,
    Dict,
    Method,
    Number,
    Raisable,
    Slice,
    Static,
    Tuple,
    Val,
    describe,
    parts,
    static_value,
)
from adcc.ir import limits
from adcc.ir.source import CompileError
from adcc.jitted import Jitted
from adcc.origins import is_users
from adcc.rules import rules_of

_Callee = Closure | Primitive | np.ufunc
_FEW_VARIABLES = 16
_PROTOCOLS: dict[Any, str] = {f: f"__{f.__name__}__" for f in (abs, divmod, float, int, len, reversed, round)}


def call(t: Tracer, function: Val, arguments: Sequence[Val], keywords: Mapping[str, Val] | None = None) -> Val:
    named = dict(keywords or {})
    if isinstance(function, Choice):
        return choices.distribute(t, [function], lambda option: call(t, option, arguments, named))
    if isinstance(function, Method):
        return call(t, function.items[0], [*function.items[1:], *arguments], named)
    if method := objects.special(t, function, "__call__"):
        return call(t, method, arguments, named)
    if isinstance(function, Static) and isinstance(function.value, Jitted):
        return call(t, lift(t, function.value.__wrapped__), arguments, named)
    if isinstance(function, Static) and hasattr(function.value, "cache_info"):
        return detaching.memoised(t, call(t, lift(t, function.value.__wrapped__), arguments, named))
    if isinstance(function, Static) and (rules := rules_of(function.value)):
        return (inactive.call if rules.inactive else custom.call)(t, rules, arguments, named)
    target = require_callable(t, function)
    catching.python_function(t, function, arguments)
    if is_exception_class(target):
        return Raisable((function, *arguments))
    if isinstance(target, type):
        return objects.construct(t, target, arguments, named)
    if isinstance(target, functools.partial):
        fixed = {name: lift(t, value) for name, value in target.keywords.items()}
        return call(t, lift(t, target.func), [*(lift(t, value) for value in target.args), *arguments], fixed | named)
    callee = closure_of(t, target) if isinstance(target, FunctionType) else target
    if _is_numeric(callee):
        arguments = [t.present(argument) for argument in arguments]
        named = {name: t.present(argument) for name, argument in named.items()}
        if choices.is_open(*arguments, *named.values()):
            count = len(arguments)

            def settled(*given: Val) -> Val:
                return call(t, function, given[:count], dict(zip(named, given[count:], strict=True)))

            return choices.distribute(t, [*arguments, *named.values()], settled)
        protocol = (
            isinstance(function, Static) and isinstance(function.value, Hashable) and _PROTOCOLS.get(function.value)
        )
        if protocol and arguments and (method := objects.special(t, arguments[0], protocol)):
            return call(t, method, arguments[1:], named)
    if t.is_watching and _is_judged_whole(t, callee, [*arguments, *named.values()]):
        run = functools.partial(_enter, t, function, target, callee, arguments, named)
        return watching.call(t, function, arguments, named, run, is_numeric=_is_numeric(callee))
    return _enter(t, function, target, callee, arguments, named)


def _is_judged_whole(t: Tracer, callee: _Callee, given: Sequence[Val]) -> bool:
    """By a debug build. The model's own functions are not, and a real ufunc is judged element by element."""
    if isinstance(callee, np.ufunc):
        return any(complexes.holds(t, value) or complexes.is_dtype(value) for value in given)
    return isinstance(callee, Primitive) or callee.parent.in_prelude


def _enter(
    t: Tracer, function: Val, target: Any, callee: _Callee, arguments: Sequence[Val], named: Mapping[str, Val]
) -> Val:
    if _is_numeric(callee) and (result := complexes.call(t, function, target, arguments, named)):
        return result
    if isinstance(callee, np.ufunc):
        return ufuncs.call(t, callee, arguments, named)
    if isinstance(callee, Primitive):
        if problem := _binding_problem(callee, len(arguments), tuple(named)):
            raise misfit(describe(function), *problem)
        return callee.run(t, *arguments, **named) or NONE
    variables = _bind(t, callee, arguments, named, describe(function) if callee is not function else None)
    if callee.scope.yields:
        return generators.pending(t, callee, variables)
    if outlining.is_due(t, callee, variables):
        return outlining.call(t, callee, variables)
    return inline(t, callee, variables)


@functools.lru_cache(maxsize=1024)
def _binding_problem(callee: Primitive, count: int, keywords: tuple[str, ...]) -> tuple[str, ...]:
    """The problem, if there is one, and perhaps a hint."""
    try:
        callee.signature.bind(None, *range(count), **dict.fromkeys(keywords))
    except TypeError as error:
        nameable = [p.name for p in catalogue.parameters(callee) if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
        unknown = [keyword for keyword in keywords if keyword not in nameable]
        return (str(error), suggestions.for_keyword(unknown[0], nameable)) if unknown else (str(error),)
    return ()


def _is_numeric(callee: _Callee) -> bool:
    if isinstance(callee, Closure):
        return callee.parent.is_numeric
    return isinstance(callee, np.ufunc) or not is_generic(callee.run)


def is_exception_class(target: object) -> bool:
    return isinstance(target, type) and issubclass(target, BaseException)


def require_callable(t: Tracer, function: Val) -> Any:
    """What is compiled for a function: a Python function, a primitive, a ufunc, a partial or a class."""
    if isinstance(function, Closure | Method | Choice) or objects.special(t, function, "__call__"):
        return function
    if not isinstance(function, Static) or not callable(function.value):
        t.wrong_type(function, "a function")
    target = getattr(function.value, "numpy_type", function.value)
    if hasattr(target, "cache_info"):  # from functools.cache
        target = target.__wrapped__
    load_prelude()
    if isinstance(target, Hashable) and target in FUNCTIONS:
        return FUNCTIONS[target]
    if external := external_of(target):
        return externs.primitive(external)
    if isinstance(target, Primitive | np.ufunc | functools.partial | Jitted) or is_exception_class(target):
        return target
    if isinstance(target, FunctionType) and not is_library(target):
        return target
    if isinstance(target, type) and is_model_class(target):
        return target
    if isinstance(target, BuiltinMethodType) and isinstance(target.__self__, str):
        method = {"format": strings.format_method, "join": strings.join_method}.get(target.__name__)
        return functools.partial(method, target.__self__) if method else functools.partial(at_build_time, target)
    owner = target.__self__ if isinstance(target, BuiltinMethodType) else None
    if isinstance(owner, np.ufunc) and (unbound := getattr(np.ufunc, target.__name__)) in FUNCTIONS:
        return functools.partial(unbound, owner)
    raise CompileError(f"{describe(function)}() is not supported", hint=suggestions.for_function(target))


@Primitive
def at_build_time(t: Tracer, function: Val, *arguments: Val) -> Val:
    """Call a function in CPython."""
    what = f"the argument of {describe(function)}()"
    given = [static_value(heap.contents(t, argument), what) for argument in arguments]
    try:
        return lift(t, static_value(function)(*given))
    except (TypeError, ValueError, ArithmeticError, LookupError) as error:
        raise CompileError(str(error), hint="check the arguments of this call") from None


def is_library(function: FunctionType) -> bool:
    return not (is_users(function) or Frame(function).in_prelude)


def closure_of(t: Tracer, function: FunctionType) -> Closure:
    defaults = defaults_of(function).values()
    root = t.program.roots.setdefault(function, Frame(function))
    return Closure(tuple(lift(t, default) for default in defaults), definition(function), root)


def _bind(
    t: Tracer, closure: Closure, arguments: Sequence[Val], keywords: Mapping[str, Val], name: str | None
) -> dict[str, Val]:
    declared, name = closure.scope.arguments, name or closure.scope.name
    positional = [parameter.arg for parameter in (*declared.posonlyargs, *declared.args)]
    nameable = [parameter.arg for parameter in (*declared.args, *declared.kwonlyargs)]
    variables = dict(zip(positional, arguments, strict=False))
    if declared.vararg:
        variables[declared.vararg.arg] = Tuple(tuple(arguments[len(positional) :]))
    elif len(arguments) > len(positional):
        raise misfit(name, f"it takes at most {len(positional)} positional arguments, not {len(arguments)}")
    if declared.kwarg:
        others = {keyword: value for keyword, value in keywords.items() if keyword not in nameable}
        keywords = {keyword: value for keyword, value in keywords.items() if keyword not in others}
        with t.at_site(declared.kwarg):
            variables[declared.kwarg.arg] = heap.new(t, Dict(tuple(others.values()), tuple(others)))
    for keyword in keywords:
        if keyword not in nameable:
            raise misfit(name, f"the keyword '{keyword}' is not supported", suggestions.for_keyword(keyword, nameable))
        if keyword in variables:
            raise misfit(name, f"'{keyword}' is given twice")
    variables = dict(zip(closure.scope.defaulted, closure.items, strict=False)) | variables | dict(keywords)
    if missing := [parameter for parameter in (*positional, *nameable) if parameter not in variables]:
        raise misfit(name, f"the argument '{missing[0]}' is missing")
    return variables


def bound(name: str, signature: inspect.Signature, /, *arguments: Any, **keywords: Val) -> inspect.BoundArguments:
    """For a function that is not traced from its source."""
    try:
        return signature.bind(*arguments, **keywords)
    except TypeError as error:
        raise misfit(name, str(error)) from None


def misfit(name: str, problem: str, hint: str = "check the arguments against its parameters") -> CompileError:
    return CompileError(f"in this call of {name}(), {problem}", hint=hint)


def inline(t: Tracer, closure: Closure, variables: Mapping[str, Val], consumer: Consumer | None = None) -> Val:
    """The function's result, which may be a `Conflict`."""
    limits.CALL_DEPTH.require(len(t.inlining))
    scope, parent, start = closure.scope, closures.surroundings(t, closure), t.program.effort.values
    frame = Frame(parent.function, scope, parent, t.b.span if t.inlining else None, consumer=consumer)
    # Each branch and call takes time for every variable in the state, so those that are out of reach are put aside.
    aside = None
    if len(t.state) > _FEW_VARIABLES and not (t.attempts or consumer or parent.parent) and _are_plain(variables):
        aside, t.state = t.state, {}
    t.state.update({Cell(frame, name): value for name, value in variables.items()})
    t.inlining.append(scope)
    try:
        with t.within(frame):
            result = statements.run_body(t, scope.body)
        t.program.inlined[scope].append(t.program.effort.values - start)
        result = closures.leave(t, frame, result)
        return result if parent is closure.parent else closures.leave(t, parent, result)
    finally:
        t.inlining.pop()
        if aside is not None:
            aside.update(t.state)
            t.state = aside


def _are_plain(variables: Mapping[str, Val]) -> bool:
    """Whether they lead to no cell of the state."""
    found = (part for value in variables.values() for part in parts(value))
    return all(type(part) in (Number, Array, Tuple, Slice, Complex) or part == NONE for part in found)
