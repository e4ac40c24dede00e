"""Faults to plant in a copy of the compiler, which show that random programs have teeth.

Each is an edit of one file, and most are a condition that is seldom needed, left out. `campaign.py faults` finds the
seeds again after a change to the generators.
"""

import collections
import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from trials import draw
from verdicts import Outcome, Verdict
from workers import Worker

ROOT = Path(__file__).parents[2]
SEARCH = 3000  # seeds, for a fault that its recorded one no longer catches


class Fault(NamedTuple):
    name: str
    path: str
    old: str
    new: str
    seed: int  # that catches it


FAULTS = [
    # Rules
    Fault("hypot-swapped", "ad/partials.py", "(_over(a, y), _over(b, y))", "(_over(b, y), _over(a, y))", 56),
    Fault("power-exponent", "ad/partials.py", "mul0(y, log(a))", "mul0(a, log(a))", 1249),
    Fault("store-keeps-shadow", "ad/reverse.py", "if not self.facts.is_first_write(op, buffer):", "if False:", 4),
    Fault(
        "matmul-sets-shadow", "ad/reverse.py", "Product(add=True, strong_zero", "Product(add=False, strong_zero", 193
    ),
    Fault("sum-loses-start", "ad/reverse.py", "self.add(adjoints, each.first, adjoints.get(each.last))", "pass", 37),
    Fault("tangent-memory-not-closed", "ad/forward.py", "self._memory.update(*lacking)", "break", 193),
    Fault(
        "directions-repeated",
        "ad/products.py",
        'b.op("add", first, integer(k))',
        'b.op("add", first, integer(k % 2))',
        44,
    ),
    # Planner
    Fault(
        "reload-overwritten",
        "ad/planning.py",
        "return self.facts.spoiler(op, op.operands[0], split=self.split)",
        "return None",
        5,
    ),
    Fault(
        "factor-not-copied",
        "ad/planning.py",
        "spoiler := facts.spoiler(product, factor.buffer, split=split)",
        "spoiler := None",
        402,
    ),
    Fault("no-snapshot", "ad/planning.py", "roots & facts.volatile.keys() if split else set()", "set()", 12),
    Fault("written-argument-lasts", "ad/facts.py", "root in self.volatile and self.volatile[root].written", "False", 5),
    Fault(
        "any-order",
        "ad/facts.py",
        "bool(loop.attr) or not any(root in self.active for root in self.outer_writes(loop))",
        "True",
        32,
    ),
    Fault(
        "defer-past-write", "ad/deferral.py", "and not facts.is_intact(inner, buffer, split=False)", "and False", 124
    ),
    # Optimiser
    Fault(
        "fuse-past-write", "ir/passes/fusion.py", "if self.aliasing.may_change(earlier, work.reads):", "if False:", 38
    ),
    Fault("fuse-overlapping", "ir/passes/fusion.py", "return same or Pair(read, store).differ()", "return True", 86),
    Fault(
        "forward-into-loop", "ir/passes/forwarding.py", "self.forget(self.aliasing.writes(region.owner))", "pass", 139
    ),
    Fault("hoist-written-load", "ir/passes/load_hoisting.py", "return not written and all(", "return all(", 58),
    Fault(
        "drop-read-store",
        "ir/passes/dead_stores.py",
        "elif unread and (read := aliasing.reads(op)):",
        "elif read := None:",
        120,
    ),
    Fault("partial-fill", "ir/passes/initialising.py", " or _covered(write, following) != covered", "", 0),
    Fault(
        "check-of-empty-loop",
        "ir/passes/check_hoisting.py",
        'self.b.op("le", count, ZERO)',
        'self.b.op("lt", count, ZERO)',
        1110,
    ),
]


def edited(fault: Fault, text: str) -> str:
    assert text.count(fault.old) == 1, f"the fault {fault.name} no longer fits {fault.path}"
    return text.replace(fault.old, fault.new)


@contextlib.contextmanager
def planted(*faults: Fault) -> Iterator[Worker]:
    """A worker whose compiler has the faults."""
    with tempfile.TemporaryDirectory() as folder:
        package = shutil.copytree(ROOT / "api", Path(folder) / "adcc")
        for name in ("ad", "codegen", "frontend", "ir", "runtime"):
            shutil.copytree(ROOT / name, package / name)
        for fault in faults:
            (package / fault.path).write_text(edited(fault, (package / fault.path).read_text()))
        with Worker(Path(folder), seconds=30) as worker:
            yield worker


def catch(faults: list[Fault], most: int) -> Iterator[tuple[Fault, int, Verdict]]:
    """Each with a seed that fails if that fault alone is planted, and is clean if none is.

    The recorded seed comes first. The search for the rest plants them all at once, and parts them when a seed fails.
    """
    with contextlib.ExitStack() as stack:
        sound, workers = stack.enter_context(Worker()), {fault: stack.enter_context(planted(fault)) for fault in faults}

        def caught(suspects: list[Fault], seed: int) -> Iterator[tuple[Fault, int, Verdict]]:
            for fault in suspects:
                (verdict,) = workers[fault].judge([draw(seed)])
                if verdict.outcome == Outcome.FAILED and not sound.judge([draw(seed)])[0].is_bad:
                    workers.pop(fault).close()
                    yield fault, seed, verdict

        for fault in faults:
            yield from caught([fault], fault.seed)
        seeds = collections.deque(range(most))
        while seeds and (left := list(workers)):
            with planted(*left) as together:
                while seeds and len(workers) == len(left):
                    if together.judge([draw(seed := seeds.popleft())])[0].is_bad:
                        yield from caught(left, seed)
