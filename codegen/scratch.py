"""Folders for files under way. A killed process cannot remove its own, so the next one to make a folder there does."""

from __future__ import annotations

import errno
import fcntl
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from adcc.codegen.errors import ToolchainError

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
ROOM_HINT = "make room in the temporary folder, or name another in the environment variable TMPDIR"
_PREFIX = ".adcc-scratch-"
_OURS = re.compile(re.escape(_PREFIX) + r"\w{8}")


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """It is in use for as long as its lock is held, and a lock dies with its holder."""
    _sweep(parent)
    while True:
        folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
        with ExitStack() as stack:
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            try:
                stack.enter_context(_claimed(folder))
            except (FileNotFoundError, BlockingIOError):
                continue  # another process took it for abandoned, in the moment before it was locked
            except OSError as error:
                if error.errno in NO_ROOM:
                    raise  # any other means a file system without locks, where nothing is swept either
            yield folder
            return


@contextmanager
def temporary_folder() -> Iterator[str]:
    """A scratch folder in the system's place for them. A lack of room there is reported as such."""
    place, made = os.environ.get("TMPDIR") or "/tmp", False
    try:
        with scratch_folder(Path(place := tempfile.gettempdir())) as folder:
            made = True
            yield str(folder)
    except OSError as error:
        if made and error.errno not in NO_ROOM:
            raise
        message = f"cannot write to the temporary folder {place}: {error.strerror}"
        raise ToolchainError(message, hint=ROOM_HINT) from None


@contextmanager
def _claimed(folder: Path) -> Iterator[None]:
    with open(folder / "lock", "ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if not os.path.samestat(os.fstat(lock.fileno()), os.stat(lock.name)):
            raise FileNotFoundError(lock.name)
        yield


def _sweep(parent: Path) -> None:
    with suppress(OSError):
        for name in filter(_OURS.fullmatch, os.listdir(parent)):
            folder = parent / name
            with suppress(OSError):
                if folder.lstat().st_uid == os.geteuid() and not folder.is_symlink():
                    with _claimed(folder):
                        shutil.rmtree(folder)
