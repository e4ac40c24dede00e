"""Room for the compiler, which recurses as deeply as a model nests its expressions and calls."""

from __future__ import annotations

import contextlib
import contextvars
import gc
import os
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
_building = threading.RLock()  # for a whole build, with the import of its model
_compiling = threading.RLock()  # while the compiler's thread works
_usual_limits: list[int] = []  # of recursion, while it is raised for that thread


def _in_large_frame(work: Callable[[], _T]) -> _T:
    """CPython keeps frames in small chunks, and maps and unmaps one whenever a call crosses into it. A frame just over
    a power of two in size gets a chunk of twice that, whose other half then serves all the calls below."""
    return work()


_in_large_frame.__code__ = _in_large_frame.__code__.replace(co_stacksize=_FRAME_WORDS)


def one_at_a_time() -> contextlib.AbstractContextManager[object]:
    """A build changes sys.path, sys.modules and the recursion limit. The compiler's thread acts for the holder."""
    return contextlib.nullcontext() if _is_compiler() else _building


def recursion_limit() -> int:
    """The program's own, which compiled recursion honours."""
    return (_usual_limits[:1] or [sys.getrecursionlimit()])[0]


def on_deep_stack(work: Callable[[], _T]) -> _T:
    """`work()`, in a thread with a large stack. The cycle collector, which walks all the IR, seldom runs."""
    if _is_compiler():
        return work()
    with _compiling:
        return _in_new_thread(work)


def _is_compiler() -> bool:
    return threading.current_thread().name == _THREAD


def _in_new_thread(work: Callable[[], _T]) -> _T:
    outcome: Future[_T] = Future()

    def run() -> None:
        try:
            outcome.set_result(_in_large_frame(work))
        except BaseException as error:
            outcome.set_exception(error)

    limit, thresholds = sys.getrecursionlimit(), gc.get_threshold()
    _usual_limits.append(limit)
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
        _usual_limits.pop()
        gc.set_threshold(*thresholds)


def _before_fork() -> None:
    """A child has no other threads, so it would wait for ever for a lock that the compiler's holds, in llvmlite say."""
    if not _is_compiler():
        _compiling.acquire()


def _after_fork() -> None:
    if not _is_compiler():
        _compiling.release()


def _in_child() -> None:
    global _building
    _building = threading.RLock()
    _after_fork()


os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_child)
