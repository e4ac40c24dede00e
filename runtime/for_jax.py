"""Compiled functions as operations of JAX, through XLA's FFI. Every bindings file holds a copy of this.

XLA may copy, drop or reuse what the forward pass leaves for the backward pass, so nobody could own a tape. The backward
pass is combined mode instead.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from adcc.runtime.functions import Function
from adcc.runtime.trees import _Leaf, _Tree, _Trees
from adcc.runtime.xla_handlers import _Handler

_X64 = 'call jax.config.update("jax_enable_x64", True) first'


class _ForJax(Function):
    def jax(self, *, shape: Any = None, finals: bool = False) -> Any:
        """This function as an operation that JAX can compile, map and differentiate, on the CPU.

        `shape` is that of the result, or a function from the arguments to it, if the annotations do not tell. With
        `finals`, a call gives the result and a dict with the final value of each argument that the function writes.
        """
        return _JaxFunction(self, shape, finals)


@functools.cache
def _jax() -> Any:
    return __import__("jax.ffi")


class _JaxFunction:
    """Takes the model's parameters, with JAX arrays for any of their arrays and numbers, and returns JAX arrays."""

    def __init__(self, function: _ForJax, shape: Any, finals: bool) -> None:
        self._function, self._shape, self._finals = function, shape, finals
        self._trees = trees = _Trees(function)
        trees.refuse_assignments("JAX")
        if not finals and (written := [name for name, tree in trees.parameters.items() if tree.written]):
            raise TypeError(
                f"{trees.place}: {trees.name} writes '{written[0]}', and JAX's arrays cannot change; "
                "use jax(finals=True), which returns the final values too"
            )
        self.__name__, self.__signature__ = function.__name__, trees.signature()
        _jax()

    def __repr__(self) -> str:
        return f"{self._function!r}.jax()"

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(self._function.jax, shape=self._shape, finals=self._finals), ()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        trees = self._trees
        bound = trees.bind(args, kwargs)
        operands = list(map(self._operand, trees.leaves(bound)))
        converted = trees.filled(bound, operands)
        call = _JaxCall(trees, converted, self._result_shapes(converted))
        outputs = iter(call.differentiable()(*operands))

        def final(leaf: _Leaf) -> Any:
            return next(outputs) if leaf.written else leaf.value

        pairs = zip(trees.parameters.values(), converted, strict=True)
        finals = {tree.name: tree.map(arg, final, _Tree.join_tuples) for tree, arg in pairs if tree.written}
        value = trees.result and trees.result.map(call.result, lambda _: next(outputs), _Tree.join_tuples)
        return (value, finals) if self._finals else value

    def _operand(self, leaf: _Leaf) -> Any:
        jax, (tree, label, value) = _jax(), leaf
        dtype = jax.dtypes.canonicalize_dtype(tree.dtype)
        if not (tree.kind == "scalar" and dtype.kind == "i"):  # the handler widens an integer
            _require_in_jax(tree.dtype, label)
        if not any(isinstance(part, jax.Array) for part in jax.tree.leaves(value)):
            array = self._trees.array(leaf)
            if dtype != tree.dtype and array.astype(dtype) != array:
                raise TypeError(f"{label} does not fit in {dtype}; {_X64}")
            return jax.numpy.asarray(array, dtype)
        value = jax.numpy.asarray(value)
        if not np.can_cast(value.dtype, tree.dtype, "same_kind" if value.weak_type else "safe"):
            raise TypeError(f"{label} could lose information in the conversion from {value.dtype} to {tree.dtype}")
        if value.ndim != len(tree.extents):
            raise ValueError(f"{label} must have rank {len(tree.extents)}, but has shape {value.shape}")
        return value.astype(dtype)

    def _result_shapes(self, args: list[Any]) -> Any:
        """In the structure of the result."""
        trees = self._trees
        if not trees.result:
            return None
        sizes = {
            extent: size
            for leaf in reversed(trees.leaves(args))
            for extent, size in zip(leaf.type.extents, leaf.value.shape, strict=True)
            if isinstance(extent, str)
        }

        def shapes(part: _Leaf, annotation: dict[str, Any]) -> Any:
            tree, label, given = part
            if not tree.items:
                _require_in_jax(tree.dtype, label)
                return _given_shape(part) if given is not None else _annotated_shape(part, annotation, sizes)
            if given is None and tree.kind == "list":
                raise TypeError(f"{label} is a list, and JAX must know its length; use jax(shape=[...])")
            items = tree.split((None,) * len(tree.items) if given is None else given, f"{label}'s shape")
            inner = annotation.get("items") or [annotation.get("item", {})] * len(items)
            pairs = zip(items, inner, strict=True)
            return tree.join([shapes(x._replace(label=x.label.replace("'s shape", "")), of) for x, of in pairs])

        given = self._shape(*args) if callable(self._shape) else self._shape
        return shapes(_Leaf(trees.result, trees.result.label, given), trees.entry.get("annotated_result") or {})


