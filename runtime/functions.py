"""Calls a library's functions, in the modes that are always built. Every bindings file holds a copy of this."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray  # noqa: F401 (for the hints of the generated classes)

from adcc.runtime.converters import Converter, Copies, ScalarConverter, overlapping
from adcc.runtime.loader import Library
from adcc.runtime.pickling import _courier

Wrt: TypeAlias = str | Sequence[str] | None
Shadows: TypeAlias = Mapping[str, Any] | None
_Outputs: TypeAlias = Sequence[tuple[Converter, Any]]  # pointers that a call fills, each with its type


class TapeField(NamedTuple):
    """A member of a tape's C struct. `line` is that of the model's expression whose value it holds, if any."""

    name: str
    type: str
    offset: int
    line: int | None


class TapeLayout(NamedTuple):
    size: int
    alignment: int
    fields: tuple[TapeField, ...]


class Tape:
    """What `augmented` keeps for `reverse`. Its memory is freed with this object."""

    def __init__(self, function: Function, c_tape: Any, arguments: list[Any]) -> None:
        self._function, self._c_tape, self._arguments = function, c_tape, arguments

    @property
    def nbytes(self) -> int:
        """The size of the struct and of the segments that it owns."""
        return self._function.tape_layout.size + int(self._function._c_tape_bytes(self._c_tape))

    def __repr__(self) -> str:
        return f"<tape of {self._function.__name__}, {self.nbytes} bytes>"

    def __reduce__(self) -> Any:
        raise TypeError(
            "a tape cannot be pickled or copied, since it points into this process's memory; "
            "call augmented in the process that calls reverse"
        )


class _Active(NamedTuple):
    """A parameter that has a derivative: its place among all parameters, and the type of its shadow."""

    position: int
    type: Converter


class Function:
    """A compiled function. The generated subclass adds the methods that take the model's own parameters."""

    def __init__(self, library: Library, name: str) -> None:
        self._number = [entry["name"] for entry in library.manifest["functions"]].index(name)
        self._entry = entry = library.manifest["functions"][self._number]
        parameters, result, tape = entry["parameters"], entry["result"], entry["tape"]
        self.__name__ = name
        self.tape_layout = TapeLayout(tape["size"], tape["alignment"], tuple(TapeField(**f) for f in tape["fields"]))
        self._library, self._local, self._new, self._null = library, library.local, library.ffi.new, library.ffi.NULL
        self._place, self._identity = entry["place"], (library.manifest["build_id"], name)
        self._types = [Converter.of(library, p["type"], f"{self._place}: '{p['name']}'") for p in parameters]
        self._packers = [t.pack for t in self._types]
        self._changed = [k for k, t in enumerate(self._types) if t.changed]
        self._borrowed = [not p["modified_between"] for p in parameters]
        self._active = {
            p["name"]: _Active(
                k, Converter.of(library, p["type"], f"{self._place}: the shadow of '{p['name']}'", "shadow")
            )
            for k, p in enumerate(parameters)
            if self._types[k].active
        }
        self._fields = {name: path for p in parameters for name, path in _active_fields(p["name"], p["type"]).items()}
        self._named: Any = _courier.named_tuple("Gradients", tuple(self._active))
        self._result: Any = result and Converter.of(library, result, "the result")
        seeded = result and self._result.active
        self._seed: Any = Converter.of(library, result, f"{self._place}: the seed", "seed") if seeded else None
        self._declare(entry["symbol"], entry["has_grad"])

    def _declare(self, symbol: str, has_grad: bool) -> None:
        declare = self._library.function
        call = ["context *", *(t.c_parameter for t in self._types)]
        call += [f"{self._result.c_type} *"] if self._result else []
        seed = [self._seed.c_parameter] if self._seed else []
        shadows = [f"{active.type.c_type} *" for active in self._active.values()]
        self._c_primal = declare(symbol, "int", *call)
        self._c_grad = declare(f"{symbol}_grad", "int", *call, *shadows) if has_grad else None
        self._c_vjp = declare(f"{symbol}_vjp", "int", *call, *seed, *shadows)
        self._c_augmented = declare(f"{symbol}_augmented", "int", *call, "void *")
        self._c_reverse = declare(f"{symbol}_reverse", "int", "context *", "void *", *seed, *shadows)
        self._c_tape_free = declare(f"{symbol}_tape_free", "void", "void *")
        self._c_tape_bytes = declare(f"{symbol}_tape_bytes", "size_t", "void *")

    def __repr__(self) -> str:
        return f"<compiled function {self.__name__} of {self._place}>"

    def __reduce__(self) -> Any:
        return self._library.parcel.reduced(self._number)

    def __deepcopy__(self, memo: object) -> Function:
        return self  # as for a Python function

    def grad(self, *args: Any, **kwargs: Any) -> Any:
        """Only a function whose result is one float has this."""
        raise TypeError(f"{self._place}: {self.__name__} does not return one float, so it has no grad; use vjp")

    def value_and_grad(self, *args: Any, **kwargs: Any) -> Any:
        """Only a function whose result is one float has this."""
        return self.grad()

    def reverse(self, tape: Tape, seed: Any = None, *, shadows: Shadows = None, wrt: Wrt = None) -> Any:
        """The second half of `vjp`: the gradients. It only reads the tape, so it can run many times."""
        if not hasattr(tape, "_c_tape"):
            raise TypeError(f"{self._place}: reverse takes the tape that augmented returns, not {type(tape).__name__}")
        if tape._function._identity != self._identity:
            raise ValueError(f"{self._place}: this tape comes from another function or another build")
        copies: Copies = []
        seeds = self._pack_seed(seed, shadows, copies)
        pointers, made = self._shadows(tape._arguments, shadows, wrt, copies, np.zeros)
        self._call(self._c_reverse, [tape._c_tape, *seeds, *pointers], copies, (), shadows, ())
        return self._gradients(made, wrt)

    def _primal(self, *args: Any) -> Any:
        packed, copies = self._pack_arguments(args)
        return self._call_for_result(self._c_primal, packed, (), copies, args, None)

    def _value_and_grad(self, wrt: Wrt, *args: Any) -> tuple[Any, Any]:
        packed, copies = self._pack_arguments(args)
        pointers, made = self._shadows(packed, None, wrt, copies, np.empty)
        return self._call_for_result(self._c_grad, packed, pointers, copies, args, None), self._gradients(made, wrt)

    def _vjp(self, seed: Any, shadows: Shadows, wrt: Wrt, *args: Any) -> tuple[Any, Any]:
        packed, copies = self._pack_arguments(args)
        seeds = self._pack_seed(seed, shadows, copies)
        pointers, made = self._shadows(packed, shadows, wrt, copies, np.zeros)
        value = self._call_for_result(self._c_vjp, packed, seeds + pointers, copies, args, shadows)
        return value, self._gradients(made, wrt)

    def _augmented(self, *args: Any) -> tuple[Any, Tape]:
        packed, copies = self._pack_arguments(args)
        c_tape = self._library.ffi.gc(self._new("int64_t[]", self.tape_layout.size // 8), self._c_tape_free)
        value = self._call_for_result(self._c_augmented, packed, [c_tape], copies, args, None)
        kept = zip(self._types, packed, self._borrowed, strict=True)
        return value, Tape(self, c_tape, [part if borrowed else t.outline(part) for t, part, borrowed in kept])

    def _call_for_result(
        self, function: Any, before: list[Any], after: Any, copies: Copies, args: Sequence[Any], shadows: Shadows
    ) -> Any:
        return self._call_for_outputs(function, before, after, copies, args, shadows, ())[0]

    def _call_for_outputs(
        self,
        function: Any,
        before: list[Any],
        after: Any,
        copies: Copies,
        args: Sequence[Any],
        shadows: Shadows,
        others: _Outputs,
    ) -> list[Any]:
        """The result, whose pointer goes between `before` and `after`, and then the `others`."""
        if self._result is None:
            return [None, *self._call(function, [*before, *after], copies, args, shadows, others)]
        result = self._new(self._result.pointer)
        return self._call(function, [*before, result, *after], copies, args, shadows, [(self._result, result), *others])

    def _call(
        self, function: Any, c_args: list[Any], copies: Copies, args: Sequence[Any], shadows: Shadows, outputs: _Outputs
    ) -> list[Any]:
        """Brings the arguments up to date, and gives the values of the `outputs`."""
        changed = self._changed if args else ()
        if copies or changed or (shadows and any(self._active[name].type.changed for name in shadows)):
            self._refuse_overlap(args, shadows or {}, of_arrays=bool(copies))
        if changed:  # the structs must outlast the call, to be read back
            c_args = [self._new(self._types[k].pointer, a[0]) if k in changed else a for k, a in enumerate(c_args)]
        reserved = self._local.reserve()
        try:
            if not function(reserved[0], *c_args):
                for original, copy, written in copies:
                    if written:
                        original[...] = copy
                for k in changed:
                    self._types[k].updated(c_args[k][0], args[k])
                return [converter.unpack(pointer[0]) for converter, pointer in outputs]
        finally:
            self._local.release(reserved)
        raise self._library.failure()

    def _refuse_overlap(self, args: Sequence[Any], shadows: Mapping[str, Any], *, of_arrays: bool) -> None:
        """The library checks this too, but it sees only copies of lists, of structs and of converted arrays."""
        given = [*zip(self._types, args, strict=False), *((self._active[k].type, v) for k, v in shadows.items())]
        contents = (pair for t, value in given if value is not None for pair in t.contents(value))
        if labels := overlapping(pair for pair in contents if of_arrays or not isinstance(pair[1], np.ndarray)):
            first, second = (label.replace("[*]", "[i]") for label in labels)
            raise ValueError(
                f"{first} and {second.replace(f'{self._place}: ', '')} overlap, and one of them is written"
            )

    def _pack_arguments(self, args: Sequence[Any]) -> tuple[list[Any], Copies]:
        copies: Copies = []
        return [*map(operator.call, self._packers, args, itertools.repeat(copies))], copies

    def _pack_seed(self, seed: Any, shadows: Shadows, copies: Copies) -> list[Any]:
        if self._seed is None:
            if seed is not None:
                raise TypeError(f"{self._place}: {self.__name__} returns no floats, so it takes no seed; use shadows")
            return []
        if seed is not None:
            return [self._seed.pack(seed, copies)]
        if isinstance(self._seed, ScalarConverter):
            return [1.0]
        if not shadows:
            raise TypeError(f"{self._place}: the result is not a scalar, so pass a seed of its shape")
        return [self._null]

    def _shadows(
        self, packed: list[Any], shadows: Shadows, wrt: Wrt, copies: Copies, allocate: Callable[..., Any]
    ) -> tuple[list[Any], dict[str, Any]]:
        """The `d_` arguments, and by name what `_gradients` needs of each that is not NULL."""
        wanted = None if wrt is None else [path[0] for path in self._paths(wrt)]
        if shadows is not None:
            self._checked("shadows", shadows)
        pointers, made = [], {}
        for name, (position, shadow_type) in self._active.items():
            given = None if shadows is None else shadows.get(name)
            if wanted is None or name in wanted or given is not None:
                initialiser, shadow = shadow_type.shadow(packed[position], given, copies, allocate)
                pointer = self._new(shadow_type.pointer, initialiser)
                made[name] = shadow_type, pointer, shadow, initialiser  # which keeps a stand-in alive
                pointers.append(pointer)
            else:
                pointers.append(self._null)
        return pointers, made

    def _checked(self, option: str, names: Any) -> Any:
        expected, kind = (Sequence, "a name or a tuple of names") if option == "wrt" else (Mapping, "a dict")
        if not isinstance(names, expected):
            raise TypeError(f"{self._place}: {option} must be {kind}, not {type(names).__name__}")
        active = self._fields if option == "wrt" else self._active
        for name in names:
            if name not in active:
                known = ", ".join(active) or "none"
                raise ValueError(f"{self._place}: {option}: {name!r} is not an active parameter; those are: {known}")
        return names

    def _gradients(self, made: dict[str, Any], wrt: Wrt) -> Any:
        found = [t.gradient(pointer[0], shadow) for t, pointer, shadow, _ in made.values()]
        if wrt is None:
            return found[0] if len(found) == 1 else tuple.__new__(self._named, found)
        return self._selected(dict(zip(made, found, strict=True)), wrt)

    def _selected(self, by_name: dict[str, Any], wrt: Wrt) -> Any:
        if wrt is None:
            return next(iter(by_name.values())) if len(by_name) == 1 else self._named._make(by_name.values())
        picked = tuple([_picked(by_name[path[0]], path[1:]) for path in self._paths(wrt)])
        return picked[0] if isinstance(wrt, str) else picked

    def _paths(self, wrt: str | Sequence[str]) -> list[list[str]]:
        return [self._fields[name] for name in self._checked("wrt", (wrt,) if isinstance(wrt, str) else wrt)]


def _active_fields(name: str, spec: dict[str, Any]) -> dict[str, list[str]]:
    """What `wrt` may name in a parameter or field, each split at its dots."""
    if spec["kind"] == "list":
        return _active_fields(name, spec["item"])
    if "items" not in spec:
        return {name: name.split(".")} if spec["active"] else {}
    names = [f"{name}.{field}" for field in spec["fields"]] if "fields" in spec else itertools.repeat(name)
    inner = {key: path for found in map(_active_fields, names, spec["items"]) for key, path in found.items()}
    return {name: name.split("."), **inner} if inner else {}


def _picked(gradient: Any, fields: list[str]) -> Any:
    """That of a field. For a field of the items of a list or a tuple, it is a list or a tuple."""
    if not fields:
        return gradient
    if type(gradient) in (list, tuple):
        return type(gradient)(_picked(item, fields) for item in gradient)
    is_struct = not isinstance(gradient, np.ndarray | np.generic | float)
    return _picked(getattr(gradient, fields[0], None) if is_struct else None, fields[1:])
