"""Random expressions of a given shape. Each carries a rough bound, by which programs stay well-conditioned."""

from __future__ import annotations

import copy
import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import CodeType
from typing import Any, NamedTuple, TypeAlias

# Extents are source text. Every function has `n` and `m`, and arrays `x`, `v` and `A` of the first three shapes.
Shape: TypeAlias = tuple[str, ...]
SHAPES: list[Shape] = [("n",), ("m",), ("n", "m"), ("m", "n"), ("n - 1",), ("n // 2",), ("3",), ("n", "n")]
CELL = "cell"  # in place of a shape: an object with a number `w` and an array `u` of `n` elements
LIMIT = 1.5  # of the magnitude of what is stored in a variable

_SQUASHING = [
    "{np}.sin({a})",
    "{np}.cos({a})",
    "{np}.tanh({a})",
    "(1 / (1 + {np}.exp(-{a})))",
    "({a} / (1 + {a} ** 2))",
    "bump({a})",
]
_SMOOTH = ["{np}.log(1 + {a} * {a})", "{np}.sqrt(0.5 + {a} ** 2)", "{np}.atan({a})", "(-{a})", "abs({a} + 0.137)"]
# `b` may be a Python float, of which a ufunc would make a float64 that widens a float32 array.
_COMBINING = ["({a} + {b})", "({a} - {b})", "({a} / (1 + {b} ** 2))", "{np}.hypot({a}, {b} ** 2 + 0.5)"]


class Expression(NamedTuple):
    text: str
    bound: float = LIMIT


class Style(NamedTuple):
    """What one program is drawn from. Programs that each overdo a few things find more faults than average ones."""

    features: tuple[str, ...] = ()
    depths: tuple[int, ...] = (1, 1, 2, 2, 3)  # of expressions
    tastes: Mapping[CodeType, float] | None = None  # a factor for the weight of each option, known by its code
    single: bool = False  # the arrays are float32


@dataclass
class Scope:
    floats: dict[str, Shape]
    integers: dict[str, str | None] = field(default_factory=dict)  # with the extent that each is an index into, if any
    tables: list[str] = field(default_factory=list)  # arrays of `m` indices into `n`
    narrow: list[str] = field(default_factory=list)  # float32 arrays of `n` elements, in a float64 program
    fields: dict[str, Shape] = field(default_factory=dict)  # places in arguments, with a {} for any integer
    cells: list[str] = field(default_factory=list)
    lists: dict[str, Shape | str] = field(default_factory=dict)  # with the shape of their items
    closures: dict[str, Shape] = field(default_factory=dict)  # with that of the argument and the result

    def inner(self) -> Scope:
        return copy.deepcopy(self)

    def named(self, shape: Shape) -> list[str]:
        return [name for name, other in self.floats.items() if other == shape]


