"""The reverse sweep of a loop over `adcc.checkpoint`, by binomial checkpointing (Griewank and Walther's "revolve").

The tape holds the loop's first state alone. The reverse sweep keeps a stack of later ones, and runs from the newest up
to the step that it needs, on copies, so that it writes neither the tape nor an argument.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from adcc.ad.snapshots import Revolved
from adcc.ir.builder import Builder, Values
from adcc.ir.nodes import ONE, TRUE, ZERO, Value, const, free_values, is_buffer
from adcc.ir.rewriter import Rewriter
from adcc.ir.types import F64, I64, Field, Record, Scalar, element_of

if TYPE_CHECKING:
    from adcc.ad.taping import Taping

State = dict[Value, Value]


class _Copy(NamedTuple):
    name: Value  # in the primal
    source: Value
    size: Value
    copy: Value


class Revolving:
    def __init__(self, taping: Taping, revolved: Revolved) -> None:
        self.taping, self.b, self.revolved, self.loop = taping, taping.b, revolved, revolved.loop
        self.handles = taping.tape.first_states[self.loop]

    def advance(self) -> Values:
        taping, revolved = self.taping, self.revolved
        copies = self.copied({value: taping.value(revolved.first(value)) for value in revolved.state})
        taping.new.update({handle: copies[buffer] for buffer, handle in self.handles.items()})
        return self.moved_out(dict(zip(self.loop.results, Rewriter(self.b, taping.new).copy(self.loop), strict=True)))

    def moved_out(self, results: State) -> Values:
        """An array that the last step made becomes a copy. If the tape kept it, it would hold that of every step."""
        facts = self.taping.tape.facts
        self.taping.new |= results
        older, same = [value for value in free_values(self.loop) if is_buffer(value)], list[_Copy]()
        for result, new in results.items():
            if is_buffer(result) and isinstance(element_of(result.type), Scalar) and (factors := facts.size_of(result)):
                size = self.size(factors, {})
                staying = [_Copy(old, self.taping.value(old), size, self.taping.value(old)) for old in older]
                results[result] = self.copy(result, new, size, staying + same)
                same.append(_Copy(result, new, size, results[result]))
        return list(results.values())

    def size(self, factors: Values, state: State) -> Value:
        return self.b.op("extent", self.b.product(state.get(factor) or self.taping.value(factor) for factor in factors))

    def copied(self, state: State) -> State:
        same: list[_Copy] = []
        for name, factors in self.revolved.changing.items():
            size = self.size(factors, state)
            same.append(_Copy(name, state[name], size, self.copy(name, state[name], size, same)))
        return state | {each.name: each.copy for each in same}

    def copy(self, name: Value, source: Value, size: Value, same: list[_Copy]) -> Value:
        """Buffers that are one stay so. Arguments of different sizes may start at one address, and are not one."""
        b = self.b
        if others := [each for each in same if self.taping.tape.facts.aliasing.may_alias(name, each.name)]:
            other, *rest = others
            alike = b.op("and", b.op("eq", b.address(source), b.address(other.source)), b.op("eq", size, other.size))
            return b.branch(alike, lambda: [other.copy], lambda: [self.copy(name, source, size, rest)])[0]
        return b.duplicate(source, size)

    def enter(self) -> None:
        """Before the reverse loop. A snapshot is a state, and then the number of steps before it."""
        b, taping, revolved = self.b, self.taping, self.revolved
        first = {value: taping.value(self.handles.get(value) or revolved.first(value)) for value in revolved.state}
        self.room = b.op("max", b.op("min", taping.value(revolved.snapshots), taping.value(self.loop.operands[0])), ONE)
        record = Record("snapshot", [*(Field(value.type) for value in first), Field(I64)], rewritable=True)
        self.stack, self.top = b.alloc(record, [self.room]), b.alloc(I64, [ONE])
        self.push(ZERO, first, ZERO)
        self.scratch = {}
        for buffer, factors in revolved.scratch.items():
            size = self.size(factors, {})
            self.scratch[buffer] = b.clear(b.alloc(element_of(buffer.type), [size]), size)

    def push(self, top: Value, state: State, steps: Value) -> None:
        self.b.store(self.top, ZERO, top)
        for field, value in enumerate([*state.values(), steps]):
            self.b.store(self.stack, top, value, field)

    def revisit(self, index: Value, sweep: Callable[[], None]) -> None:
        """Run a step together with its reverse. The steps come last first."""
        taping, before = self.taping, dict(self.taping.new)
        taping.new |= self.scratch
        state = self.state_before(index)
        taping.new |= state
        taping.advance(self.loop.body, [index])
        sweep()
        taping.new = before

    def state_before(self, index: Value) -> State:
        b, names = self.b, self.revolved.state
        top = b.load(self.top, ZERO)
        *values, steps = (b.load(self.stack, top, field) for field in range(len(names) + 1))
        newest = dict(zip(names, values, strict=True))

        def popped() -> Values:
            self.push(top, {name: const(name.type) for name in names}, ZERO)
            b.store(self.top, ZERO, b.op("sub", top, ONE))
            return values

        def run() -> Values:
            loop = b.start("while", [b.op("lt", steps, index), steps, *self.copied(newest).values()])
            with b.inside(loop.body):
                _, done, *currents = loop.body.params
                loop.body.yields = self.stride(done, index, dict(zip(names, currents, strict=True)))
            return b.finish(loop)[1:-1]

        spent = b.op("and", b.op("eq", steps, index), b.op("lt", ZERO, top))
        return dict(zip(names, b.branch(spent, popped, run), strict=True))

    def stride(self, done: Value, index: Value, state: State) -> list[Value]:
        """On to the next snapshot, or to `index`. Gives the steps done, the state, and whether to go on."""
        b, plain, top = self.b, Rewriter(self.b, self.taping.new | state), self.b.load(self.top, ZERO)
        count = _next_snapshot(b, b.op("add", b.op("sub", index, done), ONE), b.op("sub", self.room, top))
        currents = self.loop.body.params[1:]
        lasts = b.loop(
            count,
            lambda step, *rest: plain.inline(self.loop.body, [b.op("add", done, step), *rest]),
            [state[c] for c in currents],
        )
        state, reached = state | dict(zip(currents, lasts, strict=True)), b.op("add", done, count)
        again = b.op("lt", reached, index)
        b.branch(again, lambda: self.push(b.op("add", top, ONE), self.copied(state), reached))
        return [reached, *state.values(), again]


def _next_snapshot(b: Builder, steps: Value, snapshots: Value) -> Value:
    """How far to go, to reverse two or more steps with that many snapshots, the one at their start included.

    With c snapshots, and no step run more than r times, C(c + r, c) steps can be reversed. With one, it is all the way.
    """
    n, c, one = b.convert(steps, F64), b.convert(snapshots, F64), const(F64, 1)
    search = b.start("while", [TRUE, one, one])
    with b.inside(search.body):
        index, reach, _ = search.body.params
        r = b.convert(b.op("add", index, ONE), F64)
        further = b.op("rint", b.op("div", b.op("mul", reach, b.op("add", c, r)), r))
        search.body.yields = [further, reach, b.op("lt", further, n)]
    _, reach, r = b.finish(search)
    with_one_less = b.op(
        "rint", b.op("div", b.op("mul", reach, c), b.op("add", c, b.convert(b.op("sub", r, ONE), F64)))
    )
    best, last = b.convert(b.op("min", reach, b.op("sub", n, with_one_less)), I64), b.op("sub", steps, ONE)
    return b.op("select", b.op("lt", ONE, snapshots), b.op("max", b.op("min", best, last), ONE), last)
