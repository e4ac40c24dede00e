"""The state of the abstract interpretation that types a model and emits its IR."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np

from adcc.frontend.scopes import Frame, Scope
from adcc.frontend.values import NONE, UNBOUND, Array, Conflict, Maybe, Missing, Number, Val, describe
from adcc.ir.builder import Builder
from adcc.ir.nodes import FALSE, ZERO, Function, Op, Value
from adcc.ir.ops import Failure, Status, failure
from adcc.ir.source import CompileError, Span
from adcc.ir.types import I64, INTEGERS

if TYPE_CHECKING:
    from adcc.frontend.outlining import Outlined


class Cell(NamedTuple):
    """A variable, or under a key that is no name, a flag of the control flow."""

    frame: Frame
    key: Hashable


State = dict[Cell, Val]


class Unreachable(Exception):
    """The path being traced has ended in a check that always fails."""

    def __init__(self, message: str, span: Span) -> None:
        super().__init__(message)
        self.span = span


class Twin(NamedTuple):
    """A copy that stands for what may be a view under NumPy."""

    original: Value
    copy: Op


@dataclass
class Program:
    """What the IR functions of one exported function share."""

    recursion_limit: int
    functions: dict[str, Function] = field(default_factory=dict)
    outlined: dict[tuple[Hashable, ...], Outlined] = field(default_factory=dict)
    inlined: dict[Scope, list[int]] = field(default_factory=lambda: defaultdict(list))  # the size of each copy
    tables: dict[int, tuple[Any, np.ndarray[Any, Any]]] = field(default_factory=dict)  # by the id of their source
    twins: list[Twin] = field(default_factory=list)


class Tracer:
    """Traces one IR function."""

    def __init__(self, program: Program, b: Builder, frame: Frame, call_depth: Value = ZERO) -> None:
        self.program, self.b, self.frame, self.call_depth = program, b, frame, call_depth
        self.state: State = {}
        self.inlining: list[Scope] = []

    @contextlib.contextmanager
    def within(self, frame: Frame) -> Iterator[None]:
        outer, self.frame = self.frame, frame
        try:
            yield
        finally:
            self.frame = outer

    @contextlib.contextmanager
    def at(self, node: Any) -> Iterator[None]:
        """Blame a node of the user's code for what is emitted or raised."""
        outer = self.b.span
        if not self.frame.in_prelude:
            self.b.span = self.frame.span(node)
        try:
            yield
        except CompileError as error:
            error.span = error.span or self.b.span
            raise
        finally:
            self.b.span = outer

    def read(self, cell: Cell) -> Val:
        value = self.state.get(cell, UNBOUND)
        while isinstance(missing := value.otherwise if isinstance(value, Maybe) else value, Missing):
            unbound = Failure(Status.RAISED, missing.exception, (missing.message.format(cell.key),))
            if not isinstance(value, Maybe):
                self.fail(unbound)
            self.check(value.flag, unbound)
            value = value.value
        if isinstance(value, Conflict):
            raise value.error(f"'{cell.key}'")
        return value

    def check(self, condition: Value, problem: Failure, *details: Value) -> None:
        if self.b.truth(condition) is False:
            self.fail(problem, *details)
        self.b.check(condition, problem, *details)

    def fail(self, problem: Failure, *details: Value) -> NoReturn:
        self.b.check(FALSE, problem, *details)
        shown = [*(str(getattr(detail, "value", "...")) for detail in details), ""]
        message = "".join(map(str.__add__, problem.parts, shown))
        raise Unreachable(f"{problem.exception}: {message}" if message else problem.exception, self.b.span)

    def present(self, value: Val) -> Val:
        """A value that may be None, where None will not do."""
        if isinstance(value, Maybe):
            self.check(value.flag, failure(Status.RAISED, "TypeError", "this value is None"))
            return value.value
        return value

    def wrong_type(self, value: Val, wanted: str, hint: str = "check the type of this value") -> NoReturn:
        # None fails only at run time, since a variable that starts as None may have a value by the time it gets here.
        if value == NONE:
            self.fail(failure(Status.RAISED, "TypeError", f"expected {wanted}, not None"))
        raise CompileError(f"expected {wanted}, not {describe(value)}", hint=hint)

    def number(self, value: Val) -> Number:
        value = self.present(value)
        if isinstance(value, Array) and not value.shape:
            return Number(self.b.load(value.buffer, value.offset))
        return value if isinstance(value, Number) else self.wrong_type(value, "a number")

    def integer(self, value: Val) -> Value:
        number = self.number(value)
        if number.type not in INTEGERS and not (number.weak and number.type.dtype.kind == "b"):
            self.wrong_type(number, "an integer", "convert it with int(), and divide integers with //")
        return self.b.convert(number.ir, I64)
