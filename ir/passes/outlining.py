"""Cuts very large functions and very deep nests into pieces, since LLVM's time is superlinear in size and in depth.

It may follow reference counting: a piece takes over its operations as they are, counts included. What it makes for
later code, it leaves in a frame on the stack of the function that it was cut from.
"""

from __future__ import annotations

from collections.abc import Iterable

from adcc.ir.analysis.nesting import is_repeated, loop_depth
from adcc.ir.builder import Values
from adcc.ir.nodes import ONE, ZERO, Function, Module, Op, Region, Value, free_values, is_buffer, users_in
from adcc.ir.ops import ELEMENTARY, THREADS, Space
from adcc.ir.passes.framing import Framer
from adcc.ir.rewriter import Rewriter
from adcc.ir.types import Field, Record

# Roughly what each operation costs LLVM, in plain instructions.
_WEIGHTS = {"for": 40, "while": 20, "if": 5, "check": 5, "alloc": 10, "mul0": 5, **dict.fromkeys(ELEMENTARY, 20)}
_LARGE, _PIECE = 4000, 1000
_DEEP, PIECE_DEPTH = 10, 6  # loops in a nest


def outline_large_regions(module: Module) -> Module:
    functions: dict[str, Function] = {}
    for name, function in _with_shallow_nests(module).items():
        is_large = weight_of(function.body.walk()) > _LARGE
        functions[name] = _Outliner(function, functions).run(function) if is_large else function
    return Module(functions, module.entries)


def _with_shallow_nests(module: Module) -> dict[str, Function]:
    functions = dict(module.functions)
    pending = list(functions)
    while pending:
        function, known = functions[name := pending.pop()], len(functions)
        if loop_depth(function.body.ops) > _DEEP:
            functions[name] = _NestCutter(function, functions).run(function)
            pending += list(functions)[known:]
    return functions


def weight_of(ops: Iterable[Op]) -> int:
    return sum(_WEIGHTS.get(op.name, 1) for op in ops)


def _on_stack(op: Op) -> bool:
    return op.name == "alloc" and op.attr == Space.STACK


def _must_stay(op: Op) -> bool:
    """A piece's frame is gone when it returns, and with it any stack memory that its results might be."""
    return any(map(is_buffer, op.results)) and any(map(_on_stack, op.walk()))


class _Cutter(Rewriter):
    kind: str  # in the names of the pieces

    def __init__(self, function: Function, functions: dict[str, Function]) -> None:
        super().__init__()
        self.function, self.functions = function, functions
        self.users = users_in(function.body)
        self.record, self.b.span = Record(f"{function.name}.{self.kind}.frame"), function.span
        self.frame = self.b.alloc(self.record, [ONE], Space.STACK)
        self.fields: dict[Value, int] = {}

    def value(self, old: Value) -> Value:
        return self.b.load(self.frame, ZERO, self.fields[old]) if old in self.fields else super().value(old)

    def rewrite(self, op: Op) -> Values:
        """The body of a team must stay one call, so a piece loads what it needs from the frame."""
        if op.name != "for" or op.attr != THREADS or self.fields.keys().isdisjoint(free_values(op)):
            return self.copy(op)
        self.outline([op])
        return []

    def outline(self, piece: list[Op]) -> None:
        ops = [inner for op in piece for inner in op.walk()]
        inside: set[Op | Region] = {*ops, *(region for op in ops for region in op.regions)}
        inputs = dict.fromkeys(value for op in piece for value in free_values(op) if value.op not in inside)
        passed = [value for value in inputs if value not in self.fields]
        for value in (value for op in piece for value in op.results):
            if not inside.issuperset(self.users.get(value, ())):
                self.fields[value] = self.record.add(Field(value.type))

        framer, name = Framer(self.record, self.fields), f"{self.function.name}.{self.kind}{len(self.functions)}"
        framer.take(passed)
        framer.extend(piece)
        self.functions[name] = Function(name, framer.b.region, self.function.span)
        self.b.span = piece[0].span
        self.b.emit("call", [self.frame, *self.values(passed)], attr=name)


class _Outliner(_Cutter):
    kind = "piece"

    def inline(self, region: Region, arguments: Values = ()) -> list[Value]:
        if weight_of(region.walk()) <= _LARGE:
            return super().inline(region, arguments)
        self.new.update(zip(region.params, arguments, strict=True))
        piece: list[Op] = []
        total = 0
        for op in region.ops:
            weight = weight_of(op.walk())
            stays = weight > _LARGE or _must_stay(op)
            if total >= _PIECE or (stays and op.regions):
                self.flush(piece)
                piece, total = [], 0
            if stays:
                self.rewrite_all([op])
            else:
                piece.append(op)
                total += weight
        self.flush(piece)
        return self.values(region.yields)

    def flush(self, piece: list[Op]) -> None:
        is_small = weight_of(inner for op in piece for inner in op.walk()) < _PIECE // 4
        (self.rewrite_all if is_small else self.outline)(piece)


class _NestCutter(_Cutter):
    """Counts from the innermost loop, so that a call costs nothing beside the work that it does."""

    kind = "nest"

    def rewrite(self, op: Op) -> Values:
        if not (op.is_loop and is_repeated(op) and loop_depth([op]) % PIECE_DEPTH == 0) or _must_stay(op):
            return super().rewrite(op)
        self.outline([op])
        return []
