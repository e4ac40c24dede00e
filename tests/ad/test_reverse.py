"""Mutation and control flow in combined and split mode, with both storage plans, against finite differences."""

import numpy as np
from backends import Interpreted, built, compiled
from checking import check, check_on
from running import each

from adcc import Const, f32, f64

X = np.array([0.5, -1.25, 0.8, 1.5, -0.3])
A = np.array([[0.9, -0.4, 0.2], [0.3, 1.1, -0.7], [-0.6, 0.5, 0.8]])


def check_all(f, *cases):
    """With one compilation for each plan."""
    backends = [Interpreted(compiled(f, *cases[0], naive=naive, jvp=not naive)) for naive in (False, True)]
    for args in cases:
        check_on(backends, f, *args)


# Mutation


def factor_overwritten(x):
    x[0] *= x[1]
    return x @ x


def overwritten_with_a_constant(x):
    y = x[0] * x[1]
    x[1] = 2.0
    return y * x[1]


def swapped(x):
    x[0], x[-1] = x[-1] * x[0], x[0]


def row_handed_to_the_next_iteration(x):
    previous = [0] + [0.5] * len(x)
    for _ in range(len(x) - 2):
        row = [0.5] * (len(x) + 1)
        for j in range(1, len(x) + 1):
            row[j] = x[j - 1] * previous[j - 1] + previous[j] * row[j - 1]
        previous = row
    return previous[-1]


def recurrence(x):
    for i in range(1, len(x)):
        x[i] = np.sin(x[i - 1]) * x[i]


def scratch_reused(x):
    scratch, total = np.empty(len(x)), 0.0
    for v in x:
        scratch[:] = np.sin(x * v)
        total += scratch @ scratch
    return total


def one_element_written_repeatedly(x):
    y = np.zeros(len(x))
    for v in x:
        y[0] = v * v
        y[1] += y[0] * v
    return y


def scattered_with_repeats(x):
    y = x.copy()
    y[np.array([0, 1, 0])] = x[np.array([1, 1, -1])] ** 2
    return y * x


def binned(x):
    bins = np.zeros(2)
    for v in x:
        bins[int(v > 0)] += v * v
    return bins * bins


def index_overwritten(x):
    where, total = np.arange(len(x)), 0.0
    for i in range(len(x)):
        total += x[where[0]] * x[i]
        where[0] = i
    return total


MUTATION = [
    factor_overwritten,
    overwritten_with_a_constant,
    swapped,
    recurrence,
    row_handed_to_the_next_iteration,
    scratch_reused,
    one_element_written_repeatedly,
    scattered_with_repeats,
    binned,
    index_overwritten,
]


# Views and aliases


def shifted(x):
    x[1:] *= x[:-1]


def written_through_a_view(x):
    odd, back = x[1::2], x[::-1]
    odd *= odd
    back[0] = odd[0] * x[0]
    return x * back


def returned_twice_and_as_a_view(x):
    y = x * x
    return y, y, x[::-1], x


def update(target, source):
    for i in range(len(target)):
        target[i] = target[i] * source[i - 1]


def passed_twice(x):
    update(x, x)


def chosen_at_run_time(x):
    y = np.sin(x)
    chosen = x if len(x) > 2 else y
    chosen[0] *= chosen[1]
    return x @ y


def chosen_beside_a_constant(x):
    y = np.ones(len(x))
    chosen = y if len(x) > 2 else x
    chosen[0] = x[1] ** 2
    return x * y


def double_buffered(x):
    old, new = x, np.zeros(len(x))
    for _ in range(len(x)):
        for i in range(len(x)):
            new[i] = np.sin(old[i]) * old[i - 1]
        old, new = new, old
    return old


def rebound(x):
    best = x
    for i in range(len(x)):
        x = np.cos(x) * x[i]
        if i % 2:
            best = x
    return best * x


ALIASING = [
    shifted,
    written_through_a_view,
    returned_twice_and_as_a_view,
    passed_twice,
    chosen_at_run_time,
    chosen_beside_a_constant,
    double_buffered,
    rebound,
]


@each(*MUTATION, *ALIASING)
def test_mutation_views_and_aliases(f):
    check_all(f, [X], [X[:2].copy()])


def transposed_in_place(a):
    a += a.T * a


def squared_in_place(a):
    a[:] = a @ a
    return a @ a.T


def product_into_a_used_array(a):
    out = np.sin(a)
    total = np.sum(out * a)
    np.matmul(a, a, out=out)
    return out * total


