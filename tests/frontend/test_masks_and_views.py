"""What the rows of the conformance table cannot show of masks, views and joined arrays: refusals, and the code made."""

import enum

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from running import assert_matches_cpython, assert_refused, each, run_interpreted, translated

from adcc.ir.interpreter import Failed
from adcc.ir.passes.schedule import simplify

X, A = np.array([0.5, -1.0, 2.0]), np.arange(6.0).reshape(2, 3)


def simplified(f, *args):
    return list(simplify(translated(f, *args)[0]).walk())


def zero(x):
    x[x < 0] = 0


def damp(x):
    x[x > 0] *= 0.9


@each(zero, damp)
def test_a_mask_and_a_number_need_no_indices(f):
    names = [op.name for op in simplified(f, X)]
    assert names.count("for") == 1 and "alloc" not in names


class Row(enum.IntEnum):
    POSITION, VELOCITY = 0, 1


def test_a_member_of_an_enum_widens_float32():
    assert_matches_cpython(
        lambda x: (x * Row.VELOCITY, Row.VELOCITY - x[0], np.maximum(x, Row.POSITION), x * (len(x) * Row.VELOCITY)),
        X.astype(np.float32),
    )


def test_a_member_of_an_enum_before_or_after_a_mask():
    def f(state, x):
        state[Row.VELOCITY, x > 0] *= 3
        state[Row.POSITION, Row.VELOCITY, x < 0] = 0
        state[..., x > 1, Row.POSITION] = -1

    assert_matches_cpython(f, np.ones((2, 3, 3)), X)


@each(
    lambda a, k: np.roll(a, k, axis=1),
    lambda a, k: np.pad(a, k, "wrap"),
    lambda a, k: np.pad(a, k, "reflect"),
    lambda a, k: np.concatenate([a[:, k:], a], axis=1),
)
def test_blocks_are_copied_without_a_choice_for_each_element(f):
    loops = [op for op in simplified(f, A, 1) if op.name == "for"]
    innermost = [loop for loop in loops if not any(op.regions for op in loop.body.ops)]
    assert {op.name for loop in innermost for op in loop.body.ops} <= {"add", "sub", "mul", "neg", "load", "store"}


@pytest.mark.parametrize("mode", ["maximum", "minimum", "median"])
def test_padding_with_a_statistic(mode):
    assert_matches_cpython(lambda a: np.pad(a, (1, 2), mode, stat_length=2), A.astype(int))


@pytest.mark.parametrize(
    "make",
    [np.diag, np.diagonal, lambda a: np.broadcast_to(a, (2, 2, 3))[0], lambda a: sliding_window_view(a, 2, axis=0).T],
)
def test_a_write_to_a_read_only_view_is_refused(make):
    def f(a, n):
        views = [make(a) if k else make(a).copy() for k in range(n)]
        views[-1][0] = 1

    assert_refused(f, "read-only view", at="views[-1][0]", hint=".copy()", args=(A, 2))


def test_a_read_only_view_shows_later_writes():
    def f(a):
        diagonal, rows = np.diag(a), np.broadcast_to(a[0], (2, 3))
        a[0, 0] = 7
        return diagonal, rows

    assert_matches_cpython(f, A)


@pytest.mark.parametrize(
    ("f", "message", "at"),
    [
        (lambda x: np.pad(x, 1, "edge", end_values=1), "keyword 'end_values'", 'np.pad(x, 1, "edge", end_values=1)'),
        (lambda x: np.pad(x, 1, "mirror"), "mode 'mirror'", 'np.pad(x, 1, "mirror")'),
        (lambda x: np.concatenate([1.0, x]), "zero-dimensional", "np.concatenate([1.0, x])"),
        (lambda x: np.stack([x], dtype=int), "cannot be cast", "np.stack([x], dtype=int)"),
        (lambda x: np.block([[x], x]), "different depths", "np.block([[x], x])"),
        (lambda x: x[x[:, None] > x], "too many indices", "x[x[:, None] > x]"),
    ],
)
def test_refusals(f, message, at):
    assert_refused(f, message, at=at, args=(X,))


def clears_mirrored(m, p):
    m[m[::-1]] = False


def flips_mirrored(m, p):
    m[m[::-1]] ^= True


def spreads(m, p):
    m[1:][m[:-1]] = np.ones(m[:-1].sum(), bool)


def permutes_flat(m, p):
    p.flat[p] = [3, 0, 1, 2]


@each(clears_mirrored, flips_mirrored, spreads, permutes_flat, lambda m, p: np.place(m, m[::-1], False))
def test_a_write_must_not_change_a_subscript_that_numpy_is_still_reading(f):
    args = np.array([True, True, False, True]), np.array([1, 2, 3, 0])
    with pytest.raises(Failed, match=r"test_masks_and_views.py:\d+: this assignment changes its own subscript"):
        run_interpreted(*translated(f, *args), *args)


def clears_itself(m, p):
    m[m] = False


def copies_half(m, p):
    m[2:][m[:2]] = True


def reads_first(m, p):
    m[m[::-1], ...] = False
    p[p[::-1]] = [3, 0, 1, 2]


@each(
    clears_itself,
    copies_half,
    reads_first,
    lambda m, p: np.put(p, p, [3, 0, 1, 2]),
    lambda m, p: np.add.at(p, p, -1),
    lambda m, p: np.putmask(m, m[::-1], False),
)
def test_other_subscripts_may_overlap_their_target(f):
    assert_matches_cpython(f, np.array([True, True, False, True]), np.array([1, 2, 3, 0]))
