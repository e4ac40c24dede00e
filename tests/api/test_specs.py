"""From annotations and defaults to specs."""

from collections import namedtuple
from dataclasses import dataclass, make_dataclass
from typing import Annotated, ClassVar, Literal, NamedTuple

import numpy as np
import pytest
from numpy.typing import NDArray

from adcc import CompileError, Const, f32, f64, i32, i64
from adcc.ir.signature import ArraySpec, ListSpec, ScalarSpec, StructSpec, TupleSpec
from adcc.ir.types import BOOL, F32, F64, I32, I64
from adcc.specs import plain_default, spec_of

FLOAT = ScalarSpec(F64, python=True, active=True)


@dataclass
class Point:
    x: float


@dataclass
class Weighted(Point):
    count: ClassVar[int] = 0
    weights: "Const[list[f64[2]]]"


class Labelled(NamedTuple):
    label: str


@dataclass
class Tree:
    children: "list[Tree]"


@pytest.mark.parametrize(
    "annotation, spec",
    [
        (float, FLOAT),
        (Annotated[float, "metres"], FLOAT),
        (int, ScalarSpec(I64, python=True)),
        (bool, ScalarSpec(BOOL, python=True)),
        (f32, ScalarSpec(F32, active=True)),
        (np.int32, ScalarSpec(I32)),
        (Const[f32], ScalarSpec(F32)),
        (f64[:], ArraySpec(F64, (None,), active=True)),
        (i64[:, 3], ArraySpec(I64, (None, 3))),
        (Const[f32["n", "m"]], ArraySpec(F32, ("n", "m"))),
        ("Const[f64[:]]", ArraySpec(F64, (None,))),
        (Const["f64[2]"], ArraySpec(F64, (2,))),
        (np.ndarray[tuple[int, Literal[3]], np.dtype[np.bool_]], ArraySpec(BOOL, (None, 3))),
        (tuple[float, Const[f64[:]]], TupleSpec((FLOAT, ArraySpec(F64, (None,))))),
        (list[list[float]], ListSpec(ListSpec(FLOAT))),
        (Const[Point], StructSpec((ScalarSpec(F64, python=True),), ("x",), Point)),
        (Weighted, StructSpec((FLOAT, ListSpec(ArraySpec(F64, (2,)))), ("x", "weights"), Weighted)),
        (Const[tuple[f64, tuple[i32]]], TupleSpec((ScalarSpec(F64), TupleSpec((ScalarSpec(I32),))))),
    ],
)
def test_annotations(annotation, spec):
    assert spec_of(annotation, globals()) == spec


@pytest.mark.parametrize(
    "annotation, message",
    [
        (str, "cannot take str"),
        (np.float16, "cannot take float16"),
        (f64 | None, "cannot take this type"),
        (np.ndarray, "dtype and rank"),
        (NDArray[np.float64], "dtype and rank"),
        (f64[::2], "an extent is"),
        (f64[-1], "an extent is"),
        (f64[()], "at least one axis"),
        (tuple[float, ...], "fixed length"),
        (tuple[np.ones(2)], "cannot take"),
        (list, "one type for its items"),
        (list[Labelled], "in the field Labelled.label: .* cannot take str"),
        (Tree, "in the field Tree.children: Tree contains itself"),
        (make_dataclass("Empty", []), "has no fields"),
        (namedtuple("Bare", "x"), "Bare.x needs a type"),
        ("Missing", "cannot be evaluated"),
    ],
)
def test_refused_annotations(annotation, message):
    with pytest.raises(CompileError, match=message):
        spec_of(annotation, globals())


@pytest.mark.parametrize(
    "annotation, given, plain",
    [
        (float, 1, 1.0),
        (int, np.int32(2), 2),
        (f64[2], np.ones(2), [1.0, 1.0]),
        (tuple[bool, f32], (True, 2), (True, 2.0)),
        (list[Point], [Point(1)], [(1.0,)]),
    ],
)
def test_defaults(annotation, given, plain):
    assert repr(plain_default(given, spec_of(annotation, {}))) == repr(plain)


@pytest.mark.parametrize(
    "annotation, given",
    [(float, None), (float, "1"), (int, 0.5), (i32, 2**31), (f64[2], [1.0]), (f64[:], 1.0), (tuple[int, int], (1,))],
)
def test_refused_defaults(annotation, given):
    with pytest.raises(CompileError, match="does not fit"):
        plain_default(given, spec_of(annotation, {}))


def test_a_default_whose_own_code_raises():
    with pytest.raises(CompileError, match="does not fit"):
        plain_default(type("Lazy", (), {"__getattr__": lambda self, name: {}[name]})(), FLOAT)
