"""A trial is a random program with the modes and settings to try it in. A seed decides all of it."""

from __future__ import annotations

import pprint
import random
import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from combinations import generate_combination
from nests import generate_nest, generate_parallel_nest
from programs import Program, generate
from rollouts import generate_rollout
from steps import generate_steps

from adcc.ir.passes.schedule import OPTIONAL

# How often each is drawn. The last four cost several times what the first does.
_KINDS = {generate: 95, generate_steps: 2, generate_rollout: 1, generate_nest: 1.2, generate_parallel_nest: 0.8}
_COMBINATIONS = 0.03  # of all seeds, taken from the kinds above in proportion
_ON_REQUEST = {"jvp": 10, "jacobian": 3, "hvp": 4, "hessian": 2, "sparse_jacobian": 3, "sparse_hessian": 1.5}
_MODES = {"vjp": 40, "split": 30, **_ON_REQUEST}
_DEAR = {"jacobian", "hvp", "hessian", "sparse_hessian"}  # they mostly get the smallest programs
_ALWAYS_BUILT = ("primal", "grad", "vjp", "split")
_VECTOR_EXTENTS = (2, 3, 4, 5, 8, 9, 11, 17)
PER_LIBRARY = 8  # much of the cost of a build does not depend on its size


class Settings(NamedTuple):
    modes: tuple[str, ...] = ("vjp",)  # "split" stands for `augmented` and `reverse`
    cpu: str | None = None  # of a library; with none, only the interpreter runs
    naive: bool = False  # the naive plan must give the same numbers
    without: str = ""  # and so must a build with this for ADCC_WITHOUT
    eager: bool = False  # checkpoints and threads are used however little the work
    verify: bool = False  # the IR is verified between all passes


class Trial(NamedTuple):
    program: Program
    settings: Settings

    def __str__(self) -> str:
        """A module, which `read` takes."""
        with np.printoptions(floatmode="unique", threshold=sys.maxsize):
            arguments = pprint.pformat(self.program.arguments, width=120)
        settings = {name: value for name, value in self.settings._asdict().items() if value}
        data = f"SEED = {self.program.seed}\nSETTINGS = {settings}\nARGUMENTS = {arguments}\n"
        return f"{self.program.source}\n{_DATA}\n{data}"

    @staticmethod
    def read(path: Path) -> Trial:
        names = runpy.run_path(str(path), {name: getattr(np, name) for name in ("array", "float32", "int32")})
        source = path.read_text().partition(f"\n{_DATA}")[0]
        return Trial(Program(names["SEED"], source, names["ARGUMENTS"]), Settings(**names["SETTINGS"]))


_DATA = "# The trial:"


def draw(seed: int, *, compiled: bool = False, kind: Callable[[int], Program] | None = None) -> Trial:
    source = random.Random(f"settings {seed}")

    def weighted(options: dict, count: int = 1) -> tuple:
        return tuple(dict.fromkeys(source.choices(list(options), list(options.values()), k=count)))

    def chance(probability: float) -> bool:
        return source.random() < probability

    (usual,) = weighted(_KINDS)
    kind = kind or (generate_combination if random.Random(f"share {seed}").random() < _COMBINATIONS else usual)
    eager = kind in (generate_steps, generate_parallel_nest, generate_combination) or chance(0.5)
    if compiled:
        program = generate(seed, source.choice([1, 1, 1, 2]), _VECTOR_EXTENTS) if kind is generate else kind(seed)
        cpu = random.Random(seed // PER_LIBRARY).choice(["native", "native", "native", "baseline"])
        return Trial(program, Settings(_ALWAYS_BUILT + weighted(_ON_REQUEST, chance(0.25)), cpu, eager=eager))
    if kind is generate:
        modes = weighted(_MODES, 1 + chance(0.15))
        program = generate(seed, 1 if _DEAR.intersection(modes) and chance(0.85) else None)
    elif kind is generate_combination:
        program, modes = kind(seed), ("vjp", "split", *weighted(_ON_REQUEST, chance(0.3)))
    else:
        program, modes = kind(seed), weighted({"vjp": 12, "split": 4, "jvp": 2, "hvp": 1})
    without = source.choice(["all", "all", ",".join(source.sample(sorted(OPTIONAL), 4))]) if chance(0.15) else ""
    naive = chance(0.04) and not {"vjp", "split"}.isdisjoint(modes)
    return Trial(program, Settings(modes + ("primal",) * chance(0.1), None, naive, without, eager, verify=chance(0.05)))
