"""Moves small temporaries of constant size to the stack, where LLVM can often keep them in registers."""

from __future__ import annotations

from adcc.ir.analysis.escape import is_recursive, temporaries
from adcc.ir.analysis.positions import constant_size
from adcc.ir.nodes import Function, Module, Op
from adcc.ir.ops import Space
from adcc.ir.rewriter import map_functions, with_attrs
from adcc.ir.types import Scalar, element_of

# In bytes: one allocation, all those of a function, and all those of a function that may call itself.
_LARGEST, _BUDGET, _RECURSIVE_BUDGET = 4096, 16384, 256


def place_on_stack(module: Module) -> Module:
    movable = temporaries(module)

    def place(function: Function) -> Function:
        sizes = {op: size for op in function.body.walk() if op in movable and (size := _bytes(op)) is not None}
        room = _RECURSIVE_BUDGET if is_recursive(module, function) else _BUDGET
        chosen = set()
        for op in sorted(sizes, key=sizes.__getitem__):
            if sizes[op] <= min(room, _LARGEST):
                room -= sizes[op]
                chosen.add(op)
        return with_attrs(function, dict.fromkeys(chosen, Space.STACK))

    return map_functions(module, place, only_with=("alloc",))


def _bytes(alloc: Op) -> int | None:
    """A bound on the size, if that is constant."""
    element, size = element_of(alloc.result.type), constant_size(alloc.result)
    return size and size * (element.size if isinstance(element, Scalar) else 8 * len(element.fields))
