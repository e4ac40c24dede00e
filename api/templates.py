"""A Python value as a template and its leaves. The template is compiled in; the leaves are arguments or results."""

from __future__ import annotations

import builtins
import enum
import functools
import types
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from adcc.bytecode import defaults_of, read_code
from adcc.external import external_of
from adcc.ir.types import BY_DTYPE
from adcc.jitted import Jitted
from adcc.origins import is_users
from adcc.reach import ABSENT, DICTS, CodeOf, contents, fields_of, hides_fields, is_object, overridden_builtin
from adcc.rules import rules_of

_LONG = 16  # items, from which a list of like numbers or arrays is one leaf
_MOST_PARTS = 1000


class Node(NamedTuple):
    """`kind` says what `about` is.

    leaf: its number.  constant: the value.  tuple: the class.  dict: the keys.  object: the class and the names.
    function: a `CodeOf`, and the names of the variables that follow its defaults among the parts.
    list, complex, method, partial: nothing.
    """

    kind: str
    about: Any = None
    parts: tuple[Node, ...] = ()


class TooLarge(Exception):
    """It has too many parts to pass them one by one."""


class Depth(NamedTuple):
    """How much of a value becomes leaves, beside its floats and arrays."""

    counts: bool  # its ints, and the lengths of long lists
    captures: bool  # what its functions capture


class Splitter:
    def __init__(self, depth: Depth) -> None:
        self.depth, self.leaves, self._count = depth, list[Any](), 0

    def leaf(self, value: Any) -> Node:
        self.leaves.append(value)
        return Node("leaf", len(self.leaves) - 1)

    def split(self, value: Any, *, data_only: bool = False, around: tuple[int, ...] = ()) -> Node:
        """`data_only` is for what is differentiated for, in which functions stay whole."""
        cls: type = type(value)
        self._count += 1
        if self._count > _MOST_PARTS and self.depth.captures:
            raise TooLarge

        def node(kind: str, about: Any, parts: Iterable[Any]) -> Node:
            inside = (*around, id(value))
            return Node(kind, about, tuple(self.split(part, data_only=data_only, around=inside) for part in parts))

        if id(value) in around and data_only:  # as a constant, it would lose its part of the derivative
            raise TypeError(f"cannot differentiate for a {cls.__name__} that contains itself; link its parts by index")
        if id(value) in around or isinstance(value, enum.Enum | type) or overridden_builtin(cls):
            return Node("constant", value)
        if _is_float_or_array(value) or (self.depth.counts and (_is_int(value) or _is_long_list(value))):
            return self.leaf(value)
        if isinstance(value, complex | np.complexfloating) or (cls is np.ndarray and value.dtype.kind == "c"):
            return node("complex", None, (value.real, value.imag))
        if isinstance(value, tuple):
            return node("tuple", cls if hasattr(cls, "_fields") else tuple, value)
        if isinstance(value, list):
            return node("list", None, value)
        if cls in DICTS:
            return node("dict", tuple(value), value.values())
        if is_object(cls) and not hides_fields(cls):
            fields = dict(sorted(fields_of(value).items()))
            return node("object", (cls, tuple(fields)), fields.values())
        if self.depth.captures and not data_only and (opened := _opened(value)):
            before, found = len(self.leaves), node(*opened)
            if len(self.leaves) > before:
                return found
        return Node("constant", value)


def _is_float_or_array(value: Any) -> bool:
    if type(value) in (np.ndarray, np.memmap):
        return value.dtype in BY_DTYPE
    return isinstance(value, float | np.float32)


def holds_floats(leaf: Any) -> bool:
    if isinstance(leaf, tuple | list):
        return any(map(holds_floats, leaf))
    if isinstance(leaf, types.SimpleNamespace):
        return holds_floats([*vars(leaf).values()])
    return isinstance(leaf, float) or (isinstance(leaf, np.ndarray | np.generic) and leaf.dtype.kind == "f")


