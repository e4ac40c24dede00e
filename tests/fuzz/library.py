"""The classes and functions that random programs import. The rules are the true derivatives."""

import enum
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import adcc
from adcc import f64


@dataclass
class Cell:
    w: float
    u: f64[:]

    def energy(self):
        return 0.5 * self.w * np.mean(self.u)

    def push(self, by):
        self.w, self.u = 0.5 * (self.w + by), self.u * (0.6 * by)


class Heavy(Cell):
    def energy(self):
        return 0.5 * (super().energy() + self.u[0])

    def push(self, by):
        self.u *= 0.6 * by


class Pair(NamedTuple):
    w: float
    u: f64[:]


@dataclass
class Net:
    layers: list[Cell]
    rows: list[list[float]]
    size: int


class Phase(enum.Enum):
    SOLID = 0.25
    LIQUID = 0.75


class Spin:
    def __init__(self, a, b):
        self.a, self.b = a, b

    def __add__(self, other):
        return Spin(self.a + other.a, self.b + other.b)

    def __mul__(self, other):
        return Spin(self.a * other.a - self.b * other.b, self.a * other.b + self.b * other.a)

    def __abs__(self):
        return self.a * self.a + self.b * self.b

    @property
    def halved(self):
        return Spin(self.a / 2, self.b / 2)


def ranked(a):
    return a + 0.00713 * np.arange(a.size).reshape(a.shape)


def regular(a):
    """Well conditioned, and in need of pivoting."""
    return np.sin(a) / len(a) + 2 * np.eye(len(a))[::-1]


def definite(a):
    """By either triangle, and with eigenvalues that lie apart."""
    return 0.3 * np.sin(a) / len(a) + np.diag(1.0 + np.arange(len(a)))


def blend(a, b, *, by=0.5):
    return by * a + (1 - by) * b


def guarded(a, b):
    if a < -0.2131:
        raise ValueError("too small")
    return a * b


def orbit(z, rate):
    while True:
        yield z
        z = np.sin(rate * z + 0.3)


def peaks(items, best):
    for item in items:
        if item > best + 0.0131:
            best = item
            yield best


def relaxed(u, w, depth):
    """A recursion, so it is not inlined. It may return its argument."""
    return u if depth == 0 else relaxed(0.5 * u * w + 0.2, w, depth - 1)


def sweep(u, w, i):
    u[i] = 0.5 * u[i] * u[i - 1] + 0.3 * w[i]
    if i > 0:
        sweep(u, w, i - 1)


def energy(u, w):
    return np.sum(u * u * u * w) / 3 + u[0] * u[1]


@adcc.custom
def bump(a):
    return a / (1 + a * a)


@bump.augmented
def _(config, a):
    inverse = 1 / (1 + a * a)
    return a * inverse if config.needs_primal else None, inverse


@bump.reverse
def _(config, inverse, seed, a):
    return (seed * (1 - a * a) * inverse**2,)


@bump.jvp
def _(config, args, tangents):
    (a,), (da,) = args, tangents
    return bump(a), da * (1 - a * a) / (1 + a * a) ** 2


@adcc.custom
def scale(target, by):
    target *= by


@scale.reverse
def _(config, kept, seed, target, by):
    if not config.active("target") and not config.active("by"):
        return None, None
    shadow = config.shadow("target")
    of_by = np.sum(shadow * target)
    shadow *= by
    return None, of_by


@scale.jvp
def _(config, args, tangents):
    (target, by), (of_target, of_by) = args, tangents
    of_target[...] = of_target * by + target * of_by
    target *= by
    return None, None
