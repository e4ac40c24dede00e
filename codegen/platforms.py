"""The systems that a library can be built for, and the facts in which they differ."""

from __future__ import annotations

import re
from dataclasses import dataclass

from adcc.codegen.errors import ToolchainError

_SPELLINGS = {"amd64": "x86_64", "arm64": "aarch64"}


@dataclass(frozen=True)
class Platform:
    name: str
    targets: tuple[str, ...]  # as --target is documented
    spellings: str  # a pattern for all that may follow the architecture
    llvm: str  # what follows it in LLVM's triple
    zig: str  # and in zig's
    library: str  # the usual name of a library
    endings: tuple[str, ...]  # that its name may have, beside .a
    runtime: str  # the file of runtime/ that says what the others need to know of its C library
    pool: str = "threads.ll"  # the one that runs `prange` loops
    pointer_bytes: int = 8  # in memory that adcc lays out, a pointer takes 8 all the same
    symbol_prefix: str = ""  # what the linker's name for a C function starts with
    typed_symbols: bool = False  # whether that name has a signature
    tells_features: bool = True  # whether it shows AT_HWCAP, and AVX-512's registers in XCR0 before their first use


LINUX = Platform(
    "Linux",
    targets=("x86_64-linux-gnu", "aarch64-linux-gnu"),
    spellings=r"(-\w+)?-linux(-gnu)?",
    llvm="unknown-linux-gnu",
    zig="linux-gnu.2.28",
    library="lib{}.so",
    endings=(".so",),
    runtime="linux.ll",
)
MACOS = Platform(
    "macOS",
    targets=("arm64-macos", "x86_64-macos"),
    spellings=r"(-apple)?-(darwin[\d.]*|macosx?)",
    llvm="apple-macosx11.0.0",
    zig="macos.11.0",
    library="lib{}.dylib",
    endings=(".dylib", ".so"),
    runtime="macos.ll",
    symbol_prefix="_",
    tells_features=False,
)
WASM = Platform(
    "WebAssembly",
    targets=("wasm32",),
    spellings=r"((-unknown)?-wasi(p1)?)?",
    llvm="unknown-wasip1",
    zig="wasi",
    library="{}.wasm",
    endings=(".wasm",),
    runtime="wasi.ll",
    pool="serial.ll",
    pointer_bytes=4,
    typed_symbols=True,
)
PLATFORMS = (LINUX, MACOS, WASM)


def architecture_of(triple: str) -> str:
    first = triple.partition("-")[0]
    return _SPELLINGS.get(first, first)


def platform_of(triple: str) -> Platform:
    """Of a triple that LLVM or a C compiler gives. Other systems with ELF files are treated as Linux is."""
    return WASM if triple.startswith("wasm") else MACOS if re.search("-(darwin|macos)", triple) else LINUX


def canonical(given: str) -> str:
    """LLVM's triple for a `--target`."""
    first, architecture = given.partition("-")[0], architecture_of(given)
    for platform in PLATFORMS:
        if architecture in map(architecture_of, platform.targets) and re.fullmatch(first + platform.spellings, given):
            return f"{architecture}-{platform.llvm}"
    choices = ", ".join(target for platform in PLATFORMS for target in platform.targets)
    raise ToolchainError(f"--target: unknown target '{given}'", hint=f"choose from {choices}")
