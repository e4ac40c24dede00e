"""Reference counts, as the interpreter audits them."""

import itertools

import numpy as np
import pytest

from adcc.ir.interpreter import Interpreter, Memory
from adcc.ir.parser import parse_module
from adcc.ir.passes.ownership import count_references
from adcc.ir.printer import print_module
from adcc.ir.verifier import verify

HEAD = """
record box(ptr<f64>, ptr<box>)
func @pick(%c: bool, %given: ptr<f64>):
  %chosen: ptr<f64> = if %c
  then():
    yield %given
  else():
    %made: ptr<f64> = alloc 1
    yield %made
  yield %chosen, %chosen
entry @f(%c: bool, %n: i64, %x: ptr<f64>):
  %a: ptr<f64> = alloc 1
"""
BODIES = {
    "unused": "",
    "one branch": """
  %r: ptr<f64> = if %c
  then():
    yield %a
  else():
    yield %x
  store %r, 0, 1.0""",
    "swapped": """
  %p: ptr<f64>, %q: ptr<f64>, %z: ptr<f64> = for %n, %a, %a, None:ptr<f64>
  do(%i: i64, %u: ptr<f64>, %v: ptr<f64>, %w: ptr<f64>):
    %new: ptr<f64> = alloc 1
    store %u, 0, 1.0
    yield %v, %new, %u
  store %p, 0, 1.0""",
    "first value used inside": """
  %p: ptr<f64>, %trips: i64 = while %c, %a
  do(%i: i64, %u: ptr<f64>):
    %more: bool = lt %i, %n
    %v: ptr<f64>, %w: ptr<f64> = call %more, %a ['pick']
    store %u, 0, 1.0
    yield %w, %more
  store %p, 0, 1.0""",
    "yielded from outside": """
  %p: ptr<f64> = for %n, %x
  do(%i: i64, %u: ptr<f64>):
    yield %a
  store %p, 0, 1.0""",
    "borrowed from a record": """
  %inner: ptr<box> = alloc 1
  %outer: ptr<box> = alloc 1
  store %inner, 0, %a [0]
  store %outer, 0, %a [0]
  store %outer, 0, %inner [1]
  %link: ptr<box> = load %outer, 0 [1]
  %held: ptr<f64> = load %link, 0 [0]
  %p: ptr<f64>, %q: ptr<f64> = call %c, %held ['pick']
  store %q, 0, 1.0""",
    "chain": """
  %head: ptr<box> = for %n, None:ptr<box>
  do(%i: i64, %tail: ptr<box>):
    %cell: ptr<box> = alloc 1
    store %cell, 0, %a [0]
    store %cell, 0, %tail [1]
    yield %cell
  %end: ptr<box> = for %n, %head
  do(%j: i64, %at: ptr<box>):
    %held: ptr<f64> = load %at, 0 [0]
    %next: ptr<box> = load %at, 0 [1]
    store %held, 0, 1.0
    yield %next""",
    "outlives a resize": """
  %old: ptr<box> = alloc 1
  store %old, 0, %a [0]
  %held: ptr<f64> = load %old, 0 [0]
  %new: ptr<box> = resize %old, 1, 2
  store %held, 0, 1.0""",
}


class Watcher(Interpreter):
    most = 0

    def _alloc(self, op, *extents):
        self.most = max(self.most, 1 + sum(memory.references > 0 for memory in self.workspace))
        return super()._alloc(op, *extents)


def run(body, c, n):
    module = count_references(parse_module(HEAD + body))
    verify(module)
    watcher = Watcher(module)
    lent = Memory(np.zeros(1))
    lent.references = 1  # as a wrapper's copy in the workspace has
    watcher.call("f", [np.bool_(c), np.int64(n), lent])
    assert lent.references == 1
    return watcher


@pytest.mark.parametrize("name", BODIES)
def test_everything_is_released_once(name):
    for c, n in itertools.product([False, True], [0, 1, 4]):
        assert not any(memory.references for memory in run(BODIES[name], c, n).workspace)


def test_memory_is_flat_over_a_loop():
    assert run(BODIES["swapped"], True, 50).most == 3


def test_a_last_use_moves_and_an_argument_is_counted_only_where_it_meets_a_block():
    def entry(name):
        return print_module(count_references(parse_module(HEAD + BODIES[name]))).partition("entry")[2]

    assert (entry("one branch").count("retain"), entry("one branch").count("release")) == (1, 2)
    assert "retain" not in entry("unused")


def test_a_result_is_owned():
    module = count_references(parse_module(HEAD + "  yield %a, %a, %x"))
    first, _, _ = Interpreter(module).call("f", [np.True_, np.int64(0), Memory(np.zeros(1))])
    assert first.references == 2


def test_a_record_does_not_free_the_argument_that_it_holds():
    caller = "entry @g():\n  %x: ptr<f64> = alloc 1\n  yield %x\n"
    module = count_references(parse_module(HEAD + "  %b: ptr<box> = alloc 1\n  store %b, 0, %x [0]\n" + caller))
    interpreter = Interpreter(module)
    (from_workspace,) = interpreter.call("g", [])
    interpreter.call("f", [np.True_, np.int64(0), from_workspace])
    assert from_workspace.references == 1
