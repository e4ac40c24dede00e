"""Writes the message of a failure into the context."""

from __future__ import annotations

from collections.abc import Sequence

from adcc.codegen.arithmetic import Arithmetic
from adcc.codegen.assembly import Code
from adcc.ir.ops import Failure
from adcc.ir.source import Span
from adcc.ir.types import BOOL, F32, F64, I64, INTEGERS, Scalar


def report(code: Code, span: Span, failure: Failure, details: Sequence[tuple[Scalar, str]] = ()) -> None:
    formats = ["%lld" if type in INTEGERS else "%s" for type, _ in details]
    parts = [part.replace("%", "%%").replace("\0", "\\x00") for part in (f"{span.place}: ", *failure.parts)]
    template = "".join(part + format for part, format in zip(parts, ["", *formats, ""], strict=True))
    arguments = [f"ptr {code.unit.string(text)}" for text in (failure.exception, template)]
    arguments += [_argument(code, type, value) for type, value in details]
    code.do(f"call void (ptr, ptr, ptr, ...) @adcc.fail(ptr %call, {', '.join(arguments)})")


def _argument(code: Code, type: Scalar, value: str) -> str:
    if type in INTEGERS:
        return f"i64 {Arithmetic(code, type).convert(value, I64)}"
    if type is BOOL:
        true, false = map(code.unit.string, ("True", "False"))
        return "ptr " + code.let(f"select i1 {value}, ptr {true}, ptr {false}")
    text, number = code.slot("[32 x i8]", 1), Arithmetic(code, type).convert(value, F64)
    code.do(f"call void @adcc.show_float(ptr {text}, double {number}, i1 {int(type is F32)})")
    return f"ptr {text}"
