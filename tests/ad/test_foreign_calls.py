"""Derivatives around calls of C functions that have no rules."""

import enum

import numpy as np
import pytest
from backends import compiled

import adcc
from adcc import Const, f64
from adcc.exports import signature_of
from adcc.ir.interpreter import Interpreter, Memory
from adcc.pipeline import compile_function


@adcc.extern("ramp")
def ramp(n: int, out: f64[:]) -> None:
    out[:n] = np.arange(1, n + 1)


@adcc.extern("first")
def first(x: Const[f64[:]]) -> float:
    return x[0]


def test_what_a_call_writes_has_a_zero_tangent():
    def f(x: f64[:]) -> float:
        weights = np.empty(len(x))
        ramp(len(x), weights)
        weights *= x
        return weights @ x

    module = compiled(f, jvp=True).modes["jvp"]
    x, n = np.array([8.0, -1.0, 3.0]), np.int64(3)
    value, tangent = Interpreter(module, {"ramp": ramp}).call("jvp", [Memory(x), n, n, Memory(np.ones(3))])
    assert (value, tangent) == (64 + 2 + 27, 16 - 4 + 18)


def test_a_write_in_an_inactive_function_ends_the_derivatives_of_those_elements():
    reset = adcc.inactive(ramp)

    def f(x: f64[:]) -> float:
        squares = x * x
        reset(2, squares[1:])
        return squares @ x

    x, n, shadow = np.array([8.0, -1.0, 3.0]), np.int64(3), np.zeros(3)
    Interpreter(compiled(f).modes["vjp"], {"ramp": ramp}).call("vjp", [Memory(x), n, n, np.float64(1), Memory(shadow)])
    assert list(shadow) == [3 * 64, 1, 2]


def test_a_member_of_an_int_enum_is_an_integer():
    count = enum.IntEnum("Count", ["ONE", "TWO"])

    def f(x: f64[:]) -> None:
        weights = np.zeros(len(x))
        ramp(count.TWO if x[0] > 0 else count.ONE, weights)
        x *= weights

    x, n = np.array([8.0, -1.0, 3.0]), np.int64(3)
    module = compiled(f).modes["primal"]
    Interpreter(module, {"ramp": ramp}).call(module.entries[0], [Memory(x), n, n])
    assert list(x) == [8, -2, 0]


def from_a_list(x: f64[:]) -> float:
    scaled = [x * v for v in x]
    return first(scaled[1])


def from_an_argument(xs: list[f64[:]]) -> float:
    return first(xs[1])


def from_an_earlier_iteration(x: f64[:]) -> float:
    kept, total = np.zeros(len(x)), 0.0
    for v in x:
        total += first(kept)
        kept[0] = v
    return total


@pytest.mark.parametrize("f", [from_a_list, from_an_argument, from_an_earlier_iteration])
def test_a_derivative_is_refused_however_it_arrives(f):
    with pytest.raises(adcc.CompileError, match=r"first\(\), which has no rule"):
        compile_function(f, signature_of(f))
