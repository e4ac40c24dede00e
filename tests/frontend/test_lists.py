"""Lists and dicts: against CPython, and with gradients in every mode."""

import bisect
import heapq
import itertools

import numpy as np
from checking import check
from running import assert_all_match_cpython, assert_refused, each

X = np.array([0.5, -1.25, 2.0, 0.75, 1.5])
CASES = [(X, 3), (X, 0), (-X, 1), (X[:4], 4), (np.sin(np.arange(40.0)) + 0.5, 37)]
WEIGHTS = {"a": 2.0, "b": 3.0}
BY_ORDER = {0: 1.5, 3: -2.0}


def weighted(items):
    return sum((i + 1) * v for i, v in enumerate(items))


def grown(x, n):
    items = []
    for i in range(n):
        items.append(x[i] * (items[-1] if items else 1.0))
    return weighted(items) + len(items) + x[0]


def filtered(x, n):
    return weighted([v * w for v in x if v > 0 for w in x[:n]]) + x[0]


def trajectory(x, n):
    states = [x]
    for _ in range(n):
        states.append(np.sin(states[-1]) * states[0])
    return np.sum(np.array(states) ** 2) + states[n // 2][1]


def ragged(x, n):
    rows = [x[: i + 1] * i for i in range(n)]
    for row in rows:
        row[0] *= x[1]
    return weighted(row @ row for row in rows) + x[0]


def nested(x, n):
    table = [[0.0] * (i + 1) for i in range(n)]
    for i in range(n):
        for j in range(i + 1):
            table[i][j] += x[j] * (table[i - 1][j - 1] + 1 if i and j else 1.0)
    return weighted(weighted(row) for row in table) + x[0]


def one_row_many_times(x, n):
    table = [[]] * n
    for i in range(n):
        table[i].append(x[i])
    return weighted(weighted(row) for row in table) + x[0]


def shrunk(x, n):
    stack, total = list(x), x[0]
    while len(stack) > n:
        total = total * stack.pop() + (stack.pop(0) if len(stack) > 2 else 0.0)
    stack.insert(1, total)
    stack.insert(-100, x[1])
    del stack[-1]
    return weighted(stack)


def swapped(x, n):
    old = [x[0]]
    for i in range(n):
        new = []
        for v in old:
            new.append(np.tanh(v * x[i]))
        new += [x[i]]
        old = new
    return weighted(old)


def sliced(x, n):
    items = [v * v for v in x]
    part = items[1:n] + items[::-2]
    part[0] = x[0]
    part[1:2] = [x[1], x[2], x[3]]
    part.reverse()
    del part[::3]
    first, *middle, last = part + items
    return weighted(items) + weighted(middle) * first + last


def aliased(x, n):
    a, b = [x[0]], [x[1]]
    chosen = a if n > 1 else b
    chosen.extend(chosen)
    chosen *= 2
    return weighted(a) - weighted(b) + (chosen is a)


def placeholders(x, n):
    slots = [None] * n
    for i in range(0, n, 2):
        slots[i] = x * x[i]
    return sum(slot.sum() for slot in slots if slot is not None) + x[0]


def fixed_and_mixed(x, n):
    items = [x, n]
    items.append((x[0], "text"))
    items[1] = x[1] * n
    for i in range(2):
        items.append(x if i else 1.0)
    return items[0][2] * items[1] + items[2][0] + items.pop()[3] + len(items)


def written_at_a_run_time_index(x, n):
    bins = [0, 0, 0]
    for i in range(n):
        bins[i % 3] += x[i] ** 2
    return weighted(bins) + x[0]


def in_order(x, n):
    pairs = sorted((abs(v), i) for i, v in enumerate(x))
    items = list(x[:n])
    items.sort(key=lambda v: v > 0, reverse=True)
    return weighted(v * i for v, i in pairs) + weighted(items) + weighted(sorted([3, 1, 2]))


def searched(x, n):
    numbers = [i * i % 5 for i in range(n)]
    numbers.append(4)
    found = numbers.index(4) + 10 * numbers.count(1) + 100 * (0 in numbers) + 1000 * (numbers == [0, 4])
    numbers.remove(4)
    return x[0] * found + (numbers < [0, 1, 4, 5]) + len(tuple(numbers))


def out_of_range(x, n):
    return list(x[:n])[2]


def paths(x, depth, path):
    if depth == 0:
        return weighted(path)
    return paths(x, depth - 1, [*path, x[depth - 1]])


def collect(x, n, found):
    if n > 0:
        found.append(x[n - 1] ** 2)
        collect(x, n - 1, found)
    return found


def recursions(x, n):
    return paths(x, n, []) + weighted(collect(x, n, [])) + x[0]


def scaled(v, *rest, gain=1.0, **others):
    return gain * (v + sum(rest)) + others.get("offset", 0.0) + len(others)


def dicts(x, n):
    state = {"total": 0.0, **WEIGHTS}
    state["last"] = x[0]
    for i in range(n):
        state["a" if x[i] > 0 else "b"] *= x[i]
        state.update(last=x[i], total=state["total"] + state["last"])
    squares = {key: value**2 for key, value in state.items() if key != "last"}
    options = dict(gain=squares.pop("a"), offset=BY_ORDER.get(n, 7.0))  # noqa: C408
    return scaled(*squares.values(), **options, other=None) + ("b" in state) + (n in {1, 4})


def missing_key(x, n):
    return x[0] * BY_ORDER[n]


def resized_by_their_loops(x, n):
    queue, items = [0], x.tolist()
    for i in queue:
        if i < n - 1:
            queue.append(i + 1)
    for i, v in enumerate(items):
        if v > 0.6:
            del items[i]
    return weighted(x[i] for i in queue) * weighted(items)


def views_of_a_dict(x, n):
    state = {"a": x[0], "b": x[1]}
    values, total = state.values(), 0.0
    for _, v in state.items():
        state["b"] = v * n
        total += v
    state["c"] = x[2]
    return total * weighted(values) + len(values) + ("c" in state.keys())  # noqa: SIM118


def formatted_keys(x, n):
    weights = {f"w{i}": x[i] for i in range(2)}
    return sum(weights["{}{k:d}".format("w", k=i)] ** 2 for i in range(2)) + len({1, 2})


def unzipped(x, n):
    values, rows = zip(*((v, x * v) for v in x[:n]), strict=True)
    columns = zip(*[x[i:] for i in range(n)], strict=False)
    padded = itertools.zip_longest(x, values, fillvalue=2.0)
    return weighted(values) * rows[-1][0] + weighted(map(weighted, columns)) + weighted(a * b for a, b in padded)


def kept_in_order(x, n):
    heap, done = [abs(v) for v in x], [0.9]
    heapq.heapify(heap)
    for _ in range(n):
        bisect.insort(done, least := heapq.heappop(heap))
        heapq.heappush(heap, 1.7 * least)
    return weighted(heap) + weighted(done) * bisect.bisect_left(done, 0.9)


class Impulse:
    def __init__(self, size):
        self.size = size


def events_in_a_heap(x, n):
    queue, total = [], x[0]
    for count in range(n):
        heapq.heappush(queue, (count % 2, count, Impulse(x[count]), lambda v, k=count: v + x[k]))
    while queue:
        _, _, impulse, react = heapq.heappop(queue)
        total = react(total / 2) + impulse.size
    return total


STOPS = [1.0, 2.0]


def empty_or_from_the_module(x, n):
    return x[0] * sum(STOPS if n else [])


MODELS = (
    *(events_in_a_heap, empty_or_from_the_module),
    *(resized_by_their_loops, views_of_a_dict, formatted_keys, unzipped, kept_in_order),
    *(grown, filtered, trajectory, ragged, nested, one_row_many_times, shrunk, swapped, sliced, aliased, placeholders),
    *(fixed_and_mixed, written_at_a_run_time_index, in_order, searched, out_of_range, recursions, dicts, missing_key),
)


@each(*MODELS)
def test_values(f):
    assert_all_match_cpython(f, CASES)


@each(*MODELS)
def test_gradients(f):
    check(f, X, 3)


def test_gradients_survive_the_growth_of_a_list():
    check(trajectory, X, 20)


def test_a_tie_that_is_left_to_items_without_an_order():
    def f(x, n):
        return (1, Impulse(x[0])) < (n, Impulse(x[1])), (n, None, 1) > (1, None, 0)

    assert_all_match_cpython(f, [(X, 0), (X, 1), (X, 2)])


def test_an_empty_list_or_one_among_the_arguments():
    def f(rows):
        longest = []
        for row in rows:
            if len(row) > len(longest):
                longest = row
        rows[1][0] = 8.0
        return sum(longest)

    assert_all_match_cpython(f, [([[1.0], [2.0, 3.0]],), ([[1.0], [2.0]],)])


def test_a_run_time_list_of_mixed_kinds_is_refused():
    def f(x, n):
        items = [x for _ in range(n)]
        items.append(1.0)

    assert_refused(f, "mixes f64[:] and float", at="items.append(1.0)", hint="one type", args=[X, 1])


def test_a_key_that_is_not_known_is_refused():
    def f(n):
        table = {}
        table[n] = 1.0

    assert_refused(f, "must be known at build time", at="table[n]", args=[1])
