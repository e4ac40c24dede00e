"""Writes the kernel of the IR's `transpose`, which turns rows over in registers."""

from __future__ import annotations

from collections.abc import Iterable

_NARROW = range(1, 9)  # rows of these lengths, with no gaps between them, have code of their own


def symbol(element: str, side: int) -> str:
    return f"@adcc.transpose.{element}.{side}"


def definition(element: str, side: int) -> str:
    """`(tile, source, stride, columns, rows)`, for a number of rows that is a multiple of `side`."""
    parameters = "ptr noalias %tile, ptr %source, i64 %stride, i64 %columns, i64 %rows"
    cases = " ".join(f"i64 {length}, label %narrow{length}" for length in _NARROW)
    lines = [
        f"define internal void {symbol(element, side)}({parameters}) noinline {{",
        "entry:",
        "%dense = icmp eq i64 %stride, %columns",
        "%length = select i1 %dense, i64 %columns, i64 0",
        f"switch i64 %length, label %square [{cases}]",
        *(line for length in _NARROW for line in _narrow(element, side, length)),
        *_squares(element, side),
        "done:",
        "ret void",
        "}",
    ]
    return "\n".join(lines)


def _order(picks: Iterable[int]) -> str:
    items = [f"i32 {pick}" for pick in picks]
    return f"<{len(items)} x i32> <{', '.join(items)}>"


def _store(element: str, side: int, value: str, target: str, column: int) -> list[str]:
    return [
        f"{value}.across = mul i64 %rows, {column}",
        f"{value}.to = getelementptr {element}, ptr {target}, i64 {value}.across",
        f"store <{side} x {element}> {value}, ptr {value}.to, align 4",
    ]


def _narrow(element: str, side: int, length: int) -> list[str]:
    n, whole = f"%n{length}", f"<{side * length} x {element}>"
    lines = [
        f"narrow{length}:",
        f"{n}.row = phi i64 [0, %entry], [{n}.next, %narrow{length}]",
        f"{n}.from = getelementptr [{length} x {element}], ptr %source, i64 {n}.row",
        f"{n}.all = load {whole}, ptr {n}.from, align 4",
        f"{n}.target = getelementptr {element}, ptr %tile, i64 {n}.row",
    ]
    for column in range(length):
        picks = _order(range(column, side * length, length))
        lines.append(f"{n}.{column} = shufflevector {whole} {n}.all, {whole} poison, {picks}")
        lines += _store(element, side, f"{n}.{column}", f"{n}.target", column)
    return [
        *lines,
        f"{n}.next = add i64 {n}.row, {side}",
        f"{n}.again = icmp slt i64 {n}.next, %rows",
        f"br i1 {n}.again, label %narrow{length}, label %done",
    ]


def _squares(element: str, side: int) -> list[str]:
    vector, mask = f"<{side} x {element}>", f"<{side} x i1>"
    lines = [
        "square:",
        "%row = phi i64 [0, %entry], [%nextrow, %square]",
        "%column = phi i64 [0, %entry], [%nextcolumn, %square]",
        "%left = sub i64 %columns, %column",
        f"%mask = call {mask} @llvm.get.active.lane.mask(i64 0, i64 %left)",
        "%down = mul i64 %row, %stride",
        "%start = add i64 %down, %column",
        f"%from0 = getelementptr {element}, ptr %source, i64 %start",
        "%over = mul i64 %column, %rows",
        "%place = add i64 %over, %row",
        f"%target = getelementptr {element}, ptr %tile, i64 %place",
    ]
    for row in range(side):
        lines += [
            f"%s0r{row} = call {vector} @llvm.masked.load(ptr align 4 %from{row}, {mask} %mask, {vector} poison)",
            f"%from{row + 1} = getelementptr {element}, ptr %from{row}, i64 %stride",
        ]
    stages = side.bit_length() - 1
    for stage in range(stages):  # each swaps one bit of the row's number with that bit of the column's
        bit = 1 << stage
        for row in range(side):
            picks = _order((side if column & bit else 0) + (column & ~bit | row & bit) for column in range(side))
            pair = f"{vector} %s{stage}r{row & ~bit}, {vector} %s{stage}r{row | bit}"
            lines.append(f"%s{stage + 1}r{row} = shufflevector {pair}, {picks}")
    return [
        *lines,
        *(line for column in range(side) for line in _store(element, side, f"%s{stages}r{column}", "%target", column)),
        f"%further = add i64 %column, {side}",
        "%within = icmp slt i64 %further, %columns",
        "%nextcolumn = select i1 %within, i64 %further, i64 0",
        f"%below = add i64 %row, {side}",
        "%nextrow = select i1 %within, i64 %row, i64 %below",
        "%again = icmp slt i64 %nextrow, %rows",
        "br i1 %again, label %square, label %done",
    ]
