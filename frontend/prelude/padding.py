"""`np.pad`. The inside is one copy, and the borders are filled axis by axis, each from what is there so far."""

from __future__ import annotations

from typing import Any

import numpy as np

from adcc.frontend.prelude.common import Array, Number, axis_of, is_float, require_shape
from adcc.frontend.prelude.views import flipped, narrowed, replaced
from adcc.frontend.primitives import allocate, as_index, copy_into, element, refuse, require, select, static, tabulate
from adcc.frontend.registry import implements

_STATISTICS: dict[str, Any] = {"maximum": np.max, "minimum": np.min, "mean": np.mean, "median": np.median}
_KEYWORDS: dict[str, Any] = {  # the one that each mode takes, with its default
    "constant": ("constant_values", 0),
    "linear_ramp": ("end_values", 0),
    **dict.fromkeys(("reflect", "symmetric"), ("reflect_type", "even")),
    **dict.fromkeys(("edge", "wrap", "empty"), (None, 0)),
    **dict.fromkeys(_STATISTICS, ("stat_length", None)),
}


def _spread(items: Any, count: int) -> Any:
    require_shape((len(items) == 1) | (len(items) == count), f"np.pad needs 1 or {count} values, not {len(items)}")
    return tuple(items[select(len(items) == 1, 0, k)] for k in range(count))


def _depth(value: Any) -> int:
    return 1 + _depth(value[0]) if isinstance(value, (tuple, list)) else np.ndim(value)


def _pairs(value: Any, rank: int) -> Any:
    """A value for each side of each axis. Constants stay constants."""
    if value is None or isinstance(value, str) or _depth(value) == 0:
        return ((value, value),) * rank
    return (_spread(value, 2),) * rank if _depth(value) == 1 else tuple(_spread(v, 2) for v in _spread(value, rank))


def _widths(pad_width: Any, rank: int) -> Any:
    if isinstance(pad_width, dict):
        pairs = _pairs(0, rank)
        for axis, width in pad_width.items():
            pairs = replaced(pairs, axis_of(axis, rank), *_pairs(width, 1))
    else:
        pairs = _pairs(pad_width, rank)
    return [(_natural(before), _natural(after)) for before, after in pairs]


def _natural(n: Number) -> int:
    require(as_index(n) >= 0, ValueError, "index can't contain negative values")
    return max(as_index(n), 0)


@implements(np.pad)
def pad(array: Array, pad_width: Any, mode: str = "constant", **kwargs: Any) -> Array:
    if not isinstance(mode, str) or static(mode, "the mode") not in _KEYWORDS:
        refuse(f"the mode '{mode}' is not supported", 'use one of the named modes, such as "edge" or "wrap"')
    keyword, default = _KEYWORDS[mode]
    for name in kwargs:
        if name != keyword:
            refuse(f"the mode '{mode}' does not take the keyword '{name}'", "leave it out")
    a = np.asarray(array)
    widths, options = _widths(pad_width, a.ndim), _pairs(kwargs.get(keyword, default), a.ndim)
    result = allocate([before + n + after for n, (before, after) in zip(a.shape, widths, strict=True)], a.dtype)
    regions: Any = (result,)  # each with one more of the last axes cut down to the original
    for axis in reversed(range(a.ndim)):
        regions = narrowed(regions[0], axis, widths[axis][0], a.shape[axis]), *regions
    copy_into(regions[0], a)
    for axis, (before, after) in enumerate(widths):
        region, n = regions[axis + 1], a.shape[axis]
        if mode in ("constant", "empty"):
            for start, width, value in zip((0, before + n), (before, after), options[axis], strict=True):
                narrowed(region, axis, start, width)[...] = np.nan if value is None and is_float(a) else value
            continue
        message = f"can't extend empty axis {axis} using modes other than 'constant' or 'empty'"
        require_shape((n > 0) | (before + after == 0), message)
        if a.size > 0:
            _extend(flipped(narrowed(region, axis, 0, before + n), axis), axis, n, before, mode, options[axis][0])
            _extend(narrowed(region, axis, before, n + after), axis, n, after, mode, options[axis][1])
    return result


def _extend(a: Array, axis: int, n: int, width: int, mode: str, option: Any) -> None:
    """Fill the layers that follow the first `n`, of which there is one at least."""
    if mode in _STATISTICS:
        count = n if option is None else min(_natural(option), n)
        value = _STATISTICS[mode](narrowed(a, axis, n - count, count), axis=axis, keepdims=True)
        _fill(narrowed(a, axis, n, width), axis, np.rint(value) if is_float(value) and not is_float(a) else value)
    elif mode == "edge":
        _fill(narrowed(a, axis, n, width), axis, narrowed(a, axis, n - 1, 1))
    elif mode == "linear_ramp":
        edge = np.squeeze(narrowed(a, axis, n - 1, 1), axis)
        ramp = np.linspace(np.asarray(option), edge, width, endpoint=False, dtype=a.dtype)
        copy_into(narrowed(a, axis, n, width), np.moveaxis(ramp[::-1], 0, axis))
    else:
        _continue(a, axis, n, width, mode, mode != "wrap" and option == "odd" and n > 1)


def _fill(border: Array, axis: int, layer: Array) -> None:
    copy_into(border, tabulate(border.shape, lambda at: element(layer, replaced(at, axis, 0))))


def _continue(a: Array, axis: int, n: int, width: int, mode: str, odd: bool) -> None:
    """One period at a time, so that no element's index is wrapped."""
    skipped = min(n - 1, 1) if mode == "reflect" else 0
    period = max(n - skipped, 1)
    for done in range(0, width, period):
        end, count = n + done, min(period, width - done)
        if mode == "wrap":
            block = narrowed(a, axis, done, count)
        else:
            block = flipped(narrowed(a, axis, end - skipped - count, count), axis)
        copy_into(narrowed(a, axis, end, count), 2 * narrowed(a, axis, end - 1, 1) - block if odd else block)
