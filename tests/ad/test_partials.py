"""Each row of the table of partials, against finite differences of the operation's own meaning."""

import numpy as np
import pytest
from differences import slope

from adcc.ad.partials import PARTIALS, PIECEWISE_CONSTANT, emit, partials
from adcc.ir.builder import Builder
from adcc.ir.interpreter import Interpreter
from adcc.ir.nodes import Function, Module, Region
from adcc.ir.ops import ELEMENTARY, SCALAR_OPS, evaluate
from adcc.ir.source import CompileError
from adcc.ir.types import BOOL, F32, F64
from adcc.ir.verifier import verify

ANY, POSITIVE, UNIT = [(0.7,), (-1.3,), (2.6,)], [(0.3,), (2.6,)], [(0.7,), (-0.4,)]
PAIRS = [(0.7, 1.9), (-2.3, 0.9), (3.1, -1.3), (-0.6, -1.7)]
POINTS = {
    **dict.fromkeys(("sqrt", "log", "log2", "log10", "log1p"), POSITIVE),
    **dict.fromkeys(("asin", "acos", "atanh"), UNIT),
    **dict.fromkeys(("add", "sub", "mul", "mul0", "div", "copysign", "max", "min", "hypot", "atan2"), PAIRS),
    **dict.fromkeys(("fmod", "remainder", "nextafter", "alike", "tag"), PAIRS),
    "acosh": [(1.4,), (5.0,)],
    "pow": [(0.7, 1.9), (2.3, -0.6)],
    "scale": [(0.7, 3.0), (-1.3, -2.0)],
    "fma": [(0.7, -1.3, 2.6)],
    "select": [(True, 0.7, -1.3), (False, 0.7, -1.3)],
}


def attribute(name):
    return F64 if name == "convert" else None


def partials_at(name, point, type=F64):
    """A partial for each operand, through the IR that the table gives."""
    b = Builder(Region())
    operands = [b.region.add_param(BOOL if isinstance(x, bool) else type) for x in point]
    (result,) = b.emit(name, operands, [attribute(name) or type], attribute(name))
    formulas = dict(partials(result.op))
    b.region.yields = [emit(b, formulas.get(operand, 0), type, lambda value: value) for operand in operands]
    verify(module := Module({"f": Function("f", b.region)}, ("f",)))
    return Interpreter(module).call("f", [v.type.dtype.type(x) for v, x in zip(operands, point, strict=True)])


def difference(name, point, place):
    if isinstance(point[place], bool) or (name, place) == ("scale", 1):  # these cannot vary smoothly
        return 0

    def moved(step):
        return evaluate(name, [np.float64(x + step * (k == place)) for k, x in enumerate(point)], attribute(name))

    return slope(moved, 1e-9)


@pytest.mark.parametrize("name", [*PARTIALS, *sorted(PIECEWISE_CONSTANT - {"stop_gradient"})])
def test_against_finite_differences(name):
    for point in POINTS.get(name, ANY):
        expected = [difference(name, point, place) for place in range(len(point))]
        assert partials_at(name, point) == pytest.approx(expected, rel=0, abs=1e-8), point
        assert partials_at(name, point, F32) == pytest.approx(expected, rel=1e-5), point


@pytest.mark.parametrize(
    ("name", "point", "expected"),
    [
        ("expm1", (-50.0,), [np.exp(-50.0)]),
        ("asinh", (1e200,), [1e-200]),
        ("acosh", (1e200,), [1e-200]),
        ("hypot", (3e200, 4e200), [0.6, 0.8]),
        ("atan2", (3e-200, 4e-200), [0.16e200, -0.12e200]),
        ("div", (1e200, 1e200), [1e-200, -1e-200]),
        ("asin", (1 - 2.0**-40,), [(2.0**-39 - 2.0**-80) ** -0.5]),
        ("atanh", (1 - 2.0**-40,), [1 / (2.0**-39 - 2.0**-80)]),
    ],
)
def test_where_the_textbook_formula_overflows_or_cancels(name, point, expected):
    assert partials_at(name, point) == pytest.approx(expected, rel=1e-14, abs=0)


def test_the_table_names_real_operations_and_covers_the_elementary_ones():
    assert ELEMENTARY.keys() - {"digamma"} <= PARTIALS.keys() | PIECEWISE_CONSTANT <= SCALAR_OPS.keys()


def test_a_missing_row_is_an_error_and_not_a_zero(monkeypatch):
    monkeypatch.delitem(PARTIALS, "sin")
    with pytest.raises(CompileError, match="sin has no derivative"):
        partials_at("sin", (1.0,))
