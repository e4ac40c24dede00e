"""Building and loading libraries. Each function imports what it needs when called, to keep `import adcc` light."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from adcc.outputs import Outputs


def build(
    model: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    *,
    export: Iterable[str] = (),
    wrt: Iterable[str] | None = None,
    modes: Iterable[str] = (),
    prefix: str | None = None,
    cpu: str | None = None,
    target: str | None = None,
    link: Iterable[str | os.PathLike[str]] = (),
    emit: Iterable[str] = (),
    depfile: str | os.PathLike[str] | None = None,
    extension: bool = False,
    casadi: bool = False,
    debug: bool = False,
) -> Outputs:
    """Compile the file `model` to a library, a C header and Python bindings, as `adcc build` does.

    `output` is the library's path: by default libMODEL.so, libMODEL.dylib or MODEL.wasm, as suits the target, in the
    current folder. The result has the paths `.library`, `.header`, `.bindings`, which is None for a static library, and
    `.extension`, which is None unless asked for. Raises `CompileError` for a fault in the model and `UsageError` for
    one in the options; then no file has changed.
    """
    from adcc.building import build_library, target_named
    from adcc.options import Options
    from adcc.outputs import Outputs

    model = Path(os.path.abspath(model))
    platform = target_named(cpu, target).platform
    library = platform.library.format(model.stem) if output is None else output
    outputs = Outputs.beside(library, _names(emit), depfile, extension, model.stem)
    outputs.require_suited(platform)
    options = Options(
        export=_names(export),
        wrt=None if wrt is None else _names(wrt),
        modes=_names(modes),
        prefix=prefix,
        cpu=cpu,
        target=target,
        link=tuple(os.fspath(each) for each in ([link] if isinstance(link, str | os.PathLike) else link)),
        casadi=casadi,
        debug=debug,
    )
    build_library(model, outputs, options)
    return outputs


def load(library: str | os.PathLike[str]) -> ModuleType:
    """The functions of a library that adcc built, as its bindings give them. Only the library's file is needed.

    After a rebuild this gives the new code, and what was loaded earlier keeps the old.
    """
    from adcc.codegen.bindings import bindings_module

    if Path(library).suffix == ".a":
        raise ImportError(f"{os.fspath(library)} is a static library, which Python cannot load; build a .so")
    return bindings_module(library)


def _names(given: Iterable[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)
