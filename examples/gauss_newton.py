"""Fits the curve of model.py by Gauss-Newton steps. One tape gives every row of a Jacobian.

Run it with `python gauss_newton.py`.
"""

import tempfile
from pathlib import Path

import numpy as np

import adcc

with tempfile.TemporaryDirectory() as folder:
    built = adcc.build(Path(__file__).with_name("model.py"), Path(folder, "libmodel.so"))
    model = adcc.load(built.library)

t = 0.025 * np.arange(200)
y = model.predict([2.0, 0.5, 3.0], t) + 0.02 * np.sin(np.arange(200) ** 2)

p = np.array([1.0, 1.0, 2.5])
for step in range(10):
    curve, tape = model.predict.augmented(p, t)
    jacobian = np.array([model.predict.reverse(tape, seed) for seed in np.eye(t.size)])
    p += 0.8 * np.linalg.lstsq(jacobian, y - curve)[0]

    loss, gradient = model.loss.value_and_grad(p, t, y)
    print(f"step {step}  loss {loss:.6f}  norm of its gradient {np.linalg.norm(gradient):.1e}")

print("amplitude {:.4f}  decay {:.4f}  frequency {:.4f}".format(*p))
