"""What a build is asked for, beyond the model and the outputs."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    """Each is the option of `adcc build` with that name."""

    export: tuple[str, ...] = ()
    wrt: tuple[str, ...] | None = None
    modes: tuple[str, ...] = ()
    prefix: str | None = None
    cpu: str | None = None
    target: str | None = None
    link: tuple[str, ...] = ()
    casadi: bool = False
    debug: bool = False
