"""Python's operators, for every kind of value."""

from __future__ import annotations

import ast
import enum
import operator
from collections.abc import Callable, Container, MappingView
from inspect import getattr_static
from types import NoneType
from typing import Any

import numpy as np

from adcc.frontend import arrays, calls, catching, choices, complexes, heap, iteration, objects, strings, ufuncs
from adcc.frontend.constants import lift, original, python_int, reopened
from adcc.frontend.registry import PYTHON_OPERATORS
from adcc.frontend.sites import Frozen
from adcc.frontend.tracer import Tracer
from adcc.frontend.values import (
    NONE,
    Array,
    Boxed,
    Closure,
    Complex,
    Conflict,
    List,
    Maybe,
    Mutable,
    Number,
    Range,
    Ref,
    Rows,
    Static,
    Text,
    Tuple,
    Val,
    describe,
    is_static,
    parts,
    python_type,
    static_value,
)
from adcc.ir.nodes import ONE, TRUE, ZERO, Value, const
from adcc.ir.ops import Status, failure
from adcc.ir.source import CompileError
from adcc.ir.types import BOOL, I64, INTEGERS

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
# The commonest operators in the prelude, which need none of a ufunc's choices.
_ON_INTS = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.USub: "neg",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
}
_MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}
_AMBIGUOUS = failure(Status.BAD_SHAPE, "ValueError", "the truth value of an array with {} elements is ambiguous")


def apply(t: Tracer, op: ast.AST, *operands: Val) -> Val:
    ufunc, python = _OPERATORS[type(op)]
    if not all(isinstance(operand, Number | Array) for operand in operands):
        if choices.is_open(*operands):
            return choices.distribute(t, operands, lambda *given: apply(t, op, *given))
        if isinstance(op, ast.Mod) and python_type(operands[0]) is str and not is_static(operands[1]):
            return strings.interpolated(t, *operands)
        if overloaded := _overloaded(t, op, python.__name__.rstrip("_"), operands):
            return overloaded
        if not all(map(is_static, operands)):
            by_numpy = any(issubclass(python_type(v), np.ndarray | np.generic) for v in operands)
            number = arrays.numeric if by_numpy else Tracer.number
            operands = tuple(number(t, v) if issubclass(python_type(v), enum.IntEnum) else v for v in operands)
        if any(complexes.holds(t, v) for v in operands) and not any(isinstance(v, Static | Text) for v in operands):
            return complexes.operate(t, ufunc, operands)
    if ufunc is np.matmul:
        return calls.call(t, Static(ufunc), operands)
    if all(isinstance(operand, Number) and operand.weak for operand in operands):
        return _on_python_scalars(t, op, ufunc, [t.number(operand) for operand in operands])
    if all(isinstance(operand, Number) for operand in operands):
        catching.scalar_operator(t, op, [t.number(operand).ir for operand in operands])
    if any(isinstance(operand, Static | Text) for operand in operands):
        return _on_objects(t, python, operands)
    if ufunc is np.power and _is_root_of_scalar(*operands):  # NumPy's scalars follow Python here, and not its arrays
        return calls.call(t, Static(PYTHON_OPERATORS[ufunc]), operands)
    if any(isinstance(v, Array) or (isinstance(v, Number) and not v.weak) for v in operands):
        return ufuncs.apply(t, ufunc, operands)
    raise CompileError(
        f"this operator does not work on {' and '.join(map(describe, operands))}",
        hint="convert sequences with np.array(), or give the class the special method",
    )


def _is_root_of_scalar(base: Val, exponent: Val) -> bool:
    is_half = isinstance(exponent, Number) and exponent.weak and is_static(exponent) and static_value(exponent) == 0.5
    return is_half and isinstance(base, Number)


def _overloaded(t: Tracer, op: ast.AST, name: str, operands: tuple[Val, ...]) -> Val | None:
    """By the special methods of the operands' classes, in Python's order."""
    left, *others = operands
    attempts = [(left, f"__{name}__", others)]
    for right in others:
        reflected = right, f"__{_MIRRORED.get(name, f'r{name}')}__", [left]
        kinds = python_type(left), python_type(right)
        overrides = getattr(kinds[0], reflected[1], None) is not getattr(kinds[1], reflected[1], None)
        if not _takes_over(left, kinds[1]):
            attempts.insert(0 if issubclass(kinds[1], kinds[0]) and overrides else 1, reflected)
    for owner, method_name, arguments in attempts:
        if (method := objects.special(t, owner, method_name)) and (result := _attempt(t, method, arguments)):
            return result
    if isinstance(op, ast.Eq | ast.NotEq) and any(isinstance(v, Mutable | Tuple | Closure) for v in operands):
        if isinstance(op, ast.NotEq):
            same = _overloaded(t, ast.Eq(), "eq", operands)
            return same and Number(t.b.op("not", truth(t, same)), weak=True)
        if not any(_takes_over(one, python_type(other)) for one, other in (operands, operands[::-1])):
            return Number(identical(t, *operands), weak=True)
    return None


