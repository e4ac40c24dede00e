"""Functions that are C when compiled, and Python under CPython."""

from __future__ import annotations

import inspect
import re
import typing
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from adcc.annotations import is_const
from adcc.rules import Custom, custom, unmarked_copy

if TYPE_CHECKING:
    from adcc.ir.signature import ArraySpec, ScalarSpec

_P = ParamSpec("_P")
_R = TypeVar("_R")
_EXTERNAL = "__adcc_extern__"
_TYPES = "use float, int, bool, f32, f64, i32, i64, or an array such as f64[:] or Const[f32[:, 3]]"


def extern(symbol: str) -> Callable[[Callable[_P, _R]], Custom[_P, _R]]:
    """Compiled code calls the C function `symbol` in place of this one, whose annotations give its prototype.

    An array is passed as a pointer, and counts as written unless it is `Const`. Derivatives come from rules, as for
    `adcc.custom`.
    """
    if not isinstance(symbol, str) or not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", symbol):
        raise TypeError(f'adcc.extern takes the name of a C function, as in @adcc.extern("cbrt"), not {symbol!r}')

    def mark(function: Callable[_P, _R]) -> Custom[_P, _R]:
        marked = unmarked_copy(function, "extern")
        setattr(marked, _EXTERNAL, External(symbol, marked))
        return custom(marked)

    return mark


@dataclass(frozen=True)
class Prototype:
    parameters: dict[str, ScalarSpec | ArraySpec]
    result: ScalarSpec | None


@dataclass(frozen=True, eq=False)
class External:
    symbol: str
    function: Any

    def prototype(self) -> Prototype:
        """Annotations are read only when compiling, so that importing a model does not load the compiler."""
        from dataclasses import replace

        from adcc.ir.signature import ArraySpec, ScalarSpec
        from adcc.ir.source import CompileError, Span
        from adcc.specs import spec_of

        inner = inspect.unwrap(self.function)

        def refusal(problem: str, hint: str = _TYPES) -> CompileError:
            span = Span(inner.__code__.co_filename, inner.__code__.co_firstlineno)
            return CompileError(f"in the external function {self.function.__name__}(), {problem}", span, hint=hint)

        try:
            hints = typing.get_type_hints(self.function, include_extras=True)
        except Exception as error:
            hint = "import or define its names at the top level of the module"
            raise refusal(f"an annotation cannot be evaluated: {error}", hint) from None

        def spec(name: str) -> object:
            try:
                return spec_of(hints.get(name), inner.__globals__)
            except CompileError:
                return None

        parameters: dict[str, ScalarSpec | ArraySpec] = {}
        for name, declared in inspect.signature(self.function).parameters.items():
            if declared.kind in (declared.VAR_POSITIONAL, declared.VAR_KEYWORD):
                raise refusal("the number of parameters must be fixed", f"replace '{name}' by named parameters")
            if not isinstance(found := spec(name), ScalarSpec | ArraySpec):
                raise refusal(f"'{name}' needs the type of a scalar or an array")
            read_only = is_const(hints[name])
            parameters[name] = replace(found, written=not read_only) if isinstance(found, ArraySpec) else found
        if isinstance(result := spec("return"), ScalarSpec):
            return Prototype(parameters, result)
        if hints.get("return") is not type(None):
            hint = "write `-> float` or `-> None`, say, and give back an array through a parameter"
            raise refusal("the result needs the type of a scalar, or None", hint)
        return Prototype(parameters, None)


def external_of(function: object) -> External | None:
    """None also for a wrapper, to which `functools.wraps` has copied the attributes of an external function."""
    external = getattr(function, _EXTERNAL, None)
    return external if isinstance(external, External) and external.function is function else None
