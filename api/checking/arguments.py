"""The arguments at which each function is checked: from the model's examples, or from an .npz file."""

from __future__ import annotations

import inspect
import re
import traceback
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any, TypeAlias

import numpy as np

from adcc.checking.trees import Path, joined, leaves, parts, spelled
from adcc.errors import UsageError
from adcc.exports import exports_of
from adcc.ir.signature import ArraySpec, Leaf, ListSpec, Signature, Spec, StructSpec, TupleSpec
from adcc.ir.source import CompileError

Arguments: TypeAlias = dict[str, Any]
Exports: TypeAlias = Sequence[tuple[FunctionType, Signature]]

_EXAMPLE = "define example() to return a tuple of the arguments, or a dict of them by name; or pass --args FILE.npz"
_FILE = "write the file with np.savez(FILE, x=x, **{'market.vol': vol, 'layers.0.W': W}): numbers only, by parameter"


class Misfit(Exception):
    """Why some arguments are not for some function."""


def from_examples(module: ModuleType, exports: Exports) -> list[Arguments | Misfit]:
    """`example_NAME()` is for one function. `example()` is for the others, which may each take a part of it."""
    own = [_returned(module, f"example_{signature.name}") for _, signature in exports]
    shared = _returned(module, "example") if None in own else None
    named = _named(shared, module, exports) if isinstance(shared, tuple) else None

    def arguments(function: FunctionType, signature: Signature, given: Any) -> Arguments | Misfit:
        if (values := shared if given is None else given) is None:
            return Misfit(f"the model has no example() and no example_{signature.name}()")
        if given is None and named and not isinstance(found := _tried(function, signature, named), Misfit):
            return found
        found = _tried(function, signature, values)
        if given is not None and isinstance(found, Misfit):
            raise UsageError(f"example_{signature.name}() does not fit {signature.name}: {found}", hint=_EXAMPLE)
        return Misfit(f"example() does not fit: {found}") if isinstance(found, Misfit) else found

    return _some([arguments(*export, given) for export, given in zip(exports, own, strict=True)], exports, _EXAMPLE)


def _returned(module: ModuleType, name: str) -> tuple[Any, ...] | Mapping[str, Any] | None:
    if not callable(example := vars(module).get(name)):
        return None
    try:
        given = example()
    except BrokenPipeError:
        raise
    except (Exception, SystemExit) as error:
        raise UsageError(f"{name}() raises {described(error, module.__file__)}", hint=_EXAMPLE) from None
    return given if type(given) is tuple or isinstance(given, Mapping) else (given,)


