"""A list that an exported function returns, as the columns that `signature.py` describes."""

from __future__ import annotations

from typing import Any

import numpy as np

from adcc.frontend.prelude.common import DType


def parts(items: Any, key: str | int) -> Any:
    return [getattr(item, key) if isinstance(key, str) else item[key] for item in items]


def flattened(lists: Any) -> Any:
    return [item for inner in lists for item in inner]


def _column(values: Any, count: int, dtype: DType) -> Any:
    column = np.empty(count, dtype)
    for row, value in enumerate(values):
        column[row] = value
    return column


def bounds(lists: Any) -> Any:
    lengths = _column((len(inner) for inner in lists), len(lists), int)
    return np.cumsum(lengths) - lengths, lengths


def columns(items: Any, dtype: DType, rank: int) -> Any:
    if rank == 0:
        return (_column(items, len(items), dtype),)
    sizes = _column((item.size for item in items), len(items), int)
    offsets, data = np.cumsum(sizes) - sizes, np.empty(sizes.sum(), dtype)
    for row, item in enumerate(items):
        data[offsets[row] : offsets[row] + item.size] = item.ravel()
    return data, offsets, *[_column((item.shape[axis] for item in items), len(items), int) for axis in range(rank)]
