"""adcc's own functions that steer differentiation."""

from __future__ import annotations

from typing import Any

import numpy as np

import adcc
from adcc.frontend.detaching import with_leaves
from adcc.frontend.iterators import with_length
from adcc.frontend.prelude.common import is_float, is_python
from adcc.frontend.primitives import as_index, operation, python_scalar, refuse, require, twin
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


@implements(adcc.checkpoint)
def checkpoint(steps: range, snapshots: int | None = None) -> Any:
    if not isinstance(steps, range):
        refuse("adcc.checkpoint takes a range", "loop over adcc.checkpoint(range(len(items))), and index the items")
    room = int(np.sqrt(len(steps))) + 1 if snapshots is None else as_index(snapshots)
    require(room >= 1, ValueError, "a checkpointed loop needs at least 1 snapshot")
    return with_length(steps, operation("checkpoint", room, len(steps)))
