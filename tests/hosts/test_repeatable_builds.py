"""The same input gives the same bytes."""

import shutil
import sys
from pathlib import Path

from handmade import run


def test_neither_the_folder_nor_the_order_of_hashes_matters(tmp_path, monkeypatch):
    def outputs(name, seed):
        folder = tmp_path / name
        folder.mkdir()
        shutil.copy(Path(__file__).with_name("cxx_model.py"), folder)
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        options = ["--export", "advance", "--export", "form", "--mode", "hvp", "--emit", "ir,llvm"]
        run(folder, sys.executable, "-B", "-m", "adcc", "build", "cxx_model.py", *options)
        return {path.name: path.read_bytes() for path in folder.iterdir()}

    first = outputs("here", "1")
    assert "libcxx_model.so" in first and first == outputs("some other place", "2")


TWICE = """
import numpy as np
from running import translated


def helper(a):
    return np.linalg.svd(a)[1]


def model(a):
    return helper(a) + helper(a.T)


for _ in range(2):
    print(len(translated(model, np.eye(2))[0].functions))
"""


def test_what_a_process_has_compiled_before_does_not_matter(tmp_path, monkeypatch):
    """A routine is compiled once in a process, which must not make its first caller look too large to inline."""
    (tmp_path / "twice.py").write_text(TWICE)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    first, second = run(tmp_path, sys.executable, "twice.py").split()
    assert first == second
