"""Python's operators, conversions and built-in functions on numbers."""

import itertools
import math

import numpy as np
import pytest
from running import assert_all_match_cpython, assert_matches_cpython, assert_same, each, run_interpreted, translated

from adcc import f32
from adcc.ir.interpreter import Failed

INTS = [-7, -2, -1, 0, 1, 3, 12]
FLOATS = [-7.5, -2.0, 0.1, 1.0, 2.5, math.inf, math.nan]


def pairs(first, second):
    return list(itertools.product(first, second))


@each(
    lambda a, b: (a + b, a - b, a * b, -a, +a, abs(a)),
    lambda a, b: a / b,
    lambda a, b: a // b,
    lambda a, b: a % b,
    lambda a, b: divmod(a, b),
    lambda a, b: (a < b, a <= b, a == b, a != b, a > b, a >= b, 0 < a < b),
    lambda a, b: (min(a, b), max(a, b), min(a, b, -a), max([b, -b, a])),
    lambda a, b: (a and b, a or b, not a),
)
@pytest.mark.parametrize("cases", [pairs(INTS, INTS), pairs(FLOATS, FLOATS)], ids=["int", "float"])
def test_operators(f, cases):
    assert_all_match_cpython(f, cases)


@each(
    lambda a, b: (a & b, a | b, a ^ b, ~a),
    lambda a, b: a << b,
    lambda a, b: a >> b,
    lambda a, b: (a ** abs(b), pow(a, 3), a**0),
    lambda a, b: a**-2,
    lambda a, b: 1.5**a,
    lambda a, b: pow(a, b, 35),
    lambda a, b: pow(a, 5, b),
    lambda a, b: pow(a, 1000 + b, 9223372036854775783),
    lambda a, b: (round(a), round(a * 25, b), round(a * 5, -1)),
    lambda a, b: (a in range(b), a in range(-7, b, 5), a not in range(b, -9, -2), a / 2 in range(b)),
    lambda a, b: (a in (1, b), a not in [], (a, 1) == (b, 1)),  # noqa: RUF060
)
def test_integers(f):
    assert_all_match_cpython(f, pairs(INTS, INTS))


@each(
    lambda a, b: (a + b, a - b, a * b, -a, abs(a), a & b, a | b, a ^ b, a < b, a**b),
    lambda a, b: a / b,
    lambda a, b: (int(a), float(a), round(a), max(a, b), sum((a, b)), math.floor(a)),
)
def test_booleans(f):
    assert_all_match_cpython(f, pairs([False, True], [False, True]))


@each(
    lambda x: int(x),
    lambda x: round(x),
    lambda x: (float(x), bool(x), np.float32(x), np.float64(x), np.bool_(x), f32(x)),
    lambda x: np.int32(float(x)),
    lambda x: (type(x)(2), isinstance(x, float), isinstance(x, (int, np.floating)), np.isscalar(x)),
)
@pytest.mark.parametrize("kind", [float, np.float32, np.float64])
def test_conversions_of_floats(f, kind):
    assert_all_match_cpython(f, [(kind(x),) for x in (0.0, -0.5, 1.5, 2.5, -3.7, 3e9, math.inf, math.nan)])


@each(
    lambda n: np.int32(n),
    lambda n: np.int32(np.int64(n)),
    lambda n: (float("inf"), float("-1e3"), int("12"), int(), float(), bool(), np.float32("0.1")),  # noqa: UP018
    lambda n: (float(np.array(n)), int(np.array(n / 2)), np.float64([n, 1]), np.float32(np.arange(2))),
    lambda n: (2**10, 2**-1, 7 // 2, 2**0.5, 10**18),
    lambda n: (np.finfo(np.float32).eps, np.finfo(float).tiny, np.finfo(n / 2).max, np.iinfo(np.int32).max),
    lambda n: (np.dtype("f4").type(n), np.dtype(int).itemsize, np.result_type(np.float32, n).type(1)),
    lambda n: np.issubdtype(np.asarray(n).dtype, np.integer),
)
def test_other_conversions(f):
    assert_all_match_cpython(f, [(5,), (2**40,)])


def test_round_is_exact():
    module, signature = translated(lambda x, n: round(x, n), 0.0, 0)
    numbers = [0.5, 1.5, 2.675, 0.125, 0.285, -1.005, 1e-320, 25.0, 35.0, 1234.5678, 1e22, 1e300, -0.04, math.inf]
    for x, places in pairs(numbers, [-400, -3, -1, 0, 1, 2, 3, 12, 20, 400]):
        assert repr(run_interpreted(module, signature, x, places)) == repr(round(x, places)), (x, places)
    assert_matches_cpython(lambda x: round(x, 2), np.float64(2.675))


@each(
    lambda x: (max(x), min(x)),
    lambda x: (sum(x, 0.5), sum(v * v for v in x) + 0.0, math.prod(x, start=1.0)),
    lambda x: max(abs(v) for v in x),
    lambda x: min(x, key=abs),
    lambda x: max(x, default=-1.0),
    lambda x: max(range(len(x)), key=lambda i: x[i]),
    lambda x: max(enumerate(x), key=lambda pair: pair[1]),
    lambda x: (any(x), all(x), any(v < 0 for v in x), all(v > -9 for v in x)),
    lambda x: any(x[i] > 0 for i in range(3)),
)
def test_iterables(f):
    cases = [[1.0, -3.0, 3.0, -1.0], [math.nan, 1.0], [1.0, math.nan, 0.0], [2.0], []]
    assert_all_match_cpython(f, [(np.array(case),) for case in cases])


def test_sum_of_rows():
    assert_matches_cpython(lambda a: sum(a), np.arange(6.0).reshape(3, 2))


@pytest.mark.parametrize(
    ("f", "expected"),
    [
        (lambda x: 1.0 / x, math.inf),
        (lambda x: 1 // x, math.inf),
        (lambda x: 1 % x, math.nan),
        (lambda x: x**-1, math.inf),
        (lambda x: (x - 1) ** 0.5, math.nan),
        (lambda x: math.log(x - 1), math.nan),
        (lambda x: math.exp(x + 1000), math.inf),
    ],
)
def test_floats_follow_ieee(f, expected):
    assert_same(run_interpreted(*translated(f, 0.0), 0.0), expected)


def test_integers_wrap():
    assert run_interpreted(*translated(lambda n: n + 1, 0), 2**63 - 1) == -(2**63)


@pytest.mark.parametrize(
    ("f", "argument", "message"),
    [
        (lambda k: 2**k, -1, "make the base a float"),
        (lambda x: int(x), 1e19, "64-bit integer"),
        (lambda n: math.factorial(n), 21, "does not fit"),
        (lambda n: math.comb(n, 34), 68, "does not fit"),
    ],
)
def test_results_that_an_int_cannot_hold(f, argument, message):
    with pytest.raises(Failed, match=message):
        run_interpreted(*translated(f, argument), argument)
