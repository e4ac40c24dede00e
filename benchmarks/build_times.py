"""Shows how the time of a build grows with the length of a generated model, and fails if it misses a target."""

import argparse
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import report

HEAD = ["import math", "import numpy as np", "from adcc import Const, export, f64"]
MOST_SECONDS, MOST_GROWTH = 60, 1.5  # for the long model, and its time for a line over that of the short one
TABLE, MOST_TABLE_SECONDS = 1_000_000, 5


def scalars(lines, rng):
    """Common subexpressions, as SymPy prints them. Each reads the last, a recent one, and one from anywhere."""
    forms = ["{a}*{b} + {k}*{c}", "{a}*({b} - {c})", "{k}*{a} - {b}", "{a}*{p} + {b}", "-{a} + {b}*{c}", "{a}**2*{k}"]
    forms = [*forms * 3, "math.sin({a})*{b}", "{a}/({b}**2 + 1)"]
    yield from ("@export", "def f(p: f64[20]) -> float:", "    x0 = math.cos(p[0])")
    for n in range(1, lines):
        a, b, c = (f"x{rng.randrange(max(n - reach, 0), n)}" for reach in (1, 20, n))
        yield f"    x{n} = " + rng.choice(forms).format(a=a, b=b, c=c, p=f"p[{n % 20}]", k=round(rng.random(), 3))
    yield f"    return x{lines - 1}"


def arrays(lines, rng):
    """A traced graph of array operations, one to a line, whose length is not known at build time."""
    forms = ["{a} * {b}", "{a} + {b}", "{a} - {k} * {b}", "{a} * w", "{k} * {a} + x", "{a} + {k}"]
    forms = [*forms * 3, "np.tanh({a})", "{a} - np.mean({a})"]
    yield from ("@export", 'def f(w: f64["n"], x: Const[f64["n"]]) -> float:', "    v0 = w * x")
    for n in range(1, lines):
        a, b = (f"v{rng.randrange(max(n - reach, 0), n)}" for reach in (1, 5))
        yield f"    v{n} = " + rng.choice(forms).format(a=a, b=b, k=round(rng.random(), 3))
    yield f"    return np.sum(v{lines - 1})"


def helpers(lines, rng):
    """A reaction network, with a function for each rate."""
    count = lines // 5
    for n in range(count):
        yield f"def rate{n}(a, b, temperature):"
        yield f"    k = {rng.random():.3f} * math.exp(-{rng.random():.3f} / temperature)"
        yield f"    saturation = 1 + {rng.random():.3f} * a"
        yield "    return k * a * b / saturation"
    yield from ("@export", "def f(c: f64[50], temperature: float) -> float:", "    total = 0.0")
    for n in range(count):
        yield f"    total += rate{n}(c[{rng.randrange(50)}], c[{rng.randrange(50)}], temperature)"
    yield "    return total"


def control(lines, rng):
    """A block diagram: limiters and switches, with a loop over the samples for every few of them."""
    yield from ("@export", "def f(x: f64[:], gain: float) -> float:", "    s0 = gain")
    count = lines // 5
    for n in range(1, count):
        last, k = f"s{n - 1}", round(rng.random(), 3)
        if n % 4:
            yield from (f"    if {last} > {k}:", f"        s{n} = {k} + math.log(1 + {last} - {k})", "    else:")
            yield from (f"        s{n} = {last} * gain", f"    s{n} += {k} * s{rng.randrange(max(n - 5, 0), n)}")
        else:
            yield from (f"    s{n} = 0.0", "    for i in range(len(x)):", f"        d = x[i] - {last}")
            yield from (f"        s{n} += {k} * d * d", f"    s{n} /= len(x)")
    yield f"    return s{count - 1}"


def table(size, rng):
    yield f"TABLE = np.random.default_rng(0).random({size})"
    yield from ("@export", "def f(x: f64[:], at: int) -> float:", "    return x @ TABLE[at : at + len(x)]")


SHAPES = {shape.__name__: shape for shape in (scalars, arrays, helpers, control)}


def source(shape, size):
    return "\n".join([*HEAD, *shape(size, random.Random(0)), ""])


def build(shape, size):
    """The CPU seconds that `adcc build` takes with its linker, and its peak memory in megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.py").write_text(source(shape, size))
        command = [sys.executable, "-m", "adcc", "build", "-q", "model.py"]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{shape.__name__} does not build at size {size}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss >> (20 if sys.platform == "darwin" else 10)


def row(name, short, long):
    """A row of the table, and whether it meets the targets."""
    if name == "table":
        seconds, memory = build(table, TABLE)
        return [f"table of {TABLE:,} floats", "-", f"{seconds:.1f}", "-", f"{memory:,}"], seconds < MOST_TABLE_SECONDS
    (first, _), (second, memory) = build(SHAPES[name], short), build(SHAPES[name], long)
    met = second < MOST_SECONDS and second / first <= MOST_GROWTH * long / short
    return [name, f"{first:.1f}", f"{second:.1f}", f"{second / first:.1f}", f"{memory:,}"], met


def main():
    names = [*SHAPES, "table"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of {', '.join(names)}; by default all")
    parser.add_argument("--lines", type=int, nargs=2, default=(500, 5000), metavar=("SHORT", "LONG"))
    parser.add_argument("--write", action="store_true", help="put the table into docs/limits.md too")
    options = parser.parse_args()
    short, long = options.lines
    if not (10 <= short <= long and set(options.names) <= set(names)):
        parser.error(f"--lines must ascend from at least 10, and the names be among {', '.join(names)}")
    results = [row(name, short, long) for name in options.names or names]
    headings = ["model", f"{short:,} lines, s", f"{long:,} lines, s", "ratio", "peak memory, MB"]
    text = report.table(headings, [cells for cells, _ in results])
    print(text)
    if options.write:
        report.fill(report.DOCS / "limits.md", "build-times", f"On {report.this_machine()}.\n\n{text}")
    if missed := [cells[0] for cells, met in results if not met]:
        sys.exit(f"missed a target: {', '.join(missed)}")


if __name__ == "__main__":
    main()
