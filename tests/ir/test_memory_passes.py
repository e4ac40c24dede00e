"""The passes that save loads, stores and allocations."""

import itertools

import pytest
from rewriting import RAISED, X, Y, applied, count, depths, named

from adcc.ir.nodes import is_buffer
from adcc.ir.passes.by_value import pass_by_value
from adcc.ir.passes.dead_stores import remove_dead_stores
from adcc.ir.passes.forwarding import forward_loads
from adcc.ir.passes.initialising import merge_initialisation
from adcc.ir.passes.load_hoisting import hoist_loads
from adcc.ir.passes.scalarising import scalarise_allocations

# `%either` is `%p` or `%q`, and `%j` may equal `%i`.
AROUND = """
entry @f(%p: ptr<f64>, %q: ptr<f64>, %i: i64, %j: i64, %c: bool):
  %either: ptr<f64> = if %c
  then():
    yield %p
  else():
    yield %q
  %next: i64 = add %i, 1
  store %p, %i, 7.0
  {}
  {}
func @double(%r: ptr<f64>):
  %old: f64 = load %r, 0
  accumulate %r, 1, %old
  accumulate %r, 0, %old
"""
PLACES = [[X, Y, 0, j, c] for j in (0, 1) for c in (True, False)]


def count_in_f(module, name):
    return sum(op.name == name for op in module.functions["f"].body.walk())


@pytest.mark.parametrize(
    ("between", "forwarded"),
    [
        ("", True),
        ("store %q, %i, 1.0", True),
        ("store %p, %next, 1.0", True),
        ("accumulate %p, %i, 1.0", True),
        ("store %p, %j, 1.0", False),
        ("accumulate %p, %j, 1.0", False),
        ("store %either, %i, 1.0", False),
        ("call %p ['double']", False),
        ("matmul 1, 1, 1, %q, 0, 1, 1, %q, 0, 1, 1, %p, 0, 1, 1 [(False, False)]", False),
        ("if %c\n  then():\n    store %p, %i, 1.0\n  else():", False),
        ("for %j\n  do(%k: i64):\n    accumulate %p, %i, 1.0", False),
    ],
)
def test_a_store_is_forwarded_unless_something_may_overwrite_it(between, forwarded):
    new = applied(forward_loads, AROUND.format(between, "%x: f64 = load %p, %i\n  yield %x"), *PLACES)
    assert count_in_f(new, "load") == (not forwarded)


def test_a_store_of_what_was_just_loaded_goes():
    new = applied(forward_loads, AROUND.format("%x: f64 = load %q, %j", "store %q, %j, %x"), *PLACES)
    assert count_in_f(new, "store") == 1


@pytest.mark.parametrize(
    ("between", "last", "removed"),
    [
        ("", "%i", True),
        ("%x: f64 = load %q, %i", "%i", True),
        ("accumulate %p, %j, 1.0", "%i", True),
        ("", "%j", False),
        ("%x: f64 = load %p, %j\n  accumulate %q, 3, %x", "%i", False),
        ("%x: f64 = load %either, %i\n  accumulate %q, 3, %x", "%i", False),
        ("call %p ['double']", "%i", False),
    ],
)
def test_a_store_goes_if_it_is_overwritten_unread(between, last, removed):
    new = applied(remove_dead_stores, AROUND.format(between, f"store %p, {last}, 8.0"), *PLACES)
    assert [op.operands[2].value for op in named(new, "store")] == ([8.0] if removed else [7.0, 8.0])


@pytest.mark.parametrize(
    ("changes", "depth"),
    [
        ({}, 0),
        ({"index": "%i"}, 1),
        ({"count": "%i"}, 1),
        ({"index": "%j"}, 2),
        ({"target": "%p"}, 2),
        ({"before": f"check %c {RAISED}"}, 2),
    ],
    ids=str,
)
def test_how_many_loops_a_load_stays_in(changes, depth):
    text = """
    entry @f(%p: ptr<f64>, %q: ptr<f64>, %m: i64, %n: i64, %c: bool):
      for %m
      do(%i: i64):
        for {count}
        do(%j: i64):
          {before}
          %x: f64 = load %p, {index}
          accumulate {target}, 0, %x
    """.format(**{"count": "%n", "before": "", "index": 0, "target": "%q"} | changes)
    unreached = [[[], [], 0, 2, True], [[], [], 1, 0, True]]
    (load,) = named(applied(hoist_loads, text, [X, Y, 3, 2, True], *unreached), "load")
    assert sum(region.repeats for region in load.parent.ancestry()) == depth


