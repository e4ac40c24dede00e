"""Shows what `prange` on a workload's outer loop gains, by the time of its gradient on one thread and on more."""

import argparse
import math
import os
import shutil
import tempfile
import time
import timeit
import uuid
from pathlib import Path

import report
from lanes import load

import adcc

WORKLOADS = Path(__file__).resolve().parent / "workloads"
OUTER_LOOPS = {"gmm": "for i in range(count)", "lennard_jones": "for i in range(len(x))"}
SECONDS, BURST = 8.0, 5


def on_threads(library, count, args):
    """A library reads ADCC_NUM_THREADS once, so each count gets a copy."""
    os.environ["ADCC_NUM_THREADS"] = str(count)
    loss = adcc.load(shutil.copy(library, library.with_name(f"lib{count}-{uuid.uuid4()}.so"))).loss
    loss.value_and_grad(*args)
    return lambda: loss.value_and_grad(*args)


def least_times(calls):
    """They take turns, since the speed of a shared machine drifts by more than the difference that is sought."""
    best, end = [math.inf] * len(calls), time.monotonic() + SECONDS
    while time.monotonic() < end:
        best = [min(old, *timeit.repeat(call, number=1, repeat=BURST)) for old, call in zip(best, calls, strict=True)]
    return best


def rows(name, threads):
    source, loop = (WORKLOADS / name / "model.py").read_text(), OUTER_LOOPS[name]
    assert source.count(loop) == 1
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.py"
        path.write_text(source.replace(loop, loop.replace("range", "adcc.prange")))
        library = adcc.build(path, Path(folder) / "libmodel.so", export="loss").library
        model = load(path)
        for size in model.SIZES:
            one, more = least_times([on_threads(library, count, model.example(size)) for count in (1, threads)])
            yield [f"{name}/{size}", *map(report.figure, (1e3 * one, 1e3 * more, one / more))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of {', '.join(OUTER_LOOPS)}; by default all")
    parser.add_argument("--threads", type=int, default=2, metavar="N", help="how many to compare with one")
    options = parser.parse_args()
    if options.threads < 1 or not OUTER_LOOPS.keys() >= set(options.names):
        parser.error(f"--threads must be at least 1, and the names among {', '.join(OUTER_LOOPS)}")
    found = [row for name in options.names or OUTER_LOOPS for row in rows(name, options.threads)]
    print(report.table(["case", "ms on 1 thread", f"ms on {options.threads}", "speed-up"], found))


if __name__ == "__main__":
    main()
