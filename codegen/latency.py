"""Makes a scalar recurrence wait less, at the price of more instructions."""

from __future__ import annotations

from collections import defaultdict

from adcc.codegen.arithmetic import Arithmetic
from adcc.ir.analysis.nesting import holds_loop
from adcc.ir.analysis.recurrences import chained
from adcc.ir.nodes import Op, Value, is_float
from adcc.ir.ops import ELEMENTARY, SCALAR_OPS

# In cycles, on a typical CPU. Anything else takes `_SIMPLE`.
_LATENCIES = {**dict.fromkeys(ELEMENTARY, 30), "div": 13, "sqrt": 20, "neg": 0}
_SIMPLE, _RECIPROCAL, _SLACK = 3, 16, 12
_ITERATIONS = 4  # enough for the critical path to show
_FENCE = "@llvm.arithmetic.fence"


def hurried(loop: Op) -> set[Op]:
    """The operations for `emit_hurried`.

    These are divisions whose divisor comes early, products that would hold up a sum if they were fused into it, and
    the sums that end an iteration, which LLVM would otherwise pair up in vectors so that each waits for the other.
    """
    states = [] if holds_loop(loop.body) else [state for state in chained(loop) if is_float(state.current)]
    if not states:
        return set()
    ops = [op for op in loop.body.ops if op.name in SCALAR_OPS]
    ready: dict[Value, int] = defaultdict(lambda: -_RECIPROCAL)
    for _ in range(_ITERATIONS):
        starts = {state.current: max(0, ready[state.next]) for state in states}
        ready.update(starts)
        for op in ops:
            if any(ready[operand] >= 0 for operand in op.operands):
                ready[op.result] = max(ready[operand] for operand in op.operands) + _LATENCIES.get(op.name, _SIMPLE)
    period = max(ready[state.next] - starts[state.current] for state in states)
    if period < len(ops) / 2:  # the loop waits for the execution units instead
        return set()

    critical, found = {state.next for state in states if ready[state.next] - starts[state.current] == period}, set()
    for op in reversed(ops):
        if op.result in critical and is_float(op.result):
            last = max(op.operands, key=ready.__getitem__)
            critical.update(operand for operand in op.operands if ready[operand] >= max(0, ready[last] - _SLACK))
            if op.name == "div" and ready[op.operands[0]] - ready[op.operands[1]] >= _RECIPROCAL:
                found.add(op)
            elif op.name in ("add", "sub"):
                found.update(filter(None, (v.made_by("mul") for v in op.operands if ready[v] + _SIMPLE <= ready[last])))
    if any(op.name == "mul0" for op in ops):  # its terms are better left unsettled
        return {op for op in found if op.name == "div"}
    return found.union(filter(None, (state.next.made_by("add", "sub") for state in states if state.next.op in ops)))


def emit_hurried(a: Arithmetic, name: str, x: str, y: str) -> str:
    if name == "div":
        return _divide(a, x, y)
    return a.instruction("fmul", x, y) if name == "mul" else a.instruction(_FENCE, a.apply(name, x, y))


def _divide(a: Arithmetic, x: str, y: str) -> str:
    """A reciprocal in two parts nearly always gives the quotient. The division only feeds a predicted branch."""
    code, one, bits = a.code, a.number(1), f"i{8 * a.scalar.size}"
    if not code.unit.target.fma:
        return a.apply("div", x, y)
    high = a.apply("div", one, y)
    low = a.instruction("fmul", a.apply("fma", a.apply("neg", y), high, one), high)
    guess, exact = a.apply("fma", x, high, a.instruction("fmul", x, low)), a.apply("div", x, y)
    # Without the fences, LLVM would see that the result is always `exact`.
    compared = [code.let(f"bitcast {a.type} {a.instruction(_FENCE, value)} to {bits}") for value in (guess, exact)]
    right = code.let("freeze i1 " + code.let(f"icmp eq {bits} {', '.join(compared)}"))
    return code.branch(right, [a.type], lambda: [guess], lambda: [a.instruction(_FENCE, exact)], usually=True)[0]
