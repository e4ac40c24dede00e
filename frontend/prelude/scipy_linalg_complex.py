"""`scipy.linalg` for complex matrices."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.linalg  # type: ignore[import-untyped, import-not-found, unused-ignore]

from adcc.frontend.prelude import complex_algebra
from adcc.frontend.prelude.common import Array
from adcc.frontend.registry import complex_version

complex_version(scipy.linalg.expm)(complex_algebra.of_embedding)


@complex_version(scipy.linalg.solve)
def solve(function: Any, a: Array, b: Array, *, check_finite: bool = True) -> Array:
    return complex_algebra.solve(lambda m, x: function(m, x, check_finite=check_finite), a, b)


@complex_version(scipy.linalg.inv)
def inv(function: Any, a: Array, *, check_finite: bool = True) -> Array:
    return complex_algebra.of_embedding(lambda m: function(m, check_finite=check_finite), np.asarray(a))
