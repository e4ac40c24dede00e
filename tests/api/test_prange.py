"""Loops over `prange`: which run on threads, and that these give the serial values and derivatives."""

import linecache
import warnings
from dataclasses import replace

import numpy as np
import pytest
from backends import Interpreted, built, compiled
from checking import check_on, gradients_on
from running import signature_for

import adcc
from adcc import prange
from adcc.codegen.interface import Interface
from adcc.codegen.library import library_text
from adcc.codegen.target import Target
from adcc.ir.ops import THREADS
from adcc.ir.passes import outlining, threading
from adcc.ir.source import CompileWarning
from adcc.pipeline import compile_function
from adcc.stack import on_deep_stack

X, PICKS = np.cos(np.arange(1.0, 12.0)), np.arange(11) ** 2 % 7 - 2
A = np.sin(np.arange(1.0, 29.0)).reshape(7, 4)


def total(x):
    s = 1.5
    for i in adcc.prange(len(x)):
        s += np.sin(x[i]) * x[0]
    return s


def elementwise(x):
    y = np.zeros(len(x))
    for i in prange(len(x) - 2, 0, -1):
        y[i] = x[i - 1] * x[i + 1]
    return y


def gather(x, picks):
    s = 0.0
    for i in prange(len(picks)):
        s -= np.cos(x[picks[i]] * x[i])
    return s


def scatter(x, picks):
    h = np.ones(5)
    for i in prange(len(x)):
        h[picks[i]] += x[i] * x[i]
    return h @ h


def triangle(x):
    s = 0.0
    for i in prange(len(x)):
        for j in range(i):
            if x[i] < x[j]:
                s += np.exp(x[i] * x[j])
    return s * s


def scratch(a):
    row, s = np.empty(a.shape[1]), 0.0
    for i in prange(len(a)):
        for j in range(a.shape[1]):
            row[j] = np.exp(a[i, j] * a[0, j])
        s += np.log(row.sum()) * row[0]
    return np.sin(s)


def ragged(x):
    s = 0.0
    for i in prange(len(x)):
        y = np.cumsum(np.sin(x[: i + 1]))
        s += np.tanh(y @ y)
    return s * s


def products(a):
    s, w = 0.0, a.T @ a
    for i in prange(len(a)):
        s += np.sin((a * a[i]) @ w).sum()
    return s


