"""The changes to lists and dicts from which the prelude makes all their methods."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace

from adcc.frontend import choices, columns, heap, inactive, indexing, iteration, operators, outdating
from adcc.frontend.constants import lift
from adcc.frontend.registry import Primitive, implements
from adcc.frontend.tracer import Tracer
from adcc.frontend.values import (
    Dict,
    Limit,
    List,
    Number,
    Rows,
    Stream,
    Tuple,
    Val,
    View,
    is_static,
    python_type,
    static_value,
)
from adcc.ir import limits
from adcc.ir.intervals import interval
from adcc.ir.nodes import ZERO, Const, Value, integer
from adcc.ir.ops import Failure, Status, failure
from adcc.ir.source import CompileError

GENERIC = True
_TOO_FEW_VALUES = failure(Status.BAD_SHAPE, Limit("ValueError"), "this dict has {} keys, but there are {} values")


def _items(t: Tracer, target: Val) -> List | Rows:
    """Of a list that is about to be changed."""
    held = heap.contents(t, target)
    if not (isinstance(held, List | Rows) and python_type(held) is list):
        t.wrong_type(target, "a list")
    heap.require_changeable(target)
    return held


@implements(list.append)
@Primitive
def append(t: Tracer, target: Val, item: Val, /) -> None:
    put_back.run(t, target, inactive.entering(t, target, item))


@Primitive
def put_back(t: Tracer, target: Val, item: Val) -> None:
    """Append one of the list's own items. It only moves, so it keeps its derivative in an inactive function."""
    held = _items(t, target)
    longer = List((*held.items, item)) if isinstance(held, List) else columns.appended(t.b, held, item)
    heap.update(t, target, held, longer)


@Primitive
def truncate(t: Tracer, target: Val, count: Val) -> None:
    """Keep that many items, which is no more than there are."""
    held, length = _items(t, target), t.integer(count)
    if isinstance(held, List) and isinstance(length, Const):
        return heap.update(t, target, held, List(held.items[: length.value]))
    return heap.update(t, target, held, replace(columns.as_rows(t.b, held), length=t.b.op("extent", length)))


@Primitive
def put(t: Tracer, target: Val, index: Val, item: Val) -> None:
    move.run(t, target, index, inactive.entering(t, target, item))


@Primitive
def move(t: Tracer, target: Val, index: Val, item: Val) -> None:
    """Like `put`, for one of the list's own items."""
    target = t.present(target)
    b, position = t.b, indexing.position_in(t, index, iteration.length(t, target))
    if isinstance(target, Rows) and target.lent:
        columns.write(b, target, position, heap.lent_number(t, target.element, item))
        return outdating.outdate(t, target)
    held = _items(t, target)
    if isinstance(held, List) and isinstance(position, Const):
        items = *held.items[: position.value], item, *held.items[position.value + 1 :]
        return heap.update(t, target, held, List(items))
    rows = columns.fitted(b, columns.as_rows(b, held), item)
    columns.write(b, rows, position, item)
    return heap.update(t, target, held, rows)


def key_of(value: Val) -> Hashable:
    if not is_static(value):
        hint = "start the dict with all its keys; for keys that are integers, use a list or an array"
        raise CompileError("the key of a dict must be known at build time", hint=hint)
    if isinstance(value, Tuple):  # which may be a named one
        return tuple.__new__(value.cls, map(key_of, value.items))
    key = static_value(value)
    try:
        hash(key)
    except TypeError:
        raise CompileError("a list cannot be a key", hint="use a tuple") from None
    return key  # type: ignore[no-any-return]


def entries(t: Tracer, value: Val) -> dict[Hashable, Val]:
    held = heap.contents(t, t.present(value))
    if not isinstance(held, Dict):
        t.wrong_type(value, "a dict")
    return dict(zip(held.keys, held.items, strict=True))


def _replace_entries(t: Tracer, target: Val, new: dict[Hashable, Val]) -> None:
    heap.update(t, target, heap.contents(t, target), Dict(tuple(new.values()), tuple(new)))


def _place_of(t: Tracer, held: dict[Hashable, Val], key: Val) -> Value:
    """Of a key that may be known only at run time; -1 if it is not there."""
    if is_static(key):
        return integer(list(held).index(key_of(key)) if key_of(key) in held else -1)
    place: Value = integer(-1)
    for position, known in enumerate(held):
        equal = operators.equal(t, key, lift(t, known))
        place = t.b.op("select", equal, integer(position), place)
    return place


@implements(dict.__contains__)
@Primitive
def has_key(t: Tracer, target: Val, key: Val, /) -> Val:
    return Number(t.b.op("le", ZERO, _place_of(t, entries(t, target), key)), weak=True)


@implements(dict.__getitem__)
@Primitive
def get_entry(t: Tracer, target: Val, key: Val, /) -> Val:
    held = entries(t, target)
    place, shown = _place_of(t, held, key), repr(static_value(key)) if is_static(key) else "the key is not there"
    t.check(t.b.op("le", ZERO, place), Failure(Status.RAISED, "KeyError", (shown,)))
    return indexing.item_at(t, tuple(held.values()), place)


@implements(dict.__setitem__)
@Primitive
def set_entry(t: Tracer, target: Val, key: Val, value: Val, /) -> None:
    value = inactive.entering(t, target, value)

    def assign(known: Val) -> None:
        _replace_entries(t, target, entries(t, target) | {key_of(known): value})

    choices.distribute(t, [key], assign)


@implements(dict.__delitem__)
@Primitive
def delete_entry(t: Tracer, target: Val, key: Val, /) -> None:
    get_entry.run(t, target, key)
    _replace_entries(t, target, {known: value for known, value in entries(t, target).items() if known != key_of(key)})


def _pairs(t: Tracer, source: Val) -> list[Val]:
    """The keys are fixed, so the values in `zip(names, values)` must not run out first."""
    pairs = iteration.start(t, source)
    if isinstance(pairs, Stream) and not isinstance(pairs.length, Const):
        most = interval(pairs.length).high
        if most <= limits.UNPACKING.most:
            t.check(t.b.op("eq", pairs.length, integer(most)), _TOO_FEW_VALUES, integer(most), pairs.length)
            return iteration.unpacked(t, pairs, most)
    return iteration.unpacked(t, pairs)


@Primitive
def new_dict(t: Tracer, *sources: Val) -> Val:
    """From iterables of pairs."""
    found = {}
    for pair in [pair for source in sources for pair in _pairs(t, source)]:
        key, value = iteration.unpacked(t, pair, 2)
        found[key_of(key)] = value
    return heap.new(t, Dict(tuple(found.values()), tuple(found)))


@Primitive
def view(t: Tracer, source: Val, part: Val, cls: Val) -> Val:
    return View((source, part), static_value(cls))
