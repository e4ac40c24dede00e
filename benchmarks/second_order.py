"""Times hvp against the gradient on the workloads, and checks it against differences of gradients. Needs no peers."""

import argparse
import inspect
import math
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import report
from lanes import load

import adcc

WORKLOADS = Path(__file__).resolve().parent / "workloads"


def least_time(call, seconds):
    """In CPU time, of three calls or more."""
    times = []
    while len(times) < 3 or sum(times) < seconds:
        start = time.thread_time()
        call()
        times.append(time.thread_time() - start)
    return min(times)


def is_active(loss, given, name):
    try:
        return loss.grad(**given, wrt=name) is not None
    except ValueError:
        return False


def difference(loss, given, tangents):
    """How far hvp is from a central difference of gradients, relative to its largest element."""
    single = any(np.asarray(tangent).dtype == np.float32 for tangent in tangents.values())
    step, wrt = 1e-3 if single else 1e-7, tuple(tangents)

    def gradient(h):
        moved = {name: given[name] + h * tangent for name, tangent in tangents.items()}
        return np.concatenate([np.ravel(part) for part in loss.grad(**given | moved, wrt=wrt)])

    product = np.concatenate([np.ravel(part) for part in loss.hvp(**given, tangents=tangents, wrt=wrt)])
    return np.abs(product - (gradient(step) - gradient(-step)) / (2 * step)).max() / np.abs(product).max()


def cases(name, seconds):
    path, random = WORKLOADS / name / "model.py", np.random.default_rng(0)
    model = load(path)
    with tempfile.TemporaryDirectory() as folder:
        loss = adcc.load(adcc.build(path, Path(folder) / "libmodel.so", export="loss", modes="hvp").library).loss
    for size in model.SIZES:
        given = inspect.signature(model.loss).bind(*model.example(size)).arguments
        active = {key: np.asarray(value) for key, value in given.items() if is_active(loss, given, key)}
        tangents = {key: random.uniform(-1, 1, x.shape).astype(x.dtype)[()] for key, x in active.items()}
        gradient = least_time(partial(loss.value_and_grad, **given), seconds)
        hvp = least_time(partial(loss.hvp, **given, tangents=tangents), seconds)
        yield f"{name}/{size}", gradient, hvp, difference(loss, given, tangents)


def main():
    names = sorted(path.name for path in WORKLOADS.iterdir())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of {', '.join(names)}; by default all")
    parser.add_argument("--seconds", type=float, default=0.3, help="the CPU time to spend on each measurement")
    parser.add_argument("--write", action="store_true", help="put the table into docs/derivatives.md too")
    options = parser.parse_args()
    if not set(names) >= set(options.names) or not 0 <= options.seconds < math.inf:
        parser.error(f"--seconds must be finite and not negative, and the names among {', '.join(names)}")
    found = [case for name in options.names or names for case in cases(name, options.seconds)]
    rows = [
        [case, report.figure(1e3 * gradient), report.figure(1e3 * hvp), f"{hvp / gradient:.2f}", f"{error:.0e}"]
        for case, gradient, hvp, error in found
    ]
    mean = statistics.geometric_mean(hvp / gradient for _, gradient, hvp, _ in found)
    table = report.table(["case", "gradient in ms", "hvp in ms", "ratio", "distance from differences"], rows)
    text = f"{table}\n\nThe geometric mean of the ratios is {mean:.2f}."
    print(text)
    if options.write:
        report.fill(report.DOCS / "derivatives.md", "second_order", f"On {report.this_machine()}.\n\n{text}")


if __name__ == "__main__":
    main()
