"""The source of functions, the names that they bind, and their activations."""

from __future__ import annotations

import ast
import builtins
import functools
import itertools
import linecache
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any, TypeAlias

from adcc.ir.source import CompileError, Span

Loop: TypeAlias = ast.For | ast.While
Comprehension: TypeAlias = ast.ListComp | ast.GeneratorExp
_FUNCTIONS = (ast.FunctionDef, ast.Lambda)
_serials = itertools.count()


class Scope:
    """A function or a comprehension."""

    def __init__(self, node: ast.FunctionDef | ast.Lambda | Comprehension) -> None:
        self.node, self.name = node, getattr(node, "name", "<lambda>")
        self.captured: set[str] = set()  # names that inner functions may read at any later time
        self.globals: set[str] = set()
        if not isinstance(node, _FUNCTIONS):
            self.locals = {name for generator in node.generators for name in bound_names(generator.target)}
            self.captured = self.locals
            return
        self.arguments = node.args
        ending = ast.copy_location(ast.Return(node.body if isinstance(node, ast.Lambda) else None), node)
        self.body: list[ast.stmt] = [*(node.body if isinstance(node, ast.FunctionDef) else ()), ending]
        self.locals = {n.arg for n in ast.iter_child_nodes(node.args) if isinstance(n, ast.arg)}
        self.locals |= {name for statement in self.body for name in bound_names(statement)}
        for inner in [inner for statement in self.body for inner in own_nodes(statement)]:
            if isinstance(inner, ast.Global | ast.Nonlocal):
                self.locals -= set(inner.names)
                self.globals |= set(inner.names) if isinstance(inner, ast.Global) else set()
            elif isinstance(inner, ast.Yield | ast.YieldFrom):  # refused even where tracing would not reach it
                self.body = [ast.copy_location(ast.Expr(inner), inner), *self.body]
            elif isinstance(inner, (*_FUNCTIONS, ast.GeneratorExp)):
                self.captured |= {name.id for name in ast.walk(inner) if isinstance(name, ast.Name)}

    @property
    def defaulted(self) -> list[str]:
        """The parameters that have defaults."""
        arguments = self.arguments
        positional = [*arguments.posonlyargs, *arguments.args]
        keywords = [name for name, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True) if default]
        return [name.arg for name in positional[len(positional) - len(arguments.defaults) :] + keywords]


scope_of = functools.cache(Scope)


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Those of a node's tree that belong to the scope around it."""
    yield node
    if not isinstance(node, (*_FUNCTIONS, ast.ClassDef)):
        for child in ast.iter_child_nodes(node):
            if not (isinstance(node, ast.comprehension) and child is node.target):
                yield from own_nodes(child)


def bound_names(node: ast.AST) -> Iterator[str]:
    for inner in own_nodes(node):
        if isinstance(inner, ast.Name) and not isinstance(inner.ctx, ast.Load):
            yield inner.id
        elif isinstance(inner, ast.FunctionDef | ast.ClassDef):
            yield inner.name
        elif isinstance(inner, ast.alias):
            yield inner.asname or inner.name.partition(".")[0]


@dataclass(eq=False)
class Frame:
    """One activation of a scope. Without a scope, it stands for all that lies around an imported function."""

    function: FunctionType  # the outermost one, which gives the file and the globals
    scope: Scope | None = None
    parent: Frame | None = None
    caller: Span | None = None
    loops: list[Loop] = field(default_factory=list)  # those being traced
    serial: int = field(default_factory=_serials.__next__)

    @property
    def in_prelude(self) -> bool:
        return str(self.function.__globals__.get("__name__")).startswith("adcc.frontend.prelude")

    def ancestry(self) -> Iterator[Frame]:
        yield self
        if self.parent:
            yield from self.parent.ancestry()

    def owner(self, name: str) -> Frame | None:
        """The frame that holds a variable, or None if the name is frozen."""
        for frame in self.ancestry():
            if frame.scope is None or name in frame.scope.globals:
                break
            if name in frame.scope.locals:
                return frame
        return None

    def frozen(self, name: str) -> Any:
        function = self.function
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        try:
            if name in cells:
                return cells[name].cell_contents
            return function.__globals__[name] if name in function.__globals__ else getattr(builtins, name)
        except (AttributeError, ValueError):
            raise CompileError(f"the name '{name}' is not defined", hint="define or import it") from None

    def span(self, node: ast.expr | ast.stmt) -> Span:
        end = node.end_col_offset if node.end_lineno == node.lineno else None
        return Span(self.function.__code__.co_filename, node.lineno, node.col_offset, end, self.caller)


def next_frame_serial() -> int:
    """Frames made from now on have higher serials."""
    return next(_serials)


def definition(function: FunctionType) -> Scope:
    code = function.__code__
    source = "".join(linecache.getlines(code.co_filename, function.__globals__))
    candidates = _definitions(source).get((code.co_firstlineno, code.co_name), [])
    if len(candidates) > 1:  # lambdas on one line; the innermost that holds all the code
        places = [(line, start) for line, _, start, end in code.co_positions() if line and start and end]
        candidates = sorted((n for n in candidates if _holds(n.body, places)), key=lambda n: -n.col_offset)
    if not candidates:
        raise CompileError(f"the source of '{code.co_name}' cannot be found", hint="define it with `def` in a file")
    return scope_of(candidates[0])


def _holds(node: Any, places: Iterable[tuple[int, int]]) -> bool:
    return all((node.lineno, node.col_offset) <= place <= (node.end_lineno, node.end_col_offset) for place in places)


@functools.lru_cache(maxsize=256)
def _definitions(source: str) -> dict[tuple[int, str], list[ast.FunctionDef | ast.Lambda]]:
    found: dict[tuple[int, str], list[ast.FunctionDef | ast.Lambda]] = {}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, _FUNCTIONS):
            first = (getattr(node, "decorator_list", None) or [node])[0]
            found.setdefault((first.lineno, getattr(node, "name", "<lambda>")), []).append(node)
    return found
