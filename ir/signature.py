"""What an exported function takes and gives, and how that is spread over the parameters of IR functions.

A scalar is one IR value. An array is its buffer, its number of elements, and then its extents; it is row-major and
starts where its buffer does. A tuple is its items in order.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from adcc.ir.nodes import Module
from adcc.ir.source import Span
from adcc.ir.types import I64, Buffer, Record, Scalar, Type


@dataclass(frozen=True)
class ScalarSpec:
    type: Scalar
    python: bool = False  # a Python float, int or bool, rather than a NumPy scalar
    active: bool = False  # it has a derivative; in a result, it has a seed


@dataclass(frozen=True)
class ArraySpec:
    type: Scalar
    extents: tuple[int | str | None, ...]  # fixed, named or free
    active: bool = False
    written: bool = False


@dataclass(frozen=True)
class TupleSpec:
    items: tuple[Spec, ...]


Leaf: TypeAlias = ScalarSpec | ArraySpec
Spec: TypeAlias = Leaf | TupleSpec


def leaves(spec: Spec | None) -> Iterator[Leaf]:
    if isinstance(spec, TupleSpec):
        for item in spec.items:
            yield from leaves(item)
    elif spec is not None:
        yield spec


def map_leaves(spec: Spec, change: Callable[[Leaf], Leaf]) -> Spec:
    if isinstance(spec, TupleSpec):
        return TupleSpec(tuple(map_leaves(item, change) for item in spec.items))
    return change(spec)


def is_active(spec: Spec | None) -> bool:
    return any(leaf.active for leaf in leaves(spec))


def ir_types(leaf: Leaf) -> list[Type]:
    return [leaf.type] if isinstance(leaf, ScalarSpec) else [Buffer(leaf.type), *[I64] * (1 + len(leaf.extents))]


def positions(spec: Spec | None) -> Iterator[tuple[int, Leaf]]:
    """Each leaf, with the position of its first IR value."""
    position = 0
    for leaf in leaves(spec):
        yield position, leaf
        position += len(ir_types(leaf))


@dataclass(frozen=True)
class Parameter:
    name: str
    spec: Spec
    default: Any = inspect.Parameter.empty
    keyword_only: bool = False
    modified_between: bool = True  # the caller may change or free it between the halves of split mode


@dataclass(frozen=True)
class Signature:
    """Before the frontend has run, `result` is only what the annotation says, if anything, and nothing is `written`."""

    name: str
    span: Span  # the def line
    doc: str
    parameters: tuple[Parameter, ...]
    result: Spec | None

    @property
    def arguments(self) -> TupleSpec:
        return TupleSpec(tuple(parameter.spec for parameter in self.parameters))

    @property
    def has_grad(self) -> bool:
        return isinstance(self.result, ScalarSpec) and self.result.active


@dataclass(frozen=True)
class Compiled:
    """An exported function in every mode. Each mode is a module whose entry has the mode's name:

        primal(arguments) -> result
        vjp(arguments, seeds, shadows) -> result, gradients
        augmented(arguments) -> result, taped
        reverse(taped, seeds, shadows) -> gradients

    There is a seed, a scalar or a buffer, for each active leaf of the result; a shadow buffer for each active array
    among the arguments; and a gradient for each active scalar.

    Seeds are only read, and no shadow is null. Only `vjp` itself learns the result's shape, so there each array seed is
    a whole array (buffer, size, extents), which it checks. A null buffer, with size and extents 0, stands for zeros.
    """

    signature: Signature
    modes: dict[str, Module]
    taped: Record  # a field for each of the values that `augmented` passes to `reverse`
