"""The scalar operations of the IR as LLVM instructions, on one value or on a vector of them."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from adcc.codegen.assembly import Code, literal, llvm_type
from adcc.ir.nodes import const
from adcc.ir.ops import ELEMENTARY, TAG_LAYOUTS, TAG_MASK
from adcc.ir.types import BOOL, F32, F64, FLOATS, I32, I64, Scalar, Type
from adcc.runtime import elementary

# An instruction's text up to its type, or the name of an intrinsic.
_FLOAT = {
    **{name: f"f{name} contract" for name in ("add", "sub", "mul")},
    **{name: f"@llvm.{name}" for name in ("sqrt", "floor", "ceil", "trunc", "rint", "copysign", "fma")},
    **{"div": "fdiv", "neg": "fneg", "abs": "@llvm.fabs", "min": "@llvm.minimum", "max": "@llvm.maximum"},
    **{"eq": "fcmp oeq", "ne": "fcmp une", "lt": "fcmp olt", "le": "fcmp ole"},
}
_INTEGER = {
    **{name: name for name in ("add", "sub", "mul", "and", "or", "xor")},
    **{"min": "@llvm.smin", "max": "@llvm.smax"},
    **{"eq": "icmp eq", "ne": "icmp ne", "lt": "icmp slt", "le": "icmp sle"},
}
_BOOL = {**_INTEGER, "add": "or", "min": "and", "max": "or", "lt": "icmp ult", "le": "icmp ule"}

# NumPy does not say which of two zeros is the larger, and deciding it would double the cost.
_CALL_FLAGS = {"@llvm.minimum": "nsz ", "@llvm.maximum": "nsz "}

# On one value, the C library's table-driven versions beat the branch-free ones.
_FASTER_IN_LIBM = frozenset({"exp", "pow"})
_PAIRED = ("sin", "cos")
# Idle lanes must not send these to the C library.
_HAS_SLOW_PATH = frozenset({"sin", "cos", "pow", "digamma"})

# A NaN among the operands of one of these gives NaN.
KEEPS_NAN = frozenset({"add", "sub", "neg", "mul", "mul0"})
_MOST_UNGUARDED = 100  # operations under one test; their operands stay live until it


@dataclass(eq=False)
class Term:
    """A value in which `mul0` may so far be a plain product. That is right unless it gives NaN.

    Such a term keeps its operation, to be redone exactly when it is settled. Whole sums of products thus stay fused,
    and cost one test that is on no dependency chain.
    """

    text: str
    name: str = ""
    operands: Sequence[Term] = ()  # none once it is settled
    depth: int = 0  # of the code where it was made
    shared: bool = False  # it has several uses, so it is settled along with the first term that needs it
    most_steps: int = 0  # a bound on the unsettled terms that it is made of, which saves counting them


def _unsettled(terms: Sequence[Term]) -> list[Term]:
    """Of the terms and all that they are made from, with operands first."""
    found: dict[Term, None] = {}

    def visit(term: Term) -> None:
        if term.operands and term not in found:
            for operand in term.operands:
                visit(operand)
            found[term] = None

    for term in terms:
        visit(term)
    return list(found)


class Arithmetic:
    """Operations on `lanes` values of one type. Lanes outside `mask` may hold anything, and give anything."""

    def __init__(self, code: Code, type: Scalar, lanes: int = 1, mask: str | None = None) -> None:
        self.code, self.scalar, self.lanes, self.mask = code, type, lanes, mask
        self.type, self.truth = llvm_type(type, lanes), llvm_type(BOOL, lanes)

    # Operations

    def term(self, name: str, operands: Sequence[Term], *, reorder: bool = False) -> Term:
        """An operation in `KEEPS_NAN`. `reorder` marks a step of a reduction."""
        plain, texts = "mul" if name == "mul0" else name, [operand.text for operand in operands]
        reassociate = reorder and self.scalar in FLOATS
        text = self.instruction(f"{_FLOAT[plain]} reassoc", *texts) if reassociate else self.apply(plain, *texts)
        if name != "mul0" and not any(operand.operands for operand in operands):
            return Term(text)
        term = Term(text, name, operands, self.code.depth)
        term.most_steps = 1 + sum(operand.most_steps for operand in operands)
        if term.most_steps >= _MOST_UNGUARDED:
            term.most_steps = len(_unsettled([term]))
        return term if term.most_steps < _MOST_UNGUARDED else Term(self.settle(term))

    def settle(self, term: Term) -> str:
        return self.settle_all([term])[0]

    def settle_all(self, terms: Sequence[Term]) -> list[str]:
        """Their exact values, after one test. A NaN in any step reaches one of them, so the steps need none."""
        steps = _unsettled(terms)
        if not steps:
            return [term.text for term in terms]
        wanted = [step for step in steps if step.shared or step in terms]

        def redo() -> list[str]:
            exact: dict[Term, str] = {}
            for step in steps:
                exact[step] = self.apply(step.name, *(exact.get(operand, operand.text) for operand in step.operands))
            return [exact[step] for step in wanted]

        plain, sound = [step.text for step in wanted], self.none_nan([term.text for term in terms if term.operands])
        texts = self.code.branch(sound, [self.type] * len(wanted), lambda: plain, redo, usually=True)
        settled = dict(zip(wanted, texts, strict=True))
        for step, text in settled.items():
            if step.depth == self.code.depth:  # else the code that follows may not pass through here
                step.text, step.operands = text, ()
        return [settled.get(term, term.text) for term in terms]

    def none_nan(self, values: Sequence[str]) -> str:
        """In any active lane. One comparison tests two values."""
        pairs = zip(values[: (len(values) + 1) // 2], reversed(values), strict=False)
        tests = [self.instruction("fcmp uno", *pair) for pair in pairs]
        nan = self.any(functools.reduce(functools.partial(self.logic, "or"), tests))
        return self.code.let("freeze i1 " + self.code.let(f"xor i1 {nan}, true"))  # unset memory may have been read

    def apply(self, name: str, *operands: str) -> str:
        table = _FLOAT if self.scalar in FLOATS else _BOOL if self.scalar is BOOL else _INTEGER
        if name in table:
            return self.instruction(table[name], *operands)
        return _COMPOSED[name](self, *operands) if name in _COMPOSED else self._elementary(name, operands)

    def convert(self, x: str, to: Scalar) -> str:
        source, target = self.scalar, llvm_type(to, self.lanes)
        if to is source:
            return x
        if to is BOOL:
            return self.apply("ne", x, self.number(0))
        if source in FLOATS and to not in FLOATS:
            if self.lanes > 1:
                return self._saturate(x, Arithmetic(self.code, to, self.lanes))
            return self.code.let(f"call {target} @llvm.fptosi.sat({self.type} {x})")
        if source in FLOATS:
            opcode = "fpext" if to.size > source.size else "fptrunc"
        elif source is BOOL:
            opcode = "uitofp" if to in FLOATS else "zext"
        else:
            opcode = "sitofp" if to in FLOATS else "sext" if to.size > source.size else "trunc"
        return self.code.let(f"{opcode} {self.type} {x} to {target}")

    def _saturate(self, x: str, integers: Arithmetic) -> str:
        """LLVM's intrinsic would take the lanes one at a time."""
        limit = 2 ** (8 * integers.scalar.size - 1)
        result = self.code.let(f"fptosi {self.type} {x} to {integers.type}")
        for predicate, bound, instead in (("oge", limit, limit - 1), ("olt", -limit, -limit), ("uno", 0, 0)):
            beyond = self.instruction(f"fcmp {predicate}", x, self.number(bound))
            result = integers.select(beyond, integers.number(instead), result)
        return result

    def _elementary(self, name: str, operands: Sequence[str]) -> str:
        assert name in ELEMENTARY, name
        unit, element = self.code.unit, llvm_type(self.scalar)
        if name in elementary.FUNCTIONS and (self.lanes > 1 or name not in _FASTER_IN_LIBM):
            if self.lanes == 1 and name in _PAIRED:  # LLVM merges the calls for both before it inlines them
                pair = f"{{ {element}, {element} }}"
                both = self.code.let(f"call {pair} {self._include(elementary.SINCOS)}({element} {operands[0]})")
                return self.code.let(f"extractvalue {pair} {both}, {_PAIRED.index(name)}")
            if name in _HAS_SLOW_PATH:
                operands = [self.masked(operand, self.number(1)) for operand in operands]
            return self.instruction(self._include(name), *operands)
        if self.lanes > 1:
            return self._lane_by_lane(name, operands)
        symbol = f"@{'adcc.' * (name == 'lgamma')}{name}{'f' * (self.scalar is F32)}"
        if name != "lgamma":
            parameters = ", ".join([element] * len(operands))
            unit.globals[symbol] = f"declare {element} {symbol}({parameters}) nounwind willreturn memory(none)"
        return self.instruction(symbol, *operands)

    def _include(self, name: str) -> str:
        unit, element = self.code.unit, llvm_type(self.scalar)
        symbol = elementary.symbol(name, element, self.lanes)
        if symbol not in unit.globals:
            unit.include(elementary.definitions(name, element, self.lanes, unit.target.fma, unit.target.has("avx512f")))
        return symbol

    def _lane_by_lane(self, name: str, operands: Sequence[str]) -> str:
        code, scalar, result = self.code, Arithmetic(self.code, self.scalar), "poison"
        for lane in range(self.lanes):
            value = scalar.apply(name, *(code.let(f"extractelement {self.type} {x}, i64 {lane}") for x in operands))
            result = code.let(f"insertelement {self.type} {result}, {scalar.type} {value}, i64 {lane}")
        return result

    # Building blocks

    def number(self, value: float) -> str:
        return literal(const(self.scalar, value), self.lanes)

    def instruction(self, opcode: str, *operands: str) -> str:
        if opcode.startswith("@"):
            arguments = ", ".join(f"{self.type} {operand}" for operand in operands)
            return self.code.let(f"call {_CALL_FLAGS.get(opcode, '')}{self.type} {opcode}({arguments})")
        return self.code.let(f"{opcode} {self.type} {', '.join(operands)}")

    def select(self, condition: str, a: str, b: str) -> str:
        return self.code.let(f"select {self.truth} {condition}, {self.type} {a}, {self.type} {b}")

    def logic(self, opcode: str, a: str, b: str) -> str:
        return self.code.let(f"{opcode} {self.truth} {a}, {b}")

    def active(self, condition: str) -> str:
        """The lanes of the mask in which a condition holds."""
        return self.logic("and", self.mask, condition) if self.mask else condition

    def masked(self, value: str, otherwise: str) -> str:
        return self.select(self.mask, value, otherwise) if self.mask else value

    def splat(self, value: str) -> str:
        first = self.code.let(f"insertelement {self.type} poison, {llvm_type(self.scalar)} {value}, i64 0")
        picks = f"{llvm_type(I32, self.lanes)} zeroinitializer"
        return self.code.let(f"shufflevector {self.type} {first}, {self.type} poison, {picks}")

    def reduce(self, kind: str, vector: str) -> str:
        """Fold all lanes, in any order."""
        element, operands = llvm_type(self.scalar), f"{self.type} {vector}"
        if self.scalar not in FLOATS:
            name = f"s{kind}" if kind in ("min", "max") else kind
            return self.code.let(f"call {element} @llvm.vector.reduce.{name}({operands})")
        if kind == "add":
            return self.code.let(f"call reassoc {element} @llvm.vector.reduce.fadd({element} -0.0, {operands})")
        return self.code.let(f"call nsz {element} @llvm.vector.reduce.f{kind}imum({operands})")

    def lowest_lane(self, flags: str) -> str:
        """Of those set in an integer with a bit for each lane, as an i64."""
        wide = self.code.let(f"zext i{self.lanes} {flags} to i64") if self.lanes < 64 else flags
        return self.code.let(f"call i64 @llvm.cttz(i64 {wide}, i1 true)")

    def any(self, condition: str) -> str:
        if self.lanes == 1:
            return condition
        return self.code.let(f"call i1 @llvm.vector.reduce.or({self.truth} {self.active(condition)})")


