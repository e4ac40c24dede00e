"""From the annotations and defaults of an exported function to specs. Errors are raised without a span."""

from __future__ import annotations

import dataclasses
import inspect
import sys
import typing
from collections.abc import Collection, Iterable, Iterator
from typing import Annotated, Any, ForwardRef, Literal

import numpy as np

from adcc.annotations import ArrayOf, NumberType, is_const
from adcc.ir import limits
from adcc.ir.signature import ArraySpec, Leaf, ListSpec, ScalarSpec, Spec, StructSpec, TupleSpec, map_leaves
from adcc.ir.source import CompileError
from adcc.ir.types import BOOL, BY_DTYPE, F64, FLOATS, I64, Scalar

_PYTHON_SCALARS = {float: F64, int: I64, bool: BOOL}
_ARRAYS = 'write an array as f64[:], f32[:, :], i64[:], f64[3] or f64["n", "m"]'
VAGUE_ARRAY = "this annotation does not give the array's dtype and rank"
TYPES = (
    "use float, int, bool, f32, f64, i32, i64, an array such as f64[:] or f32[:, 3], "
    "or a tuple, list, dataclass or NamedTuple of these"
)


def spec_of(annotation: Any, namespace: dict[str, Any], enclosing: tuple[type, ...] = ()) -> Spec:
    """Every float outside a `Const` is active. `namespace` gives meaning to annotations that are text."""
    annotation = evaluated(annotation, namespace)
    origin, arguments = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if origin is Annotated:
        array = next((mark for mark in arguments[1:] if isinstance(mark, ArrayOf)), None)
        spec = _array(array) if array else spec_of(arguments[0], namespace, enclosing)
        return without_derivative(spec) if is_const(annotation) else spec
    if origin is tuple:
        if not _is_fixed(arguments):
            raise CompileError(
                "a tuple needs a fixed length of one or more",
                hint="list its items, as in tuple[float, f64[:]], or use list[float]",
            )
        return TupleSpec(_items(spec_of(item, namespace, enclosing) for item in arguments))
    if origin is np.ndarray:
        return _numpy_array(*arguments)
    if origin is list:
        if len(arguments) != 1:
            raise CompileError("a list needs one type for its items", hint="write list[float] or list[f64[:]]")
        return ListSpec(spec_of(arguments[0], namespace, enclosing))
    if isinstance(origin, type) and (dataclasses.is_dataclass(origin) or hasattr(origin, "_fields")):
        return _struct(origin, namespace, enclosing)
    if isinstance(origin, type) and origin in _PYTHON_SCALARS:
        return ScalarSpec(_PYTHON_SCALARS[origin], python=True, active=origin is float)
    scalar = _machine_type(annotation)
    return ScalarSpec(scalar, active=scalar in FLOATS)


def _is_fixed(items: tuple[Any, ...]) -> bool:
    """Of what a `tuple[...]` holds, which may be anything, even an array."""
    return bool(items) and not any(item is Ellipsis for item in items)


def declared_spec(annotation: Any, namespace: dict[str, Any]) -> Spec | None:
    """None if the annotation leaves something open."""
    try:
        return spec_of(annotation, namespace)
    except CompileError:
        return None


def without_derivative(spec: Spec) -> Spec:
    return map_leaves(spec, lambda leaf: dataclasses.replace(leaf, active=False))


def named_leaves(name: str, spec: Spec) -> Iterator[tuple[str, Leaf]]:
    """The declared leaves, as `wrt` spells them: `market.vol`. A list or a tuple adds nothing to a name."""
    if isinstance(spec, TupleSpec):
        for position, item in enumerate(spec.items):
            yield from named_leaves(f"{name}.{spec.names[position]}" if isinstance(spec, StructSpec) else name, item)
    elif isinstance(spec, ListSpec):
        yield from named_leaves(name, spec.item)
    else:
        yield name, spec


def covers(wanted: str, name: str) -> bool:
    """Whether the leaf `name` is the parameter or field `wanted`, or lies inside it."""
    return f"{name}.".startswith(f"{wanted}.")


def restricted(name: str, spec: Spec, wrt: Collection[str]) -> Spec:
    """The spec of the parameter `name`, with a derivative only where `wrt` asks for one."""
    asked = (any(covers(wanted, path) for wanted in wrt) for path, _ in named_leaves(name, spec))
    return map_leaves(spec, lambda leaf: dataclasses.replace(leaf, active=next(asked) and leaf.active))


def plain_default(value: Any, spec: Spec) -> Any:
    """`value` as Python numbers, lists and tuples, if it fits `spec`. A struct becomes the tuple of its fields."""
    misfit = CompileError("this default does not fit the parameter's type", hint="change the default, or remove it")
    if isinstance(spec, StructSpec):
        value = tuple(getattr(value, name, None) for name in spec.names)
    if isinstance(spec, TupleSpec):
        if not isinstance(value, tuple) or len(value) != len(spec.items):
            raise misfit
        return tuple(map(plain_default, value, spec.items))
    if isinstance(spec, ListSpec):
        if not isinstance(value, list | tuple):
            raise misfit
        return [plain_default(item, spec.item) for item in value]
    try:
        given = np.asarray(value)
    except Exception:  # the value's own methods may raise anything
        raise misfit from None
    extents = spec.extents if isinstance(spec, ArraySpec) else ()
    if given.ndim != len(extents) or not np.can_cast(given.dtype, spec.type.dtype, "same_kind"):
        raise misfit
    if any(isinstance(extent, int) and extent != size for extent, size in zip(extents, given.shape, strict=True)):
        raise misfit
    converted = given.astype(spec.type.dtype)
    if spec.type not in FLOATS and not np.array_equal(converted, given):
        raise misfit
    return converted.tolist()


