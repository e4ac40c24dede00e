"""Complex values do not cross the boundary, so each row makes them from floats and gives back their parts."""

import cmath
import copy
import math

import numpy as np
import scipy.linalg
from table import checks_of, floats, row

import adcc

FEW = ("float32", "integers", "short axes", "strided", "views")  # for rows that rest on what others have varied
VALUES = (*FEW, "derivatives")
POLES = np.array([[0.5 + 1j, -2j, 3], [1, 1j, -1 - 1j]])
NARROW = np.complex64(1 - 2j)
AXES = np.array([0.0, -0.0, 2.0, -2.0, 0.5, 0.0]), np.array([0.0, 2.0, 0.0, 0.0, 0.0, -0.5])


def parts(*values):
    return tuple([(np.real(z), np.imag(z)) for z in values])


def twisted(x):
    return x + 1j * np.cos(x)


def joined(x, y):
    z = np.empty(x.shape, complex)
    z.real, z.imag = x, y
    return z


def of(function):
    return lambda x, y: parts(*function(joined(x, y)))


def promoted_in_a_loop(x):
    total, scale, u = 0, 1.0, x
    for value in x:
        total += cmath.exp(1j * value)
        if value > 0:
            scale = scale * complex(value, 1)
        u = u * 1j + 1
    return parts(total, scale, u)


def written(x):
    z = np.zeros((2, len(x)), dtype=np.complex128)
    z[0], z[1, ::2] = x, twisted(x)[::2]
    view, kept = z.T, copy.deepcopy(z)
    view[1:] *= view[:-1] + 1j
    z[z.real > 0] = 2j
    z[1, [0, 0]] += 1 + 1j
    z.imag[0] += x
    z[1] = z[0].imag
    np.add.at(z, (0, [1, 1]), x[0] * 1j)
    np.multiply(x, 2, out=z[1])
    np.sum(kept, 0, None, z[0])
    return parts(z, kept)


def real_input_is_copied(x):
    z = np.asarray(x, complex)
    z += 1j
    same = np.asarray(z)
    same *= 2
    return parts(z, x)


def listed(x):
    values = []
    for value in twisted(x):
        values.append(value if value.real > 0 else 1.0)
    return parts(np.array(values), sum(values), math.prod(values), max(values, key=abs), x * values)


def kinds(x):
    z = twisted(x)
    tests = isinstance(1j * x[0], complex), np.iscomplexobj(z), np.isrealobj(z), np.isscalar(z[0]), z.dtype == complex
    return (
        tests,
        bool(z[0] * 0),
        bool(z[0] - x[0]),
        z[1] in z,
        z == z[0],
        np.iscomplex(z),
        np.isreal(x),
        z.shape,
        len(z),
    )


def in_cmath(a, b):
    z = complex(a, b)
    values = cmath.sqrt(z), cmath.log(z, 3), cmath.rect(a, b), cmath.acos(a), z.conjugate(), z**z, 2**z, abs(z)
    return parts(*values), cmath.polar(z), cmath.isclose(z, z + 1e-12), cmath.isnan(z)


def rearranged(z):
    flat = np.concatenate((z.ravel(), [1.0, 2j]))
    return (
        *(flat, np.roll(z, 1), np.where(z.real > 0, z, 0), np.stack([z, z.real]), np.split(flat, 2)[1], z.conj().T),
        *(z.sum(0), np.mean(z), np.cumsum(z), np.diff(z, prepend=1j), np.diag(z[0]), np.pad(z, 1, constant_values=1j)),
        *(np.atleast_3d(z), np.average(z, 1, [1, 2, 3]), np.linspace(z[0, 0], 1, 3), np.interp(0.3, [0, 1, 2], z[0])),
    )


def created(z):
    like = np.zeros_like(z), np.ones_like(z), np.zeros_like(z, float), np.full_like(z, 1j), np.full(2, z[0])
    return *like, np.eye(2, dtype=complex), np.ones(2, "complex64"), np.arange(2, dtype=complex), np.mgrid[0:1:3j]


def products(z):
    v = z[0]
    return z @ z.conj().T, POLES @ v.real, np.vdot(v, z[1]), np.einsum("ij,j,i", z, v, v[:2]), np.correlate(v, z[1])


def matrices(z):
    a = z + 3 * np.eye(2)
    return np.linalg.solve(a, z[0]), np.linalg.solve(a.real, z), np.linalg.inv(a), np.linalg.matrix_power(a, 3)


def pairs(*shape):
    return floats(*shape), floats(*shape)


