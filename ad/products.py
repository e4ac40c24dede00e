"""The modules behind the modes on request. Each is forward mode, of the function or of its gradient.

    jvp(arguments, tangents) -> outputs, tangents
    hvp(arguments, seeds, tangents) -> outputs, tangents of the gradients, each array with its size
    jacobian(arguments, count, V, Y)
    hessian(arguments, seeds, count, V, Y)

The seeds are those of the result, as `vjp` takes them. The last two set each of the `count` rows of Y to the matrix
times that row of V. A row holds the active leaves end to end, as float64. They change no argument and print nothing,
so they can be called many times.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from adcc.ad.forward import forward_mode
from adcc.ir.builder import Builder, Values
from adcc.ir.nodes import ONE, ZERO, Function, Module, Op, Region, Value, const, integer
from adcc.ir.passes.barriers import remove_gradient_barriers
from adcc.ir.passes.opening import open_opaque, splice, with_callees
from adcc.ir.passes.schedule import open_and_simplify, simplify
from adcc.ir.rewriter import map_functions, without
from adcc.ir.signature import (
    ArraySpec,
    Leaf,
    Parameter,
    Signature,
    Spec,
    TupleSpec,
    active_sizes,
    ir_types,
    leaves,
    map_leaves,
    positions,
)
from adcc.ir.source import CompileError
from adcc.ir.types import F64, I64, Buffer

Modules: TypeAlias = Mapping[str, Module]  # of the modes that are always built, before `AFTER_DIFFERENTIATION`

_WIDTHS = ((1500, 4), (3000, 2))  # up to so many operations, so many directions share one pass


def jvp(modes: Modules, signature: Signature) -> Module:
    return forward_mode(modes["primal"], signature)


def hvp(modes: Modules, signature: Signature) -> Module:
    """If the result holds a list, the wrapper runs the primal first to learn its shape, and this prints nothing."""
    module = forward_mode(*gradient_of(modes["vjp"], signature))
    entry, first = module.entry, _count(signature.outputs)
    del entry.body.yields[first : first + _count(_gradient_spec(signature))]
    sized = []
    for (leaf, size), tangent in zip(
        active_sizes(signature.arguments, entry.params), entry.body.yields[first:], strict=True
    ):
        sized += [tangent, size] if isinstance(leaf, ArraySpec) else [tangent]
    entry.body.yields[first:] = sized
    module = simplify(_with_entry("hvp", entry.body, signature, module))
    return silenced(module, "hvp") if signature.returns_list else module


def jacobian(modes: Modules, signature: Signature) -> Module | None:
    """None if the function can run only once, or in reverse mode only."""
    if any(_effects(open_opaque(modes[name])) for name in ("primal", "augmented")):
        return None
    try:
        return silenced(products("jacobian", modes["primal"], signature), "jacobian")
    except CompileError:
        return None


def hessian(modes: Modules, signature: Signature) -> Module:
    return silenced(products("hessian", *gradient_of(modes["vjp"], signature)), "hessian")


MAKERS: dict[str, Callable[[Modules, Signature], Module | None]] = {
    "jvp": jvp,
    "hvp": hvp,
    "jacobian": jacobian,
    "hessian": hessian,
}


def gradient_of(vjp: Module, signature: Signature) -> tuple[Module, Signature]:
    """The function `(arguments, seeds) -> outputs, gradients`, in which only the gradients are active results."""
    seeds = [Parameter("seed", _inactive(leaf)) for leaf in leaves(signature.result) if leaf.active]
    plain = [replace(p, spec=map_leaves(p.spec, partial(replace, rebound=False))) for p in signature.parameters]
    result = TupleSpec((map_leaves(signature.outputs, _inactive), _gradient_spec(signature)))
    derived = replace(signature, parameters=(*plain, *seeds), result=result)

    b = Builder(Region(), signature.span)
    given = _parameters(b, derived.arguments)
    finals = list(leaves(signature.outputs))[len(list(leaves(signature.result))) :]
    no_seeds = [const(type) for leaf in finals if leaf.active for type in ir_types(leaf)]
    shadows = {}
    for at, leaf in positions(signature.arguments):
        if leaf.active and isinstance(leaf, ArraySpec):
            size = _size(b, leaf, given[at:])
            shadows[at] = [b.clear(b.alloc(leaf.type, [size]), size), size]
    returned = splice(b, vjp, [*given, *no_seeds, *(shadow for shadow, _ in shadows.values())])
    b.region.yields, scalars = returned[: _count(signature.outputs)], iter(returned[_count(signature.outputs) :])
    for at, leaf in positions(signature.arguments):
        b.region.yields += shadows.get(at) or [next(scalars)] if leaf.active else []
    return simplify(_with_entry("gradient", b.region, signature, vjp)), derived


def products(name: str, module: Module, signature: Signature) -> Module:
    """The function `(arguments, count, V, Y)` for the Jacobian of a module's result."""
    width = _width(module)
    forward, b = forward_mode(module, signature, width), Builder(Region(), signature.span)
    given = _parameters(b, signature.arguments)
    count, directions, answers = b.region.add_param(I64), *(b.region.add_param(Buffer(F64)) for _ in range(2))
    inputs = [(leaf, _size(b, leaf, given[at:])) for at, leaf in positions(signature.arguments) if leaf.active]

    def take(leaf: Leaf, size: Value, start: Value) -> Value:
        def element(index: Value) -> Value:
            return b.convert(b.load(directions, b.op("add", start, index)), leaf.type)

        return _filled(b, leaf, size, element) if isinstance(leaf, ArraySpec) else element(ZERO)

    def put(tangent: Value, leaf: Leaf, size: Value, start: Value) -> None:
        def store(at: Values) -> None:
            element = b.load(tangent, at[0]) if isinstance(leaf, ArraySpec) else tangent
            b.store(answers, b.op("add", start, at[0]), b.convert(element, F64))

        b.nest([b.op("extent", size)], store)

    def one_pass(index: Value) -> None:
        first, last = b.op("mul", index, integer(width)), b.op("sub", count, ONE)
        rows = [b.op("min", b.op("add", first, integer(k)), last) for k in range(width)]  # the last may be repeated
        arguments = list(given)
        for at, leaf in positions(signature.arguments):
            if leaf.written:
                arguments[at] = _filled(b, leaf, _size(b, leaf, given[at:]), partial(b.load, given[at]))
        returned = splice(b, forward, [*arguments, *(take(*part) for row in rows for part in _row(b, inputs, row))])
        outputs, tangents = list(active_sizes(signature.result, returned)), returned[_count(signature.outputs) :]
        for k, row in enumerate(rows):
            for tangent, part in zip(tangents[k * len(tangents) // width :], _row(b, outputs, row), strict=False):
                put(tangent, *part)

    b.loop(b.op("extent", b.op("floordiv", b.op("add", count, integer(width - 1)), integer(width))), one_pass)
    return simplify(_with_entry(name, b.region, signature, forward))


def silenced(module: Module, mode: str) -> Module:
    """Without its printing, to be run beside a plain call. No further derivative can be taken of it."""
    module = open_and_simplify(remove_gradient_barriers(module))  # an outline's `alike` must not fold to its first
    for op in _effects(module):
        if op.name == "foreign":
            raise CompileError(
                f"the mode '{mode}' runs the model several times, but the C function {op.attr.name}() must run once",
                op.span,
                hint="make the call in the host and pass its result in, or use hvp on a result that is not a list",
            )
    return map_functions(module, lambda f: without(f, {op for op in f.body.walk() if op.name == "print"}))


def _effects(module: Module) -> list[Op]:
    return [op for op in module.walk() if op.name in ("print", "foreign")]


def _width(module: Module) -> int:
    ops = list(module.walk())
    if any(op.name == "opaque" and op.attr.written for op in ops):  # its rule would write once for each direction
        return 1
    return next((width for most, width in _WIDTHS if len(ops) <= most), 1)


def _row(b: Builder, sized: list[tuple[Leaf, Value]], row: Value) -> Iterator[tuple[Leaf, Value, Value]]:
    """Each leaf and size, with its start in a matrix that has them end to end in each row."""
    start = b.op("mul", row, b.sum(size for _, size in sized))
    for leaf, size in sized:
        yield leaf, size, start
        start = b.op("add", start, size)


def _size(b: Builder, leaf: Leaf, values: Values) -> Value:
    """Of an argument whose `values` come first, in the terms in which loops over it count."""
    extents = zip(leaf.extents, values[2:], strict=False) if isinstance(leaf, ArraySpec) else ()
    return b.product(integer(fixed) if isinstance(fixed, int) else b.op("extent", given) for fixed, given in extents)


def _filled(b: Builder, leaf: Leaf, size: Value, element: Callable[[Value], Value]) -> Value:
    buffer = b.alloc(leaf.type, [size])
    b.nest([size], lambda at: b.store(buffer, at[0], element(at[0])))
    return buffer


def _gradient_spec(signature: Signature) -> TupleSpec:
    """An array is its buffer and its size."""
    active = (leaf for leaf in leaves(signature.arguments) if leaf.active)
    return TupleSpec(
        tuple(ArraySpec(x.type, (), True) if isinstance(x, ArraySpec) else replace(x, rebound=False) for x in active)
    )


def _inactive(leaf: Leaf) -> Leaf:
    return replace(leaf, active=False, written=False)


def _count(spec: Spec) -> int:
    return sum(len(ir_types(leaf)) for leaf in leaves(spec))


def _parameters(b: Builder, spec: Spec) -> list[Value]:
    return [b.region.add_param(type) for leaf in leaves(spec) for type in ir_types(leaf)]


def _with_entry(name: str, body: Region, signature: Signature, spliced: Module) -> Module:
    return with_callees(Module({name: Function(name, body, signature.span)}, (name,)), [spliced])
