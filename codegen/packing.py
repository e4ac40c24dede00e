"""Lists, between the host's descriptors and the columns that the IR takes and gives (see `signature.columns`)."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from adcc.codegen.host import DeclaredExtents, Host, Place
from adcc.codegen.layout import Part, Path, item_parts, rank_of
from adcc.ir.nodes import ZERO, Value, integer
from adcc.ir.ops import Space
from adcc.ir.signature import ArraySpec, Leaf, ListSpec, ScalarSpec, declared_leaves, is_active
from adcc.ir.types import BOOL, I64

_TOO_MANY = integer(2**61)  # a sum of sizes stops here, where it cannot overflow and no allocation succeeds


@dataclass
class Packed:
    """The columns of one list, by the path of the part that each belongs to."""

    b: Host
    spec: ListSpec
    totals: dict[Path, Value]  # of an array or a list: its sizes in all rows, added up
    indices: dict[Path, list[Value]] = field(default_factory=dict)  # of the same: the starts, then the extents
    values: dict[Path, Value] = field(default_factory=dict)  # of a leaf

    def parts(self) -> Iterator[tuple[Leaf | ListSpec, Path, Path]]:
        """Each with its path, and that of the list whose total is its number of rows."""
        return ((part.spec, part.path, owner) for part, owner in item_parts(Part("", self.spec, ())))

    def size(self, path: Path, owner: Path) -> Value:
        """Of a leaf's column of values."""
        return self.totals.get(path, self.totals[owner])

    # To and from the IR and the tape

    def spread(self) -> list[Value]:
        """As IR values."""
        columns = []
        for spec, path, owner in self.parts():
            if not isinstance(spec, ListSpec):
                columns.append((self.values[path], self.size(path, owner)))
            columns += [(buffer, self.totals[owner]) for buffer in self.indices.get(path, ())]
        return [self.totals[()], *(value for buffer, size in columns for value in (buffer, size, size))]

    @classmethod
    def collected(cls, b: Host, spec: ListSpec, returned: Iterator[Value]) -> Packed:
        """The reverse of `spread`."""
        packed = cls(b, spec, {(): next(returned)})

        def column(rows: Path) -> Value:
            buffer, size, _ = next(returned), next(returned), next(returned)
            packed.totals.setdefault(rows, size)
            return buffer

        for inner, path, owner in packed.parts():
            if not isinstance(inner, ListSpec):
                packed.values[path] = column(owner if isinstance(inner, ScalarSpec) else path)
            if not isinstance(inner, ScalarSpec):
                packed.indices[path] = [column(owner) for _ in range(1 + rank_of(inner))]
        return packed

    def outline(self) -> Iterator[Value]:
        """The shapes of the active parts, for the tape's fields."""
        b = self.b
        yield self.totals[()]
        for spec, path, owner in self.parts():
            if is_active(spec) and not isinstance(spec, ScalarSpec):
                yield self.totals[path]
                for buffer in self.indices[path]:
                    kept = b.alloc(I64, [self.totals[owner]], Space.TAPE)
                    b.copy(b.address(kept), b.address(buffer), b.bytes_of(I64, self.totals[owner]))
                    yield kept

    @classmethod
    def outlined(cls, b: Host, spec: ListSpec, fields: Iterator[Value]) -> Packed:
        """The reverse of `outline`."""
        packed = cls(b, spec, {(): next(fields)})
        for inner, path, _ in packed.parts():
            if is_active(inner) and not isinstance(inner, ScalarSpec):
                packed.totals[path] = next(fields)
                packed.indices[path] = [next(fields) for _ in range(1 + rank_of(inner))]
        return packed

    def derivative(self) -> Packed:
        """Of the same shape, with a column of zeros for each active leaf."""
        values = {
            path: self.b.zeroed(spec.type, [self.size(path, owner)])
            for spec, path, owner in self.parts()
            if not isinstance(spec, ListSpec) and spec.active
        }
        return replace(self, values=values)

    # To and from the host. All but `argument` and `require_like` take a list that has been checked.

    @classmethod
    def argument(cls, b: Host, place: Place, declared: DeclaredExtents) -> Packed:
        """Checks and measures the list in one walk, and packs it in a second."""
        assert isinstance(place.spec, ListSpec)
        packed = cls(b, place.spec, {})
        sums = {path: b.cell(ZERO) for spec, path, _ in packed.parts() if not isinstance(spec, ScalarSpec)}
        for leaf in declared_leaves(place.spec):
            if isinstance(leaf, ArraySpec):
                declared.expect(leaf)

        def advance(path: Path, size: Value) -> Value:
            before = b.load(sums[path], ZERO)
            b.store(sums[path], ZERO, b.op("min", b.op("add", before, size), _TOO_MANY))
            return before

        def measure(part: Place, row: Value) -> None:
            if part.path in sums:
                found = b.require_sound(part)
                if isinstance(part.spec, ArraySpec):
                    declared.require(part, found.extents)
                advance(part.path, found.size)

        def pack(part: Place, row: Value) -> None:
            if part.path in sums:
                found = b.descriptor(part)
                words = [advance(part.path, found.size), *found.extents]
                for column, word in zip(packed.indices[part.path], words, strict=True):
                    b.store(column, row, word)
            packed._take(part, row)

        packed.totals[()] = b.require_sound(place).size
        if sums:
            b.walk(place, measure)
        for spec, path, owner in packed.parts():
            if path in sums:
                packed.totals[path] = b.load(sums[path], ZERO)
                b.store(sums[path], ZERO, ZERO)
                packed.indices[path] = [b.alloc(I64, [packed.totals[owner]]) for _ in range(1 + rank_of(spec))]
            if not isinstance(spec, ListSpec):
                packed.values[path] = b.alloc(spec.type, [packed.size(path, owner)])
        packed._walk(place, pack)
        return packed

    def require_like(self, place: Place, whose: str) -> None:
        """That whatever the host gave of another list has the shape of this one."""

        def compare(part: Place, row: Value) -> None:
            if not isinstance(part.spec, ScalarSpec):
                self.b.require_shape(part, self._extents(part, row), whose)

        self._walk(place, compare)

    def gather(self, place: Place) -> None:
        self._walk(place, self._take)

    def scatter(self, place: Place, *, only_written: bool = False) -> None:
        def give(part: Place, row: Value) -> None:
            if isinstance(part.spec, Leaf) and (part.spec.written or not only_written):
                self._give(part, row)

        self._walk(place, give)

    def deliver(self, place: Place) -> None:
        """As a result: whatever the host gave no memory for is kept in the context."""
        b = self.b

        def keep(part: Place, row: Value) -> None:
            address = b.keep_in_context(part, self._extents(part, row))
            if isinstance(part.spec, ListSpec):
                b.fill_with_zeros(b.pointer(BOOL, address), b.descriptor(part).bytes)

        def give(part: Place, row: Value) -> None:
            if not isinstance(part.spec, ScalarSpec):
                b.branch(b.op("not", b.descriptor(part).given), lambda: keep(part, row))
            self._give(part, row)

        self._walk(place, give)

    def _walk(self, place: Place, visit: Callable[[Place, Value], None]) -> None:
        self.b.walk(place, visit, self._start)

    def _start(self, part: Place, row: Value) -> Value:
        return self.b.load(self.indices[part.path][0], row) if part.path else ZERO

    def _extents(self, part: Place, row: Value) -> list[Value]:
        return [self.b.load(column, row) for column in self.indices[part.path][1:]] if part.path else [self.totals[()]]

    def _elements(self, part: Place, row: Value) -> Value:
        """The address of an array in its column."""
        offset = self.b.op("mul", self._start(part, row), integer(part.element.size))
        return self.b.op("add", self.b.address(self.values[part.path]), offset)

    def _take(self, part: Place, row: Value) -> None:
        if isinstance(part.spec, ScalarSpec):
            self.b.store(self.values[part.path], row, self.b.scalar(part))
        elif isinstance(part.spec, ArraySpec):
            found = self.b.descriptor(part)
            self.b.copy(self._elements(part, row), found.data, found.bytes)

    def _give(self, part: Place, row: Value) -> None:
        if isinstance(part.spec, ScalarSpec):
            self.b.set_scalar(part, self.b.load(self.values[part.path], row))
        elif isinstance(part.spec, ArraySpec):
            found = self.b.descriptor(part)
            self.b.copy(found.data, self._elements(part, row), found.bytes)
