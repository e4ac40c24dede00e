"""The runtime shows numbers as CPython and NumPy do."""

import ctypes
import itertools

import numpy as np
import pytest
from machine_code import Machine

from adcc.ir.formats import number_format
from adcc.ir.source import CompileError

RANDOM = np.random.default_rng(0)
EDGES = [0.0, -0.0, 1.0, -1.5, 0.1, 1 / 3, 1e-4, 9.9999e-5, -4e-3, 999999.5, 1e6, 1e15, 1e16, 1e22, 1e23, 123456789.125]
EDGES += [np.inf, -np.inf, np.nan, -np.nan, 0.5, 2.5, 99.99, 100.0]
INTEGERS = [0, 7, -7, 255, 1000, -123456789, 2**63 - 1, -(2**63)]
LAYOUTS = ["", "+", " ", "12", "<12", "^13", "=+12", "012", "<012", "é^11", "%>9", "\0<9", "_", "+012_", "09_"]


def shown(capfd, specs, numbers):
    type = {"float64": "f64", "float32": "f32", "int64": "i64", "int32": "i32", "bool": "bool"}[numbers.dtype.name]
    prints = "".join(f"    print %x [{spec!r}]\n    print ['\\n']\n" for spec in specs)
    text = f"""
entry @show(%a: ptr<{type}>, %n: i64):
  for %n
  do(%i: i64):
    %x: {type} = load %a, %i
{prints}  print
"""
    assert Machine(text).run("show", numbers, len(numbers))[0] == 0
    return capfd.readouterr().out.split("\n")[:-1]


def assert_formatted(capfd, specs, numbers):
    cases = list(itertools.product(numbers.tolist(), specs))
    lines = shown(capfd, specs, numbers)
    assert [(case, line) for case, line in zip(cases, lines, strict=True) if line != format(*case)] == []


@pytest.mark.parametrize("dtype, bits", [(np.float64, np.uint64), (np.float32, np.uint32)])
def test_the_shortest_digits(capfd, dtype, bits):
    limits = np.finfo(dtype)
    powers = np.ldexp(dtype(1), np.arange(limits.minexp - limits.nmant, limits.maxexp))
    anything = RANDOM.integers(np.iinfo(bits).max, size=5000, dtype=bits).view(dtype)
    moderate = np.round(RANDOM.normal(size=3000), 4) * 10.0 ** RANDOM.integers(-6, 18, 3000)
    numbers = np.concatenate([powers, np.nextafter(powers, 0), anything, dtype([*EDGES, limits.max, *moderate])])
    assert shown(capfd, [""], numbers) == [str(x if dtype is np.float32 else float(x)) for x in numbers]


def test_digits_that_a_double_would_put_halfway_between_two_floats(capfd):
    neighbours = np.uint32([0x15AE43FD, 0x15AE43FE]).view(np.float32)
    assert shown(capfd, [""], neighbours) == [str(x) for x in neighbours]


def test_float_specs(capfd):
    kinds = ["", ".0", ".1", ".3", ".17", "f", ".0f", ".2f", "F", "e", ".2E", "g", ".10G", ".1%"]
    specs = [layout + kind for layout in LAYOUTS for kind in kinds] + ["#.0f", "#.0e", "z.1f", "z", ",.2f", ".1000f"]
    assert_formatted(capfd, specs, np.array([*EDGES, -1.7e308, 5e-324]))
    assert_formatted(capfd, [">20", ".3f"], np.float32(EDGES))


def test_integer_specs(capfd):
    specs = [layout + kind for layout in LAYOUTS for kind in ["", "d", "b", "o", "x", "X", ".1f"]]
    specs += ["#x", "#012_X", "+#b", "#o", "#d", *(f"0{width}," for width in range(1, 10))]
    assert_formatted(capfd, specs, np.array(INTEGERS))
    assert_formatted(capfd, ["", "x"], np.int32([-(2**31), 5]))
    assert_formatted(capfd, ["", "3", "d", ".1f"], np.array([True, False]))


def test_text_stays_text(capfd):
    text = 'a %s %n "b" \\ \0 ü∂🙂 [c]'
    Machine(f"entry @show():\n  print [{text!r}]\n").run("show")
    ctypes.CDLL(None).fflush(None)
    assert capfd.readouterr().out == text


@pytest.mark.parametrize("spec", ["n", "c", ".18", ".1001f", "#", "#g", "99999999", "\ud800>9"], ids=ascii)
def test_other_specs_are_refused(spec):
    with pytest.raises(CompileError, match="is not supported"):
        number_format(spec)
