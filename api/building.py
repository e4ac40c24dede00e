"""A build from start to end: import the model, compile its exports, link them, and write the outputs."""

from __future__ import annotations

import hashlib
import os
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from types import FunctionType
from typing import TypeVar

from adcc import __version__
from adcc.codegen.archive import link_static
from adcc.codegen.bindings import bindings_text
from adcc.codegen.casadi import CASADI_MODES, casadi_adapter
from adcc.codegen.errors import UnresolvedSymbols
from adcc.codegen.extension import extension_module, require_extensible
from adcc.codegen.header import header_text
from adcc.codegen.identifiers import identifier
from adcc.codegen.interface import Interface
from adcc.codegen.javascript import javascript_text
from adcc.codegen.library import library_text
from adcc.codegen.linker import Linked, find_linked, link_shared
from adcc.codegen.manifest import manifest_bytes, manifest_of
from adcc.codegen.platforms import WASM
from adcc.codegen.target import Optimised, Target, optimise
from adcc.depfiles import depfile_bytes, linked_sources
from adcc.errors import UsageError, toolchain_errors_as_usage
from adcc.exports import exports_of, require_modes
from adcc.faults import owning_faults
from adcc.frontend.loading import imported, users_files
from adcc.ir.printer import print_module
from adcc.ir.remarks import warning_once
from adcc.ir.signature import Compiled, Signature
from adcc.ir.source import CompileError, Span
from adcc.options import Options
from adcc.outputs import Outputs, refuse_foreign, write_all
from adcc.pipeline import compile_function
from adcc.progress import stage
from adcc.stack import on_deep_stack, one_at_a_time

_T = TypeVar("_T")


def build_library(model: Path, outputs: Outputs, options: Options) -> None:
    prefix = _prefix(options.prefix, model)
    require_modes(options.modes)
    if options.casadi and outputs.library.suffix in (".a", ".wasm"):
        raise UsageError("--casadi: CasADi loads only shared libraries", hint="name it as in -o libgrad.so")
    sources: set[Path] = set()

    def compile(function: FunctionType, signature: Signature, recursion_limit: int) -> Compiled:
        modes = (*signature.modes, *options.modes, *(CASADI_MODES if options.casadi else ()))
        span = replace(signature.span, watched=options.debug)
        compiled = compile_function(function, replace(signature, modes=modes, span=span), recursion_limit)
        if outputs.depfile:
            sources.update(users_files())  # afterwards, since compiled code may import too
        return compiled

    def made() -> dict[Path, str | bytes]:
        with toolchain_errors_as_usage():
            target = target_named(options.cpu, options.target)
            if outputs.extension:
                require_extensible(target)
            linked = [find_linked(given, target) for given in options.link]
            functions = compile_exports(model, options.export, options.wrt, compile)
            contents = on_deep_stack(
                lambda: contents_of(prefix, model.name, functions, target, outputs, linked, casadi=options.casadi)
            )
            if outputs.depfile:
                needed = [model, *sorted(sources), *linked_sources(linked, target)]
                contents[outputs.depfile] = depfile_bytes(outputs.spelling, needed)
        return contents

    refuse_foreign(outputs.paths)
    with one_at_a_time():
        contents = owning_faults(made, Span(str(model), 1))
    write_all(contents)


def _prefix(given: str | None, model: Path) -> str:
    prefix = model.stem if given is None else given
    if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", prefix):
        return prefix
    if given is None:
        return identifier(prefix, "model")
    raise UsageError(f"--prefix: '{given}' is not a C identifier", hint="use letters, digits and _, and no digit first")


def target_named(cpu: str | None, triple: str | None) -> Target:
    with toolchain_errors_as_usage():
        return Target.named(cpu, triple)


def compile_exports(
    model: Path, export: Sequence[str], wrt: Sequence[str] | None, compile: Callable[[FunctionType, Signature, int], _T]
) -> tuple[_T, ...]:
    """`compile` takes each exported function, its signature and the recursion limit."""
    callers_limit, folder = sys.getrecursionlimit(), os.getcwd()
    stage(f"importing {model.name}")
    try:
        with imported(model) as module, warning_once():
            limit = sys.getrecursionlimit()  # the model may have set it, and compiled recursion honours it
            return on_deep_stack(
                lambda: tuple(compile(f, signature, limit) for f, signature in exports_of(module, export, wrt))
            )
    finally:
        sys.setrecursionlimit(callers_limit)
        os.chdir(folder)


def contents_of(
    prefix: str,
    model: str,
    functions: tuple[Compiled, ...],
    target: Target,
    outputs: Outputs,
    linked: Sequence[Linked] = (),
    *,
    casadi: bool = False,
) -> dict[Path, str | bytes]:
    stage("writing LLVM IR")
    build_id = build_id_of(Interface(prefix, model, "", functions), target, linked)
    interface = Interface(prefix, model, build_id, functions)
    if casadi:
        linked = [*linked, casadi_adapter(interface, target)]
    manifest = manifest_of(interface)
    text = library_text(interface, target, manifest_bytes(manifest))
    stage("optimising with LLVM")
    code = optimise(text, target)
    bindings = javascript_text if target.platform is WASM else bindings_text
    listings = {"ir": lambda: _ir_text(functions), "llvm": code.text, "asm": code.assembly}
    return {
        outputs.library: _link(code, interface, outputs, target, linked),
        outputs.header: header_text(interface, target.platform.pointer_bytes),
        **({outputs.bindings: bindings(manifest, outputs.library.name)} if outputs.bindings else {}),
        **({outputs.extension: extension_module(manifest)} if outputs.extension else {}),
        **{path: listings[kind]() for kind, path in outputs.listings.items()},
    }


def _link(code: Optimised, interface: Interface, outputs: Outputs, target: Target, linked: Sequence[Linked]) -> bytes:
    modules = (module for function in interface.functions for module in function.modes.values())
    calls = [op for module in modules for op in module.walk() if op.name == "foreign"]
    for call in calls:
        if code.defines(call.attr.symbol):
            message = f"the C function '{call.attr.symbol}' has the name of one of this library's own"
            raise CompileError(message, call.span, hint="choose another --prefix")
    stage("generating machine code")
    object_code = code.object_code()
    stage("linking")
    try:
        if not outputs.is_static:
            return link_shared(object_code, outputs.library.name, interface.prefix, target, linked)
        if calls:  # only a whole link finds the C functions that are missing
            link_shared(object_code, "libtrial.so", interface.prefix, target, linked)
        return link_static([object_code], interface.prefix, target, linked)
    except UnresolvedSymbols as error:
        for call in calls:
            if call.attr.symbol in error.symbols:
                raise CompileError(
                    f"{call.attr.name}() calls the C function '{call.attr.symbol}', which is not linked",
                    call.span,
                    hint='name its source or library with --link; in C++, declare it extern "C"',
                ) from None
        raise


def _ir_text(functions: Sequence[Compiled]) -> str:
    return "\n".join(
        f"# {function.signature.name}: {mode}\n{print_module(module)}"
        for function in functions
        for mode, module in function.modes.items()
    )


def build_id_of(interface: Interface, target: Target, linked: Sequence[Linked]) -> str:
    """A digest of all that decides the library's content, so equal builds give equal files wherever they are made."""
    modules = [module for function in interface.functions for module in function.modes.values()]
    places = [op.span.place for module in modules for op in module.walk()]  # messages name them
    ir = _ir_text(interface.functions)
    decisive = (__version__, target, manifest_of(interface), places, ir, *(each.digest for each in linked))
    return hashlib.sha256(ascii(decisive).encode()).hexdigest()[:32]
