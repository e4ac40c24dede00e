"""What an `opaque` operation stands for: a function whose derivatives come from rules, and not from its body.

The operation reads all the memory that its operands lead to, writes those that its rule names, and may fail. Each
buffer among its results is new and is followed by its size. Passes leave it whole until `open_opaque` inlines it.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from adcc.ir.builder import Builder, Values
from adcc.ir.nodes import Module, Value

Positions = tuple[int, ...]


class Usage(NamedTuple):
    """How one operation is used in one mode, by the positions of its operands and results."""

    active: Positions
    active_results: Positions
    needs_primal: bool
    overwritten: Positions = ()  # by the operation, by later code, or by the caller between the halves
    overwritten_results: Positions = ()
    stale: Positions = ()  # those of `overwritten` that the reverse sweep cannot get back as they were


class Rule(ABC):
    """Each module that it gives has one entry, is not optimised, and shares no other function's name with another."""

    name: str
    plain: Module  # operands -> results
    written: Positions
    pure = False  # it cannot fail and has no effects, so it may be dropped or deferred
    shared = False  # it is never opened: `plain` is ready for code generation, and `name` tells it from all others

    @abstractmethod
    def halves(self, usage: Usage) -> tuple[Module, Module]:
        """The two below, where an adjoint is a scalar or a shadow. Raises a `CompileError` if there is no such rule.

        operands -> results, kept
        operands, results, kept, adjoints of the active results, shadows of the active buffers
            -> adjoints of the active scalars
        """

    @abstractmethod
    def tangents(self, usage: Usage) -> Module:
        """operands, tangents of the active ones -> results, tangents of the active results"""

    def visit_floats(self, b: Builder, operands: Values, visit: Callable[[Value, Value], None]) -> None:
        """Emits a `visit` to the buffer and the index of each float in the operands' views. Not for a shared rule."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return repr(self.name)
