"""Makes CPython treat as constants what `stop_gradient` and inactive functions give, as derivatives do.

One run is recorded. In later runs, at other arguments, each such call gives and writes what it did then.
"""

from __future__ import annotations

import copy
import functools
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import CellType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from adcc.rules import unmarked_copy

_Key = tuple[Any, ...]


class Diverged(BaseException):
    """The run took another path than the recorded one. No handler of the model's is to catch this."""


class _Call(NamedTuple):
    site: tuple[Any, int]
    result: Any
    written: dict[_Key, Any]  # which elements
    floats: dict[_Key, Any]  # all that it could reach, afterwards


class Recording:
    def __init__(self, functions: Iterable[FunctionType]) -> None:
        self._functions, self._calls = list(functions), list[_Call]()
        self._replay: Iterator[_Call] | None = None
        self._is_recorded = self._is_inside = False

    @contextmanager
    def run(self) -> Iterator[None]:
        self._replay = iter(self._calls) if self._is_recorded else None
        self._is_recorded = True
        with ExitStack() as stack:
            for function in self._functions:
                plain = unmarked_copy(function, "inactive")
                stack.enter_context(_diverted(function, functools.partial(self._call, plain)))
            yield
        if self._replay and next(self._replay, None):
            raise Diverged

    def _call(self, plain: FunctionType, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        caller = sys._getframe(2)
        if self._is_inside or caller.f_globals.get("__name__", "").startswith("adcc."):
            return plain(*args, **keywords)
        site, reach = (caller.f_code, caller.f_lasti), (args, keywords, plain)
        before = {key: (value, np.copy(value)) for key, value in _floats(reach).items()}
        self._is_inside = True
        try:
            result = plain(*args, **keywords)
        finally:
            self._is_inside = False
        after = _floats(reach)
        written = {key: _changes(value, *before.get(key, (None, None))) for key, value in after.items()}
        if self._replay is None:
            self._calls.append(_Call(site, copy.deepcopy(result), written, copy.deepcopy(after)))
            return result
        then = next(self._replay, None)
        if then is None or then.site != site or _shapes(then.floats) != _shapes(after):
            raise Diverged

        def held(key: _Key, value: Any) -> Any:
            if not np.any(where := written[key] | then.written[key]):
                return value
            if isinstance(value, np.ndarray) and key in before and value is before[key][0]:
                np.copyto(value, then.floats[key], where=where)
                return value
            return copy.copy(then.floats[key])

        _mapped(reach, held, (), set())
        return copy.deepcopy(then.result)


def _changes(value: Any, earlier: Any, content: Any) -> Any:
    return value is not earlier or (value != content) & (value == value)


def _shapes(floats: dict[_Key, Any]) -> dict[_Key, tuple[int, ...]]:
    return {key: np.shape(value) for key, value in floats.items()}


def _floats(value: Any) -> dict[_Key, Any]:
    found: dict[_Key, Any] = {}
    _mapped(value, found.setdefault, (), set())
    return found


def _mapped(value: Any, change: Callable[[_Key, Any], Any], key: _Key, seen: set[int]) -> Any:
    """Puts what `change` gives in place of each float and array of floats that can be reached from `value`."""
    if isinstance(value, float | complex | np.inexact) or (isinstance(value, np.ndarray) and value.dtype.kind in "fc"):
        return change(key, value)
    if isinstance(value, tuple):
        items = [_mapped(item, change, (*key, position), seen) for position, item in enumerate(value)]
        return value if all(a is b for a, b in zip(items, value, strict=True)) else tuple.__new__(type(value), items)
    if id(value) not in seen and not isinstance(value, type | ModuleType):
        seen.add(id(value))
        for step, item, assign in _slots(value):
            if (changed := _mapped(item, change, (*key, step), seen)) is not item:
                assign(value, step, changed)
    return value


def _slots(value: Any) -> Iterator[tuple[Any, Any, Callable[[Any, Any, Any], None]]]:
    if isinstance(value, list | dict):
        items = enumerate(value) if isinstance(value, list) else value.items()
        yield from [(step, item, type(value).__setitem__) for step, item in items]
        return
    names = [
        *getattr(value, "__dict__", ()),
        *(n for cls in type(value).__mro__ for n in getattr(cls, "__slots__", ())),
    ]
    names = (
        ["__closure__"] if isinstance(value, FunctionType) else ["cell_contents"] * isinstance(value, CellType) or names
    )
    for name in names:
        with suppress(AttributeError, ValueError):  # it is empty
            yield name, getattr(value, name), object.__setattr__


@contextmanager
def _diverted(function: FunctionType, hook: Callable[[tuple[Any, ...], dict[str, Any]], Any]) -> Iterator[None]:
    """Every call goes to `hook`, under whatever name or in whatever closure the model keeps the function."""
    code, defaults = function.__code__, function.__kwdefaults__
    function.__code__, function.__kwdefaults__ = _trampoline(len(code.co_freevars)).__code__, {"_adcc_hook": hook}
    try:
        yield
    finally:
        function.__code__, function.__kwdefaults__ = code, defaults


@functools.cache
def _trampoline(cells: int) -> FunctionType:
    """A function's code can only be replaced by code with as many free variables."""
    names = "".join(f"cell{number}, " for number in range(cells))
    maker = eval(
        f"lambda {names}: lambda *args, _adcc_hook, **keywords: (_adcc_hook(args, keywords), lambda: ({names}))[0]"
    )
    trampoline: FunctionType = maker(*range(cells))
    return trampoline
