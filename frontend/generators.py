"""Generators and comprehensions. The consumer's code is traced at each `yield`, so no state is saved at run time."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Callable, Mapping
from dataclasses import replace

from adcc.frontend import calls, closures, expressions, iteration, statements
from adcc.frontend.scopes import SOURCE, Frame, scope_of
from adcc.frontend.sugar import Comprehension, item_of
from adcc.frontend.tracer import Tracer
from adcc.frontend.values import Closure, Consumer, Generator, Static, Stream, Val
from adcc.ir.nodes import Value


def pending(t: Tracer, closure: Closure, variables: Mapping[str, Val]) -> Generator:
    def run(consumer: Consumer) -> None:
        calls.inline(t, closure, variables, consumer)

    return Generator(run, t.b.region.depth)


def as_generator(t: Tracer, iterable: Val) -> Generator:
    generator = calls.call(t, Static(itertools.chain), [iterable])
    assert isinstance(generator, Generator)
    return generator


def drain(t: Tracer, source: Generator, take: Callable[[Val], Value], *, may_stop: bool) -> None:
    """`take` is traced as if it were here, and gives whether to go on."""
    here = t.frame, list(t.inlining), t.b.span

    def resumed(item: Val) -> Value:
        there = t.frame, t.inlining, t.b.span
        t.frame, t.inlining, t.b.span = here
        try:
            return take(item)
        finally:
            t.frame, t.inlining, t.b.span = there

    source.run(Consumer(resumed, may_stop))


def comprehension(t: Tracer, node: Comprehension) -> Stream | Generator:
    first, *others = node.generators
    source, scope = iteration.start(t, expressions.evaluate(t, first.iter)), scope_of(node)
    # The closures that it makes share its variables, so these must last from one item to the next.
    makes_closures = any(isinstance(inner, ast.Lambda) for inner in ast.walk(node))
    if others or first.ifs or makes_closures or isinstance(source, Generator):
        return pending(t, Closure((), scope, t.frame), {SOURCE: source})
    around, element = t.frame, item_of(node)
    shared: Frame | None = None  # so must the variables that an iterator among its items has yet to read

    def item(index: Value) -> Val:
        nonlocal shared
        frame = shared or Frame(around.function, scope, around, around.caller)
        value = source.item(index)
        with t.within(frame):
            statements.assign(t, first.target, value)
            result = expressions.optional(t, element)
        if closures.holds_iterator(result):
            shared = frame
        return closures.leave(t, frame, result)

    return replace(source, item=item)
