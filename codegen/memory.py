"""Memory in LLVM IR: addresses, what may alias what, allocation and destruction."""

from __future__ import annotations

from collections.abc import Sequence

from adcc.codegen.assembly import PLAIN, Code, Unit, global_name, llvm_type, quoted, vector_of
from adcc.codegen.layout import layout_of
from adcc.codegen.recursion import has_stack
from adcc.ir.analysis.aliasing import Aliasing
from adcc.ir.analysis.escape import holds_buffers
from adcc.ir.nodes import Op, Value
from adcc.ir.ops import ACCESSES, Space
from adcc.ir.printer import records_in
from adcc.ir.types import BOOL, Buffer, Record, Type, element_of, stored_type

SHARED = "shared"  # for a thread of a team, the workspace of the call that waits for it
_DESTRUCTOR_FRAMES = 1024  # bytes, for those of a cycle of types
_ALLOCATORS = {
    SHARED: "allocate_shared",
    Space.WORKSPACE: "allocate",
    Space.TAPE: "allocate_tape",
    Space.RESULT: "allocate_result",
}


def memory_type(type: Type, lanes: int = 1) -> str:
    return vector_of("i8", lanes) if type is BOOL else llvm_type(type, lanes)


def from_memory(code: Code, type: Type, value: str, lanes: int = 1) -> str:
    return code.let(f"icmp ne {memory_type(type, lanes)} {value}, zeroinitializer") if type is BOOL else value


def to_memory(code: Code, type: Type, value: str, lanes: int = 1) -> str:
    if type is not BOOL:
        return value
    return code.let(f"zext {llvm_type(type, lanes)} {value} to {memory_type(type, lanes)}")


def accessed_type(access: Op) -> Type:
    return stored_type(access.operands[0].type, access.attr)


def element_size(buffer: Type) -> int:
    return layout_of(element_of(buffer)).size


def address(code: Code, type: Type, buffer: str, index: str, field: int | None = None, lanes: int = 1) -> str:
    """Of an element or its field; with several lanes of `index`, one address for each."""
    layout = layout_of(element_of(type))
    if field is not None and layout.offsets[field]:
        buffer = code.let(f"getelementptr i8, ptr {buffer}, i64 {layout.offsets[field]}")
    if index == "0":
        return buffer
    return code.let(f"getelementptr [{layout.size} x i8], ptr {buffer}, {vector_of('i64', lanes)} {index}")


class AliasTags:
    """Tells LLVM which accesses cannot meet, as type-based alias classes: roots that share a value share a class."""

    def __init__(self, unit: Unit, aliasing: Aliasing, name: str, exchanged: Sequence[Value] = ()) -> None:
        """The `exchanged` buffers are apart within a call, but may change places from one call to the next."""
        self._unit, self._aliasing = unit, aliasing
        self._top = unit.node(f"!{quoted(name.encode())}")  # accesses under different tops may alias
        self._parents: dict[Value, Value] = {}
        self._numbers: dict[Value, int] = {}
        buffers = {op.operands[0] for op in aliasing.module.walk() if op.name in ACCESSES}
        for roots in (aliasing.roots_of(exchanged), *map(aliasing.roots, buffers)):
            leaders = list(set(map(self._leader, roots)))
            self._parents.update(dict.fromkeys(leaders[1:], leaders[0]) if leaders else {})

    def _leader(self, root: Value) -> Value:
        while root in self._parents:
            root = self._parents[root]
        return root

    def of(self, access: Op) -> str:
        """What to append to the instruction."""
        root = next(iter(self._aliasing.roots(access.operands[0])), None)
        if root is None or root.made_by("pointer"):
            return ""
        number = self._numbers.setdefault(self._leader(root), len(self._numbers))
        return self._tag(f"class {number}, field {access.attr or 0}")

    def of_fuel(self) -> str:
        """For a poll, which touches none of the model's memory."""
        return self._tag("fuel")

    def _tag(self, name: str) -> str:
        kind = self._unit.node(f'!"{name}"', self._top, "i64 0")
        return f", !tbaa {self._unit.node(kind, kind, 'i64 0')}"


