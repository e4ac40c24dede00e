"""Turns object code into a shared library. llvmlite has no linker, so a C compiler does it."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from adcc.codegen.compiler import Compiler
from adcc.codegen.errors import ToolchainError, UnresolvedSymbols
from adcc.codegen.platforms import LINUX, MACOS, WASM
from adcc.codegen.scratch import temporary_folder
from adcc.codegen.target import Target

_SHARED = re.compile(r".+\.(so(\.\d+)*|dylib)")
_UNDEFINED = re.compile(r"""(?:undefined (?:reference to [`']|symbol: )|^ +"(?=\w+", referenced))([^'"\s]+)""", re.M)
_LINKABLE = "give the path of a .c, .o, .a or .so file, or a library's name, such as gsl for libgsl.so"
_WASM_STACK_BYTES = 8 << 20  # as a thread usually has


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
    path = Path(os.path.abspath(given)) if is_path else _find_library(given, compiler, target)
    if path.suffix not in (".c", ".o", ".a") and not _SHARED.fullmatch(path.name):
        raise ToolchainError(f"--link: cannot tell what kind of file '{given}' is", hint=_LINKABLE)
    try:
        content = path.read_bytes()
    except OSError as error:
        raise ToolchainError(f"--link: cannot read '{given}': {error.strerror}", hint=_LINKABLE) from None
    object_code = _compile(path, compiler, target) if path.suffix == ".c" else None
    return Linked(path, hashlib.sha256(object_code or content).hexdigest(), object_code)


def linked_source(name: str, text: str, exports: Iterable[str], target: Target) -> Linked:
    """C that adcc has written."""
    compiler = Compiler(target)
    with temporary_folder() as folder:
        Path(folder, name).write_text(text, "utf-8", "backslashreplace")
        done = compiler.run("-O2", "-fPIC", "-fno-strict-aliasing", "-c", name, "-o", "source.o", folder=folder)
        if done.returncode != 0 or not Path(folder, "source.o").exists():
            raise ToolchainError(f"cannot compile {name}\n{done.stderr}".rstrip(), hint=compiler.hint)
        object_code = Path(folder, "source.o").read_bytes()
    return Linked(Path(name), hashlib.sha256(object_code).hexdigest(), object_code, tuple(exports))


def _find_library(name: str, compiler: Compiler, target: Target) -> Path:
    if compiler.is_zig and target.is_foreign:  # it would find this machine's
        hint = "give the path of a file that was built for the target"
        raise ToolchainError(f"--link: cannot look for the library '{name}' of another target", hint=hint)
    files = [target.platform.library.format(name), f"lib{name}.a"]
    listed = ":".join(os.environ.get(variable, "") for variable in ("LIBRARY_PATH", "LD_LIBRARY_PATH"))
    places = [Path(folder, file) for folder in listed.split(":") if folder for file in files]
    places += [Path(compiler.run(f"-print-file-name={file}").stdout.strip()) for file in files]  # or else "./file"
    places += [Path("/usr/local/lib", file) for file in files]
    for place in filter(os.path.isfile, places):
        return place.parent.resolve() / place.name
    raise ToolchainError(f"--link: cannot find {' or '.join(files)}", hint=_LINKABLE)


def _compile(source: Path, compiler: Compiler, target: Target) -> bytes:
    hidden = ["-fvisibility=hidden"] * (target.platform is MACOS)
    with temporary_folder() as folder:
        output = Path(folder, "source.o")
        done = compiler.run("-O2", "-fPIC", *hidden, "-c", source, "-o", output)
        if done.returncode != 0 or not output.exists():
            hint = "correct it; if it needs other options, compile it with -fPIC and link the .o file"
            raise ToolchainError(f"--link: cannot compile {source.name}\n{done.stderr}".rstrip(), hint=hint)
        return output.read_bytes()


class _Link(NamedTuple):
    """What the options of a link depend on. Each platform has a function for them, which may write to `folder`."""

    folder: Path
    name: str
    exports: list[str]  # the first is a pattern
    inputs: list[str]
    shared: list[Path]


def link_shared(
    object_code: bytes, soname: str, prefix: str, target: Target | None = None, linked: Sequence[Linked] = ()
) -> bytes:
    """A library that exports only the symbols that start with `prefix_`, and needs only libc, libm and `linked`."""
    target = target or Target.named(None)
    compiler, files = Compiler(target), {each.path: each for each in linked}
    shared = [path for path in files if _SHARED.fullmatch(path.name)]
    exports = [f"{prefix}_*", *(symbol for each in linked for symbol in each.exports)]
    with temporary_folder() as folder:
        Path(folder, "library.o").write_bytes(object_code)
        inputs = [_input(each, folder, f"{k}-{each.path.stem}.o") for k, each in enumerate(files.values())]
        options = _OPTIONS[target.platform](_Link(Path(folder), soname, exports, inputs, shared))
        output = Path(folder, f"library{target.platform.endings[0]}")
        done = compiler.run("-o", output.name, "library.o", *options, folder=folder)
        # Of a call that disagrees with its callee, WebAssembly's linker only warns, and makes it a trap.
        if done.returncode != 0 or not output.exists() or "signature mismatch" in done.stderr:
            if symbols := _UNDEFINED.findall(done.stderr):
                names = (symbol.removeprefix(target.platform.symbol_prefix) for symbol in symbols)
                raise UnresolvedSymbols(list(dict.fromkeys(names)))
            hint = "each linked file must be for this target, and compiled with -fPIC" if linked else compiler.hint
            raise ToolchainError(f"the linker '{compiler.command[0]}' failed\n{done.stderr}".rstrip(), hint=hint)
        if shared and target.platform is LINUX and not compiler.is_zig:  # the others do not follow them
            _require_loadable(compiler, folder, shared)
        return output.read_bytes()


def _elf_options(link: _Link) -> list[str]:
    (link.folder / "exports.map").write_text(f"{{ global: {'; '.join(link.exports)}; local: *; }};\n")
    options = ["-soname", link.name, "--version-script=exports.map", "--no-undefined", "--as-needed", "-Bsymbolic"]
    options += ["-z", "noexecstack", *_search_paths(link.shared, "$ORIGIN")]
    group = ["-Wl,--start-group", *link.inputs, "-lm", "-lpthread", "-Wl,--end-group"]  # so that order does not matter
    return ["-shared", *_for_linker(options), *group]


def _mach_o_options(link: _Link) -> list[str]:
    """zig ignores the list, but adcc's code has no other global symbols, and that of users' C files is hidden."""
    (link.folder / "exports.txt").write_text("".join(f"_{symbol}\n" for symbol in link.exports))
    options = ["-install_name", f"@rpath/{link.name}", "-exported_symbols_list", "exports.txt", "-dead_strip"]
    return ["-dynamiclib", *_for_linker([*options, *_search_paths(link.shared, "@loader_path")]), *link.inputs]


def _wasm_options(link: _Link) -> list[str]:
    """A host that is not C has no other way to get memory, or to flush what was printed."""
    exported = (f"--export={symbol}" for symbol in ("malloc", "free", "fflush", *link.exports[1:]))
    options = [*exported, "-z", f"stack-size={_WASM_STACK_BYTES}"]
    return ["-mexec-model=reactor", "-rdynamic", "-s", *_for_linker(options), *link.inputs, "-lm"]


_OPTIONS = {LINUX: _elf_options, MACOS: _mach_o_options, WASM: _wasm_options}


def _search_paths(shared: Sequence[Path], beside: str) -> list[str]:
    places = dict.fromkeys([*(str(path.parent) for path in shared), *[beside] * bool(shared)])
    return [word for place in places for word in ("-rpath", place)]


def _input(linked: Linked, folder: str, name: str) -> str:
    if linked.object_code is None:
        return str(linked.path)
    Path(folder, name).write_bytes(linked.object_code)
    return name


def _for_linker(options: Iterable[str]) -> list[str]:
    return [word for option in options for word in ("-Xlinker", option)]


def _require_loadable(compiler: Compiler, folder: str, shared: Sequence[Path]) -> None:
    """Only for a program does the linker follow what libraries need, as the dynamic loader will."""
    options = ["-e", "0", "--no-as-needed", *(word for path in shared for word in ("-rpath-link", str(path.parent)))]
    done = compiler.run("-nostartfiles", "-o", "program", *_for_linker(options), "library.so", folder=folder)
    if done.returncode != 0:
        hint = "a shared library must be installed under its soname, and what it needs must be linked too"
        raise ToolchainError(f"--link: the library would not load\n{done.stderr}".rstrip(), hint=hint)
