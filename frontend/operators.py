"""Python's operators, for every kind of value."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from adcc.frontend import arrays, calls, iteration, ufuncs
from adcc.frontend.constants import lift, python_int
from adcc.frontend.registry import PYTHON_OPERATORS
from adcc.frontend.tracer import Tracer
from adcc.frontend.values import (
    NONE,
    Array,
    Composite,
    List,
    Maybe,
    Number,
    Range,
    Static,
    Text,
    Tuple,
    Val,
    describe,
    is_static,
    python_type,
    static_value,
)
from adcc.ir.nodes import FALSE, ONE, TRUE, ZERO, Value, const
from adcc.ir.ops import Status, failure
from adcc.ir.source import CompileError
from adcc.ir.types import BOOL, I64

_OPERATORS: dict[type, tuple[np.ufunc, Callable[..., Any]]] = {
    ast.Add: (np.add, operator.add),
    ast.Sub: (np.subtract, operator.sub),
    ast.Mult: (np.multiply, operator.mul),
    ast.Div: (np.divide, operator.truediv),
    ast.FloorDiv: (np.floor_divide, operator.floordiv),
    ast.Mod: (np.remainder, operator.mod),
    ast.Pow: (np.power, operator.pow),
    ast.MatMult: (np.matmul, operator.matmul),
    ast.LShift: (np.left_shift, operator.lshift),
    ast.RShift: (np.right_shift, operator.rshift),
    ast.BitAnd: (np.bitwise_and, operator.and_),
    ast.BitOr: (np.bitwise_or, operator.or_),
    ast.BitXor: (np.bitwise_xor, operator.xor),
    ast.USub: (np.negative, operator.neg),
    ast.UAdd: (np.positive, operator.pos),
    ast.Invert: (np.invert, operator.invert),
    ast.Eq: (np.equal, operator.eq),
    ast.NotEq: (np.not_equal, operator.ne),
    ast.Lt: (np.less, operator.lt),
    ast.LtE: (np.less_equal, operator.le),
    ast.Gt: (np.greater, operator.gt),
    ast.GtE: (np.greater_equal, operator.ge),
}
_AMBIGUOUS = failure(Status.BAD_SHAPE, "ValueError", "the truth value of an array with {} elements is ambiguous")


def apply(t: Tracer, op: ast.AST, *operands: Val) -> Val:
    ufunc, python = _OPERATORS[type(op)]
    if ufunc is np.matmul:
        return calls.call(t, Static(ufunc), operands)
    if all(isinstance(operand, Number) and operand.weak for operand in operands):
        return _on_python_scalars(t, op, ufunc, [t.number(operand) for operand in operands])
    if any(isinstance(operand, Static | Text) for operand in operands):
        return _on_objects(t, python, operands)
    if all(isinstance(operand, Number) for operand in operands) or any(isinstance(v, Array) for v in operands):
        return ufuncs.apply(t, ufunc, operands)
    return _on_sequences(t, op, *operands)


def _on_python_scalars(t: Tracer, op: ast.AST, ufunc: np.ufunc, operands: list[Number]) -> Val:
    if not isinstance(op, ast.BitAnd | ast.BitOr | ast.BitXor):
        operands = [python_int(t.b.convert(n.ir, I64)) if n.type is BOOL else n for n in operands]
    special = PYTHON_OPERATORS.get(ufunc)
    result = calls.call(t, Static(special), operands) if special else ufuncs.apply(t, ufunc, operands)
    return Number(t.number(result).ir, weak=True)


def _on_objects(t: Tracer, python: Callable[..., Any], operands: tuple[Val, ...]) -> Val:
    if python is operator.add and all(python_type(v) is str for v in operands) and not all(map(is_static, operands)):
        return Text(operands)
    if python is operator.mod and python_type(operands[0]) is str and not is_static(operands[1]):
        raise CompileError("`%` cannot format run-time values", hint="use an f-string")
    if all(map(is_static, operands)):
        try:
            return lift(t, python(*map(static_value, operands)))
        except (TypeError, ValueError, ArithmeticError):
            pass
    elif python in (operator.eq, operator.ne) and NONE in operands and not any(isinstance(v, Array) for v in operands):
        return Number(const(BOOL, python is operator.ne), weak=True)
    t.wrong_type(next(operand for operand in operands if isinstance(operand, Static | Text)), "a number or an array")


def _on_sequences(t: Tracer, op: ast.AST, a: Val, other: Val = NONE) -> Val:
    if isinstance(a, Tuple | List) and isinstance(other, Composite) and type(a) is type(other):
        if isinstance(op, ast.Add):
            return type(a)(a.items + other.items)
        if isinstance(op, ast.Eq | ast.NotEq):
            pairs = zip(a.items, other.items, strict=False)
            equal = t.b.all(_equal(t, *pair) for pair in pairs) if len(a.items) == len(other.items) else FALSE
            return Number(equal if isinstance(op, ast.Eq) else t.b.op("not", equal), weak=True)
    for sequence, times in ((a, other), (other, a)):
        if isinstance(op, ast.Mult) and isinstance(sequence, Tuple | List) and isinstance(times, Number):
            count = static_value(python_int(t.integer(times)), "the number of repetitions")
            return type(sequence)(sequence.items * count)
    raise CompileError(
        f"this operator does not work on {describe(a)}" + (f" and {describe(other)}" if other != NONE else ""),
        hint="convert sequences with np.array()",
    )


def in_place(t: Tracer, op: ast.operator, target: Val, operand: Val) -> Val:
    if isinstance(target, List):
        raise CompileError("lists cannot be changed", hint="use a tuple or an array")
    if isinstance(target, Array):
        return calls.call(t, Static(_OPERATORS[type(op)][0]), [target, operand], {"out": target})
    return apply(t, op, target, operand)


def compare(t: Tracer, op: ast.cmpop, left: Val, right: Val) -> Val:
    if isinstance(op, ast.Is | ast.IsNot):
        holds = _identical(t, left, right)
    elif isinstance(op, ast.In | ast.NotIn):
        holds = _contains(t, t.present(right), t.present(left))
    else:
        return apply(t, op, t.present(left), t.present(right))
    return Number(holds if isinstance(op, ast.Is | ast.In) else t.b.op("not", holds), weak=True)


def _equal(t: Tracer, a: Val, b: Val) -> Value:
    return truth(t, compare(t, ast.Eq(), a, b))


def _identical(t: Tracer, a: Val, b: Val) -> Value:
    for one, other in ((a, b), (b, a)):
        if isinstance(one, Maybe) and other == NONE:
            return t.b.op("not", one.flag)
        if isinstance(one, Static) and not isinstance(other, Maybe):
            return const(BOOL, one == other)
        if python_type(one) is bool and not isinstance(other, Maybe):
            return _equal(t, one, other) if python_type(other) is bool else FALSE
    raise CompileError("`is` works only with None, True, False and functions", hint="compare values with ==")


def _contains(t: Tracer, container: Val, item: Val) -> Value:
    if isinstance(container, Static):
        return truth(t, _on_objects(t, operator.contains, (container, item)))
    if isinstance(container, Tuple | List):
        return t.b.any(_equal(t, item, candidate) for candidate in container.items)
    if isinstance(container, Range):
        return truth(t, calls.call(t, Static(range.__contains__), [container, item]))
    return truth(t, calls.call(t, Static(np.any), [compare(t, ast.Eq(), container, item)]))


def truth(t: Tracer, value: Val) -> Value:
    b = t.b
    if isinstance(value, Maybe) and not isinstance(value.value, Array):
        return b.op("and", value.flag, truth(t, value.value))
    if isinstance(value, Array):
        t.check(b.op("eq", b.product(value.shape), ONE), _AMBIGUOUS, b.product(value.shape))
        value = arrays.element(t, value, [ZERO] * len(value.shape))
    if isinstance(value, Number):
        return value.ir if value.type is BOOL else b.op("ne", value.ir, const(value.type, 0))
    if isinstance(value, Tuple | List | Range):
        return b.op("lt", ZERO, iteration.length(t, value))
    if isinstance(value, Maybe | Text):
        t.wrong_type(value, "a condition", "compare it with `is None` or ==")
    return const(BOOL, bool(value.value)) if isinstance(value, Static) else TRUE
