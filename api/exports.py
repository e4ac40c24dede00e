"""Which functions of a model are exported, and with what signatures."""

from __future__ import annotations

import ast
import functools
import inspect
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from types import FunctionType, MethodType, ModuleType
from typing import Any

from adcc.codegen.modes import ALWAYS, MODES
from adcc.decorators import ExportOptions, export_options
from adcc.errors import UsageError
from adcc.external import external_of
from adcc.ir.signature import Parameter, Signature
from adcc.ir.source import CompileError, Span, source_text
from adcc.jitted import unjitted
from adcc.rules import rules_of
from adcc.specs import TYPES, VAGUE_ARRAY, covers, declared_spec, named_leaves, plain_default, restricted, spec_of


def exports_of(
    module: ModuleType, names: Sequence[str] = (), wrt: Collection[str] | None = None
) -> list[tuple[FunctionType, Signature]]:
    """The functions in `names`; else those marked with `@export`; else the public ones that are fully annotated."""
    names, wrt = [*map(_as_parsed, names)], wrt and [*map(_as_parsed, wrt)]
    functions = {name: _named(module, name) for name in names} or _marked(module) or _annotated(module)
    if not functions:
        raise CompileError(
            "there is nothing to export",
            Span(module.__file__ or module.__name__, 1),
            hint="annotate every parameter of a top-level function, as in `def loss(x: f64[:]) -> float`",
        )
    exports = [(function, replace(signature_of(function, wrt), name=name)) for name, function in functions.items()]
    parameters = [parameter for _, signature in exports for parameter in signature.parameters]
    for name in wrt or ():
        if fault := _wrt_fault(name, parameters, "no exported function has a"):
            raise UsageError(f"--wrt: {fault[0]}", hint=fault[1])
    return exports


def signature_of(function: FunctionType, wrt: Collection[str] | None = None) -> Signature:
    """`wrt` takes the place of the decorator's, and may also name parameters that this function does not have."""
    definition = _Definition(function)
    declared = declared_signature(function)
    annotated = [definition.parameter(parameter) for parameter in declared.parameters.values()]
    options = export_options(function) or ExportOptions()
    parameters = configured(annotated, options, definition.option_span, wrt)
    return Signature(
        function.__name__,
        definition.span(),
        inspect.getdoc(function) or "",
        parameters,
        declared_spec(declared.return_annotation, definition.namespace),  # or else the frontend infers it
        options.modes,
    )


def configured(
    parameters: list[Parameter],
    options: ExportOptions,
    span_of: Callable[[str], Span],
    wrt: Collection[str] | None = None,
) -> tuple[Parameter, ...]:
    """The parameters as the options leave them. `span_of` tells where an option is written."""
    chosen, between = (names and (*map(_as_parsed, names),) for names in (options.wrt, options.modified_between))
    options = replace(options, wrt=chosen, modified_between=between)
    _check_options(options, parameters, span_of)
    wrt = options.wrt if wrt is None else wrt
    return tuple(
        replace(
            parameter,
            spec=parameter.spec if wrt is None else restricted(parameter.name, parameter.spec, wrt),
            modified_between=options.modified_between is None or parameter.name in options.modified_between,
        )
        for parameter in parameters
    )


def declared_signature(function: Callable[..., Any]) -> inspect.Signature:
    """That of the function under any decorators. A wrapper's own defaults hold, since a call meets them first."""
    wrappers: list[Any] = []
    try:
        declared = inspect.signature(function)
        inspect.unwrap(function, stop=wrappers.append)
    except ValueError:  # it claims to wrap something that is written in C
        return inspect.signature(function, follow_wrapped=False)
    parameters = dict(declared.parameters)
    for wrapper in (each for each in reversed(wrappers) if isinstance(each, FunctionType | MethodType)):
        for name, own in inspect.signature(wrapper, follow_wrapped=False).parameters.items():
            if name in parameters and own.default is not own.empty and parameters[name].default is not own.empty:
                parameters[name] = parameters[name].replace(default=own.default)
    return declared.replace(parameters=[*parameters.values()])


def _as_parsed(name: str) -> str:
    """Python puts identifiers in normal form, so the micro sign becomes mu. It leaves strings as they are."""
    return unicodedata.normalize("NFKC", name)


def _functions(module: ModuleType) -> dict[str, FunctionType]:
    """The top-level functions, less any second names for them."""
    found = {name: f for name, value in vars(module).items() if isinstance(f := unjitted(value), FunctionType)}
    return {name: f for name, f in found.items() if name == f.__name__ or found.get(f.__name__) is not f}


def _named(module: ModuleType, name: str) -> FunctionType:
    function = unjitted(vars(module).get(name))
    if isinstance(function, FunctionType):
        return function
    own = [name for name, function in _functions(module).items() if function.__module__ == module.__name__]
    problem = f"'{name}' is not a plain function" if name in vars(module) else f"the model has no function '{name}'"
    raise UsageError(f"--export: {problem}", hint=f"its top-level functions are {_listed(own)}")


def _marked(module: ModuleType) -> dict[str, FunctionType]:
    for name, value in vars(module).items():
        if not isinstance(value, FunctionType | ModuleType) and export_options(value):
            code = getattr(inspect.unwrap(value), "__code__", None)
            raise CompileError(
                f"'{name}' is marked for export, but is not a plain function",
                Span(code.co_filename, code.co_firstlineno) if code else Span(module.__file__ or name, 1),
                hint="export a function that is defined with `def` and calls it",
            )
    return {name: function for name, function in _functions(module).items() if export_options(function)}


