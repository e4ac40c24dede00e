"""A random model and its arguments, from a seed."""

from __future__ import annotations

import collections
import random
import re
import runpy
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from expressions import SHAPES, Scope, Shape, Style
from language import Language
from library import Cell, Net, Pair
from running import Model
from statements import Helper, Lines

# How often each is drawn. Those that are slow to compile are rare.
FEATURES = {
    "loops": 12,
    **dict.fromkeys(["elementary", "arranging", "indexing", "integers", "generators", "syntax"], 4),
    **dict.fromkeys(["statistics", "products", "complex", "dicts", "exceptions", "prange", "checkpoint"], 3),
    **dict.fromkeys(["objects", "lists", "closures", "rules", "nested", "structs", "float32"], 3),
    **dict.fromkeys(["special", "linalg", "helpers", "mixed", "errors"], 2),
    "fourier": 0.5,
}
_MODULES = "bisect cmath copy dataclasses functools heapq itertools math operator scipy.linalg types"
_IMPORTS = {
    **{name: f"import {name}" for name in _MODULES.split()},
    "np": "import numpy as np",
    "special": "from scipy import special",
}
_FLOATS: dict[str, Shape] = {"x": ("n",), "v": ("m",), "A": ("n", "m"), "y": ("n",), "s": ()}


class Program(NamedTuple):
    seed: int
    source: str
    arguments: tuple[Any, ...]
    features: tuple[str, ...] = ()

    def load(self, folder: Path) -> Model:
        path = folder / f"program_{self.seed}.py"
        path.write_text(self.source)
        return runpy.run_path(str(path))["f"]

    def __str__(self) -> str:
        return f"seed {self.seed}\n{self.source}\n{self.arguments!r}"


def generate(seed: int, size: int | None = None, extents: tuple[int, ...] = (2, 3, 3, 4, 5)) -> Program:
    """`size` is about the number of statements at the top, and `extents` has the choices for `n`."""
    source, helpers, text = random.Random(seed), [], ""
    size = size or source.choices([1, 2, 3, 6], [62, 29, 7, 2])[0]
    style = _style(source, size)
    for number in range(("helpers" in style.features) * source.choice([1] * 7 + [2])):
        helper = Helper(f"h{number}", _results(source))
        text += _function(f"def {helper.name}(x, v, A, y, s, k, at):", _helper_body(source, helper, helpers, style))
        helpers.append(helper)
    scope = Scope(_FLOATS | {"t": (), "p": ("3",)}, {"k": None}, ["at"])
    parameters = _parameters(source, scope, style, source.choice(extents))
    body = Language(source, scope, _results(source), helpers, style)
    body.faults = int(body.has("errors"))
    lines = [line for helper in helpers[-1:] for line in body.call(helper, "k")]
    lines += [line for _ in range(size - len(helpers)) for line in body.statement()]
    lines.append(body.returning(everything=True))
    used = set(re.findall(r"\w+", " ".join(["x A", *lines])))
    parameters = {name: parameter for name, parameter in parameters.items() if name in used}
    options = ""
    if body.chance(0.3):
        options = f"modified_between={source.sample(list(parameters), source.randrange(3))}"
    head = f"@adcc.export({options})\ndef f({', '.join(f'{name}: {kind}' for name, (kind, _) in parameters.items())}):"
    text += _function(head, lines)
    return Program(seed, _imports(text) + text, tuple(value for _, value in parameters.values()), style.features)


def _style(source: random.Random, size: int) -> Style:
    count = source.choice([0, 1, 1, 1, 2, 2]) + size // 3
    features = dict.fromkeys(source.choices(list(FEATURES), list(FEATURES.values()), k=count))
    if "float32" in features:  # the structs, and the reference for nested derivatives, are in float64
        features = [feature for feature in features if feature not in ("structs", "nested", "mixed")]
    depths = source.choice([(1,), (1,), (0, 1, 1, 2), (1, 1, 2), (1, 2, 3) if size == 1 else (1,)])
    tastes = collections.defaultdict(lambda: source.choice([0.05, 1, 1, 4]))
    return Style(tuple(features), depths, tastes, single="float32" in features)


