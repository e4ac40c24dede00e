"""Recursion that would outrun the stack."""

import threading

import numpy as np
import pytest
from handmade import run
from host_programs import build, compile_host

import adcc

pytestmark = pytest.mark.filterwarnings("ignore:.*runs on one thread")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deep")
    build("deep", folder)
    compile_host("deep", folder)
    return folder


@pytest.mark.parametrize("main_stack_kib", [8192, 512])
def test_it_gives_a_status_on_any_stack(folder, main_stack_kib):
    run(folder, "sh", "-c", f"ulimit -s {main_stack_kib} && exec ./host")


def test_it_raises_on_a_small_python_thread(folder):
    plain, outcomes = adcc.load(folder / "libmodel.so").plain, []

    def recurse():
        with pytest.raises(RecursionError, match=r"deep_model.py:\d+: .* stack is nearly full"):
            plain.grad(np.ones(1), -1)
        outcomes.append(plain.grad(np.array([2.0]), 10)[0])

    usual = threading.stack_size(128 << 10)
    try:
        (thread := threading.Thread(target=recurse)).start()
    finally:
        threading.stack_size(usual)
    thread.join()
    assert outcomes == [10 * 2**9]
