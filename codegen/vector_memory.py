"""Loads, stores and accumulations of several lanes. At least one lane is active, or has been in an earlier step."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from adcc.codegen.arithmetic import Arithmetic, Term
from adcc.codegen.assembly import llvm_type, vector_of
from adcc.codegen.layout import layout_of
from adcc.codegen.memory import accessed_type, address, from_memory, memory_type, to_memory
from adcc.codegen.vector_plan import Access, Pattern
from adcc.ir.nodes import Op
from adcc.ir.types import I64, as_scalar

if TYPE_CHECKING:
    from adcc.codegen.emitter import Emitter


class VectorAccess:
    """One operation, at the given vector of indices. The emitter knows the index of the first lane."""

    def __init__(self, emitter: Emitter, op: Op, access: Access, indices: str, lanes: int, mask: str | None) -> None:
        self.emitter, self.code, self.op, self.access = emitter, emitter.code, op, access
        self.indices, self.lanes, self.mask = indices, lanes, mask
        self.type = as_scalar(accessed_type(op))
        self.arithmetic = Arithmetic(self.code, self.type, lanes, mask)
        self.stored, self.tag = memory_type(self.type, lanes), emitter.tag(op)
        self.alignment = f"align {layout_of(self.type).size}"

    def load(self) -> str:
        code, pattern = self.code, self.access.pattern
        if pattern is Pattern.WINDOW:
            return self._load_window()
        if pattern is Pattern.STRIDED and not self.mask:
            return self._load_strided()
        if pattern is Pattern.STRETCHED:
            fixed, adjacent = lambda: [self._load_fixed()], lambda: [self._load_window()]
            return code.branch(self._is_broadcast(), [self.arithmetic.type], fixed, adjacent)[0]
        operands = f"{self._addresses()}, {self._typed_mask()}, {self.stored} zeroinitializer"
        gathered = code.let(f"call {self.stored} @llvm.masked.gather({operands}){self.tag}")
        return from_memory(code, self.type, gathered, self.lanes)

    def store(self, value: str) -> None:
        if self.access.pattern is Pattern.SCATTERED:
            operands = (
                f"{to_memory(self.code, self.type, value, self.lanes)}, {self._addresses()}, {self._typed_mask()}"
            )
            self.code.do(f"call void @llvm.masked.scatter({self.stored} {operands}){self.tag}")
        else:
            self._store_window(value)

    def accumulate(self, term: Term) -> None:
        arithmetic, pattern = self.arithmetic, self.access.pattern

        def adjacent() -> None:
            self._store_window(arithmetic.settle(arithmetic.term("add", [Term(self._load_window()), term])))

        def fixed() -> None:
            total = arithmetic.reduce("add", arithmetic.masked(arithmetic.settle(term), arithmetic.number(-0.0)))
            self.emitter.accumulate(self.op, self.emitter.address(self.op), Term(total))

        if pattern is Pattern.SCATTERED:
            self._accumulate_lanes(arithmetic.settle(term))
        elif pattern is Pattern.FOLDED:
            self._accumulate_folded(arithmetic.masked(arithmetic.settle(term), arithmetic.number(0)))
        elif pattern is Pattern.STRETCHED:
            self.code.branch(self._is_broadcast(), [], fixed, adjacent)
        else:
            (fixed if pattern is Pattern.FIXED else adjacent)()

    def _accumulate_folded(self, value: str) -> None:
        code, period = self.code, self.access.stride
        part, place = Arithmetic(code, self.type, period), self.emitter.address(self.op)
        total = code.let(f"load {part.type}, ptr {place}, {self.alignment}{self.tag}")
        for start in range(0, self.lanes, period):
            piece = code.shuffle(self.arithmetic.type, value, "poison", range(start, start + period))
            total = part.apply("add", total, piece)
        code.do(f"store {part.type} {total}, ptr {place}, {self.alignment}{self.tag}")

    def _is_broadcast(self) -> str:
        assert self.access.extent
        return self.code.let(f"icmp eq i64 {self.emitter.text(self.access.extent)}, 1")

    def _load_fixed(self) -> str:
        return self.arithmetic.splat(self.emitter.load(self.op))

    def _load_strided(self) -> str:
        """A load for each lane, which is several times faster than a gather on many CPUs."""
        assert self.access.distance
        code, integers, element = self.code, Arithmetic(self.code, I64), memory_type(self.type)
        distance, place, loaded = "0", self.emitter.address(self.op), "poison"
        for monomial, coefficient in self.access.distance.terms.items():
            factors = map(self.emitter.text, monomial)
            product = functools.reduce(functools.partial(integers.apply, "mul"), factors, str(coefficient))
            distance = integers.apply("add", distance, product)
        for lane in range(self.lanes):
            value = code.let(f"load {element}, ptr {place}{self.tag}")
            loaded = code.let(f"insertelement {self.stored} {loaded}, {element} {value}, i64 {lane}")
            place = address(code, self.op.operands[0].type, place, distance)
        return from_memory(code, self.type, loaded, self.lanes)

    def _typed_mask(self) -> str:
        return f"{self.arithmetic.truth} {self.mask or 'splat (i1 true)'}"

    def _addresses(self) -> str:
        buffer = self.op.operands[0]
        addresses = address(self.code, buffer.type, self.emitter.text(buffer), self.indices, self.op.attr, self.lanes)
        return f"{vector_of('ptr', self.lanes)} {self.alignment} {addresses}"

    def _accumulate_lanes(self, value: str) -> None:
        """One active lane after another, since several may add to the same element."""
        code, bits, buffer = self.code, f"i{self.lanes}", self.op.operands[0]
        vectors = [(llvm_type(self.op.operands[1].type), self.indices), (llvm_type(self.type), value)]
        slots = [code.slot(vector_of(element, self.lanes), 64) for element, _ in vectors]
        for slot, (element, vector) in zip(slots, vectors, strict=True):
            code.do(f"store {vector_of(element, self.lanes)} {vector}, ptr {slot}")

        def add_lowest(pending: str) -> list[str]:
            lane = self.arithmetic.lowest_lane(pending)
            index, addend = (
                code.let(f"load {element}, ptr " + code.let(f"getelementptr {element}, ptr {slot}, i64 {lane}"))
                for slot, (element, _) in zip(slots, vectors, strict=True)
            )
            self.emitter.accumulate(self.op, address(code, buffer.type, self.emitter.text(buffer), index), Term(addend))
            rest = code.let(f"and {bits} {pending}, " + code.let(f"sub {bits} {pending}, 1"))
            return [rest, code.let(f"icmp ne {bits} {rest}, 0")]

        code.repeat([bits], [code.let(f"bitcast {self._typed_mask()} to {bits}")], add_lowest, ["unroll.disable"])

    # A window is the stretch of memory from the lowest lane on, `stride` times as long as the vector.

    def _positions(self) -> list[int]:
        stride = self.access.stride
        return [abs(stride) * lane for lane in range(self.lanes)][:: 1 if stride > 0 else -1]

    def _window(self) -> tuple[str, str, str | None]:
        """Its type, its address, and its mask if it needs one."""
        element, stride = memory_type(self.type), self.access.stride
        start, width = self.emitter.address(self.op), abs(stride) * self.lanes
        if stride < 0:
            start = self.code.let(f"getelementptr {element}, ptr {start}, i64 {stride * (self.lanes - 1)}")
        if not self.mask and width == self.lanes:
            return self.stored, start, None
        mask = self._spread(self.arithmetic.truth, self.mask or "splat (i1 true)")
        return vector_of(element, width), start, f"{vector_of('i1', width)} {mask}"

    def _shuffle(self, type: str, vector: str, picks: list[int]) -> str:
        return vector if self.access.stride == 1 else self.code.shuffle(type, vector, "zeroinitializer", picks)

    def _spread(self, type: str, vector: str) -> str:
        """Each lane at its position in the window, and zeros between."""
        lane_at = {position: lane for lane, position in enumerate(self._positions())}
        width = abs(self.access.stride) * self.lanes
        return self._shuffle(type, vector, [lane_at.get(position, self.lanes) for position in range(width)])

    def _load_window(self) -> str:
        type, start, mask = self._window()
        if mask:
            place = f"ptr {self.alignment} {start}, {mask}"
            loaded = self.code.masked_load(type, place, self.tag, mask_varies=bool(self.mask))
        else:
            loaded = self.code.let(f"load {type}, ptr {start}, {self.alignment}{self.tag}")
        picked = self._shuffle(type, loaded, self._positions())
        return from_memory(self.code, self.type, picked, self.lanes)

    def _store_window(self, value: str) -> None:
        type, start, mask = self._window()
        spread = self._spread(self.stored, to_memory(self.code, self.type, value, self.lanes))
        if mask:
            self.code.do(
                f"call void @llvm.masked.store({type} {spread}, ptr {self.alignment} {start}, {mask}){self.tag}"
            )
        else:
            self.code.do(f"store {type} {spread}, ptr {start}, {self.alignment}{self.tag}")
