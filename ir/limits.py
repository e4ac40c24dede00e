"""How large a model may be. Past these a build would take hours or all memory, so it is refused; see docs/limits.md."""

from __future__ import annotations

from typing import NamedTuple

from adcc.ir.source import CompileError, Span


class Ceiling(NamedTuple):
    most: int
    counted: str
    hint: str

    def require(self, count: int, span: Span | None = None) -> None:
        if count > self.most:
            raise self.error(span)

    def error(self, span: Span | None = None) -> CompileError:
        return CompileError(f"this is past the limit of {self.most:,} {self.counted}", span, hint=self.hint)


SOURCE = Ceiling(4_000_000, "bytes in a source file", "keep data in arrays that the module reads with np.load")
STEPS = Ceiling(
    2_000_000,
    "steps to translate an exported function",
    "calls, unrolled loops and nested derivatives multiply the code: write repeated work as a loop over an array",
)
SYNTAX_DEPTH = Ceiling(4_000, "levels of nested expressions and statements", "assign some parts to variables")
BRANCH_DEPTH = Ceiling(
    500,
    "levels of nested branches and loops",
    "each elif, and, or and early return adds a level: look the case up in an array, or use a loop",
)
CALL_DEPTH = Ceiling(200, "levels of nested calls", "use a loop; a generator that calls itself can append to a list")
DERIVATIVE_DEPTH = Ceiling(
    12, "levels of nested derivatives", "the depth of a recursion through grad, vjp or jvp must be known at build time"
)
COPIES = Ceiling(20_000, "copies of one function", "each call is compiled for itself: repeat it in a loop instead")
VERSIONS = Ceiling(
    100, "versions of a recursive function", "it changes its types at every level: keep ranks and lengths fixed"
)
UNROLLING = Ceiling(10_000, "copies of an unrolled loop's body", "loop over an array, or over a list of like items")
UNPACKING = Ceiling(10_000, "items unpacked from an array or an iterator", "pass the sequence itself")
PARTS = Ceiling(1_000_000, "parts in a tuple, list, dict or object of fixed structure", "use an array")
LEAVES = Ceiling(1_000, "numbers and arrays in an exported type", "use an array or a list")
RANK = Ceiling(32, "axes of an array", "merge some axes")
TABLE = Ceiling(20_000_000, "elements in a module-level array", "pass it as an argument of type Const[...]")
