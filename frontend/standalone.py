"""Traces a module of its own, whose entry is spliced into another function later."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping

from adcc.frontend.tracer import Program, Tracer
from adcc.frontend.writes import refuse_hidden_writes
from adcc.ir.analysis.aliasing import Aliasing
from adcc.ir.analysis.graphs import expanded
from adcc.ir.builder import Builder
from adcc.ir.nodes import Const, Function, Module, Region, Value, is_buffer, is_float
from adcc.ir.ops import SCALAR_OPS
from adcc.ir.rewriter import Rewriter
from adcc.ir.source import Span
from adcc.ir.types import Type

_serials = itertools.count()


class Standalone:
    def __init__(self, around: Tracer, program: Program, name: str, span: Span) -> None:
        self.function = Function(f"{name.strip('<>')}.rule{next(_serials)}", Region(), span)
        self.t = Tracer(program.restarted(), Builder(self.function.body, span), around.frame)
        self.t.inlining = around.inlining[:1]

    def parameters(self, types: Iterable[Type]) -> list[Value]:
        return list(map(self.function.body.add_param, types))

    @property
    def module(self) -> Module:
        return Module({self.function.name: self.function, **self.t.program.functions}, (self.function.name,))

    def memory(self, values: Iterable[Value]) -> set[Value]:
        """The roots that these values lead to, by what has been traced so far."""
        aliasing = Aliasing(self.module)
        return aliasing.reached_from(root for value in values if is_buffer(value) for root in aliasing.roots(value))

    def written(self) -> set[Value]:
        """The roots from outside that the function writes."""
        aliasing = Aliasing(self.module)
        return {root for op in self.function.body.ops for root in aliasing.writes(op) if root.op is None}

    def finish(self, results: Iterable[Value]) -> Module:
        self.function.body.yields = list(results)
        refuse_hidden_writes(Aliasing(self.module), self.t.program.twins)
        return self.module


def follows_from_parameters(value: Value) -> bool:
    """Whether it is a constant, a function's parameter, or worked out from those as extents are."""
    return all(
        _is_counted(each) if each.op else isinstance(each, Const) or each.region.owner is None for each in _steps(value)
    )


def recomputed(b: Builder, value: Value, arguments: Mapping[Value, Value]) -> Value:
    """A value that `follows_from_parameters`, in another function."""
    rewriter = Rewriter(b, arguments)
    for step in _steps(value):
        if op := step.op:
            rewriter.new[step] = b.op(op.name, *rewriter.values(op.operands), attr=op.attr)
    return rewriter.value(value)


def _is_counted(value: Value) -> bool:
    return value.op is not None and value.op.name in SCALAR_OPS and not is_float(value)


def _steps(value: Value) -> list[Value]:
    """It and all that integer arithmetic makes it from, oldest first. Each comes once, though a hash reuses many."""
    found = expanded(value, lambda step: step.op.operands if step.op and _is_counted(step) else ())
    return sorted(found, key=lambda step: step.serial)
