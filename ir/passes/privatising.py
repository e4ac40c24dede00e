"""Moves the allocation of a scratch array into the loop that uses it, if each iteration reads only what it has written.

The iterations then share no memory. `hoist_allocations` moves it out again at the very end.
"""

from __future__ import annotations

from collections import defaultdict

from adcc.ir.analysis.aliasing import accesses_elements
from adcc.ir.analysis.nesting import lifted_to, may_fail
from adcc.ir.analysis.positions import dense_span, rectangle
from adcc.ir.builder import Values
from adcc.ir.intervals import ANY
from adcc.ir.nodes import ZERO, Function, Module, Op, Region, Value, users_in
from adcc.ir.ops import ACCESSES, buffers_read, matrices
from adcc.ir.polynomial import Polynomial, is_natural, polynomial, product_of
from adcc.ir.rewriter import Rewriter, map_functions
from adcc.ir.types import Scalar, element_of

_Homes = defaultdict[Region, dict[Op, Polynomial]]  # the allocations that move there, with the lengths in use


def privatise_scratch(module: Module) -> Module:
    return map_functions(module, _privatise, only_with=("alloc",))


def _privatise(function: Function) -> Function:
    users, homes, dropped = users_in(function.body), _Homes(dict), set()
    for op in function.body.walk():
        if op.name != "alloc" or not isinstance(element_of(op.result.type), Scalar):
            continue
        found = users.get(op.result, [])
        accesses = [user for user in found if isinstance(user, Op) and accesses_elements(user)]
        if len(accesses) == len(found) and (home := _home(op, accesses)):
            region, length = home
            homes[region][op] = length
            dropped |= {op, *(access for access in accesses if region not in access.parent.ancestry())}
    return _Privatiser(homes, dropped).run(function) if homes else function


def _home(alloc: Op, accesses: list[Op]) -> tuple[Region, Polynomial] | None:
    """The innermost region in a loop that holds all the reads and writes what they read, and how much that is."""
    reads = {op: None for op in accesses if alloc.result in buffers_read(op)}
    for region in next(iter(reads)).parent.ancestry() if reads else ():
        if not any(outer.repeats and outer.depth > alloc.parent.depth for outer in region.ancestry()):
            break
        first, *rest = [op for op in accesses if region in op.parent.ancestry()]
        if reads.keys() <= set(rest) and (length := _length_defined(alloc, region, first, rest)):
            return region, length
    return None


def _length_defined(alloc: Op, region: Region, write: Op, later: list[Op]) -> Polynomial | None:
    """The length of the front of the buffer, if `write` sets that before it is read and nothing else is touched."""
    nest, span = lifted_to(write, region), _span(write, region)
    if span is None or span[0].terms or any(atom.region.depth > alloc.parent.depth for atom in span[1].atoms()):
        return None
    length = span[1]
    is_whole = length.key == product_of(alloc.operands).key
    if not is_whole and may_fail(nest) and not ANY.covers(length.interval):
        return None  # a check may end the nest early, so nothing keeps its length from wrapping

    def is_covered(op: Op) -> bool:
        if lifted_to(op, region) is nest:
            return write.name == "store" and op.name in ACCESSES and op.operands[1] is write.operands[1]
        return is_whole or (op.name in ACCESSES and is_natural(length - polynomial(op.operands[1]) - 1))

    return length if all(map(is_covered, later)) else None


def _span(write: Op, region: Region) -> tuple[Polynomial, Polynomial] | None:
    """The start and length of the range that `write` is sure to overwrite each time that the region runs."""
    if (counts := rectangle(write, lifted_to(write, region))) is None:
        return None
    if write.name == "store":
        position = polynomial(write.operands[1])
    elif write.name == "matmul" and not write.attr.add:
        _, offset, *strides = matrices(write)[2]
        position = polynomial(offset)
        for stride, count in zip(strides, write.operands, strict=False):
            index = Value(count.type, region)
            position, counts[index] = position + polynomial(index) * polynomial(stride), count
    else:
        return None
    return dense_span(position, counts)


class _Privatiser(Rewriter):
    def __init__(self, homes: _Homes, dropped: set[Op]) -> None:
        super().__init__()
        self.homes, self.dropped = homes, dropped
        self.lengths = {op: length for moved in homes.values() for op, length in moved.items()}

    def inline(self, region: Region, arguments: Values = ()) -> list[Value]:
        self.new.update(zip(region.params, arguments, strict=True))
        self.rewrite_all(self.homes[region])
        self.rewrite_all(op for op in region.ops if op not in self.dropped)
        return self.values(region.yields)

    def rewrite(self, op: Op) -> Values:
        if op not in self.dropped or (length := self.lengths[op]).key == product_of(op.operands).key:
            return self.copy(op)
        b = self.b
        used = b.op("max", b.op("min", self.evaluate(length), self.evaluate(product_of(op.operands))), ZERO)
        return [b.alloc(element_of(op.result.type), [used])]
