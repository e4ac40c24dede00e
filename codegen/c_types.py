"""The C types of a library's arguments, results and derivatives."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from adcc.codegen.identifiers import Scope, c_name, identifier
from adcc.codegen.layout import held
from adcc.ir.signature import ArraySpec, ListSpec, ScalarSpec, Spec, StructSpec, TupleSpec, is_active
from adcc.ir.types import BOOL, F32, F64, I32, I64

C_SCALARS = {BOOL: "bool", I32: "int32_t", I64: "int64_t", F32: "float", F64: "double"}


class Declaration(NamedTuple):
    """A struct. A `shared` one is the same in every header."""

    members: tuple[str, ...]  # as in "double *data"
    spec: Spec  # the first that needed it
    derivative: bool = False
    shared: bool = False


class CTypes:
    """Gives each type one name, however many functions use it."""

    def __init__(self, prefix: str, scope: Scope) -> None:
        self.declarations: dict[str, Declaration] = {}  # inner types first
        self._prefix, self._scope = prefix, scope
        self._names: dict[Hashable, str] = {}

    def name(self, spec: Spec, function: str, hint: str, derivative: bool = False) -> str:
        """`hint` names a tuple. `function` is the symbol that sets apart a second form of one class."""
        derivative = derivative and is_active(spec)
        if isinstance(spec, ScalarSpec):
            return C_SCALARS[spec.type]
        if isinstance(spec, ArraySpec):
            members = (f"{C_SCALARS[spec.type]} *data", f"int64_t shape[{len(spec.extents)}]")
            return self._shared(f"adcc_{spec.type.name}_{len(spec.extents)}", members, spec)
        if isinstance(spec, ListSpec):
            return self._list(spec, self.name(spec.item, function, f"{hint}_item", derivative))
        if isinstance(spec, StructSpec):
            return self._struct(spec, function, derivative)
        return self._tuple(spec, function, hint, derivative)

    def _list(self, spec: ListSpec, item: str) -> str:
        members = (f"{item} *items", "int64_t length")
        if isinstance(spec.item, ScalarSpec):
            return self._shared(f"adcc_{spec.item.type.name}_list", members, spec)
        if self.declarations[item].shared:
            return self._shared(f"{item}_list", members, spec)
        return self._own(item, Declaration(members, spec), f"{item}_list")

    def _struct(self, spec: StructSpec, function: str, derivative: bool) -> str:
        cls = identifier(spec.cls.__name__, "struct")
        hints = [f"{self._prefix}_{cls}_{identifier(name, 'field')}" for name in spec.names]
        types = {k: self.name(spec.items[k], function, hints[k], derivative) for k in held(spec, derivative)}
        scope = Scope(self.declarations)  # in C++, a member may not hide a type
        names = [scope.new(c_name(name, "field")) for name in spec.names]
        declaration = Declaration(tuple(f"{type} {names[k]}" for k, type in types.items()), spec, derivative)
        own = f"{cls}_grad" if derivative else cls
        owner = function if f"{self._prefix}_{own}" in self._scope.taken else self._prefix
        return self._own((spec.cls, derivative), declaration, f"{owner}_{own}")

    def _tuple(self, spec: TupleSpec, function: str, hint: str, derivative: bool) -> str:
        """Its derivative has the same type, unless it holds structs."""
        types = [self.name(item, function, f"{hint}_{k}", derivative) for k, item in enumerate(spec.items)]
        declaration = Declaration(tuple(f"{type} _{k}" for k, type in enumerate(types)), spec, derivative)
        return self._own(hint, declaration, f"{hint}_grad" if derivative else hint)

    def _shared(self, name: str, members: tuple[str, ...], spec: Spec) -> str:
        self.declarations.setdefault(name, Declaration(members, spec, shared=True))
        return name

    def _own(self, origin: Hashable, declaration: Declaration, wanted: str) -> str:
        key = origin, declaration.members
        if key not in self._names:
            self._names[key] = self._scope.new(wanted)
            self.declarations[self._names[key]] = declaration
        return self._names[key]
