"""Moves float arithmetic that only one side of an `if` needs into that side, where its derivative then goes too."""

from __future__ import annotations

from collections import defaultdict

from adcc.ir.builder import Values
from adcc.ir.nodes import Function, Module, Op, Region, Value, is_float, users_in
from adcc.ir.ops import SCALAR_OPS
from adcc.ir.rewriter import Rewriter, map_functions


def sink_scalars(module: Module) -> Module:
    return map_functions(module, _sink, only_with=("if",))


def _sink(function: Function) -> Function:
    users = users_in(function.body)
    homes: dict[Op, Region] = {}
    for op in reversed(list(function.body.walk())):
        if op.name in SCALAR_OPS and is_float(op.result) and op.result in users:
            places = [user if isinstance(user, Region) else homes.get(user, user.parent) for user in users[op.result]]
            if (home := _deepest_side(op.parent, places)) is not op.parent:
                homes[op] = home
    return _Sinker(homes).run(function) if homes else function


def _deepest_side(start: Region, places: list[Region]) -> Region:
    """The innermost region that holds all the places and is reached from `start` without entering a loop."""
    paths = [list(place.ancestry())[::-1][start.depth + 1 :] for place in places]
    for region, *others in zip(*paths, strict=False):
        if region.repeats or any(other is not region for other in others):
            break
        start = region
    return start


class _Sinker(Rewriter):
    def __init__(self, homes: dict[Op, Region]) -> None:
        super().__init__()
        self.homes = homes
        self.arrived: dict[Region, list[Op]] = defaultdict(list)
        for op, home in reversed(homes.items()):
            self.arrived[home].append(op)

    def inline(self, region: Region, arguments: Values = ()) -> list[Value]:
        self.new.update(zip(region.params, arguments, strict=True))
        self.rewrite_all([*self.arrived[region], *(op for op in region.ops if op not in self.homes)])
        return self.values(region.yields)
