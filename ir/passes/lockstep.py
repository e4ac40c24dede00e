"""Runs an outer loop in blocks of iterations that the back end puts in vector lanes, inner loops and all.

A test at run time leaves the loop as it is where that is quicker. The loop as it was also does the last iterations.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from adcc.ir.analysis.aliasing import Aliasing
from adcc.ir.analysis.escape import temporaries
from adcc.ir.analysis.lockstep import Extent, Lockstep, Way, is_candidate, lockstep
from adcc.ir.analysis.nesting import holds_loop, is_invariant, owners
from adcc.ir.builder import Values
from adcc.ir.nodes import ONE, TRUE, ZERO, Const, Function, Module, Op, Value, const, integer, is_float, users_in
from adcc.ir.ops import LOCKSTEP, VECTOR_BYTES
from adcc.ir.polynomial import polynomial
from adcc.ir.remarks import Kind, Reason, remark
from adcc.ir.rewriter import Rewriter, map_functions
from adcc.ir.types import F64, Scalar, as_scalar, element_of

_MOST_BYTES = 8 << 20  # of the lanes' own memory, which should stay in the cache
_SHORT_LOOP = 96  # a longer inner loop does well on vectors by itself
_SHORT_ROW, _REUSE = 16, 3  # a longer row is worth transposing only if it is read that many times


def run_in_lockstep(module: Module) -> Module:
    if not any(map(is_candidate, module.walk())):
        return module
    aliasing, movable = Aliasing(module), temporaries(module)

    def change(function: Function) -> Function:
        users, plans = users_in(function.body), {}
        for op in filter(is_candidate, function.body.walk()):
            if any(owner in plans for owner in owners(op)):
                continue
            plan = lockstep(op, aliasing, users, movable)
            if isinstance(plan, Reason):
                remark(Kind.SCALAR, op.span, plan._replace(text=f"outer loop: {plan.text}"))
            elif isinstance(op.operands[0], Const) and op.operands[0].value < _lanes(plan)[1]:
                remark(Kind.SCALAR, op.span, f"outer loop: it has fewer than {_lanes(plan)[1]} iterations")
            else:
                remark(
                    Kind.VECTORISED, op.span, f"outer loop, {_lanes(plan)[1]} iterations at a time if the sizes suit"
                )
                plans[op] = plan
        return _Widener(plans).run(function) if plans else function

    return map_functions(module, change)


def _lanes(plan: Lockstep) -> tuple[int, int]:
    """Of one vector, and of a block. Several vectors hide the latency of a small body, while registers last."""
    vector = VECTOR_BYTES // min((as_scalar(v.type).size for v in plan.varying if is_float(v)), default=8)
    bodies = [op.body for op in plan.loop.body.walk() if op.is_loop and not holds_loop(op.body)]
    largest = max(sum(is_float(r) and r in plan.varying for op in body.walk() for r in op.results) for body in bodies)
    return vector, vector * (4 if largest <= 12 else 2 if largest <= 40 else 1)


class _Window(NamedTuple):
    """The memory that stands for an extent."""

    extent: Extent
    way: Way
    low: Value
    size: Value


class _Widener(Rewriter):
    def __init__(self, plans: dict[Op, Lockstep]) -> None:
        super().__init__()
        self.plans = plans

    def rewrite(self, op: Op) -> Values:
        if op not in self.plans:
            return self.copy(op)
        b, (count, *firsts) = self.b, self.values(op.operands)
        blocks = _Blocks(self, self.plans[op])
        done, *partway = b.branch(blocks.pay(count), lambda: blocks.emit(count, firsts), lambda: [ZERO, *firsts])

        def rest(index: Value, *currents: Value) -> Values:
            return self.inline(op.body, [b.op("add", done, index), *currents])

        return b.loop(
            b.op("extent", b.op("max", b.op("sub", count, done), ZERO)), rest, partway, independent=bool(op.attr)
        )


class _Blocks(Rewriter):
    """The whole blocks of one loop."""

    def __init__(self, around: Rewriter, plan: Lockstep) -> None:
        super().__init__(around.b, around.new)
        self.plan = plan
        self.vector, self.width = _lanes(plan)
        self.windows = {extent.key: self._window(extent, plan.ways[op]) for op, extent in plan.extents.items()}
        self.memory: dict[object, Value] = {}  # for each window
        self.lane: Value = ZERO
        self.iteration: Value = ZERO

    def _window(self, extent: Extent, way: Way) -> _Window:
        b = self.b
        low, high = b.reduce("min", map(self.evaluate, extent.lows)), b.reduce("max", map(self.evaluate, extent.highs))
        return _Window(extent, way, low, b.op("max", b.op("add", b.op("sub", high, low), ONE), ZERO))

    def _allocations(self) -> Iterator[tuple[object, Scalar, list[Value]]]:
        width = integer(self.width)
        for op in self.plan.privates:
            yield op, as_scalar(element_of(op.result.type)), [*self.values(op.operands), width]
        for key, window in self.windows.items():
            padded = [self.b.op("add", window.size, integer(VECTOR_BYTES // 4)), width]  # for `transpose`
            extents = padded if window.way is Way.STAGED else [window.size, integer(self.vector)]
            yield key, as_scalar(element_of(window.extent.buffer.type)), extents

    def _estimate(self, name: str, values: Iterable[Value]) -> Value:
        """A sum or a product, in floats so that it cannot wrap."""
        floats = [const(F64, name == "mul"), *(self.b.convert(value, F64) for value in values)]
        return self.b.reduce(name, floats)

    def pay(self, count: Value) -> Value:
        b, plan = self.b, self.plan
        sizes = [self._estimate("mul", [integer(type.size), *extents]) for _, type, extents in self._allocations()]
        tests = [
            b.op("le", integer(self.width), count),
            b.op("le", self._estimate("add", sizes), const(F64, _MOST_BYTES)),
        ]
        tests += [b.op("le", ZERO, extent) for op in plan.privates for extent in self.values(op.operands)]
        staged = [op for op, way in plan.ways.items() if way is Way.STAGED]
        tests += [test for op in staged for test in self._reaches(op)]
        if plan.has_chain:
            return b.all(tests)
        counts = [op.operands[0] for op in plan.innermost]
        tests.append(
            b.any(
                b.op("le", self.value(n), integer(_SHORT_LOOP)) if is_invariant(n, plan.loop) else TRUE for n in counts
            )
        )
        columns = self._estimate("add", (w.size for w in self.windows.values() if w.way is Way.STAGED))
        loops = [[self.value(o.operands[0]) for o in owners(op, plan.loop.body) if o.is_loop] for op in staged]
        reads = self._estimate("add", (self._estimate("mul", counts) for counts in loops))
        reused = b.op("le", b.op("mul", columns, const(F64, _REUSE)), reads)
        return b.all([*tests, b.op("or", reused, b.op("le", columns, const(F64, _SHORT_ROW)))])

    def _reaches(self, op: Op) -> Iterator[Value]:
        for owner in owners(op, self.plan.loop.body):
            control = self.value(owner.operands[0])
            if owner.is_loop:
                yield self.b.op("lt", ZERO, control)
            else:
                yield control if owner.body in op.parent.ancestry() else self.b.op("not", control)

    def emit(self, count: Value, firsts: Values) -> list[Value]:
        """The number of iterations done, and the carried values after them."""
        b = self.b
        for key, type, extents in self._allocations():
            self.memory[key] = b.alloc(type, [b.op("extent", extent) for extent in extents])
        sums = {key: window for key, window in self.windows.items() if window.way is Way.PARTIAL}
        for key, window in sums.items():
            b.clear(self.memory[key], b.op("mul", window.size, integer(self.vector)))
        blocks = b.op("extent", b.op("floordiv", count, integer(self.width)))
        lasts = b.loop(blocks, self._block, firsts)

        def deliver() -> list[Value]:
            for key, window in sums.items():
                self._flush(self.memory[key], window)
            return [b.op("mul", blocks, integer(self.width)), *lasts]

        if not self.plan.repeatable:
            return deliver()
        totals = [
            self._total(self.memory[key], ZERO, b.op("mul", w.size, integer(self.vector))) for key, w in sums.items()
        ]
        sound = b.all(b.op("eq", total, total) for total in (*totals, *filter(is_float, lasts)))
        return b.branch(sound, deliver, lambda: [ZERO, *firsts])

    def _block(self, block: Value, *firsts: Value) -> Values:
        b = self.b
        first = b.op("mul", block, integer(self.width))
        for key, window in self.windows.items():
            if window.way is Way.STAGED:
                stride = self.evaluate(window.extent.stride)
                start = b.op("add", b.op("mul", first, stride), window.low)
                operands = [self.memory[key], self.value(window.extent.buffer), start, stride, window.size]
                b.emit("transpose", operands, attr=self.width)
        lanes = b.start("for", [integer(self.width), *firsts], LOCKSTEP)
        with b.inside(lanes.body):
            self.lane, *currents = lanes.body.params
            self.iteration = b.op("add", first, self.lane)
            lanes.body.yields = self.inline(self.plan.loop.body, [self.iteration, *currents])
        return b.finish(lanes)

    def rewrite(self, op: Op) -> Values:
        b = self.b
        if op.name == "alloc":
            return [self.memory[op]]
        if op.name == "mul0" and self.plan.repeatable:
            return [b.op("mul", *self.values(op.operands))]
        if op not in self.plan.ways or (op not in self.plan.extents and is_invariant(op.operands[0], self.plan.loop)):
            return self.copy(op)
        buffer, index, *value = self.values(op.operands)
        width, lane = self.width, self.lane
        if extent := self.plan.extents.get(op):
            buffer, window = self.memory[extent.key], self.windows[extent.key]
            row = b.op("mul", self.iteration, self.evaluate(extent.stride))
            index = b.evaluate(polynomial(index) - polynomial(row) - polynomial(window.low))
            if window.way is Way.PARTIAL and self.vector < width:
                width, lane = self.vector, b.op("and", lane, integer(self.vector - 1))
        place = b.op("add", b.op("mul", index, integer(width)), lane)
        return b.emit(op.name, [buffer, place, *value], [result.type for result in op.results])

    def _total(self, buffer: Value, start: Value, count: Value) -> Value:
        b = self.b

        def add(index: Value, total: Value) -> Values:
            return [b.op("add", total, b.load(buffer, b.op("add", start, index)))]

        return b.loop(count, add, [const(as_scalar(element_of(buffer.type)))])[0]

    def _flush(self, sums: Value, window: _Window) -> None:
        """A sum of 0 may be at a place that the loop never reached, and that is out of bounds."""
        b, target = self.b, self.value(window.extent.buffer)

        def add(place: Value) -> None:
            total = self._total(sums, b.op("mul", place, integer(self.vector)), integer(self.vector))
            reached = b.op("ne", total, const(total.type))
            b.branch(reached, lambda: b.accumulate(target, b.op("add", window.low, place), total))

        b.loop(window.size, add)
