"""`f(*items)`. Where the number of items is known only at run time, the function's parameters say what it must be."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Collection, Sequence
from types import FunctionType

import numpy as np

from adcc.frontend import calls, iteration, objects
from adcc.frontend.tracer import Tracer
from adcc.frontend.values import Closure, Limit, Method, Stream, Val
from adcc.ir.nodes import Const, integer
from adcc.ir.ops import Status, failure

# CPython would take more items, for parameters with defaults.
_MISCOUNT = failure(Status.BAD_SHAPE, Limit("TypeError"), "this call needs {} items after `*`, but there are {}")


def spread(t: Tracer, function: Val, given: Sequence[Stream | list[Val]], keywords: Collection[str]) -> list[Val]:
    """The positional arguments. They are `given` in lists, and in streams whose lengths are not known."""
    known = sum(len(part) for part in given if isinstance(part, list))
    streams = [part for part in given if isinstance(part, Stream)]
    names = _required(t, function) if len(streams) == 1 else None
    count = len([name for name in names if name not in keywords]) - known if names else 0
    if count > 0:
        t.check(t.b.op("eq", streams[0].length, integer(count)), _MISCOUNT, integer(count), streams[0].length)
    parts = (part if isinstance(part, list) else iteration.unpacked(t, part, max(count, 0) or None) for part in given)
    return [item for part in parts for item in part]


def starred(t: Tracer, iterable: Val, later: Sequence[ast.expr]) -> Stream | list[Val]:
    """A stream is read after the `later` arguments, so it is copied if they make calls, which may write to it."""
    stream = iteration.consume(t, iterable)
    if isinstance(stream.length, Const):
        return iteration.unpacked(t, stream)
    if any(isinstance(node, ast.Call) for argument in later for node in ast.walk(argument)):
        return iteration.consume(t, iteration.collected(t, stream, tuple))
    return stream


def _required(t: Tracer, function: Val) -> list[str] | None:
    """The parameters that must be given and can be by position, unless it takes any number."""
    if isinstance(function, Method):
        names = _required(t, function.items[0])
        return names and names[1:]
    if method := objects.special(t, function, "__call__"):
        return _required(t, method)
    target = calls.require_callable(t, function)
    if isinstance(target, np.ufunc):
        return [""] * target.nin
    if isinstance(target, Closure):
        declared = target.scope.arguments
        names = [each.arg for each in (*declared.posonlyargs, *declared.args) if each.arg not in target.scope.defaulted]
        return None if declared.vararg else names
    if not isinstance(target, FunctionType | type) or calls.is_exception_class(target):
        return None
    parameters = inspect.signature(target, follow_wrapped=False).parameters.values()
    names = [p.name for p in parameters if p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD]
    return None if any(p.kind is p.VAR_POSITIONAL for p in parameters) else names