ROWS = [
    row(lambda x: parts((x + 2j) * (1 - x * 1j) / (x - 0.5j) - NARROW), floats(), floats(3), without=("views",)),
    row(
        of(lambda z: (1e200 * z / (1e200 * z[::-1]), -z / 2, 1 / z, np.sign(z), abs(z), np.angle(z))),
        pairs(3),
        without=FEW,
    ),
    row(
        of(lambda z: (np.exp(z), np.sqrt(z), np.log(z), np.log10(z), np.log1p(z), np.expm1(z))),
        AXES,
        pairs(3),
        without=FEW,
    ),
    row(of(lambda z: (np.sqrt(z.real * (1 + 0j)), np.sqrt(z.real - 0j), np.sqrt(z.conj()))), AXES, without=VALUES),
    row(lambda x: parts(np.sqrt(joined(x * [1, 0], x * [0, 1]) - [3, 0] + 1e-3j * x)), np.ones(2), without=FEW),
    row(of(lambda z: (np.sin(z), np.cos(z), np.tan(z), np.sinh(z), np.cosh(z), np.tanh(z))), pairs(2), without=FEW),
    row(
        of(lambda z: (np.asin(z), np.acos(z), np.atan(z), np.asinh(z), np.acosh(z), np.atanh(z))),
        AXES,
        pairs(2),
        without=FEW,
    ),
    row(of(lambda z: (z**2, z**-1, z**0.5, z**1.5, z ** np.arange(-1, 2), z**z, 2.0**z)), pairs(3), without=FEW),
    row(
        of(lambda z: (z**0, z**2.5, z ** np.arange(6), np.tanh(z + 800), np.exp(z.real, dtype=complex))),
        AXES,
        without=VALUES,
    ),
    row(promoted_in_a_loop, np.array([-1.0, 0.5, 2.0]), without=FEW),
    row(written, floats(3), without=FEW),
    row(real_input_is_copied, floats(2), without=VALUES),
    row(listed, np.array([-1.0, 0.5, 2.0]), without=FEW),
    row(kinds, floats(2), without=VALUES),
    row(in_cmath, (0.4, -1.2), without=FEW),
    row(of(rearranged), pairs(2, 3), without=VALUES),
    row(of(lambda z: (np.r_[0, z, 1:3], *np.meshgrid(z, z.real), np.vander(z, 3))), pairs(2), without=VALUES),
    row(
        of(lambda z: (np.trapezoid(z * z, z), np.trapezoid(z.real, dx=1j), np.nan_to_num(z))), pairs(3), without=VALUES
    ),
    row(of(created), pairs(2), without=VALUES),
    row(of(products), pairs(2, 3), without=VALUES),
    row(of(lambda z: (np.linalg.det(z),)), pairs(2, 3, 3), (np.ones((2, 2)), np.zeros((2, 2))), without=FEW),
    row(of(lambda z: (np.linalg.eigvalsh(z), np.linalg.eigvalsh(z, "U"))), pairs(2, 2), without=FEW),
    row(
        of(lambda z: (scipy.linalg.expm(z), scipy.linalg.solve(z, z[0]), scipy.linalg.inv(z))),
        pairs(2, 2),
        without=VALUES,
    ),
    row(
        lambda x: (abs(x * 1e200 + 3e200j), abs(x * 1e-200 + 3e-200j), abs(x + 0j)),
        np.zeros(1),
        floats(2),
        without=VALUES,
    ),
    row(of(matrices), pairs(2, 2), without=VALUES),
    row(of(lambda z: (np.linalg.solve(z.reshape(2, 2) + 3 * np.eye(2), z[:2]),)), pairs(4), without=FEW),
    row(of(lambda z: (z.prod(), np.prod(z, 1, keepdims=True), np.cumprod(z, 1))), pairs(2, 2), without=FEW),
    row(
        of(lambda z: (np.polyval([1, 2, 3], z), np.polyval(z, 2), np.polynomial.polynomial.polyval(1j, z))),
        pairs(2),
        without=FEW,
    ),
    row(
        of(lambda z: (np.linalg.norm(z), np.linalg.norm(z, 1, 0), z.var(), np.std(z, 0, ddof=1))),
        pairs(2, 2),
        without=FEW,
    ),
    row(lambda x: (np.allclose(x + 1e-9j, x), np.array_equal(x + 1j, x), np.any(x * 1j)), floats(2), without=VALUES),
    row(lambda x: (x.real, x.imag, x.conj(), np.angle(x, deg=True)), floats(2), without=("views", "derivatives")),
    row(lambda x: parts(adcc.stop_gradient(twisted(x)), np.subtract.outer(x, 1j * x)), floats(2), without=VALUES),
]
test_rows = checks_of(ROWS)
