"""`scipy.linalg`. The `overwrite_*` keywords only allow an argument to be spoilt, which never happens here."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import scipy.linalg  # type: ignore[import-untyped, import-not-found, unused-ignore]

from adcc.frontend.prelude import linalg
from adcc.frontend.prelude import linalg_solving as solving
from adcc.frontend.prelude.common import Array, Axes, Indices, Number, require_shape
from adcc.frontend.prelude.linalg import one_of, right_side
from adcc.frontend.prelude.linalg_blocks import (
    diagonal_of,
    each_matrix,
    float_type,
    identity,
    inactive,
    matrices,
    matrix,
    order_of,
    require_linalg,
    squares,
    stacked,
    symmetric,
)
from adcc.frontend.primitives import (
    as_index,
    broadcast_shape,
    element,
    numeric,
    refuse,
    require,
    select,
    static,
    tabulate,
)
from adcc.frontend.registry import implements

_DEFINITE = ("pos", "positive definite")
_SYMMETRIC = ("sym", "symmetric", "her", "hermitian")
_TRIANGULAR = ("lower triangular", "upper triangular")
_GENERAL = (None, "gen", "general", "banded")
_PADE = tuple(float(math.factorial(26 - k) // (math.factorial(k) * math.factorial(13 - k))) for k in range(14))
_PADE_REACH = 4.25  # within which that approximant of exp and its derivative are exact to rounding


def _checked(a: Array, check_finite: bool) -> Array:
    a = numeric(a)
    if check_finite:
        require(np.isfinite(a).all(), ValueError, "array must not contain infs or NaNs")
    return a


def _square(a: Array, check_finite: bool) -> Array:
    return squares(_checked(a, check_finite), ValueError)


def _is_transposed(trans: Any) -> bool:
    return one_of(trans, "trans", 0, 1, 2, "N", "T", "C") not in (0, "N")


def _solve_triangle(t: Array, b: Array, lower: bool, transposed: bool, unit: bool) -> Array:
    require_linalg(unit or (diagonal_of(t) != 0).all(), "singular matrix: its diagonal holds a zero")
    return solving.solve_triangle(t, b, lower, transposed, unit)


def _solve_cholesky(c: Array, b: Array, lower: bool) -> Array:
    return solving.solve_triangle(c, solving.solve_triangle(c, b, lower, not lower), lower, lower)


def _solve_as(structure: Any, a: Array, b: Array, lower: bool, transposed: bool) -> Array:
    one_of(structure, "assume_a", *_GENERAL, *_DEFINITE, *_SYMMETRIC, *_TRIANGULAR, "diagonal", "tridiagonal")
    if structure in _TRIANGULAR:
        return _solve_triangle(a, b, structure == _TRIANGULAR[0], transposed, False)
    if structure in _DEFINITE:
        return _solve_cholesky(linalg.cholesky_one(a.T if lower else a, True), b, False)
    if structure in _GENERAL or structure in _SYMMETRIC:
        return linalg.solve_one(a if structure in _GENERAL else symmetric(a, lower), b, transposed)
    reach, n, source = int(structure == "tridiagonal"), len(a), a.T if transposed else a
    band = matrix((2 * reach + 1, n), lambda k, j: source[min(max(j + k - reach, 0), n - 1), j])
    return _solve_band(band, b, reach, reach)


@implements(scipy.linalg.solve)
def solve(
    a: Array,
    b: Array,
    lower: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    assume_a: Any = None,
    transposed: bool = False,
) -> Array:
    a, b = _square(a, check_finite), _checked(b, check_finite)
    return linalg.solutions(lambda m, x: _solve_as(assume_a, m, x, lower, transposed), a, b)


@implements(scipy.linalg.inv)
def inv(
    a: Array, overwrite_a: bool = False, check_finite: bool = True, *, assume_a: Any = None, lower: bool = False
) -> Array:
    a = _square(a, check_finite)
    n = order_of(a)
    return each_matrix(lambda m: _solve_as(assume_a, m, identity(n, n), lower, False), a, (n, n))


@implements(scipy.linalg.det)
def det(a: Array, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    return linalg.det(np.asarray(_square(a, check_finite), float))


@implements(scipy.linalg.solve_triangular)
def solve_triangular(
    a: Array,
    b: Array,
    trans: Any = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    a, b, transposed = _square(a, check_finite), _checked(b, check_finite), _is_transposed(trans)
    return linalg.solutions(lambda t, x: _solve_triangle(t, x, bool(lower), transposed, bool(unit_diagonal)), a, b)


def _solve_band(band: Array, b: Array, below: int, above: int) -> Array:
    x, regular = solving.solve_band(band, b, below, above)
    require_linalg(regular, "singular matrix")
    return x


@implements(scipy.linalg.solve_banded)
def solve_banded(
    l_and_u: Any, ab: Array, b: Array, overwrite_ab: bool = False, overwrite_b: bool = False, check_finite: bool = True
) -> Array:
    ab, b = matrices(_checked(ab, check_finite)), _checked(b, check_finite)
    (below, above), core = map(as_index, l_and_u), min(b.ndim, 2)
    fits = (below >= 0) & (above >= 0) & (below + above + 1 == ab.shape[-2])
    require_shape(fits, f"l={below} and u={above} do not fit a band of {ab.shape[-2]} diagonals")
    shape = (ab.shape[-1], *right_side(ab, b, core)[1:])
    return stacked(lambda m, x: (_solve_band(m, x, below, above),), (ab, b), [(shape, float_type(ab, b))], (2, core))[0]


@implements(scipy.linalg.cholesky)
def cholesky(a: Array, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    return linalg.cholesky(_square(a, check_finite), upper=not lower)


@implements(scipy.linalg.cho_factor)
def cho_factor(a: Array, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True) -> Any:
    a = _square(a, check_finite)
    factor = linalg.cholesky(a, upper=not lower)

    def entry(at: Indices) -> Number:
        return select(at[-1] > at[-2] if lower else at[-1] < at[-2], element(a, at), element(factor, at))

    whole = np.asarray(tabulate(factor.shape, entry), factor.dtype)
    return whole, lower if a.ndim == 2 else np.full(a.shape[:-2], lower)


@implements(scipy.linalg.cho_solve)
def cho_solve(c_and_lower: Any, b: Array, overwrite_b: bool = False, check_finite: bool = True) -> Array:
    (c, lower), b = c_and_lower, _checked(b, check_finite)
    c, core = _square(c, check_finite), min(b.ndim, 2)
    if np.ndim(lower) == 0:
        return linalg.solutions(lambda m, x: _solve_cholesky(m, x, bool(lower)), c, b)
    results = [(right_side(c, b, core), float_type(c, b))]
    return stacked(lambda m, x, flag: (_solve_cholesky(m, x, bool(flag)),), (c, b, lower), results, (2, core, 0))[0]


@implements(scipy.linalg.lu_factor)
def lu_factor(a: Array, overwrite_a: bool = False, check_finite: bool = True) -> Any:
    a = matrices(_checked(a, check_finite))
    require_shape(a.shape[-1] == a.shape[-2], f"lu_factor() is compiled only for square matrices, not {a.shape}")
    n = order_of(a)
    return stacked(solving.factor_lu, (a,), [((n, n), float_type(a)), ((n,), np.int32)])


@implements(scipy.linalg.lu_solve)
def lu_solve(lu_and_piv: Any, b: Array, trans: int = 0, overwrite_b: bool = False, check_finite: bool = True) -> Array:
    lu, pivots, b = _square(lu_and_piv[0], False), numeric(lu_and_piv[1]), _checked(b, check_finite)
    n, core, transposed = order_of(lu), min(b.ndim, 2), _is_transposed(trans)
    require_shape(pivots.shape[-1] == n, f"there are {pivots.shape[-1]} pivots for {n} rows")
    require(((np.arange(n) <= pivots) & (pivots < n)).all(), ValueError, "these pivots are not from lu_factor()")

    def of_one(m: Array, rows: Array, x: Array) -> tuple[Array]:
        return (solving.solve_lu(m, rows.astype(np.int32), x, transposed),)

    return stacked(of_one, (lu, pivots, b), [(right_side(lu, b, core), float_type(lu, b))], (2, 1, core))[0]


def _exponential(a: Array) -> Array:
    """By scaling and squaring, with Al-Mohy and Higham's measure of size, which spares matrices far from normal."""
    a2 = a @ a
    a4 = a2 @ a2
    a6 = a2 @ a4
    size = max(np.linalg.norm(inactive(a4), 1) ** (1 / 4), np.linalg.norm(inactive(a6), 1) ** (1 / 6))
    squarings = int(np.ceil(np.log2(size / _PADE_REACH))) if _PADE_REACH < size < math.inf else 0
    scale = 0.5**squarings

    def terms(first: int, constant: bool) -> Array:
        c0, c2, c4, c6 = (_PADE[first + k] * scale ** (first + k) for k in (0, 2, 4, 6))
        return matrix(a.shape, lambda *at: c6 * a6[at] + c4 * a4[at] + c2 * a2[at] + c0 * (constant & (at[0] == at[1])))

    even, odd = a6 @ terms(6, False) + terms(0, True), a @ (a6 @ terms(7, False) + terms(1, True))
    below = even - odd
    result = solving.solve_factored(below, *solving.factors_of(below)[:2], even + odd)
    for _ in range(squarings):
        result = result @ result
    return result


