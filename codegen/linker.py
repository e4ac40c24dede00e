"""Turns object code into a shared library. llvmlite has no linker, so the system's C compiler does it."""

from __future__ import annotations

import hashlib
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from adcc.codegen.errors import ToolchainError, UnresolvedSymbols
from adcc.codegen.target import Target

_INSTALL = (
    "install a C compiler (`apt install gcc libc6-dev`, `dnf install gcc` or `conda install c-compiler`), "
    "or name one in the environment variable CC"
)
_CROSS_PACKAGES = {
    "aarch64": "gcc-aarch64-linux-gnu libc6-dev-arm64-cross",
    "x86_64": "gcc-x86-64-linux-gnu libc6-dev-amd64-cross",
}
_SHARED = re.compile(r".+\.so(\.\d+)*")
_UNDEFINED = re.compile(r"undefined (?:reference to [`']|symbol: )([^'\s]+)")
_LINKABLE = "give the path of a .c, .o, .a or .so file, or a library's name, such as gsl for libgsl.so"


class Compiler:
    """$CC, unless the target is foreign and $CC says that it is for another; else the usual name."""

    def __init__(self, target: Target | None = None) -> None:
        self.hint = _INSTALL
        self.command = shlex.split(os.environ.get("CC", ""))
        if self.command and os.sep in self.command[0]:
            self.command[0] = os.path.abspath(self.command[0])
        if target is None or not target.is_foreign:
            self.command = self.command or ["cc"]
            return
        self.hint = (
            f"install a C compiler for {target.architecture} (`apt install {_CROSS_PACKAGES[target.architecture]}`), "
            "or name one in the environment variable CC"
        )
        if not self.command or not target.shares_architecture(self.run("-dumpmachine").stdout or target.triple):
            names = [f"{target.architecture}-linux-gnu-gcc", f"{target.triple}-gcc"]
            self.command = [next(filter(shutil.which, names), names[0])]

    def run(self, *arguments: str | Path, folder: str | None = None) -> subprocess.CompletedProcess[str]:
        english = os.environ | {"LC_ALL": "C"}  # its messages are searched
        try:
            return subprocess.run(
                [*self.command, *arguments], cwd=folder, env=english, capture_output=True, text=True, errors="replace"
            )
        except OSError as error:
            message = f"cannot run the C compiler '{self.command[0]}': {error.strerror}"
            raise ToolchainError(message, hint=self.hint) from None


class Linked(NamedTuple):
    """A file that a library is linked with."""

    path: Path
    digest: str
    object_code: bytes | None = None  # if it is C source
    exports: tuple[str, ...] = ()  # what the library exports of it, beside the symbols with its prefix


def find_linked(given: str, target: Target) -> Linked:
    """What one `--link` names."""
    compiler = Compiler(target)
    is_path = os.sep in given or given.endswith((".c", ".o", ".a")) or _SHARED.fullmatch(given)
    path = Path(os.path.abspath(given)) if is_path else _find_library(given, compiler)
    if path.suffix not in (".c", ".o", ".a") and not _SHARED.fullmatch(path.name):
        raise ToolchainError(f"--link: cannot tell what kind of file '{given}' is", hint=_LINKABLE)
    try:
        content = path.read_bytes()
    except OSError as error:
        raise ToolchainError(f"--link: cannot read '{given}': {error.strerror}", hint=_LINKABLE) from None
    object_code = _compile(path, compiler) if path.suffix == ".c" else None
    return Linked(path, hashlib.sha256(object_code or content).hexdigest(), object_code)


def linked_source(name: str, text: str, exports: Iterable[str], target: Target) -> Linked:
    """C that adcc has written."""
    compiler = Compiler(target)
    with tempfile.TemporaryDirectory(prefix="adcc-") as folder:
        Path(folder, name).write_text(text, "utf-8", "backslashreplace")
        done = compiler.run("-O2", "-fPIC", "-fno-strict-aliasing", "-c", name, "-o", "source.o", folder=folder)
        if done.returncode != 0 or not Path(folder, "source.o").exists():
            raise ToolchainError(f"cannot compile {name}\n{done.stderr}".rstrip(), hint=compiler.hint)
        object_code = Path(folder, "source.o").read_bytes()
    return Linked(Path(name), hashlib.sha256(object_code).hexdigest(), object_code, tuple(exports))


