"""The model under CPython, which is what the library is held to."""

from __future__ import annotations

import gc
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from types import CodeType, FrameType, FunctionType
from typing import Any, cast

import numpy as np

import adcc
from adcc.checking.cases import Case, Outputs, Vector
from adcc.checking.holding import Diverged, Recording
from adcc.frontend.loading import users_files
from adcc.rules import Rules

_INNER_DERIVATIVES = {"grad", "vjp", "jvp", "jit"}
_LEAST_PATIENCE, _PATIENCE = 10.0, 100  # in seconds, and in times the first run


class Survey:
    """One run at the given arguments, to learn what is on the function's path."""

    def __init__(self, function: FunctionType, case: Case) -> None:
        self.function, self._codes = function, dict[int, CodeType]()
        arguments, profiler, start = case.arguments(case.point), sys.getprofile(), time.process_time()
        sys.setprofile(self._note)
        try:
            with suppress(Exception, SystemExit):
                case.call(function, arguments)
        finally:
            sys.setprofile(profiler)
        self.patience = max(_LEAST_PATIENCE, _PATIENCE * (time.process_time() - start))
        files = set(map(str, users_files()))
        own = {key: code for key, code in self._codes.items() if code.co_filename in files}
        self._names = {name for code in own.values() for name in code.co_names}
        marked = [each for each in gc.get_objects() if type(each) is Rules and id(code_of(each)) in own]
        self.rules: list[Rules] = sorted(
            marked, key=lambda each: (code_of(each).co_filename, code_of(each).co_firstlineno)
        )
        self.held = [cast("FunctionType", each.function) for each in self.rules if each.inactive]
        self.held += [cast("FunctionType", adcc.stop_gradient)] * (id(adcc.stop_gradient.__code__) in self._codes)
        self.is_narrow = bool(case.is_narrow.any() or self._names & {"float32", "complex64", "f32"})
        self.has_inner_derivatives = bool(self._names & _INNER_DERIVATIVES)

    def _note(self, frame: FrameType, event: str, _: Any) -> None:
        if event == "call":
            self._codes[id(frame.f_code)] = frame.f_code

    @property
    def can_widen_casts(self) -> bool:
        """Not where the model asks for the precision of float32, nor where the compiler runs and needs the real one."""
        return "float32" in self._names and "finfo" not in self._names and not self.has_inner_derivatives


def code_of(rules: Rules) -> CodeType:
    return cast("FunctionType", rules.function).__code__


def run(function: Any, case: Case, point: Vector, *, wide: bool = False) -> Outputs:
    arguments = case.arguments(point, wide=wide)
    return case.outputs(case.call(function, arguments), arguments)


class Reference:
    """The function that the derivatives at one point are of: in float64, and with its inactive values held."""

    def __init__(self, survey: Survey, case: Case, point: Vector) -> None:
        self._survey, self._case, self._recording = survey, case, Recording(survey.held)
        self.outputs = self(point)

    def __call__(self, point: Vector) -> Outputs | None:
        """None where the function fails, never ends, or leaves the path on which its values were recorded."""
        widening = _float32_widened() if self._survey.can_widen_casts else nullcontext()
        try:
            with _at_most(self._survey.patience), widening, self._recording.run():
                return run(self._survey.function, self._case, point, wide=True)
        except (Exception, SystemExit, Diverged):
            return None


@contextmanager
def _float32_widened() -> Iterator[None]:
    """The rounding of a model's own casts would drown the differences."""
    narrow = np.float32
    vars(np)["float32"] = np.float64
    try:
        yield
    finally:
        vars(np)["float32"] = narrow


@contextmanager
def _at_most(seconds: float) -> Iterator[None]:
    """Of CPU time. A loop that ends at the given arguments need not end a step away from them."""

    def give_up(*_: Any) -> None:
        raise Diverged

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    usual = signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, usual)
