"""Gives SciPy's `minimize`, `least_squares` and `solve_ivp` exact derivatives."""

import tempfile
from pathlib import Path

import numpy as np
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares, minimize

import adcc
from adcc import Const, f64


@adcc.export(modes=("jacobian",))
def residuals(amplitude: float, decay: float, t: Const[f64["n"]], y: Const[f64["n"]]) -> f64["n"]:
    return amplitude * np.exp(-decay * t) - y


@adcc.export
def loss(amplitude: float, decay: float, t: Const[f64["n"]], y: Const[f64["n"]]) -> float:
    return np.sum(residuals(amplitude, decay, t, y) ** 2)


@adcc.export
def robertson(t: Const[float], y: f64[3]) -> f64[3]:
    """Three reactions whose rates lie nine orders of magnitude apart."""
    slow, medium, fast = 0.04 * y[0], 1e4 * y[1] * y[2], 3e7 * y[1] ** 2
    return np.array([medium - slow, slow - medium - fast, fast])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        m = adcc.load(adcc.build(__file__, Path(folder, "libfit.so")).library)
    t = np.linspace(0, 5, 50)
    y = 2 * np.exp(-0.5 * t)

    fun, x0, unflatten = m.loss.objective(1.0, 1.0, t, y)
    best = unflatten(minimize(fun, x0, jac=True).x)
    print(f"minimize       amplitude {best.amplitude:.4f}  decay {best.decay:.4f}")
    assert np.allclose(best, [2, 0.5], rtol=1e-4)

    fun, x0, unflatten = m.residuals.least_squares(1.0, 1.0, t, y)
    best = unflatten(least_squares(fun, x0, fun.jac).x)
    print(f"least_squares  amplitude {best.amplitude:.4f}  decay {best.decay:.4f}")
    assert np.allclose(best, [2, 0.5], rtol=1e-4)

    fun, y0, unflatten = m.robertson.ode(0.0, [1.0, 0.0, 0.0])
    solution = solve_ivp(fun, (0, 40), y0, "BDF", jac=fun.jac, rtol=1e-7, atol=1e-12)
    print("solve_ivp      at t = 40: {:.4f} {:.3e} {:.4f}".format(*unflatten(solution.y[:, -1])))
    assert np.allclose(solution.y[:, -1], [0.7158, 9.186e-6, 0.2842], rtol=2e-4, atol=0)
