"""Searches of directed graphs. Each visits a node once, though the paths to it may be exponentially many."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

from adcc.ir.nodes import Value

_Node = TypeVar("_Node", bound=Hashable)


def reached(starts: Iterable[_Node], edges: Iterable[tuple[_Node, _Node]]) -> set[_Node]:
    following = defaultdict(list)
    for source, target in edges:
        following[source].append(target)
    found, pending = set(), list(starts)
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            pending += following[node]
    return found


def expanded(start: _Node, parts: Callable[[_Node], Iterable[_Node]]) -> list[_Node]:
    """A node, its parts, theirs and so on."""
    found, seen = [start], {start}
    for node in found:  # grows as it goes
        for part in parts(node):
            if part not in seen:
                seen.add(part)
                found.append(part)
    return found


def sources(value: Value, through: Callable[[Value], Sequence[Value] | None]) -> list[Value]:
    """What is left of a value when it is taken apart for as long as `through` gives parts."""
    return [each for each in expanded(value, lambda each: through(each) or ()) if not through(each)]
