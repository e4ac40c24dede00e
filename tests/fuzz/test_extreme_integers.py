"""Small programs full of indices and sizes, with integers whose sums and products wrap.

Each is linear in `x`. It must give what Python gives with integers that wrap or with its own, or else fail where they
do or at a stated limit. The interpreter stops at any access out of bounds.
"""

import itertools
import random
import runpy
import warnings

import numpy as np
import pytest
from backends import Interpreted, built, compiled

from adcc.ir.source import CompileError

MOST, LEAST = 2**63 - 1, -(2**63)
SMALL = [-2, -1, 0, 1, 2, 3, 5]
# Times 3, the last three wrap to -1, 2 and 5.
EXTREME = [MOST, MOST - 1, LEAST, LEAST + 1, 2**62, 2**62 + 1, -(2**62) + 1, *(2**64 // 3 + k for k in range(3))]
X = np.random.default_rng(0).uniform(1, 2, 6)
ERRORS = (IndexError, ValueError, TypeError, MemoryError, ArithmeticError)

# Each E is an integer from before any loop, and each I may also depend on `i`.
BODIES = [
    "s = x[min(max(a, 0) * 3, 5)] + x[min(max(b, 0) * 4, 2)]",
    "s = x[max(a, 0) * 3] + x[-1 - max(b, 0) * 3]",
    "y = np.zeros(4 * max(a, 0))\nfor i in range(a):\n    y[4 * i + 3] = x[i]\ns = y.sum()",
    "y = np.zeros(E)\nfor i in range(E):\n    y[I] += x[i]\ns = y @ np.arange(len(y))",
    "y = np.ones((E, E))\ny[E, E] = 3.0\ns = y.sum() * x[E]",
    "for i in range(E, E):\n    s += x[I]",
    "for i in range(E, E, E):\n    s += x[i % 5]",
    "for i in range(4):\n    s += x[i * max(a, 0)] + 2 * x[I]",
    "for i in range(5):\n    if I < I:\n        s += x[I]",
    "for i in range(E):\n    for j in range(i, E):\n        s += x[j * E + i]",
    "ends = np.array([a, b, E], int)\nfor k in range(2):\n    for i in range(ends[k], ends[k + 1]):\n        s += x[i]",
    "i = E\nwhile i <= E:\n    s += x[i]\n    i += 1",
    "for i in range(E, E):\n    s += x[I % 6]\n    if s > 4 * x[0]:\n        break",
    "s = x[E:E:E] @ np.arange(1.0, 7.0)[E:E:E]",
    "s = x[a:b:E].sum() + 2 * x[b::a].sum() + 4 * x[:a:-1].sum()",
    "y = x.copy()\ny[E:E] = 2 * x[E]\ny[::E] += y[E]\ns = y @ np.arange(6)",
    "s = x[:4].reshape(a, E)[E, E]",
    "s = x[:E].reshape(E, -1, E).sum(axis=0)[0, -1]",
    "s = np.tile(x[:4], E)[E]",
    "s = np.pad(x, (E, E))[E]",
    "s = np.broadcast_to(x[:1], (E, E)).ravel()[E] + np.resize(x, (a, b)).sum()",
    "s = x[np.arange(E, E) % 6].sum()",
    "s = x[range(a, b, E)[E] % 6] * len(range(E, E)[E::E])",
    "s = x[E // E % 6] + 2 * x[E % E] + 4 * x[(E >> 62) + (E & 1)]",
    "rows = [x[0]] * E\nrows.insert(E, x[1])\ns = rows[E] + 2 * sum(rows[E:E])",
    "k = np.int32(a % 5) * np.int32(2**30)\ns = x[min(max(k, 0) * np.int32(2), 5)] + x[E]",
]


def expression(source, names, depth=2):
    if depth == 0 or source.random() < 0.3:
        return source.choice([*names, *names, "1", "2", "len(x)"])
    forms = ["({} + {})", "({} - {})", "({} * {})", "({} * 3)", "({} * 4)", "({} - 1)", "({} + 1)", "(-{})"]
    forms += ["max({}, 0)", "(max({}, 0) * 3)", "min({}, {})", "min({}, 4)", "({} % 5)"]
    return source.choice(forms).format(*(expression(source, names, depth - 1) for _ in range(2)))


def program(seed):
    source, names = random.Random(seed), {"E": "ab", "I": "abi"}
    body = "".join(expression(source, names[c]) if c in names else c for c in BODIES[seed % len(BODIES)])
    lines = ["s = 0.0", *body.splitlines(), "return s"]
    return "import numpy as np\n\ndef f(x, a, b):\n" + "".join(f"    {line}\n" for line in lines)


class Endless(Exception):
    pass


class ShortRange:
    """A range over which no loop runs for long."""

    def __init__(self, *ends):
        self.whole = range(*ends)

    def __getitem__(self, index):
        return self.whole[index]

    def __iter__(self):
        yield from self.whole[:50]
        if self.whole[50:]:
            raise Endless


def outcome(f, *arguments):
    try:
        with np.errstate(all="ignore", divide="raise"), warnings.catch_warnings(action="ignore"):
            return f(*arguments)
    except ERRORS as error:
        return error


def load(seed, folder):
    path = folder / f"extreme{seed}.py"
    path.write_text(program(seed))
    return runpy.run_path(str(path))["f"], runpy.run_path(str(path), {"range": ShortRange})["f"]


def check(seed, backend, plain):
    """Gives the number of calls with an extreme argument that returned."""
    pairs, returned = list(itertools.product(SMALL + EXTREME, repeat=2)), 0
    for a, b in random.Random(seed).sample(pairs, 70):
        try:
            allowed = [outcome(plain, X, np.int64(a), np.int64(b)), outcome(plain, X, a, b)]
        except Endless:
            continue
        where = f"seed {seed}, a = {a}, b = {b}, allowed: {allowed}\n{program(seed)}"
        try:
            found = outcome(backend.vjp, (X, a, b), [1.0], [np.zeros_like(X)])
        except AssertionError as error:
            pytest.fail(f"{error}: {where}")
        if isinstance(found, Exception):
            at_limit = isinstance(found, MemoryError | OverflowError) and not {a, b} <= set(SMALL)
            assert at_limit or any(isinstance(each, Exception) for each in allowed), f"{found}: {where}"
        else:
            value, (gradient,) = found
            assert any(value == pytest.approx(each) for each in allowed if not isinstance(each, Exception)), where
            assert gradient @ X == pytest.approx(value), where
            returned += not {a, b} <= set(SMALL)
    return returned


def test_on_the_interpreter(pytestconfig, tmp_path):
    first, returned = pytestconfig.getoption("fuzz_seed"), 0
    seeds = range(first, first + max(pytestconfig.getoption("fuzz") // 2, 1))
    for seed in seeds:
        f, plain = load(seed, tmp_path)
        try:
            returned += check(seed, Interpreted(compiled(f, X, 0, 0)), plain)
        except CompileError as error:
            assert "always fails" in error.message and isinstance(outcome(plain, X, 1, 1), Exception), program(seed)
    assert returned >= len(seeds) - 10, "nearly every call fails"


def test_in_a_library(tmp_path):
    seeds = [0, 1, 2, 7, 10, 14, 23]
    loaded = [load(seed, tmp_path) for seed in seeds]
    natives = built([compiled(f, X, 0, 0) for f, _ in loaded], tmp_path)
    assert sum(check(*each) for each in zip(seeds, natives, (plain for _, plain in loaded), strict=True)) > 50
