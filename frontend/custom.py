"""Functions with the user's own derivatives. A rule is traced only once differentiation has said how it is used."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from dataclasses import replace
from types import FunctionType
from typing import TypeVar, cast

from adcc.frontend import arrays, calls, heap, watching
from adcc.frontend.arrays import Numeric
from adcc.frontend.constants import lift
from adcc.frontend.detaching import detached
from adcc.frontend.forms import filled, fillings, form_of
from adcc.frontend.opaque import Arguments, Results
from adcc.frontend.registry import Primitive
from adcc.frontend.scopes import Frame
from adcc.frontend.shadows import Summing, derivative_of
from adcc.frontend.sites import Placements, Restart
from adcc.frontend.standalone import Standalone, follows_from_parameters, recomputed
from adcc.frontend.structures import anchored, ir_values, map_leaves, snapshot, visit_floats
from adcc.frontend.tracer import Tracer, Twin, Unreachable
from adcc.frontend.values import (
    NONE,
    Array,
    Columns,
    List,
    Number,
    Object,
    Static,
    Tuple,
    Val,
    describe,
    has_floats,
    parts,
    static_value,
)
from adcc.ir.builder import Builder, Values
from adcc.ir.nodes import ONE, ZERO, Module, Value, const, is_buffer, is_float
from adcc.ir.passes.trusting import trust
from adcc.ir.rules import Rule, Usage
from adcc.ir.source import CompileError
from adcc.ir.types import as_scalar
from adcc.rules import Rules

_T = TypeVar("_T")


class Config:
    """The class of a rule's first argument."""


def call(t: Tracer, rules: Rules, given: Sequence[Val], keywords: Mapping[str, Val]) -> Val:
    if rules.given and t.inactive_since is None:
        arguments = Arguments(t, rules, given, keywords)
        if (rules, arguments.functions) not in t.program.customs:  # a body's calls of itself are never differentiated
            try:
                return _Custom(t, rules, arguments).emit(t)
            except Unreachable:  # then it has no derivative, and fails in the same way below
                pass
    return calls.call(t, lift(t, rules.plain), given, keywords)


