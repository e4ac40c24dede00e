"""Differentiates flat_parameters.py for two dtypes at once, and through an array that is active in only some calls.

adcc build flat_parameters.py
python run_flat_parameters.py
"""

import numpy as np
from flat_parameters import example
from flat_parameters_bindings import chosen_at_run_time, loss_both

np.set_printoptions(precision=6, floatmode="fixed", suppress=True)
x, flat = example()

gradient = loss_both.grad(x, flat)
print("d / x            ", gradient.x.dtype, gradient.x)
print("d / last weights ", gradient.flat.dtype, gradient.flat[30:35])

# Without use_x, the model writes an active value into `fallback`, which is Const. Its derivative still reaches x[1].
for use_x in (True, False):
    fallback = np.linspace(1, 2, 5)
    print(f"d / x with use_x={use_x!s:9}", chosen_at_run_time.grad(x.copy(), fallback, flat, use_x))
