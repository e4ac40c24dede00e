"""The search of a directed graph that is given as a list of edges."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import TypeVar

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
