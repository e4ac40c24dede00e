"""Arguments, results and their derivatives, as trees whose shape a spec gives."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from adcc.ir.signature import Leaf, ListSpec, Spec, StructSpec, TupleSpec

Path: TypeAlias = tuple[str | int, ...]  # a parameter's name, then fields and positions


def parts(spec: TupleSpec | ListSpec, value: Any) -> Iterator[tuple[str | int, Spec, Any]]:
    if isinstance(spec, ListSpec):
        yield from ((position, spec.item, item) for position, item in enumerate(value))
    elif isinstance(spec, StructSpec):
        yield from ((name, item, getattr(value, name)) for name, item in zip(spec.names, spec.items, strict=True))
    else:
        yield from zip(range(len(spec.items)), spec.items, value, strict=True)


def leaves(spec: Spec | None, value: Any, path: Path) -> Iterator[tuple[Path, Leaf, Any]]:
    """Without what is None, as the inactive parts of a derivative are."""
    if spec is None or value is None:
        return
    if isinstance(spec, TupleSpec | ListSpec):
        for step, item, part in parts(spec, value):
            yield from leaves(item, part, (*path, step))
    else:
        yield path, spec, value


def rebuilt(spec: Spec, value: Any, path: Path, make: Callable[[Path, Leaf, Any], Any]) -> Any:
    """A new tree, with what `make` gives for each leaf."""
    if not isinstance(spec, TupleSpec | ListSpec):
        return make(path, spec, value)
    return joined(spec, [rebuilt(item, part, (*path, step), make) for step, item, part in parts(spec, value)])


def joined(spec: TupleSpec | ListSpec, items: list[Any]) -> Any:
    if not isinstance(spec, StructSpec):
        return items if isinstance(spec, ListSpec) else tuple(items)
    if issubclass(spec.cls, tuple):
        return tuple.__new__(spec.cls, items)
    struct: Any = object.__new__(spec.cls)  # its __post_init__ would change the fields
    for name, item in zip(spec.names, items, strict=True):
        object.__setattr__(struct, name, item)
    return struct


def spelled(path: Path) -> str:
    """As in Python: `layers[0].W`."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)[1:]


def field_of(path: Path) -> str:
    """As `wrt` has it: `layers.W`."""
    return ".".join(step for step in path if isinstance(step, str))
