"""The registry against the table and the manual, and a sample of the table in a library."""

import ast
import dis
import importlib
import inspect
import runpy
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
from backends import built, compiled
from checking import check_on, noting
from running import flattened

from adcc.frontend import catalogue
from adcc.frontend.registry import ATTRIBUTES, FUNCTIONS, KERNELS, METHODS, load_prelude

HERE, ROOT = Path(__file__).parent, Path(__file__).parents[2]
FAMILIES = [importlib.import_module(path.stem) for path in sorted(HERE.glob("test_*_rows.py"))]
NUMERICAL = [module for module in catalogue.MODULES if module.startswith(("numpy", "scipy"))]
# Parameters that no result depends on, with the reason.
UNREAD = {
    **dict.fromkeys(("overwrite_a", "overwrite_ab", "overwrite_b", "overwrite_input", "overwrite_x"), "a permission"),
    "assume_unique": "a promise, which allows a short cut",
    "optimize": "einsum always chooses the order of its products",
    "sorted": "False leaves the order open",
    "workers": "a permission",
    "doc": "a docstring",
}


@pytest.fixture(autouse=True)
def everything_registered():
    for module in catalogue.MODULES:
        importlib.import_module(module)
    load_prelude()


def resolved(node, names):
    if isinstance(node, ast.Attribute):
        owner = resolved(node.value, names)
        return getattr(owner, node.attr, None) if isinstance(owner, ModuleType | np.ufunc) else None
    return names.get(node.id) if isinstance(node, ast.Name) else None


def is_numerical(key):
    return isinstance(key, np.ufunc) or str(getattr(key, "__module__", "")).startswith(("numpy", "scipy"))


def test_everything_has_a_row():
    used, attributes = [], set()
    for family in FAMILIES:
        for node in ast.walk(ast.parse(inspect.getsource(family))):
            if (value := resolved(node, vars(family))) is not None:
                used.append(value)
            elif isinstance(node, ast.Attribute):
                attributes.add(node.attr)
    ids = set(map(id, used))
    of_ufuncs = {f.__name__ for f in used if isinstance(getattr(f, "__self__", None), np.ufunc)}
    missing = [f"{m}.{name}" for m in NUMERICAL for name, f in catalogue.compiled_in(m).items() if id(f) not in ids]
    missing += [
        f"ufunc.{name}" for name, f in vars(np.ufunc).items() if catalogue.is_compiled(f) and name not in of_ufuncs
    ]
    missing += [f".{name}" for name in (*METHODS, *ATTRIBUTES) if name not in attributes and name[0] != "_"]
    assert not missing, " ".join(missing)


def test_the_catalogue_names_everything():
    public = [f for module in NUMERICAL for f in catalogue.compiled_in(module).values()]
    named = {id(each) for f in public for each in (f, getattr(f, "__wrapped__", f))}
    functions = [key for key in (*FUNCTIONS, *KERNELS) if is_numerical(key) and not key.__name__.startswith("__")]
    assert [key for key in functions if id(key) not in named] == []


def test_the_manual_is_up_to_date():
    page = runpy.run_path(ROOT / "scripts/list_functions.py")["page"]()
    assert (ROOT / "docs/functions.md").read_text() == page, "python scripts/list_functions.py > docs/functions.md"


def names_read(code):
    """A variable that an inner function reads is a cell."""
    loads = [step.argval for step in dis.get_instructions(code) if "LOAD_FAST" in step.opname]
    return {*code.co_cellvars, *(name for load in loads for name in (load if isinstance(load, tuple) else [load]))}


def test_no_keyword_is_ignored():
    ignored = set()
    for key, implementation in (*FUNCTIONS.items(), *METHODS.items()):
        function = getattr(implementation, "run", implementation)
        read = names_read(function.__code__)
        everything = [parameter.name for parameter in catalogue.parameters(implementation)]
        wanted = everything if is_numerical(key) or isinstance(key, str) else catalogue.keywords(implementation)
        ignored |= {f"{function.__name__}({name})" for name in wanted if name not in read and name not in UNREAD}
    assert not ignored, " ".join(ignored)


def is_smooth(row):
    return "derivatives" in row.variations and any(np.asarray(a).dtype.kind == "f" for a in flattened(row.cases[-1]))


SAMPLE = [row for family in FAMILIES for row in filter(is_smooth, family.ROWS)][::16]


@pytest.mark.parametrize("start", range(0, len(SAMPLE), 8))
def test_a_sample_in_a_library(start, tmp_path):
    rows = SAMPLE[start : start + 8]
    for row, native in zip(rows, built([compiled(row.f, *row.cases[-1]) for row in rows], tmp_path), strict=True):
        with noting(row.name):
            assert check_on([native], row.f, *row.cases[-1])
