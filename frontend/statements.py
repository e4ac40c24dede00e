"""Statements. A jump sets flags, and what follows it is traced under a guard, so that each region has one exit."""

from __future__ import annotations

import ast
import importlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from adcc.frontend import (
    calls,
    catching,
    choices,
    expressions,
    inactive,
    indexing,
    iteration,
    loops,
    objects,
    operators,
    raising,
)
from adcc.frontend.constants import lift
from adcc.frontend.liveness import always_jumps, live_in_loops
from adcc.frontend.merging import branch
from adcc.frontend.sites import Lent
from adcc.frontend.sugar import is_with
from adcc.frontend.syntax import unsupported
from adcc.frontend.tracer import Cell, Tracer
from adcc.frontend.values import (
    DEAD,
    NONE,
    UNBOUND,
    Array,
    Boxed,
    Caught,
    Choice,
    Mutable,
    Number,
    Raisable,
    Ref,
    Static,
    Val,
    describe,
    python_type,
)
from adcc.frontend.writes import writes_nothing
from adcc.ir.nodes import FALSE, TRUE, Value
from adcc.ir.source import CompileError

# Keys of cells. A loop's own node is the key of the flag that `break` sets.
SKIPPING, RETURNED, RESULT = "<skipping>", "<returned>", "<result>"


def flag(t: Tracer, key: Any) -> Value:
    return t.number(t.state[Cell(t.frame, key)]).ir


def set_flag(t: Tracer, key: Any, value: Value) -> None:
    cell, new = Cell(t.frame, key), Number(value, weak=True)
    if t.state.get(cell) != new:
        t.state[cell] = new


def run_body(t: Tracer, body: Sequence[ast.stmt]) -> Val:
    """Trace the body of the current frame's function, and give its result."""
    set_flag(t, SKIPPING, FALSE)
    set_flag(t, RETURNED, FALSE)
    t.state[Cell(t.frame, RESULT)] = DEAD
    run(t, body)
    return t.state[Cell(t.frame, RESULT)]


def run(t: Tracer, statements: Sequence[ast.stmt]) -> None:
    for position, node in enumerate(statements):
        skipping = flag(t, SKIPPING)
        if skipping is not FALSE:
            return _guarded(t, skipping, statements[position:])
        with t.at(node):
            if isinstance(node, ast.If) and (always_jumps(node.body) or always_jumps(node.orelse)):
                return _if(t, node, statements[position + 1 :])
            _STATEMENTS.get(type(node), unsupported)(t, node)


def _guarded(t: Tracer, skipping: Value, rest: Sequence[ast.stmt]) -> None:
    def go_on() -> None:
        for key in (SKIPPING, RETURNED, *t.frame.loops[-1:]):
            set_flag(t, key, FALSE)
        t.state[Cell(t.frame, RESULT)] = DEAD
        run(t, rest)

    branch(t, skipping, lambda: _jump(t), go_on)


def _jump(t: Tracer, returns: bool = False) -> None:
    """Skip the rest of the iteration or function. Variables that are not read after that need not join with others."""
    frame, scope = t.frame, t.frame.scope
    assert scope is not None
    live = live_in_loops(scope)[frame.loops[-1]] if frame.loops and not returns else scope.captured
    t.state.update({Cell(frame, name): DEAD for name in sorted(scope.locals - live)})
    set_flag(t, SKIPPING, TRUE)


def _if(t: Tracer, node: ast.If, rest: Sequence[ast.stmt] = ()) -> None:
    """`rest` goes to the end of a side that does not jump, which saves its guard."""

    def side(body: list[ast.stmt]) -> None:
        run(t, body if always_jumps(body) else [*body, *rest])

    if is_with(node):  # np.errstate says that inf and NaN are expected
        t.b.span = replace(t.b.span, watched=False)
    branch(t, expressions.condition(t, node.test), lambda: side(node.body), lambda: side(node.orelse))


def _return(t: Tracer, node: ast.Return) -> None:
    result = expressions.optional(t, node.value) if node.value else NONE
    t.state[Cell(t.frame, RESULT)] = result
    set_flag(t, RETURNED, TRUE)
    _jump(t, returns=True)


