"""The failure of a build that is no fault of the model."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class UsageError(Exception):
    """A build was asked for something that cannot be: an unknown name, say, or an output that cannot be written."""

    def __init__(self, message: str, *, hint: str) -> None:
        super().__init__(f"error: {message}\n  hint: {hint}")
        self.message, self.hint = message, hint

    def __reduce__(self) -> Any:
        return functools.partial(type(self), hint=self.hint), (self.message,), vars(self)


@contextmanager
def toolchain_errors_as_usage() -> Iterator[None]:
    from adcc.codegen.errors import ToolchainError

    try:
        yield
    except ToolchainError as error:
        raise UsageError(error.message, hint=error.hint) from None
