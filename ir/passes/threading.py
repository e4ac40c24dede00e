"""Deals the iterations of each `prange` loop, and of each loop derived from one, to threads.

The body moves to a function that does one thread's share. Each thread has its own partial results, and each but the
first its own copy of the arrays that all add to. These are joined in the order of the threads. In a module that
has such a loop, the rows of large matrix products are dealt out too.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

from adcc.ir.analysis.aliasing import Aliasing
from adcc.ir.analysis.bounds import highest
from adcc.ir.analysis.dependence import varying_in
from adcc.ir.analysis.nesting import owners
from adcc.ir.analysis.sharing import Sharing, Sum, sharing
from adcc.ir.builder import Builder, Values
from adcc.ir.intervals import MAX_SIZE, SIZES, interval
from adcc.ir.nodes import (
    ONE,
    ZERO,
    Const,
    Function,
    Module,
    Op,
    Region,
    Value,
    const,
    free_values,
    integer,
    is_float,
    users_in,
)
from adcc.ir.ops import ELEMENTARY, SCALAR_OPS, THREADS, VECTOR_BYTES, buffer_written, matrices
from adcc.ir.polynomial import Polynomial, polynomial
from adcc.ir.remarks import Kind, Reason, remark, warn
from adcc.ir.rewriter import Rewriter
from adcc.ir.source import NOWHERE, Span
from adcc.ir.types import F64, I64, Buffer, as_scalar, element_of

# Work is counted in scalar operations.
_LEAST_WORK = 50_000  # that is worth a thread
_COSTS = {"call": 200, "opaque": 200, **dict.fromkeys(ELEMENTARY, 10)}
_PRODUCT_COST = 0.1  # of each term, in the matrix kernel
_MERGE_COST = 4  # of each element of a thread's copy
_UNKNOWN_TRIPS = 16
_ROUNDS = 32  # of chunks, where iterations differ in length
_BLOCK = 32  # a long chunk is a multiple of this, which suits vector loops
_LINE = VECTOR_BYTES // 4  # elements between what two threads write


def share_among_threads(module: Module) -> Module:
    if not any(map(_is_marked, module.walk())):
        return module
    aliasing, functions = Aliasing(module), dict(module.functions)
    for name, function in module.functions.items():
        plans = _plans(function, aliasing)
        if plans or any(op.name == "matmul" for op in function.body.walk()):
            functions[name] = _Dealer(function, plans, functions).run(function)
    return Module(functions, module.entries)


def _is_marked(op: Op) -> bool:
    return op.is_loop and op.span.parallel


def _plans(function: Function, aliasing: Aliasing) -> dict[Op, Sharing]:
    users, plans, refused = users_in(function.body), dict[Op, Sharing](), {}
    for op in filter(_is_marked, function.body.walk()):
        if any(owner in plans for owner in owners(op)):
            continue
        plan = sharing(op, aliasing, users)
        if isinstance(plan, Reason):
            refused[op] = plan
        else:
            remark(Kind.THREADED, op.span, "if it is long enough")
            plans[op] = plan
    for op, reason in refused.items():
        if not any(_are_versions(op, other) for other in plans):
            remark(Kind.SERIAL, op.span, reason)
            warn(op.span, f"this loop, or its derivative, runs on one thread: {reason}")
    return plans


def _are_versions(a: Op, b: Op) -> bool:
    """Whether they are one loop of the source, on the two sides of a branch."""
    sides = {region.owner: region for region in a.parent.ancestry()}
    return a.span == b.span and any(sides.get(region.owner, region) is not region for region in b.parent.ancestry())


def _divide_up(b: Builder, dividend: Value, divisor: Value) -> Value:
    return b.op("floordiv", b.op("add", dividend, b.op("sub", divisor, ONE)), divisor)


class _Copies(NamedTuple):
    """For each thread but the first, the elements of a buffer from `low` on."""

    memory: Value
    low: Value
    size: Value
    stride: Value

    def start(self, b: Builder, thread: Value) -> Value:
        return b.op("mul", b.op("sub", thread, ONE), self.stride)


class _Dealer(Rewriter):
    def __init__(self, function: Function, plans: dict[Op, Sharing], functions: dict[str, Function]) -> None:
        super().__init__()
        self.function, self.plans, self.functions = function, plans, functions

    def rewrite(self, op: Op) -> Values:
        if op.name == "matmul":
            return self.product(op)
        if op not in self.plans:
            return self.copy(op)
        b, plan = self.b, self.plans[op]
        threads, windows = self.team(op, plan)
        copies = {buffer: self.copies(buffer, threads, *windows[buffer]) for buffer in plan.sums}
        partials = [b.alloc(as_scalar(result.type), [threads]) for result in op.results]

        share = _Share(self, op.span)
        share.do_loop(op, plan, threads, partials, copies)
        self.launch(share, threads)
        for buffer, each in copies.items():
            self.merge(self.value(buffer), each, threads)
        return [self.join(kind, partial, threads) for kind, partial in zip(plan.kinds, partials, strict=True)]

    def product(self, op: Op) -> Values:
        b, operands = self.b, self.values(op.operands)
        rows, columns = operands[:2]
        down, across = (b.op("abs", stride) for stride in self.values(matrices(op)[2][2:]))
        work = b.reduce("mul", [const(F64, _PRODUCT_COST), *(b.convert(n, F64) for n in operands[:3])])
        paying = b.op("min", b.convert(b.op("div", work, const(F64, _LEAST_WORK)), I64), rows)
        by_rows = b.op("lt", b.op("mul", across, b.op("sub", columns, ONE)), down)
        by_columns = b.op("and", b.op("lt", ZERO, down), b.op("le", b.op("mul", down, rows), across))

        def dealt() -> None:
            threads, share = b.op("min", b.emit("threads", [], [I64])[0], paying), _Share(self, op.span)
            share.do_product(op, threads)
            self.launch(share, threads)

        apart = b.op("or", by_rows, by_columns)  # not so for the adjoint of a view whose rows overlap
        return b.branch(b.op("and", b.op("lt", ONE, paying), apart), dealt, lambda: self.copy(op))

    def launch(self, share: _Share, threads: Value) -> None:
        b, name = self.b, f"{self.function.name}.share{len(self.functions)}"
        self.functions[name] = Function(name, share.b.region, b.span)
        progress, team = b.alloc(I64, [threads, integer(_LINE)]), b.start("for", [threads], THREADS)
        with b.inside(team.body):
            b.emit("call", [team.body.params[0], progress, *share.arguments], attr=name)
        b.finish(team)

    def team(self, loop: Op, plan: Sharing) -> tuple[Value, dict[Value, Values]]:
        """How many threads pay, and the first position and the length of each sum."""
        b, count = self.b, self.value(loop.operands[0])
        work = b.op("mul", b.convert(count, F64), self.work(loop.body, loop))
        long = b.op("le", const(F64, 2 * _LEAST_WORK), work)
        most = b.branch(long, lambda: [b.op("min", b.emit("threads", [], [I64])[0], count)], lambda: [ONE])[0]
        cost: Value = const(F64, _LEAST_WORK)
        windows: dict[Value, Values] = {}
        for buffer, each in plan.sums.items():
            if each.scan:
                scan = functools.partial(_Scanner(self, each).extremes, loop)
                low, high = b.branch(b.op("lt", ONE, most), scan, lambda: [ZERO, ZERO])
                length = b.op("sub", b.convert(high, F64), b.convert(low, F64))
            else:
                low, high = self.extreme("min", each.lows), self.extreme("max", each.highs)
                length = b.op("sub", self.estimate("max", each.highs), self.estimate("min", each.lows))
            # No array is longer than MAX_SIZE, and the ends of a longer window may have wrapped.
            length = b.op("select", b.op("lt", length, const(F64, MAX_SIZE)), length, const(F64, math.inf))
            cost = b.op("add", cost, b.op("mul", b.op("max", length, const(F64)), const(F64, _MERGE_COST)))
            windows[buffer] = low, b.op("add", b.op("sub", high, low), ONE)
        paying = b.convert(b.op("div", work, cost), I64)
        return b.op("extent", b.op("max", b.op("min", most, paying), ONE)), windows

    def extreme(self, name: str, bounds: Iterable[Polynomial]) -> Value:
        """The least or the most of them, chosen among floats.

        Integers would be folded as if each index had passed its check. That of an access which never runs need not.
        """
        b = self.b
        return b.convert(b.reduce(name, (b.convert(self.evaluate(p), F64) for p in bounds)), I64)

    def estimate(self, name: str, expressions: Iterable[Polynomial]) -> Value:
        """The least or the most of them, in floats so that it cannot wrap."""
        return self.b.reduce(name, (self.b.estimate(self.renamed(p)) for p in expressions))

    def work(self, region: Region, loop: Op) -> Value:
        b = self.b

        def trips(count: Value) -> Value:
            bounds = highest(polynomial(count), loop) if count.type is I64 else None
            return self.estimate("max", bounds) if bounds else const(F64, _UNKNOWN_TRIPS)

        terms: list[Value] = [const(F64, sum(_COSTS.get(op.name, 1) for op in region.ops))]
        for op in region.ops:
            factors = list(map(trips, op.operands[: 3 if op.name == "matmul" else op.is_loop]))
            if op.regions:
                factors.append(b.reduce("max", (self.work(inner, loop) for inner in op.regions)))
            if factors:
                terms.append(b.reduce("mul", factors))
        return b.reduce("add", terms)

    def copies(self, buffer: Value, threads: Value, low: Value, length: Value) -> _Copies:
        b = self.b
        size = b.op("extent", b.op("select", b.op("lt", ONE, threads), b.op("max", length, ZERO), ZERO))
        stride = b.op("extent", b.op("mul", _divide_up(b, size, integer(_LINE)), integer(_LINE)))
        return _Copies(b.alloc(element_of(buffer.type), [b.op("sub", threads, ONE), stride]), low, size, stride)

    def merge(self, target: Value, copies: _Copies, threads: Value) -> None:
        """A sum of 0 may be at a place that the loop never reached, and that is out of bounds."""
        b = self.b

        def add(start: Value, at: Values) -> None:
            total = b.load(copies.memory, b.op("add", start, at[0]))
            reached = b.op("ne", total, const(total.type))
            b.branch(reached, lambda: b.accumulate(target, b.op("add", copies.low, at[0]), total))

        self.in_order(threads, lambda other: b.nest([copies.size], functools.partial(add, copies.start(b, other))))

    def join(self, kind: str, partials: Value, threads: Value) -> Value:
        b = self.b

        def add(other: Value, total: Value) -> Values:
            return [b.op(kind, total, b.load(partials, other))]

        return self.in_order(threads, add, [b.load(partials, ZERO)])[0]

    def in_order(self, threads: Value, body: Callable[..., Values | None], firsts: Values = ()) -> Values:
        """Over all threads but the first. It is a `while`, which is never put on vectors."""
        b, span = self.b, self.b.span
        b.span = NOWHERE
        loop = b.start("while", [b.op("lt", ONE, threads), *firsts])
        with b.inside(loop.body):
            index, *currents = loop.body.params
            nexts = body(b.op("add", index, ONE), *currents) or ()
            loop.body.yields = [*nexts, b.op("lt", b.op("add", index, integer(2)), threads)]
        b.span = span
        return b.finish(loop)


class _Scanner(Rewriter):
    """Runs as much of a loop as it takes to find the least and the greatest position of a sum."""

    def __init__(self, around: Rewriter, sum: Sum) -> None:
        super().__init__(around.b, around.new)
        self.sum = sum

    def extremes(self, loop: Op) -> Values:
        return self.scan([loop], integer(1 << 62), ZERO)

    def scan(self, ops: Iterable[Op], low: Value, high: Value) -> Values:
        b = self.b
        for op in ops:
            if op in self.sum.ops:
                position = self.value(op.operands[1])
                low, high = b.op("min", low, position), b.op("max", high, position)
            elif op.name == "for":
                low, high = b.loop(self.value(op.operands[0]), functools.partial(self.enter, op.body), [low, high])
            elif op.name == "if":
                sides = (functools.partial(self.enter, side, ZERO, low, high) for side in op.regions)
                low, high = b.branch(self.value(op.operands[0]), *sides)
            else:
                self.rewrite_all([op])
        return [low, high]

    def enter(self, region: Region, index: Value, low: Value, high: Value) -> Values:
        self.new.update(dict.fromkeys(region.params[:1], index))
        return self.scan((op for op in region.ops if op in self.sum.scan), low, high)


class _Share(Rewriter):
    """One thread's function. Its parameters are the thread's number, the buffer for its progress, and what it needs."""

    def __init__(self, dealer: _Dealer, span: Span) -> None:
        super().__init__(Builder(Region(), span))
        self.dealer = dealer
        self.thread, self.progress = self.b.region.add_param(I64), self.b.region.add_param(Buffer(I64))
        self.arguments: list[Value] = []
        self.imported: dict[Value, Value] = {}  # for each of the caller's values
        self.shifts: dict[Value, Value] = {}  # from the positions in a sum to those in this thread's copy
        self.reach(self.thread)

    def reach(self, iteration: Value) -> None:
        """Of several threads that fail, the one that has come least far is reported."""
        self.b.store(self.progress, self.b.op("mul", self.thread, integer(_LINE)), iteration)

    def take(self, given: Value) -> Value:
        """Integers are computed again, so that later passes know as much about them as they would in the caller."""
        if isinstance(given, Const):
            return given
        if given not in self.imported:
            b, op = self.b, given.op
            if op and given.type is I64 and op.name in SCALAR_OPS and all(v.type is I64 for v in op.operands):
                self.imported[given] = b.op(op.name, *map(self.take, op.operands))
            else:
                self.arguments.append(given)
                param = b.region.add_param(given.type)
                is_size = given.type is I64 and SIZES.covers(interval(given))
                self.imported[given] = b.op("extent", param) if is_size else param
        return self.imported[given]

    def do_product(self, product: Op, threads: Value) -> None:
        b = self.b
        operands = list(map(self.take, self.dealer.values(product.operands)))
        size = _divide_up(b, operands[0], self.take(threads))
        start = b.op("min", b.op("mul", self.thread, size), operands[0])
        operands[0] = b.op("min", size, b.op("sub", operands[0], start))
        for offset in (4, 12):  # of A and of C, each before its row stride
            operands[offset] = b.op("add", operands[offset], b.op("mul", start, operands[offset + 1]))
        b.emit("matmul", operands, attr=product.attr)

    def do_loop(self, loop: Op, plan: Sharing, threads: Value, partials: Values, copies: dict[Value, _Copies]) -> None:
        b = self.b
        threads, partials = self.take(threads), list(map(self.take, partials))
        self.new = {value: self.take(self.dealer.value(value)) for value in free_values(loop)}
        count, *firsts = self.values(loop.operands)
        count = b.op("min", count, integer(MAX_SIZE))  # only an error can end a longer loop, and its chunks would wrap
        is_first = b.op("eq", self.thread, ZERO)
        for buffer, each in copies.items():
            self.redirect(buffer, _Copies(*map(self.take, each)), is_first)
        for position, (kind, first) in enumerate(zip(plan.kinds, firsts, strict=True)):
            if kind == "add":  # the others may take their first value any number of times
                firsts[position] = b.op("select", is_first, first, const(first.type, -0.0 if is_float(first) else 0))
        size, rounds = self.chunks(loop, count, threads)

        def chunk(round: Value, *currents: Value) -> Values:
            start = b.op("extent", b.op("mul", b.op("add", b.op("mul", round, threads), self.thread), size))
            length = b.op("extent", b.op("max", b.op("min", size, b.op("sub", count, start)), ZERO))
            self.reach(start)
            b.span = loop.span
            inner = b.start("for", [length, *currents], loop.attr)
            with b.inside(inner.body):
                index, *carried = inner.body.params
                inner.body.yields = self.inline(loop.body, [b.op("add", start, index), *carried])
            return b.finish(inner)

        b.span = NOWHERE
        for partial, last in zip(partials, b.loop(rounds, chunk, firsts), strict=True):
            b.store(partial, self.thread, last)

    def chunks(self, loop: Op, count: Value, threads: Value) -> tuple[Value, Value]:
        """The iterations in a chunk, and the chunks of a thread. Where all iterations are as long, one each is best."""
        b, varying = self.b, varying_in(loop)
        uneven = any(
            op.name in ("call", "while") or (op.name in ("for", "matmul", "if") and _varies_in_length(op, varying))
            for op in loop.body.walk()
        )
        pieces = b.op("mul", threads, integer(_ROUNDS if uneven else 1))
        size = b.op("max", _divide_up(b, count, pieces), ONE)
        whole = b.op("mul", _divide_up(b, size, integer(_BLOCK)), integer(_BLOCK))
        size = b.op("select", b.op("lt", size, integer(8 * _BLOCK)), size, whole)
        size = b.op("extent", b.op("select", b.op("eq", threads, ONE), b.op("max", count, ONE), size))
        return size, b.op("extent", _divide_up(b, count, b.op("mul", size, threads)))

    def redirect(self, buffer: Value, copies: _Copies, is_first: Value) -> None:
        b, start = self.b, copies.start(self.b, self.thread)

        def cleared() -> Values:
            zero = const(as_scalar(element_of(buffer.type)))
            b.nest([copies.size], lambda at: b.store(copies.memory, b.op("add", start, at[0]), zero))
            return [copies.memory, b.op("sub", start, copies.low)]

        b.span, span = NOWHERE, b.span
        self.new[buffer], self.shifts[buffer] = b.branch(is_first, lambda: [self.new[buffer], ZERO], cleared)
        b.span = span

    def rewrite(self, op: Op) -> Values:
        target = buffer_written(op)
        if target is None or target not in self.shifts:
            return self.copy(op)
        operands, position = self.values(op.operands), op.operands.index(target) + 1
        operands[position] = self.b.op("add", operands[position], self.shifts[target])
        return self.b.emit(op.name, operands, attr=op.attr)


def _varies_in_length(op: Op, varying: set[Value]) -> bool:
    if op.name == "if":
        return op.operands[0] in varying and any(inner.is_loop for inner in op.walk())
    return not varying.isdisjoint(op.operands[: 3 if op.name == "matmul" else 1])
