"""The Python side of a library, written from its manifest: a class per function, with that function's parameters."""

from __future__ import annotations

import builtins
import functools
import inspect
import math
import os
import re
from collections.abc import Collection, Iterator
from types import ModuleType
from typing import Any

from adcc.codegen.modes import MODES
from adcc.runtime import (
    array_headers,
    converters,
    for_jax,
    for_scipy,
    for_torch,
    forward,
    functions,
    loader,
    pickling,
    shortcuts,
    sparse,
    trees,
    xla_handlers,
)

# A bindings file holds a copy of each, in this order.
_MODULES: tuple[ModuleType, ...] = (pickling, array_headers, converters, loader, functions, shortcuts, forward, sparse)
_MODULES += (trees, for_scipy, for_torch, xla_handlers, for_jax)
_BASES = ("_QuickFunction", "SparseFunction", "_ForScipy", "_ForTorch", "_ForJax")  # of each function's class
_RUNTIME = {name: value for module in _MODULES for name, value in vars(module).items()}
_OPTIONS = {
    "seed": "seed: Any = None",
    "shadows": "shadows: Shadows = None",
    "wrt": "wrt: Wrt = None",
    "tangents": "tangents: Tangents = None",
    "finals": "finals: dict[str, Any] | None = None",
}
_GRADIENTS = "bare for one active parameter, else a named tuple; `wrt` picks some by name"
_FOR_SCIPY = {  # methods that give a function of one flat vector: their options, and the call that takes it
    "objective": (["wrt"], "scipy.optimize.minimize(fun, x0, jac=True)"),
    "least_squares": (["wrt"], "scipy.optimize.least_squares(fun, x0, fun.jac)"),
    "ode": ([], "scipy.integrate.solve_ivp(fun, span, x0, jac=fun.jac)"),
}
_FALLBACK = """

def __getattr__(name: str) -> Any:
    \"\"\"Gives the functions that are named after built-ins, which the code above still needs.\"\"\"
    if name in _LIKE_BUILTINS:
        return _LIKE_BUILTINS[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")"""


def bindings_text(manifest: dict[str, Any], library_name: str) -> str:
    """A module that needs only NumPy and cffi, and finds the library beside itself."""
    taken = {*_RUNTIME, "_library", "_LIKE_BUILTINS", "__getattr__", "__all__"}
    names = [function["name"] for function in manifest["functions"]]
    public = {name: _unused(name, taken | {*names}) if name in taken else name for name in names}
    made = {name: f"_{k}_{name}(_library, {name!r})" for k, name in enumerate(names)}
    like_builtins = [name for name in names if hasattr(builtins, public[name])]
    lines = [
        "# mypy: disable-error-code=no-any-return",
        _docstring(_summary(manifest), ""),
        "\nfrom __future__ import annotations",
        *map(_source, _MODULES),
        "",
        _classes(manifest),
        "",
        f"__all__ = {[*public.values()]!r}",
        f"_library = Library(os.path.join(os.path.dirname(__file__), {library_name!r}), {manifest['build_id']!r})",
        "_library.parcel = _Parcel(_library.path, _library.content, _source_now(__file__))",
        *(f"{public[name]} = {made[name]}" for name in names if name not in like_builtins),
    ]
    if like_builtins:
        lines += [f"_LIKE_BUILTINS = {{{', '.join(f'{name!r}: {made[name]}' for name in like_builtins)}}}", _FALLBACK]
    return "\n".join(lines) + "\n"


def bindings_module(path: str | os.PathLike[str]) -> ModuleType:
    """What importing the bindings would give, from the library alone."""
    library = loader.Library(path)
    text = functools.partial(bindings_text, library.manifest, os.path.basename(library.path))
    library.parcel = pickling._Parcel(library.path, library.content, lambda: text().encode(errors="backslashreplace"))
    module = ModuleType(library.manifest["prefix"], _summary(library.manifest))
    namespace = dict(_RUNTIME)
    exec(compile(_classes(library.manifest), f"<bindings of {library.path}>", "exec"), namespace)
    names = [function["name"] for function in library.manifest["functions"]]
    made = {name: namespace[f"_{k}_{name}"](library, name) for k, name in enumerate(names)}
    vars(module).update(made, __all__=names, __file__=library.path)
    return module


def _source(module: ModuleType) -> str:
    """Of a module of the runtime, to be joined to the others."""
    text = inspect.getsource(module)
    return re.sub(r"(?m)^from adcc\..*\n", "", text.partition("from __future__ import annotations\n")[2])


def _summary(manifest: dict[str, Any]) -> str:
    names = ", ".join(function["name"] for function in manifest["functions"])
    return f"The compiled functions of {manifest['model']}, and their derivatives: {names}."


def _classes(manifest: dict[str, Any]) -> str:
    return "\n\n\n".join("\n\n".join(_class(k, function)) for k, function in enumerate(manifest["functions"])) + "\n"


