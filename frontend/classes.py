"""What a class of the model says of its objects, as CPython has built it."""

from __future__ import annotations

import dis
import functools
import inspect
import itertools
from collections.abc import Iterable
from types import CodeType, FunctionType
from typing import Any

from adcc.frontend import generated
from adcc.frontend.constants import is_model_class
from adcc.ir.analysis.graphs import expanded
from adcc.ir.source import CompileError

ABSENT = object()
_NOT_COMPILED = ("__new__", "__getattribute__", "__setattr__", "__del__")
_HARMLESS = ("abc", "typing", "collections.abc")  # modules, whose classes may be bases
_INITIALISERS = ("__init__", "__post_init__")


def look_up(cls: type, name: str, after: type | None = None) -> Any:
    """As the class holds it, with what stands for the methods that dataclasses and named tuples generate.

    Unlike `getattr(cls, name)`, it does not find what only the metaclass has, such as `__call__`.
    """
    for owner in cls.__mro__[cls.__mro__.index(after) + 1 if after else 0 :]:
        if name in vars(owner) and not (name == "__init__" and _is_stub(vars(owner)[name])):
            return generated.method(owner, name) or vars(owner)[name]
    return ABSENT


def _is_stub(initialiser: object) -> bool:
    """That of a `Protocol` passes the call on to the next class."""
    return getattr(initialiser, "__module__", None) == "typing"


def require_plain(cls: type) -> None:
    """That compiled code can make its objects."""
    if getattr(cls, "__abstractmethods__", None):
        raise CompileError(f"{cls.__name__} is abstract", hint="make an object of a class that completes it")
    require_without(cls, *_NOT_COMPILED)
    if issubclass(cls, tuple) and any(generated.is_written_out(base, "__init__") for base in cls.__mro__):
        raise CompileError("a tuple with __init__ is not supported", hint="use a dataclass with __post_init__")
    for base in cls.__mro__:
        if is_model_class(type(base)) and "__call__" in vars(type(base)):
            raise CompileError("a class with a metaclass is not supported", hint="use __init__ and properties")
        harmless = base is object or base.__module__ in _HARMLESS or (base is tuple and hasattr(cls, "_fields"))
        if not (is_model_class(base) or harmless):
            raise CompileError(f"a subclass of {base.__name__} is not supported", hint="keep it in a field instead")


def require_without(cls: type, *methods: str) -> None:
    for base in filter(is_model_class, cls.__mro__):
        for name in methods:
            if generated.is_written_out(base, name):
                raise CompileError(f"a class with {name} is not supported", hint="use __init__ and properties")


def is_initialised(cls: type, name: str) -> bool:
    """Whether the methods that make an object, or those that they call, may assign this attribute."""

    def codes_of(method: str) -> list[CodeType]:
        return _codes(vars(base).get(method) for base in cls.__mro__)

    def assigns(code: CodeType) -> bool:
        by_string = name in code.co_consts and not {"setattr", "__setattr__"}.isdisjoint(code.co_names)
        return by_string or name in _stored(code, own=True)

    def callees(method: str) -> list[str]:
        return [called for code in codes_of(method) for called in code.co_names]

    methods = {method for first in _INITIALISERS for method in expanded(first, callees)}
    return any(assigns(code) for method in methods for code in codes_of(method))


def is_assigned(cls: type, name: str, elsewhere: FunctionType) -> bool:
    """Whether a method, or that other function, may assign this attribute."""
    members = (member for base in cls.__mro__ for member in vars(base).values())
    methods = (part for m in members for part in ((m.fget, m.fset) if isinstance(m, property) else (m,)))
    return any(name in _stored(code) for code in _codes((*methods, elsewhere)))


def _codes(members: Iterable[object]) -> list[CodeType]:
    functions = (inspect.unwrap(member) for member in members if isinstance(member, FunctionType))
    return [function.__code__ for function in functions if isinstance(function, FunctionType)]


@functools.lru_cache(maxsize=1024)
def _stored(code: CodeType, *, own: bool = False) -> frozenset[str]:
    """The attributes that it assigns. With `own`, not those of a part or of a global, as in `self.part.name = x`."""
    others = ("LOAD_ATTR", "LOAD_GLOBAL") if own else ()
    steps = itertools.pairwise(dis.get_instructions(code))
    found = frozenset(
        step.argval for owner, step in steps if step.opname == "STORE_ATTR" and owner.opname not in others
    )
    return found.union(*(_stored(inner, own=own) for inner in code.co_consts if isinstance(inner, CodeType)))