def _break(t: Tracer, node: ast.Break) -> None:
    set_flag(t, t.frame.loops[-1], TRUE)
    _jump(t)


def assign(t: Tracer, target: ast.expr, value: Val) -> None:
    with t.at(target):
        if isinstance(target, ast.Name):
            bind(t, target.id, value)
        elif isinstance(target, ast.Subscript):
            container = expressions.evaluate(t, target.value)
            indexing.set_item(t, container, expressions.evaluate(t, target.slice), value)
        elif isinstance(target, ast.Tuple | ast.List):
            _unpack(t, target.elts, t.present(value))
        else:
            assert isinstance(target, ast.Attribute)
            objects.set_attribute(t, expressions.evaluate(t, target.value), t.frame.mangled(target.attr), value)


def bind(t: Tracer, name: str, value: Val) -> None:
    owner = t.frame.owner(name)
    if owner is None:
        raise CompileError(
            f"'{name}' belongs to the module, whose values are frozen at build time",
            hint="return the new value, or write it into an array argument",
        )
    value = inactive.entering(t, owner, value)  # which may replace the state
    t.state[Cell(owner, name)] = value


def _unpack(t: Tracer, targets: list[ast.expr], value: Val) -> None:
    star = next((position for position, target in enumerate(targets) if isinstance(target, ast.Starred)), None)
    if star is None:
        items = iteration.unpacked(t, value, len(targets))
    else:
        items = iteration.unpacked_around(t, value, star, len(targets) - star - 1)
    for target, item in zip(targets, items, strict=True):
        assign(t, target.value if isinstance(target, ast.Starred) else target, item)


def _assign(t: Tracer, node: ast.Assign | ast.AnnAssign) -> None:
    if node.value:
        value = expressions.optional(t, node.value)
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            assign(t, target, value)


def _augmented_assign(t: Tracer, node: ast.AugAssign) -> None:
    if isinstance(node.target, ast.Attribute):
        _update_attribute(t, node, node.target)
    elif isinstance(node.target, ast.Subscript):
        _update_item(t, node, node.target)
    else:
        old = expressions.evaluate(t, node.target)
        assign(t, node.target, operators.in_place(t, node.op, old, expressions.evaluate(t, node.value)))


def _update_attribute(t: Tracer, node: ast.AugAssign, target: ast.Attribute) -> None:
    owner, name = expressions.evaluate(t, target.value), t.frame.mangled(target.attr)
    with t.at(target):
        old = t.present(objects.attribute(t, owner, name))
    new = operators.in_place(t, node.op, old, expressions.evaluate(t, node.value))
    is_plain = objects.is_plain_field(owner, name)
    if not (is_plain and _still_holds(owner, old, new, lambda: objects.attribute(t, owner, name))):
        objects.set_attribute(t, owner, name, new)


def _still_holds(owner: Val, old: Val, new: Val, read: Callable[[], Val]) -> bool:
    """Whether an augmented assignment need not store its result. The right side may have put something else there."""
    if new is not old or not isinstance(old, Array | Mutable):
        return False
    options = owner.options if isinstance(owner, Choice) else [owner]
    changing = [option for option in options if isinstance(option, Ref | Boxed)]
    return all(any(isinstance(site, Lent) for site in option.sites) for option in changing) or read() == old


def _update_item(t: Tracer, node: ast.AugAssign, target: ast.Subscript) -> None:
    container, index = expressions.evaluate(t, target.value), expressions.evaluate(t, target.slice)
    with t.at(target):
        old = t.present(indexing.get_item(t, container, index))
    since = len(t.b.region.ops)
    operand = expressions.evaluate(t, node.value)
    may_speculate = not t.is_watching and writes_nothing(t.b.region.ops[since:])
    if may_speculate and indexing.update_under_mask(t, container, index, node.op, operand):
        return  # `old` goes unused
    new = operators.in_place(t, node.op, old, operand)
    is_plain = python_type(container) in (list, dict)
    if not (is_plain and _still_holds(container, old, new, lambda: indexing.get_item(t, container, index))):
        indexing.set_item(t, container, index, new)


