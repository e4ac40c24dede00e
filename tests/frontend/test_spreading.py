"""`f(*items)` with as many items as `f` needs, where their number is known only at run time."""

from dataclasses import dataclass

import numpy as np
from running import assert_all_match_cpython, assert_refused, each


def affine(x, slope, offset, gain=1.0):
    return gain * (slope * x + offset)


@dataclass
class Line:
    slope: float
    offset: float

    def __call__(self, x, y):
        return self.slope * x + self.offset * y


@each(
    lambda p: affine(2.0, *p),
    lambda p: affine(*p, 3.0, gain=2.0),
    lambda p: affine(*p, offset=5.0),
    lambda p: (lambda a, b: a - b)(*[v * v for v in p]),
    lambda p: Line(*p)(*p[::-1]),
    lambda p: np.arctan2(*p),
)
def test_the_parameters_give_the_count(f):
    assert_all_match_cpython(f, [(np.array([0.5, 3.0]),), (np.ones(1),), (np.ones(5),)])


def test_a_function_of_any_number_of_arguments_is_refused():
    assert_refused(lambda p: max(*p), "known at build time", at="max(*p)", args=[np.ones(2)])