def _require_in_jax(dtype: np.dtype[Any], label: str) -> None:
    if (narrow := _jax().dtypes.canonicalize_dtype(dtype)) != dtype:
        raise TypeError(
            f"{label} is {dtype}, which JAX would cut to {narrow}; {_X64}, or use {narrow.kind}32 in the model"
        )


def _given_shape(part: _Leaf) -> tuple[int, ...]:
    tree, label, given = part
    try:
        shape = tuple(map(operator.index, given if isinstance(given, tuple | list) else [given]))
    except TypeError:
        raise TypeError(f"{label} needs a shape of integers that JAX does not trace, not {given!r}") from None
    if len(shape) != len(tree.extents) or any(size < 0 for size in shape):
        raise ValueError(f"{label} has rank {len(tree.extents)}, so it cannot have the shape {shape}")
    return shape


def _annotated_shape(part: _Leaf, annotation: dict[str, Any], sizes: dict[str, int]) -> tuple[int, ...]:
    """The compiler knows some extents itself. The library checks the others against what the function returns."""
    shape = []
    for axis, known in enumerate(part.type.extents):
        extent = annotation["extents"][axis] if known is None and annotation else known
        if (size := sizes.get(extent) if isinstance(extent, str) else extent) is None:
            raise TypeError(
                f"{part.label} has an extent on axis {axis} that JAX cannot know before the call; fix it in the return "
                'annotation, as in f64[3] or with a parameter\'s name for it, as in f64["n"], or use jax(shape=...)'
            )
        shape.append(size)
    return tuple(shape)


