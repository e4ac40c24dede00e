"""Which allocations leave their loops, and that they do no harm there."""

import numpy as np
import pytest

from adcc.ir.interpreter import Failed, Interpreter
from adcc.ir.parser import parse_module
from adcc.ir.passes.hoisting import hoist_allocations
from adcc.ir.verifier import verify

NEST = """
entry @f(%n: i64, %size: i64, %c: bool):
  %fine: bool = le 0, %size
  for %n [True]
  do(%i: i64):
    %varying: bool = lt %i, 2
    %last: ptr<f64> = for {count}, None:ptr<f64>
    do(%j: i64, %p: ptr<f64>):
      %q: ptr<f64> = if {condition}
      then():
        yield %p
      else():
        check %fine [(6, 'ValueError', ('negative',))]
        %a: ptr<f64> = alloc {size}
        store %a, 0, 1.0
        yield {passed}
      yield %q
"""


def hoisted(**changes):
    choices = {"count": "%n", "condition": "%c", "size": "%size", "passed": "%p"} | changes
    module = hoist_allocations(parse_module(NEST.format(**choices)))
    verify(module)
    return module


@pytest.mark.parametrize(
    ("changes", "depth"),
    [
        ({}, 0),
        ({"size": "%i"}, 1),
        ({"count": "%i"}, 1),
        ({"condition": "%varying"}, 1),
        ({"size": "%j"}, 3),
        ({"passed": "%a"}, 3),
    ],
)
def test_how_far_an_allocation_moves(changes, depth):
    ops = {op.name: op for op in reversed(list(hoisted(**changes).walk()))}
    assert ops["alloc"].parent.depth == depth
    assert bool(ops["for"].attr) == (depth > 0)


def sizes(n, size, c):
    interpreter = Interpreter(hoisted())
    interpreter.call("f", [np.int64(n), np.int64(size), np.bool_(c)])
    return [len(memory.cells) for memory in interpreter.workspace]


def test_nothing_is_allocated_that_the_loop_would_not_reach():
    assert sizes(3, 5, False) == [5]
    assert sizes(0, 2**60, False) == sizes(3, 2**60, True) == [0]
    with pytest.raises(Failed, match="negative"):
        sizes(3, -1, False)
