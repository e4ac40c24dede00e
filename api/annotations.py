"""The types that a model writes on its parameters. They only record what was written; `adcc.specs` judges it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias, TypeVar

import numpy as np


class NumberType:
    """`f64` is a scalar type, a conversion and a dtype; `f64[:]`, `f64[:, 3]` and `f64["n", "m"]` are array types."""

    def __init__(self, name: str, numpy_type: type[np.generic]) -> None:
        self.name = name
        self.numpy_type = numpy_type
        self.dtype = np.dtype(numpy_type)  # NumPy takes any object with this attribute for a dtype

    def __repr__(self) -> str:
        return self.name

    def __call__(self, value: Any) -> Any:
        return self.numpy_type(value)

    def __getitem__(self, extents: object) -> Any:
        return Annotated[np.ndarray, ArrayOf(self, extents if isinstance(extents, tuple) else (extents,))]

    def __or__(self, other: object) -> Any:
        return self.numpy_type | other

    __ror__ = __or__


@dataclass(frozen=True, eq=False)
class ArrayOf:
    element: NumberType
    extents: tuple[object, ...]


f32 = NumberType("f32", np.float32)
f64 = NumberType("f64", np.float64)
i32 = NumberType("i32", np.int32)
i64 = NumberType("i64", np.int64)

CONST = "adcc.Const"
_T = TypeVar("_T")
Const: TypeAlias = Annotated[_T, CONST]
"""`Const[T]` is a `T` that has no derivative."""


def is_const(annotation: object) -> bool:
    """By equality, since an annotation may have been through a pickle."""
    return any(isinstance(mark, str) and mark == CONST for mark in getattr(annotation, "__metadata__", ()))
