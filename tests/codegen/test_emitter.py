"""Control flow, memory and failures in machine code."""

import threading

import numpy as np
import pytest
from machine_code import Machine

from adcc.ir.ops import Status
from adcc.ir.parser import parse_module
from adcc.ir.passes.ownership import count_references

TEXT = r"""
record node(bool, f32, ptr<f64>, ptr<node>)
entry @collatz(%start: i64):
  %first: bool = ne %start, 1
  %last: i64, %peak: i64, %trips: i64 = while %first, %start, 0
  do(%i: i64, %n: i64, %top: i64):
    %bit: i64 = and %n, 1
    %odd: bool = eq %bit, 1
    %next: i64 = if %odd
    then():
      %triple: i64 = mul %n, 3
      %up: i64 = add %triple, 1
      yield %up
    else():
      %half: i64 = floordiv %n, 2
      yield %half
    %higher: i64 = max %top, %next
    %more: bool = ne %next, 1
    yield %next, %higher, %more
  yield %peak, %trips
func @depth(%n: i64):
  %fine: bool = ne %n, 13
  check %fine [(6, 'ValueError', ('unlucky',))]
  %done: bool = eq %n, 0
  %r: i64 = if %done
  then():
    yield 0
  else():
    %m: i64 = sub %n, 1
    %below: i64 = call %m ['depth']
    %sum: i64 = add %below, 1
    yield %sum
  yield %r
entry @recurse(%n: i64):
  %r: i64 = call %n ['depth']
  yield %r
entry @details(%a: i64, %b: i32, %c: f64, %d: f32, %e: bool):
  check False, %a, %b, %c, %d, %e [(2, 'IndexError', ('100%s "é\\" ', ' ', ' ', ' %n ', ' ', '%'))]
entry @allocate(%n: i64, %m: i64, %keep: ptr<i64>):
  %a: ptr<f64> = alloc %n, %m
  %where: i64 = address %a
  store %keep, 0, %where
entry @swap(%n: i64):
  %a: ptr<f64> = alloc 1 ['stack']
  %b: ptr<f64> = table ['2.5 4.0']
  store %a, 0, 1.0
  %x: ptr<f64>, %y: ptr<f64> = for %n, %a, %b
  do(%i: i64, %p: ptr<f64>, %q: ptr<f64>):
    %new: ptr<f64> = alloc 100
    %u: f64 = load %p, 0
    %v: f64 = load %q, 0
    %w: f64 = sub %u, %v
    store %new, 0, %w
    yield %q, %new
  %r: f64 = load %y, 0
  yield %r
entry @chains(%rounds: i64, %n: i64):
  %total: f64 = for %rounds, 0.0
  do(%round: i64, %before: f64):
    %head: ptr<node> = for %n, None:ptr<node>
    do(%i: i64, %tail: ptr<node>):
      %cell: ptr<node> = alloc 1
      %data: ptr<f64> = alloc 1
      %x: f64 = convert %i
      %small: bool = lt %i, 3
      store %data, 0, %x
      store %cell, 0, %small [0]
      store %cell, 0, 0.5:f32 [1]
      store %cell, 0, %data [2]
      store %cell, 0, %tail [3]
      yield %cell
    %flag: bool = load %head, 0 [0]
    %half: f32 = load %head, 0 [1]
    %held: ptr<f64> = load %head, 0 [2]
    %top: f64 = load %held, 0
    %wide: f64 = convert %half
    %term: f64 = select %flag, %wide, %top
    %after: f64 = add %before, %term
    yield %after
  yield %total
entry @grow(%n: i64):
  %list: ptr<node> = for %n, None:ptr<node>
  do(%i: i64, %old: ptr<node>):
    %size: i64 = add %i, 1
    %new: ptr<node> = resize %old, %i, %size
    %data: ptr<f64> = alloc 1
    %x: f64 = convert %size
    store %data, 0, %x
    store %new, %i, %data [2]
    yield %new
  %total: f64 = for %n, 0.0
  do(%j: i64, %s: f64):
    %held: ptr<f64> = load %list, %j [2]
    %y: f64 = load %held, 0
    %t: f64 = add %s, %y
    yield %t
  yield %total
entry @product(%a: ptr<f64>, %b: ptr<f64>, %c: ptr<f64>):
  store %c, 1, 5.0
  matmul 2, 3, 4, %a, 1, 4, 1, %b, 0, 1, 4, %c, 1, 3, 1 [(True, True)]
  %r: f64 = load %c, 1
  yield %r
entry @maybe_same(%same: bool, %a: ptr<f64>, %b: ptr<f64>):
  %p: ptr<f64> = if %same
  then():
    yield %a
  else():
    yield %b
  store %a, 0, 1.0
  store %p, 0, 2.0
  %r: f64 = load %a, 0
  yield %r
"""
LARGE_FRAMES = """
entry @down(%n: i64):
  %a: ptr<i64> = alloc 8000 ['stack']
  %at: i64 = address %a
  %apart: bool = ne %at, %n
  check %apart, %at [(2, 'IndexError', ('two frames at ', ''))]
  %deeper: i64 = call %at ['down']
  yield %deeper
"""


