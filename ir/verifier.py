"""Checks the scopes, links and types of IR. A failure is a bug in the pass that made it."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from adcc.ir.nodes import Const, Module, Op, Region, Value, is_buffer
from adcc.ir.ops import ALLOCATIONS, COMPARISONS, CONTROL_OPS, EFFECTS, ELEMENTARY, MEMORY_OPS, SCALAR_OPS, matrices
from adcc.ir.types import BOOL, FLOATS, I64, INTEGERS, SCALARS, Buffer, Type, as_scalar, stored_type

_OPERATIONS = {*SCALAR_OPS, *ALLOCATIONS, *MEMORY_OPS, *CONTROL_OPS, *EFFECTS}
# What the scalar operations take, where that is not every scalar type.
_DOMAINS: dict[str, Sequence[Type]] = {
    **dict.fromkeys((*ELEMENTARY, "div", "sqrt", "floor", "ceil", "trunc", "rint", "copysign", "fma", "mul0"), FLOATS),
    **dict.fromkeys(("tag", "tag_of"), FLOATS),
    **dict.fromkeys(("floordiv", "mod", "shl", "shr"), INTEGERS),
    **dict.fromkeys(("and", "or", "xor", "not"), (BOOL, *INTEGERS)),
    **dict.fromkeys(("extent", "checkpoint", "within", "wrap", "broadcast", "stretch"), (I64,)),
}


class InvalidIR(Exception):
    pass


def verify(module: Module, after: str = "parsing") -> None:
    for function in module.functions.values():
        try:
            _verify_region(module, function.body, set())
        except InvalidIR as problem:
            raise InvalidIR(f"after {after}, in @{function.name}: {problem}") from None


def _require(holds: bool, problem: str, where: object) -> None:
    if not holds:
        raise InvalidIR(f"{problem}: {where}")


def _types(values: Sequence[Value]) -> list[Type]:
    return [value.type for value in values]


def _verify_region(module: Module, region: Region, visible: set[Value]) -> None:
    def in_scope(values: list[Value]) -> bool:
        return all(value in visible or isinstance(value, Const) for value in values)

    defined = list(region.params)
    visible.update(defined)
    for op in region.ops:
        _require(op.parent is region and all(inner.owner is op for inner in op.regions), "a stale link", op)
        _require(in_scope(op.operands), "an operand is out of scope", op)
        _require(op.name in _OPERATIONS, "unknown operation", op)
        _require(op.name != "call" or op.attr in module.functions, "unknown function", op)
        for inner in op.regions:
            _verify_region(module, inner, visible)
        _require(_well_typed(module, op), "wrong types", op)
        defined += op.results
        visible.update(op.results)
    _require(in_scope(region.yields), "a yield is out of scope", region.owner)
    _require(all(value.region is region for value in defined), "a value names the wrong region", region.owner)
    visible.difference_update(defined)


def _well_typed(module: Module, op: Op) -> bool:
    operands, results = _types(op.operands), _types(op.results)
    match op.name:
        case "convert":
            return results == [op.attr] and len(operands) == 1 and not is_buffer(op.operands[0])
        case "select":
            return operands == [BOOL, *results, *results] and not is_buffer(op.result)
        case "load" | "store" | "accumulate" if not is_buffer(op.operands[0]):
            return False
        case "load":
            return operands[1:] == [I64] and results == [stored_type(operands[0], op.attr)]
        case "store" | "accumulate":
            return operands[1:] == [I64, stored_type(operands[0], op.attr)]
        case "alloc":
            return set(operands) <= {I64} and is_buffer(op.result)
        case "resize":
            return operands == [*results, I64, I64]
        case "map":
            indexed = operands == _types(op.body.params) == [I64] * len(operands)
            return indexed and _types(op.body.yields) == [stored_type(results[0], None)]
        case "matmul":
            return operands == [I64] * 3 + [matrices(op)[0].buffer.type, I64, I64, I64] * 3
        case "transpose":
            return operands == [operands[0], operands[0], I64, I64, I64] and is_buffer(op.operands[0])
        case "address" | "retain" | "release":
            return isinstance(operands[0], Buffer)
        case "table" | "pointer" | "take_tape":
            return is_buffer(op.result)
        case "threads":
            return not operands and results == [I64]
        case "opaque":
            plain = op.attr.plain.entry
            return operands == _types(plain.params) and results == plain.result_types
        case "foreign" | "clobber":
            offsets = [operands[at + 1 : at + 2] for at, type in enumerate(operands) if isinstance(type, Buffer)]
            return all(offset == [I64] for offset in offsets) and results in ([], *([s] for s in SCALARS.values()))
        case "print":
            return not results and operands in ([], *([scalar] for scalar in SCALARS.values()))
        case "check":
            return operands[0] is BOOL and len(operands) == len(op.attr.parts)
        case "if":
            return operands == [BOOL] and [_types(side.yields) for side in op.regions] == [results, results]
        case "for" | "while":
            more, carried = op.name == "while", operands[1:]
            return (
                operands[0] is (BOOL if more else I64)
                and _types(op.body.params) == [I64, *carried]
                and _types(op.body.yields) == carried + [BOOL] * more
                and results == carried + [I64] * more
            )
        case "call":
            callee = module.functions[op.attr]
            return operands == _types(callee.params) and results == callee.result_types
    uniform = len(set(operands)) == 1 and _takes(op.name, operands[0], len(operands))
    return uniform and results == [BOOL if op.name in COMPARISONS else operands[0]]


@functools.cache
def _takes(name: str, type: Type, count: int) -> bool:
    """Whether a scalar operation has a meaning for `count` operands of this type."""
    if type not in _DOMAINS.get(name, SCALARS.values()):
        return False
    try:
        with np.errstate(all="ignore"):
            SCALAR_OPS[name](*np.ones(count, as_scalar(type).dtype))
    except TypeError:
        return False
    return True
