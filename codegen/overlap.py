"""The check that no memory which a call writes overlaps any other that the host passed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from adcc.codegen.host import Host, Place, Role
from adcc.codegen.layout import parts, spec_layout
from adcc.ir.nodes import ONE, ZERO, Value, integer
from adcc.ir.ops import Space, Status
from adcc.ir.signature import ArraySpec, ListSpec, ScalarSpec, Spec, TupleSpec, declared_leaves
from adcc.ir.types import I64

_MOST_PAIRS = 256  # to compare one by one; beyond that, sorting takes less code and less time
_WORDS = 3  # of a span in runtime/spans.ll


class _Span(NamedTuple):
    start: Value
    end: Value  # 0 if it is empty
    refusal: str  # "" if it is only read


def require_apart(b: Host, parameters: Sequence[Place]) -> None:
    structs = _struct_spans(b, parameters)
    places = [part for parameter in parameters for part in b.parts(parameter)]
    spans = structs + [_span(b, place) for place in places if isinstance(place.spec, ArraySpec)]
    lists = [place for place in places if isinstance(place.spec, ListSpec)]
    written = [span for span in spans if span.refusal]
    if not lists and len(written) * len(spans) <= _MOST_PAIRS:
        _compare_pairs(b, written, [span for span in spans if not span.refusal])
    elif written or any(map(_may_be_written, lists)):
        _sort_and_search(b, spans, lists)


def _struct_spans(b: Host, parameters: Sequence[Place]) -> list[_Span]:
    """Of the arguments' own structs. They matter only if a field of some struct is assigned."""
    arguments = [place for place in parameters if place.role is Role.ARGUMENT]
    if not any(_assigns(place.spec) for place in arguments):
        return []
    return [
        _Span(
            place.address,
            b.op("add", place.address, integer(spec_layout(place.spec).size)),
            f"a field of {place.name} is assigned, so it must not overlap another argument"
            * any(leaf.rebound for leaf in declared_leaves(place.spec)),
        )
        for place in arguments
        if isinstance(place.spec, TupleSpec)
    ]


def _assigns(spec: Spec) -> bool:
    return any(leaf.rebound or (isinstance(leaf, ScalarSpec) and leaf.written) for leaf in declared_leaves(spec))


def _may_be_written(place: Place) -> bool:
    if place.role is Role.ARGUMENT:
        return any(leaf.written for leaf in declared_leaves(place.spec))
    return place.role is not Role.SEED


def _is_written(place: Place) -> bool:
    """Of an array's elements, or of a list's own items: not of what they point to."""
    if not isinstance(place.spec, ListSpec) or place.role not in (Role.ARGUMENT, Role.SHADOW):
        return _may_be_written(place)
    scalars = [part.spec for part in parts(place.spec.item) if isinstance(part.spec, ScalarSpec)]
    return any(scalar.active if place.role is Role.SHADOW else scalar.written for scalar in scalars)


def _span(b: Host, place: Place) -> _Span:
    found, kind = b.descriptor(place), "argument" if isinstance(place.spec, ListSpec) else "array"
    end = b.op("select", b.op("eq", found.size, ZERO), ZERO, b.op("add", found.data, found.bytes))
    refusal = f"{place.name.replace('{}', 'i')} is written, so it must not overlap another {kind}"
    return _Span(found.data, end, refusal * _is_written(place))


def _compare_pairs(b: Host, written: list[_Span], read: list[_Span]) -> None:
    for position, (start, end, refusal) in enumerate(written):
        others = written[:position] + read
        meets = b.any(b.op("and", b.op("lt", start, other.end), b.op("lt", other.start, end)) for other in others)
        b.require(b.op("not", meets), Status.ALIASED, refusal)


def _sort_and_search(b: Host, spans: list[_Span], lists: list[Place]) -> None:
    """Sorts the written spans, which are often few, and looks each of the others up among them."""
    count, tags = b.cell(ZERO), dict[str, int]()

    def for_each(action: Callable[[_Span], None], *, written: bool) -> None:
        def consider(span: _Span) -> None:
            if bool(span.refusal) == written:
                b.branch(b.is_set(span.end), lambda: action(span))

        for span in spans:
            consider(span)
        for place in lists:
            if not written or _may_be_written(place):
                b.walk(place, lambda part, row: None if isinstance(part.spec, ScalarSpec) else consider(_span(b, part)))

    def tally(span: _Span) -> None:
        b.store(count, ZERO, b.op("add", b.load(count, ZERO), ONE))

    def record(span: _Span) -> None:
        first = b.op("mul", b.load(count, ZERO), integer(_WORDS))
        for offset, word in enumerate([span.start, span.end, integer(tags.setdefault(span.refusal, len(tags)))]):
            b.store(table, b.op("add", first, integer(offset)), word)
        tally(span)

    def search(span: _Span) -> None:
        (tag,) = b.emit("call", [table, total, span.start, span.end], [I64], "adcc.find_span")
        b.store(culprit, ZERO, b.op("max", b.load(culprit, ZERO), tag))

    if any(map(_may_be_written, lists)):
        for_each(tally, written=True)
        table = b.alloc(I64, [b.load(count, ZERO), integer(_WORDS)])
        b.store(count, ZERO, ZERO)
    else:
        table = b.alloc(I64, [integer(_WORDS * len(spans))], Space.STACK)
    for_each(record, written=True)
    total = b.load(count, ZERO)
    culprit = b.cell(b.emit("call", [table, total], [I64], "adcc.sort_spans")[0])
    for_each(search, written=False)
    found = b.load(culprit, ZERO)
    for refusal, tag in tags.items():
        b.require(b.op("ne", found, integer(tag)), Status.ALIASED, refusal)
