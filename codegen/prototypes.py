"""The C functions of each mode, as data: the header declares them, and its C++ layer wraps them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from adcc.codegen.identifiers import Scope, identifier
from adcc.codegen.modes import MODES
from adcc.codegen.naming import FunctionNames
from adcc.ir.signature import ScalarSpec, Signature, Spec, TupleSpec, is_active, is_changed, leaves

_WIDTH = 120


class Passing(Enum):
    VALUE = auto()  # a number, by value
    IN = auto()
    WRITTEN = auto()  # a const descriptor, whose elements are written
    IN_OUT = auto()
    OUT = auto()
    RETURNED = auto()  # the result, if it is a number
    HELD = auto()  # a tape or a pattern that is read
    MADE = auto()  # one that is filled in, for the caller to free
    WANTED = auto()  # a flag for each active parameter
    ENTRIES = auto()  # of a sparse matrix


_CONST = (Passing.IN, Passing.WRITTEN, Passing.HELD, Passing.WANTED)


class Argument(NamedTuple):
    passing: Passing
    type: str
    name: str
    borrowed: bool = False  # a tape may point into it

    @property
    def declaration(self) -> str:
        return (
            f"{'const ' * (self.passing in _CONST)}{self.type} {'*' * (self.passing is not Passing.VALUE)}{self.name}"
        )


class Prototype(NamedTuple):
    """Of a function that takes a context and these arguments, and returns a status."""

    symbol: str
    about: str
    arguments: list[Argument]


def is_sparse(signature: Signature) -> bool:
    return any(MODES[mode].finder for mode in signature.modes)


def prototypes(names: FunctionNames, taken: Iterable[str]) -> Iterator[Prototype]:
    """No argument gets a name in `taken`."""
    signature, symbol, tape = names.function.signature, names.symbol, names.records[names.tape]
    fixed = ["ctx", "result", "seed", "tape", "t_result", *["pattern", "values", "wanted"] * is_sparse(signature)]
    scope = Scope([*taken, *fixed])
    c_names = [scope.new(identifier(parameter.name, "argument")) for parameter in signature.parameters]
    parameters = list(zip(signature.parameters, names.parameters, c_names, strict=True))
    given = [Argument(_passing(p.spec), types.value, name) for p, types, name in parameters]
    active = [
        (p.spec, types.derivative, name, scope.new(f"d_{name}")) for p, types, name in parameters if is_active(p.spec)
    ]
    gradients = [Argument(Passing.OUT, type, d_name) for _, type, _, d_name in active]
    shadows = [gradient._replace(passing=Passing.IN_OUT) for gradient in gradients]
    call, seed = given.copy(), []
    if signature.result and names.result:
        passing = Passing.RETURNED if isinstance(signature.result, ScalarSpec) else Passing.OUT
        call.append(Argument(passing, names.result.value, "result"))
        seed = [_read(signature.result, names.result.derivative, "seed")] if is_active(signature.result) else []
    written = [name for p, _, name in parameters if any(leaf.written or leaf.rebound for leaf in leaves(p.spec))]
    borrowed = [name for p, _, name in parameters if not p.modified_between and not isinstance(p.spec, ScalarSpec)]

    writes = f" Like every mode that runs it, it writes to {', '.join(written)}." if written else ""
    yield Prototype(symbol, f"The function itself.{writes}", call)
    if signature.has_grad:
        yield Prototype(f"{symbol}_grad", "Its value and gradient. Sets each d_.", call + gradients)
    about = "The function and its vector-Jacobian product. Each d_ is a shadow."
    yield Prototype(f"{symbol}_vjp", about, call + seed + shadows)
    afterwards = (
        f"The tape may point into {', '.join(borrowed)}: keep that data alive and unchanged."
        if borrowed
        else "Afterwards the arguments may be changed or freed."
    )
    yield Prototype(
        f"{symbol}_augmented",
        f"The first half of vjp. {afterwards}",
        [*(each._replace(borrowed=each.name in borrowed) for each in call), Argument(Passing.MADE, tape, "tape")],
    )
    yield Prototype(
        f"{symbol}_reverse",
        "The second half. It only reads the tape, so it can run many times and on any thread.",
        [Argument(Passing.HELD, tape, "tape"), *seed, *shadows],
    )

    finals = [
        Argument(Passing.OUT, type, scope.new(f"t_final_{name}")) for spec, type, name, _ in active if is_changed(spec)
    ]
    if seed:
        finals.insert(0, Argument(Passing.OUT, seed[0].type, "t_result"))
    groups = {
        "seed": seed,
        "tangents": [_read(spec, type, scope.new(f"t_{name}")) for spec, type, name, _ in active],
        "final_tangents": finals,
        "shadows": gradients,
        "matrices": [gradient._replace(type=str(names.matrix)) for gradient in gradients],
        "entries": [Argument(Passing.HELD, "adcc_pattern", "pattern"), Argument(Passing.ENTRIES, "double", "values")],
    }
    for mode in signature.modes:
        if MODES[mode].finder:
            found = [Argument(Passing.WANTED, "bool", "wanted"), Argument(Passing.MADE, "adcc_pattern", "pattern")]
            yield Prototype(
                f"{symbol}_{mode}_pattern",
                f"Finds the pattern for {mode}, and writes no argument. Its columns are the floats of\n"
                f"{', '.join(name for _, _, name, _ in active)}, end to end.\n"
                "`wanted` has a flag for each of these, or is NULL for all.",
                [*given, *seed * ("seed" in MODES[mode].groups), *found],
            )
        more = (argument for group in MODES[mode].groups for argument in groups[group])
        yield Prototype(f"{symbol}_{mode}", MODES[mode].about, [*call, *more])


def _passing(spec: Spec) -> Passing:
    """Of an argument of the model's function. A struct only points to what is written through it."""
    if isinstance(spec, ScalarSpec):
        return Passing.VALUE
    if any(leaf.rebound for leaf in leaves(spec)):
        return Passing.IN_OUT
    return (
        Passing.WRITTEN
        if not isinstance(spec, TupleSpec) and any(leaf.written for leaf in leaves(spec))
        else Passing.IN
    )


def _read(spec: Spec, type: str, name: str) -> Argument:
    return Argument(Passing.VALUE if isinstance(spec, ScalarSpec) else Passing.IN, type, name)


def wrapped(head: str, items: Iterable[str], tail: str, brackets: str = "()") -> str:
    """`head(items)tail`, on as many lines as it needs."""
    lines = [head + brackets[0]]
    indent = " " * (len(lines[0]) if len(head) < _WIDTH // 2 else 4 + len(head) - len(head.lstrip()))
    for item in items:
        if len(lines[-1]) + len(item) + 1 + len(tail) > _WIDTH:
            lines[-1:] = [lines[-1].rstrip(), indent]
        lines[-1] += f"{item}, "
    return "\n".join(lines).removesuffix(", ") + brackets[1] + tail
