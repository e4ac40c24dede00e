"""Operands that cover a float type, the exact results for them, and errors in units in the last place (ULP)."""

import itertools
import math

import mpmath as mp
import numpy as np

_NO_EXPONENT = -2000  # below that of any float


def _special(dtype):
    info = np.finfo(dtype)
    edges = [info.smallest_subnormal, info.smallest_normal, 1 - info.epsneg, 1 + info.eps, info.max]
    edges += [info.max**0.3, info.max**0.51]  # a higher power of these leaves the range
    values = np.array([0, 0.5, 1, 2, 3, np.inf, np.nan, *edges], dtype)
    return np.concatenate([values, -values])


def _drawn(rng, dtype, count):
    """From every binade, and more densely where a function overflows, vanishes, or has a root or a pole."""
    info, size = np.finfo(dtype), -(-count // 10)
    ends = np.log([float(info.smallest_subnormal), float(info.smallest_normal), float(info.max)])
    near_end = rng.choice(ends, (2, size)) + rng.uniform(-2, 2, (2, size))
    close = rng.uniform(-1, 1, (2, size)) * 2 ** rng.uniform(-info.nmant, 0, (2, size))
    groups = [
        np.frombuffer(rng.bytes(size * info.bits // 8), dtype),
        2 ** rng.uniform(-60, 34, size),
        2 ** rng.uniform(-4, 10, size),
        rng.uniform(0, 1, size),
        rng.uniform(0, 7, size),
        1 + close[0],
        rng.integers(1, 30, size) + close[1],
        np.round(2 ** rng.uniform(0, 32, size)) * (np.pi / 2),
        near_end[0] / rng.choice([1, math.log(2), math.log(10)], size),
        np.exp(near_end[1] / rng.integers(1, 8, size)),
    ]
    return rng.permutation(np.concatenate(groups) * rng.choice([-1, 1], 10 * size))[:count].astype(dtype)


def operands(dtype, count):
    """Two rows: the pairs of special values, then `count` random ones."""
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    x, y = _drawn(rng, dtype, count), _drawn(rng, dtype, count)
    y[::4] = rng.uniform(-1.1, 1.1, len(y[::4])) * np.log(info.max) / np.log(abs(x[::4]))  # x ** y has any size
    y[1::4] = x[1::4] * rng.uniform(-2, 2, len(y[1::4]))
    y[2::8] = rng.integers(-9, 10, len(y[2::8]))
    return np.concatenate([np.array(list(itertools.product(_special(dtype), repeat=2))).T, [x, y]], axis=1)


def _real(f, *arguments):
    """As a tuple, with NaN for what is not a real number."""
    try:
        results = f(*arguments)
    except (ArithmeticError, ValueError):
        return mp.nan, mp.nan
    return tuple(mp.nan if mp.im(r) else mp.re(r) for r in (results if isinstance(results, tuple) else [results]))


def _split(exact, scale):
    """Two doubles that sum to `exact` over 2 ** e, then e, the exponent of the number whose ULP is the unit."""
    size = max(abs(exact), abs(scale)) if mp.isfinite(scale) else exact
    if not mp.isfinite(exact) or size == 0:
        return float(exact), 0, _NO_EXPONENT
    exponent = mp.frexp(size)[1]
    scaled = mp.ldexp(exact, -exponent)
    return float(scaled), float(scaled - float(scaled)), min(max(exponent, _NO_EXPONENT), -_NO_EXPONENT)


def _reference(case, point):
    """The value is NaN at a special operand, since mpmath has no signed zeros and few limits."""
    point = [mp.mpf(v) for v in point]
    value = _real(case.exact, *point)[0] if all(v and mp.isfinite(v) for v in point) else mp.nan
    slopes = _real(case.slopes, *point)[: case.arity]
    scales = [_real(case.scale, *point)[0], *(_real(case.slope_scale, slope, *point)[0] for slope in slopes)]
    return list(map(_split, [value, *slopes], scales))


def references(case, x, y):
    """For the value and for each partial derivative, the three rows of `_split`."""
    points = list(zip(*[x.tolist(), y.tolist()][: case.arity], strict=True))
    with mp.workprec(120):
        known = {key: _reference(case, point) for key, point in {repr(point): point for point in points}.items()}
    return np.array([known[repr(point)] for point in points]).transpose(1, 2, 0)


def completed(reference, otherwise):
    """With the doubles `otherwise` where mpmath has no finite answer, or a zero, which needs a sign."""
    fraction, exponent = np.frexp(otherwise)
    rows = [fraction, np.zeros_like(fraction), np.where(fraction == 0, _NO_EXPONENT, exponent)]
    return np.where(np.isfinite(reference[0]) & ((reference[0] != 0) | (reference[2] != _NO_EXPONENT)), reference, rows)


def rounded(reference, dtype):
    return np.ldexp(reference[0], reference[2].astype(int)).astype(dtype)


def ulps(actual, reference):
    """Infinity counts as the float after the largest. A wrong NaN is infinitely far."""
    (high, low, exponent), info, nearest = reference, np.finfo(actual.dtype), rounded(reference, actual.dtype)
    exponent = exponent.astype(int)
    unit = np.maximum(exponent, info.minexp + 1) - (info.nmant + 1)
    in_units = np.where(
        np.isinf(actual),
        np.ldexp(np.sign(actual, dtype=float), info.maxexp - unit),
        np.ldexp(actual.astype(float), -unit),
    )
    errors = abs(in_units - np.ldexp(high, exponent - unit) - np.ldexp(low, exponent - unit))
    errors[np.isnan(errors)] = np.inf
    errors[(np.isinf(actual) & (actual == nearest)) | (np.isnan(actual) & np.isnan(nearest))] = 0
    return errors
