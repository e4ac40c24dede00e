"""Stopping a long call, from C and with Ctrl-C; and the loops that need not poll for that."""

import os
import subprocess
import sys

import numpy as np
import pytest
from host_programs import HERE, build, compile_host
from running import signature_for

from adcc.codegen.work import Schedule
from adcc.ir.ops import LOCKSTEP
from adcc.pipeline import compile_function
from adcc.stack import on_deep_stack


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("endless")
    build("endless", folder, extension=True)
    return folder


def finishes(folder, *command):
    environment = os.environ | {"ADCC_NUM_THREADS": "2"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_thread_or_a_signal_handler_cancels_each_kind_of_loop(folder):
    compile_host("endless", folder, "-fsanitize=address")
    finishes(folder, "./host")


@pytest.mark.parametrize("path", ["extension", "cffi"])
def test_ctrl_c_raises_and_the_next_call_works(folder, tmp_path, path):
    for name in ["libmodel.so", "model_bindings.py", *["libmodel.abi3.so"] * (path == "extension")]:
        (tmp_path / name).symlink_to(folder / name)
    finishes(tmp_path, sys.executable, HERE / "interrupted.py", tmp_path, path)


def elementwise(x, starts):
    return np.sum(np.exp(x) * x)


def by_rows(x, starts):
    total = 0.0
    for row in x:
        total += np.sum(row) ** 2
    return total


def by_sparse_rows(x, starts):
    total = 0.0
    for i in range(len(starts) - 1):
        row = 0.0
        for k in range(starts[i], starts[i + 1]):
            row += x[0, k]
        total += row * row
    return total


@pytest.mark.parametrize("f", [elementwise, by_rows, by_sparse_rows])
def test_a_pass_over_an_array_does_not_poll(f):
    signature = signature_for(f, np.ones((2, 2)), np.arange(2))
    body = on_deep_stack(lambda: compile_function(f, signature)).modes["primal"].functions["primal"].body
    schedule = Schedule(body, polls_at_end=False)
    assert any(op.is_loop for op in body.walk())
    assert not schedule.pieces
    assert all(
        any(op.attr == LOCKSTEP for op in region.ops if op.is_loop) for region in schedule.polled
    )  # a whole block
