"""The partial derivatives of the scalar operations. Every mode of differentiation reads this one table."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from adcc.ir.builder import Builder
from adcc.ir.nodes import Const, Op, Region, Value, const
from adcc.ir.ops import ELEMENTARY
from adcc.ir.source import CompileError
from adcc.ir.types import Type

Recall: TypeAlias = Callable[[Value], Value]


class Term:
    """A formula in an operation's operands and result. Only the values that it mentions need to be kept for it."""

    def __init__(self, name: str, *operands: Any) -> None:
        self.name, self.operands = name, operands

    def __add__(self, other: Formula) -> Term:
        return Term("add", self, other)

    def __sub__(self, other: Formula) -> Term:
        return Term("sub", self, other)

    def __rsub__(self, other: Formula) -> Term:
        return Term("sub", other, self)

    def __mul__(self, other: Formula) -> Term:
        return Term("mul", self, other)

    def __truediv__(self, other: Formula) -> Term:
        return Term("div", self, other)

    def __rtruediv__(self, other: Formula) -> Term:
        return Term("div", other, self)

    def __neg__(self) -> Term:
        return Term("neg", self)


Formula: TypeAlias = Term | float
exp, log, sin, cos, sinh, cosh, sqrt, hypot, power, rint, mul0, digamma, select, less, equal = (
    functools.partial(Term, name)
    for name in "exp log sin cos sinh cosh sqrt hypot pow rint mul0 digamma select lt eq".split()  # noqa: SIM905
)


def _sign(x: Term) -> Term:
    return select(less(x, 0), -1, select(equal(x, 0), 0, 1))


def _share(loser_if_less: Term, other: Term) -> Term:
    return select(less(loser_if_less, other), 0, select(equal(loser_if_less, other), 0.5, 1))


def _over(x: Term, radius: Term) -> Term:
    return select(equal(radius, 0), 0, x / radius)


def _atan2(y: Term, x: Term, _: Term) -> tuple[Term, Term]:
    radius = hypot(y, x)  # its square could overflow or vanish
    return _over(_over(x, radius), radius), -_over(_over(y, radius), radius)


def _pow(a: Term, b: Term, y: Term) -> tuple[Term, Term]:
    # Where b is so large that b - 1 is rounded, both are even, and the power lacks the sign of a.
    factor = select(equal(b - 1 - b, -1), b, b * Term("copysign", 1, a))
    return mul0(factor, power(a, b - 1)), mul0(y, log(a))


def _trigamma(x: Term) -> Term:
    """A formula rather than an operation, so that it has derivatives of every order."""
    negative = less(x, 0)
    positive = select(negative, 1 - x, x)
    # The asymptotic series holds further up, and psi'(x) = psi'(x + 1) + 1/x^2 leads back down.
    inverse = 1 / (positive + _TRIGAMMA_STEPS)
    series: Formula = _BERNOULLI[-1]
    for coefficient in _BERNOULLI[-2::-1]:
        series = _square(inverse) * series + coefficient
    total = inverse * (inverse * (inverse * series + 0.5) + 1)
    for step in reversed(range(_TRIGAMMA_STEPS)):
        total += _square(1 / (positive + step))
    return select(negative, _square(math.pi / sin((x - rint(x)) * math.pi)) - total, total)


def _square(x: Term) -> Term:
    return x * x


_BERNOULLI, _TRIGAMMA_STEPS = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6), 12  # B(2), B(4), ...
_GAUSS = 2 / math.sqrt(math.pi)

