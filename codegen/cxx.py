"""The C++17 layer of a header: `runtime/adcc.hpp`, and a namespace with an inline function around each C function."""

from __future__ import annotations

import re
from collections.abc import Iterator
from importlib.resources import files

from adcc.codegen.identifiers import Scope, c_name, shielded
from adcc.codegen.naming import FunctionNames, Names
from adcc.codegen.prototypes import Passing, Prototype, is_sparse, prototypes, wrapped
from adcc.ir.signature import is_active

_BESIDE_MODELS = r"Error|view|descriptor|std|v\d+"  # in namespace adcc, or looked up from there
_INSIDE_MODELS = ("Context", "In", "InOut", "Out")
# For each way of passing, the parameter, and what it gives the C function. `owner` is the class of a tape or a pattern.
_SPELLINGS = {
    Passing.VALUE: ("{type} {name}", "{name}"),
    Passing.IN: ("In<{type}{borrowed}> {name}", "{name}"),
    Passing.WRITTEN: ("InOut<{type}{borrowed}> {name}", "{name}"),
    Passing.IN_OUT: ("InOut<{type}{borrowed}> {name}", "{name}"),
    Passing.OUT: ("Out<{type}> {name}", "{name}"),
    Passing.RETURNED: ("", "&{name}"),
    Passing.HELD: ("const {type} &{name}", "&{name}"),
    Passing.MADE: ("{owner} &{name}", "{name}.reset()"),
    Passing.WANTED: ("std::array<bool, {count}> {name} = {{{{{trues}}}}}", "{name}.data()"),
    Passing.ENTRIES: ("Out<v1::Entries> {name}", "v1::entries(pattern, {name})"),
}


def cxx_layer(prefix: str, names: Names) -> Iterator[str]:
    """Blocks of text, to follow the C declarations."""
    yield (
        "#if defined(__cplusplus) && __cplusplus >= 201703L && !defined(ADCC_NO_CXX)\n"
        'extern "C++" {  // even if this header is included inside extern "C"'
    )
    yield (files("adcc.runtime") / "adcc.hpp").read_text(encoding="utf-8").strip()
    yield (
        "// The functions above, for C++17. A result that is a number is returned, and a failure throws adcc::Error.\n"
        "// An array is a std::vector, std::array, std::span, row-major Eigen object, adcc::view or C descriptor, and\n"
        "// nullptr stands for NULL. Nothing is copied or resized."
    )
    yield from shielded(_namespace(prefix, names))
    yield '}  // extern "C++"\n#endif'


def _namespace(prefix: str, names: Names) -> Iterator[str]:
    namespace = Scope().new(prefix + "_" * bool(re.fullmatch(_BESIDE_MODELS, prefix)))
    scope = Scope([*names.types.declarations, *(f.records[f.tape] for f in names.functions), *_INSIDE_MODELS])
    yield f"namespace adcc::{namespace} {{"
    context = wrapped("using Context = v1::Context", [f"::{prefix}_context_free", f"::{prefix}_context_use"], ";", "<>")
    yield f"using v1::In, v1::InOut, v1::Out;\n{context}"
    for function in names.functions:
        yield from _function(function, prefix, scope, names.scope)
    yield f"}}  // namespace adcc::{namespace}"


def _function(names: FunctionNames, prefix: str, scope: Scope, c_scope: Scope) -> Iterator[str]:
    def local(symbol: str) -> str:
        return scope.new(c_name(symbol.removeprefix(f"{prefix}_"), "function"))

    signature, symbol, tape = names.function.signature, names.symbol, names.records[names.tape]
    owners = {tape: local(tape)}
    classes = [wrapped(f"using {owners[tape]} = v1::Tape", [tape, f"::{tape}_free", f"::{tape}_bytes"], ";", "<>")]
    if is_sparse(signature):
        owners["adcc_pattern"] = local(f"{symbol}_pattern")
        classes.append(f"using {owners['adcc_pattern']} = v1::Owned<adcc_pattern, ::{symbol}_pattern_free>;")
    yield "\n".join(classes)
    count = sum(is_active(parameter.spec) for parameter in signature.parameters)
    for prototype in prototypes(names, [*c_scope.taken, *_INSIDE_MODELS, *owners.values()]):
        yield _wrapper(local(prototype.symbol), prototype, owners, count)


def _wrapper(name: str, prototype: Prototype, owners: dict[str, str], count: int) -> str:
    """`count` is the number of active parameters."""
    parameters, passed = ["adcc_context &ctx"], ["&ctx"]
    defaulted: list[str] = []
    for argument in prototype.arguments:
        words = {
            "type": argument.type,
            "name": argument.name,
            "borrowed": ", v1::borrowed" * argument.borrowed,
            "owner": owners.get(argument.type),
            "count": count,
            "trues": ", ".join(["true"] * count),
        }
        parameter, value = (spelling.format_map(words) for spelling in _SPELLINGS[argument.passing])
        (defaulted if argument.passing is Passing.WANTED else parameters).append(parameter)
        passed.append(value)
    result = next((argument.type for argument in prototype.arguments if argument.passing is Passing.RETURNED), None)
    head = wrapped(f"inline {result or 'void'} {name}", filter(None, parameters + defaulted), " {")
    call = wrapped(f"    v1::check(ctx, ::{prototype.symbol}", passed, ");")
    return "\n".join([head, *([f"    {result} result;", call, "    return result;"] if result else [call]), "}"])