def settle_each(code: Code, terms: Sequence[tuple[Type, Term]], lanes: int = 1, mask: str | None = None) -> list[str]:
    """The exact values of terms of any types, with one test for each type."""
    exact: dict[Term, str] = {}
    for scalar in (F32, F64):
        alike = [term for type, term in terms if type is scalar]
        exact.update(zip(alike, Arithmetic(code, scalar, lanes, mask).settle_all(alike), strict=True))
    return [exact.get(term, term.text) for _, term in terms]


def _mul0(a: Arithmetic, x: str, y: str) -> str:
    """Adding zero keeps LLVM from sharing the product with the unguarded one, which would then not fuse."""
    zero = a.number(0)
    either = a.logic("or", a.apply("eq", x, zero), a.apply("eq", y, zero))
    return a.select(either, zero, a.instruction("@llvm.fmuladd", x, y, zero))


def _divide(a: Arithmetic, x: str, y: str) -> tuple[str, str]:
    """The quotient rounded down, and the remainder. 0 and -1 could trap, so they divide as 1 does, then multiply."""
    zero, one = a.number(0), a.number(1)
    awkward = a.instruction("icmp ule", a.apply("add", y, one), one)
    divisor = a.select(awkward, one, y)
    quotient, rest = a.instruction("sdiv", x, divisor), a.instruction("srem", x, divisor)
    rounded_up = a.logic("and", a.apply("ne", rest, zero), a.apply("lt", a.apply("xor", rest, y), zero))
    floor = a.select(rounded_up, a.apply("sub", quotient, one), quotient)
    return a.select(awkward, a.apply("mul", x, y), floor), a.select(rounded_up, a.apply("add", rest, y), rest)


