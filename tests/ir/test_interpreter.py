"""The interpreter is the oracle of the other tests, so it must stop at whatever machine code would get away with."""

import math

import numpy as np
import pytest
from rewriting import outcome

from adcc.ir.ops import convert, evaluate
from adcc.ir.parser import parse_module
from adcc.ir.types import I32, I64


def run(*lines):
    """The results of a body that starts with a new buffer `%p` of two elements."""
    head = ["record box(ptr<f64>)", "entry @f():", "  %p: ptr<f64> = alloc 2"]
    return outcome(parse_module("\n".join([*head, *(f"  {line}" for line in lines)])))


BOXED = ["%b: ptr<box> = alloc 1", "store %b, 0, %p [0]"]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["%x: f64 = load %p, 2"], "element 2 of 2"),
        (["%x: f64 = load %p, -1"], "element -1 of 2"),
        (["store %p, 2, 0.0"], "element 2 of 2"),
        (["accumulate %p, -2, 0.0"], "element -2 of 2"),
        (["matmul 1, 1, 2, %p, 1, 0, 1, %p, 0, 1, 0, %p, 0, 0, 0 [(False, False)]"], "element 2 of 2"),
        (["matmul 1, 1, 2, %p, 0, 0, 1, %p, 0, -1, 0, %p, 0, 0, 0 [(False, False)]"], "element -1 of 2"),
        (["release %p", "store %p, 0, 0.0"], "access to a released buffer"),
        (["release %p", "release %p"], "released twice"),
        (["release %p", "retain %p"], "a released buffer is retained"),
        ([*BOXED, "release %b", "store %p, 0, 0.0"], "access to a released buffer"),
        (["%q: ptr<f64> = resize %p, 2, 4", "store %p, 0, 0.0"], "element 0 of 0"),
        (["for -1", "do(%i: i64):"], "a negative trip count"),
    ],
)
def test_what_it_stops_at(lines, message):
    with pytest.raises(AssertionError, match=message):
        run(*lines)


def test_a_table_cannot_be_written():
    with pytest.raises(ValueError, match="read-only"):
        run("%t: ptr<f64> = table ['1.0']", "store %t, 0, 0.0")


def test_resizing_keeps_what_was_used_and_leaves_the_rest_unset():
    results = run("store %p, 0, 1.0", "store %p, 1, 2.0", "%q: ptr<f64> = resize %p, 1, 3", "yield %q")
    np.testing.assert_equal(results, [[1.0, np.nan, np.nan]])


def test_a_retained_buffer_outlives_its_record():
    assert run(*BOXED, "retain %p", "release %b", "store %p, 0, 1.0", "store %p, 1, 2.0", "yield %p") == [[1.0, 2.0]]


def test_a_while_counts_its_trips():
    loop = ["%last: i64, %trips: i64 = while True, 1", "do(%i: i64, %n: i64):", "  %next: i64 = mul %n, 3"]
    assert run(*loop, "  %more: bool = lt %next, 50", "  yield %next, %more", "yield %last, %trips") == [81, 4]


@pytest.mark.parametrize(
    ("product", "expected"), [("(False, False)", math.nan), ("(False, True)", 6.0), ("(True, True)", 16.0)]
)
def test_the_kinds_of_product(product, expected):
    tables = ["%a: ptr<f64> = table ['0.0 2.0']", "%b: ptr<f64> = table ['inf 3.0']", "store %p, 0, 10.0"]
    matmul = f"matmul 1, 1, 2, %a, 0, 2, 1, %b, 0, 1, 1, %p, 0, 1, 1 [{product}]"
    np.testing.assert_equal(run(*tables, matmul, "%c: f64 = load %p, 0", "yield %c"), [expected])


@pytest.mark.parametrize(
    ("name", "operands", "expected"),
    [
        ("floordiv", (7, 0), 0),
        ("mod", (7, 0), 0),
        ("floordiv", (-(2**63), -1), -(2**63)),
        ("add", (2**63 - 1, 1), -(2**63)),
        ("mul0", (0.0, math.nan), 0.0),
        ("mul0", (math.inf, 0.0), 0.0),
        ("max", (1.0, math.nan), math.nan),
        ("lgamma", (0.0,), math.inf),
        ("tgamma", (-0.0,), -math.inf),
        ("tgamma", (200.0,), math.inf),
        ("remainder", (1.0, 0.0), math.nan),
        ("digamma", (-1.0,), math.nan),
    ],
)
def test_scalar_operations_never_fail(name, operands, expected):
    with np.errstate(all="ignore"):
        np.testing.assert_equal(evaluate(name, list(np.array(operands)), None), expected)


def test_floats_saturate_as_integers():
    assert [convert(x, I32) for x in np.array([-1.9, 1e10, -np.inf, np.nan])] == [-1, 2**31 - 1, -(2**31), 0]
    assert convert(np.float64(2.0**63), I64) == 2**63 - 1
