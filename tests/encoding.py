"""Between Python values and the leaves that the IR sees, in which a list is its length and its columns."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from adcc.ir.signature import ArraySpec, ListSpec, ScalarSpec, Spec, StructSpec, TupleSpec, columns, leaves


def fields_of(value: Any) -> dict[str, Any] | None:
    """Of a struct: the model's own, or one from the bindings."""
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return vars(value) if isinstance(value, SimpleNamespace) else value._asdict() if hasattr(value, "_fields") else None


def parts_of(value: Any) -> list[Any] | None:
    """Of a tuple, a list or a struct."""
    if isinstance(value, tuple | list):
        return list(value)
    return None if (fields := fields_of(value)) is None else list(fields.values())


def encode(spec: Spec | None, value: Any) -> list[Any]:
    """An item for each of `leaves(spec)`. Arrays outside lists are the value's own. None stands for all inside it."""
    if value is None:
        return [None for _ in leaves(spec)]
    if isinstance(spec, TupleSpec):
        return [leaf for pair in zip(spec.items, parts_of(value), strict=True) for leaf in encode(*pair)]
    return [len(value), *_columns(spec.item, value)] if isinstance(spec, ListSpec) else [value]


def _columns(spec: Spec, rows: list[Any]) -> list[Any]:
    if any(row is None for row in rows):
        return encode(columns(spec), None)
    if isinstance(spec, TupleSpec):
        split = list(map(parts_of, rows))
        return [column for k, item in enumerate(spec.items) for column in _columns(item, [row[k] for row in split])]
    if isinstance(spec, ListSpec):
        lengths = np.array(list(map(len, rows)), np.int64)
        return [np.cumsum(lengths) - lengths, lengths, *_columns(spec.item, list(itertools.chain(*rows)))]
    values = np.concatenate([np.empty(0, spec.type.dtype), *map(np.ravel, rows)])  # wider rows widen it
    if isinstance(spec, ScalarSpec):
        return [values]
    shapes = np.array(list(map(np.shape, rows)), np.int64).reshape(len(rows), len(spec.extents))
    return [values, np.cumsum(sizes := shapes.prod(axis=1)) - sizes, *shapes.T.copy()]


def decode(spec: Spec | None, items: Iterator[Any]) -> Any:
    """Undo `encode`, with as many items as it takes."""
    if isinstance(spec, TupleSpec):
        return _joined(spec, [decode(item, items) for item in spec.items])
    if isinstance(spec, ListSpec):
        length = next(items)
        return _rows(spec.item, items)[:length]
    return spec and next(items)


def _rows(spec: Spec, items: Iterator[Any]) -> list[Any]:
    if isinstance(spec, TupleSpec):
        return [_joined(spec, row) for row in zip(*[_rows(item, items) for item in spec.items], strict=True)]
    if isinstance(spec, ListSpec):
        starts, lengths, inner = next(items), next(items), _rows(spec.item, items)
        return [inner[start : start + length] for start, length in zip(starts, lengths, strict=True)]
    values = next(items)
    if isinstance(spec, ScalarSpec):
        return values.tolist() if spec.python else list(values)
    shapes = zip(next(items), *[next(items) for _ in spec.extents], strict=True)
    return [values[start : start + np.prod(shape)].reshape(shape).copy() for start, *shape in shapes]


def _joined(spec: TupleSpec, parts: Any) -> Any:
    if not isinstance(spec, StructSpec):
        return tuple(parts)
    if issubclass(spec.cls, tuple):
        return spec.cls._make(parts)
    made = object.__new__(spec.cls)
    for name, part in zip(spec.names, parts, strict=True):
        object.__setattr__(made, name, part)
    return made


def write_back(spec: Spec, value: Any, new: Any) -> Any:
    """Brings the written and rebound leaves of `value` up to those of `new`, and gives it or its replacement."""
    if not any(leaf.written or leaf.rebound for leaf in leaves(spec)):
        return value
    if isinstance(spec, ListSpec):
        value[:] = [write_back(spec.item, *pair) for pair in zip(value, new, strict=True)]
    elif isinstance(spec, TupleSpec):
        parts = list(map(write_back, spec.items, parts_of(value), parts_of(new)))
        if isinstance(value, tuple):
            return _joined(spec, parts)
        for name, part in zip(spec.names, parts, strict=True):
            object.__setattr__(value, name, part)
    elif isinstance(spec, ArraySpec) and not spec.rebound:
        value[...] = new
    else:
        return new
    return value
