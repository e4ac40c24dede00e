"""In a debug build, names the operation whose derivative spoils a result with inf or NaN.

It cannot be told on the spot: a later zero factor or `select` may discard the derivative, as in the gradient of a norm
at the origin. So a derivative that stops being finite becomes a NaN that carries its operation's number. Arithmetic
passes that on, and discards it just where it would have discarded the original. The results are searched at the end.
A number is a hash of the source, so that it means the same to the derivatives around this one and inside it.
"""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterable, Sequence

from adcc.ad.activity import Activity
from adcc.ir.builder import Builder, Values
from adcc.ir.finiteness import all_finite, is_finite, not_finite
from adcc.ir.nodes import TRUE, Op, Value, const, is_buffer, is_float
from adcc.ir.ops import SCALAR_OPS, TAG_MASK, Matrix, Product
from adcc.ir.source import Span
from adcc.ir.types import F64


class Blame:
    """Adds nothing for an operation that is not watched."""

    def __init__(self, active: Activity) -> None:
        self._numbers: dict[tuple[str, int, str], int] = {}
        self._spans: dict[int, Span] = {}
        for op in active.module.walk() if active.module.is_debug else ():
            is_suspect = op.span.watched and op in active.ops and (op.name in SCALAR_OPS or op.name == "matmul")
            if is_suspect and _key(op) not in self._numbers:
                number = zlib.crc32(ascii((op.span.place, op.span.text)).encode()) % TAG_MASK + 1
                while number in self._spans:
                    number = number % TAG_MASK + 1
                self._spans[number], self._numbers[_key(op)] = op.span, number

    @property
    def is_on(self) -> bool:
        return bool(self._spans)

    def _number(self, op: Op) -> int | None:
        return self._numbers.get(_key(op)) if op.span.watched else None

    def term(self, b: Builder, op: Op, derivative: Value, sources: Values) -> Value:
        """A derivative that was computed for `op` from the `sources`."""
        if not (number := self._number(op)) or derivative in sources:
            return derivative
        return _tagged(b, derivative, all_finite(b, filter(is_float, sources)), number)

    def product(self, b: Builder, op: Op, operands: Values, kind: Product) -> None:
        """Emit a `matmul` that is part of the derivative of `op`."""
        if not (number := self._number(op)):
            b.emit("matmul", operands, attr=kind)
            return
        (m, n, k), (left, right, out) = operands[:3], (Matrix(*operands[at : at + 4]) for at in (3, 7, 11))
        sound = b.all(_is_finite(b, *block) for block in [(left, m, k), (right, k, n), *[(out, m, n)] * kind.add])
        b.emit("matmul", operands, attr=kind)

        def tag(row: Value, column: Value) -> None:
            place = out.buffer, out.position(b, row, column)
            b.store(*place, _tagged(b, b.load(*place), sound, number))

        b.loop(m, lambda row: b.loop(n, lambda column: tag(row, column)))

    def judge(self, b: Builder, derivatives: Iterable[Sequence[Value]]) -> None:
        """Fail if a result is tagged. Each is a scalar alone, or a buffer and its size."""
        none = const(F64)

        def first(found: Value, derivative: Value) -> Value:
            return b.op("select", b.op("eq", found, none), b.convert(b.op("tag_of", derivative), F64), found)

        def search(found: Value, held: Value, *size: Value) -> Value:
            if not is_buffer(held):
                return first(found, held)
            return b.loop(b.op("extent", *size), lambda at, so_far: [first(so_far, b.load(held, at))], [found])[0]

        def report() -> None:
            for number, span in self._spans.items():
                b.span = span
                b.check(b.op("ne", found, const(F64, number)), not_finite("derivative", span, "inf or NaN"))

        found: Value = none
        for derivative in derivatives:
            found = search(found, *derivative)
        around = b.span
        b.branch(b.op("ne", found, none), report)
        b.span = around


def noting(recall: Callable[[Value], Value], noted: list[Value]) -> Callable[[Value], Value]:
    """`recall`, which also lists what it gives."""

    def recall_and_note(old: Value) -> Value:
        noted.append(recall(old))
        return noted[-1]

    return recall_and_note


def _key(op: Op) -> tuple[str, int, str]:
    return op.span.file, op.span.line, op.span.text


def _tagged(b: Builder, derivative: Value, sound: Value, number: int) -> Value:
    return b.op("tag", derivative, b.op("select", sound, const(derivative.type, number), const(derivative.type)))


def _is_finite(b: Builder, matrix: Matrix, rows: Value, columns: Value) -> Value:
    def along(row: Value, before: Value) -> Values:
        def element(column: Value, so_far: Value) -> Values:
            return [b.op("and", so_far, is_finite(b, b.load(matrix.buffer, matrix.position(b, row, column))))]

        return b.loop(columns, element, [before])

    return b.loop(rows, along, [TRUE])[0]
