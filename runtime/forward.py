"""Calls the modes that are built on request. Every bindings file holds a copy of this."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from adcc.runtime.converters import Converter, Copies
from adcc.runtime.functions import Function, Wrt
from adcc.runtime.loader import Library

Tangents: TypeAlias = Mapping[str, Any] | None

_MATRIX = {"kind": "array", "dtype": "float64", "extents": [None, None], "active": True, "written": False}


class _Block(NamedTuple):
    """The rows or columns of a matrix that belong to one number or array."""

    span: slice
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


class ForwardFunction(Function):
    """The generated subclass overrides the methods of the modes that were built."""

    def __init__(self, library: Library, name: str) -> None:
        super().__init__(library, name)
        entry = self._entry
        self._c_modes: dict[str, Any] = {}
        if not entry.get("modes"):
            return
        self._matrix = Converter.of(library, _MATRIX, "a matrix")
        self._tangents = {
            p["name"]: Converter.of(library, p["type"], f"{self._place}: the tangent of '{p['name']}'", "seed")
            for p in entry["parameters"]
            if p["name"] in self._active
        }
        self._finals = {p["name"]: self._tangents[p["name"]] for p in entry["parameters"] if p["has_final_tangent"]}
        call = ["context *", *(t.c_parameter for t in self._types)]
        call += [f"{self._result.c_type} *"] if self._result else []
        groups = self._c_groups()
        for mode, names in entry["modes"].items():
            if not groups.keys() >= set(names):  # it comes from a newer adcc
                continue
            more = (parameter for group in names for parameter in groups[group])
            self._c_modes[mode] = library.function(f"{entry['symbol']}_{mode}", "int", *call, *more)

    def _c_groups(self) -> dict[str, list[str]]:
        seeds = [self._seed] if self._seed else []
        return {
            "seed": [t.c_parameter for t in seeds],
            "tangents": [t.c_parameter for t in self._tangents.values()],
            "final_tangents": [f"{t.c_type} *" for t in (*seeds, *self._finals.values())],
            "shadows": [f"{active.type.c_type} *" for active in self._active.values()],
            "matrices": [f"{self._matrix.c_type} *" for _ in self._active],
        }

    def _lacks(self, mode: str) -> TypeError:
        if mode != "jvp" and not (self._seed and self._active):
            return TypeError(f"{self._place}: {self.__name__} has no {mode}: that needs an active parameter and result")
        return TypeError(f"{self._place}: {self.__name__} was built without {mode}; build it with --mode {mode}")

    def jvp(self, *args: Any, **kwargs: Any) -> Any:
        """Built on request."""
        raise self._lacks("jvp")

    def jacobian(self, *args: Any, **kwargs: Any) -> Any:
        """Built on request."""
        raise self._lacks("jacobian")

    def hvp(self, *args: Any, **kwargs: Any) -> Any:
        """Built on request."""
        raise self._lacks("hvp")

    def hessian(self, *args: Any, **kwargs: Any) -> Any:
        """Built on request."""
        raise self._lacks("hessian")

    def _jvp(self, tangents: Tangents, finals: dict[str, Any] | None, wrt: Wrt, *args: Any) -> tuple[Any, Any]:
        if not isinstance(finals, dict | None):
            raise TypeError(f"{self._place}: finals must be a dict, not {type(finals).__name__}")
        packed, copies = self._pack_arguments(args)
        given = self._pack_tangents(tangents, wrt, copies)
        types = [self._seed] * bool(self._seed) + [*self._finals.values()] * (finals is not None)
        outputs = [(t, self._new(t.pointer)) for t in types]
        given += [pointer for _, pointer in outputs] + [self._null] * (len(self._finals) if finals is None else 0)
        value, *found = self._call_for_outputs(self._c_modes["jvp"], packed, given, copies, args, None, outputs)
        tangent = found.pop(0) if self._seed else None
        if finals is not None:
            finals.update(zip(self._finals, found, strict=True))
        return value, tangent

    def _hvp(self, tangents: Tangents, seed: Any, wrt: Wrt, *args: Any) -> Any:
        packed, copies = self._pack_arguments(args)
        given = self._pack_seed(seed, None, copies) + self._pack_tangents(tangents, None, copies)
        pointers, made = self._shadows(packed, None, wrt, copies, np.empty)
        self._call_for_result(self._c_modes["hvp"], packed, given + pointers, copies, args, None)
        return self._gradients(made, wrt)

    def _jacobian(self, wrt: Wrt, *args: Any) -> Any:
        value, columns, matrices = self._dense("jacobian", args, wrt, lambda copies: [])
        rows = _blocks(self._result, value, _Counter())

        def by_result(name: str, column: _Block) -> Any:
            return _mapped(self._result, rows, lambda row: _cut(matrices[name], row, column))

        return self._by_parameter(columns, wrt, by_result)

    def _hessian(self, seed: Any, wrt: Wrt, *args: Any) -> Any:
        _, columns, matrices = self._dense("hessian", args, wrt, lambda copies: self._pack_seed(seed, None, copies))
        starts = dict(
            zip(matrices, itertools.accumulate((m.shape[1] for m in matrices.values()), initial=0), strict=False)
        )

        def by_column(first: str, row: _Block) -> Any:
            return self._by_parameter(columns, wrt, lambda name, at: _cut(matrices[name][starts[first] :], row, at))

        return self._by_parameter(columns, wrt, by_column)

    def _dense(
        self, mode: str, args: Sequence[Any], wrt: Wrt, seeds: Callable[[Copies], list[Any]]
    ) -> tuple[Any, dict[str, Any], dict[str, Any]]:
        """The value, and by wanted parameter its blocks of columns and its matrix."""
        packed, copies = self._pack_arguments(args)
        places = self._wanted(wrt)
        columns = {name: _blocks(self._types[k], args[k], _Counter()) for name, k in places.items()}
        pointers = {name: self._new(self._matrix.pointer) for name in places}
        given = seeds(copies) + [pointers.get(name, self._null) for name in self._active]
        outputs = [(self._matrix, pointer) for pointer in pointers.values()]
        value, *matrices = self._call_for_outputs(self._c_modes[mode], packed, given, copies, args, None, outputs)
        return value, columns, dict(zip(pointers, matrices, strict=True))

    def _wanted(self, wrt: Wrt) -> dict[str, int]:
        """The position of each parameter that `wrt` names, in their own order."""
        names = self._active if wrt is None else [path[0] for path in self._paths(wrt)]
        return {name: active.position for name, active in self._active.items() if name in names}

    def _by_parameter(self, columns: dict[str, Any], wrt: Wrt, make: Callable[[str, _Block], Any]) -> Any:
        """What `make` gives for each block, packed as gradients are."""

        def of(name: str) -> Any:
            return _mapped(self._types[self._active[name].position], columns[name], lambda block: make(name, block))

        return self._selected({name: of(name) for name in columns}, wrt)

    def _pack_tangents(self, tangents: Tangents, wrt: Wrt, copies: Copies) -> list[Any]:
        given = {} if tangents is None else self._checked("tangents", tangents)
        paths = None if wrt is None else self._paths(wrt)
        packed = []
        for name, converter in self._tangents.items():
            tangent = given.get(name)
            if paths is not None:
                tangent = _only(converter, tangent, [path[1:] for path in paths if path[0] == name])
            absent = self._null if converter.c_parameter.endswith("*") else 0
            packed.append(absent if tangent is None else converter.pack(tangent, copies))
        return packed


def _only(converter: Any, tangent: Any, paths: list[list[str]]) -> Any:
    """A tangent without the fields that no path leads to."""
    if tangent is None or not paths or [] in paths:
        return tangent if paths else None
    if hasattr(converter, "item"):
        return [_only(converter.item, item, paths) for item in tangent]
    if not hasattr(converter, "items"):
        return None
    pairs = zip(converter.items, converter.split(tangent), strict=True)
    if not hasattr(converter, "fields"):
        return tuple(_only(item, part, paths) for item, part in pairs)
    named = zip(converter.fields, pairs, strict=True)
    return {name: _only(*pair, [path[1:] for path in paths if path[0] == name]) for name, pair in named}


class _Counter:
    """Gives each number or array the next block."""

    def __init__(self) -> None:
        self.end = 0

    def __call__(self, converter: Any, value: Any) -> _Block:
        shape = np.shape(value)
        start, self.end = self.end, self.end + math.prod(shape)
        return _Block(slice(start, self.end), shape, converter.dtype)


def _blocks(converter: Converter, value: Any, counter: _Counter) -> Any:
    return _by_leaf(converter, [value], counter)[0]


def _mapped(converter: Converter, blocks: Any, make: Callable[[_Block], Any]) -> Any:
    return _by_leaf(converter, [blocks], lambda _, block: make(block))[0]


def _by_leaf(converter: Any, values: list[Any], make: Callable[[Any, Any], Any]) -> list[Any]:
    """Replaces the active leaves in the library's order, in which a field is taken from all items before the next."""
    if not converter.active:
        return [None] * len(values)
    if hasattr(converter, "item"):
        made = iter(_by_leaf(converter.item, [item for value in values for item in value], make))
        return [list(itertools.islice(made, len(value))) for value in values]
    if hasattr(converter, "items"):
        rows = list(map(converter.split, values))
        fields = [_by_leaf(item, [row[k] for row in rows], make) for k, item in enumerate(converter.items)]
        return list(map(converter.join, zip(*fields, strict=True)))
    return [make(converter, value) for value in values]


def _cut(matrix: Any, rows: _Block, columns: _Block) -> Any:
    return np.asarray(matrix[rows.span, columns.span], columns.dtype, "C").reshape(rows.shape + columns.shape)[()]
