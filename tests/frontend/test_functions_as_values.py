"""Closures, generators and the tools that combine them: against CPython, and with gradients in every mode."""

import functools
import itertools
import math
import operator

import numpy as np
import pytest
from checking import check
from running import assert_all_match_cpython, assert_refused, each, translated

from adcc.ir.source import CompileError

X = np.array([0.5, -1.25, 2.0, 0.75, 1.5])
CASES = [(X, 3), (X, 0), (-X, 1), (X[:4], 4)]
HALVED = functools.partial(operator.mul, 0.5)


def weighted(items):
    return sum((i + 1) * v for i, v in enumerate(items))


def scaler(k):
    return lambda v: k * v


def composed(f, g):
    return lambda v: f(g(v))


def from_a_factory(x, n):
    scalers = [scaler(x[i]) for i in range(n)]
    f = scaler(1.0)
    for i in range(n):
        f = scaler(f(x[i]))
    return weighted(g(x[0]) for g in scalers) + composed(f, np.sin)(x[1])


def late_binding(x, n):
    late = [lambda: x[i] for i in range(n)]  # noqa: B023
    early = [lambda i=i: x[i] for i in range(n)]
    return weighted(f() for f in late) * 10 + weighted(f() for f in early) + x[0]


def accumulator(total):
    def add(v):
        nonlocal total
        total = total * v + 1
        return total

    return add


def with_state(x, n):
    a, b = accumulator(x[0]), accumulator(x[1])
    for i in range(n):
        a(b(x[i]))
    return a(1.0) + b(2.0)


def chosen_at_run_time(x, n):
    total = x[0]
    for i in range(n):
        f = (np.sin, math.cos, scaler(x[1]), lambda v: v * v)[i]
        g = HALVED if x[i] > 0 else f
        total = g(f(total))
    return total


def power_of(base):
    def power(n):
        return 1.0 if n == 0 else base * power(n - 1)

    return power


def recursive_closure(x, n):
    return power_of(x[0])(n) + power_of(x[1])(2)


def logged(f):
    @functools.wraps(f)
    def wrapper(*args, **kwargs):
        return 2 * f(*args, **kwargs)

    return wrapper


def decorated(x, n):
    @logged
    def affine(v, slope=1.0, *, offset):
        return v * slope + offset

    return functools.partial(affine, x[0], offset=x[1])(slope=n)


def orbit(v, gain):
    yield v
    while True:
        v = np.sin(gain * v)
        yield v


def leaves_a_generator(x, n):
    total = 0.0
    for i, v in enumerate(orbit(x[0], x[1])):
        if i == n:
            break
        if v < 0:
            continue
        total += v
    else:
        total = -1.0
    return total + v


def windows(x, log):
    for i in range(len(x) - 1):
        log.append(x[i])
        yield x[i : i + 2]
    yield from (x[:2] * k for k in range(2))


def generators_are_lazy(x, n):
    log = []
    for _, window in zip(range(n), windows(x, log), strict=False):
        log.append(window.prod())
    first = next((w for w in windows(x, log) if w[0] > 0.6), x)
    return weighted(log) + first[1]


def returns_from_a_generator(x, n):
    for a in itertools.islice(orbit(x[0], 2.0), n):
        for b in itertools.islice(orbit(x[1], 2.0), 1, 4, 2):
            if a * b < -0.8:
                return a - b
    return x[2]


def maps_and_folds(x, n):
    products = map(operator.mul, x, x[::-1])
    positive = filter(lambda v: v > 0, x)
    return functools.reduce(operator.add, products) + functools.reduce(lambda a, b: a * b + n, positive)


def empty_fold(x, n):
    return functools.reduce(operator.mul, x[:n])


def combinatorics(x, n):
    total = weighted(a * b for a, b in itertools.combinations(x, 2))
    total += weighted(x[i] - x[j] * k for i, j, k in itertools.product(range(n), range(2), (1, 2.5)))
    total += weighted(a * b * b for a, b in itertools.permutations(x[:n], 2))
    return total + weighted(a * b for a, b in itertools.combinations_with_replacement(x[:n], 2))


