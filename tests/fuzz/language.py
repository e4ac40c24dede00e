"""Random function bodies in the whole language: the phrases, the idioms, and derivatives inside the model."""

from __future__ import annotations

import contextlib
import dataclasses
import re
from collections.abc import Iterator

from expressions import Expression, Scope, Shape
from idioms import IDIOMS
from phrases import PHRASES
from statements import Lines, Statements
from structures import Structures

_HOLES: dict[str, Shape] = {"s": (), **{name: tuple(name) for name in ("n", "m", "3", "nm", "mn", "nn")}}
_BOUND = 3  # assumed of every phrase


class Language(Structures):
    phrases = 0  # so far; they are slow to compile, so each makes the next less likely

    def value(self, shape: Shape, depth: int) -> Expression:
        options = [phrases for feature in self.style.features if (phrases := _phrases(feature, shape))]
        if depth and options and self.chance(0.7 / (1 + self.phrases)):
            self.phrases += 1
            return Expression(self._typed(self._filled(self.pick(self.pick(options)), shape, depth - 1), shape), _BOUND)
        if depth and self.has("nested") and shape in ((), ("n",), ("m",)) and self.chance(0.6 / (1 + self.phrases)):
            self.phrases += 1
            return Expression(self._derivative(shape, depth - 1), _BOUND)
        return super().value(shape, depth)

    def statement(self) -> Lines:
        options = [IDIOMS[feature] for feature in self.style.features if feature in IDIOMS]
        if options and self.chance(0.6 / 4**self.nesting):
            return self._idiom(self.pick(self.pick(options)))
        if self.has("nested") and self.chance(0.3 / 4**self.nesting):
            return self._differentiated_function()
        return super().statement()

    # Holes

    def _typed(self, text: str, shape: Shape) -> str:
        """Many functions widen float32, but a variable needs one dtype."""
        return text if not self.style.single else f"{text}.astype(x.dtype)" if shape else f"float({text})"

    def _filled(self, text: str, wanted: Shape, depth: int) -> str:
        def value(shape: Shape) -> str:
            return self.limited(self.value(shape, depth * self.chance(0.4)), shape)

        def unit() -> str:
            return f"0.8 * {'np' if wanted else 'math'}.sin({value(wanted)})"

        holes = {
            "_": lambda: value(wanted),
            "u": lambda: f"({unit()})",
            "p": lambda: f"(1.1 + {unit()})",
            "int": self.integer,
            "cond": lambda: self.condition(0),
            "in": lambda: self.index("n"),
            "im": lambda: self.index("m"),
        }

        def fill(hole: re.Match[str]) -> str:
            name = hole[1]
            if name[0] == "W":
                return self.place(_HOLES[name[1:]])
            return holes[name]() if name in holes else value(_HOLES[name])

        text = re.sub(r"<<(.*?)>>", lambda choices: self.pick(choices[1].split("|")), text)
        return re.sub(r"\$(?!V|block)(\w+)", fill, text)

    def _idiom(self, text: str) -> Lines:
        suffix = self.fresh("_")
        lines = []
        for line in self._filled(re.sub(r"\b([a-z])_\b", rf"\1{suffix}", text), (), self.chance(0.4)).splitlines():
            if line == "$block":
                lines += self.block()
            elif assignment := re.fullmatch(r"\$V(\w+) = (.*)", line):
                shape = _HOLES[assignment[1]]
                value = self._typed(f"({assignment[2]})", shape) if self.style.single else assignment[2]
                lines.append(f"{self.variable(shape)} = {value}")
            else:
                lines.append(line)
        return lines

    # Derivatives inside the model

    @contextlib.contextmanager
    def _differentiable(self, floats: dict[str, Shape]) -> Iterator[None]:
        """Only what the dual numbers of `standins.py` can run, and nothing that assigns a variable outside."""
        scope, style = self.scope, self.style
        self.scope = dataclasses.replace(scope.inner(), floats=scope.floats | floats, closures={}, narrow=[])
        self.style = style._replace(features=("nested",) * self.chance(0.15))
        yield
        self.scope, self.style = scope, style

    def _function(self, argument: Shape, result: Shape, depth: int) -> str:
        z = self.fresh("z")
        with self._differentiable({z: argument}):
            factor = f"np.sin({z})" if argument in ((), result) else f"np.sin({z} @ {self.place(argument)})"
            return f"lambda {z}: {self.limited(self.value(result, depth + 1), result)} * {factor}"

    def _derivative(self, shape: Shape, depth: int) -> str:
        other = self.pick([(), ("n",), shape])
        a, b = self.place(shape), self.place(other)
        return self.weighted(
            (2, lambda: f"adcc.grad({self._function(shape, (), depth)})({a})"),
            (1, lambda: f"adcc.vjp({self._function(shape, other, depth)}, {a})[1]({b})[0]"),
            (1, lambda: f"adcc.jvp({self._function(other, shape, depth)}, ({b},), ({self.place(other)},))[1]"),
        )

    def _differentiated_function(self) -> Lines:
        """It has loops and writes of its own. Its pullback is called after more statements have run."""
        name, pullback = self.fresh("g"), self.fresh("pullback")
        scope = Scope({"x": ("n",), "v": ("m",), "A": ("n", "m"), "s": ()}, {"k": None})
        body = Statements(self.random, scope, [()], [], self.style._replace(features=()))
        body.nesting = 1
        lines = ["x, v, A = x.copy(), v.astype(x.dtype), A.astype(x.dtype)", *body.statements(2)]
        lines.append(body.returning(everything=True))
        lines = [f"def {name}(x, s, v, A):", *(f"    {line}" for line in lines)]
        arguments = f"{self.place(('n',))}, {self.stored(())}"
        closure = f"lambda x, s: {name}(x, s, v, A)"
        if self.chance(0.4):
            return [*lines, f"{self.variable(('n',))} = np.sin(adcc.grad({name})({arguments}, v, A))"]
        if self.chance(0.4):
            tangent = f"adcc.jvp({closure}, ({arguments}), ({self.place(('n',))}, {self.place(())}))[1]"
            return [*lines, f"{self.variable(())} = math.sin({tangent})"]
        lines += [f"_, {pullback} = adcc.vjp({closure}, {arguments})", *self._update(self.shape())]
        gradient = f"np.sin({pullback}({self.place(())})[0])"
        return [*lines, f"{self.variable(('n',))} = {gradient}"]


def _phrases(feature: str, shape: Shape) -> list[str]:
    rows = PHRASES.get(feature, {})
    return rows.get("".join(shape), []) + rows.get("_", []) if shape else rows.get("s", [])
