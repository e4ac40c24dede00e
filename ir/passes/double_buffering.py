"""Lets a step such as `u[1:-1] = f(u)` write a new array, instead of a temporary that is then copied into `u`.

Only the few elements that the step leaves alone are copied. The old array is not overwritten, so a tape can refer to it
instead of holding its elements.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from adcc.ir.analysis.aliasing import accesses_elements
from adcc.ir.analysis.nesting import is_invariant, owners
from adcc.ir.builder import Values
from adcc.ir.nodes import ONE, ZERO, Function, Module, Op, Region, Users, Value, users_in
from adcc.ir.ops import SCALAR_OPS
from adcc.ir.passes.fusion import fuse_maps
from adcc.ir.polynomial import Polynomial, exact, is_natural, polynomial, product_of, unclamped
from adcc.ir.rewriter import Rewriter, map_functions
from adcc.ir.types import Scalar, element_of

_SMALL = 64  # elements; such an array is better off on the stack


def double_buffer(module: Module) -> Module:
    def change(function: Function) -> Function:
        steps = {step.loops[0]: step for step in _steps(function)}
        return _Doubler(steps).run(function) if steps else function

    changed = map_functions(module, change, only_with=("map",))
    return module if changed == module else fuse_maps(changed)


class _Step(NamedTuple):
    """A nest of loops that stores a box of elements, in the order in which they lie."""

    store: Op
    loops: list[Op]  # outermost first
    start: Polynomial
    strides: list[Polynomial]
    spans: list[Polynomial]  # for each loop, from the first element that it stores to just past its last

    @property
    def array(self) -> Value:
        return self.store.operands[0]


def _steps(function: Function) -> Iterator[_Step]:
    users = users_in(function.body)
    for store in function.body.walk():
        step = _step(store) if store.name == "store" and _is_private(store.operands[0], users) else None
        if step and _reads_temporary(step, users) and _fills_most(step):
            yield step


def _is_private(array: Value, users: Users) -> bool:
    """Whether it goes by no other name while its region runs."""
    return (
        bool(array.made_by("alloc", "map"))
        and isinstance(element_of(array.type), Scalar)
        and all(accesses_elements(user) or user is array.region for user in users[array])
    )


def _step(store: Op) -> _Step | None:
    loops: list[Op] = []
    around = list(owners(store, store.operands[0].region))
    for inner, loop in zip([store, *around], around, strict=False):
        only_reads = all(op.name in SCALAR_OPS or op.name == "load" for op in loop.body.ops[:-1])
        if not (loop.name == "for" and loop.attr and not loop.results and loop.body.ops[-1] is inner and only_reads):
            break
        loops.insert(0, loop)
    repeating = next((op for op in around[len(loops) :] if op.is_loop), None)
    if not loops or repeating is None:
        return None
    start, strides = polynomial(store.operands[1]), []
    for loop in loops:
        stride, start = start.divide((loop.body.params[0],))
        strides.append(stride)
    counts = [exact(unclamped(loop.operands[0])) for loop in loops]
    if not all(is_invariant(atom, repeating) for part in (start, *strides, *counts) for atom in part.atoms()):
        return None
    spans = counts[-1:]
    for stride, count in zip(strides[-2::-1], counts[-2::-1], strict=True):
        if not is_natural(stride - spans[0]):
            return None
        spans.insert(0, stride * (count - 1) + spans[0])
    return _Step(store, loops, start, strides, spans) if strides[-1].constant == 1 else None


def _reads_temporary(step: _Step, users: Users) -> bool:
    """Whether it is the only reader of a map that is computed from its array."""
    return any(
        (map := load.operands[0].made_by("map"))
        and users[map.result] == [load]
        and any(op.name == "load" and op.operands[0] is step.array for op in map.body.walk())
        for load in step.store.parent.ops
        if load.name == "load"
    )


def _fills_most(step: _Step) -> bool:
    size = product_of(_extents(step.array))
    left = size - product_of(unclamped(loop.operands[0]) for loop in step.loops)
    if size.constant is not None:
        return size.constant > _SMALL and left.constant is not None and 2 * left.constant <= size.constant
    return max(map(len, left.terms), default=0) < max(map(len, size.terms))


def _extents(array: Value) -> list[Value]:
    assert array.op is not None
    return array.op.operands


class _Doubler(Rewriter):
    """What stands for an array changes with each step, so loops and branches around a step pass it on."""

    def __init__(self, steps: dict[Op, _Step]) -> None:
        super().__init__()
        self.steps, self.stores = steps, {step.store for step in steps.values()}
        self.passed: dict[Op, dict[Value, None]] = {}
        for nest, step in steps.items():
            for op in owners(nest, step.array.region):
                self.passed.setdefault(op, {})[step.array] = None

    def rewrite(self, op: Op) -> Values:
        if op in self.steps:
            self.step(self.steps[op])
        elif op in self.stores:
            self.b.store(self.fresh, self.value(op.operands[1]), self.value(op.operands[2]))
        elif op in self.passed:
            arrays = list(self.passed[op])
            results = self.loop(op, arrays) if op.is_loop else self.branch(op, arrays)
            self.new.update(zip(arrays, results, strict=False))
            return results[len(arrays) :]
        else:
            return self.copy(op)
        return []

    def loop(self, op: Op, arrays: list[Value]) -> Values:
        new = self.b.start(op.name, self.values([op.operands[0], *arrays, *op.operands[1:]]))
        index, *currents = new.body.params
        with self.b.inside(new.body):
            self.new.update(zip(arrays, currents, strict=False))
            yields = self.inline(op.body, [index, *currents[len(arrays) :]])
            new.body.yields = self.values(arrays) + yields
        return self.b.finish(new)

    def branch(self, op: Op, arrays: list[Value]) -> Values:
        before = dict(zip(arrays, self.values(arrays), strict=True))

        def side(region: Region) -> Values:
            self.new.update(before)
            yields = self.inline(region)
            return self.values(arrays) + yields

        return self.b.branch(self.value(op.operands[0]), lambda: side(op.body), lambda: side(op.regions[1]))

    def step(self, step: _Step) -> None:
        b, old, extents = self.b, self.value(step.array), self.values(_extents(step.array))
        self.fresh = b.alloc(element_of(old.type), extents)
        self.copy(step.loops[0])
        counts, size = self.values(loop.operands[0] for loop in step.loops), b.product(extents)
        start, strides, spans = self.evaluate(step.start), *(list(map(self.evaluate, each)) for each in step[3:])
        some = b.all(b.op("lt", ZERO, count) for count in counts)

        def keep(first: Value, counts: Values, strides: Values) -> None:
            def move(indices: list[Value]) -> None:
                at = b.sum([first, *(b.op("mul", *pair) for pair in zip(indices, strides, strict=True))])
                b.store(self.fresh, at, b.load(old, at))

            b.nest([b.op("extent", count) for count in counts], move)

        end = b.op("select", some, b.op("add", start, spans[0]), size)
        keep(ZERO, [b.op("select", some, start, size)], [ONE])
        for level, span in enumerate(spans[1:]):  # between the rows, and between the planes
            between = b.op("select", some, b.op("sub", counts[level], ONE), ZERO)
            gap = b.op("sub", strides[level], span)
            keep(b.op("add", start, span), [*counts[:level], between, gap], [*strides[: level + 1], ONE])
        keep(end, [b.op("sub", size, end)], [ONE])
        self.new[step.array] = self.fresh
