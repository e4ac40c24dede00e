"""What stays true of a value, and of effects, where paths meet or code is traced more than once."""

import functools
import itertools
import sys
from dataclasses import dataclass

import numpy as np
import pytest
from checking import check
from running import assert_all_match_cpython, assert_refused, each, run_interpreted, translated

from adcc.frontend import outlining
from adcc.ir.interpreter import Failed

X = np.array([0.5, -2.0, 3.0, 1.5])
CASES = [(X, n) for n in (0, 2, 5)]


@dataclass
class Material:
    stiffness: float


@dataclass
class Holder:
    held: object


MATERIALS = [Material(float(k)) for k in range(6)]
STEEL, WOOD = MATERIALS[:2]


def a_tuple_that_grows(x, n):
    stages = ()
    for i in range(3):
        x[0] *= x[3]
        stages += (x[i],)
    return stages


def a_rank_that_grows(x, n):
    h = x
    for _ in range(3):
        x *= 2
        h = h[None]
    return h


def a_reduction_that_grows(x, n):
    def step(stages, i):
        x[0] += x[1]
        return (*stages, x[i])

    return functools.reduce(step, range(3), ())


@each(a_tuple_that_grows, a_rank_that_grows, a_reduction_that_grows)
def test_a_loop_that_must_be_unrolled_runs_its_first_iteration_once(f):
    check(f, X, 2)


TABLEAU = np.array([[0.0, 0.0, 0.0], [0.5, 0.0, 0.0], [-1.0, 2.0, 0.0]])


def stages_by_index(x, n):
    slopes = np.zeros((3, len(x)))
    for i in range(3):
        slopes[i] = np.sin(x + sum(TABLEAU[i, j] * slopes[j] for j in range(i)))
    return slopes


def stages_by_slice(x, n):
    slopes = np.zeros((3, len(x)))
    for i, row in enumerate(TABLEAU):
        shift = 0
        for weight, slope in zip(row[:i], slopes, strict=False):
            shift += weight * slope
        slopes[i] = np.sin(x + shift)
    return slopes


@each(stages_by_index, stages_by_slice)
def test_the_first_stage_of_a_step_has_an_empty_sum(f):
    check(f, X, 2)


def a_pattern_that_fails_late(x, n):
    v = x[0]
    match x[1], n:
        case v, 0:
            return 2 * v
        case _:
            return v


def one_name_with_several_types(x, n):
    match n, x[0], x:
        case 0, _, v:
            return v[0]
        case 2, v, _ if v > 0:
            return v
        case v, _, _:
            return x[v % 2]


def a_guard_that_fails(x, n):
    v = -1
    match n:
        case v if (v := v + 1) > 3:
            return 10 * v
    return v


def removing_backwards(x, n):
    items, seen = list(x), 0.0
    for i, item in enumerate(reversed(items)):
        seen = 2 * seen + item
        if i == n:
            del (items[-1], items[-1])
    return seen, items


def a_search_for_none(x, n):
    best = None
    for i in range(n):
        if best == None:  # noqa: E711
            best = x * i, i
    return best != None, None in (None, x)  # noqa: E711


class Source:
    def __init__(self, x, gain):
        def scaled():
            for item in x:
                yield gain * item

        self.items = scaled()


def an_iterator_in_an_outer_variable(x, n):
    items = None

    def start(gain):
        nonlocal items
        items = (gain * item for item in x)

    start(n)
    return sum(items)


def an_iterator_in_a_closure(x, n):
    def reader(gain):
        items = (gain * item for item in x)
        return lambda: next(items)

    read = reader(n)
    return read() - read()


def a_substring_that_may_be_none(x, n):
    axes = "xy" if n else None
    return axes is not None and axes in "xyz"


def a_recursion_beside_other_closures(x, n):
    deepest: float
    items = iter(x)

    def descend(levels):
        nonlocal deepest
        if levels > 0:
            descend(levels - 1)
        else:
            deepest = x[0]

    descend(n)
    return deepest + (lambda: sum(items))()


def a_large_sentinel(x, n):
    least = first = sys.maxsize
    for i in np.arange(1, n + 1, dtype=np.int32):
        least = min(least, i)
        if i < first:
            first = i
    return int(least), int(first)


def stiffened(material, n):
    return stiffened(material, n - 1) + material.stiffness if n > 0 else 10.0 * (material is STEEL)


def total(material, n):
    return total(material, n - 1) + material.stiffness if n > 0 else 0.0


@each(
    a_pattern_that_fails_late,
    one_name_with_several_types,
    a_guard_that_fails,
    removing_backwards,
    a_search_for_none,
    an_iterator_in_an_outer_variable,
    an_iterator_in_a_closure,
    a_substring_that_may_be_none,
    a_recursion_beside_other_closures,
    a_large_sentinel,
    lambda x, n: sum(Source(x, n).items),
    lambda x, n: (n in itertools.count(), 3.0 in (x[i] for i in range(9))),
    lambda x, n: {i: x[0] * i for i in range(20)}[n],
    lambda x, n: ((x[0], n) < (x[1], n)) + ((x[1], n) < (x[2], n)) + ((x[1], n) < (x[0], n)),
    lambda x, n: (stiffened(STEEL, n), stiffened(WOOD, n), stiffened(Material(1.0), n)),
    lambda x, n: [total(material, n) for material in MATERIALS],
)
def test_values(f):
    assert_all_match_cpython(f, CASES)


def test_a_large_function_that_cannot_stay_a_call_is_inlined(monkeypatch):
    def neighbours(x):
        x[0] += 1
        return zip(x, x[1:], strict=False)  # noqa: RUF007

    def f(x, n):
        return [sum(a * b for a, b in neighbours(x)) for _ in range(3)]

    monkeypatch.setattr(outlining, "_LARGE", 0)
    monkeypatch.setattr(outlining, "_INLINING_BUDGET", 0)
    assert_all_match_cpython(f, CASES)


def test_a_recursion_that_is_refused_in_a_loop_is_refused_when_that_is_unrolled():
    def summed(a, levels, axis):
        return summed(2 * a, levels - 1, axis) if levels else a.sum(axis=axis)

    def f(x, n):
        return [summed(np.outer(x, x), n, 0)[0] if n else 1.0 for _ in range(20)]

    assert_refused(f, "must be known at build time", at="a.sum(axis=axis)", args=CASES[0])


def test_a_dict_of_names_and_an_array():
    def f(x):
        rates = dict(zip(("birth", "death", "harvest"), x, strict=False))
        return rates["birth"] * rates["harvest"]

    check(f, X)
    with pytest.raises(Failed, match="has 3 keys, but there are 2 values"):
        run_interpreted(*translated(f, X), X[:2])


def test_an_int_that_does_not_fit_the_other_path():
    def f(n):
        return n if n > 1 else np.int32(1)

    assert run_interpreted(*translated(f, 0), 7) == 7
    with pytest.raises(Failed, match="does not fit in the int32"):
        run_interpreted(*translated(f, 0), 2**40)


def test_an_object_of_the_module_is_not_taken_for_one_like_it():
    def replaced(n):
        holder = [Holder(STEEL), Holder(STEEL)][n]
        holder.held = WOOD
        return holder.held is STEEL

    assert_refused(replaced, "has no identity", at="holder.held is STEEL", args=[1])
    assert_refused(lambda n: [stiffened(m, n) for m in MATERIALS], "has no identity", at="material is STEEL", args=[1])
