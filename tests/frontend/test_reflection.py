"""Questions about classes and attributes have CPython's answers, or are refused."""

import numpy as np
from running import assert_all_match_cpython, assert_matches_cpython, assert_refused, each

X = np.array([0.5, -1.25, 2.0])


@each(
    lambda x: [hasattr(float(x[0]), name) for name in ("shape", "ndim", "dtype", "sum", "real", "hex")],
    lambda x: [hasattr(value, "shape") for value in (len(x), x[0], x, complex(x[0]), x[0] * 1j, x * 1j)],
    lambda x: getattr(float(x[0]), "ndim", -1),
    lambda x: (hasattr(range(len(x)), "stop"), hasattr(slice(len(x)), "stop"), hasattr(range(len(x)), "shape")),
    lambda x: (isinstance(KeyError("a"), LookupError), type(KeyError("a")) is KeyError),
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
