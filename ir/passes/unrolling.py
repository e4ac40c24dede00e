"""Unrolls loops of a few trips completely, so that small vectors and matrices are indexed by constants."""

from __future__ import annotations

from collections import Counter

from adcc.ir.builder import Values
from adcc.ir.nodes import Const, Function, Module, Op, Region, Value, integer
from adcc.ir.ops import ELEMENTARY, SCALAR_OPS
from adcc.ir.polynomial import at_most, polynomial, trip_count, unclamped
from adcc.ir.rewriter import Rewriter, map_functions
from adcc.ir.types import I64

_MAX_TRIPS, _BUDGET = 16, 400
_WIDE, _MOST_WIDE = 13, 1200  # trips, and the unrolled size of all such loops in a function
_ENDS = 2  # elements that array code may set one by one
_ELEMENTARY_SIZE = 25  # each is inlined


def unroll_loops(module: Module) -> Module:
    return map_functions(module, lambda f: _Unroller(_array_code(f)).run(f), ("for",), _is_short)


def _array_code(function: Function) -> set[Op]:
    """Its wide elementwise loops, if there is much work in them, which vectors do in far less code.

    Not if over a quarter of their arrays are filled piece by piece: a vector's load would wait for those stores.
    """
    loops = [op for op in function.body.walk() if op.name == "for" and op.attr and _is_short(op)]
    sizes = {op: trips * _unrolled_size(op.body) for op in loops if (trips := _most_trips(op.operands[0])) >= _WIDE}
    wide = {op for op, size in sizes.items() if size <= _BUDGET}
    if sum(map(sizes.__getitem__, wide)) <= _MOST_WIDE:
        return set()
    read = {op.operands[0] for loop in wide for op in loop.walk() if op.name == "load"}
    pieces: Counter[Value] = Counter()
    for op in function.body.walk():
        if op.name == "store" and op.operands[0] in read:
            loop = op.parent.owner
            trips = _most_trips(loop.operands[0]) if loop and loop.name == "for" else _BUDGET
            pieces[op.operands[0]] += 1 if isinstance(op.operands[1], Const) else trips if trips < _WIDE else 0
    return wide if 4 * sum(count > _ENDS for count in pieces.values()) <= len(read) else set()


def _is_short(loop: Op) -> bool:
    return isinstance(count := loop.operands[0], Const) and count.value <= _MAX_TRIPS


def _most_trips(count: Value) -> int:
    """The budget stands for any number that is too large."""
    if isinstance(count, Const):
        return int(count.value) if count.value <= _MAX_TRIPS else _BUDGET
    becomes_constant = all(trip_count(atom) for atom in polynomial(unclamped(count)).atoms())
    if not becomes_constant or not at_most(count, integer(_MAX_TRIPS)):
        return _BUDGET
    return next(trips for trips in range(_MAX_TRIPS + 1) if at_most(count, integer(trips)))


def _unrolled_size(region: Region) -> int:
    """Index arithmetic is not counted, since most of it folds."""
    size = 0
    for op in region.ops:
        if op.name in SCALAR_OPS:
            size += _ELEMENTARY_SIZE if op.name in ELEMENTARY else op.result.type is not I64
        else:
            trips = _most_trips(op.operands[0]) if op.name == "for" else _BUDGET if op.name in ("while", "map") else 1
            size += trips * max(1, sum(map(_unrolled_size, op.regions)))
    return size


class _Unroller(Rewriter):
    def __init__(self, kept: set[Op]) -> None:
        super().__init__()
        self.kept = kept

    def rewrite(self, op: Op) -> Values:
        if op.name != "for" or op in self.kept:
            return self.copy(op)
        count, *carried = self.values(op.operands)
        if not isinstance(count, Const):
            return self.copy(op)
        if count.value > 1 and (count.value > _MAX_TRIPS or count.value * _unrolled_size(op.body) > _BUDGET):
            return self.copy(op)
        for index in range(count.value):
            carried = self.inline(op.body, [integer(index), *carried])
        return carried
