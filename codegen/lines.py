"""DWARF line tables that point at the model's source, with a frame for each call that the frontend has inlined."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterator

from adcc.codegen.assembly import Code, quoted
from adcc.ir.nodes import Function, Op, Region
from adcc.ir.source import Span

_UNITS, _FLAGS = "!llvm.dbg.cu", "!llvm.module.flags"


class Lines:
    """Gives the instructions of one function their places."""

    def __init__(self, code: Code, function: Function, *, is_entry: bool) -> None:
        self._code, self._unit, self._call = code, code.unit, None if is_entry else function.span
        self._open: list[tuple[Hashable, str]] = []  # for each frame, its last line and the block of that
        self._places: dict[Op | None, str | None] = {}
        self._mark = code.slot("i8", 1)
        outermost = (frames[0] for op in function.body.walk() if (frames := self._frames(op.span)))
        self._own = own = next(outermost, function.span)
        line = function.span.line if is_entry and function.span.file == own.file else own.line
        self.subprogram = code.unit.distinct(self._subprogram(own.function or function.name, own.file, line))
        self._start = code.place = code.unit.described(f"!DILocation(line: {line}, scope: {self.subprogram})")

    def follow(self, region: Region) -> Iterator[Op]:
        """Its operations, each while the code is at its place."""
        self._resume(region.owner)
        for op in region.ops:
            self._enter(op)
            yield op
            self._resume(op)
        if region.repeats:
            self._resume(region.owner)

    def _enter(self, op: Op) -> None:
        """A line gets a new block each time that the code comes back to it. gdb sets a breakpoint once in each block,
        and so stops in the reverse sweep too.
        """
        code, unit, frames, caller = self._code, self._unit, self._frames(op.span), ""
        if frames and (frames[0].file, frames[0].function) != (self._own.file, self._own.function):
            caller = self._start
        for depth, frame in enumerate(frames):
            line = frame.file, frame.function, frame.line, caller
            is_new = depth >= len(self._open) or self._open[depth][0] != line
            if is_new:
                inlined = caller and unit.described(f"distinct {self._subprogram(frame.function, frame.file, 0)}")
                block = f"!DILexicalBlock(scope: {inlined or self.subprogram}, file: {self._file(frame.file)})"
                self._open[depth:] = [(line, unit.distinct(block))]
            fields = f"line: {frame.line}, column: {min(frame.column + 1, 0xFFFF)}, scope: {self._open[depth][1]}"
            caller = code.place = unit.described(f"!DILocation({fields}{f', inlinedAt: {caller}' if caller else ''})")
            # Something to stop at: a line may only call, and gdb 13 cannot resume from some AVX loads of constants.
            if is_new:
                code.do(f"store volatile i8 0, ptr {self._mark}")
        self._places[op] = code.place

    def _resume(self, op: Op | None) -> None:
        """What comes next belongs to an operation's own line, not to the last one inside it, which may not run."""
        self._code.place = self._places.get(op, self._code.place)

    def _frames(self, span: Span | None) -> list[Span]:
        """Outermost first. The span of a function that is not an entry is its first call, which is no part of it."""
        frames = []
        while span is not None and span != self._call:
            frames += [span] if span.function else []
            span = span.caller
        return frames[::-1] if span == self._call else []

    def _file(self, path: str) -> str:
        folder, name = (quoted(os.fsencode(part)) for part in os.path.split(os.path.abspath(path)))
        return self._unit.described(f"!DIFile(filename: {name}, directory: {folder})")

    def _subprogram(self, name: str, path: str, line: int) -> str:
        unit, file = self._unit, self._file(path)
        where = f"scope: {file}, file: {file}, line: {line}, scopeLine: {line}, unit: {self._compile_unit(file)}"
        type = unit.described(f"!DISubroutineType(types: {unit.node('null')})")
        return f"!DISubprogram(name: {quoted(name.encode())}, {where}, type: {type}, spFlags: DISPFlagDefinition)"

    def _compile_unit(self, file: str) -> str:
        """The library's only one. It claims to be C, since debuggers know no Python and the host's types are C's."""
        unit = self._unit
        if _UNITS not in unit.globals:
            fields = f'language: DW_LANG_C99, file: {file}, producer: "adcc", emissionKind: FullDebug'
            versions = [
                unit.node("i32 2", f'!"{name} Version"', f"i32 {n}") for name, n in (("Debug Info", 3), ("Dwarf", 4))
            ]
            unit.globals[_UNITS] = f"{_UNITS} = !{{{unit.described(f'distinct !DICompileUnit({fields})')}}}"
            unit.globals[_FLAGS] = f"{_FLAGS} = !{{{', '.join(versions)}}}"
        return unit.globals[_UNITS].removeprefix(f"{_UNITS} = !{{").removesuffix("}")
