"""What all commands share: options, messages in place of tracebacks, and exit statuses."""

from __future__ import annotations

import os
import signal
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

import click

import adcc
from adcc.cli.colours import painted
from adcc.cli.completion import add_completions
from adcc.cli.console import Console, Verbosity, shown_path

MODEL_ERROR, _USAGE_ERROR, _INTERNAL_ERROR = 1, 2, 70
_VERBOSITY = "adcc.verbosity"
_FLAGS = {
    Verbosity.QUIET: (["-q", "--quiet"], "Print no progress and no warnings."),
    Verbosity.VERBOSE: (["-v", "--verbose"], "Print each stage with its time, and the files written."),
}

model_argument = click.argument("model", type=click.Path(readable=False))
wrt_option = click.option(
    "--wrt", metavar="LIST", multiple=True, help="The only parameters with a derivative, comma-separated."
)
link_option = click.option(
    "--link", metavar="WHAT", multiple=True, help="A library's name, or a .c, .o, .a or .so; repeatable."
)


class Commands(click.Group):
    """-q and -v may come before or after a command's name."""

    def __init__(self, *args: Any, **keywords: Any) -> None:
        super().__init__(*args, **keywords)
        self.params += map(_flag, _FLAGS)

    def add_command(self, cmd: click.Command, name: str | None = None) -> None:
        cmd.params += map(_flag, _FLAGS)
        add_completions(cmd)
        super().add_command(cmd, name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            _end_by(signal.SIGINT)
        except BrokenPipeError:
            _end_by(signal.SIGPIPE)


def _flag(verbosity: Verbosity) -> click.Option:
    def choose(context: click.Context, _: click.Parameter, given: bool) -> None:
        if given:
            context.meta[_VERBOSITY] = verbosity

    names, about = _FLAGS[verbosity]
    return click.Option(names, is_flag=True, expose_value=False, callback=choose, help=about)


def _end_by(number: signal.Signals) -> NoReturn:
    """So a shell or `make` sees what happened, and Python does not shut down around a thread that is inside LLVM."""
    signal.signal(number, signal.SIG_DFL)
    with suppress(OSError):
        sys.stdout.flush()
    signal.raise_signal(number)
    os._exit(128 + number)  # the first process of a container ignores the signal


def show(text: str, styles: Mapping[str, str]) -> None:
    """On the standard output, with escapes for what its encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    text = text.encode(encoding, "backslashreplace").decode(encoding)
    print(painted(text, styles, sys.stdout), flush=True)


@contextmanager
def reporting() -> Iterator[Console]:
    """Shows progress and warnings, and turns a failure into a message and an exit status."""
    console = Console(click.get_current_context().meta.get(_VERBOSITY, Verbosity.NORMAL))

    def show_warning(message: Warning | str, category: type[Warning], filename: str, lineno: int, *_: Any) -> None:
        kind = "" if issubclass(category, adcc.CompileWarning) else f"{category.__name__}: "
        console.warn(f"{shown_path(filename)}:{lineno}: warning: {kind}{message}")

    try:
        with warnings.catch_warnings(), console.following_stages():
            warnings.showwarning = show_warning  # type: ignore[assignment]
            yield console
    except BrokenPipeError:
        raise
    except Exception as error:
        from adcc.faults import wants_traceback

        if wants_traceback():
            raise
        message, status = _failure(error)
        console.say(message)
        sys.exit(status)


def _failure(error: Exception) -> tuple[str, int]:
    from adcc.faults import internal_error

    if isinstance(error, adcc.CompileError | adcc.UsageError):
        return str(error), MODEL_ERROR if isinstance(error, adcc.CompileError) else _USAGE_ERROR
    if isinstance(error, adcc.CompileWarning):
        return f"error: {error}\n  hint: this is a warning, which -W or PYTHONWARNINGS made an error", MODEL_ERROR
    fault = error if isinstance(error, adcc.InternalError) else internal_error(error)
    return f"{'' if fault.span else 'adcc: '}{fault}", _INTERNAL_ERROR


def split_lists(lists: tuple[str, ...]) -> list[str]:
    return [word.strip() for given in lists for word in given.strip(", ").split(",")]
