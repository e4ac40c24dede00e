"""A random model and its arguments, from a seed."""

from __future__ import annotations

import random
import runpy
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from expressions import SHAPES, Scope, Shape
from library import Cell
from running import Model
from statements import Helper, Lines, Statements
from structures import Structures

_IMPORTS = """import copy
import math
import numpy as np
import adcc
from adcc import Const, f32, f64, i64
from library import Cell, Heavy, bump, scale
"""
_FLOATS: dict[str, Shape] = {"x": ("n",), "v": ("m",), "A": ("n", "m"), "y": ("n",), "s": ()}


class Program(NamedTuple):
    seed: int
    source: str
    arguments: tuple[Any, ...]

    def load(self, folder: Path) -> Model:
        path = folder / f"program_{self.seed}.py"
        path.write_text(self.source)
        return runpy.run_path(str(path))["f"]

    def __str__(self) -> str:
        return f"seed {self.seed} (--fuzz-seed {self.seed} --fuzz 1 --fuzz-llvm 1)\n{self.source}\n{self.arguments!r}"


def generate(seed: int) -> Program:
    source, helpers, text = random.Random(seed), [], _IMPORTS
    structured = seed % 3 == 1
    for number in range(source.choice([0, 0, 0, 0, 0, 1] if structured else [0, 0, 0, 1, 1, 2])):
        helper = Helper(f"h{number}", _results(source))
        text += _function(f"def {helper.name}(x, v, A, y, s, k):", _helper_body(source, helper, helpers))
        helpers.append(helper)
    scope = Scope(_FLOATS | {"t": (), "p": ("3",)}, {"k": None}, ["at"])
    annotations, arguments = _parameters(source, scope)
    if structured and arguments[0].dtype == np.float64 and source.random() < 0.3:
        scope.cells.append("c")
        annotations["c"], arguments = "Cell", (*arguments, Cell(source.uniform(-1, 1), np.cos(3 * arguments[0])))
    body = (Structures if structured else Statements)(source, scope, _results(source), helpers)
    body.faults = int(body.chance(0.08))
    lines = [
        *body.statements(source.choice([4, 6, 8] if structured else [1, 2, 4, 6])),
        body.returning(everything=True),
    ]
    options = ""
    if body.chance(0.3):
        options = f"modified_between={source.sample(list(annotations), source.randrange(4))}"
    head = f"@adcc.export({options})\ndef f({', '.join(f'{name}: {kind}' for name, kind in annotations.items())}):"
    return Program(seed, text + _function(head, lines), arguments)


def _results(source: random.Random) -> list[Shape]:
    shape = source.choice(SHAPES[:5])
    return source.choice([[()], [()], [()], [()], [shape], [shape], [(), shape], [("n",), shape, ()], []])


def _function(head: str, lines: Lines) -> str:
    return f"\n{head}\n" + "".join(f"    {line}\n" for line in ["n, m = A.shape", *lines])


def _helper_body(source: random.Random, helper: Helper, earlier: list[Helper]) -> Lines:
    body = Statements(source, Scope(dict(_FLOATS), {"k": None}), helper.results, earlier)
    body.nesting = 1
    lines = body.statements(1)
    if body.chance(0.5):
        lines += ["if k <= 0:", f"    {body.returning()}", *body.call(helper, "k - 1")]
    return [*lines, *body.statements(2), body.returning(everything=body.chance(0.3))]


def _parameters(source: random.Random, scope: Scope) -> tuple[dict[str, str], tuple[Any, ...]]:
    numbers = np.random.default_rng(source.getrandbits(32))
    extents = {"n": source.choice([2, 3, 3, 4, 5]), "m": source.choice([1, 2, 3, 3, 4]), "3": 3}
    spelling = source.choice([{"n": ":", "m": ":", "3": 3}] * 3 + [{"n": "'n'", "m": "'m'", "3": ":"}, extents])
    kind, dtype = ("f32", np.float32) if source.random() < 0.08 else ("f64", np.float64)
    annotations, arguments = {}, []
    for name, shape in scope.floats.items():
        annotation = f"{kind}[{', '.join(str(spelling[extent]) for extent in shape)}]" if shape else "float"
        annotations[name] = f"Const[{annotation}]" if name != "x" and source.random() < 0.25 else annotation
        value = numbers.uniform(-1.2, 1.2, [extents[extent] for extent in shape])
        arguments.append(value.astype(dtype) if shape else float(value))
    annotations |= {"k": "int", "at": "i64[:]"}
    arguments += [source.randrange(4), numbers.integers(-extents["n"], extents["n"], extents["m"])]
    if kind == "f64" and source.random() < 0.08:
        scope.narrow.append("q")
        annotations["q"] = "f32[:]"
        arguments.append(numbers.uniform(-1.2, 1.2, extents["n"]).astype(np.float32))
    return annotations, tuple(arguments)
