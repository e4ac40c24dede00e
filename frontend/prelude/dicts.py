"""The methods of dicts, whose keys are known at build time."""

from __future__ import annotations

import itertools
import operator
from typing import Any

from adcc.frontend.containers import new_dict, view
from adcc.frontend.registry import implements

GENERIC = True
_ABSENT = object()
_KEYS, _VALUES, _ITEMS = type({0: 0}.keys()), type({0: 0}.values()), type({0: 0}.items())


def _pairs(source: Any) -> Any:
    return source.items() if isinstance(source, dict) else source


@implements(dict, dict.copy)
def dict_(source: Any = (), /, **named: Any) -> Any:
    return new_dict(_pairs(source), named.items())


@implements(dict.fromkeys)
def from_keys(keys: Any, value: Any = None, /) -> Any:
    return new_dict((key, value) for key in keys)


@implements(dict.keys)
def keys(source: Any, /) -> Any:
    return view(source, lambda _, key: key, _KEYS)


@implements(dict.values)
def values(source: Any, /) -> Any:
    return view(source, operator.getitem, _VALUES)


@implements(dict.items)
def items(source: Any, /) -> Any:
    return view(source, lambda held, key: (key, held[key]), _ITEMS)


@implements(dict.get)
def get(source: Any, key: Any, default: Any = None, /) -> Any:
    return source[key] if key in source else default  # noqa: SIM401


@implements(dict.setdefault)
def set_default(target: Any, key: Any, default: Any = None, /) -> Any:
    if key not in target:
        target[key] = default
    return target[key]


@implements(dict.pop)
def pop(target: Any, key: Any, default: Any = _ABSENT, /) -> Any:
    if key not in target and default is not _ABSENT:
        return default
    value = target[key]
    del target[key]
    return value


@implements(dict.update)
def update(target: Any, source: Any = (), /, **named: Any) -> None:
    for key, value in itertools.chain(_pairs(source), named.items()):
        target[key] = value


@implements(dict.__or__)
def union(a: Any, b: Any, /) -> Any:
    return {**a, **b} if isinstance(b, dict) else NotImplemented


@implements(dict.__ior__)
def union_in_place(target: Any, source: Any, /) -> Any:
    target.update(source)
    return target


@implements(dict.__eq__)
def equal(a: Any, b: Any, /) -> Any:
    if not isinstance(b, dict):
        return NotImplemented
    return len(a) == len(b) and all(key in b and a[key] == b[key] for key in a)
