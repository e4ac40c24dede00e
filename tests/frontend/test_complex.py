"""What the conformance rows do not show: refusals, edges of derivatives, and transforms in a library."""

import copy
import math
from dataclasses import dataclass

import numpy as np
import pytest
from backends import built, compiled
from checking import check, check_on, gradients
from running import assert_matches_cpython, assert_refused

import adcc


def into_a_real_array(x):
    x[0] = 1j


def added_to_a_real_array(x):
    x += 1j


REFUSED = [
    (lambda x: np.max(x * 1j), "not supported for complex", "np.max(x * 1j)", ".real"),
    (lambda x: np.cov(x * 1j), "not supported for complex", "np.cov(x * 1j)", ".real"),
    (lambda x: x * 1j < 0, "not supported for complex", "x * 1j < 0", "abs()"),
    (lambda x: float(x[0] * 1j), "not supported for complex", "float(x[0] * 1j)", ".real"),
    (lambda x: math.exp(1j), "not supported for complex", "math.exp(1j)", ".real"),
    (lambda x: (x * 1j).astype(float), "would drop", "(x * 1j).astype(float)", ".real"),
    (lambda x: np.array([1j], float), "would drop", "np.array([1j], float)", ".real"),
    (lambda x: np.where(x * 1j, 1, 2), "cannot be complex", "np.where(x * 1j, 1, 2)", ".real"),
    (lambda x: x.fill(1j), "cannot be written", "x.fill(1j)", "dtype=complex"),
    (lambda x: np.dot(x, 1j, x), "cannot be written", "np.dot(x, 1j, x)", "dtype=complex"),
    (lambda x: np.fft.rfft(x * 1j), "needs real input", "np.fft.rfft(x * 1j)", ".real"),
    (lambda x: np.fft.fft(x, norm="unit"), "not supported", 'np.fft.fft(x, norm="unit")', "ortho"),
    (lambda x: np.sum(x, complex), "cannot be a dtype", "np.sum(x, complex)", "dtype="),
    (lambda x: np.sum(complex), "cannot be a dtype", "np.sum(complex)", "dtype="),
    (lambda x: np.atleast_1d(x, "c16"), "cannot be a dtype", 'np.atleast_1d(x, "c16")', "dtype="),
    (lambda x: adcc.vjp(np.conj, x * 1j)[1]([x]), "a complex value", "adcc.vjp(np.conj, x * 1j)[1]([x])", "structure"),
    (into_a_real_array, "not complex", "x[0]", "dtype=complex"),
    (added_to_a_real_array, "cannot be written", "x += 1j", "dtype=complex"),
]


@pytest.mark.parametrize(("f", "message", "at", "hint"), REFUSED)
def test_no_part_is_dropped(f, message, at, hint):
    assert_refused(f, message, at=at, hint=hint, args=[np.ones(2)])


def test_a_complex_result_is_refused():
    with pytest.raises(adcc.CompileError, match=r"cannot return complex128\[:\]"):
        compiled(lambda x: x * 1j, np.ones(2))


def test_the_derivative_of_abs_at_zero_is_zero():
    assert gradients(lambda a, b: abs(complex(a, b)), 0.0, 0.0) == [0, 0]


@pytest.mark.parametrize(("a", "b"), [(0.0, 2.0), (2.0, 0.0), (-1.0, 1.0)])
def test_derivatives_on_the_axes(a, b):
    def f(a, b):
        z = complex(a, b)
        return np.sqrt(z).real + 2 * np.sqrt(z).imag + (1 / z).imag + np.exp(z).imag + (z**1.5).imag

    check(f, a, b)


@dataclass
class Layer:
    index: complex
    field: np.ndarray

    def __rmul__(self, factor):
        return Layer(factor * self.index, self.field)


def continued(z, depth):
    return z if depth == 0 else 1j + 1 / continued(z, depth - 1)


def test_in_objects_and_recursion():
    def f(x, depth):
        layer = 2j * Layer(1.0, np.zeros(2, complex))
        before = copy.deepcopy(layer)
        for value in x:
            layer.index *= continued(value, depth)
            layer.field += layer.index
        return abs(layer.field - before.field)

    assert_matches_cpython(f, np.array([0.5, 2.0]), 3)


def test_transforms_in_a_library(tmp_path):
    def f(x):
        z = np.fft.fft(x + 1j * x**2, axis=0)
        return z.real, z.imag, np.fft.irfft(z * z, len(x), 0)

    library = built([compiled(f, np.ones((2, 2)), jvp=True)], tmp_path)
    random = np.random.default_rng(0)
    for shape in [(1, 1), (64, 1), (360, 3), (7 * 11 * 4, 1), (31, 9), (101, 1), (74, 5), (4, 0)]:
        assert check_on(library, f, random.uniform(-1, 1, shape))
