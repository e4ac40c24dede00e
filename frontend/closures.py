"""Closures read the variables of their frames late, as in Python. When a frame ends, they take the values along."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from adcc.frontend.scopes import Frame, Home, scope_of
from adcc.frontend.tracer import Cell, Tracer
from adcc.frontend.values import UNBOUND, Closure, Generator, Static, Stream, Val, parts, with_parts

_ITSELF = Static(object())  # among the values that a recursive function holds


class Entangled(Exception):
    """A closure cannot take its variables along: one is assigned with `nonlocal`, or they refer to each other."""


def make(t: Tracer, node: ast.FunctionDef | ast.Lambda, defaults: Sequence[Val]) -> Closure:
    scope = scope_of(node)
    owners = {t.frame.owner(name) for name in scope.free}
    parent = next(frame for frame in t.frame.ancestry() if frame in owners or frame.parent is None)
    for frame in parent.ancestry():
        frame.enclosing = True
    return Closure(tuple(defaults), scope, parent)


def surroundings(t: Tracer, closure: Closure) -> Frame:
    """The parent of the frame of a call."""
    if not closure.held:
        return closure.parent
    frame = Frame(closure.parent.function, None, closure.parent, held=closure.held, enclosing=True)
    for name, value in zip(closure.held, closure.items[-len(closure.held) :], strict=True):
        t.state[Cell(frame, name)] = closure if value is _ITSELF else value
    return frame


def free_cells(closure: Closure) -> list[Cell]:
    """The variables around it that it may read or assign, other than those that it holds."""
    names = sorted(closure.scope.free - set(closure.held))
    return [Cell(owner, name) for name in names if (owner := closure.parent.owner(name))]


def is_shared(cell: Cell) -> bool:
    """Whether an inner function may assign it, with `nonlocal`."""
    return cell.frame.scope is not None and cell.key in cell.frame.scope.shared


def sealed(t: Tracer, closure: Closure, ended: Callable[[Frame], bool], inner: Callable[[Val], Val]) -> Closure:
    """The closure, holding its variables from the frames that have `ended`. `inner` is applied to all that it holds."""
    taken: dict[str, Val] = {}
    for cell in free_cells(closure):
        if ended(cell.frame):
            if is_shared(cell):
                raise Entangled
            value = t.state.get(cell, UNBOUND)
            taken[str(cell.key)] = _ITSELF if value == closure else value
    parent = next(frame for frame in closure.parent.ancestry() if frame.parent is None or not ended(frame))
    items = tuple(map(inner, (*closure.items, *taken.values())))
    return replace(closure, items=items, parent=parent, held=(*closure.held, *taken))


def leave(t: Tracer, frame: Frame, result: Val) -> Val:
    """Drop the variables of a frame that has ended, unless something may still read them. Gives the result anew."""
    if holds_iterator(result) or _stores_iterator(t, frame):
        return result
    others = {cell: value for cell, value in t.state.items() if cell.frame is not frame}
    if frame.enclosing:
        reachable: Mapping[Cell, Val] = {} if frame.in_prelude else others
        try:
            changed = {cell: _without(t, frame, value) for cell, value in reachable.items()}
            lasting = _without(t, frame, result)
        except Entangled:
            return result
        closures = [
            part for value in (lasting, *changed.values()) for part in parts(value) if isinstance(part, Closure)
        ]
        if any(frame in closure.parent.ancestry() or holds_iterator(closure, frame) for closure in closures):
            return result
        others, result = others | changed, lasting
    t.state = others
    return result


def holds_iterator(value: Val, since: Frame | None = None) -> bool:
    """With `since`, one that is newer than that frame."""
    oldest = since.serial if since else 0
    return any(isinstance(part, Stream | Generator) and part.serial >= oldest for part in parts(value))


def _stores_iterator(t: Tracer, frame: Frame) -> bool:
    """Whether one that may read this frame's variables has left it in an object or a `nonlocal` variable."""
    if frame.in_prelude or not (frame.enclosing or (frame.scope and frame.scope.has_generator_expression)):
        return False
    stored = (value for cell, value in t.state.items() if isinstance(cell.frame, Home) or is_shared(cell))
    return any(holds_iterator(value, frame) for value in stored)


def _without(t: Tracer, frame: Frame, value: Val, around: tuple[Val, ...] = ()) -> Val:
    if not (isinstance(value, Closure) and value.parent is frame):
        return with_parts(value, lambda item: _without(t, frame, item, around))
    if value in around:
        raise Entangled
    return sealed(t, value, lambda owner: owner is frame, lambda item: _without(t, frame, item, (*around, value)))
