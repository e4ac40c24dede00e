"""Files as editors save them, under the names and in the places that people give them."""

import importlib
import math
import sys

import numpy as np
import pytest
from handmade import run
from hosting import bindings_of, printed_by_host

import adcc
from adcc.frontend.loading import imported

# The lambdas are told apart by their columns, and the last lines are named in messages.
SOURCE = """\
import math
é, à = (lambda x: x), (lambda x: x * x)

def f(x, k):
    if k > 0:
        à1 = "é" and à(x[k])
        return math.sin(à1) * é(2.0)
    return "é" and x[k]
"""
SAVED = {
    "bom": SOURCE.encode("utf-8-sig"),
    "crlf": SOURCE.replace("\n", "\r\n").encode(),
    "cr": SOURCE.replace("\n", "\r").encode(),
    "mixed_ends": SOURCE.replace(":\n", ":\r\n").encode(),
    "no_last_end": SOURCE.rstrip().encode(),
    "tabs": SOURCE.replace("    ", "\t").encode(),
    "form_feeds": SOURCE.replace("\n\ndef", "\n\f\n\fdef").replace("k):", "k):  # \f \x1c \x85 \u2028").encode(),
    "latin_1": SOURCE.replace("import math\né", "# coding: latin-1\nimport math; é").encode("latin-1"),
    "cp1252": SOURCE.replace("import math\né", "# -*- coding: cp1252 -*- €\r\nimport math; é").encode("cp1252"),
    "latin_1_comment": SOURCE.encode("utf-8-sig").replace(b"k):", b"k):  # caf\xe9"),
    "shift_jis": SOURCE.replace("import math\né", "# coding=shift_jis\nimport math; é")
    .translate({ord("é"): "表", ord("à"): "能"})  # the second byte of each is a backslash
    .encode("shift_jis"),
}
X = np.array([0.5, 1.5])
GRADIENT = [0, 2 * math.cos(2.25) * 3]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    for name, content in SAVED.items():
        (folder / f"saved_{name}.py").write_bytes(content)
    return folder


@pytest.fixture(scope="module")
def outputs(folder):
    lines = ["from adcc import f64", *(f"import saved_{name}" for name in SAVED), "def f(x: f64[:], k: int, way: int):"]
    lines += [f"\tif way == {way}:\n\t\treturn saved_{name}.f(x, k)" for way, name in enumerate(SAVED)]
    (folder / "model.py").write_text("\n".join([*lines, "\treturn 0.0"]), encoding="utf-8-sig", newline="\r\n")
    return adcc.build(folder / "model.py", folder / "libgrad.so")


@pytest.mark.parametrize("way, name", list(enumerate(SAVED)))
def test_values_and_lines(outputs, way, name):
    f = adcc.load(outputs.library).f
    assert f(X, 1, way) == pytest.approx(2 * math.sin(2.25)) and f.grad(X, 1, way) == pytest.approx(GRADIENT)
    with pytest.raises(IndexError, match=f"^saved_{name}.py:6: "):
        f(X, 2, way)


def test_from_c_and_the_bindings(outputs):
    body = 'double data[] = {4}, y; adcc_f64_1 x = {data, {1}}; model_f(&ctx, &x, 0, 0, &y); printf("%g", y);'
    assert printed_by_host(outputs, "c", body) == "4" and bindings_of(outputs).f(X, 0, 0) == 0.5


@pytest.mark.parametrize("name", SAVED)
def test_an_error_underlines_the_right_text(folder, name, monkeypatch):
    """Through adcc.jit, so CPython has imported the file, not adcc."""
    monkeypatch.syspath_prepend(folder)
    f = importlib.import_module(f"saved_{name}").f
    del sys.modules[f"saved_{name}"]
    with pytest.raises(adcc.CompileError) as failure:
        adcc.jit(f)(1.0, 1)
    place, line, marks, *_ = str(failure.value).split("\n")
    assert f"saved_{name}.py:6:" in place and line[marks.index("^") : len(marks)] == "x[k]"


