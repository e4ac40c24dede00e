"""Exponentials, logarithms and the functions made of them.

Each polynomial is a Remez fit that minimises the relative error of the function on its left, over the reduced range.
"""

import math
from fractions import Fraction

from adcc.runtime.lanes import DOUBLE, FLOAT, Bits, Real, libm_unless, polynomial
from adcc.runtime.reduction import reduce, split

_LN2 = Fraction("0.6931471805599453094172321214581765680755")
# The first piece is short enough that its product with any exponent is exact.
_LN2_PIECES = {DOUBLE: split(_LN2, (42, 95)), FLOAT: split(_LN2, (16, 40))}

# fmt: off
# expm1 r = r + r^2 E(r), for |r| <= ln(2)/2.
_E = {
    DOUBLE: (0.5000000000000006, 0.16666666666666588, 0.04166666666657612, 0.008333333333389956,
             0.0013888888931792723, 0.0001984126971835045, 2.480150498131183e-05, 2.7557407854656748e-06,
             2.7626160538754125e-07, 2.5053780049025357e-08),
    FLOAT: (0.49999997, 0.16666543, 0.0416672, 0.00836658, 0.0013882499),
}
# log m = 2s + s^3 L(s^2), where s = (m - 1) / (m + 1), for sqrt(1/2) <= m <= sqrt(2).
_L = {
    DOUBLE: (0.6666666666666734, 0.3999999999941433, 0.28571428742471944, 0.2222219856381306, 0.18183564848266967,
             0.15314036338994513, 0.147961000997165),
    FLOAT: (0.66666776, 0.39977536, 0.2987186),
}
# The same to 37 bits, for the power of floats.
_L_37_BITS = (0.6666666564506526, 0.40000335289273053, 0.2853730176648276, 0.2358228875546496)
# log m = 2s + 2/3 s^3 + s^5 T(s^2) to 66 bits, for the power of doubles.
_T = (0.40000000000002256, 0.2857142857009927, 0.22222222519973764, 0.18181784362950565, 0.15386757512462143,
      0.13256813741665535, 0.13196364206499428)
# fmt: on

# exp x overflows, or underflows to zero, before |x| reaches this.
_EXP_LIMIT = {DOUBLE: 746.0, FLOAT: 105.0}
# From here on, 1 is negligible beside exp x in either format.
_SATURATED = 40.0
# While |x| is below this, exp x is a normal double.
_NORMAL_LIMIT = 708.0


def exp(x: Real) -> Real:
    exponent, k, r = reduce(_clamp(x, _EXP_LIMIT[x.format]), _LN2_PIECES[x.format])
    if x.can_scale:
        return (r * r).mul_add(polynomial(r, _E[x.format]), r + 1.0).scaled(exponent)
    # 2^k is applied in two halves: each is a normal number even where the result overflows or is subnormal.
    half = k >> 1
    scale = _exp2(half)
    return (r * r * scale).mul_add(polynomial(r, _E[x.format]), r.mul_add(scale, scale)) * _exp2(k - half)


def expm1(x: Real) -> Real:
    _, k, r = reduce(x.at_most(_EXP_LIMIT[x.format]).at_least(-_SATURATED), _LN2_PIECES[x.format])
    # 2^k overflows a little before the result does, so large results are computed 2^64 times too small.
    moderate = x < 88.0  # k = 127: 2^k is still a float, and 1 is negligible beside 2^(k-64)
    scale = moderate.usually(_exp2(k), _exp2(k - 64))
    y = _expm1_reduced(r).mul_add(scale, scale - 1.0)
    return moderate.usually(y, y * 2.0**64).intrinsic("copysign", x)


def tanh(x: Real) -> Real:
    _, k, r = reduce(abs(x + x).at_most(_SATURATED), _LN2_PIECES[x.format])
    scale = _exp2(k)
    y = _expm1_reduced(r).mul_add(scale, scale - 1.0)
    return (y / (y + 2.0)).intrinsic("copysign", x)


def log(x: Real) -> Real:
    boost = x.format.fraction_bits
    normal = x >= _smallest_normal(x)
    biased, m = _decompose(normal.usually(x, x * 2.0**boost))
    k = _exponent(biased)
    return _log_special_cases(x, _log_reduced(normal.usually(k, k - boost), m - 1.0, m + 1.0, _L[x.format]))


def log1p(x: Real) -> Real:
    biased, _ = _decompose(x + 1.0)
    # m - 1 = x 2^-k + (2^-k - 1) keeps the digits of x that 1 + x lost. 2^-k may be subnormal, but 2^(2-k) is not.
    k_field = (biased - x.format.bias) << x.format.fraction_bits
    f = (x.bits() - k_field).real() + (x.like(4.0).bits() - k_field).real().mul_add(0.25, -1.0)
    y = _log_reduced(_exponent(biased), f, f + 2.0, _L[x.format])
    return _log_special_cases(x + 1.0, y.intrinsic("copysign", x))


def power(x: Real, y: Real) -> Real:
    """exp(y log x), in enough precision that a representable result is exact. libm takes the special cases."""
    if x.format == FLOAT:
        exponent, result = _power_of_floats(x.convert(DOUBLE), y.convert(DOUBLE))
    elif x.function.fma:
        exponent, result = _power_of_doubles(x, y)
    else:  # libm is faster than double-double arithmetic without fma
        return libm_unless(x.compare("false", x), x, "pow", x, y)
    usual = (x >= _smallest_normal(x)) & (x < math.inf) & (abs(exponent) < _NORMAL_LIMIT)
    return libm_unless(usual, result.convert(x.format), "pow", x, y)


