"""The processor that code is made for, and LLVM's part of the work: from its IR as text to machine code."""

from __future__ import annotations

import functools
import re
import weakref
from dataclasses import dataclass
from typing import Any

import llvmlite.binding as llvm

from adcc.codegen.errors import ToolchainError
from adcc.codegen.platforms import LINUX, MACOS, Platform, architecture_of, canonical, platform_of

_V1 = "+sse,+sse2"
_V2 = f"{_V1},+sse3,+ssse3,+sse4.1,+sse4.2,+popcnt,+cx16"
_V3 = f"{_V2},+avx,+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+movbe"
_V4 = f"{_V3},+avx512f,+avx512bw,+avx512cd,+avx512dq,+avx512vl"
# LLVM ends the process on a name that it does not know, and cannot be asked for a name's features.
_CPUS = {
    "x86_64": {
        _V1: "x86-64 core2",
        _V2: "x86-64-v2 nehalem westmere silvermont goldmont tremont",
        f"{_V2},+avx": "sandybridge ivybridge",
        _V3: "x86-64-v3 haswell broadwell skylake alderlake raptorlake meteorlake arrowlake lunarlake sierraforest "
        "znver1 znver2 znver3",
        _V4: "x86-64-v4 skylake-avx512 cascadelake cooperlake icelake-client icelake-server tigerlake rocketlake "
        "sapphirerapids emeraldrapids graniterapids znver4 znver5",
    },
    "aarch64": {
        "+neon": "generic cortex-a53 cortex-a72",
        "+neon,+lse": "cortex-a55 cortex-a76 cortex-a78 neoverse-n1 ampere1 apple-m1 apple-m2 apple-m3 apple-m4",
        "+neon,+lse,+sve": "neoverse-v1",
        "+neon,+lse,+sve,+sve2": "neoverse-n2 neoverse-v2",
    },
    "apple": {"+neon,+lse": "apple-m1 apple-m2 apple-m3 apple-m4"},
    "wasm32": {"+simd128": "generic"},
}
# What nearly every machine in use can run.
_FOREIGN_DEFAULTS = {"x86_64": "x86-64-v2", "aarch64": "generic", "apple": "apple-m1", "wasm32": "generic"}
# What "portable" builds for, oldest first. Elsewhere it is the default CPU.
_PORTABLE = {"x86_64": ("x86-64", "x86-64-v3", "x86-64-v4")}

# The attributes of a function that needs only tidying. O3 passes it by, and then it loses them.
PLAINLY = 'optnone "adcc-plainly" '
_PLAIN_GROUP = re.compile(r'^(attributes #\d+ = .*)optnone (.*"adcc-plainly")', re.MULTILINE)


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str
    features: str  # as LLVM takes them: "+avx2,+fma,-avx512f"
    upgrades: tuple[Target, ...] = ()  # newer CPUs that get code of their own; each has the features of those before

    @staticmethod
    def named(name: str | None, triple: str | None = None) -> Target:
        """A CPU of the triple's architecture. Both default to this machine's, whose CPU is also called "native"."""
        triple = _host_triple() if triple is None else canonical(triple)
        foreign, known, family = not _same_machine(triple, _host_triple()), known_cpus(triple), _family(triple)
        if name is None:
            name = _FOREIGN_DEFAULTS[family] if foreign else "native"
        if name == "native" and not foreign and family == "apple":  # there LLVM lists only a few of the features
            name = llvm.get_host_cpu_name() if llvm.get_host_cpu_name() in known else _FOREIGN_DEFAULTS[family]
        if name == "native" and not foreign:
            return Target(triple, llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())
        if name == "portable":
            oldest, *newer = _PORTABLE.get(family, [_FOREIGN_DEFAULTS.get(family, name)])
            if oldest in known:
                return Target(triple, oldest, known[oldest], tuple(Target(triple, cpu, known[cpu]) for cpu in newer))
        if name not in known:
            choices = ", ".join([*["native"] * (not foreign), "portable", *known])
            raise ToolchainError(
                f"--cpu: unknown CPU '{name}' for {architecture_of(triple)}", hint=f"choose from {choices}"
            )
        return Target(triple, name, known[name])

    @property
    def architecture(self) -> str:
        return architecture_of(self.triple)

    @property
    def is_foreign(self) -> bool:
        return not self.matches(_host_triple())

    @property
    def platform(self) -> Platform:
        return platform_of(self.triple)

    def matches(self, triple: str) -> bool:
        return _same_machine(self.triple, triple)

    def has(self, feature: str) -> bool:
        return f"+{feature}," in f"{self.features},"

    @functools.cached_property
    def vector_bits(self) -> int:
        return 512 if self.has("avx512f") else 256 if self.has("avx") else 128

    @property
    def registers(self) -> int:
        """How many vectors the CPU holds."""
        return 32 if self.has("avx512f") or self.has("neon") else 16

    @property
    def fma(self) -> bool:
        return self.has("fma") or self.has("neon")


