"""Runs models on the IR interpreter, and compares them with CPython."""

from __future__ import annotations

import copy
import linecache
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pytest
from encoding import decode, encode, fields_of, parts_of, write_back

from adcc.exports import signature_of
from adcc.frontend.entry import translate
from adcc.ir.interpreter import Failed, Interpreter, Memory
from adcc.ir.nodes import Module
from adcc.ir.signature import (
    ArraySpec,
    Leaf,
    ListSpec,
    Parameter,
    ScalarSpec,
    Signature,
    Spec,
    StructSpec,
    TupleSpec,
    leaves,
)
from adcc.ir.source import CompileError, Span
from adcc.ir.types import BY_DTYPE
from adcc.ir.verifier import verify
from adcc.pipeline import nested_modes
from adcc.stack import on_deep_stack

Model = Callable[..., Any]


def each(*functions: Model) -> pytest.MarkDecorator:
    """Parametrises a test's `f`. A lambda is named by its line of source."""

    def name(f: Model) -> str:
        line = linecache.getline(f.__code__.co_filename, f.__code__.co_firstlineno)
        return line.partition(": ")[2].rstrip(",\n") if f.__name__ == "<lambda>" else f.__name__

    return pytest.mark.parametrize("f", functions, ids=name)


def spec_like(value: Any) -> Spec:
    """The type of a value, with free extents. That of a list follows its first item."""
    if fields := fields_of(value):
        return StructSpec(tuple(map(spec_like, fields.values())), tuple(fields), type(value))
    if isinstance(value, list):
        return ListSpec(spec_like(value[0]))
    if isinstance(value, tuple):
        return TupleSpec(tuple(map(spec_like, value)))
    dtype = np.asarray(value).dtype
    if isinstance(value, np.ndarray):
        return ArraySpec(BY_DTYPE[dtype], (None,) * value.ndim, active=dtype.kind == "f")
    return ScalarSpec(BY_DTYPE[dtype], python=not isinstance(value, np.generic), active=dtype.kind == "f")


def signature_for(f: Model, *args: Any) -> Signature:
    """A function without annotations, such as a lambda, takes its types from the arguments."""
    if f.__annotations__:
        return signature_of(f)
    code = f.__code__
    parameters = tuple(map(Parameter, code.co_varnames, map(spec_like, args)))
    return Signature(f.__name__, Span(code.co_filename, code.co_firstlineno), "", parameters, None)


def translated(f: Model, *args: Any) -> tuple[Module, Signature]:
    """Verified IR."""
    module, signature = on_deep_stack(lambda: translate(f, signature_for(f, *args), nested_modes))
    verify(module)
    return module, signature


def flattened(value: Any) -> Iterator[Any]:
    """The numbers and arrays in nested tuples, lists and structs."""
    if (parts := parts_of(value)) is not None:
        for item in parts:
            yield from flattened(item)
    elif value is not None:
        yield value


def to_ir(leaf: Leaf, item: Any) -> list[Any]:
    """The interpreter's values for a leaf. A contiguous array shares its memory with them."""
    if isinstance(leaf, ScalarSpec):
        return [leaf.type.dtype.type(item)]
    assert (item.dtype, item.ndim) == (leaf.type.dtype, len(leaf.extents))
    assert item.flags.c_contiguous or not leaf.written
    return [Memory(item.ravel()), np.int64(item.size), *map(np.int64, item.shape)]


def from_ir(leaf: Leaf, values: Iterator[Any]) -> Any:
    """A number or an array, from as many of the interpreter's values as it takes."""
    if isinstance(leaf, ScalarSpec):
        return next(values).item() if leaf.python else next(values)
    memory, size = next(values), next(values)
    return memory.cells[:size].reshape([next(values) for _ in leaf.extents]).copy()


class Call:
    """Does for the interpreter what a wrapper does for a library, as far as arguments and outputs go."""

    def __init__(self, signature: Signature, args: tuple[Any, ...]) -> None:
        self.signature, self.args = signature, args
        self.leaves = list(leaves(signature.arguments))
        self.items = encode(signature.arguments, args)

    def result(self, values: Iterator[Any]) -> Any:
        """Takes the outputs from `values`, and brings the arguments up to date."""
        self.outputs = [from_ir(leaf, values) for leaf in leaves(self.signature.outputs)]
        spec, outputs = self.signature.arguments, iter(self.outputs)
        result = decode(self.signature.result, outputs)
        final = [next(outputs) if leaf.rebound else item for leaf, item in zip(self.leaves, self.items, strict=True)]
        write_back(spec, self.args, decode(spec, iter(final)))
        return result


def run_interpreted(module: Module, signature: Signature, *args: Any) -> Any:
    """The result of a module's entry. Writes reach the arguments, and a check that fails raises `Failed`."""
    call = Call(signature, args + tuple(parameter.default for parameter in signature.parameters[len(args) :]))
    values = [value for pair in zip(call.leaves, call.items, strict=True) for value in to_ir(*pair)]
    return call.result(iter(Interpreter(module).call(module.entries[0], values)))


def assert_same(actual: Any, expected: Any, *, dtypes: bool = True) -> None:
    """The same structure, shapes and dtypes, and the same values but for the rounding of reordered sums."""
    if (parts := parts_of(expected)) is not None:
        assert all(isinstance(actual, kind) == isinstance(expected, kind) for kind in (tuple, list))
        assert list(fields_of(actual) or ()) == list(fields_of(expected) or ())
        for pair in zip(parts_of(actual), parts, strict=True):
            assert_same(*pair, dtypes=dtypes)
    elif expected is None:
        assert actual is None
    else:
        actual, expected = np.asarray(actual), np.asarray(expected)
        assert actual.shape == expected.shape
        assert actual.dtype == expected.dtype or not dtypes
        if expected.dtype.kind == "f":
            tolerance = 64 * np.finfo(expected.dtype).eps
            np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=0)
        else:
            np.testing.assert_array_equal(actual, expected)


def assert_matches_cpython(f: Model, *args: Any) -> None:
    """The same result and written arguments, or the same class of exception. The arguments are left as they are."""
    assert_all_match_cpython(f, [args])


def assert_all_match_cpython(f: Model, cases: Sequence[Sequence[Any]]) -> None:
    """For several lists of arguments of the same types, with one translation."""
    module, signature = translated(f, *cases[0])
    for args in cases:
        try:
            _compare(f, module, signature, tuple(args))
        except BaseException as error:
            error.add_note(f"with the arguments {args!r}")
            raise


def _compare(f: Model, module: Module, signature: Signature, args: tuple[Any, ...]) -> None:
    ours, theirs = copy.deepcopy(args), copy.deepcopy(args)
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            expected = f(*theirs)
    except Exception as error:
        with pytest.raises(Failed) as failed:
            run_interpreted(module, signature, *ours)
        assert failed.value.failure.exception.rpartition(":")[2] in [cls.__name__ for cls in type(error).__mro__]
        return
    # An annotation of the result may widen it.
    assert_same(run_interpreted(module, signature, *ours), expected, dtypes="return" not in f.__annotations__)
    assert_same(ours, theirs)


def assert_refused(f: Model, message: str, *, at: str, hint: str = "", args: Sequence[Any] = ()) -> None:
    """A compile error whose message and hint contain these texts, and whose span is the source text `at`."""
    with pytest.raises(CompileError) as refusal:
        translated(f, *args)
    error = refusal.value
    assert message in error.message, str(error)
    assert error.span is not None and error.span.text == at, str(error)
    assert error.hint and hint in error.hint, str(error)
