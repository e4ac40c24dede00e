"""Structs and lists from end to end: every mode on the interpreter, through the bindings, and from C."""

import gc
import platform
import tracemalloc
import weakref
from pathlib import Path
from types import SimpleNamespace

import nested_model as model
import numpy as np
import pytest
from backends import Interpreted, Native, compiled
from checking import check_on
from handmade import STRICT, run
from nested_model import Cell, Layer, Network, Readout, Wide
from running import assert_same

import adcc

RANDOM = np.random.default_rng(0)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nested")
    cpu = {"x86_64": "x86-64-v2"}.get(platform.machine(), "generic")  # one that valgrind knows
    adcc.build(model.__file__, folder / "libnested.so", prefix="m", cpu=cpu)
    return folder


@pytest.fixture(scope="module")
def m(folder):
    return adcc.load(folder / "libnested.so")


def vectors(*sizes):
    return [RANDOM.uniform(0.5, 1, size) for size in sizes]


def network():
    return Network(Cell(0.9, 3, *vectors(2)), Readout(*vectors(2), 0.25))


def layer(rows, on=True):
    return Layer(on, np.float32(*vectors((rows, 2))), np.int32(rows), np.float32(0.75), (4, 1.5))


CASES = {
    "run": [(network(), vectors(*[2] * count)) for count in (0, 3, 20)],
    "squares": [([],), (vectors(2, 0, 3),), (vectors(*range(20)),)],
    "scale": [(vectors(*sizes), [0.5 + size for size in sizes], *vectors(1)) for sizes in ([], [2, 0, 1], range(20))],
    "grow": [(Cell(0.5, steps, *vectors(2)), Cell(1.5, 0, *vectors(2))) for steps in (0, 1, -1)],
    "mixed": [([],), ([[layer(1), layer(3, on=False), layer(2)], [], [layer(0), layer(1)]],)],
    "traces": [(vectors((3, 3), (3, 3)),)],
    "bump": [(Wide(*vectors(*[2] * 20)),)],
    "summary": [([Readout(x, 1.5) for x in vectors(*[2] * count)], Readout(*vectors(2), 0.5)) for count in (0, 3)],
}


@pytest.mark.parametrize("name", CASES)
def test_every_mode(m, name):
    f = getattr(model, name)
    function = compiled(f, jvp=True)
    for args in CASES[name]:
        assert check_on([Interpreted(function), Native(function, getattr(m, name))], f, *args)


def test_a_c_host_is_clean_under_valgrind(folder):
    host = Path(__file__).with_name("nested_host.c")
    run(folder, "cc", "-std=c99", *STRICT, "-g", "-I.", host, "-L.", "-lnested", "-Wl,-rpath,$ORIGIN", "-o", "host")
    run(folder, "valgrind", "-q", "--error-exitcode=1", "--leak-check=full", "--errors-for-leak-kinds=all", "./host")


def test_gradients_have_their_arguments_structure(m):
    net, xs = Network(Cell(2.0, 0, np.array([1.0, 2.0])), Readout([1, 10], 0.5)), ([3, 4], np.array([5, 6]))
    before = net.cell.h
    g = m.run.grad(net, xs)
    assert (g.net.cell.gain, g.net.cell.steps, g.net.readout.offset) == (2063, None, None)
    assert_same(g.xs, [np.array([22.0, 520]), np.array([12.0, 320])])
    assert (net.cell.steps, net.cell.h.tolist(), before.tolist()) == (2, [60, 192], [1, 2])
    net.cell.h = before
    gain, weights = m.run.grad(net, xs, wrt=("net.cell.gain", "net.readout.weights"))
    assert (gain, weights.tolist()) == (2063, [66, 208])


def test_defaults_and_partial_seeds(m):
    readouts = [SimpleNamespace(weights=[1, 2], offset=3), ([4, 5], 6)]
    (cell, scaled), g = m.summary.vjp(readouts, seed=(None, [None, {"weights": [1, 10]}]), wrt="readouts.weights")
    assert (cell.steps, scaled[1].weights.tolist(), scaled[1].offset) == (2, [24, 30], 0.5)
    assert [each.tolist() for each in g] == [[0, 0], [6, 60]]


def test_shadows_are_updated_in_place(m):
    d_xs, d_factors = [np.ones(4)[::2], None], [1.0, None]
    _, g = m.scale.vjp([np.ones(2), np.ones(1)], [2.0, 3.0], [5.0], shadows={"xs": d_xs, "factors": d_factors})
    assert g.xs[0] is d_xs[0] and d_xs[0].tolist() == [10, 10] and d_factors == g.factors == [14, 0]
    d_cell = Cell(1.0, None, np.zeros(1))
    m.grow.vjp(Cell(2.0, 0, [3.0]), Cell(5.0, 0, [7.0]), shadows={"cell": d_cell})
    assert (d_cell.gain, d_cell.h.tolist()) == (5 + 3 * 7 * 5, [70])


