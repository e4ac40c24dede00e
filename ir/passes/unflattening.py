"""Turns a loop over a flattened `map` into a nest over the map's axes, so that the map can be fused into it."""

from __future__ import annotations

from adcc.ir.builder import Values
from adcc.ir.nodes import Function, Module, Op, Region, Value, users_in
from adcc.ir.polynomial import polynomial, product_of
from adcc.ir.rewriter import Rewriter, map_functions


def unflatten_loops(module: Module) -> Module:
    return map_functions(module, _unflatten, only_with=("map",))


def _unflatten(function: Function) -> Function:
    users = users_in(function.body)
    maps = (op for op in function.body.walk() if op.name == "map" and len(op.operands) > 1)
    shapes = {loop: map.operands for map in maps if (loop := _flat_reader(map, users.get(map.result, [])))}
    return _Nester(shapes).run(function) if shapes else function


def _flat_reader(map: Op, users: list[Op | Region]) -> Op | None:
    """The loop that alone reads a map, if it takes all the elements in turn."""
    loads = [user for user in users if isinstance(user, Op) and user.name == "load"]
    loop = loads[0].parent.owner if loads and len(loads) == len(users) else None
    if loop is None or loop.name != "for" or loop.parent is not map.parent:
        return None
    in_turn = all(load.parent is loop.body and load.operands[1] is loop.body.params[0] for load in loads)
    return loop if in_turn and polynomial(loop.operands[0]).key == product_of(map.operands).key else None


class _Nester(Rewriter):
    def __init__(self, shapes: dict[Op, list[Value]]) -> None:
        super().__init__()
        self.shapes = shapes

    def rewrite(self, op: Op) -> Values:
        if op not in self.shapes:
            return self.copy(op)
        b, extents = self.b, self.values(self.shapes[op])

        def nest(indices: Values, carried: Values) -> Values:
            if len(indices) == len(extents):
                return self.inline(op.body, [b.row_major(indices, extents), *carried])
            count = extents[len(indices)]
            return b.loop(count, lambda i, *now: nest([*indices, i], now), carried, independent=bool(op.attr))

        return nest([], self.values(op.operands[1:]))
