"""Calls of users' C functions, and printing."""

from __future__ import annotations

from collections.abc import Sequence

from adcc.codegen.arithmetic import Arithmetic
from adcc.codegen.assembly import Code, global_name, llvm_type
from adcc.codegen.memory import address, from_memory, memory_type
from adcc.ir.formats import NumberFormat, number_format
from adcc.ir.nodes import Op, is_buffer
from adcc.ir.types import BOOL, F32, F64, FLOATS, I64, Scalar

_PRINTING = "@adcc.write", "printing.ll"
_BASES = {"": 10, "d": 10, "b": 2, "o": 8, "x": 16, "X": 16}


def call_foreign(code: Code, op: Op, operands: Sequence[str]) -> list[str]:
    platform = code.unit.target.platform
    # The \1 hides the name from LLVM, which has its own idea of `exp` or `free`, and keeps it apart from the runtime's
    # declarations. As data, it has no signature that two callers could disagree about.
    symbol = global_name(f"\1{platform.symbol_prefix}{op.attr.symbol}")
    arguments, remaining = [], zip(op.operands, operands, strict=True)
    for value, text in remaining:
        if is_buffer(value):
            arguments.append(f"ptr {address(code, value.type, text, next(remaining)[1])}")
        else:
            arguments.append(f"{llvm_type(value.type)}{' zeroext' * (value.type is BOOL)} {text}")
    result, types = memory_type(op.result.type) if op.results else "void", [each.split()[0] for each in arguments]
    function = f"declare {result} {symbol}({', '.join(types)})"
    code.unit.globals[symbol] = function if platform.typed_symbols else f"{symbol} = external global i8"
    call = f"call {result} {symbol}({', '.join(arguments)})"
    if not op.results:
        code.do(call)
        return []
    return [from_memory(code, op.result.type, code.let(call))]


def print_text(code: Code, text: str | None) -> None:
    """None flushes."""
    if text is None:
        _call(code, "flush")
    else:
        _call(code, "write", *_bytes(code, text))


def print_number(code: Code, type: Scalar, number: str, spec: str) -> None:
    arithmetic, format = Arithmetic(code, type), number_format(spec)
    if type is BOOL and not spec:
        code.branch(number, [], lambda: print_text(code, "True"), lambda: print_text(code, "False"))
    elif type not in FLOATS and format.kind in _BASES:
        base, prefix = _BASES[format.kind], f"0{format.kind}" * (format.alternate and format.kind != "d")
        digits = "0123456789ABCDEF" if format.kind == "X" else "0123456789abcdef"
        layout = _layout(code, format, prefix, 3 if base == 10 else 4, digits[:base])
        _call(code, "print_integer", layout, f"i64 {arithmetic.convert(number, I64)}", f"i64 {base}")
    else:
        wide, template, precision = arithmetic.convert(number, F64), "null", 0
        if format.kind == "%":
            wide = code.let(f"fmul double {wide}, 100.0")
        if format.kind:
            template = code.unit.string(f"%{'#' * format.alternate}.*{format.kind.replace('%', 'f%%')}")
            precision = 6 if format.precision is None else format.precision
        elif format.precision is not None:
            precision = max(format.precision, 1)
        arguments = [
            _layout(code, format, "", 3, "0123456789"),
            f"double {wide}",
            f"ptr {template}",
            f"i32 {precision}",
        ]
        _call(code, "print_float", *arguments, f"i1 {int(type is F32 and not spec)}", f"i1 {int(format.positive_zero)}")


def _layout(code: Code, format: NumberFormat, prefix: str, group: int, digits: str) -> str:
    """A pointer to an %adcc.layout."""
    unit, grouped = code.unit, bool(format.separator)
    fields = [
        *(f"ptr {unit.string(text)}" for text in (format.sign, prefix, digits, format.separator)),
        *_bytes(code, format.fill),
        f"i64 {format.width}",
        f"i64 {group if grouped else 1 << 62}",
        f"i8 {ord(format.align)}",
        f"i1 {int(grouped and format.align == '=' and format.fill == '0')}",
    ]
    contents = f"{{ {', '.join(fields)} }}"
    symbol = global_name(f"layout {contents}")
    code.unit.include_file(*_PRINTING)
    unit.globals[symbol] = f"{symbol} = private unnamed_addr constant %adcc.layout {contents}"
    return f"ptr {symbol}"


def _bytes(code: Code, text: str) -> list[str]:
    data = text.encode()
    return [f"ptr {code.unit.constant(data)}", f"i64 {len(data)}"]


def _call(code: Code, function: str, *arguments: str) -> None:
    code.unit.include_file(*_PRINTING)
    code.do(f"call void @adcc.{function}({', '.join(arguments)})")
