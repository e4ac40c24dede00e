"""The order of the optimisation passes. Differentiation, if any, runs between the two lists."""

from __future__ import annotations

from collections.abc import Callable

from adcc.ir.nodes import Module
from adcc.ir.passes.dead_code import remove_dead_code
from adcc.ir.passes.lowering import lower_maps

Pass = Callable[[Module], Module]

# These leave no `map`, and make no second version of a loop.
BEFORE_DIFFERENTIATION: list[Pass] = [remove_dead_code, lower_maps, remove_dead_code]

AFTER_DIFFERENTIATION: list[Pass] = [remove_dead_code]