def running(x, n):
    total = weighted(itertools.accumulate(x[:n], operator.mul)) + weighted(itertools.accumulate(x, initial=x[0]))
    total += weighted(b / a for a, b in itertools.pairwise(itertools.chain(x[:n], [2.0, 3.0])))
    total += weighted(itertools.starmap(operator.sub, itertools.pairwise(x)))
    total += weighted(itertools.takewhile(lambda v: v < 4, itertools.count(x[0] + 0.1)))
    return total + weighted(v * k for v, k in zip(x, itertools.cycle((1, -1)), strict=False))


def getters(x, n):
    pairs = [(v, i * v) for i, v in enumerate(x)]
    with np.errstate(all="ignore"):
        return max(pairs, key=operator.itemgetter(0))[1] + any(v > n for v in x if v < 2)


def taken_one_by_one(x, n):
    items = iter(x)
    total = next(items)
    for i in range(n):
        if x[i] > 0:
            total = total * next(items)
    pairs = zip(x, range(n), strict=False)
    while (pair := next(pairs, None)) is not None:
        total += pair[0] * pair[1]
    return total + next(items) * weighted(items)


def used_once_on_each_path(x, n):
    positive = (v for v in x if v > 0)
    return sum(positive) if n > 1 else weighted(positive)


def nonlocal_in_a_recursion(x, n):
    total, last = 1, None

    def visit(k):
        nonlocal total, last
        if k > 0:
            visit(k - 1)
            total, last = total * x[k - 1], x * total
            visit(k - 2)

    visit(n)
    return total + (x[0] if last is None else last[1])


MODELS = (
    *(taken_one_by_one, used_once_on_each_path, nonlocal_in_a_recursion),
    *(from_a_factory, late_binding, with_state, chosen_at_run_time, recursive_closure, decorated, leaves_a_generator),
    *(generators_are_lazy, returns_from_a_generator, maps_and_folds, empty_fold, combinatorics, running, getters),
)


@each(*MODELS)
def test_values(f):
    assert_all_match_cpython(f, CASES)


@each(*MODELS)
def test_gradients(f):
    check(f, X, 3)


def test_a_function_from_an_open_set_is_refused():
    def f(x, n):
        g = np.sin
        for _ in range(n):
            g = composed(g, np.cos)
        return g(x)

    assert_refused(f, "nested more deeply", at="for _ in range(n):", args=[1.0, 2])


def test_a_generator_used_twice_is_refused():
    def f(x):
        items = orbit(x, 1.0)
        return next(items) + next(items) * 2

    assert_refused(f, "only once", at="next(items)", args=[1.0])


def test_a_bare_assert_is_named_once():
    def f(x):
        assert x.ndim == 2

    with pytest.raises(CompileError) as refusal:
        translated(f, X)
    assert refusal.value.message == "this always fails, with AssertionError"


def test_pairwise_reads_each_item_once():
    def of_list(x):
        items, total = list(x), 0.0
        for k, (a, b) in enumerate(itertools.pairwise(items)):
            items[k + 1], items[-1] = a + b, a * b
            total += a * b
        return total

    def of_array(x):
        for k, (a, b) in enumerate(itertools.pairwise(x)):
            x[k + 1] = a + b

    x = np.array([0.5, -1.25, 2.0, 0.75])
    assert_all_match_cpython(of_list, [(x[:n],) for n in (0, 1, 4)])
    assert_refused(of_array, "may share its memory", at="x[k + 1]", hint=".copy()", args=[x])


def test_defaults_that_are_assigned_go_by_name():
    def line(x, slope=2.0, *, low=1.0, high=3.0):
        return min(max(slope * x, low), high)

    def f(x):
        return line(x)

    line.__defaults__, line.__kwdefaults__ = (4.0,), {"high": 9.0, "low": 5.0}
    assert_all_match_cpython(f, [(1.0,), (2.0,), (3.0,)])
    line.__defaults__ = 7.0, 4.0
    assert_refused(f, "have defaults", at="line(x)", args=(1.0,))
