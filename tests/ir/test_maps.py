"""Fusing maps into their readers, and lowering the rest to loops."""

import numpy as np
import pytest
from rewriting import X, applied, applied_to_model, count
from running import each

from adcc.ir.passes.fusion import fuse_maps
from adcc.ir.passes.lowering import lower_maps

VECTOR, MATRIX = np.array(X), np.arange(12.0).reshape(3, 4) / 7


def maps_left(f, *args):
    return count(applied_to_model(fuse_maps, f, args), "map")


@each(
    lambda a: np.sum(np.exp(a * a + 1)),
    lambda a: np.sum((a * a + 1).T),
    lambda a: np.sum((a * a + 1)[1]),
    lambda a: (np.sin(a) + 1)[1, 2],
)
def test_temporaries_need_no_memory(f):
    assert maps_left(f, MATRIX) == 0


def flat_residuals(a, at):
    r = (a - a[at]).ravel()
    return r @ r


def test_a_flattened_map_is_fused_into_a_nest():
    assert maps_left(flat_residuals, MATRIX, np.array([2, 0, -1])) == 0


def test_a_result_is_one_map():
    assert maps_left(lambda a: np.sin(a * 2 + 1) - a, MATRIX) == 1


def read_twice(x):
    y = np.exp(x)
    return np.sum(y) * np.max(y)


def read_in_every_iteration(x):
    y, total = np.exp(x), 0.0
    for i in range(len(x)):
        total += i * np.sum(y)
    return total


@each(read_twice, read_in_every_iteration)
def test_costly_elements_are_computed_once(f):
    new = applied_to_model(fuse_maps, f, [VECTOR])
    assert count(new, "map") == count(new, "exp") == 1


def operand_overwritten(x):
    y = x * 2
    x[0] = 9.0
    return np.sum(y)


def operand_overwritten_by_the_reader(x):
    y = x * 2
    for i in range(len(x) - 1):
        x[i + 1] = y[i]


def written_itself(x):
    y = x * 2
    y[0] = 9.0
    return np.sum(y)


def shifted(x):
    x[1:] = x[:-1] * 2


def mirrored(x):
    x[:] = x[::-1] * 2


@each(operand_overwritten, operand_overwritten_by_the_reader, written_itself, shifted, mirrored)
def test_a_write_keeps_the_memory(f):
    assert maps_left(f, VECTOR) == 1


def test_an_update_of_each_element_from_itself_is_done_in_place():
    def f(x):
        x[:] = x * x + 1

    assert maps_left(f, VECTOR) == 0


@pytest.mark.parametrize(
    ("extents", "row", "loops"), [("%m, %n", "mul %i, %n", 1), ("%m, %n", "mul %i, 1", 2), ("2, 2", "mul %i, 2", 2)]
)
def test_a_map_is_one_loop_if_it_only_needs_its_position(extents, row, loops):
    text = f"""
    entry @f(%p: ptr<f64>, %m: i64, %n: i64):
      %result: ptr<f64> = map {extents}
      do(%i: i64, %j: i64):
        %row: i64 = {row}
        %place: i64 = add %row, %j
        %x: f64 = load %p, %place
        yield %x
      yield %result
    """
    new = applied(lower_maps, text, [X, 2, 2], [X, 1, 3], [X, 0, 3], [X, 3, 0])
    assert (count(new, "map"), count(new, "alloc"), count(new, "for")) == (0, 1, loops)