@implements(scipy.linalg.expm)
def expm(A: Array) -> Array:
    a = squares(A)
    return each_matrix(_exponential, a, (order_of(a),) * 2)


def _eigenproblem(a: Array, b: Array | None, lower: bool, kind: int, vectors: bool) -> Any:
    """With `b`, by way of its Cholesky factor."""
    if b is None:
        return linalg.eigh_one(a, not lower) if vectors else (linalg.eigvalsh_one(a, not lower),)
    whole, u = symmetric(a, lower), linalg.cholesky_one(b.T if lower else b, True)
    if kind == 1:
        whole = solving.solve_triangle(u, solving.solve_triangle(u, whole, False, True).T, False, True)
    w, *v = _eigenproblem(whole if kind == 1 else u @ whole @ u.T, None, lower, 1, vectors)
    return (w, u.T @ v[0] if kind == 3 else solving.solve_triangle(u, v[0], False)) if vectors else (w,)


@implements(scipy.linalg.eigh)
def eigh(
    a: Array,
    b: Array | None = None,
    *,
    lower: bool = True,
    eigvals_only: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    type: int = 1,
    check_finite: bool = True,
    subset_by_index: Any = None,
    subset_by_value: Any = None,
    driver: Any = None,
) -> Any:
    one_of(driver, "driver", None, "ev", "evd", "evr", "evx", "gv", "gvd", "gvx")
    given = (_square(a, check_finite),) if b is None else (_square(a, check_finite), _square(b, check_finite))
    n, dtype, vectors = order_of(given[0]), float_type(*given), not static(eigvals_only, "`eigvals_only`")
    require_shape(given[-1].shape[-1] == n, f"b has the shape {given[-1].shape}, but a has {given[0].shape}")
    kind, results = one_of(type, "type", 1, 2, 3), (((n,), dtype), ((n, n), dtype))[: 1 + vectors]
    found = stacked(lambda x, y=None: _eigenproblem(x, y, lower, kind, vectors), given, results)
    if subset_by_index is not None and subset_by_value is not None:
        raise ValueError("Either index or value subset can be requested.")
    if subset_by_index is not None:
        first, last = subset_by_index
        require(n == 0 or 0 <= first <= last < n, ValueError, f"{n} eigenvalues have no range {first} to {last}")
        found = tuple(x[..., first : last + 1] for x in found)
    if subset_by_value is not None:
        if found[0].ndim > 1:
            refuse("`subset_by_value` needs a single matrix", "loop over the leading axes")
        low, high = subset_by_value
        require(low < high, ValueError, f"the range of eigenvalues from {low} to {high} is empty")
        first, end = np.sum(found[0] <= low), np.sum(found[0] <= high)
        found = tuple(x[..., first:end] for x in found)
    return found if vectors else found[0]


