"""`adcc.grad`, `adcc.vjp` and `adcc.jvp` called from CPython.

The whole call is split into a template and leaves. So the numbers and arrays that a function captures are arguments of
the compiled code, and a new closure over new data needs no new build.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from types import NoneType
from typing import Any, NamedTuple

import numpy as np

from adcc.dispatch import identity_of
from adcc.inference import inferred_spec, kind_of
from adcc.ir.signature import Parameter, Signature
from adcc.ir.source import CompileError
from adcc.jitted import JitOptions
from adcc.on_demand import Version, Versions, version_of
from adcc.reach import Reach
from adcc.specs import without_derivative
from adcc.templates import Depth, Node, Splitter, TooLarge, holds_floats, joined, matched

# A function may need some value at build time, such as an axis. Then the next of these is tried.
_DEPTHS = [Depth(counts, captures) for captures in (True, False) for counts in (True, False)]
_versions = Versions()


class _Call(NamedTuple):
    version: Version
    varied: Node  # the tuple of the arguments that are differentiated for
    leaves: list[Any]
    active: dict[int, str]  # the parameter of each of their leaves that holds floats

    def gradients(self, found: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(joined(self.varied, dict(zip(self.active, found, strict=True)).get, differential=True))

    def result(self, leaves: Sequence[Any], *, differential: bool = False) -> Any:
        assert self.version.result
        return joined(self.version.result, lambda k: leaves[k], differential=differential)


def gradient(f: Callable[..., Any], args: Sequence[Any], keywords: dict[str, Any]) -> Any:
    if not args:
        raise TypeError("adcc.grad differentiates for the first positional argument, but there is none")
    call = _compiled("grad", f, args[:1], args[1:], keywords)
    return call.gradients(call.version.function.vjp(*call.leaves, wrt=[*call.active.values()])[1])[0]


def vjp(f: Callable[..., Any], args: Sequence[Any]) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    call = _compiled("vjp", f, args, (), {})
    function, template = call.version.function, call.version.result
    outputs, tape = function.augmented(*call.leaves)
    has_floats = any(map(holds_floats, outputs or ()))

    def pullback(seed: Any) -> tuple[Any, ...]:
        assert template
        seeds = tuple(part for node, part in matched(template, seed, "seed", "result") if node.kind == "leaf")
        return call.gradients(function.reverse(tape, seeds if has_floats else None, wrt=[*call.active.values()]))

    return call.result(outputs), pullback


def jvp(f: Callable[..., Any], args: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
    for name, given in ("args", args), ("tangents", tangents):
        if not isinstance(given, tuple | list):
            raise TypeError(f"the {name} of adcc.jvp must be a tuple, not {type(given).__name__}; write one as (x,)")
    if len(args) != len(tangents):
        raise TypeError(f"adcc.jvp has {len(args)} arguments but {len(tangents)} tangents; give None for zeros")
    call, directions = _compiled("jvp", f, args, (), {}), {}
    for node, part in matched(call.varied, tangents, "tangent", "argument"):
        if node.kind == "leaf" and node.about in call.active:
            directions[call.active[node.about]] = part
        elif holds_floats(part) and np.any(part):
            kind = type(call.leaves[node.about] if node.kind == "leaf" else node.about).__name__
            raise TypeError(f"this gives a tangent for {kind}, which has no derivative; make the argument a float")
    outputs, found = call.version.function.jvp(*call.leaves, tangents=directions)
    return call.result(outputs), call.result(found or [None] * len(outputs or ()), differential=True)


def _compiled(purpose: str, f: Any, varied: Sequence[Any], fixed: Sequence[Any], keywords: dict[str, Any]) -> _Call:
    if not callable(f):
        raise TypeError(f"adcc.{purpose} takes a function, not {type(f).__name__}")
    for depth in _DEPTHS:
        with contextlib.suppress(TooLarge):
            splitter = Splitter(depth)
            first = splitter.split(tuple(varied), data_only=True)
            active = {k: f"value{k}" for k, leaf in enumerate(splitter.leaves) if holds_floats(leaf)}
            if purpose == "grad" and not active:
                raise TypeError(
                    f"adcc.grad differentiates for the first argument, but that {type(varied[0]).__name__} "
                    "holds no floats; pass a float there, as in 2.0"
                )
            template = Node("tuple", tuple, (first, splitter.split((f, tuple(fixed), keywords))))
            kind, is_last = (purpose, _shape(template), *map(kind_of, splitter.leaves)), depth is _DEPTHS[-1]
            version = _versions.current(kind)
            if version is None or (is_last and not version.function):
                version = _versions.keep(kind, _new_version(purpose, f, template, splitter.leaves, active, is_last))
            if version.function:
                break
    assert version
    return _Call(version, first, splitter.leaves, active)


def _new_version(
    purpose: str, f: Any, template: Node, leaves: Sequence[Any], active: dict[int, str], is_last: bool
) -> Version:
    """It has no function if the template is refused."""
    reach, (name, span, _) = Reach(template), identity_of(f)
    try:
        specs = (inferred_spec(f"value{k}", None, leaf, {}) for k, leaf in enumerate(leaves))
        parameters = (Parameter(f"value{k}", x if k in active else without_derivative(x)) for k, x in enumerate(specs))
        signature = Signature(name, span, "", tuple(parameters), None, ("jvp",) * (purpose == "jvp"))
        return version_of(purpose, template, signature, reach, JitOptions())
    except CompileError as error:
        if is_last:
            raise error.with_traceback(None) from None  # the compiler's frames say nothing of the model
        return Version(reach.watch)


def _shape(node: Node) -> object:
    """Equal for templates that compile alike. The version's watch keeps alive the objects whose ids it has."""
    kind, about, parts = node
    if kind == "constant":
        return _identity(about)
    if kind == "dict":
        about = tuple(map(_identity, about))
    elif kind == "function":
        about = id(about[0].function.__code__), id(about[0].function.__globals__), about[1]
    return kind, about, *map(_shape, parts)


def _identity(value: Any) -> object:
    if type(value) is range:  # equal ones may differ in their attributes
        return range, value.start, value.stop, value.step
    return (type(value), value) if type(value) in (NoneType, bool, int, str) else id(value)
