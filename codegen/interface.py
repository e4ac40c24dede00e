"""A library as its callers see it: the one description behind its C symbols, its header and its bindings."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass

from adcc.codegen.identifiers import RESERVED
from adcc.codegen.modes import suffixes
from adcc.ir.signature import Compiled

_FUNCTION_SUFFIXES = ("vjp", "augmented", "reverse", "tape", "tape_free", "tape_bytes")
_LIBRARY_SUFFIXES = ("context_use", "context_stack", "context_cancel", "context_resume", "context_free", "build_id")
_CALLED = re.compile(r"lgammaf?_r|clock_gettime|sched_(yield|getaffinity)|pthread_(?!.*_fn)\w+")  # by the runtime


@dataclass(frozen=True)
class Interface:
    prefix: str  # a C identifier
    model: str  # the name of the source file
    build_id: str  # hexadecimal; differs between builds whose code differs
    functions: tuple[Compiled, ...]

    def symbol(self, function: Compiled, suffix: str = "") -> str:
        """The C name of a function, or with a suffix such as "grad" or "tape_free", of what belongs to it."""
        return "_".join(filter(None, (self._stems[function.signature.name], suffix)))

    @property
    def symbols(self) -> set[str]:
        """All the names that the public interface fixes."""
        return self._own.union(*(_family(function, self.symbol(function)) for function in self.functions))

    @property
    def _own(self) -> set[str]:
        return {f"{self.prefix}_{suffix}" for suffix in _LIBRARY_SUFFIXES}

    @functools.cached_property
    def _stems(self) -> dict[str, str]:
        """A function whose C names are not free, such as `loss_grad` beside `loss`, has `_fn` added to its name."""
        stems, taken = {}, self._own
        waiting = [(function, _ascii(f"{self.prefix}_{function.signature.name}")) for function in self.functions]
        waiting.sort(key=lambda pair: (len(pair[1]), pair[0].signature.name))
        while waiting:
            function, stem = waiting.pop(0)
            family = _family(function, stem)
            if any(name in taken or RESERVED.fullmatch(name) or _CALLED.fullmatch(name) for name in family):
                waiting.append((function, f"{stem}_fn"))
            else:
                stems[function.signature.name] = stem
                taken |= family
        return stems


def _family(function: Compiled, stem: str) -> set[str]:
    signature = function.signature
    return {
        stem,
        *(f"{stem}_{end}" for end in (*_FUNCTION_SUFFIXES, *["grad"] * signature.has_grad, *suffixes(signature))),
    }


def _ascii(name: str) -> str:
    return re.sub(r"\W", lambda found: f"u{ord(found[0]):04x}", name, flags=re.ASCII)
