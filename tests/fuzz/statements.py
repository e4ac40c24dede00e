"""Random function bodies. Every loop ends, and nothing fails unless a fault is planted."""

from __future__ import annotations

import itertools
import random
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from expressions import CELL, SHAPES, Expression, Expressions, Scope, Shape, Style

Lines: TypeAlias = list[str]

# Each depends on an argument's value, since a program that always fails is refused.
_FAULTS = [
    "s = s + x[{integer} + at[0]]",
    "x[{integer} - n - at[0]] = s",
    "assert k == 0 or {condition}",
    "if k > 0 and {condition}: raise ValueError('planted')",
    "s = s + np.mean(x * A[0, : k + 1])",
    "s = s * (1 // (({integer} + at[0]) % 2))",
]


class Helper(NamedTuple):
    """It takes `x`, `v`, `A`, `y`, `s`, `k` and `at`, and calls itself only with a smaller `k`."""

    name: str
    results: list[Shape]


class Statements(Expressions):
    def __init__(
        self, source: random.Random, scope: Scope, results: list[Shape], helpers: Sequence[Helper], style: Style
    ) -> None:
        super().__init__(source, scope, style)
        self.unassigned = set(scope.floats)
        self.results, self.helpers = results, helpers
        self.loops, self.nesting, self.faults = 0, 0, 0
        self.serials = itertools.count()

    def fresh(self, letter: str) -> str:
        return f"{letter}{next(self.serials)}"

    def statements(self, most: int) -> Lines:
        return [line for _ in range(self.random.randint((most + 1) // 2, most)) for line in self.statement()]

    def block(self, *, loop: bool = False, floats: dict | None = None, integers: dict | None = None) -> Lines:
        outer, self.scope = self.scope, self.scope.inner()
        self.scope.floats |= floats or {}
        self.scope.integers |= integers or {}
        self.loops, self.nesting = self.loops + loop, self.nesting + 1
        lines = self.statements(self.pick([1, 1, 1, 2, 3] if self.nesting == 1 else [1, 1, 1, 2]))
        if self.chance(0.5 * (self.loops > 0 and not loop)):
            lines.append(self.pick(["break", "continue"]))
        elif self.chance(0.15 * (not loop)):
            lines.append(self.returning())
        self.scope, self.loops, self.nesting = outer, self.loops - loop, self.nesting - 1
        return [f"    {line}" for line in lines]

    def statement(self) -> Lines:
        room = (3, 1.2, 0.5, 0)[min(self.nesting, 3)]
        return self.weighted(
            (3, lambda: self._assign(())),
            (3, lambda: self._assign(self.shape())),
            (3, lambda: self._update(())),
            (3, lambda: self._update(self.shape())),
            (1, self._swap),
            (0.7, self._create),
            (0.7, self._scatter),
            (0.5, self._integer),
            (0.5, self._ragged),
            (0.5 * room, self._sum),
            (0.2 * room * (not self.loops), self._per_sample),
            (0.15 * room * (not self.loops), self._triangular),
            (room, self._branch),
            ((6 if self.has("prange") or self.has("checkpoint") else 1.5) * room * (self.loops < 2), self._loop),
            (1 * (bool(self.helpers) and self.loops < 2), lambda: self.call(self.pick(self.helpers), self.integer())),
            (40 * self.faults, self._fault),
        )

    def returning(self, *, everything: bool = False) -> str:
        """With `everything`, each variable that was assigned reaches an output, so that little is dead."""
        items = [self.stored(shape) if self.chance(0.4) else self.value(shape, 0).text for shape in self.results]
        if everything and (totals := self._totals(self.results[0] if items else ())):
            terms = " + ".join(f"{self.number()} * {total}" for total in totals)
            if not items:
                return f"{self.place(('n',))}[0] += {terms}"
            items[0] += f" + {terms}"
        return f"return {', '.join(items)}"

    def _totals(self, shape: Shape) -> list[str]:
        """Each broadcasts to `shape`. Elements are weighted, so that their order counts."""
        totals = [
            name if other in ((), shape) else f"np.sum({name} * {self.value(other, 0).text})"
            for name, other in self.scope.floats.items()
            if name not in self.unassigned
        ]
        totals += [f"{name}.energy()" for name in self.scope.cells]
        for name, kind in self.scope.lists.items():
            term = "e.energy()" if kind == CELL else "(e @ x)" if kind else "e"
            totals.append(f"sum({term} / (i + 1) for i, e in enumerate({name}))")
        return [
            f"float({total})" if self.style.single and total not in self.scope.floats else total for total in totals
        ]

    def _total(self) -> str:
        """A number to add to."""
        name = self.pick(self.scope.named(()))
        self.unassigned.discard(name)
        return name

    def variable(self, shape: Shape) -> str:
        """An old one or a new one, to be assigned. Call it after the value has been chosen."""
        names = self.scope.named(shape)
        name = self.pick(names) if names and self.chance(0.6) else self.fresh("a" if shape else "s")
        self.scope.floats[name] = shape
        self.unassigned.discard(name)
        return name

    def call(self, helper: Helper, depth: str) -> Lines:
        shapes = [*SHAPES[:3], ("n",), ()]
        arguments = [self.place(shape) if self.chance(0.75) else self.stored(shape) for shape in shapes]
        call = f"{helper.name}({', '.join(arguments)}, min({depth}, 2), at)"
        if len(helper.results) == 1 and self.chance(0.3):  # the helper may write what the other operand has read
            call = f"0.5 * ({self.stored(helper.results[0])} + {call})"
        return [f"{', '.join(map(self.variable, helper.results))} = {call}" if helper.results else call]

    def _assign(self, shape: Shape) -> Lines:
        value = (self.chance(0.3) and self.place(shape)) or self.stored(shape)
        return [f"{self.variable(shape)} = {value}"]

    def _update(self, shape: Shape) -> Lines:
        target = self.place(shape)
        if target is None:
            return self._assign(shape)
        if not shape:
            self.unassigned.discard(target)
        whole = f"{target}[{self.pick([':', '...'])}]" if shape else target
        return self.weighted(
            (3, lambda: [f"{whole} = {self.stored(shape)}"]),
            (1, lambda: [f"{whole} = {self.operand(shape, 0).text}"]),
            (3, lambda: [f"{self._augmentable(target)} {self.pick('+-')}= {self.stored(shape, 0.5)}"]),
            (2, lambda: [f"{self._augmentable(target)} *= {self.stored(shape, 1)}"]),
            (0.3 * bool(shape), lambda: [f"{target}.fill({self.stored(())})"]),
            (0.5 * bool(shape), lambda: [f"np.sin({self.stored(shape)}, out={target})"]),
        )

    def _augmentable(self, target: str) -> str:
        return f"{target}[:]" if target.endswith(".T") else target

    def _swap(self) -> Lines:
        shape = self.pick([(), self.shape(), ("n",)])
        names = self.scope.named(shape)
        if shape and len(names) < 2:
            return self._assign(shape)
        a, b = self.random.sample(names, 2) if shape else (self.place(()), self.place(()))
        self.unassigned -= {a, b}
        return [f"{a}, {b} = {b}, {a}"]

    def _create(self) -> Lines:
        shape, name = self.shape(), self.fresh("a")
        extents = f"({', '.join(shape)},)"
        lines = self.weighted(
            (2, lambda: [f"{name} = np.{self.pick(['zeros', 'ones'])}({extents}, x.dtype)"]),
            (1, lambda: [f"{name} = np.full({extents}, {self.stored(())}, x.dtype)"]),
            (2, lambda: [f"{name} = np.empty({extents}, x.dtype)", *self._filling(name, shape)]),
        )
        self.scope.floats[name] = shape
        return lines

    def _filling(self, name: str, shape: Shape) -> Lines:
        i = self.fresh("i")
        self.scope.integers[i] = shape[0]
        value = self.stored(shape[1:])
        del self.scope.integers[i]
        return [f"for {i} in range({shape[0]}):", f"    {name}[{i}] = {value}"]

    def _scatter(self) -> Lines:
        if not self.scope.tables:
            return self._update(("n",))
        target = f"{self.place(('n',))}[{self.pick(self.scope.tables)}]"
        return [f"{target} {self.pick(['=', '+='])} {self.stored(('m',), 0.7)} * 0.9"]

    def _integer(self) -> Lines:
        value = self.pick([f"({self.integer()} + 1) % 3", f"int(abs({self.stored(())}) * 1.713 + 0.29) % 4"])
        name = self.pick([name for name in self.scope.integers if name[0] == "j"] + [self.fresh("j")])
        self.scope.integers[name] = None
        return [f"{name} = {value}"]

    def _ragged(self) -> Lines:
        """An array whose extent changes, down to nothing."""
        z, total = self.fresh("z"), self._total()
        change = self.pick([f"{z} = {z}[1:]", f"{z} = np.sin({z}[::2])", f"{z} = {z}[:-1] * np.cos({z}[1:])"])
        return [
            f"{z} = {self.stored(('n',))}[{self.pick(['', self.integer()])}:]",
            f"for _ in range({self.integer()}):",
            f"    {z} *= {self.stored((), 1)}" if self.chance(0.5) else f"    {total} += 0.1 * ({z} @ {z})",
            f"    {change}",
            f"{total} += 0.2 * np.sum({z})",
        ]

    def _sum(self) -> Lines:
        """A loop that only adds up terms, which combined mode may defer."""
        extent, total, i = self.pick("nm"), self.fresh("s"), self.fresh("i")
        self.scope.integers[i] = extent
        lines = [f"{total} = {self.pick(['0', '0.0', 's'])}", f"for {i} in range({extent}):"]
        if self.chance(0.4):
            lines += [f"    if {self.condition()}:", f"        {total} -= {self.stored((), 0.5)}"]
        lines.append(f"    {total} += {self.limited(Expression(self.stored(())), (), 0.5)}")
        del self.scope.integers[i]
        self.scope.floats[total] = ()
        return lines

    def _per_sample(self) -> Lines:
        """A sum over samples with a scratch array, which most but not all iterations overwrite."""
        scratch, total, i, j = self.fresh("z"), self._total(), self.fresh("i"), self.fresh("i")
        self.scope.integers |= {i: "n", j: "m"}
        element = self.stored((), 1)
        del self.scope.integers[i], self.scope.integers[j]
        return [
            f"{scratch} = np.ones(m, x.dtype)",
            f"for {i} in range(n):",
            f"    for {j} in range({self.pick(['m', 'm', 'm', 'm - 1', '1, m'])}):",
            f"        {scratch}[{j}] {self.pick(['=', '=', '=', '*='])} {element}",
            f"    {total} = {total} + 0.1 * np.sin({scratch} @ {scratch})",
        ]

    def _triangular(self) -> Lines:
        """A nest like those of factorisations, in which some elements are finished and others are written again."""
        z, total, (k, i, j) = self.fresh("z"), self._total(), (self.fresh("i") for _ in range(3))

        def span(outer: str) -> str:
            return self.pick([f"{outer} + 1, n"] * 3 + [outer, outer, f"{outer}, n", "n", f"n - 1, {outer}, -1"])

        written, *read = (f"{z}[{a}, {b}]" for a, b in [(i, j), (i, k), (k, j)])
        if self.chance(0.5):
            written, read[1] = (f"{z}[{self.pick([k, i, j])}, {self.pick([k, i, j, f'{j} - 1'])}]" for _ in range(2))
        return [
            f"{z} = np.outer({self.stored(('n',), 1)}, {self.stored(('n',), 1)})",
            f"for {k} in range(n):",
            f"    for {i} in range({span(k)}):",
            f"        {z}f = np.sin({read[0]})",
            f"        for {j} in range({span(self.pick([k, k, i]))}):",
            f"            {written} {self.pick(['-=', '-=', '='])} 0.05 * {z}f * {read[1]}",
            f"{total} = {total} + 0.2 * np.mean({z} * {z})",
        ]

    def _branch(self) -> Lines:
        lines = [f"if {self.condition()}:", *self.block()]
        if self.chance(0.15):
            lines += [f"elif {self.condition()}:", *self.block()]
        return lines + (["else:", *self.block()] if self.chance(0.5) else [])

    def _loop(self) -> Lines:
        lines = self.weighted((5, self._counted), (1.5, self._iterating), (2, self._while))
        return lines + (["else:", *self.block()] if self.chance(0.1) else [])

    def _counted(self) -> Lines:
        i, extent = self.fresh("i"), self.pick("nnnm3")
        ranges = ["range({})"] * 4 + ["range(1, {})", "range(0, {}, 2)", "range({} - 1, -1, -1)", "reversed(range({}))"]
        ranges.append(f"range(min({{}}, {self.integer()}))")
        ranges += ["adcc.prange({})"] * 9 * self.has("prange")
        ranges += ["adcc.checkpoint(range({}))", "adcc.checkpoint(range({}), snapshots=2)"] * 9 * self.has("checkpoint")
        return [f"for {i} in {self.pick(ranges).format(extent)}:", *self.block(loop=True, integers={i: extent})]

    def _iterating(self) -> Lines:
        shape = self.pick(SHAPES[:4])
        i, a, b = self.fresh("i"), self.fresh("e"), self.fresh("e")
        head = f"for {i}, ({a}, {b}) in enumerate(zip({self.stored(shape)}, {self.place(shape[:1])})):"
        return [head, *self.block(loop=True, floats={a: shape[1:], b: ()}, integers={i: shape[0]})]

    def _while(self) -> Lines:
        w = self.fresh("w")
        condition = self.pick([f"{w} < 3 and {self.condition()}", f"{w} < min({self.integer()}, 3)"])
        return [f"{w} = 0", f"while {condition}:", f"    {w} += 1", *self.block(loop=True, integers={w: None})]

    def _fault(self) -> Lines:
        self.faults -= 1
        return [self.pick(_FAULTS).format(integer=self.integer(), condition=self.condition())]
