"""Attributes, and the making of objects, as Python's data model has them."""

from __future__ import annotations

import collections
import enum
import functools
from collections.abc import Mapping, Sequence
from types import FunctionType, MemberDescriptorType, SimpleNamespace
from typing import Any

from adcc.frontend import calls, choices, classes, generated, heap, inactive, suggestions
from adcc.frontend.classes import ABSENT, look_up
from adcc.frontend.constants import is_model_class, lift, original
from adcc.frontend.merging import branch
from adcc.frontend.registry import ATTRIBUTES, COMPLEX_METHODS, FUNCTIONS, METHODS
from adcc.frontend.sites import Lent, Passed
from adcc.frontend.tracer import Tracer
from adcc.frontend.values import (
    NONE,
    UNBOUND,
    Array,
    Choice,
    Complex,
    Maybe,
    Method,
    Mutable,
    Number,
    Object,
    Range,
    Ref,
    Slice,
    Static,
    Super,
    Tuple,
    Val,
    describe,
    python_type,
)
from adcc.ir.source import CompileError
from adcc.jitted import Jitted

_SLICE_PARTS = ("start", "stop", "step")
_TUPLE_FIELD = type(vars(collections.namedtuple("_", "field"))["field"])


def _bound(t: Tracer, found: Any, owner: Val) -> Val | None:
    """What a class's attribute gives for an instance, or None if it is not compiled."""
    if isinstance(found, staticmethod):
        return Static(found.__func__)
    if isinstance(found, classmethod):
        return Method((Static(found.__func__), Static(python_type(owner))))
    if isinstance(found, property):
        return calls.call(t, Static(found.fget), [owner])
    if isinstance(found, _TUPLE_FIELD) and isinstance(owner, Tuple):
        return owner.items[int(found.__reduce__()[1][0])]
    if not hasattr(found, "__get__"):
        return lift(t, found)
    if isinstance(found, FunctionType | Jitted) or hasattr(found, "cache_info") or _is_implemented(found):
        return Method((Static(found), owner))
    return None


def _is_implemented(found: Any) -> bool:
    return isinstance(found, generated.Generated) or found in FUNCTIONS


def special(t: Tracer, value: Val, name: str) -> Val | None:
    """A special method that the value's class has in the model or the prelude."""
    if isinstance(value, Complex):
        return Method((Static(COMPLEX_METHODS[name]), value)) if name in COMPLEX_METHODS else None
    if not isinstance(value, (Mutable, Tuple)) and not (
        isinstance(value, Static) and is_model_class(python_type(value))
    ):
        return None
    found = look_up(python_type(value), name)
    if found is ABSENT or found is None or (isinstance(found, FunctionType) and calls.is_library(found)):
        return None
    return _bound(t, found, value)


def attribute(t: Tracer, owner: Val, name: str) -> Val:
    if isinstance(owner, Choice):
        return choices.distribute(t, [owner], lambda option: attribute(t, option, name))
    if found := find_attribute(t, owner, name):
        return found
    if owner == NONE:
        t.wrong_type(owner, f"a value with the attribute '{name}'")
    if isinstance(owner, Static):
        raise CompileError(
            f"{describe(owner)} has no attribute '{name}'", hint=suggestions.for_member(owner.value, name)
        )
    if is_model_class(cls := python_type(owner)):
        if look_up(cls, name) is not ABSENT:
            hint = "use fields, methods and properties, and getattr() for a name in a string"
            raise CompileError(f"the attribute '{name}' of {cls.__name__} is not supported", hint=hint)
        if _may_lack(t, owner, name):
            t.bound(UNBOUND, f"the field '{name}'", "AttributeError")
        hint = "check the name, or give it a value in __init__"
        raise CompileError(f"{cls.__name__} has no attribute '{name}'", hint=hint)
    numeric = isinstance(owner, Array | Number | Complex)
    hint = suggestions.for_array_attribute(name) if numeric else "see docs/language.md for what there is"
    raise CompileError(f"the attribute '{name}' of {describe(owner)} is not supported", hint=hint)


