"""Questions about classes, attributes and equality have CPython's answers, or are refused."""

import itertools
from collections.abc import Iterable, KeysView
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
from running import assert_all_match_cpython, assert_matches_cpython, assert_refused, each, translated

from adcc.ir.source import CompileError

X = np.array([0.5, -1.25, 2.0])


@each(
    lambda x: [hasattr(float(x[0]), name) for name in ("shape", "ndim", "dtype", "sum", "real", "hex")],
    lambda x: [hasattr(value, "shape") for value in (len(x), x[0], x, complex(x[0]), x[0] * 1j, x * 1j)],
    lambda x: getattr(float(x[0]), "ndim", -1),
    lambda x: (hasattr(range(len(x)), "stop"), hasattr(slice(len(x)), "stop"), hasattr(range(len(x)), "shape")),
    lambda x: (isinstance(KeyError("a"), LookupError), type(KeyError("a")) is KeyError),
    lambda x: [total is None for total in itertools.accumulate((None, None), lambda a, b: x[0])],
    lambda x: [isinstance(view, kind) for view in ({0: x}.keys(), {0: x}.values()) for kind in (Iterable, KeysView)],
    lambda x: (x[0] == None, x[0] != "a", x[0] == np.sin, len(x) in (None, "a", 3)),  # noqa: E711
)
def test_answers(f):
    assert_matches_cpython(f, X)


def test_the_class_of_what_was_caught():
    def f(x, k):
        try:
            assert k != 1
            return x[k] + x[k + 1] + 6 // (k + 1)
        except Exception as error:
            kinds = isinstance(error, LookupError), type(error) is AssertionError, error.__class__ is ZeroDivisionError
            return 100.0 * kinds[0] + 10.0 * kinds[1] + kinds[2]

    assert_all_match_cpython(f, [(X, k) for k in (-1, 0, 1, 2, 3)])


def test_the_attributes_of_an_exception_are_refused():
    def f(x):
        try:
            return x[5]
        except IndexError as error:
            return float(hasattr(error, "args"))

    assert_refused(f, "attributes of an exception", at='hasattr(error, "args")', args=[X])


class Doubling(list):
    def __getitem__(self, index):
        return 2 * super().__getitem__(index)


class Degrees(float):
    def __mul__(self, other):
        return np.radians(float(self)) * other


class Metres(float):
    pass


DATA, SHORT, HALF = SimpleNamespace(labels=np.array([1, 3], np.uint8)), [np.int16(3)], Fraction(1, 2)
DOUBLING, ANGLE, LENGTH = Doubling([1.0, 2.0]), Degrees(90), Metres(2)


@each(
    lambda x: np.sum(DATA.labels == len(x)),
    lambda x: len(x) in SHORT,
    lambda x: x[0] == HALF,
    lambda x: {"a": x}.keys() == {"a"},
)
def test_what_is_not_compiled_is_not_taken_to_be_unequal(f):
    assert f(X)
    with pytest.raises(CompileError, match="expected a number or an array"):
        translated(f, X)


def test_subclasses_of_built_in_classes():
    assert_refused(lambda x: DOUBLING[1] * x, "has __getitem__", at="DOUBLING", args=[X])
    assert_refused(lambda x: ANGLE * x, "has __mul__", at="ANGLE", args=[X])
    assert_matches_cpython(lambda x: LENGTH * x, X)
