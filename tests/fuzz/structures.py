"""Random statements about objects, lists and closures. No list is ever empty."""

from __future__ import annotations

from expressions import CELL, Shape
from statements import Lines, Statements


class Structures(Statements):
    def statement(self) -> Lines:
        room, scope = max(3 - self.nesting, 0), self.scope
        objects, lists, closures, rules = map(self.has, ("objects", "lists", "closures", "rules"))
        return self.weighted(
            (5, super().statement),
            (objects * (2 if scope.cells else 8), self._name_cell),
            (4 * bool(scope.cells), self._change_cell),
            (lists * (1.5 if scope.lists else 8), self._name_list),
            (4 * bool(scope.lists), self._change_list),
            (0.5 * room * bool(scope.lists) * (self.loops < 2), self._over_list),
            (0.7 * lists, self._ragged_list),
            (5 * closures, self._name_closure),
            (4 * rules, lambda: [f"scale({self.place(self.pick([('n',), ('n', 'm')]))}, {self.stored((), 1)})"]),
        )

    def _either(self, make) -> str:
        return f"({make()} if {self.condition(0)} else {make()})" if self.chance(0.35) else make()

    def _item(self, kind: Shape | str) -> str:
        """An alias or a new value."""
        if kind != CELL:
            return (self.chance(0.5) and self.place(kind)) or self.stored(kind)
        if self.scope.cells and self.chance(0.6):
            return self.pick(["{}", "{}", "{}", "copy.copy({})", "copy.deepcopy({})"]).format(self.cell())
        return f"{self.pick(['Cell', 'Cell', 'Heavy'])}({self._item(())}, {self._item(('n',))})"

    def _name_cell(self) -> Lines:
        value = self._either(lambda: self._item(CELL))
        names = [name for name in self.scope.cells if name[0] == "o"]
        name = self.pick(names) if names and self.chance(0.5) else self.fresh("o")
        self.scope.cells = [*dict.fromkeys([*self.scope.cells, name])]
        return [f"{name} = {value}"]

    def _change_cell(self) -> Lines:
        cell = self._either(self.cell)
        return self.weighted(
            (2, lambda: [f"{cell}.push({self.stored(())})"]),
            (1, lambda: [f"{cell}.u = {self._item(('n',))}"]),
            (1, lambda: [f"{cell}.w *= {self.stored((), 1)}"]),
            (1, lambda: [f"if {cell} is {self.cell()}:", f"    s = {self.stored(())}"]),
        )

    def _list(self, kind: Shape | str) -> str:
        names = [name for name, other in self.scope.lists.items() if other == kind]

        def comprehension() -> str:
            i, extent, outer = self.fresh("i"), self.pick("nm3"), self.scope
            self.scope = outer.inner()
            self.scope.integers[i] = extent
            item, test = self._item(kind), f" if {i} == 0 or {self.condition(0)}" * self.chance(0.3)
            self.scope = outer
            return f"[{item} for {i} in range({extent}){test}]"

        return self.weighted(
            (2, lambda: f"[{', '.join(self._item(kind) for _ in range(self.pick([1, 2])))}]"),
            (2, comprehension),
            (0.5, lambda: f"([{self._item(kind)}] * m)"),
            (3 * bool(names), lambda: self.pick(names) + self.pick(["", "", "[::-1]", "[-2:]", ".copy()"])),
        )

    def _name_list(self) -> Lines:
        kind = self.pick([(), ("n",), *[CELL] * self.has("objects"), *self.scope.lists.values()])
        value = self._either(lambda: self._list(kind))
        names = [name for name, other in self.scope.lists.items() if other == kind]
        name = self.pick(names) if names and self.chance(0.4) else self.fresh("items")
        self.scope.lists[name] = kind
        return [f"{name} = {value}"]

    def _change_list(self) -> Lines:
        name, kind = self.pick(list(self.scope.lists.items()))
        return self.weighted(
            (4, lambda: [f"{name}.append({self._item(kind)})"]),
            (2, lambda: [f"{self.item_of(name)} = {self._item(kind)}"]),
            (1, lambda: [f"{name}.insert({self.integer()}, {self._item(kind)})"]),
            (1, lambda: [f"{name}.extend({self._list(kind)}[:2])"]),
            (2, lambda: [f"if len({name}) > 1:", f"    {name}.pop({self.pick(['', '0', f'k % len({name})'])})"]),
        )

    def _over_list(self) -> Lines:
        name, kind = self.pick(list(self.scope.lists.items()))
        item, cells = self.fresh("e"), self.scope.cells
        self.scope.cells = [*cells, item] if kind == CELL else cells
        body = self.block(loop=True, floats={} if kind == CELL else {item: kind})
        self.scope.cells = cells
        return [f"for {item} in {name}[:3]:", *body]

    def _ragged_list(self) -> Lines:
        """Views and new arrays of every length, down to nothing."""
        rows, row, i = self.fresh("rows"), self.fresh("e"), self.fresh("i")
        return [
            f"{rows} = [{self._item(('n',))}[{self.integer()} :]]",
            f"for {i} in range({self.integer()}):",
            f"    {rows}.append({self.pick([f'{rows}[-1][1:]', f'np.sin({rows}[{i} // 2][::2])', f'v[:{i}]'])})",
            f"{rows}[{self.integer()} % len({rows})] *= {self.stored((), 1)}",
            f"s = math.sin(s + sum(0.2 * ({row} @ {row}) for {row} in {rows}))",
        ]

    def _name_closure(self) -> Lines:
        """It reads the variables around it late, and may assign one."""
        name, z, shape = self.fresh("g"), self.fresh("z"), self.pick([(), (), ("n",)])
        known = [other for other, its in self.scope.closures.items() if its == shape]

        def value(of: Shape) -> str:
            self.scope.floats[z] = shape
            text = self.stored(of)
            del self.scope.floats[z]
            return text

        def function() -> str:
            return self.pick(known) if known and self.chance(0.5) else f"(lambda {z}: {value(shape)})"

        lines = [f"{name} = {self._either(function)}"]
        if self.chance(0.3):
            lines = [f"def {name}({z}):", "    nonlocal s", f"    s = {value(())}", f"    return {value(shape)}"]
        call = f"{name}({self.place(shape)})"
        self.scope.closures[name] = shape
        self.unassigned.discard("s")
        return [*lines, *self._update(shape), f"{self.variable(shape)} = {call}"]