def _is_int(value: Any) -> bool:
    return type(value) in (int, np.int32, np.int64) and -(2**63) <= value < 2**63


def _is_long_list(value: Any) -> bool:
    if type(value) is not list or len(value) < _LONG or not (_is_float_or_array(value[0]) or _is_int(value[0])):
        return False
    return len({(type(x), getattr(x, "dtype", None), getattr(x, "ndim", 0)) for x in value}) == 1


def _opened(value: Any) -> tuple[str, Any, Sequence[Any]] | None:
    """The node's kind, its `about` and the values of its parts, for a function whose captures can be passed."""
    if isinstance(value, Jitted):
        return _opened(value.__wrapped__)
    if type(value) is types.MethodType:
        return "method", None, (value.__func__, value.__self__)
    if type(value) is functools.partial:
        return "partial", None, (value.func, value.args, value.keywords)
    if type(value) is not types.FunctionType or not is_users(value) or rules_of(value) or external_of(value):
        return None
    code, free = read_code(value.__code__), value.__code__.co_freevars
    if code.assigns_outside or "__class__" in free or not all(name.startswith("__") for name in vars(value)):
        return None
    variables = {name: value.__globals__.get(name, vars(builtins).get(name, ABSENT)) for name in code.globals}
    variables |= zip(free, map(contents, value.__closure__ or ()), strict=True)
    if len(variables) < len(code.globals) + len(free) or any(each is ABSENT for each in variables.values()):
        return None
    return "function", (CodeOf(value), tuple(variables)), [*defaults_of(value).values(), *variables.values()]


def joined(node: Node, leaf: Callable[[int], Any], *, differential: bool = False) -> Any:
    """The value. A differential has None in place of the constants."""
    kind, about = node.kind, node.about
    parts = [joined(part, leaf, differential=differential) for part in node.parts]
    if kind == "leaf":
        return leaf(about)
    if kind == "constant":
        return None if differential else about
    if kind == "complex":
        return _complex(*parts)
    if kind == "tuple":
        return tuple.__new__(about, parts)
    if kind == "dict":
        return dict(zip(about, parts, strict=True))
    if kind == "object":
        cls, names = about
        made = cls() if cls is types.SimpleNamespace else object.__new__(cls)
        for name, part in zip(names, parts, strict=True):
            (setattr if cls is types.SimpleNamespace else object.__setattr__)(made, name, part)
        return made
    return parts


def _complex(real: Any, imag: Any) -> Any:
    if type(real) is float:
        return complex(real, imag)
    whole = np.array(real, np.promote_types(real.dtype, np.complex64))
    whole.imag = imag  # a product with 1j would turn an infinity into NaN
    return whole[()]


def matched(node: Node, given: Any, what: str, owner: str) -> Iterator[tuple[Node, Any]]:
    """Each leaf and constant, with its part of a seed or a tangent. None stands for zeros, at any level."""
    if node.kind in ("leaf", "constant"):
        yield node, given
        return
    parts = [None] * len(node.parts) if given is None else _parts_like(node, given)
    if parts is None or len(parts) != len(node.parts):
        found = type(given).__name__ + (f" of {len(given)} items" if isinstance(given, tuple | list | dict) else "")
        raise TypeError(
            f"the {what} has a {found} where the {owner} has a {node.kind} of {len(node.parts)} items; "
            f"give it the structure of the {owner}, with None for zeros"
        )
    for part, its in zip(node.parts, parts, strict=True):
        yield from matched(part, its, what, owner)


def _parts_like(node: Node, given: Any) -> Sequence[Any] | None:
    if node.kind == "complex":
        return np.real(given), np.imag(given)
    if node.kind == "dict":
        return [given[key] for key in node.about] if isinstance(given, dict) and {*given} == {*node.about} else None
    if node.kind == "object":
        return [getattr(given, name) for name in node.about[1] if hasattr(given, name)]
    return given if isinstance(given, tuple | list) else None
