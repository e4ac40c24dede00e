"""The two ways to run a compiled function in each mode: on the IR interpreter, and in a built library.

Seeds, shadows and gradients are flat lists, with an item for each active leaf. Shadows are left as they are given.
An array seed may be None, for zeros.
"""

from __future__ import annotations

import builtins
import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from running import Model, flattened, from_ir, signature_for, to_ir

import adcc
from adcc.building import contents_of
from adcc.codegen.target import Target
from adcc.ir.interpreter import Failed, Interpreter, Memory
from adcc.ir.signature import ArraySpec, Compiled, Leaf, Spec, TupleSpec, is_active, leaves
from adcc.outputs import Outputs, write_all
from adcc.pipeline import compile_function
from adcc.stack import on_deep_stack


def compiled(f: Model, *args: Any, naive: bool = False, jvp: bool = False) -> Compiled:
    return on_deep_stack(lambda: compile_function(f, signature_for(f, *args), naive=naive, jvp=jvp))


def active_leaves(spec: Spec | None) -> list[Leaf]:
    return [leaf for leaf in leaves(spec) if leaf.active]


def active_items(spec: Spec | None, value: Any) -> list[Any]:
    return [item for leaf, item in zip(leaves(spec), flattened(value), strict=True) if leaf.active]


def structured(spec: Spec, items: Iterator[Any]) -> Any:
    """Undo `flattened`."""
    return tuple(structured(item, items) for item in spec.items) if isinstance(spec, TupleSpec) else next(items)


class Interpreted:
    """Also audits the memory: nothing leaks, and nothing is written that should only be read."""

    def __init__(self, function: Compiled) -> None:
        self.modes, self.signature = function.modes, function.signature

    def primal(self, args: tuple[Any, ...]) -> Any:
        return self._call("primal", self._arguments(args))[0]

    def vjp(self, args: tuple[Any, ...], seeds: list[Any], shadows: list[Any]) -> tuple[Any, list[Any]]:
        given, shadows = [value for seed in self._seeds(seeds) for value in seed], copy.deepcopy(shadows)
        result, scalars = self._call("vjp", self._arguments(args) + given + self._buffers(shadows))
        return result, self._gradients(shadows, scalars)

    def jvp(self, args: tuple[Any, ...], tangents: list[Any]) -> tuple[Any, list[Any], list[Any]]:
        """The result, its tangents, and those of the final arguments."""
        tangents = copy.deepcopy(tangents)
        given = [seed[0] for seed in map(_passed, active_leaves(self.signature.arguments), tangents)]
        result, values = self._call("jvp", self._arguments(args) + given)
        pairs = zip(values, active_items(self.signature.result, result), strict=True)
        shaped = [d.cells[: np.size(y)].reshape(np.shape(y)) if isinstance(d, Memory) else d for d, y in pairs]
        return result, shaped, tangents

    def augmented(self, args: tuple[Any, ...]) -> tuple[Any, Any]:
        return self._call("augmented", self._arguments(args))

    def reverse(self, tape: Any, seeds: list[Any], shadows: list[Any]) -> list[Any]:
        before, shadows = _content(tape), copy.deepcopy(shadows)
        _, scalars = self._call("reverse", tape + [seed[0] for seed in self._seeds(seeds)] + self._buffers(shadows))
        assert _content(tape) == before, "reverse changed the tape"
        return self._gradients(shadows, scalars)

    def _call(self, mode: str, arguments: list[Any]) -> tuple[Any, list[Any]]:
        """The function's result, and the values that follow it."""
        interpreter = Interpreter(self.modes[mode])
        try:
            values = interpreter.call(mode, arguments)
        except Failed as failed:
            raise getattr(builtins, failed.failure.exception.rpartition(":")[2])(str(failed)) from None
        for memory in interpreter.workspace:
            assert memory.references == sum(value is memory for value in values), f"{mode} miscounts references"
        remaining = iter(values)
        return from_ir(None if mode == "reverse" else self.signature.result, remaining), list(remaining)

    def _arguments(self, args: tuple[Any, ...]) -> list[Any]:
        pairs = zip(leaves(self.signature.arguments), flattened(args), strict=True)
        return [value for leaf, item in pairs for value in _passed(leaf, item)]

    def _seeds(self, seeds: list[Any]) -> list[list[Any]]:
        return list(map(_passed, active_leaves(self.signature.result), seeds))

    def _buffers(self, shadows: list[Any]) -> list[Memory]:
        return [Memory(shadow.ravel()) for shadow in shadows if isinstance(shadow, np.ndarray)]

    def _gradients(self, shadows: list[Any], scalars: list[Any]) -> list[Any]:
        return [shadow if isinstance(shadow, np.ndarray) else shadow + scalars.pop(0) for shadow in shadows]


def _passed(leaf: Leaf, item: Any) -> list[Any]:
    if item is None:
        return [None, *[np.int64(0)] * (1 + len(leaf.extents))]
    values = to_ir(leaf, item)
    if isinstance(leaf, ArraySpec) and not leaf.written:
        values[0].cells.flags.writeable = False
    return values


def _content(value: Any) -> Any:
    """All that a tape holds, in a form that can be compared."""
    if isinstance(value, Memory):
        assert value.references is None, "the tape points into the workspace"
        return _content(value.cells)
    return list(map(_content, value)) if isinstance(value, list) else None if value is None else value.tobytes()


class Native:
    """A function of a library, through its bindings."""

    def __init__(self, function: Compiled, binding: Any) -> None:
        self.signature, self.binding = function.signature, binding
        self.active = {each.name: each.spec for each in self.signature.parameters if is_active(each.spec)}

    def primal(self, args: tuple[Any, ...]) -> Any:
        return self.binding(*args)

    def vjp(self, args: tuple[Any, ...], seeds: list[Any], shadows: list[Any]) -> tuple[Any, list[Any]]:
        result, gradients = self.binding.vjp(*args, **self._options(seeds, shadows))
        return result, list(flattened(gradients))

    def augmented(self, args: tuple[Any, ...]) -> tuple[Any, Any]:
        return self.binding.augmented(*args)

    def reverse(self, tape: Any, seeds: list[Any], shadows: list[Any]) -> list[Any]:
        return list(flattened(self.binding.reverse(tape, **self._options(seeds, shadows))))

    def _options(self, seeds: list[Any], shadows: list[Any]) -> dict[str, Any]:
        remaining = iter(copy.deepcopy(shadows))
        return {
            "seed": _spread(self.signature.result, iter(seeds)) if seeds else None,
            "shadows": {name: _spread(spec, remaining) for name, spec in self.active.items()},
        }


def _spread(spec: Spec, items: Iterator[Any]) -> Any:
    return structured(spec, (next(items) if leaf.active else None for leaf in leaves(spec)))


def built(functions: Sequence[Compiled], folder: Path) -> list[Native]:
    """One library for them all, since much of the cost of a build does not depend on its size."""
    named = tuple(replace(f, signature=replace(f.signature, name=f"f{k}")) for k, f in enumerate(functions))
    outputs = Outputs.beside(folder / "libchecked.so", ())
    write_all(on_deep_stack(lambda: contents_of("checked", "checked.py", named, Target.named("native"), outputs)))
    library = adcc.load(outputs.library)
    return [Native(f, getattr(library, f.signature.name)) for f in named]


Backend = Interpreted | Native
