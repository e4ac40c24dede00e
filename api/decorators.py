"""The marks that a model puts on its functions and values. Under CPython, none of them changes a result."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar, overload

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
        setattr(function, _OPTIONS, options)
        return function

    return mark if function is None else mark(function)


def export_options(function: object) -> ExportOptions | None:
    """What `@export` was given, or None if the function is not marked."""
    options = getattr(function, _OPTIONS, None)
    return options if isinstance(options, ExportOptions) else None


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
