"""Importing a model."""

import linecache
import os
import sys

import pytest

from adcc.frontend.loading import imported
from adcc.ir.source import CompileError
from adcc.origins import is_users


@pytest.fixture(autouse=True)
def write(tmp_path, monkeypatch):
    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        os.utime(path, (0, 0))  # a cache that goes by size and time cannot see an edit
        return path

    monkeypatch.chdir(tmp_path)
    return write


def value(path):
    with imported(path) as module:
        return module.VALUE


def refusal(path):
    with pytest.raises(CompileError) as failure:
        value(path)
    return str(failure.value)


def test_the_model_runs_once_and_not_as_main(write, capsys):
    write("helper.py", "import model\n")
    model = write("model.py", "print('ran')\nimport helper\nVALUE = 1\nif __name__ == '__main__':\n    VALUE = 2\n")
    assert value(model) == 1 and capsys.readouterr().out == "ran\n"


@pytest.mark.parametrize("helper", ["helper", "parts.helper"])
def test_edits_are_seen_and_nothing_is_left_behind(write, tmp_path, helper):
    model, before = write("model.py", f"import {helper}\nVALUE = {helper}.K\n"), (sys.path[:], sys.meta_path[:])
    for k in (1, 2):
        path = write(helper.replace(".", "/") + ".py", f"K = {k}\n")
        assert value(model) == k and linecache.getline(str(path), 1) == f"K = {k}\n"
    assert (sys.path, sys.meta_path) == before and not {"model", "helper", "parts"} & set(sys.modules)
    assert not list(tmp_path.rglob("__pycache__"))


def test_a_module_that_the_caller_imported_is_read_again_and_put_back(write, tmp_path, monkeypatch):
    write("settings.py", "K = 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    earlier = __import__("settings")
    write("settings.py", "K = 2\n")
    assert value(write("model.py", "from settings import K as VALUE\n")) == 2
    assert sys.modules.pop("settings") is earlier


def test_a_model_in_a_package(write):
    write("pkg/__init__.py", "")
    write("pkg/helper.py", "K = 3\n")
    for line in ("from .helper", "from pkg.helper", "from helper"):
        assert value(write("pkg/model.py", f"{line} import K as VALUE\n")) == 3


@pytest.mark.parametrize("name", ["os.py", "my model-2.py", "model"])
def test_file_names(write, name):
    assert value(write(name, "import os, dataclasses\n@dataclasses.dataclass\nclass C: a: 'int'\nVALUE = os.sep\n"))


@pytest.mark.parametrize(
    "source", [b"\xef\xbb\xbfVALUE = '\xc3\xa9'\r\n", b"# coding: latin-1\nVALUE = '\xe9'", b"\rVALUE = '\xc3\xa9'\r"]
)
def test_encodings_and_line_ends(write, source):
    assert value(write("model.py", source)) == "é"


@pytest.mark.parametrize(
    "source, start",
    [
        ("x = 1\né = 2 * * 3\n", "model.py:2:9: error: invalid syntax"),
        ("def f():\nreturn 1\n", "model.py:2:1: error: expected an indented block"),
        ("return 1\n", "model.py:1:1: error: 'return' outside function"),
        ("é = 1 // 0\n", "model.py:1:5: error: ZeroDivisionError"),
        ("import json\nx = json.loads('?')\n", "model.py:2:5: error: JSONDecodeError"),
        ("x = eval('1 +')\n", "model.py:1:5: error: SyntaxError"),
        ("import no_such_module\n", "model.py:1:1: error: ModuleNotFoundError"),
        ("import sys\nsys.exit(0)\n", "model.py:2:1: error: the model exits"),
        ("x = 1\n".encode("utf-16"), "model.py:1:1: error: this is not Python source in UTF-8"),
        (b"x = '\xe9'\n", "model.py:1:1: error: (unicode error)"),
    ],
)
def test_failures_are_located(write, source, start):
    assert refusal(write("model.py", source)).startswith(start)


@pytest.mark.parametrize("line", ["x = undefined", "x = )"])
def test_a_failure_in_another_file_names_the_import(write, line):
    write("helper.py", f"\n{line}\n")
    text = refusal(write("model.py", "import helper\n"))
    assert text.startswith("helper.py:2:5: error: ") and "model.py:1: import helper" in text


def test_a_missing_file_or_a_folder(write):
    assert refusal("absent.py").startswith("absent.py:1:1: error: cannot read the model: No such file")
    assert "Is a directory" in refusal(write("folder/x.py", "").parent)


def test_a_folder_without_init_that_was_imported_earlier_is_read_again(write, tmp_path, monkeypatch):
    model = write("model.py", "from pieces import helper\nVALUE = helper.K\n")
    write("pieces/helper.py", "K = 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    earlier = __import__("pieces.helper")
    try:
        write("pieces/helper.py", "K = 2\n")
        assert value(model) == 2 and sys.modules["pieces"] is earlier and earlier.helper.K == 1
    finally:
        del sys.modules["pieces"], sys.modules["pieces.helper"]


def test_the_classes_of_a_model_with_a_standard_name_are_the_users(write):
    with imported(write("os.py", "class Point:\n    pass\n")) as module:
        assert is_users(module.Point) and sys.modules["os"] is os
