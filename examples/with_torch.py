"""Trains a PyTorch network through a compiled simulation: it learns how fast to throw a ball to reach a distance."""

import tempfile
from pathlib import Path

import numpy as np

import adcc
from adcc import f64


@adcc.export
def distances(speeds: f64["n"], drag: float) -> f64["n"]:
    """How far each ball flies, thrown at 45 degrees."""
    reached, dt = np.empty(len(speeds)), 0.01
    for i in range(len(speeds)):
        position, velocity = np.array([0.0, 1.0]), np.full(2, speeds[i] / np.sqrt(2))
        while position[1] > 0:
            velocity -= dt * (drag * np.linalg.norm(velocity) * velocity + np.array([0, 9.81]))
            position += dt * velocity
        reached[i] = position[0] - position[1] * velocity[0] / velocity[1]  # back to where it met the ground
    return reached


if __name__ == "__main__":
    import torch

    with tempfile.TemporaryDirectory() as folder:
        throw = adcc.load(adcc.build(__file__, Path(folder, "libball.so")).library).distances.torch()
    torch.manual_seed(0)
    inputs = [torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in ([5.0, 9.0], 0.02)]
    print("gradcheck:", torch.autograd.gradcheck(throw, inputs))

    network = torch.nn.Sequential(torch.nn.Linear(1, 16), torch.nn.Tanh(), torch.nn.Linear(16, 1))
    optimizer, targets = torch.optim.Adam(network.parameters(), 0.01), torch.linspace(5, 20, 32)
    for _ in range(300):
        optimizer.zero_grad()
        speeds = 10 + 5 * network(targets[:, None] / 10 - 1)[:, 0]
        loss = torch.mean((throw(speeds, 0.02) - targets) ** 2)
        loss.backward()
        optimizer.step()
    print(f"root mean square miss: {loss.item() ** 0.5:.3f} m")
    assert loss.item() < 0.2**2
