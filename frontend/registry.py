"""How the prelude says which part of Python or NumPy each of its functions stands for.

Before most of them are called, each argument that may be None is checked not to be, each choice among the arguments is
settled, and complex arguments lead to a complex version. A module that sets `GENERIC = True` takes them as they are.

Some keys are only names by which the tracer finds a helper, such as `zip.__next__` for `zip` of a generator.
"""

from __future__ import annotations

import functools
import importlib
import inspect
import pkgutil
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from adcc.frontend import prelude
from adcc.frontend.values import Val

_F = TypeVar("_F", bound=Callable[..., Any])

FUNCTIONS: dict[Any, Callable[..., Any]] = {}
KERNELS: dict[Any, Callable[..., Any]] = {}
PYTHON_OPERATORS: dict[Any, Callable[..., Any]] = {}
METHODS: dict[Any, Callable[..., Any]] = {}
ATTRIBUTES: dict[Any, Callable[..., Any]] = {}
COMPLEX_VERSIONS: dict[Any, Callable[..., Any]] = {}
COMPLEX_METHODS: dict[Any, Callable[..., Any]] = {}
TAKE_COMPLEX: set[Any] = set()


class Primitive:
    """A function that the compiler runs, with the tracer and the arguments, instead of tracing it."""

    def __init__(self, run: Callable[..., Val | None]) -> None:
        self.run, self.__name__, self.signature = run, run.__name__, inspect.signature(run)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        raise TypeError(f"{self.__name__} can be called only from compiled code")


def _registering(table: dict[Any, Callable[..., Any]]) -> Callable[..., Callable[[_F], _F]]:
    def decorator(*keys: Any) -> Callable[[_F], _F]:
        def register(function: _F) -> _F:
            table.update(dict.fromkeys(keys, function))
            return function

        return register

    return decorator


implements = _registering(FUNCTIONS)
"""Compiled in place of these callables."""
kernel = _registering(KERNELS)
"""The scalar function of these ufuncs. Its arguments have the dtypes of the loop that NumPy would choose."""
python_operator = _registering(PYTHON_OPERATORS)
"""Used instead of these ufuncs by an operator whose operands are all Python scalars."""
method = _registering(METHODS)
"""A method, by name, of arrays and numbers."""
attribute = _registering(ATTRIBUTES)
"""An attribute, by name, of arrays and numbers."""
complex_version = _registering(COMPLEX_VERSIONS)
"""Called for complex arguments or dtypes, in place of these callables or of the methods and attributes of these names.
Its first argument is the real function."""
complex_method = _registering(COMPLEX_METHODS)
"""A special method, by name, of complex arrays and numbers."""


def takes_complex(function: _F) -> _F:
    """Marks a function that needs no complex version."""
    TAKE_COMPLEX.add(function)
    return function


def load_prelude() -> None:
    """A module named `scipy_linalg…` is loaded only once the model has imported `scipy.linalg`, and so on."""
    _load(len(sys.modules))


@functools.lru_cache(maxsize=1)
def _load(modules_imported: int) -> None:
    importlib.import_module("adcc.frontend.calls")  # the one way into the frontend's cycle of imports
    for module in pkgutil.iter_modules(prelude.__path__):
        library, submodule, *_ = *module.name.split("_"), ""
        if library != "scipy" or f"scipy.{submodule}" in sys.modules:
            importlib.import_module(f"{prelude.__name__}.{module.name}")
