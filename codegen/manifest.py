"""The description of itself that a library carries, from which `adcc.runtime.loader` learns how to call it."""

from __future__ import annotations

import inspect
import json
import zlib
from typing import Any

from adcc.codegen.interface import Interface
from adcc.codegen.layout import layout_of
from adcc.codegen.modes import MODES
from adcc.codegen.naming import FunctionNames, Member, Names
from adcc.ir.signature import ListSpec, Parameter, ScalarSpec, Spec, StructSpec, TupleSpec, is_changed
from adcc.runtime.loader import _CHECKSUM_KEY, MANIFEST_FORMAT, MANIFEST_MARKER


def manifest_of(interface: Interface) -> dict[str, Any]:
    """Keys may be added within a format; any other change needs a new one."""
    modules = (module for function in interface.functions for module in function.modes.values())
    return {
        "format": MANIFEST_FORMAT,
        "prefix": interface.prefix,
        "model": interface.model,
        "build_id": interface.build_id,
        "may_print": any(op.name in ("print", "foreign") for module in modules for op in module.walk()),
        "functions": [_function(names) for names in Names(interface).functions],
    }


def manifest_bytes(manifest: dict[str, Any]) -> bytes:
    text = json.dumps(manifest, separators=(",", ":")).encode("ascii").removesuffix(b"}")
    return MANIFEST_MARKER + text + _CHECKSUM_KEY + b"%d}\0" % zlib.crc32(text)


def _function(names: FunctionNames) -> dict[str, Any]:
    signature, layout = names.function.signature, layout_of(names.tape)
    fields = [_field(member) for member in names.members(names.tape)]
    return {
        "name": signature.name,
        "symbol": names.symbol,
        "place": signature.span.place,
        "doc": signature.doc,
        "parameters": [_parameter(parameter) for parameter in signature.parameters],
        "result": signature.result and _type(signature.result),
        "annotated_result": signature.annotated_result and _type(signature.annotated_result),
        "has_grad": signature.has_grad,
        "modes": {mode: list(MODES[mode].groups) for mode in signature.modes},
        "tape": {"size": layout.size, "alignment": layout.alignment, "fields": fields},
    }


def _parameter(parameter: Parameter) -> dict[str, Any]:
    return {
        "name": parameter.name,
        "type": _type(parameter.spec),
        "keyword_only": parameter.keyword_only,
        "modified_between": parameter.modified_between,
        "has_final_tangent": is_changed(parameter.spec),
        **({} if parameter.default is inspect.Parameter.empty else {"default": parameter.default}),
    }


def _type(spec: Spec) -> dict[str, Any]:
    if isinstance(spec, StructSpec):
        cls = {"name": spec.cls.__name__, "named_tuple": issubclass(spec.cls, tuple), "fields": list(spec.names)}
        return {"kind": "struct", **cls, "items": [_type(item) for item in spec.items]}
    if isinstance(spec, TupleSpec):
        return {"kind": "tuple", "items": [_type(item) for item in spec.items]}
    if isinstance(spec, ListSpec):
        return {"kind": "list", "item": _type(spec.item)}
    leaf = {"dtype": spec.type.dtype.name, "active": spec.active, "written": spec.written, "rebound": spec.rebound}
    if isinstance(spec, ScalarSpec):
        return {"kind": "scalar", **leaf, "python": spec.python}
    return {"kind": "array", **leaf, "extents": list(spec.extents)}


def _field(member: Member) -> dict[str, Any]:
    span = member.field.span
    return {"name": member.name, "type": member.type, "offset": member.offset, "line": (span and span.line) or None}
