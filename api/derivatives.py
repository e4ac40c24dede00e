"""Derivatives that a model takes itself. They nest. Called from CPython, each compiles its function first."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

_R = TypeVar("_R")


def grad(f: Callable[..., Any], /) -> Callable[..., Any]:
    """The function that gives the gradient of `f`, which returns a float, for its first argument."""
    return functools.partial(gradient_at, f)


def gradient_at(f: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
    from adcc import transforms

    return transforms.gradient(f, args, keywords)


def vjp(f: Callable[..., _R], /, *args: Any) -> tuple[_R, Callable[[Any], tuple[Any, ...]]]:
    """`f(*args)`, and a function from a seed that is shaped like it to a gradient for each argument."""
    from adcc import transforms

    return transforms.vjp(f, args)


def jvp(f: Callable[..., _R], args: Sequence[Any], tangents: Sequence[Any]) -> tuple[_R, Any]:
    """`f(*args)`, and its derivative in the direction of `tangents`, which has an item for each argument."""
    from adcc import transforms

    return transforms.jvp(f, args, tangents)