def _top_bit(a: Arithmetic) -> str:
    return a.number(8 * a.scalar.size - 1)


def _scale(a: Arithmetic, x: str, y: str) -> str:
    return a.code.let(f"call {a.type} @llvm.ldexp({a.type} {x}, {llvm_type(I32, a.lanes)} {a.convert(y, I32)})")


def _bits(a: Arithmetic) -> Arithmetic:
    return Arithmetic(a.code, I32 if a.scalar is F32 else I64, a.lanes)


def _tag(a: Arithmetic, x: str, number: str) -> str:
    bits, words, (nan, shift) = _bits(a), Arithmetic(a.code, I32, a.lanes), TAG_LAYOUTS[a.scalar.size]
    tag = bits.apply("and", words.convert(a.convert(number, I32), bits.scalar), bits.number(TAG_MASK))
    tagged = bits.apply("or", bits.instruction("shl", tag, bits.number(shift)), bits.number(nan))
    stays = a.logic("or", a.apply("lt", a.apply("abs", x), a.number(math.inf)), bits.apply("eq", tag, bits.number(0)))
    return a.select(stays, x, a.code.let(f"bitcast {bits.type} {tagged} to {a.type}"))


def _tag_of(a: Arithmetic, x: str) -> str:
    bits, shift = _bits(a), TAG_LAYOUTS[a.scalar.size][1]
    shifted = bits.instruction("lshr", a.code.let(f"bitcast {a.type} {x} to {bits.type}"), bits.number(shift))
    tag = bits.convert(bits.apply("and", shifted, bits.number(TAG_MASK)), a.scalar)
    return a.select(a.apply("eq", x, x), a.number(0), tag)


_COMPOSED: dict[str, Callable[..., str]] = {
    "select": Arithmetic.select,
    "mul0": _mul0,
    "scale": _scale,
    "tag": _tag,
    "tag_of": _tag_of,
    "neg": lambda a, x: a.apply("sub", a.number(0), x),
    "not": lambda a, x: a.apply("xor", x, a.number(-1)),
    "abs": lambda a, x: a.apply("max", x, a.apply("neg", x)),
    "floordiv": lambda a, x, y: _divide(a, x, y)[0],
    "mod": lambda a, x, y: _divide(a, x, y)[1],
    "shl": lambda a, x, y: a.select(a.instruction("icmp ule", y, _top_bit(a)), a.instruction("shl", x, y), a.number(0)),
    "shr": lambda a, x, y: a.instruction("ashr", x, a.instruction("@llvm.umin", y, _top_bit(a))),
    "stop_gradient": lambda a, x: x,
    "alike": lambda a, x, same: x,
    "extent": lambda a, n: n,
    "checkpoint": lambda a, snapshots, n: n,
    "within": lambda a, i, n: a.instruction("icmp ult", a.apply("add", i, n), a.apply("add", n, n)),
    "wrap": lambda a, i, n: a.select(a.apply("lt", i, a.number(0)), a.apply("add", i, n), i),
    "broadcast": lambda a, n, m: a.select(a.apply("eq", n, a.number(1)), m, n),
    "stretch": lambda a, i, n, whole: a.apply(
        "mul", i, a.select(a.apply("eq", n, a.number(1)), *map(a.number, (0, 1)))
    ),
}
