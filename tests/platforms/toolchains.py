"""What the tests of the targets share."""

import re
import shutil

import pytest

from adcc.codegen.compiler import find_zig

ZIG = find_zig()
needs_zig = pytest.mark.skipif(not ZIG, reason="needs ziglang: pip install 'adcc-compiler[zig]'")
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="needs node")

# It has all that the runtime asks of a C library: the heap, messages, printing, threads and a function in C.
EVERYTHING = """
import math
import adcc
from adcc import Const, f64

@adcc.extern("twice")
def twice(n: int) -> int:
    return 2 * n

@adcc.export
def f(x: f64[:], n: int) -> float:
    print(f"{x[0]:.2f}")
    total = 0.0
    for i in adcc.prange(twice(n)):
        total += math.exp(x[i])
    return total
"""
TWICE = """
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
int64_t twice(int64_t n) { return getenv("NO_SUCH_VARIABLE") || fopen("no such file", "r") ? 0 : 2 * n; }
"""
_FUNCTIONS = ["m_f", *(f"m_f_{name}" for name in ("grad", "vjp", "augmented", "reverse", "tape_free", "tape_bytes"))]
SYMBOLS = {
    "m_build_id",
    *(f"m_context_{name}" for name in ("use", "stack", "cancel", "resume", "free")),
    *_FUNCTIONS,
    *(f"{name}_for_header_" for name in _FUNCTIONS),
}


def without_digests(symbols):
    return {re.sub(r"(?<=_for_header_)\w+", "", symbol) for symbol in symbols}


def write_everything(folder):
    (folder / "m.py").write_text(EVERYTHING)
    (folder / "twice.c").write_text(TWICE)
    return folder / "m.py"
