"""The classes and the functions with rules that random programs import. The rules are the true derivatives."""

from dataclasses import dataclass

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
