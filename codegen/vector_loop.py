"""Emits a loop on vectors, by its plan.

The scalar emitter keeps the invariant values, and the first lane of each varying `i64`, from which addresses come.
Every value is also made as a vector, and LLVM drops whichever goes unused.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from adcc.codegen.arithmetic import Arithmetic, Term, settle_each
from adcc.codegen.assembly import listed, literal, llvm_type, vector_of
from adcc.codegen.prefetching import prefetch
from adcc.codegen.vector_memory import VectorAccess
from adcc.codegen.vector_plan import Plan, Quotient
from adcc.codegen.vector_rows import Row, RowAccess
from adcc.codegen.vector_stencils import Stencils
from adcc.ir.nodes import Const, Op, Region, Value, is_float
from adcc.ir.ops import ELEMENTARY, SCALAR_OPS
from adcc.ir.types import BOOL, F64, I32, I64, Type, as_scalar

if TYPE_CHECKING:
    from adcc.codegen.emitter import Emitter

_FINISHED = ("isvectorized, i32 1", "unroll.disable")
_REMAINDER = ("isvectorized, i32 1", "unroll.runtime.disable")
_INDEX_OPS = frozenset({"add", "sub", "mul", "neg", "stretch"})
_NORMAL = 0x108  # the classes of normal numbers, of either sign
_MOST_SPECULATED = 12  # operations in a branch that run even if no lane takes it


def emit_vector_loop(emitter: Emitter, loop: Op, plan: Plan, start: str, stop: str, firsts: Sequence[str]) -> list[str]:
    """`start` is a multiple of the lanes. Unless it is 0, the plan has no stencils."""
    done, count = start, emitter.code.let(f"call i64 @llvm.smax(i64 {stop}, i64 0)")
    stencils = Stencils(emitter, plan.stencils, plan.lanes)
    if plan.bulk:
        done = emitter.code.let(f"and i64 {count}, {-plan.bulk}")
        done, *firsts = _Phase(emitter, loop, plan, plan.bulk, stencils, masked=False).run(start, done, firsts)
    if plan.lanes == 1:
        return emitter.scalar_loop(loop, done, count, firsts, _REMAINDER)
    return _Phase(emitter, loop, plan, plan.lanes, stencils, masked=True).run(done, count, firsts)[1:]


class _Phase:
    """A run of the loop's iterations, `lanes` at a time. Each lane has a partial result for each reduction.

    A hopeful phase adds up unsettled terms. If a sum comes out as NaN, it leaves all its iterations to the next phase.
    """

    def __init__(self, emitter: Emitter, loop: Op, plan: Plan, lanes: int, stencils: Stencils, *, masked: bool) -> None:
        self.emitter, self.code, self.loop, self.plan = emitter, emitter.code, loop, plan
        self.lanes, self.stencils, self.masked = lanes, stencils, masked
        self.hopeful = plan.repeatable and not masked
        self.mask: str | None = None
        self.terms: dict[Value, Term] = {}
        # For each deferred accumulation: its partial sums, and its address, which is null until it has run.
        self.slots = {
            op: (self.code.slot(llvm_type(op.operands[2].type, lanes), 64), self.code.slot("ptr", 8))
            for op in plan.deferred
        }

    def on(self, type: Type) -> Arithmetic:
        return Arithmetic(self.code, as_scalar(type), self.lanes, self.mask)

    def run(self, start: str, stop: str, firsts: Sequence[str]) -> list[str]:
        """Gives the number of iterations that are then done, and the carried values."""
        some = self.code.let(f"icmp ult i64 {'0' if self.stencils.reach else start}, {stop}")
        types = ["i64", *(llvm_type(result.type) for result in self.loop.results)]
        return self.code.branch(some, types, lambda: self._run(start, stop, firsts), lambda: [start, *firsts])

    def _run(self, start: str, stop: str, firsts: Sequence[str]) -> list[str]:
        code, vectors = self.code, [self.on(result.type) for result in self.loop.results]
        reductions = list(zip(self.plan.kinds, vectors, firsts, strict=True))
        for op, (sums, place) in self.slots.items():
            vector = self.on(op.operands[2].type)
            code.do(f"store {vector.type} {vector.number(-0.0)}, ptr {sums}")
            code.do(f"store ptr null, ptr {place}")
        partials = code.count(
            (start, code.let(f"add i64 {stop}, {self.stencils.reach * self.masked}"), self.lanes),
            [vector.type for vector in vectors],
            [vector.number(-0.0) if kind == "add" else vector.splat(first) for kind, vector, first in reductions],
            lambda index, *currents: self._step(index, stop, currents),
            _FINISHED,
        )
        totals = [vector.reduce(kind, partial) for (kind, vector, _), partial in zip(reductions, partials, strict=True)]
        deferred = {op: self._total(op) for op in self.slots}

        def finish() -> list[str]:
            for op, total in deferred.items():
                self._flush(op, total)
            folded = zip(reductions, totals, strict=True)
            return [stop, *(Arithmetic(code, v.scalar).apply(kind, first, total) for (kind, v, first), total in folded)]

        if not self.hopeful:
            return finish()
        results = zip(
            [*self.loop.results, *(op.operands[2] for op in deferred)], [*totals, *deferred.values()], strict=True
        )
        doubles = [Arithmetic(code, as_scalar(v.type)).convert(total, F64) for v, total in results if is_float(v)]
        sound, types = Arithmetic(code, F64).none_nan(doubles), ["i64", *(llvm_type(v.scalar) for v in vectors)]
        return code.branch(sound, types, finish, lambda: [start, *firsts], usually=True)

    def _step(self, index: str, stop: str, currents: Sequence[str]) -> list[str]:
        body, integers = self.loop.body, self.on(I64)
        indices = integers.apply("add", integers.splat(index), listed("i64", range(self.lanes)))
        self.bind(body.params, [indices, *currents])
        self.emitter.bind(body.params[:1], [index])
        covered = functools.cache(functools.partial(self._covered, index, stop))
        self.mask = covered(0, 0)
        texts = self.region(body, self.stencils.addends)
        for op in self.plan.streams if not (self.masked and self.plan.bulk) else ():
            prefetch(self.emitter, op, self.lanes)
        self.stencils.step(texts[len(currents) :], self.mask, covered)
        nexts = zip(body.yields, texts, currents, strict=False)
        return [self.on(value.type).masked(next, current) for value, next, current in nexts]

    def _covered(self, index: str, stop: str, low: int, high: int) -> str | None:
        """The lanes of the iterations from `low` to just before `stop + high`."""
        if not self.masked:
            return None
        integers, truth = Arithmetic(self.code, I64), self.on(BOOL)
        left = integers.apply("sub", integers.apply("add", stop, str(high)), index)
        mask = self._first_lanes(integers.apply("max", left, "0") if high < self.stencils.reach else left)
        if low:
            later, whole = listed("i1", [int(lane >= low) for lane in range(self.lanes)]), truth.number(1)
            first = integers.apply("eq", index, "0")
            mask = truth.apply(
                "and", mask, self.code.let(f"select i1 {first}, {truth.type} {later}, {truth.type} {whole}")
            )
        return mask

    def _first_lanes(self, wanted: str) -> str:
        code, lanes = self.code, self.lanes
        count = code.let(f"call i64 @llvm.umin(i64 {wanted}, i64 {lanes})")
        if code.unit.target.vector_bits == 512:  # masks are bits in registers of their own
            bits = code.let(f"xor i64 {code.let(f'shl i64 -1, {count}')}, -1")
            return code.let(f"bitcast i{lanes} {code.let(f'trunc i64 {bits} to i{lanes}')} to {vector_of('i1', lanes)}")
        type = I32 if 64 * lanes > code.unit.target.vector_bits else I64
        bound = self.on(type).splat(Arithmetic(code, I64).convert(count, type))
        return self.on(type).apply("lt", listed(llvm_type(type), range(lanes)), bound)

    # Values

    def term(self, value: Value) -> Term:
        if isinstance(value, Const):
            return Term(literal(value, self.lanes))
        if value in self.plan.varying:
            return self.terms[value]
        return Term(self.on(value.type).splat(self.emitter.text(value)))

    def text(self, value: Value) -> str:
        return self.on(value.type).settle(self.term(value))

    def bind(self, values: Sequence[Value], texts: Sequence[str]) -> None:
        for value, text in zip(values, texts, strict=True):
            self.terms[value] = Term(text)
            if value.type is I64 or value not in self.plan.varying:
                self.emitter.bind([value], [self._lane(value.type, text, "0")])

    def _lane(self, type: Type, vector: str, lane: str) -> str:
        return self.code.let(f"extractelement {llvm_type(type, self.lanes)} {vector}, i64 {lane}")

    # Operations

    def region(self, region: Region, more: Sequence[Value] = ()) -> list[str]:
        """Gives its yields, and then `more` of its values."""
        for op in region.ops:
            if op not in self.stencils.members:
                self.op(op)
        self.emitter.polls.close(region)
        if self.hopeful and region is self.loop.body:
            return [self.term(value).text for value in region.yields]
        return settle_each(
            self.code, [(value.type, self.term(value)) for value in (*region.yields, *more)], self.lanes, self.mask
        )

    def op(self, op: Op) -> None:
        if op.name == "if":
            self.bind(op.results, self._if(op))
        elif op.name == "for":
            self.bind(op.results, self._for(op))
        elif op in self.plan.accesses and (row := self.plan.accesses[op].row):
            if op is row.leader:
                self._row(row)
        elif op.name == "accumulate":
            self._accumulate(op, self.term(op.operands[2]))
        elif op.name == "store":
            self._access(op).store(self.text(op.operands[2]))
        elif self.plan.varying.isdisjoint(op.operands):
            self.emitter.op(op)
        elif op.name == "load":
            self.bind(op.results, [self._access(op).load()])
        elif op.name == "check":
            self._check(op)
        elif rounding := self.plan.roundings.get(op):
            self.bind(op.results, [self._round(op, rounding)])
        else:
            term = self.emitter.compute(op, self.on(op.operands[-1].type), list(map(self.term, op.operands)))
            self.bind(op.results, [term.text])
            self.terms[op.result] = term
            if op.result.type is I64 and op.name in _INDEX_OPS:
                self.emitter.op(op)

    def _round(self, op: Op, quotient: Quotient) -> str:
        """Rounding is monotonic. So where bounds on both sides of a quotient round alike, that is the result."""
        code, type = self.code, as_scalar(op.result.type)
        scalar, vector, bits = Arithmetic(code, type), self.on(type), self.on(I64 if type is F64 else I32)
        dividend, limits = self.text(quotient.dividend), np.finfo(type.dtype)

        def rounded(x: str) -> str:
            if quotient.shift:  # not fused, which would round differently
                x = vector.instruction("fadd", x, self.text(quotient.shift))
            return vector.apply(op.name, x)

        inverse = scalar.apply("div", scalar.number(1), self.emitter.text(quotient.divisor))
        normal = code.let(f"call i1 @llvm.is.fpclass({scalar.type} {inverse}, i32 {_NORMAL})")
        bounds = [
            scalar.select(normal, scalar.apply("mul", inverse, scalar.number(factor)), scalar.number(useless))
            for factor, useless in ((1 - 2 * limits.eps, 0), (1 + 2 * limits.eps, math.inf))
        ]
        results = [rounded(vector.instruction("fmul", dividend, vector.splat(bound))) for bound in bounds]
        differ = bits.apply("ne", *(code.let(f"bitcast {vector.type} {x} to {bits.type}") for x in results))
        agree = code.let("freeze i1 " + code.let(f"xor i1 {bits.any(differ)}, true"))

        def divide() -> list[str]:
            return [rounded(vector.apply("div", dividend, self.text(quotient.divisor)))]

        return code.branch(agree, [vector.type], lambda: results[:1], divide, usually=True)[0]

    def _access(self, op: Op) -> VectorAccess:
        return VectorAccess(self.emitter, op, self.plan.accesses[op], self.text(op.operands[1]), self.lanes, self.mask)

    def _row(self, row: Row) -> None:
        access = RowAccess(self.emitter, row, self.lanes, self.mask)
        if row.leader.name == "load":
            for op, text in access.load().items():
                self.bind(op.results, [text])
        else:
            texts = self.on(row.leader.operands[2].type).settle_all([self.term(op.operands[2]) for op in row.columns])
            access.write(dict(zip(row.columns, texts, strict=True)))

    def _accumulate(self, op: Op, term: Term) -> None:
        if op not in self.slots:
            self._access(op).accumulate(term)
            return
        code, vector, (sums, place) = self.code, self.on(op.operands[2].type), self.slots[op]
        old = code.let(f"load {vector.type}, ptr {sums}")
        new = (
            vector.apply("add", old, term.text)
            if self.hopeful
            else vector.settle(vector.term("add", [Term(old), term]))
        )
        code.do(f"store {vector.type} {vector.masked(new, old)}, ptr {sums}")
        code.do(f"store ptr {self.emitter.address(op)}, ptr {place}")

    def _total(self, op: Op) -> str:
        vector = self.on(op.operands[2].type)
        return vector.reduce("add", self.code.let(f"load {vector.type}, ptr {self.slots[op][0]}"))

    def _flush(self, op: Op, total: str) -> None:
        code, term = self.code, Term(total)
        address = code.let(f"load ptr, ptr {self.slots[op][1]}")
        code.branch(code.let(f"icmp ne ptr {address}, null"), [], lambda: self.emitter.accumulate(op, address, term))

    def _check(self, op: Op) -> None:
        """The message is that of the first lane to fail."""
        code, truth, bits = self.code, self.on(BOOL), f"i{self.lanes}"
        failing = truth.active(truth.apply("not", self.text(op.operands[0])))
        flags = code.let(f"bitcast {truth.type} {failing} to {bits}")
        with code.unless(code.let(f"icmp eq {bits} {flags}, 0")):
            lane = truth.lowest_lane(flags)
            details = [(as_scalar(each.type), self._lane(each.type, self.text(each), lane)) for each in op.operands[1:]]
            self.emitter.fail(op.span, op.attr, details)

    def _for(self, op: Op) -> list[str]:
        """All lanes have the same count."""
        code, count, firsts = self.code, self.emitter.text(op.operands[0]), list(map(self.text, op.operands[1:]))
        types = [llvm_type(result.type, self.lanes) for result in op.results]

        def step(index: str, *currents: str) -> list[str]:
            self.emitter.bind(op.body.params[:1], [index])
            self.bind(op.body.params[1:], currents)
            return self.region(op.body)

        def run(start: str, stop: str, firsts: Sequence[str]) -> list[str]:
            some = code.let(f"icmp slt i64 {start}, {stop}")
            return code.branch(
                some, types, lambda: code.count((start, stop, 1), types, firsts, step, _FINISHED), lambda: firsts
            )

        return self.emitter.polls.count(op, count, firsts, run, self.lanes)

    def _if(self, op: Op) -> list[str]:
        condition, (then, otherwise) = op.operands[0], op.regions
        types = [llvm_type(result.type, self.lanes) for result in op.results]
        if condition not in self.plan.varying:
            taken = self.emitter.text(condition)
            return self.code.branch(taken, types, lambda: self.region(then), lambda: self.region(otherwise))
        taken = self.text(condition)
        sides = self._under(taken, then, types), self._under(self.on(BOOL).apply("not", taken), otherwise, types)
        return [self.on(result.type).select(taken, *pair) for result, *pair in zip(op.results, *sides, strict=True)]

    def _under(self, condition: str, region: Region, types: list[str]) -> list[str]:
        """A region for the lanes where a condition holds. Memory is touched only if there are any."""
        outer, truth, ops = self.mask, self.on(BOOL), list(region.walk())
        self.mask = truth.active(condition)
        if len(ops) <= _MOST_SPECULATED and all(op.name in SCALAR_OPS and op.name not in ELEMENTARY for op in ops):
            results = self.region(region)
        else:
            idle = ["zeroinitializer"] * len(types)
            results = self.code.branch(truth.any(condition), types, lambda: self.region(region), lambda: idle)
        self.mask = outer
        return results
