"""The checks of examine.py have teeth: each finds a fault that is planted in compiled code."""

import re
import shutil
from dataclasses import replace
from pathlib import Path
from unittest import mock

import pytest
import watched
from examine import Fault, build_host, cases_of, compiled, run_check

from adcc.codegen.library import library_text
from adcc.ir.nodes import ONE, ZERO
from adcc.ir.ops import THREADS, Space
from adcc.ir.rewriter import Rewriter, map_functions

pytestmark = pytest.mark.skipif(not shutil.which("valgrind"), reason="needs valgrind")


class OneShort(Rewriter):
    def __init__(self, space):
        super().__init__()
        self.space = space

    def rewrite(self, op):
        if op.name != "alloc" or op.attr != self.space:
            return self.copy(op)
        size = self.b.op("sub", self.b.product(self.values(op.operands)), ONE)
        return self.b.emit("alloc", [size], [op.result.type], op.attr)


class ReleasedAtOnce(Rewriter):
    def rewrite(self, op):
        results = [] if op.name == "release" else self.copy(op)
        if op.name == "alloc":
            self.b.emit("release", results)
        return results


def all_do_the_first_share(module):
    tasks = {op.body.ops[0].attr for op in module.walk() if op.name == "for" and op.attr == THREADS}

    def planted(function):
        if function.name not in tasks:
            return function
        rewriter = Rewriter()
        body = rewriter.b.region
        parameters = [body.add_param(param.type) for param in function.params]
        body.yields = rewriter.inline(function.body, [ZERO, *parameters[1:]])
        return replace(function, body=body)

    return map_functions(module, planted)


def rewritten(rewriter, *arguments):
    return lambda module: map_functions(module, lambda function: rewriter(*arguments).run(function))


PLANTS = {
    "block_overrun": ("primal", rewritten(OneShort, Space.WORKSPACE)),
    "stack_overrun": ("primal", rewritten(OneShort, Space.STACK)),
    "tape_overrun": ("augmented", rewritten(OneShort, Space.TAPE)),
    "use_after_release": ("primal", rewritten(ReleasedAtOnce)),
    "race": ("primal", all_do_the_first_share),
}


def with_leak(*arguments):
    return re.sub(
        r'(?s)(define void @"checked_leak_tape_free".*?@adcc.free_tape\(ptr )%\w+', r"\1null", library_text(*arguments)
    )


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    model, library = Path(__file__).with_name("planted_model.py"), tmp_path_factory.mktemp("planted") / "libchecked.so"
    cases = cases_of(model)
    functions = compiled(model, cases)
    for function in functions:
        if function.signature.name in PLANTS:
            mode, plant = PLANTS[function.signature.name]
            function.modes[mode] = plant(function.modes[mode])
    with mock.patch.object(watched, "library_text", with_leak):
        watched.build_watched(functions, library)
    build_host(library, cases)
    return library


@pytest.fixture(scope="module")
def memcheck_reports(library):
    """By job. One run serves all, since valgrind is slow to start."""
    with pytest.raises(Fault) as fault:
        run_check(library, "bounds", "(block|stack|release|unwritten).* primal$|tape_overrun split$")
    return dict(re.findall(r"(?m)job (\w+).*\n((?:==.*\n)*)", str(fault.value)))


@pytest.mark.parametrize(
    ("name", "error", "place"),
    [
        ("block_overrun", "Invalid write", " 0 bytes after a block"),
        ("stack_overrun", "Invalid write", "on thread 1's stack"),
        ("tape_overrun", "Invalid write", "inside a block"),
        ("use_after_release", "Invalid write", " 0 bytes inside a block"),
        ("unwritten_result", "Uninitialised byte", "inside a block"),
    ],
)
def test_memcheck_finds(memcheck_reports, name, error, place):
    assert error in memcheck_reports[name] and place in memcheck_reports[name]


def test_helgrind_finds_a_race_in_the_pool(library):
    with pytest.raises(Fault, match=r"Possible data race during .*\n.*\n.*checked_race\.primal"):
        run_check(library, "races", "race primal$")


def test_a_leak_is_found(library):
    with pytest.raises(Fault, match=r"leak split: \d+ bytes leak"):
        run_check(library, "failures", "leak")
