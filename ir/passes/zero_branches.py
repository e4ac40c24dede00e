"""Moves into a branch the derivative work that comes to nothing unless the branch is taken.

The adjoint of a value that only one side uses is 0 on the other side, and so is all that is made from it.
"""

from __future__ import annotations

import math

from adcc.ir.builder import Values
from adcc.ir.nodes import Const, Function, Module, Op, Region, Users, Value, is_float, users_in
from adcc.ir.ops import SCALAR_OPS
from adcc.ir.rewriter import Rewriter, map_functions


def skip_zero_terms(module: Module) -> Module:
    return map_functions(module, _skip, only_with=("mul0",))


def _skip(function: Function) -> Function:
    moves: dict[Op, list[Op]] = {}
    for op in function.body.walk():
        if op.name == "if" and any(inner.name == "mul0" for inner in op.walk()):
            followers = max((_vanishing(op, side) for side in op.regions), key=len)
            if any(follower.name == "mul0" for follower in followers):
                moves[op] = followers
    return _Mover(moves, users_in(function.body)).run(function) if moves else function


def _is_zero(value: Value) -> bool:
    return isinstance(value, Const) and is_float(value) and value.value == 0


def _vanishing(branch: Op, side: Region) -> list[Op]:
    """The operations after a branch that give or add 0 if it takes `side`, and that could run at its end."""
    zeros = {result for result, value in zip(branch.results, side.yields, strict=True) if _is_zero(value)}
    ops, found, late = branch.parent.ops, [], set[Value]()
    for op in ops[ops.index(branch) + 1 :] if zeros else ():
        if op.name not in SCALAR_OPS and op.name != "accumulate":
            break
        if late.isdisjoint(op.operands) and _vanishes(op, [operand in zeros for operand in op.operands]):
            found.append(op)
            zeros.update(op.results)
        else:
            late.update(op.results)
    return found


def _vanishes(op: Op, zero: list[bool]) -> bool:
    if op.name == "mul":
        factor = op.operands[1]
        return zero[0] and isinstance(factor, Const) and math.isfinite(factor.value)
    if op.name in ("mul0", "accumulate"):
        return any(zero)
    return op.name in ("add", "sub", "neg") and all(zero)


class _Mover(Rewriter):
    def __init__(self, moves: dict[Op, list[Op]], users: Users) -> None:
        super().__init__()
        self.moves, self.users = moves, users
        self.moved = {op for followers in moves.values() for op in followers}

    def rewrite(self, op: Op) -> Values:
        if op in self.moved:
            return []
        if op not in self.moves:
            return self.copy(op)
        followers = self.moves[op]
        made = [*op.results, *(result for follower in followers for result in follower.results)]
        wanted = [value for value in made if any(user not in followers for user in self.users.get(value, ()))]

        def side(region: Region) -> Values:
            self.new.update(zip(op.results, self.inline(region), strict=True))
            for follower in followers:
                self.b.span = follower.span
                if follower.name != "accumulate" or not _is_zero(self.value(follower.operands[2])):
                    self.new.update(zip(follower.results, self.copy(follower), strict=True))
            return self.values(wanted)

        results = self.b.branch(self.value(op.operands[0]), lambda: side(op.body), lambda: side(op.regions[1]))
        self.new.update(zip(wanted, results, strict=True))
        return []
