"""`adcc.grad`, `adcc.vjp` and `adcc.jvp` inside compiled code.

The function is traced into a module of its own, which is differentiated at once and inlined. What it captures enters
that module through inactive parameters, and an outer derivative sees ordinary IR, so the levels cannot be confused.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from adcc import derivatives
from adcc.frontend import arrays, calls, heap
from adcc.frontend.arrays import Numeric
from adcc.frontend.detaching import detached
from adcc.frontend.differentials import Matcher, rebuilt
from adcc.frontend.flattening import Flat, Layout, flatten, types_of
from adcc.frontend.registry import Primitive, implements
from adcc.frontend.standalone import Standalone
from adcc.frontend.tracer import Tracer, Unreachable
from adcc.frontend.values import (
    NONE,
    Array,
    Composite,
    Conflict,
    Dict,
    List,
    Method,
    Number,
    Static,
    Taped,
    Tuple,
    Val,
    describe,
    parts,
)
from adcc.frontend.writes import refuse_written_inputs
from adcc.ir import limits
from adcc.ir.builder import Builder, Values
from adcc.ir.nodes import ZERO, Module, Value, const, is_buffer
from adcc.ir.passes.opening import splice
from adcc.ir.passes.renaming import rename_callees
from adcc.ir.signature import Parameter, ScalarSpec, Signature, active_positions, is_active
from adcc.ir.source import CompileError
from adcc.ir.types import FLOATS, I64, element_of

GENERIC = True
_MODES = {"grad": ("vjp",), "vjp": ("augmented", "reverse"), "jvp": ("jvp",)}


@implements(derivatives.grad)
@Primitive
def grad(t: Tracer, f: Val, /) -> Val:
    calls.require_callable(t, t.present(f))
    return Method((Static(gradient), f))


@implements(derivatives.gradient_at)
@Primitive
def gradient(t: Tracer, f: Val, x: Val, /, *others: Val, **keywords: Val) -> Val:
    inputs = _inputs(t, "grad", f, [x], others, keywords)
    if not is_active(inputs.varied.spec):
        raise CompileError(
            f"adcc.grad differentiates for the first argument, but that is {describe(x)}",
            hint="pass a float there, as in 2.0, or something that holds floats",
        )
    derivative, shadows = _derivative(t, "grad", inputs), _shadows(t.b, inputs.varied, inputs.values)
    seeds = [const(type, 1) for type in types_of(derivative.outputs.spec) if type in FLOATS]
    _, scalars = derivative.run(t, "vjp", [t.call_depth, *inputs.values, *inputs.tapes, *seeds, *shadows])
    return items_of(derivative.gradients(t, inputs.values, shadows, scalars))[0]


@implements(derivatives.vjp)
@Primitive
def vjp(t: Tracer, f: Val, /, *args: Val) -> Val:
    inputs = _inputs(t, "vjp", f, args)
    derivative = _derivative(t, "vjp", inputs)
    outputs, taped = derivative.run(t, "augmented", [t.call_depth, *inputs.values, *inputs.tapes])
    pullback = Method((Static(derivative.reverse), Taped(tuple(map(_held, (inputs.values, outputs, taped))))))
    return Tuple((derivative.result(t, outputs), pullback))


@implements(derivatives.jvp)
@Primitive
def jvp(t: Tracer, f: Val, args: Val, tangents: Val) -> Val:
    primals, given = _sequence(t, args, "args"), _sequence(t, tangents, "tangents")
    if len(primals) != len(given):
        message = f"adcc.jvp has {len(primals)} arguments but {len(given)} tangents"
        raise CompileError(message, hint="give a tangent for each argument, with None for zeros")
    inputs = _inputs(t, "jvp", f, primals)
    derivative, wanted = _derivative(t, "jvp", inputs), detached(t, Tuple(given), "adcc.jvp")
    directions = Matcher(t, "tangent").flat(inputs.varied, inputs.values, wanted)
    outputs, found = derivative.run(t, "jvp", [t.call_depth, *inputs.values, *inputs.tapes, *directions])
    return Tuple((derivative.result(t, outputs), derivative.result(t, outputs, found)))


def _sequence(t: Tracer, value: Val, name: str) -> tuple[Val, ...]:
    held = heap.contents(t, t.present(value))
    if not isinstance(held, Tuple | List):
        raise CompileError(f"the {name} of adcc.jvp must be a tuple, not {describe(held)}", hint="write one as (x,)")
    return held.items


def _inputs(
    t: Tracer, kind: str, f: Val, varied: Sequence[Val], fixed: Sequence[Val] = (), named: Mapping[str, Val] = {}
) -> Flat:
    call = Tuple((f, Tuple(tuple(fixed)), Dict(tuple(named.values()), tuple(named))))
    pair = detached(t, Tuple(tuple(varied)), f"adcc.{kind}"), detached(t, call, f"adcc.{kind}", pullbacks=True)
    return flatten(t, *pair)


def _derivative(t: Tracer, kind: str, inputs: Flat) -> Derivative:
    """Made once for each call and its types. A loop is traced until its types repeat, a pullback's among them."""
    key = kind, t.site, inputs.layout
    if key not in t.program.derivatives:
        t.program.derivatives[key] = Derivative(t, kind, inputs)
    return t.program.derivatives[key]


