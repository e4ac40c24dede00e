"""`try`. Its body is traced as usual; then the checks that a handler waits for become branches that leave it."""

from __future__ import annotations

import ast
import builtins
import collections
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

from adcc.frontend import expressions, statements
from adcc.frontend.forms import filled, fillings, form_of, hole_types, join
from adcc.frontend.liveness import breaks
from adcc.frontend.merging import branch
from adcc.frontend.scopes import Frame, Home, next_frame_serial, own_nodes
from adcc.frontend.tracer import Cell, State, Tracer, Twin, Unreachable
from adcc.frontend.unwinding import Unwinder
from adcc.frontend.values import (
    DEAD,
    UNBOUND,
    Caught,
    Choice,
    Limit,
    Number,
    Origin,
    Static,
    Tuple,
    Val,
    describe,
    has_floats,
    static_value,
)
from adcc.ir.analysis.nesting import owners
from adcc.ir.builder import Builder, Values
from adcc.ir.nodes import FALSE, TRUE, ZERO, Const, Op, Value, const, integer, is_float
from adcc.ir.ops import Failure
from adcc.ir.source import CompileError
from adcc.ir.types import I64, Type

Classes = tuple[type[BaseException], ...]


@dataclass(eq=False)
class Attempt:
    """The body of a `try` that is being traced."""

    classes: Classes  # that its handlers wait for
    states: dict[Op, State] = field(default_factory=dict)  # at each check


def python_operator(t: Tracer, op: ast.AST, operands: Values) -> None:
    """On Python's own numbers."""
    last = operands[-1].value if isinstance(operands[-1], Const) else None
    if isinstance(op, ast.Pow) and (is_float(operands[0]) or last is None or last < 0):
        _never_raised(t, "`**`", OverflowError, *([] if last and last > 0 else [ZeroDivisionError, ValueError]))
    divides = isinstance(op, ast.Div) or (isinstance(op, ast.FloorDiv | ast.Mod) and any(map(is_float, operands)))
    if divides and not last:
        _never_raised(t, "division", ZeroDivisionError)


def scalar_operator(t: Tracer, op: ast.AST, operands: Values) -> None:
    """On NumPy's numbers. One that starts as `total = 0` is Python's on the paths where nothing is added to it."""
    by_zero = not (isinstance(operands[-1], Const) and operands[-1].value)
    if by_zero and isinstance(op, ast.Div | ast.FloorDiv | ast.Mod):
        _never_raised(t, "division", ZeroDivisionError)


def python_function(t: Tracer, function: Val, arguments: Sequence[Val]) -> None:
    if t.attempts and isinstance(function, Static) and getattr(function.value, "__module__", None) in ("math", "cmath"):
        _never_raised(t, "`math`", ValueError, OverflowError, ZeroDivisionError)
    if t.attempts and function in (Static(divmod), Static(pow)) and any(map(has_floats, arguments)):
        _never_raised(t, f"{describe(function)}()", ZeroDivisionError, *[OverflowError] * (function == Static(pow)))


def _never_raised(t: Tracer, what: str, *classes: type[BaseException]) -> None:
    """Here CPython may raise one of these, where compiled code gives inf or NaN."""
    for cls in classes:
        if not t.frame.is_numeric and any(issubclass(cls, attempt.classes) for attempt in t.attempts):
            raise CompileError(
                f"an `except` waits for {cls.__name__}, but compiled {what} gives inf or NaN instead",
                hint="test the operands with `if`, move this out of the `try`, or catch a narrower class",
            )


def run_try(t: Tracer, node: ast.Try) -> None:
    if any(isinstance(inner, ast.Yield) for inner in own_nodes(node)):
        raise CompileError("`yield` inside `try` is not supported", hint="yield after the `try`")
    if not node.finalbody:
        return _with_handlers(t, node)

    def on_the_way(caught: Caught) -> None:
        _finally(t, node.finalbody)
        raise_again(t, caught)

    # After an exception that nothing catches, no effect is specified.
    waited = tuple(cls for attempt in t.attempts for cls in attempt.classes)
    _attempt(t, waited, lambda: _with_handlers(t, node), lambda: None, on_the_way)
    return _finally(t, node.finalbody)


