"""Puts code for several CPUs in one module, for `--cpu portable`.

A variant has its own copy of each function that is compiled for its CPU, and shares all else: constants, the runtime
and the pool. It is entered only from the exported functions, with scalars, so no vector passes between variants.
"""

from __future__ import annotations

import re

from adcc.codegen.assembly import TUNED, Unit

_SYMBOL = r'@(?:"[^"]*"|[-\w.$]+)'
_TUNED_HEADING = re.compile(rf"^(define [^@\n]*({_SYMBOL}).*){TUNED}(?=(?: !dbg !\d+)? {{$)", re.MULTILINE)


def group_of(position: int) -> str:
    """The attributes of the functions of a variant."""
    return f"#{position + 1}" if position else TUNED


def symbol_in(unit: Unit, position: int, symbol: str) -> str:
    """A variant's copy of a function, as a profile shows it."""
    name = symbol[1:].strip('"')
    return f'@"{name}.{unit.variants[position].target.cpu}"' if position else symbol


def merge_variants(unit: Unit) -> None:
    for position in range(1, len(unit.variants)):
        _merge(unit, position)


def _merge(unit: Unit, position: int) -> None:
    texts = unit.variants[position].globals
    headings = {key: found for key, text in texts.items() if (found := _TUNED_HEADING.search(text))}
    renamed = {found[2]: symbol_in(unit, position, found[2]) for found in headings.values()}
    for key, text in texts.items():
        if key in headings:
            text = _TUNED_HEADING.sub(rf"\1{group_of(position)}", text)
            unit.globals[renamed[key]] = re.sub(_SYMBOL, lambda found: renamed.get(found[0], found[0]), text)
        else:
            unit.globals.setdefault(key, text)
