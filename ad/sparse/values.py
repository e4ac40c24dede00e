"""The values of a sparse Jacobian: forward mode along the sum of the columns of each colour, and a gather from that."""

from __future__ import annotations

from adcc.ad.forward import forward_mode
from adcc.ad.products import silenced
from adcc.ad.sparse.directions import WIDTH, widened
from adcc.ad.sparse.outline import size_at, spared
from adcc.ir.builder import Builder
from adcc.ir.nodes import ONE, ZERO, Function, Module, Region, Value, const, integer, is_buffer
from adcc.ir.passes.barriers import remove_gradient_barriers
from adcc.ir.passes.dead_code import remove_dead_code
from adcc.ir.passes.opening import splice, with_callees
from adcc.ir.signature import Signature, active_positions, leaves
from adcc.ir.types import F64, I32, I64, Buffer, Scalar


def values_module(module: Module, signature: Signature, name: str) -> tuple[Module, int]:
    """`name(arguments, column blocks, passes, colours, groups, sources, targets, values)`, and the colours to a
    pass. `frontend/prelude/colouring.py` makes the plan. It leaves the arguments as they are.
    """
    primal = module.entry
    jvp = remove_dead_code(remove_gradient_barriers(silenced(forward_mode(module, signature), name)))
    outputs = len(primal.body.yields)
    wide = widened(jvp, len(primal.params), outputs)
    b = Builder(Region(), signature.span)
    arguments = [b.region.add_param(param.type) for param in primal.params]
    blocks, passes = b.region.add_param(Buffer(I64)), b.region.add_param(I64)
    colours, groups, sources, targets = (b.region.add_param(Buffer(I32)) for _ in range(4))
    values, width = b.region.add_param(Buffer(F64)), integer(WIDTH if wide else 1)
    inputs = active_positions(signature.arguments)
    types = [leaf.type for leaf in leaves(signature.arguments) if leaf.active]
    results = len(active_positions(signature.result))

    def index(buffer: Value, at: Value) -> Value:
        return b.convert(b.load(buffer, at), I64)

    def seeds(turn: Value, number: int, type: Scalar) -> Value:
        size, start = size_at(b, arguments, inputs[number]), index(blocks, integer(number))
        count = b.op("extent", b.op("sub", index(blocks, integer(number + 1)), start))  # 0 if it is not wanted

        def direction(at: Value) -> Value:
            """`width` if the column has no part in this pass."""
            found = b.op("sub", index(colours, b.op("add", start, at)), b.op("mul", turn, width))
            return b.op("select", b.op("lt", found, ZERO), width, b.op("min", found, width))

        def seed(at: Value) -> None:
            due = direction(at)
            b.branch(b.op("lt", due, width), lambda: b.store(tangent, b.row_major([at, due], [size, width]), one))

        if wide and wide.entry.params[len(arguments) + number].type == Buffer(I32):
            tangent, rest = b.alloc(I32, [size]), b.op("extent", b.op("sub", size, count))
            b.nest([count], lambda at: b.store(tangent, at[0], b.convert(direction(at[0]), I32)))
            b.nest([rest], lambda at: b.store(tangent, at[0], const(I32, WIDTH)))
        else:
            tangent, one = b.clear(b.alloc(type, [size, width]), b.op("mul", size, width)), const(type, 1)
            b.loop(count, seed)
        return tangent

    def gather(group: Value, tangent: Value) -> None:
        def move(step: Value) -> None:
            at = b.op("add", start, step)
            value = b.load(tangent, index(sources, at)) if is_buffer(tangent) else tangent
            b.store(values, index(targets, at), b.convert(value, F64))

        start, end = index(groups, group), index(groups, b.op("add", group, ONE))
        b.loop(b.op("extent", b.op("sub", end, start)), move)

    def run(turn: Value) -> None:
        copies, tangents = spared(b, signature, arguments), [seeds(turn, *pair) for pair in enumerate(types)]
        if wide:
            returned = splice(b, wide, [*copies, *tangents])
        else:
            pairs = zip(inputs, tangents, strict=True)
            returned = splice(b, jvp, [*copies, *(t if is_buffer(copies[at]) else b.load(t, ZERO) for at, t in pairs)])
        for number in range(results):
            gather(b.op("add", b.op("mul", turn, integer(results)), integer(number)), returned[outputs + number])

    b.loop(b.op("extent", passes), run)
    made = Module({name: Function(name, b.region, signature.span)}, (name,))
    return with_callees(made, [wide or jvp]), width.value