def _power_of_floats(x: Real, y: Real) -> tuple[Real, Real]:
    """y log x and its exponential, with the accuracy of floats but in the arithmetic of doubles."""
    biased, m = _decompose(x)
    exponent = y * _log_reduced(_exponent(biased), m - 1.0, m + 1.0, _L_37_BITS)
    _, k, r = reduce(exponent, [float(_LN2)])
    return exponent, (r * r).mul_add(polynomial(r, _E[FLOAT]), r + 1.0) * _exp2(k)


def _power_of_doubles(x: Real, y: Real) -> tuple[Real, Real]:
    """y log x and its exponential. The exponential magnifies errors up to 700 times, hence the double-doubles."""
    logarithm, logarithm_low = _log_double_double(x)
    exponent, exponent_low = _two_product(y, logarithm)
    ln2, ln2_low = _LN2_PIECES[DOUBLE]
    k, k_bits, r = reduce(exponent, [ln2])
    r_low = k.mul_add(-ln2_low, y.mul_add(logarithm_low, exponent_low))
    head, head_low = _fast_two_sum(x.like(1.0), r)
    tail = (r * r).mul_add(polynomial(r, _E[DOUBLE]), head_low)
    return exponent, (head + r_low.mul_add(head + tail, tail)) * _exp2(k_bits)


def _log_double_double(x: Real) -> tuple[Real, Real]:
    """log x to about 63 bits, for positive normal x."""
    biased, m = _decompose(x)
    k, f = _exponent(biased), m - 1.0
    s = f / (m + 1.0)
    z, z_low = _two_product(s, s)
    cube, cube_low = _two_product(z, s)
    two_thirds, two_thirds_low = split(Fraction(2, 3), (53, 106))
    cubic, cubic_low = _two_product(cube, x.like(two_thirds))
    cubic_low = z_low.mul_add(s, cube_low).mul_add(two_thirds, cube.mul_add(two_thirds_low, cubic_low))
    # Rounding s changed the logarithm by the division's remainder over 1 + s.
    remainder = (-s).mul_add(f, s.mul_add(-2.0, f))
    low = remainder.mul_add((1.0 - s) * z.mul_add(z, z + 1.0), cubic_low)

    ln2, ln2_low = _LN2_PIECES[DOUBLE]
    high, first_error = _fast_two_sum(k * ln2, s + s)
    high, second_error = _fast_two_sum(high, cubic)
    low = low + k.mul_add(ln2_low, first_error) + second_error
    return _fast_two_sum(high, (cube * z).mul_add(polynomial(z, _T), low))


def _clamp(x: Real, limit: float) -> Real:
    """x within +-limit, or NaN. A minimum and a maximum would both lie on the critical path."""
    return abs(x).compare("ule", limit).usually(x, x.like(limit).intrinsic("copysign", x))


def _two_product(a: Real, b: Real) -> tuple[Real, Real]:
    """The rounded product and its error. Needs fma."""
    product = a * b
    return product, a.mul_add(b, -product)


def _fast_two_sum(large: Real, small: Real) -> tuple[Real, Real]:
    """The rounded sum and its error."""
    total = large + small
    return total, (large - total) + small


def _exp2(k: Bits) -> Real:
    """2^k, if that is a normal number. Only the low bits of k count."""
    return ((k + k.format.bias) << k.format.fraction_bits).real()


def _expm1_reduced(r: Real) -> Real:
    return (r * r).mul_add(polynomial(r, _E[r.format]), r)


def _smallest_normal(x: Real) -> float:
    return 2.0 ** (1 - x.format.bias)


def _decompose(x: Real) -> tuple[Bits, Real]:
    """k plus the exponent bias, and m, such that a positive normal x is 2^k m with sqrt(1/2) <= m < sqrt(2)."""
    format = x.format
    lowest = format.encode(math.sqrt(0.5))
    bits = x.bits() + (format.encode(1.0) - lowest)
    return bits >> format.fraction_bits, ((bits & (2**format.fraction_bits - 1)) + lowest).real()


def _exponent(biased: Bits) -> Real:
    """k as a float, by way of the fraction field: few targets can convert a vector of 64-bit integers."""
    format = biased.format
    shift = 2.0**format.fraction_bits
    return (biased + format.encode(shift)).real() - (shift + format.bias)


def _log_reduced(k: Real, m_minus_1: Real, m_plus_1: Real, coefficients: tuple[float, ...]) -> Real:
    """log(2^k m)."""
    s = m_minus_1 / m_plus_1
    z = s * s
    twice_s = (-s).mul_add(m_minus_1, m_minus_1)  # unlike s + s, this hides most of the division's rounding error
    return (s * z).mul_add(polynomial(z, coefficients), k.mul_add(float(_LN2), twice_s))


def _log_special_cases(x: Real, y: Real) -> Real:
    """y where x is positive and finite, and log x elsewhere."""
    not_positive = x.compare("oeq", 0.0).select(x.like(-math.inf), math.nan)
    return x.compare("ogt", 0.0).usually((x < math.inf).usually(y, x), not_positive)
