"""The C interface of the sparse modes, around the modules that `api/sparsity.py` describes."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from adcc.codegen.forward_wrappers import ForwardWrapper
from adcc.codegen.host import Place, Role
from adcc.codegen.layout import SEGMENTS, layout_of
from adcc.codegen.overlap import require_apart
from adcc.codegen.wrappers import Given, Held, spread
from adcc.ir.builder import Values
from adcc.ir.nodes import FALSE, ONE, TRUE, ZERO, Function, Value, integer
from adcc.ir.ops import Space, Status, failure
from adcc.ir.printer import print_module
from adcc.ir.signature import ArraySpec, Compiled, leaves
from adcc.ir.types import BOOL, F64, I32, I64, Buffer, Field, Record, Type, as_scalar, element_of

_INDICES, _WORDS = Buffer(I32), Buffer(I64)
_PUBLIC: dict[str, Type] = {
    **dict.fromkeys(("rows", "columns", "nonzeros"), I64),
    **dict.fromkeys(("row_starts", "column_indices"), _INDICES),
    "colours": I64,
    "exact": BOOL,
}
_INTERNAL: dict[str, Type] = {
    "targets": _INDICES,  # the bindings reorder them
    **dict.fromkeys(("id", "fingerprint", "passes"), I64),
    "wanted": Buffer(BOOL),
    **dict.fromkeys(("row_blocks", "column_blocks"), _WORDS),
    **dict.fromkeys(("colour_of", "groups", "sources"), _INDICES),
}
# `adcc_pattern` of runtime/adcc.h
PATTERN = Record("pattern", [*(Field(type, name=name) for name, type in (_PUBLIC | _INTERNAL).items()), SEGMENTS])
_FIELDS = {field.name: position for position, field in enumerate(PATTERN.fields)}
_CHANGED = failure(Status.PATTERN_CHANGED, "ValueError", "the pattern does not fit these arguments; find it again")


class SparseWrapper(ForwardWrapper):
    mode: str

    @classmethod
    def of(cls, mode: str, build: Callable[[SparseWrapper], None]) -> Callable[[Compiled, Mapping[str, str]], Function]:
        def make(compiled: Compiled, entries: Mapping[str, str]) -> Function:
            built = cls(compiled, entries, 0, ())
            built.mode = mode
            build(built)
            return Function(f"{mode}.{build.__name__}", built.b.region, compiled.signature.span)

        return make

    # The two functions of a mode

    def find(self) -> None:
        b = self.b
        # The pattern is the last parameter, but must be zeroed whichever check fails.
        pattern = self.pattern()
        b.fill_with_zeros(pattern, integer(layout_of(PATTERN).size))
        parameter = b.region.params.pop()
        arguments, seeds = self.arguments(), self.weights()
        wanted = self.by_leaf(b.region.add_param(Buffer(BOOL)))
        b.region.params.append(parameter)
        require_apart(b, self.parameters)

        operands = self.operands(arguments, seeds)
        found = self.call("search", [*operands, wanted])
        row_blocks, column_blocks = found[:3], found[3:6]
        colours, passes, *arranged = self.call("arrange", found)
        starts, indices, *plan = (arranged[at : at + 2] for at in range(0, len(arranged), 3))
        fields = {
            "rows": self.last(row_blocks),
            "columns": self.last(column_blocks),
            "nonzeros": self.last(starts),
            "row_starts": self.kept(starts),
            "column_indices": self.kept(indices),
            "colours": colours,
            "fingerprint": self.call("fingerprint", operands)[0],
            "passes": passes,
            "wanted": self.kept([wanted, b.op("sub", column_blocks[1], ONE)]),
            "row_blocks": self.kept(row_blocks),
            "column_blocks": self.kept(column_blocks),
            **dict(zip(("colour_of", "groups", "sources", "targets"), map(self.kept, plan), strict=True)),
            "segments": b.emit("take_tape", [], [Buffer(BOOL)])[0],
            "id": self.identity(),
        }
        for name, value in fields.items():
            b.store(pattern, ZERO, value, _FIELDS[name])

    def fill(self) -> None:
        """The function itself runs last, so that a pattern that does not fit leaves the arguments as they were."""
        b, arguments, results, seeds, pattern = self.b, self.arguments(), self.results(), self.weights(), self.pattern()
        held = {name: b.load(pattern, ZERO, position) for name, position in _FIELDS.items()}
        is_ours = b.op("eq", held["id"], self.identity())
        b.require(is_ours, Status.BAD_ARGUMENT, "the pattern is zeroed, freed, or from another function, mode or build")
        values = self.entries_of_matrix(held["nonzeros"])
        require_apart(b, self.parameters)

        operands = self.operands(arguments, seeds)
        b.branch(
            b.op("ne", self.call("fingerprint", operands)[0], held["fingerprint"]),
            lambda: self.require_covering(held, operands),
        )
        plan = [held[name] for name in ("column_blocks", "passes", "colour_of", "groups", "sources", "targets")]
        b.emit("call", [*operands, *plan, values], attr=self.entries[self.mode])

        changes = any(leaf.written or leaf.rebound for leaf in leaves(self.signature.arguments))
        prints = any(op.name == "print" for op in self.compiled.modes["primal"].walk())
        is_needed = TRUE if changes or prints else b.any(place.present for place in results)
        b.branch(is_needed, lambda: self.deliver(results, self.run("primal", spread(arguments))[0]))

    def require_covering(self, held: dict[str, Value], operands: Values) -> None:
        b = self.b
        b.check(b.op("not", held["exact"]), _CHANGED)
        found = self.call("search", [*operands, held["wanted"]])
        for (blocks, count, _), name in ((found[:3], "row_blocks"), (found[3:6], "column_blocks")):

            def compare(at: Value, blocks: Value = blocks, name: str = name) -> None:
                b.check(b.op("eq", b.load(blocks, at), b.load(held[name], at)), _CHANGED)

            b.loop(count, compare)
        old = [
            held["row_starts"],
            *[b.op("add", held["rows"], ONE)] * 2,
            held["column_indices"],
            *[held["nonzeros"]] * 2,
        ]
        b.check(self.call("covers", [*found[3:6], *old, *found[6:]])[0], _CHANGED)

    # Parameters

    def weights(self) -> list[Given]:
        return self.seeds() if self.mode == "sparse_hessian" else []

    def pattern(self) -> Value:
        pattern = self.b.region.add_param(Buffer(PATTERN))
        self.b.require_pointer("pattern", self.b.address(pattern), layout_of(PATTERN).alignment, FALSE)
        return pattern

    def entries_of_matrix(self, count: Value) -> Value:
        """It gets a descriptor, for the check of overlap."""
        b = self.b
        values, descriptor = b.region.add_param(Buffer(F64)), b.alloc(I64, [integer(2)], Space.STACK)
        b.require_pointer("values", b.address(values), F64.size, b.op("eq", count, ZERO))
        b.store(descriptor, ZERO, b.address(values))
        b.store(descriptor, ONE, count)
        self.parameters.append(Place("values", ArraySpec(F64, (None,)), Role.RESULT, b.address(descriptor), TRUE))
        return values

    def by_leaf(self, wanted: Value) -> Value:
        """From a flag for each active parameter, or null for all."""
        b = self.b

        def given(number: int) -> Values:
            return [b.load(wanted, integer(number))]

        def flags() -> Iterator[Value]:
            for number, parameter in enumerate(self.active_parameters):
                flag = b.branch(b.is_null(wanted), lambda: [TRUE], partial(given, number))
                yield from flag * sum(leaf.active for leaf in leaves(parameter.spec))

        found = list(flags())
        buffer = b.alloc(BOOL, [integer(len(found))], Space.STACK)
        for position, flag in enumerate(found):
            b.store(buffer, integer(position), flag)
        return buffer

    def operands(self, arguments: list[Held], seeds: list[Given]) -> list[Value]:
        """A seed that is more than numbers needs the shape of the result."""
        if not any(isinstance(leaf, ArraySpec) and leaf.active for leaf in leaves(self.signature.result)) or not seeds:
            return [*spread(arguments), *(value for seed in seeds for value in self.leaf(seed))]
        quiet = f"{self.mode}.quiet"
        outputs = self.run(quiet if quiet in self.entries else "primal", self.spared(arguments))[0]
        return [*spread(arguments), *self.whole_seeds(seeds, outputs)]

    # The rest

    def call(self, part: str, operands: Values) -> list[Value]:
        name = f"{self.mode}.{part}"
        return self.b.emit("call", operands, self.compiled.modes[name].entry.result_types, self.entries[name])

    def identity(self) -> Value:
        code = (print_module(module) for name, module in self.compiled.modes.items() if name.startswith(self.mode))
        digest = hashlib.sha256("\n".join([self.entries[self.mode], *code]).encode()).digest()
        return integer(int.from_bytes(digest[:8]) | 1)

    def last(self, array: Values) -> Value:
        return self.b.convert(self.b.load(array[0], self.b.op("sub", array[1], ONE)), I64)

    def kept(self, array: Values) -> Value:
        """A copy that the pattern owns."""
        b, (buffer, size, *_) = self.b, array
        type = as_scalar(element_of(buffer.type))
        copy = b.alloc(type, [size], Space.TAPE)
        b.copy(b.address(copy), b.address(buffer), b.bytes_of(type, size))
        return copy