def _imports(text: str) -> str:
    lines = [line for name, line in _IMPORTS.items() if re.search(rf"\b{name}\.", text)]
    return "\n".join([*lines, "import adcc", "from adcc import Const, f32, f64, i32, i64", "from library import *", ""])


def _results(source: random.Random) -> list[Shape]:
    shape = source.choice(SHAPES[:5])
    return source.choice([[()], [()], [()], [()], [()], [shape], [shape], [shape], [shape, ()], []])


def _function(head: str, lines: Lines) -> str:
    return f"\n{head}\n" + "".join(f"    {line}\n" for line in ["n, m = A.shape", *lines])


def _helper_body(source: random.Random, helper: Helper, earlier: list[Helper], style: Style) -> Lines:
    body = Language(source, Scope(dict(_FLOATS), {"k": None}, ["at"]), helper.results, earlier, style)
    body.nesting, lines = 2, []
    if body.chance(0.6):
        lines += ["if k <= 0:", f"    {body.returning()}", *body.call(helper, "k - 1")]
    return [*lines, *body.statements(1), body.returning(everything=True)]


def _parameters(source: random.Random, scope: Scope, style: Style, n: int) -> dict[str, tuple[str, Any]]:
    """Annotations and values. The scope learns of those that only some programs have."""
    numbers = np.random.default_rng(source.getrandbits(32))
    extents = {"n": n, "m": source.choice([1, 2, 3, 3, 4, min(n, 9)]), "3": 3}
    spelling = source.choice([{"n": ":", "m": ":", "3": 3}] * 2 + [{"n": "'n'", "m": "'m'", "3": ":"}] * 2 + [extents])
    kind, dtype = ("f32", np.float32) if style.single else ("f64", np.float64)

    def floats(*shape: str) -> Any:
        value = numbers.uniform(-1.2, 1.2, [extents[extent] for extent in shape])
        return value.astype(dtype) if shape else float(value)

    parameters = {}
    for name, shape in scope.floats.items():
        annotation = f"{kind}[{', '.join(str(spelling[extent]) for extent in shape)}]" if shape else "float"
        parameters[name] = (
            f"Const[{annotation}]" if name != "x" and source.random() < 0.2 else annotation,
            floats(*shape),
        )
    indices, index_type = source.choice([("i64[:]", np.int64)] * 3 + [("i32[:]", np.int32)])
    parameters["k"] = "int", source.randrange(4)
    parameters["at"] = indices, numbers.integers(-n, n, extents["m"]).astype(index_type)
    if "mixed" in style.features:
        scope.narrow.append("q")
        parameters["q"] = "f32[:]", floats("n").astype(np.float32)
    if "structs" in style.features:
        cells = [Cell(floats(), floats("n")) for _ in range(2)]
        name, annotation, value, fields = source.choice(
            [
                ("c", "Cell", cells[0], {}),
                ("pair", "Pair", Pair(floats(), floats("n")), {"pair.u[:]": ("n",), "pair[1][-1]": ()}),
                (
                    "both",
                    "tuple[f64[:], f64[:, :]]",
                    (floats("m"), floats("n", "m")),
                    {"both[0][:]": ("m",), "both[1][:]": ("n", "m")},
                ),
                ("gains", "list[float]", [floats(), floats()], {"gains[{} % 2]": ()}),
                (
                    "arrays",
                    "list[f64[:]]",
                    [floats("n"), floats("m"), floats("n")],
                    {"arrays[{} % 2 * 2][:]": ("n",), "arrays[1][:]": ("m",)},
                ),
                (
                    "net",
                    "Net",
                    Net(cells, [[floats()], [floats(), floats()]], 2),
                    {"net.layers[{} % net.size].u[:]": ("n",), "net.rows[{} % 2][-1]": ()},
                ),
            ]
        )
        parameters[name] = annotation, value
        scope.fields |= fields
        scope.cells += [name] * (annotation == "Cell")
    return parameters
