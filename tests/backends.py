"""The two ways to run a compiled function in each mode: on the IR interpreter, and in a built library.

Seeds, shadows and gradients are flat lists, with an item for each active leaf. Shadows are left as they are given.
An array seed may be None, for zeros. The leaves of a list are its columns: all its arrays, say, joined end to end.
"""

from __future__ import annotations

import builtins
import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from encoding import decode, encode
from running import Call, Model, signature_for, to_ir

import adcc
from adcc.building import contents_of
from adcc.codegen.target import Target
from adcc.ir.interpreter import Failed, Interpreter, Memory
from adcc.ir.signature import ArraySpec, Compiled, Leaf, Spec, encoded, is_active, leaves
from adcc.outputs import Outputs, write_all
from adcc.pipeline import compile_function
from adcc.stack import on_deep_stack


def compiled(f: Model, *args: Any, naive: bool = False, jvp: bool = False) -> Compiled:
    signature = replace(signature_for(f, *args), modes=("jvp",) * jvp)
    return on_deep_stack(lambda: compile_function(f, signature, naive=naive))


def active_leaves(spec: Spec | None) -> list[Leaf]:
    return [leaf for leaf in leaves(spec) if leaf.active]


def active_items(spec: Spec | None, value: Any) -> list[Any]:
    return [item for leaf, item in zip(leaves(spec), encode(spec, value), strict=True) if leaf.active]


class Interpreted:
    """Also audits the memory: nothing leaks, and nothing is written that should only be read."""

    def __init__(self, function: Compiled) -> None:
        self.modes, self.signature = function.modes, function.signature
        self.active = active_leaves(self.signature.arguments)
        self.rebound = [place for place, leaf in enumerate(self.active) if leaf.rebound]

    def primal(self, args: tuple[Any, ...]) -> Any:
        return self._call("primal", Call(self.signature, args))[0]

    def vjp(self, args: tuple[Any, ...], seeds: list[Any], shadows: list[Any]) -> tuple[Any, list[Any]]:
        given = [value for seed in self._seeds(seeds + [shadows[place] for place in self.rebound]) for value in seed]
        shadows = self._opened(shadows)
        result, scalars = self._call("vjp", Call(self.signature, args), given + self._buffers(shadows))
        return result, self._gradients(shadows, scalars)

    def jvp(self, args: tuple[Any, ...], tangents: list[Any]) -> tuple[Any, list[Any], list[Any]]:
        """The result, its tangents, and those of the final arguments."""
        call, tangents = Call(self.signature, args), copy.deepcopy(tangents)
        result, values = self._call("jvp", call, [seed[0] for seed in map(passed, self.active, tangents)])
        pairs = zip(values, self._active_outputs(call), strict=True)
        shaped = [d.cells[: np.size(y)].reshape(np.shape(y)) if isinstance(d, Memory) else d for d, y in pairs]
        for place in reversed(self.rebound):
            tangents[place] = shaped.pop()
        return result, shaped, tangents

    def inputs(self, call: Call, seeds: Sequence[Any] = (), *, written: bool = False) -> list[Any]:
        """The first parameters of a mode on request. Most leave the arguments alone, and the second order has seeds."""
        pairs = [*zip(call.leaves, call.items, strict=True)]
        pairs += zip(active_leaves(self.signature.result), seeds, strict=False)
        return [
            value for leaf, item in pairs for value in passed(replace(leaf, written=written and leaf.written), item)
        ]

    def times(self, mode: str, inputs: list[Any], directions: np.ndarray, size: int) -> np.ndarray:
        """The product of `jacobian` or `hessian` with each row, which holds the active leaves end to end."""
        products = np.full((len(directions), size), np.nan)
        self.run(mode, [*inputs, np.int64(len(directions)), Memory(directions.ravel()), Memory(products.ravel())])
        return products

    def augmented(self, args: tuple[Any, ...]) -> tuple[Any, Any]:
        result, taped = self._call("augmented", call := Call(self.signature, args))
        return result, (taped, list(map(np.shape, self._active_outputs(call))))

    def reverse(self, tape: Any, seeds: list[Any], shadows: list[Any]) -> list[Any]:
        taped, shapes = tape
        finals = zip((shadows[place] for place in self.rebound), shapes[len(seeds) :], strict=True)
        seeds = seeds + [shadow if np.shape(shadow) == shape else None for shadow, shape in finals]
        before, shadows = _content(taped), self._opened(shadows)
        scalars = self.run("reverse", taped + [seed[0] for seed in self._seeds(seeds)] + self._buffers(shadows))
        assert _content(taped) == before, "reverse changed the tape"
        return self._gradients(shadows, scalars)

    def _call(self, mode: str, call: Call, more: Sequence[Any] = ()) -> tuple[Any, list[Any]]:
        """The function's result, and the values that follow the outputs."""
        arguments = [value for pair in zip(call.leaves, call.items, strict=True) for value in passed(*pair)]
        values = iter(self.run(mode, [*arguments, *more]))
        return call.result(values), list(values)

    def run(self, mode: str, arguments: list[Any]) -> list[Any]:
        interpreter = Interpreter(self.modes[mode])
        lent = [value for value in arguments if isinstance(value, Memory)]
        for memory in lent:
            memory.references = 1  # a wrapper may pass a copy in the workspace
        try:
            values = interpreter.call(mode, arguments)
            assert all(memory.references for memory in lent), f"{mode} frees an argument"
        except Failed as failed:
            raise getattr(builtins, failed.failure.exception.rpartition(":")[2])(str(failed)) from None
        finally:
            for memory in lent:
                memory.references = None
        for memory in interpreter.workspace:
            assert memory.references == sum(value is memory for value in values), f"{mode} miscounts references"
        return list(values)

    def _active_outputs(self, call: Call) -> list[Any]:
        return [item for leaf, item in zip(leaves(self.signature.outputs), call.outputs, strict=True) if leaf.active]

    def _seeds(self, seeds: list[Any]) -> list[list[Any]]:
        return list(map(passed, active_leaves(self.signature.outputs), seeds))

    def _opened(self, shadows: list[Any]) -> list[Any]:
        """Copies. That of a rebound leaf has served as a seed, and starts again from zero."""
        return [np.zeros_like(d)[()] if k in self.rebound else copy.deepcopy(d) for k, d in enumerate(shadows)]

    def _buffers(self, shadows: list[Any]) -> list[Memory]:
        return [Memory(shadow.ravel()) for shadow in shadows if isinstance(shadow, np.ndarray)]

    def _gradients(self, shadows: list[Any], scalars: list[Any]) -> list[Any]:
        return [shadow if isinstance(shadow, np.ndarray) else shadow + scalars.pop(0) for shadow in shadows]


