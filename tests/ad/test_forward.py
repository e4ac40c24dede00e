"""Forward mode. `check` holds it to the dot-product identity with reverse mode, and that to finite differences."""

import math

import mpmath
import numpy as np
import pytest
from backends import Interpreted, compiled
from checking import check
from running import each

import adcc
from adcc import Const, f64
from adcc.ad.forward import forward_mode
from adcc.ad.partials import PARTIALS, PIECEWISE_CONSTANT
from adcc.ir.interpreter import Interpreter
from adcc.ir.ops import ELEMENTARY
from adcc.ir.parser import parse_module
from adcc.ir.passes.ownership import count_references
from adcc.ir.signature import Parameter, ScalarSpec, Signature, TupleSpec
from adcc.ir.source import NOWHERE
from adcc.ir.types import F64
from adcc.ir.verifier import verify

X, Y = np.array([0.5, -1.25, 2.0, 0.75]), np.array([1.5, 0.25, -0.5, 3.0])
TABLE = np.array([1.0, 2.0, 3.0, 4.0])


def overwrites(x, y):
    x[0] *= x[1]
    y[1:] += x[:-1] * y[:-1]
    y[2] = 7.0
    return x @ y


def swaps(x, y):
    for _ in range(len(x) - 1):
        x, y = np.sin(y) * x, x
    return x


def until_small(x, y):
    while x @ x > 0.1:
        x = x * np.cos(y) * 0.7
    return x, x.sum()


def recursive(x, y):
    def descend(v, scale, n):
        if n == 0:
            return v, scale
        v[n] *= scale
        return descend(v * y, scale * v[0], n - 1)

    return descend(x, y[0], len(x) - 1)


@each(
    overwrites,
    swaps,
    until_small,
    recursive,
    lambda x, y: (x, y[::-1], np.zeros(len(x)), 2.0, len(x)),
    lambda x, y: np.outer(x, y) @ np.outer(y, x) @ np.outer(TABLE, TABLE),
    lambda x, y: (x if y[0] > 0 else TABLE) * (x if y[0] < 0 else TABLE) * (y if y[0] < 0 else np.ones(len(x))),
    lambda x, y: np.where(x > 0, np.log(x), y).max() + np.maximum(x, y) * np.linalg.norm(x),
)
def test_models(f):
    check(f, X, Y)


def test_mixed_precision():
    check(lambda x, y: (x * y, np.sin(x)), X.astype(np.float32), Y)
    assert tangent_of(lambda x: np.float32(x) * np.float32(x), (1.5,), [2.0]) == 6.0


def test_constant_arrays_serve_as_scratch_and_as_alternatives():
    def f(x: f64[:], work: Const[f64[:]], other: Const[f64[:]]) -> float:
        work[:2] = x[:2] ** 2
        return work @ (x if x[0] < 0 else other)

    check(f, X, Y, X + Y)


def tangent_of(f, args, tangents):
    return Interpreted(compiled(f, *args, jvp=True)).jvp(args, tangents)[1][0]


@pytest.mark.parametrize(
    ("f", "args", "tangents", "expected"),
    [
        (lambda x: 1 / (1 + np.exp(x)), (800.0,), [1.0], 0.0),
        (lambda x, y: np.sqrt(x) + y, (0.0, 1.0), [0.0, 3.0], 3.0),
        (lambda x, y: x**y, (-2.0, 3.0), [1.0, 0.0], 12.0),
        (lambda x: np.where(x > 0, np.sqrt(x), 2 * x), (-1.0,), [1.0], 2.0),
        (lambda x, y: np.hypot(x, y) + np.arctan2(x, y) + abs(x), (0.0, 0.0), [1.0, 1.0], 0.0),
        (lambda x, y: np.maximum(x, y), (1.0, 1.0), [2.0, 4.0], 3.0),
        (lambda x: x * adcc.stop_gradient(x), (3.0,), [1.0], 3.0),
        (lambda a, b: (a @ b).sum(), (np.full((9, 9), np.inf), np.eye(9)), [np.eye(9), np.zeros((9, 9))], 9.0),
    ],
)
def test_edges(f, args, tangents, expected):
    assert tangent_of(f, args, tangents) == expected


def derivative(text, point, *axes):
    """Of handwritten IR from floats to a float, along one parameter after another."""
    module, point = parse_module(text), list(point)
    for axis in axes:
        real, outputs = ScalarSpec(F64, active=True), module.functions[module.entries[0]].body.yields
        parameters = tuple(Parameter("", real) for _ in point)
        module = forward_mode(module, Signature("", NOWHERE, "", parameters, TupleSpec((real,) * len(outputs))))
        verify(module)
        point += np.eye(len(point))[axis].tolist()
    interpreter = Interpreter(count_references(module))
    results = interpreter.call(module.entries[0], list(map(np.float64, point)))
    assert not any(memory.references for memory in interpreter.workspace)
    return results[-1]


