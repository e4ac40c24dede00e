"""Recurrences in blocks, sums within an iteration, and terms that a branch makes zero."""

import numpy as np
import pytest
from backends import compiled
from checking import check
from rewriting import OUT_OF_BOUNDS, X, applied, count, depths, named

from adcc.ir.passes.recurrences import split_recurrences
from adcc.ir.passes.summing import shorten_sums
from adcc.ir.passes.zero_branches import skip_zero_terms

DRIVEN = """
entry @f(%n: i64, %a: ptr<f64>, %out: ptr<f64>):
  %last: f64 = for %n, 0.5
  do(%i: i64, %s: f64):
    {first}
    %x: f64 = load %a, %i
    %push: f64 = {function} %x
    %square: f64 = mul %s, %s
    %t: f64 = sub %push, %square
    %next: f64 = sin %t
    %j: i64 = add %i, 1
    store {target}, %j, %next
    yield %next
  yield %last
"""


def driven(first="%unused: i64 = neg %i", function="exp", target="%out"):
    cases = [(n, np.linspace(-1, 1, 40).tolist(), [0.0] * 40) for n in (0, 15, 16, 39)]
    return applied(split_recurrences, DRIVEN.format(first=first, function=function, target=target), *cases)


def test_what_drives_a_recurrence_is_computed_ahead():
    new = driven()
    ahead, rest, _ = (op.parent for op in (named(new, "exp")[0], *named(new, "sin")))
    assert ahead.owner.attr and not rest.owner.attr


@pytest.mark.parametrize(
    "change",
    [
        {"function": "neg"},
        {"target": "%a"},
        {"first": f"%ok: bool = lt %i, 20\n    check %ok, %i {OUT_OF_BOUNDS}"},
    ],
    ids=["cheap", "overwritten", "checked"],
)
def test_what_is_left_in_order(change):
    assert count(driven(**change), "for") == 1


LINEAR = """
entry @f(%n: i64, %a: ptr<f64>, %out: ptr<f64>):
  %p: f64, %q: f64, %total: f64 = for %n, 1.0, 0.0, 0.0 {attribute}
  do(%i: i64, %u: f64, %v: f64, %sum: f64):
    %x: f64 = load %a, %i
    %c: bool = lt %x, 0.0
    %0: f64 = mul0 %x, %u
    %1: f64 = sub %v, %0
    %2: f64 = select %c, %1, %u
    %3: f64 = neg %2
    %4: f64 = sub %x, %3
    %5: f64 = mul0 %4, {factor}
    %6: f64 = add %5, %v
    %7: f64 = sub %6, %v
    %8: f64 = mul %1, -1.0
    accumulate %out, %i, %4
    %more: f64 = add %sum, %8
    yield %7, %8, %more
  yield %p, %q, %total
"""


@pytest.mark.parametrize(("attribute", "factor", "loops"), [("[False]", "%x", 5), ("", "%x", 1), ("[False]", "%u", 1)])
def test_only_linear_adjoints_advance_by_a_matrix(attribute, factor, loops):
    signs = np.random.default_rng(0).choice([-1.0, 0.0, 1.0], 40).tolist()
    cases = [(n, signs, [0.0] * 40) for n in (3, 16, 37)]
    assert count(applied(split_recurrences, LINEAR.format(attribute=attribute, factor=factor), *cases), "for") == loops


def pendulum(pushes, damping):
    angle, spin, cost = 0.0, 0.0, 0.0
    for push in pushes:
        for _ in range(2):
            spin += 0.1 * (push - np.sin(angle) - damping * spin * abs(spin))
            angle = max(angle + 0.1 * spin, -0.2)
        cost += angle**2
    return cost, spin


def unused_branch_is_undefined(x):
    u, v = 0.5, 0.25
    for step in x:
        root = np.where(step > 0, np.sqrt(step * u * u), v)
        u, v = np.tanh(u * v + root), np.sin(u - v * root) * u
    return u + v


@pytest.mark.parametrize("type", [np.float64, np.float32])
def test_gradients_of_rollouts(type):
    pushes = np.random.default_rng(1).normal(size=37).astype(type)
    for f, *args in [(pendulum, pushes, 0.3), (unused_branch_is_undefined, pushes)]:
        assert any(op.name == "for" and op.attr for op in compiled(f, *args).modes["vjp"].walk())
        check(f, *args)


SUMS = """
entry @f(%n: i64, %a: ptr<f64>):
  %last: f64 = for %n, 0.5
  do(%i: i64, %s: f64):
    %x: f64 = load %a, %i
    %t: f64 = add %s, %x
    %u: f64 = {second}
    yield %u
  yield %last
"""


@pytest.mark.parametrize(("second", "operations"), [("sub %t, 2.0", ["sub", "add"]), ("add %t, %s", ["add", "add"])])
def test_an_iteration_adds_to_a_sum_once(second, operations):
    (loop,) = named(applied(shorten_sums, SUMS.format(second=second), (4, X)), "for")
    assert [op.name for op in loop.body.ops] == ["load", *operations]
    assert (loop.body.params[1] in loop.body.ops[1].operands) == ("%s" in second)


CUTOFF = """
entry @f(%x: f64, %y: f64, %out: ptr<f64>):
  %c: bool = lt %x, 1.0
  %adjoint: f64 = if %c
  then():
    %inside: f64 = mul0 %x, %y
    yield %inside
  else():
    yield {otherwise}
  {between}
  %p: f64 = mul0 %adjoint, %y
  %twice: f64 = add %p, %p
  accumulate %out, 0, %twice
  %plain: f64 = mul %p, %y
  yield %plain
"""


@pytest.mark.parametrize(
    ("otherwise", "between", "depth"),
    [("0.0", "%z: f64 = neg %y", 1), ("1.0", "%z: f64 = neg %y", 0), ("0.0", "store %out, 0, 3.0", 0)],
)
def test_zero_terms_are_skipped(otherwise, between, depth):
    cases = [(x, y, [1.0]) for x in (0.5, 2.0) for y in (3.0, np.inf)]
    new = applied(skip_zero_terms, CUTOFF.format(otherwise=otherwise, between=between), *cases)
    assert depths(new, "accumulate") == [depth] and depths(new, "mul") == [0]
