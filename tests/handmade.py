"""Interfaces that are written by hand, to test what surrounds the compiler without it."""

import subprocess

from adcc.codegen.interface import Interface
from adcc.ir.signature import ArraySpec, Compiled, ScalarSpec, Signature
from adcc.ir.source import Span
from adcc.ir.types import F64, I64, Record

FLOAT, INT = ScalarSpec(F64, python=True, active=True), ScalarSpec(I64, python=True)
VECTOR = ArraySpec(F64, (None,), active=True)
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]


def function(name, parameters, result=FLOAT, taped=(), doc=""):
    signature = Signature(name, Span("model.py", 3), doc, tuple(parameters), result)
    return Compiled(signature, {}, Record("taped", list(taped)))


def interface(*functions, prefix="m", build_id="c0ffee"):
    return Interface(prefix, "model.py", build_id, functions)


def run(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout
