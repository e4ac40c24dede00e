"""Which loops may run in lockstep, and which carried values are reductions."""

import pytest

from adcc.ir.analysis.aliasing import Aliasing
from adcc.ir.analysis.dependence import Dependence
from adcc.ir.analysis.reductions import reduction
from adcc.ir.nodes import users_in
from adcc.ir.parser import parse_module

HEAD = """
entry @f(%size: i64, %k: i64, %c: bool, %a: ptr<f64>, %b: ptr<f64>):
  %n: i64 = extent %size
  %old: ptr<f64> = for %k, %a
  do(%round: i64, %carried: ptr<f64>):
    %new: ptr<f64> = alloc %n
    %last: f64 = for %n, 0.0
    do(%i: i64, %s: f64):
      %next: i64 = add %i, 1
      %even: i64 = mul %i, 2
      %odd: i64 = add %even, 1
      %down: i64 = sub %n, %i
      %lower: i64 = sub %down, 1
      %beyond: i64 = add %i, %n
      %unknown: i64 = add %i, %k
      %column: i64 = mul %i, %k
      %square: i64 = mul %i, %i
"""


def parsed(body):
    lines = "".join(f"      {line.removeprefix(' ')}\n" for line in body.split(";"))
    module = parse_module(f"{HEAD}{lines}    yield %new")
    return module, [op for op in module.walk() if op.name == "for"][1]


@pytest.mark.parametrize(
    ("loaded", "stored", "allowed"),
    [
        ("%a, %i", "%a, %i", True),
        ("%b, %square", "%a, %i", True),
        ("%a, %next", "%a, %i", True),
        ("%a, %i", "%a, %next", False),
        ("%a, %lower", "%a, %down", True),
        ("%a, %down", "%a, %lower", False),
        ("%a, %even", "%a, %odd", True),
        ("%a, %i", "%a, %even", False),
        ("%a, %i", "%a, %beyond", True),
        ("%a, %i", "%a, %unknown", False),
        ("%a, %n", "%a, %i", True),
        ("%a, 0", "%a, %i", False),
        ("%a, 0", "%a, 0", False),
        ("%a, %column", "%a, %column", False),
        ("%a, %square", "%a, %square", False),
        ("%carried, %i", "%a, %i", False),
        ("%carried, %i", "%new, %next", True),
    ],
)
def test_a_load_and_then_a_store(loaded, stored, allowed):
    module, loop = parsed(f"%x: f64 = load {loaded}; store {stored}, %x; yield %s")
    assert (Dependence(loop, Aliasing(module)).conflict() is None) == allowed


def test_accumulations_commute_only_with_each_other():
    for other, allowed in (("accumulate", True), ("store", False)):
        module, loop = parsed(f"accumulate %a, %square, 1.0; {other} %a, %i, 1.0; yield %s")
        assert (Dependence(loop, Aliasing(module)).conflict() is None) == allowed


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("%t: f64 = add 1.0, %s; %u: f64 = sub %t, 2.0; yield %u", "add"),
        ("%t: f64 = max %s, 1.0; %u: f64 = select %c, %t, %s; yield %u", "max"),
        ("%u: f64 = for %n, %s; do(%j: i64, %p: f64):;  %q: f64 = add %p, 1.0;  yield %q; yield %u", "add"),
        ("%t: f64 = sub 1.0, %s; yield %t", None),
        ("%t: f64 = add %s, %s; yield %t", None),
        ("%t: f64 = add %s, 1.0; %u: f64 = min %t, 9.0; yield %u", None),
        ("%t: f64 = add %s, 1.0; store %a, %i, %t; yield %t", None),
        ("%t: f64 = add %s, 1.0; %u: f64 = select %c, %t, 0.0; yield %u", None),
        ("%t: f64 = add %s, 1.0; %u: f64 = if %c; then():;  yield %t; else():;  yield 0.0; yield %u", None),
        ("%t: f64 = add %s, 1.0; yield 2.0", None),
    ],
)
def test_reductions(body, kind):
    module, loop = parsed(body)
    found = reduction(loop.carried()[0], users_in(module.functions["f"].body))
    assert (found and found.kind) == kind
