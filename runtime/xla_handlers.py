"""Writes and compiles the C through which XLA calls a library. Every bindings file holds a copy of this.

A handler only describes XLA's buffers to one C function of the library. It reads their shapes as it runs, so it serves
every call whose lists have the same lengths. It holds no lock and does not call Python.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from adcc.runtime.converters import _C_TYPES
from adcc.runtime.loader import _CONTEXT
from adcc.runtime.trees import _Leaf, _Tree

_HANDLER = r"""
#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "xla/ffi/api/c_api.h"

#define IN(k) ((XLA_FFI_Buffer *)frame->args.args[k])
#define OUT(k) ((XLA_FFI_Buffer *)frame->rets.rets[k])

static context *spare; /* keeps a workspace between calls; a call that finds it taken makes its own */

/* To the library, NULL means that the host has no buffer, and it would then not check an empty result's shape. */
static void *data(XLA_FFI_Buffer *buffer) { return buffer->data ? buffer->data : (void *)buffer; }

static size_t count(XLA_FFI_Buffer *buffer) {
    size_t n = 1;
    for (int64_t axis = 0; axis < buffer->rank; axis++) n *= buffer->dims[axis];
    return n;
}

static XLA_FFI_Error *error(XLA_FFI_CallFrame *frame, const char *exception, const char *message) {
    char text[1024];
    const char *end = strchr(exception, ':'); /* a class of the model's is followed by its built-in base */
    snprintf(text, sizeof text, "%.*s: %s", (int)(end ? end - exception : 256), exception, message);
    XLA_FFI_Error_Create_Args args = {
        XLA_FFI_Error_Create_Args_STRUCT_SIZE, NULL, text, XLA_FFI_Error_Code_INVALID_ARGUMENT};
    return frame->api->XLA_FFI_Error_Create(&args);
}

static int run(XLA_FFI_CallFrame *frame, context *ctx);

