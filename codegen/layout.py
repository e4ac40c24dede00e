"""Sizes, alignments and offsets, as a C compiler for a 64-bit target has them. Nothing else computes these."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from adcc.ir.signature import ArraySpec, Compiled, ScalarSpec, Spec, leaves
from adcc.ir.types import BOOL, I64, Buffer, Field, Record, Scalar, Type


class Layout(NamedTuple):
    size: int
    alignment: int
    offsets: tuple[int, ...] = ()


_POINTER = Layout(8, 8)
SEGMENTS = Field(Buffer(BOOL), note="the memory that this tape owns", name="segments")  # a void * in C


def layout_of(type: Type | Record) -> Layout:
    if isinstance(type, Scalar):
        return Layout(type.size, type.size)
    return _POINTER if isinstance(type, Buffer) else _struct(layout_of(field.type) for field in type.fields)


def spec_layout(spec: Spec) -> Layout:
    """Of an argument or a result in the host's memory: a scalar, an array's descriptor, or a tuple's struct."""
    if isinstance(spec, ScalarSpec):
        return layout_of(spec.type)
    if isinstance(spec, ArraySpec):
        return _struct([_POINTER, *[layout_of(I64)] * len(spec.extents)])
    return _struct(map(spec_layout, spec.items))


def _struct(members: Iterable[Layout]) -> Layout:
    end, alignment, offsets = 0, 1, []
    for member in members:
        offsets.append(end + -end % member.alignment)
        end, alignment = offsets[-1] + member.size, max(alignment, member.alignment)
    return Layout(end + -end % alignment, alignment, tuple(offsets))


def tape_record(compiled: Compiled) -> Record:
    """The struct that the host holds: an id, the segments if any, the shapes that `reverse` checks, and the values."""
    signature = compiled.signature
    fields = [Field(I64, note="which function and build wrote this tape; 0 if none", name="id")]
    if compiled.taped.buffer_fields:
        fields.append(SEGMENTS)
    for name, spec in [*((p.name, p.spec) for p in signature.parameters), ("result", signature.result)]:
        shaped = [leaf for leaf in leaves(spec) if isinstance(leaf, ArraySpec) and leaf.active]
        for leaf in shaped:
            fields += [
                Field(I64, signature.span, f"extent {axis} of {name}", f"{name}_shape{axis}")
                for axis in range(len(leaf.extents))
            ]
    return Record("tape", fields + compiled.taped.fields)
