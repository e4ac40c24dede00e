"""Branches, loops, calls and closures. Each program runs on several vectors and counts."""

import functools
import itertools

import numpy as np
import pytest
from running import assert_all_match_cpython, run_interpreted, translated

from adcc.ir.interpreter import Failed

CASES = list(itertools.product([np.array([1.0, -2.0, 3.0, 0.5]), np.array([-1.0]), np.zeros(0)], [0, 1, 2, 5]))
SETTINGS = {"scale": 2.0, "orders": (1, 2)}
PROGRAMS = []


def program(f):
    PROGRAMS.append(f)
    return f


@program
def break_and_continue(x, n):
    total = 0.0
    for i, value in enumerate(x):
        if value < 0:
            continue
        if i > n:
            break
        total += value
    return total


@program
def else_of_for(x, n):
    for value in x:
        if value > n:
            break
    else:
        value = -1.0
    return value


@program
def else_of_while(x, n):
    while n > 0:
        n -= 1
        if n == len(x):
            break
        if n % 2:
            continue
        n -= 1
    else:
        return n - 100
    return n


@program
def else_breaks_the_outer_loop(x, n):
    count = 0
    for i in range(n):
        for value in x:
            if value > i:
                break
        else:
            break
        count += 1
    return count


@program
def return_from_nested_loops(x, n):
    for i in range(n):
        for j in range(len(x)):
            if x[j] == i + 1 and j > 0:
                return i, j
            x[j] += 0.5
    return -1, -1


@program
def endless_loop(x, n):
    while True:
        n += 3
        if n % 4 == 0:
            return n * x


@program
def jumps_in_an_unrolled_loop(x, n):
    total = 0.0
    for item in (1, x, 2.5, x[:1]):
        if np.sum(item) == n:
            continue
        if np.size(item) > n:
            break
        total += np.sum(item)
    return total


@program
def nested_conditions(x, n):
    y = 0.0
    if n > 0:
        if len(x) > 1:
            return x[1]
        y = 1.0
    elif len(x):
        y = x[0]
    return y + 1


@program
def short_circuits(x, n):
    return (n < len(x) and bool(x[n] > 0)), (n >= len(x) or bool(x[n] < 0)), bool(0 <= n < len(x) > x[n])


@program
def ranges(x, n):
    total = 0
    for i in range(n, -3, -2):
        for j in reversed(range(i, 7, n + 1)):
            total = total * 3 % 1009 + j
    for i in range(1, 4, n):
        total += i
    return total


@program
def iterators(x, n):
    total = 0.0
    for i, (a, k) in enumerate(zip(reversed(x), range(n), strict=False), start=1):
        total += i * a + k
    for a, b in zip(x, x[:n], strict=True):
        total += a * b
    return total


@program
def loop_variable_is_rebound(x, n):
    i = -1
    for i in range(n):
        n += i
        i *= 2
    return i, n


@program
def iteration_sees_writes(x, n):
    for i, value in enumerate(x):
        x[(i + 1) % len(x)] += value


@program
def unbound_after_a_loop(x, n):
    for i in range(n):
        last = i
    return last


@program
def unbound_after_a_branch(x, n):
    if n:
        y = x
    if n > 1:
        del y
    return y


@program
def bound_by_an_earlier_iteration(x, n):
    total = 0.0
    for i in range(len(x)):
        if i >= n:
            total += previous
        previous = x[i]  # noqa: F841
    return total


@program
def none_until_found(x, n):
    best = None
    for value in x[:n]:
        if best is None or value > best:
            best = value
    return best + 1


@program
def none_or_array(x, n):
    previous, total = None, 0.0
    for i in range(n):
        if previous is not None:
            total += previous @ x
        previous = x * i
    return total


@program
def optional_result(x, n):
    def find(limit):
        for i in range(len(x)):
            if x[i] > limit:
                return i

    found = find(n)
    return (-1 if found is None else found), (found or 7)


@program
def rank_changes_in_a_loop(x, n):
    h = 1
    for _ in range(n + 1):
        h = h * x + 1
    return h


@program
def extent_changes_in_a_loop(x, n):
    for _ in range(n):
        x = x[1:] - x[:-1] if len(x) > 2 else x[::-1]
    return x


