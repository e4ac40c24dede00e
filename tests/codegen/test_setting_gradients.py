"""`grad` sets shadows that hold anything, and `vjp` adds to them, whichever code does the clearing."""

import numpy as np
import pytest
from backends import built, compiled

from adcc.codegen.clearing import absorb_clearing


def logsumexp(x, y, n):
    return np.max(x) + np.log(np.sum(np.exp(x - np.max(x)))) + y[0]


def product(x, y, n):
    return np.sum(np.exp(x) * y) ** 2


def prefix(x, y, n):
    return np.sum(np.exp(x[:n] + y[:n])) ** 2


def branch(x, y, n):
    return np.sum(x * x) if n > 3 else np.sum(y * y)


def gather(x, y, n):
    return np.sum(x[::2]) + np.sum(y[1:])


def padded(values, size):
    return np.pad(values, (0, size - len(values)))


GRADIENTS = {
    logsumexp: lambda x, y, n: (np.exp(x) / np.sum(np.exp(x)), padded([1], len(y))),
    product: lambda x, y, n: (2 * (np.exp(x) @ y) * np.exp(x) * y, 2 * (np.exp(x) @ y) * np.exp(x)),
    prefix: lambda x, y, n: [padded(2 * np.sum(np.exp(x + y)[:n]) * np.exp(x + y)[:n], len(x))] * 2,
    branch: lambda x, y, n: (2 * x * (n > 3), 2 * y * (n <= 3)),
    gather: lambda x, y, n: (1 - np.arange(len(x)) % 2, np.arange(len(y)) > 0),
}
X, Y = np.sin(np.arange(43.0)), np.cos(np.arange(43.0))


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    natives = built([compiled(f, X, Y, 1) for f in GRADIENTS], tmp_path_factory.mktemp("setting"))
    return dict(zip(GRADIENTS, (native.binding for native in natives), strict=True))


@pytest.mark.parametrize("f", GRADIENTS)
def test_set_and_added(f, library, monkeypatch):
    for n in (0, 2, 37, 43):
        expected, shadows = GRADIENTS[f](X, Y, n), {"x": Y.copy(), "y": X.copy()}
        with monkeypatch.context() as patch:
            patch.setattr(np, "empty", lambda shape, dtype: np.full(shape, np.nan, dtype))
            np.testing.assert_allclose(library[f].grad(X, Y, n), expected, atol=1e-12)
            np.testing.assert_allclose(library[f].grad(X, Y, n, wrt="y"), expected[1], atol=1e-12)
        library[f].vjp(X, Y, n, shadows=shadows)
        np.testing.assert_allclose([shadows["x"] - Y, shadows["y"] - X], expected, atol=1e-12)


@pytest.mark.parametrize(("f", "cleared"), [(logsumexp, {0}), (branch, {0, 1}), (gather, set())])
def test_which_the_mode_clears(f, cleared):
    function = compiled(f, X, Y, 1)
    assert absorb_clearing(function.modes["vjp"], function.signature)[1] == cleared
