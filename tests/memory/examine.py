"""Checks what the libraries of some models do with memory. docs/reliability.md describes the checks.

A model gives its arguments as for `adcc check`, or as CASES, a list of (function name, arguments).
"""

import argparse
import copy
import functools
import gc
import inspect
import random
import re
import resource
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from jobs import Case, write_jobs
from watched import build_watched

import adcc
from adcc.building import compile_exports
from adcc.checking.arguments import Misfit, from_examples
from adcc.checking.cases import Case as Example
from adcc.exports import exports_of
from adcc.frontend.loading import imported
from adcc.pipeline import compile_function
from adcc.runtime.loader import Library

_VALGRIND = ["valgrind", "--error-exitcode=1", "--fair-sched=yes", "--read-inline-info=no", "-q"]
_VALGRIND += ["--vex-guest-max-insns=16"]  # a longer run of masked vector moves exhausts its translator
TOOLS = {
    "bounds": [*_VALGRIND, "--leak-check=full", "--partial-loads-ok=no", "--redzone-size=128"],
    "races": [*_VALGRIND, "--tool=helgrind", "--history-level=approx"],
    "failures": [],
    "soak": [],
}
_CLEAN_JOB = re.compile(r"\*\*\d+\*\* job .*\n(?=\*\*\d+\*\* job )")
_PAGE_KIB = resource.getpagesize() // 1024
_SLACK_KIB = 1024  # by which the heap of a process may drift


class Fault(Exception):
    pass


class Report(NamedTuple):
    figures: dict[str, int]
    errors: set[str]  # of the calls that fail by themselves


def cases_of(model, export=()):
    with imported(model) as module:
        if hasattr(module, "CASES"):
            cases = [(getattr(module, name), given) for name, given, *_ in module.CASES if name in (export or [name])]
            return [Case(function, _by_name(function, given)) for function, given in cases]
        exports = exports_of(module, export)
        cases = []
        for (function, signature), given in zip(exports, from_examples(module, exports), strict=True):
            if isinstance(given, Misfit):
                print(f"{model}: {signature.name} is not examined: {given}")
            else:
                example = Example(signature, given)
                cases.append(Case(function, example.arguments(example.point)))
        return cases


def _by_name(function, arguments):
    bound = inspect.signature(function).bind(*arguments)
    bound.apply_defaults()
    return bound.arguments


def compiled(model, cases, modes=()):
    def compile(function, signature, recursion_limit):
        return compile_function(function, replace(signature, modes=(*signature.modes, *modes)), recursion_limit)

    return compile_exports(model, list(dict.fromkeys(case.function.__name__ for case in cases)), None, compile)


def build_host(library, cases):
    folder, here = library.parent, Path(__file__).parent
    write_jobs(Library(library).manifest, cases, folder)
    sources = [here / "host.c", here / "jobs.c", "callers.c", library.name]
    options = ["-g", "-Og", f"-I{here}", f"-I{files('adcc.runtime')}", "-pthread", "-Wl,-rpath,$ORIGIN"]
    subprocess.run(["cc", *options, *sources, "-o", "host"], cwd=folder, check=True)


