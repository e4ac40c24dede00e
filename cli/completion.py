"""What a shell offers for each option. A model is parsed for its names, and never run."""

from __future__ import annotations

import ast
import os
from collections.abc import Callable, Iterable
from pathlib import Path

import click
from click.shell_completion import CompletionItem, get_completion_class

SHELLS = ("bash", "zsh", "fish")


def script(shell: str, command: click.Command) -> str:
    completion = get_completion_class(shell)
    assert completion is not None
    return completion(command, {}, "adcc", "_ADCC_COMPLETE").source()


def _modes(context: click.Context) -> Iterable[str]:
    from adcc.codegen.modes import MODES

    return MODES


def _cpus(context: click.Context) -> Iterable[str]:
    from adcc.codegen.target import known_cpus

    target = context.params.get("target")
    names = known_cpus(target if isinstance(target, str) else os.uname().machine)
    return ["native", "portable", *names]


def _targets(context: click.Context) -> Iterable[str]:
    from adcc.codegen.platforms import PLATFORMS

    return sorted(target for platform in PLATFORMS for target in platform.targets)


def _listings(context: click.Context) -> Iterable[str]:
    from adcc.outputs import LISTINGS

    return LISTINGS


def _definitions(context: click.Context) -> list[ast.FunctionDef]:
    # While an option lacks its value, click leaves the arguments unassigned.
    for model in (context.params.get("model"), *context.args):
        try:
            if isinstance(model, str) and os.path.isfile(model):
                return [node for node in ast.parse(Path(model).read_bytes()).body if isinstance(node, ast.FunctionDef)]
        except (OSError, SyntaxError, ValueError):
            continue
    return []


def _functions(context: click.Context) -> Iterable[str]:
    return (node.name for node in _definitions(context) if not node.name.startswith("_"))


def _parameters(context: click.Context) -> Iterable[str]:
    parameters = (each for node in _definitions(context) for each in ast.walk(node.args) if isinstance(each, ast.arg))
    return (each.arg for each in parameters if each.annotation and "Const[" not in ast.unparse(each.annotation))


_WORDS: dict[str | None, Callable[[click.Context], Iterable[str]]] = {
    "cpu": _cpus,
    "emit": _listings,
    "export": _functions,
    "mode": _modes,
    "target": _targets,
    "wrt": _parameters,
}
_FILES = ("LIBRARY", "FILE", "FILE.npz", "WHAT")  # by metavar


def add_completions(command: click.Command) -> None:
    for parameter in command.params:
        if parameter.name in _WORDS or parameter.metavar in _FILES:
            parameter._custom_shell_complete = _complete  # what `shell_complete=` sets


def _complete(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    if parameter.name not in _WORDS:
        return [CompletionItem(typed, type="file")]
    earlier, comma, last = typed.rpartition(",") if parameter.metavar == "LIST" else ("", "", typed)
    words = dict.fromkeys(_WORDS[parameter.name](context))
    fitting = (word for word in words if word.startswith(last) and word not in earlier.split(","))
    return [CompletionItem(earlier + comma + word) for word in fitting]
