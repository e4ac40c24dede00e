"""The passes that remove code, simplify branches and move scalars."""

import math

import pytest
from rewriting import RAISED, X, applied, count, depths, named

from adcc.ir.passes.barriers import remove_gradient_barriers
from adcc.ir.passes.branches import simplify_branches
from adcc.ir.passes.dead_code import remove_dead_code
from adcc.ir.passes.sinking import sink_scalars


def test_barriers_go_and_nothing_else():
    text = """
    entry @f(%x: f64):
      %stopped: f64 = stop_gradient %x
      %y: f64 = mul %stopped, %x
      yield %y
    """
    assert [op.name for op in applied(remove_gradient_barriers, text, [3.0]).walk()] == ["mul"]


# Dead code


@pytest.mark.parametrize(
    ("target", "result", "stores", "sines"), [("%own", "%x", 0, 0), ("%own", "%own", 1, 1), ("%p", "%x", 1, 1)]
)
def test_a_write_stays_if_the_caller_can_see_it(target, result, stores, sines):
    text = f"""
    entry @f(%p: ptr<f64>, %x: f64):
      %own: ptr<f64> = alloc 4
      for 4
      do(%i: i64):
        %y: f64 = sin %x
        store {target}, %i, %y
      yield {result}
    """
    new = applied(remove_dead_code, text, [X, 1.0])
    assert (count(new, "for"), count(new, "store"), count(new, "sin")) == (stores, stores, sines)


def test_a_carried_value_that_only_feeds_itself_goes():
    text = """
    entry @f(%n: i64, %x: f64):
      %a: f64, %b: f64, %c: f64 = for %n, %x, %x, %x
      do(%i: i64, %unused: f64, %feeder: f64, %total: f64):
        %u: f64 = cos %unused
        %v: f64 = sin %feeder
        %w: f64 = add %total, %feeder
        yield %u, %v, %w
      yield %c
    """
    assert [op.name for op in applied(remove_dead_code, text, [3, 1.0]).walk()] == ["for", "sin", "add"]


def test_the_checks_of_an_unused_map_stay():
    text = f"""
    entry @f(%n: i64):
      %unused: ptr<f64> = map %n
      do(%i: i64):
        %small: bool = lt %i, 3
        check %small {RAISED}
        yield 1.0
    """
    assert [op.name for op in applied(remove_dead_code, text, [3], [4]).walk()] == ["for", "lt", "check"]


def test_callees_lose_what_no_caller_uses():
    text = """
    entry @f(%x: f64, %y: f64):
      %a: f64, %b: f64 = call %x, %y ['pair']
      %c: f64 = call %x ['unused']
      yield %b
    func @pair(%u: f64, %v: f64):
      %s: f64 = sin %u
      %t: f64 = cos %v
      yield %s, %t
    func @unused(%w: f64):
      yield %w
    """
    new = applied(remove_dead_code, text, [1.0, 2.0])
    assert {name: len(f.params) for name, f in new.functions.items()} == {"f": 2, "pair": 1}
    assert not count(new, "sin")


# Branches

BRANCH = """
entry @f(%c: bool, %x: f64, %p: ptr<f64>):
  %y: f64, %flag: i64 = if %c
  then():
    {}
    {}
    yield %z, 1
  else():
    yield %x, 2
  yield %y, %flag
"""
BOTH_SIDES = [[c, x, X] for c in (True, False) for x in (-2.0, math.nan)]


def test_cheap_sides_become_selects():
    new = applied(simplify_branches, BRANCH.format("%z: f64 = mul %x, %x", ""), *BOTH_SIDES)
    assert (count(new, "if"), count(new, "select")) == (0, 2)


@pytest.mark.parametrize(
    "lines",
    [("%z: f64 = exp %x", ""), ("%z: f64 = load %p, 0", ""), ("%z: f64 = neg %x", "store %p, 0, %z")],
    ids=["slow", "load", "store"],
)
def test_other_sides_stay_and_only_their_flag_is_selected(lines):
    new = applied(simplify_branches, BRANCH.format(*lines), *BOTH_SIDES)
    assert count(new, "if") == 1
    assert [value.op.name for value in new.functions["f"].body.yields] == ["if", "select"]


def test_a_side_that_fails_becomes_a_check():
    text = BRANCH.format("%z: f64 = neg %x", "check False, %z [(6, 'ValueError', ('not ', ''))]")
    new = applied(simplify_branches, text, *BOTH_SIDES)
    assert (count(new, "if"), depths(new, "check")) == (0, [0])


def test_a_load_for_a_message_stays_under_its_condition():
    text = BRANCH.format("%z: f64 = load %p, 3", "check False, %z [(6, 'ValueError', ('not ', ''))]")
    new = applied(simplify_branches, text, [True, 1.0, X], [False, 1.0, []])
    assert depths(new, "load") == [1] and not named(new, "if")[0].results


# Sinking


@pytest.mark.parametrize(
    ("otherwise", "result", "expected"), [("%x", "%y", 1), ("%sine", "%y", 0), ("%x", "%y, %sine", 0)]
)
def test_arithmetic_sinks_into_the_only_side_that_needs_it(otherwise, result, expected):
    text = f"""
    entry @f(%c: bool, %x: f64):
      %root: f64 = sqrt %x
      %sine: f64 = sin %root
      %y: f64 = if %c
      then():
        yield %sine
      else():
        yield {otherwise}
      yield {result}
    """
    new = applied(sink_scalars, text, [True, 2.0], [False, 2.0])
    assert depths(new, "sqrt") == depths(new, "sin") == [expected]


def test_nothing_sinks_into_a_loop():
    text = """
    entry @f(%x: f64, %p: ptr<f64>):
      %sine: f64 = sin %x
      for 4
      do(%i: i64):
        %early: bool = lt %i, 2
        if %early
        then():
          store %p, %i, %sine
        else():
    """
    assert depths(applied(sink_scalars, text, [2.0, X]), "sin") == [0]
