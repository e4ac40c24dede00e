"""Which values have a derivative: those that vary with an active argument and can reach an active result."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from adcc.ad.foreign import erases, refuse_foreign_derivatives
from adcc.ad.partials import PIECEWISE_CONSTANT
from adcc.ir.analysis.aliasing import Aliasing, arrivals, flows, moved_buffer
from adcc.ir.analysis.graphs import reached
from adcc.ir.nodes import Module, Op, Value, is_buffer, is_float
from adcc.ir.ops import SCALAR_OPS, buffer_written, buffers_read, buffers_written, field_accessed
from adcc.ir.signature import ArraySpec, Signature, active_positions, positions
from adcc.ir.types import FLOATS, fields_of, stored_type


class Activity:
    """Memory is judged by the float fields of its roots; a record is not active for the buffers that it holds.

    A root that is not active itself still has a shadow if it meets an active one.
    """

    def __init__(self, module: Module, signature: Signature) -> None:
        self.module, self.aliasing = module, Aliasing(module)
        self.entry = module.entry
        self._ops = list(module.walk())
        arguments = [(self.entry.params[at], leaf) for at, leaf in positions(signature.arguments) if leaf.active]
        sinks = [self.entry.body.yields[at] for at in active_positions(signature.outputs)]
        sinks += [param for param, leaf in arguments if isinstance(leaf, ArraySpec) and leaf.written]
        edges = [edge for op in self._ops for edge in self._edges(op)]
        varied = reached([node for param, _ in arguments for node in self._nodes(param)], edges)
        useful = reached([node for sink in sinks for node in self._nodes(sink)], [edge[::-1] for edge in edges])
        self._active = {node[0] if isinstance(node, tuple) else node for node in varied & useful}
        self._share_shadows()
        refuse_foreign_derivatives(self, [param for param, _ in arguments])
        self.ops = self._active_ops()

    def __contains__(self, value: Value) -> bool:
        return not self._active.isdisjoint(self.aliasing.roots(value) if is_buffer(value) else (value,))

    def _nodes(self, value: Value, field: int | None = None) -> list[Hashable]:
        """A float, or the roots of a buffer, each with a float field: that one, or else any."""
        if not is_buffer(value):
            return [value] if is_float(value) else []
        fields = [f for f in fields_of(value.type) if field in (None, f) and stored_type(value.type, f) in FLOATS]
        return [(root, each) for root in self.aliasing.roots(value) for each in fields]

    def _edges(self, op: Op) -> Iterator[tuple[Hashable, Hashable]]:
        yield from (flow for flow in flows(self.module, op) if is_float(flow[0]))
        if op.name in SCALAR_OPS:
            if is_float(op.result) and op.name not in PIECEWISE_CONSTANT:
                yield from ((operand, op.result) for operand in op.operands if is_float(operand))
        elif op.name in ("opaque", "foreign", "clobber"):
            for node in (node for output in (*op.results, *buffers_written(op)) for node in self._nodes(output)):
                yield from ((origin, node) for operand in op.operands for origin in self._nodes(operand))
        elif not op.regions and not moved_buffer(op):
            sources = buffers_read(op) or op.operands[2:]
            target = buffer_written(op) or (op.result if op.name in ("load", "resize") else None)
            field = field_accessed(op)
            for node in self._nodes(target, field) if target else ():
                yield from ((origin, node) for source in sources for origin in self._nodes(source, field))

    def _share_shadows(self) -> None:
        meetings = {self.aliasing.roots(buffer) for op in self._ops for buffer in arrivals(self.module, op)}
        while mixed := [roots for roots in meetings if roots & self._active and roots - self._active]:
            self._active.update(*mixed)

    def _changes_active(self, op: Op) -> bool:
        if op.name in ("foreign", "clobber") and not erases(op):  # had a derivative gone in, it would be refused
            return False
        if moved_buffer(op) or (op.name in ("store", "accumulate") and not is_float(op.operands[2])):
            return False
        return any(value in self for value in (*op.results, *buffers_written(op)))

    def _active_ops(self) -> set[Op]:
        """Those that the reverse sweep must visit."""
        found: set[Op] = set()
        functions: set[str] = set()
        while True:
            for op in reversed(self._ops):
                inner = any(inner in found for region in op.regions for inner in region.ops)
                if self._changes_active(op) or inner or (op.name == "call" and op.attr in functions):
                    found.add(op)
            active = {name for name, f in self.module.functions.items() if not found.isdisjoint(f.body.ops)}
            active |= {op.attr for op in found if op.name == "call"}
            if active == functions:
                return found
            functions = active
