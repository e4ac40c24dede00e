"""Time per step and peak memory of the heat stencil's gradient: taped in full, and over `adcc.checkpoint`."""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np

import adcc

MODEL = """
def {name}(u0: f64[:, :], diffusion: float, reaction: float, steps: int) -> float:
    u = u0.copy()
    for _ in {steps}:
        c = u[1:-1, 1:-1]
        laplacian = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * c
        u[1:-1, 1:-1] = c + diffusion * laplacian + reaction * c * (1 - c * c)
    return np.sum(u**2)
"""
LOOPS = {"plain": "range(steps)", "checkpointed": "adcc.checkpoint(range(steps))"}


def microseconds_per_step(run, steps):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        run(steps)
        times.append(time.perf_counter() - start)
    return min(times) / steps * 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=256)
    parser.add_argument("--steps", type=int, default=10_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        source, model = "import numpy as np\nimport adcc\nfrom adcc import f64\n", Path(folder, "model.py")
        model.write_text(source + "".join(MODEL.format(name=name, steps=steps) for name, steps in LOOPS.items()))
        library = adcc.load(adcc.build(model, Path(folder, "libmodel.so")).library)
    args = np.random.default_rng(0).random((options.side, options.side)), 0.2, 0.01

    def resident():
        return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6

    before = resident()
    each = microseconds_per_step(lambda steps: library.checkpointed.grad(*args, steps), options.steps)
    print(f"adcc.checkpoint, {options.steps} steps: {each:.0f} µs a step, {resident() - before:.0f} MB")
    few = options.steps // 20  # so that the full tape fits in memory
    each = microseconds_per_step(lambda steps: library.plain.reverse(library.plain.augmented(*args, steps)[1]), few)
    print(f"taped in full (split mode), {few} steps: {each:.0f} µs a step")
    each = microseconds_per_step(lambda steps: library.plain.grad(*args, steps), few)
    print(f"grad with no annotation, {few} steps: {each:.0f} µs a step")


if __name__ == "__main__":
    main()
