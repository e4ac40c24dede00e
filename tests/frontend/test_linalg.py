"""What the conformance rows leave out: blocked sizes, signs, degenerate matrices and higher derivatives."""

import contextlib

import numpy as np
import pytest
from backends import Interpreted, built, compiled
from checking import check, check_on, gradients
from numpy import linalg as la
from running import each

import adcc

RANDOM = np.random.default_rng(0)


def solves(a, b):
    return la.solve(a, b), la.solve(a.T, b[:, 0]), la.slogdet(a)[1], la.det(a / 8), la.cholesky(a @ a.T)


def spectra(a):
    square = a[: min(a.shape), : min(a.shape)]
    return (*la.qr(a), *la.svd(a), *la.eigh(square), *la.eigh(square, "U"), la.svdvals(a))


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    a = np.eye(2)
    return built([compiled(solves, a, a), compiled(spectra, a)], tmp_path_factory.mktemp("linalg"))


@pytest.mark.parametrize("n", [7, 8, 9, 33, 75])
def test_blocked_solves(library, n):
    a = RANDOM.normal(size=(n, n)) / 3 + 8 * RANDOM.permutation(np.eye(n))
    assert check_on(library[:1], solves, a, RANDOM.normal(size=(n, 11)))


@pytest.mark.parametrize("m", [1, 2, 3, 4, 7, 12, 25])
def test_signs_are_lapacks(library, m):
    """Rounding now and then decides whether there is one more sweep, which flips signs: so it does between LAPACKs."""
    flipped = 0
    for n in [1, 2, 3, 5, 7, 12, 25, 40] * 25:
        a = RANDOM.normal(size=(m, n))
        pairs = list(zip(library[1].primal((a,)), spectra(a), strict=True))
        for ours, theirs in pairs:
            np.testing.assert_allclose(abs(ours), abs(theirs), atol=1e-9)
        np.testing.assert_allclose(*pairs[0], atol=1e-9)
        flipped += not all(np.allclose(*pair) for pair in pairs)
    assert flipped <= (4 if m > 2 else 0)


@pytest.mark.parametrize("shape", [(60, 60), (70, 50), (50, 70), (130, 30), (30, 130)])
@pytest.mark.parametrize("kind", ["random", "low rank", "graded", "huge", "tiny", "zero"])
def test_factors_multiply_back(library, shape, kind):
    a, k = RANDOM.normal(size=shape), min(shape)
    a = a[:, :3] @ a[:3] if kind == "low rank" else a
    a = a * {"graded": np.logspace(0, -30, shape[1]), "huge": 1e300, "tiny": 1e-300, "zero": 0.0}.get(kind, 1.0)
    q, r, u, s, vt, w, v, *_, values = library[1].primal((a,))
    lower = np.tril(a[:k, :k]) + np.tril(a[:k, :k], -1).T
    for ours, theirs in [(q @ r, a), (u[:, :k] * s @ vt[:k], a), (v * w @ v.T, lower), (values, la.svdvals(a))]:
        np.testing.assert_allclose(ours, theirs, atol=1e-12 * abs(a).max())
    for basis in (q, u, vt, v):
        np.testing.assert_allclose(basis.T @ basis, np.eye(basis.shape[1]), atol=1e-13)


TURN = la.qr(RANDOM.normal(size=(3, 3)))[0]


def projector(a):
    v = la.eigh(a).eigenvectors[:, :2]
    return v @ v.T


def polar(a):
    u, _, vt = la.svd(a, False)
    return u @ vt


@each(
    lambda a: np.exp(la.eigvalsh(a)).sum() + (la.eigh(a)[0] ** 3).sum(),
    lambda a: la.norm(a, "nuc") + la.pinv(a),
    projector,
    polar,
)
def test_smooth_functions_of_repeated_values(f):
    a = np.diag([1.0, 1.0, 2.0])
    backends = [Interpreted(compiled(f, a, jvp=True))]
    assert check_on(backends, f, a) and check_on(backends, f, TURN @ a @ TURN.T)


def logarithm(a):
    w, v = la.eigh(a)
    return v * np.log(w) @ v.T


def logarithm_by_svd(a):
    u, s, vt = la.svd(a, False)
    return u * np.log(s) @ vt


