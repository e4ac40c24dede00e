"""Models whose results show when a value is read, and whether two names share it."""

import itertools
import operator

import numpy as np
import pytest
from checking import check
from running import assert_matches_cpython, assert_refused, each, run_interpreted, translated

from adcc.ir.interpreter import Failed

X = np.array([0.5, -1.2, 2.0, 3.1, 0.7])
A = np.arange(9.0).reshape(3, 3) ** 1.3 + np.eye(3)
CELLS = np.array([[0, 1], [2, 2], [1, 0]])


def assert_fails(f, message, *args):
    with pytest.raises(Failed, match=message):
        run_interpreted(*translated(f, *args), *args)


def rows_from_a_list(a):
    a[:2] = [a[1], a[0]]
    a[:] = [row for row in a[::-1]]  # noqa: C416


def rows_from_a_list_that_is_broadcast(a):
    a[:] = [a[1, ::-1]]


def a_list_that_is_too_deep(a):
    if a[0, 0] > 0:
        a[0] = [[1.0, 2.0, 3.0]]


def complex_rows_from_a_list(a):
    z = a + 1j * a.T
    z[:2] = z[1], z[0]
    return z.real, z.imag


def flat_from_itself(a):
    a.T.flat[[3, 1, 2, 0]] = a[:, :2]


@each(
    rows_from_a_list,
    rows_from_a_list_that_is_broadcast,
    a_list_that_is_too_deep,
    complex_rows_from_a_list,
    flat_from_itself,
    lambda a: np.fill_diagonal(a, np.diag(a)[::-1]),
    lambda a: np.place(a, a > 2, a[:2]),
    lambda a: np.place(a, a > 2, a.T),
    lambda a: np.put(a, [2, 1, 0], a[0]),
    lambda a: np.concatenate([a[1:], a[:1]], out=a),
    lambda a: np.stack([a[2], a[0], a[1]], out=a),
)
def test_a_write_from_a_view_of_its_target(f):
    assert_matches_cpython(f, A)


def test_the_gradient_of_values_that_are_read_in_turn():
    check(lambda a: np.fill_diagonal(a, np.diag(a)[::-1]), A)


def test_values_under_a_mask_must_last_until_their_turn():
    def f(x, start):
        x[x > 0] = x[start : start + 4]

    assert_matches_cpython(f, X, 1)
    assert_fails(f, "changes its right side", X.copy(), 0)
    assert_fails(lambda x: operator.setitem(x, [v > 0 for v in x], x[:4]), "changes its right side", X.copy())


def scatters_by_columns(a, cells):
    a[tuple(cells.T)] *= 2
    np.add.at(a, tuple(cells.T), 1.0)


@each(
    scatters_by_columns,
    lambda a, cells: a[tuple(cells[0])],
    lambda a, cells: a[tuple(cells[2, :1])],
    lambda a, cells: a[tuple(zip(*cells, strict=False))],
)
def test_a_tuple_of_run_time_length_indexes_several_axes(f):
    assert_matches_cpython(f, A, CELLS)


def test_a_tuple_of_run_time_length_that_would_change_the_rank():
    assert_fails(lambda a, cell: a[tuple(cell)], "has 1 indices, but was compiled to have 2", A, np.array([1]))


class Damped:
    def __init__(self, v):
        self.v = v

    def step(self):
        self.v = self.v * 0.5
        return self.v


def the_right_side_rebinds_the_field(x):
    state = Damped(x.copy())
    state.v += state.step()
    return state.v


def the_right_side_moves_the_item(x):
    items = [x.copy(), x * 2]
    items[0] += items.pop()
    items.append(x * 3)
    items[0] += items.pop(0)
    return items[0]


def an_array_takes_over_from_a_list(x):
    items = before = [1.0, 2.0, 3.0, 4.0, 5.0]
    items += x
    return items, before[0]


def an_index_without_axes_copies(x):
    part = x[None][np.array(0)]
    part *= 2


def numbers_stay_numbers(x):
    converted = np.float64(x[0, ...])
    kept = squeezed, reshaped = np.squeeze(x[1]), x[2].reshape(())
    converted += 1
    squeezed += 1
    reshaped += 1
    return kept


def generators_share_the_variable(x):
    first, second = [(v * k for v in x) for k in (1, 2)]
    return sum(first) + sum(second)


class Scaled:
    def __init__(self, x, factor):
        self.items = (v * factor for v in x)


def a_generator_outlives_its_function(x):
    return sum(Scaled(x, 2.0).items)


def starred_items_are_read_before_the_next_argument(x):
    def reset():
        x[0] = 7.0
        return 1.0

    return (lambda a, b, c: a * b + c)(*x[:2], reset())


def cycle_reads_late(x):
    total = 0.0
    for i, v in zip(range(7), itertools.cycle(x)):
        total += v
        x[(i + 1) % 5] += v
    return total


def update_reads_late(x):
    table = {"a": 1.0, "b": 2.0}
    table.update((key, table["a"] + x[0]) for key in "ab")
    return table["b"]


def vectorize_reads_early(x):
    def bump(v):
        x[4] += 1
        return v

    return np.vectorize(bump, otypes=[float])(x)


@each(
    the_right_side_rebinds_the_field,
    the_right_side_moves_the_item,
    an_array_takes_over_from_a_list,
    an_index_without_axes_copies,
    numbers_stay_numbers,
    generators_share_the_variable,
    a_generator_outlives_its_function,
    starred_items_are_read_before_the_next_argument,
    cycle_reads_late,
    update_reads_late,
    vectorize_reads_early,
    lambda x: x.astype(np.float32) * np.transpose(2.0),
)
def test_sharing_and_order(f):
    assert_matches_cpython(f, X)


def test_a_list_argument_is_shared_with_a_variable_that_may_hold_numpy_scalars():
    def f(items, x):
        chosen = items if x[0] > 0 else [x[0]]
        items[0] = 9.0
        return chosen[0]

    assert_matches_cpython(f, [1.5, 2.5], X)


def test_a_list_that_grows_before_its_iterator_starts():
    def f(x):
        items = list(x[x > 9])
        doubled = (2 * item for item in items)
        items.extend(x)
        return sum(doubled)

    assert_fails(f, "changes its length", X)


def test_what_would_show_that_a_number_is_pythons_on_some_paths():
    def mean(x):
        try:
            return sum(x) / len(x)
        except ZeroDivisionError:
            return 0.0

    def remainder(x):
        try:
            return divmod(1.0, x)[1]
        except ZeroDivisionError:
            return 0.0

    def untouched(x):
        found = False
        for v in x:
            found = v > 0
        return found is False

    assert_refused(mean, "waits for ZeroDivisionError", at="sum(x) / len(x)", hint="`if`", args=[X])
    assert_refused(remainder, "waits for ZeroDivisionError", at="divmod(1.0, x)", hint="`if`", args=[0.0])
    assert_refused(untouched, "NumPy's bools and Python's", at="found is False", hint="==", args=[X])
