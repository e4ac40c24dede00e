"""One time step of a damped spring. The host owns the time loop."""

import adcc
from adcc import Const, f64


@adcc.export
def step(state: f64[2], stiffness: float, damping: float, dt: Const[float]) -> None:
    """Advance the position and the velocity in place."""
    state[1] -= dt * (stiffness * state[0] + damping * state[1])
    state[0] += dt * state[1]
