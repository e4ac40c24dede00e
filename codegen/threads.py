"""Runs the calls of a loop that is marked `THREADS` on the pool of `runtime/threads.ll`."""

from __future__ import annotations

from collections.abc import Sequence

from adcc.codegen.assembly import TUNED, Code
from adcc.codegen.memory import SHARED
from adcc.ir.analysis.aliasing import Aliasing
from adcc.ir.nodes import Module
from adcc.ir.ops import THREADS, Space
from adcc.ir.rewriter import with_attrs

POOL = "@adcc.pool"


def thread_count(code: Code) -> str:
    code.unit.include_file(POOL, code.unit.target.platform.pool)
    return code.let("call i64 @adcc.thread_count(ptr %call)")


def run_team(code: Code, symbol: str, threads: str, arguments: Sequence[str]) -> str:
    """Call a function with each number below `threads` and the typed `arguments`, and give the status."""
    code.unit.include_file(POOL, code.unit.target.platform.pool)
    types = [argument.split(" ", 1)[0] for argument in arguments]
    packed, task = f"{{ {', '.join(types)} }}", f'{symbol[:-1]} task"'
    _define_task(Code(code.unit), task, symbol, packed, types)
    slot = code.slot(packed, 8)
    for field, argument in enumerate(arguments):
        code.do(f"store {argument}, ptr " + code.let(f"getelementptr {packed}, ptr {slot}, i64 0, i32 {field}"))
    return code.let(f"call i32 @adcc.run_team(ptr %call, i64 {threads}, ptr {task}, ptr {slot})")


def _define_task(code: Code, task: str, symbol: str, packed: str, types: Sequence[str]) -> None:
    arguments = ["ptr %call", "i64 %thread"]
    for field, type in enumerate(types):
        place = code.let(f"getelementptr {packed}, ptr %arguments, i64 0, i32 {field}")
        arguments.append(f"{type} " + code.let(f"load {type}, ptr {place}"))
    returned = code.let(f"call {{ i32 }} {symbol}({', '.join(arguments)})")
    code.do("ret i32 " + code.let(f"extractvalue {{ i32 }} {returned}, 0"))
    code.define(task, f"internal i32 {task}(ptr %call, i64 %thread, ptr %arguments) {TUNED}")


def hand_over(module: Module) -> Module:
    """Gives the space `SHARED` to what a thread allocates and that outlives its share, as the parts of a tape do.

    It must come before outlining, while each share is still one function.
    """
    calls = [op.body.ops[0] for op in module.walk() if op.name == "for" and op.attr == THREADS]
    if not calls:
        return module
    aliasing, functions = Aliasing(module), dict(module.functions)
    for call in calls:
        shared, share = aliasing.reached_from(aliasing.roots_of(call.operands)), module.functions[call.attr]
        blocks = (op for op in share.body.walk() if op.name == "alloc" and op.attr == Space.WORKSPACE)
        functions[call.attr] = with_attrs(share, {op: SHARED for op in blocks if op.result in shared})
    return Module(functions, module.entries)
