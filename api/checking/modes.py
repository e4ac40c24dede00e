"""Runs each mode of a compiled function, and brings what it gives into one form."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from adcc.checking.arguments import Arguments
from adcc.checking.cases import RESULT, Case, Outputs, Vector, as_leaf
from adcc.checking.slopes import Claim, Direction, claim_of
from adcc.checking.trees import Path, leaves, rebuilt
from adcc.ir.signature import Leaf, is_active, is_changed

SECOND_ORDER = ("hvp", "hessian", "sparse_hessian")


class Modes:
    """The derivatives are those of the sum of `weights` times the outputs. `result` is a sample of the result."""

    def __init__(self, compiled: Any, case: Case, result: Any, weights: Outputs) -> None:
        self._compiled, self._case, self._signature, self._weights = compiled, case, case.signature, weights
        self._wrt, self._seed = tuple(case.active), None
        if self._signature.result and is_active(self._signature.result):
            self._seed = rebuilt(self._signature.result, result, (RESULT,), self._weight)
        self._is_of_result = all(path[0] == RESULT for path in weights)

    def values(self, point: Vector) -> dict[str, Callable[[], Outputs]]:
        """By mode, what computes the outputs."""
        runs: dict[str, Callable[[Arguments], Any]] = {
            "primal": lambda arguments: self._case.call(self._compiled, arguments),
            "combined": lambda arguments: self._combined(arguments, point)[0],
            "split": lambda arguments: self._case.call(self._compiled.augmented, arguments)[0],
        }
        if "jvp" in self._signature.modes:
            runs["forward"] = lambda arguments: self._forward(arguments, np.ones_like(point), {})[0]

        def outputs(run: Callable[[Arguments], Any]) -> Callable[[], Outputs]:
            return lambda: self._case.outputs(run(arguments := self._case.arguments(point)), arguments)

        return {name: outputs(run) for name, run in runs.items()}

    def claims(self, point: Vector) -> dict[str, Callable[[], Claim]]:
        """By mode, what makes its claim about the first derivatives."""
        made: dict[str, Callable[[], Claim]] = {
            "combined": lambda: claim_of(self.gradient(point)),
            "split": lambda: claim_of(self._split(point)),
            "jvp": lambda: lambda direction: self._slope(point, direction),
        }
        if self._is_of_result:
            made["jacobian"] = lambda: claim_of(self._jacobian("jacobian", point))
            made["sparse_jacobian"] = lambda: claim_of(self._jacobian("sparse_jacobian", point))
        built = ("combined", "split", *self._signature.modes)
        return {"forward" if name == "jvp" else name: make for name, make in made.items() if name in built}

    def second_claims(self, point: Vector, tangent: Vector) -> dict[str, Callable[[], Claim]]:
        """By mode, what makes its claim about the derivatives of `tangent @ gradient`."""

        def maker(mode: str) -> Callable[[], Claim]:
            return lambda: claim_of(self.second_derivative(mode, point, tangent))

        return {mode: maker(mode) for mode in SECOND_ORDER if mode in self._signature.modes and self._is_of_result}

    def gradient(self, point: Vector) -> Vector:
        return self._case.flat(self._combined(self._case.arguments(point), point)[1])

    def second_derivative(self, mode: str, point: Vector, tangent: Vector) -> Vector:
        if mode != "hvp":
            return self._hessian(mode, point, tangent)
        tangents = self._case.like_arguments(tangent)
        return self._case.flat(self._call("hvp", point, tangents=tangents, seed=self._seed))

    def _call(self, mode: str, point: Vector, **options: Any) -> Any:
        return self._case.call(getattr(self._compiled, mode), self._case.arguments(point), wrt=self._wrt, **options)

    def _weight(self, path: Path, leaf: Leaf, value: Any) -> Any:
        return as_leaf(leaf, self._weights.get(path, np.zeros(np.shape(value))))

    def _shadows(self, point: Vector) -> Arguments:
        arguments, active = self._case.arguments(point), self._case.active.items()
        return {
            name: rebuilt(spec, arguments[name], (name,), self._weight) for name, spec in active if is_changed(spec)
        }

    def _combined(self, arguments: Arguments, point: Vector) -> Any:
        if self._signature.has_grad and self._is_of_result and self._seed == 1:
            return self._case.call(self._compiled.value_and_grad, arguments, wrt=self._wrt)
        return self._case.call(
            self._compiled.vjp, arguments, seed=self._seed, shadows=self._shadows(point), wrt=self._wrt
        )

    def _split(self, point: Vector) -> Vector:
        """As a caller may, this spoils the arguments between the halves."""
        arguments = self._case.arguments(point)
        _, tape = self._case.call(self._compiled.augmented, arguments)
        spoiled = {p.name: arguments[p.name] for p in self._signature.parameters if p.modified_between}
        for _, _, value in self._case.leaves(spoiled):
            if isinstance(value, np.ndarray) and value.dtype.kind == "f":
                value[...] = np.nan
        return self._case.flat(self._compiled.reverse(tape, self._seed, shadows=self._shadows(point), wrt=self._wrt))

    def _forward(self, arguments: Arguments, tangent: Vector, finals: Arguments) -> Any:
        tangents = self._case.like_arguments(tangent)
        return self._case.call(self._compiled.jvp, arguments, tangents=tangents, finals=finals, wrt=None)

    def _slope(self, point: Vector, direction: Direction) -> float:
        tangent, finals = np.zeros_like(point), dict[str, Any]()
        tangent[direction.indices] = direction.weights
        _, of_result = self._forward(self._case.arguments(point), tangent, finals)
        return float(terms(self._weights, self._case.outputs(of_result, finals)).sum())

    def _jacobian(self, mode: str, point: Vector) -> Vector:
        def contracted(blocks: Any) -> Any:
            found = leaves(self._signature.result, blocks, (RESULT,))
            pairs = ((self._weights[path].ravel(), block) for path, _, block in found if path in self._weights)
            return sum(_product(weights, block.reshape(len(weights), -1)) for weights, block in pairs if block.size)

        return self._case.flat(self._call(mode, point), contracted)

    def _hessian(self, mode: str, point: Vector, tangent: Vector) -> Vector:
        def contracted(blocks: Any) -> Any:
            found = self._case.leaves(dict(zip(self._wrt, blocks, strict=True)))
            pairs = ((tangent[self._case.places[path]], block) for path, _, block in found)
            return sum(_product(weights, block.reshape(-1, len(weights)).T) for weights, block in pairs if block.size)

        return self._case.flat(self._call(mode, point, seed=self._seed), contracted)


def terms(weights: Outputs, outputs: Outputs) -> Vector:
    """Those of the weighted sum. A weight of 0 leaves out an output that is not finite."""
    products = (weight[weight != 0] * outputs[path][weight != 0] for path, weight in weights.items())
    return np.concatenate([np.zeros(0), *products], dtype=np.float64)


def _product(weights: Vector, matrix: Any) -> Any:
    rows = np.flatnonzero(weights)
    return weights[rows] @ (matrix if isinstance(matrix, np.ndarray) else matrix.tocsr())[rows]
