"""Long runs of random programs. `docs/testing.md` describes the commands."""

from __future__ import annotations

import collections
import contextlib
import itertools
import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

import click

sys.path.insert(1, str(Path(__file__).parents[1]))

from faults import FAULTS, ROOT, SEARCH, catch
from reducing import reduce
from trials import PER_LIBRARY, Settings, Trial, draw
from verdicts import Outcome, Verdict
from workers import Worker

_MOST_FAILURES = 20  # in one run
_REDUCED_PER_CAUSE = 2  # one fault may fail hundreds of programs, and each reduction costs as much as a hundred


def reduced(trial: Trial, verdict: Verdict, worker: Worker) -> tuple[Trial, Verdict]:
    """A hang is left as it is, since each attempt would take the whole limit."""
    verdicts = [verdict]

    def fails(candidate: Trial) -> bool:
        (new,) = worker.judge([candidate])
        verdicts.extend([new] * (same := (new.outcome, new.cause) == (verdict.outcome, verdict.cause)))
        return same

    if verdict.cause == "a hang":
        return trial, verdict
    usual, worker.seconds = (
        worker.seconds,
        min(worker.seconds, 10 + 5 * verdict.seconds),
    )  # a cut may make a loop endless
    smaller = reduce(trial, fails)
    worker.seconds = usual
    return smaller, verdicts[-1]


def described(trial: Trial, verdict: Verdict) -> str:
    comments = [f"{verdict.outcome}: {verdict.cause}", *verdict.report.splitlines()]
    return f"{trial}\n" + "".join(f"# {line}".rstrip() + "\n" for line in comments)


