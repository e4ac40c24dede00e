"""What an `@adcc.inactive` function returns or writes has no derivative, and what it leaves alone keeps its own."""

import heapq
from dataclasses import dataclass

import numpy as np
import pytest
from checking import gradients
from running import assert_matches_cpython, assert_refused

import adcc

X = np.array([0.5, -1.25, 2.0])


@dataclass
class Cell:
    h: np.ndarray
    start: np.ndarray


@adcc.inactive
def frozen(f, *args):
    return f(*args)


@adcc.inactive
def scale_first(v, factor):
    v[0] *= factor


@adcc.inactive
def reset(cell, when=True):
    if when:
        cell.h = cell.start


@adcc.inactive
def log(history, value):
    history.append(value)


@adcc.inactive
def fill(v, k):
    if k < len(v):
        v[k] = v[k] * v[k]
        fill(v, k + 1)


def returns(x):
    total, (items, cell) = frozen(lambda: (x @ x, ([2.0 * item for item in x], Cell(x, x * x))))
    return total * x[0] + items[1] + cell.h[2] + cell.start[2]


def writes_one_element(x):
    scale_first(x, x[1])
    return np.sum(x)


def writes_recursively(x):
    v = x * 3.0
    fill(v, len(x) - 1)
    return np.sum(v)


def assigns_what_is_there(x):
    cell = Cell(x, x)
    reset(cell)
    return np.sum(cell.h) + 2.0 * np.sum(cell.start)


def assigns_on_some_paths(x):
    cell, total = Cell(x * 2.0, x * 5.0), 0.0
    for i in range(len(x)):
        reset(cell, x[i] < 0)
        total += cell.h[i]
    return total


def appends_to_a_growing_list(x):
    history = []
    for i in range(4 * len(x)):
        history.append(x[0])
        log(history, x[i % 3])
    return sum(history)


def assigns_nonlocal(x):
    total = x[0]

    def add():
        nonlocal total
        total += x[1]

    frozen(add)
    return total + x[2]


def builds_an_object(x):
    def build():
        cell = Cell(x, x)
        cell.h = x * x
        return cell

    cell = frozen(build)
    cell.start = x
    return np.sum(cell.h + cell.start)


EXPECTED = {
    returns: [X @ X, 0, 0],
    writes_one_element: [0, 1, 1],
    writes_recursively: [3, 3, 0],
    assigns_what_is_there: [2, 2, 2],
    assigns_on_some_paths: [2, 0, 0],
    appends_to_a_growing_list: [12, 0, 0],
    assigns_nonlocal: [0, 0, 1],
    builds_an_object: [1, 1, 1],
}


@pytest.mark.parametrize("f", EXPECTED, ids=lambda f: f.__name__)
def test_values_and_gradients(f):
    assert_matches_cpython(f, X)
    np.testing.assert_allclose(gradients(f, X)[0], EXPECTED[f])


def repeats(items, new):
    items *= 2


def deletes(items, new):
    del items[::2]


def splices(items, new):
    items[:1] = [new, new]


@pytest.mark.parametrize("fixed_length", [True, False])
@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda items, new: items.pop(0), [0, 1, 2]),
        (lambda items, new: items.insert(1, new), [1, 3, 4]),
        (lambda items, new: items.insert(int(new), new), [1, 3, 4]),
        (lambda items, new: items.reverse(), [3, 2, 1]),
        (lambda items, new: items.sort(), [2, 1, 3]),
        (lambda items, new: heapq.heappush(items, -2 * new), [2, 4, 3]),
        (lambda items, new: heapq.heappop(items), [0, 1, 2]),
        (lambda items, new: heapq.heapreplace(items, new), [0, 1, 3]),
        (repeats, [1, 2, 3]),
        (deletes, [0, 1, 0]),
        (splices, [0, 3, 4]),
    ],
)
def test_items_that_only_move_keep_their_derivatives(change, expected, fixed_length):
    def f(x):
        items = [x[0], x[1], x[2]] if fixed_length else list(x)
        frozen(change, items, x[0] * x[2])
        return sum(weight * item for weight, item in enumerate(items, 1))

    assert_matches_cpython(f, X)
    np.testing.assert_allclose(gradients(f, X)[0], expected)


def clip(a):
    a[a > 1] = 1.0


def halve(a):
    a[a > 1] /= 2


def halve_rows(a, mask):
    a[mask] /= 2


@pytest.mark.parametrize(
    "write",
    [
        clip,
        halve,
        lambda a: np.sqrt(a, out=a, where=a > 1),
        lambda a: np.copyto(a, 1.0, where=[False, False, True]),
        lambda a: np.add.at(a, [2, 2], a[0]),
    ],
)
def test_only_the_elements_that_are_written_lose_their_derivatives(write):
    def f(x):
        a = np.stack([x, x], axis=1)
        frozen(write, a[:, 0])
        frozen(halve_rows, a[:, 1:], x < 0)
        return a.sum(axis=0) @ [1.0, 10.0]

    assert_matches_cpython(f, X)
    np.testing.assert_allclose(gradients(f, X)[0], [11, 1, 10])


def test_a_pullback_cannot_be_handed_on():
    def f(x):
        return frozen(adcc.vjp, np.sin, x)[1](x)

    assert_refused(f, "cannot return or store a pullback", at="frozen(adcc.vjp, np.sin, x)", args=[X])


def test_a_write_that_would_show_the_copy_is_refused():
    def through_the_original(x):
        cell = Cell(x * 2.0, x * 3.0)
        reset(cell)
        cell.start[0] = 1.0
        return cell.h[0]

    def through_another_copy(x):
        v = x * 2.0
        first, second = frozen(lambda: (v, v))
        first[0] = 1.0
        return second[0]

    assert_refused(through_the_original, "may share its memory", at="cell.start[0]", args=[X])
    assert_refused(through_another_copy, "may share its memory", at="first[0]", args=[X])


def test_a_changing_object_cannot_be_handed_on():
    def f(x):
        cell = Cell(x, x)
        cell.h = x * x
        return frozen(lambda: cell).h

    assert_refused(f, "cannot return or store Cell", at="frozen(lambda: cell)", args=[X])
