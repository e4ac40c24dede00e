"""What an exported function takes and gives, and how that is spread over the parameters of IR functions.

A scalar is one IR value. An array is its buffer, its number of elements, and then its extents; it is row-major and
starts where its buffer does. A tuple or a struct is its items in order. A list is its length and then its `columns`.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from adcc.ir.nodes import ONE, Module, Value
from adcc.ir.source import Span
from adcc.ir.types import I64, Buffer, Record, Scalar, Type


@dataclass(frozen=True)
class ScalarSpec:
    type: Scalar
    python: bool = False  # a Python float, int or bool, rather than a NumPy scalar
    active: bool = False  # it has a derivative; in a result, it has a seed
    written: bool = False  # only inside a list
    rebound: bool = False  # only outside lists: it is under a struct's field that the function assigns


@dataclass(frozen=True)
class ArraySpec:
    type: Scalar
    extents: tuple[int | str | None, ...]  # fixed, named or free
    active: bool = False
    written: bool = False
    rebound: bool = False


@dataclass(frozen=True)
class TupleSpec:
    items: tuple[Spec, ...]


@dataclass(frozen=True)
class StructSpec(TupleSpec):
    names: tuple[str, ...]
    cls: type  # the user's dataclass or NamedTuple


@dataclass(frozen=True)
class ListSpec:
    item: Spec


Leaf: TypeAlias = ScalarSpec | ArraySpec
Spec: TypeAlias = Leaf | TupleSpec | ListSpec

_INDICES = ArraySpec(I64, (None,))


def declared_leaves(spec: Spec | None) -> Iterator[Leaf]:
    if isinstance(spec, TupleSpec):
        for item in spec.items:
            yield from declared_leaves(item)
    elif isinstance(spec, ListSpec):
        yield from declared_leaves(spec.item)
    elif spec is not None:
        yield spec


def map_leaves(spec: Spec, change: Callable[[Leaf], Leaf]) -> Spec:
    """Visits the declared leaves, in order."""
    if isinstance(spec, TupleSpec):
        return replace(spec, items=tuple(map_leaves(item, change) for item in spec.items))
    if isinstance(spec, ListSpec):
        return ListSpec(map_leaves(spec.item, change))
    return change(spec)


def encoded(spec: Spec) -> Spec:
    """`spec` with each list replaced by its length and its columns."""
    if isinstance(spec, TupleSpec):
        return replace(spec, items=tuple(map(encoded, spec.items)))
    if isinstance(spec, ListSpec):
        return TupleSpec((ScalarSpec(I64, python=True), columns(spec.item)))
    return spec


def columns(item: Spec) -> Spec:
    """The one-dimensional arrays that hold a sequence of `item`s, a row for each.

    For arrays they are all the elements, where each array starts among them, and the extents along each axis. For lists
    they are the row at which each starts in the columns of its items, their lengths, and those columns.
    """
    if isinstance(item, TupleSpec):
        return TupleSpec(tuple(map(columns, item.items)))
    if isinstance(item, ListSpec):
        return TupleSpec((_INDICES, _INDICES, columns(item.item)))
    values = ArraySpec(item.type, (None,), item.active, item.written)
    return values if isinstance(item, ScalarSpec) else TupleSpec((values, *[_INDICES] * (1 + len(item.extents))))


def leaves(spec: Spec | None) -> Iterator[Leaf]:
    """The leaves that the IR sees."""
    return declared_leaves(spec and encoded(spec))


def is_active(spec: Spec | None) -> bool:
    return any(leaf.active for leaf in leaves(spec))


def is_changed(spec: Spec) -> bool:
    """Whether a call may write or assign some active part of an argument."""
    return any(leaf.active and (leaf.written or leaf.rebound) for leaf in leaves(spec))


def is_lasting(spec: Spec) -> Iterator[bool]:
    """For each of the IR's leaves, whether its memory can outlast a call. A list's columns are the wrapper's, and the
    array in a rebound field may be the context's.
    """
    if isinstance(spec, TupleSpec):
        for item in spec.items:
            yield from is_lasting(item)
    else:
        yield from (not (isinstance(spec, ListSpec) or leaf.rebound) for leaf in leaves(spec))


def ir_types(leaf: Leaf) -> list[Type]:
    return [leaf.type] if isinstance(leaf, ScalarSpec) else [Buffer(leaf.type), *[I64] * (1 + len(leaf.extents))]


def positions(spec: Spec | None) -> Iterator[tuple[int, Leaf]]:
    """Each leaf, with the position of its first IR value."""
    position = 0
    for leaf in leaves(spec):
        yield position, leaf
        position += len(ir_types(leaf))


def active_positions(spec: Spec | None) -> list[int]:
    return [position for position, leaf in positions(spec) if leaf.active]


def active_sizes(spec: Spec | None, values: Sequence[Value]) -> Iterator[tuple[Leaf, Value]]:
    """Each active leaf, with its number of elements from among the IR's values."""
    return ((x, values[at + 1] if isinstance(x, ArraySpec) else ONE) for at, x in positions(spec) if x.active)


def _holds_active_list(spec: Spec | None) -> bool:
    if isinstance(spec, TupleSpec):
        return any(map(_holds_active_list, spec.items))
    return isinstance(spec, ListSpec) and is_active(spec)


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
    modes: tuple[str, ...] = ()  # to build beside those that always are
    annotated_result: Spec | None = None  # nothing checks its extents, so `result` has only those that are certain

    def __post_init__(self) -> None:
        if self.annotated_result is None:  # it then outlasts the frontend, which replaces `result`
            object.__setattr__(self, "annotated_result", self.result)

    @property
    def arguments(self) -> TupleSpec:
        return TupleSpec(tuple(parameter.spec for parameter in self.parameters))

    @property
    def outputs(self) -> TupleSpec:
        """What the IR's entry gives: the result, then the final value of each rebound leaf of the arguments."""
        finals = [
            ArraySpec(leaf.type, (None,) * len(leaf.extents), leaf.active)
            if isinstance(leaf, ArraySpec)
            else replace(leaf, rebound=False)
            for leaf in declared_leaves(self.arguments)
            if leaf.rebound
        ]
        return TupleSpec((*([encoded(self.result)] if self.result else []), *finals))

    @property
    def returns_list(self) -> bool:
        """One with floats, whose seed can be packed only once its shape is known."""
        return _holds_active_list(self.result)

    @property
    def has_grad(self) -> bool:
        return isinstance(self.result, ScalarSpec) and self.result.active


@dataclass(frozen=True)
class Compiled:
    """An exported function in every mode. Each mode is a module whose entry has the mode's name:

        primal(arguments) -> outputs
        vjp(arguments, seeds, shadows) -> outputs, gradients
        augmented(arguments) -> outputs, taped
        reverse(taped, seeds, shadows) -> gradients

    There is a seed, a scalar or a buffer, for each active leaf of the outputs; a shadow buffer for each active array
    among the arguments; and a gradient for each active scalar.

    Seeds are only read, and no shadow is null. Only `vjp` itself learns an output's shape, so there each array seed is
    a whole array (buffer, size, extents), which it checks. A null buffer, with size and extents 0, stands for zeros.
    So does the seed of a rebound leaf whose final shape is another. `ad/products.py` has the modules of other modes.
    """

    signature: Signature
    modes: dict[str, Module]
    taped: Record  # a field for each of the values that `augmented` passes to `reverse`
