"""Moves the load of crane.py by 5 m and leaves it at rest: optimal control by multiple shooting, with CasADi's nlpsol.

adcc build crane.py --casadi
python move_load.py
"""

import sys

import casadi
import crane
import numpy as np

STEPS, DT, LIMIT = 40, 0.1, 2.0
START, GOAL = np.zeros(4), np.array([5.0, 0, 0, 0])

step = casadi.external("crane_step_casadi", "./libcrane.so")

states, controls = casadi.MX.sym("states", 4, STEPS + 1), casadi.MX.sym("controls", 1, STEPS)
gaps = step.map(STEPS)(states[:, :-1], controls, DT) - states[:, 1:]
problem = {
    "x": casadi.veccat(controls, states),
    "f": DT * casadi.sumsqr(controls),
    "g": casadi.veccat(gaps, states[:, 0] - START, states[:, -1] - GOAL),
}
solver = casadi.nlpsol("solver", "ipopt", problem, {"print_time": False, "ipopt": {"print_level": 0, "sb": "yes"}})
bounds = np.r_[np.full(STEPS, LIMIT), np.full(states.numel(), np.inf)]
solution = solver(x0=0, lbx=-bounds, ubx=bounds, lbg=0, ubg=0)
stats = solver.stats()
print(f"{stats['return_status']} after {stats['iter_count']} iterations, effort {float(solution['f']):.6f}")

state = START  # the plan again, under CPython
for acceleration in solution["x"].full()[:STEPS, 0]:
    state = crane.step(state, acceleration, DT)
miss = np.abs(state - GOAL).max()
print(f"the crane misses its goal by {miss:.1e}")
sys.exit(0 if stats["success"] and miss < 1e-6 else 1)
