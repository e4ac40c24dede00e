"""Simplifies what loops carry: a value that never changes is not carried, and a counter is computed from the index.

A `while` that only counts becomes a `for`.
"""

from __future__ import annotations

from adcc.ir.analysis.nesting import is_invariant
from adcc.ir.builder import Values
from adcc.ir.intervals import ANY, interval
from adcc.ir.nodes import FALSE, ZERO, Carried, Module, Op, Value, integer
from adcc.ir.polynomial import Polynomial, polynomial
from adcc.ir.rewriter import Rewriter, map_functions
from adcc.ir.types import I64


def simplify_induction(module: Module) -> Module:
    return map_functions(module, lambda function: _Simplifier().run(function), ("for", "while"), _may_simplify)


def _may_simplify(loop: Op) -> bool:
    return loop.name == "while" or loop.operands[0] is ZERO or any(_step(carried, loop) for carried in loop.carried())


def _is_among(value: Value, same: set[Value], loop: Op) -> bool:
    """Whether `value` is one of `same`, perhaps passed on through the branches and inner loops of `loop`.

    Those that turn out to be so are added to `same`, so that none is followed twice.
    """
    if value in same:
        return True
    op = value.op
    if op is None or is_invariant(value, loop):
        return False
    place = op.results.index(value)
    if op.name == "if":
        found = all(_is_among(side.yields[place], same, loop) for side in op.regions)
    elif op.name in ("select", "broadcast"):
        found = all(_is_among(source, same, loop) for source in op.operands[-2:])
    elif op.is_loop and place < len(op.carried()):
        inner = op.carried()[place]
        found = _is_among(inner.first, same, loop) and _is_among(inner.next, same | {inner.current}, loop)
    else:
        return False
    if found:
        same.add(value)
    return found


def _step(carried: Carried, loop: Op) -> Polynomial | None:
    """What each iteration adds, if that is always the same."""
    if _is_among(carried.next, {carried.first, carried.current}, loop):
        return Polynomial.number(0)
    if carried.current.type is not I64:
        return None
    step = polynomial(carried.next) - polynomial(carried.current)
    return step if all(is_invariant(atom, loop) for atom in step.atoms()) else None


def _slack(condition: Value) -> Polynomial | None:
    """A number that is positive just when an integer comparison holds."""
    test = condition.made_by("lt", "le")
    if test is None or test.operands[0].type is not I64:
        return None
    return polynomial(test.operands[1]) - polynomial(test.operands[0]) + int(test.name == "le")


def _counted_trips(loop: Op, steps: dict[Carried, Polynomial]) -> Polynomial | None:
    """For a `while` whose test comes one closer to failing with each trip: how close it starts."""
    at_start, after_trip = _slack(loop.operands[0]), _slack(loop.body.yields[-1])
    if at_start is None or after_trip is None:
        return None
    index = polynomial(loop.body.params[0])
    counters = {c.current: polynomial(c.first) + step * index for c, step in steps.items() if c.first.type is I64}
    return at_start if (at_start - index - 1 - after_trip.substitute(counters)).constant == 0 else None


class _Simplifier(Rewriter):
    def rewrite(self, op: Op) -> Values:
        if not op.is_loop:
            return self.copy(op)
        b, name, control = self.b, op.name, self.value(op.operands[0])
        if control is ZERO or control is FALSE:
            return [*self.values(op.operands[1:]), ZERO]
        steps = {carried: step for carried in op.carried() if (step := _step(carried, op))}
        kept = [carried for carried in op.carried() if carried not in steps]
        if name == "while" and (counted := _counted_trips(op, steps)):
            name, control = "for", self.count(op.operands[0], counted)
        new = b.start(name, [control, *self.values(carried.first for carried in kept)], op.attr)
        index, *currents = new.body.params
        with b.inside(new.body):
            yields = self.inline(op.body, [index, *self.after(op, steps, index, currents)])
        new.body.yields = [self.value(carried.next) for carried in kept] + yields[-1:] * (name == "while")
        results = b.finish(new)
        trips = results[-1] if name == "while" else control
        return [*self.after(op, steps, trips, results), trips]

    def count(self, runs: Value, slack: Polynomial) -> Value:
        """The slack wraps if the test fails by far, or holds by so far that only an error can end the loop."""
        assert runs.op is not None
        b, distance, (low, high) = self.b, self.evaluate(slack), runs.op.operands
        trips, possible = b.op("max", distance, ZERO), interval(high).minus(interval(low))
        if possible.high + (runs.op.name == "le") > ANY.high:
            trips = b.op("select", b.op("lt", distance, ZERO), integer(ANY.high), trips)
        elif possible.low >= ANY.low:
            return trips
        return b.op("select", self.value(runs), trips, ZERO)

    def after(self, loop: Op, steps: dict[Carried, Polynomial], trips: Value, others: Values) -> list[Value]:
        """The carried values after a number of trips, given those that have no step."""
        remaining = iter(others)

        def advanced(first: Value, step: Polynomial) -> Value:
            return self.b.op("add", first, self.b.op("mul", self.evaluate(step), trips)) if step.terms else first

        return [advanced(self.value(c.first), steps[c]) if c in steps else next(remaining) for c in loop.carried()]
