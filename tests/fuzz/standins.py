"""What a random program has for `adcc`, `math` and `np` when CPython runs it as the reference.

Derivatives inside the model are taken with dual numbers, which owe nothing to the compiler. `np.empty` gives NaN, so
that a program that reads unset memory is known for one.
"""

import itertools
import math
import operator

import numpy as np
from differences import Inconclusive

import adcc

_TIE = 1e-12
_levels = itertools.count()
_open = []  # the levels of the derivatives that are being taken


def _binary(rule):
    """`rule` takes the parts of both operands at the innermost level of either. Gives the method and its reflection."""

    def apply(a, b):
        if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
            return NotImplemented
        level = max(each.level for each in (a, b) if isinstance(each, Dual))
        return Dual(level, *rule(*_parts(a, level), *_parts(b, level)))

    return apply, lambda a, b: apply(b, a)


def _comparison(compare):
    def apply(a, b):
        if isinstance(b, np.ndarray):
            return NotImplemented
        gap, *slopes = _numbers(a - b)
        if abs(gap) < _TIE < max(map(abs, slopes)):
            raise Inconclusive("a derivative is taken at a kink")
        return compare(a.value, b)

    return apply


def _numbers(number):
    return _numbers(number.value) + _numbers(number.slope) if isinstance(number, Dual) else [number]


class Dual:
    def __init__(self, level, value, slope):
        self.level, self.value, self.slope = level, value, slope

    __add__, __radd__ = _binary(lambda a, da, b, db: (a + b, da + db))
    __sub__, __rsub__ = _binary(lambda a, da, b, db: (a - b, da - db))
    __mul__, __rmul__ = _binary(lambda a, da, b, db: (a * b, da * b + a * db))
    __truediv__, __rtruediv__ = _binary(lambda a, da, b, db: (a / b, (da - a / b * db) / b))
    __lt__, __le__, __gt__, __ge__ = map(_comparison, (operator.lt, operator.le, operator.gt, operator.ge))

    def __pow__(self, power):
        return Dual(self.level, self.value**power, power * self.value ** (power - 1) * self.slope)

    def __neg__(self):
        return self * -1

    def __abs__(self):
        return -self if self < 0 else self

    def __int__(self):
        return int(self.value)


def _parts(number, level):
    return (number.value, number.slope) if isinstance(number, Dual) and number.level == level else (number, 0.0)


def _holds_duals(value):
    return isinstance(value, Dual) or (isinstance(value, np.ndarray) and value.dtype == object)


def _elementary(name, derivative):
    def apply(a):
        return (
            Dual(a.level, apply(a.value), derivative(a.value) * a.slope) if _holds_duals(a) else getattr(math, name)(a)
        )

    return apply


_ON_DUALS = {
    "sin": (_sin := _elementary("sin", lambda a: _cos(a))),
    "cos": (_cos := _elementary("cos", lambda a: -_sin(a))),
    "tanh": (_tanh := _elementary("tanh", lambda a: 1 - _tanh(a) ** 2)),
    "exp": (_exp := _elementary("exp", lambda a: _exp(a))),
    "sqrt": (_sqrt := _elementary("sqrt", lambda a: 0.5 / _sqrt(a))),
    "log": _elementary("log", lambda a: 1 / a),
    "atan": _elementary("atan", lambda a: 1 / (1 + a * a)),
    "hypot": lambda a, b: _sqrt(a * a + b * b),
}


def _overloaded(module, name):
    plain = getattr(module, name)

    def apply(*args, **keywords):
        if not any(map(_holds_duals, [*args, keywords.get("out")])):
            return plain(*args, **keywords)
        return np.frompyfunc(_ON_DUALS[name], len(args), 1)(*args, **keywords)

    return apply


def _each(function, *values):
    """Of numbers or arrays. Outside all derivatives, the result holds plain floats."""
    result = np.frompyfunc(function, len(values), 1)(*values)
    return result if _open or not np.ndim(result) else result.astype(np.float64)


def jvp(f, args, tangents):
    _open.append(level := next(_levels))
    try:
        result = f(*(_each(lambda a, da: Dual(level, a, da), *pair) for pair in zip(args, tangents, strict=True)))
    finally:
        _open.pop()
    return _each(lambda y: _parts(y, level)[0], result), _each(lambda y: _parts(y, level)[1], result)


def vjp(f, first, *rest):
    """The pullback gives the gradient of the first argument only."""
    units = np.eye(len(first)) if np.ndim(first) else [1.0]
    values, columns = zip(*(jvp(f, (first, *rest), (unit, *[0.0] * len(rest))) for unit in units), strict=True)

    def pullback(seed):
        items = [np.sum(column * seed) for column in columns]
        return (_each(lambda item: item, np.array(items, object)) if np.ndim(first) else items[0],)

    return values[0], pullback


def grad(f):
    return lambda first, *rest: vjp(lambda z: f(z, *rest), first)[1](1.0)[0]


def _array(items, dtype=None):
    return np.array(items, object if _open else dtype)


class _Standin:
    def __init__(self, module, **replaced):
        vars(self).update(replaced, _module=module)

    def __getattr__(self, name):
        return getattr(self._module, name)


def standins(*, duals):
    overloads = [{name: _overloaded(module, name) for name in _ON_DUALS if duals} for module in (math, np)]
    return {
        "adcc": _Standin(adcc, grad=grad, jvp=jvp, vjp=vjp),
        "math": _Standin(math, **overloads[0]),
        "np": _Standin(np, **overloads[1], array=_array, empty=lambda shape, dtype: np.full(shape, np.nan, dtype)),
    }
