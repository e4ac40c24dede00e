"""The logistic, entropy, gamma and Bessel functions of `scipy.special`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy import special  # type: ignore[import-untyped, import-not-found, unused-ignore]

from adcc.frontend.prelude.approximations import in_double, magnitude
from adcc.frontend.prelude.bessel import bessel
from adcc.frontend.prelude.common import Array, Axes, Indices, Number, axes_of
from adcc.frontend.prelude.reductions import finish, fold, split
from adcc.frontend.primitives import (
    cast,
    element,
    elementwise,
    horner,
    numeric,
    operation,
    result_type,
    select,
    static,
    tabulate,
)
from adcc.frontend.registry import implements, kernel

# B(2n) / (2n (2n - 1)) for the Bernoulli numbers B: enough for double precision from _STIRLING_FROM upwards.
_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156, -3617 / 122400)
_STIRLING_FROM = 10

# Logistic functions


@kernel(special.expit)
def expit(x: Number) -> Number:
    odds = np.exp(-magnitude(x))
    return select(x < 0, odds, 1) / (1 + odds)


@kernel(special.log_expit)
def log_expit(x: Number) -> Number:
    return select(x < 0, x, 0) - np.log1p(np.exp(-magnitude(x)))


@kernel(special.logit)
def logit(p: Number) -> Number:
    return select(abs(p - 0.5) < 0.25, 2 * np.arctanh(2 * p - 1), np.log(p) - np.log(1 - p))


@implements(special.softplus)
def softplus(x: Array) -> Array:
    return np.logaddexp(0, x)


# Shifting by the largest element itself, not by its value, keeps the digits of that element's tiny derivative.


@implements(special.softmax)
def softmax(x: Array, axis: Axes = None) -> Array:
    powers = np.exp(numeric(x) - np.max(x, axis, keepdims=True))
    return powers / np.sum(powers, axis, keepdims=True)


@implements(special.log_softmax)
def log_softmax(x: Array, axis: Axes = None) -> Array:
    largest = np.max(x, axis, keepdims=True)
    shifted = numeric(x) - np.where(np.isfinite(largest), largest, 0)
    return shifted - np.log(np.sum(np.exp(shifted), axis, keepdims=True))


@implements(special.logsumexp)
def logsumexp(
    a: Array, axis: Axes = None, b: Array | None = None, keepdims: bool = False, return_sign: bool = False
) -> Any:
    dtype = result_type(a, 1.0) if b is None else result_type(a, b, 1.0)
    a = np.atleast_1d(np.asarray(a, dtype))
    b = None if b is None else np.asarray(b, dtype)
    counted = a if b is None else np.where(b == 0, -math.inf, a)
    shift = _finite_maximum(counted, axis)
    shifted = a - finish(shift, counted, axis, None, True)
    terms = np.exp(shifted) if b is None else elementwise(_weighted, b, np.exp(shifted))
    # Summed apart from the largest terms, the others count even where they are below those terms' rounding.
    largest, others = np.sum(np.where(shifted == 0, terms, 0), axis), np.sum(np.where(shifted == 0, 0, terms), axis)
    if not static(return_sign, "return_sign"):
        return finish(shift + _log_of_sum(largest, others, b is None), counted, axis, None, keepdims)
    sign = np.where(counted.size == 0, -1, np.sign(largest + others))[()]
    size = shift + _log_of_sum(np.where(sign < 0, -largest, largest), np.where(sign < 0, -others, others), b is None)
    return finish(size, counted, axis, None, keepdims), finish(sign, counted, axis, None, keepdims)


def _finite_maximum(a: Array, axis: Axes) -> Array:
    """Without a derivative, and 0 in place of one that is not finite."""
    moved, kept, reduced = split(a, axes_of(axis, a.ndim))

    def maximum(outer: Indices) -> Number:
        def step(best: Number, inner: Indices) -> Number:
            return np.maximum(best, operation("stop_gradient", element(moved, outer + inner)))

        best = fold(reduced, step, cast(-math.inf, a.dtype))
        return select(np.isfinite(best), best, 0)

    return tabulate(kept, maximum) if kept else maximum(())


def _log_of_sum(largest: Array, others: Array, unweighted: bool) -> Array:
    precise = np.log1p((largest - 1) + others)
    return precise if unweighted else np.where(largest == 1, precise, np.log(largest + others))[()]


# Entropies


def _weighted(weight: Number, x: Number) -> Number:
    """0 for a weight of 0, whatever `x` is, but still with the derivative `x`."""
    return select(weight == 0, operation("mul0", weight, x), weight * x)


@kernel(special.xlogy)
def xlogy(x: Number, y: Number) -> Number:
    return select(y != y, y, _weighted(x, np.log(y)))


@kernel(special.xlog1py)
def xlog1py(x: Number, y: Number) -> Number:
    return select(y != y, y, _weighted(x, np.log1p(y)))


@kernel(special.entr)
def entr(x: Number) -> Number:
    return select(x < 0, -math.inf, -_weighted(x, np.log(x)))


@kernel(special.rel_entr)
@in_double
def rel_entr(x: Number, y: Number) -> Number:
    log_ratio = select(abs(x - y) < 0.5 * y, np.log1p((x - y) / y), np.log(x) - np.log(y))
    return select((x != x) | (y != y), x + y, select((x < 0) | (y < 0), math.inf, _weighted(x, log_ratio)))


# Gamma and beta functions


@kernel(special.gamma)
def gamma(x: Number) -> Number:
    return operation("tgamma", x)


@kernel(special.gammaln)
def gammaln(x: Number) -> Number:
    return select(x == -math.inf, x, operation("lgamma", x))


@kernel(special.digamma)
def digamma(x: Number) -> Number:
    return select(x == 0, -1 / x, operation("digamma", x))


@kernel(special.betaln)
@in_double
def betaln(a: Number, b: Number) -> Number:
    return _log_beta(a, b)[0]


@kernel(special.beta)
@in_double
def beta(a: Number, b: Number) -> Number:
    total = a + b
    if (total <= 0) & ~_is_pole(a) & ~_is_pole(b):
        # By reflection, 1 / gamma(total) has a slope at its zeros, which its logarithm would lose.
        whole = np.rint(total)
        wave = np.sin((total - whole) * math.pi) / math.pi
        value = _weighted(wave, np.exp(gammaln(a) + gammaln(b) + gammaln(1 - total)))
        negative = _has_negative_gamma(a) ^ _has_negative_gamma(b) ^ _is_odd(whole)
    else:
        size, negative = _log_beta(a, b)
        value = np.exp(size)
    return select(negative, -value, value)


def _log_beta(a: Number, b: Number) -> tuple[Number, Number]:
    """The logarithm of the absolute value, and whether the value is negative."""
    least, n = _ordered(a, b)
    cancelling = _is_pole(least) & (least > -math.inf) & (n > 0) & (n == np.floor(n)) & (least + n <= 0)
    low, high = _ordered(select(cancelling, 1 - (least + n), least), n)  # B(a, n) = (-1)^n B(1 - a - n, n)
    total = low + high
    if np.minimum(high, total) < _STIRLING_FROM:
        size = gammaln(low) + (gammaln(high) - gammaln(total))
    else:
        size = _log_beta_far(low, high)
    negative = _has_negative_gamma(low) ^ _has_negative_gamma(high) ^ _has_negative_gamma(total)
    infinite = _is_pole(low) | _is_pole(high)
    size = select(infinite, math.inf, select(high == math.inf, -low * high, size))
    return size, select(cancelling, _is_odd(n), select(infinite, _is_pole(low) & _is_pole(high) & _is_odd(b), negative))


def _log_beta_far(low: Number, high: Number) -> Number:
    """By Stirling's formula, with the large parts cancelled on paper.

    The slope of `share` in `high` can underflow, so only the lesser terms depend on it. A large `low` does not
    multiply `growth`, whose adjoint would then be the sum of the arguments, which can overflow.
    """
    share = low / high
    growth = np.log1p(share)
    if low < _STIRLING_FROM:
        leading = gammaln(low) - low * (np.log(high) + growth)
    else:
        leading = _stirling(low) + 0.5 * (math.log(math.tau) - np.log(low)) - low * (np.log1p(high / low) + 1)
    shortfall = select(abs(share) < 1e-8, 0.5 * share, 1 - growth / share)
    return leading + (low * shortfall + 0.5 * growth) + (_stirling(high) - _stirling(low + high))


def _ordered(a: Number, b: Number) -> tuple[Number, Number]:
    return select(a < b, a, b), select(a < b, b, a)


def _stirling(x: Number) -> Number:
    """What Stirling's formula lacks of gammaln(x)."""
    inverse = 1 / x
    return horner(_STIRLING, inverse * inverse) * inverse


def _is_pole(x: Number) -> Number:
    return (x <= 0) & (x == np.floor(x))


def _is_odd(whole: Number) -> Number:
    return np.floor(0.5 * whole) != 0.5 * whole


def _has_negative_gamma(x: Number) -> Number:
    return (x < 0) & _is_odd(np.floor(x))


# Bessel functions

kernel(special.i0)(in_double(lambda x: bessel(0, x, scaled=False)))
kernel(special.i1)(in_double(lambda x: bessel(1, x, scaled=False)))
kernel(special.i0e)(in_double(lambda x: bessel(0, x, scaled=True)))
kernel(special.i1e)(in_double(lambda x: bessel(1, x, scaled=True)))