def evaluated(annotation: Any, namespace: dict[str, Any]) -> Any:
    seen = set()
    while isinstance(annotation, str | ForwardRef):
        text = annotation if isinstance(annotation, str) else annotation.__forward_arg__
        if text in seen:
            break
        seen.add(text)
        try:
            annotation = eval(text, namespace)
        except Exception as error:
            raise CompileError(
                f"this annotation cannot be evaluated: {error}",
                hint="import or define its names at the top level of the module, as in `from adcc import Const, f64`",
            ) from None
    return getattr(annotation, "__value__", annotation)  # the right side of a `type` statement


def _items(specs: Iterable[Spec]) -> tuple[Spec, ...]:
    """Counted as they come, since types that each hold the next one twice double at every level."""
    items, count = [], 0
    for spec in specs:
        items.append(spec)
        limits.LEAVES.require(count := count + sum(1 for _ in named_leaves("", spec)))
    return tuple(items)


def _struct(cls: Any, namespace: dict[str, Any], enclosing: tuple[type, ...]) -> StructSpec:
    if cls in enclosing:
        raise CompileError(f"{cls.__name__} contains itself", hint="keep the nodes in a list, and link them by index")
    names = tuple(field.name for field in dataclasses.fields(cls)) if dataclasses.is_dataclass(cls) else cls._fields
    if not names:
        raise CompileError(f"{cls.__name__} has no fields", hint="declare its fields in the class, with their types")
    return StructSpec(_items(_field(cls, name, namespace, (*enclosing, cls)) for name in names), names, cls)


def field_annotation(cls: type, name: str, namespace: dict[str, Any]) -> tuple[Any, dict[str, Any]] | None:
    """With the namespace that gives it meaning: that of the module of the class that wrote it."""
    owner = next((base for base in cls.__mro__ if name in inspect.get_annotations(base)), None)
    if owner is None:
        return None
    if owner.__module__ != namespace.get("__name__") and owner.__module__ in sys.modules:
        namespace = vars(sys.modules[owner.__module__])
    return inspect.get_annotations(owner)[name], namespace


def _field(cls: type, name: str, namespace: dict[str, Any], enclosing: tuple[type, ...]) -> Spec:
    if (declared := field_annotation(cls, name, namespace)) is None:
        raise CompileError(f"the field {cls.__name__}.{name} needs a type", hint="derive from typing.NamedTuple")
    try:
        return spec_of(*declared, enclosing)
    except CompileError as error:
        raise CompileError(f"in the field {cls.__name__}.{name}: {error.message}", hint=error.hint) from None


def _machine_type(annotation: Any) -> Scalar:
    numpy_type = annotation.numpy_type if isinstance(annotation, NumberType) else annotation
    for dtype, scalar in BY_DTYPE.items():
        if numpy_type is dtype.type:
            return scalar
    name = annotation.__name__ if isinstance(annotation, type) else "this type"
    raise CompileError(f"an exported function cannot take {name}", hint=TYPES)


def _array(array: ArrayOf) -> ArraySpec:
    if not array.extents:
        raise CompileError("an array needs at least one axis", hint=f"write a scalar as {array.element}")
    scalar = _machine_type(array.element)
    return ArraySpec(scalar, tuple(map(_extent, array.extents)), active=scalar in FLOATS)


def _extent(extent: object) -> int | str | None:
    if isinstance(extent, slice) and extent == slice(None):
        return None
    if isinstance(extent, str) and extent.isidentifier():
        return extent
    if isinstance(extent, int | np.integer) and not isinstance(extent, bool) and 0 <= int(extent) < 2**63:
        return int(extent)
    raise CompileError(f"an extent is `:`, a size or a name, not {extent!r}", hint=_ARRAYS)


def _numpy_array(shape: Any = None, dtype: Any = None) -> ArraySpec:
    """From the arguments of `np.ndarray[tuple[int, Literal[3]], np.dtype[np.float64]]`."""
    axes, elements = typing.get_args(shape), typing.get_args(dtype)
    if not _is_fixed(axes) or not elements or elements[0] is Any:
        raise CompileError(VAGUE_ARRAY, hint=_ARRAYS)
    scalar = _machine_type(elements[0])
    sizes = [typing.get_args(axis) if typing.get_origin(axis) is Literal else () for axis in axes]
    extents = tuple(_extent(size[0]) if len(size) == 1 else None for size in sizes)
    return ArraySpec(scalar, extents, active=scalar in FLOATS)
