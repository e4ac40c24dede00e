"""Programs at the edge of what a pass may change, compared with CPython."""

import numpy as np
import pytest
from backends import Interpreted, compiled
from checking import check
from running import each

import adcc

X = np.linspace(0.3, 1.7, 7)


def written_through_a_list(x):
    rows, last = [x * i for i in range(len(x))], 2 * x
    rows.append(last)
    last[0] = 1.0
    rows[-1][0] = x[1]
    return last[0] + rows[2][1]


def written_behind_a_list(x):
    rows, first = [x * i for i in range(len(x))], 2 * x
    rows[0] = first
    row = rows[0]
    row[0] = 1.0
    first[0] += x[1]
    first[0] = x[2]
    return row[0] + rows[2][1]


@each(written_through_a_list, written_behind_a_list)
def test_a_write_shows_under_both_names_of_an_array(f):
    check(f, X)


@pytest.mark.parametrize("penalised", [False, True])
def test_a_branch_adds_two_earlier_sums(penalised):
    def f(x, penalised):
        fit, prior = np.sum(x * x), np.sum(x)
        return fit + prior + np.sum(np.abs(x)) if penalised else fit + prior

    check(f, X, penalised)


def past_the_largest(x, smooth):
    largest = np.max(x) if smooth else np.min(x)
    return (largest - x[-1]) + np.exp(-x[0]) if smooth else largest


def past_the_product(x, smooth):
    product = np.prod(x)
    return (product - x[-1]) + np.exp(-x[0]) if smooth else product


@each(past_the_largest, past_the_product)
def test_additions_to_what_is_no_sum_keep_their_order(f):
    args = np.array([1.0, 1e20]), True
    assert Interpreted(compiled(f, *args)).primal(args) == pytest.approx(f(*args))


def test_a_branch_rounds_what_follows_from_a_sum():
    def f(x, coarse):
        norm = np.sqrt(np.sum(x * x))
        return (norm + 2.0**52) - 2.0**52 + np.exp(-x[0]) if coarse else norm

    assert Interpreted(compiled(f, X, True)).primal((X, True)) == pytest.approx(f(X, True))


def rows_in_turn(x, rows):
    total = 0.0
    for i in range(rows):
        for j in range(32):
            assert x[32 * i + j] > 0
            total += x[32 * i + j]
    return total


def rows_in_scratch(x, rows):
    scratch, total = np.zeros(len(x)), 0.0
    for scale in x[:2]:
        for i in range(rows):
            for j in range(32):
                scratch[32 * i + j] = scale * j
        for i in range(rows):
            for j in range(32):
                total += scratch[32 * i + j] ** 2
    return total


def rows_on_threads(x, rows):
    sums = x.copy()
    for k in adcc.prange(len(x)):
        for i in range(rows):
            assert x[k] > -i
            sums[32 * i] += x[k]
    return sums[32]


@each(rows_in_turn, rows_in_scratch, rows_on_threads)
def test_a_nest_whose_length_would_wrap_ends_at_its_first_bad_index(f):
    x = np.linspace(0.3, 1.7, 64)
    backend = Interpreted(compiled(f, x, 2))
    assert backend.primal((x, 2)) == pytest.approx(f(x, 2))
    with pytest.raises(IndexError):
        backend.primal((x, 2**59))
