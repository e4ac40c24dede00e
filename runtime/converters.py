"""Carries arguments, results, seeds and shadows between Python and C. Every bindings file holds a copy of this."""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from adcc.runtime.array_headers import _C_ORDER_ALIGNED, _WRITEABLE, _Headers
from adcc.runtime.pickling import _courier

Copies: TypeAlias = list[tuple[Any, Any, bool]]  # the caller's array, what stands in for it, and whether it is written

_C_TYPES = {"bool": "_Bool", "int32": "int32_t", "int64": "int64_t", "float32": "float", "float64": "double"}
_SOME_ITEM = "[*]"  # in a label, until an error tells which
_MANY = 16  # arrays in a list, from which it pays to describe them all at once


class _Declarer(Protocol):
    ffi: Any

    def struct(self, members: str) -> str: ...


class Converter:
    """Carries the values of one parameter, result or seed between Python and C."""

    c_type: str
    active: bool
    written = False  # a call changes this very array, list or struct
    replaced = False  # a call gives its owner a new value in its place
    changed = False  # it or something inside it is replaced

    @staticmethod
    def of(library: _Declarer, spec: dict[str, Any], label: str, role: str = "value") -> Converter:
        """`role` is "value", "seed" or "shadow". `label` starts the message of an error."""
        if "items" in spec:
            return (_StructConverter if spec["kind"] == "struct" else _TupleConverter)(library, spec, label, role)
        if "item" in spec:
            of_arrays = spec["item"]["kind"] == "array"
            return (_ArrayListConverter if of_arrays else _ListConverter)(library, spec, label, role)
        if role != "value":
            spec = {**spec, "written": role == "shadow" and spec["active"], "rebound": False}
        return (_ArrayConverter if spec["kind"] == "array" else ScalarConverter)(library, spec, label)

    def __init__(self, library: _Declarer, label: str) -> None:
        self.ffi, self.label = library.ffi, label
        self.pointer = self.ffi.typeof(f"{self.c_type} *")

    @property
    def c_parameter(self) -> str:
        return f"{self.c_type} *"

    def pack(self, value: Any, copies: Copies) -> Any:
        """The C argument. For a pointer to a struct, cffi takes a list that holds the struct's initialiser."""
        raise NotImplementedError

    def unpack(self, c_value: Any) -> Any:
        raise NotImplementedError

    def shadow(self, packed: Any, given: Any, copies: Copies, allocate: Callable[..., Any]) -> tuple[Any, Any]:
        """The initialiser of what `d_` points to, and the Python side of it, for an argument like `packed`."""
        raise NotImplementedError

    def gradient(self, c_value: Any, shadow: Any) -> Any:
        """After the call, from the two sides of the shadow."""
        raise NotImplementedError

    def member(self, packed: Any) -> Any:
        """The initialiser of a member of a struct."""
        return packed[0]

    def outline(self, packed: Any) -> Any:
        """What `shadow` needs of `packed`, which keeps no array alive."""
        return None

    def updated(self, c_value: Any, value: Any) -> Any:
        """After the call, brings an argument that is `changed` up to date, and gives it or its replacement."""
        return self.unpack(c_value)

    def contents(self, value: Any) -> Iterator[tuple[Converter, Any]]:
        """The arrays, lists and structs in a value that has been packed."""
        return iter(())

    def converted(self, value: Any, dtype: np.dtype[Any], rank: int) -> NDArray[Any]:
        """`value` as a row-major, aligned array, if nothing is lost."""
        try:
            given = np.asarray(value)
        except ValueError as error:
            raise ValueError(f"{self.label} is not rectangular") from error
        if given.dtype.kind not in "biuf":
            kind = given.dtype if given.ndim else type(value).__name__
            raise TypeError(f"{self.label} cannot be converted from {kind} to {dtype}")
        if any(np.any(part.mask) for part in _arrays_in(value, rank) if hasattr(part, "mask")):
            raise TypeError(f"{self.label} has masked elements; fill them first")
        if given.ndim != rank:
            raise ValueError(f"{self.label} must have rank {rank}, but has shape {given.shape}")
        with np.errstate(all="ignore"):
            array: NDArray[Any] = np.require(given, dtype, ("C", "A"))
            # NumPy calls int64 to float64 safe, and compares the two as floats.
            if given.dtype == dtype or (np.can_cast(given.dtype, dtype) and given.itemsize < dtype.itemsize):
                return array
            if np.all((array == given) & (array.astype(given.dtype) == given) | (array != array)):
                return array
        raise TypeError(f"{self.label} would lose information in the conversion from {given.dtype} to {dtype}")


