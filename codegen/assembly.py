"""Writes LLVM IR as text: types, constants, the globals of a library and the blocks of a function."""

from __future__ import annotations

import contextlib
import itertools
import struct
from collections.abc import Callable, Iterator, Sequence
from importlib.resources import files

from adcc.codegen.target import Target
from adcc.ir.nodes import Const
from adcc.ir.types import BOOL, F32, F64, FLOATS, I32, I64, Buffer, Type

_TYPES = {BOOL: "i1", I32: "i32", I64: "i64", F32: "float", F64: "double"}

# Attribute groups: of code for the target, and of code that must run on any CPU.
TUNED, PLAIN = "#0", "#1"


def vector_of(element: str, lanes: int) -> str:
    """One lane is a plain scalar."""
    return element if lanes == 1 else f"<{lanes} x {element}>"


def llvm_type(type: Type, lanes: int = 1) -> str:
    return vector_of("ptr" if isinstance(type, Buffer) else _TYPES[type], lanes)


def literal(constant: Const, lanes: int = 1) -> str:
    if isinstance(constant.type, Buffer):
        text = "null"
    elif constant.type in FLOATS:
        text = f"0x{struct.pack('>d', constant.value).hex()}"
    else:
        text = str(constant.value).lower()
    return text if lanes == 1 else f"splat ({llvm_type(constant.type)} {text})"


def listed(element: str, items: Sequence[object]) -> str:
    """A constant vector."""
    return f"<{', '.join(f'{element} {item}' for item in items)}>"


_LONGEST_READABLE = 4096  # bytes of a constant; to escape all of them is much quicker
_ESCAPES = [chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:02X}" for byte in range(256)]


def quoted(data: bytes) -> str:
    return f'"{"".join(map(_ESCAPES.__getitem__, data))}"'


def global_name(name: str) -> str:
    return f"@{quoted(name.encode())}"


class Unit:
    """The globals and the metadata of one library. Its `variants` are itself and a unit for each upgrade of its CPU."""

    def __init__(self, target: Target, first: Unit | None = None) -> None:
        self.target = target
        self.globals: dict[str, str] = {}  # the text that declares or defines each symbol
        self._constants: dict[tuple[bytes, int], str] = first._constants if first else {}
        self._nodes: dict[str, str] = first._nodes if first else {}
        self.variants: list[Unit] = [self, *(Unit(upgrade, self) for upgrade in target.upgrades)]

    def include(self, definitions: dict[str, str]) -> None:
        """Add functions of the runtime, to be compiled for the target."""
        self.globals.update({symbol: with_attributes(text, TUNED) for symbol, text in definitions.items()})

    def include_file(self, symbol: str, name: str) -> None:
        """Add the file of the runtime that defines `symbol`, to be compiled for any CPU."""
        if symbol not in self.globals:
            self.globals[symbol] = with_attributes((files("adcc.runtime") / name).read_text(), PLAIN)

    def constant(self, data: bytes, alignment: int = 1) -> str:
        symbol = self._constants.setdefault((data, alignment), f"@constant.{len(self._constants)}")
        if symbol not in self.globals:
            text = quoted(data) if len(data) <= _LONGEST_READABLE else '"\\' + data.hex("\\") + '"'
            contents = f"[{len(data)} x i8] c{text}"
            self.globals[symbol] = f"{symbol} = private unnamed_addr constant {contents}, align {alignment}"
        return symbol

    def string(self, text: str) -> str:
        return self.constant(text.encode(errors="backslashreplace") + b"\0")

    def node(self, *operands: str) -> str:
        return self.described(f"!{{{', '.join(operands)}}}")

    def described(self, text: str) -> str:
        """The one node with this text."""
        return self._nodes.setdefault(text, f"!{len(self._nodes)}")

    def distinct(self, text: str) -> str:
        """A new node."""
        return self.described(f"distinct {text} ; {len(self._nodes)}")

    def loop_node(self, hints: Sequence[str]) -> str:
        """Each hint is the end of a name that starts with "llvm.loop.", and then any operands."""
        options = [self.node(f'!"llvm.loop.{name}"', *rest) for name, *rest in (hint.split(", ") for hint in hints)]
        name = f"!{len(self._nodes)}"
        self._nodes[f"distinct !{{{', '.join([name, *options])}}}"] = name
        return name

    def text(self) -> str:
        return "\n".join([*self.globals.values(), *(f"{name} = {node}" for node, name in self._nodes.items()), ""])


def with_attributes(text: str, group: str) -> str:
    """Gives an attribute group to each function that `text` defines."""
    return "\n".join(f"{line[:-1]}{group} {{" if line.startswith("define ") else line for line in text.split("\n"))


