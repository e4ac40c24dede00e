"""The rows of the conformance table, and what is checked for each. A family's file has the form

    ROWS = [
        row(lambda a: np.cumsum(a, axis=-1), *ranks(1, 2, 3)),
        row(lambda a, b: np.outer(a, b), (floats(3), floats(4))),
    ]
    test_rows = checks_of(ROWS)

Each case is compared with CPython for values, dtypes, shapes, writes to the arguments and exceptions. The last case is
also tried in the `VARIATIONS`, and its derivatives are checked in reverse, split and forward mode.
"""

from __future__ import annotations

import copy
import linecache
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pytest
from backends import Interpreted
from checking import check_on, noting
from running import Model, flattened, run_interpreted, signature_for, translated

from adcc.ir.interpreter import Failed
from adcc.ir.source import CompileError
from adcc.ir.types import BY_DTYPE
from adcc.pipeline import compile_module
from adcc.stack import on_deep_stack

VARIATIONS = frozenset({"float32", "integers", "short axes", "strided", "views", "derivatives"})
_SHAPES = (), (5,), (3, 4), (2, 3, 4)
_RANDOM = np.random.default_rng(0)
_FIRST_STATE = _RANDOM.bit_generator.state


class Row(NamedTuple):
    f: Model
    cases: list[tuple[Any, ...]]
    ulps: float  # the error allowed, in units in the last place of the largest number in each result
    variations: frozenset[str]

    @property
    def name(self) -> str:
        line = linecache.getline(self.f.__code__.co_filename, self.f.__code__.co_firstlineno)
        return line.partition(": ")[2].strip()[:60] if self.f.__name__ == "<lambda>" else self.f.__name__


def row(f: Model, *cases: Any, ulps: float = 64, without: tuple[str, ...] = ()) -> Row:
    """A case is a tuple of arguments, or the only one. Say in a comment why a variation has no meaning for the row."""
    assert cases and set(without) <= VARIATIONS
    return Row(f, [case if isinstance(case, tuple) else (case,) for case in cases], ulps, VARIATIONS - set(without))


def floats(*shape: int, low: float = -2.0, high: float = 2.0) -> Any:
    """With no extents, a NumPy scalar."""
    return _RANDOM.uniform(low, high, shape)[()]


def ranks(*wanted: int, low: float = -2.0, high: float = 2.0) -> list[Any]:
    """An array of each of these ranks, by default 0 to 3."""
    return [floats(*_SHAPES[rank], low=low, high=high) for rank in wanted or range(4)]


def checks_of(rows: list[Row]) -> Any:
    _RANDOM.bit_generator.state = _FIRST_STATE  # so that a file's numbers do not depend on the files before it

    @pytest.mark.parametrize("row", rows, ids=[row.name for row in rows])
    def test_rows(row):
        on_deep_stack(lambda: verify_row(row))

    return test_rows


def verify_row(row: Row) -> None:
    last, translations = row.cases[-1], {}
    assert not isinstance(_in_cpython(row.f, last), Exception), "the last case must be one that works"
    for what, f, args in [*(("case", row.f, case) for case in row.cases), *_varied(row, last)]:
        with noting(f"{what}: {args!r}"):
            _compare(f, args, row.ulps, translations)
    if "derivatives" in row.variations and any(map(_is_float, flattened(last))):
        module, signature = _translation(row.f, last, translations)
        assert check_on([Interpreted(compile_module(module, replace(signature, modes=("jvp",))))], row.f, *last)


def _is_float(value: Any) -> bool:
    return np.asarray(value).dtype.kind == "f"


def _each(args: Any, change: Any) -> Any:
    return type(args)(_each(item, change) for item in args) if isinstance(args, tuple | list) else change(args)


def _varied(row: Row, args: tuple[Any, ...]) -> Iterator[tuple[str, Model, tuple[Any, ...]]]:
    def typed(change: Any) -> Any:
        return _each(args, lambda a: change(a) if isinstance(a, np.ndarray | np.floating) and _is_float(a) else a)

    def cut(extent: int, to: int) -> Any:
        def shorter(a: Any) -> Any:
            return a[tuple(slice(to if n == extent else None) for n in a.shape)].copy() if np.ndim(a) else a

        return _each(args, shorter)

    extents = sorted({n for a in flattened(args) for n in np.shape(a)})
    variants = [
        ("float32", row.f, typed(lambda a: a.astype(np.float32))),
        ("integers", row.f, typed(lambda a: np.rint(3 * a).astype(np.int64))),
        *(("short axes", row.f, cut(extent, to)) for extent in extents for to in (0, 1)),
        ("strided", _on_strided(row.f), (args,)),
        ("views", _writing_the_result(row.f), (args,)),
    ]
    return (variant for variant in variants if variant[0] in row.variations)


def _with_gaps(a: Any) -> Any:
    if not isinstance(a, np.ndarray):
        return a
    wide = np.zeros((*a.shape, 2), a.dtype)
    wide[::-1, ..., 1] = a
    return wide[::-1, ..., 1]


def _on_strided(f: Model) -> Model:
    def model(args):
        given = tuple(_with_gaps(a) for a in args)
        result = f(*given)
        return given if result is None else (result, given)

    return model


def _writing_the_result(f: Model) -> Model:
    """What is written shows in the arguments just if the result is a view of them."""

    def model(args):
        result = f(*args)
        for part in result if isinstance(result, (tuple, list)) else (result,):
            if isinstance(part, np.ndarray):
                part[...] = 1

    return model


def _in_cpython(f: Model, args: tuple[Any, ...]) -> Any:
    """The result and the arguments afterwards, or the exception."""
    args = copy.deepcopy(args)
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            return f(*args), args
    except Exception as error:
        return error


def _translation(f: Model, args: tuple[Any, ...], translations: dict[Any, Any]) -> Any:
    if (key := (f, signature_for(f, *args).arguments)) not in translations:
        translations[key] = translated(f, *args)
    return translations[key]


def _compare(f: Model, args: tuple[Any, ...], ulps: float, translations: dict[Any, Any]) -> None:
    expected = _in_cpython(f, args)
    try:
        translation = _translation(f, args, translations)
    except CompileError as refusal:
        if isinstance(expected, Exception) or "may share its memory" in refusal.message:
            return
        if all(np.asarray(item).dtype in BY_DTYPE for item in flattened(expected)):
            raise
        return  # NumPy gives a dtype that is not compiled
    ours = copy.deepcopy(args)
    if isinstance(expected, Exception):
        with pytest.raises(Failed) as failed:
            run_interpreted(*translation, *ours)
        assert failed.value.failure.exception.rpartition(":")[2] in [cls.__name__ for cls in type(expected).__mro__]
        return
    actual = run_interpreted(*translation, *ours), ours
    for got, wanted in zip(map(np.asarray, flattened(actual)), map(np.asarray, flattened(expected)), strict=True):
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
        size = (
            np.max(abs(wanted), initial=0, where=abs(wanted) < np.finfo(wanted.dtype).max) if _is_float(wanted) else 0
        )
        np.testing.assert_allclose(got, wanted, rtol=0, atol=ulps * np.spacing(size) if size else 0)
