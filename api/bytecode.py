"""What the bytecode of a function says: a digest of it, and the names that it may read."""

from __future__ import annotations

import dis
import functools
import hashlib
import types
from collections.abc import Iterable
from typing import Any, NamedTuple


class Code(NamedTuple):
    """What a function's code, with that of the functions inside it, says."""

    digest: str
    globals: tuple[str, ...]
    imports: tuple[str, ...]  # with a dot in front for each level of a relative one
    words: frozenset[str]  # any of which may name an attribute
    assigns_outside: bool

    @property
    def is_instrumented(self) -> bool:
        """As by pytest, which rewrites asserts. No source gives that code."""
        return any(word.startswith("@py") for word in self.words)


@functools.lru_cache(maxsize=4096)
def read_code(code: types.CodeType) -> Code:
    inner = [read_code(each) for each in code.co_consts if isinstance(each, types.CodeType)]
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    names = [step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
    imports = ["." * steps[k - 2].argval + step.argval for k, step in enumerate(steps) if step.opname == "IMPORT_NAME"]
    words = {word for text in (*code.co_names, *_strings(code.co_consts)) for word in text.split(".")}
    assigns = (
        step.opname.endswith("_GLOBAL") or (step.opname.endswith("_DEREF") and step.argval in code.co_freevars)
        for step in steps
        if step.opname.startswith(("STORE_", "DELETE_"))
    )
    lines = [line for _, _, line in code.co_lines()]
    shape = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags, code.co_firstlineno
    variables = code.co_name, code.co_names, code.co_varnames, code.co_cellvars, code.co_freevars
    whole = code.co_code, code.co_exceptiontable, lines, shape, variables, _literal(code.co_consts)
    return Code(
        hashlib.sha256(ascii(whole).encode()).hexdigest(),
        tuple(dict.fromkeys(filter(str.isidentifier, [*names, *(name for each in inner for name in each.globals)]))),
        (*imports, *(name for each in inner for name in each.imports)),
        frozenset(words.union(*(each.words for each in inner))),
        any(assigns) or any(each.assigns_outside for each in inner),
    )


def _strings(constants: Iterable[Any]) -> Iterable[str]:
    for each in constants:
        yield from [each] if isinstance(each, str) else _strings(each) if isinstance(each, tuple | frozenset) else ()


def _literal(constant: Any) -> Any:
    if isinstance(constant, types.CodeType):
        return {"code": read_code(constant).digest}
    if isinstance(constant, frozenset):
        return sorted(map(ascii, constant))
    return tuple(map(_literal, constant)) if isinstance(constant, tuple) else constant


def defaults_of(function: types.FunctionType) -> dict[str, object]:
    """In the order of its parameters, whatever has been assigned to it."""
    code = function.__code__
    positional = code.co_varnames[: code.co_argcount]
    given = dict(zip(reversed(positional), reversed(function.__defaults__ or ()), strict=False))
    given |= function.__kwdefaults__ or {}
    parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return {name: given[name] for name in parameters if name in given}
