"""Room for the compiler, which recurses as deeply as a model nests its expressions and calls."""

from __future__ import annotations

import contextlib
import contextvars
import gc
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

_T = TypeVar("_T")
_THREAD = "adcc compiler"
_STACK_BYTES = 512 << 20  # address space; only the pages that are touched take memory
_RECURSION_LIMIT = 100_000
_FRAME_WORDS = 1 << 20
_COLLECT_AFTER = 3_000_000  # new objects
_BUILDING = threading.RLock()


def _in_large_frame(work: Callable[[], _T]) -> _T:
    """CPython keeps frames in small chunks, and maps and unmaps one whenever a call crosses into it. A frame just over
    a power of two in size gets a chunk of twice that, whose other half then serves all the calls below."""
    return work()


_in_large_frame.__code__ = _in_large_frame.__code__.replace(co_stacksize=_FRAME_WORDS)


def one_at_a_time() -> contextlib.AbstractContextManager[object]:
    """A build changes sys.path, sys.modules and the recursion limit. The compiler's thread acts for the holder."""
    return contextlib.nullcontext() if threading.current_thread().name == _THREAD else _BUILDING


def on_deep_stack(work: Callable[[], _T]) -> _T:
    """`work()`, in a thread with a large stack. The cycle collector, which walks all the IR, seldom runs."""
    if threading.current_thread().name == _THREAD:
        return work()
    outcome: Future[_T] = Future()

    def run() -> None:
        try:
            outcome.set_result(_in_large_frame(work))
        except BaseException as error:
            outcome.set_exception(error)

    limit, thresholds = sys.getrecursionlimit(), gc.get_threshold()
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    gc.set_threshold(_COLLECT_AFTER)
    try:
        usual_size = threading.stack_size(_STACK_BYTES)
        try:
            # A daemon, so that Ctrl-C ends a build.
            threading.Thread(target=contextvars.copy_context().run, args=(run,), name=_THREAD, daemon=True).start()
        finally:
            threading.stack_size(usual_size)
        return outcome.result()
    finally:
        sys.setrecursionlimit(limit)
        gc.set_threshold(*thresholds)
