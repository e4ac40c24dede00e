"""Expressions."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from adcc.frontend import (
    calls,
    closures,
    containers,
    generators,
    heap,
    indexing,
    iteration,
    objects,
    operators,
    patterns,
    spreading,
    statements,
    strings,
)
from adcc.frontend.constants import lift
from adcc.frontend.merging import branch
from adcc.frontend.sugar import Enters, Matches
from adcc.frontend.syntax import unsupported
from adcc.frontend.tracer import Cell, Tracer
from adcc.frontend.values import (
    NONE,
    Closure,
    Conflict,
    Dict,
    List,
    Number,
    Slice,
    Static,
    Tuple,
    Val,
    describe,
    static_value,
)
from adcc.ir.nodes import FALSE, TRUE, Value
from adcc.ir.source import CompileError


def evaluate(t: Tracer, node: ast.expr) -> Val:
    """For a use that would fail on None, if the value is None on some paths only."""
    with t.at(node):
        return t.present(_evaluate(t, node))


def optional(t: Tracer, node: ast.expr) -> Val:
    """For a use that only passes the value on, or tests it."""
    with t.at(node):
        return _evaluate(t, node)


def discard(t: Tracer, node: ast.expr) -> None:
    with t.at(node):
        _EXPRESSIONS.get(type(node), unsupported)(t, node)


def _evaluate(t: Tracer, node: ast.expr) -> Val:
    value = _EXPRESSIONS.get(type(node), unsupported)(t, node)
    if isinstance(value, Conflict):
        raise value.error("this value")
    return value


def condition(t: Tracer, node: ast.expr) -> Value:
    """The truth of an expression. Unlike its value, that exists for `x and y` whatever the types of the two."""
    if isinstance(node, ast.BoolOp):
        tests = [lambda part=part: Number(condition(t, part)) for part in node.values]
        return t.number(_short_circuit(t, isinstance(node.op, ast.And), tests)).ir
    with t.at(node):
        return operators.truth(t, _evaluate(t, node))


def _short_circuit(t: Tracer, conjunction: bool, operands: Sequence[Callable[..., Val]]) -> Val:
    first = operands[0]()
    if len(operands) == 1:
        return first
    truth = operators.truth(t, first)

    def decided() -> Val:
        if isinstance(first, Number) and first.ir is truth:
            return Number(FALSE if conjunction else TRUE, first.weak)
        return first if conjunction else t.present(first)

    undecided = truth if conjunction else t.b.op("not", truth)
    return branch(t, undecided, lambda: _short_circuit(t, conjunction, operands[1:]), decided)


def _boolean(t: Tracer, node: ast.BoolOp) -> Val:
    operands = [lambda part=part: optional(t, part) for part in node.values]
    return _short_circuit(t, isinstance(node.op, ast.And), operands)


def _compare(t: Tracer, node: ast.Compare) -> Val:
    operands = [optional(t, node.left)]

    def link(op: ast.cmpop, right: ast.expr) -> Val:
        operands.append(optional(t, right))
        return operators.compare(t, op, *operands[-2:])

    pairs = zip(node.ops, node.comparators, strict=True)
    return _short_circuit(t, True, [lambda pair=pair: link(*pair) for pair in pairs])


def _unary(t: Tracer, node: ast.UnaryOp) -> Val:
    if isinstance(node.op, ast.Not):
        return Number(t.b.op("not", condition(t, node.operand)), weak=True)
    return operators.apply(t, node.op, evaluate(t, node.operand))


def _conditional(t: Tracer, node: ast.IfExp) -> Val:
    return branch(t, condition(t, node.test), lambda: optional(t, node.body), lambda: optional(t, node.orelse))


def _name(t: Tracer, node: ast.Name) -> Val:
    owner = t.frame.owner(node.id)
    return lift(t, t.frame.frozen(node.id)) if owner is None else t.read(Cell(owner, node.id))


def _named(t: Tracer, node: ast.NamedExpr) -> Val:
    value = optional(t, node.value)
    statements.assign(t, node.target, value)
    return value


def _attribute(t: Tracer, node: ast.Attribute) -> Val:
    return objects.attribute(t, evaluate(t, node.value), t.frame.mangled(node.attr))


def _list(t: Tracer, node: ast.List) -> Val:
    if not any(isinstance(item, ast.Starred) for item in node.elts):
        return heap.new(t, List(_items(t, node.elts)), will_change=not node.elts)
    with heap.under_construction(t, List(())) as ref:
        for item in node.elts:
            starred = isinstance(item, ast.Starred)
            value = evaluate(t, item.value) if isinstance(item, ast.Starred) else optional(t, item)
            calls.call(t, Static(list.extend if starred else list.append), [ref, value])
    return heap.new(t, heap.taken(t, ref))


def _dict(t: Tracer, node: ast.Dict) -> Val:
    entries: dict[Hashable, Val] = {}
    for key, value in zip(node.keys, node.values, strict=True):
        if key is None:
            entries |= containers.entries(t, evaluate(t, value))
        else:
            name = containers.key_of(evaluate(t, key))
            entries[name] = optional(t, value)
    return heap.new(t, Dict(tuple(entries.values()), tuple(entries)), will_change=not node.keys)


def _set(t: Tracer, node: ast.Set) -> Val:
    return Static(frozenset(static_value(Tuple(_items(t, node.elts)), "each item of a set")))


def _enter(t: Tracer, node: Enters) -> Val:
    if evaluate(t, node.manager) != Static(contextlib.nullcontext):
        raise CompileError("`with` works only for np.errstate", hint="move it to the caller")
    return NONE


def _items(t: Tracer, nodes: Sequence[ast.expr]) -> tuple[Val, ...]:
    items: list[Val] = []
    for node in nodes:
        items += (
            iteration.unpacked(t, evaluate(t, node.value)) if isinstance(node, ast.Starred) else [optional(t, node)]
        )
    return tuple(items)


def _unzipping(t: Tracer, iterable: Val) -> tuple[Val, tuple[Val, ...]]:
    """The function and arguments for `zip(*iterable)`, whose length need not be known at build time."""
    rows = iteration.collected(t, iterable, tuple)
    return (Static(zip), rows.items) if isinstance(rows, Tuple) else (Static(zip.__iter__), (rows,))


def _call(t: Tracer, node: ast.Call) -> Val:
    function = evaluate(t, node.func)
    calls.require_callable(t, function)
    if function == Static(zip) and len(node.args) == 1 and isinstance(node.args[0], ast.Starred):
        function, rows = _unzipping(t, evaluate(t, node.args[0].value))
        return calls.call(t, function, rows, _keywords(t, function, node))
    given = [
        spreading.starred(t, evaluate(t, part.value), node.args[position + 1 :])
        if isinstance(part, ast.Starred)
        else [optional(t, part)]
        for position, part in enumerate(node.args)
    ]
    arguments = spreading.spread(t, function, given, [keyword.arg for keyword in node.keywords if keyword.arg])
    return calls.call(t, function, arguments, _keywords(t, function, node))


def _keywords(t: Tracer, function: Val, node: ast.Call) -> dict[str, Val]:
    keywords: dict[str, Val] = {}
    for keyword in node.keywords:
        value = optional(t, keyword.value)
        for name, item in ({keyword.arg: value} if keyword.arg else containers.entries(t, value)).items():
            if name in keywords or not isinstance(name, str):
                raise calls.misfit(describe(function), f"the keyword {name!r} is repeated or is no string")
            keywords[name] = item
    return keywords


def closure(t: Tracer, node: ast.FunctionDef | ast.Lambda) -> Closure:
    defaults = [default for default in (*node.args.defaults, *node.args.kw_defaults) if default]
    return closures.make(t, node, _items(t, defaults))


def _slice(t: Tracer, node: ast.Slice) -> Val:
    return Slice(tuple(optional(t, part) if part else NONE for part in (node.lower, node.upper, node.step)))


def _field(t: Tracer, node: ast.FormattedValue) -> Val:
    value, spec = optional(t, node.value), evaluate(t, node.format_spec) if node.format_spec else strings.EMPTY
    return strings.formatted(t, value, chr(node.conversion) if node.conversion > 0 else "", spec)


_EXPRESSIONS: dict[type, Callable[[Tracer, Any], Val]] = {
    ast.Constant: lambda t, node: lift(t, node.value),
    ast.Name: _name,
    ast.NamedExpr: _named,
    ast.Attribute: _attribute,
    ast.Subscript: lambda t, node: indexing.get_item(t, evaluate(t, node.value), evaluate(t, node.slice)),
    ast.Slice: _slice,
    ast.Tuple: lambda t, node: Tuple(_items(t, node.elts)),
    ast.List: _list,
    ast.Dict: _dict,
    ast.Set: _set,
    ast.ListComp: lambda t, node: calls.call(t, Static(list), [generators.comprehension(t, node)]),
    ast.DictComp: lambda t, node: calls.call(t, Static(dict), [generators.comprehension(t, node)]),
    ast.GeneratorExp: lambda t, node: generators.comprehension(t, node),
    Matches: lambda t, node: Number(patterns.matches(t, optional(t, node.subject), node.pattern), weak=True),
    Enters: _enter,
    ast.UnaryOp: _unary,
    ast.BinOp: lambda t, node: operators.apply(t, node.op, evaluate(t, node.left), evaluate(t, node.right)),
    ast.BoolOp: _boolean,
    ast.Compare: _compare,
    ast.IfExp: _conditional,
    ast.Call: _call,
    ast.Lambda: closure,
    ast.JoinedStr: lambda t, node: strings.joined([evaluate(t, part) for part in node.values]),
    ast.FormattedValue: _field,
}
