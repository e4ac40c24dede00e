"""Where a list, a dict or an object is copied but CPython shares it, a change to it makes the copies unreadable."""

from __future__ import annotations

from dataclasses import dataclass, replace

from adcc.frontend.scopes import Home
from adcc.frontend.sites import Copied, Lent, Sites
from adcc.frontend.tracer import Cell, Tracer
from adcc.frontend.values import Boxed, Composite, Conflict, List, Mutable, Ref, Rows, Val, parts, with_parts
from adcc.ir.nodes import ZERO
from adcc.ir.source import CompileError


@dataclass(frozen=True)
class Outdated(Conflict):
    """In place of what a copy has missed."""

    change: str = ""  # its place

    def error(self, what: str) -> Exception:
        return CompileError(
            f"{what} is part of a copy that misses the change to its original at {self.change}",
            hint="read it before that change, or make the copy explicit with list(), dict() or copy.copy()",
        )


def stand_in(t: Tracer, original: Mutable) -> Sites:
    """The sites to add to a copy that stands for `original`."""
    home = original.home if isinstance(original, Ref) else None
    changing = [site for site in original.sites if isinstance(original, Ref | Boxed) or isinstance(site, Lent)]
    t.program.copied.update(changing)
    earlier = (site for site in original.sites if isinstance(site, Copied))
    return frozenset({*earlier, *(Copied(t.b.span, site, home) for site in changing)})


def tracked(t: Tracer, value: Val) -> Cell | None:
    """A cell for a copy that is read by and by, since `outdate` sees only what is in the state."""
    if not (isinstance(value, List | Rows) and any(isinstance(site, Copied) for site in value.sites)):
        return None
    t.state[cell := Cell(Home(t.frame.function), "copy")] = value
    return cell


def outdate(t: Tracer, target: Mutable, old: Val | None = None, new: Val | None = None) -> None:
    """After a change of its contents. If they keep their structure, the items that stay can still be read."""
    if not any(isinstance(site, Lent) or site in t.program.copied for site in target.sites):
        return
    if t.call_depth is not ZERO:  # the caller's copies are out of reach here
        t.program.rewritten.update(site for site in target.sites if not isinstance(site, Copied))
    home, missed = target.home if isinstance(target, Ref) else None, Outdated("", "", change=t.b.span.place)

    def is_copy(value: Val) -> bool:
        sites = value.sites if isinstance(value, Mutable) else ()
        return any(isinstance(site, Copied) and site.node in target.sites and site.home is home for site in sites)

    def marked(value: Val) -> Val:
        if not any(map(is_copy, parts(value))):
            return value
        if not isinstance(value, Composite):
            return missed
        if not is_copy(value):
            return with_parts(value, marked)
        if not (isinstance(old, Composite) and isinstance(new, Composite)):
            return missed
        if not _skeleton(value) == _skeleton(old) == _skeleton(new):
            return missed
        rows = zip(value.items, old.items, new.items, strict=True)
        return replace(value, items=tuple(marked(item) if was is now else missed for item, was, now in rows))

    t.state.update({cell: marked(value) for cell, value in t.state.items()})


def _skeleton(value: Composite) -> tuple[Composite, int]:
    return replace(value, items=()), len(value.items)
