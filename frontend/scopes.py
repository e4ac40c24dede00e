"""The source of functions, the names that they bind, and their activations."""

from __future__ import annotations

import ast
import builtins
import functools
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from types import CodeType, FunctionType
from typing import TYPE_CHECKING, Any, TypeAlias

from adcc.bytecode import defaults_of
from adcc.frontend.sources import source_of
from adcc.frontend.sugar import Comprehension, as_loops, desugared
from adcc.ir.source import CompileError, Span

if TYPE_CHECKING:
    from adcc.frontend.values import Consumer

Loop: TypeAlias = ast.For | ast.While
SOURCE = "<source>"  # the variable that holds a comprehension's first iterable
_FUNCTIONS = (ast.FunctionDef, ast.Lambda)
_serials = itertools.count()


class Scope:
    """A function, or a comprehension as the generator function that it stands for."""

    def __init__(self, node: ast.FunctionDef | ast.Lambda | Comprehension) -> None:
        self.node, self.name = node, getattr(node, "name", "<lambda>")
        self.captured: set[str] = set()  # names that inner functions may read at any later time
        self.globals: set[str] = set()
        self.shared = {name for inner in ast.walk(node) if isinstance(inner, ast.Nonlocal) for name in inner.names}
        ending = ast.copy_location(ast.Return(node.body if isinstance(node, ast.Lambda) else None), node)
        if isinstance(node, _FUNCTIONS):
            self.arguments = node.args
            self.body = [*map(desugared, node.body if isinstance(node, ast.FunctionDef) else ()), ending]
            self.locals = {n.arg for n in ast.iter_child_nodes(node.args) if isinstance(n, ast.arg)}
            self.locals |= {name for statement in self.body for name in bound_names(statement)}
        else:
            self.body = [as_loops(node, SOURCE), ending]
            self.locals = {SOURCE, *(name for generator in node.generators for name in bound_names(generator.target))}
        own = [inner for statement in self.body for inner in own_nodes(statement)]
        self.yields = any(isinstance(inner, ast.Yield | ast.YieldFrom) for inner in own)
        self.has_generator_expression = any(isinstance(inner, ast.GeneratorExp) for inner in own)
        for inner in own:
            if isinstance(inner, ast.Global | ast.Nonlocal):
                self.locals -= set(inner.names)
                self.globals |= set(inner.names) if isinstance(inner, ast.Global) else set()
            elif isinstance(inner, ast.Try):  # a handler may read any variable, from anywhere
                self.captured |= self.locals
            elif isinstance(inner, (*_FUNCTIONS, ast.GeneratorExp)):
                self.captured |= {name.id for name in ast.walk(inner) if isinstance(name, ast.Name)}

    @functools.cached_property
    def free(self) -> set[str]:
        """The names that it may read from the scopes around it."""
        nodes = [node for statement in self.body for node in own_nodes(statement)]
        names = {node.id for node in nodes if isinstance(node, ast.Name)}
        return names.union(*(scope_of(node).free for node in nodes if isinstance(node, _FUNCTIONS))) - self.locals

    @functools.cached_property
    def defaulted(self) -> list[str]:
        """The parameters that have defaults."""
        arguments = self.arguments
        positional = [*arguments.posonlyargs, *arguments.args]
        keywords = [name for name, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True) if default]
        return [name.arg for name in positional[len(positional) - len(arguments.defaults) :] + keywords]


scope_of = functools.cache(Scope)


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """Those of a node's tree that belong to the scope around it."""
    pending = [node]
    while pending:
        yield (node := pending.pop())
        if isinstance(node, _FUNCTIONS):
            children = [*node.args.defaults, *node.args.kw_defaults, *getattr(node, "decorator_list", ())]
        elif isinstance(node, ast.comprehension):
            children = [node.iter, *node.ifs]
        else:
            children = [] if isinstance(node, ast.ClassDef) else list(ast.iter_child_nodes(node))
        pending += filter(None, reversed(children))


