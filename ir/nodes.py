"""The IR: SSA values and operations in nested regions. `ops.py` lists the operations."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from adcc.ir.source import NOWHERE, Span
from adcc.ir.types import BOOL, F32, FLOATS, I64, Buffer, Type

if TYPE_CHECKING:
    from adcc.ir.intervals import Interval
    from adcc.ir.polynomial import Bounds, Polynomial

_serials = itertools.count()


def values_made() -> int:
    """A count that grows by one with each new value."""
    return next(_serials)


class Value:
    """The result of `op`, or else a parameter of `region`. Later values have higher serials."""

    __slots__ = ("bounds", "interval", "op", "polynomial", "region", "serial", "sources", "type")

    def __init__(self, type: Type, region: Region, op: Op | None = None) -> None:
        self.type, self.region, self.op = type, region, op
        self.serial = next(_serials)
        # Caches, for integers
        self.polynomial: Polynomial | None = None
        self.bounds: Bounds | None = None
        self.interval: Interval | None = None  # which a check may narrow
        self.sources: frozenset[Value] | None = None  # of a `broadcast`

    def made_by(self, *names: str) -> Op | None:
        return self.op if self.op is not None and self.op.name in names else None

    @property
    def span(self) -> Span:
        op = self.op or self.region.owner
        return NOWHERE if op is None else op.span

    def __repr__(self) -> str:
        return f"%{self.serial}:{self.type}"


class Const(Value):
    """A number, or a null buffer. Make one with `const`, so that equal constants are identical."""

    __slots__ = ("value",)

    def __init__(self, type: Type, value: Any) -> None:
        super().__init__(type, _EVERYWHERE)
        self.value = value

    def __repr__(self) -> str:
        return f"{self.value}:{self.type}"


class Op:
    __slots__ = ("attr", "name", "operands", "parent", "regions", "results", "span")

    def __init__(self, name: str, operands: list[Value], attr: Any, span: Span, parent: Region) -> None:
        self.name, self.operands, self.attr, self.span, self.parent = name, operands, attr, span, parent
        self.results: list[Value] = []
        self.regions: list[Region] = []

    @property
    def result(self) -> Value:
        return self.results[0]

    @property
    def body(self) -> Region:
        return self.regions[0]

    @property
    def is_loop(self) -> bool:
        return self.name in ("for", "while")

    @property
    def controls(self) -> list[Value]:
        """What decides whether a branch's or a loop's regions run, and how often."""
        return [self.operands[0], *self.body.yields[-1:] * (self.name == "while")] if self.regions else []

    def carried(self) -> list[Carried]:
        """The values that a `for` or `while` passes from each iteration to the next."""
        return list(map(Carried, self.operands[1:], self.body.params[1:], self.body.yields, self.results))

    def walk(self) -> Iterator[Op]:
        yield self
        for region in self.regions:
            yield from region.walk()

    def __repr__(self) -> str:
        return f"{self.results} = {self.name} {self.operands}"


class Carried(NamedTuple):
    first: Value
    current: Value
    next: Value
    last: Value


class Region:
    """A straight list of operations with one exit. `depth` counts the regions around it."""

    __slots__ = ("depth", "ops", "owner", "params", "yields")

    def __init__(self, owner: Op | None = None) -> None:
        self.owner = owner
        self.depth: int = 0 if owner is None else owner.parent.depth + 1
        self.params: list[Value] = []
        self.ops: list[Op] = []
        self.yields: list[Value] = []

    def add_param(self, type: Type) -> Value:
        self.params.append(Value(type, self))
        return self.params[-1]

    @property
    def repeats(self) -> bool:
        return self.owner is not None and self.owner.name in ("for", "while", "map")

    def walk(self) -> Iterator[Op]:
        """Every operation inside, in program order, each before its own regions."""
        pending = self.ops[::-1]
        while pending:
            op = pending.pop()
            yield op
            if op.regions:
                for region in reversed(op.regions):
                    pending += region.ops[::-1]

    def ancestry(self) -> Iterator[Region]:
        """This region, then those around it."""
        region = self
        while True:
            yield region
            if region.owner is None:
                return
            region = region.owner.parent


_EVERYWHERE = Region()


@dataclass(eq=False)
class Function:
    name: str
    body: Region = field(default_factory=Region)
    span: Span = NOWHERE

    @property
    def params(self) -> list[Value]:
        return self.body.params

    @property
    def result_types(self) -> list[Type]:
        return [value.type for value in self.body.yields]


@dataclass
class Module:
    """Functions that call each other by name. Only the `entries` are called from outside.

    An entry's buffer arguments do not overlap, unless they are only read.
    """

    functions: dict[str, Function]
    entries: tuple[str, ...]

    @property
    def entry(self) -> Function:
        """The first, and mostly the only one."""
        return self.functions[self.entries[0]]

    @property
    def is_debug(self) -> bool:
        return any(self.functions[name].span.watched for name in self.entries)

    def walk(self) -> Iterator[Op]:
        for function in self.functions.values():
            yield from function.body.walk()

    def users(self) -> Users:
        return {value: users for f in self.functions.values() for value, users in users_in(f.body).items()}


def const(type: Type, value: Any = 0) -> Const:
    """`value` rounded or wrapped to `type`; a buffer constant is null."""
    if isinstance(type, Buffer):
        return _interned(type, None, "")
    if type is F32:
        with np.errstate(over="ignore"):
            value = np.float32(value)
    if type in FLOATS:
        sign = "-" if math.copysign(1.0, value) < 0 else ""  # which `hex` leaves out for a NaN
        return _interned(type, None, sign + abs(float(value)).hex())  # as text, since 0.0 == -0.0 and NaN != NaN
    if type is BOOL:
        return _interned(type, bool(value), "")
    half = 1 << (8 * type.size - 1)
    return _interned(type, (int(value) + half) % (2 * half) - half, "")


@functools.cache
def _interned(type: Type, exact: int | None, hexadecimal: str) -> Const:
    return Const(type, float.fromhex(hexadecimal) if hexadecimal else exact)


@functools.lru_cache(maxsize=1024)
def integer(value: int) -> Const:
    return const(I64, value)


ZERO, ONE = integer(0), integer(1)
TRUE, FALSE = const(BOOL, True), const(BOOL, False)


def is_buffer(value: Value) -> bool:
    return isinstance(value.type, Buffer)


def is_float(value: Value) -> bool:
    return value.type in FLOATS


def uses(op: Op) -> Iterator[Value]:
    """What `op` and everything in its regions read."""
    for inner in op.walk():
        yield from inner.operands
        for region in inner.regions:
            yield from region.yields


def free_values(op: Op) -> list[Value]:
    """The values from outside `op` that it reads, without constants."""
    depth = op.parent.depth
    return [value for value in dict.fromkeys(uses(op)) if value.region.depth <= depth and not isinstance(value, Const)]


def captured_values(op: Op) -> list[Value]:
    """Those of its `free_values` that its regions read."""
    read = (v for region in op.regions for v in (*(u for inner in region.ops for u in uses(inner)), *region.yields))
    return [v for v in dict.fromkeys(read) if v.region.depth <= op.parent.depth and not isinstance(v, Const)]


Users = dict[Value, list[Op | Region]]


def users_in(region: Region) -> Users:
    """For each value, the operations that take it and the regions that yield it, once per use."""
    users: Users = {}
    regions = [region]
    for op in region.walk():
        regions += op.regions
        for operand in op.operands:
            users.setdefault(operand, []).append(op)
    for inner in regions:
        for value in inner.yields:
            users.setdefault(value, []).append(inner)
    return users
