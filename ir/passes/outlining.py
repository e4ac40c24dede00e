"""Cuts very large functions into pieces, since LLVM's time is superlinear in the size of a function.

It may follow reference counting: a piece takes over its operations as they are, counts included. What it makes for
later code, it leaves in a frame on the stack of the function that it was cut from.
"""

from __future__ import annotations

from collections.abc import Iterable

from adcc.ir.builder import Values
from adcc.ir.nodes import ONE, ZERO, Function, Module, Op, Region, Value, free_values, is_buffer, users_in
from adcc.ir.ops import ELEMENTARY, Space
from adcc.ir.passes.framing import Framer
from adcc.ir.rewriter import Rewriter
from adcc.ir.types import Field, Record

# Roughly what each operation costs LLVM, in plain instructions.
_WEIGHTS = {"for": 40, "while": 20, "if": 5, "check": 5, "alloc": 10, "mul0": 5, **dict.fromkeys(ELEMENTARY, 20)}
_LARGE, _PIECE = 4000, 1000


def outline_large_regions(module: Module) -> Module:
    functions: dict[str, Function] = {}
    for name, function in module.functions.items():
        is_large = weight_of(function.body.walk()) > _LARGE
        functions[name] = _Outliner(function, functions).run(function) if is_large else function
    return Module(functions, module.entries)


def weight_of(ops: Iterable[Op]) -> int:
    return sum(_WEIGHTS.get(op.name, 1) for op in ops)


def _on_stack(op: Op) -> bool:
    return op.name == "alloc" and op.attr == Space.STACK


class _Outliner(Rewriter):
    def __init__(self, function: Function, functions: dict[str, Function]) -> None:
        super().__init__()
        self.function, self.functions = function, functions
        self.users = users_in(function.body)
        self.record, self.b.span = Record(f"{function.name}.frame"), function.span
        self.frame = self.b.alloc(self.record, [ONE], Space.STACK)
        self.fields: dict[Value, int] = {}

    def value(self, old: Value) -> Value:
        return self.b.load(self.frame, ZERO, self.fields[old]) if old in self.fields else super().value(old)

    def inline(self, region: Region, arguments: Values = ()) -> list[Value]:
        if weight_of(region.walk()) <= _LARGE:
            return super().inline(region, arguments)
        self.new.update(zip(region.params, arguments, strict=True))
        piece: list[Op] = []
        total = 0
        for op in region.ops:
            weight = weight_of(op.walk())
            # A piece's frame is gone when it returns, so stack memory that may outlive it stays here.
            stays = weight > _LARGE or (any(map(is_buffer, op.results)) and any(map(_on_stack, op.walk())))
            if total >= _PIECE or (stays and op.regions):
                self.outline(piece)
                piece, total = [], 0
            if stays:
                self.rewrite_all([op])
            else:
                piece.append(op)
                total += weight
        self.outline(piece)
        return self.values(region.yields)

    def outline(self, piece: list[Op]) -> None:
        ops = [inner for op in piece for inner in op.walk()]
        if weight_of(ops) < _PIECE // 4:
            self.rewrite_all(piece)
            return
        inside: set[Op | Region] = {*ops, *(region for op in ops for region in op.regions)}
        inputs = dict.fromkeys(value for op in piece for value in free_values(op) if value.op not in inside)
        passed = [value for value in inputs if value not in self.fields]
        for value in (value for op in piece for value in op.results):
            if not inside.issuperset(self.users.get(value, ())):
                self.fields[value] = self.record.add(Field(value.type))

        framer, name = Framer(self.record, self.fields), f"{self.function.name}.piece{len(self.functions)}"
        framer.take(passed)
        framer.extend(piece)
        self.functions[name] = Function(name, framer.b.region, self.function.span)
        self.b.span = piece[0].span
        self.b.emit("call", [self.frame, *self.values(passed)], attr=name)