class Code:
    """The body of a function under construction. Values are their text, without a type."""

    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self.depth = 0  # of the branches and loops around the open block
        self.place: str | None = None  # the DILocation of each new instruction
        self._block = "entry"
        self._slots: list[str] = []
        self._lines: list[str] = []
        self._numbers = itertools.count()

    def define(self, symbol: str, heading: str) -> None:
        self.unit.globals[symbol] = "\n".join([f"define {heading} {{", "entry:", *self._slots, *self._lines, "}"])

    def do(self, instruction: str) -> None:
        self._lines.append(f"  {instruction}, !dbg {self.place}" if self.place else f"  {instruction}")

    def let(self, instruction: str) -> str:
        name = f"%v{next(self._numbers)}"
        self.do(f"{name} = {instruction}")
        return name

    def shuffle(self, type: str, first: str, second: str, picks: Sequence[int]) -> str:
        """The lanes of two vectors are numbered end to end."""
        order = f"{vector_of('i32', len(picks))} {listed('i32', picks)}"
        return self.let(f"shufflevector {type} {first}, {type} {second}, {order}")

    def masked_load(self, type: str, place: str, tag: str, *, mask_varies: bool = True) -> str:
        """`place` is the pointer and the mask. The other lanes are 0.

        LLVM 22 folds a `select` on the same mask into the load, and so moves that past stores. `freeze` hides it.
        """
        loaded = self.let(f"call {type} @llvm.masked.load({place}, {type} zeroinitializer){tag}")
        return self.let(f"freeze {type} {loaded}") if mask_varies else loaded

    def slot(self, type: str, alignment: int) -> str:
        """Memory in the function's frame."""
        name = f"%slot{next(self._numbers)}"
        self._slots.append(f"  {name} = alloca {type}, align {alignment}")
        return name

    def _labels(self, *names: str) -> list[str]:
        number = next(self._numbers)
        return [f"{name}{number}" for name in names]

    def _start(self, label: str) -> None:
        self._lines.append(f"{label}:")
        self._block = label

    def _fork(self, condition: str, then: str, otherwise: str, usually: bool) -> None:
        weights = ", !prof " + self.unit.node('!"branch_weights"', "i32 2000", "i32 1") if usually else ""
        self.do(f"br i1 {condition}, label %{then}, label %{otherwise}{weights}")

    @contextlib.contextmanager
    def _nested(self) -> Iterator[None]:
        self.depth += 1
        yield
        self.depth -= 1

    @contextlib.contextmanager
    def unless(self, condition: str) -> Iterator[None]:
        """A rare block, which must return."""
        passed, failed = self._labels("passed", "failed")
        self._fork(condition, passed, failed, usually=True)
        self._start(failed)
        with self._nested():
            yield
        self._start(passed)

    def branch(
        self,
        condition: str,
        types: Sequence[str],
        then: Callable[[], Sequence[str] | None],
        otherwise: Callable[[], Sequence[str] | None] = tuple,
        *,
        usually: bool = False,
    ) -> list[str]:
        *labels, join = self._labels("then", "else", "join")
        self._fork(condition, labels[0], labels[1], usually)
        incoming = []
        for label, build in zip(labels, (then, otherwise), strict=True):
            self._start(label)
            with self._nested():
                incoming.append([f"[{value}, %{self._block}]" for value in build() or ()])
            self.do(f"br label %{join}")
        self._start(join)
        return [self.let(f"phi {type} {a}, {b}") for type, a, b in zip(types, *incoming, strict=True)]

    def repeat(
        self,
        types: Sequence[str],
        firsts: Sequence[str],
        body: Callable[..., Sequence[str]],
        hints: Sequence[str],
    ) -> list[str]:
        """Run `body` at least once. It takes the carried values, and gives the next ones and whether to go on."""
        before, (head, after) = self._block, self._labels("loop", "after")
        self.do(f"br label %{head}")
        self._start(head)
        position = len(self._lines)
        currents = [self.let("phi") for _ in types]
        with self._nested():
            *nexts, again = body(*currents)
        for line, (type, first, next) in enumerate(zip(types, firsts, nexts, strict=True), position):
            self._lines[line] = (
                f"  {currents[line - position]} = phi {type} [{first}, %{before}], [{next}, %{self._block}]"
            )
        self.do(f"br i1 {again}, label %{head}, label %{after}, !llvm.loop {self.unit.loop_node(hints)}")
        self._start(after)
        return nexts

    def count(
        self,
        bounds: tuple[str, str, int],
        types: Sequence[str],
        firsts: Sequence[str],
        body: Callable[..., Sequence[str] | None],
        hints: Sequence[str],
    ) -> list[str]:
        """Loop over a start, stop and step whose range is not empty. `body` takes the index and the carried values."""
        start, stop, step = bounds

        def iterate(index: str, *currents: str) -> list[str]:
            nexts = body(index, *currents) or ()
            following = self.let(f"add nuw i64 {index}, {step}")
            return [following, *nexts, self.let(f"icmp ult i64 {following}, {stop}")]

        return self.repeat(["i64", *types], [start, *firsts], iterate, hints)[1:]
