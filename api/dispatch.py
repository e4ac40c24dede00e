"""The versions of a jitted function: one for each kind of arguments and each mode on request."""

from __future__ import annotations

import contextlib
import functools
import inspect
import weakref
from collections.abc import Callable, Hashable, Iterator, Sequence
from types import FunctionType, MethodType
from typing import Any, NamedTuple

from adcc.codegen.modes import MODES
from adcc.decorators import ExportOptions, export_options
from adcc.exports import configured, declared_signature
from adcc.inference import inferred_spec, is_constant, kind_of
from adcc.ir.signature import ListSpec, Parameter, Signature, Spec, StructSpec, TupleSpec
from adcc.ir.source import CompileError, Span
from adcc.jitted import JitOptions, unjitted
from adcc.on_demand import Version, Versions, version_of
from adcc.overrides import Overrides
from adcc.reach import Reach
from adcc.specs import declared_spec, evaluated, plain_default
from adcc.templates import Node

_EMPTY = inspect.Parameter.empty
_OPTIONS = {  # of the methods of a compiled function
    **dict.fromkeys(("__call__", "augmented", "ode"), ()),
    "vjp": ("seed", "shadows", "wrt"),
    **dict.fromkeys(("grad", "value_and_grad", "objective", "least_squares"), ("wrt",)),
    **{name: mode.options for name, mode in MODES.items()},
}


class Declaration(NamedTuple):
    """What a function's annotations say. It is read once, since a pickled function leaves their names behind."""

    parameters: inspect.Signature
    specs: dict[str, Spec]  # of the parameters that need no argument to tell their type
    result: Spec | None