def _delete(t: Tracer, targets: Sequence[ast.expr]) -> None:
    for target in targets:
        if isinstance(target, ast.Name):
            expressions.optional(t, target)
            bind(t, target.id, UNBOUND)
        elif isinstance(target, ast.Tuple | ast.List):
            _delete(t, target.elts)
        elif isinstance(target, ast.Subscript) and (
            method := objects.special(t, expressions.evaluate(t, target.value), "__delitem__")
        ):
            calls.call(t, method, [expressions.evaluate(t, target.slice)])
        else:
            raise CompileError("only variables and the items of lists and dicts can be deleted", hint="assign None")


def _expression(t: Tracer, node: ast.Expr) -> None:
    if not isinstance(node.value, ast.Yield):
        return expressions.discard(t, node.value)
    assert t.frame.consumer is not None
    goes_on = t.frame.consumer.take(expressions.optional(t, node.value.value) if node.value.value else NONE)
    branch(t, t.b.op("not", goes_on), lambda: _return(t, ast.Return(None)))
    return None


def _assert(t: Tracer, node: ast.Assert) -> None:
    def fails() -> None:
        raising.throw(t, AssertionError, [expressions.evaluate(t, node.msg)] if node.msg else [])

    branch(t, t.b.op("not", expressions.condition(t, node.test)), fails)


def _raise(t: Tracer, node: ast.Raise) -> None:
    raised = expressions.evaluate(t, node.exc) if node.exc else [NONE, *t.handling][-1]
    if isinstance(raised, Caught):
        catching.raise_again(t, raised)

    def throw(kind: Val, *arguments: Val) -> None:
        if not (isinstance(kind, Static) and calls.is_exception_class(kind.value)):
            raise CompileError(f"{describe(kind)} cannot be raised", hint='write, say, raise ValueError("why")')
        raising.throw(t, kind.value, arguments)

    choices.distribute(t, raised.items if isinstance(raised, Raisable) else [raised], throw)


def _define(t: Tracer, node: ast.FunctionDef) -> None:
    decorators = [expressions.evaluate(t, decorator) for decorator in node.decorator_list]
    function: Val = expressions.closure(t, node)
    for decorator in reversed(decorators):
        function = calls.call(t, decorator, [function])
    bind(t, node.name, function)


def _import(t: Tracer, node: ast.Import | ast.ImportFrom) -> None:
    package = t.frame.function.__globals__.get("__package__")
    for alias in node.names:
        name = alias.asname or alias.name.partition(".")[0]
        try:
            if isinstance(node, ast.Import):
                module = importlib.import_module(alias.name)
                found = module if alias.asname else importlib.import_module(name)
            else:
                source = importlib.import_module("." * node.level + (node.module or ""), package)
                found = getattr(__import__(source.__name__, fromlist=[alias.name]), alias.name)
        except Exception as error:
            raise CompileError(f"this import fails: {error}", hint="import it at the top of the module") from None
        bind(t, name, lift(t, found))


_STATEMENTS: dict[type, Callable[[Tracer, Any], object]] = {
    ast.Assign: _assign,
    ast.AnnAssign: _assign,
    ast.AugAssign: _augmented_assign,
    ast.Expr: _expression,
    ast.If: _if,
    ast.For: lambda t, node: loops.run_for(t, node),
    ast.While: lambda t, node: loops.run_while(t, node),
    ast.Break: _break,
    ast.Continue: lambda t, node: _jump(t),
    ast.Return: _return,
    ast.Assert: _assert,
    ast.Raise: _raise,
    ast.Try: lambda t, node: catching.run_try(t, node),
    ast.Delete: lambda t, node: _delete(t, node.targets),
    ast.FunctionDef: _define,
    ast.Import: _import,
    ast.ImportFrom: _import,
    **dict.fromkeys((ast.Pass, ast.Global, ast.Nonlocal), lambda t, node: None),
}
