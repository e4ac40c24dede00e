"""An in-place kernel, one work item per call, whose host keeps an array of tapes."""

from __future__ import annotations

import adcc
from adcc import f64


@adcc.export(modified_between=("A",))
def square(i: int, A: f64[:]) -> None:
    A[i] *= A[i]


@adcc.export
def square_all(A: f64[:]) -> None:
    for i in range(len(A)):
        square(i, A)
