"""A call of a function that has rules, as an `opaque` operation: its operands, its plain body and its results."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from adcc.frontend import arrays, calls, columns, heap
from adcc.frontend.arrays import Numeric
from adcc.frontend.constants import lift
from adcc.frontend.detaching import detached
from adcc.frontend.forms import filled, fillings, form_of, hole_types
from adcc.frontend.standalone import Standalone, follows_from_parameters, recomputed
from adcc.frontend.structures import map_leaves, packed
from adcc.frontend.tracer import Tracer
from adcc.frontend.values import (
    DEAD,
    Array,
    Choice,
    Closure,
    Columns,
    Composite,
    Limit,
    Maybe,
    Number,
    Static,
    Tuple,
    Val,
    describe,
    parts,
)
from adcc.frontend.writes import stale_originals
from adcc.ir.builder import Builder, Values
from adcc.ir.nodes import ONE, TRUE, ZERO, Value, is_buffer
from adcc.ir.ops import Status, failure
from adcc.ir.source import CompileError
from adcc.ir.types import Record, element_of
from adcc.rules import Rules


class Arguments:
    """Those of one call, in the order of the parameters and with the defaults filled in."""

    def __init__(self, t: Tracer, rules: Rules, given: Sequence[Val], keywords: Mapping[str, Val]) -> None:
        self.name = getattr(rules.plain, "__name__", "function")
        signature = inspect.signature(rules.plain, follow_wrapped=False)
        bound = calls.bound(self.name, signature, *given, **keywords)
        bound.apply_defaults()
        self.spread = [p.name for p in signature.parameters.values() if p.kind is p.VAR_POSITIONAL]
        named = [p.name for p in signature.parameters.values() if p.kind < p.VAR_POSITIONAL]
        self.keywords = list(bound.kwargs)
        self.names = named + self.spread * (len(bound.args) - len(named)) + self.keywords
        values = (
            value if isinstance(value, Val) else lift(t, value) for value in (*bound.args, *bound.kwargs.values())
        )
        whole = detached(t, Tuple(tuple(values)), f"{self.name}(), which has rules", stands_in=True)
        self.lists: list[Columns] = []  # of arrays, of which the operation gets copies
        self.sources: dict[Value, list[Value]] = {}  # for a buffer of such a copy, those that it was made from
        self.whole = map_leaves(whole, lambda leaf: self._packed(t, leaf) if _holds_records(leaf) else leaf)
        self.form = form_of(self.whole)
        self.operands = list(fillings(t.b, self.form, self.whole))

    def _packed(self, t: Tracer, rows: Val) -> Columns:
        def noted(item: Val) -> Val:
            sources.extend(part.buffer for part in parts(item) if isinstance(part, Array))
            return item

        assert isinstance(rows, Columns)
        sources: list[Value] = []
        copy = packed(t, rows, noted)
        self.lists.append(rows)
        self.sources |= dict.fromkeys(copy.slots, sources)
        return copy

    def originals(self, position: int) -> list[Value]:
        """The caller's buffers that an operand stands for."""
        return self.sources.get(self.operands[position], [self.operands[position]])

    def require_apart(self, t: Tracer, whole: Val, written: Values, lists: Iterable[Columns]) -> None:
        """The copy of a list would not show a write to an array that is also in that list."""
        targets = [part for part in parts(whole) if isinstance(part, Array) and part.buffer in written]
        text = f"{self.name}() has rules, so it cannot write to an array that is also in a list among its arguments"

        def apart(rows: Columns, index: Value, so_far: Value) -> list[Value]:
            held = (part for part in parts(columns.read(t.b, rows, index)) if isinstance(part, Array))
            return [t.b.all([so_far, *(_apart(t.b, array, target) for array in held for target in targets)])]

        for rows in lists if targets else ():
            (holds,) = t.b.loop(rows.length, partial(apart, rows), [TRUE])
            t.check(holds, failure(Status.ALIASED, Limit("ValueError"), text))

    def require_unshared(self, inner: Standalone, whole: Val) -> None:
        """A body is traced as if its arguments were apart. A copy that stands for a view of one relies on that."""
        t, given = inner.t, [part for part in parts(whole) if isinstance(part, Array)]
        written = inner.written() if t.program.twins else set()
        text = (
            f"{self.name}() has rules, and writes to an argument that overlaps another, which it keeps or may"
            " have a view of; pass it a .copy() of the other"
        )
        for target in (array for array in given if array.buffer in written):
            stale = stale_originals(inner.module, t.program.twins, target.buffer) - {target.buffer}
            holds = t.b.all(_apart(t.b, array, target) for array in given if array.buffer in stale)
            t.check(holds, failure(Status.ALIASED, Limit("ValueError"), text))

    @property
    def functions(self) -> tuple[object, ...]:
        return tuple(part.scope for part in parts(self.form) if isinstance(part, Closure))

    def received(self, inner: Standalone) -> tuple[list[Value], Tuple]:
        """The operands as parameters of another function, and the arguments that they make up there."""
        parameters = inner.parameters(operand.type for operand in self.operands)
        whole = filled(inner.t.b, self.form, iter(parameters))
        assert isinstance(whole, Tuple)
        return parameters, whole

    def positions(self, name: str) -> list[int]:
        """Of a parameter's operands."""
        assert isinstance(self.form, Tuple)
        owners = [owner for owner, item in zip(self.names, self.form.items, strict=True) for _ in hole_types(item)]
        return [position for position, owner in enumerate(owners) if owner == name]

    def owner(self, position: int) -> str:
        return next(name for name in self.names if position in self.positions(name))

    def named(self, whole: Tuple, name: str) -> Val:
        items = tuple(item for item, owner in zip(whole.items, self.names, strict=True) if owner == name)
        return Tuple(items) if name in self.spread else items[0]

    def call(self, t: Tracer, function: object, leading: Sequence[Val], whole: Val) -> Val:
        assert isinstance(whole, Tuple)
        count = len(whole.items) - len(self.keywords)
        keywords = dict(zip(self.keywords, whole.items[count:], strict=True))
        return t.bound(calls.call(t, lift(t, function), [*leading, *whole.items[:count]], keywords), "the result")


def _holds_records(leaf: Val) -> bool:
    slots = leaf.slots if isinstance(leaf, Columns) else ()
    return any(is_buffer(slot) and isinstance(element_of(slot.type), Record) for slot in slots)


def _apart(b: Builder, one: Array, other: Array) -> Value:
    """Whether two views lie in different buffers, one is empty or absent, or one ends before the other starts."""

    def end(array: Array, side: str) -> Value:
        axes = zip(array.shape, array.strides, strict=True)
        return b.sum([array.offset, *(b.op(side, b.op("mul", b.op("sub", n, ONE), step), ZERO) for n, step in axes)])

    tests = [b.op("ne", b.address(one.buffer), b.address(other.buffer)), b.is_null(one.buffer)]
    tests += [b.op("eq", n, ZERO) for n in (*one.shape, *other.shape)]
    return b.any([*tests, *(b.op("lt", end(x, "max"), end(y, "min")) for x, y in ((one, other), (other, one)))])


class Results:
    """How a result lies in the operation's results: a number is one, and an array is its buffer, size and extents."""

    def __init__(self, t: Tracer, name: str, result: Val, parameters: Values) -> None:
        self.name, self.parameters = name, parameters
        self.plain = detached(t, result, f"the caller of {name}(), which has rules", stands_in=True)
        if odd := [part for part in parts(self.plain) if isinstance(part, Columns | Maybe | Choice)]:
            raise CompileError(
                f"{name}() has rules, so it cannot return {describe(odd[0])}, whose structure varies",
                hint="return numbers and arrays, or the same tuple or object of them on every path",
            )
        self.leaves = [part for part in parts(self.plain) if isinstance(part, Numeric)]

    def starts(self) -> list[int]:
        """The position of each leaf among the operation's results."""
        widths = [1 if isinstance(leaf, Number) else 2 + len(leaf.shape) for leaf in self.leaves]
        return [sum(widths[:count]) for count in range(len(widths))]

    def flattened(self, inner: Standalone, leaves: Iterable[Numeric], taken: Iterable[Value] = ()) -> list[Value]:
        """An array is copied unless it is new, and apart from the others and from the roots that are `taken`."""
        values, t = [], inner.t
        taken = {*taken, *(result for twin in t.program.twins for result in twin.copy.results)}
        for leaf in leaves:
            if isinstance(leaf, Number):
                values.append(leaf.ir)
                continue
            roots = inner.memory([leaf.buffer])
            is_new = all(root.op and root.op.name != "table" and root not in taken for root in roots)
            array = leaf if is_new and leaf.is_dense and leaf.offset is ZERO else arrays.copy_of(t, leaf)
            taken |= roots if array is leaf else set()
            values += [array.buffer, t.b.product(array.shape), *array.shape]
        return values

    def rebuilt(self, t: Tracer, operands: Values, results: Values) -> Val:
        """Extents that follow from the operands are worked out again, so that they stay known."""
        remaining, arguments = iter(results), dict(zip(self.parameters, operands, strict=True))

        def rebuild(leaf: Val) -> Val:
            if isinstance(leaf, Number):
                return replace(leaf, ir=next(remaining))
            assert isinstance(leaf, Array)
            buffer, _ = next(remaining), next(remaining)
            pairs = zip(leaf.shape, remaining, strict=False)
            extents = [recomputed(t.b, old, arguments) if follows_from_parameters(old) else new for old, new in pairs]
            return arrays.dense(t, buffer, [t.b.op("extent", extent) for extent in extents])

        return map_leaves(self.plain, rebuild)

    def matched(self, t: Tracer, operands: Values, given: Val, rule: str) -> Iterator[Numeric]:
        """The leaves of the result that a rule gives in place of the function's."""
        arguments = dict(zip(self.parameters, operands, strict=True))

        def match(wanted: Val, value: Val) -> Iterator[Numeric]:
            value = heap.contents(t, t.present(value))
            if isinstance(wanted, Numeric) and isinstance(value, Numeric) and _is_like(value, wanted):
                for old, new in zip(arrays.shape_of(wanted), arrays.shape_of(value), strict=True):
                    extent = recomputed(t.b, old, arguments) if follows_from_parameters(old) else new
                    text = f"the shape of the result of {rule} has the extent {{}} where that of the function has {{}}"
                    t.check(t.b.op("eq", new, extent), failure(Status.BAD_SHAPE, "ValueError", text), new, extent)
                yield _converted(t, value, wanted)
            elif (
                isinstance(wanted, Composite) and isinstance(value, Composite) and _skeleton(wanted) == _skeleton(value)
            ):
                for pair in zip(wanted.items, value.items, strict=True):
                    yield from match(*pair)
            elif not (isinstance(wanted, Static) and wanted == value):
                raise CompileError(
                    f"{rule} gives {describe(value)} where the function gives {describe(wanted)}",
                    hint="the first of the two values that it returns must be the function's result",
                )

        return match(self.plain, given)


def _skeleton(value: Composite) -> Composite:
    return replace(value, items=(DEAD,) * len(value.items))


def _is_like(value: Numeric, wanted: Numeric) -> bool:
    same_rank = len(arrays.shape_of(value)) == len(arrays.shape_of(wanted))
    return same_rank and bool(np.can_cast(value.type.dtype, wanted.type.dtype, "same_kind"))


def _converted(t: Tracer, value: Numeric, like: Numeric) -> Numeric:
    if isinstance(like, Number):
        return arrays.cast(t, t.number(value), like.type)
    if isinstance(value, Array) and value.type is like.type:
        return value
    shape = arrays.shape_of(value)
    return arrays.tabulate(t, shape, lambda at: arrays.cast(t, arrays.element(t, value, at), like.type))
