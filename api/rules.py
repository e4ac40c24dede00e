"""The decorators that give a function derivatives of the user's choosing. Under CPython, only the function runs."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any, ParamSpec, Protocol, TypeVar, cast

_P = ParamSpec("_P")
_R_co = TypeVar("_R_co", covariant=True)
_F = TypeVar("_F", bound=Callable[..., Any])
_RULES = "__adcc_rules__"


@dataclass(eq=False)
class Rules:
    function: object
    plain: Callable[..., Any]  # the same function, without them
    inactive: bool = False
    given: dict[str, Callable[..., Any]] = field(default_factory=dict)  # by the name of their decorator

    def register(self, kind: str, rule: _F) -> _F:
        if not callable(rule):
            raise TypeError(f".{kind} takes a function, not {rule!r}")
        self.given[kind] = rule
        return rule


class Custom(Protocol[_P, _R_co]):
    def __call__(self, *args: _P.args, **kwargs: _P.kwargs) -> _R_co: ...

    def augmented(self, rule: _F, /) -> _F:
        """`rule(config, *args)` returns the result, and whatever the reverse rule needs."""

    def reverse(self, rule: _F, /) -> _F:
        """`rule(config, kept, seed, *args)` returns a gradient or None for each parameter."""

    def jvp(self, rule: _F, /) -> _F:
        """`rule(config, args, tangents)` returns the result and its tangent."""


def custom(function: Callable[_P, _R_co]) -> Custom[_P, _R_co]:
    """Take a function's derivatives from the rules that its `.augmented`, `.reverse` and `.jvp` are given."""
    marked = unmarked_copy(function, "custom")
    rules = Rules(marked, function)
    setattr(marked, _RULES, rules)
    for kind in ("augmented", "reverse", "jvp"):
        setattr(marked, kind, functools.partial(rules.register, kind))
    return cast("Custom[_P, _R_co]", marked)


def inactive(function: _F) -> _F:
    """What the function returns or writes has no derivative."""
    marked = unmarked_copy(function, "inactive")
    setattr(marked, _RULES, Rules(marked, function, inactive=True))
    return cast("_F", marked)


def rules_of(function: object) -> Rules | None:
    """None also for a wrapper, to which `functools.wraps` has copied the attributes of a function with rules."""
    rules = getattr(function, _RULES, None)
    return rules if isinstance(rules, Rules) and rules.function is function else None


@contextmanager
def suspended(rules: Rules) -> Iterator[None]:
    """Meanwhile, the function is compiled and differentiated like any other."""
    delattr(rules.function, _RULES)
    try:
        yield
    finally:
        setattr(rules.function, _RULES, rules)


def unmarked_copy(function: object, decorator: str) -> FunctionType:
    """The original keeps its own derivatives, so that a rule can call it."""
    if not isinstance(function, FunctionType):
        raise TypeError(f"adcc.{decorator} takes a function made by def or lambda, not {function!r}; wrap it in one")
    code = function.__code__.replace()  # a frame shows only its code, and `adcc check` must tell who is running
    copy = FunctionType(code, function.__globals__, None, function.__defaults__, function.__closure__)
    for name in (*functools.WRAPPER_ASSIGNMENTS, "__kwdefaults__"):
        setattr(copy, name, getattr(function, name))
    vars(copy).update(vars(function))
    return copy
