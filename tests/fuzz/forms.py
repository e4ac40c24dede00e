"""Each mode on request, boiled down to one number that finite differences of CPython give too.

For random weights, that is `seeds . J . v` of a first derivative and `u . H . v` of a second, so a wrong or missing
entry shows wherever it is. `jvp` also counts the final arguments, weighted by the shadows.
"""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
from backends import Backend, Interpreted, active_items, passed, spread_over
from checking import Reference, noting
from differences import curvature, slope
from encoding import parts_of
from running import Call

from adcc.ir.interpreter import Memory
from adcc.ir.signature import leaves

SECOND_ORDER = ("hvp", "hessian", "sparse_hessian")
_ROUNDING = {np.float64: 1e-10, np.float32: 1e-3}
_DIFFERENCES = {np.float64: (1e-8, 1e-6), np.float32: (1e-3, 1e-3)}  # of the first order and of the second


class Forms:
    def __init__(self, reference: Reference) -> None:
        self.reference, self.signature, self.seeds = reference, reference.signature, reference.seeds
        self.u, self.v = (reference.weights(self.signature.arguments, reference.args) for _ in range(2))
        self.size = 1 + sum(np.sum(np.abs(terms)) for terms in reference.terms(reference.point))

    def of(self, mode: str, backend: Backend) -> float:
        """It also checks what the call leaves in the arguments."""
        args, interpreted = copy.deepcopy(self.reference.args), isinstance(backend, Interpreted)
        with noting(f"in the mode {mode}"):
            value = (self._interpreted if interpreted else self._compiled)(mode, backend, args)
            runs_once = mode == "jvp" or not interpreted  # the wrappers of the others make the plain call
            self.reference.assert_close(args, self.reference.final if runs_once else self.reference.args)
        return float(value)

    def assert_agree(self, mode: str, values: list[float]) -> None:
        spread = max(abs(value - values[0]) for value in values)
        tolerance = _ROUNDING[self.reference.precision] * (self.size + abs(values[0]))
        assert spread <= tolerance < np.inf, f"the backends give {values} in the mode {mode}"

    def compare_with_differences(self, mode: str, value: float) -> None:
        tolerance = _DIFFERENCES[self.reference.precision][mode in SECOND_ORDER] * (self.size + abs(value))
        if mode in SECOND_ORDER:
            # u . H . v is the difference of the curvatures along (u + v) / 2 and (u - v) / 2.
            halves = [[(u + sign * np.float64(v)) / 2 for u, v in zip(self.u, self.v, strict=True)] for sign in (1, -1)]
            plus, minus = (curvature(self._along(half, mode), tolerance / 10) for half in halves)
            expected = plus - minus
        else:
            expected = slope(self._along(self.v, mode), tolerance / 10)
        assert abs(value - expected) <= tolerance, f"the mode {mode} gives {value}, and finite differences {expected}"

    def _along(self, direction: list[Any], mode: str) -> Any:
        def total(step: float) -> float:
            moves = (step * (np.float64(item) if np.ndim(item) else float(item)) for item in direction)
            pairs = zip(leaves(self.signature.arguments), self.reference.point, strict=True)
            terms = self.reference.terms([item + next(moves) if leaf.active else item for leaf, item in pairs])
            return sum(map(np.sum, terms if mode == "jvp" else terms[: len(self.seeds)]))

        return total

    # On the interpreter, where `ad/products.py` and `api/sparsity.py` give the parameters

    def _interpreted(self, mode: str, backend: Interpreted, args: tuple[Any, ...]) -> float:
        if mode == "jvp":
            return self._of_tangents(*backend.jvp(args, self.v))
        call = Call(self.signature, copy.deepcopy(args) if mode == "hvp" else args)
        given = backend.inputs(call, self.seeds if mode in SECOND_ORDER else (), written=mode == "hvp")
        left, right = _joined(self.u if mode in SECOND_ORDER else self.seeds), _joined(self.v)
        if mode == "hvp":
            return left @ self._hvp(backend, call, given)
        return left @ (self._sparse if "sparse" in mode else self._dense)(mode, backend, given, len(left), right)

    def _of_tangents(self, result: Any, of_result: list[Any], of_arguments: list[Any]) -> float:
        self.reference.assert_close(result, self.reference.result)
        return _joined(self.seeds + self.reference.shadows) @ _joined(of_result + of_arguments)

    def _hvp(self, backend: Interpreted, call: Call, given: list[Any]) -> np.ndarray:
        tangents = [values[0] for values in map(passed, backend.active, copy.deepcopy(self.v))]
        values = iter(backend.run("hvp", given + tangents))
        self.reference.assert_close((call.result(values), call.args), (self.reference.result, self.reference.final))
        return _joined([value.cells[: next(values)] if isinstance(value, Memory) else value for value in values])

    def _dense(self, mode: str, backend: Interpreted, given: list[Any], size: int, v: np.ndarray) -> np.ndarray:
        """From five directions, which are more than one pass carries."""
        factors, directions = self.reference.noise(range(5)), self.reference.random.uniform(-1, 1, (5, len(v)))
        directions[-1] = (v - factors[:-1] @ directions[:-1]) / factors[-1]
        return factors @ backend.times(mode, given, directions, size)

    def _sparse(self, mode: str, backend: Interpreted, given: list[Any], size: int, v: np.ndarray) -> np.ndarray:
        backend.run(f"{mode}.fingerprint", given)
        found = _borrowed(backend.run(f"{mode}.search", [*given, Memory(np.ones(len(backend.active), bool))]))
        _, passes, *arranged = _borrowed(backend.run(f"{mode}.arrange", found))
        starts, indices, *plan = arranged[::3]
        starts = starts.cells[: size + 1]
        entries = np.full(starts[-1], np.nan)
        backend.run(mode, [*given, found[3], passes, *plan, Memory(entries)])
        rows = np.repeat(np.arange(size), np.diff(starts))
        return np.bincount(rows, entries * v[indices.cells[: len(entries)]], size)

    # In a library

    def _compiled(self, mode: str, backend: Any, args: tuple[Any, ...]) -> float:
        signature, wrt = self.signature, tuple(backend.active)
        seed = spread_over(signature.result, self.reference.result, iter(self.seeds)) if self.seeds else None
        u, v = (self._by_name(items, wrt) for items in (self.u, self.v))
        if mode == "jvp":
            finals = {}
            result, tangent = backend.binding.jvp(*args, tangents=v, finals=finals)
            of_arguments = [item for name in wrt for item in active_items(backend.active[name], (v | finals)[name])]
            return self._of_tangents(result, active_items(signature.result, tangent), of_arguments)
        u, v, method = tuple(u.values()), tuple(v.values()), getattr(backend.binding, mode)
        if mode == "grad":
            return seed * _contracted(method(*args, wrt=wrt), v, _dot)
        if mode == "hvp":
            return _contracted(method(*args, tangents=dict(zip(wrt, v, strict=True)), seed=seed, wrt=wrt), u, _dot)
        if mode in SECOND_ORDER:
            blocks, outer, inner, form = method(*args, seed=seed, wrt=wrt), u, v, _bilinear
        else:
            blocks, outer, inner, form = method(*args, wrt=wrt), v, seed, lambda block, a, b: _bilinear(block, b, a)
        return _contracted(blocks, outer, lambda row, a: _contracted(row, inner, lambda block, b: form(block, a, b)))

    def _by_name(self, items: list[Any], names: tuple[str, ...]) -> dict[str, Any]:
        values = spread_over(self.signature.arguments, self.reference.args, iter(items))
        return {
            each.name: value
            for each, value in zip(self.signature.parameters, values, strict=True)
            if each.name in names
        }


def _joined(items: list[Any]) -> np.ndarray:
    return np.concatenate([np.empty(0), *map(np.ravel, items)])


def _borrowed(values: list[Any]) -> list[Any]:
    """Results of one call, as a host would pass them to the next."""
    return [Memory(value.cells) if isinstance(value, Memory) else value for value in values]


def _contracted(packed: Any, weights: Any, term: Any) -> float:
    """The sum of a term for each active leaf of `weights`, whose structure `packed` has at its top."""
    if packed is None:
        return 0.0
    if (parts := parts_of(weights)) is None:
        return term(packed, weights)
    return sum(_contracted(*pair, term) for pair in zip(parts_of(packed), parts, strict=True))


def _dot(a: Any, b: Any) -> float:
    return _joined([a]) @ _joined([b])


def _bilinear(block: Any, rows: Any, columns: Any) -> float:
    return _joined([rows]) @ (block.reshape(np.size(rows), np.size(columns)) @ _joined([columns]))
