"""The `adcc` command."""

from __future__ import annotations

import os
import sys
from contextlib import redirect_stdout
from pathlib import Path

import click

import adcc
from adcc.cli import colours
from adcc.cli.check import check
from adcc.cli.completion import SHELLS, script
from adcc.cli.console import shown_path
from adcc.cli.manners import Commands, link_option, model_argument, reporting, show, split_lists, wrt_option


def _print_cmake_dir(context: click.Context, _: click.Parameter, asked: bool) -> None:
    if asked and not context.resilient_parsing:
        click.echo(Path(adcc.__file__).with_name("cmake").resolve())
        context.exit()


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(adcc.__version__, prog_name="adcc")
@click.option(
    "--cmake-dir",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_cmake_dir,
    help="Show the folder of adcc's CMake package and exit.",
)
def main() -> None:
    """Compile Python and NumPy models to gradient libraries for C, C++ and Python."""


@main.command()
@model_argument
@click.option("-o", "--output", metavar="LIBRARY", help="The .so, .a, .dylib or .wasm.  [default: libMODEL.so]")
@click.option("--export", metavar="NAME", multiple=True, help="Export this function only; repeatable.")
@wrt_option
@click.option("--mode", metavar="LIST", multiple=True, help="More modes, comma-separated, such as jvp,hessian.")
@click.option("--prefix", metavar="NAME", help="The prefix of the C symbols.  [default: the module's name]")
@click.option("--cpu", metavar="NAME", help="The CPU, such as x86-64-v3.  [default: native, or the target's baseline]")
@click.option("--target", metavar="TRIPLE", help="Such as aarch64-linux-gnu or wasm32.  [default: this machine]")
@link_option
@click.option("--emit", metavar="LIST", multiple=True, help="Listings to write too, comma-separated: ir, llvm, asm.")
@click.option("--depfile", metavar="FILE", help="Write a Make rule that names the files the library is built from.")
@click.option("--extension", is_flag=True, help="Write an extension module too, for quicker small calls from Python.")
@click.option("--casadi", is_flag=True, help="Offer each function to casadi.external too, as PREFIX_NAME_casadi.")
@click.option("--debug", is_flag=True, help="Add line tables for gdb, and fail where inf or NaN first arises.")
def build(
    model: str,
    output: str | None,
    export: tuple[str, ...],
    wrt: tuple[str, ...],
    mode: tuple[str, ...],
    prefix: str | None,
    cpu: str | None,
    target: str | None,
    link: tuple[str, ...],
    emit: tuple[str, ...],
    depfile: str | None,
    extension: bool,
    casadi: bool,
    debug: bool,
) -> None:
    """Compile MODEL to a library, a C header and Python bindings.

    \b
    adcc build model.py -o libgrad.so
    writes libgrad.so, grad.h and grad_bindings.py side by side.

    The exit status is 1 for an error in the model, and 2 for one in the command line.
    """
    with reporting() as console:
        outputs = adcc.build(
            model,
            output,
            export=export,
            wrt=split_lists(wrt) or None,
            modes=split_lists(mode),
            prefix=prefix,
            cpu=cpu,
            target=target,
            link=link,
            emit=split_lists(emit),
            depfile=depfile,
            extension=extension,
            casadi=casadi,
            debug=debug,
        )
    for path in outputs.paths:
        console.detail(f"wrote {shown_path(path)}")


@main.command()
@model_argument
@click.option("--export", metavar="NAME", multiple=True, help="Explain this function only; repeatable.")
@wrt_option
@click.option("--cpu", metavar="NAME", help="The CPU, such as x86-64-v3.  [default: native]")
@click.option("--json", is_flag=True, help="Print the notes as JSON, without the source.")
def explain(model: str, export: tuple[str, ...], wrt: tuple[str, ...], cpu: str | None, json: bool) -> None:
    """Show what each line of MODEL tapes and recomputes, which loops are vectorised, and why."""
    from adcc import explaining

    with reporting(), redirect_stdout(sys.stderr):  # for what the model prints as it is imported
        explanations = explaining.explain(Path(os.path.abspath(model)), export, split_lists(wrt) or None, cpu)
        text = explaining.as_json(explanations) if json else explaining.as_text(explanations)
    show(text, {} if json else colours.EXPLANATION)


@main.command()
@click.argument("shell", type=click.Choice(SHELLS))
def completion(shell: str) -> None:
    """Print the script that completes adcc's command line in a shell.

    \b
    bash, in ~/.bashrc:                 eval "$(adcc completion bash)"
    zsh, in ~/.zshrc after compinit:    eval "$(adcc completion zsh)"
    fish, in config.fish:               adcc completion fish | source
    """
    show(script(shell, main), {})


main.add_command(check)
