"""Any detached value as the arguments or results of a module, laid out as `signature.py` describes.

The leaves are its numbers, arrays and run-time lists. The rest is a skeleton, which is known at build time.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from adcc.frontend import arrays
from adcc.frontend.forms import filled, fillings, form_of, hole
from adcc.frontend.parameters import Parameters
from adcc.frontend.results import inferred_spec, result_values
from adcc.frontend.tracer import Tracer
from adcc.frontend.values import (
    NONE,
    Array,
    Choice,
    Maybe,
    Number,
    Rows,
    Taped,
    Tuple,
    Val,
    describe,
    with_parts,
)
from adcc.ir.builder import Values
from adcc.ir.nodes import ONE, TRUE, Const, Value, const, integer, is_float
from adcc.ir.signature import ArraySpec, Spec, TupleSpec, ir_types, leaves, map_leaves
from adcc.ir.source import CompileError
from adcc.ir.types import BOOL, FLOATS, Type


@dataclass(frozen=True)
class Gap(Val):
    """Where a leaf belongs in a skeleton."""

    is_tuple: bool  # of run-time length, which has the spec of a list


class Layout(NamedTuple):
    skeleton: Val
    spec: TupleSpec  # an item for each leaf

    def leaves(self, t: Tracer, values: Values) -> list[Val]:
        remaining = iter(values)
        source = Parameters(t, lambda _: next(remaining))
        return [source.value(spec, (at,)) for at, spec in enumerate(self.spec.items)]

    def value(self, t: Tracer, values: Values, tapes: Values = ()) -> Val:
        found, taped = iter(self.leaves(t, values)), iter(tapes)

        def part(bone: Val) -> Val:
            if isinstance(bone, Taped):
                return filled(t.b, bone, taped)
            if isinstance(bone, Maybe):
                return Maybe(t.number(next(found)).ir, part(bone.value), bone.otherwise)
            if not isinstance(bone, Gap):
                return with_parts(bone, part)
            leaf = next(found)
            return replace(leaf, cls=tuple) if bone.is_tuple and isinstance(leaf, Rows) else leaf

        return part(self.skeleton)


class Flat(NamedTuple):
    layout: Layout  # of a pair
    varied: Layout  # of its first item, whose values come first
    values: list[Value]
    tapes: list[Value]  # what the pullbacks in it hold, for which there is no spec


def types_of(spec: Spec) -> list[Type]:
    return [type for leaf in leaves(spec) for type in ir_types(leaf)]


def flatten(t: Tracer, varied: Val, fixed: Val = NONE) -> Flat:
    """Only the floats of `varied` are active. Other constants stay in the skeleton."""
    found, before = _Flattener(t), dict(t.state)
    first = Layout(found.part(varied, True, TRUE), TupleSpec(tuple(found.specs)))
    both = Layout(Tuple((first.skeleton, found.part(fixed, False, TRUE))), TupleSpec(tuple(found.specs)))
    t.state = before
    return Flat(both, first, found.values, found.tapes)


def leaf_values(t: Tracer, leaf: Val, spec: Spec) -> list[Value]:
    if isinstance(spec, ArraySpec) and not spec.extents:
        return [arrays.tabulate(t, (), lambda _: arrays.cast(t, t.number(leaf), spec.type)).buffer, ONE]
    return list(result_values(t, leaf, spec))


class _Flattener:
    def __init__(self, t: Tracer) -> None:
        self.t = t
        self.specs: list[Spec] = []
        self.values: list[Value] = []
        self.tapes: list[Value] = []
        self.names: dict[Value, str] = {}  # so that extents that are known to be equal stay so

    def part(self, value: Val, active: bool, present: Value) -> Val:
        """Unless `present`, the value is on a path that was not taken, and its memory must not be read."""
        b = self.t.b
        if isinstance(value, Taped):
            form = form_of(value)
            self.tapes += fillings(b, form, value)
            return form
        if isinstance(value, Number) and isinstance(value.ir, Const) and not (active and is_float(value.ir)):
            return value
        if isinstance(value, Number | Array | Rows):
            return self.leaf(value, active, TRUE if isinstance(value, Number) else present)
        if isinstance(value, Maybe):
            self.leaf(Number(value.flag), active, TRUE)
            return Maybe(hole(BOOL), self.part(value.value, active, b.op("and", present, value.flag)), value.otherwise)
        if isinstance(value, Choice):
            guards = [TRUE, *(b.op("eq", value.tag, integer(at)) for at in range(len(value.options)))]
            pairs = zip(value.items, guards, strict=True)
            return Choice(tuple(self.part(item, active, b.op("and", present, guard)) for item, guard in pairs))
        return with_parts(value, lambda item: self.part(item, active, present))

    def leaf(self, value: Number | Array | Rows, active: bool, present: Value) -> Val:
        t, spec = self.t, self.spec(value, present is TRUE)
        self.specs.append(map_leaves(spec, lambda leaf: replace(leaf, active=active and leaf.active)))
        with t.at_site(len(self.specs)):
            nothing = [const(type) for type in types_of(spec)]
            self.values += t.b.branch(present, lambda: leaf_values(t, value, spec), lambda: nothing)
        return Gap(isinstance(value, Rows) and value.cls is tuple)

    def spec(self, value: Number | Array | Rows, named: bool) -> Spec:
        def extent(n: Value) -> int | str | None:
            if isinstance(n, Const):
                return int(n.value)
            return self.names.setdefault(n, str(len(self.names))) if named else None

        if isinstance(value, Array):
            return ArraySpec(value.type, tuple(map(extent, value.shape)), value.type in FLOATS)
        if spec := inferred_spec(self.t, replace(value, cls=list) if isinstance(value, Rows) else value):
            return spec
        raise CompileError(
            f"a function that is differentiated cannot take, capture or return {describe(value)}",
            hint="a list whose length varies may hold only numbers, arrays, and tuples, dataclasses and lists of them",
        )
