import numpy as np
from scipy import linalg as sla
from table import checks_of, floats, row
from test_linalg_rows import FEW, NAN, ONLY_VALUES, SINGULAR, definite, fixed, regular


def band(rows, n):
    return floats(rows, n, low=0.5, high=2)


def assuming(a, b):
    structures = ("pos", "sym", "lower triangular", "diagonal", "tridiagonal")
    return tuple(sla.solve(a, b, assume_a=each, transposed=True) for each in structures)


def generalised(a, b):
    w, v = sla.eigh(a, b)
    return w, v * v, sla.eigvalsh(a, b, type=2, lower=False)


ROWS = [
    row(lambda a, b: sla.solve(a, b), (NAN, floats(3)), (SINGULAR, floats(3)), (regular(3, 3), floats(3, 2))),
    row(assuming, (definite(3, 3), floats(3)), without=ONLY_VALUES),
    row(lambda a: (sla.inv(a), sla.det(a)), regular(2, 2, 2), regular(3, 3), without=ONLY_VALUES),
    row(lambda a, b: sla.solve_triangular(a, b), (np.zeros((2, 2)), floats(2)), (definite(3, 3), floats(3, 2))),
    row(lambda a, b: sla.solve_triangular(a.T, b, "T", True, True), (floats(3, 3), floats(3)), without=FEW),
    row(lambda a, b: sla.solve_triangular(fixed(a), b, 1), (definite(3, 3), floats(3)), without=(*FEW, "short axes")),
    row(lambda a, b: sla.solve_banded((1, 1), a, b), (np.zeros((3, 4)), floats(4)), (band(3, 5), floats(5)), ulps=512),
    row(lambda a, b, k: sla.solve_banded((k, 1), a, b), (band(4, 5), floats(5, 2), 2), ulps=512, without=FEW),
    row(lambda a: (sla.cholesky(a), sla.cho_factor(a, True)[0]), -definite(3, 3), definite(3, 3), without=FEW),
    row(lambda a, b: sla.cho_solve(sla.cho_factor(a), b), (definite(3, 3), floats(3)), without=FEW),
    row(lambda a: sla.lu_factor(a), SINGULAR, regular(2, 2, 2), regular(3, 3), without=FEW),
    row(lambda a, b: [sla.lu_solve(sla.lu_factor(a), b, k) for k in (0, 1)], (regular(3, 3), floats(3)), without=FEW),
    row(lambda a, b: sla.lu_solve(sla.lu_factor(fixed(a)), b, 1), (regular(3, 3), floats(3)), without=FEW),
    row(lambda a: sla.expm(a), np.zeros((2, 2)), floats(2, 2, 2), 3 * floats(3, 3), ulps=512, without=FEW),
    row(lambda a: sla.eigh(a, subset_by_index=(1, 2))[1] ** 2, definite(3, 3), ulps=256, without=ONLY_VALUES),
    row(lambda a: sla.eigvalsh(a, subset_by_value=(2.5, 9)), definite(3, 3), without=ONLY_VALUES),
    row(generalised, (floats(3, 3), definite(3, 3)), ulps=256, without=ONLY_VALUES),
    row(lambda a: (sla.svd(a), sla.svdvals(a), sla.qr(a), sla.pinv(a)), regular(3, 2), without=ONLY_VALUES),
    row(lambda a: (sla.norm(a), sla.norm(a[0]), sla.norm(a, 1), sla.norm(a, axis=0)), NAN, floats(2, 3)),
    row(lambda a, v: sla.block_diag(a, v, 2.0, a.T), (floats(2, 3), floats(4))),
    row(lambda c, r: (sla.toeplitz(c), sla.toeplitz(c, r), sla.circulant(c)), (floats(3), floats(4))),
]
test_rows = checks_of(ROWS)
