"""Runs a recurrence in blocks of iterations, so that most of its work is in loops that can use vectors.

The first loop of a block does what does not depend on the carried values: in a reverse sweep, all the recomputation and
the partials. Adjoints depend on each other linearly, so it can also find the matrix that advances them by one step.
Then only a product with that matrix is left to do in order. The loop as it was does the last iterations.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable

from adcc.ir.analysis.aliasing import Aliasing
from adcc.ir.analysis.nesting import holds_loop, owners
from adcc.ir.analysis.recurrences import Split, chained, split
from adcc.ir.builder import Values
from adcc.ir.nodes import Const, Function, Module, Op, Value, const, integer, is_float, uses
from adcc.ir.ops import LOCKSTEP
from adcc.ir.rewriter import Rewriter, map_functions
from adcc.ir.types import Buffer, as_scalar

_BLOCK = integer(16)

_Affine = dict[Value | None, Value]  # the factor of each state, and under None the term that has none


def split_recurrences(module: Module) -> Module:
    if not any(map(_is_candidate, module.walk())):
        return module
    aliasing = Aliasing(module)

    def change(function: Function) -> Function:
        loops = filter(_is_candidate, function.body.walk())
        splits = {loop: found for loop in loops if (found := split(loop, aliasing))}
        return _Splitter(splits).run(function) if splits else function

    return map_functions(module, change)


def _is_candidate(op: Op) -> bool:
    if op.name != "for" or not op.results or op.attr or holds_loop(op.body):
        return False
    if isinstance(count := op.operands[0], Const) and count.value < 2 * _BLOCK.value:
        return False
    return all(owner.attr != LOCKSTEP for owner in owners(op)) and any(is_float(c.current) for c in chained(op))


class _Splitter(Rewriter):
    def __init__(self, splits: dict[Op, Split]) -> None:
        super().__init__()
        self.splits = splits

    def rewrite(self, op: Op) -> Values:
        if op not in self.splits:
            return self.copy(op)
        b, (count, *firsts) = self.b, self.values(op.operands)
        blocks = b.op("floordiv", count, _BLOCK)
        partway = b.loop(blocks, _Block(self, op, self.splits[op]).emit, firsts)
        done = b.op("mul", blocks, _BLOCK)
        return b.loop(
            b.op("sub", count, done), lambda i, *now: self.inline(op.body, [b.op("add", done, i), *now]), partway
        )


class _Block(Rewriter):
    """Its loops pass values on in columns, with an element for each iteration."""

    def __init__(self, around: Rewriter, loop: Op, split: Split) -> None:
        super().__init__(around.b, around.new)
        self.loop, self.split = loop, split
        self.columns: dict[Hashable, Value] = {}
        self.matrix: list[_Affine] = []

    def emit(self, number: Value, *currents: Value) -> Values:
        b, self.start, self.outside = self.b, self.b.op("mul", number, _BLOCK), self.b.region
        b.loop(_BLOCK, self.ahead, independent=True)
        carried = dict(zip(self.loop.body.params[1:], currents, strict=True))
        if states := [state.current for state in self.split.states]:
            carried.update(zip(states, b.loop(_BLOCK, self.advance, [carried[s] for s in states]), strict=True))
        others = [current for current in carried if current not in states]

        def rest(step: Value, *now: Value) -> Values:
            self.new.update(zip(others, now, strict=True))
            return self.finish(step, [*states, *self.split.handed], others)

        lasts = b.loop(_BLOCK, rest, [carried[other] for other in others], independent=bool(states))
        return list((carried | dict(zip(others, lasts, strict=True))).values())

    def put(self, key: Hashable, step: Value, value: Value) -> None:
        """The loop being built has not yet joined the region around it, so the column comes before it."""
        b = self.b
        alloc = Op("alloc", [_BLOCK], None, b.span, self.outside)
        (self.columns[key],) = b.finish(alloc, [Buffer(as_scalar(value.type))])
        b.store(self.columns[key], step, value)

    def ahead(self, step: Value) -> None:
        self.new[self.loop.body.params[0]] = self.b.op("add", self.start, step)
        self.rewrite_all(self.split.ahead)
        for value in self.split.handed:
            self.put(value, step, self.new[value])
        forms: dict[Value, _Affine] = {s.current: {s.current: const(s.current.type, 1)} for s in self.split.states}
        for op in self.split.chain:
            forms[op.result] = self.affine(op, forms)
        self.matrix = [forms.get(state.next) or {None: self.value(state.next)} for state in self.split.states]
        for row, form in enumerate(self.matrix):
            for state, factor in form.items():
                if not isinstance(factor, Const):
                    self.put((row, state), step, factor)

    def affine(self, op: Op, forms: dict[Value, _Affine]) -> _Affine:
        b = self.b
        if op.name in ("mul", "mul0"):
            factor, scaled = sorted(op.operands, key=forms.__contains__)
            return {state: b.op("mul0", self.value(factor), term) for state, term in forms[scaled].items()}
        fixed = self.values(op.operands[:1]) if op.name == "select" else []
        given = [forms.get(operand) or {None: self.value(operand)} for operand in op.operands[len(fixed) :]]
        zero = const(op.operands[-1].type, -0.0 if op.name == "add" else 0)

        def combined(state: Value | None) -> Value:
            if op.name == "sub" and state not in given[0]:
                return b.op("neg", given[1][state])
            return b.op(op.name, *fixed, *(form.get(state, zero) for form in given), attr=op.attr)

        return {state: combined(state) for state in dict.fromkeys(state for form in given for state in form)}

    def advance(self, step: Value, *currents: Value) -> Values:
        b, now = self.b, {state.current: value for state, value in zip(self.split.states, currents, strict=True)}
        for state, value in now.items():
            self.put(state, step, value)

        def term(row: int, state: Value | None, factor: Value) -> Value:
            factor = factor if isinstance(factor, Const) else b.load(self.columns[row, state], step)
            return b.op("mul0", factor, b.convert(now[state], factor.type)) if state else factor

        return [
            b.reduce("add", (term(row, state, form[state]) for state in sorted(form, key=bool)))
            for row, form in enumerate(self.matrix)
        ]

    def finish(self, step: Value, stored: Values, carried: Values) -> Values:
        """Each stored value is loaded as late as it can be, which spares registers."""
        waiting = set(stored)

        def fetch(values: Iterable[Value]) -> None:
            for value in values:
                if value in waiting:
                    waiting.remove(value)
                    self.new[value] = self.b.load(self.columns[value], step)

        self.new[self.loop.body.params[0]] = self.b.op("add", self.start, step)
        for op in self.split.rest:
            fetch(uses(op))
            self.rewrite_all([op])
        nexts = [each.next for each in self.loop.carried() if each.current in carried]
        fetch(nexts)
        return self.values(nexts)