def _may_lack(t: Tracer, owner: Val, name: str) -> bool:
    """Whether a missing attribute is no slip: a handler expects it, or it may be there in a later iteration."""
    if _is_argument(owner):  # the caller's object may have it
        return False
    expected = any(AttributeError in attempt.classes for attempt in t.attempts)
    return expected or classes.is_assigned(python_type(owner), name, t.frame.function)


def _is_argument(owner: Val) -> bool:
    return isinstance(owner, Mutable) and any(isinstance(site, Passed) for site in owner.sites)


def _may_have_been_passed(t: Tracer, owner: Val) -> bool:
    """A copy of an argument, as a nested derivative makes too, lacks what that lacks. Only its class tells it."""
    is_made_here = isinstance(owner, Ref) and owner.home.building
    return python_type(owner) in t.program.passed and not (is_made_here or original(owner))


def find_attribute(t: Tracer, owner: Val, name: str) -> Val | None:
    if name == "__class__":
        return calls.call(t, Static(type), [owner])
    if isinstance(owner, Array | Number | Complex):
        if name in ATTRIBUTES:
            return calls.call(t, Static(ATTRIBUTES[name]), [owner])
        return Method((Static(METHODS[name]), owner)) if name in METHODS else None
    if isinstance(owner, Static):
        return _at_build_time(t, owner.value, name)
    if isinstance(owner, Range) and name in ("start", "step"):
        return owner.items[name == "step"]
    if isinstance(owner, Slice) and name in _SLICE_PARTS:
        return owner.items[_SLICE_PARTS.index(name)]
    if isinstance(owner, Super):
        return _inherited(t, owner, name)
    found = look_up(python_type(owner), name)
    if isinstance(found, property | functools.cached_property) and (source := original(owner)):
        return _at_build_time(t, source.value, name)
    field = UNBOUND if isinstance(found, property) else own_field(t, owner, name)
    if field is UNBOUND:
        return _from_class(t, owner, name, found)

    def own() -> Val:
        return t.bound(field, f"the field '{name}'", "AttributeError")

    def otherwise() -> Val:
        return _from_class(t, owner, name, found) or t.bound(UNBOUND, f"the field '{name}'", "AttributeError")

    return branch(t, field.flag, own, otherwise) if isinstance(field, Maybe) and field.otherwise is UNBOUND else own()


def own_field(t: Tracer, owner: Val, name: str) -> Val:
    """It may be unbound, on some paths or on all."""
    held = heap.contents(t, owner)
    if not isinstance(held, Object):
        return UNBOUND
    if name not in held.names and _may_have_been_passed(t, owner) and classes.is_initialised(held.cls, name):
        raise CompileError(
            f"{held.cls.__name__} sets '{name}' when it is made, but an argument brings only its fields",
            hint=f"declare it as a field, as in `{name}: float = field(init=False)`, or make it a property",
        )
    return held.fields.get(name, UNBOUND)


def _from_class(t: Tracer, owner: Val, name: str, found: Any) -> Val | None:
    if isinstance(found, functools.cached_property):
        value = t.bound(calls.call(t, Static(found.func), [owner]), f"'{name}'")
        set_field(t, owner, name, value)
        return value
    if found is not ABSENT:
        return _bound(t, found, owner)
    fallback = special(t, owner, "__getattr__")
    return fallback and calls.call(t, fallback, [Static(name)])


def _at_build_time(t: Tracer, owner: object, name: str) -> Val | None:
    try:
        found = getattr(owner, name, ABSENT)
    except Exception as error:
        raise CompileError(f"reading '{name}' fails: {error}", hint="check it under CPython") from None
    if isinstance(owner, type) and (made := generated.method_of(owner, name)):
        return Method((Static(made), Static(owner))) if name == "_make" else Static(made)
    return None if found is ABSENT else lift(t, found)


