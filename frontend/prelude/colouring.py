"""From the graph of `ad/sparse/graph.py` to a pattern in CSR form, and to the plan that gives its values.

A library with a sparse mode holds one copy, without checks of indices.
"""

from __future__ import annotations

from typing import Any

import numpy as np

_MOST_ENTRIES = 2**30 - 1  # indices have 32 bits, as in Ipopt, Ceres and Eigen, and symmetry may double the entries
_SMALL_SET, _POOL_PER_NODE, _PATIENCE = 256, 8, 16


def search(graph: Any, roots: Any, columns: int) -> tuple[bool, Any, Any]:
    """The columns that each root leads to, in no order: whether they fit, where those of each start, and all."""
    nodes, rows = len(graph) // 2, len(roots)
    seen = np.zeros(columns + nodes, np.int32)  # by node: one more than the last row that reached it
    starts, found = np.zeros(rows + 1, np.int32), np.empty(4 * rows + columns, np.int32)
    stack = np.empty(nodes + 1, np.int64)
    count, steps, shortened = 0, 0, False
    for row in range(rows):
        if not shortened and steps > _PATIENCE * (nodes + count):
            _shorten(graph, roots)
            shortened = True
        if count + columns > len(found):
            larger = np.empty(2 * len(found), np.int32)
            for entry in range(count):
                larger[entry] = found[entry]
            found = larger
        stack[0], depth = roots[row], 1
        while depth:
            depth -= 1
            node = stack[depth]
            while node and seen[columns + node] <= row:
                seen[columns + node] = row + 1
                steps += 1
                if node < 0:
                    found[count] = ~node
                    count += 1
                else:
                    stack[depth] = graph[2 * node]
                    depth += 1
                    node = graph[2 * node + 1]
        if count > _MOST_ENTRIES:
            break
        starts[row + 1] = count
    return count <= _MOST_ENTRIES, starts, found


def _shorten(graph: Any, roots: Any) -> None:
    """Bypasses the unions that add nothing to a small set. Otherwise each output of a long recurrence on a few inputs
    would be traced back through all of it.
    """
    nodes = len(graph) // 2
    same, first, size = np.empty(nodes, np.int64), np.empty(nodes, np.int64), np.empty(nodes, np.int64)
    pool, used = np.empty(_POOL_PER_NODE * nodes + 2 * _SMALL_SET, np.int64), 2  # sorted sets, after two for inputs
    for node in range(1, nodes):
        same[node], size[node] = node, 0  # 0: its set is not kept
        one, i, m = _resolved(graph[2 * node], same, first, size, pool, 0)
        other, j, n = _resolved(graph[2 * node + 1], same, first, size, pool, 1)
        graph[2 * node], graph[2 * node + 1] = one, other
        if m and n:
            end, i_end, j_end = used, i + m, j + n
            while i < i_end or j < j_end:
                left, right = pool[i] if i < i_end else 0, pool[j] if j < j_end else 0
                pool[end] = min(left, right)
                i, j, end = i + int(left <= right), j + int(right <= left), end + 1
            if end - used == max(m, n):
                same[node] = one if m >= n else other
            elif end - used <= _SMALL_SET and end <= _POOL_PER_NODE * nodes:
                first[node], size[node] = used, end - used
                used = end
    for row in range(len(roots)):
        if roots[row] > 0:
            roots[row] = same[roots[row]]


def _resolved(node: int, same: Any, first: Any, size: Any, pool: Any, spare: int) -> tuple[int, int, int]:
    """The node that stands for this one, and the place and size of its set in the pool."""
    if node > 0:
        node = same[node]
    if node > 0:
        return node, first[node], size[node]
    pool[spare] = node
    return node, spare, 1


def covers(starts: Any, indices: Any, new_starts: Any, new_indices: Any, columns: int) -> bool:
    """Whether a pattern has every entry of a new one of the same shape."""
    seen, missing = np.zeros(columns, np.int32), 0
    for row in range(len(starts) - 1):
        for entry in range(starts[row], starts[row + 1]):
            seen[indices[entry]] = row + 1
        for entry in range(new_starts[row], new_starts[row + 1]):
            missing += int(seen[new_indices[entry]] <= row)
    return missing == 0


