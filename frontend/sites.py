"""Where lists, dicts and objects are made, and what the tracer has learnt about those from each place.

An object starts as a plain value, which costs nothing and joins freely. If it turns out to be changed, tracing starts
again with it in cells of the tracer's state, like variables. If it is also chosen at run time, it moves to memory.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from adcc.ir.source import CompileError, Span

if TYPE_CHECKING:
    from adcc.frontend.values import Val


@dataclass(frozen=True)
class Site:
    span: Span
    node: Hashable  # tells apart the sites of one call into the prelude

    @property
    def origin(self) -> Site:
        """The same for every caller."""
        return Site(replace(self.span, caller=None), self.node)


@dataclass(frozen=True)
class Frozen(Site):
    """Of an object that must not change."""

    why: str = "belongs to the module, whose values are frozen at build time"
    hint: str = "change a copy of it, or pass it as an argument"


class Passed(Site):
    """Of an argument, or a part of one."""


class Lent(Passed):
    """Of a list among the arguments, or an object in one. Its numbers can be changed where they lie."""


@dataclass(frozen=True)
class Copied(Site):
    """A further site of a copy that stands for the object from the site `node`; see `outdating.py`."""

    home: object = field(default=None, compare=False)  # of that object, if it is in cells


Sites = frozenset[Site]


def anonymous(sites: Sites) -> Sites:
    """Without which objects of the module they are."""
    return frozenset(replace(site, node=None) if isinstance(site, Frozen) else site for site in sites)


def either(a: Sites, b: Sites) -> Sites:
    """Of an object that is one of two. If they differ it has no identity, so a third changes nothing."""
    return a | b if len(a | b) < 2 else anonymous(a | b)


class Restart(Exception):
    """Tracing must start again, with the objects from `sites` in cells, or in memory that has room for `layout`."""

    def __init__(self, sites: Sites, otherwise: CompileError, layout: Val | None = None) -> None:
        self.sites, self.layout = sites, layout
        self.otherwise = otherwise  # reported if that has been tried, or cannot be done


@dataclass
class Placements:
    changed: set[Site] = field(default_factory=set)  # origins
    doubted: set[Site] = field(default_factory=set)  # origins for which `heap.new` takes no guess
    layouts: dict[Site, Val] = field(default_factory=dict)  # the form of the objects that lie in memory
