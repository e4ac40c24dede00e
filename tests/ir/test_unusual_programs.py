"""Programs at the edge of what a pass may change, compared with CPython."""

import numpy as np
import pytest
from backends import Interpreted, compiled
from checking import check
from running import each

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