class Dispatcher:
    def __init__(
        self,
        function: Callable[..., Any],
        options: JitOptions,
        made: weakref.WeakSet[Any],
        declared: Declaration | None = None,
    ) -> None:
        self.function, self.options, self.versions, self._made = function, options, Versions(), made
        self.name, self.span, self.namespace = identity_of(function)
        self.received: list[str] = []  # the keys of the libraries that came with it in a pickle
        self._declare(declared or self._declaration())

    def _declare(self, declared: Declaration) -> None:
        parameters, self.declared = declared.parameters.parameters, declared
        self.open = [k for k, name in enumerate(parameters) if name not in declared.specs]
        self._positional = -1 if any(p.kind is p.KEYWORD_ONLY for p in parameters.values()) else len(parameters)

    def call(self, method: str, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
        mode, names = method if method in MODES else None, _OPTIONS[method]
        bound = self._bound(args, keywords, names) if self.open else ()
        kinds = self._kinds(bound) if self.open else ()
        if (version := self.versions.current((mode, kinds))) is None:
            if self._follow_definition():
                return self.call(method, args, keywords)
            version = self._version(mode, kinds, bound)
        if not self.open:
            if version.overrides:
                version.overrides.refuse(self._bound(args, keywords, names))
            return getattr(version.function, method)(*args, **keywords)
        if names and not version.function._active:  # as for f.grad(3)
            raise TypeError(f"{self.span.place}: no argument of {self.name} has a derivative; pass floats, as in 2.0")
        passed = bound if len(version.passed) == len(bound) else [bound[k] for k in version.passed]
        if version.overrides:
            version.overrides.refuse(passed)
        options = keywords and {name: keywords[name] for name in names if name in keywords}
        return getattr(version.function, method)(*passed, **options)

    def compiled(self, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
        self._follow_definition()
        if self.open and not args and not keywords:
            name = [*self.declared.parameters.parameters][self.open[0]]
            raise TypeError(
                f"{self.span.place}: only an argument can tell the type of '{name}'; "
                f"annotate it, or use {self.name}.compiled(*args)"
            )
        args = self._bound(args, keywords, ()) if self.open else ()
        return self._version(None, self._kinds(args), args).function

    def maker_of(self, tape: Any) -> Any:
        if not hasattr(tape, "_c_tape"):
            raise TypeError(
                f"{self.span.place}: reverse takes the tape that augmented returns, not {type(tape).__name__}"
            )
        if tape._function not in self._made:
            raise ValueError(f"{self.span.place}: this tape comes from another function")
        return tape._function

    def _declaration(self) -> Declaration:
        if not self.namespace:
            raise TypeError(f"{self.function!r} is not written in Python; give adcc.jit a lambda that calls it")
        declared = declared_signature(self.function)
        parameters, specs = [], {}
        for parameter in declared.parameters.values():
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                hint = f"replace '{parameter.name}' by named parameters, or by one tuple"
                raise CompileError("a jitted function takes a fixed list of parameters", self.span, hint=hint)
            with contextlib.suppress(CompileError):  # the call will have to tell
                parameter = parameter.replace(annotation=evaluated(parameter.annotation, self.namespace))
                if spec := declared_spec(parameter.annotation, self.namespace):
                    _default(parameter, spec)
                    specs[parameter.name] = spec
            parameters.append(parameter)
        result = declared_spec(declared.return_annotation, self.namespace)
        return Declaration(inspect.Signature(parameters), specs, result)

    def _follow_definition(self) -> bool:
        """Whether the function has been given other parameters or defaults, as by a reloader."""
        held, now = self.declared.parameters.parameters, declared_signature(self.function).parameters
        if [(p.name, p.kind) for p in held.values()] != [(p.name, p.kind) for p in now.values()]:
            self._declare(self._declaration())
        elif any(held[name].default is not now[name].default for name in now):
            parameters = [held[name].replace(default=now[name].default) for name in now]
            self._declare(self.declared._replace(parameters=inspect.Signature(parameters)))
        else:
            return False
        return True

    def _kinds(self, args: Sequence[Any]) -> Hashable:
        try:
            return tuple([kind_of(args[k]) for k in self.open])
        except RecursionError:
            problem = f"an argument of {self.name} contains itself; link its parts by index"
        raise TypeError(f"{self.span.place}: {problem}")

    def _bound(self, args: Sequence[Any], keywords: dict[str, Any], options: Sequence[str]) -> Sequence[Any]:
        """An argument for each parameter. One that is named like an option is given with a trailing underscore."""
        if not keywords and len(args) == self._positional:
            return args
        declared = self.declared.parameters
        renamed = {f"{name}_": name for name in options if f"{name}_" not in declared.parameters}
        given = {renamed.get(name, name): value for name, value in keywords.items() if name not in options}
        try:
            bound = declared.bind(*args, **given)
        except TypeError as error:
            raise TypeError(f"{self.span.place}: {self.name}: {error}") from None
        bound.apply_defaults()
        return [*bound.arguments.values()]

    def _version(self, mode: str | None, kinds: Hashable, args: Sequence[Any]) -> Version:
        if version := self.versions.current((mode, kinds)):
            return version
        if mode in self._export_options().modes:
            return self.versions.keep((mode, kinds), self._version(None, kinds, args))
        try:
            version = self._new_version(mode, args)
        except CompileError as error:
            error.span = error.span or self.span
            raise error.with_traceback(None) from None  # the compiler's frames say nothing of the model
        self._made.add(version.function)
        return self.versions.keep((mode, kinds), version)

    def _export_options(self) -> ExportOptions:
        own, marked = self.options, export_options(self.function) or ExportOptions()
        return ExportOptions(
            marked.wrt if own.wrt is None else own.wrt,
            marked.modified_between if own.modified_between is None else own.modified_between,
            (*marked.modes, *own.modes),
        )

    def _new_version(self, mode: str | None, args: Sequence[Any]) -> Version:
        parameters: list[Parameter] = []
        passed, positional, named = [], [], {}
        for k, declared in enumerate(self.declared.parameters.parameters.values()):
            if k in self.open and is_constant(args[k]):
                node = Node("constant", args[k])
            else:
                node = Node("leaf", len(parameters))
                parameters.append(self._parameter(declared, args[k] if args else None))
                passed.append(k)
            if declared.kind is declared.KEYWORD_ONLY:
                named[declared.name] = node
            else:
                positional.append(node)
        arguments, keywords = Node("tuple", tuple, (*positional,)), Node("dict", (*named,), (*named.values(),))
        call = Node("tuple", tuple, (Node("constant", self.function), arguments, keywords))
        options = self._export_options()
        signature = Signature(
            self.name,
            self.span,
            inspect.getdoc(self.function) or "",
            configured(parameters, options, lambda option: self.span),
            self.declared.result,
            (*options.modes, *filter(None, [mode])),
        )
        classes = tuple(classes_in([signature.arguments, signature.result]))
        reach = Reach((call, classes))
        for cls in classes_in(self.declared.specs.values()):
            self._refuse_redefined(cls, reach.watch.read(self.namespace.get, cls.__name__))
        overrides = Overrides(signature, structs_in([signature.arguments]), reach.is_named)
        version = version_of("jit", call, signature, reach, self.options)
        return version._replace(passed=tuple(passed), overrides=overrides or None)

    def _parameter(self, declared: inspect.Parameter, value: Any) -> Parameter:
        name = declared.name
        spec = self.declared.specs.get(name) or inferred_spec(name, declared.annotation, value, self.namespace)
        if self.open:  # then `call` binds the arguments
            return Parameter(name, spec)
        return Parameter(name, spec, _default(declared, spec), keyword_only=declared.kind is declared.KEYWORD_ONLY)

    def _refuse_redefined(self, cls: type, now: object) -> None:
        """The arguments would be of the new class, and the compiled methods those of the old."""
        if now is not cls and isinstance(now, type) and repr(now) == repr(cls):
            message = f"the class {cls.__name__} has been defined again since '{self.name}' was annotated with it"
            raise CompileError(message, hint=f"run the definition of '{self.name}' again too")


def identity_of(function: Any) -> tuple[str, Span, dict[str, Any]]:
    """The name, the place and the globals of the `def` or `lambda` behind something that can be called."""
    function = inspect.unwrap(unjitted(function))
    if isinstance(function, functools.partial):
        is_derivative = getattr(function.func, "__module__", None) == "adcc.derivatives" and function.args
        return identity_of(function.args[0] if is_derivative else function.func)
    if isinstance(function, MethodType):
        return identity_of(function.__func__)
    if not isinstance(function, FunctionType):
        call = inspect.getattr_static(type(function), "__call__", None)
        return identity_of(call) if isinstance(call, FunctionType) else ("function", Span("<call>", 1), {})
    code, name = function.__code__, function.__name__
    return (
        name if name.isidentifier() else "function",
        Span(code.co_filename, code.co_firstlineno),
        function.__globals__,
    )


def classes_in(specs: Any) -> Iterator[type]:
    return (spec.cls for spec in structs_in(specs))


def structs_in(specs: Any) -> Iterator[StructSpec]:
    for spec in specs:
        if isinstance(spec, StructSpec):
            yield spec
        yield from structs_in(
            spec.items if isinstance(spec, TupleSpec) else [spec.item] if isinstance(spec, ListSpec) else ()
        )


def _default(parameter: inspect.Parameter, spec: Spec) -> Any:
    return _EMPTY if parameter.default is _EMPTY else plain_default(parameter.default, spec)
