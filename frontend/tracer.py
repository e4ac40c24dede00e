"""The state of the abstract interpretation that types a model and emits its IR."""

from __future__ import annotations

import contextlib
import enum
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from types import FunctionType
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np

from adcc.frontend.scopes import Frame, Scope
from adcc.frontend.sites import Placements, Restart, Site
from adcc.frontend.values import (
    NONE,
    UNBOUND,
    Array,
    Caught,
    Choice,
    Complex,
    Conflict,
    Limit,
    Maybe,
    Missing,
    Number,
    Static,
    Val,
    describe,
    python_type,
)
from adcc.ir import limits
from adcc.ir.builder import Builder
from adcc.ir.finiteness import all_finite, is_finite, not_finite, outcome
from adcc.ir.nodes import FALSE, ZERO, Const, Function, Module, Op, Region, Value, integer, is_float, values_made
from adcc.ir.ops import Failure, Status, failure
from adcc.ir.polynomial import polynomial
from adcc.ir.signature import Signature
from adcc.ir.source import CompileError, Span
from adcc.ir.types import I64, INTEGERS

if TYPE_CHECKING:
    from adcc.frontend.catching import Attempt
    from adcc.frontend.differentiation import Derivative
    from adcc.frontend.outlining import Outlined


class Cell(NamedTuple):
    """A variable, or under a key that is no name, a flag of the control flow."""

    frame: Frame
    key: Hashable


State = dict[Cell, Val]
Differentiator = Callable[[Module, Signature, bool], dict[str, Module]]  # gives the reverse modes, or the forward one


class Unreachable(Exception):
    """The path being traced has ended in a check that always fails."""

    def __init__(self, message: str, span: Span) -> None:
        super().__init__(message)
        self.span = span


class Twin(NamedTuple):
    """A copy that stands for what may be a view under NumPy."""

    original: Value
    copy: Op


@dataclass(slots=True)
class Sketch:
    """A trace of a loop's body in which each inner loop is traced only once."""

    is_rough: bool = False  # one of them did not settle: the forms may be too narrow, and the code must be abandoned


@dataclass(slots=True)
class Effort:
    """Of a whole translation, with the traces that it has abandoned."""

    steps: int = 0
    depth: int = 0  # of the node being traced, counted through calls
    in_routines: int = 0  # values made for these, which only the first use in a process pays for

    @property
    def values(self) -> int:
        """A count that grows by one with each value made for the model itself."""
        return values_made() - self.in_routines


@dataclass
class Program:
    """What the IR functions of one exported function share."""

    differentiate: Differentiator
    recursion_limit: int
    effort: Effort = field(default_factory=Effort)
    placements: Placements = field(default_factory=Placements)
    roots: dict[FunctionType, Frame] = field(default_factory=dict)  # one each, so that their closures can be joined
    assigned: dict[tuple[Site, str], Span] = field(default_factory=dict)  # fields, after their objects were built
    passed: set[type] = field(default_factory=set)  # the classes of which some objects have only their fields
    functions: dict[str, Function] = field(default_factory=dict)
    outlined: dict[tuple[Hashable, ...], Outlined] = field(default_factory=dict)
    inlined: dict[Scope, list[int]] = field(default_factory=lambda: defaultdict(list))  # the size of each copy
    never_outlined: set[Scope] = field(default_factory=set)  # large functions that compile only where they are called
    tables: dict[int, tuple[Any, np.ndarray[Any, Any]]] = field(default_factory=dict)  # by the id of their source
    lifted: dict[int, tuple[Any, Val]] = field(default_factory=dict)  # large containers, after their source, by its id
    parts: dict[int, tuple[Any, ...]] = field(default_factory=dict)  # of complex tables, then their source, by its id
    twins: list[Twin] = field(default_factory=list)
    copied: set[Site] = field(default_factory=set)  # of the changing objects that copies stand for
    rewritten: set[Site] = field(default_factory=set)  # of those that a call which stays a call may change
    wholes: dict[Value, Array] = field(default_factory=dict)  # the module's arrays, unlike views of them, by table
    exceptions: dict[str, type] = field(default_factory=dict)  # by their names in checks
    customs: tuple[Hashable, ...] = ()  # the functions with rules whose plain bodies this is part of
    derivatives: dict[Hashable, Derivative] = field(default_factory=dict)  # that the model takes itself
    level: int = 0  # how many of those this is part of

    def restarted(self) -> Program:
        """Without what the abandoned trace has made."""
        return replace(
            self, assigned={}, functions={}, outlined={}, inlined=defaultdict(list), twins=[], derivatives={}
        )


