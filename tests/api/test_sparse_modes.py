"""sparse_jacobian and sparse_hessian through a library, against closed forms."""

import copy
import subprocess
import textwrap
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import optimize, sparse

import adcc
from adcc import Const, f32, f64, i64

JACOBIAN, HESSIAN = ("sparse_jacobian",), ("sparse_hessian",)
X = np.cos(np.arange(6.0))


@adcc.export(modes=JACOBIAN)
def routed(x: f64[:], index: i64[:]) -> f64[:]:
    r = np.zeros(len(x))
    for i in range(len(x)):
        if x[i] > 0.0:
            r[i] = x[index[i]] ** 2
    return r


@adcc.export(modes=HESSIAN)
def arrow(x: f64[:], t: float) -> float:
    total = 0.0
    for i in adcc.prange(len(x) - 1):
        total += 100.0 * (x[i + 1] - x[i] ** 2) ** 2 + (1.0 - x[i]) ** 2
    return total + np.sum(t * t * x)


@adcc.export(modes=JACOBIAN + HESSIAN)
def written(x: f64[:], M: Const[f64[:, :]]) -> f64[:]:
    print("called")
    x *= x
    return np.concatenate((M @ x[: M.shape[1]], x[1:] * x[:-1]))


@dataclass
class Cell:
    w: f64[:]
    steps: int
    gain: f32


def power(x, n):
    return 1.0 if n == 0 else x * power(x, n - 1)


@adcc.export(modes=JACOBIAN)
def nested(cells: list[Cell]) -> tuple[list[f64[:]], int, float]:
    made, total = [], 0.0
    for cell in cells:
        made.append(cell.w * cell.gain)
        total += power(cell.w[0], cell.steps)
    return made, len(made), total


@adcc.export(modes=JACOBIAN)
def solved(A: Const[f64[:, :, :]], b: f64[:, :]) -> f64[:, :]:
    out = np.empty_like(b)
    for i in range(len(b)):
        out[i] = np.linalg.solve(A[i], b[i])
    return out


@adcc.export(modes=JACOBIAN)
def decaying(p: f64[2], steps: int) -> f64[:]:
    out, u, v = np.empty(steps), 0.0, 0.0
    for i in range(steps):
        u, v = v + p[0], u + p[1]
        out[i] = 2.0 * u + v
    return out


@adcc.custom
def skewed(x):
    return x[0] * x[1]


@skewed.reverse
def _(config, kept, seed, x):
    return (seed * np.array([x[1], 3.0 * x[0]]),)


@skewed.jvp
def _(config, args, tangents):
    (x,), (t,) = args, tangents
    return x[0] * x[1], t[0] * x[1] + x[0] * t[1]


@adcc.export(modes=HESSIAN)
def ruled(x: f64[:]) -> float:
    return skewed(x[:2]) + skewed(x[3:5])


@adcc.custom
def doubled(a):
    return 2.0 * a


@doubled.reverse
def _(config, kept, seed, a):
    return (2.0 * seed,)


@adcc.export(modes=JACOBIAN)
def switched(x: f64[:]) -> float:
    return 3.0 * x[1] if doubled(2.0) > 1.0 else x[0]


@adcc.export(modes=JACOBIAN + HESSIAN)
def tails(x: f64[:]) -> float:
    rows = [x * x]
    for _ in range(len(x) - 1):
        rows.append(rows[-1][1:].copy())
    total = 0.0
    for i in range(len(rows)):
        total += rows[i][0] ** 2
    return total


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    return adcc.build(__file__, tmp_path_factory.mktemp("sparse") / "libsparse.so", prefix="m")


@pytest.fixture(scope="module")
def m(outputs):
    return adcc.load(outputs.library)


def assert_matrix(got, want, entries=None):
    want = np.atleast_2d(want)
    assert got.format == "csr" and got.has_canonical_format
    np.testing.assert_allclose(got.toarray(), want, rtol=1e-6, atol=1e-7, strict=False)
    assert got.shape == want.shape and got.nnz == (np.count_nonzero(want) if entries is None else entries)