def _inherited(t: Tracer, given: Super, name: str) -> Val | None:
    after, owner = given.items
    assert isinstance(after, Static)
    cls = owner.value if isinstance(owner, Static) and isinstance(owner.value, type) else None
    found = look_up(cls or python_type(owner), name, after.value)
    if cls and isinstance(found, classmethod):
        return Method((Static(found.__func__), owner))
    return None if found is ABSENT else _bound(t, found, owner)


def is_plain_field(owner: Val, name: str) -> bool:
    """Whether assigning the attribute what it already holds does nothing."""
    cls = python_type(owner)
    return not (generated.is_frozen(cls) or isinstance(look_up(cls, name), property))


def set_attribute(t: Tracer, owner: Val, name: str, value: Val) -> None:
    if isinstance(owner, Choice):
        choices.distribute(t, [owner], lambda option: set_attribute(t, option, name, value))
        return
    cls = python_type(owner)
    found = look_up(cls, name)
    if method := isinstance(owner, Complex) and special(t, owner, "__setattr__"):
        calls.call(t, method, [Static(name), value])
    elif isinstance(found, property) and found.fset:
        calls.call(t, Static(found.fset), [owner, value])
    elif isinstance(found, property) or generated.is_frozen(cls):
        raise CompileError(f"'{name}' of {cls.__name__} cannot be assigned", hint="make a new object instead")
    else:
        classes.require_without(cls, "__setattr__")
        set_field(t, owner, name, value)


def set_field(t: Tracer, owner: Val, name: str, value: Val) -> None:
    value = inactive.entering(t, owner, value)
    held = heap.contents(t, owner)
    if owner == NONE:
        t.wrong_type(owner, "an object")
    if not isinstance(held, Object):
        raise CompileError(
            f"the attributes of {describe(owner)} cannot be assigned", hint="keep the value in an object of your own"
        )
    found = look_up(held.cls, name)
    if hasattr(found, "__set__") and not isinstance(found, MemberDescriptorType):
        raise CompileError("descriptors are not supported", hint="use a property")
    if found is ABSENT and not held.cls.__dictoffset__:
        raise CompileError(f"{held.cls.__name__} has no slot '{name}'", hint="add it to __slots__")
    if not (isinstance(owner, Ref) and owner.home.building):
        closed = Lent if isinstance(found, functools.cached_property) else Passed  # the caller would not see it
        if name not in held.names and any(isinstance(site, closed) for site in held.sites):
            raise CompileError(
                f"this adds the attribute '{name}' to an argument",
                hint="declare it as a field, or work on a copy made with copy.copy()",
            )
        heap.require_changeable(owner)
        t.program.assigned.update({(site, name): t.b.span for site in held.sites})
        if any(isinstance(site, Lent) for site in held.sites):
            value = heap.lent_number(t, held.fields[name], value)
    heap.update(t, owner, held, with_fields(held, {name: value}))


def with_fields(held: Object, changes: Mapping[str, Val]) -> Object:
    fields = dict(sorted((held.fields | dict(changes)).items()))
    return Object(tuple(fields.values()), tuple(fields), held.cls, sites=held.sites)


def construct(t: Tracer, cls: type, arguments: Sequence[Val], keywords: Mapping[str, Val]) -> Val:
    if issubclass(cls, enum.Enum):
        return calls.call(t, Static(enum.Enum), [Static(cls), *arguments], keywords)
    if cls is SimpleNamespace and not arguments:
        return heap.new(t, with_fields(Object((), (), cls), keywords))
    classes.require_plain(cls)
    if issubclass(cls, tuple):
        return generated.named_tuple(t, cls, arguments, keywords)
    with heap.under_construction(t, Object((), (), cls)) as ref:
        calls.call(t, Static(look_up(cls, "__init__")), [ref, *arguments], keywords)
    return heap.finished(t, ref)
