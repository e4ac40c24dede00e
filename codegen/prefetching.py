"""Asks for memory well before a loop comes to it. The CPU's own guesses do not reach far enough."""

from __future__ import annotations

from typing import TYPE_CHECKING

from adcc.codegen.memory import element_size
from adcc.ir.analysis.dependence import Dependence
from adcc.ir.nodes import Const, Op, Value
from adcc.ir.polynomial import Polynomial, is_natural, polynomial, product_of, unclamped

if TYPE_CHECKING:
    from adcc.codegen.emitter import Emitter

_AHEAD, _LINE = 4096, 64  # bytes
_LONG = 4096  # elements


def find_streams(dependence: Dependence) -> list[Op]:
    """For each buffer that the loop may go a long way through, element by element, the access that is furthest on."""
    leaders: dict[Value, tuple[Op, Polynomial]] = {}
    for op in dependence.loop.body.ops:
        line = dependence.line(op.operands[1]) if op in dependence.accesses and op.attr is None else None
        if line and line.stride.constant == 1 and _may_be_long(op.operands[0], line.start, dependence.loop):
            known = leaders.get(op.operands[0])
            if known is None or is_natural(line.start - known[1]):
                leaders[op.operands[0]] = op, line.start
    return [op for op, _ in leaders.values()]


def _may_be_long(buffer: Value, start: Polynomial, loop: Op) -> bool:
    """A loop inside another counts only if each run takes up about where the last one stopped."""
    alloc, count = buffer.made_by("alloc"), loop.operands[0]
    if alloc and (size := product_of(alloc.operands).constant) is not None and size < _LONG:
        return False
    around = next((region for region in loop.parent.ancestry() if region.repeats), None)
    if around is None or buffer in around.params:
        return not isinstance(count, Const) or count.value >= _LONG
    step, _ = start.divide((around.params[0],))
    gap = (step - polynomial(unclamped(count))).constant
    return step.key == polynomial(count).key or (gap is not None and 0 <= gap < _LINE)


def prefetch(emitter: Emitter, access: Op, lanes: int) -> None:
    """For a later step of an access. It cannot fault."""
    code, address, written = emitter.code, emitter.address(access), access.name != "load"
    for offset in range(_AHEAD, _AHEAD + lanes * element_size(access.operands[0].type), _LINE):
        ahead = code.let(f"getelementptr i8, ptr {address}, i64 {offset}")
        code.do(f"call void @llvm.prefetch(ptr {ahead}, i32 {int(written)}, i32 3, i32 1)")
