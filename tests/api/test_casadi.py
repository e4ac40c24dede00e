"""`--casadi`: CasADi loads the library, and finds the values and derivatives of its own symbolic twin."""

import itertools
import subprocess

import numpy as np
import pytest

import adcc

MODEL = """
from dataclasses import dataclass

import numpy as np

from adcc import Const, f32, f64, i32


@dataclass
class Body:
    count: int
    mass: float
    weights: Const[f64[2]]
    at: f64[2]


def mixed(A: f64[2, 3], adjusted_x: f64[3], scale: float = 1.5):
    return scale * np.sin(A) * adjusted_x, (A @ adjusted_x) ** 2, np.log(scale) * adjusted_x[0]


def nested(body: Body, pair: tuple[i32, f32], flag: bool):
    if body.mass < 0:
        raise ValueError("the mass is negative")
    energy = body.mass**2 * (body.weights @ body.at**3) * pair[1]
    return energy if flag else -energy, body.count * pair[0]


def counted(n: int):
    return n * n
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("casadi")
    (folder / "m.py").write_text(MODEL)
    return adcc.build(folder / "m.py", folder / "libm0.so", casadi=True).library


@pytest.fixture(scope="module")
def ca():
    return pytest.importorskip("casadi", reason="the Python package casadi is not installed")


@pytest.fixture
def mixed(ca, library):
    return ca.external("m_mixed_casadi", str(library))


@pytest.fixture
def nested(ca, library):
    return ca.external("m_nested_casadi", str(library))


@pytest.fixture
def twin(ca):
    A, x, scale = ca.SX.sym("A", 2, 3), ca.SX.sym("x", 3), ca.SX.sym("scale")
    results = [scale * ca.sin(A) * ca.repmat(x.T, 2), (A @ x) ** 2, ca.log(scale) * x[0]]
    return ca.Function("twin", [A, x, scale], results)


def assert_same(ours, theirs, tolerance=1e-12):
    """At one random point. The outputs that are passed to a derivative have no entries, or are not read."""
    rng = np.random.default_rng(0)
    point = [rng.uniform(0.5, 1.5, ours.size_in(i)) for i in range(ours.n_in())]
    for got, want in zip(ours.call(point), theirs.call(point), strict=True):
        np.testing.assert_allclose(got.full(), want.full(), rtol=tolerance, atol=tolerance)


def test_the_names_shapes_and_defaults_are_the_model_s(mixed, nested):
    assert mixed.name_in() == ["A", "in_adjusted_x", "scale"]
    assert [mixed.size_out(i) for i in range(3)] == [(2, 3), (2, 1), (1, 1)]
    assert float(mixed(in_adjusted_x=[2, 0, 0])["result_2"]) == pytest.approx(2 * np.log(1.5))
    assert nested.name_in() == ["body_count", "body_mass", "body_weights", "body_at", "pair_0", "pair_1", "flag"]
    assert nested.is_diff_in() == [False, True, False, True, False, True, False]


ORDERS = [order for length in range(3) for order in itertools.product(["forward", "reverse"], repeat=length)]


@pytest.mark.parametrize("directions", [1, 3])
@pytest.mark.parametrize("order", ORDERS, ids=" of ".join)
def test_values_and_products(mixed, twin, order, directions):
    for mode in order:
        mixed, twin = getattr(mixed, mode)(directions), getattr(twin, mode)(directions)
    assert_same(mixed, twin)


@pytest.mark.parametrize("weight", [0, 1], ids=["forward", "reverse"])
def test_jacobians_and_hessians(ca, mixed, twin, weight):
    def derivatives(f):
        inputs = f.mx_in()
        x, y = ca.veccat(*inputs), ca.veccat(*f(*inputs))
        jacobian = ca.jacobian(y, x, {"helper_options": {"ad_weight": weight}})
        return ca.Function("derivatives", inputs, [jacobian, ca.jacobian(jacobian, x), ca.hessian(ca.sumsqr(y), x)[0]])

    assert_same(derivatives(mixed), derivatives(twin), 1e-11)
    assert_same(mixed.jacobian(), twin.jacobian())


def test_a_third_derivative_is_an_error(ca, mixed):
    with pytest.raises(RuntimeError, match="Derivatives cannot be calculated"):
        mixed.reverse(1).forward(1).forward(1)


def test_structs_integers_and_float32(ca, nested):
    x = ca.MX.sym("x", 4)
    mass, at, gain = x[0], x[1:3], x[3]
    energy, product = nested(3, mass, [2, 5], at, -4, gain, False)
    assert float(ca.Function("product", [x], [product])(1)) == -12

    def derivatives(y):
        return ca.Function("derivatives", [x], [y, ca.jacobian(y, x), *ca.hessian(y, x), ca.jtimes(y, x, x)])

    assert_same(derivatives(energy), derivatives(-(mass**2) * ca.dot(ca.DM([2, 5]), at**3) * gain), 1e-6)


def test_threads_share_a_function(ca, mixed, twin):
    assert_same(mixed.reverse(1).map(200, "thread", 4), twin.reverse(1).map(200))


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"body_mass": -1}, "m.py:23: the mass is negative"),
        ({"body_count": 0.5}, "m.py:21: body_count is given 0.5, which is not an integer"),
        ({"body_count": np.nan}, "body_count is given nan"),
        ({"pair_0": 2**31}, "pair_0 is given 2147483648"),
        ({"flag": 2}, "flag is given 2, which is not 0 or 1"),
    ],
)
def test_a_failure_is_an_error_with_its_line(nested, capfd, changed, message):
    for function in (nested, nested.forward(1), nested.reverse(1), nested.reverse(1).forward(1)):
        with pytest.raises(RuntimeError):
            function(**changed)
        assert message in capfd.readouterr().err


def test_an_integer_result_is_exact_or_an_error(ca, library, capfd):
    counted = ca.external("m_counted_casadi", str(library))
    assert float(counted(2**30)) == 2**60
    with pytest.raises(RuntimeError):
        counted(2**30 + 1)
    assert "result holds an integer that no double equals" in capfd.readouterr().err


def test_every_symbol_names_the_prefix_and_the_usual_interface_stays(library):
    listed = subprocess.check_output(
        ["nm", "-D", "--defined-only", "--format=just-symbols", library], text=True
    ).split()
    assert {"m_mixed_casadi", "fwd1_adj1_m_mixed_casadi_sparsity_in", "m_mixed_hvp"} <= set(listed)
    assert all(symbol.replace("fwd1_", "").replace("adj1_", "").startswith("m_") for symbol in listed)
    assert adcc.load(library).counted(7) == 49


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ("f(x: f64[:]): return x[0]", "the size of x is not known"),
        ('f(x: f64[2, "n"]): return x[0, 0]', "the size of x is not known"),
        ("f(n: int): return np.ones(n)", "the size of the result is not known"),
        ("f(x: f64[2, 2, 2]): return x[0]", "x has more than two axes"),
        ("f(x: list[float]): return x[0]", "x is a list"),
        ("f(x: f64[2]): x[0] = 1; return x[1]", "changes its argument x"),
        ("f(x: float): pass", "has no result"),
        ("f_(x: float): return x", "does not accept the name m_f__casadi"),
        ("f(x: float): return x\ndef f_casadi(x: float): return x", "needs the C name m_f_casadi"),
    ],
)
def test_what_casadi_cannot_take_is_refused(tmp_path, definition, message):
    (tmp_path / "m.py").write_text(f"import numpy as np\nfrom adcc import f64\ndef {definition}\n")
    with pytest.raises(adcc.CompileError, match=rf"(?s)m\.py:3:.*{message}.*hint"):
        adcc.build(tmp_path / "m.py", tmp_path / "libm0.so", casadi=True)


def test_a_static_library_is_refused(tmp_path):
    (tmp_path / "m.py").write_text("def f(x: float): return x\n")
    with pytest.raises(adcc.UsageError, match="only shared libraries"):
        adcc.build(tmp_path / "m.py", tmp_path / "libm0.a", casadi=True)
