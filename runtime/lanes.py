"""Writes lane-wise arithmetic as LLVM IR text, so that one formula serves every float type and vector width."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

_PURE = "nounwind willreturn memory(none)"
_LIKELY = '!prof !{!"branch_weights", i32 2000, i32 1}'


@dataclass(frozen=True)
class Format:
    """An IEEE 754 binary format."""

    element: str
    width: int
    fraction_bits: int
    bias: int
    struct_code: str

    def encode(self, number: float) -> int:
        return int.from_bytes(struct.pack(">" + self.struct_code, number))

    def literal(self, number: float) -> str:
        """LLVM spells a constant of either format as the bits of the equal double."""
        (rounded,) = struct.unpack(self.struct_code, struct.pack(self.struct_code, number))
        return f"0x{DOUBLE.encode(rounded):016X}"


DOUBLE = Format("double", 64, 52, 1023, "d")
FLOAT = Format("float", 32, 23, 127, "f")


def suffix(format: Format, lanes: int) -> str:
    """The type as LLVM mangles it into the name of an intrinsic."""
    return f"f{format.width}" if lanes == 1 else f"v{lanes}f{format.width}"


class Function:
    """A pure function under construction, with the globals that it refers to."""

    def __init__(self, lanes: int, fma: bool, avx512: bool) -> None:
        self.lanes = lanes
        self.fma = fma
        self.avx512 = avx512
        self.globals: dict[str, str] = {}
        self.block = "entry"
        self._lines = ["entry:"]

    def type(self, element: str) -> str:
        return element if self.lanes == 1 else f"<{self.lanes} x {element}>"

    def splat(self, element: str, literal: str) -> str:
        return literal if self.lanes == 1 else f"splat ({element} {literal})"

    def emit(self, instruction: str) -> str:
        name = f"%v{len(self._lines)}"
        self._lines.append(f"  {name} = {instruction}")
        return name

    def declare(self, symbol: str, type: str, arity: int) -> None:
        self.globals[symbol] = f"declare {type} {symbol}({', '.join([type] * arity)}) {_PURE}"

    def unless(self, usual: str, value: Real, instruction: str) -> Real:
        """`value` if the i1 `usual` holds, else the result of `instruction`, which only then runs."""
        before, rare, self.block = self.block, f"rare{len(self._lines)}", f"join{len(self._lines)}"
        self._lines += [f"  br i1 {usual}, label %{self.block}, label %{rare}, {_LIKELY}", f"{rare}:"]
        other = self.emit(instruction)
        self._lines += [f"  br label %{self.block}", f"{self.block}:"]
        return value.derive(f"phi {value.type} [{value.name}, %{before}], [{other}, %{rare}]")

    def either(self, condition: Mask, *sides: Callable[[], Sequence[Real]]) -> list[Real]:
        """On one lane, the values of the first side if the condition holds, else of the second. Only that one runs."""
        then, otherwise, join = (f"{label}{len(self._lines)}" for label in ("then", "else", "either"))
        self._lines.append(f"  br {condition}, label %{then}, label %{otherwise}")
        incoming = []
        for self.block, side in zip((then, otherwise), sides, strict=True):
            self._lines.append(f"{self.block}:")
            values = side()
            incoming.append([f"[{value.name}, %{self.block}]" for value in values])
            self._lines.append(f"  br label %{join}")
        self.block = join
        self._lines.append(f"{join}:")
        return [value.derive(f"phi {value.type} {a}, {b}") for value, a, b in zip(values, *incoming, strict=True)]

    def define(self, symbol: str, parameters: Sequence[Real], results: Sequence[Real], inline: bool) -> dict[str, str]:
        """Several results are returned as a struct."""
        type, returned = results[0].type, results[0].name
        if len(results) > 1:
            type, returned = f"{{ {', '.join(result.type for result in results)} }}", "poison"
            for position, result in enumerate(results):
                returned = self.emit(f"insertvalue {type} {returned}, {result}, {position}")
        inlining = "alwaysinline" if inline else "noinline"
        head = f"define internal {type} {symbol}({_listed(parameters)}) {inlining} {_PURE} {{"
        return self.globals | {symbol: "\n".join([head, *self._lines, f"  ret {type} {returned}", "}"])}


@dataclass(frozen=True)
class Mask:
    """One truth value per lane."""

    function: Function
    name: str

    def __str__(self) -> str:
        return f"{self.function.type('i1')} {self.name}"

    def __and__(self, other: Mask) -> Mask:
        return Mask(self.function, self.function.emit(f"and {self}, {other.name}"))

    def select(self, then: Real, otherwise: Real | float) -> Real:
        return then.derive(f"select {self}, {then}, {then.like(otherwise)}")

    def usually(self, then: Real, otherwise: Real | float) -> Real:
        """A select that scalar code may turn into a predicted branch, which takes it off the critical path."""
        return then.derive(f"select {self}, {then}, {then.like(otherwise)}, {_LIKELY}")


@dataclass(frozen=True)
class _Value:
    function: Function
    format: Format
    name: str

    @property
    def element(self) -> str:
        raise NotImplementedError

    @property
    def type(self) -> str:
        return self.function.type(self.element)

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def derive(self, instruction: str) -> Self:
        """The result of an instruction that gives this value's type."""
        return type(self)(self.function, self.format, self.function.emit(instruction))