def _class(number: int, function: dict[str, Any]) -> Iterator[str]:
    doc = function["doc"] or f"`{function['name']}` of {function['place']}, compiled."
    own = f"_{number}_{function['name']}"
    # Python would put the class's name before a parameter such as __k, unless that name is all underscores.
    has_private = any(parameter["name"].startswith("__") for parameter in function["parameters"])
    yield f"class {'__' if has_private else own}({', '.join(_BASES)}):\n{_docstring(doc, ' ' * 4)}"
    value = _hint(function["result"], given=False) if function["result"] else "None"
    yield _method(function, "__call__", [], value, "_primal({})", doc)
    if function["has_grad"]:
        about = f"The gradient: {_GRADIENTS}."
        yield _method(function, "grad", ["wrt"], "Any", "_value_and_grad({})[1]", about)
        about = f"The value and the gradient: {_GRADIENTS}."
        yield _method(function, "value_and_grad", ["wrt"], f"tuple[{value}, Any]", "_value_and_grad({})", about)
    about = (
        "The value, and the gradients for a seed of its shape, which is 1 by default for a scalar.\n\n"
        "`shadows` holds, by parameter, the seed for its final value, and receives its gradient in place."
    )
    yield _method(function, "vjp", ["seed", "shadows", "wrt"], f"tuple[{value}, Any]", "_vjp({})", about)
    about = "The first half of `vjp`: the value, and the tape that `reverse` takes."
    yield _method(function, "augmented", [], f"tuple[{value}, Tape]", "_augmented({})", about)
    for name, (options, use) in _FOR_SCIPY.items():
        about = f"`fun, x0, unflatten`, for `{use}`."
        yield _method(function, name, options, "tuple[Any, NDArray[np.float64], Any]", f"_{name}({{}})", about)
    for name in function.get("modes", ()):
        if mode := MODES.get(name):  # a newer adcc may have built others
            yield _method(function, name, [*mode.options], "Any", f"_{name}({{}})", mode.doc)
    if has_private:
        yield f"{own} = __"


def _method(function: dict[str, Any], name: str, options: list[str], hint: str, call: str, doc: str) -> str:
    """A parameter of the model's that has an option's name, such as `seed`, is `seed_` in the method with it."""
    parameters = function["parameters"]
    taken = {*options, *(p["name"] for p in parameters)}
    names = [_unused(p["name"], taken) if p["name"] in options else p["name"] for p in parameters]
    receiver = _unused("self", names)
    declared: dict[bool, list[str]] = {False: [], True: []}
    for parameter, shown in zip(parameters, names, strict=True):
        default = f" = {_default(parameter['default'], parameter['type'])}" if "default" in parameter else ""
        declared[parameter["keyword_only"]].append(f"{shown}: {_hint(parameter['type'], given=True)}{default}")
    keywords = declared[True] + [_OPTIONS[option] for option in options]
    listed = ", ".join([receiver, *declared[False], *(["*", *keywords] if keywords else [])])
    body = f"return {receiver}.{call.format(', '.join(options + names))}"
    return f"    def {name}({listed}) -> {hint}:\n{_docstring(doc, ' ' * 8)}\n        {body}"


def _hint(spec: dict[str, Any], *, given: bool) -> str:
    if spec["kind"] == "struct":
        return "Any"  # any object with the fields
    if spec["kind"] == "list":
        return f"{'Sequence' if given else 'list'}[{_hint(spec['item'], given=given)}]"
    if spec["kind"] == "tuple":
        return f"tuple[{', '.join(_hint(item, given=given) for item in spec['items'])}]"
    numpy_type = f"np.{spec['dtype']}"
    if spec["kind"] == "array":
        return "ArrayLike" if given and not spec["written"] else f"NDArray[{numpy_type}]"
    python_type = spec["dtype"].rstrip("2346")
    return python_type if spec["python"] else f"{numpy_type} | {python_type}" if given else numpy_type


def _default(value: Any, spec: dict[str, Any]) -> str:
    if spec["kind"] == "struct":
        fields = zip(spec["fields"], map(_default, value, spec["items"]), strict=True)
        return f"SimpleNamespace(**{{{', '.join(f'{name!r}: {text}' for name, text in fields)}}})"
    if spec["kind"] == "list":
        return f"[{', '.join(_default(item, spec['item']) for item in value)}]"
    if spec["kind"] == "tuple":
        return f"({', '.join(map(_default, value, spec['items']))}{',' * (len(value) == 1)})"
    return f"np.array({_literal(value)}, np.{spec['dtype']})" if spec["kind"] == "array" else _literal(value)


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    return repr(value) if math.isfinite(value) else f'float("{value}")'


def _unused(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_"
    return name


def _docstring(text: str, indent: str) -> str:
    text = text.encode(errors="backslashreplace").decode()  # a class's docstring cannot hold a surrogate
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    first, *rest = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in escaped).split("\n")
    lines = [f'{indent}"""{first}', *(line and indent + line for line in rest)]
    return "\n".join(lines) + (f'\n{indent}"""' if rest else '"""')