def powers(a):
    p = a
    for _ in range(len(a)):
        p = np.tanh(p @ a)
    return p


def eliminated(a):
    for k in range(len(a)):
        for i in range(k + 1, len(a)):
            a[i, k:] -= a[i, k] / a[k, k] * a[k, k:]


def reshaped(a):
    flat = a.reshape(-1)
    flat[1] = flat[2] * a[0, 1]
    return a[:, 1] * a[0]


@each(transposed_in_place, squared_in_place, product_into_a_used_array, powers, eliminated, reshaped)
def test_matrices(f):
    check(f, A)


def test_broadcasting_that_is_decided_at_run_time():
    check_all(lambda a, b: np.sin(a * b), [A, A], [A[:1], A], [A[:, :1].copy(), A[:1]], [A[:0], A[:1]])


def test_constant_scratch_and_mixed_precision():
    def f(x: f32[:], scratch: Const[f64[:]], scale: float):
        scratch[1:] = x[1:] * scratch[:-1] * scale
        x *= x
        return scratch @ scratch

    check(f, X.astype(np.float32), X, 1.5)


# Control flow


def returned_from_a_nest(x, limit):
    total = 0.0
    for i in range(len(x)):
        for j in range(i):
            total += abs(x[i] * x[j])
            if total > limit:
                return total * x[j]
    return total * limit


def skipped_and_broken(x, limit):
    product = limit
    for v in x:
        if v < 0:
            continue
        if v > limit:
            break
        product *= np.sin(v * product)
    else:
        product *= product
    return product


def left_before_a_write(x, limit):
    for i in range(len(x)):
        if x[i] > limit:
            return
        x[i] *= x[i - 1] * limit


def newton(x, limit):
    root = 1.0 + x @ x
    while abs(root * root - limit) > 1e-3 and root > 0:
        root = (root + limit / root) / 2
    return root


def many_trips(x, limit):
    """Enough for its tape to grow twice."""
    t, y = 0.0, limit
    while t < limit:
        t, y = t + 0.0213, y + 0.05 * np.sin(y * np.sum(x))
    return y


def while_in_for_in_while(x, limit):
    rounds = 0
    while rounds < limit:
        for i in range(len(x)):
            while abs(x[i]) > 0.45:
                x[i] *= 0.6 * np.cos(x[i - 1] * 0.1)
        x *= 1.7
        rounds += 1


def shrinking(x, limit):
    while True:
        if len(x) < 2 or x[0] > limit:
            return x
        x = x[1:] * np.cos(x[:-1])


def raising(x, limit):
    total = 0.0
    for v in x:
        if v > limit:
            raise ValueError("too large")
        total += np.exp(v)
    return total


def tree(x, limit):
    if len(x) < 2:
        return np.sum(x) * limit
    return np.sin(tree(x[: len(x) // 2], limit)) * tree(x[len(x) // 2 :], limit * 0.9)


def recursion_that_writes(x, limit):
    if len(x) > 1:
        x[1] *= x[0] * limit
        recursion_that_writes(x[1:], limit)
        x[0] *= x[1]


def recursion_that_gives_arrays(x, limit):
    if limit < 0.5:
        return x
    return np.sin(recursion_that_gives_arrays(x * limit, limit - 0.4)) * x


def even(x, limit):
    return limit if len(x) == 0 else x[0] * odd(x[1:], limit)


def odd(x, limit):
    return limit * limit if len(x) == 0 else np.sin(x[0] + even(x[1:], limit))


def recursive_closure(x, limit):
    def sums(n):
        total = limit
        for i in range(n):
            total += x[i] * sums(i)
        return total

    return sums(min(len(x), 3))


CONTROL = [
    returned_from_a_nest,
    skipped_and_broken,
    left_before_a_write,
    newton,
    many_trips,
    while_in_for_in_while,
    shrinking,
    raising,
    tree,
    recursion_that_writes,
    recursion_that_gives_arrays,
    even,
    recursive_closure,
]


@each(*CONTROL)
def test_exits_loops_and_recursion(f):
    check_all(f, [X, 1.1], [X, 0.1], [X[:3].copy(), 1.6], [X[:0], 0.7])


def test_growing_and_nested_tapes_in_machine_code(tmp_path):
    cases = {double_buffered: [X], many_trips: [X, 1.1], shrinking: [X, 1.1], recursion_that_gives_arrays: [X, 1.1]}
    library = built([compiled(f, *args) for f, args in cases.items()], tmp_path)
    for (f, args), native in zip(cases.items(), library, strict=True):
        check_on([native], f, *args)
