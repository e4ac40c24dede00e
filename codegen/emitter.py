"""Turns the functions of a module into LLVM IR.

Each takes the runtime's `%call` and then its parameters, and returns a struct of a status and then its results.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Sequence

from adcc.codegen import effects, memory, threads
from adcc.codegen.arithmetic import KEEPS_NAN, Arithmetic, Term, settle_each
from adcc.codegen.assembly import TUNED, Code, Unit, global_name, literal, llvm_type
from adcc.codegen.failures import report
from adcc.codegen.latency import emit_hurried, hurried
from adcc.codegen.lines import Lines
from adcc.codegen.polling import CANCELLED, Polls
from adcc.codegen.recursion import has_stack, stack_for
from adcc.codegen.target import PLAINLY
from adcc.codegen.vector_loop import emit_vector_loop
from adcc.codegen.vector_plan import Declined, plan_loop
from adcc.ir.analysis.aliasing import Aliasing
from adcc.ir.analysis.escape import holds_buffers, is_recursive
from adcc.ir.analysis.nesting import loop_depth
from adcc.ir.analysis.positions import is_looked_up, is_sparse_row
from adcc.ir.analysis.reductions import Reduction, reduction
from adcc.ir.nodes import Const, Function, Module, Op, Region, Value, users_in
from adcc.ir.ops import SCALAR_OPS, THREADS, Failure, Space, Status, failure, matrices
from adcc.ir.passes.outlining import PIECE_DEPTH, weight_of
from adcc.ir.remarks import collecting
from adcc.ir.source import Span
from adcc.ir.types import I64, Scalar, Type, as_scalar, element_of
from adcc.runtime import matmul, transposing

_NO_MEMORY = failure(Status.NO_MEMORY, "MemoryError", "out of memory")
_NO_PLACE = failure(Status.NO_MEMORY, "MemoryError", "no context, or no memory in it, to keep the result in")
_TOO_DEEP = failure(Status.RAISED, "RecursionError", "maximum recursion depth exceeded: the stack is nearly full")
_INLINED_OPS = 60  # LLVM's time is superlinear in a function's size, so larger functions stay apart
_HUGE = 25_000  # the weight of a module in which only scalar loops are worth all of LLVM's passes
_COMPACT = ("unroll.runtime.disable", "interleave.count, i32 1")
_NO_VECTORS = ("vectorize.width, i32 1",)
_ALIGNED = ("align, i32 32",)  # a loop of a few trips is a fifth slower if its code straddles two cache lines


def emit_module(
    unit: Unit, module: Module, prefix: str, aliasing: Aliasing | None, exchanged: Sequence[Value] = ()
) -> None:
    """Define each function as `prefix` and its name. A callee outside the module is called by its own name."""
    shared = _Shared(unit, module, prefix, aliasing, exchanged)
    for function in module.functions.values():
        Emitter(shared, function).define()


def _is_large(function: Function) -> bool:
    """Too large for LLVM to inline."""
    return sum(1 for _ in function.body.walk()) > _INLINED_OPS or loop_depth(function.body.ops) >= PIECE_DEPTH


def returned_type(results: Iterable[Type]) -> str:
    return f"{{ {', '.join(['i32', *map(llvm_type, results)])} }}"


class _Shared:
    """What the functions of a module have in common."""

    def __init__(
        self, unit: Unit, module: Module, prefix: str, aliasing: Aliasing | None, exchanged: Sequence[Value]
    ) -> None:
        self.unit, self.module, self.prefix, self.aliasing = unit, module, prefix, aliasing
        self.tags = aliasing and memory.AliasTags(unit, aliasing, prefix, exchanged)
        self.is_debug = aliasing is not None and module.is_debug  # the wrappers have no aliasing, and no lines
        self.is_huge = not self.is_debug and weight_of(module.walk()) > _HUGE
        self.destructors = memory.Destructors(unit, prefix)

    def symbol(self, name: str) -> str:
        return global_name(self.prefix + name if name in self.module.functions else name)


class Emitter:
    """Emits one function. The method for an operation takes its operands' text, and gives that of its results."""

    def __init__(self, shared: _Shared, function: Function) -> None:
        self.shared, self.function = shared, function
        self.code = Code(shared.unit)
        self.terms: dict[Value, Term] = {}
        self.users = users_in(function.body)
        self.reordered: set[Op] = set()  # the steps of reductions
        self.hurried: set[Op] = set()  # on the critical path of a recurrence
        self.has_scalar_loop = False
        self.returned = returned_type(function.result_types)
        self.lines: Lines | None = None
        if shared.is_debug and function.span.line:
            self.lines = Lines(self.code, function, is_entry=function.name in shared.module.entries)
        self.polls = Polls(self)

    def define(self) -> None:
        code, function = self.code, self.function
        names = [f"%p{position}" for position in range(len(function.params))]
        attributes = "noinline " * (_is_large(function) or bool(self.lines))
        if is_recursive(self.shared.module, function):
            attributes = 'noinline "disable-tail-calls"="true" '  # endless recursion must reach the limit
            self.require(has_stack(code, stack_for(self.shared.module, function)), function.span, _TOO_DEEP)
        self._return("0", self.typed(function.body.yields, self.region(function.body, names)))
        symbol, parameters = self.shared.symbol(function.name), ["ptr %call", *self.typed(function.params, names)]
        if attributes and self.shared.is_huge and not self.has_scalar_loop:
            attributes += PLAINLY
        attributes += f"optnone {TUNED} !dbg {self.lines.subprogram}" if self.lines else TUNED
        code.define(symbol, f"internal {self.returned} {symbol}({', '.join(parameters)}) {attributes}")

    # Values

    def term(self, value: Value) -> Term:
        return Term(literal(value)) if isinstance(value, Const) else self.terms[value]

    def text(self, value: Value) -> str:
        term = self.term(value)
        return Arithmetic(self.code, as_scalar(value.type)).settle(term) if term.operands else term.text

    def bind(self, values: Sequence[Value], texts: Sequence[str]) -> None:
        self.terms.update(zip(values, map(Term, texts), strict=True))

    def typed(self, values: Sequence[Value], texts: Sequence[str]) -> list[str]:
        return [f"{llvm_type(value.type)} {text}" for value, text in zip(values, texts, strict=True)]

    def compute(self, op: Op, arithmetic: Arithmetic, operands: list[Term]) -> Term:
        """A scalar operation. A term stays unsettled only within its region, so that no test moves into a loop."""
        if op.name not in KEEPS_NAN:
            texts = arithmetic.settle_all(operands)
            return Term(
                arithmetic.convert(texts[0], op.attr) if op.name == "convert" else arithmetic.apply(op.name, *texts)
            )
        term, users = arithmetic.term(op.name, operands, reorder=op in self.reordered), self.users.get(op.result, ())
        term.shared = len(users) > 1
        is_local = all((user.parent if isinstance(user, Op) else user) is op.parent for user in users)
        return term if is_local else Term(arithmetic.settle(term))

    def tag(self, access: Op) -> str:
        return self.shared.tags.of(access) if self.shared.tags else ""

    def address(self, access: Op) -> str:
        buffer, index = access.operands[:2]
        return memory.address(self.code, buffer.type, self.text(buffer), self.text(index), access.attr)

    # Regions

    def region(self, region: Region, arguments: Sequence[str] = ()) -> list[str]:
        self.bind(region.params, arguments)
        for op in self.lines.follow(region) if self.lines else region.ops:
            self.op(op)
        yielded = settle_each(self.code, [(value.type, self.term(value)) for value in region.yields])
        self.polls.close(region)
        return yielded

    def op(self, op: Op) -> None:
        if op in self.hurried:
            arithmetic = Arithmetic(self.code, as_scalar(op.result.type))
            self.bind(op.results, [emit_hurried(arithmetic, op.name, *map(self.text, op.operands))])
        elif op.name in ("within", "wrap") and is_looked_up(op.operands[0]):
            self.bind(op.results, self._seldom_negative(op, *map(self.text, op.operands)))
        elif op.name in SCALAR_OPS:
            arithmetic = Arithmetic(self.code, as_scalar(op.operands[-1].type))
            self.terms[op.result] = self.compute(op, arithmetic, list(map(self.term, op.operands)))
        elif op.name == "load":
            self.bind(op.results, [self.load(op)])
        elif op.name == "accumulate":
            self.accumulate(op, self.address(op), self.term(op.operands[2]))
        else:
            self.bind(op.results, getattr(self, f"_{op.name}")(op, *map(self.text, op.operands)) or ())

    def _seldom_negative(self, op: Op, index: str, extent: str) -> list[str]:
        """LLVM joins the branches for one index, so its check and its wrap cost a single comparison."""
        code, usual = self.code, index if op.name == "wrap" else "true"
        plain = code.let(f"icmp ult i64 {index}, {extent}")

        def general() -> list[str]:
            code.do("call void @llvm.sideeffect()")  # or the branch would become a select
            return [Arithmetic(code, I64).apply(op.name, index, extent)]

        return code.branch(plain, _types(op), lambda: [usual], general, usually=True)

    def _if(self, op: Op, condition: str) -> list[str]:
        then, otherwise = op.regions
        return self.code.branch(condition, _types(op), lambda: self.region(then), lambda: self.region(otherwise))

    def _reductions(self, loop: Op) -> list[Reduction | None]:
        found = [reduction(carried, self.users) for carried in loop.carried()]
        self.reordered.update(step for each in found if each for step in each.steps)
        return found

    def _for(self, op: Op, count: str, *firsts: str) -> list[str]:
        if op.attr == THREADS:
            return self._team(op.body.ops[0], count)
        reductions, aliasing = self._reductions(op), self.shared.aliasing
        if is_sparse_row(op):  # a gather and a sum across lanes would cost more than its few terms
            return self._scalar_for(op, count, firsts, _COMPACT + _NO_VECTORS + _ALIGNED)
        plan = (
            plan_loop(op, reductions, aliasing, self.code.unit.target) if aliasing and not self.lines else Declined.OPEN
        )
        if not isinstance(plan, Declined):
            run = functools.partial(emit_vector_loop, self, op, plan)
            return run("0", count, firsts) if plan.stencils else self.polls.count(op, count, firsts, run)
        self.hurried |= hurried(op)
        return self._scalar_for(op, count, firsts, _COMPACT + _NO_VECTORS * (plan is Declined.SCALAR))

    def _scalar_for(self, op: Op, count: str, firsts: Sequence[str], hints: Sequence[str]) -> list[str]:
        return self.polls.count(op, count, firsts, functools.partial(self.scalar_loop, op, hints=hints))

    def scalar_loop(self, op: Op, start: str, stop: str, firsts: Sequence[str], hints: Sequence[str]) -> list[str]:
        code, types, self.has_scalar_loop = self.code, _types(op), True

        def run() -> list[str]:
            return code.count((start, stop, 1), types, firsts, lambda *params: self.region(op.body, params), hints)

        return code.branch(code.let(f"icmp slt i64 {start}, {stop}"), types, run, lambda: firsts)

    def _while(self, op: Op, condition: str, *given: str) -> list[str]:
        code, types, firsts = self.code, _types(op), [*given, "0"]
        self._reductions(op)
        self.hurried |= hurried(op)
        self.has_scalar_loop = True

        def iterate(*currents: str) -> list[str]:
            *nexts, again = self.region(op.body, [currents[-1], *currents[:-1]])
            trips = code.let(f"add nuw nsw i64 {currents[-1]}, 1")
            self.polls.after_trips(op, trips)
            return [*nexts, trips, again]

        return code.branch(condition, types, lambda: code.repeat(types, firsts, iterate, _COMPACT), lambda: firsts)

    # Calls and failures

    def _return(self, status: str, results: Sequence[str] = ()) -> None:
        packed = "poison"
        for position, item in enumerate([f"i32 {status}", *results]):
            packed = self.code.let(f"insertvalue {self.returned} {packed}, {item}, {position}")
        self.code.do(f"ret {self.returned} {packed}")

    def _call(self, op: Op, *operands: str) -> list[str]:
        return self._invoke(op, self.shared.symbol(op.attr), operands)

    def _threads(self, op: Op) -> list[str]:
        return [threads.thread_count(self.code)]

    def _team(self, call: Op, count: str) -> list[str]:
        arguments = self.typed(call.operands[1:], list(map(self.text, call.operands[1:])))
        status = threads.run_team(self.code, self.shared.symbol(call.attr), count, arguments)
        with self.code.unless(self.code.let(f"icmp eq i32 {status}, 0")):
            self._return(status)
        return []

    def _opaque(self, op: Op, *operands: str) -> list[str]:
        unit, module, prefix = self.code.unit, op.attr.plain, f"adcc.{op.attr.name}."
        if (symbol := global_name(prefix + module.entries[0])) not in unit.globals:
            # LLVM may inline several calls side by side, of which one reads the array that another wrote.
            exchanged = [] if _is_large(module.entry) else [*module.entry.params, *module.entry.body.yields]
            with collecting():  # remarks are about the user's code
                emit_module(unit, module, prefix, Aliasing(module), exchanged)
        return self._invoke(op, symbol, operands)

    def _invoke(self, op: Op, symbol: str, operands: Sequence[str]) -> list[str]:
        code, returned = self.code, returned_type(result.type for result in op.results)
        arguments = ", ".join(["ptr %call", *self.typed(op.operands, operands)])
        packed = code.let(f"call {returned} {symbol}({arguments})")
        status, *results = (code.let(f"extractvalue {returned} {packed}, {n}") for n in range(1 + len(op.results)))
        with code.unless(code.let(f"icmp eq i32 {status}, 0")):
            self._return(status)
        return results

    def fail(self, span: Span, failure: Failure, details: Sequence[tuple[Scalar, str]] = ()) -> None:
        report(self.code, span, failure, details)
        self._return(str(failure.status))

    def require(self, condition: str, span: Span, failure: Failure) -> None:
        with self.code.unless(condition):
            self.fail(span, failure)

    def _check(self, op: Op, condition: str, *details: str) -> None:
        with self.code.unless(condition):
            types = [as_scalar(detail.type) for detail in op.operands[1:]]
            self.fail(op.span, op.attr, list(zip(types, details, strict=True)))

    # Outside effects

    def _foreign(self, op: Op, *operands: str) -> list[str]:
        return effects.call_foreign(self.code, op, operands)

    def _clobber(self, op: Op, *operands: str) -> None:
        pass

    def _print(self, op: Op, number: str | None = None) -> None:
        if number is None:
            effects.print_text(self.code, op.attr)
        else:
            effects.print_number(self.code, as_scalar(op.operands[0].type), number, op.attr)

    # Memory

    def load(self, op: Op) -> str:
        type = op.result.type
        stored = self.code.let(f"load {memory.memory_type(type)}, ptr {self.address(op)}{self.tag(op)}")
        return memory.from_memory(self.code, type, stored)

    def _store(self, op: Op, buffer: str, index: str, value: str) -> None:
        type = op.operands[2].type
        stored = memory.to_memory(self.code, type, value)
        self.code.do(f"store {memory.memory_type(type)} {stored}, ptr {self.address(op)}{self.tag(op)}")

    def accumulate(self, op: Op, address: str, term: Term) -> None:
        code, type = self.code, as_scalar(op.operands[2].type)
        arithmetic, stored = Arithmetic(code, type), memory.memory_type(type)
        old = memory.from_memory(code, type, code.let(f"load {stored}, ptr {address}{self.tag(op)}"))
        new = arithmetic.settle(arithmetic.term("add", [Term(old), term], reorder=True))
        code.do(f"store {stored} {memory.to_memory(code, type, new)}, ptr {address}{self.tag(op)}")

    def _alloc(self, op: Op, *extents: str) -> list[str]:
        code, type = self.code, op.result.type
        size = memory.byte_count(code, type, extents)
        if op.attr == Space.STACK:
            buffer = memory.allocate_on_stack(code, memory.element_size(type) * math.prod(map(int, extents)))
        else:
            buffer = memory.allocate(code, op.attr, size)
            lacking = _NO_PLACE if op.attr == Space.RESULT else _NO_MEMORY
            self.require(code.let(f"icmp ne ptr {buffer}, null"), op.span, lacking)
            if holds_buffers(type):
                memory.clear(code, buffer, size)
        return [buffer]

    def _resize(self, op: Op, old: str, used: str, size: str) -> list[str]:
        (new,) = self._alloc(op, size)
        moved = self.code.let(f"mul i64 {used}, {memory.element_size(op.result.type)}")
        self.code.do(f"call void @llvm.memcpy.p0.p0.i64(ptr {new}, ptr {old}, i64 {moved}, i1 false)")
        if holds_buffers(op.result.type):
            memory.clear(self.code, old, moved)
        return [new]

    def _table(self, op: Op) -> list[str]:
        return [self.code.unit.constant(op.attr.tobytes(), 64)]

    def _address(self, op: Op, buffer: str) -> list[str]:
        return [self.code.let(f"ptrtoint ptr {buffer} to i64")]

    def _pointer(self, op: Op, address: str) -> list[str]:
        return [self.code.let(f"inttoptr i64 {address} to ptr")]

    def _retain(self, op: Op, buffer: str) -> None:
        self.code.do(f"call void @adcc.retain(ptr %call, ptr {buffer})")

    def _release(self, op: Op, buffer: str) -> None:
        self.shared.destructors.release(self.code, op.operands[0].type, buffer)

    def _take_tape(self, op: Op) -> list[str]:
        return [self.code.let("call ptr @adcc.take_tape(ptr %call)")]

    def _transpose(self, op: Op, tile: str, source: str, offset: str, stride: str, columns: str) -> None:
        code, type = self.code, as_scalar(element_of(op.operands[0].type))
        element, side = llvm_type(type), min(op.attr, code.unit.target.vector_bits // (8 * type.size))
        symbol = transposing.symbol(element, side)
        if symbol not in code.unit.globals:
            code.unit.include({symbol: transposing.definition(element, side)})
        start = memory.address(code, op.operands[1].type, source, offset)
        code.do(f"call void {symbol}(ptr {tile}, ptr {start}, i64 {stride}, i64 {columns}, i64 {op.attr})")

    def _matmul(self, op: Op, *operands: str) -> None:
        code, unit = self.code, self.code.unit
        element = llvm_type(as_scalar(element_of(matrices(op)[0].buffer.type)))
        symbol = matmul.symbol(element)
        if symbol not in unit.globals:
            unit.include(matmul.definitions(element, unit.target.vector_bits, unit.target.registers))
        arguments = [f"i64 {extent}" for extent in operands[:3]]
        for matrix in matrices(op):
            buffer, offset, *strides = map(self.text, matrix)
            arguments.append(f"ptr {memory.address(code, matrix.buffer.type, buffer, offset)}")
            arguments += [f"i64 {stride}" for stride in strides]
        arguments += [f"i1 {int(flag)}" for flag in op.attr]
        outcome = code.let(f"call i32 {symbol}(ptr %call, {', '.join(arguments)})")
        with code.unless(code.let(f"icmp eq i32 {outcome}, {matmul.Outcome.DONE}")):
            self.require(code.let(f"icmp ne i32 {outcome}, {matmul.Outcome.CANCELLED}"), op.span, CANCELLED)
            self.fail(op.span, _NO_MEMORY)


def _types(op: Op) -> list[str]:
    return [llvm_type(result.type) for result in op.results]
