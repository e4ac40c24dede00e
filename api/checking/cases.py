"""A function with its arguments, whose floats are seen as one vector."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from adcc.checking.arguments import Arguments
from adcc.checking.trees import Path, field_of, leaves, rebuilt, spelled
from adcc.ir.signature import ArraySpec, Leaf, Signature, is_active

Vector: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Outputs: TypeAlias = dict[Path, NDArray[Any]]  # the leaves of the result, and of the arguments after a call

RESULT = "the result"  # begins a path, and is no parameter's name


class Case:
    def __init__(self, signature: Signature, given: Arguments) -> None:
        self.signature, self._given = signature, given
        self.active = {each.name: each.spec for each in signature.parameters if is_active(each.spec)}
        self.places: dict[Path, slice] = {}
        self._shapes: dict[Path, tuple[int, ...]] = {}
        fields, values, narrow, end = defaultdict(list), [np.zeros(0)], [np.zeros(0, bool)], 0
        for path, leaf, array in self.leaves(given):
            if array.dtype.kind == "f":
                start, end = end, end + array.size
                self.places[path], self._shapes[path] = slice(start, end), array.shape
                values.append(array.ravel())
                narrow.append(np.full(array.size, array.dtype == np.float32))
                if leaf.active:
                    fields[field_of(path)].append(np.arange(start, end))
        self.point: Vector = np.concatenate(values)
        self.is_narrow = np.concatenate(narrow)
        self.fields: dict[str, Indices] = {name: np.concatenate(ranges) for name, ranges in fields.items()}

    def leaves(self, arguments: Arguments) -> Iterator[tuple[Path, Leaf, Any]]:
        for parameter in self.signature.parameters:
            yield from leaves(parameter.spec, arguments.get(parameter.name), (parameter.name,))

    def arguments(self, point: Vector, *, wide: bool = False) -> Arguments:
        """New ones, with the floats of `point`. If `wide`, they are all float64."""

        def make(path: Path, leaf: Leaf, given: Any) -> Any:
            if path not in self.places:
                return as_leaf(leaf, given)
            return as_leaf(leaf, point[self.places[path]].reshape(given.shape), wide=wide)

        return {p.name: rebuilt(p.spec, self._given[p.name], (p.name,), make) for p in self.signature.parameters}

    def like_arguments(self, vector: Vector) -> Arguments:
        """As tangents or shadows."""
        return {name: value for name, value in self.arguments(vector).items() if name in self.active}

    def flat(self, gradients: Iterable[Any], read: Callable[[Any], Any] = np.ravel) -> Vector:
        """Of something that is packed as gradients are."""
        vector = np.zeros_like(self.point)
        for path, _, part in self.leaves(dict(zip(self.active, gradients, strict=True))):
            vector[self.places[path]] = read(part)
        return vector

    def outputs(self, result: Any, arguments: Arguments) -> Outputs:
        found = (*leaves(self.signature.result, result, (RESULT,)), *self.leaves(arguments))
        return {path: np.asarray(value) for path, _, value in found}

    def call(self, function: Callable[..., Any], arguments: Arguments, /, **options: Any) -> Any:
        positional = [arguments[p.name] for p in self.signature.parameters if not p.keyword_only]
        names = [p.name for p in self.signature.parameters if p.keyword_only]
        return function(*positional, **{name + "_" * (name in options): arguments[name] for name in names}, **options)

    def representable(self, vector: Vector) -> Vector:
        return np.where(self.is_narrow, vector.astype(np.float32), vector)

    def jiggled(self, point: Vector) -> Iterator[Vector]:
        """Points within rounding of this one. What differs among them is not settled by the arguments."""
        random, ulp = np.random.default_rng(1), np.where(self.is_narrow, 2.0**-23, 2.0**-52)
        for _ in range(2):
            change = ulp * random.choice([-2, -1, 1, 2], point.size)
            yield from (self.representable(point * (1 + sign * change)) for sign in (1, -1))

    def element(self, index: int) -> str:
        path, place = next((path, place) for path, place in self.places.items() if place.start <= index < place.stop)
        return element(path, self._shapes[path], index - place.start)


def element(path: Path, shape: tuple[int, ...], position: int) -> str:
    at = ", ".join(map(str, np.unravel_index(position, shape))) if shape else ""
    return spelled(path) + (at and f"[{at}]")


def as_leaf(leaf: Leaf, value: Any, *, wide: bool = False) -> Any:
    array = np.array(value, np.float64 if wide else leaf.type.dtype)
    return array if isinstance(leaf, ArraySpec) else array.item() if leaf.python else array[()]


def sizes(values: Vector) -> Vector:
    """The magnitudes, with a typical one in place of each zero."""
    magnitudes = np.abs(values)
    usable = np.isfinite(magnitudes) & (magnitudes > 1e-30)
    return np.where(usable, magnitudes, np.median(magnitudes[usable]) if usable.any() else 1.0)
