"""Sizes, alignments and offsets, as a C compiler for a 64-bit target has them. Nothing else computes these."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

from adcc.ir.signature import ArraySpec, Compiled, Leaf, ListSpec, ScalarSpec, Spec, StructSpec, TupleSpec, is_active
from adcc.ir.source import Span
from adcc.ir.types import BOOL, I64, Buffer, Field, Record, Scalar, Type

Path: TypeAlias = tuple[int, ...]  # positions in tuples and structs, with a 0 for the step into a list


class Layout(NamedTuple):
    size: int
    alignment: int
    offsets: tuple[int, ...] = ()


_POINTER = Layout(8, 8)
_MOST_PASSED = 64  # taped values, one by one
SEGMENTS = Field(Buffer(BOOL), note="the memory that this tape owns", name="segments")  # a void * in C


def layout_of(type: Type | Record) -> Layout:
    if isinstance(type, Scalar):
        return Layout(type.size, type.size)
    return _POINTER if isinstance(type, Buffer) else _record_layout(type, len(type.fields))


@functools.lru_cache(maxsize=64)
def _record_layout(record: Record, count: int) -> Layout:
    """Each access asks, and there may be thousands of fields. A record only grows, so `count` tells its state."""
    return _struct(layout_of(field.type) for field in record.fields[:count])


def spec_layout(spec: Spec, derivative: bool = False) -> Layout:
    """Of a value in the host's memory, or of its `derivative`. A list's descriptor is like that of a vector."""
    if isinstance(spec, ScalarSpec):
        return layout_of(spec.type)
    if isinstance(spec, TupleSpec):
        return _struct(spec_layout(spec.items[position], derivative) for position in held(spec, derivative))
    return _struct([_POINTER, *[layout_of(I64)] * rank_of(spec)])


def held(spec: TupleSpec, derivative: bool) -> list[int]:
    """The positions of the items that the C struct has. The derivative of a struct has only its active fields."""
    drops = derivative and isinstance(spec, StructSpec) and is_active(spec)
    return [position for position, item in enumerate(spec.items) if is_active(item) or not drops]


def rank_of(spec: Leaf | ListSpec) -> int:
    return len(spec.extents) if isinstance(spec, ArraySpec) else int(isinstance(spec, ListSpec))


def member_name(name: str, spec: TupleSpec, position: int) -> str:
    return f"{name}.{spec.names[position]}" if isinstance(spec, StructSpec) else f"{name}[{position}]"


class Part(NamedTuple):
    """A scalar, an array or a list, somewhere inside a value."""

    name: str
    spec: Leaf | ListSpec
    path: Path


def parts(spec: Spec | None, name: str = "", path: Path = ()) -> Iterator[Part]:
    """Looks into tuples and structs, but not into lists."""
    if isinstance(spec, TupleSpec):
        for position, item in enumerate(spec.items):
            yield from parts(item, member_name(name, spec, position), (*path, position))
    elif spec is not None:
        yield Part(name, spec, path)


def item_parts(outer: Part) -> Iterator[tuple[Part, Path]]:
    """The parts inside a list at any depth, in the order of their columns, each with the path of its own list."""
    assert isinstance(outer.spec, ListSpec)
    for part in parts(outer.spec.item, f"{outer.name}[i]", (*outer.path, 0)):
        yield part, outer.path
        if isinstance(part.spec, ListSpec):
            yield from item_parts(part)


def _struct(members: Iterable[Layout]) -> Layout:
    end, alignment, offsets = 0, 1, []
    for member in members:
        offsets.append(end + -end % member.alignment)
        end, alignment = offsets[-1] + member.size, max(alignment, member.alignment)
    return Layout(end + -end % alignment, alignment, tuple(offsets))


def tape_record(compiled: Compiled) -> Record:
    """The struct that the host holds: an id, the segments if any, the shapes that `reverse` checks, and the values."""
    signature = compiled.signature
    arguments = [part for p in signature.parameters for part in parts(p.spec, p.name)]
    rebound = [part for part in arguments if not isinstance(part.spec, ListSpec) and part.spec.rebound]
    shaped = [*arguments, *parts(signature.result, "result"), *(p._replace(name=f"final {p.name}") for p in rebound)]
    fields = [field for part in shaped if is_active(part.spec) for field in _shape_fields(part, signature.span)]
    fields += compiled.taped.fields
    segments = [SEGMENTS] if any(isinstance(field.type, Buffer) for field in fields) else []
    identity = Field(I64, note="which function and build wrote this tape; 0 if none", name="id")
    return Record("tape", [identity, *segments, *fields])


def is_framed(compiled: Compiled) -> bool:
    """Whether the halves of split mode take the taped values as one record, which is laid out as the tape's end is."""
    return len(compiled.taped.fields) > _MOST_PASSED


def _shape_fields(part: Part, span: Span) -> Iterator[Field]:
    """For a list, they are what `Packed.outline` gives."""
    if not isinstance(part.spec, ListSpec):
        for axis in range(rank_of(part.spec)):
            yield Field(I64, span, f"extent {axis} of {part.name}", f"{part.name}_shape{axis}")
        return
    yield Field(I64, span, f"the length of {part.name}", f"{part.name}_length")
    for (name, spec, _), _ in item_parts(part):
        if is_active(spec) and not isinstance(spec, ScalarSpec):
            yield Field(I64, span, f"the sizes of all {name}, added up", f"{name}_total")
            yield Field(Buffer(I64), span, f"the sum of the sizes before each {name}", f"{name}_starts")
            for axis in range(rank_of(spec)):
                yield Field(Buffer(I64), span, f"extent {axis} of each {name}", f"{name}_shape{axis}")
