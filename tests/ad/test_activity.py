"""Which values have a derivative. In each model, the sine has one and the cosine has none."""

import numpy as np
from checking import check, gradients
from running import each, translated

import adcc
from adcc import Const, f64
from adcc.ad.activity import Activity
from adcc.ir.passes.lowering import lower_maps

X, DATA = np.array([0.5, -1.25, 2.0]), np.array([4.0, 0.25, -3.0])


def constant_operand(x: f64[:], data: Const[f64[:]]):
    return np.sin(x[0]) * np.cos(data[0])


def only_compared(x: f64[:], data: Const[f64[:]]):
    return np.sin(x[0]) if np.cos(x[1]) > 0 else data[0]


def only_an_index(x: f64[:], data: Const[f64[:]]):
    return np.sin(x[int(np.cos(x[1]) * 4)])


def only_rounded(x: f64[:], data: Const[f64[:]]):
    return np.sin(x[0]) * np.ceil(np.cos(x[1]))


def through_scratch(x: f64[:], data: Const[f64[:]]):
    data[0] = np.sin(x[0])
    return data @ data


def left_in_scratch(x: f64[:], data: Const[f64[:]]):
    data[0] = np.cos(x[0])
    return np.sin(x[1])


def left_in_an_argument(x: f64[:], data: Const[f64[:]]):
    x[0] = np.sin(x[1]) + np.cos(data[0])


def active_from_the_third_iteration(x: f64[:], data: Const[f64[:]]):
    a, b, c, d = data[0], data[1], data[2], data[0]
    for v in x:
        a, b, c, d = np.sin(b), c, v, np.cos(d)
    return a * d


def through_a_product(x: f64[:], data: Const[f64[:]]):
    fixed = np.outer(data, data)
    return np.sin((np.outer(x, data) @ fixed)[0, 1]) * np.cos((fixed @ fixed)[0, 1])


def descend(u, v, n):
    if n == 0:
        return np.sin(u), np.cos(v)
    return descend(u * 2, v * 2, n - 1)


def through_a_call(x: f64[:], data: Const[f64[:]]):
    a, b = descend(x[0], data[0], len(x))
    return a * b


def activity_of(f, name):
    module, signature = translated(f)
    active = Activity(lower_maps(module), signature)
    return {op.result in active for op in active.module.walk() if op.name == name}


@each(
    constant_operand,
    only_compared,
    only_an_index,
    only_rounded,
    through_scratch,
    left_in_scratch,
    left_in_an_argument,
    active_from_the_third_iteration,
    through_a_product,
    through_a_call,
)
def test_only_what_varies_and_is_useful_is_active(f):
    assert activity_of(f, "sin") == {True} and True not in activity_of(f, "cos")
    check(f, X, DATA / 4)


def test_stop_gradient():
    def f(x: f64[:]):
        return np.sin(x) @ np.cos(adcc.stop_gradient(x))

    assert activity_of(f, "cos") == {False}
    np.testing.assert_allclose(gradients(f, X), [np.cos(X) ** 2], rtol=1e-14)


def test_a_result_that_does_not_vary():
    np.testing.assert_equal(gradients(lambda x, y: len(x) * 2.0, X, 1.0), [np.zeros(3), 0.0])
