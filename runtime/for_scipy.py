"""Compiled functions as SciPy's solvers want them, of one flat vector. Every bindings file holds a copy of this."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from adcc.runtime.forward import ForwardFunction
from adcc.runtime.functions import Wrt
from adcc.runtime.trees import _Leaf, _Trees


class _Problem:
    """A function of the floats that `wrt` names, with its other arguments fixed. No call changes it."""

    def __init__(self, function: _ForScipy, wrt: Wrt, args: Sequence[Any]) -> None:
        self._function, self._wrt, self._trees = function, wrt, _Trees(function)
        trees, chosen = self._trees, None if wrt is None else [".".join(path) for path in function._paths(wrt)]
        self._varying = {
            leaf
            for tree in trees.parameters.values()
            for leaf in tree.declared
            if leaf.active and (chosen is None or any(f"{leaf.name}.".startswith(f"{name}.") for name in chosen))
        }
        self._names = tuple(name for name, tree in trees.parameters.items() if self._varying & {*tree.declared})
        if not self._names:
            raise TypeError(f"{trees.place}: there is nothing to vary, since no parameter of {trees.name} is active")
        pairs = zip(trees.parameters.values(), args, strict=True)
        self._args = [tree.map(arg, self._kept) for tree, arg in pairs]
        self._leaves = trees.leaves(self._args)
        self._starts = [leaf for leaf in self._leaves if leaf.type in self._varying]
        self._ends = np.cumsum([leaf.value.size for leaf in self._starts], dtype=int).tolist()
        self._size = self._ends[-1] if self._ends else 0

    def __reduce__(self) -> tuple[Any, ...]:
        return self._function._problem, (type(self).__name__, self._wrt, self._args)

    def _kept(self, leaf: _Leaf) -> Any:
        array = self._trees.array(leaf)
        if leaf.type in self._varying or (leaf.written and array.ndim):
            return array.copy()
        return array if array.ndim else array.item()

    def _offered(self) -> tuple[Any, NDArray[np.float64], Callable[[ArrayLike], Any]]:
        return self, _flat([leaf.value for leaf in self._starts]), self.unflatten

    def unflatten(self, x: ArrayLike) -> Any:
        """A flat vector in the structure of the gradient."""
        return self._function._selected(self._structured(x), self._wrt)

    def _pieces(self, x: ArrayLike) -> list[Any]:
        """New values for the leaves that vary."""
        vector, place = np.asarray(x), self._trees.place
        if vector.dtype.kind not in "biuf":
            raise TypeError(f"{place}: the vector must hold real numbers, not {vector.dtype}")
        if vector.shape != (self._size,):
            raise ValueError(f"{place}: the vector must have shape ({self._size},), but has shape {vector.shape}")
        pieces = []
        for (tree, _, start), end in zip(self._starts, self._ends, strict=True):
            piece = vector[end - start.size : end].astype(tree.dtype).reshape(start.shape)
            pieces.append(piece if piece.ndim else piece.item() if tree.spec["python"] else piece[()])
        return pieces

    def _structured(self, x: ArrayLike) -> dict[str, Any]:
        """By parameter, with None for what does not vary."""
        pieces = iter(self._pieces(x))
        values = (next(pieces) if leaf.type in self._varying else None for leaf in self._leaves if leaf.type.active)
        found = self._trees.derivatives(self._args, values)
        return {name: found[name] for name in self._names}

    def _at(self, x: ArrayLike) -> list[Any]:
        """The arguments of one call."""
        pieces = iter(self._pieces(x))
        values = (
            next(pieces) if tree in self._varying else value.copy() if tree.written and tree.extents else value
            for tree, _, value in self._leaves
        )
        return self._trees.filled(self._args, values)

    def _call(self, method: str, args: list[Any], **options: Any) -> Any:
        if method != "value_and_grad" and method not in self._trees.modes:
            raise self._function._lacks(method)
        return self._trees.call(method, args, wrt=self._names, **options)

    def _picked(self, gradients: Sequence[Any]) -> list[Any]:
        """What a derivative that is packed by `_names` holds for each leaf that varies."""
        pairs = zip(self._names, gradients, strict=True)
        leaves = (leaf for name, part in pairs for leaf in self._trees.parameters[name].leaves(part, only_active=True))
        return [leaf.value for leaf in leaves if leaf.type in self._varying]


class _Objective(_Problem):
    """`fun(x)` is the value and the gradient, for `scipy.optimize.minimize(fun, x0, jac=True)`."""

    def __call__(self, x: ArrayLike) -> tuple[float, NDArray[np.float64]]:
        value, gradients = self._call("value_and_grad", self._at(x))
        return float(value), _flat(self._picked(gradients))

    def hessp(self, x: ArrayLike, p: ArrayLike) -> NDArray[np.float64]:
        """The Hessian times `p`. It needs the mode hvp."""
        return _flat(self._picked(self._call("hvp", self._at(x), tangents=self._structured(p))))

    def hess(self, x: ArrayLike) -> Any:
        """The Hessian: a CSR array if sparse_hessian was built, and otherwise as `dense_hess`."""
        if "sparse_hessian" not in self._trees.modes:
            return self.dense_hess(x)
        return _sparse_matrix([self._picked(row) for row in self._picked(self._call("sparse_hessian", self._at(x)))])

    def dense_hess(self, x: ArrayLike) -> NDArray[np.float64]:
        """The Hessian as a NumPy array. It needs the mode hessian or sparse_hessian."""
        if "hessian" not in self._trees.modes and "sparse_hessian" in self._trees.modes:
            return np.asarray(self.hess(x).toarray())
        blocks = [self._picked(row) for row in self._picked(self._call("hessian", self._at(x)))]
        return _dense_matrix(blocks, [leaf.value.shape for leaf in self._starts], self._starts)


class _VectorProblem(_Problem):
    """Its value is the floats of the result, end to end."""

    def _floats(self, value: Any) -> list[Any]:
        assert self._trees.result
        return [leaf.value for leaf in self._trees.result.leaves(value, only_active=True)]

    def _rows(self, method: str, args: list[Any]) -> list[Any]:
        return list(zip(*map(self._floats, self._picked(self._call(method, args))), strict=True))

    def _jacobian(self, args: list[Any]) -> Any:
        if "sparse_jacobian" in self._trees.modes:
            return _sparse_matrix(self._rows("sparse_jacobian", args))
        return self._dense_jacobian(args)

    def _dense_jacobian(self, args: list[Any]) -> NDArray[np.float64]:
        if "jacobian" in self._trees.modes:
            blocks, rank = self._rows("jacobian", args), self._starts[0].value.ndim if self._starts else 0
            return _dense_matrix(blocks, [row[0].shape[: row[0].ndim - rank] for row in blocks], self._starts)
        if "sparse_jacobian" in self._trees.modes:
            return np.asarray(self._jacobian(args).toarray())
        return self._swept_by_rows(args)

    def _swept_by_rows(self, args: list[Any]) -> NDArray[np.float64]:
        """Split mode is in every library."""
        assert self._trees.result
        value, tape = self._trees.call("augmented", args)
        seeds = [np.zeros_like(part) for part in self._floats(value)]
        seed = self._trees.result.filled(value, seeds, only_active=True)
        matrix = np.empty((sum(part.size for part in seeds), self._size))
        elements = ((part, k) for part in seeds for k in range(part.size))
        for row, (part, k) in zip(matrix, elements, strict=True):
            part.flat[k] = 1
            row[:] = _flat(self._picked(self._function.reverse(tape, seed, wrt=self._names)))
            part.flat[k] = 0
        return matrix


class _Residuals(_VectorProblem):
    """`fun(x)` is the residuals, for `scipy.optimize.least_squares(fun, x0, fun.jac)`."""

    def __call__(self, x: ArrayLike) -> NDArray[np.float64]:
        return _flat(self._floats(self._trees.call("__call__", self._at(x))))

    def jac(self, x: ArrayLike) -> Any:
        """The Jacobian: a CSR array if sparse_jacobian was built, and otherwise as `dense_jac`."""
        return self._jacobian(self._at(x))

    def dense_jac(self, x: ArrayLike) -> NDArray[np.float64]:
        """The Jacobian as a NumPy array."""
        return self._dense_jacobian(self._at(x))


class _Rates(_VectorProblem):
    """`fun(t, y)` is dy/dt, for `scipy.integrate.solve_ivp(fun, span, y0, jac=fun.jac)`."""

    def __call__(self, t: float, y: ArrayLike) -> NDArray[np.float64]:
        rates = self._floats(self._trees.call("__call__", self._when(t, y)))
        given, wanted = [np.shape(rate) for rate in rates], [leaf.value.shape for leaf in self._starts]
        if given != wanted:
            shapes = [" and ".join(map(str, shapes)) for shapes in (given, wanted)]
            raise ValueError(f"{self._trees.place}: the result has shape {shapes[0]}, but the state has {shapes[1]}")
        return _flat(rates)

    def jac(self, t: float, y: ArrayLike) -> Any:
        """The Jacobian by the state: a CSR array if sparse_jacobian was built, and otherwise as `dense_jac`."""
        return self._jacobian(self._when(t, y))

    def dense_jac(self, t: float, y: ArrayLike) -> NDArray[np.float64]:
        """The Jacobian by the state, as a NumPy array."""
        return self._dense_jacobian(self._when(t, y))

    def _when(self, t: float, y: ArrayLike) -> list[Any]:
        return [float(t), *self._at(y)[1:]]


def _flat(parts: list[Any]) -> NDArray[np.float64]:
    return np.concatenate(parts, axis=None, dtype=np.float64) if parts else np.empty(0)


def _dense_matrix(blocks: list[Any], row_shapes: list[tuple[int, ...]], columns: list[_Leaf]) -> NDArray[np.float64]:
    rows = [
        [np.reshape(block, (math.prod(shape), column.value.size)) for block, column in zip(row, columns, strict=True)]
        for row, shape in zip(blocks, row_shapes, strict=True)
    ]
    return np.asarray(rows[0][0] if len(rows) == len(columns) == 1 else np.block(rows), np.float64)


def _sparse_matrix(blocks: list[Any]) -> Any:
    from scipy.sparse import block_array  # type: ignore[import-untyped]

    if len(blocks) == len(blocks[0]) == 1:
        return blocks[0][0].astype(np.float64, copy=False)
    return block_array(blocks, format="csr", dtype=np.float64)


class _ForScipy(ForwardFunction):
    """The generated subclass has `objective`, `least_squares` and `ode`, with the model's parameters."""

    def _problem(self, kind: str, wrt: Wrt, args: Sequence[Any]) -> _Problem:
        """Pickles name this, since the classes themselves may have no module that another process can import."""
        return next(cls for cls in (_Objective, _Residuals, _Rates) if cls.__name__ == kind)(self, wrt, args)

    def _objective(self, wrt: Wrt, *args: Any) -> Any:
        trees = _Trees(self)
        if not trees.entry["has_grad"]:
            raise TypeError(
                f"{trees.place}: {trees.name} does not return one float, so it is no objective; "
                "for residuals, use least_squares"
            )
        return _Objective(self, wrt, args)._offered()

    def _least_squares(self, wrt: Wrt, *args: Any) -> Any:
        _require_floats(_Trees(self))
        return _Residuals(self, wrt, args)._offered()

    def _ode(self, *args: Any) -> Any:
        _require_floats(trees := _Trees(self))
        first = list(trees.parameters.values())[:2]
        if len(first) < 2 or first[0].kind != "scalar" or first[0].dtype.kind != "f" or not first[1].active:
            raise TypeError(
                f"{trees.place}: for ode, the parameters of {trees.name} must start with the time, a float, "
                "and the state, which must be active"
            )
        return _Rates(self, first[1].name, args)._offered()


def _require_floats(trees: _Trees) -> None:
    if not (trees.result and trees.result.active):
        raise TypeError(f"{trees.place}: {trees.name} returns no floats that have a derivative")
