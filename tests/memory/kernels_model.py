"""The code that works on whole vectors and tiles, at sizes on both sides of their edges. It is for long runs."""

import itertools

import numpy as np

import adcc
from adcc import Const, f32, f64, i32, i64


def products(A: f64[:, :], B: f64[:, :]) -> float:
    C = A @ B
    return np.sum((A.T @ C) * B) + np.sum((C[::-1] @ B.T) ** 2)


def single_products(A: f32[:, :], B: f32[:, :]) -> f32[:, :]:
    return A @ B


def matrix_and_vector(A: f64[:, :], x: f64[:]) -> f64[:]:
    return np.tanh(A @ x) @ A


def strides(x: f32[:]) -> f32:
    y = x[::-1] * x
    y[::2] *= x[::2]
    y[1::3] += y[1::3] ** 2
    return np.sum(y[2:] * y[1:-1] * y[:-2]) + np.sum(np.where(x > 0.7, x, y)[::-2])


def rows(points: f64[:, 3], picks: i32[:], mask: np.ndarray[tuple[int], np.dtype[np.bool_]]) -> float:
    lengths = np.sqrt(points[:, 0] ** 2 + points[:, 2] ** 2)
    return np.sum((points * lengths[:, None])[picks] ** 2) + np.sum(points[mask] ** 3)


def lockstep(X: f64[:, :], w: f64[:]) -> float:
    total = 0.0
    for i in range(len(X)):
        state = 0.0
        for j in range(len(w)):
            state = np.tanh(state + X[i, j] * w[j])
        total += state * state
    return total


def recurrence(x: f64[:], a: float) -> f64[:]:
    y, state = np.empty(len(x)), 0.0
    for i in range(len(x)):
        state = a * state + np.exp(x[i])
        y[i] = state
    return y


def diffusion(start: f64[:, :], rate: float, steps: int) -> float:
    u = start.copy()
    for _ in range(steps):
        c = u[1:-1, 1:-1]
        u[1:-1, 1:-1] = c + rate * c * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * c)
    return np.sum(u * u)


def factorised(A: f64[:, :]) -> float:
    S = A @ A.T + np.eye(len(A))
    return np.sum(np.linalg.solve(S, A)) + np.sum(np.linalg.cholesky(S)) + np.sum(np.linalg.eigvalsh(S) ** 2)


def spectrum(x: f64[:]) -> float:
    return np.sum(np.abs(np.fft.rfft(np.sort(x))) ** 3)


def _merged(x):
    if len(x) <= 2:
        return x * x
    return np.sin(np.concatenate([_merged(x[: len(x) // 2]), _merged(x[len(x) // 2 :])]))


def recursion(x: f64[:]) -> float:
    return np.sum(_merged(x))


@adcc.export(modes=("jvp", "hvp", "sparse_hessian"))
def scattered(x: f64[:], ends: Const[i64[:, 2]]) -> float:
    bins = np.zeros(len(x))
    for e in adcc.prange(len(ends)):
        bins[ends[e, 0]] += np.sin(x[ends[e, 0]] - x[ends[e, 1]]) * (ends[e, 0] < ends[e, 1])
    return bins @ x


def threaded_products(A: f64[:, :], B: f64[:, :]) -> float:
    C, total = A @ B, 0.0
    for i in adcc.prange(len(C)):
        total += np.sum(np.tanh(B @ C[i]))
    return total


_rng = np.random.default_rng(0)
_SIZES = [*range(20), 31, 32, 33, 63, 64, 65, 130]
_SHAPES = [
    *_rng.integers(0, 36, (50, 3)).tolist(),
    *itertools.permutations((1, 7, 530)),
    *itertools.permutations((13, 41, 290)),
]


def _floats(*shape, dtype=np.float64):
    return _rng.uniform(0.5, 1, shape).astype(dtype)


CASES = [
    *[("products", (_floats(m, k), _floats(k, n))) for m, k, n in _SHAPES],
    *[("single_products", (_floats(m, k, dtype="f"), _floats(k, n, dtype="f"))) for m, k, n in _SHAPES],
    *[("matrix_and_vector", (_floats(m, n), _floats(n))) for m, n, _ in _SHAPES],
    *[("strides", (_floats(n, dtype="f"),)) for n in _SIZES],
    *[("rows", (_floats(n, 3), _rng.permutation(n).astype("i"), _floats(n) > 0.7)) for n in _SIZES],
    *[("lockstep", (_floats(m, n), _floats(n))) for m in (7, 8, 65, 131) for n in (0, 1, 3, 8, 9, 14)],
    *[("recurrence", (_floats(n), 0.5)) for n in _SIZES],
    *[("diffusion", (_floats(4, n), 0.1, 3)) for n in _SIZES],
    ("diffusion", (_floats(67, 70), 0.1, 301)),  # its tape is long enough for checkpoints
    *[("factorised", (_floats(n, n),)) for n in (1, 2, 3, 4, 5, 9, 17, 35, 70)],
    *[("spectrum", (_floats(n),)) for n in (*_SIZES[1:], 257)],
    *[("recursion", (_floats(n),)) for n in (0, 3, 30)],
    *[("scattered", (_floats(n), _rng.integers(0, n, (count, 2)))) for n, count in ((1, 0), (9, 13), (30, 9001))],
    ("threaded_products", (_floats(131, 127), _floats(127, 129))),
]
