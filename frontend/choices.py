"""Code that needs a value at build time is traced once for each option of a choice."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from adcc.frontend.merging import branch
from adcc.frontend.tracer import Tracer
from adcc.frontend.values import NONE, Choice, Maybe, Val
from adcc.ir.nodes import Value, integer
from adcc.ir.types import I64


def select(t: Tracer, index: Value, options: Sequence[Val], use: Callable[[Val], Val | None] = lambda v: v) -> Val:
    """`use` of the option at an index that is in bounds. The result may be a `Conflict`."""

    def search(low: int, high: int) -> Val | None:
        middle = (low + high) // 2
        if middle == low:
            return use(options[low])
        below = t.b.op("lt", index, integer(middle))
        return branch(t, below, lambda: search(low, middle), lambda: search(middle, high))

    return search(0, len(options)) or NONE


def is_open(*values: Val) -> bool:
    return any(isinstance(value, Choice) for value in values)


def distribute(t: Tracer, values: Sequence[Val], use: Callable[..., Val | None], *, none: bool = False) -> Val:
    """`use(*values)` with the choices among them settled, and with `none`, whether each is None too."""
    for position, value in enumerate(values):

        def settled(option: Val, position: int = position) -> Val:
            return distribute(t, [*values[:position], option, *values[position + 1 :]], use, none=none)

        if isinstance(value, Choice):
            return select(t, value.tag, value.options, settled)
        if none and isinstance(value, Maybe):
            return select(t, t.b.convert(value.flag, I64), [value.otherwise, value.value], settled)
    return use(*values) or NONE
