"""Computes the elements of a `map` where they are loaded, so that it needs no memory and no loop of its own."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from adcc.ir.analysis.aliasing import Aliasing
from adcc.ir.analysis.graphs import expanded
from adcc.ir.analysis.nesting import is_invariant, may_fail, owners
from adcc.ir.analysis.overwriting import Pair
from adcc.ir.analysis.positions import delinearise, dense_span, uses_only_position
from adcc.ir.analysis.reductions import reduction
from adcc.ir.analysis.work import Work, work_of
from adcc.ir.builder import Values
from adcc.ir.nodes import ONE, Function, Module, Op, Region, Value, users_in
from adcc.ir.ops import buffers_read, buffers_written
from adcc.ir.passes.unflattening import unflatten_loops
from adcc.ir.polynomial import Polynomial, polynomial, trip_count
from adcc.ir.rewriter import Rewriter, map_functions

_ROUNDS = 6  # fusing two consumers together leaves their producer with one


def fuse_maps(module: Module) -> Module:
    for _ in range(_ROUNDS):
        fused = _fuse_once(module)
        if fused == module and (fused := unflatten_loops(module)) == module:
            break
        module = fused
    return module


def _fuse_once(module: Module) -> Module:
    aliasing = Aliasing(module)

    def fuse(function: Function) -> Function:
        plan = _Plan(function, aliasing)
        return _Fuser(plan).run(function) if plan.fused else function

    return map_functions(module, fuse, only_with=("map",))


class _Site(NamedTuple):
    """A load from a map, with the loops that are around it but not around the map, innermost first."""

    load: Op
    indices: list[Polynomial]
    loops: list[Op]


class _Plan:
    """Producers come before their consumers, so each map is judged with all that is fused into it."""

    def __init__(self, function: Function, aliasing: Aliasing) -> None:
        self.aliasing, self.users = aliasing, users_in(function.body)
        self.fused: dict[Value, Work] = {}
        self.sites: dict[Op, _Site] = {}  # a load that repeats an earlier one shares its site
        for op in _inner_first(function.body):
            if op.name == "map" and not may_fail(op):
                self.consider(op)

    def consider(self, map: Op) -> None:
        distinct: dict[tuple[Region, Value], _Site] = {}
        sites: dict[Op, _Site] = {}
        for load in self.users.get(map.result, ()):
            if not isinstance(load, Op) or load.name != "load":
                return
            key = load.parent, load.operands[1]
            if not (site := distinct.get(key) or self.site(map, load)):
                return
            sites[load] = distinct[key] = site
        work = work_of(map.body, self.fused)
        if self.pays(work, list(distinct.values())) and all(self.is_intact(map, work, s) for s in distinct.values()):
            self.fused[map.result] = work
            self.sites.update(sites)

    def site(self, map: Op, load: Op) -> _Site | None:
        position = polynomial(load.operands[1])
        indices = delinearise(position, map.operands)
        if indices is None and self.is_flat(map):
            indices = [*(Polynomial.number(0) for _ in map.operands[1:]), position]
        loops = [op for op in owners(load, map.parent) if op.body.repeats]
        return None if indices is None else _Site(load, indices, loops)

    def producers(self, map: Op) -> Iterator[Op]:
        """The maps that are fused into this one."""
        buffers = (op.operands[0] for op in map.body.walk() if op in self.sites)
        return (buffer.op for buffer in buffers if buffer.op)

    def is_flat(self, map: Op) -> bool:
        """Whether its last index may stand for the whole position. A vector gives its producers indices in range."""
        maps = expanded(map, lambda each: self.producers(each) if len(each.operands) > 1 else ())
        return all(uses_only_position(m.body, m.body.params, m.operands) for m in maps if len(m.operands) > 1)

    # Whether it pays

    def pays(self, work: Work, sites: list[_Site]) -> bool:
        if work.is_within(loads=1, arithmetic=0):
            return True
        if not all(map(_reads_each_once, sites)):
            return False
        if len(sites) == 1:
            return not sites[0].loops or self.keeps_vectors(work, sites[0].loops[0])
        return len(sites) <= 2 and work.is_within(loads=1, arithmetic=2)

    def keeps_vectors(self, work: Work, consumer: Op) -> bool:
        """Elementary functions are many times faster in an innermost loop that can be vectorised."""
        there = work_of(consumer.body, self.fused)
        if work.loops:
            return there.loops or not there.elementary
        return not work.elementary or (not there.loops and self.is_parallel(consumer))

    def is_parallel(self, loop: Op) -> bool:
        if loop.name != "for":
            return loop.name == "map"
        unordered = bool(loop.attr) or not self.aliasing.writes(loop) & self.aliasing.reads(loop)
        return unordered and all(reduction(carried, self.users) for carried in loop.carried())

    # Whether it is right

    def is_intact(self, map: Op, work: Work, site: _Site) -> bool:
        """Whether all that the map reads is unchanged at a site."""
        outermost = site.loops[-1] if site.loops else site.load
        for op in [outermost, *owners(outermost, map.parent)]:
            ops = op.parent.ops
            for earlier in ops[ops.index(map) if op.parent is map.parent else 0 : ops.index(op)]:
                if self.aliasing.may_change(earlier, work.reads):
                    return False
        return not self.aliasing.may_change(outermost, work.reads) or self.updates_in_place(map, site)

    def updates_in_place(self, map: Op, site: _Site) -> bool:
        """Whether each iteration around a site overwrites one element, and the map reads no other of those."""
        writes = [op for op in site.loops[-1].walk() if buffers_written(op) or op.name == "call"]
        store, ops = writes[0], site.load.parent.ops
        if len(writes) > 1 or store.name != "store" or store not in ops[ops.index(site.load) :]:
            return False
        if not all(loop.name == "for" and loop.attr for loop in site.loops):
            return False
        target, indices = store.operands[0], dict(zip(map.body.params, site.indices, strict=True))

        def is_safe(read: Op) -> bool:
            if read.name == "load" and read.operands[0] is target:
                same = polynomial(read.operands[1]).substitute(indices).key == polynomial(store.operands[1]).key
                return same or Pair(read, store).differ()
            return not self.aliasing.may_change(store, buffers_read(read))

        return all(is_safe(op) for m in expanded(map, self.producers) for op in m.body.walk() if op not in self.sites)


def _inner_first(region: Region) -> Iterator[Op]:
    for op in region.ops:
        for inner in op.regions:
            yield from _inner_first(inner)
        yield op


def _reads_each_once(site: _Site) -> bool:
    """An axis that might be broadcast at run time is taken not to be."""
    if any(loop.name == "while" for loop in site.loops):
        return False
    params = (index for loop in site.loops for index in loop.body.params)
    unused = {index: count for index in params if (count := trip_count(index)) and count is not ONE}
    for index in site.indices:
        stretches = filter(None, (atom.made_by("stretch") for atom in index.atoms()))
        index = index.substitute({op.result: polynomial(op.operands[0]) for op in stretches})
        moving = [atom for atom in index.atoms() if site.loops and not is_invariant(atom, site.loops[-1])]
        counts = {atom: unused.pop(atom) for atom in moving if atom in unused}
        if any(trip_count(atom) is None for atom in moving) or (len(counts) > 1 and not dense_span(index, counts)):
            return False
    return not unused


class _Fuser(Rewriter):
    def __init__(self, plan: _Plan) -> None:
        super().__init__()
        self.plan = plan

    def rewrite(self, op: Op) -> Values:
        if op.name == "map" and op.result in self.plan.fused:
            return []
        if op not in self.plan.sites:
            return self.copy(op)
        site, producer = self.plan.sites[op], op.operands[0].op
        if site.load is not op:
            return [self.value(site.load.result)]
        assert producer is not None
        return self.inline(producer.body, [self.evaluate(index) for index in site.indices])
