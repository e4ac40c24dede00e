"""Prints docs/functions.md from the registry: `python scripts/list_functions.py > docs/functions.md`."""

import importlib
from collections import defaultdict

import numpy as np

import adcc.frontend.entry  # noqa: F401  (registers the primitives)
from adcc.frontend import catalogue, ufuncs
from adcc.frontend.registry import ATTRIBUTES, FUNCTIONS, METHODS

RECENT = {"fma", "sumprod"}  # only later versions of Python have these, and the page must not depend on that
INTRODUCTION = """\
# Functions

These can be called in a model, under any import name. Each takes its required arguments and the keywords beside it; any
other keyword is an error. [Language](language.md#functions) has the limits and the differences from NumPy.
`np.pad` also takes the keyword of its mode, and `outer` of a ufunc those of the ufunc. `math.sumprod` and `math.fma`
work too, where Python has them.

`python scripts/list_functions.py > docs/functions.md` writes this page from the compiler's registry.
"""


def quoted(names):
    return ", ".join(f"`{name}`" for name in names)


def table(title, keywords_by_name):
    """Names with the same keywords share a row."""
    groups = defaultdict(list)
    for name, keywords in sorted(keywords_by_name.items()):
        groups[tuple(keywords)].append(name)
    rows = [f"| {quoted(names)} | {quoted(keywords)} |\n" for keywords, names in groups.items()]
    return f"\n## {title}\n\n| names | keywords |\n| --- | --- |\n{''.join(rows)}" if rows else ""


def keywords_of(value):
    if catalogue.is_subscripted(value):
        return ()
    if isinstance(value, np.ufunc) and value not in FUNCTIONS:
        return ufuncs.KEYWORDS
    return catalogue.keywords(FUNCTIONS.get(value) or FUNCTIONS[value.__wrapped__])


def page():
    for module in catalogue.MODULES:
        importlib.import_module(module)
    text = INTRODUCTION
    for module in catalogue.MODULES:
        found = {
            name: keywords_of(value) for name, value in catalogue.compiled_in(module).items() if name not in RECENT
        }
        text += table(f"`{catalogue.prefix(module)[:-1]}`" if module != "builtins" else "Built-in functions", found)
    of_ufuncs = {name: keywords_of(value) for name, value in vars(np.ufunc).items() if catalogue.is_compiled(value)}
    text += table("Methods of ufuncs", of_ufuncs)
    text += table("Methods of arrays", {name: catalogue.keywords(f) for name, f in METHODS.items() if name[0] != "_"})
    return f"{text}\n## Attributes of arrays\n\n{quoted(sorted(ATTRIBUTES))}\n"


if __name__ == "__main__":
    print(page(), end="")