def run_check(library, check, only=".", calls=0):
    """Of the jobs whose names, such as "loss grad", match the regular expression `only`."""
    command = [*TOOLS[check], "./host", check, only, str(calls)]
    done = subprocess.run(command, cwd=library.parent, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise Fault(f"{' '.join(command)} ended with {done.returncode}\n{_CLEAN_JOB.sub('', done.stderr)}")
    lines = done.stdout.splitlines()
    figures = {line[2:].rpartition(" ")[0]: int(line.split()[-1]) for line in lines if line.startswith("= ")}
    if check == "soak":
        _require_flat(figures, {"bytes held": figures["bytes held early"] // 8, "KiB resident": _SLACK_KIB})
    return Report(figures, {line[2:] for line in lines if line.startswith("# ")})


def soak_from_python(library, cases, calls):
    """Through the bindings and the extension module, with new arguments each time."""
    module, rng, figures = adcc.load(library), random.Random(0), {"calls": calls}
    uses = [use for case in cases for use in _uses(getattr(module, case.function.__name__), case)]
    for when, count in (("early", calls // 5), ("late", calls - calls // 5)):
        for _ in range(count):  # a list of the choices would itself take megabytes
            rng.choice(uses)()
        gc.collect()
        figures[f"objects {when}"] = sys.getallocatedblocks()
        figures[f"KiB resident {when}"] = int(Path("/proc/self/statm").read_text().split()[1]) * _PAGE_KIB
    _require_flat(figures, {"objects": 200, "KiB resident": _SLACK_KIB})
    return Report(figures, set())


def _uses(function, case):
    """A call for each method that can do without a seed or tangents. Those that raise are kept."""

    def halves(**arguments):
        value, tape = function.augmented(**arguments)
        return function.reverse(tape, seed=value)

    def use(method, expected):
        with suppress(expected):
            method(**copy.deepcopy(case.arguments))

    names = ("value_and_grad", "vjp", "jvp", "hvp", "jacobian", "hessian", "sparse_jacobian", "sparse_hessian")
    for method in (function, halves, *(getattr(function, name) for name in names if hasattr(function, name))):
        try:
            use(method, ())
            yield functools.partial(use, method, ())
        except TypeError:  # it was not built
            continue
        except Exception as error:
            yield functools.partial(use, method, type(error))


def _require_flat(figures, slacks):
    for name, slack in slacks.items():
        if figures[f"{name} late"] > figures[f"{name} early"] + slack:
            raise Fault(f"memory grows: {figures}")


def _examine(model, folder, options):
    """Gives each check with its report or its fault."""
    library = folder / "libchecked.so"
    try:
        cases = cases_of(model, options.export)
        if not library.exists():
            folder.mkdir(parents=True, exist_ok=True)
            how = {"wide": options.wide, "as_built": options.as_built, "extension": "python" in options.check}
            build_watched(compiled(model, cases, options.mode), library, options.cpu, **how)
    except (adcc.CompileError, adcc.UsageError) as error:
        yield "build", Fault(error)
        return
    build_host(library, cases)
    for check in options.check:
        try:
            if check == "python":
                yield check, soak_from_python(library, cases, options.calls)
            else:
                yield check, run_check(library, check, calls=options.calls)
        except Fault as fault:
            yield check, fault


def main():
    listed = functools.partial(str.split, sep=",")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--check", type=listed, default=["bounds", "races", "failures"], help="or soak, or python")
    parser.add_argument("--export", type=listed, default=[], help="only these functions")
    parser.add_argument("--mode", type=listed, default=[], help="as for adcc build")
    parser.add_argument("--cpu", help="such as x86-64-v2, where valgrind meets an instruction that it does not know")
    parser.add_argument("--wide", action="store_true", help="use the vector width of AVX-512, on a CPU without it")
    parser.add_argument("--calls", type=int, default=10**6, help="in a soak")
    parser.add_argument("--as-built", action="store_true", help="leave the code as it is; for bounds and races")
    parser.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="for the libraries; one that is there is not rebuilt"
    )
    options, totals, faults = parser.parse_args(), Counter(), 0
    if unknown := set(options.check) - {*TOOLS, "python"}:
        parser.error(f"there is no check named {min(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        for model in options.models:
            folder = (options.keep or Path(scratch)).resolve() / f"{model.resolve().parent.name}.{model.stem}"
            for check, found in _examine(model.resolve(), folder, options):
                if isinstance(found, Fault):
                    faults += 1
                    print(f"{model}: {check}: FAULT: {found}", flush=True)
                    continue
                totals.update({f"{check}: {name}": number for name, number in found.figures.items()})
                print(
                    f"{model}: {check}: {found.figures}",
                    *sorted({error.partition(": ")[2] for error in found.errors}),
                    sep="\n  ",
                    flush=True,
                )
    print(f"{faults} faults in {len(options.models)} models", *(f"{k} {n}" for k, n in totals.items()), sep="\n  ")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
