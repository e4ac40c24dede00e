"""The order of the optimisation passes. Differentiation, if any, runs between the two lists."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Iterable

from adcc.ir.nodes import Module
from adcc.ir.passes.accumulations import recognise_accumulations
from adcc.ir.passes.barriers import remove_gradient_barriers
from adcc.ir.passes.branches import simplify_branches
from adcc.ir.passes.by_value import pass_by_value
from adcc.ir.passes.check_hoisting import hoist_checks
from adcc.ir.passes.collapsing import collapse_nests
from adcc.ir.passes.dead_code import remove_dead_code
from adcc.ir.passes.dead_stores import remove_dead_stores
from adcc.ir.passes.detaching import detach_sums
from adcc.ir.passes.double_buffering import double_buffer
from adcc.ir.passes.extents import settle_extents
from adcc.ir.passes.forwarding import forward_loads
from adcc.ir.passes.fusion import fuse_maps
from adcc.ir.passes.independence import mark_independent
from adcc.ir.passes.induction import simplify_induction
from adcc.ir.passes.initialising import merge_initialisation
from adcc.ir.passes.jamming import jam_rows
from adcc.ir.passes.load_hoisting import hoist_loads
from adcc.ir.passes.lockstep import run_in_lockstep
from adcc.ir.passes.loop_merging import merge_loops
from adcc.ir.passes.lowering import lower_maps
from adcc.ir.passes.opening import open_opaque
from adcc.ir.passes.plain_products import version_products
from adcc.ir.passes.privatising import privatise_scratch
from adcc.ir.passes.recurrences import split_recurrences
from adcc.ir.passes.scalarising import scalarise_allocations
from adcc.ir.passes.sinking import sink_scalars
from adcc.ir.passes.summing import shorten_sums
from adcc.ir.passes.threading import share_among_threads
from adcc.ir.passes.unrolling import unroll_loops
from adcc.ir.passes.versioning import version_loops
from adcc.ir.passes.zero_branches import skip_zero_terms

Pass = Callable[[Module], Module]

# These leave no `map`, and make no second version of a loop.
BEFORE_DIFFERENTIATION: list[Pass] = [
    remove_dead_code,
    simplify_branches,
    simplify_induction,
    settle_extents,
    fuse_maps,
    double_buffer,
    lower_maps,
    unroll_loops,
    hoist_checks,
    pass_by_value,
    scalarise_allocations,
    forward_loads,
    remove_dead_code,
    simplify_branches,
    simplify_induction,
    privatise_scratch,
    detach_sums,
    recognise_accumulations,
    remove_dead_code,
    sink_scalars,
    mark_independent,
]


def simplify(module: Module) -> Module:
    passes = switched_on(suited(BEFORE_DIFFERENTIATION, module))
    return functools.reduce(lambda simpler, step: step(simpler), passes, module)


def open_and_simplify(module: Module) -> Module:
    opened = open_opaque(module)
    return module if opened is module else simplify(opened)


AFTER_DIFFERENTIATION: list[Pass] = [
    open_and_simplify,
    remove_gradient_barriers,
    remove_dead_code,
    simplify_induction,
    unroll_loops,
    scalarise_allocations,
    simplify_branches,
    hoist_checks,
    remove_dead_code,
    merge_initialisation,
    merge_loops,
    version_loops,
    merge_initialisation,  # again, since no index is stretched in the usual version
    forward_loads,
    remove_dead_stores,
    hoist_loads,
    remove_dead_code,
    collapse_nests,
    skip_zero_terms,
    shorten_sums,
    share_among_threads,
    run_in_lockstep,
    jam_rows,
    version_products,
    split_recurrences,
]

_REQUIRED = (lower_maps, open_and_simplify, remove_gradient_barriers)
OPTIONAL = {step.__name__: step for step in BEFORE_DIFFERENTIATION + AFTER_DIFFERENTIATION if step not in _REQUIRED}


# These leave the work of each line together and in its order, so a debug build can have them.
_ORDERLY = (remove_dead_code, simplify_branches, simplify_induction, settle_extents, mark_independent)


def suited(passes: Iterable[Pass], module: Module) -> list[Pass]:
    return [step for step in passes if not module.is_debug or step in _ORDERLY or step not in OPTIONAL.values()]


def switched_off() -> set[str]:
    """The names in ADCC_WITHOUT, which is for finding the pass that is at fault."""
    names = {name.strip() for name in os.environ.get("ADCC_WITHOUT", "").split(",")} - {""}
    return (names - {"all"}).union(OPTIONAL) if "all" in names else names


def switched_on(passes: Iterable[Pass]) -> list[Pass]:
    off = [OPTIONAL.get(name) for name in switched_off()]
    return [step for step in passes if step not in off]
