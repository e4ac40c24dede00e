"""The printer and the parser."""

import numpy as np
import pytest
from backends import compiled
from rewriting import outcome
from running import translated

from adcc.ir.nodes import const
from adcc.ir.parser import parse_module
from adcc.ir.printer import print_module
from adcc.ir.types import BOOL, F32, F64, I32, I64, Buffer
from adcc.ir.verifier import verify

EVERYTHING = """\
record node(f64, ptr<node>)
entry @f(%0: ptr<f64>, %1: i64, %2: bool):
  %3: ptr<node> = alloc 1 ['stack']
  store %3, 0, None:ptr<node> [1]
  %4: ptr<i32> = table ['1 -2 3']
  %5: i32 = load %4, 1
  %6: f64 = convert %5
  check %2, %1 [(6, 'ValueError', ('a, b = [', '] "c"\\n%0: d'))]
  %7: f64 = for %1, %6 [True]
  do(%8: i64, %9: f64):
    %10: f64 = if %2
    then():
      %11: f64 = call %9 ['g.1']
      yield %11
    else():
      yield -0.0
    yield %10
  %12: i64 = while False
  do(%13: i64):
    yield False
  %14: ptr<f64> = map 1, 1
  do(%15: i64, %16: i64):
    yield %7
  matmul 1, 1, 1, %14, 0, 1, 1, %14, 0, 1, 1, %0, 0, 1, 1 [(True, False)]
  if %2
  then():
  else():
  yield %7, %12
func @g.1(%0: f64):
  %1: f64 = add %0, 0.5
  yield %1
"""


def test_text_prints_back_unchanged():
    module = parse_module(EVERYTHING)
    verify(module)
    assert print_module(module) == EVERYTHING
    assert module.entries == ("f",)


def test_text_means_what_it_says():
    module = parse_module(EVERYTHING)
    assert outcome(module, [10.0], 1, True) == [-1.5, 0, [12.25], 1, True]
    assert outcome(module, [10.0], 7, False) == '<ir>:8: a, b = [7] "c"\n%0: d'


@pytest.mark.parametrize(
    "constant",
    [
        *(const(type, x) for type in (F32, F64) for x in (0.0, -0.0, 3.0, 0.1, 1e22, 5e-324, -np.inf, np.nan)),
        *(const(type, n) for type in (I32, I64) for n in (0, -1, 2**31, 2**63 - 1, -(2**63))),
        const(BOOL, True),
        const(Buffer(F32)),
    ],
    ids=repr,
)
def test_constants_are_exact(constant):
    module = parse_module("entry @f():")
    module.functions["f"].body.yields = [constant]
    assert parse_module(print_module(module)).functions["f"].body.yields == [constant]


@pytest.mark.parametrize(
    ("type", "table"),
    [
        ("f64", np.array([0.1, -0.0, np.inf, np.nan])),
        ("f64", np.array([])),
        ("f32", np.float32([0.1, 1e-40])),
        ("i64", np.array([2**63 - 1, -1])),
        ("bool", np.array([True, False])),
        ("f32", np.linspace(-1, 1, 2000, dtype=np.float32)),
    ],
)
def test_tables_are_exact(type, table):
    module = parse_module(f"entry @f():\n  %t: ptr<{type}> = table ['']")
    next(module.walk()).attr = table
    parsed = next(parse_module(print_module(module)).walk()).attr
    assert (parsed.dtype, parsed.tobytes()) == (table.dtype, table.tobytes())


def descend(x, n):
    return x[0] if n == 0 else np.sin(descend(x, n - 1)) * x[n]


def test_all_that_the_compiler_makes_parses_back():
    def f(a, x):
        while x @ x > 1:
            x = (a @ a) @ x * 0.5
        return descend(x, 1)

    args = np.eye(2), np.ones(2)
    for module in (translated(f, *args)[0], *compiled(f, *args).modes.values()):
        text = print_module(module)
        verify(parsed := parse_module(text))
        assert print_module(parsed) == text


def test_a_line_that_is_not_ir():
    with pytest.raises(ValueError, match="line 2 is not IR"):
        parse_module("entry @f():\n  %x = ?")
