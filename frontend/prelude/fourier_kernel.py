"""The discrete Fourier transform of the columns of a matrix, in O(n log n) for any length.

It is linear, so its rules are transforms too and keep nothing. Swapping the real and imaginary parts of both input and
output gives the transform with the opposite sign, which is the adjoint and, but for a factor, the inverse.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from adcc.frontend import calls
from adcc.frontend.constants import python_int
from adcc.frontend.prelude.common import Array, Number
from adcc.frontend.prelude.complex_parts import pair
from adcc.frontend.primitives import allocate, select, tabulate, view
from adcc.frontend.registry import Primitive
from adcc.frontend.routines import routine
from adcc.frontend.tracer import Tracer
from adcc.frontend.values import Val
from adcc.rules import custom

_MAX_RADIX = 31  # a length with a larger prime factor goes through a convolution
_FINE = 32


@custom
def transform(real: Array, imag: Array) -> tuple[Array, Array]:
    """Of float64 matrices with at least one row."""
    (n, width), a, b = real.shape, real.copy(), imag.copy()
    _any_length(view(a, (n * width,)), view(b, (n * width,)), n, width)
    return a, b


@transform.reverse
def _(config: Any, kept: None, seed: Any, real: Array, imag: Array) -> Any:
    return transform(seed[1], seed[0])[::-1]


@transform.jvp
def _(config: Any, args: Any, tangents: Any) -> Any:
    return transform(*args), transform(*tangents)


@Primitive
def _in_any_order(t: Tracer, count: Val, step: Val) -> None:
    """Calls `step(index)`. No call may touch what another writes."""
    before = dict(t.state)

    def body(indices: Any) -> None:
        calls.call(t, step, [python_int(indices[0])])

    t.b.nest([t.b.op("extent", t.integer(count))], body)
    t.state = before


def _blank(size: int) -> Array:
    return pair(allocate((size,), float), allocate((size,), float))


def _turns(count: int, numerator: Any, denominator: int) -> Array:
    """exp(-2πi numerator(k) / denominator), for fractions in [0, 1). Angles below π are rounded least."""

    def angle(at: Any) -> Number:
        k = numerator(at[0])
        return select(2 * k > denominator, denominator - k, -k) * (2 * math.pi / denominator)

    return pair(tabulate((count,), lambda at: np.cos(angle(at))), tabulate((count,), lambda at: np.sin(angle(at))))


def _roots(n: int) -> Array:
    """The powers of exp(-2πi / n), each the product of two from short tables. A few more follow them."""
    rows = (n + _FINE - 1) // _FINE
    coarse, fine = _turns(rows, lambda k: k * _FINE, n), _turns(min(n, _FINE), lambda k: k, n)
    return (coarse[:, None] * fine).ravel()


@routine
def _any_length(real: Array, imag: Array, n: int, width: int) -> None:
    rest = n
    while rest > 1 and (radix := _radix(rest)) <= _MAX_RADIX:
        rest //= radix
    if rest == 1:
        _stockham(real, imag, n, width)
    else:
        _bluestein(pair(real, imag), n, width)


def _radix(n: int) -> int:
    """That of the next pass, or one above the largest."""
    radix = 4 if n & 3 == 0 else 2 if n & 1 == 0 else 3
    while radix <= _MAX_RADIX and n % radix != 0:
        radix += 2
    return radix


@routine
def _stockham(real: Array, imag: Array, n: int, width: int) -> None:
    """Each pass splits the transforms into `radix` shorter ones, which it interleaves. So no sorting is needed."""
    whole, roots = pair(real, imag), _roots(n)
    source, target = whole, _blank(len(real))
    length, count, moved = n, 1, False
    while length > 1:
        radix = _radix(length)
        length //= radix
        if radix == 4:
            _pass(source, target, roots, 4, length, count, count * width)
        elif radix == 2:
            _pass(source, target, roots, 2, length, count, count * width)
        elif radix == 3:
            _pass(source, target, roots, 3, length, count, count * width)
        elif radix == 5:
            _pass(source, target, roots, 5, length, count, count * width)
        else:
            _general_pass(source, target, roots, radix, length, count, count * width)
        source, target, count, moved = target, source, count * radix, not moved

    def move(k: int) -> None:
        whole[k] = source[k]

    if moved:
        _in_any_order(len(real), move)


def _at(z: Array, index: int) -> Array:
    """A view of the element, without a test for negative indices."""
    return pair(view(z.real, (), (), index), view(z.imag, (), (), index))


def _get(z: Array, index: int) -> Number:
    return _at(z, index)[()]


def _pass(source: Array, target: Array, roots: Array, radix: int, length: int, count: int, run: int) -> None:
    for p in range(length):
        twiddles = [_get(roots, p * k * count) for k in range(radix)]

        def step(q: int, p: int = p, twiddles: Any = twiddles) -> None:
            sums = _butterfly([_get(source, q + run * (p + j * length)) for j in range(radix)])
            for k, total in enumerate(sums):
                _at(target, q + run * (radix * p + k))[()] = total * twiddles[k] if k else total

        _in_any_order(run, step)


def _butterfly(x: Any) -> Any:
    """The transform of a few numbers."""
    radix = len(x)
    if radix == 2:
        return [x[0] + x[1], x[0] - x[1]]
    if radix == 4:
        even, odd = _butterfly([x[0], x[2]]), _butterfly([x[1], x[3]])
        turned = pair(odd[1].imag, -odd[1].real)
        return [even[0] + odd[0], even[1] + turned, even[0] - odd[0], even[1] - turned]
    pairs = [(j, x[j] + x[radix - j], x[j] - x[radix - j]) for j in range(1, radix // 2 + 1)]

    def output(k: int) -> Number:
        even, odd = x[0], pair(np.float64(-0.0), np.float64(-0.0))
        for j, total, difference in pairs:
            angle = 2 * math.pi * (j * min(k, radix - k) % radix) / radix
            even += pair(total.real * math.cos(angle), total.imag * math.cos(angle))
            odd += pair(difference.imag * math.sin(angle), difference.real * -math.sin(angle))
        return even if k == 0 else even + odd if 2 * k < radix else even - odd

    return [output(k) for k in range(radix)]


def _general_pass(source: Array, target: Array, roots: Array, radix: int, length: int, count: int, run: int) -> None:
    n = radix * length * count
    for p in range(length):
        for k in range(radix):
            start, turn = run * (radix * p + k), p * k * count
            for j in range(radix):

                def step(q: int, j: int = j, start: int = start, turn: int = turn, p: int = p) -> None:
                    term = _get(source, q + run * (p + j * length)) * _get(roots, turn)
                    _at(target, start + q)[()] = term + _get(target, start + q) if j else term

                _in_any_order(run, step)
                turn += k * length * count
                turn -= select(turn >= n, n, 0)


def _bluestein(z: Array, n: int, width: int) -> None:
    """As a convolution with a chirp, since 2jk = j² + k² - (j - k)². The chirp rides along as one more column."""
    size, wider = 1, width + 1
    while size < 2 * n - 1:
        size *= 2
    chirp, work = _turns(n, lambda k: k * k % (2 * n), 2 * n), np.zeros(size * wider, complex)
    for k in range(n):
        for q in range(width):
            _at(work, k * wider + q)[()] = _get(z, k * width + q) * _get(chirp, k)
        for row in (k, (size - k) & (size - 1)):
            _at(work, row * wider + width)[()] = np.conjugate(_get(chirp, k)) / size
    _stockham(work.real, work.imag, size, wider)
    product = _blank(size * width)
    for k in range(size):
        for q in range(width):
            _at(product, k * width + q)[()] = _get(work, k * wider + q) * _get(work, k * wider + width)
    _stockham(product.imag, product.real, size, width)
    for k in range(n):
        for q in range(width):
            _at(z, k * width + q)[()] = _get(product, k * width + q) * _get(chirp, k)
