"""Derivatives that a model takes itself. They nest to any depth, and work only inside compiled code."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeVar

_R = TypeVar("_R")


def grad(f: Callable[..., Any], /) -> Callable[..., Any]:
    """The function that gives the gradient of `f`, which returns a float, for its first argument."""
    return functools.partial(gradient_at, f)


def gradient_at(f: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
    _refuse("grad")


def vjp(f: Callable[..., _R], /, *args: Any) -> tuple[_R, Callable[[Any], tuple[Any, ...]]]:
    """`f(*args)`, and a function from a seed that is shaped like it to a gradient for each argument."""
    _refuse("vjp")


def jvp(f: Callable[..., _R], args: Sequence[Any], tangents: Sequence[Any]) -> tuple[_R, Any]:
    """`f(*args)`, and its derivative in the direction of `tangents`, which has an item for each argument."""
    _refuse("jvp")


def _refuse(name: str) -> NoReturn:
    raise NotImplementedError(
        f"adcc.{name} works only inside compiled code: call it from an exported function, and run that from its library"
    )
