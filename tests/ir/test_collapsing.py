"""Nests that become one loop."""

import numpy as np
import pytest
from rewriting import applied, count

from adcc.ir.passes.collapsing import collapse_nests

NEST = """
entry @f(%m: i64, %n: i64, %a: ptr<f64>, %out: ptr<f64>):
  %total: f64 = for %m, 0.5
  do(%i: i64, %outer: f64):
    %row: i64 = mul %i, %n
    %partial: f64 = for {count}, %outer
    do(%j: i64, %inner: f64):
      %at: i64 = add %row, %j
      %x: f64 = load %a, {source}
      %y: f64 = mul %x, {factor}
      store %out, %at, %y
      %sum: f64 = add %inner, %y
      yield %sum
    yield %partial
  yield %total
"""


@pytest.mark.parametrize("change", [{}, {"source": "%j"}, {"source": "%row"}, {"factor": "%outer"}, {"count": "%i"}])
def test_only_a_nest_that_sees_no_rows_is_collapsed(change):
    text = NEST.format(**{"count": "%n", "source": "%at", "factor": "%x"} | change)
    cases = [(m, n, np.arange(12.0).tolist(), [0.0] * 12) for m, n in [(3, 4), (1, 0), (0, 2)]]
    assert count(applied(collapse_nests, text, *cases), "for") == (2 if change else 1)
