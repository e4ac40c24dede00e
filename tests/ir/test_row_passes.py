"""The passes for rows of dense and sparse matrices."""

import numpy as np
import pytest
from rewriting import applied_to_model, count, named

from adcc.ir.passes.accumulations import recognise_accumulations
from adcc.ir.passes.check_hoisting import hoist_checks
from adcc.ir.passes.fusion import fuse_maps
from adcc.ir.passes.independence import mark_independent
from adcc.ir.passes.jamming import jam_rows
from adcc.ir.passes.schedule import simplify


def matrix(rows, columns=3):
    return np.arange(rows * columns, dtype=float).reshape(rows, columns) % 5 - 2


def test_only_a_sum_with_the_element_as_it_still_is_accumulates():
    def f(x):
        x[0] += x[1]
        x[1] -= x[2] * 2
        x[2] = x[0] - x[2]
        old = x[3]
        x[3] = 1.0
        x[3] = old + x[0]

    assert count(applied_to_model(recognise_accumulations, f, [np.arange(4.0)]), "accumulate") == 2


def below_the_first(a):
    for i in range(1, len(a)):
        for j in range(a.shape[1]):
            a[i, j] -= 2 * a[0, j]


def the_first_as_well(a):
    for i in range(len(a)):
        for j in range(a.shape[1]):
            a[i, j] -= 2 * a[0, j]


def along_each_row(a):
    for i in range(len(a)):
        for j in range(1, a.shape[1]):
            a[i, j] -= a[i, j - 1]


@pytest.mark.parametrize(
    ("f", "marks"), [(below_the_first, [True, True]), (the_first_as_well, [None, True]), (along_each_row, [True, None])]
)
def test_independent_loops(f, marks):
    assert [op.attr for op in named(applied_to_model(mark_independent, f, [matrix(4)]), "for")] == marks


def minus_an_outer_product(a):
    for k in range(len(a) - 1):
        a[k + 1 :, k] /= a[k, k] + 9
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])


def minus_a_part_of_itself(a):
    for k in range(len(a) - 1):
        a[k + 1 :, k] /= a[k, k] + 9
        a[k:, k + 1 :] -= np.outer(a[k:, k], a[k, k + 1 :])


@pytest.mark.parametrize(("f", "temporaries"), [(minus_an_outer_product, 0), (minus_a_part_of_itself, 1)])
def test_an_update_from_other_rows_and_columns_needs_no_temporary(f, temporaries):
    assert count(applied_to_model(fuse_maps, f, [matrix(4, 4)]), "map") == temporaries


def jammed(module):
    return jam_rows(simplify(module))


def with_a_total(a):
    total = 0.5
    for i in range(1, len(a)):
        factor = a[i, 0]
        for j in range(a.shape[1]):
            a[i, j] -= factor * a[0, j]
            total += a[0, j] * factor
    return total


@pytest.mark.parametrize(("f", "loops"), [(below_the_first, 4), (with_a_total, 4), (the_first_as_well, 2)])
def test_rows_are_updated_together(f, loops):
    assert count(applied_to_model(jammed, f, *([matrix(rows)] for rows in (11, 1, 4, 5))), "for") == loops


def test_the_checks_of_a_sparse_row_wait_behind_one_quick_test():
    def f(data, columns, starts, x):
        total = 0.0
        for row in range(len(starts) - 1):
            for k in range(starts[row], starts[row + 1]):
                total += data[k] * x[columns[k]]
        return total

    x, columns = np.arange(3.0), np.array([0, 2, -1, 1])
    rows = [[0, 2, 2, 4], [-3, -1, 2], [3, 1, 4], [2, 5], [-5, 0], [9, 9, 7], [-(2**63), -(2**63) + 1]]
    cases = [[np.arange(size + 0.0), columns, np.array(starts), x] for starts in rows for size in (4, 6)]
    (branch,) = named(applied_to_model(hoist_checks, f, *cases), "if")
    assert not branch.body.ops and sum(op.name == "check" for op in branch.regions[1].ops) == 2
