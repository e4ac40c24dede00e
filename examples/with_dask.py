"""Logistic regression on shards that stay with the workers of a local Dask cluster.

Each step sends the weights and the jitted function to every shard, and sums the losses and gradients that come back.

    python with_dask.py
"""

import sys

import numpy as np
from distributed import Client, LocalCluster
from scipy.optimize import minimize

import adcc
from adcc import Const, f64

TRUTH = np.array([1.0, -2.0, 0.5])
SHARDS, ROWS = 4, 20_000


@adcc.jit
def loss(w: f64[:], shard: Const[tuple[f64[:, :], f64[:]]]) -> float:
    X, y = shard
    return np.mean(np.logaddexp(0.0, -y * (X @ w)))


def make_shard(number):
    rng = np.random.default_rng(number)
    X = rng.standard_normal((ROWS, len(TRUTH)))
    return X, np.sign(X @ TRUTH + rng.logistic(size=ROWS))


def fit(client):
    shards = client.map(make_shard, range(SHARDS))

    def total(w):
        parts = client.gather([client.submit(loss.value_and_grad, w, shard, pure=False) for shard in shards])
        value, gradient = (sum(each) / SHARDS for each in zip(*parts, strict=True))
        print(f"loss {value:.6f}")
        return value, gradient

    return minimize(total, np.zeros(len(TRUTH)), jac=True, method="L-BFGS-B").x


if __name__ == "__main__":
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client:
        weights = fit(client)
    print("weights", *weights.round(3))
    sys.exit(0 if np.allclose(weights, TRUTH, atol=0.1) else 1)
