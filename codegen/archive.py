"""Turns object code into a static library. For ELF files the format is simple, so no `ar` is needed."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from adcc.codegen.compiler import Compiler
from adcc.codegen.errors import ToolchainError
from adcc.codegen.linker import Linked
from adcc.codegen.platforms import LINUX
from adcc.codegen.scratch import temporary_folder
from adcc.codegen.target import Target

_MAGIC = b"!<arch>\n"
_SECTION, _SYMBOL = struct.Struct("<IIQQQQIIQQ"), struct.Struct("<IBBHQQ")
_SYMBOL_TABLE, _GROUP = 2, 17


def link_static(objects: Sequence[bytes], prefix: str, target: Target, linked: Sequence[Linked] = ()) -> bytes:
    """An archive whose global symbols all start with `prefix_`. Of `linked`, shared libraries are left to the host."""
    included = [each for each in linked if each.path.suffix in (".c", ".o", ".a")]
    if target.platform is not LINUX:
        if included:  # their symbols could not be kept apart from the host's
            message = f"a static library for {target.platform.name} cannot include {included[0].path.name}"
            raise ToolchainError(message, hint=f"build {target.platform.library.format('grad')} instead")
        return _archived_by_tool(objects, target)
    if included:
        objects = [_Object(_merged(objects, included, target)).with_prefix(f"{prefix}_".encode())]
    return _archive(objects)


def _archived_by_tool(objects: Sequence[bytes], target: Target) -> bytes:
    compiler, names = Compiler(target), [f"adcc{k}.o" for k in range(len(objects))]
    with temporary_folder() as folder:
        for name, code in zip(names, objects, strict=True):
            Path(folder, name).write_bytes(code)
        done = compiler.archive("library.a", *names, folder=folder)
        if done.returncode != 0:
            raise ToolchainError(f"cannot write the static library\n{done.stderr}".rstrip(), hint=compiler.hint)
        return Path(folder, "library.a").read_bytes()


def _merged(objects: Sequence[bytes], linked: Sequence[Linked], target: Target) -> bytes:
    """One object, in which the calls of the user's C functions are bound to their definitions."""
    compiler, files = Compiler(target), {each.path: each.object_code for each in linked}
    with temporary_folder() as folder:
        inputs = []
        for k, (path, code) in enumerate([*((Path(), code) for code in objects), *files.items()]):
            inputs.append(str(path) if code is None else f"{k}.o")
            if code is not None:
                Path(folder, inputs[-1]).write_bytes(code)
        group = ["-Wl,--start-group", *inputs, "-Wl,--end-group"]
        done = compiler.run("-r", "-nostdlib", "-Wl,-z,noexecstack", "-o", "merged.o", *group, folder=folder)
        if done.returncode != 0:
            message = f"the linker '{compiler.command[0]}' failed\n{done.stderr}".rstrip()
            raise ToolchainError(message, hint="each linked file must be for this target")
        return Path(folder, "merged.o").read_bytes()


def _archive(objects: Sequence[bytes]) -> bytes:
    """In GNU's format: an index of the symbols, and then the members."""
    members = [_member(f"adcc{k}.o/", code) for k, code in enumerate(objects)]
    symbols = [(k, each.name) for k, code in enumerate(objects) for each in _Object(code).symbols() if each.is_export]

    def index(starts: Sequence[int]) -> bytes:
        numbers = struct.pack(f">{1 + len(symbols)}I", len(symbols), *(starts[k] for k, _ in symbols))
        return _member("/", numbers + b"".join(name + b"\0" for _, name in symbols))

    first = len(_MAGIC + index([0] * len(members)))
    return b"".join([_MAGIC, index(list(accumulate(map(len, members), initial=first))), *members])


def _member(name: str, content: bytes) -> bytes:
    """Its date, owner and group are 0, so that equal builds give equal files."""
    padded = content + b"\0" * (len(content) % 2)
    return f"{name:16}{0:<12}{0:<6}{0:<6}{644:<8}{len(padded):<10}`\n".encode() + padded


class _Section(NamedTuple):
    name: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


class _Symbol(NamedTuple):
    name: bytes
    offset: int  # of its entry, in the file
    is_export: bool  # defined here, and not local


class _Object:
    """As much of a relocatable ELF file as its symbols' names need."""

    def __init__(self, code: bytes) -> None:
        self._code = code
        self._start, count = struct.unpack_from("<Q12xH", code, 0x28)
        count = count or self._section(0).size  # a count too large for its field is kept there
        self._sections = [self._section(k) for k in range(count)]
        self._table = next(section for section in self._sections if section.type == _SYMBOL_TABLE)
        self._strings = self._sections[self._table.link]

    def _section(self, number: int) -> _Section:
        return _Section(*_SECTION.unpack_from(self._code, self._start + number * _SECTION.size))

    def symbols(self) -> Iterator[_Symbol]:
        for offset in range(self._table.offset, self._table.offset + self._table.size, _SYMBOL.size):
            name, info, _, section, _, _ = _SYMBOL.unpack_from(self._code, offset)
            start = self._strings.offset + name
            yield _Symbol(self._code[start : self._code.index(0, start)], offset, info >> 4 != 0 and section != 0)

    def with_prefix(self, prefix: bytes) -> bytes:
        """Renames what the user's files define, so that it cannot meet another model's or the host's of that name.

        That includes the symbols that name C++'s section groups, of which a linker keeps one for each name.
        """
        code, old = bytearray(self._code), self._strings
        strings = code[old.offset : old.offset + old.size]
        groups = {section.info for section in self._sections if section.type == _GROUP}
        for number, symbol in enumerate(self.symbols()):
            if (symbol.is_export or number in groups) and not symbol.name.startswith(prefix):
                struct.pack_into("<I", code, symbol.offset, len(strings))
                strings += prefix + b"linked." + symbol.name + b"\0"
        new = old._replace(offset=len(code), size=len(strings))
        _SECTION.pack_into(code, self._start + self._table.link * _SECTION.size, *new)
        return bytes(code + strings)
