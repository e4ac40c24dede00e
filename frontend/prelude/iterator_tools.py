"""Iterators over iterators: the built-in ones and `itertools`."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Container, Iterator
from typing import Any

import numpy as np

from adcc.frontend.iterators import advance, has_length
from adcc.frontend.primitives import require, same_item, static, twin
from adcc.frontend.registry import implements
from adcc.frontend.sugar import LIST_ITERATOR, LIST_REVERSE_ITERATOR

GENERIC = True
_ABSENT = object()


@implements(itertools.chain)
def chain(*iterables: Any) -> Iterator[Any]:
    for iterable in iterables:
        yield from iterable


@implements(itertools.chain.from_iterable)
def chain_from(iterables: Any, /) -> Iterator[Any]:
    for iterable in iterables:
        yield from iterable


@implements(zip.__next__)
def zipped(leader: Any, leads: bool, count: int, row: Callable[[int, Any], Any], strict: Any) -> Iterator[Any]:
    """zip() of a generator and of `count` items beside it. Unless it `leads`, it is not asked for an item too many."""
    index, eager = 0, leads or bool(strict)
    if eager or count > 0:
        for item in leader:
            if index == count:
                require(not strict, ValueError, "zip() arguments have different lengths")
                break
            yield row(index, item)
            index += 1
            if not eager and index == count:
                break
    require(not strict or index == count, ValueError, "zip() arguments have different lengths")


@implements(enumerate.__next__)
def enumerated(generator: Any, index: int) -> Iterator[Any]:
    for item in generator:
        yield index, item
        index += 1


@implements(next)
def next_(iterator: Any, default: Any = _ABSENT, /) -> Any:
    for item in advance(iterator) if has_length(iterator) else iterator:
        return item
    if default is _ABSENT:
        raise StopIteration
    return default


@implements(LIST_ITERATOR)
def following(iterable: Any, /) -> Any:
    return _to_the_current_end(iterable) if isinstance(iterable, list) else iterable


def _to_the_current_end(items: Any) -> Iterator[Any]:
    index = 0
    while index < len(items):
        yield items[index]
        index += 1


@implements(LIST_REVERSE_ITERATOR)
def following_back(reverse: Any, items: Any, /) -> Any:
    return _to_the_start(items, len(items) - 1) if reverse is reversed and isinstance(items, list) else reverse(items)


def _to_the_start(items: Any, index: int) -> Iterator[Any]:
    while 0 <= index < len(items):
        yield items[index]
        index -= 1


@implements(Container.__contains__)
def search(items: Any, value: Any, /) -> bool:
    """`value in items`, which looks no further than the first that is equal."""
    for item in items:  # noqa: SIM110
        if same_item(item, value):
            return True
    return False


@implements(zip.__iter__)
def transposed(rows: Any, strict: bool = False) -> Any:
    """`zip(*rows)`, for a number of rows that is known only at run time."""
    width = min((len(row) for row in rows), default=0)
    require(not strict or all(len(row) == width for row in rows), ValueError, "zip() arguments have different lengths")
    return (tuple(row[column] for row in rows) for column in range(width))


@implements(itertools.zip_longest)
def zip_longest(*sequences: Any, fillvalue: Any = None) -> Any:
    count = max((len(each) for each in sequences), default=0)
    return (tuple(each[at] if at < len(each) else fillvalue for each in sequences) for at in range(count))


@implements(map)
def map_(function: Any, first: Any, /, *others: Any) -> Any:
    if others:
        return (function(*items) for items in zip(first, *others, strict=False))
    return (function(item) for item in first)


@implements(itertools.starmap)
def starmap(function: Any, iterable: Any, /) -> Any:
    return (function(*items) for items in iterable)


@implements(filter)
def filter_(function: Any, iterable: Any, /) -> Any:
    return (item for item in iterable if (item if function is None else function(item)))


@implements(itertools.filterfalse)
def filter_false(function: Any, iterable: Any, /) -> Any:
    return (item for item in iterable if not (item if function is None else function(item)))


@implements(itertools.compress)
def compress(data: Any, selectors: Any) -> Any:
    return (item for item, chosen in zip(data, selectors, strict=False) if chosen)


@implements(itertools.takewhile)
def take_while(predicate: Any, iterable: Any, /) -> Iterator[Any]:
    for item in iterable:
        if not predicate(item):
            break
        yield item


@implements(itertools.dropwhile)
def drop_while(predicate: Any, iterable: Any, /) -> Iterator[Any]:
    dropping = True
    for item in iterable:
        dropping = dropping and bool(predicate(item))
        if not dropping:
            yield item


@implements(itertools.islice)
def islice(iterable: Any, first: int | None, /, *rest: int | None) -> Iterator[Any]:
    start, stop, step = (first, *rest, None)[:3] if rest else (0, first, 1)
    start, step = 0 if start is None else start, 1 if step is None else step
    require(start >= 0 and step > 0 and (stop is None or stop >= 0), ValueError, "islice() takes no negative numbers")
    if stop is None or max(start, stop) > 0:
        for index, item in enumerate(iterable):
            if index >= start and (index - start) % step == 0 and (stop is None or index < stop):
                yield item
            if stop is not None and index + 1 >= max(start, stop):
                break


@implements(itertools.count)
def count(start: Any = 0, step: Any = 1) -> Iterator[Any]:
    while True:
        yield start
        start = start + step


@implements(itertools.repeat)
def repeat(object: Any, times: int | None = None) -> Any:
    return (object for _ in (itertools.count() if times is None else range(times)))


@implements(itertools.cycle)
def cycle(iterable: Any, /) -> Iterator[Any]:
    items: Any = iterable
    if not isinstance(iterable, (tuple, range, str)):  # each item is read when its turn first comes
        items = []
        for item in iterable:
            items.append(item)
            yield item
    while len(items) > 0:
        yield from items


@implements(itertools.accumulate)
def accumulate(iterable: Any, func: Any = None, *, initial: Any = None) -> Iterator[Any]:
    held = None if initial is None else (initial,)  # an item may be None too
    if held is not None:
        yield held[0]
    for item in iterable:
        held = (item if held is None else (operator.add if func is None else func)(held[0], item),)
        yield held[0]


@implements(itertools.pairwise)
def pairwise(iterable: Any, /) -> Any:
    """Each item is read once, so a write to the sequence shows in both of the item's pairs or in neither."""
    if isinstance(iterable, np.ndarray) and iterable.ndim == 1 and np.isrealobj(iterable):
        return zip(twin(iterable[:-1]), iterable[1:], strict=False)  # which vectorises, but refuses such a write
    if isinstance(iterable, (tuple, range)) or (isinstance(iterable, np.ndarray) and iterable.ndim > 1):
        return zip(iterable[:-1], iterable[1:], strict=False)  # noqa: RUF007
    return _neighbours(iterable) if isinstance(iterable, (list, np.ndarray)) else _pairs(iterable)


