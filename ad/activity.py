"""Which values have a derivative: those that vary with an active argument and can reach an active result."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from adcc.ad.partials import PIECEWISE_CONSTANT
from adcc.ir.analysis.aliasing import Aliasing, flows
from adcc.ir.nodes import Module, Op, Value, is_buffer, is_float
from adcc.ir.ops import SCALAR_OPS, buffer_written, buffers_read
from adcc.ir.signature import ArraySpec, Signature, positions


class Activity:
    """Memory is judged by its roots. One that is not active itself still has a shadow if it meets an active one."""

    def __init__(self, module: Module, signature: Signature) -> None:
        self.module, self.aliasing = module, Aliasing(module)
        self.entry = module.functions[module.entries[0]]
        self._ops = list(module.walk())
        arguments = [(self.entry.params[at], leaf) for at, leaf in positions(signature.arguments) if leaf.active]
        sinks = [self.entry.body.yields[at] for at, leaf in positions(signature.outputs) if leaf.active]
        sinks += [param for param, leaf in arguments if isinstance(leaf, ArraySpec) and leaf.written]
        edges = [edge for op in self._ops for edge in self._edges(op)]
        varied = _reached([param for param, _ in arguments], edges)
        useful = _reached([node for sink in sinks for node in self._nodes(sink)], [edge[::-1] for edge in edges])
        self._active = varied & useful
        self._share_shadows()
        self.ops = self._active_ops()

    def __contains__(self, value: Value) -> bool:
        return not self._active.isdisjoint(self._nodes(value))

    def _nodes(self, value: Value) -> Iterable[Value]:
        return self.aliasing.roots(value) if is_buffer(value) else (value,)

    def _edges(self, op: Op) -> Iterator[tuple[Value, Value]]:
        yield from (flow for flow in flows(self.module, op) if is_float(flow[0]))
        if op.name in SCALAR_OPS:
            if is_float(op.result) and op.name not in PIECEWISE_CONSTANT:
                yield from ((operand, op.result) for operand in op.operands if is_float(operand))
        elif not op.regions:
            sources = buffers_read(op) or op.operands[2:]
            target = buffer_written(op) or (op.result if op.name in ("load", "resize") else None)
            if target and all(is_buffer(value) or is_float(value) for value in (*sources, target)):
                yield from ((a, b) for source in sources for a in self._nodes(source) for b in self._nodes(target))

    def _share_shadows(self) -> None:
        meetings = {self.aliasing.roots(to) for op in self._ops for _, to in flows(self.module, op) if is_buffer(to)}
        while mixed := [roots for roots in meetings if roots & self._active and roots - self._active]:
            self._active.update(*mixed)

    def _active_ops(self) -> set[Op]:
        """Those that the reverse sweep must visit."""
        found: set[Op] = set()
        functions: set[str] = set()
        while True:
            for op in reversed(self._ops):
                touched = [value for value in (*op.results, buffer_written(op)) if value and value in self]
                inner = any(inner in found for region in op.regions for inner in region.ops)
                if touched or inner or (op.name == "call" and op.attr in functions):
                    found.add(op)
            active = {name for name, f in self.module.functions.items() if not found.isdisjoint(f.body.ops)}
            active |= {op.attr for op in found if op.name == "call"}
            if active == functions:
                return found
            functions = active


def _reached(starts: Iterable[Value], edges: Iterable[tuple[Value, Value]]) -> set[Value]:
    following = defaultdict(list)
    for source, target in edges:
        following[source].append(target)
    reached, pending = set(), list(starts)
    while pending:
        if (value := pending.pop()) not in reached:
            reached.add(value)
            pending += following[value]
    return reached