def _takes_over(left: Val, cls: type) -> bool:
    """Whether NumPy would make an array of an operand of this class, rather than leave the operator to it."""
    if getattr(cls, "__array_ufunc__", True) is None:
        return False
    left = left.real if isinstance(left, Complex) else left
    sequence = hasattr(cls, "__len__") and hasattr(cls, "__getitem__")
    repeats = isinstance(left, Number) and left.type in INTEGERS and cls in (list, tuple)
    return isinstance(left, Array) or (isinstance(left, Number) and not left.weak and sequence and not repeats)


def _attempt(t: Tracer, method: Val, arguments: list[Val]) -> Val | None:
    result = calls.call(t, method, arguments)
    return None if result == Static(NotImplemented) else result


def _on_python_scalars(t: Tracer, op: ast.AST, ufunc: np.ufunc, operands: list[Number]) -> Val:
    if not isinstance(op, ast.BitAnd | ast.BitOr | ast.BitXor):
        operands = [python_int(t.b.convert(n.ir, I64)) if n.type is BOOL else n for n in operands]
    if (name := _ON_INTS.get(type(op))) and operands[0].type is operands[-1].type is I64:
        return Number(t.b.op(name, *(number.ir for number in operands)), weak=True)
    catching.python_operator(t, op, [number.ir for number in operands])
    special = PYTHON_OPERATORS.get(ufunc)
    result = calls.call(t, Static(special), operands) if special else ufuncs.apply(t, ufunc, operands)
    return Number(t.number(result).ir, weak=True)


def _on_objects(t: Tracer, python: Callable[..., Any], operands: tuple[Val, ...]) -> Val:
    if python is operator.add and all(python_type(v) is str for v in operands) and not all(map(is_static, operands)):
        return Text(operands)
    if all(map(is_static, operands)):
        try:
            return lift(t, python(*map(static_value, operands)))
        except (TypeError, ValueError, ArithmeticError):
            pass
    elif python in (operator.eq, operator.ne) and _surely_differ(operands):
        return Number(const(BOOL, python is operator.ne), weak=True)
    t.wrong_type(next(operand for operand in operands if isinstance(operand, Static | Text)), "a number or an array")


def _surely_differ(operands: tuple[Val, ...]) -> bool:
    """Of a run-time value and an object from build time, which may be a number or an array that is not compiled."""

    def is_plain(value: object) -> bool:
        by_identity = getattr_static(type(value), "__eq__") is object.__eq__
        return by_identity or callable(value) or isinstance(value, str | np.dtype | NoneType)

    return all(is_plain(v.value) if isinstance(v, Static) else not isinstance(v, Array | Text) for v in operands)


def in_place(t: Tracer, op: ast.operator, target: Val, operand: Val) -> Val:
    ufunc, python = _OPERATORS[type(op)]
    if python_type(target) is np.ndarray:
        return calls.call(t, Static(ufunc), [target, operand], {"out": target})
    if choices.is_open(target):
        return choices.distribute(t, [target], lambda option: in_place(t, op, option, operand))
    name = python.__name__.rstrip("_")
    if python_type(target) is list and python_type(operand) not in (list, tuple):  # CPython asks the operand first
        if _takes_over(operand, list):
            return apply(t, op, target, operand)
        if (reflected := objects.special(t, operand, f"__r{name}__")) and (result := _attempt(t, reflected, [target])):
            return result
    method = objects.special(t, target, f"__i{name}__")
    return (method and _attempt(t, method, [operand])) or apply(t, op, target, operand)


def compare(t: Tracer, op: ast.cmpop, left: Val, right: Val) -> Val:
    if isinstance(op, ast.Is | ast.IsNot):
        holds = identical(t, left, right)
    elif isinstance(op, ast.In | ast.NotIn):
        holds = _contains(t, t.present(right), left)
    elif isinstance(op, ast.Eq | ast.NotEq) and (NONE in (left, right) or not _hold_arrays(left, right)):
        return choices.distribute(t, [left, right], lambda *given: apply(t, op, *given), none=True)
    else:
        return apply(t, op, t.present(left), t.present(right))
    return Number(holds if isinstance(op, ast.Is | ast.In) else t.b.op("not", holds), weak=True)


def _hold_arrays(*values: Val) -> bool:
    return any(isinstance(part, Array) for value in values for part in parts(value))


def equal(t: Tracer, a: Val, b: Val) -> Value:
    return truth(t, compare(t, ast.Eq(), a, b))


