"""Making complex numbers and arrays, taking them apart, and the functions that only move or add their elements."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import adcc
from adcc.frontend.prelude.common import Array, DType, Number, Shape, is_python, require_shape
from adcc.frontend.prelude.complex_parts import (
    is_complex,
    linear,
    mapped,
    multilinear,
    operand,
    pair,
    part,
    part_type,
    python_number,
)
from adcc.frontend.primitives import at_build_time, cast, numeric, read_only, refuse
from adcc.frontend.registry import (
    TAKE_COMPLEX,
    attribute,
    complex_method,
    complex_version,
    implements,
    method,
    takes_complex,
)

# These only pass their arguments on, or apply operators to them.
TAKE_COMPLEX.update({len, iter, zip, enumerate, reversed, tuple, list, sum, pow, bool, any, all, min, max, math.prod})
TAKE_COMPLEX.update({slice, np.dtype, np.issubdtype})

# Numbers


@implements(complex)
@takes_complex
def complex_(real: Number = 0.0, imag: Number | None = None) -> Number:
    if isinstance(real, str):
        return at_build_time(complex, real)
    a, b = float(real.real), float(real.imag)
    if imag is None:
        return pair(a, b)
    return pair(a - float(imag.imag), b + float(imag.real) if is_complex(real) else float(imag.real))


def _constructor(dtype: DType) -> Callable[..., Array]:
    return lambda x=0, /: np.asarray(x, dtype)[()]


for _type in (np.complex64, np.complex128):
    implements(_type)(takes_complex(_constructor(np.dtype(_type))))


@implements(np.real)
@attribute("real")
@takes_complex
def real(val: Array) -> Array:
    if isinstance(val, (tuple, list, range)):
        return real(np.array(val))
    return part(val, 0) if is_complex(val) else +val if type(val) is bool else numeric(val)


@implements(np.imag)
@attribute("imag")
@takes_complex
def imag(val: Array) -> Array:
    if is_complex(val):
        return part(operand(val), 1)
    if is_python(val):
        return 0.0 if type(val) is float else 0
    return cast(0, val.dtype) if isinstance(val, np.generic) else read_only(np.zeros_like(val))


@method("conj", "conjugate")
@takes_complex
def conjugate(z: Array) -> Array:
    if not is_complex(z):
        return real(z)
    return python_number(np.conjugate(z)) if type(z) is complex else np.conjugate(z)


@complex_version(abs)
def absolute(function: Any, z: Array, /) -> Array:
    if isinstance(z, (tuple, list)):
        refuse("abs() does not work on a sequence", "use np.abs")
    return python_number(np.abs(z)) if type(z) is complex else np.abs(z)


@implements(np.angle)
@takes_complex
def angle(z: Array, deg: bool = False) -> Array:
    radians = mapped(lambda w: np.arctan2(w.imag, w.real), z)
    return radians * (180 / math.pi) if deg else radians


@implements(np.iscomplexobj)
@takes_complex
def iscomplexobj(x: Array) -> Any:
    return is_complex(x)


@implements(np.isrealobj)
@takes_complex
def isrealobj(x: Array) -> bool:
    return not is_complex(x)


@implements(np.iscomplex)
@takes_complex
def iscomplex(x: Array) -> Array:
    return mapped(lambda z: z.imag != 0, x)


@implements(np.isreal)
@takes_complex
def isreal(x: Array) -> Array:
    return mapped(lambda z: z.imag == 0, x)


# Types and shapes


@complex_version("dtype")
def dtype_of(function: Any, z: Array) -> DType:
    return at_build_time(np.promote_types, z.real.dtype, np.complex64)


@complex_version(np.result_type)
def result_type(function: Any, *values: Any) -> DType:
    def kind(x: Any) -> Any:
        if is_python(x) or type(x) is complex:
            return type(x)()
        return x.dtype if isinstance(x, (np.generic, np.ndarray)) else x

    return at_build_time(np.result_type, *[kind(x) for x in values])


@complex_version(np.isscalar)
def isscalar(function: Any, element: Any) -> bool:
    return isinstance(element, (complex, str, np.generic))


@complex_version(np.finfo)
def finfo(function: Any, dtype: DType) -> Any:
    return at_build_time(np.finfo, np.result_type(dtype))


@complex_version(np.shape, np.ndim, np.size)
def of_real_part(function: Any, z: Array, *arguments: Any, **keywords: Any) -> Any:
    return function(real(z), *arguments, **keywords)


@complex_version(np.any, np.all, np.nonzero, np.flatnonzero, np.argwhere, np.count_nonzero)
def of_truth(function: Any, z: Array, *arguments: Any, **keywords: Any) -> Any:
    return function(operand(z) != 0, *arguments, **keywords)


# Python's protocols


@complex_method("__len__")
def length(z: Array) -> int:
    return len(z.real)


@complex_method("__bool__")
def truth(z: Array) -> bool:
    return bool(z != 0)


@complex_method("__contains__")
def contains(z: Array, item: Number) -> bool:
    return bool(np.any(z == item))


@complex_method("__copy__")
def shallow_copy(z: Array) -> Array:
    return z.copy() if isinstance(z, np.ndarray) else z


@complex_method("__getitem__")
def get_item(z: Array, index: Any) -> Array:
    return pair(z.real[index], z.imag[index])


@complex_method("__setitem__")
def set_item(z: Array, index: Any, value: Array) -> None:
    z.real[index] = _parts(value, real)  # first, since a real value may be a view of the imaginary part
    z.imag[index] = _parts(value, imag) if is_complex(value) else 0


def _parts(value: Any, side: Callable[[Array], Array]) -> Any:
    """A sequence stays one, since NumPy reads its items in turn."""
    return [_parts(item, side) for item in value] if isinstance(value, (tuple, list)) else side(value)


@complex_method("__setattr__")
def set_part(z: Array, name: str, value: Array) -> None:
    if name not in ("real", "imag") or not isinstance(z, np.ndarray):
        refuse(f"'{name}' cannot be assigned here", "make a new value instead")
    getattr(z, name)[...] = value


@complex_method("out")
def deliver(out: Array, result: Array, function: Any) -> Array:
    """`result`, by way of the keyword `out`."""
    if not at_build_time(np.can_cast, result.dtype, out.dtype, "same_kind"):
        hint = "create the array with dtype=complex, or write `a = a + b` for `a += b`"
        refuse(f"the {result.dtype} result cannot be written into {out.dtype}", hint)
    if not isinstance(function, np.ufunc) or result.ndim > out.ndim:
        require_shape(out.shape == result.shape, f"the result has the shape {result.shape}, but `out` has {out.shape}")
    out[...] = result
    return out


# New arrays


def _from_real(x: Array) -> Array:
    return pair(x, np.zeros_like(x))


@complex_version(np.ones, np.identity)
def ones(function: Any, shape: Shape, dtype: DType = None, *arguments: Any, **keywords: Any) -> Array:
    return _from_real(function(shape, part_type(dtype), *arguments, **keywords))


@complex_version(np.eye)
def eye(function: Any, N: int, M: int | None = None, k: int = 0, dtype: DType = float) -> Array:
    return _from_real(function(N, M, k, part_type(dtype)))


@complex_version(np.arange)
def arange(function: Any, start: Number, stop: Any = None, step: Any = None, dtype: DType = None) -> Array:
    if is_complex((start, stop, step)):
        refuse("np.arange needs real bounds and steps", "scale a real range")
    return _from_real(function(start, stop, step, part_type(dtype)))


def _like(make: Callable[..., Array]) -> Callable[..., Array]:
    def like(function: Any, a: Array, dtype: DType = None, *, shape: Shape = None) -> Array:
        return make(np.shape(a) if shape is None else shape, operand(a).dtype if dtype is None else dtype)

    return like


complex_version(np.empty_like)(_like(np.empty))
complex_version(np.zeros_like)(_like(np.zeros))
complex_version(np.ones_like)(_like(np.ones))


@complex_version(np.full_like)
def full_like(function: Any, a: Array, fill_value: Array, dtype: DType = None, *, shape: Shape = None) -> Array:
    return np.full(np.shape(a) if shape is None else shape, fill_value, operand(a).dtype if dtype is None else dtype)


# Functions that treat both parts alike, by the parameters that hold their elements

_LINEAR: dict[tuple[int | str, ...], tuple[Any, ...]] = {
    (): (np.empty, np.zeros),
    (0,): (
        *(np.array, np.asarray, np.ascontiguousarray, np.copy, np.astype, "copy", "item", "tolist", adcc.stop_gradient),
        *(np.reshape, np.ravel, np.transpose, np.swapaxes, np.moveaxis, np.rollaxis, np.matrix_transpose),
        *("reshape", "transpose", "flatten", "T", "compress", np.squeeze, np.expand_dims, np.broadcast_to),
        *(np.flip, np.flipud, np.fliplr, np.rot90, np.roll, np.tile, np.repeat, np.resize, np.delete),
        *(np.concatenate, np.stack, np.hstack, np.vstack, np.dstack, np.column_stack, np.block),
        *(np.split, np.array_split, np.hsplit, np.vsplit, np.dsplit, np.unstack),
        *(np.take, np.take_along_axis, np.lib.stride_tricks.sliding_window_view),
        *(np.diag, np.diagflat, np.diagonal, np.linalg.diagonal, np.tril, np.triu, np.trace, np.linalg.trace),
        *(np.mean, np.cumsum, np.gradient, np.round, np.nan_to_num, np.polyder),
    ),
    (1,): (np.full, np.compress, np.extract, np.choose),
    (2, "left", "right"): (np.interp,),
    (0, 1): (np.append, np.linspace, np.copyto, np.fill_diagonal, "fill"),
    (0, 2): (np.insert, np.put, "put", np.place, np.putmask, np.put_along_axis),
    (1, 2): (np.where, np.select),
    (0, "initial"): (np.sum,),
    (0, "prepend", "append"): (np.diff,),
    (0, "to_end", "to_begin"): (np.ediff1d,),
}
for _data, _functions in _LINEAR.items():
    complex_version(*_functions)(linear(*_data))
_by_first, _by_target_and_operand = linear(0), linear(1, 3)


@complex_version(np.atleast_1d, np.atleast_2d, np.atleast_3d)
def at_least(function: Any, *arys: Array) -> Any:
    if len(arys) > 1:
        return tuple([function(a) for a in arys])
    z = np.asarray(arys[0])
    return pair(function(z.real), function(z.imag))


@complex_version(np.meshgrid, np.broadcast_arrays)
def spread_out(function: Any, *arrays: Array, **keywords: Any) -> Any:
    """Each result has the dtype of its argument."""
    first, second = function(*[real(a) for a in arrays], **keywords), function(*[imag(a) for a in arrays], **keywords)
    return tuple([pair(first[k], second[k]) if is_complex(a) else first[k] for k, a in enumerate(arrays)])


@complex_version(type(np.r_).__getitem__)
def concatenation(function: Any, maker: Any, key: Any, /) -> Array:
    items = [np.r_[item] if isinstance(item, slice) else item for item in (key if isinstance(key, tuple) else (key,))]

    def of(side: Callable[[Array], Array]) -> Array:
        return function(maker, tuple([item if isinstance(item, str) else side(item) for item in items]))

    return pair(of(real), of(imag))


@complex_version(np.trapezoid)
def trapezoid(function: Any, y: Array, x: Array | None = None, dx: Number = 1.0, axis: int = -1) -> Array:
    if x is None:
        return multilinear(lambda values, step: function(values, None, step, axis), y, dx)
    return multilinear(lambda values, places: function(values, places, 1.0, axis), y, x)


@complex_version(np.average)
def average(function: Any, a: Array, axis: Any = None, weights: Array = None, *, keepdims: bool = False) -> Array:
    return _by_first(function, a, axis, weights, keepdims=keepdims)


@complex_version(np.pad)
def pad(function: Any, array: Array, pad_width: Any, mode: str = "constant", **keywords: Any) -> Array:
    if mode in ("maximum", "minimum", "median") or not is_complex(array):
        refuse("this padding is not supported for complex numbers", "pad .real and .imag")
    z, values = np.asarray(array), ("constant_values", "end_values")
    ours = {name: real(value) if name in values else value for name, value in keywords.items()}
    theirs = {name: imag(value) if name in values else value for name, value in keywords.items()}
    return pair(function(z.real, pad_width, mode, **ours), function(z.imag, pad_width, mode, **theirs))


@complex_version(np.ufunc.at)
def at(function: Any, ufunc: np.ufunc, a: Array, indices: Any, b: Array | None = None, /) -> None:
    if ufunc not in (np.add, np.subtract):
        refuse(f"np.{ufunc.__name__}.at is not supported for complex numbers", "write a loop")
    _by_target_and_operand(function, ufunc, a, indices, b)


@complex_version(np.ufunc.outer)
def outer(function: Any, ufunc: np.ufunc, a: Array, b: Array, /) -> Array:
    return ufunc(np.asarray(a)[(..., *(None,) * np.ndim(b))], np.asarray(b))