class ScalarConverter(Converter):
    def __init__(self, library: _Declarer, spec: dict[str, Any], label: str) -> None:
        self.c_type, self.dtype, self.active = _C_TYPES[spec["dtype"]], np.dtype(spec["dtype"]), spec["active"]
        self.python = spec["python"]
        self.changed = self.replaced = spec.get("written", False) or spec.get("rebound", False)
        self.exact = {"float64": float, "bool": bool}.get(spec["dtype"])
        self.limit = 1 << 8 * self.dtype.itemsize - 1
        super().__init__(library, label)

    @property
    def c_parameter(self) -> str:
        return self.c_type

    def pack(self, value: Any, copies: Copies) -> Any:
        if type(value) is self.exact:
            return value
        if self.dtype.kind == "i":
            return self._integer(value)
        if type(value) is self.dtype.type:
            return value.item()
        if type(value) is float and self.dtype.kind == "f" and abs(value) < 3.4e38:
            return value  # as in NumPy, a Python float takes the precision of what it meets
        return self.converted(value, self.dtype, 0).item()

    def _integer(self, value: Any) -> int:
        try:
            number = operator.index(value)
        except TypeError:
            if not isinstance(value, np.bool_):
                raise TypeError(f"{self.label} must be an integer, not {type(value).__name__}") from None
            number = int(value)
        if not -self.limit <= number < self.limit:
            raise TypeError(f"{self.label} does not fit in {self.dtype}")
        return number

    def unpack(self, c_value: Any) -> Any:
        return c_value if self.python else self.dtype.type(c_value)

    def shadow(self, packed: Any, given: Any, copies: Copies, allocate: Callable[..., Any]) -> tuple[Any, Any]:
        return (0 if given is None else self.pack(given, copies)), given

    def gradient(self, c_value: Any, shadow: Any) -> Any:
        if isinstance(shadow, np.ndarray):
            np.copyto(shadow, c_value)
        return c_value if self.python else self.dtype.type(c_value)

    def member(self, packed: Any) -> Any:
        return packed