@pytest.mark.parametrize(
    "name, bindings, prefix",
    [
        ("my-model", "my_model_bindings", "my_model"),
        ("2d", "model_2d_bindings", "model_2d"),
        ("v1.2 (copy)", "v1_2__copy__bindings", "v1_2_copy"),
        ("\N{MICRO SIGN}", "\N{MICRO SIGN}_bindings", "u00b5"),
        ("-x", "_x_bindings", "x"),
    ],
)
def test_file_names(tmp_path, monkeypatch, name, bindings, prefix):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / f"{name}.py").write_text("def f(x: float):\n    return x * x\n")
    outputs, names = adcc.build(f"{name}.py"), {}
    importlib.invalidate_caches()
    exec(f"import {bindings} as m", names)
    assert sys.modules.pop(names["m"].__name__).f.grad(3.0) == 6
    assert printed_by_host(outputs, "c", f'double d; {prefix}_f_grad(&ctx, 3, NULL, &d); printf("%g", d);') == "6"


def test_neighbours_that_are_named_like_pythons_modules(tmp_path):
    """In a new process, where the compiler has yet to import what it needs."""
    for name in sys.stdlib_module_names - {"bisect"}:
        (tmp_path / f"{name}.py").write_text("raise ImportError('this is a neighbour of the model')\n")
    (tmp_path / "bisect.py").write_text(
        "import numpy as np\ndef f(x: float):\n    return np.sort(np.ones(2) * x)[0] * x\n"
    )
    run(tmp_path, sys.executable, "-P", "-m", "adcc", "build", "bisect.py")
    assert adcc.load(tmp_path / "libbisect.so").f.grad(3.0) == 6


PACKAGE = {
    "constants.py": "K = 2.0\n",
    "physics/laws.py": "from ..constants import K\ndef law(x):\n    return K * x * x\n",
}
RELATIVE = """\
from . import laws
def f(x: float):
    from ..constants import K
    return K * laws.law(x)
"""


@pytest.mark.parametrize(
    "top, model, markers",
    [
        ("kit", "model.py", ["", "physics"]),
        ("my-kit 1.0", "2d.model.py", ["", "physics"]),
        ("kit", "__init__.py", [""]),
        ("kit", "model.py", []),
        ("json", "model.py", ["", "physics"]),
    ],
)
def test_a_model_in_a_package(tmp_path, top, model, markers):
    files = {**PACKAGE, **{f"./{folder}/__init__.py": "" for folder in markers}, f"physics/{model}": RELATIVE}
    (tmp_path / top / "physics").mkdir(parents=True)
    for name, text in files.items():
        (tmp_path / top / name).write_text(text)
    outputs = adcc.build(tmp_path / top / "physics" / model, tmp_path / "libgrad.so", depfile=tmp_path / "grad.d")
    assert adcc.load(outputs.library).f.value_and_grad(3.0) == (36, 24)
    assert all(name in outputs.depfile.read_text() for name in PACKAGE)
    assert not [name for name in sys.modules if name.endswith("physics.laws")]


@pytest.mark.parametrize("marker", ["__init__.py", "other.py"])
def test_a_package_that_the_caller_has_imported_is_read_again(tmp_path, monkeypatch, marker):
    (folder := tmp_path / "edited").mkdir()
    (folder / marker).write_text("from .model import VALUE\n")
    (folder / "model.py").write_text("from . import constants\nVALUE = constants.K\n")
    (folder / "constants.py").write_text("K = 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    earlier = importlib.import_module("edited.model")
    (folder / "constants.py").write_text("K = 2\n")
    with imported(folder / "model.py") as model:
        assert model.VALUE == 2
    assert importlib.import_module("edited.model") is earlier
    for name in [name for name in sys.modules if name.startswith("edited")]:
        del sys.modules[name]