@implements(scipy.linalg.eigvalsh)
def eigvalsh(a: Array, b: Array | None = None, **keywords: Any) -> Array:
    return eigh(a, b, eigvals_only=True, **keywords)


@implements(scipy.linalg.svd)
def svd(
    a: Array, full_matrices: bool = True, compute_uv: bool = True, overwrite_a: bool = False, check_finite: bool = True
) -> Any:
    found = linalg.svd(_checked(a, check_finite), full_matrices, compute_uv)
    return tuple(found) if compute_uv else found


@implements(scipy.linalg.svdvals)
def svdvals(a: Array, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    return linalg.svdvals(_checked(a, check_finite))


@implements(scipy.linalg.qr)
def qr(a: Array, overwrite_a: bool = False, *, mode: str = "full", check_finite: bool = True) -> Any:
    economic = one_of(mode, "mode", "full", "economic", "r") == "economic"
    q, r = linalg.qr(_checked(a, check_finite), "reduced" if economic else "complete")
    return (r,) if mode == "r" else (q, r)


@implements(scipy.linalg.pinv)
def pinv(a: Array, *, atol: Any = None, rtol: Any = None, return_rank: bool = False, check_finite: bool = True) -> Any:
    a, absolute = matrices(_checked(a, check_finite)), 0.0 if atol is None else atol
    relative = max(a.shape[-2:]) * linalg.epsilon_of(a) if rtol is None else rtol
    require((absolute >= 0) & (relative >= 0), ValueError, "atol and rtol values must be positive.")
    found = stacked(
        lambda m: linalg.pinv_one(m, relative, absolute), (a,), [(a.shape[:-3:-1], float_type(a)), ((), int)]
    )
    return found if return_rank else found[0]


@implements(scipy.linalg.norm)
def norm(a: Array, ord: Any = None, axis: Axes = None, keepdims: bool = False, check_finite: bool = True) -> Array:
    a = _checked(a, check_finite)
    size = np.linalg.norm(a, ord, axis, keepdims)
    by_blas = ord in (None, 2) if a.ndim == 1 else a.ndim == 2 and ord in (1, math.inf)
    return float(size) if axis is None and not keepdims and by_blas else size


@implements(scipy.linalg.block_diag)
def block_diag(*arrs: Array) -> Array:
    blocks = tuple(np.asarray(x)[(None,) * max(2 - np.ndim(x), 0)] for x in arrs) or (np.zeros((1, 0)),)
    shape = sum(x.shape[-2] for x in blocks), sum(x.shape[-1] for x in blocks)
    batch = broadcast_shape(*(x.shape[:-2] for x in blocks))
    result, i, j = np.zeros((*batch, *shape), np.result_type(*(x.dtype for x in blocks))), 0, 0
    for x in blocks:
        result[..., i : i + x.shape[-2], j : j + x.shape[-1]] = x
        i, j = i + x.shape[-2], j + x.shape[-1]
    return result


def _vector(x: Array) -> Array:
    if np.ndim(x) > 1:
        refuse(f"expected a vector, not an array of rank {np.ndim(x)}", "loop over the leading axes")
    return numeric(x) if np.ndim(x) else np.asarray(x)[None]


@implements(scipy.linalg.toeplitz)
def toeplitz(c: Array, r: Array | None = None) -> Array:
    c, r = _vector(c), _vector(c if r is None else r)
    return matrix((len(c), len(r)), lambda i, j: select(i < j, r[max(j - i, 0)], c[max(i - j, 0)]))


@implements(scipy.linalg.circulant)
def circulant(c: Array) -> Array:
    c = _vector(c)
    return matrix((len(c), len(c)), lambda i, j: c[i - j])