def _spelled(details: Sequence[Value]) -> list[str]:
    """For a message at build time. Integers that are not known get letters, if that shows how they are related."""
    unknown = [detail for detail in details if detail.type is I64 and not isinstance(detail, Const)]
    atoms = dict.fromkeys(atom for detail in unknown for atom in polynomial(detail).atoms())
    names = dict(zip(atoms, "nmkpqr", strict=False))
    if len(unknown) < 2 or len(names) < len(atoms):
        unknown = []
    return [polynomial(v).spelled(names) if v in unknown else str(getattr(v, "value", "...")) for v in details]


class _Blame:
    """Entered for every node that is traced, which a generator would make several times as slow."""

    __slots__ = ("node", "span", "t")

    def __init__(self, t: Tracer, node: Any) -> None:
        self.t, self.node, self.span = t, node, t.b.span

    def __enter__(self) -> None:
        t = self.t
        if not t.frame.in_prelude:
            t.b.span = t.frame.span(self.node, self.span.watched)
        t.node, self.node = self.node, t.node
        effort = t.program.effort
        effort.steps += 1
        if effort.steps > limits.STEPS.most:
            raise limits.STEPS.error(t.b.span)
        if effort.depth >= limits.SYNTAX_DEPTH.most:
            raise limits.SYNTAX_DEPTH.error(t.b.span)
        effort.depth += 1

    def __exit__(self, kind: object, stop: BaseException | None, traceback: object) -> None:
        if stop is not None:  # a bug's exception gets a span too
            notes = vars(stop.otherwise if isinstance(stop, Restart) else stop)
            notes["span"] = notes.get("span") or self.t.b.span
        self.t.b.span, self.t.node = self.span, self.node
        self.t.program.effort.depth -= 1


