"""adcc's own functions that steer differentiation."""

from __future__ import annotations

from typing import Any

import numpy as np

import adcc
from adcc.frontend.detaching import with_leaves
from adcc.frontend.prelude.common import is_float, is_python
from adcc.frontend.primitives import operation, python_scalar, twin
from adcc.frontend.registry import implements


@implements(adcc.stop_gradient)
def stop_gradient(x: Any) -> Any:
    if not isinstance(x, (int, float, np.generic, np.ndarray)):
        return with_leaves(x, stop_gradient, "stop_gradient()")
    if not is_float(x):
        return x
    if isinstance(x, np.ndarray):
        return twin(x, stop_gradient)
    stopped = operation("stop_gradient", x)
    return python_scalar(stopped) if is_python(x) else stopped
