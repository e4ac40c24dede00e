"""Room for the compiler, which recurses as deeply as a model nests its expressions and calls."""

from __future__ import annotations

import gc
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

_T = TypeVar("_T")
_STACK_BYTES = 512 << 20  # address space; only the pages that are touched take memory
_RECURSION_LIMIT = 100_000


def on_deep_stack(work: Callable[[], _T]) -> _T:
    """`work()`, in a thread with a large stack. The cycle collector is off: it would walk the IR again and again."""
    outcome: Future[_T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    limit, collecting = sys.getrecursionlimit(), gc.isenabled()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    gc.disable()
    try:
        usual_size = threading.stack_size(_STACK_BYTES)
        try:
            threading.Thread(target=run, name="adcc", daemon=True).start()  # a daemon, so that Ctrl-C ends a build
        finally:
            threading.stack_size(usual_size)
        return outcome.result()
    finally:
        sys.setrecursionlimit(limit)
        if collecting:
            gc.enable()