class _Custom(Rule):
    """The rules of one call."""

    def __init__(self, t: Tracer, rules: Rules, arguments: Arguments) -> None:
        self.around, self.span, self.rules, self.arguments = copy(t), t.b.span, rules, arguments
        self.around.inlining, self.name = list(t.inlining), arguments.name
        program = replace(t.program, customs=(*t.program.customs, (rules, arguments.functions)))
        inner = Standalone(t, program, self.name, self.span)
        parameters, whole = arguments.received(inner)
        self.results = Results(inner.t, self.name, arguments.call(inner.t, rules.plain, [], whole), parameters)
        self.pure = Frame(cast("FunctionType", rules.plain)).in_prelude
        results = self.results.flattened(inner, self.results.leaves)
        arguments.require_unshared(inner, whole)
        self.plain = self._trusted(inner.finish(results))
        written = inner.written()
        self.written = tuple(position for position, param in enumerate(parameters) if param in written)
        if any(not written.isdisjoint(part.slots) for part in parts(whole) if isinstance(part, Columns)):
            message = f"{self.name}() has rules, so it cannot write to the arrays in a list"
            raise CompileError(message, hint="pass the array itself, or return the new values")
        buffers = [leaf.buffer for leaf in self.results.leaves if isinstance(leaf, Array)]
        returned = inner.memory(buffers)
        for twin in reversed(inner.t.program.twins):
            returned |= inner.memory([twin.original]) if returned.intersection(twin.copy.results) else set()
        # Under CPython, a result may be an argument or another result. Here it is a copy.
        self.returned = [position for position, param in enumerate(parameters) if param in returned]
        self.repeats = sum(len(inner.memory([buffer])) for buffer in buffers) > len(inner.memory(buffers))

    def emit(self, t: Tracer) -> Val:
        operands = self.arguments.operands
        self.arguments.require_apart(
            t, self.arguments.whole, [operands[at] for at in self.written], self.arguments.lists
        )
        op = t.b.start("opaque", operands, self)
        results = t.b.finish(op, self.plain.entry.result_types)
        shared = [buffer for position in self.returned for buffer in self.arguments.originals(position)]
        shared += list(filter(is_buffer, results)) * self.repeats
        t.program.twins += [Twin(buffer, op) for buffer in shared]
        return self.results.rebuilt(t, operands, results)

    def halves(self, usage: Usage) -> tuple[Module, Module]:
        self._require("reverse")
        forward, kept, leaves = self._traced("augmented", lambda inner: self._forward(inner, usage))
        reverse = self._traced("reverse", lambda inner: self._reverse(inner, usage, forward, kept, leaves))
        return self._trusted(forward), self._trusted(reverse)

    def tangents(self, usage: Usage) -> Module:
        self._require("jvp")
        return self._trusted(self._traced("jvp", lambda inner: self._jvp(inner, usage)))

    def visit_floats(self, b: Builder, operands: Values, visit: Callable[[Value, Value], None]) -> None:
        visit_floats(b, filled(b, self.arguments.form, iter(operands)), visit)

    def _trusted(self, module: Module) -> Module:
        """The prelude makes its checks before it calls a function with rules."""
        return trust(module) if self.pure else module

    def _require(self, kind: str) -> None:
        if kind not in self.rules.given:
            raise CompileError(
                f"a derivative must pass through {self.name}(), which has no {kind} rule",
                self.span,
                hint=f"give it one with @{self.name}.{kind}, or pass it adcc.stop_gradient(...)",
            )

    def _title(self, kind: str) -> str:
        return f"the {kind} rule of {self.name}()"

    def _traced(self, kind: str, trace: Callable[[Standalone], _T]) -> _T:
        program = replace(self.around.program, placements=Placements())
        while True:
            try:
                try:
                    return trace(Standalone(self.around, program, self.name, self.span))
                except Restart as restart:
                    heap.learn(program.placements, restart)
            except Unreachable as ending:
                message = f"{self._title(kind)} always fails here, with {ending}"
                raise CompileError(message, ending.span, hint="correct it") from None
            except CompileError as error:
                error.span = error.span or self.span
                raise

    def _config(self, t: Tracer, usage: Usage, shadow: Callable[[str], Val] | None = None) -> Val:
        def parameter(name: Val) -> str:
            names = dict.fromkeys([*self.arguments.names, *self.arguments.spread])  # `*args` may be empty
            if (text := static_value(name, "a parameter's name")) not in names:
                known = ", ".join(map(repr, names))
                raise CompileError(f"{self.name}() has no parameter {text!r}", hint=f"it has {known}")
            return str(text)

        def flag(positions: Collection[int]) -> Val:
            def ask(t: Tracer, name: Val) -> Val:
                return lift(t, any(position in positions for position in self.arguments.positions(parameter(name))))

            return Static(Primitive(ask))

        def ask_shadow(t: Tracer, name: Val) -> Val:
            if shadow is None:
                raise CompileError("only a reverse rule has shadows", hint="a jvp rule writes to its tangents instead")
            return shadow(parameter(name))

        fields = {
            "active": flag(usage.active),
            "active_results": lift(t, tuple(start in usage.active_results for start in self.results.starts())),
            "needs_primal": lift(t, usage.needs_primal),
            "needs_shadow": lift(t, bool(usage.active_results)),
            "overwritten": flag(usage.overwritten),
            "shadow": Static(Primitive(ask_shadow)),
        }
        return detached(t, Object(tuple(fields.values()), tuple(fields), Config), "a rule")

    def _pair(self, t: Tracer, returned: Val, kind: str, second: str) -> tuple[Val, Val]:
        if not (isinstance(returned := t.present(returned), Tuple) and len(returned.items) == 2):
            message = f"{self._title(kind)} returns {describe(returned)}"
            raise CompileError(message, hint=f"return two values: the result, and {second}")
        return returned.items[0], returned.items[1]

    def _result(self, t: Tracer, usage: Usage, operands: Values, result: Val, kind: str) -> list[Numeric]:
        """One that is not needed may be left out."""
        if result == NONE and not usage.needs_primal:
            blank = self.results.rebuilt(t, operands, list(map(const, self.plain.entry.result_types)))
            result = map_leaves(blank, lambda leaf: arrays.zeros_like(t, leaf) if isinstance(leaf, Array) else leaf)
        return list(self.results.matched(t, operands, result, self._title(kind)))

    def _refuse_writes(self, inner: Standalone, allowed: Values, kind: str) -> None:
        if not inner.written().issubset(allowed):
            raise CompileError(
                f"{self._title(kind)} writes to an array that it may only read",
                hint="write to a .copy() of it",
            )

    def _forward(self, inner: Standalone, usage: Usage, lent: Collection[int] = ()) -> tuple[Module, Val, list[Value]]:
        """Also gives a form and its values: what is kept, the arguments as they were, and where their floats lay.

        The augmented rule gets copies of the operands that are `lent`.
        """
        t, (operands, whole) = inner.t, self.arguments.received(inner)
        is_stale = {operands[position] for position in usage.stale}.__contains__
        before, places = snapshot(t, whole, is_stale), anchored(t.b, whole, is_stale)
        if "augmented" in self.rules.given:
            given = snapshot(t, whole, {operands[position] for position in lent}.__contains__, arrays.twin)
            returned = self.arguments.call(t, self.rules.given["augmented"], [self._config(t, usage)], given)
            result, kept = self._pair(t, returned, "augmented", "what the reverse rule needs, or None")
            leaves = self._result(t, usage, operands, result, "augmented")
            kept = detached(t, kept, "a reverse rule", pullbacks=True)
            self._refuse_writes(inner, [operands[position] for position in self.written], "augmented")
            held = inner.memory(ir_values(t, kept))
            if exposed := [position for position in usage.overwritten if operands[position] in held]:
                if clash := set(exposed).intersection(self.written):
                    message = (
                        f"{self._title('augmented')} keeps '{self.arguments.owner(min(clash))}', which changes later"
                    )
                    raise CompileError(message, hint="keep a .copy() of it")
                return self._forward(Standalone(self.around, t.program, self.name, self.span), usage, [*lent, *exposed])
            results = self.results.flattened(inner, leaves, held if usage.overwritten_results else ())
            self.arguments.require_unshared(inner, whole)
        else:
            results, kept = t.b.emit("opaque", operands, self.plain.entry.result_types, self), NONE
        form = form_of(carried := Tuple((kept, before, places)))
        values = list(fillings(t.b, form, carried))
        return inner.finish(results + [value for value in values if not follows_from_parameters(value)]), form, values

    def _reverse(self, inner: Standalone, usage: Usage, forward: Module, form: Val, values: Values) -> Module:
        t, b, (operands, _) = inner.t, inner.t.b, self.arguments.received(inner)
        results = inner.parameters(self.plain.entry.result_types)
        earlier = dict(zip(forward.entry.params, operands, strict=True))
        further = {at: value for at, value in enumerate(values) if not follows_from_parameters(value)}
        taped = dict(zip(further, inner.parameters(value.type for value in further.values()), strict=True))
        carried = filled(b, form, (taped.get(at) or recomputed(b, value, earlier) for at, value in enumerate(values)))
        assert isinstance(carried, Tuple)
        kept, before, whole = carried.items
        assert isinstance(whole, Tuple)

        seeded, active = [results[at] for at in usage.active_results], [operands[at] for at in usage.active]
        adjoined = [*seeded, *filter(is_buffer, active)]
        given = dict(zip(adjoined, inner.parameters(value.type for value in adjoined), strict=True))
        seed = derivative_of(t, self.results.rebuilt(t, operands, results), given)
        shadows = {
            name: derivative_of(t, self.arguments.named(whole, name), given)
            for name in map(self.arguments.owner, self.written)
        }
        asked: set[int] = set()

        def shadow(name: str) -> Val:
            if name not in shadows:
                raise CompileError(f"{self.name}() does not write '{name}'", hint="return its gradient instead")
            asked.update(self.arguments.positions(name))
            return shadows[name]

        leading = [self._config(t, usage, shadow), kept, seed]
        gradients = heap.contents(t, t.present(self.arguments.call(t, self.rules.given["reverse"], leading, before)))
        self._refuse_writes(
            inner, [*(given[value] for value in seeded), *(given.get(operands[at], ZERO) for at in asked)], "reverse"
        )
        for position in set(self.written).intersection(usage.active) - asked:
            name = self.arguments.owner(position)
            raise CompileError(
                f"{self.name}() writes '{name}', but its reverse rule does not update the adjoint of '{name}'",
                hint=f'change config.shadow("{name}") in place, to the adjoint of the first value',
            )
        if gradients == NONE:
            gradients = Tuple((NONE,) * len(whole.items))
        if not (isinstance(gradients, Tuple | List) and len(gradients.items) == len(whole.items)):
            raise CompileError(
                f"{self._title('reverse')} returns {describe(gradients)}",
                hint=f"return a tuple with a gradient or None for each parameter: ({', '.join(self.arguments.names)},)",
            )
        if asked:  # a gradient may be a view of a shadow, and be added to that shadow under another name
            changing = {given[operands[at]] for at in asked.intersection(self.written) if operands[at] in given}
            gradients = detached(t, gradients, "the caller of a reverse rule")
            gradients = snapshot(t, gradients, lambda buffer: not changing.isdisjoint(inner.memory([buffer])))
            assert isinstance(gradients, Tuple | List)
        if self.pure:
            names = set(map(self.arguments.owner, usage.active))
            wanted = [each for name, each in zip(self.arguments.names, gradients.items, strict=True) if name in names]
            watching.rule(t, wanted, [kept, seed, before])
        sums = {value: b.clear(b.alloc(as_scalar(value.type), [ONE]), ONE) for value in filter(is_float, active)}
        for name, argument, gradient in zip(self.arguments.names, whole.items, gradients.items, strict=True):
            Summing(t, given | sums, f"the gradient for '{name}' from {self._title('reverse')}").add(argument, gradient)
        return inner.finish(b.load(total, ZERO) for total in sums.values())

    def _jvp(self, inner: Standalone, usage: Usage) -> Module:
        t, b, (operands, whole) = inner.t, inner.t.b, self.arguments.received(inner)
        active = [operands[position] for position in usage.active]
        given = dict(zip(active, inner.parameters(value.type for value in active), strict=True))
        tangents = Tuple(tuple(derivative_of(t, item, given) for item in whole.items))
        changed = [operands[position] for position in self.written]
        lists = [part for part in parts(whole) if isinstance(part, Columns) and has_floats(part)]
        self.arguments.require_apart(t, whole, changed, lists)  # the tangent of every list is a copy
        returned = calls.call(t, lift(t, self.rules.given["jvp"]), [self._config(t, usage), whole, tangents])
        result, tangent = self._pair(t, t.bound(returned, "the result"), "jvp", "its tangent")
        if self.pure:
            watching.rule(t, [tangent], [whole, tangents, result])
        self._refuse_writes(inner, [*changed, *(given[value] for value in changed if value in given)], "jvp")
        for position in set(self.written).intersection(usage.active):
            if given[operands[position]] not in inner.written():
                name = self.arguments.owner(position)
                message = f"{self.name}() writes '{name}', but its jvp rule does not update the tangent of '{name}'"
                raise CompileError(message, hint="write the argument and its tangent in place")
        results = self.results.flattened(inner, self._result(t, usage, operands, result, "jvp"))
        self.arguments.require_unshared(inner, whole)

        def zeros(leaf: Val) -> Val:
            assert isinstance(leaf, Numeric)
            return arrays.zeros_like(t, leaf)

        sums = map_leaves(self.results.rebuilt(t, operands, results), zeros)
        places = [part for part in parts(sums) if isinstance(part, Array)]
        memory = {array.buffer: array.buffer for array in places}
        Summing(t, memory, f"the tangent from {self._title('jvp')}").add(sums, tangent)
        totals: list[Value] = []
        for leaf, array in zip(self.results.leaves, places, strict=True):
            totals += [b.load(array.buffer, ZERO)] if isinstance(leaf, Number) else [array.buffer, ZERO, *array.shape]
        return inner.finish(results + [totals[position] for position in usage.active_results])
