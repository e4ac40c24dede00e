"""Ten models from ten fields, in plain NumPy and SciPy. Each is followed by its arguments."""

import math
from collections import namedtuple
from dataclasses import dataclass

import numpy as np
from numpy.linalg import norm
from scipy import linalg, special

RANDOM = np.random.default_rng(5)
MODELS = {}


def given(*args):
    return lambda f: MODELS.setdefault(f, args) and f


REACTANTS = np.array([[1, 1, 0, 0], [0, 0, 1, 0], [0, 2, 0, 0]])
PRODUCTS = np.array([[0, 0, 1, 0], [1, 0, 0, 1], [0, 0, 0, 1]])


@given(np.log([2.0, 0.7, 0.3]), np.array([1.0, 0.8, 0.1, 0.05]), np.linspace(0, 1, 5))
def chemical_kinetics(log_k, c0, times):
    """Mass action, by implicit Euler steps with Newton's method."""
    k, change = np.exp(log_k), (PRODUCTS - REACTANTS).T
    history = [c0]
    for dt in np.diff(times):
        c = history[-1].copy()
        for _ in range(20):
            rates = k * np.prod(c**REACTANTS, axis=1)
            jacobian = change @ (rates[:, np.newaxis] * REACTANTS / c)
            step = np.linalg.solve(np.identity(c.size) - dt * jacobian, c - history[-1] - dt * change.dot(rates))
            c -= step
            if np.abs(step).max() < 1e-14:
                break
        history.append(c)
    return np.trapezoid(np.vstack(history)[:, -1], times)


@given(np.array([0.3, 0.2, 0.1]), RANDOM.uniform(1, 3, (3, 3)), np.array([4.0, 7.0, 9.0]))
def epidemic(rates, contacts, cases):
    beta, sigma, gamma = rates
    population = np.array([3e3, 5e3, 2e3])
    state = {"S": population - 10, "E": np.zeros(3), "I": np.full(3, 10.0), "R": np.zeros_like(population)}
    incidence = []
    for day in range(2 * len(cases)):
        force = beta * (0.6 if day >= 3 else 1) * (contacts + contacts.T) @ (state["I"] / population)
        flows = state["S"] * -np.expm1(-force), sigma * state["E"], gamma * state["I"]
        for (source, sink), flow in zip(("SE", "EI", "IR"), flows, strict=True):
            state[source] = state[source] - flow
            state[sink] += flow
        incidence.append(flows[1].sum())
    expected = np.reshape(incidence, (-1, 2)).sum(1) + 0.5
    return -np.sum(special.xlogy(cases, expected) - expected - special.gammaln(cases + 1))


@given(np.array([90.0, 60.0, 110.0]), np.array([1.38, 2.1, 1.46]), np.linspace(400, 700, 4))
def thin_films(thickness, index, wavelengths):
    reflectance = np.empty(len(wavelengths))
    for at, wavelength in enumerate(wavelengths):
        total = np.eye(2, dtype=complex)
        for d, n in zip(thickness, index + 0.01j, strict=True):
            phase = 2 * np.pi * n * d / wavelength
            total = total @ np.array([[np.cos(phase), 1j * np.sin(phase) / n], [1j * n * np.sin(phase), np.cos(phase)]])
        b, c = total @ [1, 1.52]
        reflectance[at] = abs((b - c) / (b + c)) ** 2
    return reflectance.mean()


@given(0.25, 0.03, np.array([90.0, 104.0]), 6)
def american_puts(volatility, rate, strikes, steps):
    dt = 1 / steps
    up = math.exp(volatility * math.sqrt(dt))
    p = (np.exp(rate * dt) - 1 / up) / (up - 1 / up)
    spots = 100 * up ** np.arange(-steps, steps + 1, 2)
    values = np.clip(np.subtract.outer(strikes, spots), 0, None)
    for _ in reversed(range(steps)):
        spots = spots[1:] / up
        held = np.exp(-rate * dt) * (p * values[:, 1:] + (1 - p) * values[:, :-1])
        values = np.where(held > strikes[:, None] - spots, held, strikes[:, None] - spots)
    d1 = (np.log(100 / strikes) + rate + volatility**2 / 2) / volatility
    european = strikes * np.exp(-rate) * special.ndtr(volatility - d1) - 100 * special.ndtr(-d1)
    return values.squeeze(-1) - european


@given(RANDOM.normal(size=(5, 3)), np.array([[0, 1, 2], [0, 2, 3], [0, 3, 4], [1, 4, 2]]))
def mesh_fairness(vertices, faces):
    a, b, c = vertices[faces].transpose(1, 0, 2)
    normals = np.cross(b - a, c - a)
    areas = norm(normals, axis=-1, keepdims=True) / 2
    at_vertices = np.zeros(vertices.shape)
    for corner in faces.T:
        np.add.at(at_vertices, corner, normals)
    at_vertices /= norm(at_vertices, axis=1)[:, None]
    angles = np.arccos(np.einsum("fcd,fd->fc", at_vertices[faces], normals / (2 * areas)).clip(-1, 1))
    centred = vertices - np.average(vertices, axis=0)
    spread = np.linalg.svd(centred, compute_uv=False)
    return (areas * np.degrees(angles) ** 2).sum() / 1e3 + spread[0] / spread[-1]


