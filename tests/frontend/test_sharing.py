"""Where CPython shares an object and compiled code has a copy, a program that could tell is refused."""

import copy
import functools
import math
from dataclasses import dataclass

import numpy as np
import pytest
from running import assert_all_match_cpython, assert_matches_cpython, assert_refused, each, translated

import adcc
from adcc.ir.source import CompileError

X, Z = np.array([1.0, 2.0, 3.0]), np.zeros(3)


@adcc.inactive
def inactive(value):
    return value


@adcc.custom
def with_rules(value):
    return value


@with_rules.reverse
def _(config, kept, seed, value):
    return (seed,)


@dataclass
class Body:
    mass: float
    position: np.ndarray


def through_an_inactive_function(items, n):
    same = inactive(items)
    items[0] = 5.0
    return same[0]


def through_two_copies(items, n):
    same = inactive(adcc.stop_gradient(items))
    items[0] = 5.0
    return same[0]


def through_rules(items, n):
    pair = [items[0], items[1]]
    same = with_rules(pair)
    pair[0] = 5.0
    return same[0]


def a_part_through_rules(items, n):
    body = Body(items[0], X)
    (same,) = with_rules([body])
    if n:
        body.mass = 5.0
    return same.mass


def through_stop_gradient(items, n):
    named = {"a": items[0]}
    same = adcc.stop_gradient(named)
    named["a"] = 5.0
    return same["a"]


def an_object_in_memory(items, n):
    bodies = [Body(item, X) for item in items]
    same = adcc.stop_gradient(bodies)
    bodies[n].mass = 5.0
    return same[0].mass


def meeting_none(items, n):
    same = items if n else [None]
    items[0] = 5.0
    return same[0]


def promoted(items, n):
    same = items if n else [1j]
    items[0] = 5.0
    return same[0].real


def kept_in_a_list(items, n):
    lists = [[None] for _ in range(n)]
    lists.append(items)
    items[0] = 5.0
    return lists[n][0]


def from_an_earlier_iteration(items, n):
    pair, total = [items[0], items[1]], 0.0
    same = [0.0, 0.0]
    for _ in range(n):
        pair[0] += 1.0
        total += same[0]
        same = with_rules(pair)
    return total


def while_it_is_iterated_over(items, n):
    total = 0.0
    for item in inactive(items):
        items[1] = 5.0
        total += item
    return total


def changed_in_a_recursion(items, n):
    same = inactive(items)
    clear_below(items, n)
    return same[0]


def clear_below(items, n):
    items[n] = 0.0
    if n:
        clear_below(items, n - 1)


@each(
    through_an_inactive_function,
    through_two_copies,
    through_rules,
    a_part_through_rules,
    through_stop_gradient,
    an_object_in_memory,
    meeting_none,
    promoted,
    kept_in_a_list,
    from_an_earlier_iteration,
    while_it_is_iterated_over,
    changed_in_a_recursion,
)
def test_a_copy_cannot_be_read_after_its_original_changes(f):
    with pytest.raises(CompileError, match="misses the change to its original at test_sharing"):
        translated(f, [1.0, 2.0], 1)


def read_before_the_change(items, n):
    items[1] = 4.0
    same, optional = inactive(items), items if n else [None]
    total = same[1] + (optional[0] or 0.0)
    items[0] = 5.0
    return total


def copied_in_each_iteration(items, n):
    pair = [items[0], items[1]]
    for _ in range(n):
        same = with_rules(pair)
        pair[0] = same[0] * 2
        pair[1] = same[1] + 1
        items[0] += inactive(items)[1]
    return pair


def each_item_before_its_change(items, n):
    pair = [items[0], items[1]]
    for at, item in enumerate(adcc.stop_gradient(pair)):
        pair[at] = n * item
    return pair


def iterated_over_before_a_loop_of_changes(items, n):
    total = sum(adcc.stop_gradient(items))
    for _ in range(n):
        items[0] += total
    return total


