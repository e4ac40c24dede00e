"""`check(f, *args)` compares every mode of a function with CPython, and with finite differences of CPython."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pytest
from backends import Backend, Interpreted, active_items, active_leaves, compiled
from differences import Inconclusive, slope
from encoding import decode, encode
from running import Model, flattened

from adcc.ir.signature import ArraySpec, Signature, leaves

# Errors relative to the size of what is compared, by the narrowest float among the arguments.
_ROUNDING = {np.float64: 1e-11, np.float32: 1e-4}
_DIFFERENCES = {np.float64: 1e-8, np.float32: 1e-4}

MODELS_ERRORS = (ArithmeticError, AssertionError, LookupError, ValueError)


def check(f: Model, *args: Any) -> None:
    """On the IR interpreter, with the clever storage plan and the naive one. The arguments are left as they are."""
    check_on([Interpreted(compiled(f, *args, naive=naive, jvp=not naive)) for naive in (False, True)], f, *args)


def check_on(backends: Sequence[Backend], f: Model, *args: Any) -> bool:
    """The first backend's derivatives are compared with finite differences, and all the others with those.

    Where CPython raises, each backend must raise the same, and the result is false.
    """
    signature = backends[0].signature
    try:
        reference = Reference(f, signature, args)
    except MODELS_ERRORS as error:
        for backend in backends:
            check_failure(backend, args, error)
        return False
    _, gradients = backends[0].vjp(copy.deepcopy(args), reference.seeds, reference.shadows)
    for number, backend in enumerate(backends):
        with noting(f"on backend {number}, {type(backend).__name__}"):
            reference.compare_modes(backend, gradients)
    reference.compare_with_differences(gradients)
    return True


def gradients_on(backend: Backend, *args: Any) -> list[Any]:
    """Of the sum of the results, for comparison with closed forms. Both modes must agree on them."""
    signature = backend.signature
    result, tape = backend.augmented(copy.deepcopy(args))
    seeds = [np.ones_like(item) if np.ndim(item) else 1.0 for item in active_items(signature.result, result)]
    shadows = [np.zeros_like(item) if np.ndim(item) else 0.0 for item in active_items(signature.arguments, args)]
    _, combined = backend.vjp(copy.deepcopy(args), seeds, shadows)
    for ours, theirs in zip(backend.reverse(tape, seeds, shadows), combined, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=_ROUNDING[_precision(args)], atol=0)
    return combined


def gradients(f: Model, *args: Any) -> list[Any]:
    return gradients_on(Interpreted(compiled(f, *args)), *args)


class Reference:
    """What CPython gives, and random weights for it: seeds for the result and shadows for the final arguments."""

    def __init__(self, f: Model, signature: Signature, args: tuple[Any, ...]) -> None:
        self.f, self.signature, self.args, self.precision = f, signature, args, _precision(args)
        self.random = np.random.default_rng(0)
        self.result, self.final = run_in_cpython(f, args)
        self.point = [_widened(item) for item in encode(signature.arguments, args)]
        self.seeds = self.weights(signature.result, self.result)
        self.shadows = self.weights(signature.arguments, args)

    def weights(self, spec: Any, value: Any) -> list[Any]:
        weights = []
        for leaf, item in zip(active_leaves(spec), active_items(spec, value), strict=True):
            drawn = np.asarray(self.noise(item), leaf.type.dtype)
            weights.append(drawn if isinstance(leaf, ArraySpec) else drawn[()])
        return weights

    def noise(self, like: Any) -> Any:
        """Away from zero, which would hide an error."""
        return self.random.uniform(0.5, 1.5, np.shape(like)) * self.random.choice([-1, 1], np.shape(like))

    def compare_primal(self, backend: Backend) -> None:
        with noting("in the primal"):
            args = copy.deepcopy(self.args)
            self.assert_close((backend.primal(args), args), (self.result, self.final))

    def combined_gradients(self, backend: Backend) -> list[Any]:
        with noting("in combined mode"):
            args = copy.deepcopy(self.args)
            result, gradients = backend.vjp(args, self.seeds, self.shadows)
            self.assert_close((result, args), (self.result, self.final))
        return gradients

    def split_gradients(self, backend: Backend) -> list[Any]:
        with noting("in split mode"):
            args = copy.deepcopy(self.args)
            result, tape = backend.augmented(args)
            self.assert_close((result, args), (self.result, self.final))
            _scramble(self.signature, args)
            gradients, again = (backend.reverse(tape, self.seeds, self.shadows) for _ in range(2))
            self.assert_close(again, gradients)
        return gradients

    def compare_modes(self, backend: Backend, gradients: list[Any]) -> None:
        self.compare_primal(backend)
        with noting("in the gradients of combined mode"):
            self.assert_close(self.combined_gradients(backend), gradients)
        with noting("in the gradients of split mode"):
            self.assert_close(self.split_gradients(backend), gradients)
        if isinstance(backend, Interpreted) and "jvp" in backend.modes:
            with noting("in forward mode"):
                self.compare_forward(backend, gradients)

    def compare_forward(self, backend: Interpreted, gradients: list[Any]) -> None:
        """By the identity <weights, J direction> = <J' weights, direction>."""
        args, direction = copy.deepcopy(self.args), self.weights(self.signature.arguments, self.args)
        result, of_result, of_arguments = backend.jvp(args, direction)
        self.assert_close((result, args), (self.result, self.final))
        pairs = zip(self.seeds + self.shadows, of_result + of_arguments, strict=True)
        pairs = [*pairs, *zip(gradients, map(np.negative, direction), strict=True)]
        terms = np.concatenate([[], *(np.ravel(_weighted(*pair)) for pair in pairs)])
        if all(np.all(np.isfinite(gradient)) for gradient in gradients):
            assert abs(terms.sum()) <= _ROUNDING[self.precision] * (1 + np.abs(terms).sum()) < np.inf

    def assert_close(self, actual: Any, expected: Any) -> None:
        for number, (ours, theirs) in enumerate(zip(flattened(actual), flattened(expected), strict=True)):
            assert np.shape(ours) == np.shape(theirs)
            assert np.ndim(ours) == 0 or ours.dtype == theirs.dtype  # a scalar's type may be promoted across paths
            size = np.max(np.abs(np.float64(theirs)), initial=1, where=np.isfinite(theirs))
            error = _ROUNDING[self.precision] * size if np.asarray(theirs).dtype.kind == "f" else 0
            if not np.array_equal(ours, theirs):  # which is much quicker
                np.testing.assert_allclose(ours, theirs, rtol=0, atol=error, err_msg=f"item {number}")

    def compare_with_differences(self, gradients: list[Any]) -> None:
        """Along a random direction in each active leaf, and in double precision whatever the arguments have."""
        spec, point = self.signature.arguments, self.point
        places = [place for place, leaf in enumerate(leaves(spec)) if leaf.active]
        size = sum(np.sum(np.abs(terms)) for terms in self.terms(point))
        for place, gradient in zip(places, gradients, strict=True):
            direction = self.noise(gradient)

            def total(step: float, place: int = place, direction: Any = direction) -> float:
                moved = point[place] + step * (direction if np.ndim(direction) else float(direction))
                return sum(map(np.sum, self.terms([*point[:place], moved, *point[place + 1 :]])))

            assert np.all(np.isfinite(gradient)) or not np.isfinite(size), f"leaf {place} has the gradient {gradient}"
            tolerance = _DIFFERENCES[self.precision] * (size + np.sum(np.abs(gradient * direction)))
            expected = slope(total, tolerance / 10)
            assert np.sum(gradient * direction) == pytest.approx(expected, rel=0, abs=tolerance), f"leaf {place}"

    def terms(self, point: list[Any]) -> list[Any]:
        """The gradients are those of the sum of these."""
        try:
            result, final = run_in_cpython(self.f, decode(self.signature.arguments, iter(point)))
        except MODELS_ERRORS as error:
            raise Inconclusive("the function fails nearby") from error
        outputs = active_items(self.signature.result, result) + active_items(self.signature.arguments, final)
        return [_weighted(*pair) for pair in zip(self.seeds + self.shadows, outputs, strict=True)]