def steps(x):
    y = np.empty(len(x))
    for _ in range(len(x) // 4):
        for i in prange(len(x)):
            y[i] = np.sin(x[i]) + x[i - 1]
        for i in prange(len(x)):
            x[i] = 0.5 * y[i] * y[i]
    return x.sum()


def nested(a):
    s = 0.0
    for i in prange(len(a)):
        for j in prange(a.shape[1]):
            s += a[i, j] * a[0, j]
    return s


def extreme(picks, x):
    most = -9
    for i in prange(len(picks)):
        most = max(most, picks[i])
    return most * x[0]


def counting(x, picks):
    counts, s = np.zeros(5, np.int64), 0.0
    for i in prange(len(picks)):
        counts[picks[i]] += 1
        s += x[i] * x[i]
    return counts * s


def recurrent(x):
    s = 0.0
    for i in prange(len(x)):
        s = np.sin(s) + x[i]
    return s


def running_product(x):
    for i in prange(1, len(x)):
        x[i] *= x[i - 1]


def overwriting(x, picks):
    y = np.zeros(5)
    for i in prange(len(x)):
        y[picks[i]] = x[i]
    return y


def reading_a_sum(x, picks):
    h = np.ones(5)
    for i in prange(len(x)):
        h[picks[i]] += x[i] * h[0]
    return h


def searching(x):
    s = 0.0
    for i in prange(len(x)):
        s += x[i]
        if s < -1:
            break
    return s


def printing(x):
    for i in prange(len(x)):
        print(i)
    return x[0]


def appending(x):
    items = [x[0]]
    for i in prange(len(x)):
        items.append(x[i] * x[i])
    return sum(items)


THREADED = {
    **dict.fromkeys([total, elementwise, triangle, ragged, steps], (X,)),
    **dict.fromkeys([gather, scatter, counting], (X, PICKS)),
    **dict.fromkeys([scratch, products, nested], (A,)),
    extreme: (PICKS, X),
}


@pytest.fixture(autouse=True)
def short_loops_count(monkeypatch):
    monkeypatch.setattr(threading, "_LEAST_WORK", 1)
    monkeypatch.setattr(threading, "_MERGE_COST", 0)
    monkeypatch.setenv("ADCC_NUM_THREADS", "4")


def test_it_is_range_under_cpython():
    assert prange(3) == range(3) and prange(9, 2, -3) == range(9, 2, -3)


def test_every_mode_runs_on_threads_with_the_serial_result(tmp_path):
    with warnings.catch_warnings(action="error", category=CompileWarning):
        functions = [compiled(f, *args, jvp=f in (gather, scatter)) for f, args in THREADED.items()]
    for (f, args), function, native in zip(THREADED.items(), functions, built(functions, tmp_path), strict=True):
        serial = [name for name, mode in function.modes.items() if all(op.attr is not THREADS for op in mode.walk())]
        assert serial == ["reverse"] * (f is extreme), f.__name__
        check_on([Interpreted(function), native], f, *args)
        check_on([Interpreted(function), native], f, *(each[:1] for each in args))


def test_an_index_that_is_never_used_may_lie_anywhere():
    def f(x, w, k):
        for i in prange(len(x)):
            w[0] += x[i]
            if k >= 0 and k < len(w):
                w[k] += x[i] * x[i]
        s = 0.0
        for i in prange(len(x)):
            s += x[i] * w[-1]
            if k >= 0 and k < len(w):
                s += np.sin(x[i] * w[k])
        return s

    function = compiled(f, X, A[0], 0)
    assert any(op.attr is THREADS for op in function.modes["vjp"].walk())
    for k in (-9, 1, 4, 9):
        check_on([Interpreted(function)], f, X, A[0], k)


def test_an_index_that_depends_on_rounding_loses_no_term(tmp_path):
    """10.1 * 10 - 100 is 1, but less if the product is not rounded."""

    def deposit(x, density):
        for i in prange(len(x)):
            u = x[i] * 10.0
            density[max(int(u - 100), 0)] += u

    x = np.linspace(10.0, 10.1, 40)
    with pytest.warns(CompileWarning, match="is not known before the loop"):
        function = compiled(deposit, x, X)
    built([function], tmp_path)[0].primal((x, density := np.zeros(3)))
    assert density.sum() == pytest.approx(10 * x.sum())


def test_counting_by_a_derivative(tmp_path):
    def f(x):
        counts = np.zeros(len(x), np.int64)
        for j in prange(len(x)):
            for i in range(len(x)):
                if adcc.grad(lambda v: np.sin(v * v))(x[i] * x[j]) > 0:
                    counts[j] += 1
        return counts

    products = np.outer(X, X)
    counts = built([compiled(f, X)], tmp_path)[0].primal((X,))
    assert list(counts) == list(np.sum(products * np.cos(products**2) > 0, axis=1))


def test_a_share_that_is_cut_into_pieces_still_hands_its_tape_over(monkeypatch):
    """What comes from the share's own arena is freed when the team ends."""
    interface, target = Interface("m", "model.py", "c0ffee", (compiled(ragged, X),)), Target.named("native")
    whole = library_text(interface, target, b"")
    monkeypatch.setattr(outlining, "_LARGE", 100)
    monkeypatch.setattr(outlining, "_PIECE", 40)
    cut, allocation = library_text(interface, target, b""), "call align 64 ptr @adcc.allocate_shared("
    assert "share1.piece" in cut
    assert cut.count(allocation) == whole.count(allocation) > 0


def test_a_team_between_pieces_stays_one_call(monkeypatch):
    def f(x):
        y = np.cumsum(np.sin(np.cumsum(np.sin(x))))
        for _ in range(len(x) // 4):
            x = np.cumsum(np.sin(np.cumsum(np.sin(x)))) / 4
        s = 0.0
        for i in prange(len(x)):
            s += y[i] * x[i]
        return s

    monkeypatch.setattr(outlining, "_LARGE", 200)
    monkeypatch.setattr(outlining, "_PIECE", 800)
    function = compiled(f, X)
    cut = outlining.outline_large_regions(function.modes["primal"])
    assert [len(op.body.ops) for op in cut.walk() if op.attr is THREADS] == [1]
    assert Interpreted(replace(function, modes={"primal": cut})).primal((X,)) == pytest.approx(f(X))


def test_the_modes_on_request_run_on_threads_too(tmp_path):
    def f(x):
        s = 0.0
        for i in prange(len(x)):
            for j in range(i):
                s += np.sin(x[i] * x[j])
        return s

    modes = ("jacobian", "hvp", "hessian", "sparse_hessian")
    function = on_deep_stack(lambda: compile_function(f, replace(signature_for(f, X), modes=modes)))
    assert all(any(op.attr is THREADS for op in function.modes[mode].walk()) for mode in modes)
    ours, products, others = built([function], tmp_path)[0].binding, np.outer(X, X), 1 - np.eye(len(X))
    exact = others * (np.cos(products) - products * np.sin(products)) - np.diag(others * np.sin(products) @ X**2)
    np.testing.assert_allclose(ours.jacobian(X), others * np.cos(products) @ X, atol=1e-13)
    np.testing.assert_allclose(ours.hvp(X, tangents={"x": X}), exact @ X, atol=1e-13)
    np.testing.assert_allclose(ours.hessian(X), exact, atol=1e-13)
    np.testing.assert_allclose(ours.sparse_hessian(X).toarray(), exact, atol=1e-13)


def test_large_products_use_the_threads_too(tmp_path):
    def f(a, b):
        s, c = 0.0, a @ b.T
        for i in prange(len(c)):
            s += c[i, 0]
        return s + np.sin(c).sum()

    a, b = np.cos(np.arange(63.0 * 40)).reshape(63, 40), np.sin(np.arange(37.0 * 40)).reshape(37, 40)
    function, seed = compiled(f, a, b), np.cos(a @ b.T) + np.eye(37)[0]
    assert sum(op.attr is THREADS for op in function.modes["primal"].walk()) == 2
    for backend in (Interpreted(function), *built([function], tmp_path)):
        for ours, exact in zip(gradients_on(backend, a, b), (seed @ b, seed.T @ a), strict=True):
            np.testing.assert_allclose(ours, exact, atol=1e-11)


@pytest.mark.parametrize(
    ("f", "why"),
    [
        (recurrent, "from the one before"),
        (running_product, "may write an element that another iteration uses"),
        (overwriting, "may write an element that another iteration uses"),
        (reading_a_sum, "may write an element that another iteration uses"),
        (searching, "it can end early"),
        (printing, "has an effect"),
        (appending, "from the one before"),
    ],
)
def test_a_loop_that_is_not_independent_is_serial_with_a_warning(f, why):
    args = (X, PICKS)[: f.__code__.co_argcount]
    with pytest.warns(CompileWarning) as caught:
        function = compiled(f, *args)
    assert why in str(caught[0].message)
    assert "prange" in linecache.getline(caught[0].filename, caught[0].lineno)
    assert all(op.attr is not THREADS for op in function.modes["primal"].walk())
    check_on([Interpreted(function)], f, *args)
