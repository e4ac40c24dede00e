"""Sets the derivatives that the rule of closure_rule.py gives beside the true ones, which it doubles.

adcc build closure_rule.py
python run_closure_rule.py
"""

import closure_rule as plain
import closure_rule_bindings as compiled
import numpy as np


def central_difference(f, y, h=1e-4):
    """The slope of the sum of f as all of y moves together. CPython runs f, so no rule applies."""
    return np.sum(f(y + h) - f(y - h)) / (2 * h)


y = np.array([0.5, -1.0, 2.0, 3.0])
for name, argument, seed in [("mapped", y, np.ones(5)), ("ragged", 1.5, 1.0), ("reused_buffer", y, 1.0)]:
    _, gradient = getattr(compiled, name).vjp(argument, seed=seed)
    print(f"{name:14} rule {np.sum(gradient):11.6f}  true {central_difference(getattr(plain, name), argument):11.6f}")
