"""The passes and analyses for loops that step arrays in time."""

import numpy as np
from backends import Interpreted, compiled
from rewriting import applied_to_model, named
from running import each

from adcc.ir.passes.double_buffering import double_buffer
from adcc.ir.passes.fusion import fuse_maps
from adcc.ir.passes.independence import mark_independent
from adcc.ir.passes.schedule import simplify

GRIDS = [np.sin(np.arange(rows * columns)).reshape(rows, columns) for rows, columns in [(5, 6), (3, 3), (2, 5), (4, 1)]]


def interior(x, steps):
    u = x.copy()
    for _ in range(steps):
        u[1:-1, 1:-1] += 0.1 * (u[2:, 1:-1] * u[1:-1, :-2])
    return u


def sometimes(x, steps):
    u = x.copy()
    for t in range(steps):
        if t != 1:
            u[:, 1:] = u[:, :-1] * u[:, 1:]
        u[0, 0] += 1
    return u


def one_row(x, steps):
    u = x.copy()
    for _ in range(steps):
        u[0, 1:] = u[0, :-1] * u[1, 1:]
    return u


def of_the_argument(u, steps):
    for _ in range(steps):
        u[1:] = u[:-1] * u[1:]


def under_two_names(x, steps):
    u = x.copy()
    v = u if steps else x
    for _ in range(steps):
        u[1:] = u[:-1] * u[1:]
    return v


def doubled(f):
    def step(module):
        return double_buffer(fuse_maps(module))

    module = applied_to_model(step, f, *[(x, steps) for x in GRIDS for steps in (3, 0)])
    return any(str(result.type).startswith("ptr") for loop in named(module, "for") for result in loop.results)


@each(interior, sometimes)
def test_a_step_writes_a_new_array(f):
    assert doubled(f)


@each(one_row, of_the_argument, under_two_names)
def test_a_step_stays_in_place(f):
    assert not doubled(f)


def tape_size(f, *args):
    def size(value):
        cells = getattr(value, "cells", value)
        return sum(map(size, cells)) if isinstance(cells, list) else np.size(cells)

    return size(Interpreted(compiled(f, *args)).augmented(args)[1][0])


def test_the_tape_holds_one_array_for_each_step():
    x = np.ones((12, 12))
    assert tape_size(interior, x, 5) - tape_size(interior, x, 4) < 1.1 * x.size


def test_the_tape_holds_no_array_for_the_sake_of_one_element():
    def f(x, steps):
        u, total = x.copy(), 0.0
        for _ in range(steps):
            total += u[3] ** 2
            u[1:] = u[:-1] + u[1:]
        return total

    assert tape_size(f, np.ones(50), 5) - tape_size(f, np.ones(50), 4) < 10


def swapping(x, steps):
    u, v = x.copy(), 2 * x
    for _ in range(steps):
        for i in range(1, len(x)):
            v[i] += u[i - 1]
        u, v = v, u
    return u


def merging(x, steps):
    u, v = x.copy(), 2 * x
    for t in range(steps):
        for i in range(1, len(x)):
            v[i] += u[i - 1]
        u, v = v, (v if t else u)
    return u


def sweeping(x, steps):
    for i in range(1, len(x)):
        x[i - 1] = x[i] * steps


def into_one_place(x, steps):
    u = x.copy()
    for i in range(len(x)):
        u[steps] = x[i]
    return u


def is_independent(f):
    module = applied_to_model(lambda module: mark_independent(simplify(module)), f, (GRIDS[0][0], 3))
    return bool(named(module, "for")[-1].attr)


def test_swapped_arrays_stay_apart():
    assert is_independent(swapping)


@each(merging, sweeping, into_one_place)
def test_iterations_that_meet(f):
    assert not is_independent(f)
