"""adcc's own functions that steer differentiation."""

from __future__ import annotations

from typing import Any

import numpy as np

import adcc
from adcc.frontend.prelude.common import is_float, is_python
from adcc.frontend.primitives import operation, python_scalar, twin
from adcc.frontend.registry import implements


@implements(adcc.stop_gradient)
def stop_gradient(x: Any) -> Any:
    if isinstance(x, (tuple, list)):
        return type(x)(stop_gradient(item) for item in x)
    if not isinstance(x, (float, np.floating, np.ndarray)) or not is_float(x):
        return x
    if isinstance(x, np.ndarray):
        return twin(x, stop_gradient)
    stopped = operation("stop_gradient", x)
    return python_scalar(stopped) if is_python(x) else stopped