class Tracer:
    """Traces one IR function."""

    def __init__(self, program: Program, b: Builder, frame: Frame, call_depth: Value = ZERO) -> None:
        self.program, self.b, self.frame, self.call_depth = program, b, frame, call_depth
        self.state: State = {}
        self.inactive_since: int | None = None  # inside an inactive function: a serial below those of its frames
        self.inlining: list[Scope] = []
        self.attempts: list[Attempt] = []  # the bodies of the `try` statements around here
        self.handling: list[Caught] = []
        self.entered: dict[Scope, Region] = {}  # where each was last called, other than by itself
        self.node: Hashable = None  # the innermost being traced
        self.copies = 1  # of the code being traced, from the loops around it that are unrolled
        self.loop_depth = 0  # how many loops around it are not
        self.sketch: Sketch | None = None  # that it is part of
        self.in_plain_view = False  # whether a debug build watches the prelude here, as it does the model

    @property
    def site(self) -> Site:
        return Site(self.b.span, self.node)

    @contextlib.contextmanager
    def within(self, frame: Frame) -> Iterator[None]:
        outer, self.frame = self.frame, frame
        try:
            yield
        finally:
            self.frame = outer

    @contextlib.contextmanager
    def in_loop(self, sketch: Sketch | None) -> Iterator[None]:
        outer = self.loop_depth, self.sketch
        self.loop_depth, self.sketch = self.loop_depth + 1, sketch
        try:
            yield
        finally:
            self.loop_depth, self.sketch = outer

    def at(self, node: Any) -> _Blame:
        """Blame a node of the user's code for what is emitted or raised."""
        return _Blame(self, node)

    def spend(self, steps: int) -> None:
        """Count work that no node stands for."""
        self.program.effort.steps += steps
        limits.STEPS.require(self.program.effort.steps)

    @contextlib.contextmanager
    def at_site(self, key: Hashable) -> Iterator[None]:
        """Tell apart the objects that one node makes."""
        outer, self.node = self.node, (self.node, key)
        try:
            yield
        finally:
            self.node = outer

    def read(self, cell: Cell) -> Val:
        return self.bound(self.state.get(cell, UNBOUND), f"'{cell.key}'")

    def bound(self, value: Val, what: str, exception: str | None = None) -> Val:
        """A variable's or a field's value, on the paths where it has one."""
        while isinstance(missing := value.otherwise if isinstance(value, Maybe) else value, Missing):
            unbound = Failure(Status.RAISED, exception or missing.exception, (missing.message.format(what),))
            if not isinstance(value, Maybe):
                self.fail(unbound)
            self.check(value.flag, unbound)
            value = value.value
        if isinstance(value, Conflict):
            raise value.error(what)
        return value

    def store(self, buffer: Value, index: Value, element: Value) -> None:
        """Write to an array."""
        stops = self.inactive_since is not None and is_float(element)
        self.b.store(buffer, index, self.b.op("stop_gradient", element) if stops else element)

    def check(self, condition: Value, problem: Failure, *details: Value) -> None:
        if self.b.truth(condition) is False:
            self.fail(problem, *details)
        self.require(condition, problem, *details)

    def require(self, condition: Value, problem: Failure, *details: Value) -> None:
        """Like `check`, but tracing goes on even if it is sure to fail."""
        if not self.b.truth(condition):
            self.b.check(condition, problem, *details)
            for attempt in self.attempts:
                attempt.states[self.b.region.ops[-1]] = dict(self.state)

    @property
    def is_watching(self) -> bool:
        """Whether inf and NaN that arise here are faults; see `watching.py`."""
        return self.b.span.watched and (self.in_plain_view or not self.frame.in_prelude)

    def watch(self, result: Value, *operands: Value) -> Value:
        """The result of one scalar operation."""
        if self.is_watching and is_float(result):
            b, problem = self.b, not_finite("value", self.b.span, outcome(len(operands)))
            b.check(b.op("or", is_finite(b, result), b.op("not", all_finite(b, operands))), problem, result, *operands)
        return result

    def fail(self, problem: Failure, *details: Value) -> NoReturn:
        self.require(FALSE, problem, *details)
        shown = [*_spelled(details), ""]
        message = "".join(map(str.__add__, problem.parts, shown))
        name = problem.exception.partition(":")[0].rpartition(".")[2]
        raise Unreachable(name if message in ("", name) else f"{name}: {message}", self.b.span)

    def present(self, value: Val) -> Val:
        """A value that may be None, where None will not do."""
        if isinstance(value, Maybe):
            self.check(value.flag, failure(Status.RAISED, Limit("TypeError"), "this value is None"))
            return value.value
        return value

    def wrong_type(self, value: Val, wanted: str, hint: str = "check the type of this value") -> NoReturn:
        # None fails only at run time, since a variable that starts as None may have a value by the time it gets here.
        if value == NONE:
            self.fail(failure(Status.RAISED, "TypeError", f"expected {wanted}, not None"))
        if isinstance(value, Complex):
            hint = "take its .real or abs(); an array that is to hold complex numbers needs dtype=complex"
        raise CompileError(f"expected {wanted}, not {describe(value)}", hint=hint)

    def number(self, value: Val) -> Number:
        value = self.present(value)
        if isinstance(value, Array) and not value.shape:
            return Number(self.b.load(value.buffer, value.offset))
        if isinstance(value, Static) and isinstance(value.value, enum.IntEnum):
            return Number(integer(value.value), weak=True)
        if isinstance(value, Choice) and all(issubclass(python_type(v), enum.IntEnum) for v in value.options):
            tag, number, *others = (self.number(item) for item in value.items)
            for position, other in enumerate(others, 1):
                chosen = self.b.op("eq", tag.ir, integer(position))
                number = Number(self.b.op("select", chosen, other.ir, number.ir), weak=True)
            return number
        return value if isinstance(value, Number) else self.wrong_type(value, "a number")

    def integer(self, value: Val) -> Value:
        number = self.number(value)
        if number.type not in INTEGERS and not (number.weak and number.type.dtype.kind == "b"):
            self.wrong_type(number, "an integer", "convert it with int(), and divide integers with //")
        return self.b.convert(number.ir, I64)
