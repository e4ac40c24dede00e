"""The passes that change loops and the checks in them."""

import itertools

import numpy as np
import pytest
from rewriting import OUT_OF_BOUNDS, RAISED, X, Y, applied, applied_to_model, count, depths, named

from adcc.ir.builder import Builder
from adcc.ir.nodes import Function, Module, Region, integer
from adcc.ir.passes.check_hoisting import hoist_checks
from adcc.ir.passes.dead_code import remove_dead_code
from adcc.ir.passes.extents import settle_extents
from adcc.ir.passes.induction import simplify_induction
from adcc.ir.passes.loop_merging import merge_loops
from adcc.ir.passes.unrolling import unroll_loops
from adcc.ir.passes.versioning import version_loops
from adcc.ir.printer import print_module
from adcc.ir.types import F64

# Induction


@pytest.mark.parametrize(
    ("update", "carried"), [("add %k, %step", 1), ("add %k, 0", 1), ("add %k, %i", 2), ("mul %k, %step", 2)]
)
def test_a_counter_is_computed_from_the_index(update, carried):
    text = f"""
    entry @f(%n: i64, %step: i64, %x: f64):
      %last: i64, %same: f64, %mixed: i64 = for %n, 5, %x, 0
      do(%i: i64, %k: i64, %unchanged: f64, %bits: i64):
        %next: i64 = {update}
        %more: i64 = xor %bits, %k
        yield %next, %unchanged, %more
      yield %last, %same, %mixed
    """
    new = applied(simplify_induction, text, [0, 3, 1.0], [4, 3, 1.0], [3, -2, 1.0])
    assert len(named(new, "for")[0].results) == carried


def test_a_float_counter_keeps_its_rounding():
    text = """
    entry @f(%n: i64):
      %last: f64 = for %n, 0.0
      do(%i: i64, %t: f64):
        %next: f64 = add %t, 0.1
        yield %next
      yield %last
    """
    assert depths(applied(simplify_induction, text, [10]), "add") == [1]


@pytest.mark.parametrize(
    ("first_test", "step", "test", "becomes"),
    [
        ("lt %start, %end", 1, "lt %next, %end", "for"),
        ("le %start, %end", 1, "le %next, %end", "for"),
        ("lt %end, %start", -1, "lt %end, %next", "for"),
        ("lt %start, %end", 2, "lt %next, %end", "while"),
        ("lt %start, %end", 1, "lt %k, %end", "while"),
        ("le %start, %end", 1, "lt %next, %end", "while"),
    ],
)
def test_a_while_that_only_counts_becomes_a_for(first_test, step, test, becomes):
    text = f"""
    entry @f(%start: i64, %end: i64):
      %runs: bool = {first_test}
      %last: i64, %y: f64, %trips: i64 = while %runs, %start, 1.0
      do(%i: i64, %k: i64, %x: f64):
        %next: i64 = add %k, {step}
        %sine: f64 = sin %x
        %more: bool = {test}
        yield %next, %sine, %more
      yield %last, %y, %trips
    """
    far_past_the_end = [2**63 - 1, 1 - 2**63][:: 1 if step > 0 else -1]
    new = applied(simplify_induction, text, *itertools.product([-2, 0, 3], repeat=2), far_past_the_end)
    assert [op.name for op in new.walk() if op.is_loop] == [becomes]


# Unrolling


@pytest.mark.parametrize(
    ("outer", "inner", "work", "loops"),
    [
        (0, "%n", "mul %y, 1.5", 0),
        (3, 3, "mul %y, 1.5", 0),
        (4, "%i", "mul %y, 1.5", 0),
        (1, "%n", "mul %y, 1.5", 1),
        ("%n", 3, "mul %y, 1.5", 1),
        (100, 3, "mul %y, 1.5", 1),
        (8, 8, "sin %y", 1),
        (3, "%n", "mul %y, 1.5", 2),
    ],
)
def test_short_loops_are_unrolled_within_a_budget(outer, inner, work, loops):
    text = f"""
    entry @f(%n: i64, %first: f64):
      %last: f64 = for {outer}, %first
      do(%i: i64, %x: f64):
        %next: f64 = for {inner}, %x
        do(%j: i64, %y: f64):
          %z: f64 = {work}
          yield %z
        yield %next
      yield %last
    """
    assert count(applied(unroll_loops, text, [0, 1.0], [2, 1.0]), "for") == loops


