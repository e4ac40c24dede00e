"""The notation of `np.einsum`, and the order in which to multiply its operands. All of it runs at build time.

An operand's axes are a *term*: a tuple with a label for each. The axes of an ellipsis have negative labels.
"""

from __future__ import annotations

import itertools
import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

Term = tuple[int, ...]
Terms = tuple[Term, ...]
_TYPICAL_EXTENT = 100  # of an axis that is not known at build time
_NOTATION = re.compile(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*")


def parse(subscripts: str, ranks: Sequence[int]) -> tuple[Terms, Term]:
    """The terms of the operands, and of the result."""
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    return parse_lists([_labels(text) for text in inputs.split(",")], _labels(output) if arrow else None, ranks)


def _labels(text: str) -> list[Any]:
    if not _NOTATION.fullmatch(text):
        raise ValueError(f"the subscripts {text!r} are not letters with at most one '...'")
    return [... if letter == "." else ord(letter) for letter in text.replace("...", ".")]


def parse_lists(inputs: Sequence[Any], output: Any, ranks: Sequence[int]) -> tuple[Terms, Term]:
    if len(inputs) != len(ranks):
        raise ValueError(f"there are subscripts for {len(inputs)} operands, but {len(ranks)} are given")
    if any(label is not ... and label < 0 for labels in inputs for label in labels):
        raise ValueError("a subscript cannot be negative")
    terms = tuple(_expanded(labels, rank - len(labels) + 1) for labels, rank in zip(inputs, ranks, strict=True))
    for number, (term, rank) in enumerate(zip(terms, ranks, strict=True)):
        if len(term) != rank:
            raise ValueError(f"operand {number} has {rank} axes, but {len(term)} subscripts")
    uses = Counter(itertools.chain(*terms))
    spread = sum(label < 0 for label in uses)
    if output is None:
        return terms, tuple(sorted(label for label in uses if label < 0 or uses[label] == 1))
    if spread and ... not in output:
        raise ValueError("the subscripts of the result need a '...' too")
    result = _expanded(output, spread)
    if len(set(result)) != len(result) or not uses.keys() >= set(result):
        raise ValueError("each subscript of the result must appear there once, and in an operand")
    return terms, result


def _expanded(labels: Sequence[Any], spread: int) -> Term:
    return tuple(itertools.chain(*(range(-spread, 0) if label is ... else [label] for label in labels)))


def distinct(*terms: Term) -> Term:
    return tuple(dict.fromkeys(itertools.chain(*terms)))


def among(term: Term, *others: Term) -> Term:
    return tuple(label for label in term if any(label in other for other in others))


def outside(term: Term, *others: Term) -> Term:
    return tuple(label for label in term if not any(label in other for other in others))


def places(term: Term, labels: Term) -> Term:
    return tuple(map(term.index, labels))


def product_term(terms: Terms, result: Term, pair: tuple[int, int]) -> Term:
    """The labels of a pair of operands that are needed after they have been multiplied."""
    others = [term for number, term in enumerate(terms) if number not in pair]
    return among(distinct(*(terms[number] for number in pair)), result, *others) if others else result


def best_pairs(terms: Terms, result: Term, extents: Sequence[tuple[int, int | None]]) -> tuple[tuple[int, int], ...]:
    """The pair of operands to multiply next. For three, it is all those that may be best, given what is not known."""
    sizes = {label: _TYPICAL_EXTENT if extent is None else extent for label, extent in extents}

    def size(*labels: Term) -> int:
        return math.prod(sizes[label] for label in distinct(*labels))

    def after(terms: Terms, pair: tuple[int, int]) -> Terms:
        return *(term for number, term in enumerate(terms) if number not in pair), product_term(terms, result, pair)

    def greedy(terms: Terms) -> tuple[int, int]:
        def growth(pair: tuple[int, int]) -> tuple[int, int]:
            left, right = terms[pair[0]], terms[pair[1]]
            return size(product_term(terms, result, pair)) - size(left) - size(right), size(left, right)

        return min(itertools.combinations(range(len(terms)), 2), key=growth)

    def cost(terms: Terms, pair: tuple[int, int]) -> int:
        """Of this step, and of greedy ones after it."""
        rest = after(terms, pair)
        return size(terms[pair[0]], terms[pair[1]]) + (cost(rest, greedy(rest)) if len(rest) > 1 else 0)

    costs = {pair: cost(terms, pair) for pair in itertools.combinations(range(len(terms)), 2)}
    best = [pair for pair in costs if costs[pair] == min(costs.values())]
    sums_something = len(distinct(*terms)) > max(map(len, terms))
    is_open = len(terms) == 3 and sums_something and any(extent is None for _, extent in extents)
    return tuple(best if is_open else best[:1])
