"""The patterns of `match`."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence

from adcc.frontend import calls, choices, expressions, indexing, iteration, objects, operators, statements
from adcc.frontend.constants import lift
from adcc.frontend.merging import branch
from adcc.frontend.tracer import Tracer
from adcc.frontend.values import Number, Static, Val, python_type, static_value
from adcc.ir.nodes import FALSE, TRUE, Value, integer
from adcc.ir.source import CompileError

_MATCH_THEMSELVES = (bool, int, float, str, tuple, list, dict)


def matches(t: Tracer, subject: Val, pattern: ast.pattern) -> Value:
    if isinstance(pattern, ast.MatchAs | ast.MatchStar):
        inner = getattr(pattern, "pattern", None)
        if pattern.name:
            statements.bind(t, pattern.name, subject)
        return matches(t, subject, inner) if inner else TRUE
    return t.number(choices.distribute(t, [subject], lambda option: Number(_matches(t, option, pattern)), none=True)).ir


def _matches(t: Tracer, subject: Val, pattern: ast.pattern) -> Value:
    if isinstance(pattern, ast.MatchValue):
        return operators.equal(t, subject, expressions.evaluate(t, pattern.value))
    if isinstance(pattern, ast.MatchSingleton):
        return operators.identical(t, subject, lift(t, pattern.value))
    if isinstance(pattern, ast.MatchOr):
        return _until(t, True, [(subject, option) for option in pattern.patterns])
    if isinstance(pattern, ast.MatchSequence):
        return _sequence(t, subject, pattern.patterns)
    if isinstance(pattern, ast.MatchClass):
        return _instance(t, subject, pattern)
    assert isinstance(pattern, ast.MatchMapping)
    if pattern.rest:
        raise CompileError("`**` in a pattern is not supported", hint="read the other keys from the dict")
    keys = [expressions.evaluate(t, key) for key in pattern.keys]
    if python_type(subject) is not dict or any(_lacks(t, subject, key) for key in keys):
        return FALSE
    return _all(t, (indexing.get_item(t, subject, key) for key in keys), pattern.patterns)


def _lacks(t: Tracer, subject: Val, key: Val) -> bool:
    return bool(static_value(operators.compare(t, ast.NotIn(), key, subject), "the key of a pattern"))


def _all(t: Tracer, items: Iterable[Val], patterns: Sequence[ast.pattern]) -> Value:
    return _until(t, False, list(zip(items, patterns, strict=True)))


def _until(t: Tracer, outcome: bool, pairs: list[tuple[Val, ast.pattern]]) -> Value:
    """`outcome` as soon as a pair has it, and else the opposite."""
    if not pairs:
        return FALSE if outcome else TRUE
    holds = matches(t, *pairs[0])
    decided = holds if outcome else t.b.op("not", holds)
    return t.number(branch(t, decided, lambda: lift(t, outcome), lambda: Number(_until(t, outcome, pairs[1:])))).ir


def _sequence(t: Tracer, subject: Val, patterns: Sequence[ast.pattern]) -> Value:
    if not issubclass(python_type(subject), tuple | list | range):
        return FALSE
    star = next((at for at, pattern in enumerate(patterns) if isinstance(pattern, ast.MatchStar)), None)
    length, count = iteration.length(t, subject), len(patterns)

    def each() -> Val:
        if star is None:
            return Number(_all(t, iteration.unpacked(t, subject, count), patterns))
        return Number(_all(t, iteration.unpacked_around(t, subject, star, count - star - 1), patterns))

    fits = t.b.op("eq", integer(count), length) if star is None else t.b.op("lt", integer(count - 2), length)
    return t.number(branch(t, fits, each, lambda: Number(FALSE))).ir


def _instance(t: Tracer, subject: Val, pattern: ast.MatchClass) -> Value:
    given = expressions.evaluate(t, pattern.cls)
    if not static_value(calls.call(t, Static(isinstance), [subject, given])):
        return FALSE
    cls = static_value(given)
    if cls in _MATCH_THEMSELVES and len(pattern.patterns) == 1:
        return matches(t, subject, pattern.patterns[0])
    positional = getattr(cls, "__match_args__", ())[: len(pattern.patterns)]
    if len(positional) < len(pattern.patterns):
        raise CompileError(f"{cls.__name__} takes {len(positional)} positional patterns", hint="name the attributes")
    found = [objects.find_attribute(t, subject, name) for name in (*positional, *pattern.kwd_attrs)]
    present = [item for item in found if item]
    return _all(t, present, [*pattern.patterns, *pattern.kwd_patterns]) if len(present) == len(found) else FALSE
