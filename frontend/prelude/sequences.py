"""The operators and methods of lists and tuples."""

from __future__ import annotations

import abc
import operator
from collections.abc import Callable
from types import MethodType, NoneType, SimpleNamespace
from typing import Any

import numpy as np

from adcc.frontend.containers import move, put, put_back, truncate
from adcc.frontend.prelude.ordering import merge_order
from adcc.frontend.primitives import as_index, at_build_time, has_fixed_length, is_static, require, same_item
from adcc.frontend.registry import implements, method
from adcc.frontend.values import Limit

GENERIC = True
_ORDERINGS = ("__lt__", "__le__", "__gt__", "__ge__")
_NO_ORDER = Limit("TypeError")


def _alike(a: Any, b: Any) -> bool:
    return isinstance(b, list if isinstance(a, list) else tuple)


def _like(sequence: Any, items: Any) -> Any:
    return list(items) if isinstance(sequence, list) else tuple(items)


@implements(list.__add__, tuple.__add__)
def concatenate(a: Any, b: Any, /) -> Any:
    if not _alike(a, b):
        return NotImplemented
    return [*a, *b] if isinstance(a, list) else tuple([*a, *b])  # noqa: C409


@implements(list.__mul__, list.__rmul__, tuple.__mul__, tuple.__rmul__)
def repeat(items: Any, times: Any, /) -> Any:
    if not isinstance(times, int) and not (hasattr(times, "__index__") and not hasattr(times, "__len__")):
        return NotImplemented
    if has_fixed_length(items) and len(items) == 1:
        return _like(items, (items[0] for _ in range(times)))
    return _like(items, (item for _ in range(times) for item in items))


@implements(list.__iadd__)
def add_in_place(target: Any, items: Any, /) -> Any:
    target.extend(items)
    return target


@implements(list.__imul__)
def repeat_in_place(target: Any, times: Any, /) -> Any:
    if times > 0:
        target.extend(target * (times - 1))
    else:
        target.clear()
    return target


@implements(list.__eq__, tuple.__eq__)
def equal(a: Any, b: Any, /) -> Any:
    if not _alike(a, b):
        return NotImplemented
    if has_fixed_length(a) and has_fixed_length(b) and len(a) == len(b):
        result = True
        for x, y in zip(a, b, strict=False):
            result = result & same_item(x, y) if isinstance(x, (int, float)) else result and same_item(x, y)
        return result
    return len(a) == len(b) and all(x == y for x, y in zip(a, b, strict=False))


class _Unordered(abc.ABC):  # noqa: B024
    @classmethod
    def __subclasshook__(cls, other: type) -> bool:
        inherited = all(getattr(other, name) is getattr(object, name) for name in _ORDERINGS)
        return inherited or other in (dict, MethodType, NoneType, SimpleNamespace)


def _ordering(holds: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def compare(a: Any, b: Any, /) -> Any:
        if not _alike(a, b):
            return NotImplemented
        for x, y in zip(a, b, strict=False):
            if isinstance(x, _Unordered) and isinstance(y, _Unordered):  # as in a heap of (time, count, event)
                is_tie = (is_static(x) or not callable(x)) and x == y
                require(is_tie, _NO_ORDER, "a tie is left to items that have no order: put a counter before them")
            elif x != y:
                outcome = holds(x, y)
                return outcome if isinstance(outcome, np.bool_) else bool(outcome)
        return holds(len(a), len(b))

    return compare


for _name in _ORDERINGS:
    implements(getattr(list, _name), getattr(tuple, _name))(_ordering(getattr(operator, _name)))


@implements(list.count, tuple.count, operator.countOf)
def count(items: Any, value: Any, /) -> int:
    return sum(1 if same_item(item, value) else 0 for item in items)


@implements(list.index, tuple.index)
def index(items: Any, value: Any, start: int = 0, stop: int | None = None, /) -> int:
    places = range(len(items))[start:stop]
    for position in tuple(places) if has_fixed_length(items) else places:  # unrolled, an array keeps its identity
        if same_item(items[position], value):
            return position
    raise ValueError("the value is not in the sequence")


@implements(list.copy)
def copy(items: Any, /) -> Any:
    return list(items)


@implements(list.extend)
def extend(target: Any, items: Any, /) -> None:
    for item in list(items) if isinstance(items, list) else items:  # it may be the target
        target.append(item)


@implements(list.clear)
def clear(target: Any, /) -> None:
    truncate(target, 0)


@implements(list.__setitem__)
def set_item(target: Any, where: Any, value: Any, /) -> None:
    if not isinstance(where, slice):
        put(target, where, value)
        return
    chosen, items = range(len(target))[where], list(value)
    if len(chosen) == len(items):
        for position, item in zip(chosen, items, strict=False):
            put(target, position, item)
    else:
        require(
            chosen.step == 1, ValueError, f"attempt to assign {len(items)} items to an extended slice of {len(chosen)}"
        )
        _splice(target, min(chosen.start, len(target)), len(chosen), items)


def _splice(target: Any, start: int, count: int, items: Any) -> None:
    rest = target[start + count :]
    truncate(target, start)
    target.extend(items)
    for item in rest:
        put_back(target, item)


def _rearrange(target: Any, own_items: Any) -> None:
    truncate(target, 0)
    for item in own_items:
        put_back(target, item)


@implements(list.__delitem__)
def delete_item(target: Any, where: Any, /) -> None:
    if isinstance(where, slice):
        chosen = range(len(target))[where]
        _rearrange(target, [item for position, item in enumerate(target) if position not in chosen])
    else:
        target.pop(where)


@implements(list.pop)
def pop(target: Any, where: int = -1, /) -> Any:
    item, last = target[where], len(target) - 1
    position = where + len(target) if where < 0 else as_index(where)
    if has_fixed_length(target) and is_static(position):
        _splice(target, position, 1, ())
        return item
    for moved in range(position, last):
        move(target, moved, target[moved + 1])
    truncate(target, last)
    return item


@implements(list.insert)
def insert(target: Any, where: int, item: Any, /) -> None:
    position = max(where + len(target), 0) if where < 0 else min(as_index(where), len(target))
    if has_fixed_length(target) and is_static(position):
        _splice(target, position, 0, (item,))
        return
    target.append(item)
    for moved in range(len(target) - 1, position, -1):
        move(target, moved, target[moved - 1])
    put(target, position, item)


@implements(list.remove)
def remove(target: Any, value: Any, /) -> None:
    target.pop(target.index(value))


@implements(list.reverse)
def reverse(target: Any, /) -> None:
    _rearrange(target, target[::-1])


@implements(list.sort)
def sort(target: Any, /, *, key: Any = None, reverse: bool = False) -> None:
    _rearrange(target, sorted(target, key=key, reverse=reverse))


@implements(sorted)
def sorted_(iterable: Any, /, *, key: Any = None, reverse: bool = False) -> Any:
    items = list(iterable)
    if len(items) == 0:
        return items
    keys = items if key is None else [key(item) for item in items]
    if is_static(keys) and is_static(reverse):
        return [items[position] for position in at_build_time(_order, keys, reverse)]
    order = merge_order(len(items), lambda i, j: keys[j] < keys[i] if reverse else keys[i] < keys[j])
    return [items[position] for position in order]


def _order(keys: Any, reverse: bool) -> Any:
    return sorted(range(len(keys)), key=keys.__getitem__, reverse=reverse)


@method("tolist")
def to_list(array: Any, /) -> Any:
    return [to_list(row) for row in array] if array.ndim else array.item()
