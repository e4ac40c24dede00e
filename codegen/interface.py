"""A library as its callers see it: the one description behind its C symbols, its header and its bindings."""

from __future__ import annotations

from dataclasses import dataclass

from adcc.ir.signature import Compiled


@dataclass(frozen=True)
class Interface:
    prefix: str  # a C identifier
    model: str  # the name of the source file
    build_id: str  # hexadecimal; differs between builds whose code differs
    functions: tuple[Compiled, ...]

    def symbol(self, function: Compiled, suffix: str = "") -> str:
        """The C name of a function, or with a suffix such as "grad" or "tape_free", of what belongs to it."""
        name = "".join(c if c.isascii() else f"u{ord(c):04x}" for c in function.signature.name)
        return "_".join(filter(None, (self.prefix, name, suffix)))
