"""The minimum cut of a directed graph, by a variant of Dinic's algorithm."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable

Edge = tuple[Hashable, Hashable, float]
_Room = dict[int, dict[int, float]]  # how much more can flow from each node to each of its neighbours
_SOURCE, _SINK = 0, 1


def sink_side(edges: Iterable[Edge], source: Hashable, sink: Hashable) -> set[Hashable]:
    """The nodes on the sink's side of a minimum cut; of the cuts that tie, the one nearest the source."""
    numbers = {source: _SOURCE, sink: _SINK}  # which hash faster
    room: _Room = defaultdict(lambda: defaultdict(float))
    for *ends, capacity in edges:
        tail, head = (numbers.setdefault(node, len(numbers)) for node in ends)
        room[tail][head] += capacity
        room[head][tail] += 0
    while _SINK in (onward := _layers(room)):
        _saturate(room, onward)
    return {node for node, number in numbers.items() if number in room and number not in onward}


def _layers(room: _Room) -> dict[int, list[int]]:
    """For each node that the source reaches, its neighbours that are one step further.

    The sink counts as further than all, so that one round serves paths of every length.
    """
    level, queue, onward = {_SOURCE: 0}, [_SOURCE], {}
    for tail in queue:
        heads: list[int] = []
        onward[tail], depth = heads, level[tail] + 1
        for head, capacity in room[tail].items():
            if capacity > 0:
                if head == _SINK:
                    onward[_SINK] = []
                elif head not in level:
                    level[head] = depth
                    queue.append(head)
                elif level[head] != depth:
                    continue
                heads.append(head)
    return onward


def _saturate(room: _Room, onward: dict[int, list[int]]) -> None:
    """Sends flow until each path through the layers has a full edge."""
    path = [_SOURCE]
    while path:
        tail = path[-1]
        if tail == _SINK:
            steps = list(itertools.pairwise(path))
            flow = min(room[a][b] for a, b in steps)
            assert flow < math.inf, "no finite cut"
            for a, b in steps:
                room[a][b] -= flow
                room[b][a] += flow
            path = [_SOURCE]
        elif not onward[tail]:
            path.pop()
            if path:
                onward[path[-1]].pop()
        elif room[tail][onward[tail][-1]] > 0:
            path.append(onward[tail][-1])
        else:
            onward[tail].pop()