def bound_names(node: ast.AST) -> Iterator[str]:
    for inner in own_nodes(node):
        if isinstance(inner, ast.Name) and not isinstance(inner.ctx, ast.Load):
            yield inner.id
        elif (
            isinstance(inner, ast.FunctionDef | ast.ClassDef | ast.MatchAs | ast.MatchStar | ast.ExceptHandler)
            and inner.name
        ):
            yield inner.name
        elif isinstance(inner, ast.alias):
            yield inner.asname or inner.name.partition(".")[0]


@dataclass(eq=False)
class Frame:
    """One activation of a scope. Without a parent, it stands for all that lies around an imported function."""

    function: FunctionType  # the outermost one, which gives the file and the globals
    scope: Scope | None = None
    parent: Frame | None = None
    caller: Span | None = None
    loops: list[Loop] = field(default_factory=list)  # those being traced
    held: tuple[str, ...] = ()  # instead of a scope: the variables that a closure has taken along
    enclosing: bool = False  # a closure refers to it
    consumer: Consumer | None = None  # of what a generator yields
    serial: int = field(default_factory=_serials.__next__)

    def __post_init__(self) -> None:
        self.in_prelude = str(self.function.__globals__.get("__name__")).startswith("adcc.frontend.prelude")

    @property
    def is_numeric(self) -> bool:
        """Whether it is in the part of the prelude that has no use for None or for choices among its arguments."""
        return self.in_prelude and not is_generic(self.function)

    def ancestry(self) -> Iterator[Frame]:
        yield self
        if self.parent:
            yield from self.parent.ancestry()

    def owner(self, name: str) -> Frame | None:
        """The frame that holds a variable, or None if the name is frozen."""
        if self.scope and name in self.scope.globals:
            return None
        if name in (self.scope.locals if self.scope else self.held):
            return self
        return self.parent and self.parent.owner(name)

    def frozen(self, name: str) -> Any:
        if self.parent:  # the outermost frame decides
            return self.parent.frozen(name)
        function = self.function
        try:
            if function.__closure__ and name in (free := function.__code__.co_freevars):
                return function.__closure__[free.index(name)].cell_contents
            return function.__globals__[name] if name in function.__globals__ else getattr(builtins, name)
        except (AttributeError, ValueError):
            raise CompileError(f"the name '{name}' is not defined", hint="define or import it") from None

    def mangled(self, name: str) -> str:
        """An attribute's name, which is private to the class around it if it starts with two underscores."""
        classes = self.function.__qualname__.rpartition("<locals>.")[2].split(".")[:-1]
        private = classes and name.startswith("__") and not name.endswith("__")
        return f"_{classes[-1].lstrip('_')}{name}" if private else name

    def span(self, node: ast.expr | ast.stmt, watched: bool) -> Span:
        end = node.end_col_offset if node.end_lineno == node.lineno else None
        file = self.function.__code__.co_filename
        return Span(file, node.lineno, node.col_offset, end, self.caller, function=self.title, watched=watched)

    @functools.cached_property
    def title(self) -> str:
        """The name of the function that was called. A comprehension is part of the one around it."""
        names = [frame.scope.name for frame in self.ancestry() if frame.scope and frame.caller is self.caller]
        return names[-1] if names else self.function.__name__


@dataclass(eq=False)
class Home(Frame):
    """Owns the cells of one list, dict or object."""

    keys: set[str] = field(default_factory=set)
    building: bool = False
    vacated: bool = False


def is_generic(function: Any) -> bool:
    """Whether a function of the compiler is in a module that takes values of every kind as they are."""
    return bool(function.__globals__.get("GENERIC"))


def next_frame_serial() -> int:
    """Frames made from now on have higher serials."""
    return next(_serials)


def definition(function: FunctionType) -> Scope:
    scope = _definition(function, function.__code__)  # a reloader may give a function new code
    given = defaults_of(function)  # in which a private name starts with that of its class
    if len(given) != len(scope.defaulted) or not all(map(str.endswith, given, scope.defaulted)):
        message = f"other parameters of {scope.name}() have defaults than its source says"
        raise CompileError(message, hint="write the defaults in the `def`, or use functools.partial")
    return scope


@functools.lru_cache(maxsize=2048)
def _definition(function: FunctionType, code: CodeType) -> Scope:
    candidates = _definitions(source_of(function)).get((code.co_firstlineno, code.co_name), [])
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
