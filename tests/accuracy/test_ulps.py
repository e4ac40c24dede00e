"""The elementary functions of a built library, and their derivatives, against mpmath.

ADCC_ULP_POINTS=N runs every function in every build, on N random operands. `-rP` shows the worst errors.
"""

import functools
import os
import platform

import numpy as np
import pytest
from elementary_cases import CASES, spellings
from measuring import completed, operands, references, rounded, ulps

import adcc

DTYPES = {"f64": np.float64, "f32": np.float32}
BUILDS = [(type, cpu) for type in DTYPES for cpu in ("native", "x86-64")]
CONSTANTS = [(-0.0, 3.0), (1e-40, 0.7), (0.3, -2.0), (-7.25, 5.0), (1e30, 1.25)]
QUICK, SLOPE_ULPS = 150, 12
MARGIN = 2**10  # a derivative this close to leaving the normal range may leave it

MODEL = """
import numpy as np
from elementary_cases import spellings

from adcc import {type}

NAMES, LOOPED = {names}, {looped}
ON_SCALARS, ON_ARRAYS = spellings(NAMES, python={python}), spellings(LOOPED)
CONSTANTS = tuple((np.{dtype}(x), np.{dtype}(y)) for x, y in {constants})


def each(functions, x, y):
    out = np.empty_like(x)
    for k, f in enumerate(functions):
        out[k] = f(x[k], y[k])
    return out


def scalars(x: {type}[len(NAMES)], y: {type}[len(NAMES)]):
    return each(ON_SCALARS, x, y)


def arrays(x: {type}[len(LOOPED), "n"], y: {type}[len(LOOPED), "n"]):
    return each(ON_ARRAYS, x, y)


def constants():
    return np.array([[f(x, y) for x, y in CONSTANTS] for f in ON_SCALARS])
"""


@pytest.fixture(autouse=True)
def ignore_floating_point_warnings():
    with np.errstate(all="ignore"):
        yield


@functools.cache
def points(type, count):
    """The constants come first."""
    return np.concatenate([np.array(CONSTANTS, DTYPES[type]).T, operands(DTYPES[type], count)], axis=1)


@functools.cache
def exact(name, type, count):
    return references(CASES[name], *points(type, count))


def in_cpython(name, form, type, x, y):
    """The source of the special cases. Where `math` raises, NumPy's result stands."""
    (numpy,), (python,) = spellings([name]), spellings([name], python=type == "f64")

    def on_scalars(*point):
        try:
            return python(*point)
        except (ArithmeticError, ValueError):
            return numpy(*point)

    x, y = x.astype(float), y.astype(float)
    return numpy(x, y) if form == "arrays" else np.array(list(map(on_scalars, x, y)), float)


def results(f, x, y):
    """The values of a plain call and of a gradient call, and both partial derivatives."""
    value, gradients = f.vjp(x, y, seed=np.ones_like(x))
    return [f(x, y), value, *gradients]


def value_errors(actual, reference):
    nearest = rounded(reference, actual.dtype)
    wrong_zero = (actual == 0) & (nearest == 0) & (np.signbit(actual) != np.signbit(nearest))
    return np.where(wrong_zero, np.inf, ulps(actual, reference))


def slope_errors(actual, reference):
    info, nearest = np.finfo(actual.dtype), rounded(reference, actual.dtype)
    small = np.maximum(abs(actual), abs(nearest)) < info.smallest_normal * MARGIN
    large = np.minimum(actual * np.sign(nearest), abs(nearest)) > info.max / MARGIN
    return np.where(small | large | ~np.isfinite(reference[0]), 0, ulps(actual, reference))


def measure(name, form, type, count, values, slopes):
    """For each array of results: what it holds, the bound, the worst error, and the operands that gave it."""
    case, (x, y), (value, *partials) = CASES[name], points(type, count), exact(name, type, count)
    point, value = np.array([x, y][: case.arity]), completed(value, in_cpython(name, form, type, x, y))
    found = [("value", case.ulps, value_errors(actual, value[:, : len(actual)])) for actual in values]
    nearest, subnormal = rounded(value, x.dtype), (point != 0) & (abs(point) < np.finfo(x.dtype).smallest_normal)
    promised = np.isfinite(nearest) & case.slope_if(nearest) & ~subnormal.any(0)
    for actual, partial in zip(slopes, partials, strict=False):
        found.append(
            ("derivative", max(SLOPE_ULPS, 2 * case.ulps), np.where(promised, slope_errors(actual, partial), 0))
        )
    return [(what, bound, errors.max(), point[:, errors.argmax()].tolist()) for what, bound, errors in found]


@pytest.mark.parametrize(("type", "cpu"), BUILDS)
def test_values_and_derivatives(type, cpu, tmp_path):
    if cpu != "native" and platform.machine() != "x86_64":
        pytest.skip("this machine cannot run x86-64 code")
    long = int(os.environ.get("ADCC_ULP_POINTS", "0"))
    count, (x, y) = long or QUICK, points(type, long or QUICK)
    names = looped = list(CASES)
    if not long:  # building takes most of the time, so the builds take turns
        turn = BUILDS.index((type, cpu))
        names, looped = names[turn % 2 :: 2], names[turn::4]
    model = tmp_path / "functions.py"
    model.write_text(
        MODEL.format(type=type, dtype=x.dtype, names=names, looped=looped, python=type == "f64", constants=CONSTANTS)
    )
    library = adcc.load(
        adcc.build(model, tmp_path / "libf.so", export=["scalars", "arrays", "constants"], cpu=cpu).library
    )

    calls = [results(library.scalars, *(np.full(len(names), v) for v in point)) for point in zip(x, y, strict=True)]
    loops = results(library.arrays, *(np.tile(v, (len(looped), 1)) for v in (x, y)))
    runs = [
        *((name, "scalars", r[:2], r[2:]) for name, r in zip(names, np.transpose(calls, (2, 1, 0)), strict=True)),
        *((name, "arrays", r[:2], r[2:]) for name, r in zip(looped, np.swapaxes(loops, 0, 1), strict=True)),
        *((name, "constants", [r], []) for name, r in zip(names, library.constants(), strict=True)),
    ]
    misses = []
    for name, form, values, slopes in runs:
        for what, bound, error, point in measure(name, form, type, count, values, slopes):
            print(line := f"{type} {cpu} {form}: {what} of {name}: {error:.2f} ULP at {point}")
            misses += [line] * int(error > bound)
    assert not misses, "\n".join(misses)
