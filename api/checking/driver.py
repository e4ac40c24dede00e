"""A check from start to end: import the model once, find arguments, build a library, and compare."""

from __future__ import annotations

import functools
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import replace
from pathlib import Path
from types import FunctionType
from typing import Any, TypeAlias

import cffi
import numpy as np

from adcc.building import contents_of, target_named
from adcc.checking import blame
from adcc.checking.arguments import Misfit, described, from_examples, from_file
from adcc.checking.cases import Case
from adcc.checking.derivatives import Derivatives
from adcc.checking.modes import SECOND_ORDER, Modes
from adcc.checking.reference import Survey, run
from adcc.checking.values import value_rows
from adcc.checking.verdicts import Findings, Outcome, Row, Verdict
from adcc.codegen.linker import find_linked
from adcc.codegen.scratch import temporary_folder
from adcc.errors import UsageError, toolchain_errors_as_usage
from adcc.exports import exports_of, require_modes
from adcc.external import external_of
from adcc.frontend.loading import imported
from adcc.ir.remarks import warning_once
from adcc.ir.signature import Compiled, Signature
from adcc.ir.source import CompileError
from adcc.libraries import load
from adcc.options import Options
from adcc.outputs import Outputs, write_all
from adcc.pipeline import compile_function
from adcc.progress import stage
from adcc.stack import on_deep_stack

_Link: TypeAlias = Callable[[Sequence[Compiled]], Any]  # gives the loaded library


def check(model: Path, options: Options, file: str | None, tolerance: float | None) -> list[Findings]:
    """`file` holds the arguments, unless the model's examples are to give them."""
    require_modes(options.modes)
    folder = os.getcwd()
    stage(f"importing {model.name}")
    try:
        with (
            toolchain_errors_as_usage(),
            _linker(model, options.link) as link,
            _silenced(),
            imported(model) as module,
            warning_once(),
        ):
            exports = exports_of(module, options.export, options.wrt)
            if file:
                os.chdir(folder)  # the model may have left it
            given, unused = from_file(file, exports) if file else (from_examples(module, exports), [])
            findings = [Findings(signature.name, signature.span) for _, signature in exports]
            if unused:
                findings[0].notes.append(f"{file} has keys that nothing takes: {', '.join(unused)}")
            work = []
            for (function, signature), arguments, found in zip(exports, given, findings, strict=True):
                if isinstance(arguments, Misfit):
                    reason = f"{arguments}; example_{signature.name}() or --args can give its arguments"
                    found.rows.append(_single("value", Outcome.UNKNOWN, reason))
                    continue
                stage(f"running {signature.name} under CPython")
                with _without_warnings():
                    survey = Survey(function, Case(signature, arguments))
                compiled = _with_rules(survey, replace(signature, modes=(*signature.modes, *options.modes)), found)
                work.append((survey, Case(compiled.signature, arguments), found, compiled))
            library = link([compiled for *_, compiled in work])
            for survey, case, found, _ in work:
                with _without_warnings():
                    _compare(survey, case, getattr(library, found.name), link, tolerance, found)
    finally:
        os.chdir(folder)
    _require_valid_arguments([found for _, _, found, _ in work])
    return findings


def _require_valid_arguments(tried: Sequence[Findings]) -> None:
    """A check of nothing must not pass."""
    if all(found.failure and found.outcome is not Outcome.MISMATCH for found in tried):
        hint = "give arguments at which it returns, from example() or with --args FILE.npz"
        raise UsageError(f"no valid arguments for {tried[0].name}: {tried[0].failure}", hint=hint)


@contextmanager
def _linker(model: Path, given: Sequence[str]) -> Iterator[_Link]:
    target = target_named(None, None)
    linked = [find_linked(each, target) for each in given]
    with temporary_folder() as scratch:
        outputs = Outputs.beside(Path(scratch, "libchecked.so"))

        def link(functions: Sequence[Compiled]) -> Any:
            write_all(on_deep_stack(lambda: contents_of("checked", model.name, (*functions,), target, outputs, linked)))
            return load(outputs.library)

        yield link


def _compiled(function: FunctionType, signature: Signature) -> Compiled:
    return on_deep_stack(functools.partial(compile_function, function, signature, sys.getrecursionlimit()))


