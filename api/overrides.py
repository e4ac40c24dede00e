"""Refuses an argument of a jitted function that has other methods than the class that the code was compiled for."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from types import FunctionType
from typing import Any

from adcc.ir.signature import ListSpec, Signature, Spec, StructSpec, TupleSpec
from adcc.origins import is_users

_COMPARISONS = {"__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__"}
_NOT_USED_ON_ARGUMENTS = {*dir(object), "__post_init__"} - _COMPARISONS


class Overrides:
    """Of a struct, only the fields are passed. Its methods, properties and constants are the declared class's."""

    def __init__(self, signature: Signature, structs: Iterable[StructSpec], is_named: Callable[[str], bool]) -> None:
        self._signature = signature
        self._members = {spec.cls: found for spec in structs if (found := _members(spec, is_named))}

    def __bool__(self) -> bool:
        """Whether any argument could be refused."""
        return bool(self._members)

    def refuse(self, args: Sequence[Any]) -> None:
        """`args` has one for each parameter."""
        for parameter, value in zip(self._signature.parameters, args, strict=True):
            self._visit(parameter.name, parameter.spec, value)

    def _visit(self, parameter: str, spec: Spec, value: Any) -> None:
        """What does not fit `spec` is left to the converters."""
        if isinstance(spec, StructSpec):
            for name, owner in self._members.get(spec.cls, {}).items():
                if _is_overridden(value, name, owner):
                    raise TypeError(
                        f"{self._signature.span.place}: '{parameter}' has a {type(value).__name__} with its own "
                        f"'{name}', but the compiled code uses that of {owner.__name__}; annotate it with its own "
                        "class or with none, and declare as a field what differs between objects"
                    )
            for name, item in zip(spec.names, spec.items, strict=True):
                self._visit(parameter, item, getattr(value, name, None))
        elif isinstance(spec, TupleSpec) and isinstance(value, tuple | list):
            for item, part in zip(spec.items, value, strict=False):
                self._visit(parameter, item, part)
        elif isinstance(spec, ListSpec) and isinstance(value, tuple | list):
            for part in value if isinstance(spec.item, TupleSpec | ListSpec) else ():
                self._visit(parameter, spec.item, part)


def _members(spec: StructSpec, is_named: Callable[[str], bool]) -> dict[str, type]:
    """Those that the code may use, each with the class that defines it."""

    def counts(name: str, member: object) -> bool:
        if not name.startswith("_"):
            return is_named(name)
        function = getattr(member, "fget", None) or getattr(member, "__func__", member)
        is_written = isinstance(function, FunctionType) and is_users(function)  # and not generated
        return is_written and name not in _NOT_USED_ON_ARGUMENTS and (name.startswith("__") or is_named(name))

    owners = [base for base in reversed(spec.cls.__mro__) if is_users(base)]
    return {
        name: owner
        for owner in owners
        for name, member in vars(owner).items()
        if name not in spec.names and counts(name, member)
    }


def _is_overridden(value: object, name: str, owner: type) -> bool:
    """Classes are compared by name, since a pickle may have brought a copy of one."""
    member = vars(owner).get(name)
    if not isinstance(member, property | functools.cached_property):
        own = getattr(value, "__dict__", {}).get(name, member)
        if own is not member and not (type(own) is type(member) in (bool, int, float, str) and own == member):
            return True
    definer = next((base for base in type(value).__mro__ if name in vars(base)), owner)
    return is_users(definer) and definer.__qualname__ != owner.__qualname__ and vars(definer)[name] is not member
