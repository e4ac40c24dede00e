"""Compares the result and the arguments after a call, in each mode, with CPython's."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from adcc.checking.arguments import described
from adcc.checking.cases import RESULT, Case, Outputs, element
from adcc.checking.reference import Reference, Survey, run
from adcc.checking.trees import Path, field_of, spelled
from adcc.checking.verdicts import Outcome, Row, Verdict, worst

_TOLERANCES = {False: 1e-10, True: 1e-5}  # by whether float32 is in use
_MARGIN = 20
_RESOLUTION = 5e-3


def value_rows(survey: Survey, case: Case, expected: Outputs, modes: dict[str, Callable[[], Outputs]]) -> list[Row]:
    """One for the result, and one for each parameter or field that is written."""
    comparison, verdicts = _Comparison(survey, case, expected), defaultdict[str, dict[str, Verdict]](dict)
    for mode, compute in modes.items():
        try:
            got = compute()
        except Exception as error:
            verdicts[RESULT][mode] = Verdict(Outcome.MISMATCH, None, f"it raises {described(error)}; CPython does not")
            continue
        by_field = defaultdict(list)
        for path in expected | got:
            by_field[RESULT if path[0] == RESULT else field_of(path)].append(comparison.verdict(path, got.get(path)))
        for name, found in by_field.items():
            verdicts[name][mode] = worst(found)
    written = {
        field_of(path) for path, leaf, _ in case.leaves(case.arguments(case.point)) if leaf.written or leaf.rebound
    }

    def size(name: str) -> int:
        return sum(value.size for path, value in expected.items() if name in (path[0], field_of(path)))

    rows = {
        name: Row("value" if name == RESULT else f"value of {name}", size(name), found)
        for name, found in verdicts.items()
    }
    return [row for name, row in rows.items() if name in (RESULT, *written) or row.outcome is not Outcome.OK]


class _Comparison:
    def __init__(self, survey: Survey, case: Case, expected: Outputs) -> None:
        self._survey, self._case, self._expected = survey, case, expected

    def verdict(self, path: Path, got: NDArray[Any] | None) -> Verdict:
        want = self._expected.get(path)
        if got is None or want is None or got.shape != want.shape:
            mine, theirs = ("absent" if each is None else f"of shape {each.shape}" for each in (got, want))
            return Verdict(Outcome.MISMATCH, None, f"{spelled(path)} is {mine}, and under CPython {theirs}")
        if want.dtype.kind not in "biuf":
            return Verdict(Outcome.UNKNOWN, None, f"under CPython, {spelled(path)} does not fit a real number's type")
        gap = _gap(got, want)
        if not gap.any():
            return Verdict(Outcome.OK, 0.0)
        size = np.where(np.isfinite(want), np.abs(want.astype(float)), 0.0)
        difference = float(gap.max() / max(size.max(), np.abs(got[np.isfinite(got)]).max(initial=0), 1e-300))
        allowed = _TOLERANCES[self._survey.is_narrow] * size * (got.dtype.kind == "f")
        if (gap <= allowed).all():
            return Verdict(Outcome.OK, difference)
        others = [each[path] for each in self._within_rounding if path in each and each[path].shape == want.shape]
        spread = np.max([0 * size, *(_gap(other, want) for other in others)], axis=0)
        is_wrong = gap > allowed + _MARGIN * (spread + np.median(spread) + np.finfo(float).eps * size.max())
        at = int(np.argmax(np.where(is_wrong, gap, 0) if is_wrong.any() else gap))
        reason = f"{element(path, want.shape, at)} is {got.flat[at]}, and under CPython {want.flat[at]}"
        if is_wrong.any():
            return Verdict(Outcome.MISMATCH, difference, reason)
        if difference > _RESOLUTION:
            return Verdict(Outcome.UNKNOWN, difference, f"{reason}, but rounding alone changes it that much")
        return Verdict(Outcome.OK, difference)

    @functools.cached_property
    def _within_rounding(self) -> list[Outputs]:
        """What CPython gives if it rounds in other ways. Cancellation and chaos show in how far these are apart."""
        found = [Reference(self._survey, self._case, self._case.point).outputs or {}]
        for point in self._case.jiggled(self._case.point):
            with suppress(Exception, SystemExit):
                found.append(run(self._survey.function, self._case, point))
        return found


def _gap(a: NDArray[Any], b: NDArray[Any]) -> NDArray[np.float64]:
    """0 between two NaNs, and infinite between a NaN and a number."""
    gap = np.maximum(np.abs(a.astype(float) - b.astype(float)), np.finfo(float).smallest_subnormal)
    return np.where((a == b) | ((a != a) & (b != b)), 0.0, np.where(np.isnan(gap), np.inf, gap))
