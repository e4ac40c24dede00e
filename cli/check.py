"""The `adcc check` command."""

from __future__ import annotations

import os
import sys
from pathlib import Path

import click

from adcc.cli import colours
from adcc.cli.console import Verbosity
from adcc.cli.manners import MODEL_ERROR, link_option, model_argument, reporting, show, split_lists, wrt_option
from adcc.options import Options


@click.command()
@model_argument
@click.option("--args", "file", metavar="FILE.npz", help="The arguments, by parameter.  [default: from example()]")
@click.option("--export", metavar="NAME", multiple=True, help="Check this function only; repeatable.")
@wrt_option
@click.option("--mode", metavar="LIST", multiple=True, help="More modes to check, comma-separated, such as jvp,hvp.")
@link_option
@click.option(
    "--rtol",
    type=click.FloatRange(0, 1),
    metavar="NUMBER",
    help="The relative error allowed in a derivative.  [default: 1e-5, or 1e-3 with float32]",
)
@click.option("--strict", is_flag=True, help='Fail on "could not tell" too.')
def check(
    model: str,
    file: str | None,
    export: tuple[str, ...],
    wrt: tuple[str, ...],
    mode: tuple[str, ...],
    link: tuple[str, ...],
    rtol: float | None,
    strict: bool,
) -> None:
    """Compare MODEL's values with CPython's, and its derivatives with finite differences.

    The exit status is 1 for a mismatch or an error in the model, and 2 for a wrong command line or unusable arguments.
    """
    from adcc.checking import driver, report
    from adcc.checking.verdicts import Outcome

    if rtol != rtol:
        raise click.BadParameter("it must be a number", param_hint="'--rtol'")
    options = Options(export=export, wrt=tuple(split_lists(wrt)) or None, modes=tuple(split_lists(mode)), link=link)
    with reporting() as console:
        findings = driver.check(Path(os.path.abspath(model)), options, file, rtol)
    failing = [found for found in findings if found.outcome >= (Outcome.UNKNOWN if strict else Outcome.MISMATCH)]
    if console.verbosity is not Verbosity.QUIET:
        show(report.as_text(findings), colours.CHECK)
    elif failing:
        show("\n".join(line for found in failing for line in report.problems(found)), colours.CHECK)
    if failing:
        sys.exit(MODEL_ERROR)
