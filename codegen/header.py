"""The C header of a library."""

from __future__ import annotations

import inspect
import re
import textwrap
from collections.abc import Iterable, Iterator
from importlib.resources import files

from adcc.codegen.c_types import Declaration
from adcc.codegen.identifiers import Scope, identifier
from adcc.codegen.interface import Interface
from adcc.codegen.layout import SEGMENTS, held, layout_of
from adcc.codegen.modes import MODES
from adcc.codegen.naming import FunctionNames, Names
from adcc.ir.signature import (
    ArraySpec,
    ListSpec,
    Parameter,
    ScalarSpec,
    Signature,
    Spec,
    StructSpec,
    TupleSpec,
    is_active,
    is_changed,
    leaves,
)
from adcc.ir.types import Field, Record

_WIDTH = 120
_CONVENTIONS = """\
Each function returns ADCC_OK, or another status with the reason in ctx->message. ctx may be NULL.
Arrays are row-major. A NULL `result` or `d_` pointer, or NULL data or items inside a `d_`, means "not wanted".
An array or list result goes to the caller's memory; if its data or items are NULL, it stays in ctx until the next call
returns. So does the new array of a field that a function assigns.
A shadow has its argument's shape. On entry it holds the seed for the argument's final value, and on return the
gradient for its first value. For an argument that is never written, the gradient is simply added to it."""


def header_text(interface: Interface) -> str:
    names, guard = Names(interface), f"ADCC_LIBRARY_{interface.prefix}_H"
    blocks = [
        _comment(f"The functions of {interface.model} and their derivatives, for C99 and C++11.\n\n{_CONVENTIONS}"),
        f"#ifndef {guard}\n#define {guard}",
        (files("adcc.runtime") / "adcc.h").read_text(encoding="utf-8").strip(),
        *(_typedef(*pair) for pair in names.types.declarations.items()),
        '#ifdef __cplusplus\nextern "C" {\n#endif',
        *_library(interface),
        *(block for function in names.functions for block in _function(function, names.scope)),
        "#ifdef __cplusplus\n}\n#endif",
        f"#endif /* {guard} */",
    ]
    return "\n\n".join(blocks) + "\n"


def _typedef(name: str, declaration: Declaration) -> str:
    members, spec, derivative, shared = declaration
    if isinstance(spec, StructSpec):
        about = f"A seed, shadow or gradient of {_shown(spec)}: its active fields." if derivative else _shown(spec)
        width = max(map(len, members)) + 1
        fields = (
            f"    {member + ';':{width}} /* {_harmless(_shown(spec.items[position]))} */"
            for member, position in zip(members, held(spec, derivative), strict=True)
        )
        return "\n".join([_comment(about), f"typedef struct {name} {{", *fields, f"}} {name};"])
    typedef, guard = f"typedef struct {name} {{ {'; '.join(members)}; }} {name};", f"{name.upper()}_DEFINED"
    return f"#ifndef {guard}\n#define {guard}\n{typedef}\n#endif" if shared else typedef


def _library(interface: Interface) -> Iterator[str]:
    prefix = interface.prefix
    yield _prototype(
        "Makes ctx take all memory, that of tapes included, from a buffer that stays the caller's to free.\n"
        "ctx->peak_bytes plus the tape_bytes of each live tape, 64-aligned, is enough for the same calls.",
        f"void {prefix}_context_use",
        ["adcc_context *ctx", "void *buffer", "size_t bytes"],
    )
    yield _prototype(
        "Frees the workspace. ctx can be used again.", f"void {prefix}_context_free", ["adcc_context *ctx"]
    )
    yield _prototype(
        f'"{interface.build_id}" if the library was built with this header.', f"const char *{prefix}_build_id", ["void"]
    )


def _function(names: FunctionNames, outer: Scope) -> Iterator[str]:
    signature = names.function.signature
    result = _shown(signature.result) if signature.result else "None"
    title = f"{signature.name}({', '.join(map(_shown_parameter, signature.parameters))}) -> {result}"
    yield _comment(f"{'=' * 100}\n{signature.span.place}: {title}\n\n{signature.doc}".rstrip())
    yield from _tape_types(names)
    yield from _modes(
        names, Scope([*outer.taken, "ctx", "result", "seed", "tape", "t_result", *_sparse_names(signature)])
    )