def _annotated(module: ModuleType) -> dict[str, FunctionType]:
    def qualifies(function: FunctionType) -> bool:
        parameters = declared_signature(function).parameters.values()
        annotated = all(parameter.annotation is not parameter.empty for parameter in parameters)
        rules = rules_of(function)
        return bool(parameters) and annotated and not (rules and external_of(rules.plain))

    public = {
        name: function
        for name, function in _functions(module).items()
        if not name.startswith("_") and function.__module__ == module.__name__ and qualifies(function)
    }
    return {name: function for name, function in public.items() if not _is_helper(function)} or public


def _is_helper(function: FunctionType) -> bool:
    """One that is annotated with a bare `np.ndarray` was not written for export."""
    try:
        signature_of(function)
    except CompileError as error:
        return VAGUE_ARRAY in error.message
    return False


def _wrt_fault(name: str, parameters: list[Parameter], absent: str) -> tuple[str, str] | None:
    """The message and the hint, if `name` is not that of a parameter or field with a derivative."""
    leaves = [pair for parameter in parameters for pair in named_leaves(parameter.name, parameter.spec)]
    if found := [leaf for path, leaf in leaves if covers(name, path)]:
        hint = "name parameters or fields that hold floats and are not Const"
        return None if any(leaf.active for leaf in found) else (f"'{name}' can have no derivative", hint)
    if fields := [path for path, _ in leaves if "." in path and covers(name.partition(".")[0], path)]:
        return f"{absent} field '{name}'", f"the fields are {_listed(fields)}"
    return f"{absent} parameter '{name}'", f"the parameters are {_listed(parameter.name for parameter in parameters)}"


def _check_options(options: ExportOptions, parameters: list[Parameter], span_of: Callable[[str], Span]) -> None:
    for name in options.wrt or ():
        if fault := _wrt_fault(name, parameters, "there is no"):
            raise CompileError(f"wrt: {fault[0]}", span_of("wrt"), hint=fault[1])
    names = [parameter.name for parameter in parameters]
    for name in options.modified_between or ():
        if name not in names:
            raise CompileError(
                f"modified_between: there is no parameter '{name}'",
                span_of("modified_between"),
                hint=f"the parameters are {_listed(names)}",
            )
    for mode in options.modes:
        if fault := _mode_fault(mode):
            raise CompileError(fault[0], span_of("modes"), hint=fault[1])


def require_modes(modes: Iterable[str]) -> None:
    for message, hint in filter(None, map(_mode_fault, modes)):
        raise UsageError(f"--mode: {message}", hint=hint)


def _mode_fault(mode: str) -> tuple[str, str] | None:
    """The message and the hint, if there is no such mode."""
    return None if mode in (*ALWAYS, *MODES) else (f"there is no mode '{mode}'", f"choose from {_listed(MODES)}")


def _listed(names: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(names)) or "none"


class _Definition:
    """The `def` of a function, under any decorators: reads its parts, and says where the faulty one is."""

    def __init__(self, function: FunctionType) -> None:
        inner = inspect.unwrap(function, stop=lambda f: not isinstance(vars(f)["__wrapped__"], FunctionType))
        self.namespace, self.file, line = inner.__globals__, inner.__code__.co_filename, inner.__code__.co_firstlineno
        node = _definitions(source_text(self.file, self.namespace)).get(line)
        if node is None:
            raise CompileError(
                f"'{function.__name__}' has no `def` statement that can be compiled",
                Span(self.file, line),
                hint="define it in a source file, with a plain `def`",
            )
        self.node = node

    def span(self, node: ast.expr | ast.arg | ast.keyword | None = None) -> Span:
        if node is None:
            return Span(self.file, self.node.lineno, self.node.col_offset)
        end = node.end_col_offset if node.end_lineno == node.lineno else None
        return Span(self.file, node.lineno, node.col_offset, end)

    def option_span(self, option: str) -> Span:
        calls = [decorator for decorator in self.node.decorator_list if isinstance(decorator, ast.Call)]
        return self.span(next((word for call in calls for word in call.keywords if word.arg == option), None))

    def parameter(self, declared: inspect.Parameter) -> Parameter:
        name, arguments = declared.name, self.node.args
        node = next((n for n in ast.walk(arguments) if isinstance(n, ast.arg) and n.arg == name), None)
        if declared.kind in (declared.VAR_POSITIONAL, declared.VAR_KEYWORD):
            raise CompileError(
                "an exported function takes a fixed list of parameters",
                self.span(node),
                hint=f"replace '{name}' by named parameters, or by one tuple",
            )
        if declared.annotation is declared.empty:
            raise CompileError(
                f"the parameter '{name}' of an exported function needs a type", self.span(node), hint=TYPES
            )
        with self._blaming(node.annotation if node else None):
            spec = spec_of(declared.annotation, self.namespace)
        defaults = dict(zip([*arguments.posonlyargs, *arguments.args][::-1], arguments.defaults[::-1], strict=False))
        keyword_defaults = dict(zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True))
        with self._blaming((keyword_defaults | defaults).get(node) if node else None):
            default = declared.empty if declared.default is declared.empty else plain_default(declared.default, spec)
        return Parameter(name, spec, default, keyword_only=declared.kind is declared.KEYWORD_ONLY)

    @contextmanager
    def _blaming(self, node: ast.expr | None) -> Iterator[None]:
        try:
            yield
        except CompileError as error:
            error.span = self.span(node)
            raise


@functools.lru_cache(maxsize=8)
def _definitions(source: str) -> dict[int, ast.FunctionDef]:
    """By `co_firstlineno`, which is the line of the first decorator."""
    nodes = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef))
    return {(node.decorator_list[0] if node.decorator_list else node).lineno: node for node in nodes}