# (operands..., result) -> one partial per operand; None where there is none
PARTIALS: dict[str, Callable[..., Sequence[Formula | None]]] = {
    "add": lambda a, b, y: (1, 1),
    "sub": lambda a, b, y: (1, -1),
    "neg": lambda a, y: (-1,),
    "mul": lambda a, b, y: (b, a),
    "mul0": lambda a, b, y: (b, a),
    "fma": lambda a, b, c, y: (b, a, 1),
    "div": lambda a, b, y: (1 / b, -(y * (1 / b))),
    "convert": lambda a, y: (1,),
    "alike": lambda a, b, y: (1, None),
    "tag": lambda a, number, y: (1, None),
    "select": lambda c, a, b, y: (None, select(c, 1, 0), select(c, 0, 1)),
    "abs": lambda a, y: (_sign(a),),
    "copysign": lambda a, b, y: (_sign(a) * Term("copysign", 1, b), None),
    "max": lambda a, b, y: (_share(a, b), _share(b, a)),
    "min": lambda a, b, y: (_share(b, a), _share(a, b)),
    "sqrt": lambda a, y: (0.5 / y,),
    "cbrt": lambda a, y: (1 / (y * y * 3),),
    "hypot": lambda a, b, y: (_over(a, y), _over(b, y)),
    "pow": _pow,
    "exp": lambda a, y: (y,),
    "exp2": lambda a, y: (y * math.log(2),),
    "expm1": lambda a, y: (exp(a),),
    "log": lambda a, y: (1 / a,),
    "log2": lambda a, y: (1 / math.log(2) / a,),
    "log10": lambda a, y: (1 / math.log(10) / a,),
    "log1p": lambda a, y: (1 / (a + 1),),
    "sin": lambda a, y: (cos(a),),
    "cos": lambda a, y: (-sin(a),),
    "tan": lambda a, y: (y * y + 1,),
    "sinh": lambda a, y: (cosh(a),),
    "cosh": lambda a, y: (sinh(a),),
    "tanh": lambda a, y: (1 - y * y,),
    "asin": lambda a, y: (1 / sqrt((1 - a) * (a + 1)),),
    "acos": lambda a, y: (-1 / sqrt((1 - a) * (a + 1)),),
    "atan": lambda a, y: (1 / (a * a + 1),),
    "atan2": _atan2,
    "asinh": lambda a, y: (1 / hypot(a, 1),),
    "acosh": lambda a, y: (1 / (sqrt(a - 1) * sqrt(a + 1)),),
    "atanh": lambda a, y: (1 / ((1 - a) * (a + 1)),),
    "erf": lambda a, y: (exp(-(a * a)) * _GAUSS,),
    "erfc": lambda a, y: (exp(-(a * a)) * -_GAUSS,),
    "tgamma": lambda a, y: (y * digamma(a),),
    "lgamma": lambda a, y: (digamma(a),),
    "digamma": lambda a, y: (_trigamma(a),),
    "fmod": lambda a, b, y: (1, rint((y - a) / b)),
    "remainder": lambda a, b, y: (1, rint((y - a) / b)),
    "scale": lambda a, b, y: (Term("scale", 1, b), None),
    "nextafter": lambda a, b, y: (1, None),
}
PIECEWISE_CONSTANT = frozenset({"floor", "ceil", "trunc", "rint", "logb", "tag_of", "stop_gradient"})


def partials(op: Op) -> list[tuple[Value, Formula]]:
    """Each operand that the result of a scalar operation varies with, and how."""
    if op.name in PIECEWISE_CONSTANT:
        return []
    if op.name not in PARTIALS:
        raise CompileError(f"{op.name} has no derivative", op.span, hint="wrap its argument in adcc.stop_gradient")
    formulas = PARTIALS[op.name](*(Term("value", value) for value in (*op.operands, op.result)))
    return [(operand, formula) for operand, formula in zip(op.operands, formulas, strict=True) if formula is not None]


def sharing(formula: Formula, op: Op, users: Mapping[Value, Sequence[Op | Region]]) -> Formula:
    """With the results that are computed beside `op` anyway, as the cosine often is beside the sine."""
    if not isinstance(formula, Term) or formula.name == "value":
        return formula
    if formula.name in ELEMENTARY and len(op.operands) == 1 and _is_value(formula.operands, op.operands[0]):
        for other in users[op.operands[0]]:
            if isinstance(other, Op) and other.name == formula.name and other.parent is op.parent:
                return Term("value", other.result)
    return Term(formula.name, *(sharing(operand, op, users) for operand in formula.operands))


def _is_value(formulas: Sequence[Formula], value: Value) -> bool:
    return len(formulas) == 1 and isinstance(formulas[0], Term) and formulas[0].operands == (value,)


def emit(b: Builder, formula: Formula, type: Type, recall: Recall) -> Value:
    if not isinstance(formula, Term):
        return const(type, formula)
    if formula.name == "value":
        return recall(formula.operands[0])
    return b.op(formula.name, *(emit(b, operand, type, recall) for operand in formula.operands))


def scaled(b: Builder, partial: Value, derivative: Value) -> Value:
    """`mul0` of the two, but signs and choices among constants stay outside, where they cost nothing."""
    if negated := partial.made_by("neg"):
        return b.op("neg", scaled(b, negated.operands[0], derivative))
    choice = partial.made_by("select")
    if choice and any(isinstance(case, Const) for case in choice.operands[1:]):
        return b.op("select", choice.operands[0], *(scaled(b, case, derivative) for case in choice.operands[1:]))
    return b.op("mul0", partial, derivative)