def _modes(names: FunctionNames, scope: Scope) -> Iterator[str]:
    signature, symbol, tape = names.function.signature, names.symbol, names.records[names.tape]
    c_names = [scope.new(identifier(parameter.name, "argument")) for parameter in signature.parameters]
    parameters = list(zip(signature.parameters, names.parameters, c_names, strict=True))
    call = ["adcc_context *ctx", *(_input(p.spec, types.value, name) for p, types, name in parameters)]
    active = [
        (p.spec, types.derivative, name, scope.new(f"d_{name}")) for p, types, name in parameters if is_active(p.spec)
    ]
    shadows = [f"{type} *{d_name}" for _, type, _, d_name in active]
    seed = []
    if signature.result and names.result:
        call.append(f"{names.result.value} *result")
        seed = [_input(signature.result, names.result.derivative, "seed")] if is_active(signature.result) else []
    written = [name for p, _, name in parameters if any(leaf.written or leaf.rebound for leaf in leaves(p.spec))]
    borrowed = [name for p, _, name in parameters if not p.modified_between and not isinstance(p.spec, ScalarSpec)]

    writes = f" Like every mode that runs it, it writes to {', '.join(written)}." if written else ""
    yield _prototype(f"The function itself.{writes}", f"adcc_status {symbol}", call)
    if signature.has_grad:
        yield _prototype("Its value and gradient. Sets each d_.", f"adcc_status {symbol}_grad", call + shadows)
    yield _prototype(
        "The function and its vector-Jacobian product. Each d_ is a shadow.",
        f"adcc_status {symbol}_vjp",
        call + seed + shadows,
    )
    afterwards = (
        f"The tape may point into {', '.join(borrowed)}: keep that data alive and unchanged."
        if borrowed
        else "Afterwards the arguments may be changed or freed."
    )
    yield _prototype(
        f"The first half of vjp. {afterwards}", f"adcc_status {symbol}_augmented", [*call, f"{tape} *tape"]
    )
    yield _prototype(
        "The second half. It only reads the tape, so it can run many times and on any thread.",
        f"adcc_status {symbol}_reverse",
        ["adcc_context *ctx", f"const {tape} *tape", *seed, *shadows],
    )
    yield _prototype("Frees the tape's segments and zeroes it.", f"void {symbol}_tape_free", [f"{tape} *tape"])
    yield _prototype("The bytes in the tape's segments.", f"size_t {symbol}_tape_bytes", [f"const {tape} *tape"])

    finals = [f"{type} *{scope.new(f't_final_{name}')}" for spec, type, name, _ in active if is_changed(spec)]
    groups = {
        "seed": seed,
        "tangents": [_input(spec, type, scope.new(f"t_{name}"), only_read=True) for spec, type, name, _ in active],
        "final_tangents": [f"{names.result.derivative} *t_result", *finals] if seed and names.result else finals,
        "shadows": shadows,
        "matrices": [f"{names.matrix} *{d_name}" for *_, d_name in active],
        "entries": ["const adcc_pattern *pattern", "double *values"],
    }
    for mode in signature.modes:
        if MODES[mode].finder:
            yield _prototype(
                f"Finds the pattern for {mode}, and writes no argument. Its columns are the floats of\n"
                f"{', '.join(name for _, _, name, _ in active)}, end to end.\n"
                "`wanted` has a flag for each of these, or is NULL for all.",
                f"adcc_status {symbol}_{mode}_pattern",
                [*call[:-1], *seed * ("seed" in MODES[mode].groups), "const bool *wanted", "adcc_pattern *pattern"],
            )
        more = (parameter for group in MODES[mode].groups for parameter in groups[group])
        yield _prototype(MODES[mode].about, f"adcc_status {symbol}_{mode}", [*call, *more])
    if _sparse_names(signature):
        yield _prototype("Frees a pattern and zeroes it.", f"void {symbol}_pattern_free", ["adcc_pattern *pattern"])


