"""A stable sort of indices."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from adcc.frontend.prelude.common import Array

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
            for place in range(start, end):
                if left == middle or (right < end and precedes(order[right], order[left])):
                    spare[place], right = order[right], right + 1
                else:
                    spare[place], left = order[left], left + 1
        order, spare, width = spare, order, 2 * width
    return order
