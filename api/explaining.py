"""Compiles a model as far as LLVM IR, and lays what was decided on the way over its source."""

from __future__ import annotations

import ast
import json
import linecache
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from types import FunctionType

from adcc.building import compile_exports, target_named
from adcc.codegen.interface import Interface
from adcc.codegen.library import library_text
from adcc.ir.remarks import Kind, Remark, collecting
from adcc.ir.signature import Signature
from adcc.pipeline import compile_function

_MODES = {"vjp": "combined", "augmented": "split", "reverse": "split"}
_ORDER = ("primal", "combined", "split")


@dataclass(frozen=True)
class Note:
    file: str
    line: int
    kind: Kind
    modes: list[str]
    text: str

    def __str__(self) -> str:
        return f"{os.path.basename(self.file)}:{self.line}: {self.kind}: {self.text} [{', '.join(self.modes)}]"


@dataclass(frozen=True)
class Explanation:
    name: str
    file: str
    line: int
    notes: list[Note]


def explain(model: Path, export: Sequence[str], wrt: Sequence[str] | None, cpu: str | None) -> tuple[Explanation, ...]:
    named = target_named(cpu, None)
    target = (named, *named.upgrades)[-1]

    def explained(function: FunctionType, signature: Signature, recursion_limit: int) -> Explanation:
        with collecting() as remarks:
            compiled = compile_function(function, signature, recursion_limit)
            library_text(Interface("model", model.name, "", (compiled,)), target, b"")
        return Explanation(signature.name, signature.span.file, signature.span.line, _notes(remarks))

    return compile_exports(model, export, wrt, explained)


def _notes(remarks: Iterable[Remark]) -> list[Note]:
    """One for all the modes that agree, and one for all that a line recomputes in a mode."""
    texts: dict[tuple[str, int, Kind, str], Counter[str]] = defaultdict(Counter)
    for kind, span, mode, text in remarks:
        if span.line:
            texts[span.file, span.line, kind, _MODES.get(mode, mode)][text] += 1
    modes: dict[tuple[str, int, Kind, str], list[str]] = defaultdict(list)
    for (file, line, kind, mode), counts in texts.items():
        for text in _merged(kind, counts):
            modes[file, line, kind, text].append(mode)
    notes = [
        Note(file, line, kind, sorted(found, key=_rank), text) for (file, line, kind, text), found in modes.items()
    ]
    return sorted(notes, key=lambda note: (note.file, note.line, list(Kind).index(note.kind), _rank(note.modes[0])))


def _merged(kind: Kind, counts: Counter[str]) -> list[str]:
    if kind is Kind.RECOMPUTED:
        return [", ".join(counts)]
    return [f"{count} x {text}" if count > 1 and kind is Kind.TAPED else text for text, count in counts.items()]


def _rank(mode: str) -> int:
    return _ORDER.index(mode) if mode in _ORDER else len(_ORDER)


def as_json(explanations: Iterable[Explanation]) -> str:
    return json.dumps({"functions": list(map(asdict, explanations))}, indent=1)


def as_text(explanations: Iterable[Explanation]) -> str:
    return "\n\n".join("\n".join(_annotated(each)) for each in explanations)


def _annotated(explanation: Explanation) -> Iterator[str]:
    """The exported function, and every other one that has a note."""
    yield f"== {explanation.name} =="
    notes: dict[str, dict[int, list[Note]]] = {explanation.file: {explanation.line: []}}
    for note in explanation.notes:
        notes.setdefault(note.file, {}).setdefault(note.line, []).append(note)
    for file, by_line in notes.items():
        shown = _with_their_functions(file, set(by_line))
        for line in sorted(shown):
            if line - 1 not in shown:
                yield f"\n{'':5} | # {os.path.basename(file)}"
            yield f"{line:5} | {linecache.getline(file, line)}".rstrip()
            yield from map(str, by_line.get(line, ()))


def _with_their_functions(file: str, lines: set[int]) -> set[int]:
    tree = ast.parse("".join(linecache.getlines(file)))
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    ranges = [range(min([f.lineno, *(d.lineno for d in f.decorator_list)]), (f.end_lineno or 0) + 1) for f in functions]
    return lines.union(*(each for each in ranges if not lines.isdisjoint(each)))
