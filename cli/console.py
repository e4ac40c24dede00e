"""What a command says on the standard error while it works: progress, warnings and details."""

from __future__ import annotations

import enum
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from adcc import progress
from adcc.cli.colours import MESSAGES, is_terminal, painted

_PATIENCE = 2.0  # seconds before any progress is shown
_REDRAW = 0.2
_ERASE = "\r\x1b[K"


class Verbosity(enum.Enum):
    QUIET = enum.auto()
    NORMAL = enum.auto()
    VERBOSE = enum.auto()


class Console:
    def __init__(self, verbosity: Verbosity) -> None:
        self.verbosity, self._stream = verbosity, sys.stderr
        self._lock, self._is_drawn = threading.RLock(), False
        self._stage: str | None = None
        self._start = self._stage_start = time.monotonic()

    def say(self, message: str) -> None:
        self._write(painted(message, MESSAGES, self._stream) + "\n")

    def warn(self, message: str) -> None:
        if self.verbosity is not Verbosity.QUIET:
            self.say(message)

    def detail(self, message: str) -> None:
        if self.verbosity is Verbosity.VERBOSE:
            self.say(f"adcc: {message}")

    @contextmanager
    def following_stages(self) -> Iterator[None]:
        done = threading.Event()
        ticker = threading.Thread(target=self._tick, args=(done,), daemon=True)
        ticker.start()
        try:
            with progress.listening(self._begin):
                yield
            self._begin(None)
            self.detail(f"{time.monotonic() - self._start:6.2f} s  in all")
        finally:
            done.set()
            ticker.join()
            self._write("")

    def _begin(self, stage: str | None) -> None:
        now = time.monotonic()
        if self._stage is not None:
            self.detail(f"{now - self._stage_start:6.2f} s  {self._stage}")
        self._stage, self._stage_start = stage, now

    def _tick(self, done: threading.Event) -> None:
        """A terminal has one line that changes. A log gets a line each time that the wait has doubled."""
        pause = _PATIENCE
        while self.verbosity is not Verbosity.QUIET and not done.wait(pause):
            elapsed = time.monotonic() - self._start
            line = f"adcc: {self._stage or 'starting'} ({elapsed:.0f} s)"
            if is_terminal(self._stream):
                self._draw(line)
                pause = _REDRAW
            else:
                self._write(line + "\n")
                pause = elapsed

    def _draw(self, line: str) -> None:
        with self._lock, suppress(OSError):
            width = os.get_terminal_size(self._stream.fileno()).columns or 80
            self._write(line[: width - 1])  # a line that wraps cannot be erased
            self._is_drawn = True

    def _write(self, text: str) -> None:
        with self._lock, suppress(OSError):  # a build need not fail because nobody reads this
            erase, self._is_drawn = _ERASE * self._is_drawn, False
            self._stream.write(erase + text)
            self._stream.flush()


def shown_path(path: str | os.PathLike[str]) -> str:
    relative = os.path.relpath(path)
    return os.fspath(path) if relative.startswith("..") else relative
