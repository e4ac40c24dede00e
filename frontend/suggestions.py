"""Hints that name the nearest thing that works."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from types import ModuleType
from typing import Any

from adcc.frontend import catalogue
from adcc.frontend.registry import ATTRIBUTES, METHODS

_LISTED = "docs/functions.md"
_RANDOM = "draw the numbers outside the model, and pass them as an argument"
# By patterns for `module.name`, which are tried in order. A method of arrays counts as NumPy's function of its name.
_SUBSTITUTES = {
    "builtins.set": "use a list with `in`, or an array of flags",
    "builtins.vars": "use dataclasses.asdict(), or getattr()",
    "builtins.open numpy.load* numpy.genfromtxt": "read the file at the top of the module, or pass its data in",
    "collections.deque": "use a list, with pop(0) for popleft()",
    "collections.defaultdict": "use a dict that starts with all its keys, or an array for keys that are integers",
    "collections.Counter": "count in an array, or in a dict that starts with all its keys",
    "collections.namedtuple": "define the class at the top of the module",
    "numpy.random* random.* _random.*": _RANDOM,
    "*.linalg*.eig": "use np.linalg.eigh if the matrix is symmetric, or np.linalg.svd",
    "*.linalg*.eigvals": "use np.linalg.eigvalsh if the matrix is symmetric",
    "*.linalg*.sqrtm *.linalg*.logm": "for a symmetric matrix, apply the function to the eigenvalues of np.linalg.eigh",
    "scipy.linalg*.lu": "use scipy.linalg.lu_factor and lu_solve",
    "numpy*.roots": "take Newton steps with np.polyval",
    "numpy*.poly1d numpy.polynomial*": "keep the coefficients in an array, and use np.polyval",
    "numpy*.matrix numpy*.asmatrix": "use a plain array, and @ for products",
    "numpy.ma.*": "keep a boolean mask beside the array, and use np.where",
    "numpy*.as_strided": "use slices, or np.lib.stride_tricks.sliding_window_view",
    "numpy*.asfortranarray": 'use np.asarray(a, order="F")',
    "numpy.nditer": "loop over np.ndindex(a.shape), or over a.flat",
    "numpy.frompyfunc": "use np.vectorize",
    "numpy.view": "use astype for another dtype, or a[...] for a view",
    "numpy.trapz": "use np.trapezoid",
    "numpy.float numpy.float_ numpy.float16 numpy.longdouble": "use np.float64 or np.float32",
    "numpy.int numpy.int8 numpy.int16 numpy.uint*": "use np.int64 or np.int32",
    "*.factorial": "use math.factorial, or scipy.special.gamma(n + 1)",
    "*.loggamma": "use scipy.special.gammaln",
    "scipy.stats*": "write the density with scipy.special: gammaln, betaln, xlogy, ndtr, log_ndtr, ndtri",
    "scipy.integrate*": "write the steps as a loop, or use np.trapezoid",
    "scipy.optimize*": "write the iteration as a loop; adcc.grad gives the derivatives that it needs",
    "scipy.interpolate*": "use np.interp, or np.searchsorted and the formula of each piece",
    "scipy.signal* scipy.ndimage*": "use np.convolve, or sums of shifted slices",
    "scipy.sparse*": "pass the indices and values as arrays, and use np.add.at or a loop",
    "scipy.spatial*": "broadcast the differences, as in np.linalg.norm(a[:, None] - b, axis=-1)",
}


def for_function(function: Any) -> str:
    name = str(getattr(function, "__name__", ""))
    homes = [module for module in catalogue.MODULES if catalogue.members(module).get(name) is function]
    homes += [
        str(getattr(each, "__module__", "")) for each in (function, type(getattr(function, "__self__", function)))
    ]
    if substitute := _substitute(f"{home}.{name}" for home in homes):
        return substitute
    hint = f"write it with loops and the functions in {_LISTED}, or call it at the top of the module"
    near = _namesake(name) or _closest(name, catalogue.compiled_in(homes[0]), catalogue.prefix(homes[0]))
    return f"the nearest that is supported is {near}; otherwise {hint}" if near else hint


def for_member(owner: Any, name: str) -> str:
    """For a name that a module or a class does not have."""
    if not isinstance(owner, ModuleType):
        return _meant(_closest(name, dir(owner)), "check the name")
    module = owner.__name__
    names = catalogue.compiled_in(module) if module in catalogue.MODULES else dir(owner)
    near = _namesake(name) or _closest(name, names, catalogue.prefix(module))
    return _substitute([f"{module}.{name}"]) or _meant(near, "check the name")


def for_array_attribute(name: str) -> str:
    near = _namesake(name) or _closest(name, [*METHODS, *ATTRIBUTES], ".")
    return _substitute([f"numpy.{name}"]) or _meant(near, f"see {_LISTED} for what there is")


def for_keyword(keyword: str, supported: Sequence[str]) -> str:
    listed = f"the parameters that can be named are {', '.join(supported)}" if supported else "it takes no keywords"
    return _meant(_closest(keyword, supported), listed)


def _substitute(names: Iterable[str]) -> str | None:
    for name in names:
        for patterns, substitute in _SUBSTITUTES.items():
            if any(fnmatchcase(name, pattern) for pattern in patterns.split()):
                return substitute
    return None


def _namesake(name: str) -> str | None:
    """A numerical function of the same name in another module."""
    modules = (m for m in catalogue.MODULES if m.startswith(("numpy", "scipy")))
    return next((catalogue.prefix(m) + name for m in (*modules, "math") if name in catalogue.compiled_in(m)), None)


def _closest(name: str, names: Iterable[str], prefix: str = "") -> str | None:
    return next((prefix + match for match in difflib.get_close_matches(name, list(names), 1, 0.75)), None)


def _meant(near: str | None, otherwise: str) -> str:
    return f"did you mean {near}? Otherwise, {otherwise}" if near else otherwise