def identical(t: Tracer, a: Val, b: Val) -> Value:
    for one, other in ((a, b), (b, a)):
        if isinstance(one, Maybe) and other == NONE:
            return t.b.op("not", one.flag)
    if any(isinstance(side, Maybe) or choices.is_open(side) for side in (a, b)):
        return t.number(choices.distribute(t, [a, b], lambda *given: Number(identical(t, *given)), none=True)).ir
    if {python_type(a), python_type(b)} == {bool, np.bool_} and not (is_static(a) and is_static(b)):
        # Where paths meet, Python's bools become NumPy's.
        raise CompileError("`is` does not work between NumPy's bools and Python's", hint="test the value, or use ==")
    if python_type(a) is python_type(b) and (isinstance(a, Mutable) or isinstance(b, Mutable)):
        a, b = reopened(t, a), reopened(t, b)
    if isinstance(a, Static) or isinstance(b, Static) or python_type(a) is not python_type(b):
        return const(BOOL, a == b)
    if python_type(a) is bool:
        return equal(t, a, b)
    if isinstance(a, Mutable) and isinstance(b, Mutable):
        return _same_object(t, a, b)
    raise CompileError(f"`is` does not work on {describe(a)}", hint="compare values with ==")


def _same_object(t: Tracer, a: Mutable, b: Mutable) -> Value:
    known = all(original(side) or not any(isinstance(site, Frozen) for site in side.sites) for side in (a, b))
    if known and (original(a) or original(b)):
        return const(BOOL, original(a) == original(b))
    if any(isinstance(site, Frozen) for site in a.sites | b.sites):
        raise CompileError(
            "an object of the module that is chosen at run time has no identity",
            hint="compare a field that tells them apart, or use an enum",
        )
    for side in (a, b):
        heap.require_changeable(side)  # which gives it an identity
    if isinstance(a, Boxed) and isinstance(b, Boxed):
        if not (a.slots and b.slots):
            raise CompileError("`is` does not work on these objects", hint="compare their indices in the list")
        places = t.b.op("eq", t.b.address(a.slots[0]), t.b.address(b.slots[0]))
        return t.b.op("and", places, t.b.op("eq", a.start, b.start))
    return const(BOOL, isinstance(a, Ref) and a == b)


def _contains(t: Tracer, container: Val, item: Val) -> Value:
    if python_type(container) is str:  # a substring is no item, so the search below would miss it
        item = t.present(item)
    if choices.is_open(container, item):
        return t.number(choices.distribute(t, [container, item], lambda *given: Number(_contains(t, *given)))).ir
    if method := objects.special(t, container, "__contains__"):
        return truth(t, calls.call(t, method, [item]))
    if isinstance(container, Static) and is_static(item):
        return truth(t, _on_objects(t, operator.contains, (container, item)))
    if isinstance(container, Static) and isinstance(container.value, frozenset):
        container = lift(t, tuple(sorted(container.value, key=repr)))
    held = heap.contents(t, container)
    if isinstance(held, Tuple | List) and _are_harmless(item, *held.items):
        return t.b.any(equal(t, item, candidate) for candidate in held.items)
    if isinstance(held, Rows) and _are_harmless(item, held.element):  # a count vectorises
        return truth(t, calls.call(t, Static(operator.countOf), [container, item]))
    if isinstance(container, Range):
        return truth(t, calls.call(t, Static(range.__contains__), [container, item]))
    if isinstance(container, Array):
        return truth(t, calls.call(t, Static(np.any), [compare(t, ast.Eq(), container, item)]))
    return truth(t, calls.call(t, Static(Container.__contains__), [container, item]))


def _are_harmless(*values: Val) -> bool:
    """Whether comparing them can neither fail nor have an effect."""
    return not any(isinstance(part, Array | Mutable | Conflict) for value in values for part in parts(value))


def truth(t: Tracer, value: Val) -> Value:
    b = t.b
    if isinstance(value, Maybe) and isinstance(value.value, Number):
        return b.op("and", value.flag, truth(t, value.value))
    if isinstance(value, Maybe) or choices.is_open(value):
        return t.number(choices.distribute(t, [value], lambda option: Number(truth(t, option)), none=True)).ir
    if isinstance(value, Array):
        t.check(b.op("eq", b.product(value.shape), ONE), _AMBIGUOUS, b.product(value.shape))
        value = arrays.element(t, value, [ZERO] * len(value.shape))
    if isinstance(value, Number):
        return value.ir if value.type is BOOL else b.op("ne", value.ir, const(value.type, 0))
    if method := objects.special(t, value, "__bool__") or objects.special(t, value, "__len__"):
        return truth(t, calls.call(t, method, []))
    if issubclass(python_type(value), tuple | list | dict | range | MappingView):
        return b.op("lt", ZERO, iteration.length(t, value))
    if isinstance(value, Text):
        t.wrong_type(value, "a condition", "compare the numbers instead")
    try:
        return const(BOOL, bool(value.value)) if isinstance(value, Static) else TRUE
    except Exception as error:  # as for an array of a dtype that is not compiled
        raise CompileError(f"this is neither true nor false: {error}", hint="check it under CPython") from None
