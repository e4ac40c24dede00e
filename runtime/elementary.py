"""Elementary functions as LLVM IR that inlines into scalar and vector code, where a libm call would not.

All but digamma are within 3 ULP over their whole domain, and follow C99 in the special cases. A lane's result depends
neither on its neighbours nor on the number of lanes. Lanes that sin, cos and pow leave to libm are slow: large
arguments of the first two; and for pow, a base that is not positive and normal or a result beyond exp(+-708).
"""

import math
from collections.abc import Callable

from adcc.runtime.exponential import exp, expm1, log, log1p, power, tanh
from adcc.runtime.lanes import DOUBLE, FLOAT, Function, Real, polynomial, suffix
from adcc.runtime.trigonometry import cos, sin, sincos

# B(2n) / 2n for the Bernoulli numbers B; they give digamma to double precision from _DIGAMMA_STEPS upwards.
_DIGAMMA_SERIES = (1 / 12, -1 / 120, 1 / 252, -1 / 240, 1 / 132, -691 / 32760, 1 / 12)
_DIGAMMA_STEPS = 10


def _digamma(argument: Real) -> Real:
    """As in SciPy, the pole at zero is an infinity whose sign follows the zero's, and the other poles are NaN."""
    x = argument.convert(DOUBLE)
    negative = x < 0.0
    positive = negative.select(1.0 - x, x)

    # The asymptotic series holds further up, and psi(x) = psi(x + 1) - 1/x leads back down.
    far = positive + _DIGAMMA_STEPS
    inverse = 1.0 / far
    z = inverse * inverse
    y = log(far) - z.mul_add(polynomial(z, _DIGAMMA_SERIES), inverse * 0.5)
    for step in reversed(range(1, _DIGAMMA_STEPS)):
        y = y - 1.0 / (positive + step)
    y = y - 1.0 / positive

    # psi(x) = psi(1 - x) - pi cot(pi x). Dropping whole periods first keeps the angle accurate near the poles.
    angle = (x - x.intrinsic("rint")) * math.pi
    reflected = angle.compare("one", 0.0).select(y - cos(angle) * math.pi / sin(angle), math.nan)
    return negative.select(reflected, y).convert(argument.format)


_FORMULAS: dict[str, Callable[..., Real]] = {
    "exp": exp,
    "expm1": expm1,
    "log": log,
    "log1p": log1p,
    "tanh": tanh,
    "sin": sin,
    "cos": cos,
    "pow": power,
    "digamma": _digamma,
}
_FORMATS = {format.element: format for format in (DOUBLE, FLOAT)}

FUNCTIONS = frozenset(_FORMULAS)
SINCOS = "sincos"  # of one lane only; it returns a struct


def symbol(name: str, element: str, lanes: int) -> str:
    """The global name of a function on `lanes` values of type "double" or "float". One lane is a plain scalar."""
    return f"@adcc.{name}.{suffix(_FORMATS[element], lanes)}"


def definitions(name: str, element: str, lanes: int, fma: bool, avx512: bool = False) -> dict[str, str]:
    """The LLVM text of a function and of all it refers to, by symbol. The flags say what the target has."""
    function = Function(lanes, fma, avx512)
    names = ("%x", "%y") if name == "pow" else ("%x",)
    parameters = [Real(function, _FORMATS[element], parameter) for parameter in names]
    results = sincos(*parameters) if name == SINCOS else [_FORMULAS[name](*parameters)]
    return function.define(symbol(name, element, lanes), parameters, results, inline=name != "digamma")