@each(logarithm, logarithm_by_svd)
def test_a_matrix_rebuilt_from_repeated_values_has_no_derivative(f):
    weights = np.arange(9.0).reshape(3, 3)
    for repeated in (1.0, 3.0):  # at 1 the logarithm is 0, so the vectors get no seed
        a = np.diag([repeated, repeated, 2.0])
        with pytest.raises(ArithmeticError, match="values repeat"):
            gradients(lambda x: f(x) * weights, a)
    backend = Interpreted(compiled(f, a, jvp=True))
    assert np.isnan(backend.jvp((a,), [np.ones((3, 3))])[1][0][0, 1])
    a = TURN @ a @ TURN.T
    np.testing.assert_allclose(backend.jvp((a,), [a])[1][0], np.eye(3), atol=1e-13)  # log(t a) = log(t) + log(a)


@each(logarithm, logarithm_by_svd)
def test_an_element_of_such_a_matrix_has_none_where_the_vectors_hold_zeros(f):
    backend = Interpreted(compiled(f, np.eye(3), jvp=True))
    seed = np.array([[0.0, 1, 0], [0, 0, 0], [0, 0, 1]])
    for a in (np.eye(3), np.diag([1.0, 1, 2]), np.diag([3.0, 3, 2])):
        with pytest.raises(ArithmeticError, match="values repeat"):
            backend.vjp((a,), [seed], [np.zeros((3, 3))])
        assert np.isnan(backend.jvp((a,), [seed + seed.T])[1][0][0, 1])


def test_a_strain_energy_at_rest():
    def energy(a):
        w, v = la.eigh(a)
        return np.sum((v * np.sqrt(w) @ v.T - np.sqrt(2) * np.eye(3)) ** 2) + np.sum(logarithm(a / 2) ** 2)

    np.testing.assert_array_equal(gradients(energy, 2 * np.eye(3))[0], 0)


def test_a_matrix_rebuilt_from_a_singular_value_of_zero():
    def shrunk(a):
        u, s, vt = la.svd(a, False)
        return u * np.tanh(s) @ vt

    tall = np.outer([1.0, 2, 3], [0.1, 0.2])
    backend = Interpreted(compiled(shrunk, tall, jvp=True))
    for a in (tall, tall.T.copy(), np.zeros((2, 2))):
        with pytest.raises(ArithmeticError, match="value of 0"):
            backend.vjp((a,), [np.ones_like(a)], [np.zeros_like(a)])
        assert np.isnan(backend.jvp((a,), [np.eye(*a.shape)])[1][0]).any()
    size = la.norm(tall)
    np.testing.assert_allclose(backend.jvp((tall,), [tall])[1][0], tall / np.cosh(size) ** 2)
    assert check_on([backend], shrunk, tall[:2])  # the only zero of a square matrix has its own vectors


def test_second_derivative_of_a_pseudo_inverse_at_a_constant_rank():
    f, x = (lambda x: la.pinv(np.outer(x[:3], x[3:]), 1e-10)), np.array([1.0, 2, 3, 1, 2])
    np.testing.assert_allclose(gradients(curvature_of(f), x)[0], hessian_by_differences(f, x), atol=1e-6)


def test_the_further_columns_of_q_where_a_reflection_is_left_out():
    def normal(a):
        q = la.qr(a, "complete").Q
        return np.outer(q[:, 2], q[:, 2])

    check(normal, np.array([[3, 1], [0.7, 2], [0, 0]]))


def test_a_simple_eigenpair_beside_repeated_values():
    def top(a):
        w, v = la.eigh(a)
        return w[-1] * v[:, -1] ** 2

    a = TURN @ np.diag([1.0, 1.0, 2.0]) @ TURN.T
    assert check_on([Interpreted(compiled(top, a, jvp=True))], top, a)


def test_repeated_values_have_no_second_derivative():
    def curvature(a, direction):
        return adcc.jvp(adcc.grad(lambda x: np.sum(la.eigvalsh(x) ** 2)), (a,), (direction,))[1]

    a, swap = np.eye(2), np.array([[0.0, 1.0], [1.0, 0.0]])
    backend = Interpreted(compiled(lambda a, d: curvature(*adcc.stop_gradient((a, d))), a, swap))
    assert np.isnan(backend.primal((a, swap))).any()
    np.testing.assert_allclose(backend.primal((a, a)), 2 * a)


