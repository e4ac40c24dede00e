"""Subscripts, read and written."""

import itertools

import numpy as np
import pytest
from running import assert_all_match_cpython, assert_matches_cpython, each

from adcc import f64

BOUNDS = [-5, -3, -1, 0, 1, 3, 4]
VECTORS = [np.arange(float(n)) for n in (0, 1, 3)]
CUBE = np.arange(24.0).reshape(2, 3, 4)


def test_run_time_slices():
    cases = list(itertools.product(VECTORS, BOUNDS, BOUNDS, [-2, -1, 0, 1, 3]))
    assert_all_match_cpython(lambda x, i, j, k: (x[i:j:k], x[i::k], x[:j:k], x[::k], x[i:j], x[i:j:-1]), cases)


@pytest.mark.parametrize("step", [None, 2, -1, -2])
def test_constant_slices(step):
    slices = tuple(slice(*ends, step) for ends in itertools.product([None, *BOUNDS], repeat=2))

    def free(x):
        return tuple(x[part] for part in slices)

    def fixed(x: f64[3]):
        return free(x)

    assert_all_match_cpython(free, [(x,) for x in VECTORS])
    assert_matches_cpython(fixed, VECTORS[-1])


def test_huge_bounds():
    huge = [-(2**63), -(2**62), 2**62, 2**63 - 1]
    cases = list(itertools.product(VECTORS, huge, huge, [1, -1, 2**62, -(2**62)]))
    assert_all_match_cpython(lambda x, i, j, k: (x[i:j:k], x[i::k], x[:j:k], x[i:-2], x[-2:j:-1]), cases)


@each(
    lambda x, i: x[i],
    lambda x, i: x[::-1][i],
    lambda x, i: x[np.int32(i)],
    lambda x, i: x[np.array(i)],
    lambda x, i: x[[0, i]],
    lambda x, i: (1.5, 2.5, 4.0)[i],
    lambda x, i: [x, 2 * x, x[::-1]][i],
    lambda x, i: range(2, 11, 3)[i],
    lambda x, i: np.array(range(9)[i::2]),
)
def test_run_time_index(f):
    assert_all_match_cpython(f, list(itertools.product(VECTORS, BOUNDS)))


PARTS = [1, slice(None, None, -2), None, ..., [1, 0, -1], np.array([[0], [1]])]
SUBSCRIPTS = [
    index
    for count in (0, 1, 2, 3)
    for index in itertools.product(PARTS, repeat=count)
    if sum(part is ... for part in index) < 2
]


@pytest.mark.parametrize("start", range(0, len(SUBSCRIPTS), 27))
def test_every_kind_of_subscript(start):
    subscripts = tuple(SUBSCRIPTS[start : start + 27])

    def written(a, index):
        a = a.copy()
        a[index] = -np.arange(a[index].size).reshape(a[index].shape)
        return a

    assert_matches_cpython(lambda a: tuple((a[index], written(a, index)) for index in subscripts), CUBE)


def shift(x):
    x[1:] = x[:-1]


def reverse(x):
    x[:] = x[::-1]


def update(x):
    x[2:] *= x[:-2]
    x += x[::-1]
    x -= x[1]


def swap(x):
    x[0], x[-1] = x[-1], x[0]
    x[:2], x[2:4] = x[2:4], x[:2]


def transpose(x):
    a = x.reshape(2, 2)
    a[...] = a.T
    a += a[0]
    a.T[0] = a[0]


def repeated(x):
    x[[0, 0, 1]] += [1, 2, 3]
    x[[3, 3]] = x[:2]


def own_indices(x):
    order = np.array([1, 2, 3, 0])
    order[order] = [3, 2, 1, 0]
    return order


def through_rows(x):
    for row in x.reshape(2, 2):
        row *= row[0]


def converting(x):
    whole = np.zeros(4, np.int32)
    whole[:] = -x / 2
    whole[0] = 2.9
    x[1:] = True
    x[:1] = np.array([[[5]]])
    return whole


def rebinding(x):
    y = x
    y = y + 1
    y += 1
    first = x[0]
    first += 1
    return y, first


@each(shift, reverse, update, swap, transpose, repeated, own_indices, through_rows, converting, rebinding)
def test_writes(f):
    assert_matches_cpython(f, np.array([2.0, 3.0, 5.0, 7.0]))


def test_failing_writes():
    def f(x, i, n, value):
        x[i] = value
        x[[0, i + 1]] = np.ones(n)

    x = np.zeros(3, int)
    assert_all_match_cpython(f, [(x, 1, 2, 1.5), (x, 3, 2, 1.5), (x, 2, 2, 1.5), (x, 0, 3, 1.5), (x, 0, 1, np.nan)])


def test_bounds_that_are_none_on_some_paths():
    def f(x, k):
        return x[: -k or None], x[k or None :: -1], x[:: k or None], list(x)[k or None : -k or None]

    assert_all_match_cpython(f, [(np.arange(5.0), k) for k in (0, 1, -2, 7)])