# Checks

INDEXED = f"""
entry @f(%p: ptr<f64>, %n: i64, %first: i64, %c: bool):
  for %n
  do(%i: i64):
    %scaled: i64 = mul %i, {{step}}
    %index: i64 = add %scaled, %first
    {{before}}
    %inside: bool = within %index, 4
    check %inside, %index {OUT_OF_BOUNDS}
    %place: i64 = wrap %index, 4
    accumulate %p, %place, 1.0
"""
RANGES = [[X, n, first, True] for n in range(7) for first in range(-6, 6)]
WRAPPING = [[X, 5, first, True] for first in (2**63 - 1, 2**63 - 3, -(2**63), 1 - 2**63)]


@pytest.mark.parametrize("step", [0, 1, 2, -1, -3])
def test_a_bounds_check_leaves_its_loop_and_names_the_same_index(step):
    new = applied(hoist_checks, INDEXED.format(step=step, before=""), *RANGES, *WRAPPING)
    assert depths(new, "check") == [0]


def test_an_index_that_does_not_move_evenly_is_checked_each_time():
    assert depths(applied(hoist_checks, INDEXED.format(step="%i", before=""), *RANGES), "check") == [1]


@pytest.mark.parametrize("step", [0, 1])
def test_no_check_overtakes_an_error_that_the_program_raises(step):
    before = f"%valid: bool = lt %first, %i\n    check %valid {RAISED}"
    assert depths(applied(hoist_checks, INDEXED.format(step=step, before=before), *RANGES), "check") == [1, 1]


def test_a_check_leaves_a_nest_but_not_a_branch():
    text = f"""
    entry @f(%m: i64, %n: i64, %c: bool, %d: bool):
      for %m
      do(%i: i64):
        for %n
        do(%j: i64):
          check %c {RAISED}
          %late: bool = lt 1, %j
          if %late
          then():
            check %d {RAISED}
          else():
    """
    cases = itertools.product([0, 1], [0, 1, 3], [True, False], [True, False])
    assert depths(applied(hoist_checks, text, *cases), "check") == [0, 3]


# Versions


def work_by_side(module):
    (choice,) = named(module, "if")
    return [[op.name for op in side.walk() if op.name in ("check", "wrap", "stretch")] for side in choice.regions]


@pytest.mark.parametrize("step", [1, -2, "%first"])
def test_the_usual_version_neither_checks_nor_wraps(step):
    text = INDEXED.format(step=step, before="")
    new = applied(version_loops, text, *RANGES, *WRAPPING, [X, 4, 2**62, True])
    assert work_by_side(new) == [[], ["check", "wrap"]]


def test_the_usual_version_narrows_without_a_check_even_in_a_branch():
    text = f"""
    entry @f(%p: ptr<f64>, %first: i64, %n: i64):
      for %n
      do(%i: i64):
        %late: bool = lt 0, %i
        if %late
        then():
          %whole: i64 = add %first, %i
          %narrow: i32 = convert %whole
          %back: i64 = convert %narrow
          %fits: bool = eq %back, %whole
          check %fits {RAISED}
          accumulate %p, 0, 1.0
        else():
    """
    firsts = [0, 2**30 - 3, 2**31 - 4, 2**31 - 3, -(2**31) - 1, -(2**31) - 2, 2**63 - 2]
    new = applied(version_loops, text, *([X, first, 4] for first in firsts))
    assert [sum(op.name == "check" for op in loop.walk()) for loop in named(new, "for")] == [0, 1]


