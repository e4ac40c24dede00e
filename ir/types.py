"""The types of IR values: scalars, and buffers of scalars or of records."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from adcc.ir.source import Span


class Scalar:
    """One of the five machine types below. They are compared by identity."""

    def __init__(self, name: str, dtype: type) -> None:
        self.name = name
        self.dtype: np.dtype[Any] = np.dtype(dtype)
        self.size = self.dtype.itemsize

    def __repr__(self) -> str:
        return self.name


BOOL = Scalar("bool", np.bool_)
I32 = Scalar("i32", np.int32)
I64 = Scalar("i64", np.int64)
F32 = Scalar("f32", np.float32)
F64 = Scalar("f64", np.float64)
SCALARS = {scalar.name: scalar for scalar in (BOOL, I32, I64, F32, F64)}
BY_DTYPE = {scalar.dtype: scalar for scalar in SCALARS.values()}
FLOATS = (F32, F64)
INTEGERS = (I32, I64)


@dataclass(frozen=True)
class Buffer:
    """A reference to flat memory, or null. Shapes and strides are scalars that travel beside it."""

    element: Scalar | Record

    def __repr__(self) -> str:
        return f"ptr<{self.element.name}>"


Type: TypeAlias = Scalar | Buffer


@dataclass(frozen=True)
class Field:
    type: Type
    span: Span | None = None  # of the expression whose value it holds
    note: str = ""  # what it holds, where the span does not say it all
    name: str = ""  # for C, where it holds no expression's value


@dataclass(eq=False, repr=False)
class Record:
    """A struct. It may refer to itself through a buffer, so records are compared by identity.

    One that has buffer fields starts as nulls and zeros. Each buffer field is stored at most once, unless the record is
    `rewritable`: then a store releases what the field held, and a load takes a reference of its own.
    """

    name: str
    fields: list[Field] = field(default_factory=list)
    rewritable: bool = False

    def add(self, new: Field) -> int:
        self.fields.append(new)
        return len(self.fields) - 1

    @property
    def buffer_fields(self) -> list[int]:
        return [index for index, item in enumerate(self.fields) if isinstance(item.type, Buffer)]


@functools.cache
def references(type: Buffer) -> Record:
    """The element of an array of buffers."""
    return Record(f"{type.element.name}_ref", [Field(type, name="data")], rewritable=True)


def element_of(type: Type) -> Scalar | Record:
    assert isinstance(type, Buffer), type
    return type.element


def stored_type(type: Type, field_index: int | None) -> Type:
    """What a load from a buffer of this type gives."""
    element = element_of(type)
    if isinstance(element, Scalar):
        return element
    assert field_index is not None
    return element.fields[field_index].type


def is_rewritable(type: Type) -> bool:
    element = element_of(type)
    return isinstance(element, Record) and element.rewritable


def fields_of(type: Type) -> list[int | None]:
    """The attributes with which a buffer of this type can be accessed."""
    element = element_of(type)
    return list(range(len(element.fields))) if isinstance(element, Record) else [None]


def as_scalar(type: Type | Record) -> Scalar:
    assert isinstance(type, Scalar), type
    return type
