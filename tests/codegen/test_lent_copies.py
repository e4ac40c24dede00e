"""A mode must not free a copy that its wrapper lends it, when a variable moves on to a new array."""

import numpy as np
import pytest
from backends import Interpreted, built, compiled
from checking import check_on


def stepping(y, k):
    u = y
    for i in range(k):
        u = np.sin(0.5 * u[::-1] * y + 0.3)
        y[i] *= np.cos(u[0])
    return np.sum(u * u)


def listed(arrays, k):
    u = arrays[0]
    for _ in range(k):
        u = np.sin(u[::-1] * arrays[0])
    return u @ arrays[0]


def test_the_tangent_of_a_written_argument(tmp_path):
    y, direction = np.linspace(0.1, 1, 8), np.cos(np.arange(8.0))
    (native,) = built([compiled(stepping, y, 3, jvp=True)], tmp_path)
    value, tangent = native.binding.jvp(y.copy(), 3, tangents={"y": direction})
    assert value == pytest.approx(stepping(y.copy(), 3), rel=1e-13)
    assert tangent == pytest.approx(stepping(y + 1e-30j * direction, 3).imag / 1e-30, rel=1e-12)


def test_the_arrays_of_a_list(tmp_path):
    arguments = [np.array([0.3, 1.1, -0.7, 0.9])], 3
    function = compiled(listed, *arguments)
    assert check_on([Interpreted(function), *built([function], tmp_path)], listed, *arguments)
