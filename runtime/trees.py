"""Takes arguments and results apart into numbers and arrays, and joins them. Every bindings file holds a copy."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from adcc.runtime.converters import Converter
from adcc.runtime.functions import Function
from adcc.runtime.pickling import _courier


class _Leaf(NamedTuple):
    """A number or an array. `label` starts the message of an error, as in "model.py:7: 'layers'[2].W"."""

    type: _Tree
    label: str
    value: Any

    @property
    def written(self) -> bool:
        return self.type.written

    def mapped(self, visit: Callable[[_Leaf], Any], join: Callable[[_Tree, list[Any]], Any], only_active: bool) -> Any:
        """Not a recursive closure: that is a cycle, which would keep tensors and their tapes until it is collected."""
        tree, label, value = self
        if only_active and not tree.active:
            return None
        if not tree.items:
            return visit(self)
        return join(tree, [item.mapped(visit, join, only_active) for item in tree.split(value, label)])


class _Tree:
    """A type of the manifest. Leaves come in the order of parameters, fields and items."""

    def __init__(self, spec: dict[str, Any], name: str, label: str) -> None:
        """`name` is as `wrt` spells it."""
        self.spec, self.name, self.label, self.kind = spec, name, label, spec["kind"]
        self.fields: list[str] = spec.get("fields", [])
        inner = [spec["item"]] if self.kind == "list" else spec.get("items", [])
        names = [f"{name}.{field}" for field in self.fields] or itertools.repeat(name)
        self.items = [_Tree(item, item_name, label) for item, item_name in zip(inner, names, strict=False)]
        self.declared: list[_Tree] = [leaf for item in self.items for leaf in item.declared] or [self]
        self.active: bool = any(leaf.spec["active"] for leaf in self.declared)
        self.written: bool = any(leaf.spec["written"] for leaf in self.declared)
        self.dtype: np.dtype[Any] = np.dtype(spec.get("dtype", object))
        self.extents: list[int | str | None] = spec.get("extents", [])

    def split(self, value: Any, label: str) -> list[_Leaf]:
        """The items of a tuple, a struct or a list, which need not be leaves themselves."""
        if self.fields and type(value) is not tuple:
            try:
                values = [getattr(value, field) for field in self.fields]
            except AttributeError as error:
                raise TypeError(f"{label} must have the fields {', '.join(self.fields)}, but {error}") from None
        elif isinstance(value, tuple | list) or getattr(value, "ndim", 0) > 0:
            values = list(value)
        else:
            raise TypeError(f"{label} must be a {self.kind}, not {type(value).__name__}")
        if self.kind == "list":
            return [_Leaf(self.items[0], f"{label}[{k}]", item) for k, item in enumerate(values)]
        if len(values) != len(self.items):
            raise ValueError(f"{label} must have {len(self.items)} items, not {len(values)}")
        steps = [f".{field}" for field in self.fields] or [f"[{k}]" for k in range(len(values))]
        return [_Leaf(item, label + step, part) for item, step, part in zip(self.items, steps, values, strict=True)]

    def join(self, parts: list[Any]) -> Any:
        """As a compiled function gives it."""
        if self.fields and not self.spec["named_tuple"]:
            return SimpleNamespace(**dict(zip(self.fields, parts, strict=True)))
        return self.join_tuples(parts)

    def join_tuples(self, parts: list[Any]) -> Any:
        """Every struct is a named tuple."""
        if self.fields:
            return _courier.named_tuple(self.spec["name"], tuple(self.fields))._make(parts)
        return parts if self.kind == "list" else tuple(parts)

    def map(
        self,
        value: Any,
        visit: Callable[[_Leaf], Any],
        join: Callable[[_Tree, list[Any]], Any] = join,
        *,
        only_active: bool = False,
    ) -> Any:
        """`value` with its leaves replaced. With `only_active` the result is a derivative, and `value` may be one."""
        return _Leaf(self, self.label, value).mapped(visit, join, only_active)

    def leaves(self, value: Any, *, only_active: bool = False) -> list[_Leaf]:
        found: list[_Leaf] = []
        self.map(value, found.append, lambda tree, parts: None, only_active=only_active)
        return found

    def filled(self, like: Any, values: Iterable[Any], *, only_active: bool = False) -> Any:
        """A value of the structure of `like`. It takes from `values` no more than it needs."""
        remaining = iter(values)
        return self.map(like, lambda _: next(remaining), only_active=only_active)


class _Trees:
    """The parameters and the result of a compiled function."""

    def __init__(self, function: Function) -> None:
        self.function, self.name, self.library = function, function.__name__, function._library
        self.entry = function._entry
        self.place, self.modes, result = self.entry["place"], self.entry.get("modes", {}), self.entry["result"]
        self.parameters = {
            p["name"]: _Tree(p["type"], p["name"], f"{self.place}: '{p['name']}'") for p in self.entry["parameters"]
        }
        self.result = _Tree(result, "", f"{self.place}: the result") if result else None
        self._positional = sum(not p["keyword_only"] for p in self.entry["parameters"])
        self._signatures: dict[str, Any] = {}

    def signature(self, method: str = "augmented") -> Any:
        """That of `augmented` has the model's parameters and no others."""
        if method not in self._signatures:
            import inspect

            self._signatures[method] = inspect.signature(getattr(self.function, method))
        return self._signatures[method]

    def bind(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Sequence[Any]:
        """An argument for each parameter."""
        if len(args) == self._positional == len(self.parameters) and not kwargs:
            return args
        try:
            bound = self.signature().bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{self.place}: {self.name}: {error}") from None
        bound.apply_defaults()
        return list(bound.arguments.values())

    def call(self, method: str, args: Sequence[Any], **options: Any) -> Any:
        """Calls a method with an argument for each parameter."""
        if self._positional < len(args):  # the method may have renamed some
            names = list(self.signature(method).parameters)
            options.update(zip(names[self._positional :], args[self._positional :], strict=False))
        return getattr(self.function, method)(*args[: self._positional], **options)

    def leaves(self, args: Sequence[Any]) -> list[_Leaf]:
        return [leaf for tree, arg in zip(self.parameters.values(), args, strict=True) for leaf in tree.leaves(arg)]

    def filled(self, like: Sequence[Any], values: Iterable[Any]) -> list[Any]:
        remaining = iter(values)
        return [tree.filled(arg, remaining) for tree, arg in zip(self.parameters.values(), like, strict=True)]

    def derivatives(self, like: Sequence[Any], values: Iterable[Any]) -> dict[str, Any]:
        """Tangents or shadows by active parameter, from a value for each active leaf."""
        remaining, pairs = iter(values), zip(self.parameters.values(), like, strict=True)
        return {tree.name: tree.filled(arg, remaining, only_active=True) for tree, arg in pairs if tree.active}

    def array(self, leaf: _Leaf) -> NDArray[Any]:
        """Its value, if a call would accept that for reading, as an array of the declared dtype and rank."""
        converter = Converter.of(self.library, {**leaf.type.spec, "written": False}, leaf.label)
        value = converter.pack(leaf.value, []) if leaf.type.kind == "scalar" else None
        if value is not None:
            return np.array(value, leaf.type.dtype)
        return converter.converted(leaf.value, leaf.type.dtype, len(leaf.type.extents))

    def refuse_assignments(self, framework: str) -> None:
        """A framework follows the contents of arrays, but not which of them a list or an object holds."""
        for leaf in (leaf for tree in self.parameters.values() for leaf in tree.declared):
            if leaf.spec.get("rebound") or (leaf.written and leaf.kind == "scalar"):
                what = f"'{leaf.name}'" if leaf.spec.get("rebound") else f"items of '{leaf.name}'"
                raise TypeError(
                    f"{self.place}: {self.name} assigns {what}, which {framework} cannot follow; "
                    "return the new value, or write into an array"
                )