class Derivative:
    def __init__(self, t: Tracer, kind: str, inputs: Flat) -> None:
        limits.DERIVATIVE_DEPTH.require(t.program.level + 1)
        self.inputs, self.reverse = inputs.varied, Primitive(self.pullback)
        self.ending: Unreachable | None = None  # if the function always fails
        module, self.outputs = self.trace(t, kind, inputs)
        t.spend(_steps_to_differentiate(module))
        parameters = Parameter("depth", ScalarSpec(I64)), Parameter("inputs", inputs.layout.spec)
        signature = Signature(kind, t.b.span, "", parameters, self.outputs.spec)
        modes = t.program.differentiate(module, signature, kind == "jvp")
        self.modes = {mode: rename_callees(modes[mode]) for mode in _MODES[kind]}

    def trace(self, outer: Tracer, kind: str, inputs: Flat) -> tuple[Module, Layout]:
        program = replace(outer.program, level=outer.program.level + 1, customs=())  # here every rule counts again
        inner = Standalone(outer, program, kind, outer.b.span)
        t = inner.t
        (t.call_depth,), t.node = inner.parameters([I64]), outer.node
        values, tapes = (inner.parameters(value.type for value in group) for group in (inputs.values, inputs.tapes))
        try:
            outputs = flatten(t, result_of(t, kind, inputs.layout.value(t, values, tapes)))
        except Unreachable as ending:
            self.ending, outputs = ending, flatten(t, NONE)
        module = inner.finish(outputs.values)
        refuse_written_inputs(module, f"adcc.{kind}")
        return module, outputs.varied

    def run(self, t: Tracer, mode: str, operands: Values) -> tuple[list[Value], list[Value]]:
        """The function's outputs, and what follows them."""
        module, count = self.modes[mode], 0 if mode == "reverse" else len(types_of(self.outputs.spec))
        t.program.functions |= {name: f for name, f in module.functions.items() if name not in module.entries}
        t.spend(_steps_to_differentiate(module))  # as a part of the caller, it is differentiated in its turn
        results = splice(t.b, module, operands)
        if self.ending:
            raise self.ending
        return results[:count], results[count:]

    def result(self, t: Tracer, outputs: Values, tangents: Values | None = None) -> Val:
        """Its arrays are copies: the outputs may be arguments, tangents or parts of the tape."""
        b = t.b

        def copied(value: Value, position: int) -> Value:
            if not is_buffer(value):
                return value
            return b.map([b.op("extent", outputs[position + 1])], lambda at: b.load(value, at[0]))

        with t.at_site(tangents is None):
            if tangents is None:
                return rebuilt(t, self.outputs, [copied(value, at) for at, value in enumerate(outputs)])
            copies = list(map(copied, tangents, active_positions(self.outputs.spec)))
            return rebuilt(t, self.outputs, outputs, copies)

    def gradients(self, t: Tracer, inputs: Values, shadows: Values, scalars: Values) -> Val:
        buffers, numbers = iter(shadows), iter(scalars)
        found = [next(buffers if is_buffer(inputs[at]) else numbers) for at in active_positions(self.inputs.spec)]
        return rebuilt(t, self.inputs, inputs, found)

    def pullback(self, t: Tracer, held: Val, seed: Val) -> Val:
        assert isinstance(held, Taped)
        inputs, outputs, taped = map(_released, held.items)
        seeds = Matcher(t, "seed").flat(self.outputs, outputs, detached(t, seed, "a pullback"))
        shadows = _shadows(t.b, self.inputs, inputs)
        return self.gradients(t, inputs, shadows, self.run(t, "reverse", [*taped, *seeds, *shadows])[1])


def result_of(t: Tracer, kind: str, inputs: Val) -> Val:
    varied, call = items_of(inputs)
    f, fixed, named = items_of(call)
    assert isinstance(named, Dict)
    keywords = dict(zip(map(str, named.keys), named.items, strict=True))
    result = detached(t, calls.call(t, t.present(f), [*items_of(varied), *items_of(fixed)], keywords), f"adcc.{kind}")
    for part in parts(result):
        if isinstance(part, Conflict):
            raise part.error("the result of the function that is differentiated")
    if kind != "grad":
        return result
    if not isinstance(result := t.present(result), Number | Array) or arrays.shape_of(result):
        message = f"adcc.grad needs a function that returns a number, not {describe(result)}"
        raise CompileError(message, hint="reduce the result with np.sum, say, or use adcc.vjp")
    return t.number(result)


def items_of(value: Val) -> tuple[Val, ...]:
    assert isinstance(value, Composite)
    return value.items


def _steps_to_differentiate(module: Module) -> int:
    return 20 * sum(1 for _ in module.walk())  # one operation takes about as long as it does to trace 20 nodes


def _shadows(b: Builder, layout: Layout, values: Values) -> list[Value]:
    sizes = {at: b.op("extent", values[at + 1]) for at in active_positions(layout.spec) if is_buffer(values[at])}
    return [b.clear(b.alloc(element_of(values[at].type), [size]), size) for at, size in sizes.items()]


def _held(values: Values) -> Val:
    return Tuple(tuple(Array(value, ZERO, (), ()) if is_buffer(value) else Number(value) for value in values))


def _released(held: Val) -> list[Value]:
    return [part.ir if isinstance(part, Number) else part.buffer for part in parts(held) if isinstance(part, Numeric)]
