"""`np.fft`. Transforms are computed in float64."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from adcc.frontend.prelude.common import Array, Axes, Indices, Number, Shape, as_tuple, axes_of, extent
from adcc.frontend.prelude.complex_parts import is_complex, pair
from adcc.frontend.prelude.fourier_kernel import transform
from adcc.frontend.primitives import (
    as_index,
    cast,
    element,
    refuse,
    require,
    result_type,
    select,
    static,
    tabulate,
    view,
)
from adcc.frontend.registry import implements, takes_complex

Norm = str | None


def _fft(*functions: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return lambda function: implements(*functions)(takes_complex(function))


def _points(n: Number) -> int:
    require(as_index(n) >= 1, ValueError, f"Invalid number of FFT data points ({n}) specified.")
    return max(int(n), 1)


def _scale(n: int, norm: Norm, inverse: bool) -> float:
    if static(norm, "`norm`") not in (None, "backward", "ortho", "forward"):
        refuse(f"norm={norm!r} is not supported", 'use "backward", "ortho" or "forward"')
    return 1 / math.sqrt(n) if norm == "ortho" else 1 / n if inverse != (norm == "forward") else 1.0


def _columns(x: Array, axis: int, n: int, count: int | None, weight: Callable[[int], Number]) -> Array:
    """A matrix with `n` rows, from the first `count` elements along the axis, or from all if there are just `n`."""

    def at(indices: Indices) -> Number:
        k = indices[0]
        if count is not None and k >= count:
            return np.float64(0)
        return cast(element(x, (*indices[1 : axis + 1], k, *indices[axis + 1 :])), float) * weight(k)

    others = x.shape[:axis] + x.shape[axis + 1 :]
    return view(tabulate((n, *others), at), (n, math.prod(others)))


def _along(a: Array, n: int | None, axis: int, norm: Norm, inverse: bool, half: str = "") -> Array:
    """One transform. Only the first half of its "input" or its "output" may be there; the other end is then real."""
    a = np.asarray(a)
    if a.ndim == 0:
        refuse("a Fourier transform needs an array with an axis", "give it one")
    if half == "output" and is_complex(a):
        refuse("this transform needs real input", "take its .real, or use the complex transform")
    (axis,) = axes_of(axis, a.ndim)
    given, dtype = a.shape[axis], result_type(a.real, 1.0)
    count = None if n is None else given
    n = _points((2 * (given - 1) if half == "input" else given) if n is None else n)
    count = min(given, n // 2 + 1) if half == "input" else count

    def is_own_mirror(k: int) -> Any:
        return (k == 0) | (2 * k == n)

    def weight(k: int) -> Number:
        return select(is_own_mirror(k), 1.0, 2.0) if half == "input" else 1.0

    x, y = _columns(a.real, axis, n, count, weight), _columns(a.imag, axis, n, count, weight)
    x, y = transform(y, x)[::-1] if inverse else transform(x, y)
    shape = (*a.shape[:axis], n // 2 + 1 if half == "output" else n, *a.shape[axis + 1 :])
    scale = _scale(n, norm, inverse)

    def laid_out(columns: Array, has_zeros: bool = False) -> Array:
        whole = view(columns, (n, *shape[:axis], *shape[axis + 1 :]))

        def at(indices: Indices) -> Number:
            value = element(whole, (indices[axis], *indices[:axis], *indices[axis + 1 :])) * scale
            return cast(select(has_zeros and is_own_mirror(indices[axis]), 0, value), dtype)

        return tabulate(shape, at)

    # Rounding must not choose between the angles π and -π where the spectrum of real data is real.
    return laid_out(x) if half == "input" else pair(laid_out(x), laid_out(y, not is_complex(a)))


@_fft(np.fft.fft)
def fft(a: Array, n: int | None = None, axis: int = -1, norm: Norm = None) -> Array:
    return _along(a, n, axis, norm, False)


@_fft(np.fft.ifft)
def ifft(a: Array, n: int | None = None, axis: int = -1, norm: Norm = None) -> Array:
    return _along(a, n, axis, norm, True)


@_fft(np.fft.rfft)
def rfft(a: Array, n: int | None = None, axis: int = -1, norm: Norm = None) -> Array:
    return _along(a, n, axis, norm, False, "output")


@_fft(np.fft.irfft)
def irfft(a: Array, n: int | None = None, axis: int = -1, norm: Norm = None) -> Array:
    return _along(a, n, axis, norm, True, "input")


def _opposite(norm: Norm) -> Norm:
    return "forward" if norm in (None, "backward") else "backward" if norm == "forward" else norm


@_fft(np.fft.hfft)
def hfft(a: Array, n: int | None = None, axis: int = -1, norm: Norm = None) -> Array:
    return irfft(np.asarray(a).conj(), n, axis, _opposite(norm))


@_fft(np.fft.ihfft)
def ihfft(a: Array, n: int | None = None, axis: int = -1, norm: Norm = None) -> Array:
    return rfft(a, n, axis, _opposite(norm)).conj()


# Over several axes


def _steps(a: Array, s: Shape, axes: Axes) -> Any:
    """The length, or None, and the axis of each transform."""
    shape = np.shape(a)
    axes = tuple(range(-len(shape if s is None else s), 0) if axes is None else static(axes, "`axes`"))
    if s is None:
        return [(None, axis) for axis in axes]
    if len(s) != len(axes):
        raise ValueError("Shape and axes have different lengths.")
    return [(None if s[k] is None else select(s[k] == -1, shape[axis], s[k]), axis) for k, axis in enumerate(axes)]


def _in_turn(function: Callable[..., Array], a: Array, steps: Any, norm: Norm) -> Array:
    for n, axis in steps:
        a = function(a, n, axis, norm)
    return a


@_fft(np.fft.fftn)
def fftn(a: Array, s: Shape = None, axes: Axes = None, norm: Norm = None) -> Array:
    return _in_turn(fft, np.asarray(a), _steps(a, s, axes)[::-1], norm)


@_fft(np.fft.ifftn)
def ifftn(a: Array, s: Shape = None, axes: Axes = None, norm: Norm = None) -> Array:
    return _in_turn(ifft, np.asarray(a), _steps(a, s, axes)[::-1], norm)


@_fft(np.fft.rfftn)
def rfftn(a: Array, s: Shape = None, axes: Axes = None, norm: Norm = None) -> Array:
    steps = _steps(a, s, axes)
    return _in_turn(fft, rfft(a, steps[-1][0], steps[-1][1], norm), steps[-2::-1], norm)


@_fft(np.fft.irfftn)
def irfftn(a: Array, s: Shape = None, axes: Axes = None, norm: Norm = None) -> Array:
    steps = _steps(a, s, axes)
    return irfft(_in_turn(ifft, a, steps[:-1], norm), steps[-1][0], steps[-1][1], norm)


def _of_last_two(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda a, s=None, axes=(-2, -1), norm=None: function(a, s, axes, norm)


for _f in (fftn, ifftn, rfftn, irfftn):
    _fft(getattr(np.fft, f"{_f.__name__[:-1]}2"))(_of_last_two(_f))

# Frequencies


def _frequencies(n: int, d: Number, count: int, index: Callable[[int], int]) -> Array:
    require(as_index(n) * d != 0, ZeroDivisionError, "float division by zero")
    step = 1.0 / (n * d)
    return tabulate((extent(count),), lambda at: cast(index(at[0]), float) * step)


@implements(np.fft.fftfreq)
def fftfreq(n: int, d: Number = 1.0) -> Array:
    return _frequencies(n, d, n, lambda k: select(2 * k < n, k, k - n))


@implements(np.fft.rfftfreq)
def rfftfreq(n: int, d: Number = 1.0) -> Array:
    return _frequencies(n, d, max(n // 2 + 1, 0), lambda k: k)


def _shifted(x: Array, axes: Axes, sign: int) -> Array:
    x = np.asarray(x)
    axes = tuple(range(x.ndim)) if axes is None else as_tuple(axes)
    return np.roll(x, tuple([sign * (x.shape[axis] // 2) for axis in axes]), axes)


@_fft(np.fft.fftshift)
def fftshift(x: Array, axes: Axes = None) -> Array:
    return _shifted(x, axes, 1)


@_fft(np.fft.ifftshift)
def ifftshift(x: Array, axes: Axes = None) -> Array:
    return _shifted(x, axes, -1)