def _finally(t: Tracer, body: list[ast.stmt]) -> None:
    """It runs even if the code before it has jumped."""
    returns = any(isinstance(inner, ast.Return) for node in body for inner in own_nodes(node))
    if returns or breaks(body, (ast.Break, ast.Continue)):
        raise CompileError("a jump out of `finally` is not supported", hint="jump after the `try`")
    keys = statements.SKIPPING, statements.RETURNED, statements.RESULT, *t.frame.loops[-1:]
    pending = {Cell(t.frame, key): t.state[Cell(t.frame, key)] for key in keys}
    for key in keys:
        statements.set_flag(t, key, FALSE)
    statements.run(t, body)
    t.state.update(pending)


def _with_handlers(t: Tracer, node: ast.Try) -> None:
    handlers = [(_classes(t, handler), handler) for handler in node.handlers]

    def handle(caught: Caught, rest: Sequence[tuple[Classes, ast.ExceptHandler]] = handlers) -> None:
        (classes, handler), *others = rest
        numbers = [at for at, cls in enumerate(_classes_in(t, caught), 1) if issubclass(cls, classes)]
        applies = t.b.any(t.b.op("eq", caught.number, integer(number)) for number in numbers) if others else TRUE
        branch(t, applies, lambda: _handle(t, handler, caught), lambda: handle(caught, others))

    waited = tuple(cls for classes, _ in handlers for cls in classes)
    _attempt(t, waited, lambda: statements.run(t, node.body), lambda: statements.run(t, node.orelse), handle)


def _classes(t: Tracer, handler: ast.ExceptHandler) -> Classes:
    given = expressions.evaluate(t, handler.type) if handler.type else Static(BaseException)
    with t.at(handler):
        classes = tuple(
            static_value(cls, "the class") for cls in (given.items if isinstance(given, Tuple) else [given])
        )
        if not all(isinstance(cls, type) and issubclass(cls, BaseException) for cls in classes):
            raise CompileError("`except` takes classes of exceptions", hint="write, say, `except ValueError:`")
    return classes


def _handle(t: Tracer, handler: ast.ExceptHandler, caught: Caught) -> None:
    if handler.name:
        statements.bind(t, handler.name, caught)
    t.handling.append(caught)
    try:
        statements.run(t, handler.body)
    finally:
        t.handling.pop()
    if handler.name:
        statements.bind(t, handler.name, UNBOUND)


def raise_again(t: Tracer, caught: Caught) -> NoReturn:
    here, (*others, last) = t.b.span, caught.origins
    try:
        for number, origin in enumerate(others, 1):
            t.b.span = origin.span
            t.check(t.b.op("ne", caught.number, integer(number)), origin.failure, *map(caught.ir, origin.details))
        t.b.span = last.span
        t.fail(last.failure, *map(caught.ir, last.details))
    finally:
        t.b.span = here


def class_of(t: Tracer, caught: Caught) -> Choice:
    raised = _classes_in(t, caught)
    classes = list(dict.fromkeys(raised))
    tag: Value = ZERO
    for number, cls in enumerate(raised, 1):
        tag = t.b.op("select", t.b.op("eq", caught.number, integer(number)), integer(classes.index(cls)), tag)
    return Choice((Number(tag), *map(Static, classes)))


def _classes_in(t: Tracer, caught: Caught) -> list[type]:
    return [_raised_by(t, origin.failure) for origin in caught.origins]


def _raised_by(t: Tracer, problem: Failure) -> type:
    """A limit of compiled code is no exception of CPython's, so nothing catches it."""
    if isinstance(problem.exception, Limit):
        return Limit
    return t.program.exceptions.get(problem.exception) or getattr(builtins, problem.exception.rpartition(":")[2], Limit)


