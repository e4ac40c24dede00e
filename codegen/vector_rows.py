"""Accesses to the fields of short rows, such as points and records, which move together as whole vectors."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from adcc.codegen.arithmetic import Arithmetic
from adcc.codegen.layout import layout_of
from adcc.codegen.memory import accessed_type, element_size
from adcc.ir.analysis.dependence import Dependence
from adcc.ir.nodes import Op, Region
from adcc.ir.ops import ACCESSES
from adcc.ir.types import BOOL, as_scalar, element_of

if TYPE_CHECKING:
    from adcc.codegen.emitter import Emitter

_WIDEST = 8  # the shuffles grow as the square of the width


@dataclass(eq=False)
class Row:
    """Accesses of one kind in one region. Loads all happen at the first of them, and writes at the last."""

    width: int  # in values of the accessed type
    columns: dict[Op, int]  # in program order; the lowest is 0

    @property
    def leader(self) -> Op:
        ops = list(self.columns)
        return ops[0] if ops[0].name == "load" else ops[-1]


class _Place(NamedTuple):
    """An access is at `base + width * index + offset`."""

    base: Hashable
    width: int
    offset: int


def find_rows(dependence: Dependence) -> dict[Op, Row]:
    places = {op: place for op in dependence.accesses if (place := _place(op, dependence))}
    rows: dict[Op, Row] = {}
    for region in dict.fromkeys(op.parent for op in places):
        for group in _Grouping(dependence, places).groups(region):
            lowest = min(places[op].offset for op in group)
            row = Row(places[group[0]].width, {op: places[op].offset - lowest for op in group})
            # A wide store would stall the load of the next accumulation into the same row.
            if len(group) > 1 or group[0].name != "accumulate":
                rows.update(dict.fromkeys(group, row))
    return rows


def _place(op: Op, dependence: Dependence) -> _Place | None:
    buffer, type, line = op.operands[0], accessed_type(op), dependence.line(op.operands[1])
    if line is None or type is BOOL or buffer in dependence.varying:
        return None
    size, constant = layout_of(type).size, line.start.terms.get((), 0)
    scale = element_size(buffer.type) // size
    field = 0 if op.attr is None else layout_of(element_of(buffer.type)).offsets[op.attr] // size
    width = scale * (line.stride.constant or 0)
    base = buffer, type, width, (line.start - constant).key
    return _Place(base, width, scale * constant + field) if 2 <= width <= _WIDEST else None


class _Grouping(NamedTuple):
    dependence: Dependence
    places: dict[Op, _Place]

    def groups(self, region: Region) -> Iterator[list[Op]]:
        growing: list[list[Op]] = []
        passed: dict[Op, list[Op]] = {}  # for the first of each group, all that has come since
        for op in region.ops:
            obstacles = [inner for inner in op.walk() if inner.name in (*ACCESSES, "check")]
            if op in self.places:
                group = next((group for group in growing if self.can_join(group, op, passed[group[0]])), None)
                if group is None:
                    growing.append(group := [])
                    passed[op] = []
                elif op.name != "load":  # the earlier writes of the group now happen here too
                    obstacles += group
                group.append(op)
            for since in passed.values():
                since += obstacles
        yield from growing

    def can_join(self, group: list[Op], op: Op, since: list[Op]) -> bool:
        first, place = group[0], self.places[op]
        if first.name != op.name or self.places[first].base != place.base:
            return False
        if any(abs(self.places[member].offset - place.offset) >= place.width for member in group):
            return False
        if op.name == "load":
            return all(self.commute(op, other) for other in since)
        passing = ((member, other) for member in group for other in [*since[since.index(member) + 1 :], op])
        return all(member is other or self.commute(member, other) for member, other in passing)

    def commute(self, moved: Op, other: Op) -> bool:
        if other.name == "check":  # it may be what keeps a load in bounds
            return moved.name != "load"
        if moved.name == other.name != "store" or not self.dependence.may_meet(moved, other):
            return True
        here, there = self.places[moved], self.places.get(other)
        return there is not None and here.base == there.base and (here.offset - there.offset) % here.width != 0


class RowAccess:
    """The rows of all lanes lie in `width` consecutive vectors, its pieces."""

    def __init__(self, emitter: Emitter, row: Row, lanes: int, mask: str | None) -> None:
        self.code, self.row, self.lanes, self.mask = emitter.code, row, lanes, mask
        leader = row.leader
        type = as_scalar(accessed_type(leader))
        self.vector, self.alignment = Arithmetic(self.code, type, lanes), f"align {type.size}"
        self.tag = emitter.tag(leader) if leader.attr is None else ""  # each field has a tag of its own
        start, back = emitter.address(leader), row.columns[leader]
        self.addresses = [
            self.code.let(f"getelementptr i8, ptr {start}, i64 {(piece * lanes - back) * type.size}")
            for piece in range(row.width)
        ]

    def load(self) -> dict[Op, str]:
        pieces, lanes = list(map(self._load_piece, range(self.row.width))), self.lanes
        return {
            op: self._pick(pieces, [divmod(lane * self.row.width + column, lanes) for lane in range(lanes)])
            for op, column in self.row.columns.items()
        }

    def write(self, values: dict[Op, str]) -> None:
        columns: dict[int, str] = {}
        for op, column in self.row.columns.items():
            columns[column] = self.vector.apply("add", columns[column], values[op]) if column in columns else values[op]
        vectors = [columns.get(column, "poison") for column in range(self.row.width)]
        for piece, address in enumerate(self.addresses):
            value = self._pick(vectors, [cell and cell[::-1] for cell in self._cells(piece)])
            if self.row.leader.name == "accumulate":
                value = self.vector.apply("add", self._load_piece(piece), value)
            operands = f"{self.vector.type} {value}, ptr {self.alignment} {address}, {self._mask(piece)}"
            self.code.do(f"call void @llvm.masked.store({operands}){self.tag}")

    def _cells(self, piece: int) -> list[tuple[int, int] | None]:
        """For each element of a piece that is accessed, its lane and its column."""
        cells = (divmod(piece * self.lanes + at, self.row.width) for at in range(self.lanes))
        return [cell if cell[1] in self.row.columns.values() else None for cell in cells]

    def _mask(self, piece: int) -> str:
        """LLVM makes a plain access of one whose mask is all true."""
        truth, picks = self.vector.truth, [cell[0] if cell else self.lanes for cell in self._cells(piece)]
        return f"{truth} {self.code.shuffle(truth, self.mask or 'splat (i1 true)', 'zeroinitializer', picks)}"

    def _load_piece(self, piece: int) -> str:
        place = f"ptr {self.alignment} {self.addresses[piece]}, {self._mask(piece)}"
        return self.code.masked_load(self.vector.type, place, self.tag, mask_varies=bool(self.mask))

    def _pick(self, vectors: Sequence[str], sources: Sequence[tuple[int, int] | None]) -> str:
        """A vector whose lanes come from the given lanes of the given vectors, or else are 0."""
        result = "zeroinitializer"
        for number in dict.fromkeys(source[0] for source in sources if source):
            picks = [self.lanes + s[1] if s and s[0] == number else lane for lane, s in enumerate(sources)]
            result = self.code.shuffle(self.vector.type, result, vectors[number], picks)
        return result
