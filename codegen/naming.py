"""The C names of a library's functions, of their parameters' types, and of their tapes."""

from __future__ import annotations

import re
from typing import NamedTuple

from adcc.codegen.c_types import C_SCALARS, CTypes
from adcc.codegen.forward_wrappers import MATRIX
from adcc.codegen.identifiers import Scope, identifier
from adcc.codegen.interface import Interface
from adcc.codegen.layout import SEGMENTS, layout_of, tape_record
from adcc.codegen.modes import MODES
from adcc.ir.printer import records_in
from adcc.ir.signature import Compiled, Spec
from adcc.ir.types import Field, Record, Scalar


class Member(NamedTuple):
    name: str
    type: str
    offset: int
    field: Field


class TypeNames(NamedTuple):
    value: str
    derivative: str


class Names:
    """The names of one library's types. The header and the manifest both read them here."""

    def __init__(self, interface: Interface) -> None:
        self.scope = Scope(interface.symbols)
        self.types = CTypes(interface.prefix, self.scope)
        self.functions = [
            FunctionNames(interface, function, self.scope, self.types) for function in interface.functions
        ]


class FunctionNames:
    def __init__(self, interface: Interface, function: Compiled, scope: Scope, types: CTypes) -> None:
        self.function, self.symbol, self._scope = function, interface.symbol(function), scope
        self.tape = tape_record(function)
        self.records = {self.tape: f"{self.symbol}_tape"}
        for record in records_in(field.type for field in self.tape.fields):
            self.records[record] = scope.new(f"{self.symbol}_{identifier(record.name, 'record')}")

        def named(spec: Spec, name: str) -> TypeNames:
            hint = f"{self.symbol}_{identifier(name, 'argument')}"
            return TypeNames(*(types.name(spec, self.symbol, hint, derivative) for derivative in (False, True)))

        signature = function.signature
        self.parameters = [named(parameter.spec, parameter.name) for parameter in signature.parameters]
        self.result = named(signature.result, "result") if signature.result else None
        has_matrices = any("matrices" in MODES[mode].groups for mode in signature.modes)
        self.matrix = named(MATRIX, "matrix").value if has_matrices else None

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


def _field_name(field: Field) -> str:
    if field.name:
        return identifier(field.name, "value")
    text = field.span.text if field.span else ""
    return identifier(text, "value") if re.fullmatch(r"[\w.]{1,24}(\[[\w, ]{1,12}\])?", text) else "value"