def test_spectral_norms_at_the_origin():
    np.testing.assert_array_equal(gradients(lambda a: la.norm(a, 2) + la.norm(a, "nuc"), np.zeros((2, 2)))[0], 0)


def curvature_of(f):
    return lambda a: adcc.grad(lambda x: np.sum(np.sin(f(x))))(a)


def hessian_by_differences(f, a, step=1e-4):
    def total(x):
        return np.sum(np.sin(f(x)))

    def slope(x):
        return (total(x + step) - total(x - step)) / (2 * step)

    units = step * np.eye(a.size).reshape(-1, *a.shape)
    return np.reshape([(slope(a + unit) - slope(a - unit)) / (2 * step) for unit in units], a.shape)


@each(
    lambda a: la.solve(a, a[0] ** 2) + la.slogdet(a)[1] + la.det(a),
    lambda a: la.cholesky(a) + la.qr(a)[0],
    lambda a: la.eigh(a)[1] + la.eigvalsh(a),
    lambda a: la.svd(a[:2], False)[2],
)
def test_second_derivatives(f):
    a = RANDOM.uniform(-0.3, 0.3, (3, 3)) + np.diag([1.0, 1.5, 2.5])
    np.testing.assert_allclose(gradients(curvature_of(f), a)[0], hessian_by_differences(f, a), rtol=1e-4, atol=1e-5)


def test_second_derivative_of_a_singular_determinant():
    f, a = (lambda a: la.det(a)), np.outer([1.0, 2, 0], [1.0, -1, 3])
    np.testing.assert_allclose(gradients(curvature_of(f), a)[0], hessian_by_differences(f, a), atol=1e-5)


@each(
    lambda a, b: np.where(b > 0, la.solve(a, b) + la.slogdet(a)[1] + la.det(a), b),
    lambda a, b: np.where(b > 0, la.cholesky(a)[1] + la.qr(a)[1][0], b),
)
def test_unused_results_that_are_not_finite(f):
    of_a, of_b = gradients(f, np.full((2, 2), np.nan), -np.ones(2))
    np.testing.assert_array_equal(of_a, 0)
    np.testing.assert_array_equal(of_b, 1)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_iterations_end_whatever_the_matrix_holds(library, bad):
    for a in (np.diag([bad, 1, 2, 3]), np.diag([1, 2, 3, bad]), np.full((4, 4), bad)):
        with contextlib.suppress(la.LinAlgError):
            assert not np.isfinite(library[1].primal((a,))[-1]).all()


def test_errors_can_be_caught():
    def f(a, b):
        total = 0.0
        for m in a:
            try:
                total += la.cholesky(m).sum() + la.solve(m, b) @ b
            except la.LinAlgError:
                total += b @ b
        return total

    check(f, np.array([[[2.0, 1], [1, 3]], [[1, 2], [2, 1]]]), np.array([1.0, 2]))


def test_inside_an_inactive_function():
    @adcc.inactive
    def frozen(a):
        return la.solve(a, la.cholesky(a))

    a = np.array([[2.0, 1], [1, 3]])
    np.testing.assert_allclose(gradients(lambda a: frozen(a) * a, a)[0], frozen(a))


def test_a_sum_over_solves_needs_no_tape():
    def f(a, b):
        total = 0.0
        for m in a:
            total += la.solve(m, b) @ b
        return total

    a, b = RANDOM.normal(size=(2, 3, 3)), RANDOM.normal(size=3)
    check(f, a, b)
    vjp = compiled(f, a, b).modes["vjp"]
    solving = [op for op in vjp.functions[vjp.entries[0]].body.ops if any(o.name == "opaque" for o in op.walk())]
    assert len(solving) == 1


def test_a_fixed_small_order_leaves_only_scalars():
    def f(a: adcc.f64[4, 4], b: adcc.f64[4]) -> float:
        return la.solve(a, b) @ b + la.slogdet(a)[1] + la.cholesky(a)[3, 3] + la.det(a[:3, :3])

    assert not {op.name for op in compiled(f).modes["primal"].walk()} & {"opaque", "alloc", "for"}
