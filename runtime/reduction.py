"""Cody-Waite argument reduction: x = k * period + r, with k an integer and |r| at most about half a period."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from adcc.runtime.lanes import Bits, Real


class Reduced(NamedTuple):
    k: Real
    low_bits: Bits  # ends in k as a two's complement integer; the bits above the fraction field mean nothing
    r: Real


def split(constant: Fraction, cuts: Sequence[int]) -> list[float]:
    """Positive pieces that sum to about `constant`: each holds the binary digits down to 2**-cut."""
    pieces = []
    for cut in cuts:
        multiple, constant = divmod(constant, Fraction(1, 2**cut))
        pieces.append(multiple / 2**cut)
    return pieces


def reduce(x: Real, period: Sequence[float]) -> Reduced:
    """Subtracts the pieces of the period in turn. All but the last step must be exact whenever r is small."""
    # At this magnitude consecutive floats are consecutive integers, so the addition rounds to one.
    shift = 1.5 * 2.0**x.format.fraction_bits
    shifted = x.mul_add(1 / sum(period), shift)
    k = shifted - shift
    for piece in period:
        x = k.mul_add(-piece, x)
    return Reduced(k, shifted.bits(), x)
