"""The built-in functions that ask about classes and attributes."""

from __future__ import annotations

from collections.abc import Callable
from types import MemberDescriptorType

from adcc.frontend import calls, catching, choices, objects
from adcc.frontend.classes import ABSENT, look_up
from adcc.frontend.constants import is_model_class, lift, original
from adcc.frontend.merging import branch
from adcc.frontend.prelude import attributes
from adcc.frontend.registry import Primitive, implements
from adcc.frontend.tracer import Cell, Tracer
from adcc.frontend.values import (
    UNBOUND,
    Caught,
    Closure,
    Maybe,
    Method,
    Number,
    Raisable,
    Static,
    Super,
    Val,
    python_type,
    static_value,
)
from adcc.ir.nodes import FALSE, TRUE, Value
from adcc.ir.source import CompileError

GENERIC = True


@implements(isinstance)
@Primitive
def is_instance(t: Tracer, value: Val, classes: Val, /) -> Val:
    return _by_class(t, value, lambda cls: calls.at_build_time.run(t, Static(issubclass), cls, classes))


@implements(type)
@Primitive
def type_of(t: Tracer, value: Val, /) -> Val:
    return _by_class(t, value, lambda cls: cls)


def _by_class(t: Tracer, value: Val, use: Callable[[Val], Val | None]) -> Val:
    """`use` of each class that the value may have."""

    def settled(option: Val) -> Val | None:
        if isinstance(option, Caught):
            return choices.distribute(t, [catching.class_of(t, option)], use)
        return use(option.items[0] if isinstance(option, Raisable) else Static(python_type(option)))

    return choices.distribute(t, [value], settled, none=True)


@implements(callable)
@Primitive
def is_callable(t: Tracer, value: Val, /) -> Val:
    def test(option: Val) -> Val:
        plain = isinstance(option, Closure | Method) or (isinstance(option, Static) and callable(option.value))
        return lift(t, plain or objects.special(t, option, "__call__") is not None)

    return choices.distribute(t, [value], test, none=True)


def _name(value: Val) -> str:
    return str(static_value(value, "the name of an attribute"))


@implements(getattr)
@Primitive
def get_attribute(t: Tracer, owner: Val, name: Val, default: Val | None = None, /) -> Val:
    def get(option: Val, chosen: Val) -> Val:
        if default and _is_computed(option, _name(chosen)):
            return calls.call(t, Static(attributes.attribute_or), [option, chosen, default])
        present = TRUE if default is None else _has(t, option, _name(chosen))
        return branch(t, present, lambda: objects.attribute(t, option, _name(chosen)), lambda: default)

    return choices.distribute(t, [owner, name], get, none=True)


def _is_computed(owner: Val, name: str) -> bool:
    """Whether only running the model's code can tell that it has the attribute."""
    cls = python_type(owner)
    if isinstance(owner, Static) or not is_model_class(cls):
        return False
    found = look_up(cls, name)
    if found is ABSENT:
        return look_up(cls, "__getattr__") is not ABSENT
    return isinstance(found, property) and not original(owner)


def _has(t: Tracer, owner: Val, name: str) -> Value:
    if isinstance(owner, Caught | Raisable):
        raise CompileError("the attributes of an exception are not supported", hint="tell them apart by their classes")
    if _is_computed(owner, name):
        return t.number(calls.call(t, Static(attributes.has_attribute), [owner, Static(name)])).ir
    if isinstance(owner, Static | Super):
        return TRUE if objects.find_attribute(t, owner, name) else FALSE
    found, field = look_up(python_type(owner), name), objects.own_field(t, owner, name)
    is_slot = isinstance(found, MemberDescriptorType) and is_model_class(found.__objclass__)
    if found is not ABSENT and not is_slot:  # even if it is not compiled
        return TRUE
    if isinstance(field, Maybe) and field.otherwise is UNBOUND:
        return field.flag
    return FALSE if field is UNBOUND else TRUE


@implements(hasattr)
@Primitive
def has_attribute(t: Tracer, owner: Val, name: Val, /) -> Val:
    return choices.distribute(
        t, [owner, name], lambda option, chosen: Number(_has(t, option, _name(chosen)), weak=True), none=True
    )


@implements(setattr)
@Primitive
def set_attribute(t: Tracer, owner: Val, name: Val, value: Val, /) -> None:
    choices.distribute(t, [name], lambda chosen: objects.set_attribute(t, t.present(owner), _name(chosen), value))


@implements(object.__setattr__)
@Primitive
def set_field(t: Tracer, owner: Val, name: Val, value: Val, /) -> None:
    objects.set_field(t, t.present(owner), _name(name), value)


@implements(object.__init__)
@Primitive
def initialise(t: Tracer, owner: Val, /) -> None:
    pass


@implements(super)
@Primitive
def super_(t: Tracer, cls: Val | None = None, owner: Val | None = None, /) -> Val:
    if cls and owner:
        return Super((cls, owner))
    arguments = getattr(t.frame.scope, "arguments", None)
    positional = [*arguments.posonlyargs, *arguments.args] if arguments else []
    if not positional or "__class__" not in t.frame.function.__code__.co_freevars:
        raise CompileError("super() is used outside a method", hint="name the class and the object")
    return Super((Static(t.frame.frozen("__class__")), t.read(Cell(t.frame, positional[0].arg))))
