"""Questions about classes, attributes and equality have CPython's answers, or are refused."""

import enum
import itertools
from collections import deque
from collections.abc import Iterable, KeysView
from fractions import Fraction
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
from running import assert_all_match_cpython, assert_matches_cpython, assert_refused, each, run_interpreted, translated

from adcc.ir.interpreter import Failed
from adcc.ir.source import CompileError

X = np.array([0.5, -1.25, 2.0])


class Side(enum.IntFlag):
    LEFT, RIGHT = 1, 2


class Edge(NamedTuple):
    start: int
    end: int


class Settings:
    def __init__(self, **given):
        self.given = given

    def __getattr__(self, name):
        if name not in self.given:
            raise AttributeError(name)
        return self.given[name]

    @property
    def gain(self):
        if self.k < 0:
            raise AttributeError("gain")
        return 2 * self.k


class Millimetres:
    def __get__(self, instance, cls):
        return vars(instance)["length"] / 1000

    def __set__(self, instance, value):
        vars(instance)["length"] = value


class Scaled:
    length = Millimetres()


class Logged:
    def __getattribute__(self, name):
        return 3.0 if name == "length" else super().__getattribute__(name)


class Queue(deque):
    pass


class Tags(set):
    pass


QUEUE, TAGS, SCALED, LOGGED = Queue(), Tags(), Scaled(), Logged()
SCALED.length = LOGGED.length = 500.0


@each(
    lambda x: [hasattr(float(x[0]), name) for name in ("shape", "ndim", "dtype", "sum", "real", "hex")],
    lambda x: [hasattr(value, "shape") for value in (len(x), x[0], x, complex(x[0]), x[0] * 1j, x * 1j)],
    lambda x: [hasattr(value, "__call__") for value in (x, 1.0, (1,), SimpleNamespace(), None, np.sin, lambda: 0)],  # noqa: B004
    lambda x: (hasattr(SimpleNamespace(), "__name__"), hasattr(Side.LEFT, "__len__"), hasattr(Side, "__len__")),
    lambda x: [getattr(Settings(k=x[0]), name, 7.0) for name in ("k", "other", "gain")],
    lambda x: [hasattr(Settings(k=k), name) for k in x for name in ("k", "other", "gain")],
    lambda x: [SimpleNamespace(a=x[0]) == other for other in (SimpleNamespace(a=0.5), SimpleNamespace(b=0.5), 0.5)],
    lambda x: [isinstance(key, Edge) and key.end == 1 for key in {Edge(0, 1): x}],
    lambda x: (Side.LEFT in Side(3), Side(0) is Side.LEFT, Side(len(x) - 1) is Side.RIGHT),
    lambda x: [1.0 if empty else 0.0 for empty in (QUEUE, TAGS)],
    lambda x: (SCALED.length * x, LOGGED.length * x),
    lambda x: getattr(float(x[0]), "ndim", -1),
    lambda x: (hasattr(range(len(x)), "stop"), hasattr(slice(len(x)), "stop"), hasattr(range(len(x)), "shape")),
    lambda x: (isinstance(KeyError("a"), LookupError), type(KeyError("a")) is KeyError),
    lambda x: [total is None for total in itertools.accumulate((None, None), lambda a, b: x[0])],
    lambda x: [isinstance(view, kind) for view in ({0: x}.keys(), {0: x}.values()) for kind in (Iterable, KeysView)],
    lambda x: (x[0] == None, x[0] != "a", x[0] == np.sin, len(x) in (None, "a", 3)),  # noqa: E711
)
def test_answers(f):
    assert_matches_cpython(f, X)


def test_flags_combined_at_run_time_give_a_failure_that_nothing_catches():
    def f(k):
        try:
            return Side(k).value
        except ValueError:
            return 0

    with pytest.raises(Failed, match="known at build time"):
        run_interpreted(*translated(f, 3), 3)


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


def test_a_truth_value_that_cpython_refuses():
    assert_refused(lambda x: x[0] if DATA.labels else x[1], "neither true nor false", at="DATA.labels", args=(X,))


def test_a_loop_over_no_axes_whose_count_is_not_seen_to_be_zero():
    assert_refused(lambda x: np.fft.rfftn(0.0, x // x).real, "always fails", at="np.fft.rfftn(0.0, x // x)", args=(X,))
