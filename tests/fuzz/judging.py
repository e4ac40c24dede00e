"""Runs trials, and says of each what became of it."""

from __future__ import annotations

import contextlib
import os
import tempfile
import traceback
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
from backends import Backend, Interpreted, Native, built
from checking import MODELS_ERRORS, Reference, check_failure, noting, run_in_cpython
from differences import Inconclusive
from encoding import decode, encode
from forms import Forms
from running import flattened, signature_for
from standins import standins
from trials import Trial
from verdicts import Outcome, Verdict

from adcc.ad import checkpoints
from adcc.codegen.modes import MODES
from adcc.codegen.target import Target
from adcc.frontend.entry import translate
from adcc.ir.passes import threading
from adcc.ir.signature import Compiled, ScalarSpec
from adcc.ir.source import CompileError
from adcc.pipeline import compile_module, nested_modes
from adcc.stack import on_deep_stack

_HALVES = ("augmented", "reverse")
_NUDGE = 8  # roundings, by which each argument is moved


class _Invalid(Exception):
    """The program is at fault."""


def judge(trials: Sequence[Trial]) -> list[Verdict]:
    """Those that are compiled share a library, for the CPU of the first."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        return on_deep_stack(lambda: _judge(trials, Path(folder)))


def _judge(trials: Sequence[Trial], folder: Path) -> list[Verdict]:
    verdicts, cases, natives = {}, {}, {}

    @contextlib.contextmanager
    def judging(*numbers: int) -> Iterator[None]:
        try:
            yield
        except BaseException as error:  # pytest's failures are no Exception
            verdicts.update(dict.fromkeys(numbers, _verdict(error)))

    for number, trial in enumerate(trials):
        with judging(number):
            cases[number] = _Case(trial, folder)
    if cases and (cpu := trials[0].settings.cpu):
        with judging(*cases):
            functions = [case.functions[0] for case in cases.values()]
            cpu = Target.named("portable").cpu if cpu == "baseline" else cpu
            natives = dict(zip(cases, built(functions, folder, cpu), strict=True))
    for number in cases.keys() - verdicts.keys():
        with judging(number):
            verdicts[number] = cases[number].check(natives.get(number))
    return [verdicts[number] for number in range(len(trials))]


def _verdict(error: BaseException) -> Verdict:
    if isinstance(error, Inconclusive):
        return Verdict(Outcome.INCONCLUSIVE)
    report = "".join(traceback.format_exception(error))
    if isinstance(error, _Invalid):
        return Verdict(Outcome.INVALID, str(error), report)
    if isinstance(error, CompileError):
        return Verdict(Outcome.REFUSED, error.message, report)
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if "site-packages" not in frame.filename]
    place = frames[-1]
    is_ours = Path(__file__).parents[1] in Path(place.filename).parents
    cause = (
        "a wrong value" if is_ours and isinstance(error, AssertionError) else f"{type(error).__name__} in {place.name}"
    )
    return Verdict(Outcome.FAILED, cause, report)


class _Case:
    """A trial, run in CPython and translated into the IR of its modes."""

    def __init__(self, trial: Trial, folder: Path) -> None:
        (program, settings), self.error = trial, None
        self.modes, self.arguments = settings.modes, program.arguments
        try:
            f, self.reference = program.load(folder), program.load(folder)
            duals = any(f"adcc.{name}(" in program.source for name in ("grad", "jvp", "vjp"))
            self.reference.__globals__.update(standins(duals=duals))
            outputs = run_in_cpython(self.reference, self.arguments)
        except MODELS_ERRORS as error:
            self.error, self.modes = error, ("primal", "vjp", "split")
        except Inconclusive:
            raise
        except Exception as error:
            raise _Invalid(f"CPython raises {type(error).__name__}") from error
        else:
            if not all(np.all(np.abs(item) < 1e6) for item in flattened(outputs)):
                raise Inconclusive("the function blows up")

        signature = replace(
            signature_for(f, *self.arguments), modes=tuple(mode for mode in MODES if mode in self.modes)
        )
        variants = [("", True)] * settings.naive + [(settings.without, False)] * bool(settings.without)
        with _eager() if settings.eager else contextlib.nullcontext(), mock.patch.dict(os.environ):
            os.environ["ADCC_VERIFY"] = "1" * settings.verify
            translation = translate(f, signature, nested_modes)

            def compiled(without: str, naive: bool) -> Compiled:
                os.environ["ADCC_WITHOUT"] = without
                only = None if settings.cpu else {*self.modes, *_HALVES * ("split" in self.modes)}
                return compile_module(*translation, naive=naive, only=only)

            first = compiled("", False)
            if first.modes.keys() <= {"primal"}:  # what was drawn does not apply
                self.modes += ("vjp",)
                first = compiled("", False)
            self.functions = [first, *(compiled(*variant) for variant in variants)]

    def check(self, native: Native | None) -> Verdict:
        """Backends are compared with each other first, since finite differences may not settle."""
        backends: list[Backend] = [native] if native else list(map(Interpreted, self.functions))
        if self.error:
            for backend in backends:
                check_failure(backend, self.arguments, self.error)
            return Verdict(Outcome.RAISED)
        reference = Reference(self.reference, backends[0].signature, self.arguments)
        _require_stable(reference)
        forms, gradients, values = Forms(reference), [], {}
        for number, backend in enumerate(backends):
            with noting(f"on backend {number}, {type(backend).__name__}"):
                for mode in self.modes:
                    if mode == "primal":
                        reference.compare_primal(backend)
                    elif mode in ("vjp", "split"):
                        find = reference.combined_gradients if mode == "vjp" else reference.split_gradients
                        gradients.append(find(backend))
                        reference.assert_close(gradients[-1], gradients[0])
                    elif _has(backend, mode):
                        values.setdefault(mode, []).append(forms.of(mode, backend))
                        forms.assert_agree(mode, values[mode])
        for mode, (value, *_) in values.items():
            forms.compare_with_differences(mode, value)
        if gradients:
            reference.compare_with_differences(gradients[0])
        return Verdict(Outcome.CONFIRMED, modes=tuple(mode for mode in self.modes if _has(backends[0], mode)))


def _require_stable(reference: Reference) -> None:
    """A long iteration can be chaotic, so that rounding decides its result. CPython alone is asked about that."""
    spec, random = reference.signature.arguments, np.random.default_rng(0)

    def nudged(item: Any) -> Any:
        if not isinstance(item, float | np.ndarray) or np.result_type(item).kind != "f":
            return item
        factor = 1 + _NUDGE * np.finfo(np.result_type(item)).eps * random.uniform(-1, 1, np.shape(item))
        return (item * factor).astype(item.dtype) if np.ndim(item) else float(item * factor)

    try:
        outputs = run_in_cpython(reference.f, decode(spec, map(nudged, encode(spec, reference.args))))
        reference.assert_close(outputs, (reference.result, reference.final))
    except MODELS_ERRORS as error:
        raise Inconclusive("rounding decides the result") from error


def _has(backend: Backend, mode: str) -> bool:
    """Most modes need an active result, and a Jacobian by rows is all in its wrapper."""
    if mode in ("primal", "vjp", "split"):
        return True
    if isinstance(backend, Interpreted):
        return mode in backend.modes
    result = backend.signature.result
    return isinstance(result, ScalarSpec) and result.active if mode == "grad" else mode in backend.signature.modes


@contextlib.contextmanager
def _eager() -> Iterator[None]:
    with (
        mock.patch.multiple(checkpoints, _CACHE_BYTES=0, _BLOCK_BYTES=0, _BYTE=1e9),
        mock.patch.multiple(threading, _LEAST_WORK=1),
    ):
        yield