def _attempt(
    t: Tracer, classes: Classes, body: Callable[[], None], then: Callable[[], None], handle: Callable[[Caught], None]
) -> None:
    """Trace `body`, followed by `then` where it completes, and by `handle` where it raises one of the `classes`."""
    if not classes:
        body()
        return then()
    b, before, newest, attempt = t.b, t.state, next_frame_serial(), Attempt(classes)
    region, t.state = b.start("if", [TRUE]).body, dict(before)
    ends: list[State] = []
    t.attempts.append(attempt)
    try:
        with b.inside(region):
            body()
        ends.append(t.state)
    except Unreachable as stop:
        ending = stop
    finally:
        t.attempts.pop()
    checks = [op for op in region.walk() if op in attempt.states and issubclass(_raised_by(t, op.attr), classes)]
    checks = [op for op in checks if not any(owner.name == "map" for owner in owners(op, region))]
    normal, failing = (_Exit(t, before, newest, states) for states in (ends, [attempt.states[op] for op in checks]))
    with b.inside(region):
        region.yields = normal.values(ends[0]) if ends else []
    slots = _detail_slots(checks)

    def failed(op: Op) -> Values:
        details = dict(zip(_numbered(op.operands[1:]), unwinder.values(op.operands[1:]), strict=True))
        state = failing.values(attempt.states[op], unwinder.value)
        return [integer(checks.index(op) + 1), *(details.get(slot) or const(slot[0]) for slot in slots), *state]

    unwinder = _Unwinder(t, attempt, before, set(checks), [I64, *(type for type, _ in slots), *failing.types], failed)
    number, *results = unwinder.unwind(region)
    for twin in t.program.twins[:]:
        if twin.copy.result in unwinder.new and (copy := unwinder.value(twin.copy.result).op):
            t.program.twins.append(Twin(unwinder.value(twin.original), copy))
    places = {slot: place for place, slot in enumerate(slots, 1)}
    origins = (Origin(op.attr, op.span, tuple(places[slot] for slot in _numbered(op.operands[1:]))) for op in checks)
    caught = Caught(tuple(map(Number, [number, *results[: len(slots)]])), tuple(origins))

    def completed() -> None:
        if not ends:
            raise ending
        t.state |= normal.state(results[len(slots) + len(failing.types) :])
        then()

    def interrupted() -> None:
        t.state |= failing.state(results[len(slots) :])
        handle(caught)

    t.state = dict(before)
    branch(t, b.op("eq", number, ZERO) if checks else TRUE, completed, interrupted)
    return None


class _Unwinder(Unwinder):
    """Tells the attempts around this one of the checks that it leaves in place."""

    def __init__(self, t: Tracer, attempt: Attempt, before: State, *others: Any) -> None:
        super().__init__(t.b, *others)
        self.t, self.states, self.before = t, attempt.states, before

    def rewrite(self, op: Op) -> Values:
        if op not in self.states or not self.t.attempts:
            return self.copy(op)
        changed = {cell: value for cell, value in self.states[op].items() if value is not self.before.get(cell)}
        self.t.state = self.before | {cell: _renamed(self.b, value, self.value) for cell, value in changed.items()}
        self.t.require(self.value(op.operands[0]), op.attr, *self.values(op.operands[1:]))
        return []


def _renamed(b: Builder, value: Val, renamed: Callable[[Value], Value]) -> Val:
    form = form_of(value)
    return filled(b, form, map(renamed, fillings(b, form, value)))


def _lasts(frame: Frame, newest: int) -> bool:
    return frame.serial < newest or frame.enclosing or isinstance(frame, Home)


class _Exit:
    """The cells that have changed on some ways out of the body."""

    def __init__(self, t: Tracer, before: State, newest: int, states: list[State]) -> None:
        self.b, self.newest, depth = t.b, newest, t.b.region.depth
        cells = dict.fromkeys(c for state in states for c, new in state.items() if new is not before.get(c))
        self.forms: State = {
            cell: functools.reduce(
                join, (form_of(self._value(s, cell), lambda ir: ir.region.depth <= depth) for s in states)
            )
            for cell in cells
            if cell in before or (isinstance(cell.key, str) and _lasts(cell.frame, newest))
        }
        self.types = [type for form in self.forms.values() for type in hole_types(form)]

    def _value(self, state: State, cell: Cell) -> Val:
        return state.get(cell, UNBOUND if cell.frame.serial < self.newest else DEAD)

    def values(self, state: State, renamed: Callable[[Value], Value] = lambda ir: ir) -> list[Value]:
        given = {cell: _renamed(self.b, self._value(state, cell), renamed) for cell in self.forms}
        return [ir for cell, form in self.forms.items() for ir in fillings(self.b, form, given[cell])]

    def state(self, values: Values) -> State:
        remaining = iter(values)
        return {cell: filled(self.b, form, remaining) for cell, form in self.forms.items()}


def _numbered(details: Values) -> Iterator[tuple[Type, int]]:
    seen: collections.Counter[Type] = collections.Counter()
    for detail in details:
        seen[detail.type] += 1
        yield detail.type, seen[detail.type]


def _detail_slots(checks: list[Op]) -> list[tuple[Type, int]]:
    """Only one check fails, so they can share."""
    return list(dict.fromkeys(slot for op in checks for slot in _numbered(op.operands[1:])))
