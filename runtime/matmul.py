"""Writes the matrix product, for one float type and one kind of vector unit, as LLVM IR text.

C is computed in tiles, a few rows by a few vectors, whose sums stay in registers. Each step of a tile multiplies one
row of a *panel* of B by scalars broadcast from A. So A is usable with any strides, while B is first packed, one block
of panels at a time: the block stays in the L2 cache as all of A's rows pass over it. A small B whose rows
are whole vectors is used in place, if it is aligned or is passed over only a few times.
"""

from __future__ import annotations

import enum
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

_BITS = {"double": 64, "float": 32}
_BLOCK_DEPTH = 256
# Where A's columns lie this many bytes apart and meet this many panels, copying a tile's rows of A pays.
_FAR_BYTES = 512
_MANY_PANELS = 4
_SMALL_BYTES, _FEW_PASSES = 64 << 10, 2


class Outcome(enum.IntEnum):
    DONE = 0
    NO_WORKSPACE = 1  # for packing
    CANCELLED = 2


def symbol(element: str) -> str:
    """The kernel for "double" or "float": `C = A @ B`, or `C += A @ B` if `add`.

        i32 (ptr call, i64 m, i64 n, i64 k, ptr a, i64 a_row, i64 a_col, ptr b, i64 b_row, i64 b_col,
             ptr c, i64 c_row, i64 c_col, i1 add, i1 strong_zero)

    Strides count elements and may be anything, but C must not overlap A or B. With `strong_zero`, a product with a
    zero factor is 0 even against inf or NaN. The result is an `Outcome`.
    """
    return f"@adcc.matmul.f{_BITS[element]}"