@pytest.mark.parametrize(
    "odd",
    [[1, 2], np.array([1, 2]), np.array([1.0, 0, 2])[::2], np.array([1, 2], ">f8"), np.ma.array([1.0, 2.0])],
)
def test_a_long_list_with_an_item_to_convert(m, odd):
    xs = vectors(*[3] * 30)
    assert_same(m.squares([*xs, odd]), [*(x * x for x in xs), np.array([1.0, 4.0])])


def test_the_rows_of_an_array_serve_as_a_list(m):
    A = np.ones((2, 3))
    m.scale(A.T, [1.0, 2.0, 3.0], [2.0])
    assert A.tolist() == [[2, 4, 6]] * 2


MANY, ONES, CELL, LAYER = vectors(*[2] * 30), [1.0] * 31, Cell(1.0, 0, np.ones(2)), layer(1)


@pytest.mark.parametrize(
    "error, message, call",
    [
        (TypeError, "'xs' must be a list, not float", lambda m: m.squares(1.0)),
        (ValueError, r"'xs'\[30\] must have rank 1", lambda m: m.squares([*MANY, np.ones((1, 1))])),
        (TypeError, r"'xs'\[30\] cannot be converted from NoneType", lambda m: m.squares([*MANY, None])),
        (ValueError, r"'xs'\[30\] .* read-only", lambda m: m.scale([*MANY, np.frombuffer(bytes(8))], ONES, ONES[:1])),
        (TypeError, "'factors' is written, so it must be a list", lambda m: m.scale([], (), [1])),
        (TypeError, r"'groups'\[1\]\[0\] must have the fields on, W", lambda m: m.mixed([[], [CELL]])),
        (TypeError, r"'cell'\.steps must be an integer", lambda m: m.grow(Cell(1, 0.5, []), CELL)),
        (ValueError, r"axis 1 of groups\[0\]\[0\]\.W has size 1", lambda m: m.mixed([[Layer(1, [[1]], 0, 0, (0, 0))]])),
        (ValueError, r"readouts\[1\]\.weights has size 1, but n is 2", lambda m: m.summary([([1, 2], 0), ([1], 0)])),
        (ValueError, r"axis 0 of matrices\[1\] has size 2, but k is 1", lambda m: m.traces([[[1]], np.eye(2)])),
        (ValueError, r"wide\.a7 is written", lambda m: m.bump.grad(Wide(*MANY[:19], MANY[7]))),
        (ValueError, "'cell' and 'other' overlap", lambda m: m.grow(CELL, CELL)),
        (ValueError, r"'groups'\[i\]\[i\] overlap", lambda m: m.mixed([[LAYER], [LAYER]])),
        (ValueError, "'factors' and 'by' overlap", lambda m: m.scale([], ONES, ONES)),
        (ValueError, "must not overlap", lambda m: m.scale([*MANY, MANY[7]], ONES, np.ones(1))),
        (ValueError, r"'xs'\[i\] and 'by' overlap", lambda m: m.scale(MANY, ONES, MANY[7][::-1])),
        (
            ValueError,
            "has length 1, but its argument has length 0",
            lambda m: m.scale.vjp([], [], [1], shadows={"xs": [None]}),
        ),
        (ValueError, "seed has length 0, but the result has length 1", lambda m: m.squares.vjp([[1]], seed=[])),
        (ValueError, r"seed\[0\] has shape \(2,\)", lambda m: m.squares.vjp([[1], [2, 3]], seed=[[1, 2], [3]])),
        (ValueError, "has no field 'hh'", lambda m: m.run.vjp(network(), [], shadows={"net": {"cell": {"hh": 1}}})),
        (ValueError, "'net.cell.steps' is not an active", lambda m: m.run.grad(network(), [], wrt="net.cell.steps")),
    ],
)
def test_refusals(m, error, message, call):
    with pytest.raises(error, match=rf"^nested_model.py:\d+: .*{message}"):
        call(m)


def test_a_tape_does_not_keep_a_list_alive(m):
    xs = vectors(*[2] * 30)
    expected, watched, (_, tape) = [2 * x for x in xs], weakref.ref(xs[0]), m.squares.augmented(xs)
    del xs
    assert watched() is None
    assert_same(m.squares.reverse(tape, seed=[np.ones(2)] * 30), expected)


def test_memory_stays_flat(m):
    def traced_after(calls):
        for _ in range(calls):
            m.run.grad(network(), MANY)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        settled = traced_after(20)
        assert traced_after(200) - settled < 4096
    finally:
        tracemalloc.stop()
