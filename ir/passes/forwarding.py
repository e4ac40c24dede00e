"""Replaces a load with the value that was last loaded from its place, or stored there.

An accumulation into a known value becomes a store, and a store of what is there already goes.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from adcc.ir.analysis.aliasing import Aliasing, Roots
from adcc.ir.builder import Values
from adcc.ir.nodes import Module, Op, Region, Value
from adcc.ir.ops import ACCESSES
from adcc.ir.polynomial import polynomial
from adcc.ir.rewriter import Rewriter, map_functions


def forward_loads(module: Module) -> Module:
    aliasing = Aliasing(module)
    return map_functions(module, lambda function: _Forwarder(aliasing).run(function), only_with=("load",))


class _Base(NamedTuple):
    """An access but for its constant offset. Different offsets from one base are different places."""

    buffer: Value
    field: int | None
    position: Hashable


_Contents = dict[Roots, dict[_Base, dict[int, Value]]]


class _Forwarder(Rewriter):
    def __init__(self, aliasing: Aliasing) -> None:
        super().__init__()
        self.aliasing = aliasing
        self.scopes: list[_Contents] = []  # what each open region has learnt

    def inline(self, region: Region, arguments: Values = ()) -> list[Value]:
        if region.owner is not None and region.repeats:
            self.forget(self.aliasing.writes(region.owner))
        self.scopes.append({})
        yields = super().inline(region, arguments)
        self.scopes.pop()
        return yields

    def rewrite(self, op: Op) -> Values:
        if op.name not in ACCESSES:
            if op.name in ("matmul", "call", "clobber", "opaque"):
                self.forget(self.aliasing.writes(op))
            return self.copy(op)
        buffer, index, *stored = self.values(op.operands)
        position, roots = polynomial(index), self.aliasing.roots(op.operands[0])
        offset = position.terms.get((), 0)
        base = _Base(buffer, op.attr, (position - offset).key)
        known = (scope.get(roots, {}).get(base, {}) for scope in self.scopes)
        holders = [offsets for offsets in known if offset in offsets]
        held = holders[-1][offset] if holders else None
        if op.name == "load":
            value = held or self.copy(op)[0]
        else:
            for offsets in holders:
                del offsets[offset]
            self.forget(roots, base)
            if op.name == "accumulate" and held is None:
                return self.copy(op)
            value = self.b.op("add", held, *stored) if held and op.name == "accumulate" else stored[0]
            if value is not held:
                self.b.store(buffer, index, value, op.attr)
        self.scopes[-1].setdefault(roots, {}).setdefault(base, {})[offset] = value
        return [value]

    def forget(self, written: Roots, spared: _Base | None = None) -> None:
        """All that a write may change, apart from its own base and the other fields of its records.

        A buffer that was itself forwarded has several sets of roots. Only under `written` is its base kept current.
        """
        for scope in self.scopes:
            for roots in [roots for roots in scope if not roots.isdisjoint(written)]:
                bases = scope[roots].items() if spared else ()
                own = spared if roots == written else None
                scope[roots] = {b: held for b, held in bases if spared and (b == own or b.field != spared.field)}
