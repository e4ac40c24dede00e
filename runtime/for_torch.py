"""Compiled functions as operations of PyTorch's autograd, on split mode. Every bindings file holds a copy of this."""

from __future__ import annotations

import functools
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from adcc.runtime.converters import overlapping
from adcc.runtime.forward import ForwardFunction
from adcc.runtime.trees import _Leaf, _Trees


class _ForTorch(ForwardFunction):
    def torch(self) -> Any:
        """This function on CPU tensors, as an operation that PyTorch can differentiate."""
        return _TorchFunction(self)


@functools.cache
def _torch() -> Any:
    return __import__("torch")


class _TorchFunction:
    """Takes the model's parameters, with tensors for any of their arrays and numbers, and returns tensors."""

    def __init__(self, function: _ForTorch) -> None:
        self._function, self._trees = function, _Trees(function)
        self._trees.refuse_assignments("PyTorch")
        self.__name__, self.__signature__ = function.__name__, self._trees.signature()
        self._compiler = _torch().compiler

    def __repr__(self) -> str:
        return f"{self._function!r}.torch()"

    def __reduce__(self) -> tuple[Any, ...]:
        return self._function.torch, ()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return (self._compiler.disable(self._run) if self._compiler.is_compiling() else self._run)(args, kwargs)

    def _run(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        torch, trees = _torch(), self._trees
        if _torch_is_tracing():
            raise TypeError(f"{trees.place}: {trees.name} cannot be traced, since the graph would hold it constant")
        leaves = trees.leaves(args := trees.bind(args, kwargs))
        backward, forward = map(any, zip((False, False), *map(_torch_wants, leaves), strict=True))
        written = [leaf.value for leaf in leaves if leaf.written]
        if not (backward or forward):
            torch.autograd.graph.increment_version([*filter(torch.is_tensor, written)])  # others may have saved them
            value = trees.call("__call__", trees.filled(args, (_from_torch(leaf.value) for leaf in leaves)))
            return trees.result and trees.result.map(value, _to_torch)
        if forward and "jvp" not in trees.modes:
            raise self._function._lacks("jvp")
        if written:
            self._check_writes(leaves)

        call = _TorchCall(trees, args, leaves, taped=backward)
        _, *outputs = _torch_operation().apply(call, *(leaf.value for leaf in leaves))
        # The function has worked on copies. PyTorch's own `copy_` knows how to enter a write to any view in the graph.
        for target, final in zip(written, outputs, strict=False):
            if torch.is_tensor(target):
                target.copy_(final)
            else:
                target[...] = final.numpy()
        return trees.result and trees.result.filled(call.result, outputs[len(written) :])

    def _check_writes(self, leaves: list[_Leaf]) -> None:
        """For a call that is differentiated, in which the library sees only copies of what it writes."""
        for tree, label, value in (leaf for leaf in leaves if leaf.written):
            if tree.dtype.kind == "f" and not tree.active and _torch().is_tensor(value):
                raise TypeError(
                    f"{label} is written, but was compiled without a derivative, so PyTorch would take its new "
                    "contents for constants; pass a NumPy array, or build the function with it active"
                )
            if isinstance(value, np.ndarray) and not value.flags.writeable:
                raise ValueError(f"{label} is written, but is read-only")
        viewed: Any = [(leaf, _from_torch(leaf.value)) for leaf in leaves if leaf.type.extents]
        if labels := overlapping(pair for pair in viewed if isinstance(pair[1], np.ndarray)):
            second = labels[1].removeprefix(f"{self._trees.place}: ")
            raise ValueError(f"{labels[0]} and {second} overlap, and one of them is written")


def _torch_is_tracing() -> bool:
    """Under `torch.jit.trace`, or `make_fx` and what is built on it."""
    proxies = sys.modules.get("torch.fx.experimental.proxy_tensor")
    return bool(_torch().jit.is_tracing() or (proxies and proxies.get_proxy_mode()))


def _torch_wants(leaf: _Leaf) -> tuple[bool, bool]:
    """Checks an argument, and tells whether it takes part in reverse mode and in forward mode."""
    torch, (tree, label, value) = _torch(), leaf
    if not isinstance(value, torch.Tensor):
        if tree.written and tree.active:
            raise TypeError(f"{label} is written, so it must be a tensor, not {type(value).__name__}")
        if _holds_tensor(value):
            raise TypeError(f"{label} must be one tensor; join the items with torch.stack")
        return False, False
    if torch.func.debug_unwrap(value, recurse=False) is not value:
        raise TypeError(f"{label} comes from a transform of torch.func, which is not supported; use torch.autograd")
    if not value.is_cpu:
        raise TypeError(f"{label} is on the device '{value.device}', but compiled functions run on the CPU; use .cpu()")
    if value.layout is not torch.strided:
        raise TypeError(f"{label} must be a dense tensor, not {value.layout}; use .to_dense()")
    if tree.written and str(value.dtype) != f"torch.{tree.dtype}":
        raise TypeError(f"{label} is written, so it must be a tensor of {tree.dtype}, not {value.dtype}")
    backward = value.requires_grad and torch.is_grad_enabled()
    forward = torch.autograd.forward_ad.unpack_dual(value).tangent is not None
    if (backward or forward) and not tree.active:
        raise TypeError(
            f"{label} {'requires grad' if backward else 'has a tangent'}, but was compiled without a derivative; "
            "pass it detached, or build the function with it active"
        )
    if backward and tree.written and value.is_leaf:
        raise ValueError(f"{label} is written, but is a leaf that requires grad; pass its .clone()")
    return backward, forward


def _holds_tensor(value: Any) -> bool:
    return any(map(_holds_tensor, value)) if isinstance(value, list | tuple) else isinstance(value, _torch().Tensor)


def _from_torch(value: Any) -> Any:
    """A tensor as a NumPy array over the same memory, or as a number."""
    torch = _torch()
    if not isinstance(value, torch.Tensor):
        return value
    array = (value.float() if value.dtype is torch.bfloat16 else value).numpy(force=True)
    return array if array.ndim else array.item()


def _to_torch(leaf: _Leaf) -> Any:
    return _torch().from_numpy(np.asarray(leaf.value, leaf.type.dtype))


class _TorchCall:
    """One call in PyTorch's graph. Its inputs are the leaves of the arguments. Its outputs are the final contents of
    those that are written, and then the leaves of the result. It holds no tensor, so that it makes no cycle.
    """

    def __init__(self, trees: _Trees, args: Sequence[Any], leaves: list[_Leaf], *, taped: bool) -> None:
        self.trees, self.taped = trees, taped
        self.args = trees.filled(args, [None] * len(leaves))
        self.inputs = [leaf.type for leaf in leaves]
        self.outputs = [tree for tree in self.inputs if tree.written]
        self.result: Any = None
        self.tape: Any = None

    def _values(self, inputs: Sequence[Any]) -> list[Any]:
        pairs = zip(self.inputs, map(_from_torch, inputs), strict=True)
        return [value.copy() if tree.written and isinstance(value, np.ndarray) else value for tree, value in pairs]

    def run(self, inputs: Sequence[Any]) -> list[Any]:
        trees, values = self.trees, self._values(inputs)
        args = trees.filled(self.args, values)
        value, self.tape = trees.call("augmented", args) if self.taped else (trees.call("__call__", args), None)
        leaves = [_Leaf(tree, "", final) for tree, final in zip(self.inputs, values, strict=True) if tree.written]
        if trees.result:
            leaves += trees.result.leaves(value)
            self.result, self.outputs = trees.result.map(value, lambda _: None), [leaf.type for leaf in leaves]
        return list(map(_to_torch, leaves))

    def borrowed(self, inputs: Sequence[Any]) -> list[Any]:
        """The tensors that the tape may point into."""
        lent = [self.trees.parameters[p["name"]] for p in self.trees.entry["parameters"] if not p["modified_between"]]
        arrays = {leaf for tree in lent for leaf in tree.declared if leaf.extents and not leaf.written}
        return [x for tree, x in zip(self.inputs, inputs, strict=True) if tree in arrays and _torch().is_tensor(x)]

    def _of_active(self, trees: list[Any], tensors: Sequence[Any]) -> Any:
        return (_from_torch(tensor) for tree, tensor in zip(trees, tensors, strict=True) if tree.active)

    def gradients(self, seeds: Sequence[Any], needed: Sequence[bool]) -> list[Any]:
        """One for each input that needs one."""
        trees, given = self.trees, self._of_active(self.outputs, seeds)
        shadows = trees.derivatives(
            self.args, [next(given).copy() if t.written else None for t in self.inputs if t.active]
        )
        shadows = {name: shadow for name, shadow in shadows.items() if trees.parameters[name].written}
        seed = trees.result and trees.result.filled(self.result, given, only_active=True)
        wanted = {tree for tree, is_needed in zip(self.inputs, needed, strict=True) if is_needed}
        names = tuple(name for name, tree in trees.parameters.items() if not wanted.isdisjoint(tree.declared))
        pairs = zip(names, trees.function.reverse(self.tape, seed, shadows=shadows or None, wrt=names), strict=True)
        found = (leaf for name, part in pairs for leaf in trees.parameters[name].leaves(part, only_active=True))
        alike = (leaf for leaf in found if leaf.type in wanted)  # the items of a list have one type
        flags = (is_needed for tree, is_needed in zip(self.inputs, needed, strict=True) if tree in wanted)
        return [_to_torch(leaf) for leaf, is_needed in zip(alike, flags, strict=True) if is_needed]

    def tangents(self, inputs: Sequence[Any], tangents: Sequence[Any]) -> list[Any]:
        """One for each output, or None. The function runs again."""
        trees, finals = self.trees, dict[str, Any]()
        given = trees.derivatives(self.args, self._of_active(self.inputs, tangents))
        _, tangent = trees.call("jvp", trees.filled(self.args, self._values(inputs)), tangents=given, finals=finals)
        lasts = (
            leaf for name, last in finals.items() for leaf in trees.parameters[name].leaves(last, only_active=True)
        )
        results = trees.result.leaves(tangent, only_active=True) if trees.result else []
        found = iter([*(leaf for leaf in lasts if leaf.written), *results])
        return [_to_torch(next(found)) if tree.active else None for tree in self.outputs]


@functools.cache
def _torch_operation() -> Any:
    torch = _torch()
    keeps_graph = getattr(torch._C._autograd, "_get_current_graph_task_keep_graph", lambda: True)

    class Compiled(torch.autograd.Function):  # type: ignore[misc, name-defined]
        """Its first output is a token that depends on every input, and stands for the tape."""

        @staticmethod
        def forward(ctx: Any, call: _TorchCall, *inputs: Any) -> Any:
            ctx.call, token, outputs = call, torch.zeros((), device="cpu"), call.run(inputs)
            ctx.mark_non_differentiable(*(x for tree, x in zip(call.outputs, outputs, strict=True) if not tree.active))
            ctx.save_for_backward(token, *call.borrowed(inputs))  # PyTorch then notices a change in place
            ctx.save_for_forward(*filter(torch.is_tensor, inputs))
            ctx.others = {k: x for k, x in enumerate(inputs) if not torch.is_tensor(x)}
            return token, *outputs

        @staticmethod
        def backward(ctx: Any, _: Any, *seeds: Any) -> Any:
            token, needed = ctx.saved_tensors[0], ctx.needs_input_grad[1:]
            gradients = iter(Reversed.apply(ctx.call, needed, token, *seeds))
            if not keeps_graph():
                ctx.call.tape = None  # as PyTorch frees what its own operations have saved
            return None, *(next(gradients) if is_needed else None for is_needed in needed)

        @staticmethod
        def jvp(ctx: Any, _: Any, *tangents: Any) -> Any:
            tensors = iter(ctx.saved_tensors)
            inputs = [ctx.others[k] if k in ctx.others else next(tensors) for k in range(len(tangents))]
            return torch.zeros((), device="cpu"), *ctx.call.tangents(inputs, tangents)

    class Reversed(torch.autograd.Function):  # type: ignore[misc, name-defined]
        """Through the token, any derivative of a gradient comes here. `once_differentiable` would miss those by the
        inputs, and PyTorch would take them for zero.
        """

        @staticmethod
        def forward(ctx: Any, call: _TorchCall, needed: Sequence[bool], token: Any, *seeds: Any) -> Any:
            ctx.trees = call.trees
            return tuple(call.gradients(seeds, needed))

        @staticmethod
        def backward(ctx: Any, *_: Any) -> Any:
            raise RuntimeError(
                f"{ctx.trees.place}: PyTorch cannot differentiate {ctx.trees.name} twice; "
                "for second derivatives, use the modes hvp and hessian"
            )

        jvp = backward

    return Compiled
