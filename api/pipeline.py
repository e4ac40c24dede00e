"""From a Python function to the optimised IR of each of its modes."""

from __future__ import annotations

import functools
import os
from collections.abc import Container, Iterable
from dataclasses import replace
from types import FunctionType

from adcc.ad.forward import forward_mode
from adcc.ad.modes import differentiate
from adcc.ad.placement import place_on_tape
from adcc.ad.products import MAKERS
from adcc.codegen.modes import MODES, applicable
from adcc.errors import UsageError
from adcc.frontend.entry import translate
from adcc.frontend.registry import Primitive
from adcc.ir.nodes import Module
from adcc.ir.passes.hoisting import hoist_allocations
from adcc.ir.passes.opening import open_opaque
from adcc.ir.passes.ownership import count_references
from adcc.ir.passes.schedule import (
    AFTER_DIFFERENTIATION,
    BEFORE_DIFFERENTIATION,
    OPTIONAL,
    Pass,
    suited,
    switched_off,
    switched_on,
)
from adcc.ir.passes.stack import place_on_stack
from adcc.ir.passes.threading import share_among_threads
from adcc.ir.remarks import about, warning_once
from adcc.ir.signature import Compiled, Signature
from adcc.ir.verifier import verify
from adcc.progress import stage
from adcc.sparsity import sparse_modules

MEMORY: list[Pass] = [place_on_stack, hoist_allocations, count_references]


def compile_function(
    function: FunctionType | Primitive, signature: Signature, recursion_limit: int = 1000, *, naive: bool = False
) -> Compiled:
    """With `naive`, the tapes hold every value that the reverse sweep needs."""
    if unknown := switched_off() - OPTIONAL.keys():
        hint = f"choose from all, {', '.join(sorted(OPTIONAL))}"
        raise UsageError(f"ADCC_WITHOUT: '{min(unknown)}' is not an optional pass", hint=hint)
    stage(f"translating {signature.name}")
    with warning_once():
        return compile_module(*translate(function, signature, nested_modes, recursion_limit), naive=naive)


def compile_module(
    module: Module, signature: Signature, *, naive: bool = False, only: Container[str] | None = None
) -> Compiled:
    """With `only`, just those modes are finished, each with its helpers. The interpreter can run such a part."""
    primal = _run(module, BEFORE_DIFFERENTIATION, "the frontend")
    stage(f"differentiating {signature.name}")
    derivatives, taped = differentiate(primal, signature, naive=naive)
    signature = replace(signature, modes=applicable(signature))
    for name in dict.fromkeys(name for mode in signature.modes for name in MODES[mode].modules):
        with about(name):
            if made := MAKERS[name]({"primal": primal} | derivatives, signature):
                derivatives[name] = made
    sparse: dict[str, Module] = {}
    for name in (name for name in signature.modes if MODES[name].finder):
        with about(name):
            sparse |= sparse_modules(name, {"primal": primal} | derivatives, signature)
    if (opened := open_opaque(module)) is not module:  # in time for its maps to be fused with their neighbours
        primal = _run(opened, BEFORE_DIFFERENTIATION, "open_opaque")
    modes = {}
    for name, mode in ({"primal": primal} | derivatives | sparse).items():
        if only is not None and name.partition(".")[0] not in only:
            continue
        schedule = [share_among_threads] * (name in MODES) if name in sparse else AFTER_DIFFERENTIATION
        placement = [functools.partial(place_on_tape, taped=taped)] if name == "augmented" else []
        stage(f"optimising {signature.name} ({name})")
        with about(name):
            modes[name] = _run(mode, [*schedule, *placement, *MEMORY], "differentiation")
        verify(modes[name], after="the last pass")
    return Compiled(signature, modes, taped)


def nested_modes(module: Module, signature: Signature, forward: bool) -> dict[str, Module]:
    """For a derivative that a model takes itself. Its barriers stay, since an outer derivative may follow."""
    primal = _run(module, BEFORE_DIFFERENTIATION, "the frontend")
    with about("inner derivative"):
        return {"jvp": forward_mode(primal, signature)} if forward else differentiate(primal, signature)[0]


def _run(module: Module, passes: Iterable[Pass], maker: str) -> Module:
    for step in switched_on(suited(passes, module)):
        if os.environ.get("ADCC_VERIFY"):  # the tests set it, so that a fault names its pass
            verify(module, after=maker)
        module, maker = step(module), getattr(step, "__name__", "placement")
    return module
