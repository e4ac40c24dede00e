"""Python's format specs for numbers, as far as `print` takes them."""

from __future__ import annotations

import re
from typing import NamedTuple

from adcc.ir.source import CompileError

_SPEC = re.compile(r"(?:(.)?([<>=^]))?([-+ ])?(z)?(#)?(0)?([0-9]*)([,_])?(?:\.([0-9]+))?([bdeEfFgGoxX%])?", re.DOTALL)
MOST_PLACES, _MOST_DIGITS, _MOST_WIDTH = 1000, 17, 1 << 20


class NumberFormat(NamedTuple):
    fill: str
    align: str
    sign: str  # what goes before a number that is not negative
    positive_zero: bool
    alternate: bool
    width: int
    separator: str
    precision: int | None
    kind: str  # "" if the spec names none


def number_format(spec: str) -> NumberFormat:
    """For a spec that CPython accepts."""
    if match := _SPEC.fullmatch(spec):
        fill, align, sign, z, alternate, zero, width, separator, precision, kind = match.groups("")
        found = NumberFormat(
            fill=fill or zero or " ",
            align=align or ("=" if zero else ">"),
            sign=sign.strip("-"),
            positive_zero=bool(z),
            alternate=bool(alternate),
            width=int(width or 0),
            separator=separator,
            precision=int(precision) if precision else None,
            kind=kind,
        )
        fits = found.width <= _MOST_WIDTH and (found.precision or 0) <= (MOST_PLACES if kind else _MOST_DIGITS)
        fits &= not "\ud800" <= found.fill <= "\udfff"  # UTF-8 has no surrogates
        if fits and not (alternate and kind in "gG"):  # or with no kind; glibc's %#g can lose its zeros
            return found
    raise CompileError(
        f"the format {spec!r} is not supported for a value that is known only at run time",
        hint=f"end it in one of b d e E f F g G o x X %, use no # with g, and keep the precision to {MOST_PLACES}",
    )
