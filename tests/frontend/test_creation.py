"""New arrays, and arrays in new shapes."""

import itertools

import numpy as np
import pytest
from running import assert_all_match_cpython, assert_matches_cpython, each

import adcc

TABLE = np.array([[1, 2], [3, 4]], np.int32)


@each(
    lambda n: (np.zeros(n), np.ones((n, 2), int), np.zeros([2, n], dtype=bool), np.ones(()), np.empty((n, 0))),
    lambda n: (np.full(n, 2), np.full((1, n), 0.5), np.full(n, 2.7, np.int32), np.full(n, np.float32(1))),
    lambda n: np.full((2, n), [1, 2, 3]),
    lambda n: (np.zeros(np.array([n, 2])), np.ones(np.int32(n), "float32"), np.zeros(n, adcc.f32)),
    lambda n: (np.eye(n), np.eye(n, 2), np.eye(3, k=n - 2, dtype=int), np.identity(n), np.identity(2, bool)),
    lambda n: (np.arange(n), np.arange(2, n), np.arange(n, -4, -2), np.arange(n, dtype=np.float32)),
    lambda n: np.arange(0, 7, n),
    lambda n: (np.arange(n / 2), np.arange(1, n, 0.3), np.arange(n, 0.1, -0.25), np.arange(np.float32(n))),
    lambda n: np.arange(0.5, 5, 1.5, dtype=int) + n,
    lambda n: (np.linspace(1, 2, n), np.linspace(1, 2, n, endpoint=False), np.linspace(n, 9)),
    lambda n: (np.linspace(-3, 4, n, dtype=int), np.linspace(np.float32(1), 2, n)),
    lambda n: (np.linspace(1, 2, n, retstep=True), np.linspace([1, 2], 5, n)),
    lambda n: (np.array(n), np.array([n, 2.5]), np.array([[n, 1], (2, True)]), np.array([n > 0]), np.array([])),
    lambda n: (np.array([np.float32(n), 0.1]), np.array([np.float32(n)]), np.array([n / 2], int), np.array([[], []])),
    lambda n: (np.array(range(n + 2)), np.array([range(3), [n, n, n]]), np.array([k * n for k in range(20)])),
    lambda n: (np.array([np.ones(n), np.arange(n)]), np.array([n], ndmin=3), np.asarray((n, 1), float)),
    lambda n: np.array([np.ones(n), [1, 2, 3]]),
    lambda n: (np.array(TABLE), np.array([TABLE, TABLE * n]), np.copy(n), np.array([[1, 2.5]], np.float32)),
)
def test_from_numbers(f):
    assert_all_match_cpython(f, [(3,), (1,), (0,), (-1,)])


@each(
    lambda a: (np.zeros_like(a), np.ones_like(a, bool), np.full_like(a, 2.5), np.empty_like(a).shape),
    lambda a: (np.zeros_like(a, shape=2), np.ones_like([1, 2]), np.zeros_like(a.sum())),
    lambda a: (a.ndim, a.size, a.shape, np.ndim(a), np.size(a), np.size(a, -1), np.shape(a), np.ndim(1), len(a)),
    lambda a: (a.copy(), np.copy(a), a.astype(int), a.astype(bool), a.astype("float32"), np.astype(a, float)),
    lambda a: (a.T, a.transpose(), a.transpose(1, 0, 2), a.transpose((2, 0, 1)), np.transpose(a, [-1, 1, 0])),
    lambda a: (a.ravel(), a.T.ravel(), a.flatten(), a[:, ::2].flatten(), a.ravel("F"), a.flatten(order="F")),
    lambda a: (a.reshape(-1), a.reshape(2, -1), a.reshape((a.size, 1)), np.reshape(a.T, (-1, 3))),
    lambda a: (a.reshape(3, -1, order="F"), a.T.reshape(1, *a.T.shape, 1), a.ravel()[::2].reshape(-1, 3)),
    lambda a: a.reshape(len(a), -1),
    lambda a: (a.item(5), a.item(1, 2, 0), a.item((0, 0, -1)), a[:1, :1, :1].item(), a.sum().item()),
    lambda a: a.item(),
    lambda a: (np.ascontiguousarray(a.T), np.ascontiguousarray(1.5), np.reshape(2, (1, 1)), np.ravel([[1], [2]])),
    lambda a: adcc.stop_gradient((a, a.sum(), 1.5, 2)),
)
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_from_arrays(f, dtype):
    a = np.arange(24, dtype=dtype).reshape(2, 3, 4)
    assert_all_match_cpython(f, [(a,), (a[:0],)])


def test_reshape_to_run_time_extents():
    cases = [(np.zeros(size), n, m) for size, n, m in itertools.product([0, 6], *[[-1, 0, 2, 3, 4]] * 2)]
    assert_all_match_cpython(lambda x, n, m: x.reshape(n, m), cases)


@each(
    lambda a: a.T,
    lambda a: a.ravel(),
    lambda a: a.flatten(),
    lambda a: a.copy(),
    lambda a: a.reshape(2, -1)[1],
    lambda a: a[:, 1].reshape(2, 2)[1],
    lambda a: a[::2, 1:].reshape(len(a[::2]), 1, a.shape[1] - 1 if a.shape[1] else 0).copy(),
    lambda a: a.T.reshape(1, *a.T.shape)[0, 1],
    lambda a: np.asarray(a),
    lambda a: np.asarray(a, np.float32),
    lambda a: np.array(a),
    lambda a: np.ascontiguousarray(a),
    lambda a: a.astype(float),
    lambda a: a.astype(float, copy=False),
    lambda a: +a,
    lambda a: a.clip(),
    lambda a: a[1, 1, ...],
    lambda a: a[1, 1, ...].copy(),
    lambda a: a[[0, 1]],
)
def test_whether_memory_is_shared(f):
    assert_matches_cpython(lambda a: f(a).fill(-1), np.arange(12.0).reshape(4, 3))


def test_each_literal_array_is_new():
    def f(n):
        total = 0.0
        for _ in range(n):
            a = np.array([1.0, 2.0])
            a[0] += 1
            total += a[0]
        return total

    assert_matches_cpython(f, 3)
