"""`objective`, `least_squares` and `ode`, against closed forms and in SciPy's solvers."""

import pickle
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares, minimize, rosen, rosen_der, rosen_hess
from scipy.sparse import issparse
from scipy_model import Term

import adcc

T = np.array([1.0, 2.0, 4.0])
Y = 2 * T + 9 * T**2 + 1


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return adcc.build(Path(__file__).with_name("scipy_model.py"), tmp_path_factory.mktemp("scipy") / "libscipy.so")


@pytest.fixture(scope="module", params=["load", "bindings"])
def m(built, request):
    if request.param == "load":
        return adcc.load(built.library)
    return SimpleNamespace(**runpy.run_path(str(built.bindings)))


def items():
    return [Term(np.float32([2, 3]), 2, 4.0), Term(np.float32([5, 6]), 3, 7.0)]


def test_objective_of_lists_structs_and_float32(m):
    given = items()
    fun, x0, unflatten = m.terms.objective(given, a=8, wrt_=2)
    assert x0.dtype == np.float64 and x0.tolist() == [2, 3, 4, 5, 6, 7, 8]
    value, gradient = fun(x0)
    assert type(value) is float and value == 25 + (2 + 25 + 16) + (48 + 64 + 1)
    assert gradient.dtype == np.float64 and gradient.tolist() == [4, 10, -8, 24, 16, -2, 20]
    assert not np.shares_memory(gradient, fun(x0)[1])

    best = unflatten(minimize(fun, x0, jac=True).x)
    assert best.items[1].w.dtype == np.float32 and best.items[1].count is None and type(best.a) is float
    assert_allclose([*best.items[1].w, best.items[0].b, best.a], [1, -2, 3, 3], atol=1e-4)
    assert [(*item.w, item.b) for item in given] == [(2, 3, 4), (5, 6, 7)]


def test_wrt_picks_fields_and_the_vector_keeps_the_order_of_the_parameters(m):
    fun, x0, unflatten = m.terms.objective(items(), 8.0, wrt=("a", "items.b"))
    assert x0.tolist() == [4, 7, 8] and fun(x0)[1].tolist() == [-8, -2, 20]
    assert unflatten([1, 2, 3]) == (3, [1, 2])
    assert m.terms.objective([], 8.0, wrt="a")[2]([5]) == 5


def test_a_function_that_writes_its_arguments_starts_afresh(m):
    x, calls = np.array([-1.2]), np.zeros(1)
    fun, x0, _ = m.valley.objective(x, 1.0, calls)
    for _ in range(2):
        assert_allclose(np.hstack(fun(x0)), [rosen(x0), *rosen_der(x0)])
    assert x.tolist() == [-1.2] and calls.tolist() == [0] and x0.tolist() == [-1.2, 1]
    calls[0] = 5
    assert_allclose(fun(x0)[0], rosen([-1.2, 1]))


def test_newton_methods(m):
    fun, x0, _ = m.valley.objective([-1.2], 1.0, [0.0])
    sparse, _, _ = m.sparse_valley.objective(-1.2, 1.0)
    assert issparse(sparse.hess(x0))
    for hessian in (fun.hess(x0), fun.dense_hess(x0), sparse.hess(x0).toarray(), sparse.dense_hess(x0)):
        assert_allclose(hessian, rosen_hess(x0))
    assert_allclose(fun.hessp(x0, [2, 3]), rosen_hess(x0) @ [2, 3])
    assert_allclose(minimize(fun, x0, jac=True, hessp=fun.hessp, method="trust-ncg").x, 1, atol=1e-3)
    assert_allclose(minimize(fun, x0, jac=True, hess=fun.hess, method="trust-exact").x, 1, atol=1e-3)
    assert_allclose(minimize(sparse, x0, jac=True, hess=sparse.hess, method="Newton-CG").x, 1, atol=1e-3)

    of_y, y0, _ = m.valley.objective([-1.2], 1.0, [0.0], wrt="y")
    assert_allclose([of_y.hess(y0)[0], of_y.hessp(y0, [1])], 200)


@pytest.mark.parametrize("name", ["by_rows", "dense", "sparse"])
def test_least_squares(m, name):
    fun, x0, unflatten = getattr(m, name).least_squares([[1.0, 2.0]], 0.5, T, Y)
    assert_allclose(fun(x0), [*(T + 4 * T**2 + 0.5 - Y), -0.5])
    expected = np.array([*zip(T, 4 * T**2, np.ones(3), strict=True), (0, 0, 1)])
    assert issparse(fun.jac(x0)) == (name == "sparse")
    assert_allclose(fun.jac(x0) @ np.eye(3), expected)
    assert_allclose(fun.dense_jac(x0), expected)
    best = unflatten(least_squares(fun, x0, fun.jac).x)
    assert_allclose([*best.p[0], best.b], [2, 3, 1], atol=1e-5)

    fun, x0, _ = getattr(m, name).least_squares([[1.0, 2.0]], 0.5, T, Y, wrt="b")
    assert_allclose(fun.dense_jac(x0), expected[:, 2:])


def test_ode(m):
    start = np.array([[1.0, 2.0], [3.0, 4.0]])
    fun, y0, unflatten = m.decay.ode(0, start, k=3.0)
    assert_allclose(fun.jac(2.0, y0), np.diag(-12 * y0))
    solution = solve_ivp(fun, (0, 2), y0, "Radau", jac=fun.jac, rtol=1e-7, atol=1e-9)
    assert solution.njev
    assert_allclose(unflatten(solution.y[:, -1]), 1 / (1 / start + 6), rtol=1e-6)


def test_they_pickle(m):
    fun, x0, unflatten = pickle.loads(pickle.dumps(m.terms.objective(items(), 8.0, wrt="items.b")))
    assert fun(x0)[1].tolist() == [-8, -2] and unflatten(x0) == [4, 7]
    jac = pickle.loads(pickle.dumps(m.decay.ode(0, [[1.0]])[0].jac))
    assert jac(2.0, [3.0]).tolist() == [[-24]]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda m: m.dense.objective([[1, 2]], 0, T, Y), TypeError, "not return one float.*least_squares"),
        (lambda m: m.terms.objective([], 1.0, wrt="target"), ValueError, "'target' is not an active parameter"),
        (lambda m: m.terms.objective([], 1.0, wrt=()), TypeError, "nothing to vary"),
        (lambda m: m.terms.objective([3], 1.0), TypeError, r"'items'\[0\] must have the fields w, count, b"),
        (lambda m: m.terms.objective([Term([0.1, 0], 1, 0)], 1), TypeError, r"\[0\].w would lose information"),
        (lambda m: m.terms.objective([], 1.0)[0]([1, 2]), ValueError, r"must have shape \(1,\)"),
        (lambda m: m.terms.objective([], 1.0)[0]([1j]), TypeError, "real numbers"),
        (lambda m: m.terms.objective([], 1.0)[0].hess([1]), TypeError, "--mode hessian"),
        (lambda m: m.terms.objective([], 1.0)[0].hessp([1], [1]), TypeError, "--mode hvp"),
        (lambda m: m.dense.ode([[1, 2]], 0, T, Y), TypeError, "must start with the time"),
        (lambda m: m.decay.ode(0, np.ones((3, 1)))[0](0, np.ones(3)), ValueError, r"\(2, 1\), but the state has \(3"),
    ],
)
def test_errors(m, call, error, message):
    with pytest.raises(error, match=rf"scipy_model\.py:\d+: .*{message}"):
        call(m)
