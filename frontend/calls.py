"""Calls: what a callable stands for, the binding of arguments, and inlining."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Mapping, Sequence
from types import FunctionType
from typing import Any

import numpy as np

from adcc.frontend import outlining, statements, ufuncs
from adcc.frontend.constants import lift
from adcc.frontend.merging import forget
from adcc.frontend.registry import FUNCTIONS, Primitive
from adcc.frontend.scopes import Frame, Scope, definition
from adcc.frontend.tracer import Cell, Tracer
from adcc.frontend.values import NONE, Closure, Method, Raisable, Static, Tuple, Val, describe
from adcc.ir.nodes import values_made
from adcc.ir.source import CompileError

_LIBRARIES = {"adcc", "numpy", "scipy", *sys.stdlib_module_names}
_MAX_NESTING = 200


def call(t: Tracer, function: Val, arguments: Sequence[Val], keywords: Mapping[str, Val] | None = None) -> Val:
    keywords = keywords or {}
    if isinstance(function, Method):
        return call(t, function.items[0], [*function.items[1:], *arguments], keywords)
    target = function if isinstance(function, Closure) else require_callable(t, function)
    if is_exception_class(target):
        return Raisable((function, *arguments))
    closure = closure_of(t, target) if isinstance(target, FunctionType) else target
    if not isinstance(closure, Closure) or closure.parent.in_prelude:
        arguments = [t.present(argument) for argument in arguments]
        keywords = {name: t.present(argument) for name, argument in keywords.items()}
    if isinstance(closure, np.ufunc):
        return ufuncs.call(t, closure, arguments, keywords)
    if isinstance(closure, Primitive):
        try:
            closure.signature.bind(t, *arguments, **keywords)
        except TypeError as error:
            raise _misfit(describe(function), str(error)) from None
        return closure.run(t, *arguments, **keywords) or NONE
    variables = _bind(closure, arguments, keywords, describe(function) if closure is not function else None)
    if outlining.is_due(t, closure):
        return outlining.call(t, closure, variables)
    return inline(t, closure.scope, closure.parent, variables)


def is_exception_class(target: object) -> bool:
    return isinstance(target, type) and issubclass(target, BaseException)


def require_callable(t: Tracer, function: Val) -> Any:
    """What is compiled for a function: a Python function, a primitive, a ufunc or an exception class."""
    if isinstance(function, Closure | Method):
        return function
    if not isinstance(function, Static) or not callable(function.value):
        t.wrong_type(function, "a function")
    target = getattr(function.value, "numpy_type", function.value)
    if hasattr(target, "cache_info"):  # functools.cache changes no result
        target = target.__wrapped__
    if isinstance(target, Hashable) and target in FUNCTIONS:
        return FUNCTIONS[target]
    if isinstance(target, Primitive | np.ufunc) or is_exception_class(target):
        return target
    if isinstance(target, FunctionType) and (Frame(target).in_prelude or not _is_library(target)):
        return target
    if isinstance(target, type) and target.__module__.partition(".")[0] not in _LIBRARIES:
        raise CompileError("objects of classes are not supported", hint="pass their fields separately, or as a tuple")
    raise CompileError(
        f"{describe(function)}() is not supported",
        hint="write it with loops and the functions in docs/language.md, or call it at the top of the module",
    )


def _is_library(function: FunctionType) -> bool:
    """A user's module may have the name of a standard one, but it does not lie where Python is installed."""
    package = str(function.__globals__.get("__name__")).partition(".")[0]
    installed = function.__code__.co_filename.startswith((sys.base_prefix, sys.prefix, "<frozen"))
    return package in _LIBRARIES and (installed or package not in sys.stdlib_module_names)


def closure_of(t: Tracer, function: FunctionType) -> Closure:
    defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    return Closure(tuple(lift(t, default) for default in defaults), definition(function), Frame(function))


def _bind(closure: Closure, arguments: Sequence[Val], keywords: Mapping[str, Val], name: str | None) -> dict[str, Val]:
    declared, name = closure.scope.arguments, name or closure.scope.name
    positional = [parameter.arg for parameter in (*declared.posonlyargs, *declared.args)]
    nameable = [parameter.arg for parameter in (*declared.args, *declared.kwonlyargs)]
    variables = dict(zip(positional, arguments, strict=False))
    if declared.vararg:
        variables[declared.vararg.arg] = Tuple(tuple(arguments[len(positional) :]))
    elif len(arguments) > len(positional):
        raise _misfit(name, f"it takes at most {len(positional)} positional arguments, not {len(arguments)}")
    for keyword in keywords:
        if keyword not in nameable:
            raise _misfit(name, f"the keyword '{keyword}' is not supported")
        if keyword in variables:
            raise _misfit(name, f"'{keyword}' is given twice")
    variables = dict(zip(closure.scope.defaulted, closure.items, strict=False)) | variables | dict(keywords)
    if missing := [parameter for parameter in (*positional, *nameable) if parameter not in variables]:
        raise _misfit(name, f"the argument '{missing[0]}' is missing")
    return variables


def _misfit(name: str, problem: str) -> CompileError:
    return CompileError(f"in this call of {name}(), {problem}", hint="check the arguments against its parameters")


def inline(t: Tracer, scope: Scope, parent: Frame, variables: Mapping[str, Val]) -> Val:
    """The function's result, which may be a `Conflict`."""
    if len(t.inlining) > _MAX_NESTING:
        raise CompileError("calls are nested too deeply", hint="use a loop")
    frame, start = Frame(parent.function, scope, parent, t.b.span if t.inlining else None), values_made()
    t.state.update({Cell(frame, name): value for name, value in variables.items()})
    t.inlining.append(scope)
    try:
        with t.within(frame):
            result = statements.run_body(t, scope.body)
    finally:
        t.inlining.pop()
    t.program.inlined[scope].append(values_made() - start)
    forget(t, frame, result)
    return result
