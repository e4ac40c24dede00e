import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from table import checks_of, floats, ranks, row

V, M, T = ranks(1, 2, 3)
V32, WIDE = V.astype(np.float32), floats(2, 6)


def history(x, n):
    states = []
    for _ in range(n):
        x = np.sin(x)
        states.append(x)
    return np.stack(states, axis=-1), np.vstack(states), np.hstack(states), np.column_stack(states), np.block(states)


def into(a, b):
    out = np.zeros((2, *a.shape))
    np.stack([a, b], out=out)
    return np.concatenate([b, a], out=out.reshape(-1)), out


VIEWS = [
    row(lambda a: (np.swapaxes(a, 0, -1), a.swapaxes(1, 1), a.mT, np.linalg.matrix_transpose(a)), M, T),
    row(lambda a: (np.moveaxis(a, 0, -1), np.moveaxis(a, (0, 1), (-1, 0)), np.matrix_transpose(a)), M, T),
    row(lambda a: (np.rollaxis(a, 2), np.rollaxis(a, 0, 3), np.rollaxis(a, 0, -1)), T),
    row(lambda a: np.squeeze(a, axis=(0, -1)), T, floats(1, 3, 1)),
    row(lambda a: a[None, :, :1].squeeze(), M, without=("short axes",)),  # the rank would depend on the extents
    row(lambda a: (np.expand_dims(a, 0), np.expand_dims(a, (0, -1))), *ranks()),
    row(lambda a: (np.atleast_1d(a), np.atleast_2d(a), *np.atleast_3d(a, 2.0)), *ranks()),
    row(lambda a: (np.flip(a), np.flip(a, -1), np.flipud(a), np.fliplr(a)), V, M, T),
    row(lambda a, k: np.rot90(a, k), *[(M, k) for k in range(-1, 4)]),
    row(lambda a: (np.rot90(a), np.rot90(a, 3, axes=(2, 0))), T),
    row(
        lambda a, n: np.broadcast_to(a, (2, n, 4)),
        (M, 2),
        (M, -1),
        (V[0], 1),
        (T, 3),
        (M[:1], 0),
        (M[:1], 3),
        without=("views",),
    ),
    row(lambda a, b: np.broadcast_arrays(a, b, 1), (V, M), (M[:, :1], T), without=("views",)),  # these are read-only
    row(lambda a, b: np.broadcast_shapes(a.shape, b.shape, 1), (V, M), (M[:, :1], T)),
    row(lambda a, n: sliding_window_view(a, n, axis=-1), (V, 6), (V, 5), (V, 0), (M, 2), without=("views",)),
    row(lambda a: (sliding_window_view(a, (2, 2)), sliding_window_view(a, (2, 2), (1, 1))), M, without=("views",)),
    row(lambda a, n: np.split(a, n, axis=-1), (V, 2), (V, 0), (V, -1), (WIDE, 3)),
    row(lambda a, n: np.split(a, [n, 4]), (V, 7), (V, -2), (V, 1)),
    row(lambda a, cuts: np.array_split(a, cuts), (V, 0), (V, 7), (M, 2), (V, np.array([1, 1, 3]))),
    row(lambda a: (*np.hsplit(a, [1]), *np.vsplit(a, 2), *np.dsplit(a, 2)), T),
    row(lambda a: list(np.unstack(a, axis=-1)), M),
    row(lambda a: (np.trim_zeros(a), np.trim_zeros(a, "b")), np.zeros(2, int), np.array([0, 1, 0, 2, 0])),
]
JOINING = [
    row(lambda a, b: np.concatenate([a, b, a]), (V, M), (M, WIDE), (V32, V), (M, M[:1])),
    row(
        lambda a, b: np.concatenate((a, b), axis=-1, dtype=np.float32), (T, T[..., :1]), without=("derivatives",)
    ),  # rounds
    row(lambda a: (np.concatenate((a, 1.0, [2]), axis=None), np.concatenate(a), np.concatenate([[0], a[0]])), M),
    row(lambda parts: np.concatenate(parts), ([V, V[:0], V[:2]],)),
    row(lambda a, b: (np.stack([a, b]), np.stack((a, b), axis=-1)), (V, V[:2]), (V[0], 1), (M, M)),
    row(lambda a: (np.hstack([a, a]), np.vstack([a, a]), np.dstack([a, a]), np.column_stack([a, a])), *ranks(0, 2, 1)),
    row(lambda a: (np.hstack([1, a]), np.vstack([a, a[None]]), np.column_stack([a, a[:, None] * [1, 2]])), V),
    row(history, (V, 0), (V, 1), (V, 3)),
    row(into, (V, V)),
    row(lambda a: (np.block([[a, a[:, :1]], [a[0], 1]]), np.block([1, a[0]]), np.block(a)), M),
    row(lambda a: (np.append(a, 1.0), np.append(a, [[1, 2]]), np.append(a, a, axis=0)), M),
    row(
        lambda a, i: np.delete(a, i, axis=-1),
        (V, 5),
        (V, -5),
        (V, V > 0),
        (M, V > 0),
        (M, 1),
        (M, np.array([3, 0, -1])),
    ),
    row(lambda a: (np.delete(a, slice(1, None, 2)), np.delete(a, [0, 1], 0), np.delete(a, [])), M),
    row(lambda a, i, v: np.insert(a, i, v, axis=1), (M, 5, 1.0), (M, np.array([1]), M), (M, -4, M.T), (M, 4, M[:, 0])),
    row(
        lambda a, i, v: np.insert(a, i, v),
        (V, np.array([1, 6]), 1.0),
        (V, V > 0, 1.0),
        (M, np.array([4, 0, -1, 4, 1]), V),
    ),
    row(lambda a: np.insert(a, slice(0, 3, 2), 7, axis=0), M),
    row(lambda a: (np.r_[0.0, a, 1], np.r_[a[0] : 9 : 4, :3], np.r_["1,2,0", a, a]), V),
    row(lambda a: (np.c_[a[:, 0], a], np.c_[1, 2.0]), M),
]
REPEATING = [
    row(lambda a, n: (np.tile(a, n), np.tile(a, (2, n))), (V, -1), (V, 0), (V[0], 2), (T, 2), (M, 2)),
    row(lambda a, n: (np.repeat(a, n), a.repeat(n, axis=0)), (V, -1), (V, 0), (V[0], 2), (M, 2)),
    row(lambda a, n: np.repeat(a, n, -1), *[(M, np.array(n)) for n in ([2], [1, 2], [1, 1, -1, 1], [2, 0, 1, 3])]),
    row(lambda a, n: np.resize(a, (n, 2)), (V, 0), (V, 1), (M, 7)),
    row(lambda a, n: (np.roll(a, n), np.roll(a, n, axis=0)), (V, 0), (V, -7), (V, 5), (M, 2)),
    row(lambda a: (np.roll(a, (1, -1), (0, -1)), np.roll(a, (1, 2), 1)), M),
    row(lambda a, n: np.pad(a, n), (V, -1), (V, 0), (V, np.array([1, 2])), (V[0], 1), (M, 1)),
    row(lambda a: np.pad(a, ((1, 0), (2, 1)), constant_values=((a.sum(), 2), (3, 4.5))), M),
    row(lambda a: np.pad(a, 1, constant_values=None), V, without=("derivatives",)),  # a result is NaN
    row(lambda a: np.pad(a, {-1: (1, 2)}, "empty").shape, M),
    row(lambda a: np.pad(a, [(1,), (2,)], "edge"), M),
    row(lambda a, n: np.pad(a, (n, 1), "wrap"), (M, 5), (V, 12)),
    row(lambda a, n: np.pad(a, (n, 1), mode="reflect"), (M, 5), (V, 12)),
    row(lambda a, n: np.pad(a, (2, n), "symmetric"), (V, 12), (V, 5)),
    row(lambda a: np.pad(a, (11, 3), "reflect", reflect_type="odd"), np.array([np.inf]), V),
    row(lambda a: np.pad(a, (2, 3), "linear_ramp", end_values=(1, -4)), M, V),
    row(lambda a: np.pad(a, 1, "mean", stat_length=(2, 9)), V),
]
DIAGONALS = [
    row(lambda a, k: (np.diag(a, k), np.diagflat(a, k)), (V, -2), (V, 0), (V, 1)),
    row(lambda a, k: (np.diag(a, k), a.diagonal(k, 1, 0)), (M, -4), (M, 0), (M, 2), without=("views",)),  # read-only
    row(lambda a: (np.diagonal(a, axis2=-1).copy(), np.linalg.diagonal(a, offset=1) * 2), T),
    row(lambda a, k: (np.tril(a, k), np.triu(a, k=k), np.tri(len(a), 4, k, bool)), (V, 0), (M, -1), (T, 1)),
]
GRIDS = [
    row(lambda x, y: (*np.meshgrid(x, y), *np.meshgrid(x, y, [1, 2], indexing="ij")), (V, V[:2])),
    row(lambda x, y: (*np.meshgrid(x, y, sparse=True), *np.meshgrid(x, y, sparse=True, copy=False)), (V, V[:2])),
    row(lambda n: (np.mgrid[:n], np.mgrid[1:n, 0:1:0.25], *np.ogrid[:n, -2:n:2]), 1, 3),
    row(lambda n: (np.indices((n, 2)), *np.indices((2, n), float, sparse=True)), 0, 3),
    row(lambda a: np.fromfunction(lambda i, j, c: i * c - j, a.shape, c=a), M),
]


@np.vectorize
def hinge(x, knee=0.5):
    return x * x if x > knee else -x


APPLYING = [
    row(lambda a: np.apply_along_axis(lambda v, c: c * v @ v, 0, a, 2), V, M),
    row(lambda a: np.apply_along_axis(lambda v: np.outer(v, v[:2]), 1, a), T),
    row(lambda a, n: np.fromiter((x * x for x in a), a.dtype, n), (V, 6), (V, -1), (V, 3)),
    row(lambda a: (hinge(a), hinge(a, knee=a[0])), V, M),
    row(lambda a: np.vectorize(lambda x, p: (p[0] * x, x > 0), [float, bool], excluded={1})(a, [2, 3]), M),
    row(lambda a: a.tolist(), *ranks(0, 1, 2)),
]
ROWS = VIEWS + JOINING + REPEATING + DIAGONALS + GRIDS + APPLYING
test_rows = checks_of(ROWS)