def described(error: BaseException, file: str | None = None) -> str:
    """With its last line in `file`."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    text = f"{type(error).__name__}: {error}".splitlines()[0].removesuffix(": ")
    return f"{text} (line {lines[-1]})" if lines else text


def _named(given: tuple[Any, ...], module: ModuleType, exports: Exports) -> Mapping[str, Any] | None:
    """By the parameters of `loss`, or else of the first export that takes them, though --export may leave it out."""
    with suppress(CompileError, UsageError):
        exports = [*exports, *exports_of(module, (), None)]
    fitting = (f for f, signature in exports if not isinstance(_tried(f, signature, given), Misfit))
    for function in (vars(module).get("loss"), *fitting):
        if isinstance(function, FunctionType):
            with suppress(TypeError):
                return inspect.signature(function).bind(*given).arguments
    return None


def _tried(
    function: FunctionType, signature: Signature, given: tuple[Any, ...] | Mapping[str, Any]
) -> Arguments | Misfit:
    names = [parameter.name for parameter in signature.parameters]
    if isinstance(given, tuple) and len(given) > len(names):
        return Misfit(f"{len(given)} arguments are given for {len(names)} parameters")
    values = dict(zip(names, given, strict=False)) if isinstance(given, tuple) else given
    return _completed(function, signature, lambda spec, name: values.get(name))


def from_file(file: str, exports: Exports) -> tuple[list[Arguments | Misfit], list[str]]:
    """Also gives the keys that nothing took."""
    arrays = _loaded(file)
    keys = {_path(key): key for key in arrays}
    beginnings, unused = {path[:end] for path in keys for end in range(1, len(path) + 1)}, dict(keys)

    def gathered(spec: Spec, path: Path) -> Any:
        if path in keys and not isinstance(spec, StructSpec):  # a list or a tuple may be the rows of one array
            unused.pop(path, None)
            return arrays[keys[path]]
        if not isinstance(spec, TupleSpec | ListSpec) or path in keys:
            raise Misfit(f"'{spelled(path)}' needs a key for each field" if path in keys else _absent(path))
        return joined(spec, [gathered(item, (*path, step)) for step, item in steps(spec, path)])

    def steps(spec: TupleSpec | ListSpec, path: Path) -> Iterator[tuple[str | int, Spec]]:
        if isinstance(spec, TupleSpec):
            yield from (
                zip(spec.names, spec.items, strict=True) if isinstance(spec, StructSpec) else enumerate(spec.items)
            )
            return
        position = 0
        while not position or (*path, position) in beginnings:
            yield position, spec.item
            position += 1

    def value(spec: Spec, name: str) -> Any:
        return gathered(spec, (name,)) if (name,) in beginnings else None

    found = [_completed(function, signature, value) for function, signature in exports]
    found = [Misfit(f"{file} does not fit: {each}") if isinstance(each, Misfit) else each for each in found]
    return _some(found, exports, f"its keys are {', '.join(arrays) or 'none'}; {_FILE}"), list(unused.values())


def _loaded(file: str) -> dict[str, Any]:
    try:
        with open(file, "rb") as stream:
            if not zipfile.is_zipfile(stream):
                raise ValueError("it is not an .npz file")
            stream.seek(0)
            return dict(np.load(stream, allow_pickle=False))
    except Exception as error:  # a damaged archive has many ways to fail
        problem = "it holds pickled objects" if "pickle" in str(error) else getattr(error, "strerror", None) or error
        raise UsageError(f"--args: cannot read {file}: {problem}", hint=_FILE) from None


def _path(key: str) -> Path:
    return tuple(int(step) if step.isdecimal() else step for step in re.findall(r"[^.\[\]]+", key))


def _absent(path: Path) -> str:
    return f"there is no value for '{spelled(path)}'"


def _some(found: list[Arguments | Misfit], exports: Exports, hint: str) -> list[Arguments | Misfit]:
    if all(isinstance(each, Misfit) for each in found):
        raise UsageError(f"no arguments for {exports[0][1].name}: {found[0]}", hint=hint)
    return found


def _completed(function: FunctionType, signature: Signature, value: Callable[[Spec, str], Any]) -> Arguments | Misfit:
    declared, arguments, extents = inspect.signature(function).parameters, {}, dict[str, int]()
    try:
        for parameter in signature.parameters:
            name, given = parameter.name, value(parameter.spec, parameter.name)
            if given is None and (given := declared[name].default) is inspect.Parameter.empty:
                raise Misfit(_absent((name,)))
            arguments[name] = _converted(parameter.spec, given, (name,))
            for path, leaf, array in leaves(parameter.spec, arguments[name], (name,)):
                _require_extents(leaf, array.shape, path, extents)
    except Misfit as misfit:
        return misfit
    return arguments


def _converted(spec: Spec, value: Any, path: Path) -> Any:
    """With an array of the declared type and rank at each leaf."""
    if isinstance(spec, TupleSpec | ListSpec):
        try:
            items = list(parts(spec, value))
        except (AttributeError, TypeError, ValueError):
            wanted = "a list" if isinstance(spec, ListSpec) else f"a tuple of {len(spec.items)}"
            wanted = f"a {spec.cls.__name__}" if isinstance(spec, StructSpec) else wanted
            raise Misfit(f"'{spelled(path)}' must be {wanted}") from None
        return joined(spec, [_converted(item, part, (*path, step)) for step, item, part in items])
    dtype, rank = spec.type.dtype, len(spec.extents) if isinstance(spec, ArraySpec) else 0
    try:
        given = np.asarray(value)
    except ValueError:
        raise Misfit(f"'{spelled(path)}' is not rectangular") from None
    if given.dtype.kind not in "biuf":
        raise Misfit(f"'{spelled(path)}' must hold real numbers")
    if given.ndim != rank:
        raise Misfit(f"'{spelled(path)}' must have rank {rank}, but has shape {given.shape}")
    with np.errstate(all="ignore"):
        array = np.array(given, dtype, order="C")
    if dtype.kind != "f" and not np.array_equal(array, given):
        raise Misfit(f"'{spelled(path)}' has values that are not of type {dtype}")
    return array


def _require_extents(leaf: Leaf, shape: tuple[int, ...], path: Path, named: dict[str, int]) -> None:
    for axis, (extent, size) in enumerate(zip(leaf.extents if isinstance(leaf, ArraySpec) else (), shape, strict=True)):
        wanted = named.setdefault(extent, size) if isinstance(extent, str) else extent
        if wanted not in (None, size):
            raise Misfit(f"'{spelled(path)}' has shape {shape}, but must have {wanted} along axis {axis}")
