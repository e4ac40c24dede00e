"""Switching passes off."""

import numpy as np
import pytest
from backends import Interpreted, compiled
from checking import check_on

from adcc import f64
from adcc.ir.passes.schedule import AFTER_DIFFERENTIATION, BEFORE_DIFFERENTIATION, switched_on


def short_sum(x: f64[3]) -> float:
    return np.sum(np.sin(x) * x)


@pytest.mark.parametrize(("without", "loops"), [("", False), ("hoist_loads, unroll_loops", True), ("all", True)])
def test_a_pass_that_is_named_does_not_run(monkeypatch, without, loops):
    monkeypatch.setenv("ADCC_WITHOUT", without)
    function = compiled(short_sum)
    assert any(op.is_loop for op in function.modes["primal"].walk()) == loops
    assert check_on([Interpreted(function)], short_sum, np.array([0.5, -1.0, 2.0]))


def test_all_leaves_only_what_is_required(monkeypatch):
    monkeypatch.setenv("ADCC_WITHOUT", "all")
    left = [step.__name__ for step in switched_on(BEFORE_DIFFERENTIATION + AFTER_DIFFERENTIATION)]
    assert set(left) == {"lower_maps", "open_and_simplify", "remove_gradient_barriers"}