def _neighbours(items: Any) -> Any:
    """Like `_pairs`, but with a length."""
    held: Any = None

    def pair(index: int, first: Any) -> Any:
        nonlocal held
        held = first if held is None else held[1], items[index]
        return held

    return map(pair, range(1, len(items)), items)


def _pairs(iterable: Any) -> Iterator[Any]:
    previous = None
    for item in iterable:
        if previous is not None:
            yield previous[0], item
        previous = (item,)


def _pool(iterable: Any) -> Any:
    """What can be gone over many times, and does not change."""
    return iterable if isinstance(iterable, (range, tuple)) else tuple(iterable)


@implements(itertools.product)
def product(*iterables: Any, repeat: int = 1) -> Any:
    return _product(tuple(_pool(iterable) for iterable in iterables) * static(repeat, "repeat"), ())


def _product(pools: Any, chosen: Any) -> Iterator[Any]:
    if not pools:
        yield chosen
    else:
        for item in pools[0]:
            yield from _product(pools[1:], (*chosen, item))


@implements(itertools.combinations)
def combinations(iterable: Any, r: int) -> Any:
    return _ascending(_pool(iterable), static(r, "the size of a combination"), 0, 1, ())


@implements(itertools.combinations_with_replacement)
def combinations_with_replacement(iterable: Any, r: int) -> Any:
    return _ascending(_pool(iterable), static(r, "the size of a combination"), 0, 0, ())


def _ascending(pool: Any, size: int, first: int, gap: int, chosen: Any) -> Iterator[Any]:
    require(size >= 0, ValueError, "r must be non-negative")
    if size == 0:
        yield chosen
    else:
        for index in range(first, len(pool)):
            yield from _ascending(pool, size - 1, index + gap, gap, (*chosen, pool[index]))


@implements(itertools.permutations)
def permutations(iterable: Any, r: int | None = None) -> Any:
    pool = _pool(iterable)
    return _distinct(pool, static(len(pool) if r is None else r, "the size of a permutation"), ())


def _distinct(pool: Any, size: int, chosen: Any) -> Iterator[Any]:
    require(size >= 0, ValueError, "r must be non-negative")
    if size == 0:
        yield tuple(pool[index] for index in chosen)
    else:
        for index in range(len(pool)):
            if index not in chosen:
                yield from _distinct(pool, size - 1, (*chosen, index))
