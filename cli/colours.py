"""Colour for text that is complete without it."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import TextIO

_BOLD, _DIM, _RED, _GREEN, _YELLOW, _CYAN = "1", "2", "1;31", "32", "33", "36"
_PLACE = r"^(?:\S.*?:\d+: |adcc: )?"

# The group of each pattern gets the style.
MESSAGES = {
    rf"{_PLACE}((?:internal )?error:)": _RED,
    rf"{_PLACE}(warning:)": _YELLOW,
    r"^(\S.*?:\d+:) (?:error|warning):": _BOLD,
    r"^\s+(\^~*)$": _GREEN,
    r"^  (hint:)": _CYAN,
}
EXPLANATION = {
    r"^(== .* ==)$": _BOLD,
    r"^([ \d]{5,} \|)": _DIM,
    r"^\S.*?:\d+: (taped|not vectorised|on one thread):": _YELLOW,
    r"^\S.*?:\d+: (no tape|vectorised|on threads):": _GREEN,
    r"^\S.*?:\d+: (recomputed):": _CYAN,
}
CHECK = {
    **MESSAGES,
    r"^(== .* ==)$": _BOLD,
    r"^  \S.*?  (ok)(?:  |$)": _GREEN,
    r"^  \S.*?  (could not tell)(?:  |$)": _YELLOW,
    r"^  \S.*?  (MISMATCH)(?:  |$)": _RED,
}


def is_terminal(stream: TextIO) -> bool:
    """One that understands escape sequences."""
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def has_colour(stream: TextIO) -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    forced = any(os.environ.get(name, "") not in ("", "0") for name in ("FORCE_COLOR", "CLICOLOR_FORCE"))
    return forced or (is_terminal(stream) and os.environ.get("CLICOLOR") != "0")


def painted(text: str, styles: Mapping[str, str], stream: TextIO) -> str:
    """`text` as `stream` should get it."""
    return "\n".join(_painted(line, styles) for line in text.split("\n")) if has_colour(stream) else text


def _painted(line: str, styles: Mapping[str, str]) -> str:
    found = [(match.span(1), style) for pattern, style in styles.items() if (match := re.match(pattern, line))]
    for (start, end), style in sorted(found, reverse=True):
        line = f"{line[:start]}\x1b[{style}m{line[start:end]}\x1b[0m{line[end:]}"
    return line
