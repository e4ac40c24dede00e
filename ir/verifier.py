"""Checks the scopes, links and types of IR. A failure is a bug in the pass that made it."""

from __future__ import annotations

from collections.abc import Sequence

from adcc.ir.nodes import Const, Module, Op, Region, Value, is_buffer
from adcc.ir.ops import ALLOCATIONS, COMPARISONS, CONTROL_OPS, ELEMENTARY, MEMORY_OPS, SCALAR_OPS, matrices
from adcc.ir.types import BOOL, FLOATS, I64, Buffer, Type, stored_type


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
        _require(op.name in SCALAR_OPS or op.name in ALLOCATIONS | MEMORY_OPS | CONTROL_OPS, "unknown operation", op)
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
            return results == [op.attr]
        case "select":
            return operands == [BOOL, *results, *results] and not is_buffer(op.result)
        case "load":
            return operands[1:] == [I64] and results == [stored_type(operands[0], op.attr)]
        case "store" | "accumulate":
            return operands[1:] == [I64, stored_type(operands[0], op.attr)]
        case "alloc":
            return set(operands) <= {I64} and is_buffer(op.result)
        case "resize":
            return operands == [*results, I64, I64]
        case "map":
            return set(operands) <= {I64} and _types(op.body.yields) == [stored_type(results[0], None)]
        case "matmul":
            return operands == [I64] * 3 + [matrices(op)[0].buffer.type, I64, I64, I64] * 3
        case "address" | "retain" | "release":
            return isinstance(operands[0], Buffer)
        case "table" | "pointer" | "take_tape":
            return is_buffer(op.result)
        case "check":
            return operands[0] is BOOL and len(operands) == len(op.attr.parts)
        case "if":
            return operands == [BOOL] and all(_types(region.yields) == results for region in op.regions)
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
    uniform = len(set(operands)) == 1 and (op.name not in ELEMENTARY or operands[0] in FLOATS)
    return uniform and results == [BOOL if op.name in COMPARISONS else operands[0]]
