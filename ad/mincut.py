"""The minimum cut of a directed graph, by Dinic's algorithm."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable

Edge = tuple[Hashable, Hashable, float]


def sink_side(edges: Iterable[Edge], source: Hashable, sink: Hashable) -> set[Hashable]:
    """The nodes on the sink's side of a minimum cut; of the cuts that tie, the one nearest the source."""
    room: dict[Hashable, dict[Hashable, float]] = defaultdict(lambda: defaultdict(float))
    for tail, head, capacity in edges:
        room[tail][head] += capacity
        room[head][tail] += 0
    while sink in (level := _levels(room, source)):
        onward = {node: [head for head in room[node] if level.get(head) == depth + 1] for node, depth in level.items()}
        path = [source]
        while path:
            tail = path[-1]
            if tail == sink:
                steps = list(itertools.pairwise(path))
                flow = min(room[a][b] for a, b in steps)
                assert flow < math.inf, "no finite cut"
                for a, b in steps:
                    room[a][b] -= flow
                    room[b][a] += flow
                path = [source]
            elif not onward[tail]:
                path.pop()
                if path:
                    onward[path[-1]].pop()
            elif room[tail][onward[tail][-1]] > 0:
                path.append(onward[tail][-1])
            else:
                onward[tail].pop()
    return room.keys() - level.keys()


def _levels(room: dict[Hashable, dict[Hashable, float]], source: Hashable) -> dict[Hashable, int]:
    level, queue = {source: 0}, [source]
    for tail in queue:
        for head, capacity in room[tail].items():
            if capacity > 0 and head not in level:
                level[head] = level[tail] + 1
                queue.append(head)
    return level
