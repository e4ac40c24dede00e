"""The object that `adcc.jit` gives. It loads the rest of adcc only when it is first used."""

from __future__ import annotations

import copy
import functools
import weakref
from collections.abc import Callable
from types import MethodType
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from adcc.dispatch import Dispatcher


class JitOptions(NamedTuple):
    """Those that are None or empty are left to `@adcc.export`, if the function has that."""

    wrt: tuple[str, ...] | None = None
    modified_between: tuple[str, ...] | None = None
    modes: tuple[str, ...] = ()
    cpu: str | None = None
    link: tuple[str, ...] = ()


def _dispatched(name: str) -> Callable[..., Any]:
    def method(self: Jitted, /, *args: Any, **keywords: Any) -> Any:
        return self._dispatcher.call(name, args, keywords)

    method.__name__, method.__qualname__ = name, f"Jitted.{name}"  # a bound method is pickled by its name
    method.__doc__ = f"`{name}` of the function as it is compiled for these arguments."
    return method


class Jitted:
    """A function with the methods of a compiled one. Each call finds or builds the code that suits it."""

    def __init__(self, function: Callable[..., Any], options: JitOptions) -> None:
        functools.update_wrapper(self, function, updated=())  # a function with rules has a `reverse` of its own
        self.__wrapped__, self._options = function, options
        self._last_bound: tuple[object, Jitted] | None = None
        self._made: weakref.WeakSet[Any] = weakref.WeakSet()  # the compiled functions whose tapes `reverse` takes

    @functools.cached_property
    def _dispatcher(self) -> Dispatcher:
        from adcc.dispatch import Dispatcher

        return Dispatcher(self.__wrapped__, self._options, self._made)

    __call__ = _dispatched("__call__")
    grad = _dispatched("grad")
    value_and_grad = _dispatched("value_and_grad")
    vjp = _dispatched("vjp")
    augmented = _dispatched("augmented")
    jvp = _dispatched("jvp")
    jacobian = _dispatched("jacobian")
    hvp = _dispatched("hvp")
    hessian = _dispatched("hessian")
    sparse_jacobian = _dispatched("sparse_jacobian")
    sparse_hessian = _dispatched("sparse_hessian")
    objective = _dispatched("objective")
    least_squares = _dispatched("least_squares")
    ode = _dispatched("ode")

    def reverse(self, tape: Any, seed: Any = None, **options: Any) -> Any:
        """The second half of `vjp`, in the code that made the tape."""
        return self._dispatcher.maker_of(tape).reverse(tape, seed, **options)

    def compiled(self, /, *args: Any, **keywords: Any) -> Any:
        """The function for arguments like these, as `adcc.load` would give it. It follows no later change.

        A function whose annotations give every type needs no arguments here.
        """
        return self._dispatcher.compiled(args, keywords)

    def torch(self) -> Any:
        """That of `compiled()`."""
        return self.compiled().torch()

    def jax(self, **options: Any) -> Any:
        """That of `compiled()`."""
        return self.compiled().jax(**options)

    @property
    def tape_layout(self) -> Any:
        return self.compiled().tape_layout

    def __get__(self, instance: object, owner: type | None = None) -> Jitted:
        if instance is None:
            return self
        last = self._last_bound
        if last is None or last[0] is not instance:
            bound = Jitted(MethodType(self.__wrapped__, instance), self._options)
            bound._made = self._made  # another object's turn may come between `augmented` and `reverse`
            last = self._last_bound = instance, bound
        return last[1]

    def __repr__(self) -> str:
        return f"adcc.jit({self.__wrapped__!r})"

    def __reduce__(self) -> Any:
        from adcc.shipping import pack, unpack

        return unpack, pack(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> Jitted:
        """As for what it wraps: a function is its own copy, and a bound method is bound to the copy of its object."""
        function = copy.deepcopy(self.__wrapped__, memo)
        return self if function is self.__wrapped__ else Jitted(function, self._options)


def unjitted(value: Any) -> Any:
    return value.__wrapped__ if isinstance(value, Jitted) else value
