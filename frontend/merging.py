"""Branches and loops over the tracer's state: whatever they change becomes their results."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterable, Mapping

from adcc.frontend.forms import USE_INDICES, agree, diverges, filled, fillings, form_of, hole, is_wide, join
from adcc.frontend.scopes import next_frame_serial
from adcc.frontend.tracer import Cell, Sketch, State, Tracer, Unreachable
from adcc.frontend.values import DEAD, NONE, RESHAPED, UNBOUND, Closure, Conflict, Number, Ref, Val, describe, parts
from adcc.ir import limits
from adcc.ir.intervals import is_index
from adcc.ir.nodes import FALSE, ONE, TRUE, ZERO, Const, Value
from adcc.ir.source import CompileError

Path = Callable[[], Val | None]
_PLAIN_LEVELS, _MOST_SKETCHES = 3, 4  # in a shallow nest, sketches would cost more than they save
SHORT = 16  # iterations, which are unrolled by choice


def branch(t: Tracer, condition: Value, then: Path, otherwise: Path = lambda: None) -> Val:
    """The result of either path, which may be a `Conflict`."""
    if (truth := t.b.truth(condition)) is not None:
        return (then if truth else otherwise)() or NONE
    return _if(t, condition, then, otherwise)


def _if(t: Tracer, condition: Value, *paths: Path) -> Val:
    """An operation of its own, so a `CompileError` on a path leaves no effect. A side without a path is never taken."""
    b = t.b
    limits.BRANCH_DEPTH.require(b.region.depth + 1)
    op, before, newest = b.start("if", [condition]), t.state, next_frame_serial()
    outcome = Cell(t.frame, op)
    states: list[State | None] = [None, None]
    for side, path in enumerate(paths):
        t.state = dict(before)
        with b.inside(op.regions[side]):
            try:
                result = path() or NONE
                states[side] = t.state | {outcome: result}
            except Unreachable as ending:
                last_ending = ending
    if not any(states):
        b.finish(op)
        raise last_ending

    def value(state: State | None, cell: Cell) -> Val:
        return DEAD if state is None else state.get(cell, UNBOUND if cell.frame.serial < newest else DEAD)

    cells = (cell for state in states if state for cell in _changed(before, state))
    forms = {cell: join(*(_form(t, value(state, cell)) for state in states)) for cell in cells}
    for region, state in zip(op.regions, states, strict=True):
        with b.inside(region):
            region.yields = _fillings(t, forms, {cell: value(state, cell) for cell in forms})
    t.state = before | _filled(t, forms, b.finish(op))
    if not all(states):
        b.assume(condition, states[0] is not None)
    return t.state.pop(outcome)


def _changed(before: State, after: State) -> Iterable[Cell]:
    """With no loop in Python, since a generated function has thousands of variables and as many branches."""
    return itertools.compress(after, map(operator.is_not, after.values(), map(before.get, after)))


def loop(
    t: Tracer,
    kind: str,
    control: Value,
    iteration: Callable[[Value], Value | None],
    assigned: Iterable[Cell],
    is_live: Callable[[Cell], bool],
    may_peel: bool = True,
) -> None:
    """A `for` with a count as its control, or a `while`, whose iteration gives the next condition.

    The body is traced until the forms of what it changes stay the same. `assigned` is a first guess at that.
    In a nest, that would double the work with each level, so a deep loop looks for its forms in a `Sketch`.
    """
    b, newest = t.b, next_frame_serial()
    limits.BRANCH_DEPTH.require(b.region.depth + 1)
    before = {cell: value for cell, value in t.state.items() if is_live(cell)}
    numbers = {cell: first for cell in assigned if isinstance(first := before.get(cell), Number)}
    forms: State = {cell: Number(hole(first.type), first.weak) for cell, first in numbers.items() if not is_wide(first)}
    around, attempt = t.sketch, 0
    sketches = _MOST_SKETCHES if t.loop_depth >= _PLAIN_LEVELS else 0
    while True:
        op = b.start(kind, [control, *_fillings(t, forms, before)])
        index, *currents = op.body.params
        own = Sketch()
        try:
            with b.inside(op.body), t.in_loop(around or (own if sketches else None)):
                t.state = before | _filled(t, forms, currents)
                again = iteration(index)
        except Unreachable:
            again, t.state = FALSE, dict.fromkeys(forms, DEAD)
        except CompileError:
            if not own.is_rough:
                raise
            sketches = 0
            continue
        after, wider = t.state, dict(forms)
        for cell, new in after.items():
            if cell.frame.serial < newest and is_live(cell) and (cell in forms or new is not before.get(cell)):
                wider[cell] = join(
                    forms.get(cell) or _form(t, before.get(cell, UNBOUND)), _form(t, _outliving(new, newest))
                )
        settled = all(
            agree(form, forms.get(cell) or _form(t, before.get(cell, UNBOUND))) for cell, form in wider.items()
        )
        conflicts = [cell for cell, form in wider.items() if isinstance(form, Conflict)]
        if own.is_rough:  # a conflict, like an error, may be due to that alone
            forms, sketches = (forms, 0) if settled or conflicts else (wider, sketches - 1)
            continue
        conflicts = [cell for cell in conflicts if cell in before and not getattr(wider[cell], "sites", None)]
        if may_peel and any(not isinstance(before[cell], Conflict) for cell in conflicts):
            t.state = before
            return _peel(t, kind, control, iteration, assigned, is_live, conflicts)
        if settled:
            break
        if around:
            around.is_rough, t.state = True, before | _unknown(t, wider, before)
            return None
        if diverges(attempt, forms.values(), wider.values()):
            raise CompileError("a value is nested more deeply in each iteration", hint=USE_INDICES)
        forms, attempt = wider, attempt + 1
    with b.inside(op.body):
        op.body.yields = _fillings(t, forms, after) + ([again] if again and kind == "while" else [])
    t.state = before | _filled(t, forms, b.finish(op))


def _unknown(t: Tracer, forms: State, firsts: State) -> State:
    """Values of these forms, from a loop that stands in for one that has not settled."""
    op = t.b.start("while", [TRUE, *_fillings(t, forms, firsts)])
    op.body.yields = [*op.body.params[1:], FALSE]
    return _filled(t, forms, t.b.finish(op))


def _peel(
    t: Tracer,
    kind: str,
    control: Value,
    iteration: Callable[[Value], Value | None],
    assigned: Iterable[Cell],
    is_live: Callable[[Cell], bool],
    reshaped: list[Cell],
) -> None:
    """Trace the first iteration apart, for variables that only get their types there, as in `h = 1; h = h * x`."""
    b = t.b

    def runs() -> None:
        rest = iteration(ZERO) or b.op("max", b.op("sub", control, ONE), ZERO)
        loop(t, kind, rest, lambda index: iteration(b.op("add", index, ONE)), assigned, is_live, may_peel=False)

    if _starts_at_zero(control):  # as over the earlier stages of a Runge-Kutta step; the loop around is then unrolled
        raise CompileError("this loop sets the type of a variable, but may not run", hint="give it that type before")
    started = control if kind == "while" else b.op("lt", ZERO, control)
    if b.truth(started):  # if the rest is refused, the caller may unroll the loop, and start again at the first
        _if(t, TRUE, runs)
    else:
        branch(t, started, runs, lambda: t.state.update(dict.fromkeys(reshaped, RESHAPED)))


def _starts_at_zero(count: Value) -> bool:
    """Whether it is 0 in the first iteration of a short loop of constant length."""
    if op := count.made_by("min", "extent"):
        return any(map(_starts_at_zero, op.operands))
    if op := count.made_by("max"):
        return all(operand is ZERO or _starts_at_zero(operand) for operand in op.operands)
    around = count.region.owner
    if around is None or around.name != "for" or not is_index(count):
        return False
    return isinstance(around.operands[0], Const) and around.operands[0].value <= SHORT


def _outliving(value: Val, newest: int) -> Val:
    """A value after the iteration that made it, whose frames and cells are gone."""
    for part in parts(value):
        if isinstance(part, Ref) and part.home.serial >= newest:
            return Conflict(describe(part), "one from another iteration", part.sites)
        if isinstance(part, Closure) and part.parent.parent and part.parent.serial >= newest:
            hint = "keep the state that it changes with `nonlocal` in an object"
            return Conflict("a function", "one from another iteration", hint=hint)
    return value


def _form(t: Tracer, value: Val) -> Val:
    """With holes for what cannot be seen from the open region."""
    depth = t.b.region.depth
    return form_of(value, lambda ir: ir.region.depth <= depth)


def _fillings(t: Tracer, forms: State, state: Mapping[Cell, Val]) -> list[Value]:
    return [ir for cell, form in forms.items() for ir in fillings(t.b, form, state.get(cell, UNBOUND))]


def _filled(t: Tracer, forms: State, values: Iterable[Value]) -> State:
    remaining = iter(values)
    return {cell: filled(t.b, form, remaining) for cell, form in forms.items()}
