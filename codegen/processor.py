"""Ties a library to its target: the attributes of its functions, and a test of the CPU when it is loaded."""

from __future__ import annotations

from adcc.codegen.assembly import PLAIN, Code, Unit, quoted
from adcc.codegen.target import Target
from adcc.codegen.variants import group_of

USABLE = "@adcc.usable_variants"  # a byte that is set at load time: how many of the library's variants this CPU can run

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
# These instructions have no intrinsics, and llvmlite can assemble only for its own machine. So they are given as the
# machine code of two functions, each (i32 leaf, i32 subleaf, ptr to four words).
_ENTER = "53 4989d0 89f8 89f1"  # push rbx; r8 = rdx; eax = edi; ecx = esi
_LEAVE = "418900 41895804 41894808 4189500c 5b c3"  # store eax, ebx, ecx and edx at r8; pop rbx; ret
_OPCODES = {"cpuid": "0fa2", "xgetbv": "0f01d0"}
# On AArch64, the kernel's AT_HWCAP and AT_HWCAP2 -> the same.
_HWCAPS = {16: {"lse": 8, "sve": 22}, 26: {"sve2": 1}}


def attribute_groups(target: Target) -> str:
    groups = {group_of(position): _attributes(each)[0] for position, each in enumerate((target, *target.upgrades))}
    groups[PLAIN] = _attributes(target)[1]
    return "".join(f"attributes {group} = {{ {attributes} }}\n" for group, attributes in groups.items())


def _attributes(target: Target) -> tuple[str, str]:
    """Of tuned functions, and of plain ones."""
    common = 'nounwind uwtable "probe-stack"="inline-asm"'
    if target.architecture == "aarch64":
        # A CPU's name would bring features that the kernel may withhold, so it only tunes. Without the same tuning,
        # LLVM would not inline plain functions.
        tuned, plain = (
            f'"target-cpu"="generic" "tune-cpu"="{target.cpu}" "target-features"="{features}"'
            for features in (target.features, "+neon")
        )
    else:
        tuned = f'"target-cpu"="{target.cpu}" "target-features"="{target.features}"'
        plain = (
            '"target-cpu"="x86-64" "target-features"="" "tune-cpu"="generic"'
            if target.architecture == "x86_64"
            else tuned
        )
    return f'{common} {tuned} "prefer-vector-width"="{target.vector_bits}"', f"{common} {plain}"


def define_cpu_test(unit: Unit) -> None:
    unit.globals[USABLE] = f"{USABLE} = internal global i8 1"  # for a constructor of the host's that runs before this
    code = Code(unit)
    code.do(f"store i8 0, ptr {USABLE}")
    for count, variant in enumerate(unit.variants, 1):
        if unit.target.architecture == "x86_64":
            _test_x86(code, variant.target)
        elif unit.target.architecture == "aarch64" and unit.target.platform.tells_features:  # every Mac has them all
            _test_aarch64(code, variant.target)
        code.do(f"store i8 {count}, ptr {USABLE}")
    code.do("ret void")
    code.define("@adcc.test_cpu", f"internal void @adcc.test_cpu() optsize {PLAIN}")
    entry = "{ i32, ptr, ptr }"
    unit.globals["@llvm.global_ctors"] = (
        f"@llvm.global_ctors = appending global [1 x {entry}] [{entry} {{ i32 101, ptr @adcc.test_cpu, ptr null }}]"
    )


def _wanted(target: Target, features: dict[str, int]) -> int:
    return sum(1 << bit for name, bit in features.items() if target.has(name))


def _require(code: Code, word: str, bits: int) -> None:
    present = code.let(f"and i32 {word}, {bits}")
    with code.unless(code.let(f"icmp eq i32 {present}, {bits}")):
        code.do("ret void")


def _test_aarch64(code: Code, target: Target) -> None:
    for entry, features in _HWCAPS.items():
        if bits := _wanted(target, features):
            word = code.let(f"call i64 @getauxval(i64 {entry})")
            _require(code, code.let(f"trunc i64 {word} to i32"), bits)


def _test_x86(code: Code, target: Target) -> None:
    for (leaf, subleaf, register), features in _CPUID.items():
        if bits := _wanted(target, features):
            exists = code.let(f"icmp uge i32 {_cpuid(code, leaf & 0x80000000, 0, _EAX)}, {leaf}")
            _require(code, code.let(f"select i1 {exists}, i32 {_cpuid(code, leaf, subleaf, register)}, i32 0"), bits)
    if state := next((bits for name, bits in _SAVED_STATE.items() if target.has(name)), 0):
        state = state if target.platform.tells_features else _SAVED_STATE["avx"]
        _require(code, _cpuid(code, 1, 0, _ECX), _OSXSAVE)
        _require(code, _execute(code, "xgetbv", 0, 0, _EAX), state)


def _cpuid(code: Code, leaf: int, subleaf: int, register: int) -> str:
    return _execute(code, "cpuid", leaf, subleaf, register)


def _execute(code: Code, instruction: str, eax: int, ecx: int, register: int) -> str:
    symbol, machine_code = f"@adcc.{instruction}", bytes.fromhex(_ENTER + _OPCODES[instruction] + _LEAVE)
    code.unit.globals[symbol] = (
        f"define internal void {symbol}(i32, i32, ptr) naked noinline optnone {PLAIN} "
        f"prologue [{len(machine_code)} x i8] c{quoted(machine_code)} {{ unreachable }}"
    )
    words = code.slot("[4 x i32]", 4)
    code.do(f"call void {symbol}(i32 {eax}, i32 {ecx}, ptr {words})")
    return code.let("load i32, ptr " + code.let(f"getelementptr i32, ptr {words}, i64 {register}"))
