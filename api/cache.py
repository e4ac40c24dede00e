"""The folder in which `adcc.jit` keeps libraries. It only saves time, so no fault of the file system is an error."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from adcc.codegen.scratch import scratch_folder
from adcc.errors import UsageError

_FORMAT = b"adcc jit 1"  # an entry of another format is built again
_MEGABYTES = 512
_OURS = re.compile(r"[0-9a-f]{64}\.so")


class Entry(NamedTuple):
    """On disk the notes follow the library, then come their length, the format and a checksum."""

    library: bytes
    notes: bytes


class Cache:
    def __init__(self) -> None:
        self.limit = _limit()
        self.folder = next(filter(_is_usable, _folders()), None)

    def read(self, key: str) -> Entry | None:
        """None also for an entry that is damaged, or that someone else could have written."""
        if self.folder is None:
            return None
        path = self.folder / f"{key}.so"
        try:
            with open(path, "rb") as file:
                content, private = file.read(), _is_private(os.fstat(file.fileno()))
            os.utime(path)  # the least recently used go first
        except OSError:
            return None
        content, checksum = content[:-32], content[-32:]
        if not private or not content.endswith(_FORMAT) or _checksum(key, content) != checksum:
            return None
        end = len(content) - len(_FORMAT) - 8
        start = end - int.from_bytes(content[end : end + 8])
        return Entry(content[:start], content[start:end])

    def write(self, key: str, entry: Entry) -> None:
        if self.folder is None:
            return
        content = entry.library + entry.notes + len(entry.notes).to_bytes(8) + _FORMAT
        with contextlib.suppress(OSError), scratch_folder(self.folder) as scratch:
            (part := scratch / "entry").touch(0o600)
            part.write_bytes(content + _checksum(key, content))
            os.replace(part, self.folder / f"{key}.so")
        with contextlib.suppress(OSError):  # also after a failure, since a lower limit may make room
            self._trim(self.folder)

    @contextlib.contextmanager
    def turn(self, key: str) -> Iterator[None]:
        """Other processes that want this entry wait here, and so do not build it too. A lock dies with its holder."""
        with contextlib.ExitStack() as stack:
            if self.folder:
                with contextlib.suppress(OSError):
                    fcntl.lockf(
                        stack.enter_context(open(self.folder / "lock", "ab")), fcntl.LOCK_EX, 1, int(key[:7], 16)
                    )
            yield

    def _trim(self, folder: Path) -> None:
        files = []
        for path in folder.iterdir():
            with contextlib.suppress(OSError):  # another process is trimming too
                if _OURS.fullmatch(path.name):
                    status = path.stat()
                    files.append((status.st_mtime_ns, status.st_size, path))
        total = 0
        for _, size, path in sorted(files, reverse=True):
            total += size
            if total > self.limit:
                path.unlink(missing_ok=True)


def _limit() -> int:
    given = os.environ.get("ADCC_CACHE_MB") or str(_MEGABYTES)
    if not re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", given):
        raise UsageError(f"ADCC_CACHE_MB: '{given}' is not a number of megabytes", hint="set it to 512, say")
    return int(float(given) * 1e6)


def _folders() -> Iterator[Path]:
    """One for each user, since $ADCC_CACHE_DIR itself may be shared."""
    home = os.environ.get("XDG_CACHE_HOME", "")
    usual = os.path.join(home if os.path.isabs(home) else os.path.expanduser("~/.cache"), "adcc")
    if given := os.environ.get("ADCC_CACHE_DIR") or (os.path.isabs(usual) and usual):
        yield Path(os.path.abspath(os.path.expanduser(given)), f"user-{os.geteuid()}")
    with contextlib.suppress(FileNotFoundError):  # no temporary folder can be written
        yield Path(tempfile.gettempdir(), f"adcc-cache-{os.geteuid()}")


def _is_usable(folder: Path) -> bool:
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        return _is_private(folder.lstat()) and os.access(folder, os.W_OK | os.X_OK)
    except OSError:
        return False


def _is_private(status: os.stat_result) -> bool:
    return status.st_uid == os.geteuid() and not status.st_mode & 0o022


def _checksum(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()
