"""What can become of a trial."""

import enum
from typing import NamedTuple


class Outcome(enum.StrEnum):
    CONFIRMED = "confirmed"  # values match CPython's, and derivatives its finite differences
    RAISED = "raised"  # CPython raises, and each mode raises the same
    INCONCLUSIVE = "inconclusive"  # nothing disagrees, but finite differences do not settle, or the values blow up
    REFUSED = "refused"  # with an error at a source line, which is the compiler's right
    INVALID = "invalid"  # the generator's fault: this is no Python program
    FAILED = "failed"  # a wrong value, an exception in the compiler, a crash or a hang


class Verdict(NamedTuple):
    outcome: Outcome
    cause: str = ""  # short, and the same for each program that meets one fault
    report: str = ""
    seconds: float = 0.0  # of CPU time
    modes: tuple[str, ...] = ()  # those that were confirmed

    @property
    def is_bad(self) -> bool:
        return self.outcome in (Outcome.FAILED, Outcome.INVALID)
