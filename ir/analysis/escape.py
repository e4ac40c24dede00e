"""Which allocations are dead by the end of the iteration or call that makes them."""

from __future__ import annotations

from adcc.ir.analysis.aliasing import Aliasing, reachable
from adcc.ir.nodes import Function, Module, Op, is_buffer
from adcc.ir.ops import Space
from adcc.ir.types import Record, Type, element_of


def holds_buffers(type: Type) -> bool:
    element = element_of(type)
    return isinstance(element, Record) and bool(element.buffer_fields)


def is_recursive(module: Module, function: Function) -> bool:
    calls = {op.attr: op for op in function.body.walk() if op.name == "call" and op.attr in module.functions}
    return any(
        inner.name == "call" and inner.attr == function.name
        for call in calls.values()
        for inner in reachable(module, call)
    )


def temporaries(module: Module) -> set[Op]:
    """The workspace allocations that may use the same memory each time they run in one call of their function.

    Records that hold buffers are left out: their release has work to do.
    """
    aliasing = Aliasing(module)
    kept = aliasing.roots_of(op.operands[0] for op in module.walk() if op.name == "resize")
    kept |= aliasing.roots_of(op.operands[2] for op in module.walk() if op.name == "store")

    def is_temporary(op: Op) -> bool:
        scope = next(region for region in op.parent.ancestry() if region.repeats or region.owner is None)
        yielded = any(op.result in aliasing.roots(value) for value in scope.yields if is_buffer(value))
        return not (yielded or op.result in kept or holds_buffers(op.result.type))

    return {op for op in module.walk() if op.name == "alloc" and op.attr == Space.WORKSPACE and is_temporary(op)}
