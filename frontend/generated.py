"""The methods of dataclasses, named tuples and namespaces that have no source to compile."""

from __future__ import annotations

import ast
import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

from adcc.frontend import calls, heap, iteration, objects, operators
from adcc.frontend.constants import lift
from adcc.frontend.merging import branch
from adcc.frontend.registry import Primitive, implements
from adcc.frontend.tracer import Tracer
from adcc.frontend.values import UNBOUND, Array, Dict, Maybe, Object, Static, Tuple, Val, describe, parts, python_type
from adcc.ir.source import CompileError

GENERIC = True
_COMPARISONS = {"__eq__": ast.Eq(), "__lt__": ast.Lt(), "__le__": ast.LtE(), "__gt__": ast.Gt(), "__ge__": ast.GtE()}


class Generated(Primitive):
    def __get__(self, instance: object, owner: object = None) -> Generated:
        """Marks it as a method."""
        return self


def is_written_out(cls: type, name: str) -> bool:
    """Whether the class itself has a method of this name, with source."""
    found = vars(cls).get(name)
    code = getattr(inspect.unwrap(found), "__code__", None) if callable(found) else None
    return code is not None and code.co_filename != "<string>"


def is_frozen(cls: type) -> bool:
    return issubclass(cls, tuple) or bool(getattr(getattr(cls, "__dataclass_params__", None), "frozen", False))


def method_of(cls: type, name: str) -> Generated | None:
    return next((method(owner, name) for owner in cls.__mro__ if name in vars(owner)), None)


@functools.cache
def method(cls: type, name: str) -> Generated | None:
    """For a name that the class itself holds."""
    if cls is SimpleNamespace and name == "__eq__":
        return Generated(_equal_namespaces)
    if "_fields" in vars(cls) and issubclass(cls, tuple):
        return _TUPLE_METHODS.get(name)
    if "__dataclass_fields__" not in vars(cls) or is_written_out(cls, name):
        return None
    if name == "__init__":
        return Generated(_initialiser(cls))
    return Generated(_comparison(cls, _COMPARISONS[name])) if name in _COMPARISONS else None


def _initialiser(cls: Any) -> Callable[..., None]:
    def initialise(t: Tracer, owner: Val, /, *arguments: Val, **keywords: Val) -> None:
        bound = calls.bound(cls.__name__, inspect.signature(vars(cls)["__init__"]), owner, *arguments, **keywords)
        real, passed_on = dataclasses.fields(cls), []
        for name, field in cls.__dataclass_fields__.items():
            if field not in real and name not in bound.signature.parameters:
                continue  # a class variable
            if name in bound.arguments and field.init:
                value = bound.arguments[name]
            elif field.default_factory is not dataclasses.MISSING:
                with t.at_site(field):
                    value = calls.call(t, lift(t, field.default_factory), [])
            elif field.default is not dataclasses.MISSING:
                is_left_to_class = not field.init and "__slots__" not in vars(cls)  # where a subclass may override it
                value = lift(t, getattr(python_type(owner), name) if is_left_to_class else field.default)
            else:
                continue
            objects.set_field(t, owner, name, value) if field in real else passed_on.append(value)
        if hasattr(cls, "__post_init__"):
            calls.call(t, objects.attribute(t, owner, "__post_init__"), passed_on)

    return initialise


def _comparison(cls: Any, op: ast.cmpop) -> Callable[..., Val]:
    def compare(t: Tracer, one: Val, other: Val, /) -> Val:
        if python_type(one) is not python_type(other):
            return Static(NotImplemented)
        return _by_fields(t, op, one, other, [field.name for field in dataclasses.fields(cls) if field.compare])

    return compare


def _equal_namespaces(t: Tracer, one: Val, other: Val, /) -> Val:
    ours, theirs = heap.contents(t, one), heap.contents(t, other)
    if not (isinstance(ours, Object) and isinstance(theirs, Object) and issubclass(theirs.cls, SimpleNamespace)):
        return Static(NotImplemented)
    if any(isinstance(item, Maybe) and item.otherwise is UNBOUND for item in (*ours.items, *theirs.items)):
        raise CompileError("`==` needs the same attributes on every path", hint="start them as None")
    return _by_fields(t, ast.Eq(), one, other, ours.names) if ours.names == theirs.names else lift(t, False)


def _by_fields(t: Tracer, op: ast.cmpop, one: Val, other: Val, names: Sequence[str]) -> Val:
    keys = [Tuple(tuple(objects.attribute(t, side, name) for name in names)) for side in (one, other)]
    if isinstance(op, ast.Eq) and any(isinstance(part, Array) for part in parts(keys[0])):
        itself = operators.identical(t, one, other)  # then its arrays are not compared
        return branch(t, itself, lambda: lift(t, True), lambda: operators.compare(t, op, *keys))
    return operators.compare(t, op, *keys)


@implements(dataclasses.replace)
@Primitive
def replace(t: Tracer, source: Val, /, **changes: Val) -> Val:
    cls = python_type(source := t.present(source))
    if not dataclasses.is_dataclass(cls):
        raise CompileError(f"replace() takes a dataclass, not {describe(source)}", hint="call its class instead")
    kept = [field.name for field in dataclasses.fields(cls) if field.init and field.name not in changes]
    return objects.construct(t, cls, [], {name: objects.attribute(t, source, name) for name in kept} | changes)


def named_tuple(t: Tracer, cls: Any, arguments: Sequence[Val], keywords: Mapping[str, Val]) -> Tuple:
    bound = calls.bound(cls.__name__, inspect.signature(cls.__new__), cls, *arguments, **keywords)
    bound.apply_defaults()
    return Tuple(tuple(value if isinstance(value, Val) else lift(t, value) for value in bound.args[1:]), cls)


def _as_dict(t: Tracer, source: Tuple, /) -> Val:
    return heap.new(t, Dict(source.items, getattr(source.cls, "_fields", ())))


def _replace(t: Tracer, source: Tuple, /, **changes: Val) -> Val:
    fields = dict(zip(getattr(source.cls, "_fields", ()), source.items, strict=True))
    return named_tuple(t, source.cls, [], fields | changes)


def _make(t: Tracer, owner: Val, items: Val, /) -> Val:
    cls: Any = owner.value if isinstance(owner, Static) else python_type(owner)
    return Tuple(tuple(iteration.unpacked(t, items, len(cls._fields))), cls)


_TUPLE_METHODS = {"_asdict": Generated(_as_dict), "_replace": Generated(_replace), "_make": Generated(_make)}
