"""What the registry holds, under the names that users write. Hints, the manual and the tests all read this."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from adcc.frontend import ufuncs
from adcc.frontend.registry import FUNCTIONS, Primitive, load_prelude

MODULES = (
    *("builtins", "math", "cmath", "operator", "itertools", "functools", "dataclasses", "copy", "bisect", "heapq"),
    *("typing", "numpy", "numpy.linalg", "numpy.fft", "numpy.lib.stride_tricks"),
    *("numpy.polynomial.polynomial", "numpy.polynomial.chebyshev", "numpy.polynomial.legendre"),
    *("scipy.linalg", "scipy.special", "scipy.fft", "adcc"),
)


def prefix(module: str) -> str:
    return "" if module == "builtins" else f"{module.replace('numpy', 'np', 1)}."


def is_compiled(value: Any) -> bool:
    """Whether it can be called or, like `np.r_`, subscripted."""
    if hasattr(value, "cache_info"):
        value = value.__wrapped__
    if isinstance(value, np.ufunc) and ufuncs.has_kernel(value):
        return True
    return isinstance(value, Hashable) and (value in FUNCTIONS or is_subscripted(value))


def is_subscripted(value: Any) -> bool:
    return type(value).__module__.startswith("numpy") and getattr(type(value), "__getitem__", None) in FUNCTIONS


def members(module: str) -> dict[str, Any]:
    """The public ones, if the module has been imported."""
    found = vars(sys.modules[module]) if module in sys.modules else {}
    return {name: value for name, value in sorted(found.items()) if not name.startswith("_")}


def compiled_in(module: str) -> dict[str, Any]:
    load_prelude()
    return {name: value for name, value in members(module).items() if is_compiled(value)}


def parameters(implementation: Callable[..., Any]) -> list[inspect.Parameter]:
    """Without the tracer that a primitive takes."""
    if isinstance(implementation, Primitive):
        return list(implementation.signature.parameters.values())[1:]
    return list(inspect.signature(implementation).parameters.values())


def keywords(implementation: Callable[..., Any]) -> list[str]:
    """The parameters that are optional, and may be named."""
    return [p.name for p in parameters(implementation) if p.default is not p.empty and p.kind is not p.POSITIONAL_ONLY]
