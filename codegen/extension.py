"""The optional extension module of a library: runtime/extension.c, and a table of slots for each shortcut."""

from __future__ import annotations

import sysconfig
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from adcc.codegen.compiler import Compiler
from adcc.codegen.errors import ToolchainError
from adcc.codegen.scratch import temporary_folder
from adcc.codegen.target import Target
from adcc.runtime.converters import _C_TYPES
from adcc.runtime.shortcuts import _SHORTCUTS, _extension_identity, _Slot, _slots

_OPTIONS = ("-O2", "-DNDEBUG", "-fPIC", "-fvisibility=hidden", "-shared", "-s")
_INSTALL = "install them (`apt install python3-dev` or `dnf install python3-devel`), or build without --extension"


def require_extensible(target: Target) -> None:
    if target.is_foreign:
        raise ToolchainError(
            "--extension is only for the Python of this machine", hint="build without --extension, or without --target"
        )
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        raise ToolchainError("--extension: a free-threaded Python has no stable ABI", hint="build without --extension")
    include = sysconfig.get_path("include")
    if not Path(include, "Python.h").is_file():
        raise ToolchainError(f"--extension needs Python's headers, but {include} has no Python.h", hint=_INSTALL)


def extension_module(manifest: dict[str, Any]) -> bytes:
    headers = sysconfig.get_path("include"), sysconfig.get_path("platinclude"), np.get_include()
    compiler, includes = Compiler(), [f"-I{folder}" for folder in headers]
    with temporary_folder() as folder:
        Path(folder, "extension.c").write_text(extension_text(manifest))
        done = compiler.run(*_OPTIONS, *includes, "extension.c", "-o", "extension.so", folder=folder)
        if done.returncode != 0 or not Path(folder, "extension.so").exists():
            message = f"--extension: the C compiler '{compiler.command[0]}' failed\n{done.stderr}"
            raise ToolchainError(message.rstrip(), hint=compiler.hint)
        return Path(folder, "extension.so").read_bytes()


def extension_text(manifest: dict[str, Any]) -> str:
    """Functions go by their numbers, so none of the model's text gets into it."""
    shortcuts = {
        (mode, number): slots
        for number, entry in enumerate(manifest["functions"])
        for mode in _SHORTCUTS
        if (slots := _slots(entry, mode)) is not None and all("dtype" in slot.spec for slot in slots)
    }
    ranks = [len(slot.spec.get("extents", ())) for slots in shortcuts.values() for slot in slots]
    identity = "".join(f"\\{byte:03o}" for byte in _extension_identity(manifest))
    lines = [
        f'#define IDENTITY "{identity}"',
        f"#define MOST_AXES {max([1, *ranks])}",
        (files("adcc.runtime") / "extension.c").read_text(),
        *(line for (mode, number), slots in shortcuts.items() for line in _shortcut(mode, number, slots)),
        "PyMethodDef shortcuts[] = {",
        *(f'    {{"{mode} {k}", (PyCFunction)(void *){mode}_{k}, METH_FASTCALL, NULL}},' for mode, k in shortcuts),
        "    {NULL, NULL, 0, NULL},",
        "};",
    ]
    return "\n".join(lines) + "\n"


def _shortcut(mode: str, number: int, slots: list[_Slot]) -> Iterator[str]:
    types, values = ["void *"], ["context"]
    for k, (role, _, spec) in enumerate(slots):
        by_value = role == "argument" and spec["kind"] == "scalar"
        types.append(_C_TYPES[spec["dtype"]] if by_value else "void *")
        values.append(f"cells[{k}].as_{spec['dtype']}" if by_value else f"&cells[{k}]")
    name, roles = f"{mode}_{number}", [slot.role for slot in slots]
    counts = ", ".join(str(roles.count(role)) for role in ("argument", "result", "gradient"))
    yield f"static int invoke_{name}(void *function, void *context, Cell *cells) {{"
    yield f"    return ((int (*)({', '.join(types)}))function)({', '.join(values)});"
    yield "}"
    yield f"static PyObject *{name}(PyObject *state, PyObject *const *given, Py_ssize_t count) {{"
    yield f"    static const Slot slots[] = {{{', '.join(map(_slot, slots)) or '{0}'}}};"
    yield f"    static const Signature signature = {{{mode == 'grad':d}, {counts}, invoke_{name}, slots}};"
    yield "    return call(&signature, state, given, count);"
    yield "}"


def _slot(slot: _Slot) -> str:
    spec = slot.spec
    rank = len(spec["extents"]) if spec["kind"] == "array" else "SCALAR"
    flags = "NPY_ARRAY_CARRAY" if spec["written"] else "NPY_ARRAY_CARRAY_RO"
    return f"{{NPY_{spec['dtype'].upper()}, {rank}, {flags}, {spec.get('python', False):d}, {slot.position}}}"
