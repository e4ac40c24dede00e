"""`print` gives CPython's text, once, and in order."""

import sys
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pytest
from handmade import run
from running import assert_refused, each, run_interpreted, translated

import adcc

ARGUMENTS = 0.1, 3, np.array([1.5, -2.0]), np.float32(0.1)
WIDTH = 9


def optional(x, k, a, s):
    best = None
    for i in range(k):
        print(i, best, f"{best}", (best,))
        best = x * i


def kept_for_later(x, k, a, s):
    text = f"{a[0]:.1f}|" + str(k)
    a[0] = 7.0
    print(text, text)


class Pair(NamedTuple):
    left: float
    right: int


@dataclass
class Body:
    mass: float
    name: str
    hidden: int = field(default=0, repr=False)


class Angle:
    def __init__(self, radians):
        self.radians = radians

    def __str__(self):
        return f"{self.radians:.2f} rad"


def containers(x, k, a, s):
    body, items = Body(x, "m"), []
    for i in range(k):
        print(items, tuple(items), body)
        items.append((i, x * i))
        body.mass += 1
    before = f"{items} {body}"
    items[0], body.mass = (5, 5.0), 0.0
    print(before, items, Pair(x, k), Pair(1.0, 2), {"x": x, 2: [k]}, Angle(x), f"{Angle(s)}")


@each(
    containers,
    lambda x, k, a, s: print("big" if k > 2 else "small", f"{'a' if x > 1 else 'b'!r:>5}", end="." if x else "!"),
    lambda x, k, a, s: print(),
    lambda x, k, a, s: print("; ".join(f"{v:.2f}" for v in (x, s)), ", ".join(map(str, a)), "".join(["a", "b"])),
    lambda x, k, a, s: print("%d%% %+05d|%-4i|% .2e %08.3f %g" % (k, -k, a[0], x, a[1], k)),  # noqa: UP031
    lambda x, k, a, s: print("%s %r %4s %-4s|" % (x, a[0], "a", "b"), "%f" % s, "%(k)d" % {"k": k}),  # noqa: UP031
    lambda x, k, a, s: print(x, k, a[0], s, k > 2, a[0] < 0, None, 1e16, "text"),
    lambda x, k, a, s: print(x, k, sep="", end=""),
    lambda x, k, a, s: print(x, k, x, sep=f"<{k}>", end=None, flush=k > 1, file=None),
    lambda x, k, a, s: print((x, k), (a[0],), (), [s, a[0] > 0, "it's"], a.shape, ((k, None), k > 1)),
    lambda x, k, a, s: print(f"{x:.3f} {k:04d} {a[1]:+{WIDTH}.2e} {s} {s:.2%} {s!s} {k > 1} {k > 1:>3} {'a':^5}"),
    lambda x, k, a, s: print(f"{x=} {a[0]=} {k=:3} {s!r} {{}} {(x, k)} {np.pi:.2f}"),
    lambda x, k, a, s: print(str(x), repr(a[0]), format(k, "b"), format(x), repr("q")),
    lambda x, k, a, s: print("100% %s %n \"' \\ \0 ü∂", k, sep="%d"),
    lambda x, k, a, s: print(*(x, k), *[s]),
    optional,
    kept_for_later,
)
def test_the_text_is_cpythons(f, capsys):
    f(*(np.copy(x) if isinstance(x, np.ndarray) else x for x in ARGUMENTS))
    expected = capsys.readouterr().out
    run_interpreted(*translated(f, *ARGUMENTS), *(np.copy(x) if isinstance(x, np.ndarray) else x for x in ARGUMENTS))
    assert capsys.readouterr().out == expected


def test_arrays_are_nested_lists(capsys):
    def f(A):
        before = f"{A[0]}"
        A[0, 0] = 9.0
        print(A.T, A[:0], A[0] > 1, (A[1],), before)

    A = np.array([[1.0, 0.25], [1e-9, 4.0]])
    run_interpreted(*translated(f, A), A)
    assert (
        capsys.readouterr().out == "[[9.0, 1e-09], [0.25, 4.0]] [] [True, False] (array([1e-09, 4.0]),) [1.0, 0.25]\n"
    )


def test_refusals():
    for f, message, at in [
        (lambda x: print(format(x, "d")), "Unknown format code 'd'", 'format(x, "d")'),
        (lambda x: print(f"{x:n}"), "is not supported", 'print(f"{x:n}")'),
        (lambda x: print(f"{x:.{int(x)}f}"), "not known at build time", 'print(f"{x:.{int(x)}f}")'),
        (lambda x: print(f"{(x, x)!s:5}"), "cannot be printed", 'print(f"{(x, x)!s:5}")'),
        (lambda x: print([Angle(x)]), "cannot be printed", "print([Angle(x)])"),
        (lambda x: print(x, file=sys.stderr), "only to the standard output", "print(x, file=sys.stderr)"),
        (lambda x: print(x, x, sep=1), "expected a string", "print(x, x, sep=1)"),
        (lambda x: print("\ud800"), "cannot be printed", 'print("\\ud800")'),
    ]:
        assert_refused(f, message, at=at, args=[1.0])


MODEL = """
import sys
import numpy as np
from adcc import f64

def power(x, n):
    print("power", n)
    return 1.0 if n == 0 else x * power(x, n - 1)

def noisy(v):
    print("unused", v)
    return v

def loss(x: f64[:], n: int) -> float:
    total = 0.0
    for i in range(n):  # without its print, combined mode would run this loop inside the reverse sweep
        print(f"{i}: 100%")
        total += x[i] ** 2
    np.array([noisy(x[i]) for i in range(2)])
    if total > 0:
        print("positive", total, file=sys.stdout)
        total = total * 2
    return total + power(x[0], 2)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("print")
    (folder / "model.py").write_text(MODEL)
    adcc.build(folder / "model.py", folder / "libmodel.so")
    return folder


def test_derivatives_print_once_and_in_order_with_python(folder):
    script = """
import numpy as np, model, model_bindings as m
x = np.arange(1.0, 21)
for f in (model.loss, m.loss, m.loss.grad, m.loss.vjp, m.loss.augmented):
    print("start")
    result = f(x, 20)
print("start")
print(m.loss.reverse(result[1])[:2])
"""
    _, expected, *modes, gradient = run(folder, sys.executable, "-c", script).split("start\n")
    assert expected.count("\n") == 26 and modes == [expected] * 4
    assert gradient.split() == ["[6.", "8.]"]


def test_what_comes_before_a_failure_is_printed(folder, capfd):
    with pytest.raises(IndexError):
        adcc.load(folder / "libmodel.so").loss.grad(np.ones(2), 5)
    assert capfd.readouterr().out == "0: 100%\n1: 100%\n2: 100%\n"
