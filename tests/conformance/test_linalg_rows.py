import numpy as np
from numpy import linalg as la
from table import checks_of, floats, row


def regular(*shape):
    """Well conditioned, and in need of pivoting."""
    return floats(*shape, low=-1, high=1) + 3 * np.eye(*shape[-2:])[::-1]


def definite(*shape):
    """By either triangle, which differ."""
    return floats(*shape, low=-0.5, high=0.5) + np.diag(2.0 + np.arange(shape[-1]))


def fixed(a):
    """The same, with extents that are known at build time."""
    return a.reshape(3, 3)


SINGULAR = np.array([[1.0, 2, 3], [2, 4, 6], [1, 0, 1]])
NAN = np.full((3, 3), np.nan)
# All these functions share their handling of dtypes and layouts, so a few rows stand for the others in that.
FEW = ("float32", "integers", "strided", "views")
ONLY_VALUES = (*FEW, "derivatives")  # for what only rearranges the results of other rows

ROWS = [
    row(lambda a, b: la.solve(a, b), (SINGULAR, floats(3)), (floats(2, 3), floats(3)), (regular(3, 3), floats(3))),
    row(
        lambda a, b: la.solve(a, b), (regular(3, 3), floats(2, 2)), (regular(2, 1, 3, 3), floats(2, 3, 2)), without=FEW
    ),
    row(lambda a, b: la.solve(fixed(a), b), (SINGULAR, floats(3)), (regular(3, 3), floats(3, 2)), without=FEW),
    row(lambda a: la.inv(a), SINGULAR, regular(2, 3, 3), regular(3, 3), without=FEW),
    row(lambda a: la.det(a), floats(2, 3), regular(2, 3, 3), regular(4, 4), without=FEW),
    row(lambda a: (la.det(fixed(a)), la.slogdet(fixed(a)), la.inv(fixed(a))), regular(3, 3), without=FEW),
    row(lambda a: la.slogdet(a), SINGULAR, regular(2, 3, 3), regular(3, 3)),
    row(lambda a: la.cholesky(a), -definite(3, 3), definite(2, 2, 2), definite(3, 3)),
    row(lambda a: la.cholesky(a, upper=True), definite(3, 3), without=ONLY_VALUES),
    row(lambda a: la.cholesky(fixed(a)), -definite(3, 3), definite(3, 3)),
    row(lambda a: la.qr(a), floats(2, 4), floats(2, 3, 3), regular(4, 3), without=FEW),
    row(lambda a: (la.qr(a).R, la.qr(a, "r")), regular(2, 3), without=FEW),
    row(lambda a: la.qr(a, "complete"), floats(2, 3), np.eye(3, 2), floats(4, 2), without=FEW),
    row(lambda a: la.eigh(a), NAN, np.eye(3), definite(2, 2, 2), definite(4, 4), ulps=256),
    row(lambda a: la.eigh(a, "U").eigenvectors, definite(4, 4), ulps=256, without=ONLY_VALUES),
    row(lambda a: la.eigvalsh(a, UPLO="U"), definite(2, 2, 2), floats(3, 3), without=FEW),
    row(
        lambda a: la.svd(a, False),
        NAN,
        floats(2, 3, 3),
        floats(2, 5),
        floats(3, 4),
        floats(4, 3),
        ulps=256,
        without=FEW,
    ),
    row(lambda a: la.svd(a), floats(5, 2), floats(2, 3), ulps=256, without=FEW),
    row(lambda a: la.svd(a, hermitian=True), floats(3, 3), ulps=256, without=ONLY_VALUES),
    row(lambda a: (la.svdvals(a), la.svd(a, compute_uv=False)), floats(2, 2, 3), floats(3, 2), without=FEW),
    row(lambda a: la.pinv(a), NAN, regular(2, 2, 3), regular(3, 2), ulps=256, without=FEW),
    row(lambda a: la.pinv(a, 0.4), floats(4, 3) / 9 + np.eye(4, 3) * [3, 2, 0.5], without=FEW),
    row(lambda a: la.pinv(a, hermitian=True, rtol=None), definite(3, 3), without=ONLY_VALUES),
    row(
        lambda a, b: la.lstsq(a, b),
        (floats(3, 2), floats(2)),
        (regular(2, 3), floats(2)),
        (SINGULAR, floats(3, 2)),
        (regular(4, 2), floats(4)),
        ulps=256,
        without=FEW,
    ),
    row(
        lambda a: (la.matrix_rank(a), la.matrix_rank(a, 2.5)), floats(3), floats(2, 3, 3), SINGULAR, without=ONLY_VALUES
    ),
    row(lambda a: (la.cond(a), la.cond(a, 1)), np.zeros((2, 2)), regular(2, 2, 2), regular(3, 3), without=ONLY_VALUES),
    row(
        lambda a: tuple(la.matrix_power(a, n) for n in (0, 5, -2)),
        regular(2, 2, 2),
        regular(3, 3),
        without=("derivatives", "strided"),
    ),
    row(lambda a, n: la.matrix_power(a, n), *((regular(3, 3), n) for n in (0, 1, -3, 6)), without=FEW),
    row(
        lambda a, b, v: (la.multi_dot([a, b, a]), la.multi_dot([v, b, a, v])),
        (floats(2, 3), floats(3, 2), floats(3)),
        without=ONLY_VALUES,
    ),
    row(lambda a: [la.norm(a, p) for p in (2, -2, "nuc")], floats(2, 3), without=ONLY_VALUES),
    row(lambda a: la.norm(a, 2, (2, 0), True), floats(2, 3, 2), without=ONLY_VALUES),
    row(lambda a: (la.vector_norm(a), la.vector_norm(a, axis=(0, 2), ord=1, keepdims=True)), floats(2, 3, 2)),
    row(lambda a: (la.matrix_norm(a), la.matrix_norm(a, ord=np.inf, keepdims=True)), floats(2, 3, 2)),
    row(
        lambda a, b: (la.tensorinv(a), la.tensorsolve(a, b), la.tensorsolve(a.transpose(2, 0, 1), b, (0,))),
        (regular(4, 4).reshape(2, 2, 4), floats(2, 2)),
        without=ONLY_VALUES,
    ),
    row(
        lambda a, v: (la.matmul(a, v), la.vecdot(a, v), la.cross(a, v), la.outer(v, v), la.trace(a)),
        (floats(2, 2, 3), floats(3)),
        without=ONLY_VALUES,
    ),
]
test_rows = checks_of(ROWS)
