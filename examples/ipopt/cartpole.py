"""A pole on a cart, by trapezoidal collocation.

A plan has a row for each moment: the cart's position, the pole's angle from straight down, their rates, and the force.
"""

import numpy as np

import adcc
from adcc import f64

CART, BOB, LENGTH, GRAVITY, DURATION = 1.0, 0.3, 0.5, 9.81, 2.0


def rates(plan):
    _, angle, speed, spin, force = plan.T
    sin, cos = np.sin(angle), np.cos(angle)
    acceleration = (force + BOB * sin * (LENGTH * spin**2 + GRAVITY * cos)) / (CART + BOB * sin**2)
    return np.column_stack((speed, spin, acceleration, -(acceleration * cos + GRAVITY * sin) / LENGTH))


@adcc.export
def effort(plan: f64[:, 5]) -> float:
    """The integral of the squared force."""
    squares = plan[:, 4] ** 2
    return DURATION * np.mean(squares[1:] + squares[:-1]) / 2


@adcc.export(modes=("sparse_jacobian",))
def defects(plan: f64[:, 5]) -> f64[:, 4]:
    """Zero where the plan obeys the equations of motion."""
    dt, slopes = DURATION / (len(plan) - 1), rates(plan)
    return plan[1:, :4] - plan[:-1, :4] - dt / 2 * (slopes[1:] + slopes[:-1])


@adcc.export(modes=("sparse_hessian",))
def lagrangian(plan: f64[:, 5]) -> tuple[float, f64[:, 4]]:
    """Its terms. The seed of the Hessian holds their multipliers."""
    return effort(plan), defects(plan)
