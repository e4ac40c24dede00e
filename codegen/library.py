"""The LLVM IR of a whole library: the runtime, each function in every mode, and the exported symbols."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from importlib.resources import files

from adcc.codegen.assembly import PLAIN, Code, Unit, global_name, literal, llvm_type, quoted, with_attributes
from adcc.codegen.clearing import absorb_clearing
from adcc.codegen.emitter import emit_module
from adcc.codegen.failures import report
from adcc.codegen.interface import Interface
from adcc.codegen.layout import SEGMENTS, is_framed, layout_of, tape_record
from adcc.codegen.memory import address, clear, element_size
from adcc.codegen.modes import ALWAYS, MODES, suffixes
from adcc.codegen.processor import USABLE, attribute_groups, define_cpu_test
from adcc.codegen.recursion import STACK
from adcc.codegen.sparse_wrappers import PATTERN
from adcc.codegen.stamps import stamped_names
from adcc.codegen.target import Target
from adcc.codegen.threads import POOL, hand_over
from adcc.codegen.variants import merge_variants, symbol_in
from adcc.codegen.wrappers import wrapper
from adcc.ir.analysis.aliasing import Aliasing
from adcc.ir.nodes import FALSE, TRUE, Const, Function, Module, const
from adcc.ir.ops import Status, failure
from adcc.ir.passes.framing import reading_frame, writing_frame
from adcc.ir.passes.outlining import outline_large_regions
from adcc.ir.remarks import about
from adcc.ir.signature import Compiled, is_active
from adcc.ir.types import BOOL, Buffer

_RUNTIME = ("segments.ll", "workspace.ll", "cancelling.ll", "support.ll", "spans.ll")
_PREPARATIONS = {POOL: "start_pool", STACK: "remember_stack"}  # what would call malloc later, by part of the runtime
_FRAMERS = {"augmented": writing_frame, "reverse": reading_frame}


def library_text(interface: Interface, target: Target, manifest: bytes) -> str:
    """It has no triple and no data layout."""
    unit = Unit(target)
    for compiled in interface.functions:
        _define_function(unit, interface, compiled)
    _define_common(unit, interface, manifest)
    return with_runtime(unit)


def with_runtime(unit: Unit) -> str:
    merge_variants(unit)
    define_cpu_test(unit)
    runtime = "".join((files("adcc.runtime") / name).read_text() for name in (unit.target.platform.runtime, *_RUNTIME))
    return "\n".join([with_attributes(runtime, PLAIN), unit.text(), attribute_groups(unit.target)])


def export(
    unit: Unit, symbol: str, function: Function, callee: str, fixed: dict[int, Const], *, fills: bool = False
) -> None:
    """Define the C function that opens a call around `function`, which has no results and was emitted as `callee`.

    It takes a context, and then the parameters whose positions are not `fixed`. It runs on any CPU.
    If it `fills` a tape or a pattern, that is the last parameter, and any failure leaves it zeroed.
    """
    code, parameters, arguments = Code(unit), ["ptr %context"], ["ptr %call"]
    for position, param in enumerate(function.params):
        type = llvm_type(param.type)
        arguments.append(f"{type} {literal(fixed[position]) if position in fixed else f'%p{position}'}")
        if position not in fixed:
            widened = param.type is BOOL and unit.target.architecture == "x86_64"  # AArch64 defines only its low byte
            parameters.append(f"{type}{' zeroext' * widened} %p{position}")
    code.do("%call = alloca %adcc.call")
    code.do("call void @adcc.enter(ptr %call, ptr %context)")
    usable = code.let(f"load i8, ptr {USABLE}")
    with code.unless(code.let(f"icmp ne i8 {usable}, 0")):
        message = f"this library was built for a {unit.target.cpu} CPU, whose instructions this one lacks"
        report(code, function.span, failure(Status.UNSUPPORTED_CPU, "RuntimeError", message))
        if fills:
            struct, size = f"%p{len(function.params) - 1}", str(element_size(function.params[-1].type))
            code.branch(code.let(f"icmp ne ptr {struct}, null"), [], lambda: clear(code, struct, size))
        code.do(f"ret i32 {Status.UNSUPPORTED_CPU.value}")

    def call_best(position: int) -> list[str]:
        """Of the variants up to this one."""

        def call() -> list[str]:
            chosen = symbol_in(unit, position, global_name(callee))
            return [code.let(f"call {{ i32 }} {chosen}({', '.join(arguments)})")]

        if not position:
            return call()
        return code.branch(
            code.let(f"icmp ugt i8 {usable}, {position}"), ["{ i32 }"], call, lambda: call_best(position - 1)
        )

    status = code.let(f"extractvalue {{ i32 }} {call_best(len(unit.variants) - 1)[0]}, 0")
    code.do("ret i32 " + code.let(f"call i32 @adcc.leave(ptr %call, i32 {status})"))
    _define(code, "i32", symbol, parameters)


def _define(code: Code, result: str, symbol: str, parameters: Sequence[str]) -> None:
    code.define(symbol, f"{result} {global_name(symbol)}({', '.join(parameters)}) {PLAIN}")


def _emit(unit: Unit, module: Module, prefix: str, aliasing: Aliasing | None) -> None:
    for variant in unit.variants:
        emit_module(variant, module, prefix, aliasing)


def _define_function(unit: Unit, interface: Interface, compiled: Compiled) -> None:
    name, signature = interface.symbol(compiled), compiled.signature
    digest = hashlib.sha256(f"{interface.build_id} {name}".encode()).digest()
    tape_id = int.from_bytes(digest[:8]) >> 1 | 1
    entries = {mode: f"{name}.{mode}:{mode}" for mode in compiled.modes}
    for mode, whole in compiled.modes.items():
        whole, cleared = absorb_clearing(whole, signature) if mode == "vjp" else (whole, frozenset())
        if mode in _FRAMERS and is_framed(compiled):
            whole = Module(whole.functions | {mode: _FRAMERS[mode](whole.functions[mode], compiled.taped)}, (mode,))
        prefix, module = f"{name}.{mode}:", whole if whole.is_debug else outline_large_regions(hand_over(whole))
        with about(mode):
            _emit(unit, module, prefix, Aliasing(module))
        if mode not in ALWAYS:
            continue
        checked, callee = wrapper(compiled, mode, entries, tape_id, cleared), f"{name}.checked.{mode}"
        _emit(unit, Module({mode: checked}, (mode,)), f"{name}.checked.", None)
        last = len(checked.params) - 1
        symbol = interface.symbol(compiled, "" if mode == "primal" else mode)
        export(unit, symbol, checked, callee, {last: FALSE} if mode == "vjp" else {}, fills=mode == "augmented")
        if mode == "vjp" and signature.has_grad:
            seed = last - sum(is_active(parameter.spec) for parameter in signature.parameters) - 1
            fixed = {seed: const(checked.params[seed].type, 1), last: TRUE}
            export(unit, interface.symbol(compiled, "grad"), checked, callee, fixed)
    for mode in signature.modes:
        for suffix, make in ((mode, MODES[mode].wrapper), (f"{mode}_pattern", MODES[mode].finder)):
            if make:
                checked = make(compiled, entries)
                _emit(unit, Module({checked.name: checked}, (checked.name,)), f"{name}.checked.", None)
                callee, fills = f"{name}.checked.{checked.name}", make is MODES[mode].finder
                export(unit, interface.symbol(compiled, suffix), checked, callee, {}, fills=fills)
    if "pattern_free" in suffixes(signature):
        _define_pattern_free(unit, interface.symbol(compiled, "pattern_free"))
    _define_tape_functions(unit, interface, compiled, tape_id)
    for plain, stamped in stamped_names(interface, compiled).items():
        _define_synonym(unit, stamped, plain)


def _define_synonym(unit: Unit, synonym: str, symbol: str) -> None:
    """A jump, where an alias would show in backtraces in place of the name that the host wrote."""
    result, _, rest = unit.globals[symbol].removeprefix("define ").partition(f" {global_name(symbol)}(")
    code, parameters = Code(unit), rest.partition(")")[0]
    call = f"tail call {result} {global_name(symbol)}({parameters}) noinline"
    if result == "void":
        code.do(call)
    code.do("ret void" if result == "void" else f"ret {result} {code.let(call)}")
    _define(code, result, synonym, [parameters])


def _define_tape_functions(unit: Unit, interface: Interface, compiled: Compiled, tape_id: int) -> None:
    record = tape_record(compiled)

    def segments(code: Code, if_foreign: str) -> str:
        """Those of %tape. Of one that this function did not write, only the id may be read: it can be smaller."""
        with code.unless(code.let("icmp ne ptr %tape, null")):
            code.do(if_foreign)
        with code.unless(code.let(f"icmp eq i64 {code.let('load i64, ptr %tape')}, {tape_id}")):
            code.do(if_foreign)
        if SEGMENTS not in record.fields:
            return "null"
        return code.let(f"load ptr, ptr {address(code, Buffer(record), '%tape', '0', record.fields.index(SEGMENTS))}")

    code = Code(unit)
    code.do(f"call void @adcc.free_tape(ptr {segments(code, 'ret void')})")
    clear(code, "%tape", str(layout_of(record).size))
    code.do("ret void")
    _define(code, "void", interface.symbol(compiled, "tape_free"), ["ptr %tape"])

    code = Code(unit)
    total = code.let(f"call i64 @adcc.tape_bytes(ptr {segments(code, 'ret %size_t 0')})")
    code.do("ret %size_t " + code.let(f"call %size_t @adcc.to_size(i64 {total})"))
    _define(code, "%size_t", interface.symbol(compiled, "tape_bytes"), ["ptr %tape"])


def _define_pattern_free(unit: Unit, symbol: str) -> None:
    code = Code(unit)
    with code.unless(code.let("icmp ne ptr %pattern, null")):
        code.do("ret void")
    chain = code.let(f"load ptr, ptr {address(code, Buffer(PATTERN), '%pattern', '0', PATTERN.fields.index(SEGMENTS))}")
    code.do(f"call void @adcc.free_tape(ptr {chain})")
    clear(code, "%pattern", str(layout_of(PATTERN).size))
    code.do("ret void")
    _define(code, "void", symbol, ["ptr %pattern"])


def _define_common(unit: Unit, interface: Interface, manifest: bytes) -> None:
    context, memory = "ptr %context", "ptr %context, ptr %at, %size_t %size"
    prepared = [f"{name}({context})" for part, name in _PREPARATIONS.items() if part in unit.globals]
    for name, parameters, calls in (
        ("context_use", memory, [f"context_use({memory})", *prepared]),
        ("context_stack", memory, [f"context_stack({memory})"]),
        ("context_cancel", context, [f"set_cancelled({context}, i64 1)"]),
        ("context_resume", context, [f"set_cancelled({context}, i64 0)"]),
        ("context_free", context, [f"context_free({context})"]),
    ):
        code = Code(unit)
        for call in calls:
            code.do(f"call void @adcc.{call}")
        code.do("ret void")
        _define(code, "void", f"{interface.prefix}_{name}", [parameters])

    # The manifest follows the build id in one constant, so no linker finds it unused.
    identity = interface.build_id.encode() + b"\0" + manifest
    unit.globals["@adcc.identity"] = f"@adcc.identity = internal constant [{len(identity)} x i8] c{quoted(identity)}"
    code = Code(unit)
    code.do("ret ptr @adcc.identity")
    _define(code, "ptr", f"{interface.prefix}_build_id", [])
