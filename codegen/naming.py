"""The C names of things that the user named in Python, where they may be keywords or may clash."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from adcc.codegen.interface import Interface
from adcc.codegen.layout import SEGMENTS, layout_of, tape_record
from adcc.ir.printer import records_in
from adcc.ir.signature import ArraySpec, Compiled, ScalarSpec, Spec, TupleSpec
from adcc.ir.source import CompileError
from adcc.ir.types import BOOL, F32, F64, I32, I64, Field, Record, Scalar

C_SCALARS = {BOOL: "bool", I32: "int32_t", I64: "int64_t", F32: "float", F64: "double"}

_KEYWORDS = """alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return
co_yield compl concept const const_cast consteval constexpr constinit continue decltype default delete do double
dynamic_cast else enum explicit export extern false float for friend goto if inline int long mutable namespace new
noexcept not not_eq nullptr offsetof operator or or_eq private protected public register reinterpret_cast requires
restrict return short signed sizeof static static_assert static_cast struct switch template this thread_local throw
true try typedef typeid typename typeof typeof_unqual union unsigned using virtual void volatile while xor xor_eq"""
_MACROS = "I NULL EOF NAN INFINITY BUFSIZ complex errno imaginary linux noreturn stderr stdin stdout unix"
# The families: types and limits of the standard headers, constants of math.h, and our own.
_RESERVED = re.compile(
    "|".join([*_KEYWORDS.split(), *_MACROS.split()])
    + r"|(u?int\w+|w?char\d*|size|ptrdiff|nullptr|max_align)_t|[A-Z\d_]{3,}_(MIN|MAX|WIDTH|EPSILON)|M_[A-Z\d_]*[A-Z\d]"
    + r"|adcc_(status|context|(bool|[if]\d\d)_\d+)|ADCC_\w*[^\W_]"
)
_FUNCTION_SUFFIXES = ("", "grad", "vjp", "augmented", "reverse", "tape", "tape_free", "tape_bytes")
_LIBRARY_SUFFIXES = ("context_use", "context_free", "build_id")


def identifier(text: str, fallback: str) -> str:
    """The letters and digits of `text`, with underscores for the rest. `fallback` goes first if no letter does."""
    spelt = "".join(f"u{ord(c):04x}" if c.isalnum() and not c.isascii() else c for c in text)
    words = re.findall(r"[A-Za-z0-9]+", spelt)
    return "_".join(words if words and words[0][0].isalpha() else [fallback, *words])


class Scope:
    """Hands out names that differ from each other, and from those that C and C++ keep for themselves."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken = set(taken)

    def new(self, wanted: str) -> str:
        name, number = wanted + "_" if _RESERVED.fullmatch(wanted) else wanted, 1
        while name in self.taken or _RESERVED.fullmatch(name):
            number += 1
            name = f"{wanted.lower() if _RESERVED.fullmatch(f'{wanted}_2') else wanted}_{number}"
        self.taken.add(name)
        return name


class Member(NamedTuple):
    name: str
    type: str
    offset: int
    field: Field


class Names:
    """The names of one library's types. The header and the manifest both read them here."""

    def __init__(self, interface: Interface) -> None:
        self.scope = Scope(_symbols(interface))
        self.functions = [FunctionNames(interface, function, self.scope) for function in interface.functions]


class FunctionNames:
    def __init__(self, interface: Interface, function: Compiled, scope: Scope) -> None:
        self.function, self.symbol, self._scope = function, interface.symbol(function), scope
        self.tape = tape_record(function)
        self.records = {self.tape: f"{self.symbol}_tape"}
        for record in records_in(field.type for field in self.tape.fields):
            self.records[record] = scope.new(f"{self.symbol}_{identifier(record.name, 'record')}")
        self.tuples: dict[str, list[str]] = {}  # the types of the members of each struct, inner structs first
        signature = function.signature
        self.parameters = [self._type(p.spec, identifier(p.name, "argument")) for p in signature.parameters]
        self.result = self._type(signature.result, "result") if signature.result else None

    def _type(self, spec: Spec, hint: str) -> str:
        if not isinstance(spec, TupleSpec):
            return C_SCALARS[spec.type] if isinstance(spec, ScalarSpec) else array_type(spec)
        name = self._scope.new(f"{self.symbol}_{hint}")
        self.tuples[name] = [self._type(item, f"{hint}_{k}") for k, item in enumerate(spec.items)]
        return name

    def members(self, record: Record) -> list[Member]:
        scope = Scope(self._scope.taken)
        return [
            Member(scope.new(_field_name(field)), self._field_type(field), offset, field)
            for field, offset in zip(record.fields, layout_of(record).offsets, strict=True)
        ]

    def _field_type(self, field: Field) -> str:
        if field is SEGMENTS:
            return "void *"
        if isinstance(field.type, Scalar):
            return C_SCALARS[field.type]
        element = field.type.element
        return f"const {C_SCALARS[element] if isinstance(element, Scalar) else self.records[element]} *"


def array_type(spec: ArraySpec) -> str:
    return f"adcc_{spec.type.name}_{len(spec.extents)}"


def _field_name(field: Field) -> str:
    if field.name:
        return identifier(field.name, "value")
    text = field.span.text if field.span else ""
    return identifier(text, "value") if re.fullmatch(r"[\w.]{1,24}(\[[\w, ]{1,12}\])?", text) else "value"


def _symbols(interface: Interface) -> Iterable[str]:
    """The names that the interface fixes, which therefore cannot give way to each other."""
    owners = {f"{interface.prefix}_{suffix}": "the library" for suffix in _LIBRARY_SUFFIXES}
    for function in interface.functions:
        signature = function.signature
        for suffix in _FUNCTION_SUFFIXES:
            if suffix == "grad" and not signature.has_grad:
                continue
            symbol = interface.symbol(function, suffix)
            if symbol in owners or _RESERVED.fullmatch(symbol):
                raise CompileError(
                    f"'{signature.name}' needs the C name {symbol}, which belongs to {owners.get(symbol, 'C itself')}",
                    signature.span,
                    hint="rename the function, or leave it out of the exports",
                )
            owners[symbol] = f"'{signature.name}'"
    return owners