def _find_library(name: str, compiler: Compiler) -> Path:
    files = [f"lib{name}.so", f"lib{name}.a"]
    listed = ":".join(os.environ.get(variable, "") for variable in ("LIBRARY_PATH", "LD_LIBRARY_PATH"))
    places = [Path(folder, file) for folder in listed.split(":") if folder for file in files]
    places += [Path(compiler.run(f"-print-file-name={file}").stdout.strip()) for file in files]  # or else "./file"
    places += [Path("/usr/local/lib", file) for file in files]
    for place in filter(os.path.isfile, places):
        return place.parent.resolve() / place.name
    raise ToolchainError(f"--link: cannot find {' or '.join(files)}", hint=_LINKABLE)


def _compile(source: Path, compiler: Compiler) -> bytes:
    with tempfile.TemporaryDirectory(prefix="adcc-") as folder:
        output = Path(folder, "source.o")
        done = compiler.run("-O2", "-fPIC", "-c", source, "-o", output)
        if done.returncode != 0 or not output.exists():
            hint = "correct it; if it needs other options, compile it with -fPIC and link the .o file"
            raise ToolchainError(f"--link: cannot compile {source.name}\n{done.stderr}".rstrip(), hint=hint)
        return output.read_bytes()


def link_shared(
    object_code: bytes, soname: str, prefix: str, target: Target | None = None, linked: Sequence[Linked] = ()
) -> bytes:
    """A library that exports only the symbols that start with `prefix_`, and needs only libc, libm and `linked`."""
    compiler, files = Compiler(target), {each.path: each for each in linked}
    options = ["-soname", soname, "--version-script=exports.map", "--no-undefined", "--as-needed", "-Bsymbolic"]
    options += ["-z", "noexecstack"]
    shared = [path for path in files if _SHARED.fullmatch(path.name)]
    for place in dict.fromkeys([*(str(path.parent) for path in shared), *["$ORIGIN"] * bool(shared)]):
        options += ["-rpath", place]
    with tempfile.TemporaryDirectory(prefix="adcc-") as folder:
        Path(folder, "library.o").write_bytes(object_code)
        exports = [f"{prefix}_*", *(symbol for each in linked for symbol in each.exports)]
        Path(folder, "exports.map").write_text(f"{{ global: {'; '.join(exports)}; local: *; }};\n")
        inputs = [_input(each, Path(folder, f"{k}-{each.path.stem}.o")) for k, each in enumerate(files.values())]
        group = [
            "-Wl,--start-group",
            *map(str, inputs),
            "-lm",
            "-lpthread",
            "-Wl,--end-group",
        ]  # so that their order does not matter
        done = compiler.run("-shared", "-o", "library.so", *_for_linker(options), "library.o", *group, folder=folder)
        if done.returncode != 0 or not Path(folder, "library.so").exists():
            if symbols := _UNDEFINED.findall(done.stderr):
                raise UnresolvedSymbols(list(dict.fromkeys(symbols)))
            hint = "each linked file must be for this target, and compiled with -fPIC" if linked else compiler.hint
            raise ToolchainError(f"the linker '{compiler.command[0]}' failed\n{done.stderr}".rstrip(), hint=hint)
        if shared:
            _require_loadable(compiler, folder, shared)
        return Path(folder, "library.so").read_bytes()


def _input(linked: Linked, scratch: Path) -> Path:
    if linked.object_code is None:
        return linked.path
    scratch.write_bytes(linked.object_code)
    return scratch


def _for_linker(options: Iterable[str]) -> list[str]:
    return [word for option in options for word in ("-Xlinker", option)]


def _require_loadable(compiler: Compiler, folder: str, shared: Sequence[Path]) -> None:
    """Only for a program does the linker follow what libraries need, as the dynamic loader will."""
    options = ["-e", "0", "--no-as-needed", *(word for path in shared for word in ("-rpath-link", str(path.parent)))]
    done = compiler.run("-nostartfiles", "-o", "program", *_for_linker(options), "library.so", folder=folder)
    if done.returncode != 0:
        hint = "a shared library must be installed under its soname, and what it needs must be linked too"
        raise ToolchainError(f"--link: the library would not load\n{done.stderr}".rstrip(), hint=hint)