def _escaped(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


class Expressions:
    def __init__(self, source: random.Random, scope: Scope, style: Style) -> None:
        self.random, self.scope, self.style, self.pick = source, scope, style, source.choice

    def has(self, feature: str) -> bool:
        return feature in self.style.features

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def weighted(self, *options: tuple[float, Callable[[], Any]]) -> Any:
        tastes = self.style.tastes
        weights = [weight * (1 if tastes is None else tastes[make.__code__]) for weight, make in options]
        return self.random.choices([make for _, make in options], weights)[0]()

    def number(self) -> str:
        return f"{self.random.uniform(0.2, 0.9):.4f}"

    def shape(self) -> Shape:
        return self.pick(SHAPES[:3] if self.chance(0.6) else SHAPES)

    def integer(self) -> str:
        name, other = (self.pick([*self.scope.integers, "n"]) for _ in range(2))
        return self.pick([name, name, f"({name} + 1)", f"(2 * {name} - {other})", f"min({name}, 2)", f"({name} // 2)"])

    def index(self, extent: str) -> str:
        counters = [name for name, within in self.scope.integers.items() if within == extent]
        if counters and self.chance(0.8):
            i = self.pick(counters[-2:])
            return self.pick([i, i, i, i, f"{i} - 1", f"-1 - {i}", f"({i} + 1) % ({extent})", f"{i} // 2"])
        if extent == "n" and self.scope.tables and self.chance(0.3):
            return f"{self.pick(self.scope.tables)}[{self.index('m')}]"
        return self.pick(["0", "-1", f"{self.integer()} % ({extent})"])

    def condition(self, depth: int = 1) -> str:
        return self.weighted(
            (
                5,
                lambda: (
                    f"{self.value((), 1).text} {self.pick(['<', '>', '>='])} {self.pick('+-')}0.5 * {self.number()}"
                ),
            ),
            (3, lambda: f"{self.integer()} % 2 == {self.pick('01')}"),
            (1, lambda: f"0 < {self.integer()} < 3"),
            (2 * depth, lambda: f"({self.condition(0)} {self.pick(['and', 'or', 'and not'])} {self.condition(0)})"),
        )

    def place(self, shape: Shape, depth: int = 2) -> str | None:
        """A variable, an element or a view, which can be written; None if none is found."""
        names, held = self.scope.named(shape), self._held(shape)
        if held and self.chance(0.4):
            return self.pick(held)
        if names and (depth == 0 or self.chance(0.6)):
            return self.pick(names)
        if not shape:
            name = self.pick([name for name, extents in self.scope.floats.items() if extents] + self.scope.narrow)
            return f"{name}[{', '.join(map(self.index, self.scope.floats.get(name, ('n',))))}]"
        views = self._views(shape) if depth else []
        self.random.shuffle(views)
        for base, suffix in views:
            if found := self.place(base, depth - 1):
                return found + suffix
        return self.pick(names) if names else None

    def item_of(self, name: str) -> str:
        return f"{name}[{self.pick(['0', '-1', f'{self.integer()} % len({name})'])}]"

    def cell(self) -> str:
        items = [self.item_of(name) for name, kind in self.scope.lists.items() if kind == CELL]
        return self.pick(self.scope.cells + items)

    def _held(self, shape: Shape) -> list[str]:
        """Places in lists and objects."""
        held = [self.item_of(name) for name, kind in self.scope.lists.items() if kind == shape]
        held += [text.format(self.integer()) for text, other in self.scope.fields.items() if other == shape]
        if shape in ((), ("n",)) and (self.scope.cells or CELL in self.scope.lists.values()):
            held.append(f"{self.cell()}.{'u' if shape else 'w'}")
        return held

    def _views(self, shape: Shape) -> list[tuple[Shape, str]]:
        if len(shape) == 2:
            return [(shape[::-1], ".T"), (shape, "[::-1]"), (shape, "[:, ::-1]")]
        slices = {"n - 1": ["[1:]", "[:-1]", "[:0:-1]"], "n // 2": ["[1::2]", "[:-1:2]", "[-2::-2]"]}
        if shape[0] in slices:
            return [(("n",), suffix) for suffix in slices[shape[0]]]
        other = self.pick("nm")
        at = self.index(other)
        return [(shape, "[::-1]"), ((other, *shape), f"[{at}]"), ((*shape, other), f"[:, {at}]")]

    def stored(self, shape: Shape, limit: float = LIMIT) -> str:
        return self.limited(self.value(shape, self.pick(self.style.depths)), shape, limit)

    def limited(self, value: Expression, shape: Shape, limit: float = LIMIT) -> str:
        if value.bound > limit and (value.bound > 8 or self.chance(0.3)):
            value = self._apply(_SQUASHING, shape, value, bound=1)
        return value.text if value.bound <= limit else f"({limit / value.bound:.3f} * {value.text})"

    def value(self, shape: Shape, depth: int) -> Expression:
        if depth == 0:
            return self._leaf(shape)
        depth -= 1
        closures = [name for name, other in self.scope.closures.items() if other == shape]
        return self.weighted(
            (5 * bool(closures), lambda: Expression(f"{self.pick(closures)}({self.place(shape)})")),
            (2 * (bool(self.scope.cells) and not shape), lambda: Expression(f"{self.cell()}.energy()")),
            (2, lambda: self._leaf(shape)),
            (2, lambda: self._apply(_SQUASHING, shape, self.value(shape, depth), bound=1)),
            (1, lambda: self._apply(_SMOOTH, shape, self.value(shape, depth))),
            (3, lambda: self._apply(_COMBINING, shape, self.value(shape, depth), self.operand(shape, depth))),
            (4, lambda: self._product(self.operand(shape, depth), self.value(shape, depth))),
            (1.5, lambda: self._choice(shape, depth)),
            (1.5 * (len(shape) < 2), lambda: self._reduction(shape, depth)),
            (1.5, lambda: self._contraction(shape, depth)),
        )

    def operand(self, shape: Shape, depth: int) -> Expression:
        """One that broadcasts to `shape`."""
        if not shape:
            return Expression(self.number(), 1) if self.chance(0.15) else self.value((), depth)
        return self.weighted(
            (5, lambda: self.value(shape, depth)),
            (2, lambda: self.operand(shape[1:], depth)),
            (1, lambda: Expression(f"{self.place(('n',))}[n - 1 :]")),  # its extent is 1, but only at run time
            (len(shape) - 1, lambda: Expression(f"{self.stored(shape[:1])}[:, None]")),
        )

    def _leaf(self, shape: Shape) -> Expression:
        if shape == ("m",) and self.scope.tables and self.chance(0.2):
            return Expression(f"{self.place(('n',))}[{self.pick(self.scope.tables)}]")
        if shape == ("n",) and self.scope.narrow and self.chance(0.2):
            return Expression(f"{self.pick(self.scope.narrow)}.astype(np.float64)")
        if not shape and self.chance(0.04):
            return Expression(f"({self.integer()} % 3 * 0.4)", 1)
        if place := self.place(shape):
            return Expression(place + (".copy()" if shape and self.chance(0.05) else ""))
        if len(shape) == 2:
            return Expression(f"np.outer({self._leaf(shape[:1]).text}, {self._leaf(shape[1:]).text})", LIMIT**2)
        return Expression(f"np.array([{', '.join(self.place(()) for _ in range(3))}], x.dtype)")

    def _apply(self, forms: list[str], shape: Shape, *operands: Expression, bound: float = 0) -> Expression:
        texts = dict(zip("ab", (operand.text for operand in operands), strict=False))
        text = self.pick(forms).format(np="np" if shape else "math", **texts)
        return Expression(text, bound or sum(operand.bound for operand in operands))

    def _product(self, a: Expression, b: Expression) -> Expression:
        return Expression(f"({a.text} * {b.text})", a.bound * b.bound)

    def _choice(self, shape: Shape, depth: int) -> Expression:
        a, b = self.value(shape, depth), self.value(shape, depth)
        forms = ["max({a}, {b})", "min({a}, {b})"]
        if shape:
            where = f"np.where({_escaped(self.value(shape, 0).text)} > 0.1 * {self.number()}, {{a}}, {{b}})"
            forms = ["np.maximum({a}, {b})", "np.minimum({a}, {b})", "np.clip({a}, -0.613, 0.587)", where]
        forms.append(f"({{a}} if {_escaped(self.condition(0))} else {{b}})")
        return self._apply(forms, shape, a, b, bound=max(a.bound, b.bound))

    def _reduction(self, shape: Shape, depth: int) -> Expression:
        whole, axis = self.shape(), ""
        if shape:
            if shape[0] not in "nm":
                return self._leaf(shape)
            other = self.pick("nm")
            whole, axis = self.pick([((other, *shape), ", axis=0"), ((*shape, other), ", axis=-1")])
        name, terms = self.pick(["sum", "sum", "mean", "max", "min", "prod"]), self.value(whole, depth)
        if name == "prod":
            return Expression(f"np.prod({self.limited(terms, whole, 1)}{axis})", 1)
        return Expression(f"np.{name}({terms.text}{axis})", terms.bound * (2 if name == "sum" else 1))

    def _contraction(self, shape: Shape, depth: int) -> Expression:
        if not all(extent in "nm" for extent in shape):
            return self._leaf(shape)
        inner, cut = self.pick("nm"), len(shape) // 2 if len(shape) != 1 else self.pick([0, 1])
        a, b = self.value((*shape[:cut], inner), depth), self.value((inner, *shape[cut:]), depth)
        return Expression(f"({a.text} @ {b.text})", 1.5 * a.bound * b.bound)
