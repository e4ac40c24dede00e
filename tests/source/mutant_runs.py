"""Compiles mutated models, under limits on time and memory. Any outcome but code or a located error is a fault."""

from __future__ import annotations

import argparse
import json
import os
import random
import resource
import signal
import sys
import tempfile
import traceback
import warnings
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import llvmlite.binding as llvm
from mutants import IMPORTS, Model, models_in, mutant

import adcc
from adcc.building import compile_exports, target_named
from adcc.codegen.header import header_text
from adcc.codegen.interface import Interface
from adcc.codegen.library import library_text
from adcc.frontend.entry import translate
from adcc.frontend.registry import load_prelude
from adcc.ir.verifier import verify
from adcc.pipeline import compile_module, nested_modes
from adcc.progress import listening, stage

ROOT = Path(__file__).parents[2]
_SECONDS, _BYTES = 60, 4 << 30
# Of those that the frontend accepts, one in so many goes on. The rest stop at verified IR, which is far cheaper.
_TO_LLVM_IR, _TO_LIBRARY = 16, 128


class Outcome(NamedTuple):
    kind: str  # "refused", "IR", "LLVM IR", "library", "endless in Python" or "fault"
    cause: str = ""  # of a fault; equal for two of one kind
    details: str = ""


def _compiled(path: Path, name: str) -> str:
    lot = zlib.crc32(path.read_bytes())

    def compile(function, signature, recursion_limit):
        stage(f"translating {name}")
        module, signature = translate(function, signature, nested_modes, recursion_limit)
        verify(module)
        if lot % _TO_LLVM_IR or not lot % _TO_LIBRARY:
            return "IR"
        interface = Interface("m", path.name, "0", (compile_module(module, signature),))
        llvm.parse_assembly(library_text(interface, target_named(None, None), b"")).verify()
        header_text(interface)
        return "LLVM IR"

    (reached,) = compile_exports(path, [name], None, compile)
    if lot % _TO_LIBRARY:
        return reached
    adcc.load(adcc.build(path, path.with_name("libmutant.so"), export=name).library)
    return "library"


def outcome_of(path: Path, name: str) -> Outcome:
    try:
        return Outcome(_compiled(path, name))
    except Exception as error:
        if _is_refusal(error):
            return Outcome("refused")
        last = traceback.extract_tb((error.__cause__ or error).__traceback__)[-1]
        cause = f"{type(error).__name__} at {Path(last.filename).name}:{last.lineno}"
        return Outcome("fault", cause, traceback.format_exc(-4))


def _is_refusal(error: Exception) -> bool:
    if isinstance(error, adcc.UsageError):
        return error.message.startswith("--export")  # a decorator has made it something else than a function
    if not isinstance(error, adcc.CompileError) or not error.span:
        return False
    return bool(error.span.source_line and "prelude" not in error.span.file and error.hint in str(error))


def _work(trials: list[tuple[Model, int]], folder: Path, pipe: int) -> None:
    """Sends each outcome, and each stage before it begins, since it may not live to say more."""

    def send(news: object) -> None:
        os.write(pipe, json.dumps(news).encode() + b"\n")

    resource.setrlimit(resource.RLIMIT_AS, (_BYTES, _BYTES))
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    os.environ["ADCC_TRACEBACK"] = "1"
    os.chdir(folder)
    warnings.simplefilter("ignore")
    for model, seed in trials:
        (folder / "mutant.py").write_text(mutant(model, seed), encoding="utf-8")
        signal.setitimer(signal.ITIMER_PROF, _SECONDS)
        sys.path.append(str(model.file.parent))
        with listening(send):
            send(outcome_of(folder / "mutant.py", model.name))
        sys.path.pop()


def outcomes(trials: list[tuple[Model, int]], folder: Path) -> Iterator[Outcome]:
    """A process works through some of them, and another takes over if it dies."""
    done = 0
    while done < len(trials):
        batch, (reading, writing) = trials[done : done + 500], os.pipe()
        if not (worker := os.fork()):
            try:
                _work(batch, folder, writing)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        os.close(writing)
        doing = "mutating"
        with open(reading) as pipe:
            for news in map(json.loads, pipe):
                doing = news if isinstance(news, str) else "mutating"
                if not isinstance(news, str):
                    done += 1
                    yield Outcome(*news)
        if status := os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1]):
            done += 1
            endless = status == -signal.SIGPROF and doing.startswith("importing")
            yield Outcome("endless in Python" if endless else "fault", f"status {status} while {doing}")


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    usual = [Path(__file__).with_name("small_models.py"), ROOT / "tests/fields/field_models.py", ROOT / "examples"]
    parser.add_argument("paths", nargs="*", type=Path, default=usual, help="files or folders of models, or of tests")
    parser.add_argument("--mutants", type=int, default=1000, metavar="N", help="how many to compile")
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="the first one's; the others follow it")
    options = parser.parse_args()
    files = (file for path in options.paths for file in (sorted(path.rglob("*.py")) if path.is_dir() else [path]))
    models = [model for file in files for model in models_in(file.resolve())]
    if not models:
        parser.error("there is no annotated function in these paths")
    trials = [
        (random.Random(seed).choice(models), seed) for seed in range(options.seed, options.seed + options.mutants)
    ]
    exec(IMPORTS, {})  # once, for all workers
    load_prelude()
    sys.path.append(str(ROOT / "tests"))  # for what the files of tests import
    counts, causes = Counter(), set()
    with tempfile.TemporaryDirectory() as folder:
        for (model, seed), outcome in zip(trials, outcomes(trials, Path(folder)), strict=True):
            counts[outcome.kind] += 1
            if outcome.kind == "fault" and outcome.cause not in causes:
                causes.add(outcome.cause)
                print(f"== --seed {seed} --mutants 1: {model.name} of {model.file.name}: {outcome.cause}")
                print(mutant(model, seed), outcome.details, sep="\n", flush=True)
    print(json.dumps({"models": len(models), **counts}))
    return not causes


if __name__ == "__main__":
    sys.exit(not main())