class _JaxCall:
    """One traced call. Its operands are the leaves of the arguments. Its outputs are the final contents of those that
    are written, and then the leaves of the result. It holds no tracer, since JAX may ask for the derivative later.
    """

    def __init__(self, trees: _Trees, args: list[Any], result: Any) -> None:
        self.trees, self.result = trees, result
        self.inputs = [leaf._replace(value=leaf.value.shape) for leaf in trees.leaves(args)]
        self.args = trees.filled(args, [None] * len(self.inputs))
        self.outputs = [leaf for leaf in self.inputs if leaf.written]
        self.outputs += trees.result.leaves(result) if trees.result else []
        # The gradient of one float can come with its value, so that the function runs once.
        self.at_once = trees.entry["has_grad"] and not any(leaf.written and leaf.type.active for leaf in self.inputs)

    def differentiable(self) -> Any:
        operation = _jax().custom_vjp(lambda *operands: self._value(operands))
        operation.defvjp(self._forward, self._backward, symbolic_zeros=True)
        return operation

    def _value(self, operands: Sequence[Any]) -> list[Any]:
        return _run_in_xla(self._handler("", operands, with_result=True))

    def _forward(self, *primals: Any) -> tuple[list[Any], Any]:
        """What it keeps is by the number of each operand whose gradient is wanted, which JAX takes for structure."""
        operands, wanted = [primal.value for primal in primals], dict[int, None]()
        for k, (leaf, primal) in enumerate(zip(self.inputs, primals, strict=True)):
            if primal.perturbed and leaf.type.dtype.kind == "f":
                _require_active(leaf)
                wanted[k] = None
        if not (self.at_once and wanted):
            return self._value(operands), (wanted, operands)
        handler = self._handler("_grad", operands, with_result=True)
        self._add_shadows(handler, dict(wanted), zeroed=False)
        found = _run_in_xla(handler)
        return found[: len(self.outputs)], (dict(zip(wanted, found[len(self.outputs) :], strict=True)), None)

    def _backward(self, kept: Any, cotangents: Sequence[Any]) -> tuple[Any, ...]:
        jax, (wanted, operands) = _jax(), kept
        seeds = [
            None if leaf.type.dtype.kind != "f" or isinstance(seed, jax.custom_derivatives.SymbolicZero) else seed
            for leaf, seed in zip(self.outputs, cotangents, strict=True)
        ]
        for leaf, seed in zip(self.outputs, seeds, strict=True):
            if seed is not None:
                _require_active(leaf)
        if not wanted or all(seed is None for seed in seeds):
            found = {}
        elif self.at_once:
            found = {k: _times(seeds[-1], gradient) for k, gradient in wanted.items()}
        else:
            found = self._vjp(operands, seeds, wanted)
        return tuple(found[k] if k in wanted and found else None for k in range(len(self.inputs)))

    def _vjp(self, operands: Sequence[Any], seeds: list[Any], wanted: dict[int, None]) -> dict[int, Any]:
        handler, result = self._handler("_vjp", operands, with_result=False), self.trees.result
        written = [k for k, leaf in enumerate(self.inputs) if leaf.written]
        if result and result.active:
            pairs = zip(self.outputs[len(written) :], seeds[len(written) :], strict=True)
            given = (seed for leaf, seed in pairs if leaf.type.active)

            def seed(tree: _Tree, place: str) -> str | None:
                return None if (operand := next(given)) is None else handler.read(tree, operand)

            handler.parameter(result, self.result, seed, derivative=True)
        starts = wanted | {k: seed for k, seed in zip(written, seeds, strict=False) if seed is not None}
        self._add_shadows(handler, starts, zeroed=True)
        return dict(zip(sorted(starts), _run_in_xla(handler)[len(written) :], strict=True))

    def _handler(self, mode: str, operands: Sequence[Any], *, with_result: bool) -> _Handler:
        """With the arguments and the result."""
        trees, remaining = self.trees, iter(operands)
        handler = _Handler(trees.function, trees.entry["symbol"] + mode)

        def argument(tree: _Tree, place: str) -> str:
            operand = next(remaining)
            return handler.write(tree, place, operand.shape, operand) if tree.written else handler.read(tree, operand)

        for tree, like in zip(trees.parameters.values(), self.args, strict=True):
            handler.parameter(tree, like, argument)
        if trees.result and with_result:
            shapes = (leaf.value for leaf in trees.result.leaves(self.result))
            handler.parameter(trees.result, self.result, lambda t, at: handler.write(t, at, next(shapes)), output=True)
        elif trees.result:
            handler.null()
        return handler

    def _add_shadows(self, handler: _Handler, starts: dict[int, Any], *, zeroed: bool) -> None:
        """`starts` has the operands that get a shadow, each with the seed of its final contents or None."""
        numbers = (k for k, leaf in enumerate(self.inputs) if leaf.type.active)

        def shadow(tree: _Tree, place: str) -> str | None:
            k = next(numbers)
            return handler.write(tree, place, self.inputs[k].value, starts[k], zeroed=zeroed) if k in starts else None

        for tree, like in zip(self.trees.parameters.values(), self.args, strict=True):
            if tree.active:
                handler.parameter(tree, like, shadow, derivative=True, output=True)


def _require_active(leaf: _Leaf) -> None:
    if not leaf.type.active:
        raise TypeError(
            f"{leaf.label} is being differentiated, but was compiled without a derivative; "
            "pass it through jax.lax.stop_gradient, or build the function with it active"
        )


def _run_in_xla(handler: _Handler) -> list[Any]:
    jax = _jax()
    types = [jax.ShapeDtypeStruct(*output) for output in handler.outputs]
    # XLA drops a call whose outputs are empty, and nothing would then check that the result really is.
    is_empty = bool(types) and not any(output.size for output in types)
    call = jax.ffi.ffi_call(handler.target(jax), types, vmap_method="sequential", has_side_effect=is_empty)
    return list(call(*handler.operands))


def _times(seed: Any, gradient: Any) -> Any:
    """As in the library, a zero factor gives zero even if the other is infinite or NaN."""
    jnp = _jax().numpy
    hidden = (seed == 0) & ~jnp.isfinite(gradient)  # a finite one stays, as the derivative by the seed
    return (jnp.where(gradient == 0, 0, seed) * jnp.where(hidden, 0, gradient)).astype(gradient.dtype)