def test_the_pattern_follows_decisions_indices_and_sizes(m):
    rows = np.arange(6)
    for x, index in [(X, rows), (2 * X, rows), (-X, rows), (-X, rows // 3), (X[:3], rows[:3]), (X[:0], rows[:0])]:
        want = np.zeros((len(x), len(x)))
        want[rows[: len(x)], index] = np.where(x > 0, 2 * x[index], 0)
        assert_matrix(m.routed.sparse_jacobian(x, index), want)
    with pytest.raises(IndexError, match=r"test_sparse_modes\.py"):
        m.routed.sparse_jacobian(X, rows + 6)


def test_a_value_of_zero_stays_and_matrices_are_independent(m):
    x, index = np.array([1.0, 0.0]), np.array([1, 0])
    first = m.routed.sparse_jacobian(x, index)
    first.indices[:], first.indptr[:] = 0, 0
    assert_matrix(m.routed.sparse_jacobian(x, index), np.zeros((2, 2)), entries=1)


def test_blocks_of_a_hessian(m):
    H = m.arrow.sparse_hessian(X, 0.5, seed=2.0)
    assert_matrix(H.x.x, 2 * optimize.rosen_hess(X))
    assert_matrix(H.x.t, np.full((6, 1), 2.0))
    assert_matrix(H.t.x, np.full((1, 6), 2.0))
    assert_matrix(H.t.t, 4 * X.sum())
    assert_matrix(m.arrow.sparse_hessian(X, 0.5, wrt="x"), optimize.rosen_hess(X))
    assert_matrix(m.arrow.sparse_hessian(X, 0.5, wrt="t"), 2 * X.sum())


@pytest.mark.parametrize("dense", [2, 37])  # more colours than one pass takes
def test_effects_happen_once(m, capfd, dense):
    x, M = np.cos(np.arange(40.0)), np.sin(np.arange(1.0, 2 * dense + 1)).reshape(2, dense)
    wide, seed = np.pad(M, ((0, 0), (0, 40 - dense))), np.arange(1.0, 42.0)
    band = sparse.diags([2 * x[:-1] * x[1:] ** 2, 2 * x[1:] * x[:-1] ** 2], [0, 1], (39, 40)).toarray()
    assert_matrix(m.written.sparse_jacobian(changed := x.copy(), M), np.vstack([2 * wide * x, band]))
    np.testing.assert_allclose(changed, x * x)

    diagonal = 2 * (seed[:2] @ wide + np.append(seed[2:] * x[1:] ** 2, 0) + np.append(0, seed[2:] * x[:-1] ** 2))
    beside = 4 * seed[2:] * x[1:] * x[:-1]
    want = np.diag(diagonal) + np.diag(beside, 1) + np.diag(beside, -1)
    assert_matrix(m.written.sparse_hessian(changed := x.copy(), M, seed=seed), want)
    np.testing.assert_allclose(changed, x * x)
    assert capfd.readouterr().out == "called\n" * 2


def test_lists_structs_and_recursion(m):
    cells = [Cell(X[:2], 3, np.float32(2)), Cell(X[2:5], 0, np.float32(3))]
    J = m.nested.sparse_jacobian(copy.deepcopy(cells))
    assert J[0].steps is None and J[0].w[1] is None and J[0].gain[2].dtype == np.float32
    assert_matrix(J[0].w[0][0], 2 * np.eye(2))
    assert_matrix(J[0].w[0][1], np.zeros((3, 2)))
    assert_matrix(J[1].gain[0][1], X[2:5, None])
    assert_matrix(J[0].w[2], [3 * X[0] ** 2, 0])
    assert_matrix(J[1].w[2], np.zeros(3))


def test_arrays_in_a_growing_list(m):
    for x in (X, 2 * X, np.cos(np.arange(20.0))):
        assert_matrix(m.tails.sparse_jacobian(x), 4 * x**3)
        assert_matrix(m.tails.sparse_hessian(x), np.diag(12 * x**2))


def test_a_rule_depends_only_on_the_views_that_it_gets(m):
    A = np.cos(np.arange(75.0) ** 2).reshape(3, 5, 5) + 3 * np.eye(5)
    want = sparse.block_diag(list(np.linalg.inv(A))).toarray()
    assert_matrix(m.solved.sparse_jacobian(A, np.ones((3, 5))), want)


def test_a_rule_on_constants_keeps_its_value(m):
    assert_matrix(m.switched.sparse_jacobian(X), 3 * np.eye(6)[1])


def test_a_long_recurrence_on_few_inputs(m):
    steps = np.arange(1, 200_001)  # tracing each output back to the start would take 10^10 steps
    early, late = (steps + 1) // 2, steps // 2
    want = np.stack([2 * early + late, 2 * late + early], axis=1)
    assert_matrix(m.decaying.sparse_jacobian(X[:2], len(steps)), want)


def test_a_users_reverse_rule_is_not_taken_for_symmetric(m):
    want = np.zeros((6, 6))
    want[[0, 1, 3, 4], [1, 0, 4, 3]] = 1, 3, 1, 3
    assert_matrix(m.ruled.sparse_hessian(X), want)


HOST = r"""
#include "sparse.h"
#define REQUIRE(condition) if (!(condition)) return __LINE__

int main(void) {
    static double many[1000], entries[5000];
    double x[3] = {1, 2, -3}, values[3] = {0}, r[3];
    int64_t index[3] = {2, 0, 1};
    adcc_f64_1 ax = {x, {3}}, ar = {r, {3}}, amany = {many, {1000}};
    adcc_i64_1 aindex = {index, {3}};
    adcc_context ctx = {0};
    adcc_pattern p, h;

    REQUIRE(m_routed_sparse_jacobian_pattern(&ctx, &ax, &aindex, NULL, &p) == ADCC_OK);
    m_context_free(&ctx);
    REQUIRE(p.rows == 3 && p.columns == 3 && p.nonzeros == 2 && p.colours == 1 && !p.exact);
    REQUIRE(p.row_starts[2] == 2 && p.row_starts[3] == 2 && p.column_indices[0] == 2 && p.column_indices[1] == 0);
    REQUIRE(m_routed_sparse_jacobian(&ctx, &ax, &aindex, &ar, &p, values) == ADCC_OK);
    REQUIRE(values[0] == -6 && values[1] == 2 && r[0] == 9);

    x[1] = -2; /* a part of the pattern */
    REQUIRE(m_routed_sparse_jacobian(NULL, &ax, &aindex, NULL, &p, values) == ADCC_OK);
    REQUIRE(values[0] == -6 && values[1] == 0);
    x[2] = 3; /* an entry outside it */
    REQUIRE(m_routed_sparse_jacobian(&ctx, &ax, &aindex, NULL, &p, values) == ADCC_PATTERN_CHANGED);
    ax.shape[0] = 2, index[0] = 0;
    REQUIRE(m_routed_sparse_jacobian(&ctx, &ax, &aindex, NULL, &p, values) == ADCC_PATTERN_CHANGED);
    REQUIRE(values[0] == -6);

    REQUIRE(m_routed_sparse_jacobian(&ctx, &ax, &aindex, NULL, &p, x) == ADCC_ALIASED);
    REQUIRE(m_routed_sparse_jacobian(&ctx, &ax, &aindex, NULL, &p, NULL) == ADCC_BAD_ARGUMENT);
    REQUIRE(m_arrow_sparse_hessian(&ctx, &ax, 1.0, NULL, 1.0, &p, values) == ADCC_BAD_ARGUMENT);
    m_routed_pattern_free(&p);
    m_routed_pattern_free(&p);
    REQUIRE(m_routed_sparse_jacobian(&ctx, &ax, &aindex, NULL, &p, values) == ADCC_BAD_ARGUMENT);
    index[0] = 7;
    REQUIRE(m_routed_sparse_jacobian_pattern(&ctx, &ax, &aindex, NULL, &p) == ADCC_OUT_OF_BOUNDS && !p.row_starts);

    /* A dense row costs a Hessian one colour. */
    REQUIRE(m_arrow_sparse_hessian_pattern(&ctx, &amany, 0.0, 0.0, NULL, &h) == ADCC_OK);
    REQUIRE(h.nonzeros == 4999 && h.colours <= 4);
    REQUIRE(m_arrow_sparse_hessian(&ctx, &amany, 4.0, NULL, 0.5, &h, entries) == ADCC_OK);
    REQUIRE(entries[0] == 1 && entries[1] == 0 && entries[2] == 4 && entries[4997] == 4);
    m_arrow_pattern_free(&h);
    m_context_free(&ctx);
    return 0;
}
"""


def test_from_c(outputs):
    folder = outputs.library.parent
    (folder / "host.c").write_text(HOST)
    flags = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", f"-Wl,-rpath,{folder}"]
    subprocess.run(["cc", *flags, "host.c", "-L.", "-lsparse", "-o", "host"], cwd=folder, check=True)
    assert subprocess.run([folder / "host"], check=False).returncode == 0


def test_a_c_function_is_refused(tmp_path):
    source = """
        import adcc
        @adcc.extern("rand")
        def rand() -> adcc.i32: ...
        def noisy(x: float) -> float:
            return x * rand()
    """
    (model := tmp_path / "noisy.py").write_text(textwrap.dedent(source))
    with pytest.raises(adcc.CompileError, match="must run once") as refusal:
        adcc.build(model, tmp_path / "libnoisy.so", modes="sparse_jacobian")
    assert refusal.value.span.text == "rand()"