def definitions(element: str, vector_bits: int, registers: int) -> dict[str, str]:
    """The kernel and its helpers, by symbol. They need workspace.ll and cancelling.ll, and declare no intrinsics."""
    rows, vectors = (8, 3) if registers >= 32 else (6, 2)
    plan = _Plan(element, vector_bits // _BITS[element], rows, vectors, wide=vector_bits >= 512)
    tiles = [_tile(plan, count) for count in range(1, vectors + 1)]
    functions = [_entry(plan), _block(plan), _pack(plan), *tiles, _finish(plan)]
    return {function.name: function.text() for function in functions}


@dataclass(frozen=True)
class _Plan:
    """The shape of the largest tile. A `wide` unit (AVX-512) has free masked stores and a large L2 cache."""

    element: str
    lanes: int
    rows: int
    vectors: int
    wide: bool

    @property
    def element_bytes(self) -> int:
        return _BITS[self.element] // 8

    @property
    def vector(self) -> str:
        return f"<{self.lanes} x {self.element}>"

    @property
    def mask(self) -> str:
        return f"<{self.lanes} x i1>"

    @property
    def panel_width(self) -> int:
        return self.vectors * self.lanes

    @property
    def block_width(self) -> int:
        block_bytes = (384 if self.wide else 192) * 1024
        return block_bytes // (_BLOCK_DEPTH * self.element_bytes)

    @property
    def padded_rows(self) -> int:
        return self.rows + -self.rows % self.lanes

    def name(self, helper: str) -> str:
        return f"{symbol(self.element)}.{helper}"

    def intrinsic(self, name: str) -> str:
        return f"@llvm.{name}.v{self.lanes}f{_BITS[self.element]}"


_Operand = str | int


class _Function:
    """A function under construction. Methods emit instructions and return the name of the result."""

    def __init__(self, plan: _Plan, result: str, name: str, parameters: str) -> None:
        self.plan = plan
        self.name = name
        # optsize keeps LLVM from unrolling and vectorising loops that are already as they should be.
        self._head = [f"define internal {result} {name}({parameters}) noinline nounwind optsize {{"]
        self._body: list[str] = []

    def text(self) -> str:
        return "\n".join([*self._head, *self._body, "}\n"])

    def do(self, instruction: str) -> None:
        self._body.append(f"  {instruction}")

    def let(self, instruction: str) -> str:
        name = f"%v{len(self._body)}"
        self.do(f"{name} = {instruction}")
        return name

    def variable(self, type: str) -> str:
        name = f"%slot{len(self._head)}"
        self._head.append(f"  {name} = alloca {type}, align 64")
        return name

    @contextmanager
    def when(self, condition: str) -> Iterator[None]:
        label = f"if{len(self._body)}"
        self._body += [f"  br i1 {condition}, label %{label}, label %{label}.end", f"{label}:"]
        yield
        self._body += [f"  br label %{label}.end", f"{label}.end:"]

    @contextmanager
    def loop(self, stop: _Operand, step: _Operand = 1) -> Iterator[str]:
        counter, label = self.variable("i64"), f"loop{len(self._body)}"
        self._body += [f"  store i64 0, ptr {counter}", f"  br label %{label}", f"{label}:"]
        index = self.let(f"load i64, ptr {counter}")
        with self.when(self.test("slt", index, stop)):
            yield index
            self.do(f"store i64 {self.integer('add nsw', index, step)}, ptr {counter}")
            self.do(f"br label %{label}")

    @contextmanager
    def pieces(self, extent: _Operand, size: _Operand) -> Iterator[tuple[str, str]]:
        """Loops over the start and length of each piece of an extent; only the last may be short."""
        with self.loop(extent, size) as start:
            yield start, self.minimum(self.integer("sub", extent, start), size)

    def integer(self, operation: str, left: _Operand, right: _Operand) -> str:
        return self.let(f"{operation} i64 {left}, {right}")

    def test(self, predicate: str, left: _Operand, right: _Operand) -> str:
        return self.integer(f"icmp {predicate}", left, right)

    def both(self, left: str, right: str) -> str:
        return self.let(f"and i1 {left}, {right}")

    def select(self, condition: str, type: str, then: _Operand, otherwise: _Operand) -> str:
        return self.let(f"select i1 {condition}, {type} {then}, {type} {otherwise}")

    def minimum(self, left: _Operand, right: _Operand) -> str:
        return self.let(f"call i64 @llvm.smin.i64(i64 {left}, i64 {right})")

    def magnitude(self, stride: str) -> str:
        return self.let(f"call i64 @llvm.abs.i64(i64 {stride}, i1 false)")

    def whole_vectors(self, count: str) -> str:
        """`count` rounded up to a multiple of the lanes."""
        return self.integer("and", self.integer("add", count, self.plan.lanes - 1), -self.plan.lanes)

    def at(self, pointer: str, index: _Operand, stride: _Operand = 1) -> str:
        offset = index if stride == 1 else self.integer("mul", index, stride)
        return self.let(f"getelementptr {self.plan.element}, ptr {pointer}, i64 {offset}")

    def lines(self, pointer: str, stride: str, present: str, wanted: int) -> list[str]:
        """Pointers to `wanted` rows or columns. Those beyond the `present` ones repeat the last, so need no test."""
        last = self.integer("sub", present, 1)
        return [pointer, *(self.at(pointer, self.minimum(index, last), stride) for index in range(1, wanted))]

    def load(self, type: str, pointer: str) -> str:
        return self.let(f"load {type}, ptr {pointer}, align {self.plan.element_bytes}")

    def store(self, type: str, value: str, pointer: str) -> None:
        self.do(f"store {type} {value}, ptr {pointer}, align {self.plan.element_bytes}")

    def load_vector(self, pointer: str, mask: str | None = None) -> str:
        plan = self.plan
        if mask is None:
            return self.load(plan.vector, pointer)
        operands = f"ptr align {plan.element_bytes} {pointer}, {plan.mask} {mask}, {plan.vector} zeroinitializer"
        return self.let(f"call {plan.vector} {plan.intrinsic('masked.load')}.p0({operands})")

    def store_vector(self, value: str, pointer: str, mask: str | None = None) -> None:
        plan = self.plan
        if mask is None:
            self.store(plan.vector, value, pointer)
        else:
            operands = f"{plan.vector} {value}, ptr align {plan.element_bytes} {pointer}, {plan.mask} {mask}"
            self.do(f"call void {plan.intrinsic('masked.store')}.p0({operands})")

    def first_lanes(self, count: str) -> str:
        """A mask of `count` lanes, at most all."""
        bits = self.integer("sub", self.integer("shl", 1, count), 1)
        narrow = self.let(f"trunc i64 {bits} to i{self.plan.lanes}")
        return self.let(f"bitcast i{self.plan.lanes} {narrow} to {self.plan.mask}")

    def shuffle(self, lanes: int, left: str, right: str, picks: list[int]) -> str:
        type, indices = f"<{lanes} x {self.plan.element}>", ", ".join(f"i32 {pick}" for pick in picks)
        return self.let(f"shufflevector {type} {left}, {type} {right}, <{len(picks)} x i32> <{indices}>")

    def broadcast(self, pointer: str) -> str:
        plan = self.plan
        scalar = self.load(plan.element, pointer)
        first = self.let(f"insertelement {plan.vector} poison, {plan.element} {scalar}, i64 0")
        return self.shuffle(plan.lanes, first, "poison", [0] * plan.lanes)

    def multiply_add(self, *operands: str) -> str:
        typed = ", ".join(f"{self.plan.vector} {operand}" for operand in operands)
        return self.let(f"call {self.plan.vector} {self.plan.intrinsic('fmuladd')}({typed})")

    def any_nan(self, vectors: list[str]) -> str:
        plan, found = self.plan, "zeroinitializer"
        # One comparison tests two vectors.
        for left, right in zip(vectors[: (len(vectors) + 1) // 2], reversed(vectors), strict=False):
            unordered = self.let(f"fcmp uno {plan.vector} {left}, {right}")
            found = self.let(f"or {plan.mask} {found}, {unordered}")
        return self.let(f"call i1 @llvm.vector.reduce.or.v{plan.lanes}i1({plan.mask} {found})")


def _entry(plan: _Plan) -> _Function:
    """Orients the product, gets the packing space, and loops over the blocks of B."""
    parameters = (
        "ptr %call, i64 %m, i64 %n, i64 %k, ptr %a, i64 %a_row, i64 %a_col, ptr %b, i64 %b_row, i64 %b_col, "
        "ptr %c, i64 %c_row, i64 %c_col, i1 %add, i1 %strong_zero"
    )
    f = _Function(plan, "i32", symbol(plan.element), parameters)
    with f.when(f.test("eq", f.minimum("%m", "%n"), 0)):
        f.do(f"ret i32 {Outcome.DONE}")

    # Vectors run along the rows of C, so a column-major C is computed as C.T = B.T @ A.T.
    transpose = f.both(f.test("eq", "%c_row", 1), f.test("ne", "%c_col", 1))

    def oriented(type: str, first: str, second: str) -> tuple[str, str]:
        return f.select(transpose, type, second, first), f.select(transpose, type, first, second)

    m, n = oriented("i64", "%m", "%n")
    a, b = oriented("ptr", "%a", "%b")
    a_row, b_col = oriented("i64", "%a_row", "%b_col")
    a_col, b_row = oriented("i64", "%a_col", "%b_row")
    c_row, c_col = oriented("i64", "%c_row", "%c_col")

    in_place = _needs_no_packing(f, m, n, b, b_row, b_col)
    deepest = f.minimum("%k", _BLOCK_DEPTH)
    widest = f.whole_vectors(f.minimum(n, plan.block_width))
    count = f.integer("mul", deepest, f.integer("add", widest, plan.padded_rows))
    packed_b = f.let(f"call ptr @adcc.allocate(ptr %call, i64 {f.integer('mul', count, plan.element_bytes)})")
    with f.when(f.let(f"icmp eq ptr {packed_b}, null")):
        f.do(f"ret i32 {Outcome.NO_WORKSPACE}")
    packed_a = f.at(packed_b, deepest, widest)

    # An empty sum still takes one pass, in which C is set to zero.
    passes = f.let("call i64 @llvm.smax.i64(i64 %k, i64 1)")
    with f.pieces(n, plan.block_width) as (column, width), f.loop(passes, _BLOCK_DEPTH) as step:
        depth = f.minimum(f.integer("sub", "%k", step), _BLOCK_DEPTH)
        corner = f.at(f.at(b, step, b_row), column, b_col)
        with f.when(f.let(f"xor i1 {in_place}, true")), f.pieces(width, plan.panel_width) as (start, columns):
            _call_pack(f, f.at(packed_b, start, depth), f.at(corner, start, b_col), depth, columns, b_row, b_col)
        add = f.let(f"or i1 %add, {f.test('ne', step, 0)}")
        f.do(
            f"call void {plan.name('block')}(i64 {m}, i64 {width}, i64 {depth}, "
            f"ptr {f.at(a, step, a_col)}, i64 {a_row}, i64 {a_col}, "
            f"ptr {f.select(in_place, 'ptr', corner, packed_b)}, i64 {f.select(in_place, 'i64', b_row, 0)}, "
            f"ptr {f.at('%c', column, c_col)}, i64 {c_row}, i64 {c_col}, i1 {add}, i1 %strong_zero, ptr {packed_a})"
        )
        _poll(f, f.integer("lshr", f.integer("mul", m, f.integer("mul", width, f.integer("or", depth, 1))), 2))
    f.do(f"call void @adcc.release(ptr %call, ptr {packed_b})")
    f.do(f"ret i32 {Outcome.DONE}")
    return f


def _poll(f: _Function, work: str) -> None:
    place = f.let("getelementptr %adcc.call, ptr %call, i64 0, i32 13")
    fuel = f.integer("sub", f.load("i64", place), work)
    f.store("i64", fuel, place)
    with f.when(f.test("slt", fuel, 0)):
        free = f.let("call preserve_mostcc i1 @adcc.attend(ptr %call)")
        with f.when(f.let(f"xor i1 {free}, true")):
            f.do(f"ret i32 {Outcome.CANCELLED}")


def _needs_no_packing(f: _Function, m: str, n: str, b: str, b_row: str, b_col: str) -> str:
    plan = f.plan

    def is_multiple(number: str, unit: int) -> str:
        return f.test("eq", f.integer("and", number, unit - 1), 0)

    whole = f.both(f.both(f.test("eq", b_col, 1), f.test("sgt", b_row, 0)), is_multiple(n, plan.lanes))
    address = f.let(f"ptrtoint ptr {b} to i64")
    aligned = f.both(is_multiple(address, plan.lanes * plan.element_bytes), is_multiple(b_row, plan.lanes))
    small = f.test("sle", f.integer("mul", "%k", b_row), _SMALL_BYTES // plan.element_bytes)
    few = f.test("sle", m, _FEW_PASSES * plan.rows)
    return f.both(f.both(whole, small), f.let(f"or i1 {aligned}, {few}"))


# A product with a block or a panel of B. For a block, a `b_row` of 0 says that it is packed. `spare` is room for a
# block's copy of A, or for the sums of a tile.
_PRODUCT = (
    "i64 %rows, i64 %columns, i64 %depth, ptr %a, i64 %a_row, i64 %a_col, ptr %b, i64 %b_row, "
    "ptr %c, i64 %c_row, i64 %c_col, i1 %add, i1 %strong_zero, ptr %spare"
)


def _block(plan: _Plan) -> _Function:
    """Multiplies all of A's rows by one block of panels, tile by tile."""
    f = _Function(plan, "void", plan.name("block"), _PRODUCT)
    sums = f.variable(f"[{plan.rows * plan.vectors} x {plan.vector}]")
    packed = f.test("eq", "%b_row", 0)
    scattered = f.test("sge", f.magnitude("%a_col"), _FAR_BYTES // plan.element_bytes)
    copy_a = f.both(scattered, f.test("sgt", "%columns", (_MANY_PANELS - 1) * plan.panel_width))
    with f.pieces("%rows", plan.rows) as (row, rows):
        in_place, c = f.at("%a", row, "%a_row"), f.at("%c", row, "%c_row")
        with f.when(copy_a):
            _call_pack(f, "%spare", in_place, "%depth", rows, "%a_col", "%a_row")
        a = f.select(copy_a, "ptr", "%spare", in_place)
        a_row = f.select(copy_a, "i64", 1, "%a_row")
        a_col = f.select(copy_a, "i64", f.whole_vectors(rows), "%a_col")
        with f.pieces("%columns", plan.panel_width) as (column, columns):
            tile = plan.name("tile1")
            for fewer in range(1, plan.vectors):
                tile = f.select(f.test("sgt", columns, fewer * plan.lanes), "ptr", plan.name(f"tile{fewer + 1}"), tile)
            b = f.at("%b", column, f.select(packed, "i64", "%depth", 1))
            b_row = f.select(packed, "i64", f.whole_vectors(columns), "%b_row")
            arguments = (
                f"i64 {rows}, i64 {columns}, i64 %depth, ptr {a}, i64 {a_row}, i64 {a_col}, "
                f"ptr {b}, i64 {b_row}, ptr {f.at(c, column, '%c_col')}, i64 %c_row, i64 %c_col, "
                f"i1 %add, i1 %strong_zero, ptr {sums}"
            )
            with f.when(f.let(f"call i1 {tile}({arguments})")):
                f.do(f"call void {plan.name('finish')}({arguments})")
    f.do("ret void")
    return f


def _tile(plan: _Plan, vectors: int) -> _Function:
    """Computes one tile into C; or, for the rare cases, leaves its sums in `spare` and returns true."""
    f = _Function(plan, "i1", plan.name(f"tile{vectors}"), _PRODUCT)
    cells = [(row, vector) for row in range(plan.rows) for vector in range(vectors)]
    slots = {cell: f.variable(plan.vector) for cell in cells}
    for slot in slots.values():
        f.store_vector("zeroinitializer", slot)
    a_rows = f.lines("%a", "%a_row", "%rows", plan.rows)
    with f.loop("%depth") as step:
        b_row, a_offset = f.at("%b", step, "%b_row"), f.integer("mul", step, "%a_col")
        b = [f.load_vector(f.at(b_row, vector * plan.lanes)) for vector in range(vectors)]
        for row in range(plan.rows):
            a = f.broadcast(f.at(a_rows[row], a_offset))
            for vector in range(vectors):
                slot = slots[row, vector]
                f.store_vector(f.multiply_add(a, b[vector], f.load_vector(slot)), slot)
    sums = {cell: f.load_vector(slot) for cell, slot in slots.items()}

    last_lanes = f.integer("sub", "%columns", (vectors - 1) * plan.lanes)
    storable = f.both(f.test("eq", "%c_col", 1), f.test("sge", f.magnitude("%c_row"), "%columns"))
    if not plan.wide:
        storable = f.both(storable, f.test("eq", last_lanes, plan.lanes))
    rare = f.variable("i1")
    f.store("i1", f.let(f"xor i1 {storable}, true"), rare)
    with f.when(f.both(storable, "%strong_zero")):
        f.store("i1", f.any_nan(list(sums.values())), rare)
    with f.when(f.load("i1", rare)):
        for (row, vector), value in sums.items():
            f.store_vector(value, f.at("%spare", row * plan.panel_width + vector * plan.lanes))
        f.do("ret i1 true")

    # All loads precede all stores, so that a repeated last row stores the same values again.
    masks = [*[None] * (vectors - 1), f.first_lanes(last_lanes) if plan.wide else None]
    c_rows = f.lines("%c", "%c_row", "%rows", plan.rows)
    targets = {(row, vector): (f.at(c_rows[row], vector * plan.lanes), masks[vector]) for row, vector in cells}
    with f.when("%add"):
        for cell in cells:
            f.store_vector(f.let(f"fadd {plan.vector} {sums[cell]}, {f.load_vector(*targets[cell])}"), slots[cell])
    for cell in cells:
        f.store_vector(f.load_vector(slots[cell]), *targets[cell])
    f.do("ret i1 false")
    return f


def _finish(plan: _Plan) -> _Function:
    """Moves a tile's sums from `spare` into a C of any layout, first redoing those that may have met 0 * inf."""
    f = _Function(plan, "void", plan.name("finish"), _PRODUCT)
    with f.loop("%rows") as row:
        sums = f.at("%spare", row, plan.panel_width)
        with f.when("%strong_zero"), f.loop("%columns", plan.lanes) as column:
            slot = f.at(sums, column)
            with f.when(f.any_nan([f.load_vector(slot)])):
                _guarded_sum(f, slot, f.at("%a", row, "%a_row"), f.at("%b", column))
        c = f.at("%c", row, "%c_row")
        with f.loop("%columns") as column:
            value, target = f.load(plan.element, f.at(sums, column)), f.at(c, column, "%c_col")
            total = f.variable(plan.element)
            f.store(plan.element, value, total)
            with f.when("%add"):
                f.store(plan.element, f.let(f"fadd {plan.element} {value}, {f.load(plan.element, target)}"), total)
            f.store(plan.element, f.load(plan.element, total), target)
    f.do("ret void")
    return f


def _guarded_sum(f: _Function, slot: str, a_row: str, b_strip: str) -> None:
    """Sums one vector of a tile into `slot`, skipping the products that have a zero factor."""
    plan = f.plan
    total = f.variable(plan.vector)
    f.store_vector("zeroinitializer", total)
    with f.loop("%depth") as step:
        a, b = f.broadcast(f.at(a_row, step, "%a_col")), f.load_vector(f.at(b_strip, step, "%b_row"))
        a_zero, b_zero = (f.let(f"fcmp oeq {plan.vector} {factor}, zeroinitializer") for factor in (a, b))
        skip, old = f.let(f"or {plan.mask} {a_zero}, {b_zero}"), f.load_vector(total)
        new = f.multiply_add(a, b, old)
        f.store_vector(f.let(f"select {plan.mask} {skip}, {plan.vector} {old}, {plan.vector} {new}"), total)
    f.store_vector(f.load_vector(total), slot)


def _call_pack(f: _Function, panel: str, source: str, depth: str, width: str, down: str, across: str) -> None:
    arguments = f"ptr {panel}, ptr {source}, i64 {depth}, i64 {width}, i64 {down}, i64 {across}"
    f.do(f"call void {f.plan.name('pack')}({arguments})")


def _pack(plan: _Plan) -> _Function:
    """Copies a `depth` by `width` matrix, with strides `down` and `across`, into rows of whole vectors."""
    parameters = "ptr %panel, ptr %source, i64 %depth, i64 %width, i64 %down, i64 %across"
    f = _Function(plan, "void", plan.name("pack"), parameters)
    pitch = f.whole_vectors("%width")

    @contextmanager
    def strips() -> Iterator[tuple[str, str, str]]:
        """Loops over the target, the source and the column count of each strip, one vector wide; then returns."""
        with f.pieces("%width", plan.lanes) as (column, count):
            yield f.at("%panel", column), f.at("%source", column, "%across"), count
        f.do("ret void")

    with f.when(f.test("eq", "%across", 1)), strips() as (target, source, count):
        for predicate, mask in (("eq", None), ("ne", f.first_lanes(count))):
            with f.when(f.test(predicate, count, plan.lanes)), f.loop("%depth") as step:
                row = f.at(source, step, "%down")
                f.store_vector(f.load_vector(row, mask), f.at(target, step, pitch))
                # The hardware does not foresee that later strips will want the rest of so many rows.
                f.do(f"call void @llvm.prefetch.p0(ptr {f.at(row, 128 // plan.element_bytes)}, i32 0, i32 2, i32 1)")

    side = 16 // plan.element_bytes
    with f.when(f.both(f.test("eq", "%down", 1), f.test("sge", "%depth", side))), strips() as (target, source, count):
        columns, last = f.lines(source, "%across", count, plan.lanes), f.integer("sub", "%depth", side)
        with f.loop("%depth", side) as start:
            step = f.minimum(start, last)  # a short last group overlaps the one before
            first_row = f.at(target, step, pitch)
            for index, row in enumerate(_load_transposed(f, [f.at(column, step) for column in columns], side)):
                f.store_vector(row, f.at(first_row, index, pitch))

    with strips() as (target, source, count), f.loop("%depth") as step:
        to_row, from_row = f.at(target, step, pitch), f.at(source, step, "%down")
        f.store_vector("zeroinitializer", to_row)
        with f.loop(count) as column:
            f.store(plan.element, f.load(plan.element, f.at(from_row, column, "%across")), f.at(to_row, column))
    return f


def _load_transposed(f: _Function, columns: list[str], side: int) -> list[str]:
    """Loads `side` elements, 128 bits, from a column per lane, and returns them as `side` rows.

    The loads put each 128-bit part in its place, so that only the cheap shuffles within such parts remain.
    """
    lanes = f.plan.lanes

    def join(parts: list[str]) -> str:
        if len(parts) == 1:
            return f.load(f"<{side} x {f.plan.element}>", parts[0])
        half = len(parts) // 2
        return f.shuffle(half * side, join(parts[:half]), join(parts[half:]), list(range(2 * half * side)))

    def interleave(left: str, right: str, start: int) -> str:
        picks = [lane - lane % side + start + lane % side // 2 + lane % 2 * lanes for lane in range(lanes)]
        return f.shuffle(lanes, left, right, picks)

    rows, half = [join(columns[index::side]) for index in range(side)], side // 2
    for _ in range(side.bit_length() - 1):
        rows = [interleave(rows[index], rows[index + half], start) for index in range(half) for start in (0, half)]
    return rows