def operation(name, arity):
    names = ["%a", "%b", "%c"][:arity]
    return f"entry @f({', '.join(f'{n}: f64' for n in names)}):\n  %y: f64 = {name} {', '.join(names)}\n  yield %y"


SMOOTH = {
    **{name: getattr(mpmath, name) for name in "sqrt cbrt exp expm1 log log10 log1p sin cos tan sinh cosh".split()},  # noqa: SIM905
    **{name: getattr(mpmath, name) for name in "tanh asin acos atan asinh atanh erf erfc digamma".split()},  # noqa: SIM905
    "exp2": lambda x: 2**x,
    "log2": lambda x: mpmath.log(x, 2),
    "tgamma": mpmath.gamma,
    "lgamma": mpmath.loggamma,
}


@pytest.mark.parametrize(
    ("name", "x"), [*((name, 0.625) for name in SMOOTH), *(("digamma", x) for x in (-7.3, -0.01, 1e-5, 11.0, 1e6))]
)
def test_higher_derivatives_of_one_operand(name, x):
    for order in (1, 2, 3):
        with mpmath.workdps(40):
            expected = float(mpmath.diff(SMOOTH[name], x, order))
        assert derivative(operation(name, 1), [x], *[0] * order) == pytest.approx(expected, rel=1e-12, abs=0)


@pytest.mark.parametrize(
    ("name", "f"),
    [("div", mpmath.fdiv), ("pow", mpmath.power), ("hypot", mpmath.hypot), ("atan2", mpmath.atan2)],
)
def test_higher_derivatives_of_two_operands(name, f):
    for axes in [(0, 0), (0, 1), (1, 0), (1, 1), (0, 1, 1), (1, 0, 0)]:
        with mpmath.workdps(40):
            expected = float(mpmath.diff(f, (0.625, 1.75), (axes.count(0), axes.count(1))))
        assert derivative(operation(name, 2), [0.625, 1.75], *axes) == pytest.approx(expected, rel=1e-12, abs=1e-30)


@pytest.mark.parametrize(
    ("name", "point", "axes", "expected"),
    [
        ("mul0", (0.0, 0.0), (0, 1), 1.0),
        ("mul0", (0.0, math.inf), (1,), 0.0),
        ("pow", (0.0, 0.0), (0, 0), 0.0),
        ("pow", (0.0, 1.0), (0, 0), 0.0),
        ("pow", (0.0, 2.0), (0, 0), 2.0),
        ("pow", (0.0, 2.0), (0, 0, 0), 0.0),
        ("pow", (0.0, 2.0), (1, 0), 0.0),
        ("pow", (0.0, 2.0), (1, 1), 0.0),
        ("pow", (-2.0, 3.0), (0, 0), -12.0),
        ("hypot", (0.0, 0.0), (0, 0), 0.0),
        ("atan2", (0.0, 0.0), (0, 1), 0.0),
        ("copysign", (2.0, -1.0), (0, 1), 0.0),
        ("abs", (0.0,), (0, 0), 0.0),
        ("atan", (math.inf,), (0, 0), 0.0),
        ("erf", (math.inf,), (0, 0), 0.0),
        ("digamma", (math.inf,), (0,), 0.0),
        ("digamma", (-3.0,), (0,), math.inf),
    ],
)
def test_higher_derivatives_at_the_edges(name, point, axes, expected):
    assert derivative(operation(name, len(point)), point, *axes) == expected


def test_every_elementary_function_has_a_derivative():
    assert ELEMENTARY.keys() <= PARTIALS.keys() | PIECEWISE_CONSTANT


# A growing list of records, each with a power of x and a buffer that holds x or a constant: x^2 + 5 x^2 + x^4.
RECORDS = """
record item(f64, i64, ptr<f64>)
entry @f(%x: f64):
  %none: ptr<item> = alloc 0
  %items: ptr<item>, %last: f64 = for 3, %none, %x
  do(%i: i64, %old: ptr<item>, %power: f64):
    %size: i64 = add %i, 1
    %new: ptr<item> = resize %old, %i, %size
    %five: bool = eq %i, 1
    if %five
    then():
      %constant: ptr<f64> = alloc 1
      store %constant, 0, 5.0
      store %new, %i, %constant [2]
    else():
      %varying: ptr<f64> = alloc 1
      store %new, %i, %varying [2]
      store %varying, 0, %x
    store %new, %i, %power [0]
    store %new, %i, 0 [1]
    %next: f64 = mul %power, %x
    yield %new, %next
  %total: f64 = for 3, 0.0
  do(%j: i64, %sum: f64):
    %a: f64 = load %items, %j [0]
    %at: i64 = load %items, %j [1]
    %held: ptr<f64> = load %items, %j [2]
    %b: f64 = load %held, %at
    %term: f64 = mul %a, %b
    %more: f64 = add %sum, %term
    yield %more
  yield %total
"""


def test_records_that_hold_floats_and_buffers_and_grow():
    assert [derivative(RECORDS, [2.0], *[0] * order) for order in range(4)] == [40, 56, 60, 48]
