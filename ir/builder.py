"""The one way to make IR. It folds, shares common subexpressions and hoists invariants out of loops as it goes."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any

from adcc.ir.folding import broadcast_sources, fold
from adcc.ir.intervals import MAX_SIZE, TOO_LONG, Interval, interval
from adcc.ir.nodes import FALSE, ONE, TRUE, ZERO, Const, Op, Region, Value, const, integer
from adcc.ir.ops import COMMUTATIVE, COMPARISONS, Failure, Space
from adcc.ir.polynomial import Polynomial, combine, polynomial
from adcc.ir.source import NOWHERE, Span
from adcc.ir.types import BOOL, F64, FLOATS, I64, Buffer, Record, Scalar, Type, element_of, fields_of, stored_type

Values = Sequence[Value]


class Builder:
    def __init__(self, region: Region, span: Span = NOWHERE) -> None:
        self.span = span  # given to each new operation
        self._open = [region]
        self._known: dict[Hashable, Value] = {}
        self._learnt: list[dict[Hashable, Value]] = [{}]  # per open region, its entries of `_known`
        self._closed: dict[Region, dict[Hashable, Value]] = {}

    @property
    def region(self) -> Region:
        return self._open[-1]

    # Scalars

    def op(self, name: str, *given: Value, attr: Any = None) -> Value:
        """A scalar operation."""
        operands = list(given)
        if name in COMMUTATIVE and _is_reversed(*given):
            operands.reverse()
        type = attr if name == "convert" else BOOL if name in COMPARISONS else operands[-1].type
        key: Hashable = (name, attr, *operands)
        if known := self._known.get(key):
            return known
        normal = combine(name, operands) if type is I64 else None
        if normal is None:
            simpler = fold(self, name, operands, attr, type)
        else:
            simpler = normal.atom if normal.constant is None else integer(normal.constant)
            key = normal.key
        if name == "broadcast":
            key = broadcast_sources(operands[0]) | broadcast_sources(operands[1])
        if simpler := simpler or self._known.get(key):
            return simpler
        level, span = self._hoisted_level(operands), self.span
        if span.watched and level + 1 < len(self._open):  # a debugger must not see a line run before its time
            loop = self._open[level + 1].owner
            level, span = (len(self._open) - 1, span) if type in FLOATS or loop is None else (level, loop.span)
        op = Op(name, operands, attr, span, self._open[level])
        result = self._known[key] = self._learnt[level][key] = Value(type, op.parent, op)
        result.polynomial = normal
        op.results.append(result)
        op.parent.ops.append(op)
        return result

    def _hoisted_level(self, operands: list[Value]) -> int:
        """The open region just outside the outermost loop in which the operands do not change."""
        deepest = 0
        for operand in operands:
            if operand.region.depth > deepest:
                deepest = operand.region.depth
        first = deepest - self._open[0].depth
        for level in range(first + 1 if first > 0 else 1, len(self._open)):
            if self._open[level].repeats:
                return level - 1
        return len(self._open) - 1

    def convert(self, value: Value, to: Type) -> Value:
        return value if value.type is to else self.op("convert", value, attr=to)

    def reduce(self, name: str, values: Iterable[Value], *first: Value) -> Value:
        """One operation over all the values, from the left. Without a `first` there must be some."""
        return functools.reduce(functools.partial(self.op, name), values, *first)

    def sum(self, values: Iterable[Value]) -> Value:
        return self.reduce("add", values, ZERO)

    def product(self, values: Iterable[Value]) -> Value:
        return self.reduce("mul", values, ONE)

    def all(self, conditions: Iterable[Value]) -> Value:
        return self.reduce("and", conditions, TRUE)

    def any(self, conditions: Iterable[Value]) -> Value:
        return self.reduce("or", conditions, FALSE)

    def evaluate(self, p: Polynomial) -> Value:
        """Outermost values first, so that as much as possible leaves the loops."""
        terms = [self.product([integer(factor), *monomial]) for monomial, factor in p.terms.items()]
        return self.sum(sorted(terms, key=lambda term: term.region.depth))

    def estimate(self, p: Polynomial) -> Value:
        """In floats, so that it cannot wrap."""
        terms = (
            self.reduce("mul", (self.convert(atom, F64) for atom in monomial), const(F64, factor))
            for monomial, factor in p.terms.items()
        )
        return self.reduce("add", terms, const(F64, -0.0))

    def row_major(self, indices: Values, extents: Values) -> Value:
        flat: Value = ZERO
        for index, extent in zip(indices, extents, strict=True):
            flat = self.op("add", self.op("mul", flat, extent), index)
        return flat

    def truth(self, condition: Value) -> bool | None:
        """What is known of a condition here."""
        known = self._known.get(condition, condition)
        return bool(known.value) if isinstance(known, Const) else None

    def assume(self, condition: Value, truth: bool = True) -> None:
        """Take a condition as settled for the rest of the open region."""
        if self.truth(condition) is None:
            self._known[condition] = self._learnt[-1][condition] = const(BOOL, truth)
            if op := condition.made_by("not", "and" if truth else "or"):
                for operand in op.operands:
                    self.assume(operand, truth != (op.name == "not"))

    def narrow(self, value: Value, to: Interval) -> None:
        """Take it as settled that an atom or an exact sum lies there, if all its further uses must pass this place."""
        if value.region is self.region:
            known = interval(value)
            value.interval = Interval(max(known.low, to.low), min(known.high, to.high))

    # Memory and checks

    def emit(self, name: str, operands: Values, types: Sequence[Type] = (), attr: Any = None) -> list[Value]:
        """Any operation, just as given."""
        return self.finish(self.start(name, operands, attr), types)

    def alloc(self, element: Scalar | Record, extents: Values, space: str | None = Space.WORKSPACE) -> Value:
        return self.emit("alloc", extents, [Buffer(element)], space)[0]

    def load(self, buffer: Value, index: Value, field: int | None = None) -> Value:
        table = buffer.made_by("table")
        type = stored_type(buffer.type, field)
        if table and isinstance(index, Const) and 0 <= index.value < table.attr.size:
            return const(type, table.attr[index.value])
        return self.emit("load", [buffer, index], [type], field)[0]

    def store(self, buffer: Value, index: Value, value: Value, field: int | None = None) -> None:
        self.emit("store", [buffer, index, value], attr=field)

    def accumulate(self, buffer: Value, index: Value, value: Value, field: int | None = None) -> None:
        self.emit("accumulate", [buffer, index, value], attr=field)

    def address(self, buffer: Value) -> Value:
        return self.emit("address", [buffer], [I64])[0]

    def is_null(self, buffer: Value) -> Value:
        return self.op("eq", self.address(buffer), ZERO)

    def check(self, condition: Value, failure: Failure, *details: Value) -> None:
        if not self.truth(condition):
            self.emit("check", [condition, *details], attr=failure)
            self.assume(condition)

    # Regions. An operation is started, its regions are built, and only then is it added to the open region: so what
    # is hoisted out of it lands before it, and one that is never finished leaves no trace but dead scalars.

    def start(self, name: str, operands: Values, attr: Any = None) -> Op:
        op = Op(name, list(operands), attr, self.span, self.region)
        if name == "if":
            op.regions += [Region(op), Region(op)]
        elif name in ("for", "while", "map"):
            op.regions.append(Region(op))
            for type in [I64] * len(operands) if name == "map" else [I64, *(first.type for first in operands[1:])]:
                op.body.add_param(type)
        return op

    @contextlib.contextmanager
    def inside(self, region: Region) -> Iterator[None]:
        """Build in a region of a started operation. A region may be entered again to add to it."""
        learnt = {key: value for key, value in self._closed.pop(region, {}).items() if key not in self._known}
        self._open.append(region)
        self._learnt.append(learnt)
        self._known.update(learnt)
        if region.owner is not None and region.owner.name == "if":
            self.assume(region.owner.operands[0], region is region.owner.body)
        try:
            yield
        finally:
            self._closed[self._open.pop()] = self._learnt.pop()
            for key in learnt:
                self._known.pop(key, None)

    def finish(self, op: Op, types: Sequence[Type] | None = None) -> list[Value]:
        if types is None:
            types = [value.type for value in op.body.yields]
            if op.name == "while":
                types[-1] = I64
            elif op.name == "map":
                assert isinstance(types[0], Scalar)
                types = [Buffer(types[0])]
        test = op.operands[0].made_by("within") if op.name == "check" else None
        if test and test.operands[1] is TOO_LONG and polynomial(test.operands[0]).atom is test.operands[0]:
            self.narrow(test.operands[0], Interval(-MAX_SIZE - 1, MAX_SIZE))
        op.results = [Value(type, op.parent, op) for type in types]
        op.parent.ops.append(op)
        return op.results.copy()

    def _fill(self, op: Op, *builders: Callable[..., Values | None]) -> list[Value]:
        for region, build in zip(op.regions, builders, strict=True):
            with self.inside(region):
                region.yields = list(build(*region.params) or ())
        return self.finish(op)

    def branch(
        self, condition: Value, then: Callable[[], Values | None], otherwise: Callable[[], Values | None] = tuple
    ) -> list[Value]:
        if (truth := self.truth(condition)) is not None:
            return list((then if truth else otherwise)() or ())
        return self._fill(self.start("if", [condition]), then, otherwise)

    def loop(
        self, count: Value, body: Callable[..., Values | None], firsts: Values = (), *, independent: bool = False
    ) -> list[Value]:
        """A `for`, whose body is called with the index and the carried values."""
        return self._fill(self.start("for", [count, *firsts], independent or None), body)

    def nest(self, extents: Values, body: Callable[[list[Value]], None], indices: Values = ()) -> None:
        """Independent loops, one inside the other."""
        if len(indices) == len(extents):
            body(list(indices))
        else:
            self.loop(extents[len(indices)], lambda i: self.nest(extents, body, [*indices, i]), independent=True)

    def map(self, extents: Values, element: Callable[[list[Value]], Value]) -> Value:
        return self._fill(self.start("map", extents), lambda *indices: [element(list(indices))])[0]

    def clear(self, buffer: Value, size: Value) -> Value:
        def store_zeros(at: list[Value]) -> None:
            for field in fields_of(buffer.type):
                self.store(buffer, at[0], const(stored_type(buffer.type, field)), field)

        self.nest([size], store_zeros)
        return buffer

    def copy_elements(self, target: Value, source: Value, size: Value) -> Value:
        self.nest([self.op("extent", size)], lambda at: self.store(target, at[0], self.load(source, at[0])))
        return target

    def duplicate(self, source: Value, size: Value) -> Value:
        """A new buffer with the first `size` scalars of another."""
        return self.copy_elements(self.alloc(element_of(source.type), [self.op("extent", size)]), source, size)


def _is_reversed(left: Value, right: Value) -> bool:
    """Of commutative operands, the older comes first, and a constant last."""
    return not isinstance(right, Const) and (isinstance(left, Const) or left.serial > right.serial)
