"""Emits the polls of `work.py`'s schedule, against the fuel of `runtime/cancelling.ll`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeAlias

from adcc.codegen.arithmetic import Arithmetic
from adcc.codegen.assembly import llvm_type
from adcc.codegen.work import FULL_TANK, Schedule, Work, trips_of
from adcc.ir.intervals import interval
from adcc.ir.nodes import Op, Region
from adcc.ir.ops import Status, failure
from adcc.ir.source import Span
from adcc.ir.types import I64

if TYPE_CHECKING:
    from adcc.codegen.emitter import Emitter

CANCELLED = failure(Status.CANCELLED, "KeyboardInterrupt", "the call was cancelled")
_GUESSED_TRIPS = 32  # of a loop whose count is not known where its work is counted

Range: TypeAlias = Callable[[str, str, Sequence[str]], Sequence[str]]  # emits a loop, from a start, a stop and firsts


class Polls:
    """Of the function that an emitter writes."""

    def __init__(self, emitter: Emitter) -> None:
        self.emitter, self.code, self.integers = emitter, emitter.code, Arithmetic(emitter.code, I64)
        tags = emitter.shared.tags
        self.tag = tags.of_fuel() if tags else ""
        # A wrapper has no tags. By its end it has handed its results over, and can no longer fail.
        self.schedule = Schedule(emitter.function.body, polls_at_end=tags is not None)

    def close(self, region: Region) -> None:
        """At the end of each region."""
        if work := self.schedule.counted.get(region):
            self._spend(work, region)
        elif work := self.schedule.polled.get(region):
            fuelled = self.integers.apply("le", "0", self._spend(work, region))
            self._attend_unless(fuelled, (region.owner or self.emitter.function).span)

    def count(self, loop: Op, count: str, firsts: Sequence[str], run: Range, lanes: int = 1) -> list[str]:
        """A `for` loop, in pieces if it needs them."""
        if loop not in self.schedule.pieces:
            return list(run("0", count, firsts))
        integers, length = self.integers, str(self.schedule.pieces[loop])

        def piece(start: str, *currents: str) -> list[str]:
            following = integers.apply("add", start, length)
            nexts = run(start, integers.apply("min", following, count), currents)
            is_last = integers.apply("le", count, following)
            self._attend_unless(is_last, loop.span)
            return [following, *nexts, self.code.let(f"xor i1 {is_last}, true")]

        types = [llvm_type(result.type, lanes) for result in loop.results]
        return self.code.repeat(["i64", *types], ["0", *firsts], piece, ["unroll.disable"])[1:]

    def after_trips(self, loop: Op, trips: str) -> None:
        """At the end of each iteration of a `while` loop."""
        if length := self.schedule.pieces.get(loop):
            within = self.integers.apply("and", trips, str(length - 1))
            self._attend_unless(self.integers.apply("ne", within, "0"), loop.span)

    def _spend(self, work: Work, region: Region) -> str:
        """Gives the fuel that is left."""
        code, integers, cost = self.code, self.integers, "0"
        for nest, weight in work.nests.items():
            factors = (self._trips(loop, region) for loop in nest)
            cost = integers.apply("add", cost, functools.reduce(self._times, factors, str(weight)))
        cost = integers.apply("max", cost, str(work.fixed))  # near enough a sum, which LLVM would not hoist whole
        place = code.let("getelementptr %adcc.call, ptr %call, i64 0, i32 13")
        left = integers.apply("sub", code.let(f"load i64, ptr {place}{self.tag}"), cost)
        code.do(f"store i64 {left}, ptr {place}{self.tag}")
        return left

    def _times(self, left: str, right: str) -> str:
        return self.integers.apply("mul", left, right)

    def _trips(self, loop: Op, region: Region) -> str:
        trips = trips_of(loop)
        if trips.region.depth > region.depth:
            return str(_GUESSED_TRIPS)
        text = self.emitter.text(trips)
        if loop.parent is not region:  # it may not have run, and then its count can be anything
            text = self.integers.apply("min", text, str(FULL_TANK))
        return text if interval(trips).low >= 0 or loop.name == "while" else self.integers.apply("max", text, "0")

    def _attend_unless(self, condition: str, span: Span) -> None:
        def attend() -> None:
            free = self.code.let(f"call preserve_mostcc i1 @adcc.attend(ptr %call){self.tag}")
            self.emitter.require(free, span if span.line else self.emitter.function.span, CANCELLED)

        self.code.branch(condition, [], tuple, attend, usually=True)
