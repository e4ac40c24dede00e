"""A stable sort of indices, and the selection of one rank. Their inner loops choose without branching."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from adcc.frontend.prelude.common import Array
from adcc.frontend.primitives import element, select, set_element

_RUN = 8  # sorted by insertion


def merge_order(count: int, precedes: Callable[[Any, Any], Any]) -> Array:
    """The indices below `count`, where `precedes(i, j)` says that item i must come before item j."""
    order, spare = np.arange(count), np.empty(count, np.int64)
    for item in range(count):
        place = item
        while place % _RUN != 0 and precedes(item, order[place - 1]):
            order[place] = order[place - 1]
            place -= 1
        order[place] = item
    width = _RUN
    while width < count:
        for start in range(0, count, 2 * width):
            middle, end = min(start + width, count), min(start + 2 * width, count)
            left, right = start, middle
            while (left < middle) & (right < end):
                first, second = element(order, (left,)), element(order, (right,))
                crosses = bool(precedes(second, first))
                set_element(spare, (left + right - middle,), select(crosses, second, first))
                left, right = left + 1 - crosses, right + crosses
            rest, done = select(left < middle, left, right), left + right - middle
            for k in range(end - done):
                set_element(spare, (done + k,), element(order, (rest + k,)))
        order, spare, width = spare, order, 2 * width
    return order


def settle(order: Array, low: int, rank: int, precedes: Callable[[Any, Any], Any]) -> None:
    """Partition `order[low:]` about the index that a stable sort would put at `rank`, in linear expected time."""
    high, random = len(order) - 1, 1
    while low < high:
        random = random * 6364136223846793005 + 1442695040888963407
        chosen = low + (random >> 16) % (high - low + 1)
        pivot, border = order[chosen], low
        order[chosen] = order[high]
        for k in range(low, high):
            item = element(order, (k,))
            set_element(order, (k,), element(order, (border,)))
            set_element(order, (border,), item)
            border += int(precedes(item, pivot) | ((item < pivot) & (not precedes(pivot, item))))
        order[high] = order[border]
        order[border] = pivot
        low, high = select(border <= rank, border + 1, low), select(border >= rank, border - 1, high)