def arrange(row_blocks: Any, starts: Any, indices: Any, columns: int, symmetric: bool, width: int) -> tuple[Any, ...]:
    """Sorts and colours a pattern. A pass of forward mode takes `width` colours.

    Entry `targets[k]` is element `sources[k]` of the tangent of a leaf of the result. Those of each leaf in each pass
    have a range of `k` in `groups`.
    """
    rows = len(starts) - 1
    by_column, row_of = starts, indices
    for turn in range(2):  # transposing sorts
        by_column, row_of = starts, indices
        starts, indices = _transposed(starts, indices, rows if turn else columns)
        if symmetric and not turn:
            starts, indices = _joined(starts, indices, by_column, row_of)
    colours, count = _colours(by_column, row_of, rows, symmetric)
    passes, leaves = max(1, -(-count // width)), len(row_blocks) - 1

    entries = starts[rows]
    group_of, places = np.empty(entries, np.int32), np.empty(entries, np.int32)
    leaf_of = np.empty(rows, np.int32)
    for leaf in range(leaves):
        for row in range(row_blocks[leaf], row_blocks[leaf + 1]):
            leaf_of[row] = leaf
    for row in range(rows):
        for entry in range(starts[row], starts[row + 1]):
            at, column = row, int(indices[entry])
            if symmetric and (colours[at], at) < (colours[column], column):
                at, column = column, at
            turn = colours[column] // width
            group_of[entry] = turn * leaves + leaf_of[at]
            places[entry] = (at - row_blocks[leaf_of[at]]) * width + colours[column] - turn * width
    groups, targets = _grouped(group_of, passes * leaves)
    sources = np.empty(entries, np.int32)
    for entry in range(entries):
        sources[entry] = places[targets[entry]]
    return count, passes, starts, indices, colours, groups, sources, targets


def _grouped(keys: Any, count: int) -> tuple[Any, Any]:
    """A stable counting sort: where each key starts, and the positions in order."""
    ends, order = np.zeros(count + 2, np.int32), np.empty(len(keys), np.int32)
    for key in keys:
        ends[key + 2] += 1
    for key in range(count):
        ends[key + 2] += ends[key + 1]
    for position, key in enumerate(keys):
        order[ends[key + 1]] = position
        ends[key + 1] += 1
    return ends[: count + 1], order


def _transposed(starts: Any, indices: Any, columns: int) -> tuple[Any, Any]:
    rows = len(starts) - 1
    row_of = np.empty(starts[rows], np.int32)
    for row in range(rows):
        for entry in range(starts[row], starts[row + 1]):
            row_of[entry] = row
    new_starts, order = _grouped(indices[: starts[rows]], columns)
    for entry in range(len(order)):
        order[entry] = row_of[order[entry]]
    return new_starts, order


def _joined(starts: Any, indices: Any, other_starts: Any, other_indices: Any) -> tuple[Any, Any]:
    """The union of two square patterns."""
    rows = len(starts) - 1
    seen, new_starts = np.zeros(rows, np.int32), np.zeros(rows + 1, np.int32)
    joined, count = np.empty(int(starts[rows]) + int(other_starts[rows]), np.int32), 0
    for row in range(rows):
        for entry in range(starts[row], starts[row + 1]):
            seen[indices[entry]], joined[count] = row + 1, indices[entry]
            count += 1
        for entry in range(other_starts[row], other_starts[row + 1]):
            if seen[other_indices[entry]] <= row:
                joined[count] = other_indices[entry]
                count += 1
        new_starts[row + 1] = count
    return new_starts, joined


def _colours(starts: Any, row_of: Any, rows: int, symmetric: bool) -> tuple[Any, int]:
    """Each colour in turn takes columns that share no row, the fullest first. An empty column has colour -1.

    In a symmetric matrix a column that is known gives its row too, so later colours may collide there. A dense row then
    costs one colour.
    """
    columns = len(starts) - 1
    colours, emptiness = np.full(columns, -1, np.int32), np.empty(columns, np.int32)
    for column in range(columns):
        size, emptiness[column] = starts[column + 1] - starts[column], 32
        while size:
            size >>= 1
            emptiness[column] -= 1
    classes, waiting = _grouped(emptiness, 33)
    taken, left, count = np.full(rows, -1, np.int32), int(classes[32]), 0  # by row: the last colour that has it
    while left:
        remaining = 0
        for position in range(left):
            column = waiting[position]
            entry, end = starts[column], starts[column + 1]
            while entry < end and taken[row_of[entry]] != count:
                entry += 1
            if entry < end:
                waiting[remaining] = column
                remaining += 1
                continue
            colours[column] = count
            for entry in range(starts[column], end):
                if not (symmetric and 0 <= colours[row_of[entry]] < count):
                    taken[row_of[entry]] = count
        left, count = remaining, count + 1
    return colours, count
