"""Loops that are long enough to run in vector blocks."""

import contextlib
from dataclasses import replace

from backends import Interpreted, built, compiled
from checking import check_on, noting
from differences import Inconclusive
from nests import generate_nest

from adcc.ir.ops import LOCKSTEP
from adcc.ir.rewriter import Rewriter, map_functions

_CHUNK = 8


def pytest_generate_tests(metafunc):
    if "seeds" in metafunc.fixturenames:
        first = metafunc.config.getoption("fuzz_seed")
        seeds = range(first, first + metafunc.config.getoption("fuzz_llvm"))
        chunks = [seeds[start : start + _CHUNK] for start in range(0, len(seeds), _CHUNK)]
        metafunc.parametrize("seeds", chunks, ids=[f"{chunk[0]}-{chunk[-1]}" for chunk in chunks])


class Announcing(Rewriter):
    """Prints the mode before each block of iterations that run side by side."""

    def __init__(self, mode):
        super().__init__()
        self.mode = mode

    def rewrite(self, op):
        if op.name == "for" and op.attr == LOCKSTEP:
            self.b.emit("print", [], attr=f"{self.mode}\n")
        return self.copy(op)


def announcing(function):
    def changed(mode, module):
        return map_functions(module, lambda each: Announcing(mode).run(each))

    return replace(function, modes={mode: changed(mode, module) for mode, module in function.modes.items()})


def test_long_loops(seeds, tmp_path, capfd):
    programs = list(map(generate_nest, seeds))
    models, functions, modes, confirmed = [program.load(tmp_path) for program in programs], [], set(), 0
    for program, f in zip(programs, models, strict=True):
        with noting(str(program)):
            functions.append(announcing(compiled(f)))
    with noting("\n\n".join(["in the build of these programs:", *map(str, programs)])):
        natives = built(functions, tmp_path)
    for program, f, function, native in zip(programs, models, functions, natives, strict=True):
        with noting(str(program)):
            announced = []
            for backend in (Interpreted(function), native):
                with contextlib.suppress(Inconclusive):
                    assert check_on([backend], f, *program.arguments)
                    confirmed += 1
                announced.append(set(capfd.readouterr().out.split()))
            assert announced[0] == announced[1]
            modes |= announced[0]
    if len(seeds) == _CHUNK:
        assert confirmed >= _CHUNK, "too many programs are not smooth"
        assert modes, "no block ran"
