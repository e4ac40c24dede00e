import numpy as np
from table import checks_of, floats, row

import adcc

TABLE = np.array([[1, 2], [3, 4]], np.int32)
SIZES, BLOCK, COUNTED = (-1, 0, 1, 3), floats(2, 3, 4), np.arange(24.0).reshape(2, 3, 4)


def column_major(a):
    made = np.zeros(a.shape, order="F"), np.ones(a.shape, int, "F"), np.full(a.shape, a[0], order="F")
    made += np.full(a.shape, 2, order="F"), a.copy("F"), np.copy(a, "F"), np.array(a, order="F")
    for each in made:
        each.T.reshape(-1)[1::2] = 7  # a view only in that order
    return made


def quiet(a):
    with np.errstate(divide="ignore"):
        return 1 / a


ROWS = [
    row(
        lambda n: (np.zeros(n), np.ones((n, 2), int), np.zeros([2, n], dtype=bool), np.ones(()), np.empty((n, 0))),
        *SIZES,
    ),
    row(lambda n: (np.full(n, 2), np.full((1, n), 0.5), np.full(n, 2.7, np.int32), np.full(n, np.float32(1))), *SIZES),
    row(lambda n: np.full((2, n), [1, 2, 3]), *SIZES),
    row(lambda n: (np.zeros(np.array([n, 2])), np.ones(np.int32(n), "float32"), np.zeros(n, adcc.f32)), *SIZES),
    row(
        lambda n: (np.eye(n), np.eye(n, 2), np.eye(3, k=n - 2, dtype=int), np.identity(n), np.identity(2, bool)), *SIZES
    ),
    row(lambda n: (np.arange(n), np.arange(2, n), np.arange(n, -4, -2), np.arange(n, dtype=np.float32)), *SIZES),
    row(lambda n: np.arange(0, 7, n), np.inf, -np.inf, *SIZES),
    row(lambda n: (np.arange(n / 2), np.arange(1, n, 0.3), np.arange(n, 0.1, -0.25), np.arange(np.float32(n))), *SIZES),
    row(lambda n: np.arange(0.5, 5, 1.5, dtype=int) + n, *SIZES),
    row(lambda n: (np.linspace(1, 2, n), np.linspace(1, 2, n, endpoint=False), np.linspace(n, 9)), *SIZES),
    row(lambda n: (np.linspace(-3, 4, n, dtype=int), np.linspace(np.float32(1), 2, n)), *SIZES),
    row(lambda n: (np.linspace(1, 2, n, retstep=True), np.linspace([1, 2], 5, n)), *SIZES),
    row(lambda n: np.linspace([1, 2], 5, n, axis=-1), *SIZES),
    row(
        lambda n: (np.array(n), np.array([n, 2.5]), np.array([[n, 1], (2, True)]), np.array([n > 0]), np.array([])),
        *SIZES,
    ),
    row(
        lambda n: (
            np.array([np.float32(n), 0.1]),
            np.array([np.float32(n)]),
            np.array([n / 2], int),
            np.array([[], []]),
        ),
        *SIZES,
    ),
    row(
        lambda n: (np.array(range(n + 2)), np.array([range(3), [n, n, n]]), np.array([k * n for k in range(20)])),
        *SIZES,
    ),
    row(lambda n: (np.array([np.ones(n), np.arange(n)]), np.array([n], ndmin=3), np.asarray((n, 1), float)), *SIZES),
    row(lambda n: np.array([np.ones(n), [1, 2, 3]]), *SIZES),
    row(
        lambda n: (np.array(TABLE), np.array([TABLE, TABLE * n]), np.copy(n), np.array([[1, 2.5]], np.float32)), *SIZES
    ),
    row(lambda a: (np.zeros_like(a), np.ones_like(a, bool), np.full_like(a, 2.5), np.empty_like(a).shape), BLOCK),
    row(lambda a: (np.zeros_like(a, shape=2), np.ones_like([1, 2]), np.zeros_like(a.sum())), BLOCK),
    row(
        lambda a: (a.ndim, a.size, a.shape, np.ndim(a), np.size(a), np.size(a, -1), np.shape(a), np.ndim(1), len(a)),
        BLOCK,
    ),
    row(lambda a: (a.copy(), np.copy(a), a.astype(int), a.astype(bool), np.astype(a, float)), BLOCK),
    row(
        lambda a: (a.T, a.transpose(), a.transpose(1, 0, 2), a.transpose((2, 0, 1)), np.transpose(a, [-1, 1, 0])), BLOCK
    ),
    row(
        lambda a: (a.ravel(), a.T.ravel(), a.flatten(), a[:, ::2].flatten(), a.ravel("F"), a.flatten(order="F")), BLOCK
    ),
    row(lambda a: (a.reshape(-1), a.reshape(2, -1), a.reshape((a.size, 1)), np.reshape(a.T, (-1, 3))), BLOCK),
    row(lambda a: (a.reshape(3, -1, order="F"), a.T.reshape(1, *a.T.shape, 1), a.ravel()[::2].reshape(-1, 3)), BLOCK),
    row(lambda a: a.reshape(len(a), -1), BLOCK),
    row(lambda a: (a.item(5), a.item(1, 2, 0), a.item((0, 0, -1)), a[:1, :1, :1].item(), a.sum().item()), COUNTED),
    row(
        lambda a: (np.ascontiguousarray(a.T), np.ascontiguousarray(1.5), np.reshape(2, (1, 1)), np.ravel([[1], [2]])),
        BLOCK,
    ),
    # Finite differences know nothing of the barrier.
    row(lambda a: adcc.stop_gradient((a, a.sum(), 1.5, 2)), BLOCK, without=("derivatives",)),
    row(lambda a: a.item(), BLOCK, floats(1, 1)),
    row(lambda a: a.fill(2), floats(2, 3)),
    row(column_major, floats(2, 3)),
    row(lambda a: (np.asarray(a.T, order="F"), np.asanyarray(a, order="C"), np.array(a, copy=False)), floats(2, 3)),
    row(lambda a: np.array(a, np.float64, copy=False), floats(3)),
    row(lambda a: (np.asarray(a, copy=True), a.astype(a.dtype, copy=False), np.empty(2, order="F").shape), floats(3)),
    row(lambda a: (np.full_like(a, a[0], float, shape=(2, 1)), np.empty_like(a, int, shape=2).shape), floats(3)),
    row(lambda a: (np.linspace(a[0], a, num=4), np.arange(start=1, stop=4, step=2), np.eye(N=2, M=3)), floats(3)),
    row(lambda a: (np.bool_(a), np.int32(a), np.int64(a[0]), np.float64(a), np.float32(len(a))), floats(3)),
    row(
        lambda a: (np.finfo(a.dtype).eps, np.iinfo(np.int32).max, np.zeros(1, np.result_type(a, 1))),
        np.ones(1),
        without=("integers",),
    ),
    row(lambda a: (np.issubdtype(a.dtype, np.floating), np.isscalar(a), a.dtype == np.dtype("f4")), floats(3)),
    # Finite differences need double precision.
    row(lambda a: a.astype("float32"), BLOCK, without=("derivatives",)),
    row(quiet, floats(3)),
]
test_rows = checks_of(ROWS)
