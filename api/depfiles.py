"""The Make rule that `--depfile` writes, in the part of Make's syntax that Ninja and CMake read too."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from adcc.codegen.compiler import Compiler
from adcc.codegen.linker import Linked
from adcc.codegen.target import Target
from adcc.errors import UsageError

# Ninja and CMake take no comments, so adcc knows its own files by their layout.
_LAYOUT = re.compile(rb".+:(?: \\\n  .*[^\\\n])+\n(?:\n.+:\n)+")
_UNWRITABLE = re.compile(r"[\0-\x1f\\;|=]")


def depfile_bytes(target: str, sources: Iterable[Path]) -> bytes:
    """Make compares names as text. So `target` stays as the user spelt it, and if that is a relative path, so are the
    sources inside the current folder. Each source also gets an empty rule, so that deleting it stops no build.
    """
    here = Path.cwd()
    near = not os.path.isabs(target)
    paths = (source.relative_to(here) if near and source.is_relative_to(here) else source for source in sources)
    names = [_escaped(str(path)) for path in dict.fromkeys(paths)]
    rule = " \\\n  ".join([f"{_escaped(target)}:", *names])
    return os.fsencode("\n\n".join([rule, *(f"{name}:" for name in names)]) + "\n")


def is_depfile(content: bytes) -> bool:
    return _LAYOUT.fullmatch(content) is not None


def linked_sources(linked: Iterable[Linked], target: Target) -> Iterator[Path]:
    """Each file, and the user's headers that a C file includes."""
    for each in linked:
        yield each.path
        if each.path.suffix == ".c":
            rule = Compiler(target).run("-MM", "-MT", "object", each.path).stdout
            for word in re.findall(r"(?:\\.|[^\s\\])+", rule.partition(":")[2]):
                yield Path(os.path.abspath(re.sub(r"\\([ #:])|\$(\$)", r"\1\2", word)))


def _escaped(name: str) -> str:
    if found := _UNWRITABLE.search(name):
        message = f"--depfile: Make and Ninja have no common way to write the {found[0]!r} in {name!r}"
        raise UsageError(message, hint="rename that file or folder")
    return re.sub(r"[ #:]", r"\\\g<0>", name).replace("$", "$$")
