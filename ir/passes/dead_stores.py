"""Removes a store that a later one in its region overwrites before anything can have read it."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from adcc.ir.analysis.aliasing import Aliasing, Roots
from adcc.ir.analysis.nesting import regions_of
from adcc.ir.nodes import Function, Module, Op, Region, is_buffer
from adcc.ir.rewriter import map_functions, without


def remove_dead_stores(module: Module) -> Module:
    aliasing = Aliasing(module)

    def remove(function: Function) -> Function:
        return without(function, {store for region in regions_of(function) for store in _overwritten(region, aliasing)})

    return map_functions(module, remove)


def _overwritten(region: Region, aliasing: Aliasing) -> Iterator[Op]:
    """What is accumulated in between is overwritten too, so it does not count as a read."""
    unread: dict[Roots, dict[Hashable, Op]] = {}
    for op in region.ops:
        if op.name == "store" and not is_buffer(op.operands[2]):
            stores, place = unread.setdefault(aliasing.roots(op.operands[0]), {}), (*op.operands[:2], op.attr)
            if place in stores:
                yield stores[place]
            stores[place] = op
        elif unread and (read := aliasing.reads(op)):
            unread = {roots: stores for roots, stores in unread.items() if roots.isdisjoint(read)}
