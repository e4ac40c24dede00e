"""Each kind of invalid IR is found. Most cases are one edit of a valid function."""

import pytest

from adcc.ir.parser import parse_module
from adcc.ir.verifier import InvalidIR, verify

VALID = """
entry @f(%x: f64, %n: i64, %c: bool, %p: ptr<f64>, %h: ptr<f32>):
  %sum: f64 = add %x, 1.0
  %sine: f64 = sin %x
  %quotient: f64 = div %x, 2.0
  %rest: i64 = mod %n, 2
  %both: bool = and %c, %c
  %size: i64 = extent %n
  %less: bool = lt %x, 0.0
  %chosen: f64 = select %c, %x, 0.0
  %narrow: f32 = convert %x
  %loaded: f64 = load %p, 0
  store %p, 0, %x
  accumulate %p, 1, %x
  %new: ptr<f64> = alloc %n
  %grown: ptr<f64> = resize %new, 0, %n
  %table: ptr<f64> = table ['1.0']
  matmul 1, 1, 1, %p, 0, 1, 1, %p, 0, 1, 1, %grown, 0, 1, 1 [(False, False)]
  release %grown
  check %c, %n [(6, 'ValueError', ('a', 'b'))]
  %mapped: ptr<f64> = map %n
  do(%k: i64):
    yield 3.0
  %picked: f64 = if %c
  then():
    %inner: f64 = neg %x
    yield %inner
  else():
    yield 4.0
  %last: f64 = for %n, %x
  do(%i: i64, %current: f64):
    yield 5.0
  %trips: i64 = while %c
  do(%j: i64):
    yield False
  %called: f64 = call %x ['g']
  yield %called
func @g(%y: f64):
  yield %y
"""


def assert_invalid(module, problem):
    with pytest.raises(InvalidIR, match=f"^after some_pass, in @f: {problem}"):
        verify(module, after="some_pass")


def edited(old, new):
    assert VALID.count(old) == 1
    verify(parse_module(VALID))
    return parse_module(VALID.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("add %x, 1.0", "add %x, 1"),
        ("add %x, 1.0", "add %x"),
        ("sin %x", "sin %x, %x"),
        ("%sum: f64", "%sum: f32"),
        ("%sum: f64 = add %x, 1.0", "%sum: ptr<f64> = add %p, %p"),
        ("f64 = sin %x", "i64 = sin %n"),
        ("f64 = div %x, 2.0", "i64 = div %n, 2"),
        ("i64 = mod %n, 2", "f64 = mod %x, 2.0"),
        ("bool = and %c, %c", "f64 = and %x, %x"),
        ("i64 = extent %n", "i32 = extent 1:i32"),
        ("%less: bool", "%less: f64"),
        ("select %c", "select %n"),
        ("f64 = select %c, %x, 0.0", "ptr<f64> = select %c, %p, %p"),
        ("convert %x", "convert %p"),
        ("load %p, 0", "load %p, 0:i32"),
        ("load %p, 0", "load %h, 0"),
        ("load %p, 0", "load %x, 0"),
        ("store %p", "store %h"),
        ("accumulate %p, 1, %x", "accumulate %p, 1, %n"),
        ("alloc %n", "alloc %x"),
        ("resize %new", "resize %h"),
        ("%grown, 0, 1, 1", "%h, 0, 1, 1"),
        ("release %grown", "release %n"),
        ("check %c, %n", "check %n, %n"),
        ("check %c, %n", "check %c"),
        ("yield 3.0", "yield 3"),
        ("do(%k: i64)", "do(%k: i64, %l: i64)"),
        ("if %c", "if %n"),
        ("yield 4.0", "yield 4"),
        ("  else():\n    yield 4.0\n", ""),
        ("for %n, %x", "for %c, %x"),
        ("%current: f64", "%current: f32"),
        ("yield 5.0", "yield 5.0, 6.0"),
        ("%last: f64", "%last: i64"),
        ("while %c", "while %n"),
        ("yield False", "yield 0"),
        ("%trips: i64 = while", "while"),
        ("call %x", "call %n"),
        ("%called: f64", "%called: i64"),
    ],
)
def test_wrong_types(old, new):
    assert_invalid(edited(old, new), "wrong types")


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("call %x", "call %inner", "an operand is out of scope"),
        ("call %x", "call %current", "an operand is out of scope"),
        ("yield 4.0", "yield %inner", "a yield is out of scope"),
        ("yield 5.0", "yield %last", "a yield is out of scope"),
        ("sin %x", "frobnicate %x", "unknown operation"),
        ("['g']", "['h']", "unknown function"),
    ],
)
def test_wrong_names(old, new, problem):
    assert_invalid(edited(old, new), problem)


def test_a_use_before_its_definition():
    module = parse_module(VALID)
    module.functions["f"].body.ops.reverse()
    assert_invalid(module, "an operand is out of scope")


def test_an_operation_that_moved_without_its_link():
    module = parse_module(VALID)
    body, branch = module.functions["f"].body, next(op for op in module.walk() if op.name == "if")
    body.ops.insert(0, moved := branch.body.ops.pop())
    assert_invalid(module, "a stale link")
    moved.parent = body
    assert_invalid(module, "a value names the wrong region")
    moved.result.region = body
    verify(module)


def test_a_region_that_names_another_owner():
    module = parse_module(VALID)
    first, second, *_ = (op for op in module.walk() if op.regions)
    first.body.owner = second
    assert_invalid(module, "a stale link")
