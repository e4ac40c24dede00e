"""The modules behind a sparse mode. Each is named after the mode, changes no argument and prints nothing.

    MODE(arguments, plan, values)                   see `ad/sparse/values.py`
    MODE.fingerprint(arguments) -> hash
    MODE.search(arguments, wanted) -> row blocks, column blocks, starts, indices
    MODE.arrange(row blocks, column blocks, starts, indices) -> the results of `colouring.arrange`
    MODE.covers(column blocks, starts, indices, new starts, new indices) -> bool
    MODE.quiet(arguments) -> outputs                the function itself, if that prints

The arguments of `sparse_hessian` end with the seeds, and its matrix is the Jacobian of the gradient. An array is its
buffer, its size, and its size again, except in a plan.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any, NoReturn, cast

from adcc.ad.activity import Activity
from adcc.ad.forward import Duals
from adcc.ad.products import Modules, gradient_of, silenced
from adcc.ad.sparse.fingerprint import fingerprint_module
from adcc.ad.sparse.graph import graph_module
from adcc.ad.sparse.outline import outline
from adcc.ad.sparse.values import values_module
from adcc.frontend.entry import translate
from adcc.frontend.prelude import colouring
from adcc.ir.builder import Builder, Values
from adcc.ir.nodes import ONE, Function, Module, Region, Value, const, integer
from adcc.ir.ops import Status, failure
from adcc.ir.passes.barriers import remove_gradient_barriers
from adcc.ir.passes.dead_code import remove_dead_code
from adcc.ir.passes.opening import open_opaque, splice, with_callees
from adcc.ir.passes.ownership import count_references
from adcc.ir.passes.schedule import simplify
from adcc.ir.passes.trusting import trust
from adcc.ir.remarks import collecting
from adcc.ir.rules import Rule, Usage
from adcc.ir.signature import ArraySpec, Leaf, Parameter, ScalarSpec, Signature, active_positions, ir_types, positions
from adcc.ir.source import NOWHERE
from adcc.ir.types import BOOL, I32, I64, Type

_WORDS, _INDICES = ArraySpec(I64, (None,)), ArraySpec(I32, (None,))
_COUNT, _FLAG = ScalarSpec(I64, python=True), ScalarSpec(BOOL, python=True)
_TOO_LARGE = failure(
    Status.NO_MEMORY, "MemoryError", "a sparse matrix of shape ({}, {}) is too large for 32-bit indices"
)


def sparse_modules(mode: str, modes: Modules, signature: Signature) -> dict[str, Module]:
    """They need only the passes for threads and memory. The others would undo the loops over the directions."""
    is_hessian, primal = mode == "sparse_hessian", modes["primal"]
    module, signature = gradient_of(modes["vjp"], signature) if is_hessian else (primal, signature)
    # A user's reverse rule need not be a derivative, so the Jacobian of such a gradient need not be symmetric.
    symmetric = is_hessian and all(op.attr.pure for op in primal.walk() if op.name == "opaque")
    values, width = values_module(module, signature, mode)
    duals = Duals(Activity(outline(module), signature))
    graph = silenced(graph_module(duals, signature, "graph", square=is_hessian), mode)

    def columns_of(b: Builder, blocks: Values) -> Value:
        return b.load(blocks[0], b.op("sub", blocks[1], ONE))

    def search(b: Builder, *given: Value) -> Values:
        unions, nodes, roots, *blocks = splice(b, graph, given)
        counts = (integer(len(active_positions(spec)) + 1) for spec in (signature.result, signature.arguments))
        row_blocks, column_blocks = ([buffer, count, count] for buffer, count in zip(blocks, counts, strict=True))
        rows, columns, size = columns_of(b, row_blocks), columns_of(b, column_blocks), b.op("add", nodes, nodes)
        largest = b.op("max", b.op("mul", rows, integer(width)), columns)
        b.check(b.op("lt", largest, integer(2**31 - 1)), _TOO_LARGE, rows, columns)
        is_whole, *found = _routine(colouring.search, _WORDS, _WORDS, _COUNT)(
            b, unions, size, size, roots, rows, rows, columns
        )
        b.check(is_whole, _TOO_LARGE, rows, columns)
        return [*row_blocks, *column_blocks, *found]

    def arrange(b: Builder, *given: Value) -> Values:
        options = columns_of(b, given[3:]), const(BOOL, symmetric), integer(width)
        routine = _routine(colouring.arrange, _WORDS, _INDICES, _INDICES, _COUNT, _FLAG, _COUNT)
        return routine(b, *given[:3], *given[6:], *options)

    def covers(b: Builder, *given: Value) -> Values:
        return _routine(colouring.covers, *[_INDICES] * 4, _COUNT)(b, *given[3:], columns_of(b, given))

    def made(build: Callable[..., Values], types: list[Type]) -> Module:
        b, name = Builder(Region(), signature.span), f"{mode}.{build.__name__}"
        b.region.yields = list(build(b, *map(b.region.add_param, types)))
        return Module({name: Function(name, b.region, signature.span)}, (name,))

    modules = [
        values,
        silenced(fingerprint_module(duals, signature, f"{mode}.fingerprint"), mode),
        with_callees(made(search, [param.type for param in graph.entry.params]), [graph]),
        made(arrange, ir_types(_WORDS) * 2 + ir_types(_INDICES) * 2),
        made(covers, ir_types(_WORDS) + ir_types(_INDICES) * 4),
    ]
    if is_hessian and any(op.name == "print" for op in open_opaque(primal).walk()):
        plain = silenced(primal, mode)

        def quiet(b: Builder, *given: Value) -> Values:
            return splice(b, plain, given)

        modules.append(with_callees(made(quiet, [param.type for param in plain.entry.params]), [plain]))
    return {each.entries[0]: remove_dead_code(remove_gradient_barriers(each)) for each in modules}


def _no_derivative(*_: Any) -> NoReturn:
    raise AssertionError("no derivative is taken of the work on a pattern")


class _Routine(Rule):
    """A function of `frontend/prelude/colouring.py`."""

    pure = shared = True

    def __init__(self, function: Callable[..., Any], *specs: Leaf) -> None:
        self.name = f"colouring.{function.__name__}"
        parameters = tuple(map(Parameter, inspect.signature(function).parameters, specs))
        with collecting():  # remarks are about the user's code
            declared = Signature(self.name, NOWHERE, "", parameters, None)
            module, signature = translate(cast("FunctionType", function), declared, _no_derivative)
            module = simplify(trust(module))
        self.plain = count_references(module, module.entry.params)
        self.written = tuple(at for at, leaf in positions(signature.arguments) if leaf.written)

    def halves(self, usage: Usage) -> NoReturn:
        _no_derivative()

    tangents = halves

    def __call__(self, b: Builder, *operands: Value) -> list[Value]:
        return b.emit("opaque", operands, self.plain.entry.result_types, self)


_routine = functools.cache(_Routine)
