import numpy as np
from table import checks_of, floats, row

SPECIAL = [np.array(case) for case in ([1.0, 3.0, 3.0, 1.0], [1.0, np.nan, np.nan], [-np.inf] * 2, [np.inf], [])]
MATRICES = floats(2, 3), floats(3, 3)
SINGLE = ("derivatives",)  # finite differences need double precision


def in_place(a, b):
    a @= b
    b @= b


ROWS = [
    row(lambda x: (np.max(x), np.amin(x), x.argmax(), x.argmin()), *SPECIAL, floats(4)),
    row(
        lambda x: (np.max(x, initial=2), np.min(x, initial=2), x.sum(initial=3), x.prod(initial=2)), *SPECIAL, floats(4)
    ),
    row(lambda x, c: np.min(x, initial=c), (np.arange(3), np.inf), (np.arange(3), -1.5)),
    row(
        lambda x: (
            np.sum(x[0]),
            np.max(2),
            np.mean([1, x[0]]),
            np.prod(x.shape),
            np.sum(()),
            np.any(x[0]),
            np.argmax(3),
        ),
        *SPECIAL,
        floats(4),
    ),
    row(lambda x: x[None].sum(0, out=x), *SPECIAL, floats(4)),
    row(lambda x: np.max(x[:, None] * x[::-1], axis=1, out=x[:2]), *SPECIAL, floats(2)),
    row(lambda a: (np.amax(a, 0, keepdims=True), a.min(1), np.argmin(a, axis=1, keepdims=True)), floats(2, 3)),
    row(lambda a: (a.prod(axis=0, dtype=float, keepdims=True), a.mean(axis=1, dtype=float)), floats(2, 3)),
    row(lambda a: (np.all(a > 0, 0, keepdims=True), a.all(1), a.any(axis=0), a.max(), a.cumprod(1)), floats(2, 3)),
    row(lambda a: (np.cumprod(a, dtype=float), a.cumsum(0, out=a.copy()), a.argmax(0, np.zeros(3, int))), floats(2, 3)),
    row(lambda a, b: (a.dot(b), np.vecdot(a, b[0], keepdims=True), np.outer(b[0], b[1], out=b)), MATRICES),
    row(lambda a, b: np.cross(a, b.T[:, :2], axisb=0), MATRICES),
    row(in_place, MATRICES),
    row(lambda a, b: np.matmul(a, b, out=a), MATRICES),
    row(lambda a, b: np.dot(a, b, out=np.empty_like(a)), MATRICES),
    row(lambda a, b: np.matmul(a, b, dtype=np.float32), MATRICES, without=SINGLE),
    row(lambda a, b: (a @ [1, 2, 3], np.dot([1, 2], [3, 4]), np.outer(2, [1, 2])), MATRICES),
    row(lambda a, b: (np.vecdot(a, b[0]), np.vecdot(b, b, axis=0), np.matvec(b, a), np.vecmat(a, b)), MATRICES),
    row(
        lambda a, b: (np.cross(a[0], b[1]), np.cross(a, b[0]), np.cross(a[:, None], b), np.cross([1, 0, 0], [0, 1, 0])),
        MATRICES,
    ),
    row(lambda a, b: (np.cross(b, b.T, axis=0), np.cross(a.T, b[0], axisa=0, axisc=0)), MATRICES),
    row(lambda a, b: np.cross(a, b), (floats(6), floats(3)), (floats(3), floats(3))),
]
test_rows = checks_of(ROWS)
