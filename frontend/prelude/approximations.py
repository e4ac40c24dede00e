"""What the special functions share. They are differentiated as written, so each formula suits its derivative too."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from adcc.frontend.prelude.common import Number
from adcc.frontend.primitives import cast, select


def magnitude(x: Number) -> Number:
    """`abs` with the derivative 1 at 0, for a function whose two sides join smoothly there."""
    return select(x < 0, -x, x)


def in_double(function: Callable[..., Number]) -> Callable[..., Number]:
    return lambda *numbers: cast(function(*[cast(x, np.float64) for x in numbers]), numbers[0].dtype)
