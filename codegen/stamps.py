"""The names by which a header refers to a library's functions, so that a header that disagrees with it does not link.

A function has a second name, stamped with a digest of what the host's compiler took from the header for it. That is
not the build id: a program goes on working when the model's body, the CPU or adcc changes and its calls do not.
"""

from __future__ import annotations

import hashlib

from adcc.codegen.interface import Interface
from adcc.codegen.layout import rank_of, tape_record
from adcc.codegen.modes import suffixes
from adcc.ir.printer import records_in
from adcc.ir.signature import Compiled, ListSpec, Signature, Spec, StructSpec, TupleSpec
from adcc.ir.types import Buffer, Field, Record, Type

_WITH_TAPE = ("augmented", "reverse", "tape_free", "tape_bytes")


def stamped_names(interface: Interface, function: Compiled) -> dict[str, str]:
    """By plain name."""
    signature = function.signature
    derivative = _call(signature, with_activity=True)
    split = derivative, [parameter.modified_between for parameter in signature.parameters], _tape(function)
    facts = {
        "": _call(signature, with_activity=False),
        **dict.fromkeys([*["grad"] * signature.has_grad, "vjp", *suffixes(signature)], derivative),
        **dict.fromkeys(_WITH_TAPE, split),
    }
    plain = {interface.symbol(function, suffix): fact for suffix, fact in facts.items()}
    return {name: f"{name}_for_header_{_digest(fact)}" for name, fact in plain.items()}


def _digest(fact: object) -> str:
    return hashlib.sha256(ascii(fact).encode()).hexdigest()[:12]


def _call(signature: Signature, *, with_activity: bool) -> object:
    """Names count, since two parameters of one type may have changed places. Extents are checked in each call."""

    def described(spec: Spec) -> object:
        if isinstance(spec, ListSpec):
            return [described(spec.item)]
        if isinstance(spec, TupleSpec):
            return spec.names if isinstance(spec, StructSpec) else (), tuple(map(described, spec.items))
        return spec.type.name, rank_of(spec), spec.written, spec.rebound, spec.active and with_activity

    parameters = [(parameter.name, described(parameter.spec)) for parameter in signature.parameters]
    return parameters, signature.result and described(signature.result)


def _tape(function: Compiled) -> object:
    """A host may read the fields, so their meaning counts too."""
    records = records_in([Buffer(tape_record(function))])

    def described(type: Type | Record) -> object:
        if isinstance(type, Record):
            return records.index(type)
        return [described(type.element)] if isinstance(type, Buffer) else type.name

    def meaning(field: Field) -> str:
        return field.name or (field.span.text if field.span else "")

    return [[(meaning(field), described(field.type)) for field in record.fields] for record in records]
