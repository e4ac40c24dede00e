"""Routines in LLVM IR, where several calls of one may be inlined into the same function."""

import re

import numpy as np
from backends import compiled

from adcc.codegen.assembly import Unit
from adcc.codegen.emitter import emit_module
from adcc.codegen.target import Target
from adcc.frontend.routines import routine
from adcc.ir.analysis.aliasing import Aliasing


@routine
def move(target, to, source, at):
    target[to] = source[at]


def test_the_arguments_of_a_small_routine_share_an_alias_class():
    def f(x, y, z, i, j):
        move(y, i, x, 0)
        move(z, 0, y, j)  # reads as `source` what the first call wrote as `target`

    unit, module = Unit(Target.named(None)), compiled(f, *np.ones((3, 2), np.int32), 1, 1).modes["primal"]
    emit_module(unit, module, "f:", Aliasing(module))
    (text,) = (text for symbol, text in unit.globals.items() if "adcc.move." in symbol)
    loaded, stored = re.findall(r"(?:load|store) i32.*!tbaa (!\d+)", text)
    assert loaded == stored
