"""Shows what `prange` on a workload's outer loop gains, by the time of its gradient on one thread and on more."""

import argparse
import os
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import report
from lanes import load

import adcc

WORKLOADS = Path(__file__).resolve().parent / "workloads"
OUTER_LOOPS = {"gmm": "for i in range(count)", "lennard_jones": "for i in range(len(x))"}
SECONDS = 1.0


def time_gradient(path, library, size):
    loss, args = adcc.load(library).loss, load(Path(path)).example(size)
    once = min(timeit.repeat(lambda: loss.value_and_grad(*args), number=1, repeat=3))
    return min(timeit.repeat(lambda: loss.value_and_grad(*args), number=1, repeat=max(5, int(SECONDS / once))))


def timed_with(threads, *arguments):
    """In a process of its own, since a library reads ADCC_NUM_THREADS once."""
    environment = os.environ | {"ADCC_NUM_THREADS": str(threads), "OPENBLAS_NUM_THREADS": "1"}
    return float(subprocess.check_output([sys.executable, __file__, "--time", *arguments], env=environment))


def rows(name, threads):
    source, loop = (WORKLOADS / name / "model.py").read_text(), OUTER_LOOPS[name]
    assert source.count(loop) == 1
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.py"
        path.write_text(source.replace(loop, loop.replace("range", "adcc.prange")))
        library = adcc.build(path, Path(folder) / "libmodel.so", export="loss").library
        for size in load(path).SIZES:
            one, more = (timed_with(count, path, library, size) for count in (1, threads))
            yield [f"{name}/{size}", *map(report.figure, (1e3 * one, 1e3 * more, one / more))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of {', '.join(OUTER_LOOPS)}; by default all")
    parser.add_argument("--threads", type=int, default=2, metavar="N", help="how many to compare with one")
    parser.add_argument("--time", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.time:
        return print(time_gradient(*options.time))
    if options.threads < 1 or not OUTER_LOOPS.keys() >= set(options.names):
        parser.error(f"--threads must be at least 1, and the names among {', '.join(OUTER_LOOPS)}")
    found = [row for name in options.names or OUTER_LOOPS for row in rows(name, options.threads)]
    print(report.table(["case", "ms on 1 thread", f"ms on {options.threads}", "speed-up"], found))


if __name__ == "__main__":
    main()
