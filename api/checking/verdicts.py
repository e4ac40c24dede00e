"""What a check finds."""

from __future__ import annotations

import enum
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from adcc.ir.source import Span


class Outcome(enum.IntEnum):
    OK = 0
    UNKNOWN = 1
    MISMATCH = 2


class Verdict(NamedTuple):
    outcome: Outcome
    difference: float | None = None  # relative
    reason: str = ""


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=lambda each: (each.outcome, each.difference or 0.0), default=Verdict(Outcome.OK, 0.0))


@dataclass
class Row:
    subject: str  # such as "derivative for x"
    size: int | None
    modes: dict[str, Verdict]

    @property
    def outcome(self) -> Outcome:
        return worst(self.modes.values()).outcome


@dataclass
class Findings:
    """For one function."""

    name: str
    span: Span
    rows: list[Row] = field(default_factory=list)
    rules: list[str] = field(default_factory=list)  # the functions on its path that have any
    notes: list[str] = field(default_factory=list)
    failure: str = ""  # why the function does not return at these arguments
    hint: str = ""  # for a mismatch

    @property
    def outcome(self) -> Outcome:
        return max(row.outcome for row in self.rows)