def _sparse_names(signature: Signature) -> list[str]:
    return ["pattern", "values", "wanted"] * any(MODES[mode].finder for mode in signature.modes)


def _input(spec: Spec, c_type: str, name: str, *, only_read: bool = False) -> str:
    if isinstance(spec, ScalarSpec):
        return f"{c_type} {name}"
    return f"{'' if not only_read and any(leaf.rebound for leaf in leaves(spec)) else 'const '}{c_type} *{name}"


def _tape_types(names: FunctionNames) -> Iterator[str]:
    yield "\n".join(f"typedef struct {name} {name};" for name in names.records.values())
    for record in names.records:
        if record is not names.tape:
            about = "A record in the tape's segments."
        elif SEGMENTS in record.fields:
            about = "What augmented keeps for reverse. It may be moved with memcpy; free exactly one copy."
        else:
            about = "What augmented keeps for reverse. It is plain data, which needs no freeing."
        if record.fields:  # C has no empty structs
            yield "\n".join([_comment(about), *_struct(names, record)])


def _struct(names: FunctionNames, record: Record) -> Iterator[str]:
    name, members = names.records[record], names.members(record)
    declarations = [f"{m.type}{'' if m.type.endswith('*') else ' '}{m.name};" for m in members]
    width = max(map(len, declarations))
    yield f"struct {name} {{"
    for declaration, member in zip(declarations, members, strict=True):
        yield f"    {declaration:{width}} /* {_harmless(_origin(member.field))} */"
    yield "};"
    yield f"ADCC_STATIC_ASSERT(sizeof({name}) == {layout_of(record).size}, {name}_size);"
    for k, member in enumerate(members):
        yield f"ADCC_STATIC_ASSERT(offsetof({name}, {member.name}) == {member.offset}, {name}_offset{k});"


def _origin(field: Field) -> str:
    span = field.span
    if span is None or not span.line:
        return field.note or "kept for reverse"
    if field.name or span.text.startswith("def "):  # it holds no expression's value
        return f"{span.place}: {field.note or field.name or 'kept for reverse'}"
    return f"{span.place}: {span.text}" + (f" ({field.note})" if field.note else "")


def _shown_parameter(parameter: Parameter) -> str:
    floats = any(leaf.type.dtype.kind == "f" for leaf in leaves(parameter.spec))
    shown = _shown(parameter.spec)
    shown = f"Const[{shown}]" if floats and not is_active(parameter.spec) else shown
    default = "" if parameter.default is inspect.Parameter.empty else textwrap.shorten(f"= {parameter.default}", 40)
    return f"{parameter.name}: {shown} {default}".rstrip()


def _shown(spec: Spec) -> str:
    """As the model would annotate it."""
    if isinstance(spec, StructSpec):
        return spec.cls.__name__
    if isinstance(spec, ListSpec):
        return f"list[{_shown(spec.item)}]"
    if isinstance(spec, TupleSpec):
        return f"tuple[{', '.join(map(_shown, spec.items))}]"
    if isinstance(spec, ArraySpec):
        return f"{spec.type.name}[{', '.join(':' if extent is None else repr(extent) for extent in spec.extents)}]"
    return {"f": "float", "i": "int", "b": "bool"}[spec.type.dtype.kind] if spec.python else spec.type.name


def _prototype(about: str, head: str, parameters: Iterable[str]) -> str:
    lines = [f"{head}("]
    indent = " " * (len(lines[0]) if len(head) < _WIDTH // 2 else 4)
    for parameter in parameters:
        if len(lines[-1]) + len(parameter) + len(");") > _WIDTH:
            lines[-1:] = [lines[-1].rstrip(), indent]
        lines[-1] += f"{parameter}, "
    return "\n".join([_comment(about), *lines]).removesuffix(", ") + ");"


def _comment(text: str) -> str:
    first, *rest = (_harmless(line) for line in text.split("\n"))
    if not rest:
        return f"/* {first} */"
    return "\n".join([f"/* {first}", *(f" * {line}".rstrip() for line in rest), " */"])


def _harmless(line: str) -> str:
    """The line without what would end a comment, start one, form a trigraph or draw a compiler's warning."""
    printable = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line.expandtabs(4))
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", printable).rstrip()
