"""A gantry crane: a trolley on a rail, with a load that swings below it."""

import numpy as np

import adcc
from adcc import Const, f64

GRAVITY, ROPE = 9.81, 2.0


def rates(state, acceleration):
    _, speed, angle, spin = state
    return np.array([speed, acceleration, spin, -(GRAVITY * np.sin(angle) + acceleration * np.cos(angle)) / ROPE])


@adcc.export
def step(state: f64[4], acceleration: float, dt: Const[float]):
    """One step of the classical Runge-Kutta method."""
    k1 = rates(state, acceleration)
    k2 = rates(state + dt / 2 * k1, acceleration)
    k3 = rates(state + dt / 2 * k2, acceleration)
    k4 = rates(state + dt * k3, acceleration)
    return state + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