class Bits(_Value):
    """The encoding of a float in each lane, as an unsigned integer that wraps around."""

    @property
    def element(self) -> str:
        return f"i{self.format.width}"

    def _binary(self, opcode: str, other: Bits | int) -> Bits:
        operand = other.name if isinstance(other, Bits) else self.function.splat(self.element, str(other))
        return self.derive(f"{opcode} {self}, {operand}")

    def __add__(self, other: Bits | int) -> Bits:
        return self._binary("add", other)

    def __sub__(self, other: Bits | int) -> Bits:
        return self._binary("sub", other)

    def __and__(self, other: Bits | int) -> Bits:
        return self._binary("and", other)

    def __xor__(self, other: Bits | int) -> Bits:
        return self._binary("xor", other)

    def __lshift__(self, count: int) -> Bits:
        return self._binary("shl", count)

    def __rshift__(self, count: int) -> Bits:
        return self._binary("lshr", count)

    def real(self) -> Real:
        name = self.function.emit(f"bitcast {self} to {self.function.type(self.format.element)}")
        return Real(self.function, self.format, name)


class Real(_Value):
    """A float in each lane. Every operator rounds once, and every comparison with NaN is false."""

    @property
    def element(self) -> str:
        return self.format.element

    def like(self, other: Real | float) -> Real:
        """`other` as a value of this type."""
        if isinstance(other, Real):
            return other
        return Real(self.function, self.format, self.function.splat(self.element, self.format.literal(other)))

    def _binary(self, opcode: str, other: Real | float) -> Real:
        return self.derive(f"{opcode} {self}, {self.like(other).name}")

    def __add__(self, other: Real | float) -> Real:
        return self._binary("fadd", other)

    def __sub__(self, other: Real | float) -> Real:
        return self._binary("fsub", other)

    def __mul__(self, other: Real | float) -> Real:
        return self._binary("fmul", other)

    def __truediv__(self, other: Real | float) -> Real:
        return self._binary("fdiv", other)

    def __rsub__(self, other: float) -> Real:
        return self.like(other) - self

    def __rtruediv__(self, other: float) -> Real:
        return self.like(other) / self

    def __neg__(self) -> Real:
        return self.derive(f"fneg {self}")

    def __abs__(self) -> Real:
        return self.intrinsic("fabs")

    def compare(self, predicate: str, other: Real | float) -> Mask:
        return Mask(self.function, self.function.emit(f"fcmp {predicate} {self}, {self.like(other).name}"))

    def __lt__(self, other: Real | float) -> Mask:
        return self.compare("olt", other)

    def __ge__(self, other: Real | float) -> Mask:
        return self.compare("oge", other)

    def at_most(self, limit: float) -> Real:
        """Clamps from above, for a limit that is seldom reached. NaN stays NaN."""
        return self.compare("ule", limit).usually(self, limit)

    def at_least(self, limit: float) -> Real:
        return self.compare("uge", limit).usually(self, limit)

    def intrinsic(self, name: str, *others: Real | float) -> Real:
        symbol = f"@llvm.{name}.{suffix(self.format, self.function.lanes)}"
        self.function.declare(symbol, self.type, 1 + len(others))
        return self.derive(f"call {self.type} {symbol}({_listed([self, *map(self.like, others)])})")

    def mul_add(self, factor: Real | float, addend: Real | float) -> Real:
        """Fused if the target can. Unlike llvm.fmuladd, this rounds the same way wherever it is inlined."""
        return self.intrinsic("fma", factor, addend) if self.function.fma else self * factor + addend

    @property
    def can_scale(self) -> bool:
        return self.function.avx512 and self.function.lanes * self.format.width % 512 == 0

    def scaled(self, exponent: Real) -> Real:
        """This times 2 to a whole power, rounded once. It takes one instruction for each register, if `can_scale`."""
        function, lanes = self.function, 512 // self.format.width
        part, result = f"<{lanes} x {self.element}>", self.derive(f"freeze {self.type} poison")
        name = f"@llvm.x86.avx512.mask.scalef.{'pd' if self.format == DOUBLE else 'ps'}.512"
        for start in range(0, function.lanes, lanes):
            x, k = (function.emit(f"call {part} @llvm.vector.extract({v}, i64 {start})") for v in (self, exponent))
            y = function.emit(f"call {part} {name}({part} {x}, {part} {k}, {part} poison, i{lanes} -1, i32 4)")
            result = self.derive(f"call {self.type} @llvm.vector.insert({result}, {part} {y}, i64 {start})")
        return result

    def bits(self) -> Bits:
        name = self.function.emit(f"bitcast {self} to {self.function.type(f'i{self.format.width}')}")
        return Bits(self.function, self.format, name)

    def convert(self, format: Format) -> Real:
        if format == self.format:
            return self
        opcode = "fpext" if format.width > self.format.width else "fptrunc"
        name = self.function.emit(f"{opcode} {self} to {self.function.type(format.element)}")
        return Real(self.function, format, name)