class Campaign:
    """Its log has a line for each seed that is done, in the order in which they ended."""

    def __init__(self, folder: Path, *, compiled: bool) -> None:
        self.folder, self.compiled, self.lock = folder, compiled, threading.Lock()
        self.name = "compiled" if compiled else "interpreted"
        self.log = folder / f"{self.name}.jsonl"
        text = self.log.read_text() if self.log.exists() else ""
        self.whole = text.rfind("\n") + 1  # a run may have been killed in the middle of a line
        self.records: list[dict] = []
        self.streak: list[dict] = []  # the records since the last failure
        self.causes: collections.Counter[str] = collections.Counter()  # of the failures of this run
        for line in text[: self.whole].splitlines():
            self._count(json.loads(line))

    def run(self, goal: int, first: int = 0, workers: int = 1, make_worker: Callable[[], Worker] = Worker) -> None:
        """Tries new seeds until `goal` in a row are clean, or until too many have failed."""
        self.folder.mkdir(parents=True, exist_ok=True)
        self.log.touch()
        os.truncate(self.log, self.whole)
        done, size = {record["seed"] for record in self.records}, PER_LIBRARY if self.compiled else 1
        due = (seed for seed in itertools.count(first) if seed not in done)
        batches = (list(batch) for _, batch in itertools.groupby(due, lambda seed: seed // size))
        stopped, commit = threading.Event(), _commit()

        def next_batch() -> list[int]:
            with self.lock:
                is_over = stopped.is_set() or len(self.streak) >= goal or self.causes.total() >= _MOST_FAILURES
                return [] if is_over else next(batches)

        def work() -> None:
            with make_worker() as worker:
                while trials := [draw(seed, compiled=self.compiled) for seed in next_batch()]:
                    for trial, verdict in zip(trials, worker.judge(trials), strict=True):
                        self._record(trial, verdict, commit)
                        if verdict.is_bad:
                            self._save(trial, verdict, worker)

        with ThreadPoolExecutor(workers) as pool:
            try:
                for future in as_completed([pool.submit(work) for _ in range(workers)]):
                    future.result()
            finally:
                stopped.set()  # so that Ctrl-C ends the other threads

    def _count(self, record: dict) -> None:
        self.records.append(record)
        self.streak.append(record)
        if Verdict(record["outcome"]).is_bad:
            self.streak.clear()

    def _record(self, trial: Trial, verdict: Verdict, commit: str) -> None:
        record = {"seed": trial.program.seed, "outcome": verdict.outcome, "cause": verdict.cause, "commit": commit}
        record |= {"seconds": round(verdict.seconds, 3), "modes": verdict.modes, "features": trial.program.features}
        record["settings"] = [name for name in Settings._fields[2:] if getattr(trial.settings, name)]
        with self.lock, self.log.open("a") as log:
            self._count(record)
            print(json.dumps(record), file=log)

    def _save(self, trial: Trial, verdict: Verdict, worker: Worker) -> None:
        path = self.folder / f"{self.name}_{trial.program.seed}.py"
        path.write_text(described(trial, verdict))
        click.echo(f"seed {trial.program.seed} {verdict.outcome}: {verdict.cause}; see {path}")
        with self.lock:
            self.causes[verdict.cause] += 1
        if self.causes[verdict.cause] <= _REDUCED_PER_CAUSE:
            path.write_text(described(*reduced(trial, verdict, worker)))

    def summary(self) -> Iterator[str]:
        seconds = sum(record["seconds"] for record in self.records) / max(len(self.records), 1)
        yield f"{self.name}: {len(self.streak)} in a row clean, of {len(self.records)} at {seconds:.2f} s of CPU each"
        confirmed = [record for record in self.streak if record["outcome"] == Outcome.CONFIRMED]
        for key in ("commit", "outcome"):
            yield _tally(f"in that row, by {key}", (record[key] for record in self.streak))
        for key in ("modes", "settings", "features"):
            yield _tally(f"{key} of those confirmed", (each for record in confirmed for each in record[key]))
        causes = collections.defaultdict(list)
        for record in filter(lambda record: record["cause"], self.records):
            causes[f"{record['outcome']}: {record['cause']}"].append(record["seed"])
        for cause, where in sorted(causes.items()):
            yield f"  {cause} ({len(where)}, last at seed {where[-1]})"


def _tally(title: str, items: Iterable[str]) -> str:
    return f"  {title}: " + ", ".join(f"{item} {count}" for item, count in collections.Counter(items).most_common())


def _commit() -> str:
    """A seed means the same program only for as long as the generators stay the same."""
    with contextlib.suppress(OSError, subprocess.CalledProcessError):
        return subprocess.check_output(["git", "rev-parse", "--short", "HEAD"], cwd=ROOT, text=True).strip()
    return "unknown"


_FOLDER = click.option("--folder", type=Path, default="build/fuzz", show_default=True, help="Of logs and failures.")


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("goal", type=click.IntRange(1))
@click.option("--compiled", is_flag=True, help="Build libraries, and do not use the interpreter.")
@click.option("--first", type=click.IntRange(0), default=0, help="The lowest seed to try.")
@click.option("--workers", type=click.IntRange(1), default=1, help="Processes to run at once.")
@_FOLDER
def run(goal: int, compiled: bool, first: int, workers: int, folder: Path) -> None:
    """Try seeds that the log does not have, until GOAL programs in a row are clean."""
    campaign = Campaign(folder, compiled=compiled)
    campaign.run(goal, first, workers)
    click.echo("\n".join(campaign.summary()))
    sys.exit(bool(campaign.causes))


@main.command()
@_FOLDER
def count(folder: Path) -> None:
    """Print how far the campaigns have come."""
    for compiled in (False, True):
        click.echo("\n".join(Campaign(folder, compiled=compiled).summary()))


@main.command()
@click.argument("what")
@click.option("--compiled", is_flag=True, help="The seed is one of a compiled run.")
@click.option("--reduce", "reducing", is_flag=True, help="Shrink it first, if it fails or is refused.")
def show(what: str, compiled: bool, reducing: bool) -> None:
    """Try one seed or one saved failure, and print it with its verdict."""
    if not what.isdigit() and not Path(what).is_file():
        raise click.BadParameter(f"{what} is neither a seed nor a file")
    trial = draw(int(what), compiled=compiled) if what.isdigit() else Trial.read(Path(what))
    with Worker() as worker:
        (verdict,) = worker.judge([trial])
        if reducing and verdict.cause:
            trial, verdict = reduced(trial, verdict, worker)
    click.echo(described(trial, verdict), nl=False)
    sys.exit(verdict.is_bad)


@main.command()
@click.argument("names", nargs=-1, type=click.Choice([fault.name for fault in FAULTS]), metavar="[NAME]...")
@click.option("--search", default=SEARCH, show_default=True, help="Seeds to try if the recorded one does not catch it.")
def faults(names: tuple[str, ...], search: int) -> None:
    """Plant each fault in a copy of the compiler, and find a seed that catches it."""
    missed = [fault for fault in FAULTS if fault.name in names or not names]
    for fault, seed, verdict in catch(list(missed), search):
        missed.remove(fault)
        stale = f" (the recorded seed is {fault.seed})" * (seed != fault.seed)
        click.echo(f"{fault.name}: caught by seed {seed}, as {verdict.cause}{stale}")
    for fault in missed:
        click.echo(f"{fault.name}: NOT CAUGHT")
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