def passed(leaf: Leaf, item: Any) -> list[Any]:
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
        spec = self.signature.result
        like = self.primal(copy.deepcopy(args)) if spec and encoded(spec) != spec else None  # a list's seed needs it
        result, gradients = self.binding.vjp(*args, **self._options(like, args, seeds, shadows))
        return result, self._flat(gradients)

    def augmented(self, args: tuple[Any, ...]) -> tuple[Any, Any]:
        before = copy.deepcopy(args)
        result, tape = self.binding.augmented(*args)
        return result, (tape, result, before)

    def reverse(self, tape: Any, seeds: list[Any], shadows: list[Any]) -> list[Any]:
        tape, result, args = tape
        return self._flat(self.binding.reverse(tape, **self._options(result, args, seeds, shadows)))

    def _options(self, result: Any, args: tuple[Any, ...], seeds: list[Any], shadows: list[Any]) -> dict[str, Any]:
        spread = spread_over(self.signature.arguments, args, iter(copy.deepcopy(shadows)))
        pairs = zip(self.signature.parameters, spread, strict=True)
        return {
            "seed": spread_over(self.signature.result, result, iter(seeds)) if seeds else None,
            "shadows": {parameter.name: shadow for parameter, shadow in pairs if parameter.name in self.active},
            "wrt": tuple(self.active),
        }

    def _flat(self, gradients: tuple[Any, ...]) -> list[Any]:
        return [item for pair in zip(self.active.values(), gradients, strict=True) for item in active_items(*pair)]


def spread_over(spec: Spec, like: Any, items: Iterator[Any]) -> Any:
    """A value with the structure of `like`, and `items` for its active leaves."""
    pairs = zip(leaves(spec), encode(spec, like), strict=True)
    return decode(spec, (next(items) if leaf.active else item for leaf, item in pairs))


def built(functions: Sequence[Compiled], folder: Path, cpu: str = "native") -> list[Native]:
    """One library for them all, since much of the cost of a build does not depend on its size."""
    named = tuple(replace(f, signature=replace(f.signature, name=f"f{k}")) for k, f in enumerate(functions))
    outputs = Outputs.beside(folder / "libchecked.so", ())
    write_all(on_deep_stack(lambda: contents_of("checked", "checked.py", named, Target.named(cpu), outputs)))
    library = adcc.load(outputs.library)
    return [Native(f, getattr(library, f.signature.name)) for f in named]


Backend = Interpreted | Native