def _weighted(weight: Any, item: Any) -> Any:
    """A shadow is no seed for a field that is rebound to an array of another shape."""
    return np.float64(weight) * item if np.shape(weight) == np.shape(item) else 0.0


def run_in_cpython(f: Model, args: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]]:
    """The result, and the arguments afterwards."""
    args = copy.deepcopy(args)
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        return f(*args), args


def check_failure(backend: Backend, args: tuple[Any, ...], error: Exception) -> None:
    """There is no result to take a seed's shape from, so array seeds are left out."""
    seeds = [None if isinstance(leaf, ArraySpec) else 1.0 for leaf in active_leaves(backend.signature.result)]
    shadows = active_items(backend.signature.arguments, args)
    for mode in (backend.primal, backend.augmented, lambda args: backend.vjp(args, seeds, shadows)):
        with noting(f"where CPython raises {error!r}"), pytest.raises(Exception, match=r"\.py:\d+: ") as raised:
            mode(copy.deepcopy(args))
        assert isinstance(error, raised.type), (error, raised.value)


def _scramble(signature: Signature, args: tuple[Any, ...]) -> None:
    for parameter, argument in zip(signature.parameters, args, strict=True):
        for item in flattened(argument) if parameter.modified_between else ():
            if isinstance(item, np.ndarray):
                item[...] = np.nan if item.dtype.kind == "f" else ~item


def _precision(args: tuple[Any, ...]) -> type:
    return np.float32 if any(np.asarray(item).dtype == np.float32 for item in flattened(args)) else np.float64


def _widened(item: Any) -> Any:
    return item.astype(np.float64) if np.asarray(item).dtype == np.float32 else item


@contextmanager
def noting(note: str) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        error.add_note(note)
        raise
