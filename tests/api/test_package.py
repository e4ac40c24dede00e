"""What `import adcc` gives, and the state that the compiler runs in."""

import gc
import sys

import numpy as np
import pytest
from handmade import run

import adcc
from adcc.stack import on_deep_stack


def test_importing_loads_neither_llvm_nor_the_compiler(tmp_path):
    loaded = run(tmp_path, sys.executable, "-c", "import sys, adcc; print(*sys.modules)").split()
    heavy = ("llvmlite", "cffi", "click", "adcc.ir", "adcc.ad", "adcc.frontend", "adcc.codegen")
    assert not set(heavy) & set(loaded)


def test_every_public_name_exists():
    assert all(hasattr(adcc, name) for name in adcc.__all__) and not hasattr(adcc, "nonesuch")


def test_marks_change_nothing_under_cpython():
    def f(x):
        return adcc.stop_gradient(x)

    assert adcc.export(f) is f and adcc.export(wrt="x")(f) is f and f(2) == 2
    assert type(adcc.f32(1)) is np.float32 and np.zeros(1, adcc.i32).dtype == np.int32


def test_the_compiler_has_a_deep_stack_and_the_caller_keeps_its_settings():
    def depth(n):
        return max(map(depth, [n - 1])) + 1 if n else 0  # through C, so that it takes machine stack

    limit, thresholds = sys.getrecursionlimit(), gc.get_threshold()
    assert on_deep_stack(lambda: (depth(20_000), gc.get_threshold() > thresholds)) == (20_000, True)
    with pytest.raises(RecursionError):
        on_deep_stack(lambda: depth(-1))
    assert sys.getrecursionlimit() == limit and gc.get_threshold() == thresholds
