"""Seeds, tangents and gradients. Each has the structure of what it belongs to, with None where that has no floats."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from adcc.frontend import arrays, heap, iteration
from adcc.frontend.flattening import Gap, Layout, leaf_values
from adcc.frontend.merging import branch
from adcc.frontend.structures import counterparts
from adcc.frontend.tracer import Tracer
from adcc.frontend.values import (
    NONE,
    Array,
    Choice,
    Closure,
    Complex,
    Composite,
    List,
    Maybe,
    Method,
    Mutable,
    Number,
    Rows,
    Static,
    Stream,
    Tuple,
    Val,
    describe,
    has_floats,
    python_type,
    with_parts,
)
from adcc.ir.builder import Values
from adcc.ir.nodes import Const, Value, const
from adcc.ir.ops import Status, failure
from adcc.ir.signature import active_positions, is_active
from adcc.ir.source import CompileError
from adcc.ir.types import FLOATS


def rebuilt(t: Tracer, layout: Layout, values: Values, derivatives: Values | None = None) -> Val:
    """The value, with new lists and objects. With `derivatives` for its active leaves, the differential instead."""
    given = {} if derivatives is None else dict(zip(active_positions(layout.spec), derivatives, strict=True))
    whole = layout.value(t, [given.get(position, value) for position, value in enumerate(values)])
    return _fresh(t, whole, differential=derivatives is not None)


def _fresh(t: Tracer, value: Val, *, differential: bool) -> Val:
    held, sites = heap.contents(t, value), itertools.count()

    def inner(item: Val) -> Val:
        with t.at_site(next(sites)):
            return _fresh(t, item, differential=differential)

    if isinstance(held, Choice):
        options = (option if isinstance(option, Static) else inner(option) for option in held.options)
        return Choice((held.items[0], *options))
    if isinstance(held, Rows):
        held = _each(t, held, lambda item, _: _fresh(t, item, differential=differential))
    elif isinstance(held, Tuple | Mutable | Closure | Method | Maybe):
        held = with_parts(held, inner)
    elif differential and not has_floats(held):
        return NONE
    if isinstance(held, Maybe) and held.value == NONE:
        return NONE
    return heap.new(t, held) if isinstance(held, Mutable) and python_type(held) is not tuple else held


def _each(t: Tracer, rows: Rows, change: Callable[[Val, Value], Val]) -> Val:
    source = iteration.consume(t, rows)

    def item(index: Value) -> Val:
        with t.at_site(Rows):
            return change(source.item(index), index)

    return iteration.collected(t, Stream(source.length, item, depth=t.b.region.depth), rows.cls)


class Matcher:
    """Checks a seed or a tangent against what it belongs to. None stands for zeros, at any level."""

    def __init__(self, t: Tracer, what: str) -> None:
        self.t, self.what = t, what

    def flat(self, layout: Layout, values: Values, given: Val) -> list[Value]:
        """A scalar or a buffer for each active leaf. `given` is detached."""
        t, found = self.t, []
        rows = zip(layout.spec.items, layout.leaves(t, values), self.leaves(layout.skeleton, given), strict=True)
        for at, (spec, like, leaf) in enumerate(rows):
            with t.at_site((Matcher, at)):
                conformed = self.conformed(like, leaf)
                flat = leaf_values(t, conformed, spec) if is_active(spec) else []
            found += [flat[position] for position in active_positions(spec)]
        return found

    def leaves(self, skeleton: Val, given: Val) -> Iterator[Val]:
        if isinstance(skeleton, Gap):
            yield given
        elif isinstance(skeleton, Maybe):
            yield NONE
            yield from self.leaves(skeleton.value, self.for_uncertain(given))
        elif isinstance(skeleton, Composite):
            for pair in zip(skeleton.items, self.items(skeleton, given), strict=True):
                yield from self.leaves(*pair)
        else:
            self.conformed(skeleton, given)

    def for_uncertain(self, given: Val) -> Val:
        if has_floats(given):
            raise CompileError(
                f"this {self.what} is for a value whose type is known only at run time",
                hint="settle whether it is None, or which function or class it is, with an `if` around this call",
            )
        return NONE

    def if_given(self, given: Maybe, use: Callable[[Val], Val]) -> Val:
        """For one that is None on some paths only."""
        t, what = self.t, f"the {self.what}"
        either = branch(t, given.flag, lambda: use(given.value), lambda: use(t.bound(given.otherwise, what)))
        return t.bound(either, what)

    def items(self, like: Composite, given: Val) -> Sequence[Val]:
        if given == NONE or isinstance(like, Choice):
            return [self.for_uncertain(given)] * len(like.items)
        if isinstance(given, Maybe):
            either = self.if_given(given, lambda side: Tuple(tuple(self.items(like, side))))
            assert isinstance(either, Tuple)
            return either.items
        given = heap.contents(self.t, given)
        if isinstance(like, Tuple | List) and isinstance(given, Rows):
            return iteration.unpacked(self.t, given, len(like.items))
        if (items := counterparts(like, given)) is not None:
            return items
        raise self.misfit(_structure(like), given)

    def conformed(self, like: Val, given: Val) -> Val:
        """`like`, with the floats of `given`."""
        t, like = self.t, heap.contents(self.t, like)
        if isinstance(given, Maybe) and has_floats(like):
            return self.if_given(given, lambda side: self.conformed(like, side))
        if isinstance(like, Rows):
            return self.rows(like, given)
        if isinstance(like, Composite):
            return replace(like, items=tuple(map(self.conformed, like.items, self.items(like, given))))
        if not (isinstance(like, Number | Array) and like.type in FLOATS):
            is_zero = isinstance(given, Number) and isinstance(given.ir, Const) and not given.ir.value
            if self.what == "tangent" and has_floats(given) and not is_zero:
                hint = "make the argument a float, or give None as its tangent"
                raise CompileError(f"this gives a tangent for {describe(like)}, which has no derivative", hint=hint)
            return like
        shape = arrays.shape_of(like)
        if given == NONE:
            return arrays.zeros_like(t, like) if shape else Number(const(like.type))
        array = arrays.numeric(t, given) if shape else given
        if not isinstance(array, Number | Array) or len(arrays.shape_of(array)) != len(shape):
            raise self.misfit(describe(like), given)
        self.require_shape("shape " + arrays.shape_text(shape), arrays.shape_of(array), shape)
        if not shape:
            return arrays.cast(t, t.number(array), like.type)
        return array if array.type is like.type else arrays.prepared(t, array, shape, like.type)

    def rows(self, like: Rows, given: Val) -> Val:
        t = self.t
        if given == NONE:
            return _each(t, like, lambda item, _: self.conformed(item, NONE))
        if python_type(given) not in (list, tuple):
            raise self.misfit(describe(like), given)
        source = iteration.consume(t, given)
        self.require_shape("length {}", [source.length], [like.length])
        return _each(t, like, lambda item, index: self.conformed(item, source.item(index)))

    def require_shape(self, text: str, given: Values, wanted: Values) -> None:
        fits = self.t.b.all(self.t.b.op("eq", *pair) for pair in zip(given, wanted, strict=True))
        wrong = failure(Status.BAD_SHAPE, "ValueError", f"the {self.what} has {text} where {text} is expected")
        self.t.check(fits, wrong, *given, *wanted)

    def misfit(self, wanted: str, given: Val) -> CompileError:
        owner = "argument" if self.what == "tangent" else "result"
        return CompileError(
            f"the {self.what} has {describe(given)} where the {owner} has {wanted}",
            hint=f"give it the structure and ranks of the {owner}, with None for zeros",
        )


def _structure(value: Composite) -> str:
    """It may be a skeleton, whose leaves have no types."""
    if isinstance(value, Complex):
        return "a complex value"
    counted = isinstance(value, Tuple | Mutable)
    return f"a {python_type(value).__name__} of {len(value.items)} items" if counted else describe(value)
