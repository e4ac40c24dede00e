"""All of `math`."""

import itertools
import math

import numpy as np
import pytest
from running import assert_all_match_cpython, assert_matches_cpython, each, run_interpreted, translated

from adcc.frontend.registry import FUNCTIONS

FLOATS = [0.0, 0.3, -0.7, 1.0, 2.5, -4.0, 1e-310, 1.7976931348623157e308, math.inf, -math.inf, math.nan]
UNARY = [
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atanh",
    "cbrt",
    "cos",
    "cosh",
    "degrees",
    "erf",
    "erfc",
    "exp",
    "exp2",
    "expm1",
    "fabs",
    "frexp",
    "gamma",
    "isfinite",
    "isinf",
    "isnan",
    "lgamma",
    "log",
    "log10",
    "log1p",
    "log2",
    "modf",
    "radians",
    "sin",
    "sinh",
    "sqrt",
    "tan",
    "tanh",
    "ulp",
]
BINARY = ["atan2", "copysign", "fmod", "hypot", "isclose", "log", "nextafter", "pow", "remainder"]


def in_domain(function, cases):
    """Elsewhere CPython raises, and compiled code follows IEEE 754."""
    for args in cases:
        try:
            function(*args)
        except (ValueError, ArithmeticError):
            continue
        yield (args,)


def test_nothing_is_missing():
    translated(lambda x: x, 0)
    assert [name for name, f in vars(math).items() if callable(f) and name[0] != "_" and f not in FUNCTIONS] == []


@pytest.mark.parametrize(("name", "count"), [*((name, 1) for name in UNARY), *((name, 2) for name in BINARY)])
def test_floats(name, count):
    function = getattr(math, name)
    for values in (FLOATS, [0, 1, 2], [np.float32(0.3), np.float32(1.7)]):
        cases = list(in_domain(function, itertools.product(values, repeat=count)))
        assert_all_match_cpython(lambda args: function(*args), cases)


@each(lambda x: math.floor(x), lambda x: math.ceil(x), lambda x: math.trunc(x))
def test_whole_parts(f):
    assert_all_match_cpython(f, [(x,) for x in (2.5, -2.5, 3.0, -0.0, math.inf, math.nan)])
    assert_matches_cpython(f, 2**62 + 1)


@each(
    lambda n, k: (math.gcd(n, k), math.gcd(), math.gcd(n), math.gcd(n, k, 4)),
    lambda n, k: (math.lcm(n, k), math.lcm(), math.lcm(n, k, 4)),
    lambda n, k: math.comb(n, k),
    lambda n, k: math.perm(n, k),
    lambda n, k: (math.perm(n), math.factorial(k)),
    lambda n, k: math.isqrt(n),
    lambda n, k: math.ldexp(n, k),
    lambda n, k: math.prod(range(k, n), start=2),
)
def test_integers(f):
    assert_all_match_cpython(f, list(itertools.product([-2, 0, 1, 6, 15], repeat=2)))


def test_the_largest_integers():
    assert_matches_cpython(lambda n: (math.comb(n, 33), math.factorial(n - 46)), 66)
    roots = [3037000499, 2**31, 94906267]
    assert_all_match_cpython(lambda n: math.isqrt(n), [(2**63 - 1,), *((r * r + d,) for r in roots for d in (-1, 0))])


@each(
    lambda x, y: (math.hypot(), math.hypot(x[0]), math.hypot(x[0], x[1], y[0])),
    lambda x, y: math.dist(x, y),
    lambda x, y: math.dist((x[0], 1), (0, y[0])),
    lambda x, y: (math.isclose(x[0], y[0], rel_tol=0.9), math.isclose(x[1], y[0], abs_tol=x[0])),
    lambda x, y: math.isclose(1, 2, abs_tol=y[0]),
)
def test_several_arguments(f):
    x = np.array([3.0, -4e200])
    assert_all_match_cpython(f, [(x, np.array([1.0, 2.0])), (x, np.array([-1.0]))])


def test_fsum_is_exact():
    rng = np.random.default_rng(0)
    module, signature = translated(lambda x: math.fsum(x), np.zeros(1))
    cases = [[], [0.1] * 10, [1e100, 1.0, -1e100], [1e-16, 1.0, 1e16], [2.0**53, -0.5, -(2.0**-54)], [math.inf, 1.0]]
    for case in (*cases, *(rng.standard_normal(20) * 10.0 ** rng.integers(-20, 20, 20) for _ in range(10))):
        assert run_interpreted(module, signature, np.array(case)) == math.fsum(case)
