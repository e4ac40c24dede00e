"""Shrinks a trial for as long as it fails in the same way."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator

from trials import Settings, Trial

_BLOCKS = ("body", "orelse", "finalbody")
_NAMES = ("s", "x", "v", "A")  # stand-ins for an expression of each common shape


def reduce(trial: Trial, fails: Callable[[Trial], bool], attempts: int = 1000) -> Trial:
    """Greedily, with the large cuts first, until no cut is left or `attempts` have been made."""
    tried, improved = {str(trial)}, True
    while improved:
        improved = False
        for cuts in (_fewer_settings, _fewer_statements, _smaller_expressions, _fewer_parameters):
            passed = 0  # after a success, the cuts before it are not tried again in this round
            while found := _first(cuts(trial), passed, fails, tried, attempts):
                (passed, trial), improved = found, True
    return trial


def _first(
    candidates: Iterator, skipped: int, fails: Callable, tried: set[str], attempts: int
) -> tuple[int, Trial] | None:
    for number, make in enumerate(candidates):
        if number >= skipped and len(tried) <= attempts and (text := str(candidate := make())) not in tried:
            tried.add(text)
            if fails(candidate):
                return number, candidate
    return None


def _fewer_settings(trial: Trial) -> Iterator[Callable[[], Trial]]:
    settings = trial.settings
    changes = [{name: Settings._field_defaults[name]} for name in Settings._fields[1:] if getattr(settings, name)]
    changes += [{"modes": (mode,)} for mode in settings.modes if len(settings.modes) > 1]
    for change in changes:
        yield lambda change=change: trial._replace(settings=settings._replace(**change))


def _with(trial: Trial, tree: ast.Module, parent: ast.AST, field: str, value: object) -> Callable[[], Trial]:
    def make() -> Trial:
        old = getattr(parent, field)
        setattr(parent, field, value)
        source = ast.unparse(tree) + "\n"
        setattr(parent, field, old)
        return trial._replace(program=trial.program._replace(source=source))

    return make


def _fewer_statements(trial: Trial) -> Iterator[Callable[[], Trial]]:
    """Without a statement, or with one of its blocks in its place."""
    tree = ast.parse(trial.program.source)
    for parent in ast.walk(tree):
        for field in _BLOCKS:
            if isinstance(block := getattr(parent, field, None), list):
                for at, statement in reversed(list(enumerate(block))):
                    inner = (
                        []
                        if isinstance(statement, ast.FunctionDef)
                        else [getattr(statement, name, []) for name in _BLOCKS]
                    )
                    for kept in [[], *filter(None, inner)]:
                        rest = block[:at] + kept + block[at + 1 :]
                        yield _with(trial, tree, parent, field, rest or [ast.Pass()] * (field == "body"))


def _smaller_expressions(trial: Trial) -> Iterator[Callable[[], Trial]]:
    """With a part of an expression, or a parameter, in its place."""
    tree = ast.parse(trial.program.source)
    for parent in _outside_signatures(tree):
        for field, value in ast.iter_fields(parent):
            items = value if isinstance(value, list) else [value]
            for at, item in enumerate(items):
                for part in _parts(item) if field not in ("func", "decorator_list") else ():
                    new = [*items[:at], part, *items[at + 1 :]] if isinstance(value, list) else part
                    yield _with(trial, tree, parent, field, new)


def _outside_signatures(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    for child in node.body if isinstance(node, ast.FunctionDef) else ast.iter_child_nodes(node):
        yield from _outside_signatures(child)


def _parts(node: object) -> list[ast.expr]:
    if not isinstance(node, ast.expr) or isinstance(node, ast.Name | ast.Constant | ast.Slice):
        return []
    children = [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
    if isinstance(node, ast.Call):
        children = node.args + ([node.func.value] if isinstance(node.func, ast.Attribute) else [])
    names = (
        [ast.Name(name, ast.Load()) for name in _NAMES]
        if isinstance(node, ast.Call | ast.BinOp | ast.Subscript)
        else []
    )
    return names + children


def _fewer_parameters(trial: Trial) -> Iterator[Callable[[], Trial]]:
    tree, arguments = ast.parse(trial.program.source), trial.program.arguments
    function = next(node for node in tree.body if isinstance(node, ast.FunctionDef) and node.name == "f")
    yield _with(trial, tree, function, "decorator_list", [])
    used = {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}
    for at, parameter in enumerate(parameters := function.args.args):
        if parameter.arg not in used and len(parameters) > 1:
            fewer = trial._replace(program=trial.program._replace(arguments=arguments[:at] + arguments[at + 1 :]))
            yield _with(fewer, tree, function.args, "args", parameters[:at] + parameters[at + 1 :])
