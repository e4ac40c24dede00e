"""Whose a file, a function or a class is: the user's, or a library's."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from types import FunctionType

KNOWN_PACKAGES = ("adcc", "numpy", "scipy", "uarray")  # scipy.fft is made of uarray's objects
_STANDARD_LIBRARY = (os.path.dirname(os.__file__) + os.sep, "<frozen")


def is_users(value: FunctionType | type) -> bool:
    """Whether the compiler reads its source. That of any package counts, but for Python's own and the known ones."""
    if isinstance(value, FunctionType):
        module, file = str(value.__globals__.get("__name__")), value.__code__.co_filename
    else:
        module = str(value.__module__)
        file = getattr(sys.modules.get(module), "__file__", None) or "<frozen"
    package = module.partition(".")[0]
    if package in sys.stdlib_module_names:  # a user's module may have such a name, but lies elsewhere
        return not file.startswith(_STANDARD_LIBRARY)
    return package not in KNOWN_PACKAGES


def is_installed(path: str) -> bool:
    """Whether a file or a folder came with Python or from an installer, so that nobody edits it between builds."""
    return path.startswith(_STANDARD_LIBRARY) or bool({"site-packages", "dist-packages"} & {*Path(path).parts})
