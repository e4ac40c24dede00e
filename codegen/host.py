"""The host's memory as a wrapper sees it: descriptors and structs behind pointers that are yet to be checked."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from adcc.codegen.layout import spec_layout
from adcc.ir.builder import Builder, Values
from adcc.ir.nodes import TRUE, ZERO, Value, const, integer
from adcc.ir.ops import Status, failure
from adcc.ir.signature import ArraySpec, Leaf, Spec, TupleSpec
from adcc.ir.types import BOOL, F64, I64, Buffer, Record, Scalar

_MOST_BYTES = 2.0**62


@dataclass(frozen=True)
class Place:
    """Where a scalar or a descriptor lies. If the host passed NULL it is not `present`, and reads as zeros."""

    name: str
    spec: Leaf
    address: Value
    present: Value


@dataclass(frozen=True)
class Array:
    """A descriptor's contents. Its extents mean nothing unless it is `given`."""

    name: str
    type: Scalar
    data: Value  # an address
    extents: list[Value]
    size: Value
    given: Value


def _members(name: str, spec: Spec, offset: int) -> Iterator[tuple[str, Leaf, int]]:
    if isinstance(spec, TupleSpec):
        for position, (item, start) in enumerate(zip(spec.items, spec_layout(spec).offsets, strict=True)):
            yield from _members(f"{name}[{position}]", item, offset + start)
    else:
        yield name, spec, offset


def _shape(rank: int) -> str:
    return "({},)" if rank == 1 else f"({', '.join(['{}'] * rank)})"


class Host(Builder):
    """A Builder that can read, check and write what the host passes."""

    def pointer(self, element: Scalar | Record, address: Value) -> Value:
        return self.emit("pointer", [address], [Buffer(element)])[0]

    def zeros(self, size: int) -> Value:
        """The address of so many bytes that may only be read."""
        return self.address(self.emit("table", [], [Buffer(BOOL)], np.zeros(size, np.bool_))[0])

    def is_set(self, address: Value) -> Value:
        return self.op("ne", address, ZERO)

    def bytes_of(self, type: Scalar, size: Value) -> Value:
        return self.op("mul", size, integer(type.size))

    def fill_with_zeros(self, buffer: Value, size_in_bytes: Value) -> None:
        self.emit("call", [buffer, size_in_bytes], attr="adcc.clear")

    def require(self, condition: Value, status: Status, message: str, *details: Value) -> None:
        self.check(condition, failure(status, "ValueError", message), *details)

    def require_pointer(self, name: str, address: Value, alignment: int, optional: Value) -> None:
        aligned = self.op("eq", self.op("and", address, integer(alignment - 1)), ZERO)
        usable = self.op("and", aligned, self.op("or", self.is_set(address), optional))
        problem = "misaligned" if optional is TRUE else "NULL or misaligned"
        self.require(usable, Status.BAD_ARGUMENT, f"{name} is {problem}")

    def require_shape(self, array: Array, extents: Values, whose: str) -> None:
        same = self.all(self.op("eq", *pair) for pair in zip(array.extents, extents, strict=True))
        shape = _shape(len(extents))
        message = f"{array.name} has shape {shape}, but {whose} has shape {shape}"
        self.require(
            self.op("or", same, self.op("not", array.given)), Status.BAD_SHAPE, message, *array.extents, *extents
        )

    def places(self, name: str, spec: Spec, *, optional: bool) -> list[Place]:
        """Add a parameter that points to a `spec`, and give its leaves."""
        layout, address = spec_layout(spec), self.address(self.region.add_param(Buffer(BOOL)))
        self.require_pointer(name, address, layout.alignment, const(BOOL, optional))
        present = self.is_set(address) if optional else TRUE
        if optional:
            address = self.op("select", present, address, self.zeros(layout.size))
        return [
            Place(path, leaf, self.op("add", address, integer(offset)), present)
            for path, leaf, offset in _members(name, spec, 0)
        ]

    def scalar(self, place: Place) -> Value:
        return self.load(self.pointer(place.spec.type, place.address), ZERO)

    def set_scalar(self, place: Place, value: Value) -> None:
        self.branch(place.present, lambda: self.store(self.pointer(place.spec.type, place.address), ZERO, value))

    def array(self, place: Place, *, optional: bool) -> Array:
        """Read a descriptor. If it is `optional`, NULL data means that there is no array."""
        spec, words = place.spec, self.pointer(I64, place.address)
        assert isinstance(spec, ArraySpec)
        data, *extents = (self.load(words, integer(position)) for position in range(1 + len(spec.extents)))
        given = self.is_set(data) if optional else TRUE
        sound = self.op("or", self._is_shape(spec.type, extents), self.op("not", given))
        self.require(sound, Status.BAD_SHAPE, f"{place.name} has the impossible shape {_shape(len(extents))}", *extents)
        size = self.op("select", given, self.product(extents), ZERO)
        empty = TRUE if optional else self.op("eq", size, ZERO)
        self.require_pointer(f"the data of {place.name}", data, spec.type.size, empty)
        return Array(place.name, spec.type, data, extents, size, given)

    def _is_shape(self, type: Scalar, extents: Values) -> Value:
        """No extent is negative, and no stride overflows. Floats can hold the product."""
        factors = [self.convert(self.op("max", extent, integer(1)), F64) for extent in extents]
        product = functools.reduce(functools.partial(self.op, "mul"), factors)
        small = self.op("lt", product, const(F64, _MOST_BYTES / type.size))
        return self.all([small, *(self.op("le", ZERO, extent) for extent in extents)])

    def set_descriptor(self, place: Place, buffer: Value, extents: Values) -> None:
        words = self.pointer(I64, place.address)
        for position, word in enumerate([self.address(buffer), *extents]):
            self.store(words, integer(position), word)

    def require_apart(self, written: list[Array], read: list[Array]) -> None:
        def bounds(array: Array) -> tuple[Value, Value]:
            end = self.op("add", array.data, self.bytes_of(array.type, array.size))
            return array.data, self.op("select", self.op("eq", array.size, ZERO), ZERO, end)

        spans = list(map(bounds, [*written, *read]))
        for position, array in enumerate(written):
            start, end = spans[position]
            others = spans[:position] + spans[len(written) :]
            meets = self.any(
                self.op("and", self.op("lt", start, high), self.op("lt", low, end)) for low, high in others
            )
            message = f"{array.name} is written, so it must not overlap another array"
            self.require(self.op("not", meets), Status.ALIASED, message)
