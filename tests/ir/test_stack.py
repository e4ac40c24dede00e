"""Which allocations move to the stack."""

import pytest

from adcc.ir.parser import parse_module
from adcc.ir.passes.stack import place_on_stack
from adcc.ir.verifier import verify

HEAD = """
record box(ptr<f64>)
func @same(%p: ptr<f64>):
  yield %p
entry @f(%c: bool, %n: i64, %box: ptr<box>):
"""
CASES = {
    "small": ("%a: ptr<f64> = alloc 3, 3", True),
    "large": ("%a: ptr<f64> = alloc 100000", False),
    "unknown size": ("%a: ptr<f64> = alloc %n", False),
    "on a tape": ("%a: ptr<f64> = alloc 3 ['tape']", False),
    "holds buffers": ("%a: ptr<box> = alloc 1", False),
    "stored": ("%a: ptr<f64> = alloc 3\nstore %box, 0, %a [0]", False),
    "lent": ("%a: ptr<f64> = alloc 3\n%b: ptr<f64> = call %a ['same']", True),
    "returned": ("%a: ptr<f64> = alloc 3\n%b: ptr<f64> = call %a ['same']\nyield %b", False),
    "from a branch": (
        "%b: ptr<f64> = if %c\nthen():\n %a: ptr<f64> = alloc 3\n yield %a\nelse():\n yield None:ptr<f64>",
        True,
    ),
    "carried": (
        "%b: ptr<f64> = for %n, None:ptr<f64>\ndo(%i: i64, %p: ptr<f64>):\n %a: ptr<f64> = alloc 3\n yield %a",
        False,
    ),
    "large for recursion": ("%a: ptr<f64> = alloc 100\ncall %c, %n, %box ['f']", False),
}


def spaces(body):
    module = place_on_stack(parse_module(HEAD + "".join(f"  {line}\n" for line in body.splitlines())))
    verify(module)
    return [op.attr for op in module.walk() if op.name == "alloc"]


@pytest.mark.parametrize("name", CASES)
def test_placement(name):
    body, moved = CASES[name]
    assert (spaces(body) == ["stack"]) == moved


def test_the_budget_goes_to_the_smallest():
    placed = spaces("%a: ptr<f64> = alloc 512\n" * 20 + "%b: ptr<f64> = alloc 2")
    assert placed[-1] == "stack" and None in placed