def another_field(items, n):
    body = Body(items[0], X)
    same = adcc.stop_gradient(body)
    body.mass = 5.0
    return same.position * body.mass


def a_new_list_in_each_iteration(items, n):
    history = []
    for step in range(n):
        row = []
        row.append(items[0] * step)
        history.append(adcc.stop_gradient(row))
    return sum(row[0] for row in history) + 0.0


def an_explicit_copy(items, n):
    old = list(inactive(items))
    items[0] = 5.0
    return old[0]


def joined_without_a_copy(items, n):
    same = items if n else [0.5]
    items[0] = 5.0
    return same[0]


@each(
    read_before_the_change,
    copied_in_each_iteration,
    each_item_before_its_change,
    iterated_over_before_a_loop_of_changes,
    another_field,
    a_new_list_in_each_iteration,
    an_explicit_copy,
    joined_without_a_copy,
)
def test_a_copy_that_misses_nothing(f):
    assert_all_match_cpython(f, [([1.0, 2.0], n) for n in (0, 3)])


def test_deepcopy_keeps_an_array_of_the_module_shared():
    def f(x):
        first, same, view = copy.deepcopy([Z, Z, Z[:]])
        first += x
        return same, view

    assert_matches_cpython(f, X)


def test_deep_copies_of_a_repeated_array_can_only_be_read():
    def f(x, n):
        rows = copy.deepcopy([x] * n)
        rows[0][0] = 5.0
        return rows[1]

    def apart(x, n):
        rows = copy.deepcopy([x * k for k in range(n)])
        rows[0][0] = 5.0
        return rows[1]

    assert_refused(f, "may share its memory", at="rows[0][0]", args=[X, 2])
    assert_matches_cpython(apart, X, 2)
    assert_matches_cpython(lambda x, n: copy.deepcopy([x] * n)[1], X, 2)


@functools.cache
def grid(n):
    return np.linspace(0.0, 1.0, n), [n, 2 * n]


def test_a_cached_result_can_only_be_read():
    def writes(n):
        grid(n)[0][0] = 5.0
        return grid(n)[0]

    def appends(n):
        grid(n)[1].append(0)
        return len(grid(n)[1])

    assert_matches_cpython(lambda n: grid(n)[0] * grid(n)[1][1], 3)
    assert_refused(writes, "read-only", at="grid(n)[0][0]", args=[3])
    assert_refused(appends, "functools.cache", at="grid(n)[1].append(0)", args=[3])


RATES = [0.5, 2.0]


@functools.cache
def rates():
    return RATES


def test_a_cached_object_of_the_module_keeps_its_identity():
    assert_matches_cpython(lambda n: rates()[n] if rates() is RATES else 0.0, 1)


def test_flat_is_iterated_over_once():
    def f(x):
        items = x.flat
        return sum(items) + sum(items)

    with pytest.raises(CompileError, match="iterated over already"):
        translated(f, X)


def removes_an_array(x, y):
    arrays = [x, y]
    arrays.remove(x)
    return arrays


def removes_an_object(x, y):
    first = Body(1.0, x)
    bodies = [first, Body(2.0, y)]
    bodies.remove(first)
    return bodies[0].position


@each(
    removes_an_array,
    removes_an_object,
    lambda x, y: ([x, y].index(x), x in [x, y], [x, x].count(x), (x, y) == (x, y), Z in (Z, x)),
    lambda x, y: [x, y].index(y),
    lambda x, y: x[:] in [x, y],
)
def test_a_sequence_finds_the_same_array(f):
    assert_matches_cpython(f, X, -X)


def test_a_constant_nan_keeps_its_sign():
    assert_matches_cpython(lambda x: (math.copysign(x, -math.nan), math.copysign(x, math.nan)), 2.0)
    assert_matches_cpython(lambda x: np.copysign(x, -np.float32("nan")), np.float32(2.0))
