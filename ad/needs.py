"""Finds the primal values that the reverse sweep asks for, by running it with stand-ins for them."""

from __future__ import annotations

from collections.abc import Callable

from adcc.ad.boundary import reverse_callee, reverse_entry, seed_types, shadow_types
from adcc.ad.facts import Facts
from adcc.ir.builder import Builder, Values
from adcc.ir.nodes import Const, Op, Region, Value
from adcc.ir.ops import Matrix, matrices
from adcc.ir.source import Span
from adcc.ir.types import I64, Buffer


class Needs:
    def __init__(self, facts: Facts) -> None:
        self.values: dict[Value, None] = {}
        self.askers: dict[Value, Span] = {}  # for each value, an operation whose derivative asks for it
        self.factors: dict[tuple[Op, int], None] = {}  # operands of matrix products
        self._region = Region()
        seeds, shadows = (list(map(self._region.add_param, types(facts))) for types in (seed_types, shadow_types))
        self._b = Builder(self._region)
        reverse_entry(facts, self._b, self, seeds, shadows)
        for function in facts.active_callees:
            self._b = Builder(self._region)
            reverse_callee(facts, self._b, self, function)

    def value(self, old: Value) -> Value:
        if isinstance(old, Const):
            return old
        self.values[old], self.askers[old] = None, self._b.span
        return Value(old.type, self._region)

    def reload(self, store: Op) -> Value:
        buffer, index = map(self.value, store.operands[:2])
        return self._b.load(buffer, index, store.attr)

    def operand(self, product: Op, position: int) -> Matrix:
        self.factors[product, position] = None
        return Matrix(*(Value(part.type, self._region) for part in matrices(product)[position]))

    def frame(self, call: Op) -> Value:
        return Value(Buffer(I64), self._region)

    def is_deferred(self, op: Op) -> bool:
        return False

    def awaited(self, region: Region) -> list[Op]:
        return []

    def trail(self, region: Region) -> list[Value]:
        return []

    def enter(self, loop: Op) -> bool:
        return False

    def revisit(self, region: Region, arguments: Values, sweep: Callable[[], None]) -> list[Value]:
        sweep()
        return []

    def conclude(self, op: Op, results: Values) -> None:
        pass
