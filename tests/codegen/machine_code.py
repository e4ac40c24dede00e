"""Compiles IR to a library, and compares what it does with the interpreter."""

import ctypes
import tempfile
from pathlib import Path

import numpy as np
import pytest

from adcc.codegen.assembly import Unit
from adcc.codegen.emitter import emit_module
from adcc.codegen.library import export, with_runtime
from adcc.codegen.linker import link_shared
from adcc.codegen.target import Target, optimise
from adcc.ir.analysis.aliasing import Aliasing
from adcc.ir.builder import Builder
from adcc.ir.interpreter import Failed, Interpreter, Memory
from adcc.ir.nodes import ZERO, Function, Module, Region
from adcc.ir.parser import parse_module
from adcc.ir.types import Buffer
from adcc.ir.verifier import verify

CPUS = ["native", "x86-64-v3", "x86-64"]


class Context(ctypes.Structure):
    _fields_ = (
        ("peak_bytes", ctypes.c_size_t),
        ("exception", ctypes.c_char_p),
        ("message", ctypes.c_char * 512),
        ("internal", ctypes.c_void_p * 30),
    )


def target_named(cpu):
    native = Target.named("native")
    if cpu != "native" and not native.has("avx2"):
        pytest.skip(f"this CPU may not run code for {cpu}")
    return Target.named(cpu)


def load_text(text, target, prefix):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "library.so")
        path.write_bytes(link_shared(optimise(text, target).object_code(), path.name, prefix))
        return ctypes.CDLL(str(path))


def _storing_results(function):
    """A function that calls this one, and stores each result through a further parameter."""
    b = Builder(Region())
    arguments = [b.region.add_param(param.type) for param in function.params]
    for result in b.emit("call", arguments, function.result_types, f"ir:{function.name}"):
        b.store(b.region.add_param(Buffer(result.type)), ZERO, result)
    return Function(function.name, b.region)


class Machine:
    """A module whose entries return only scalars, compiled."""

    def __init__(self, module, cpu="native"):
        self.module = module = parse_module(module) if isinstance(module, str) else module
        verify(module)
        unit = Unit(target_named(cpu))
        emit_module(unit, module, "ir:", Aliasing(module))
        outer = {name: _storing_results(module.functions[name]) for name in module.entries}
        emit_module(unit, Module(outer, module.entries), "outer:", None)
        for name, function in outer.items():
            export(unit, f"test_{name}", function, f"outer:{name}", {})
        self.globals = unit.globals
        self.library = load_text(with_runtime(unit), unit.target, "test")
        self.context = Context()

    def text(self, name):
        return self.globals[f'@"ir:{name}"']

    def run(self, name, *arguments):
        """The status and the results. Arrays are written in place."""
        function = self.module.functions[name]
        results = [np.zeros(1, type.dtype) for type in function.result_types]
        passed = [
            ctypes.c_void_p(x.ctypes.data)
            if isinstance(x, np.ndarray)
            else np.ctypeslib.as_ctypes_type(p.type.dtype)(x)
            for x, p in zip([*arguments, *results], [*function.params, *results], strict=True)
        ]
        status = self.library[f"test_{name}"](ctypes.byref(self.context), *passed)
        return status, [result[0] for result in results]

    def check(self, name, *arguments, rtol=0.0):
        """Assert that results, effects and failures are the interpreter's. Give the results, or the message."""
        params = self.module.functions[name].params
        oracle = [
            Memory(x.copy()) if isinstance(x, np.ndarray) else param.type.dtype.type(x)
            for x, param in zip(arguments, params, strict=True)
        ]
        status, results = self.run(name, *arguments)
        try:
            expected = Interpreter(self.module).call(name, oracle)
        except Failed as failed:
            got = status, self.context.exception.decode(), self.context.message.decode()
            assert got == (failed.failure.status, failed.failure.exception, str(failed))
            return str(failed)
        assert status == 0, self.context.message
        arrays = [(x, memory.cells) for x, memory in zip(arguments, oracle, strict=True) if isinstance(x, np.ndarray)]
        for got, want in [*zip(results, expected, strict=True), *arrays]:
            if rtol and got.dtype.kind == "f":
                np.testing.assert_allclose(got, want, rtol=rtol, atol=np.finfo(got.dtype).tiny, err_msg=name)
            else:
                np.testing.assert_array_equal(got, want, err_msg=name)
        return results