def polynomial(x: Real, coefficients: Sequence[float]) -> Real:
    """Estrin's scheme, whose latency is logarithmic in the degree. The constant term comes first."""
    terms = [x.like(coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = [x.mul_add(high, low) for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms = pairs + terms[2 * len(pairs) :]
        if len(terms) > 1:
            x = x * x
    return terms[0]


def libm_unless(usual: Mask, value: Real, name: str, *arguments: Real) -> Real:
    """`value` in the usual lanes, and the C library's function `name` of `arguments` in the others."""
    function, lanes = value.function, value.function.lanes
    scalar = f"@{name}f" if value.format == FLOAT else f"@{name}"
    function.declare(scalar, value.element, len(arguments))
    if lanes == 1:
        # As a builtin, the loop vectoriser would make the call for every element and then discard the results.
        return function.unless(usual.name, value, f"call {value.type} {scalar}({_listed(arguments)}) nobuiltin")
    patch = f"@adcc.libm.{name}.{suffix(value.format, lanes)}"
    function.globals[patch] = _patch_lanes(patch, scalar, value, len(arguments))
    flags = function.emit(f"bitcast {usual} to i{lanes}")
    all_usual = function.emit(f"icmp eq i{lanes} {flags}, -1")
    call = f"call {value.type} {patch}(i{lanes} {flags}, {_listed([value, *arguments])})"
    return function.unless(all_usual, value, call)


def _patch_lanes(symbol: str, scalar: str, value: Real, arity: int) -> str:
    """A function that calls `scalar` for each lane whose bit in %usual is clear. There must be at least one."""
    vector, element, flags = value.type, value.element, f"i{value.function.lanes}"
    count_zeros = f"@llvm.cttz.{flags}"
    value.function.globals[count_zeros] = f"declare {flags} {count_zeros}({flags}, i1)"
    parameters = ", ".join(f"{vector} %xs{i}" for i in range(arity))
    extracts = "\n  ".join(f"%x{i} = extractelement {vector} %xs{i}, {flags} %lane" for i in range(arity))
    arguments = ", ".join(f"{element} %x{i}" for i in range(arity))
    return f"""define internal {vector} {symbol}({flags} %usual, {vector} %value, {parameters}) noinline {_PURE} {{
entry:
  %unusual = xor {flags} %usual, -1
  br label %loop
loop:
  %pending = phi {flags} [%unusual, %entry], [%rest, %loop]
  %before = phi {vector} [%value, %entry], [%after, %loop]
  %lane = call {flags} {count_zeros}({flags} %pending, i1 true)
  {extracts}
  %y = call {element} {scalar}({arguments}) nobuiltin
  %after = insertelement {vector} %before, {element} %y, {flags} %lane
  %below = sub {flags} %pending, 1
  %rest = and {flags} %pending, %below
  %done = icmp eq {flags} %rest, 0
  br i1 %done, label %exit, label %loop
exit:
  ret {vector} %after
}}"""


def _listed(values: Sequence[Real]) -> str:
    return ", ".join(map(str, values))