@program
def name_reused_with_other_types(x, n):
    y = x
    for i in range(n):
        y = i
        y = (y, x)
        n += y[0]
    y = 2.0
    return y * n


@program
def arrays_swap(x, n):
    a, b = x, np.ones_like(x)
    for _ in range(n):
        a, b = b, a
        a += b
    return a


@program
def unpacking(x, n):
    (a, b), *rest, last = (n, 2), 3, 4, x
    p, q, r, s = last
    return a + b + sum(rest), p * q + r * s


@program
def comprehensions(x, n):
    weights = [n * i + j for i in range(3) for j in range(i) if j != 1]
    return tuple(w + 1 for w in weights), sum(k * k for k in range(n)), (m := n + 1) * m


@program
def axis_from_a_loop(x, n):
    total = 0.0
    for axis in range(2):
        total += np.outer(x, np.arange(n)).sum(axis).size
    return total


@program
def assertions(x, n):
    assert n != 1
    assert len(x), f"no data for {n}"
    if n > 2:
        raise NotImplementedError
    return x[n]


class TooLarge(ValueError):
    pass


@program
def own_exception(x, n):
    for value in x:
        if value > n:
            raise TooLarge("too large", value)
    return n


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def is_even(n):
    return True if n == 0 else is_odd(n - 1)


def is_odd(n):
    return False if n == 0 else is_even(n - 1)


def halves(x):
    if len(x) < 2:
        return x.sum()
    x[0] += 1
    return halves(x[: len(x) // 2]) - 2 * halves(x[len(x) // 2 :])


@functools.cache
def triangle(n):
    return n and n + triangle(n - 1)


@program
def recursion(x, n):
    return fibonacci(n), is_even(n), halves(x), triangle(n)


@program
def recursive_closure(x, n):
    def power(k):
        return np.ones_like(x) if k == 0 else x * power(k - 1)

    return power(n)


def scaled(x, factor=2.0, /, shift=0, *more, sign=1):
    return sign * (factor * x + shift + sum(more))


@program
def arguments(x, n):
    return scaled(x), scaled(x, n, shift=1), scaled(*(x, 1, 2, 3, n), sign=-1), SETTINGS["scale"] * n


@program
def closures(x, n):
    def counter(step):
        count = 0

        def advance():
            nonlocal count
            count += step
            return count

        return advance

    one, two = counter(1), counter(n)
    for _ in x:
        if one() > 1:
            two()
    early, late = (lambda n=n: n), (lambda: n)
    n += 10
    return one(), two(), early(), late()


@program
def closures_from_comprehensions(x, n):
    late = [lambda y: y * k for k in range(3)]  # noqa: B023
    early = [lambda y, k=k: y * k for k in range(4) if k % 2]
    return tuple(f(x + n) for f in late + early)


@program
def decorators(x, n):
    def twice(f):
        return lambda y: f(f(y))

    @twice
    def step(y):
        return y * y + n

    return step(x), twice(np.sin)(x)


@program
def local_imports(x, n):
    import math
    from math import cos as c

    return math.sin(n) + c(n)


@pytest.mark.parametrize("f", PROGRAMS)
def test_program(f):
    assert_all_match_cpython(f, CASES)


def test_large_function_stays_a_call():
    def large(x):
        for k in tuple(range(16)):
            x = (np.sin(x) + k + x[::-1] / (1 + x @ x) + np.cos(x) * x[0] - np.exp(-x * x)) / 20
        return x

    def f(x):
        for _ in tuple(range(16)):
            x = large(x) / 10
        return x

    assert len(translated(f, np.ones(2))[0].functions) > 1
    assert_all_match_cpython(f, [(np.array([0.1, 0.2]),)])


def test_a_failure_names_the_users_line():
    def f(x, i):
        if i > 5:
            raise ValueError(f"{i} is beyond {x.shape}")
        return np.max(x[i:])

    module, signature = translated(f, np.ones(2), 0)
    line = f.__code__.co_firstlineno
    with pytest.raises(Failed, match=rf"test_control_flow.py:{line + 2}: 7 is beyond \(2,\)"):
        run_interpreted(module, signature, np.ones(2), 7)
    with pytest.raises(Failed, match=f"test_control_flow.py:{line + 3}: zero-size array"):
        run_interpreted(module, signature, np.ones(2), 2)
