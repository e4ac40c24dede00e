"""Ties a library to its target: the attributes of its functions, and a test of the CPU when it is loaded."""

from __future__ import annotations

import llvmlite.binding as llvm

from adcc.codegen.assembly import PLAIN, TUNED, Code, Unit
from adcc.codegen.target import Target

UNSUPPORTED = "@adcc.unsupported_cpu"  # a byte that is set at load time if the CPU lacks one of the target's features

_EAX, _EBX, _ECX, _EDX = range(4)
_OSXSAVE = 1 << 27
# (leaf, subleaf, register) of cpuid -> the bits of the features that LLVM may use in numerical code.
_CPUID = {
    (1, 0, _ECX): {"sse3": 0, "ssse3": 9, "fma": 12, "sse4.1": 19, "sse4.2": 20, "movbe": 22, "popcnt": 23}
    | {"avx": 28, "f16c": 29},
    (7, 0, _EBX): {"bmi": 3, "avx2": 5, "bmi2": 8, "avx512f": 16, "avx512dq": 17, "avx512ifma": 21, "avx512cd": 28}
    | {"avx512bw": 30, "avx512vl": 31},
    (7, 0, _ECX): {"avx512vbmi": 1, "avx512vbmi2": 6, "gfni": 8, "avx512vnni": 11, "avx512bitalg": 12}
    | {"avx512vpopcntdq": 14},
    (7, 0, _EDX): {"avx512fp16": 23},
    (7, 1, _EAX): {"avxvnni": 4, "avx512bf16": 5, "avxifma": 23},
    (0x80000001, 0, _ECX): {"lzcnt": 5, "sse4a": 6, "xop": 11, "fma4": 16, "tbm": 21},
}
# The registers that the operating system must save, as bits of XCR0.
_SAVED_STATE = {"avx512f": 0xE6, "avx": 0x06}
_REGISTERS = "{ i32, i32, i32, i32 }"


def _is_x86(target: Target) -> bool:
    return target.triple.startswith("x86_64")


def attribute_groups(target: Target) -> str:
    common = 'nounwind uwtable "probe-stack"="inline-asm"'
    tuned = f'"target-cpu"="{target.cpu}" "target-features"="{target.features}"'
    plain = '"target-cpu"="x86-64" "target-features"="" "tune-cpu"="generic"' if _is_x86(target) else tuned
    return (
        f'attributes {TUNED} = {{ {common} {tuned} "prefer-vector-width"="{target.vector_bits}" }}\n'
        f"attributes {PLAIN} = {{ {common} {plain} }}\n"
    )


def define_cpu_test(unit: Unit) -> None:
    unit.globals[UNSUPPORTED] = f"{UNSUPPORTED} = internal global i8 0"
    if not _is_x86(unit.target):
        return
    llvm.initialize_native_asmparser()  # cpuid has no intrinsic, and LLVM ends the process on assembly it cannot parse
    code = Code(unit)

    def require(word: str, bits: int) -> None:
        present = code.let(f"and i32 {word}, {bits}")
        with code.unless(code.let(f"icmp eq i32 {present}, {bits}")):
            code.do(f"store i8 1, ptr {UNSUPPORTED}")
            code.do("ret void")

    for (leaf, subleaf, register), features in _CPUID.items():
        if bits := sum(1 << bit for name, bit in features.items() if unit.target.has(name)):
            exists = code.let(f"icmp uge i32 {_cpuid(code, leaf & 0x80000000, 0, _EAX)}, {leaf}")
            require(code.let(f"select i1 {exists}, i32 {_cpuid(code, leaf, subleaf, register)}, i32 0"), bits)
    if state := next((bits for name, bits in _SAVED_STATE.items() if unit.target.has(name)), 0):
        require(_cpuid(code, 1, 0, _ECX), _OSXSAVE)
        require(code.let('call i32 asm sideeffect "xgetbv", "={ax},{cx},~{dx}"(i32 0)'), state)
    code.do("ret void")
    code.define("@adcc.test_cpu", f"internal void @adcc.test_cpu() optsize {PLAIN}")
    entry = "{ i32, ptr, ptr }"
    unit.globals["@llvm.global_ctors"] = (
        f"@llvm.global_ctors = appending global [1 x {entry}] [{entry} {{ i32 101, ptr @adcc.test_cpu, ptr null }}]"
    )


def _cpuid(code: Code, leaf: int, subleaf: int, register: int) -> str:
    constraints = "={ax},={bx},={cx},={dx},{ax},{cx}"
    words = code.let(f'call {_REGISTERS} asm "cpuid", "{constraints}"(i32 {leaf}, i32 {subleaf}) nounwind memory(none)')
    return code.let(f"extractvalue {_REGISTERS} {words}, {register}")
