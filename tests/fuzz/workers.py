"""Judges trials in another process, which may crash or hang."""

from __future__ import annotations

import faulthandler
import gc
import multiprocessing
import os
import resource
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from multiprocessing.connection import Connection
from pathlib import Path

from verdicts import Outcome, Verdict

_LIFETIME = 2500  # trials; libraries stay loaded, and constants interned
_MOST_BYTES = 6 << 30
_ASLEEP = 900  # seconds on the clock in which a process gets no CPU time at all: it is not slow, but deadlocked


class Worker:
    """With `compiler`, the process imports the `adcc` package in that folder. `seconds` of CPU time make a hang."""

    def __init__(self, compiler: Path | None = None, seconds: float = 120) -> None:
        self.path = [*filter(None, [compiler]), Path(__file__).parents[1]]
        self.seconds, self.process = seconds, None

    def judge(self, trials: Sequence) -> list[Verdict]:
        """If trials that share a library fail, each is tried alone."""
        verdicts = self._ask(trials)
        if len(trials) == 1 or not any(verdict.is_bad for verdict in verdicts):
            return verdicts
        alone = [self._ask([trial])[0] if old.is_bad else old for trial, old in zip(trials, verdicts, strict=True)]
        return alone if any(verdict.is_bad for verdict in alone) else verdicts

    def _ask(self, trials: Sequence) -> list[Verdict]:
        if self.process is None or self.served >= _LIFETIME:
            self._start()
        self.served += len(trials)
        try:
            self.connection.send((trials, self.seconds))
            if self._answers():
                return self.connection.recv()
            status = -signal.SIGPROF
        except (EOFError, OSError):
            status = self.process.wait()
        if status == -signal.SIGINT:
            raise KeyboardInterrupt
        report = (Path(self.folder.name) / "errors").read_text(errors="replace")[-4000:]
        self.close()
        cause = "a hang" if status == -signal.SIGPROF else f"a crash with status {status}"
        return [Verdict(Outcome.FAILED, cause, report)] * len(trials)

    def _answers(self) -> bool:
        """The process ends itself when its CPU time is up, however long a busy machine makes that take."""
        ticks = None
        while not self.connection.poll(_ASLEEP):
            before, ticks = ticks, Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()[11:15]
            if ticks == before:
                return False
        return True

    def _start(self) -> None:
        self.close()
        (self.connection, theirs), self.folder, self.served = multiprocessing.Pipe(), tempfile.TemporaryDirectory(), 0
        variables = {
            "PYTHONPATH": os.pathsep.join(map(str, self.path)),
            "TMPDIR": self.folder.name,  # so that a crash leaves nothing behind
            "ADCC_NUM_THREADS": "3",
            "OPENBLAS_NUM_THREADS": "1",
        }
        with theirs, (Path(self.folder.name) / "errors").open("w") as errors:
            command = [sys.executable, __file__, str(theirs.fileno())]
            self.process = subprocess.Popen(
                command, env=os.environ | variables, stderr=errors, pass_fds=[theirs.fileno()]
            )

    def close(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.wait()
            self.connection.close()
            self.folder.cleanup()
            self.process = None

    def __enter__(self) -> Worker:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _serve(connection: Connection) -> None:
    from judging import judge

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    faulthandler.enable()
    faulthandler.register(signal.SIGPROF, chain=True)  # says where it hangs, and then dies
    resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))
    gc.disable()
    spent = 0.0
    while True:
        trials, seconds = connection.recv()
        signal.setitimer(signal.ITIMER_PROF, seconds)
        verdicts = judge(trials)
        gc.collect()
        gc.freeze()  # what is left is caches, which need not be walked again
        last, spent = spent, sum(os.times()[:4])  # with the linker's
        connection.send([verdict._replace(seconds=(spent - last) / len(trials)) for verdict in verdicts])


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
