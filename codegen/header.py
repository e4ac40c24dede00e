"""The C header of a library."""

from __future__ import annotations

import inspect
import re
import textwrap
from collections.abc import Iterable, Iterator
from importlib.resources import files

from adcc.codegen.c_types import Declaration
from adcc.codegen.cxx import cxx_layer
from adcc.codegen.identifiers import Scope, shielded
from adcc.codegen.interface import Interface
from adcc.codegen.layout import SEGMENTS, held, layout_of
from adcc.codegen.naming import FunctionNames, Names
from adcc.codegen.prototypes import is_sparse, prototypes, wrapped
from adcc.codegen.stamps import stamped_names
from adcc.ir.signature import (
    ArraySpec,
    ListSpec,
    Parameter,
    Spec,
    StructSpec,
    TupleSpec,
    is_active,
    leaves,
)
from adcc.ir.types import Field, Record

_CONVENTIONS = """\
Each function returns ADCC_OK, or another status with the reason in ctx->message. ctx may be NULL.
Arrays are row-major. A NULL `result` or `d_` pointer, or NULL data or items inside a `d_`, means "not wanted".
An array or list result goes to the caller's memory; if its data or items are NULL, it stays in ctx until the next call
returns. So does the new array of a field that a function assigns.
A shadow has its argument's shape. On entry it holds the seed for the argument's final value, and on return the
gradient for its first value. For an argument that is never written, the gradient is simply added to it.
A layer for C++17 is at the end."""


def header_text(interface: Interface, pointer_bytes: int = 8) -> str:
    padding = " ADCC_PADDED" * (pointer_bytes < 8)  # of the pointers in tapes
    names, guard = Names(interface), f"ADCC_LIBRARY_{interface.prefix}_H"
    declarations = [
        *(_typedef(*pair) for pair in names.types.declarations.items()),
        '#ifdef __cplusplus\nextern "C" {\n#endif',
        *_library(interface),
        *(block for function in names.functions for block in _function(interface, function, names.scope, padding)),
        "#ifdef __cplusplus\n}\n#endif",
    ]
    blocks = [
        _comment(f"The functions of {interface.model} and their derivatives, for C99 and C++11.\n\n{_CONVENTIONS}"),
        f"#ifndef {guard}\n#define {guard}",
        (files("adcc.runtime") / "adcc.h").read_text(encoding="utf-8").strip(),
        f'#define ADCC_{interface.prefix}_BUILD_ID "{interface.build_id}"',
        *shielded(declarations),
        *cxx_layer(interface.prefix, names),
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
        "Tells ctx where the stack of its calls lies, if that is not a thread's own, so that recursion may use it all.",
        f"void {prefix}_context_stack",
        ["adcc_context *ctx", "void *lowest", "size_t bytes"],
    )
    yield _prototype(
        "Makes the running call with ctx, and all later ones, return ADCC_CANCELLED, until context_resume.\n"
        "Any thread or signal handler may call these two.",
        f"void {prefix}_context_cancel",
        ["adcc_context *ctx"],
    )
    yield _prototype("Lets calls with ctx run again.", f"void {prefix}_context_resume", ["adcc_context *ctx"])
    yield _prototype(
        "Frees the workspace. ctx can be used again.", f"void {prefix}_context_free", ["adcc_context *ctx"]
    )
    yield _prototype(
        f"ADCC_{prefix}_BUILD_ID if the library was built with this header.", f"const char *{prefix}_build_id", ["void"]
    )


def _function(interface: Interface, names: FunctionNames, outer: Scope, padding: str) -> Iterator[str]:
    def declared(about: str, result: str, symbol: str, *parameters: str) -> str:
        return _prototype(about, f"{result} {symbol}", parameters, f'\n    ADCC_LINKS_TO("{stamped[symbol]}");')

    signature, stamped = names.function.signature, stamped_names(interface, names.function)
    result = _shown(signature.result) if signature.result else "None"
    title = f"{signature.name}({', '.join(map(_shown_parameter, signature.parameters))}) -> {result}"
    yield _comment(f"{'=' * 100}\n{signature.span.place}: {title}\n\n{signature.doc}".rstrip())
    yield from _tape_types(names, padding)
    for symbol, about, arguments in prototypes(names, outer.taken):
        yield declared(about, "adcc_status", symbol, "adcc_context *ctx", *(a.declaration for a in arguments))
    symbol, tape = names.symbol, names.records[names.tape]
    yield declared("Frees the tape's segments and zeroes it.", "void", f"{symbol}_tape_free", f"{tape} *tape")
    yield declared("The bytes in the tape's segments.", "size_t", f"{symbol}_tape_bytes", f"const {tape} *tape")
    if is_sparse(signature):
        yield declared("Frees a pattern and zeroes it.", "void", f"{symbol}_pattern_free", "adcc_pattern *pattern")


def _tape_types(names: FunctionNames, padding: str) -> Iterator[str]:
    yield "\n".join(f"typedef struct {name} {name};" for name in names.records.values())
    for record in names.records:
        if record is not names.tape:
            about = "A record in the tape's segments."
        elif SEGMENTS in record.fields:
            about = "What augmented keeps for reverse. It may be moved with memcpy; free exactly one copy."
        else:
            about = "What augmented keeps for reverse. It is plain data, which needs no freeing."
        if record.fields:  # C has no empty structs
            yield "\n".join([_comment(about), *_struct(names, record, padding)])


def _struct(names: FunctionNames, record: Record, padding: str) -> Iterator[str]:
    name, members = names.records[record], names.members(record)
    declarations = [f"{m.type}{m.name}{padding};" if m.type.endswith("*") else f"{m.type} {m.name};" for m in members]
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


def _prototype(about: str, head: str, parameters: Iterable[str], end: str = ";") -> str:
    return f"{_comment(about)}\n{wrapped(head, parameters, '')}{end}"


def _comment(text: str) -> str:
    first, *rest = (_harmless(line) for line in text.split("\n"))
    if not rest:
        return f"/* {first} */"
    return "\n".join([f"/* {first}", *(f" * {line}".rstrip() for line in rest), " */"])


def _harmless(line: str) -> str:
    """The line without what would end a comment, start one, form a trigraph or draw a compiler's warning."""
    printable = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line.expandtabs(4))
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", printable).rstrip()
