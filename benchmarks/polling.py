"""What polling for cancellation adds to the instructions of each workload's gradient, at its smallest size.

    python benchmarks/polling.py [WORKLOAD ...]

It needs valgrind, and so builds for x86-64-v3.
"""

import contextlib
import re
import runpy
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np

from adcc.building import compile_exports
from adcc.codegen import library, work
from adcc.codegen.interface import Interface
from adcc.codegen.target import Target, optimise
from adcc.ir.signature import is_active
from adcc.pipeline import compile_function
from adcc.runtime import matmul
from adcc.stack import on_deep_stack

WORKLOADS, TARGET = Path(__file__).with_name("workloads"), Target.named("x86-64-v3")
HOST = """
#include <stdio.h>
#include <stdlib.h>
int m_loss_grad({types});
long loaded(const char *name, long bytes) {{
    void *data = aligned_alloc(64, bytes / 64 * 64 + 64);
    return fread(data, 1, bytes, fopen(name, "rb")) ? (long)data : 0;
}}
int main(void) {{ return m_loss_grad({values}); }}
"""


def write_host(folder, signature, arguments):
    given, gradients = [("void *", "(long[96]){0}")], [("void *", "(double[1]){0}")]
    for parameter, argument in zip(signature.parameters, arguments, strict=False):
        if isinstance(argument, np.ndarray):
            argument.tofile(folder / parameter.name)
            words = [f'loaded("{parameter.name}", {argument.nbytes})', *map(str, argument.shape)]
            given.append(shadow := ("void *", f"(long[]){{{', '.join(words)}}}"))
        else:
            given.append(("long" if isinstance(argument, int) else "double", str(argument)))
            shadow = gradients[0]
        gradients += [shadow] * is_active(parameter.spec)
    types, values = map(", ".join, zip(*given, *gradients, strict=True))
    (folder / "host.c").write_text(HOST.format(types=types, values=values))


@contextlib.contextmanager
def no_polls():
    def empty(self, body, polls_at_end):
        self.polled, self.counted, self.pieces = {}, {}, {}

    with mock.patch.object(work.Schedule, "__init__", empty), mock.patch.object(matmul, "_poll"):
        yield


def instructions(folder, compiled):
    interface = Interface("m", "model.py", "0", (replace(compiled, modes={"vjp": compiled.modes["vjp"]}),))
    with mock.patch.object(library, "stamped_names", return_value={}):  # they name the modes that are left out
        text = on_deep_stack(lambda: library.library_text(interface, TARGET, b""))
    (folder / "model.o").write_bytes(optimise(text, TARGET).object_code())
    subprocess.run(["cc", "host.c", "model.o", "-lm", "-o", "host"], cwd=folder, check=True)
    command = ["valgrind", "--tool=callgrind", "--toggle-collect=m_loss_grad", "./host"]
    report = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stderr
    return int(re.search(r"Collected : (\d+)", report)[1])


def main():
    ratios = []
    for name in sys.argv[1:] or sorted(path.name for path in WORKLOADS.iterdir()):
        (compiled,) = compile_exports(WORKLOADS / name / "model.py", ["loss"], None, compile_function)
        model = runpy.run_path(str(WORKLOADS / name / "model.py"))
        with tempfile.TemporaryDirectory() as folder:
            write_host(Path(folder), compiled.signature, model["example"](model["SIZES"][0]))
            with no_polls():
                without = instructions(Path(folder), compiled)
            ratios.append(instructions(Path(folder), compiled) / without)
        print(f"{name:14} {without:12,} {ratios[-1] - 1:+.2%}", flush=True)
    print(f"{'geomean':27} {np.exp(np.mean(np.log(ratios))) - 1:+.2%}")


if __name__ == "__main__":
    main()