class _ArrayConverter(Converter):
    def __init__(self, library: _Declarer, spec: dict[str, Any], label: str) -> None:
        self.dtype, self.rank = np.dtype(spec["dtype"]), len(spec["extents"])
        self.active, self.written = spec["active"], spec["written"]
        self.changed = self.replaced = spec.get("rebound", False)
        self.c_type = library.struct(f"void *data; int64_t shape[{self.rank}];")
        self.flags = _C_ORDER_ALIGNED | _WRITEABLE * self.written
        self.buffer = functools.partial(library.ffi.from_buffer, library.ffi.typeof("char[]"))
        super().__init__(library, label)

    def pack(self, value: Any, copies: Copies) -> Any:
        if not (
            type(value) is np.ndarray
            and value.dtype is self.dtype
            and value.ndim == self.rank
            and value.flags.num & self.flags == self.flags
        ):
            value = self._stand_in(value, copies)
        return [(self.buffer(value), value.shape)]

    def _stand_in(self, value: Any, copies: Copies) -> NDArray[Any]:
        if self.written:
            self._require_writable(value)
        array = self.converted(value, self.dtype, self.rank)
        if not all(np.may_share_memory(part, array) for part in _arrays_in(value, self.rank)):
            copies.append((value, array, self.written))
        return array

    def _require_writable(self, value: Any) -> None:
        if not isinstance(value, np.ndarray) or value.dtype.newbyteorder("=") != self.dtype:
            kind = value.dtype if isinstance(value, np.ndarray) else type(value).__name__
            raise TypeError(f"{self.label} is written, so it must be a NumPy array of {self.dtype}, not {kind}")
        if not value.flags.writeable:
            raise ValueError(f"{self.label} is written, but the array is read-only")
        reach = value.itemsize
        for stride, extent in sorted(zip(map(abs, value.strides), value.shape, strict=True)):
            if extent > 1 and stride < reach and value.size:
                raise ValueError(f"{self.label} is written, but its elements may overlap each other")
            reach += stride * (extent - 1)

    def unpack(self, c_value: Any) -> Any:
        array = np.empty(tuple(c_value.shape), self.dtype)
        self.ffi.memmove(self.buffer(array), c_value.data, array.nbytes)  # the next call reuses the context's memory
        return array

    def shadow(self, packed: Any, given: Any, copies: Copies, allocate: Callable[..., Any]) -> tuple[Any, Any]:
        if given is not None:
            return self.pack(given, copies)[0], given
        shape = packed[0][1]
        array = allocate(shape, self.dtype)
        return (self.buffer(array), shape), array

    def gradient(self, c_value: Any, shadow: Any) -> Any:
        return shadow

    def outline(self, packed: Any) -> Any:
        return [(None, packed[0][1])]

    def contents(self, value: Any) -> Iterator[tuple[Converter, Any]]:
        yield self, value
        if not isinstance(value, np.ndarray):
            yield from ((self, part) for part in _arrays_in(value, self.rank))


def _arrays_in(value: Any, rank: int) -> list[Any]:
    """The caller's memory that an array of this rank is made from: one array or buffer, or the rows in a list."""
    if isinstance(value, list | tuple):
        return [array for row in value for array in _arrays_in(row, rank - 1)] if rank > 1 else []
    return [np.asanyarray(value)] if rank or isinstance(value, np.ndarray) else []


class _Packed(list[Any]):
    """The list that cffi takes, which also keeps the packed items alive."""

    items: Any
    table: Any = None  # for a list of arrays, a row for each: its address and its extents