def _with_rules(survey: Survey, signature: Signature, found: Findings) -> Compiled:
    """With forward mode too, if that has a rule to test."""
    if "jvp" not in signature.modes and any("jvp" in rules.given for rules in survey.rules):
        try:
            return _compiled(survey.function, replace(signature, modes=(*signature.modes, "jvp")))
        except CompileError as error:
            where = f" ({error.span.place})" if error.span else ""
            reason = f"forward mode cannot be built: {error.message}{where}"
            found.rows.append(_single("jvp rules", Outcome.UNKNOWN, reason))
    return _compiled(survey.function, signature)


def _compare(survey: Survey, case: Case, compiled: Any, link: _Link, tolerance: float | None, found: Findings) -> None:
    def rebuilt() -> list[Row]:
        library = link([_compiled(survey.function, case.signature)])
        return Derivatives(survey, case, getattr(library, found.name), tolerance).rows()

    stage(f"checking {found.name} (value)")
    found.rules += blame.titles(survey.rules)
    if survey.held:
        found.notes.append(f"held constant under CPython: {', '.join(each.__name__ for each in survey.held)}")
        if unchecked := [mode for mode in case.signature.modes if mode in SECOND_ORDER]:
            reason = f"{', '.join(unchecked)} cannot be checked where values are held constant"
            found.rows.append(_single("second derivatives", Outcome.UNKNOWN, reason))
    try:
        expected = run(survey.function, case, case.point)
    except (Exception, SystemExit) as error:
        value = _failing(survey, case, compiled, error)
        found.rows.insert(0, Row("value", None, {"primal": value}))
        found.failure, found.hint = value.reason, blame.for_values(found.rows, survey.rules)
        return
    result = None
    with suppress(Exception):  # the row for the value reports it
        result = case.call(compiled, case.arguments(case.point))
    if result is None and case.signature.result:
        modes = {"primal": lambda: run(compiled, case, case.point)}
    else:
        modes = Modes(compiled, case, result, {}).values(case.point)
    values = value_rows(survey, case, expected, modes)
    derivatives = Derivatives(survey, case, compiled, tolerance).rows()
    found.rows[:0] = values + derivatives or [_single("value", Outcome.OK, "")]
    if survey.has_inner_derivatives:
        found.notes.append("under CPython too, the derivatives that the model takes itself come from adcc")
    if not derivatives:
        found.notes.append("no derivative to check: that takes an active parameter, and floats returned or written")
    if any(row.outcome is Outcome.MISMATCH for row in values):
        found.hint = blame.for_values(values, survey.rules)
    elif found.outcome is Outcome.MISMATCH:
        found.hint = blame.for_derivatives(derivatives, survey.rules, rebuilt)


def _failing(survey: Survey, case: Case, compiled: Any, error: BaseException) -> Verdict:
    """Where CPython raises, the library must too, though it may come to another error first."""
    raised = f"CPython raises {described(error, survey.function.__code__.co_filename)}"
    try:
        run(compiled, case, case.point)
    except (Exception, SystemExit):
        return Verdict(Outcome.UNKNOWN, None, f"{raised}, and the library fails too")
    if isinstance(error, ArithmeticError) or str(error).startswith(("math domain", "expected a ")):
        return Verdict(Outcome.UNKNOWN, None, f"{raised}, where compiled floats follow IEEE 754")
    if isinstance(error, NotImplementedError) or any(external_of(rules.plain) for rules in survey.rules):
        return Verdict(Outcome.UNKNOWN, None, f"{raised}; each function needs a body that CPython can run")
    return Verdict(Outcome.MISMATCH, None, f"{raised}, and the library does not")


def _single(subject: str, outcome: Outcome, reason: str) -> Row:
    return Row(subject, None, {"primal": Verdict(outcome, None, reason)})


@contextmanager
def _without_warnings() -> Iterator[None]:
    """Steps lead to overflows that the model never sees."""
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        yield


@contextmanager
def _silenced() -> Iterator[None]:
    """The model runs hundreds of times, and what it prints from Python or C would bury the report."""
    ffi: Any = cffi.FFI()
    ffi.cdef("int fflush(void *);")
    sys.stdout.flush()
    saved = os.dup(1)
    with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):
        os.dup2(nowhere.fileno(), 1)
        try:
            yield
        finally:
            ffi.dlopen(None).fflush(ffi.NULL)
            os.dup2(saved, 1)
            os.close(saved)
