"""The host's memory as a wrapper sees it: descriptors and structs behind pointers that are yet to be checked."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from adcc.codegen.layout import Layout, Path, held, layout_of, member_name, rank_of, spec_layout
from adcc.ir.builder import Builder, Values
from adcc.ir.intervals import MAX_SIZE
from adcc.ir.nodes import ONE, TRUE, ZERO, Value, const, integer
from adcc.ir.ops import Space, Status, failure
from adcc.ir.signature import ArraySpec, ListSpec, ScalarSpec, Spec, TupleSpec, is_active
from adcc.ir.types import BOOL, F64, I64, Buffer, Field, Record, Scalar, as_scalar

_POINTER = Record("pointer", [Field(Buffer(BOOL))])  # read as a word, one of 4 bytes would bring its padding along


class Role(enum.Enum):
    ARGUMENT = enum.auto()
    RESULT = enum.auto()
    SEED = enum.auto()  # or the tangent of an argument
    SHADOW = enum.auto()
    TANGENT = enum.auto()  # of an output

    @property
    def is_optional(self) -> bool:
        """Whether NULL, for the whole or for the data of a part, means that the host gives none."""
        return self is not Role.ARGUMENT

    @property
    def is_derivative(self) -> bool:
        return self in (Role.SEED, Role.SHADOW, Role.TANGENT)

    @property
    def is_output(self) -> bool:
        return self in (Role.RESULT, Role.TANGENT)


@dataclass(frozen=True)
class Place:
    """Where a scalar, a descriptor or a struct lies. Under a NULL pointer it is not `present`, and reads as zeros."""

    name: str  # with {} for each of the `indices`
    spec: Spec
    role: Role
    address: Value
    present: Value
    indices: tuple[Value, ...] = ()  # in the lists that lead to it
    path: Path = ()  # from the outermost of them

    @property
    def element(self) -> Layout:
        """Of an array's elements or a list's items."""
        if isinstance(self.spec, ListSpec):
            return spec_layout(self.spec.item, self.role.is_derivative)
        assert isinstance(self.spec, ArraySpec)
        return layout_of(self.spec.type)


@dataclass(frozen=True)
class Descriptor:
    """What that of an array or a list holds. Its extents mean nothing unless it is `given`."""

    data: Value  # an address
    extents: list[Value]
    size: Value
    bytes: Value
    given: Value


def _shape(place: Place, rank: int) -> str:
    if isinstance(place.spec, ListSpec):
        return "length {}"
    return "shape ({},)" if rank == 1 else f"shape ({', '.join(['{}'] * rank)})"


class Host(Builder):
    """A Builder that can read, check and write what the host passes."""

    def pointer(self, element: Scalar | Record, address: Value) -> Value:
        return self.emit("pointer", [address], [Buffer(element)])[0]

    def zeros(self, size: int) -> Value:
        """The address of so many bytes that may only be read."""
        return self.address(self.emit("table", [], [Buffer(BOOL)], np.zeros(size, np.bool_))[0])

    def cell(self, first: Value) -> Value:
        """A variable, as a buffer of one integer."""
        cell = self.alloc(I64, [ONE], Space.STACK)
        self.store(cell, ZERO, first)
        return cell

    def is_set(self, address: Value) -> Value:
        return self.op("ne", address, ZERO)

    def bytes_of(self, type: Scalar, size: Value) -> Value:
        return self.op("mul", size, integer(type.size))

    def fill_with_zeros(self, buffer: Value, size_in_bytes: Value) -> None:
        self.emit("call", [buffer, size_in_bytes], attr="adcc.clear")

    def zeroed(self, type: Scalar, extents: Values) -> Value:
        buffer = self.alloc(type, extents)
        self.fill_with_zeros(buffer, self.bytes_of(type, self.product(extents)))
        return buffer

    def copy(self, to: Value, source: Value, size_in_bytes: Value) -> None:
        """From one address to another."""
        self.emit("call", [self.pointer(BOOL, to), self.pointer(BOOL, source), size_in_bytes], attr="adcc.copy")

    # Places

    def parameter(self, name: str, spec: Spec, role: Role) -> Place:
        """Add a parameter that points to a `spec`."""
        layout, address = spec_layout(spec, role.is_derivative), self.address(self.region.add_param(Buffer(BOOL)))
        self.require_pointer(name, address, layout.alignment, const(BOOL, role.is_optional))
        if not role.is_optional:
            return Place(name, spec, role, address, TRUE)
        present = self.is_set(address)
        return Place(name, spec, role, self.op("select", present, address, self.zeros(layout.size)), present)

    def parts(self, place: Place) -> Iterator[Place]:
        """The scalars, arrays and lists in a place, outside any list. A derivative has only the active ones."""
        spec, derivative = place.spec, place.role.is_derivative
        if derivative and not is_active(spec):
            return
        if not isinstance(spec, TupleSpec):
            yield place
            return
        for position, offset in zip(held(spec, derivative), spec_layout(spec, derivative).offsets, strict=True):
            name, address = member_name(place.name, spec, position), self.op("add", place.address, integer(offset))
            path = (*place.path, position) if place.indices else ()
            yield from self.parts(replace(place, name=name, spec=spec.items[position], address=address, path=path))

    def walk(
        self,
        place: Place,
        visit: Callable[[Place, Value], None],
        start: Callable[[Place, Value], Value] = lambda place, row: ZERO,
        row: Value = ZERO,
    ) -> None:
        """Visit each part at any depth, with its row. A list comes before its items, whose rows count from `start`."""

        def walk_items(outer: Place, spec: ListSpec) -> None:
            items, first = self.descriptor(outer), start(outer, row)

            def walk_item(index: Value) -> None:
                address = self.op("add", items.data, self.op("mul", index, integer(outer.element.size)))
                name, indices = outer.name + "[{}]", (*outer.indices, index)
                item = Place(name, spec.item, outer.role, address, TRUE, indices, (*outer.path, 0))
                self.walk(item, visit, start, self.op("add", first, index))

            self.loop(items.size, walk_item)

        for part in self.parts(place):
            visit(part, row)
            if isinstance(part.spec, ListSpec):
                walk_items(part, part.spec)

    def scalar(self, place: Place) -> Value:
        assert isinstance(place.spec, ScalarSpec)
        return self.load(self.pointer(place.spec.type, place.address), ZERO)

    def set_scalar(self, place: Place, value: Value) -> None:
        self.branch(place.present, lambda: self.store(self.pointer(as_scalar(value.type), place.address), ZERO, value))

    def descriptor(self, place: Place) -> Descriptor:
        assert isinstance(place.spec, ArraySpec | ListSpec)
        words = self.pointer(I64, place.address)
        data = self.address(self.load(self.pointer(_POINTER, place.address), ZERO, 0))
        extents = [self.load(words, integer(1 + axis)) for axis in range(rank_of(place.spec))]
        given = self.is_set(data) if place.role.is_optional else TRUE
        size = self.op("select", given, self.product(extents), ZERO)
        return Descriptor(data, extents, size, self.op("mul", size, integer(place.element.size)), given)

    def keep_in_context(self, place: Place, extents: Values) -> Value:
        """Point a descriptor at new memory that lives as results do, and give its address."""
        buffer = self.alloc(BOOL, [self.product(extents), integer(place.element.size)], Space.RESULT)
        address, words = self.address(buffer), self.pointer(I64, place.address)
        for position, word in enumerate([address, *extents]):
            self.store(words, integer(position), word)
        return address

    # Checks

    def require(self, condition: Value, status: Status, message: str, *details: Value) -> None:
        self.check(condition, failure(status, "ValueError", message), *details)

    def require_pointer(self, name: str, address: Value, alignment: int, optional: Value, *indices: Value) -> None:
        aligned = self.op("eq", self.op("and", address, integer(alignment - 1)), ZERO)
        usable = self.op("and", aligned, self.op("or", self.is_set(address), optional))
        problem = "misaligned" if optional is TRUE else "NULL or misaligned"
        self.require(usable, Status.BAD_ARGUMENT, f"{name} is {problem}", *indices)

    def require_sound(self, place: Place) -> Descriptor:
        """That a descriptor can describe some memory."""
        found, element = self.descriptor(place), place.element
        sound = self.op("or", self._is_shape(found.extents), self.op("not", found.given))
        message = f"{place.name} has the impossible {_shape(place, len(found.extents))}"
        self.require(sound, Status.BAD_SHAPE, message, *place.indices, *found.extents)
        empty = TRUE if place.role.is_optional else self.op("eq", found.size, ZERO)
        name = f"{place.name}.items" if isinstance(place.spec, ListSpec) else f"the data of {place.name}"
        self.require_pointer(name, found.data, element.alignment, empty, *place.indices)
        return found

    def _is_shape(self, extents: Values) -> Value:
        """No extent is negative, and no stride is too big. Floats can hold the product."""
        factors = [self.convert(self.op("max", extent, integer(1)), F64) for extent in extents]
        product = functools.reduce(functools.partial(self.op, "mul"), factors)
        small = self.op("le", product, const(F64, MAX_SIZE))
        return self.all([small, *(self.op("le", ZERO, extent) for extent in extents)])

    def same(self, extents: Values, others: Values) -> Value:
        return self.all(self.op("eq", *pair) for pair in zip(extents, others, strict=True))

    def require_shape(self, place: Place, extents: Values, whose: str) -> None:
        """Of an array or a list, if the host gave it."""
        found, shape = self.descriptor(place), _shape(place, len(extents))
        fits = self.op("or", self.same(found.extents, extents), self.op("not", found.given))
        message = f"{place.name} has {shape}, but {whose} has {shape}"
        self.require(fits, Status.BAD_SHAPE, message, *place.indices, *found.extents, *extents)


class DeclaredExtents:
    """Checks arrays against their annotations. Those outside lists must come first."""

    def __init__(self, b: Host) -> None:
        self.b = b
        self.known: dict[str, tuple[Value, str]] = {}  # each name's size, and the array that set it
        self.cells: dict[str, Value] = {}  # for the names that only items of lists have: -1 until the first is met

    def expect(self, spec: ArraySpec) -> None:
        """Before the loops over a list that holds such arrays."""
        for name in spec.extents:
            if isinstance(name, str) and name not in self.known and name not in self.cells:
                self.cells[name] = self.b.cell(integer(-1))

    def require(self, place: Place, extents: Values) -> None:
        b, spec = self.b, place.spec
        assert isinstance(spec, ArraySpec)
        for axis, (extent, declared) in enumerate(zip(extents, spec.extents, strict=True)):
            problem, details = f"axis {axis} of {place.name} has size {{}}, but", (*place.indices, extent)
            if isinstance(declared, int):
                fits = b.op("eq", extent, integer(declared))
                b.require(fits, Status.BAD_SHAPE, f"{problem} must have size {declared}", *details)
            elif declared is not None:
                first, source = self._first(declared, extent, place.name)
                message = f"{problem} {declared} is {{}} in {source}"
                b.require(b.op("eq", extent, first), Status.BAD_SHAPE, message, *details, first)

    def _first(self, name: str, extent: Value, source: str) -> tuple[Value, str]:
        if name not in self.cells:
            return self.known.setdefault(name, (extent, source))
        b, earlier = self.b, self.b.load(self.cells[name], ZERO)
        first = b.op("select", b.op("lt", earlier, ZERO), extent, earlier)
        b.store(self.cells[name], ZERO, first)
        return first, "an earlier array"
