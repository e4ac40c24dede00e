"""The source of a function that CPython has compiled. Its file may have changed since, and is then of no use."""

from __future__ import annotations
import __future__

import ast
import functools
import linecache
import warnings
from collections.abc import Iterator
from types import CodeType, FunctionType

from adcc.bytecode import read_code
from adcc.ir import limits
from adcc.ir.source import CompileError, Span, source_text

_FUTURE = __future__.annotations.compiler_flag


def source_of(function: FunctionType) -> str:
    """Of its whole file or cell; empty if there is none."""
    code = function.__code__

    def read() -> str:
        text = source_text(code.co_filename, function.__globals__)
        limits.SOURCE.require(len(text), Span(code.co_filename, code.co_firstlineno))
        return text

    if not (source := read()) or str(function.__module__).startswith("adcc.frontend.") or _gives(source, code):
        return source
    if linecache.cache[code.co_filename][1] is not None:  # type: ignore[misc]  # it was read from a file
        del linecache.cache[code.co_filename]
    if _gives(source := read(), code):  # the module has been reloaded
        return source
    raise CompileError(
        f"the source of '{code.co_name}' in {code.co_filename} is not what Python is running",
        hint="the file has changed since it was imported: reload its module, or start Python again",
    )


def _gives(source: str, code: CodeType) -> bool:
    if read_code(code).is_instrumented:
        return True
    ways = ((line, optimize) for optimize in (0, -1) for line in (None, code.co_firstlineno))
    return any(read_code(code).digest in _digests(source, code.co_flags & _FUTURE, *way) for way in ways)


@functools.lru_cache(maxsize=256)
def _digests(source: str, flags: int, line: int | None, optimize: int) -> set[str]:
    """With a `line`, only its top-level statement is compiled, as IPython does. That can give other instructions."""
    try:
        with warnings.catch_warnings(action="ignore"):  # the import has given them
            tree = ast.parse(source)
            if line is not None:
                tree.body = [node for node in tree.body if line <= (node.end_lineno or 0)][:1]
            flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
            return {read_code(code).digest for code in _inside(compile(tree, "", "exec", flags, True, optimize))}
    except (SyntaxError, ValueError):
        return set()


def _inside(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _inside(constant)