class _TupleConverter(Converter):
    def __init__(self, library: _Declarer, spec: dict[str, Any], label: str, role: str) -> None:
        steps = [f".{name}" for name in spec["fields"]] if "fields" in spec else None
        self.items = [
            Converter.of(library, item, label + (steps[k] if steps else f"[{k}]"), role)
            for k, item in enumerate(spec["items"])
        ]
        self.active, self.role = any(item.active for item in self.items), role
        self.changed = any(item.changed for item in self.items)
        self.replaced = any(item.replaced for item in self.items)
        self.members = [f"_{k}" for k in range(len(self.items))]
        drops = steps and role != "value" and self.active  # the derivative of a struct has only its active fields
        held = [(item, member) for item, member in self._members() if item.active or not drops]
        self.c_type = library.struct(" ".join(f"{item.c_type} {member};" for item, member in held))
        super().__init__(library, label)

    def _members(self) -> Iterator[tuple[Converter, str]]:
        return zip(self.items, self.members, strict=True)

    def split(self, value: Any) -> Sequence[Any]:
        if not isinstance(value, tuple | list) and not (isinstance(value, np.ndarray) and value.ndim):
            raise TypeError(f"{self.label} must be a tuple, not {type(value).__name__}")
        if len(value) != len(self.items):
            raise ValueError(f"{self.label} must have {len(self.items)} items, not {len(value)}")
        return tuple(value)

    def join(self, parts: Iterable[Any]) -> Any:
        return tuple(parts)

    def pack(self, value: Any, copies: Copies) -> Any:
        members, items = {}, []  # cffi zeroes the members that an initialiser leaves out
        for item, member, given in zip(self.items, self.members, self.split(value), strict=True):
            if self.role == "value" or (item.active and given is not None):
                items.append(item.pack(given, copies))
                members[member] = item.member(items[-1])
        packed = _Packed([members])
        packed.items = items
        return packed

    def unpack(self, c_value: Any) -> Any:
        return self.join(
            item.unpack(getattr(c_value, member)) if item.active or self.role == "value" else None
            for item, member in self._members()
        )

    def shadow(self, packed: Any, given: Any, copies: Copies, allocate: Callable[..., Any]) -> tuple[Any, Any]:
        members, shadows = {}, {}
        for k, part in enumerate([None] * len(self.items) if given is None else self.split(given)):
            if self.items[k].active:
                members[self.members[k]], shadows[k] = self.items[k].shadow(packed.items[k], part, copies, allocate)
        return members, (given, shadows)

    def gradient(self, c_value: Any, shadow: Any) -> Any:
        return self.join(
            item.gradient(getattr(c_value, member), shadow[1][k]) if item.active else None
            for k, (item, member) in enumerate(self._members())
        )

    def updated(self, c_value: Any, value: Any) -> Any:
        parts = self._updated_parts(c_value, value)
        if not self.replaced:
            return value
        return type(value)._make(parts) if hasattr(value, "_make") else self.join(parts)

    def _updated_parts(self, c_value: Any, value: Any) -> list[Any]:
        return [
            item.updated(getattr(c_value, member), part) if item.changed else part
            for item, member, part in zip(self.items, self.members, self.split(value), strict=True)
        ]

    def outline(self, packed: Any) -> Any:
        outline = _Packed()
        outline.items = [item.outline(part) for item, part in zip(self.items, packed.items, strict=True)]
        return outline

    def contents(self, value: Any) -> Iterator[tuple[Converter, Any]]:
        for item, part in zip(self.items, self.split(value), strict=True):
            if part is not None and (item.active or self.role == "value"):
                yield from item.contents(part)


class _StructConverter(_TupleConverter):
    """A dataclass comes back as a SimpleNamespace, and a NamedTuple as a named tuple."""

    def __init__(self, library: _Declarer, spec: dict[str, Any], label: str, role: str) -> None:
        super().__init__(library, spec, label, role)
        self.fields: list[str] = spec["fields"]
        self.tuple_class: Any = spec["named_tuple"] and _courier.named_tuple(spec["name"], tuple(self.fields))
        if not self.tuple_class:
            self.written, self.replaced = self.replaced, False

    def split(self, value: Any) -> Sequence[Any]:
        if self.tuple_class and type(value) is tuple:
            return super().split(value)
        if self.role != "value" and isinstance(value, Mapping):
            if unknown := [name for name in value if name not in self.fields]:
                raise ValueError(f"{self.label} has no field {unknown[0]!r}; the fields are {', '.join(self.fields)}")
            return [value.get(name) for name in self.fields]
        try:
            if self.role == "value":
                return [getattr(value, name) for name in self.fields]
            pairs = zip(self.fields, self.items, strict=True)
            return [getattr(value, name) if item.active else None for name, item in pairs]
        except AttributeError as error:
            raise TypeError(f"{self.label} must have the fields {', '.join(self.fields)}, but {error}") from None

    def join(self, parts: Iterable[Any]) -> Any:
        if self.tuple_class:
            return self.tuple_class._make(parts)
        return SimpleNamespace(**dict(zip(self.fields, parts, strict=True)))

    def gradient(self, c_value: Any, shadow: Any) -> Any:
        gradient, given = super().gradient(c_value, shadow), shadow[0]
        if given is not None:
            assign = operator.setitem if isinstance(given, dict) else setattr
            for name, item, part in zip(self.fields, self.items, self.split(given), strict=True):
                if item.replaced and not isinstance(part, np.ndarray):
                    with contextlib.suppress(AttributeError):  # a frozen shadow keeps its numbers
                        assign(given, name, getattr(gradient, name))
        return gradient

    def updated(self, c_value: Any, value: Any) -> Any:
        if self.tuple_class:
            return super().updated(c_value, value)
        for name, item, part in zip(self.fields, self.items, self._updated_parts(c_value, value), strict=True):
            if item.replaced:
                setattr(value, name, part)
        return value

    def contents(self, value: Any) -> Iterator[tuple[Converter, Any]]:
        yield self, value
        yield from super().contents(value)


