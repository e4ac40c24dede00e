import numpy as np
import pytest
from running import translated
from table import checks_of, floats, ranks, row

from adcc.ir.source import CompileError

A, B, T = floats(2, 3), floats(3, 4), floats(2, 3, 4)

ROWS = [
    row(lambda a: (np.einsum("ii", a), np.einsum("ii->i", a)), A, floats(3, 3)),
    row(lambda a: (np.einsum("ijk->kij", a), np.einsum("...k->k...", a), np.einsum("ijk->j", a)), T),
    row(lambda a, b: np.einsum("ij,ij", a, b), (A, B), (A, A[:1]), (A > 0, A > 1), (A, floats(2, 3))),
    row(lambda a, b: np.einsum("ij,jk", a, b), (A, A), (A[:, :1], B), (A, B)),
    row(lambda a, b: np.einsum("ij, kj -> ki", a, b), (A, floats(4, 3))),
    row(lambda a, b: np.einsum("btd,nde->nbte", a, b), (floats(2, 2, 3), floats(2, 3, 2))),
    row(lambda a, b: np.einsum("...ij,...jk->...ik", a, b), (T, floats(4, 2)), (T, floats(1, 4, 2))),
    row(lambda a, v: np.einsum("bij,bi->bj", a, v), (T, A)),
    row(lambda a, b: np.einsum("i,j,->ji", a, b, 2), (floats(2), floats(3))),
    row(lambda x, a: np.einsum("ni,ij,nj->n", x, a, x, optimize=True), (A, floats(3, 3))),
    row(lambda a, b, c: np.einsum("ij,jk,kl", a, b, c), (B.T, B, B.T[:, :1]), (A, B, floats(4, 2))),
    row(lambda a, v: np.einsum("ijk,i,j,k", a, v[:2], v[:3], v), (T, floats(4))),
    row(lambda a, b, c: np.einsum(a, [0, 1], b, [1, ...], [..., 0], out=c), (A, B, floats(4, 2))),
    row(lambda a, b: (np.tensordot(a, b), np.linalg.tensordot(a, b, axes=0)), (T, A), (T, B)),
    row(lambda a, b: np.tensordot(a, b, ([1, 0], [0, 2])), (T, floats(3, 2, 2))),
    row(lambda a, b: np.inner(a, b), (2.0, A), (A[0], A[1]), (A, floats(4, 3))),
    row(lambda a, b: np.vdot(a, b), (A[0], A[1]), (A, B), (A, floats(3, 2))),
    row(lambda a, b: np.vecdot(a, b, axis=0, keepdims=True), (B, floats(3))),
    row(lambda a, b: np.kron(a, b), (2.0, 3.0), (floats(2), A), (A, floats(2, 2))),
    row(lambda a, b: np.cross(a, b, axisa=0, axisc=0), (B, floats(3))),
    row(lambda a: (np.trace(a), a.trace(-1, 1, 0)), *ranks(2, 3)),
]
test_rows = checks_of(ROWS)


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (lambda a: np.einsum("i", a), "2 axes, but 1 subscripts"),
        (lambda a: np.einsum("ij,jk", a), "for 2 operands"),
        (lambda a: np.einsum("ij->k", a), "must appear"),
        (lambda a: np.einsum("...j->j", a), "need a '...'"),
        (lambda a: np.einsum("i1", a), "not letters"),
        (lambda a: np.einsum("ij->i", a, dtype=np.float32), "cannot be cast"),
        (lambda a: np.matmul(a, a.T, dtype=int), "cannot be cast"),
        (lambda a: np.matvec(a[0], a[0]), "rank 2"),
    ],
)
def test_refusals(f, message):
    with pytest.raises(CompileError, match=message):
        translated(f, A)
