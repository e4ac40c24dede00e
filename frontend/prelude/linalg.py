"""`np.linalg`, for matrices and stacks of them. Here are the checks, shapes and dtypes; `norms.py` has the norms."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from adcc.frontend.prelude import linalg_solving as solving
from adcc.frontend.prelude import linalg_spectra as spectra
from adcc.frontend.prelude import products
from adcc.frontend.prelude.common import Array, Number, Shape, deliver, require_shape
from adcc.frontend.prelude.linalg_blocks import (
    EPSILON,
    columns,
    converted,
    diagonal_of,
    each_matrix,
    float_type,
    identity,
    inactive,
    matrices,
    named,
    order_of,
    require_linalg,
    squares,
    stacked,
    symmetric,
)
from adcc.frontend.primitives import allocate, as_index, at_build_time, is_static, numeric, refuse, select, static
from adcc.frontend.registry import implements

# NumPy does not export these classes.
_SLOGDET, _QR, _EIGH, _SVD = (
    type(function(np.eye(1))) for function in (np.linalg.slogdet, np.linalg.qr, np.linalg.eigh, np.linalg.svd)
)
_NOT_GIVEN = "not given"


def one_of(value: Any, keyword: str, *options: Any) -> Any:
    if static(value, f"`{keyword}`") not in options:
        refuse(f"{keyword}={value!r} is not supported", at_build_time("choose from {}".format, options))
    return value


def right_side(a: Array, b: Array, core: int) -> Shape:
    """The shape of a solution, for a `b` that has this many axes beside those of its stack."""
    if b.ndim == 0:
        refuse("the right side must be a vector or a matrix", "give it an axis")
    require_shape(b.shape[-core] == a.shape[-1], f"the shapes {a.shape} and {b.shape} do not fit for a solve")
    return order_of(a), *b.shape[b.ndim - core + 1 :]


def solve_one(a: Array, b: Array, transposed: bool = False) -> Array:
    lu, pivots, regular = solving.factors_of(a)
    require_linalg(regular, "Singular matrix")
    return solving.solve_factored(a, lu, pivots, b, transposed)


def solutions(function: Any, a: Array, b: Array) -> Array:
    """For stacks, from a function that solves one system."""
    core = min(b.ndim, 2)
    return stacked(lambda m, x: (function(m, x),), (a, b), [(right_side(a, b, core), float_type(a, b))], (2, core))[0]


@implements(np.linalg.solve)
def solve(a: Array, b: Array) -> Array:
    return solutions(solve_one, squares(a), numeric(b))


@implements(np.linalg.inv)
def inv(a: Array) -> Array:
    a = squares(a)
    n = order_of(a)
    return each_matrix(lambda m: solve_one(m, identity(n, n)), a, (n, n))


@implements(np.linalg.det)
def det(a: Array) -> Array:
    return each_matrix(solving.determinant, squares(a), ())


@implements(np.linalg.slogdet)
def slogdet(a: Array) -> Any:
    def of_one(m: Array) -> tuple[Number, Number]:
        lu, pivots, regular = solving.factors_of(m)
        sign = solving.parity(pivots) * np.prod(np.where(diagonal_of(lu) < 0, -1.0, 1.0))
        return select(regular, sign, 0.0), solving.log_determinant(m, lu, pivots)

    a = squares(a)
    return named(_SLOGDET, *stacked(of_one, (a,), [((), float_type(a))] * 2))


def cholesky_one(a: Array, upper: bool) -> Array:
    u, definite = solving.factor_cholesky(a if upper else a.T)
    require_linalg(definite, "Matrix is not positive definite")
    return u if upper else u.T.copy()


@implements(np.linalg.cholesky)
def cholesky(a: Array, /, *, upper: bool = False) -> Array:
    a = squares(a)
    return each_matrix(lambda m: cholesky_one(m, upper), a, (order_of(a),) * 2)


@implements(np.linalg.qr)
def qr(a: Array, mode: str = "reduced") -> Any:
    a, complete = matrices(a), one_of(mode, "mode", "reduced", "complete", "r") == "complete"
    (m, n), dtype = a.shape[-2:], float_type(a)
    k = m if complete else min(m, n)
    if mode == "r":
        return each_matrix(lambda x: solving.factor_qr(x, False)[1], a, (k, n))
    return named(_QR, *stacked(lambda x: solving.factor_qr(x, complete), (a,), [((m, k), dtype), ((k, n), dtype)]))


def _is_upper(side: str) -> bool:
    return bool(one_of(side, "UPLO", "L", "U", "l", "u") in ("U", "u"))


def eigh_one(a: Array, upper: bool) -> tuple[Array, Array]:
    w, vt, converged = spectra.eigenpairs(symmetric(a, not upper), upper)
    require_linalg(converged, "Eigenvalues did not converge")
    return w, vt.T.copy()


def eigvalsh_one(a: Array, upper: bool) -> Array:
    w, converged = spectra.eigenvalues(symmetric(a, not upper))
    require_linalg(converged, "Eigenvalues did not converge")
    return w


@implements(np.linalg.eigh)
def eigh(a: Array, UPLO: str = "L") -> Any:
    a, upper = squares(a), _is_upper(UPLO)
    n, dtype = order_of(a), float_type(a)
    return named(_EIGH, *stacked(lambda m: eigh_one(m, upper), (a,), [((n,), dtype), ((n, n), dtype)]))


@implements(np.linalg.eigvalsh)
def eigvalsh(a: Array, UPLO: str = "L") -> Array:
    a, upper = squares(a), _is_upper(UPLO)
    return each_matrix(lambda m: eigvalsh_one(m, upper), a, (order_of(a),))


def _require_svd(converged: Any, a: Array) -> None:
    require_linalg(converged & ~np.isnan(a).any(), "SVD did not converge")


def _svd_one(a: Array, full: bool) -> tuple[Array, Array, Array]:
    u, s, vt, converged, further = spectra.singular_triplets(a, full)
    _require_svd(converged, a)
    return (_whole(u.T, further[0]).T.copy(), s, _whole(vt, further[1])) if full else (u, s, vt)


def _whole(basis: Array, rest: Array) -> Array:
    whole = allocate((basis.shape[1],) * 2, float)
    whole[: len(basis)], whole[len(basis) :] = basis, spectra.completed(basis, inactive(rest))
    return whole


def _svd_of_symmetric(a: Array) -> tuple[Array, Array, Array]:
    w, v = eigh_one(a, False)
    order = np.argsort(abs(w))[::-1]
    return v[:, order], abs(w)[order], (v * np.where(w < 0, -1.0, 1.0)).T[order]


@implements(np.linalg.svd)
def svd(a: Array, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False) -> Any:
    a, full = squares(a) if hermitian else matrices(a), bool(static(full_matrices, "`full_matrices`"))
    if not static(compute_uv, "`compute_uv`"):
        return np.sort(abs(eigvalsh(a)))[..., ::-1] if hermitian else svdvals(a)
    (m, n), k, dtype = a.shape[-2:], min(a.shape[-2:]), float_type(a)
    results = [((m, m if full else k), dtype), ((k,), dtype), ((n if full else k, n), dtype)]
    return named(_SVD, *stacked(_svd_of_symmetric if hermitian else lambda x: _svd_one(x, full), (a,), results))


@implements(np.linalg.svdvals)
def svdvals(x: Array, /) -> Array:
    def of_one(m: Array) -> Array:
        s, converged = spectra.singular_values(m)
        _require_svd(converged, m)
        return s

    x = matrices(x)
    return each_matrix(of_one, x, (min(x.shape[-2:]),))


def epsilon_of(a: Array) -> float:
    return 2.0**-23 if a.dtype == np.float32 else EPSILON


def pinv_one(a: Array, relative: Number, absolute: Number = 0.0) -> tuple[Array, int]:
    inverse, rank, converged = spectra.pseudo_inverse(a, np.float64(relative), np.float64(absolute))
    _require_svd(converged, a)
    return inverse, rank


@implements(np.linalg.pinv)
def pinv(a: Array, rcond: Any = None, hermitian: bool = False, *, rtol: Any = _NOT_GIVEN) -> Array:
    a = squares(a) if hermitian else matrices(a)
    if isinstance(rtol, str):
        rtol = 1e-15 if rcond is None else rcond
    elif rcond is not None:
        raise ValueError("`rtol` and `rcond` can't be both set.")
    rtol = numeric(max(a.shape[-2:]) * epsilon_of(a) if rtol is None else rtol)

    def of_one(m: Array, cutoff: Number) -> tuple[Array]:
        return pinv_one(symmetric(m) if hermitian else m, cutoff)[:1]

    return stacked(of_one, (a, rtol), [(a.shape[:-3:-1], float_type(a))], (2, 0))[0]


def least_squares(a: Array, b: Array, cutoff: Number) -> tuple[Array, Array, int, Array]:
    """The solution, the sum of the squared residuals of each column, the rank and the singular values."""
    inverse, rank = pinv_one(a, cutoff)
    x = inverse @ b
    x = x + inactive(inverse @ (b - a @ x))  # only rounding, which would show in `a @ x` if `a` is ill-conditioned
    return x, np.sum(columns(b - a @ x) ** 2, 0), rank, spectra.singular_values(a)[0]


@implements(np.linalg.lstsq)
def lstsq(a: Array, b: Array, rcond: Any = None) -> Any:
    a, b = numeric(a), numeric(b)
    if a.ndim != 2 or b.ndim not in (1, 2):
        refuse("lstsq() takes one matrix, and a vector or a matrix", "loop over the leading axes")
    require_linalg(len(a) == len(b), "Incompatible dimensions")
    (m, n), dtype = a.shape, float_type(a, b)
    cutoff = EPSILON * max(m, n) if rcond is None else select((rcond > 0) & (rcond < 1), rcond, EPSILON / 2)
    x, residuals, rank, s = least_squares(np.asarray(a, float), np.asarray(b, float), cutoff)
    residuals = residuals[: len(residuals) * ((rank == n) & (m > n))]
    return converted(x, dtype), converted(residuals, dtype), np.int32(rank), converted(s, dtype)


@implements(np.linalg.matrix_rank)
def matrix_rank(A: Array, tol: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Any:
    if tol is not None and rtol is not None:
        raise ValueError("`tol` and `rtol` can't be both set.")
    if np.ndim(A) < 2:
        return int(np.any(numeric(A) != 0))
    s = abs(eigvalsh(A)) if hermitian else svdvals(A)
    if tol is None:
        tol = np.max(s, -1, initial=0) * (max(np.shape(A)[-2:]) * epsilon_of(s) if rtol is None else numeric(rtol))
    return np.sum(s > np.asarray(tol)[..., None], -1)


@implements(np.linalg.cond)
def cond(x: Array, p: Any = None) -> Array:
    def of_one(m: Array) -> Number:
        if static(p, "`p`") in (None, 2, -2):
            s = svdvals(m)
            ratio = s[-1] / s[0] if p == -2 else s[0] / s[-1]
        else:
            lu, pivots, regular = solving.factors_of(m)
            inverse = solving.solve_factored(m, lu, pivots, identity(*m.shape)) if regular else m
            ratio = select(regular, np.linalg.norm(m, p) * np.linalg.norm(inverse, p), math.inf)
        return select(np.isnan(ratio) & ~np.isnan(m).any(), math.inf, ratio)

    x = matrices(x)
    require_linalg(x.shape[-2] * x.shape[-1] > 0, "cond is not defined on empty arrays")
    return each_matrix(of_one, x if p in (None, 2, -2) else squares(x), ())


@implements(np.linalg.matrix_power)
def matrix_power(a: Array, n: int) -> Array:
    a, n = squares(a), as_index(n)
    if is_static(n) and n > 0:
        return _fixed_power(a, n)
    if n == 1:
        return a
    if a.dtype.kind != "f" and not is_static(n):
        require_shape(n >= 0, "a negative power of an integer matrix is a float matrix: convert it first")
    elif n < 0:
        a = inv(a)
    if is_static(n) and n < 0:
        return _fixed_power(a, -n)
    result, started, n = np.zeros(a.shape, a.dtype), False, abs(n)
    result[...] = identity(*a.shape[-2:])
    while n:
        if n & 1:
            result, started = result @ a if started else a, True
        if n := n >> 1:
            a = a @ a
    return result


def _fixed_power(a: Array, n: int) -> Array:
    if n == 1:
        return a
    half = _fixed_power(a @ a, n // 2)
    return half @ a if n % 2 else half


@implements(np.linalg.multi_dot)
def multi_dot(arrays: Any, *, out: Array | None = None) -> Array:
    if static(len(arrays), "the number of matrices") < 2:
        raise ValueError("Expecting at least two arrays.")
    factors = tuple(numeric(x) for x in arrays)
    if len(factors) > 2 and (any(x.ndim != 2 for x in factors[1:-1]) or any(x.ndim not in (1, 2) for x in factors)):
        refuse("multi_dot() takes matrices, of which the first and the last may be vectors", "use @ for stacks")
    return deliver(_chain(factors), out)


def _chain(factors: Any) -> Array:
    """From the narrower end, which takes the fewest operations unless an extent in the middle is narrower still."""
    if len(factors) == 2:
        return np.dot(*factors)
    first, last = factors[0], factors[-1]
    if last.ndim == 1 or (first.ndim == 2 and last.shape[1] < first.shape[0]):
        return _from_right(factors)
    return _from_left(factors)


def _from_left(factors: Any) -> Array:
    return _from_left(factors[:-1]) @ factors[-1] if len(factors) > 1 else factors[0]


def _from_right(factors: Any) -> Array:
    return factors[0] @ _from_right(factors[1:]) if len(factors) > 1 else factors[0]


@implements(np.linalg.tensorinv)
def tensorinv(a: Array, ind: int = 2) -> Array:
    if static(ind, "`ind`") <= 0:
        raise ValueError("Invalid ind argument.")
    a = numeric(a)
    return inv(a.reshape(math.prod(a.shape[ind:]), -1)).reshape(a.shape[ind:] + a.shape[:ind])


@implements(np.linalg.tensorsolve)
def tensorsolve(a: Array, b: Array, axes: Any = None) -> Array:
    a, b = numeric(a), numeric(b)
    if axes is not None:
        a = np.moveaxis(a, axes, tuple(range(-len(axes), 0)))
    n = math.prod(a.shape[b.ndim :])
    require_linalg(a.size == n * n, "the leading and the trailing axes must hold as many elements")
    return solve(a.reshape(n, n), b.ravel()).reshape(a.shape[b.ndim :])


# The forms of the array API, which are stricter than those of the same names in `np`


@implements(np.linalg.matmul)
def matmul(x1: Array, x2: Array, /) -> Array:
    return np.matmul(x1, x2)


@implements(np.linalg.vecdot)
def vecdot(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    return products.vecdot(x1, x2, axis=axis)


@implements(np.linalg.cross)
def cross(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    return np.cross(x1, x2, axis=axis)


@implements(np.linalg.outer)
def outer(x1: Array, x2: Array, /) -> Array:
    if np.ndim(x1) != 1 or np.ndim(x2) != 1:
        refuse("np.linalg.outer() takes two vectors", "use np.outer(), which flattens them")
    return np.outer(x1, x2)


@implements(np.linalg.trace)
def trace(x: Array, /, *, offset: int = 0, dtype: Any = None) -> Array:
    return np.trace(x, offset, -2, -1, dtype)