XLA_FFI_Error *handler(XLA_FFI_CallFrame *frame) {
    if (frame->extension_start && frame->extension_start->type == XLA_FFI_Extension_Metadata) {
        XLA_FFI_Metadata *metadata = ((XLA_FFI_Metadata_Extension *)frame->extension_start)->metadata;
        XLA_FFI_Api_Version version = {XLA_FFI_Api_Version_STRUCT_SIZE, NULL, XLA_FFI_API_MAJOR, XLA_FFI_API_MINOR};
        metadata->api_version = version;
        metadata->traits = 0;
        return NULL;
    }
    context *ctx = __atomic_exchange_n(&spare, NULL, __ATOMIC_ACQ_REL);
    if (!ctx && !(ctx = calloc(1, sizeof *ctx))) return error(frame, "MemoryError", "no memory for a context");

    fenv_t of_xla; /* which flushes subnormal numbers to zero */
    fegetenv(&of_xla);
    fesetenv(FE_DFL_ENV);
    int status = run(frame, ctx);
    fesetenv(&of_xla);

    XLA_FFI_Error *failure = status ? error(frame, ctx->exception ? ctx->exception : "Error", ctx->message) : NULL;
    if ((ctx = __atomic_exchange_n(&spare, ctx, __ATOMIC_ACQ_REL))) {
        ((void (*)(context *))CONTEXT_FREE)(ctx);
        free(ctx);
    }
    return failure;
}
"""


class _Handler:
    """One call of a C function, put together a parameter at a time, and the buffers that XLA must pass for it."""

    def __init__(self, function: Any, symbol: str) -> None:
        self.library, self.symbol = function._library, symbol
        self.operands: list[Any] = []
        self.outputs: list[tuple[tuple[int, ...], np.dtype[Any]]] = []
        self._structs: dict[str, str] = {}
        self._parameters: list[tuple[str, str]] = [("context *", "ctx")]
        self._before: list[str] = []
        self._after: list[str] = []

    # Each of these gives the initialiser of a leaf that lies at `place` in a C variable.

    def read(self, tree: _Tree, operand: Any) -> str:
        buffer = self._operand(operand)
        return _described(tree, buffer) if tree.extents else f"*({_C_TYPES[operand.dtype.name]} *){buffer}->data"

    def write(self, tree: _Tree, place: str, shape: tuple[int, ...], start: Any = None, *, zeroed: bool = False) -> str:
        """It is XLA's next output. The function finds a copy of the operand `start` in it, or zeros, or anything."""
        buffer, c_type = f"OUT({len(self.outputs)})", _C_TYPES[tree.dtype.name]
        self.outputs.append((shape, tree.dtype))
        if not tree.extents:
            self._after.append(f"*({c_type} *){buffer}->data = {place};")
            return "0"
        if start is not None:
            source = f"data({self._operand(start)})"
            self._before.append(f"memcpy(data({buffer}), {source}, count({buffer}) * sizeof({c_type}));")
        elif zeroed:
            self._before.append(f"memset(data({buffer}), 0, count({buffer}) * sizeof({c_type}));")
        return _described(tree, buffer)

    def _operand(self, operand: Any) -> str:
        self.operands.append(operand)
        return f"IN({len(self.operands) - 1})"

    def parameter(self, tree: _Tree, like: Any, leaf: Any, *, derivative: bool = False, output: bool = False) -> None:
        """Adds one with the structure of `like`. `leaf(tree, place)` gives an initialiser, or None for zeros."""

        def initialiser(part: _Leaf, place: str) -> str:
            if derivative and not part.type.active:
                return ""
            if not part.type.items:
                return leaf(part.type, place) or ("{0}" if part.type.extents else "0")
            items = list(enumerate(part.type.split(part.value, part.label)))
            if part.type.kind == "list":  # never NULL, even if it is empty
                values = ", ".join(initialiser(item, f"{place}.items[{k}]") for k, item in items) or "0"
                return f"{{({self._type(part.type.items[0], derivative)}[]){{{values}}}, {len(items)}}}"
            members = ((k, initialiser(item, f"{place}._{k}")) for k, item in items)
            return f"{{{', '.join(f'._{k} = {value}' for k, value in members if value)}}}"

        name, c_type = f"p{len(self._parameters)}", self._type(tree, derivative)
        self._before.append(f"{c_type} {name} = {initialiser(_Leaf(tree, tree.label, like), name)};")
        by_value = tree.kind == "scalar" and not output
        self._parameters.append((c_type, name) if by_value else ("void *", f"&{name}"))

    def null(self) -> None:
        """Adds a result or a shadow that is not wanted."""
        self._parameters.append(("void *", "NULL"))

    def _type(self, tree: _Tree, derivative: bool) -> str:
        if tree.kind == "scalar":
            return _C_TYPES[tree.dtype.name]
        return self._structs.setdefault(" ".join(self._members(tree, derivative)), f"s{len(self._structs)}")

    def _members(self, tree: _Tree, derivative: bool) -> Iterator[str]:
        if tree.kind == "array":
            yield f"void *data; int64_t shape[{len(tree.extents)}];"
        elif tree.kind == "list":
            yield f"{self._type(tree.items[0], derivative)} *items; int64_t length;"
        else:
            drops = derivative and tree.fields and tree.active  # the derivative of a struct has only its active fields
            held = [(k, item) for k, item in enumerate(tree.items) if item.active or not drops]
            yield from (f"{self._type(item, derivative)} _{k};" for k, item in held)

    def source(self) -> str:
        types, values = (", ".join(column) for column in zip(*self._parameters, strict=True))
        call = [f"int status = ((int (*)({types}))FUNCTION)({values});", "if (status) return status;"]
        body = "".join(f"    {line}\n" for line in [*self._before, *call, *self._after, "return 0;"])
        structs = "".join(f"typedef struct {{ {members} }} {name};\n" for members, name in self._structs.items())
        run = f"static int run(XLA_FFI_CallFrame *frame, context *ctx) {{\n{body}}}\n"
        return "\n".join(["#include <stddef.h>", _CONTEXT, _HANDLER, structs, run])

    def target(self, jax: Any) -> str:
        """The name under which XLA knows it. That is the same in every process, for JAX's cache of compilations."""
        import hashlib

        manifest, source = self.library.manifest, self.source()
        digest = hashlib.sha256(f"{manifest['build_id']} {self.symbol} {source}".encode()).hexdigest()
        name = f"adcc_{self.symbol}_{digest[:24]}"
        # XLA refuses a second handler for a name, and a process may hold several copies of this module.
        lock, registered = vars(jax.ffi).setdefault("_adcc_handlers", (threading.Lock(), {}))
        with lock:
            if name not in registered:
                symbols = {"FUNCTION": self.symbol, "CONTEXT_FREE": f"{manifest['prefix']}_context_free"}
                defines = [f"-D{macro}={self.library.address(symbol)}ULL" for macro, symbol in symbols.items()]
                handler = _compiled_handler(source, ["-I", jax.ffi.include_dir(), *defines])
                jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(handler), platform="cpu")
                registered[name] = self.library  # whose code the handler calls
        return name


def _described(tree: _Tree, buffer: str) -> str:
    return f"{{data({buffer}), {{{', '.join(f'{buffer}->dims[{k}]' for k in range(len(tree.extents)))}}}}}"


def _compiled_handler(source: str, options: list[str]) -> Any:
    import ctypes
    import shlex
    import subprocess
    import tempfile

    compiler = shlex.split(os.environ.get("CC", "")) or ["cc"]
    with tempfile.TemporaryDirectory(prefix="adcc-jax-") as folder:
        output = os.path.join(folder, "handler.so")
        command = [*compiler, "-shared", "-fPIC", "-w", *options, "-x", "c", "-", "-o", output, "-lm"]
        try:
            done = subprocess.run(command, input=source, capture_output=True, text=True, errors="replace")
        except OSError as error:
            raise RuntimeError(
                f"jax() needs a C compiler, and '{compiler[0]}' cannot be run: {error.strerror}; "
                "install one, or name one in the environment variable CC"
            ) from None
        if done.returncode:
            raise RuntimeError(f"'{compiler[0]}' could not compile the handler for XLA:\n{done.stderr}")
        return ctypes.CDLL(output).handler  # ctypes never unloads a library