@pytest.fixture(scope="module")
def machine():
    return Machine(count_references(parse_module(TEXT)))


def test_loops_and_branches(machine):
    assert machine.check("collatz", 27) == [9232, 111]
    assert machine.check("collatz", 1) == [0, 0]


def test_a_failure_passes_through_callers(machine):
    assert machine.check("recurse", 12) == [12]
    assert machine.check("recurse", 20).endswith(": unlucky")


def test_endless_recursion_is_an_error(machine):
    assert machine.run("recurse", -1)[0] == Status.RAISED
    assert machine.context.exception == b"RecursionError"


def test_recursion_leaves_room_for_its_next_frame():
    """Or the process would end. A frame is larger than the part of the stack that is kept in reserve."""
    machine, statuses = Machine(LARGE_FRAMES), []
    for kib in range(256, 336, 16):
        usual = threading.stack_size(kib << 10)
        try:
            (thread := threading.Thread(target=lambda: statuses.append(machine.run("down", 1)[0]))).start()
        finally:
            threading.stack_size(usual)
        thread.join()
    assert statuses == [Status.RAISED] * 5


@pytest.mark.parametrize("number", [0.1, 100.0, -0.0, 1 / 3, 1e-7, 1.5e30, -np.inf, np.nan])
def test_messages_read_as_pythons(machine, number):
    status, _ = machine.run("details", -(2**63), -7, number, number, True)
    expected = f'100%s "é\\" {-(2**63)} -7 {number} %n {np.float32(number)!s} True%'
    assert (status, machine.context.message.decode().partition(": ")[2]) == (Status.OUT_OF_BOUNDS, expected)


@pytest.mark.parametrize("extents", [(2**61, 1), (2**32, 2**32), (2**50, 1), (-1, 1)])
def test_absurd_allocations_fail(machine, extents):
    assert machine.run("allocate", *extents, np.zeros(1, np.int64))[0] == Status.NO_MEMORY
    assert machine.context.exception == b"MemoryError" and machine.context.message.startswith(b"<ir>:")


def test_buffers_and_records(machine):
    for n in (0, 1, 2, 9):
        machine.check("swap", n)
        machine.check("chains", 2, n + 1)
        machine.check("grow", n)


def test_memory_is_reused_and_long_chains_are_freed(machine):
    machine.run("chains", 1, 300_000)
    peak = machine.context.peak_bytes
    assert machine.run("chains", 3, 300_000) == (0, [3 * 299_999])
    assert machine.run("swap", 1_000_000)[0] == 0
    assert machine.context.peak_bytes == peak


def test_matrix_product(machine):
    a, b = np.arange(-1.0, 8.0), np.arange(12.0)
    b[0] = np.inf
    machine.check("product", a, b, np.ones(7))


def test_buffers_that_may_be_the_same(machine):
    assert [machine.check("maybe_same", same, np.zeros(1), np.zeros(1)) for same in (True, False)] == [[2], [1]]


def test_a_share_that_fails_before_it_has_recorded_its_progress():
    """As one does that finds the stack full."""
    text = """
func @share(%thread: i64, %progress: ptr<i64>):
  %fine: bool = eq %thread, 0
  check %fine [(6, 'ValueError', ('early',))]
entry @team(%threads: i64, %progress: ptr<i64>):
  for %threads ['threads']
  do(%thread: i64):
    call %thread, %progress ['share']
"""
    machine = Machine(text)
    assert machine.run("team", 2, np.full(32, -1))[0] == Status.RAISED
    assert machine.context.message.endswith(b"early")
