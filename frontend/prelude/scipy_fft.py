"""`scipy.fft`. The keywords `overwrite_x` and `workers` only permit something, so they have no effect."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.fft  # type: ignore[import-untyped, import-not-found, unused-ignore]

from adcc.frontend.prelude.common import Array, Axes, Shape, as_tuple
from adcc.frontend.primitives import at_build_time
from adcc.frontend.registry import implements, takes_complex


def _of_one_axis(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda x, n=None, axis=-1, norm=None, overwrite_x=False, workers=None: function(x, n, axis, norm)


def _of_axes(function: Callable[..., Array], default: Axes) -> Callable[..., Array]:
    def transform(
        x: Array, s: Shape = None, axes: Axes = default, norm: Any = None, overwrite_x: Any = False, workers: Any = None
    ) -> Array:
        return function(x, None if s is None else as_tuple(s), None if axes is None else as_tuple(axes), norm)

    return transform


def _as_is(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda *arguments, **keywords: function(*arguments, **keywords)


_VERSIONS = {
    **{name: _of_one_axis(getattr(np.fft, name)) for name in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft")},
    **{name: _of_axes(getattr(np.fft, name), (-2, -1)) for name in ("fft2", "ifft2", "rfft2", "irfft2")},
    **{name: _of_axes(getattr(np.fft, name), None) for name in ("fftn", "ifftn", "rfftn", "irfftn")},
    **{name: _as_is(getattr(np.fft, name)) for name in ("fftfreq", "rfftfreq", "fftshift", "ifftshift")},
}
for _name, _version in _VERSIONS.items():
    if getattr(scipy.fft, _name) is not getattr(np.fft, _name):
        implements(getattr(scipy.fft, _name))(takes_complex(_version))


@implements(scipy.fft.next_fast_len.__wrapped__)
def next_fast_len(target: int, real: bool = False) -> Any:
    return at_build_time(scipy.fft.next_fast_len, target, real)
