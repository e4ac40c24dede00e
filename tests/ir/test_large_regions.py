"""Cutting large functions into pieces."""

import numpy as np

from adcc.ir.builder import Builder
from adcc.ir.interpreter import Interpreter
from adcc.ir.nodes import ONE, ZERO, Function, Module, Region
from adcc.ir.ops import Space
from adcc.ir.passes.outlining import outline_large_regions
from adcc.ir.passes.ownership import count_references
from adcc.ir.types import F64, I64
from adcc.ir.verifier import verify


def chain(length):
    """A loop whose body passes a number through `length` buffers."""
    b = Builder(Region())
    n, x = b.region.add_param(I64), b.region.add_param(F64)

    def body(_, y):
        for step in range(length):
            cell = b.alloc(F64, [ONE], Space.STACK if step % 7 == 0 else Space.WORKSPACE)
            b.store(cell, ZERO, b.op("sin", y))
            y = b.op("add", b.load(cell, ZERO), x)
        return [y]

    b.region.yields = b.loop(n, body, [x])
    return count_references(Module({"f": Function("f", b.region)}, ("f",)))


def test_a_small_function_is_left_alone():
    module = chain(10)
    assert outline_large_regions(module).functions == module.functions


def test_pieces_do_what_the_whole_did():
    whole = chain(300)
    cut = outline_large_regions(whole)
    verify(cut)
    assert max(len(list(function.body.walk())) for function in cut.functions.values()) < 300
    assert [name for name, f in cut.functions.items() if any(op.attr == Space.STACK for op in f.body.walk())] == ["f"]
    interpreter, arguments = Interpreter(cut), [np.int64(2), np.float64(0.01)]
    assert interpreter.call("f", arguments) == Interpreter(whole).call("f", arguments)
    assert not any(memory.references for memory in interpreter.workspace)