def byte_count(code: Code, buffer: Type, extents: Sequence[str]) -> str:
    """If it overflows, a count that no allocator accepts."""
    size = str(element_size(buffer))
    for extent in extents:
        pair = code.let(f"call {{ i64, i1 }} @llvm.umul.with.overflow(i64 {size}, i64 {extent})")
        product, overflow = (code.let(f"extractvalue {{ i64, i1 }} {pair}, {part}") for part in (0, 1))
        size = code.let(f"select i1 {overflow}, i64 -1, i64 {product}")
    return size


def allocate(code: Code, space: str | None, size: str) -> str:
    """Null on failure."""
    alignment = 16 if space == Space.TAPE else 64
    return code.let(f"call align {alignment} ptr @adcc.{_ALLOCATORS[space]}(ptr %call, i64 {size})")


def allocate_on_stack(code: Code, size: int) -> str:
    slot = code.slot(f"[{size} x i8]", 64 if size >= 64 else 16)
    code.do(f"call void @llvm.lifetime.start(ptr {slot})")  # nothing survives from the last iteration
    return slot


def clear(code: Code, buffer: str, size: str) -> None:
    code.do(f"call void @llvm.memset.p0.i64(ptr {buffer}, i8 0, i64 {size}, i1 false)")


class Destructors:
    """For each type of buffer, the function that releases one."""

    def __init__(self, unit: Unit, prefix: str) -> None:
        self._unit, self._prefix = unit, prefix
        self._symbols: dict[Record, str] = {}

    def release(self, code: Code, type: Type, buffer: str) -> None:
        record = element_of(type)
        symbol = self._symbol(record) if isinstance(record, Record) and holds_buffers(type) else "@adcc.release"
        code.do(f"call void {symbol}(ptr %call, ptr {buffer})")

    def _symbol(self, record: Record) -> str:
        if record not in self._symbols:
            symbol = self._symbols[record] = global_name(f"{self._prefix}release {len(self._symbols)} {record.name}")
            code = Code(self._unit)
            code.repeat(["ptr"], ["%first"], lambda buffer: self._destroy(code, record, buffer), ["unroll.disable"])
            code.do("ret void")
            code.define(symbol, f"internal void {symbol}(ptr %call, ptr %first) noinline optsize {PLAIN}")
        return self._symbols[record]

    def _destroy(self, code: Code, record: Record, buffer: str) -> list[str]:
        """Release `buffer`, and give the next link of its chain: recursion along that could overflow the stack."""
        type = Buffer(record)
        links = [field for field in record.buffer_fields if record.fields[field].type == type]

        def release_fields(index: str) -> None:
            for field in record.buffer_fields:
                held = code.let(f"load ptr, ptr {address(code, type, buffer, index, field)}")
                self.release(code, record.fields[field].type, held)

        def release_elements() -> list[str]:
            following = "null"
            if links:
                link = address(code, type, buffer, "0", links[-1])
                following = code.let(f"load ptr, ptr {link}")
                code.do(f"store ptr null, ptr {link}")
            count = code.let(f"udiv i64 {dying}, {element_size(type)}")
            code.count(("0", count, 1), [], [], release_fields, ["unroll.disable"])
            return [following]

        if _is_tree(record, links[-1:]):  # a block that is never released is forgotten when the call ends
            with code.unless(has_stack(code, _DESTRUCTOR_FRAMES)):
                code.do("ret void")
        dying = code.let(f"call i64 @adcc.dying_bytes(ptr %call, ptr {buffer})")
        (following,) = code.branch(code.let(f"icmp ne i64 {dying}, 0"), ["ptr"], release_elements, lambda: ["null"])
        code.do(f"call void @adcc.release(ptr %call, ptr {buffer})")
        return [following, code.let(f"icmp ne ptr {following}, null")]


def _is_tree(record: Record, chain: Sequence[int]) -> bool:
    """Whether it can hold its own type other than through the fields of its `chain`."""
    held = [record.fields[field].type for field in record.buffer_fields if field not in chain]
    return record in records_in(held)
