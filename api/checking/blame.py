"""Says where to look for the cause of a mismatch."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from adcc.checking.reference import code_of
from adcc.checking.verdicts import Outcome, Row
from adcc.external import external_of
from adcc.ir.source import CompileError, Span
from adcc.rules import Rules, suspended

_OURS = "no custom rule is to blame; unless the model keeps state, please report this as a fault in adcc"


def for_values(rows: Sequence[Row], on_path: Sequence[Rules]) -> str:
    modes = {mode for _, mode in _mismatches(rows)}
    if "primal" in modes:
        externals = ", ".join(_name(each) for each in on_path if external_of(each.plain))
        return f"compare the C function with the Python body of {externals}" if externals else _OURS
    kinds = {"jvp" if mode == "forward" else "augmented" for mode in modes}
    return _look_at(on_path, kinds | {"reverse"} if "combined" in modes and "split" not in modes else kinds)


def for_derivatives(rows: Sequence[Row], on_path: Sequence[Rules], rebuilt: Callable[[], Sequence[Row]]) -> str:
    """Of several functions with rules, the guilty are those without whose rules a mismatch goes away."""
    wrong = _mismatches(rows)

    def is_guilty(rules: Rules) -> bool:
        try:
            with suspended(rules):
                return bool(wrong - _mismatches(rebuilt()))
        except CompileError:  # the body may be what cannot be differentiated
            return False

    suspects = [each for each in on_path if each.given]
    if len(suspects) > 1:
        suspects = list(filter(is_guilty, suspects)) or suspects
    is_reverse = any(mode in ("combined", "split") for _, mode in wrong)
    is_forward = any(mode == "forward" for _, mode in wrong)
    kinds = {"augmented", "reverse"} if is_reverse else set()
    return _look_at(suspects, kinds | {"jvp"} if is_forward else kinds or {"augmented", "reverse", "jvp"})


def titles(on_path: Iterable[Rules]) -> list[str]:
    return list(dict.fromkeys(f"{_name(each)} ({', '.join(each.given)})" for each in on_path if each.given))


def _mismatches(rows: Sequence[Row]) -> set[tuple[str, str]]:
    return {(row.subject, mode) for row in rows for mode, each in row.modes.items() if each.outcome is Outcome.MISMATCH}


def _look_at(suspects: Sequence[Rules], kinds: set[str]) -> str:
    places = [
        f"the {kind} rule of {_name(rules)} at {_place(rules, kind)}"
        for rules in suspects
        for kind in rules.given
        if kind in kinds
    ]
    return f"look at {', and '.join(dict.fromkeys(places))}" if places else _OURS


def _name(rules: Rules) -> str:
    return f"{rules.plain.__name__}()"


def _place(rules: Rules, kind: str) -> str:
    code = getattr(rules.given[kind], "__code__", code_of(rules))
    return Span(code.co_filename, code.co_firstlineno).place