class _ListConverter(Converter):
    def __init__(self, library: _Declarer, spec: dict[str, Any], label: str, role: str) -> None:
        self.item, self.role = Converter.of(library, spec["item"], label + _SOME_ITEM, role), role
        self.active, self.changed, self.written = self.item.active, self.item.changed, self.item.replaced
        self.c_type = library.struct(f"{self.item.c_type} *items; int64_t length;")
        self.c_items = library.ffi.typeof(f"{self.item.c_type}[]")
        self.absent = 0 if isinstance(self.item, ScalarConverter) else ()
        super().__init__(library, label)

    def _require_list(self, value: Any) -> None:
        if self.written and self.role == "value" and not isinstance(value, list):
            raise TypeError(f"{self.label} is written, so it must be a list, not {type(value).__name__}")
        if not isinstance(value, list | tuple) and not (isinstance(value, np.ndarray) and value.ndim):
            raise TypeError(f"{self.label} must be a list, not {type(value).__name__}")

    def _each(self, convert: Callable[..., Any], *sequences: Any) -> list[Any]:
        """Like `map`, but an error names the item."""
        done: list[Any] = []
        try:
            done.extend(map(convert, *sequences))
        except (TypeError, ValueError) as error:
            before, found, after = str(error).rpartition(_SOME_ITEM)
            error.args = (f"{before}[{len(done)}]{after}",) if found else error.args
            raise
        return done

    def _described(self, members: list[Any], items: Any) -> _Packed:
        packed = _Packed([(self.ffi.new(self.c_items, members), len(members))])
        packed.items = items
        return packed

    def pack(self, value: Any, copies: Copies) -> Any:
        self._require_list(value)
        if isinstance(value, np.ndarray):
            copies.append((value, value, False))  # its numbers are copied, which may hide an overlap
        pack, member, is_optional = self.item.pack, self.item.member, self.role != "value"
        items = self._each(lambda item: None if item is None and is_optional else pack(item, copies), value)
        return self._described([self.absent if item is None else member(item) for item in items], items)

    def unpack(self, c_value: Any) -> Any:
        return [self.item.unpack(item) for item in c_value.items[0 : c_value.length]]

    def shadow(self, packed: Any, given: Any, copies: Copies, allocate: Callable[..., Any]) -> tuple[Any, Any]:
        items = self._packed_items(packed)
        if given is not None:
            self._require_list(given)
            if isinstance(given, np.ndarray) and given.dtype.kind in "biu":  # the gradient would be cut to fit
                raise TypeError(f"{self.label} is written, so it must hold floats, not {given.dtype}")
            if len(given) != len(items):
                raise ValueError(f"{self.label} has length {len(given)}, but its argument has length {len(items)}")
        parts = [None] * len(items) if given is None else given
        pairs = self._each(lambda item, part: self.item.shadow(item, part, copies, allocate), items, parts)
        described = self._described([member for member, _ in pairs], pairs)
        return described[0], (given, [shadow for _, shadow in pairs], described)

    def _packed_items(self, packed: Any) -> Any:
        return packed.items

    def gradient(self, c_value: Any, shadow: Any) -> Any:
        given, shadows, _ = shadow
        gradients = list(map(self.item.gradient, c_value.items[0 : c_value.length], shadows))
        if self.written and isinstance(given, list | np.ndarray):
            for k, gradient in enumerate(gradients):
                if not isinstance(given[k], np.ndarray):
                    given[k] = gradient
        return gradients

    def updated(self, c_value: Any, value: Any) -> Any:
        items = list(map(self.item.updated, c_value.items[0 : c_value.length], value))
        if self.written:
            value[:] = items
        return value

    def outline(self, packed: Any) -> Any:
        outline = _Packed()
        outline.items = list(map(self.item.outline, packed.items))
        return outline

    def contents(self, value: Any) -> Iterator[tuple[Converter, Any]]:
        if not isinstance(value, np.ndarray) or isinstance(self.item, ScalarConverter):
            yield self, value
        for item in value:
            if item is not None:
                yield from self.item.contents(item)


