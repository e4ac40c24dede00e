"""The marks that a model puts on its functions and values. Under CPython, none of them changes a result."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar, overload

from adcc.jitted import JitOptions, Jitted, unjitted

_T = TypeVar("_T")
_F = TypeVar("_F", bound=Callable[..., Any])
_OPTIONS = "__adcc_export__"


@dataclass(frozen=True)
class ExportOptions:
    """None stands for every parameter."""

    wrt: tuple[str, ...] | None = None
    modified_between: tuple[str, ...] | None = None
    modes: tuple[str, ...] = ()


@overload
def export(function: _F, /) -> _F: ...
@overload
def export(
    *, wrt: Iterable[str] | None = None, modified_between: Iterable[str] | None = None, modes: Iterable[str] = ()
) -> Callable[[_F], _F]: ...
def export(
    function: _F | None = None,
    /,
    *,
    wrt: Iterable[str] | None = None,
    modified_between: Iterable[str] | None = None,
    modes: Iterable[str] = (),
) -> _F | Callable[[_F], _F]:
    """Make a function part of the library.

    `wrt` names the only parameters and fields ("market.vol") that have a derivative. `modified_between` names the only
    arguments that the caller may change or free between `augmented` and `reverse`; a tape may point into the others.
    """
    options = ExportOptions(
        _names("wrt", wrt), _names("modified_between", modified_between), _names("modes", modes) or ()
    )

    def mark(function: _F) -> _F:
        if not callable(function):
            raise TypeError('adcc.export takes its options by keyword, as in @adcc.export(wrt=("x",))')
        setattr(unjitted(function), _OPTIONS, options)
        return function

    return mark if function is None else mark(function)


def export_options(function: object) -> ExportOptions | None:
    """What `@export` was given, or None if the function is not marked."""
    try:
        options = getattr(function, _OPTIONS, None)
    except Exception:  # any of a model's globals is asked, and a `__getattr__` may raise KeyError, say
        return None
    return options if isinstance(options, ExportOptions) else None


@overload
def jit(function: Callable[..., Any], /, **options: Any) -> Jitted: ...
@overload
def jit(**options: Any) -> Callable[[Callable[..., Any]], Jitted]: ...
def jit(function: Callable[..., Any] | None = None, /, **options: Any) -> Jitted | Callable[..., Jitted]:
    """The function as `adcc.load` would give it, built at its first call and cached by content in $ADCC_CACHE_DIR.

    Types that annotations do not give are taken from each call. The options are `wrt`, `modified_between` and `modes`,
    as for `export`, and `cpu` and `link`, as for `build`.
    """
    if unknown := options.keys() - {*JitOptions._fields}:
        raise TypeError(f"adcc.jit has no option '{min(unknown)}'; its options are {', '.join(JitOptions._fields)}")
    given = {name: value for name, value in options.items() if value is not None}
    if not isinstance(given.get("cpu", ""), str):
        raise TypeError(f'cpu takes a name, as in cpu="portable", not {given["cpu"]!r}')
    if link := given.get("link"):
        given["link"] = [os.fspath(each) for each in ([link] if isinstance(link, str | os.PathLike) else link)]
    given |= {name: _names(name, value) for name, value in given.items() if name != "cpu"}

    def wrap(function: Callable[..., Any]) -> Jitted:
        if not callable(function) or isinstance(function, type):
            raise TypeError(f'adcc.jit takes a function, and options by keyword as in wrt="x", not {function!r}')
        earlier = function._options if isinstance(function, Jitted) else JitOptions()
        return Jitted(unjitted(function), earlier._replace(**given))

    return wrap if function is None else wrap(function)


def stop_gradient(x: _T) -> _T:
    """`x`, with no derivative."""
    return x


def prange(*bounds: int) -> range:
    """`range(*bounds)`. Compiled, the iterations of a `for` over it may run on several threads."""
    return range(*bounds)


def checkpoint(steps: range, snapshots: int | None = None) -> range:
    """`steps`. A loop over it is not taped: the reverse sweep runs it again from at most that many stored states."""
    if snapshots is not None and snapshots < 1:
        raise ValueError("a checkpointed loop needs at least 1 snapshot")
    return steps


def _names(option: str, given: Iterable[str] | None) -> tuple[str, ...] | None:
    if given is None:
        return None
    names = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f'{option} takes names, as in {option}=("a", "b"), not {given!r}')
    return names
