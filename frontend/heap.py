"""Making, reading and changing lists, dicts and objects, wherever `sites.py` has placed them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from adcc.frontend import columns, outdating
from adcc.frontend.forms import agree, join, promoted
from adcc.frontend.scopes import Home
from adcc.frontend.sites import Frozen, Lent, Placements, Restart, Site
from adcc.frontend.tracer import Cell, Tracer
from adcc.frontend.values import (
    DEAD,
    Boxed,
    Conflict,
    Mutable,
    Number,
    Object,
    Ref,
    Val,
    describe,
    parts,
    python_type,
)
from adcc.ir.nodes import ZERO
from adcc.ir.source import CompileError

_CONTENTS = "<contents>"  # the key of the one cell of a list or a dict
_MAX_LAYOUT_PARTS = 400
_LENT = "in a list among the arguments, only numbers and the elements of arrays can be changed"


def new(t: Tracer, value: Mutable, site: Site | None = None, *, will_change: bool = False) -> Mutable:
    """`will_change` is a guess, which saves a restart."""
    site, placements = site or _site_of(t, value), t.program.placements
    value = replace(value, sites=frozenset({site}))
    if site in placements.layouts:
        form = columns.element_form(value)
        if placements.layouts[site] is DEAD:
            placements.layouts[site] = form
        layout = placements.layouts[site]
        if not agree(join(layout, form), layout):
            raise columns.widening(Boxed(object, layout, (), (), ZERO, ZERO, ZERO, sites=value.sites), form)
        return replace(columns.boxed(t.b, layout, value), sites=value.sites)
    guessed = will_change and site.origin not in placements.doubted
    return _in_cells(t, value) if guessed or site.origin in placements.changed else value


def _site_of(t: Tracer, value: Mutable) -> Site:
    """A layout is of one class, but a place may make several, as a copy of a choice does."""
    with t.at_site(python_type(value)):
        return t.site


def _in_cells(t: Tracer, value: Mutable) -> Ref:
    ref = Ref(Home(t.frame.function), python_type(value), sites=value.sites)
    for key, item in (value.fields if isinstance(value, Object) else {_CONTENTS: value}).items():
        _set_cell(t, ref, key, item)
    return ref


def _set_cell(t: Tracer, ref: Ref, key: str, value: Val) -> None:
    ref.home.keys.add(key)
    t.state[Cell(ref.home, key)] = value


@contextlib.contextmanager
def under_construction(t: Tracer, empty: Mutable) -> Iterator[Ref]:
    """An object that may be changed freely, and may get new fields, until `finished` is called."""
    ref = _in_cells(t, replace(empty, sites=frozenset({_site_of(t, empty)})))
    ref.home.building = True
    yield ref
    ref.home.building = False


def finished(t: Tracer, ref: Ref) -> Mutable:
    (site,) = ref.sites
    if site.origin in t.program.placements.changed and site not in t.program.placements.layouts:
        return ref
    return new(t, taken(t, ref), site)


def taken(t: Tracer, ref: Ref) -> Mutable:
    """The contents, which are no longer kept in cells."""
    value = contents(t, ref)
    assert isinstance(value, Mutable)
    for key in ref.home.keys:
        t.state.pop(Cell(ref.home, key), None)
    ref.home.vacated = True
    return value


def contents(t: Tracer, value: Val) -> Val:
    """What a list, a dict or an object holds now. Any other value stands for itself."""
    if isinstance(value, Boxed):
        held = columns.read(t.b, value, ZERO)
    elif not isinstance(value, Ref):
        return value
    elif value.home.vacated:
        raise _stored_early(value)
    elif _CONTENTS in value.home.keys:
        held = t.bound(t.state[Cell(value.home, _CONTENTS)], f"this {value.cls.__name__}")
    else:
        names = tuple(name for name in sorted(value.home.keys) if Cell(value.home, name) in t.state)
        held = Object(tuple(t.state[Cell(value.home, name)] for name in names), names, value.cls)
    assert isinstance(held, Mutable)
    return replace(held, sites=value.sites)


def _stored_early(ref: Ref) -> Restart:
    """For one that was passed on while it was being built, and has left its cells since."""
    return Restart(ref.sites, CompileError("this object was stored before it was whole", hint="store it after"))


def require_changeable(target: Val) -> None:
    assert isinstance(target, Mutable)
    if isinstance(target, Ref) and target.home.vacated:
        raise _stored_early(target)
    if not isinstance(target, Ref | Boxed):
        raise Restart(target.sites, CompileError(f"this {describe(target)} cannot be changed", hint="change a copy"))


def update(t: Tracer, target: Val, old: Val, value: Val) -> None:
    """Replace the contents, which are `old`."""
    require_changeable(target)
    if isinstance(target, Boxed):
        if not agree(join(target.element, form := columns.element_form(value)), target.element):
            raise columns.widening(target, form)
        columns.write(t.b, target, ZERO, value, old)
    elif isinstance(target, Ref) and isinstance(value, Object) and isinstance(old, Object):
        for name, item in value.fields.items():
            if item is not old.fields.get(name):
                _set_cell(t, target, name, item)
    elif isinstance(target, Ref):
        _set_cell(t, target, _CONTENTS, value)
    assert isinstance(target, Mutable)
    outdating.outdate(t, target, old, value)


def lent_number(t: Tracer, old: Val, value: Val) -> Number:
    """`value`, to go in place of `old` in a list among the arguments."""
    if not (isinstance(old, Number) and isinstance(value, Number) and promoted((old, value)) is old.type):
        raise CompileError(
            _LENT, hint="keep the number's type; write into an array with `[...] =`; or return new values"
        )
    return Number(t.b.convert(value.ir, old.type), old.weak)


def learn(placements: Placements, restart: Restart) -> None:
    """Change the placements as asked, or raise the error that says why that will not help."""
    origins = {site.origin for site in restart.sites}
    is_stuck = restart.layout and any(isinstance(site, Frozen | Lent) for site in restart.sites)
    if is_stuck and not origins <= placements.doubted:  # the others may be empty lists, only guessed to change
        return placements.doubted.update(origins)
    before = set(placements.changed), dict(placements.layouts)
    for site in restart.sites:
        if isinstance(site, Frozen):
            raise CompileError(f"this changes an object that {site.why}", restart.otherwise.span, hint=site.hint)
        if isinstance(site, Lent) and (restart.layout or site.origin in placements.changed):
            raise CompileError(_LENT, restart.otherwise.span, hint="change a copy made with list(), and return it")
        placements.changed.add(site.origin)
        if restart.layout:
            layout = placements.layouts[site] = join(placements.layouts.get(site, DEAD), restart.layout)
            if isinstance(layout, Conflict) and layout.sites - placements.layouts.keys():  # what it holds must move too
                return learn(placements, Restart(layout.sites, restart.otherwise, DEAD))
            if isinstance(layout, Conflict) or _refers_to(layout, site):
                raise restart.otherwise
    if (before[0], before[1].keys()) != (placements.changed, placements.layouts.keys()):
        placements.layouts = dict.fromkeys(placements.layouts, DEAD)  # they hold the forms of objects that have moved
    elif all(agree(layout, before[1][site]) for site, layout in placements.layouts.items()):
        raise restart.otherwise


def _refers_to(layout: Val, site: Site) -> bool:
    """Whether a layout would have to hold itself, as that of a linked list would."""
    inner = list(parts(layout))
    return len(inner) > _MAX_LAYOUT_PARTS or any(isinstance(part, Boxed) and site in part.sites for part in inner)