def test_the_usual_version_does_not_broadcast():
    text = """
    entry @f(%p: ptr<f64>, %m: i64, %n: i64):
      for %n
      do(%i: i64):
        %place: i64 = stretch %i, %m, %n
        accumulate %p, %place, 1.0
    """
    assert work_by_side(applied(version_loops, text, [X, 4, 4], [X, 1, 4], [X, 1, 0])) == [[], ["stretch"]]


@pytest.mark.parametrize(("trips", "index"), [("3", "add %i, %n"), ("%n", "load %indices, %i")])
def test_a_short_loop_or_a_gather_gets_no_second_version(trips, index):
    text = f"""
    entry @f(%indices: ptr<i64>, %n: i64):
      for {trips}
      do(%i: i64):
        %index: i64 = {index}
        %inside: bool = within %index, 4
        check %inside, %index {OUT_OF_BOUNDS}
    """
    assert count(applied(version_loops, text, [[0, 9], 1], [[0, 9], 2]), "for") == 1


# Merging


@pytest.mark.parametrize(
    ("changes", "loops"),
    [
        ({}, 1),
        ({"between": "%unrelated: i64 = add %n, 1"}, 1),
        ({"source": "%q"}, 2),
        ({"shift": 1}, 2),
        ({"count": "2"}, 2),
        ({"factor": "%total"}, 2),
        ({"between": "store %p, 0, 9.0"}, 2),
        ({"between": "%first: f64 = load %p, 0", "factor": "%first"}, 2),
    ],
    ids=str,
)
def test_loops_over_the_same_elements_are_merged(changes, loops):
    text = """
    entry @f(%p: ptr<f64>, %q: ptr<f64>, %n: i64):
      %total: f64 = for %n, 0.0 [True]
      do(%i: i64, %sum: f64):
        %x: f64 = load %p, %i
        %square: f64 = mul %x, %x
        store %p, %i, %square
        %more: f64 = add %sum, %x
        yield %more
      {between}
      for {count} [True]
      do(%j: i64):
        %place: i64 = add %j, {shift}
        %y: f64 = load {source}, %place
        %z: f64 = mul %y, {factor}
        store %q, %j, %z
      yield %total
    """.format(**{"between": "", "count": "%n", "shift": 0, "source": "%p", "factor": 2.0} | changes)
    assert count(applied(merge_loops, text, [X, Y, 3], [X, Y, 0]), "for") == loops


# Extents


def scaled_repeatedly(x, w, n):
    for _ in range(n):
        x = w * x
    return x


def scaled_by_ever_less(x, w, n):
    for i in range(n):
        x = w[i:] * x
    return x


@pytest.mark.parametrize(("f", "settles"), [(scaled_repeatedly, True), (scaled_by_ever_less, False)])
def test_an_extent_settles_if_it_is_always_broadcast_against_the_same(f, settles):
    cases = [(np.array(X[:a]), np.array(Y[:b]), n) for a in (3, 1, 2) for b in (3, 1) for n in range(3)]
    new = remove_dead_code(applied_to_model(settle_extents, f, *cases))
    (array,) = named(new, "map")
    assert (array.operands[0].region.depth == 0) == settles


@pytest.mark.parametrize(("steps", "by_pieces", "stay"), [(2, False, False), (12, False, True), (12, True, False)])
def test_much_work_on_wide_arrays_stays_in_loops(steps, by_pieces, stay):
    b = Builder(Region())
    x, size = b.region.add_param(F64), integer(16)
    last = b.clear(b.alloc(F64, [size]), size)
    for _ in range(steps):
        for at in range(4 * by_pieces):
            b.store(last, integer(at), x)
        new = b.alloc(F64, [size])

        def step(at, last=last, new=new):
            y = b.load(last, at[0])
            for name in ("add", "mul") * 4:
                y = b.op(name, y, x)
            b.store(new, at[0], y)

        b.nest([size], step)
        last = new
    b.region.yields = [b.load(last, integer(5))]
    text = print_module(Module({"f": Function("f", b.region)}, ("f",)))
    assert count(applied(unroll_loops, text, [0.5]), "for") == (steps + 1) * stay
