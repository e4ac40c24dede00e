"""Keeps recursion within the stack, which `runtime/stack.ll` measures."""

from __future__ import annotations

from adcc.codegen.assembly import Code
from adcc.codegen.layout import layout_of
from adcc.ir.analysis.positions import constant_size
from adcc.ir.nodes import Function, Module, Op
from adcc.ir.ops import Space
from adcc.ir.types import element_of

STACK = "@adcc.has_stack"
_SPILLED = 16  # bytes of a frame for each operation: several times what LLVM takes
_KERNELS = 2048  # the frames of the runtime, such as the matrix product's or a share's
_FRAMES = {"matmul": _KERNELS, "threads": 2 * _KERNELS}


def has_stack(code: Code, size: int) -> str:
    """Whether so many bytes are left below the frame of the code."""
    code.unit.include_file(STACK, "stack.ll")
    return code.let(f"call i1 {STACK}(ptr %call, i64 {size})")


def stack_for(module: Module, function: Function) -> int:
    """What a recursive function may use before the next test: a frame for each function that it reaches."""
    pending, seen, kernels, total = [(module, function)], {function}, set(), 0
    while pending:
        home, caller = pending.pop()
        for op in caller.body.walk():
            total += _SPILLED + _temporary_bytes(op)
            kernels.add(op.name)
            owner, name = (op.attr.plain, op.attr.plain.entries[0]) if op.name == "opaque" else (home, op.attr)
            if op.name in ("call", "opaque") and (callee := owner.functions.get(name)) and callee not in seen:
                seen.add(callee)
                pending.append((owner, callee))
    return total + sum(_FRAMES.get(name, 0) for name in kernels)


def _temporary_bytes(op: Op) -> int:
    if op.name != "alloc" or op.attr != Space.STACK:
        return 0
    return 64 + layout_of(element_of(op.result.type)).size * (constant_size(op.result) or 0)