@pytest.mark.parametrize(
    ("changes", "merged"),
    [
        ({}, True),
        ({"write": "store"}, True),
        ({"initial": 2.0}, True),
        ({"count": "2"}, False),
        ({"index": "0"}, False),
        ({"source": "%p"}, False),
        ({"between": "%x: f64 = load %p, 0\n      store %q, 0, %x"}, False),
    ],
    ids=str,
)
def test_a_fill_goes_if_the_next_loop_writes_each_element(changes, merged):
    text = """
    entry @f(%p: ptr<f64>, %q: ptr<f64>, %n: i64):
      for %n [True]
      do(%i: i64):
        store %p, %i, {initial}
      {between}
      for {count}
      do(%j: i64):
        %y: f64 = load {source}, %j
        {write} %p, {index}, %y
    """.format(
        **{"initial": 0.0, "between": "", "count": "%n", "source": "%q", "write": "accumulate", "index": "%j"} | changes
    )
    new = applied(merge_initialisation, text, [X, Y, 4], [X, [-0.0] * 4, 3], [X, Y, 0])
    assert count(new, "store") - ("between" in changes) + count(new, "accumulate") == (1 if merged else 2)


@pytest.mark.parametrize(
    ("changes", "scalarised"),
    [({}, True), ({"index": "%i"}, False), ({"size": "%n"}, False), ({"size": 999}, False), ({"result": "%a"}, False)],
    ids=str,
)
def test_a_small_private_array_becomes_scalars(changes, scalarised):
    text = """
    entry @f(%n: i64, %x: f64, %c: bool):
      %a: ptr<f64> = alloc {size}
      store %a, 0, %x
      store %a, 1, 1.0
      %sum: f64 = for %n, 0.0
      do(%i: i64, %total: f64):
        %first: f64 = load %a, {index}
        if %c
        then():
          accumulate %a, 1, %first
        else():
          %second: f64 = load %a, 1
          store %a, 0, %second
        %more: f64 = add %total, %first
        yield %more
      %y: f64 = load %a, 1
      yield %sum, {result}
    """.format(**{"size": 2, "index": 0, "result": "%y"} | changes)
    new = applied(scalarise_allocations, text, [2, 3.0, True], [2, 3.0, False])
    assert (count(new, "alloc"), count(new, "load")) == ((0, 0) if scalarised else (1, 3))


@pytest.mark.parametrize(
    ("changes", "by_value"),
    [
        ({}, True),
        ({"first": "%p", "result": "%x"}, True),
        ({"first": "%p"}, False),
        ({"after": "store %last, 0, 9.0"}, False),
        ({"after": "store %start, 0, 9.0"}, False),
    ],
    ids=str,
)
def test_a_small_array_that_no_longer_changes_is_carried_as_its_elements(changes, by_value):
    text = """
    entry @f(%p: ptr<f64>, %n: i64, %x: f64):
      %start: ptr<f64> = alloc 2
      store %start, 0, %x
      store %start, 1, 1.0
      %last: ptr<f64>, %sum: f64 = for %n, {first}, 0.0
      do(%i: i64, %old: ptr<f64>, %total: f64):
        %a: f64 = load %old, 0
        %b: f64 = load %old, 1
        %c: f64 = add %a, %b
        %new: ptr<f64> = alloc 2
        store %new, 0, %b
        store %new, 1, %c
        %more: f64 = add %total, %c
        yield %new, %more
      {after}
      yield %sum, {result}
    """.format(**{"first": "%start", "after": "", "result": "%last"} | changes)
    new = applied(pass_by_value, text, [X, 3, 2.0], [[], 0, 2.0])
    assert any(map(is_buffer, named(new, "for")[0].results)) != by_value


def test_a_branch_yields_elements_too():
    text = """
    entry @f(%c: bool, %i: i64):
      %a: ptr<f64> = alloc 2
      store %a, 0, 1.0
      store %a, 1, 2.0
      %chosen: ptr<f64> = if %c
      then():
        yield %a
      else():
        %b: ptr<f64> = alloc 2
        store %b, 0, 3.0
        store %b, 1, 4.0
        yield %b
      %x: f64 = load %chosen, %i
      yield %x
    """
    new = applied(pass_by_value, text, *itertools.product([True, False], [0, 1]))
    assert [str(result.type) for result in named(new, "if")[0].results] == ["f64", "f64"]
    assert depths(new, "alloc") == [0, 1, 0]
