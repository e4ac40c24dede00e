"""`bisect` and `heapq`."""

from __future__ import annotations

import bisect
import heapq
from typing import Any

from adcc.frontend.containers import move
from adcc.frontend.primitives import require
from adcc.frontend.registry import implements

GENERIC = True


def _first(a: Any, is_past: Any, low: int, high: int | None, key: Any) -> int:
    require(low >= 0, ValueError, "lo must be non-negative")
    high = len(a) if high is None else high
    while low < high:
        middle = (low + high) // 2
        if is_past(a[middle] if key is None else key(a[middle])):
            high = middle
        else:
            low = middle + 1
    return low


@implements(bisect.bisect_right)
def bisect_right(a: Any, x: Any, lo: int = 0, hi: int | None = None, *, key: Any = None) -> int:
    return _first(a, lambda item: x < item, lo, hi, key)


@implements(bisect.bisect_left)
def bisect_left(a: Any, x: Any, lo: int = 0, hi: int | None = None, *, key: Any = None) -> int:
    return _first(a, lambda item: not item < x, lo, hi, key)


@implements(bisect.insort_right)
def insort(a: Any, x: Any, lo: int = 0, hi: int | None = None, *, key: Any = None) -> None:
    a.insert(bisect_right(a, x if key is None else key(x), lo, hi, key=key), x)


def _rise(heap: Any, item: Any, gap: int, top: int) -> None:
    while gap > top and item < heap[(gap - 1) // 2]:
        move(heap, gap, heap[(gap - 1) // 2])
        gap = (gap - 1) // 2
    move(heap, gap, item)


def _settle(heap: Any, item: Any, top: int) -> None:
    """The gap at `top` sinks to a leaf and `item` rises from there, so that ties end up as in CPython."""
    gap = top
    while (child := 2 * gap + 1) < len(heap):
        if child + 1 < len(heap) and not heap[child] < heap[child + 1]:
            child += 1
        move(heap, gap, heap[child])
        gap = child
    _rise(heap, item, gap, top)


@implements(heapq.heappush)
def push(heap: Any, item: Any, /) -> None:
    heap.append(item)
    _rise(heap, heap[-1], len(heap) - 1, 0)


@implements(heapq.heapreplace)
def replace_least(heap: Any, item: Any, /) -> Any:
    least, heap[0] = heap[0], item
    _settle(heap, heap[0], 0)
    return least


@implements(heapq.heappop)
def pop(heap: Any, /) -> Any:
    last = heap.pop()
    if not heap:
        return last
    least = heap[0]
    _settle(heap, last, 0)
    return least


@implements(heapq.heapify)
def heapify(heap: Any, /) -> None:
    for top in reversed(range(len(heap) // 2)):
        _settle(heap, heap[top], top)
