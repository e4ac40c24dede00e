"""NumPy's ufuncs: the choice of dtypes, broadcasting and `out`, around a scalar kernel."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence

import numpy as np

from adcc.frontend import arrays, calls, suggestions
from adcc.frontend.constants import machine_type
from adcc.frontend.merging import branch
from adcc.frontend.registry import KERNELS
from adcc.frontend.tracer import Tracer
from adcc.frontend.values import NONE, Array, Number, Static, Tuple, Val, describe, python_type, static_value
from adcc.ir.nodes import TRUE
from adcc.ir.source import CompileError
from adcc.ir.types import BOOL, I64, INTEGERS, Scalar

KEYWORDS = ("out", "dtype", "where")
_EVERYWHERE = Number(TRUE, weak=True)
_NAMESAKES = (
    *("sqrt", "cbrt", "hypot", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "rint", "copysign"),
    *("sin", "cos", "tan", "sinh", "cosh", "tanh", "asin", "acos", "atan", "atan2", "asinh", "acosh", "atanh"),
    "nextafter",
)
# Kernels that are one IR operation on numbers, and one on booleans. The prelude has the others.
_OPERATIONS: dict[np.ufunc, tuple[str, str | None]] = {
    np.add: ("add", "or"),
    np.subtract: ("sub", None),
    np.multiply: ("mul", "and"),
    np.divide: ("div", None),
    np.negative: ("neg", None),
    np.bitwise_and: ("and", "and"),
    np.bitwise_or: ("or", "or"),
    np.bitwise_xor: ("xor", "xor"),
    np.invert: ("not", "not"),
    np.left_shift: ("shl", None),
    np.right_shift: ("shr", None),
    np.maximum: ("max", "or"),
    np.minimum: ("min", "and"),
    np.fabs: ("abs", None),
    **{getattr(np, name): (name, None) for name in _NAMESAKES},
}
_COMPARISONS: dict[np.ufunc, tuple[str, int]] = {  # and the order of the operands
    np.equal: ("eq", 1),
    np.not_equal: ("ne", 1),
    np.less: ("lt", 1),
    np.less_equal: ("le", 1),
    np.greater: ("lt", -1),
    np.greater_equal: ("le", -1),
}


def _name(ufunc: np.ufunc) -> str:
    return f"np.{ufunc.__name__}" if vars(np).get(ufunc.__name__) is ufunc else ufunc.__name__


def has_kernel(ufunc: np.ufunc) -> bool:
    return ufunc in KERNELS or ufunc in _OPERATIONS or ufunc in _COMPARISONS


def call(t: Tracer, ufunc: np.ufunc, arguments: Sequence[Val], keywords: Mapping[str, Val]) -> Val:
    name = _name(ufunc)
    if not has_kernel(ufunc):
        raise CompileError(f"{ufunc.__name__}() is not supported", hint=suggestions.for_function(ufunc))
    if len(arguments) not in (ufunc.nin, ufunc.nin + 1):
        raise CompileError(f"{name} takes {ufunc.nin} arguments, not {len(arguments)}", hint="check the call")
    if unknown := sorted(keywords.keys() - KEYWORDS):
        raise CompileError(
            f"the keyword '{unknown[0]}' of {name} is not supported", hint=suggestions.for_keyword(unknown[0], KEYWORDS)
        )
    out = arguments[-1] if len(arguments) > ufunc.nin else keywords.get("out", NONE)
    out = out.items[0] if isinstance(out, Tuple) and len(out.items) == 1 else out
    if out != NONE and not isinstance(out, Array):
        t.wrong_type(out, "an array as `out`")
    dtype = static_value(keywords.get("dtype", NONE), "the dtype")
    operands = arguments[: ufunc.nin]
    where = None if keywords.get("where", _EVERYWHERE) == _EVERYWHERE else arrays.numeric(t, keywords["where"])
    if where and out == NONE:
        raise CompileError(
            f"without `out`, {name} leaves the elements outside `where` unset", hint="give `out`, or use np.where"
        )
    if isinstance(where, Array) and where.type is not BOOL:
        t.wrong_type(where, "booleans as `where`", "compare it with 0")
    return apply(t, ufunc, operands, out if isinstance(out, Array) else None, dtype and machine_type(dtype), where)


def apply(
    t: Tracer,
    ufunc: np.ufunc,
    given: Sequence[Val],
    out: Array | None = None,
    dtype: Scalar | None = None,
    where: arrays.Numeric | None = None,
) -> Val:
    operands = [arrays.numeric(t, value) for value in given]
    weak = [isinstance(v, Number) and v.weak and v.type is not BOOL for v in operands]
    kinds = tuple(
        python_type(v) if is_weak and not all(weak) else v.type for v, is_weak in zip(operands, weak, strict=True)
    )
    try:
        *inputs, output = _loop_types(ufunc, kinds, dtype)
    except TypeError:
        raise CompileError(
            f"{_name(ufunc)} does not work on {' and '.join(map(describe, operands))}",
            hint="convert the operands with astype, float() or int()",
        ) from None
    if ufunc in _COMPARISONS and (int in kinds or BOOL in inputs) and inputs[0].dtype.kind != "f":
        inputs = [I64, I64]  # exact for any Python int
    operands = [
        arrays.cast(t, v, type) if isinstance(v, Number) else v for v, type in zip(operands, inputs, strict=True)
    ]

    def element(numbers: list[Number]) -> Number:
        result = _kernel(t, ufunc, [arrays.cast(t, n, type) for n, type in zip(numbers, inputs, strict=True)])
        return arrays.cast(t, result, output)

    if out is None:
        return arrays.elementwise(t, element, operands)
    if not np.can_cast(output.dtype, out.type.dtype, "same_kind"):
        raise CompileError(
            f"the {output} result cannot be written into {describe(out)}", hint="create the array with a float dtype"
        )

    def masked(numbers: list[Number]) -> Number:
        *chosen, mask, old = numbers
        holds = t.b.convert(mask.ir, BOOL)
        if output in INTEGERS or t.is_watching:  # a power may fail, and so may whatever is watched
            return t.number(branch(t, holds, lambda: arrays.cast(t, element(chosen), old.type), lambda: old))
        return Number(t.b.op("select", holds, t.b.convert(element(chosen).ir, old.type), old.ir))

    operands += [where, out] if where else []
    if any(len(arrays.shape_of(operand)) > len(out.shape) for operand in operands):
        raise CompileError(
            f"the result has more axes than {describe(out)}, which it is written into", hint="assign it to a variable"
        )
    arrays.write(t, out, arrays.elementwise(t, masked if where else element, operands, out.shape), where)
    return out


@functools.cache
def _loop_types(ufunc: np.ufunc, kinds: tuple[type | Scalar, ...], dtype: Scalar | None) -> list[Scalar]:
    operands = tuple(kind.dtype if isinstance(kind, Scalar) else kind for kind in kinds)
    signature = (*[None] * ufunc.nin, dtype.dtype if dtype else None)
    return [machine_type(each) for each in ufunc.resolve_dtypes((*operands, None), signature=signature)]


def _kernel(t: Tracer, ufunc: np.ufunc, numbers: list[Number]) -> Number:
    operands = [number.ir for number in numbers]
    if ufunc in _COMPARISONS:
        comparison, order = _COMPARISONS[ufunc]
        return Number(t.b.op(comparison, *operands[::order]))
    if name := _OPERATIONS.get(ufunc, (None, None))[numbers[0].type is BOOL]:
        return Number(t.watch(t.b.op(name, *operands), *operands))
    return t.number(calls.call(t, Static(KERNELS[ufunc]), numbers))
