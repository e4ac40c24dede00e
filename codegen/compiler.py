"""Finds and runs the C compiler that links for a target: the user's, the system's, or that of the package `ziglang`."""

from __future__ import annotations

import importlib.util
import os
import shlex
import shutil
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

from adcc.codegen.errors import ToolchainError
from adcc.codegen.platforms import LINUX, MACOS
from adcc.codegen.scratch import NO_ROOM, ROOM_HINT, temporary_folder
from adcc.codegen.target import Target

_ZIG = "run `pip install 'adcc-compiler[zig]'`"
_OWN_PACKAGES = {
    LINUX: "`apt install gcc libc6-dev`, `dnf install gcc` or `conda install c-compiler`",
    MACOS: "`xcode-select --install`",
}
_CROSS_PACKAGES = {
    "aarch64": "`apt install gcc-aarch64-linux-gnu libc6-dev-arm64-cross`",
    "x86_64": "`apt install gcc-x86-64-linux-gnu libc6-dev-amd64-cross`",
}


class Compiler:
    """$CC, unless the target is foreign and $CC says that it is for another; else the usual name; else zig."""

    def __init__(self, target: Target | None = None) -> None:
        self._target = target = target or Target.named(None)
        self.is_zig = False
        names, self.hint = _usual(target)
        try:
            self.command = shlex.split(os.environ.get("CC", ""))
        except ValueError as error:
            message = f"cannot read the environment variable CC: {str(error).lower()}"
            raise ToolchainError(message, hint="quote its words as a shell would, or unset it") from None
        if self.command and os.sep in self.command[0]:
            self.command[0] = os.path.abspath(self.command[0])
        if self.command and (not target.is_foreign or target.matches(self.run("-dumpmachine").stdout or target.triple)):
            return
        if found := next(filter(shutil.which, names), None):
            self.command = [found]
        elif zig := find_zig():
            # Left alone, it would add checks for undefined behaviour, and debug information that names its folders.
            self.command, self.is_zig = [zig, "cc", "-target", _zig_triple(target), "-O2", "-g0"], True
        else:
            raise ToolchainError(f"found no C compiler to link for {target.triple}", hint=self.hint)

    def run(self, *arguments: str | Path, folder: str | None = None) -> subprocess.CompletedProcess[str]:
        return self._run([*self.command, *arguments], folder)

    def archive(self, library: str, *objects: str, folder: str) -> subprocess.CompletedProcess[str]:
        """With no dates in it, so that equal builds give equal files."""
        format = "darwin" if self._target.platform is MACOS else "gnu"
        tool = [self.command[0], "ar", f"--format={format}"] if self.is_zig else ["ar"]
        return self._run([*tool, "rcs", library, *objects], folder)

    def _run(self, command: Sequence[str | Path], folder: str | None) -> subprocess.CompletedProcess[str]:
        with temporary_folder() as scratch:
            variables = os.environ | {"LC_ALL": "C", "ZERO_AR_DATE": "1"}  # its messages are searched
            variables |= _zig_caches(scratch) if self.is_zig else {}
            try:
                done = subprocess.run(
                    command, cwd=folder, env=variables, capture_output=True, text=True, errors="replace"
                )
            except OSError as error:
                message = f"cannot run the C compiler '{command[0]}': {error.strerror}"
                raise ToolchainError(message, hint=self.hint) from None
        if cause := _lack_of_room(done):
            message = f"'{command[0]}' cannot write its files: {cause}\n{done.stderr}"
            raise ToolchainError(message.rstrip(), hint=ROOM_HINT)
        return done


def _lack_of_room(done: subprocess.CompletedProcess[str]) -> str | None:
    too_large = signal.strsignal(signal.SIGXFSZ)
    if done.returncode == -signal.SIGXFSZ:
        return too_large
    causes = (*map(os.strerror, NO_ROOM), too_large, "NoSpaceLeft")  # the last is zig's word
    return next((cause for cause in causes if done.returncode and cause and cause in done.stderr), None)


def _usual(target: Target) -> tuple[list[str], str]:
    """The names of the system's compiler for a target, and the ways to get a compiler."""
    if not target.is_foreign:
        names, packages = ["cc"], _OWN_PACKAGES[target.platform]
    elif target.platform is LINUX:
        names = [f"{target.architecture}-linux-gnu-gcc", f"{target.triple}-gcc"]
        packages = _CROSS_PACKAGES[target.architecture]
    else:
        return [], f"{_ZIG}, or name a C compiler for {target.platform.name} in the environment variable CC"
    return names, f"install a C compiler ({packages}), name one in the environment variable CC, or {_ZIG}"


def find_zig() -> str | None:
    package = importlib.util.find_spec("ziglang")
    program = Path(package.origin).with_name("zig") if package and package.origin else None
    return str(program) if program and program.is_file() else None


def _zig_triple(target: Target) -> str:
    """For this machine it names the C library that is here, which a user's shared libraries may need."""
    system = target.platform.zig
    if not target.is_foreign and target.platform is LINUX:
        try:
            system = f"linux-gnu.{(os.confstr('CS_GNU_LIBC_VERSION') or '').split()[1]}"
        except (ValueError, OSError, IndexError):
            system = "linux-musl"
    return f"{target.architecture}-{system}"


def _zig_caches(scratch: str) -> dict[str, str]:
    """zig compiles a target's C library on first use, which is worth keeping. Nothing of the model's is.

    Where its usual folder cannot be written, zig would fail; then each link pays for that library again.
    """
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    lasting = os.path.abspath(os.environ.get("ZIG_GLOBAL_CACHE_DIR") or os.path.join(home, "zig"))
    try:
        os.makedirs(lasting, exist_ok=True)
    except OSError:
        lasting = scratch
    return {"ZIG_GLOBAL_CACHE_DIR": lasting if os.access(lasting, os.W_OK) else scratch, "ZIG_LOCAL_CACHE_DIR": scratch}
