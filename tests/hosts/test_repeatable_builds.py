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
