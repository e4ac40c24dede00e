import numpy as np
from table import checks_of, floats, ranks, row

V, M, T = ranks(1, 2, 3)
AT, SOME = np.array([2, -1, 0, 2]), np.array([True, False, True])


def assign(a, at, v):
    a[at] = v


def assign_columns(a, mask, v):
    a[1:, ..., mask] = v
    a[0, None, :, mask] -= v


def scale(a, mask, v):
    a[mask] *= v


def scale_by_what_it_changes(a):
    def shifted():
        a[:] += 1
        return 2

    a[a > 0] *= shifted()


def rectify(a):
    low = a < 0
    a[low] = a[low] ** 3
    a[~low] += a[~low]


def add_at(a, at):
    a[at] += a[at] * a[at]


def through_flat(a, at, v):
    a.flat[at] = v
    a.T.flat[::2] += 1


def fill_triangle(a, packed):
    a[np.tril_indices(len(a))] = packed
    a[np.diag_indices_from(a)] *= 2


MASKS = [
    row(lambda a: a[a > 0], *ranks()),
    row(lambda a, mask: a[mask], (V, SOME), (M, SOME[:0]), (M, True), (V, False), (T, T[..., 0] > 0), (M, SOME)),
    row(
        lambda a, m: (a[:, m], a[0, m, 1:], a[..., m, 0], a[1, :, [True, False, False, True]], a[:, m, [0, 1]]),
        (T, SOME),
    ),
    row(assign, (V, SOME, 1.0), (M, SOME, M[0]), (M, SOME, M), (M, SOME[:0], 1.0), (M, M > 0, 1), (M, SOME, V[0])),
    row(assign_columns, (T, M[0] > 0, V[0])),
    row(scale, (V, SOME, 2.0), (M, SOME, M[0]), (SOME, SOME.copy(), False), (M, M > 0, V[0])),
    row(scale_by_what_it_changes, V),
    row(rectify, V, M),
    row(lambda a: (*np.nonzero(a > 0), *a.nonzero(), *np.where(a > 0)), V, M),
    row(lambda a: (np.flatnonzero(a > 0), np.argwhere(a > 0)), *ranks(0, 1, 3)),
    row(lambda a, m: (a[np.ix_(m, [0, 0])], a[np.ix_([], range(2))]), (M, SOME)),
    row(lambda a, m: (np.compress(m, a), a.compress(m, axis=0), np.extract(a > 0, a)), (M, V > -9), (M, SOME)),
    row(lambda a, v: np.place(a, a > 0, v), (M, V[:2])),
    row(lambda a, v: np.putmask(a, a > 0, v), (M, V)),
    row(lambda a, v, m: np.copyto(a, v, where=m), (M, V, True), (M, 2, True), (M, M[0], M > 0)),
]
INTEGERS = [
    row(lambda a, i, j: a[i, j], (M, AT, AT[:3]), (M, AT[:, None], AT)),
    row(assign, (V, AT, V[:4])),
    row(add_at, (V, AT)),
    row(lambda a, i: (np.take(a, i), a.take(i, axis=-1)), (V, 5), (M, 1), (V, SOME), (M, AT.reshape(2, 2)), (M, AT)),
    row(lambda a: (np.take(a, [-9, 1, 20], 1, mode="wrap"), np.take(a, [-1, 20], mode="clip")), M),
    row(lambda a, i, v: np.put(a, i, v) or a.put(20, -v, mode="wrap"), (V, AT + 3, V), (V, AT, 1.0), (M, AT, V[:2])),
    row(lambda a: np.take_along_axis(a, np.argmax(a, axis=1, keepdims=True), 1), M, T),
    row(lambda a, i: (np.take_along_axis(a, i[None], axis=0), np.take_along_axis(a, i, None)), (M, AT + 1), (M, AT)),
    row(lambda a, i, v: np.put_along_axis(a, i[None], v, 1), (M, AT, 1.0), (M, AT, -M)),
    row(
        lambda a, i: (a.flat[i], a.T.flat[i], a.flat[1::2], len(a.flat)), (M, 12), (M, -12), (M, M.ravel() > 0), (M, AT)
    ),
    row(lambda a: [k * x for k, x in enumerate(a.T.flat)], V, M),
    row(through_flat, (M, 12, 1.0), (M, -1, 1.0), (M, AT, V[:3])),
    row(lambda a: (a[np.s_[1:, ::2]], a[np.index_exp[: len(a) - 1]]), M),
    row(lambda a: [a[at] * at[-1] for at in np.ndindex(a.shape)], V, M),
    row(lambda a: [x * i + j for (i, j), x in np.ndenumerate(a)], M),
    row(
        lambda i, n: (*np.unravel_index(i, (2, n, 2)), *np.unravel_index(i, (n, 4), "F")),
        (-1, 3),
        (12, 3),
        (7, 3),
        (AT + 5, 3),
    ),
    row(lambda i, j: np.ravel_multi_index((i, j), (3, 4)), (3, 0), (AT, 0), (2, 3), (AT % 3, 1)),
    row(lambda i: np.ravel_multi_index(i, (2, 3), mode=("wrap", "clip"), order="F"), np.array([AT, 2 * AT])),
    row(
        lambda n, k, m: (*np.tril_indices(n, k, m), *np.triu_indices(n, k, m)),
        (0, 0, 2),
        (3, 5, 2),
        (4, -1, 3),
        (3, 1, 4),
    ),
    row(
        lambda a: (*np.tril_indices_from(a), *np.triu_indices_from(a, 1), *np.triu_indices(3), *np.diag_indices(2, 3)),
        M,
    ),
    row(fill_triangle, (M, V), (floats(3, 3), floats(6))),
    row(lambda a, v: np.fill_diagonal(a, v), (T, 1.0), (floats(2, 2, 2), V), (M.T.copy(), 1.0), (M, V[:2])),
    row(lambda a: np.fill_diagonal(a, 1, wrap=True), floats(7, 2)),
]
CHOICES = [
    row(lambda a: np.select([a < -1, a < 1], [a * a, 2], default=-a), *ranks(0, 2)),
    row(lambda a: np.select([a > 0], [a]), V),
    row(lambda i, a: np.choose(i, [a, 1, a * a]), (AT, M), (AT % 3, M)),
    row(lambda i, a: (i.choose(a, mode="wrap"), np.choose(i, a[:, 0], mode="clip")), (AT, M)),
    row(lambda a: np.piecewise(a, [a < -1, a > 1], [lambda v: v - v.sum(), 3, np.square]), *ranks(0, 2)),
]
ROWS = MASKS + INTEGERS + CHOICES
test_rows = checks_of(ROWS)
