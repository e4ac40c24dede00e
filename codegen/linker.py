"""Turns object code into a shared library. llvmlite has no linker, so the system's C compiler does it."""

from __future__ import annotations

import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from adcc.codegen.errors import ToolchainError

_INSTALL = (
    "install a C compiler (`apt install gcc libc6-dev`, `dnf install gcc` or `conda install c-compiler`), "
    "or name one in the environment variable CC"
)


def link_shared(object_code: bytes, soname: str, prefix: str) -> bytes:
    """A library that exports only the symbols that start with `prefix_`, and needs only libc and libm."""
    compiler = shlex.split(os.environ.get("CC", "")) or ["cc"]
    if os.sep in compiler[0]:
        compiler[0] = os.path.abspath(compiler[0])
    options = ["-soname", soname, "--version-script=exports.map", "--no-undefined", "--as-needed", "-Bsymbolic"]
    options += ["-z", "noexecstack"]
    command = [*compiler, "-shared", "-o", "library.so", *(word for o in options for word in ("-Xlinker", o))]
    with tempfile.TemporaryDirectory(prefix="adcc-") as folder:
        Path(folder, "library.o").write_bytes(object_code)
        Path(folder, "exports.map").write_text(f"{{ global: {prefix}_*; local: *; }};\n")
        try:
            done = subprocess.run(
                [*command, "library.o", "-lm"], cwd=folder, capture_output=True, text=True, errors="replace"
            )
        except OSError as error:
            raise ToolchainError(f"cannot run the linker '{compiler[0]}': {error.strerror}", hint=_INSTALL) from None
        if done.returncode != 0 or not Path(folder, "library.so").exists():
            raise ToolchainError(f"the linker '{compiler[0]}' failed\n{done.stderr}".rstrip(), hint=_INSTALL)
        return Path(folder, "library.so").read_bytes()