def known_cpus(triple: str) -> dict[str, str]:
    """The features of each name that `Target.named` takes."""
    families = _CPUS.get(_family(triple), {})
    return {name: features for features, names in families.items() for name in names.split()}


def _family(triple: str) -> str:
    """The key of its CPUs in the tables."""
    architecture = architecture_of(triple)
    return "apple" if (architecture, platform_of(triple)) == ("aarch64", MACOS) else architecture


def _host_triple() -> str:
    """A Mac's own would name the release that it runs, and the library would need that."""
    triple = str(llvm.get_process_triple())
    return triple if platform_of(triple) is LINUX else canonical(triple)


def _same_machine(first: str, second: str) -> bool:
    return architecture_of(first) == architecture_of(second) and platform_of(first) is platform_of(second)


class Optimised:
    """An LLVM module that is ready for instruction selection."""

    def __init__(self, module: Any, context: Any, target: Target) -> None:
        self._module, self._target = module, target
        # Where a traceback holds this in a cycle, the collector might free the context first, and LLVM would crash.
        weakref.finalize(self, lambda: (module.close(), context.close()))

    def text(self) -> str:
        return str(self._module)

    def defines(self, symbol: str) -> bool:
        return any(function.name == symbol and not function.is_declaration for function in self._module.functions)

    def assembly(self) -> str:
        # Emission rewrites the module that it is given.
        return str(_machine(self._target).emit_assembly(self._module.clone()))

    def object_code(self) -> bytes:
        return bytes(_machine(self._target).emit_object(self._module.clone()))


def optimise(text: str, target: Target) -> Optimised:
    """`text` has no triple and no data layout. A RuntimeError says what is wrong with it."""
    machine = _machine(target)
    header = f'target datalayout = "{machine.target_data}" target triple = "{target.triple}" '  # keeps line numbers
    module, optimised = _parsed(header + text, target)
    module.verify()  # invalid IR can hang the optimiser
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.slp_vectorization = True
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    if PLAINLY in text:
        module, optimised = _parsed(_PLAIN_GROUP.sub(r"\1\2", str(module)), target)  # llvmlite removes no attribute
        tidying = llvm.create_new_module_pass_manager()
        tidying.add_sroa_pass()
        tidying.add_simplify_cfg_pass()
        tidying.add_instruction_combine_pass()
        tidying.add_aggressive_dce_pass()
        tidying.run(module, llvm.create_pass_builder(machine, tuning))
    return optimised


def _parsed(text: str, target: Target) -> tuple[Any, Optimised]:
    context = llvm.create_context()  # a shared one would rename the module's types
    module = llvm.parse_assembly(text, context)
    return module, Optimised(module, context, target)


@functools.cache
def _machine(target: Target) -> Any:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    # For most CPUs with AVX-512, LLVM would otherwise split or avoid the widest vectors.
    features = target.features + (",-prefer-256-bit" if target.vector_bits == 512 else "")
    return llvm.Target.from_triple(target.triple).create_target_machine(
        target.cpu, features, opt=3, reloc="pic", codemodel="small"
    )