Plant = namedtuple("Plant", "A B")


def discretised(plant, dt):
    n, m = plant.B.shape
    block = linalg.expm(np.block([[plant.A, plant.B], [np.zeros((m, n + m))]]) * dt)
    return Plant(block[:n, :n], block[:n, n:])


@given(np.array([1.0, 0.4]), np.array([2.0, 0.5]), 4)
def regulator(physical, weights, horizon):
    stiffness, damping = physical.tolist()
    A, B = discretised(Plant(np.array([[0, 1], [-stiffness, -damping]]), np.array([[0.0], [1.0]])), 0.1)
    P = Q = np.diag(weights)
    gains = []
    for _ in range(horizon):
        gains.insert(0, np.linalg.inv(np.atleast_2d(0.1) + B.T @ P @ B) @ B.T @ P @ A)
        P = Q + A.T @ P @ (A - B @ gains[0])
    x = np.r_[1.0, 0.0]
    for K in gains:
        x = (A - B @ K) @ x
    return np.trace(P) + float(x @ Q @ x)


@dataclass
class Bar:
    ends: tuple
    area: float

    def stiffness(self, nodes):
        along = np.subtract(*nodes[list(self.ends)])
        direction = np.concatenate((along, -along)) / np.hypot(*along)
        return self.area / np.hypot(*along) * np.outer(direction, direction)

    @property
    def freedoms(self):
        return [2 * node + axis for node in self.ends for axis in (0, 1)]


@given(np.array([1.0, 2.0, 1.5, 0.7]), np.array([[0, 0], [0, 1.0], [1.1, 0], [1, 0.9]]))
def truss(areas, nodes):
    bars = [Bar(ends, area) for ends, area in zip([(0, 2), (1, 3), (2, 3), (1, 2)], areas, strict=False)]
    K = np.zeros((nodes.size, nodes.size))
    for bar in bars:
        K[np.ix_(bar.freedoms, bar.freedoms)] += bar.stiffness(nodes)
    free = np.ones(len(K), dtype=bool)
    free[:4] = False
    load = np.zeros(len(K))
    load[-1] = -1
    return load[free] @ linalg.solve(K[free][:, free], load[free], assume_a="pos")


@given(RANDOM.normal(size=(2, 2)), np.array([-1.0, 1.0]), np.array([0.8, 1.2]), RANDOM.normal(size=5))
def hidden_markov(logits, means, scales, observed):
    log_transition = special.log_softmax(logits, axis=1)
    emission = -0.5 * np.square((observed[:, None] - means) / scales) - np.log(scales * np.sqrt(2 * np.pi))
    alpha = emission[0] - np.log(len(means))
    for row in emission[1:]:
        alpha = special.logsumexp(alpha[:, None] + log_transition, axis=0) + row
    return np.logaddexp.reduce(alpha)


@given(np.array([0.5, 0.1]), 6)
def quantum_well(coefficients, points):
    x, dx = np.linspace(-3, 3, points, retstep=True)
    kinetic = (2 * np.eye(points) - np.eye(points, k=1) - np.eye(points, k=-1)) / (2 * dx**2)
    potential = sum(c * (x - 0.3) ** (2 * power) for power, c in enumerate(coefficients, start=1))
    energies, states = np.linalg.eigh(kinetic + np.diag(potential))
    psi = np.abs(states[:, 0]).astype(np.complex128)
    k = 2 * np.pi * np.fft.fftfreq(points, d=dx)
    for _ in range(2):
        psi = np.fft.ifft(np.exp(-0.05j * k**2) * np.fft.fft(psi * np.exp(-0.1j * (potential + x))))
    return energies[1] - energies[0] + np.vdot(psi, x * psi).real


@given(np.array([3.0, 0.4, 1.7]), RANDOM.exponential(2, 9), RANDOM.uniform(0.1, 1, 9))
def catchment(parameters, rain, flow):
    capacity, drainage, lag = parameters
    store, runoff = 0, np.zeros_like(rain)
    for day, fallen in enumerate(rain):
        spill = max(store + fallen - capacity, 0)
        store = min(store + fallen, capacity) * (1 - drainage)
        runoff[day] = spill + drainage * store
    hydrograph = np.diff(1 - np.exp(-np.arange(5) / lag))
    routed = np.convolve(runoff, hydrograph / hydrograph.sum())[: len(rain)]
    wet = rain > np.median(rain) + 0.01
    bias = routed[wet].mean() / flow[wet].mean()
    return np.sqrt(
        (np.corrcoef(routed, flow)[0, 1] - 1) ** 2 + (np.std(routed) / flow.std() - 1) ** 2 + (bias - 1) ** 2
    )
