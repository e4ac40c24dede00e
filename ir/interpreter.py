"""Runs IR in Python: the oracle that tells a fault of the frontend or a pass from one of the back end.

It is strict where machine code cannot be. An access out of bounds or to a released buffer is an `AssertionError`, and
unset floats are NaN.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from adcc.ir.intervals import MAX_SIZE
from adcc.ir.nodes import Const, Module, Op, Region, Value
from adcc.ir.ops import SCALAR_OPS, THREADS, Failure, Space, Status, evaluate, failure
from adcc.ir.types import FLOATS, Buffer, Record, Scalar, Type, as_scalar, element_of


class Failed(Exception):
    """A check did not hold."""

    def __init__(self, failure: Failure, message: str) -> None:
        super().__init__(message)
        self.failure = failure


class Memory:
    """A buffer. `references` is None for memory outside the workspace."""

    def __init__(self, cells: Any, references: int | None = None) -> None:
        self.cells, self.references = cells, references

    def at(self, index: Any) -> int:
        assert self.references != 0, "access to a released buffer"
        assert 0 <= index < len(self.cells), f"access to element {index} of {len(self.cells)}"
        return int(index)


class Interpreter:
    def __init__(self, module: Module, foreign: Mapping[str, Callable[..., Any]] | None = None) -> None:
        """`foreign` stands in for C functions, by symbol. For a pointer, one gets the buffer's cells from there on."""
        self.module, self.foreign = module, foreign or {}
        self.workspace: list[Memory] = []  # all that was ever allocated there

    def call(self, name: str, arguments: Sequence[Any]) -> list[Any]:
        """Scalars are NumPy's, and buffers are `Memory` or None."""
        with np.errstate(all="ignore"):
            return self._region(self.module.functions[name].body, arguments, {})

    def _region(self, region: Region, arguments: Sequence[Any], frame: dict[Value, Any]) -> list[Any]:
        frame.update(zip(region.params, arguments, strict=True))
        for op in region.ops:
            operands = _read(op.operands, frame)
            if op.name in SCALAR_OPS:
                frame[op.result] = evaluate(op.name, operands, op.attr)
            elif op.regions:
                frame.update(zip(op.results, self._structured(op, operands, frame), strict=True))
            else:
                frame.update(zip(op.results, getattr(self, f"_{op.name}")(op, *operands) or (), strict=True))
        return _read(region.yields, frame)

    def _structured(self, op: Op, operands: list[Any], frame: dict[Value, Any]) -> list[Any]:
        if op.name == "if":
            return self._region(op.regions[not operands[0]], (), frame)
        if op.name == "map":
            (memory,) = self._alloc(op, *operands)
            for flat, indices in enumerate(itertools.product(*(np.arange(extent) for extent in operands))):
                (memory.cells[flat],) = self._region(op.body, indices, frame)
            return [memory]
        control, *carried = operands
        if op.name == "for":
            assert control >= 0, "a negative trip count"
            for index in range(control)[:: -1 if op.attr == THREADS else 1]:  # so that a dependence shows
                carried = self._region(op.body, [np.int64(index), *carried], frame)
            return carried
        trips = np.int64(0)
        while control:
            *carried, control = self._region(op.body, [trips, *carried], frame)
            trips += 1
        return [*carried, trips]

    def _call(self, op: Op, *arguments: Any) -> list[Any]:
        return self.call(op.attr, arguments)

    def _foreign(self, op: Op, *operands: Any) -> list[Any]:
        remaining = iter(operands)
        arguments = [each.cells[next(remaining) :] if isinstance(each, Memory) else each for each in remaining]
        result = self.foreign[op.attr.symbol](*arguments)
        return [as_scalar(value.type).dtype.type(result) for value in op.results]

    def _clobber(self, op: Op, memory: Memory, offset: Any, size: Any, *arguments: Any) -> None:
        if size:
            memory.at(offset + size - 1)

    def _print(self, op: Op, number: Any = None) -> None:
        text = op.attr if number is None else format(number.item(), op.attr) if op.attr else str(number)
        print(text or "", end="", flush=text is None)

    def _opaque(self, op: Op, *arguments: Any) -> list[Any]:
        return Interpreter(op.attr.plain, self.foreign).call(op.attr.plain.entries[0], arguments)

    def _check(self, op: Op, condition: Any, *details: Any) -> None:
        if not condition:
            text = "".join(f"{part}{detail}" for part, detail in zip(op.attr.parts, (*details, ""), strict=True))
            raise Failed(op.attr, f"{op.span.place}: {text}")

    def _alloc(self, op: Op, *extents: Any) -> list[Memory]:
        element, size = element_of(op.result.type), math.prod(map(int, extents))
        if size > MAX_SIZE:
            raise Failed(failure(Status.NO_MEMORY, "MemoryError", ""), f"{op.span.place}: out of memory")
        if isinstance(element, Scalar):
            memory = Memory(np.full(size, _unset(element, cleared=False)))
        else:
            unset = [_unset(field.type, cleared=bool(element.buffer_fields)) for field in element.fields]
            memory = Memory([list(unset) for _ in range(size)])
        if op.attr == Space.WORKSPACE:
            memory.references = 1
            self.workspace.append(memory)
        return [memory]

    def _resize(self, op: Op, old: Memory | None, used: Any, size: Any) -> list[Memory]:
        (new,) = self._alloc(op, size)
        if old is not None:
            new.cells[:used], old.cells = old.cells[:used], old.cells[:0]
        return [new]

    def _table(self, op: Op) -> list[Memory]:
        cells = op.attr.view()
        cells.flags.writeable = False
        return [Memory(cells)]

    def _load(self, op: Op, memory: Memory, index: Any) -> list[Any]:
        cell = memory.cells[memory.at(index)]
        return [cell if op.attr is None else cell[op.attr]]

    def _store(self, op: Op, memory: Memory, index: Any, value: Any) -> None:
        if op.attr is None:
            memory.cells[memory.at(index)] = value
        else:
            memory.cells[memory.at(index)][op.attr] = value

    def _accumulate(self, op: Op, memory: Memory, index: Any, value: Any) -> None:
        self._store(op, memory, index, self._load(op, memory, index)[0] + value)

    def _matmul(self, op: Op, m: Any, n: Any, k: Any, *matrices: Any) -> None:
        def places(position: int, rows: int, columns: int) -> Any:
            memory, offset, row_stride, column_stride = matrices[position : position + 4]
            flat = offset + row_stride * np.arange(rows)[:, None] + column_stride * np.arange(columns)
            for index in (flat.min(), flat.max()) if flat.size else ():
                memory.at(index)
            return flat

        a, b = matrices[0].cells[places(0, m, k)][:, :, None], matrices[4].cells[places(4, k, n)]
        terms = np.where((a == 0) | (b == 0), 0, a * b) if op.attr.strong_zero else a * b
        cells, target = matrices[8].cells, places(8, m, n)
        cells[target] = terms.sum(axis=1) + (cells[target] if op.attr.add else 0)

    def _transpose(self, op: Op, tile: Memory, source: Memory, offset: Any, stride: Any, columns: Any) -> None:
        for column, row in np.ndindex(columns, op.attr):
            tile.cells[tile.at(column * op.attr + row)] = source.cells[source.at(offset + row * stride + column)]

    def _address(self, op: Op, memory: Memory | None) -> list[Any]:
        return [np.int64(0 if memory is None else id(memory))]

    def _threads(self, op: Op) -> list[Any]:
        return [np.int64(3)]  # whose shares run one after another

    def _retain(self, op: Op, memory: Memory | None) -> None:
        if memory is not None and memory.references is not None:
            assert memory.references > 0, "a released buffer is retained"
            memory.references += 1

    def _release(self, op: Op, memory: Memory | None) -> None:
        _release(memory, element_of(op.operands[0].type))


def _unset(type: Type, *, cleared: bool) -> Any:
    return None if isinstance(type, Buffer) else type.dtype.type(np.nan if type in FLOATS and not cleared else 0)


def _release(memory: Memory | None, element: Scalar | Record) -> None:
    if memory is None or memory.references is None:
        return
    assert memory.references > 0, "a buffer is released twice"
    memory.references -= 1
    if memory.references == 0 and isinstance(element, Record):
        for cell, field in itertools.product(memory.cells, element.buffer_fields):
            _release(cell[field], element_of(element.fields[field].type))


def _read(values: list[Value], frame: dict[Value, Any]) -> list[Any]:
    return [_constant(value) if isinstance(value, Const) else frame[value] for value in values]


def _constant(value: Const) -> Any:
    return None if isinstance(value.type, Buffer) else as_scalar(value.type).dtype.type(value.value)