class _ArrayListConverter(_ListConverter):
    """Handles a long list of arrays with no step in Python for each."""

    item: _ArrayConverter

    def pack(self, value: Any, copies: Copies) -> Any:
        if type(value) in (list, tuple) and len(value) >= _MANY and (headers := _Headers.readable()):
            arrays = tuple(value)
            table = headers.table(arrays, self.item.dtype, self.item.rank, self.item.flags)
            if table is not None:
                packed = _Packed([(self.ffi.from_buffer(self.c_items, table), len(arrays))])
                packed.items, packed.table = arrays, table
                return packed
        return super().pack(value, copies)

    def _packed_items(self, packed: Any) -> Any:
        return packed.items if packed.table is None else [[(None, shape)] for shape in packed.table[:, 1:].tolist()]

    def shadow(self, packed: Any, given: Any, copies: Copies, allocate: Callable[..., Any]) -> tuple[Any, Any]:
        if packed.table is None or not (given is None or (type(given) is list and _has_no_none(given))):
            return super().shadow(packed, given, copies, allocate)
        shapes, dtype = packed.table[:, 1:], self.item.dtype
        if given is not None:
            arrays = list(given)
        elif (shapes == shapes[0]).all():
            arrays = list(allocate((len(shapes), *shapes[0]), dtype))
        else:
            arrays = [allocate(shape, dtype) for shape in shapes.tolist()]
        described = self.pack(arrays, copies)
        return described[0], (given, arrays, described)

    def gradient(self, c_value: Any, shadow: Any) -> Any:
        return shadow[1]

    def outline(self, packed: Any) -> Any:
        if packed.table is None:
            return super().outline(packed)
        outline = _Packed()
        outline.table = packed.table
        return outline


def _has_no_none(items: list[Any]) -> bool:
    return type(None) not in map(type, items)


def overlapping(contents: Iterable[tuple[Converter, Any]]) -> tuple[str, str] | None:
    """The labels of two arrays that share memory, or two uses of one list or struct, of which one is written."""
    contents, first_uses = list(contents), dict[int, Converter]()
    arrays = [(*np.lib.array_utils.byte_bounds(v), k) for k, (_, v) in enumerate(contents) if isinstance(v, np.ndarray)]
    for converter, value in contents:
        if not isinstance(value, np.ndarray | tuple):
            if (first := first_uses.get(id(value))) and (first.written or converter.written):
                return first.label, converter.label
            first_uses.setdefault(id(value), converter)
    reaching: dict[bool, list[tuple[int, int]]] = {False: [], True: []}  # by `written`: the end and the position
    for start, end, position in sorted(arrays):
        converter, array = contents[position]
        for written in (False, True) if converter.written else (True,):
            reaching[written] = [pair for pair in reaching[written] if pair[0] > start]
            for _, other in reaching[written]:
                if np.shares_memory(array, contents[other][1]):
                    return contents[min(position, other)][0].label, contents[max(position, other)][0].label
        reaching[converter.written].append((end, position))
    return None
